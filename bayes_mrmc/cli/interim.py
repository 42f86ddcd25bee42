"""`bayes-mrmc interim`."""

from typing import Annotated

import typer

from bayes_mrmc.cli import common, operating, prior_options
from bayes_mrmc.cli import simulation_options as shared
from bayes_mrmc.cli.endpoint_options import takes_endpoint
from bayes_mrmc.cli.study_options import StudyInput, takes_study
from bayes_mrmc.errors import InputError
from bayes_mrmc.estimators.endpoints import Endpoint


@takes_study
@takes_endpoint
def interim(
    study: StudyInput,
    negatives: Annotated[int, typer.Option(help="Planned in all, those read so far included.")],
    positives: Annotated[int, typer.Option(help="The same.")],
    cutoff: operating.Cutoff = None,
    stop_success: operating.StopSuccess = None,
    stop_futility: operating.StopFutility = None,
    margin: shared.Margin = None,
    equivalence: operating.Equivalence = False,
    standalone: shared.Standalone = None,
    test: operating.Test = None,
    reference: common.Reference = None,
    endpoint: Endpoint | None = None,
    prior: prior_options.Prior = None,
    prior_difference: prior_options.PriorDifference = None,
    prior_weight: prior_options.PriorWeight = None,
    draws: Annotated[int, common.option("Computation", "Of the rest of the study.")] = 20_000,
    seed: common.Seed = 0,
    device: common.Device = None,
    as_json: common.Json = False,
    details: common.Details = False,
    report: common.Report = None,
) -> None:
    """Look at an unfinished study: the predictive probability of its final success."""
    common.check_outputs(report, inputs=study.paths)
    read = study.read()

    from bayes_mrmc.decisions.operating.rule import DEFAULT_CUTOFF, Interim
    from bayes_mrmc.tasks import interim as task

    summary_priors, latent_priors = prior_options.priors(prior, prior_difference, prior_weight)
    if latent_priors is not None:
        raise InputError("An interim look uses the summary model, so latent priors do not apply.")
    result = task.interim(
        read,
        negatives=negatives,
        positives=positives,
        margin=margin,
        equivalence=equivalence,
        cutoff=DEFAULT_CUTOFF if cutoff is None else cutoff,
        stop_success=Interim.success if stop_success is None else stop_success,
        stop_futility=Interim.futility if stop_futility is None else stop_futility,
        endpoint=endpoint,
        standalone=standalone or (),
        test=test,
        reference=reference,
        summary_priors=summary_priors,
        draws=draws,
        seed=seed,
        device=device,
    )
    common.present(result, as_json, details, report)
