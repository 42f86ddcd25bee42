"""`bayes-mrmc threshold`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from bayes_mrmc.cli.declared import command, option
from bayes_mrmc.cli.output import Output
from bayes_mrmc.cli.study_options import StudyInput, study_input
from bayes_mrmc.errors import InputError


@command("threshold/front.py", study=study_input, output=Output)
def threshold(
    study: StudyInput,
    output: Output,
    cost_ratio: Annotated[
        str,
        typer.Option(
            help="The cost of a miss over that of a false alarm: a number (4), a range (2..8) or "
            "a distribution ('lognormal(4, 1.5)').",
            metavar="C",
        ),
    ],
    prevalence: Annotated[
        str | None,
        typer.Option(
            help="In clinical use, never the sample's: 0.01, 0.005..0.02 or 'beta(5, 495)'. "
            "Without it, both classes weigh the same.",
            metavar="P",
        ),
    ] = None,
    current: Annotated[
        list[str] | None,
        typer.Option(help="A threshold in use, to be priced.", metavar="SCORE|MODALITY=SCORE"),
    ] = None,
    fit: Annotated[
        Path | None,
        option("Computation", "Reuse the latent model that `analyze --save` wrote for this study."),
    ] = None,
    **options: Any,
) -> None:
    """Choose the operating point of least expected risk, for an algorithm or for readers."""
    output.check((*study.paths, fit))
    read = study.read()

    from bayes_mrmc.tasks.threshold import threshold

    latent = None
    if fit is not None:
        from bayes_mrmc.tasks.analyze import load_analysis

        if (latent := load_analysis(fit).latent) is None:
            raise InputError(f"{fit} holds no latent model. Save it with `--model both`.")
    given = _current(current or [])
    output.present(threshold(read, cost_ratio, prevalence, current=given, fit=latent, **options))


def _current(texts: list[str]) -> dict[str | None, float]:
    parsed: dict[str | None, float] = {}
    for text in texts:
        label, _, score = text.rpartition("=")
        if (label or None) in parsed:
            raise InputError(f"--current is given twice for {label or 'all modalities'}.")
        try:
            parsed[label or None] = float(score)
        except ValueError as error:
            raise InputError(f"--current takes SCORE or MODALITY=SCORE; got {text!r}.") from error
    return parsed
