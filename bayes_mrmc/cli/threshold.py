"""`bayes-mrmc threshold`."""

from pathlib import Path
from typing import Annotated, Any

from bayes_mrmc.cli.declared import command, option
from bayes_mrmc.cli.endpoint_options import scores_by_modality
from bayes_mrmc.cli.output import Output
from bayes_mrmc.cli.study_options import StudyInput, study_input
from bayes_mrmc.errors import InputError

COST_RATIO = (
    "The cost of a miss over that of a false alarm: a number (4), a range (2..8) or a distribution "
    "('lognormal(4, 1.5)')."
)
PREVALENCE = (
    "In clinical use, never the sample's: 0.01, 0.005..0.02 or 'beta(5, 495)'. Without it, both "
    "classes weigh the same."
)
CURRENT = "A threshold in use, to be priced."
FIT = "Reuse the latent model that `analyze --save` wrote for this study."


@command("threshold.py", study=study_input, output=Output)
def threshold(
    study: StudyInput,
    output: Output,
    cost_ratio: Annotated[str | None, option(None, COST_RATIO, "C")] = None,
    prevalence: Annotated[str | None, option(None, PREVALENCE, "P")] = None,
    current: Annotated[list[str] | None, option(None, CURRENT, "SCORE|MODALITY=SCORE")] = None,
    fit: Annotated[Path | None, option("Computation", FIT)] = None,
    **options: Any,
) -> None:
    """Choose an operating point: of least risk, or at a required sensitivity or specificity."""
    output.check((*study.paths, fit))
    read = study.read()

    from bayes_mrmc.tasks.threshold import threshold

    latent = None
    if fit is not None:
        from bayes_mrmc.tasks.analyze import load_analysis

        if (latent := load_analysis(fit).latent) is None:
            raise InputError(f"{fit} holds no latent model. Save it with `--model both`.")
    given = scores_by_modality("--current", current)
    output.present(threshold(read, cost_ratio, prevalence, current=given, fit=latent, **options))
