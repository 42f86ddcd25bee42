"""`bayes-mrmc analyze`."""

from pathlib import Path
from typing import Annotated, Literal

import typer

from bayes_mrmc.cli import common, prior_options
from bayes_mrmc.cli.common import option
from bayes_mrmc.cli.endpoint_options import takes_endpoint
from bayes_mrmc.cli.study_options import StudyInput, takes_study
from bayes_mrmc.estimators.endpoints import Endpoint


@takes_study
@takes_endpoint
def analyze(
    study: StudyInput,
    model: Annotated[
        Literal["summary", "latent", "both"], typer.Option(help="The posteriors to compute.")
    ] = "both",
    reference: common.Reference = None,
    level: common.Level = 0.95,
    endpoint: Endpoint | None = None,
    margin: Annotated[
        float | None, option("Claims", "The largest acceptable loss, such as 0.05.")
    ] = None,
    co_primary_margin: Annotated[
        float | None,
        option("Claims", "The same for specificity beside sensitivity, or the other way round."),
    ] = None,
    standalone: Annotated[
        list[str] | None, option("Claims", "A reader or modality that is an algorithm.", "LABEL")
    ] = None,
    subgroup: Annotated[
        list[str] | None,
        option("Claims", "A column that groups cases or readers. Repeat it for more.", "NAME"),
    ] = None,
    covariance: common.Covariance = None,
    fixed: common.Fixed = None,
    prior: prior_options.Prior = None,
    prior_difference: prior_options.PriorDifference = None,
    prior_weight: prior_options.PriorWeight = None,
    prior_sensitivity: Annotated[
        bool,
        typer.Option(
            "--prior-sensitivity",
            help="Repeat under sceptical and diffuse priors, and check by power-scaling.",
            rich_help_panel="Priors",
        ),
    ] = False,
    draws: Annotated[
        int | None, option("Computation", "Per chain of the latent model, to begin with.")
    ] = None,
    most_draws: Annotated[
        int | None, option("Computation", "Per chain, at which sampling gives up.")
    ] = None,
    seed: common.Seed = 0,
    device: common.Device = None,
    as_json: common.Json = False,
    details: common.Details = False,
    report: common.Report = None,
    save: Annotated[
        Path | None, option("Output", "Write the fit, with the readings, as netCDF.")
    ] = None,
    roc: Annotated[Path | None, option("Output", "Write the ROC curves as CSV.")] = None,
    roc_average: Annotated[
        Literal["diagonal", "vertical", "horizontal"], option("Output", "Of readers' ROC curves.")
    ] = "diagonal",
) -> None:
    """Compare modalities: posteriors, classical results and variance components."""
    common.check_outputs(report, analysis=save, roc=roc, inputs=study.paths)
    read = study.read()

    from bayes_mrmc.estimators.cells import arrange
    from bayes_mrmc.estimators.endpoints import Auc
    from bayes_mrmc.models.sampler_settings import SamplerSettings
    from bayes_mrmc.study.text import write_csv
    from bayes_mrmc.tasks import analyze as task

    if roc is not None:
        arrange(read, Auc().sample(read), Auc.strata)  # refuses now if there are no curves to write
    summary, latent = prior_options.priors(prior, prior_difference, prior_weight)
    sampler = None
    if draws is not None or most_draws is not None:
        cap = max(draws or 0, SamplerSettings.most_draws) if most_draws is None else most_draws
        first = min(SamplerSettings.draws, cap) if draws is None else draws
        sampler = SamplerSettings(draws=first, most_draws=cap)

    result = task.analyze(
        read,
        model=model,
        endpoint=endpoint,
        reference=reference,
        level=level,
        margin=margin,
        co_primary_margin=co_primary_margin,
        standalone=standalone or (),
        subgroup=subgroup,
        covariance=covariance,
        fixed=fixed,
        roc_average=roc_average,
        summary_priors=summary,
        latent_priors=latent,
        prior_sensitivity=prior_sensitivity,
        sampler=sampler,
        seed=seed,
        device=device,
    )
    if save is not None:
        result.save(save)
    if roc is not None:
        write_csv(result.roc.to_frame(), roc)
    common.present(result, as_json, details, report)
