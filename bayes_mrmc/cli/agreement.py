"""`bayes-mrmc agreement`."""

from dataclasses import fields, replace
from pathlib import Path
from typing import Annotated, Literal

from bayes_mrmc.cli import common, prior_options
from bayes_mrmc.cli.study_options import StudyInput, takes_study


@takes_study
def agreement(
    study: StudyInput,
    reference: common.Reference = None,
    level: common.Level = 0.95,
    tolerance: Annotated[
        float | None,
        common.option("Claims", "The largest acceptable difference, in the scores' units."),
    ] = None,
    algorithm: Annotated[
        list[str] | None,
        common.option("Claims", "A reader or modality that is an algorithm. Repeatable.", "LABEL"),
    ] = None,
    margin: Annotated[
        float | None,
        common.option(
            "Claims", "The share by which its disagreement may exceed readers', such as 0.1."
        ),
    ] = None,
    at: Annotated[
        list[float] | None, common.option("Model", "A level at which to give the limits.", "SCORE")
    ] = None,
    spread: Annotated[
        Literal["auto", "constant"],
        common.option("Model", "Whether the limits may follow the level."),
    ] = "auto",
    prior: Annotated[
        list[str] | None, common.option("Model", "Such as reader_scale=0.5.", "NAME=VALUE")
    ] = None,
    draws: Annotated[int | None, common.option("Computation", "Per chain, to begin with.")] = None,
    most_draws: Annotated[
        int | None, common.option("Computation", "Per chain, at which sampling gives up.")
    ] = None,
    seed: common.Seed = 0,
    device: common.Device = None,
    as_json: common.Json = False,
    details: common.Details = False,
    report: common.Report = None,
    save: Annotated[
        Path | None, common.option("Output", "Write the fit, with the readings, as netCDF.")
    ] = None,
) -> None:
    """Limits of agreement for quantitative scores, and an algorithm against readers."""
    common.check_outputs(report, agreement=save, inputs=study.paths)
    read = study.read()

    from bayes_mrmc.quantitative.fit import SETTINGS
    from bayes_mrmc.quantitative.priors import QuantitativePriors
    from bayes_mrmc.tasks import agreement as task

    cap = max(draws or 0, SETTINGS.most_draws) if most_draws is None else most_draws
    first = min(SETTINGS.draws, cap) if draws is None else draws
    names = [each.name for each in fields(QuantitativePriors)]
    result = task.agreement(
        read,
        reference=reference,
        algorithm=algorithm,
        tolerance=tolerance,
        margin=margin,
        at=at or (),
        spread=spread,
        level=level,
        priors=QuantitativePriors(**prior_options.settings(prior, names)),
        sampler=replace(SETTINGS, draws=first, most_draws=cap),
        seed=seed,
        device=device,
    )
    if save is not None:
        result.save(save)
    common.present(result, as_json, details, report)
