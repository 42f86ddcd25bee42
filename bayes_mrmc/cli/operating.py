"""`bayes-mrmc operating`."""

from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Literal

import typer

from bayes_mrmc.cli import common, prior_options
from bayes_mrmc.cli import simulation_options as shared
from bayes_mrmc.cli.common import option
from bayes_mrmc.errors import InputError
from bayes_mrmc.estimators.endpoints import Endpoint

Size = Annotated[str | None, option("Designs", "One total, or one for each design.", "N,N,...")]
Equivalence = Annotated[
    bool,
    typer.Option("--equivalence", help="Within the margin either way.", rich_help_panel="Analysis"),
]
Cutoff = Annotated[float | None, option("Rule", "Of the posterior probability. Default: 0.975.")]
StopSuccess = Annotated[
    float | None, option("Rule", "From this predictive probability; 1 for never. Default: 0.99.")
]
StopFutility = Annotated[
    float | None, option("Rule", "Below this predictive probability; 0 for never. Default: 0.05.")
]
Test = Annotated[str | None, typer.Option(help="The modality that the claim is about.")]


@shared.takes_endpoint
def operating(
    config: shared.Config,
    effects: Annotated[
        str | None, typer.Option(help="True differences, such as 0,0.03,0.06.", metavar="D,D,...")
    ] = None,
    studies: Annotated[
        int | None,
        typer.Option(help="For each point. Default: 10,000; interim look 2,000; latent model 400."),
    ] = None,
    readers: Size = None,
    negatives: Size = None,
    positives: Size = None,
    groups: Size = None,
    cutoff: Cutoff = None,
    type_one_error: Annotated[
        float | None, option("Rule", "Find the cut-off that holds this, such as 0.025.")
    ] = None,
    interim: Annotated[
        float | None, option("Rule", "Look once, after this share of the cases.", "SHARE")
    ] = None,
    stop_success: StopSuccess = None,
    stop_futility: StopFutility = None,
    model: Annotated[
        Literal["summary", "latent"], option("Analysis", "The posterior that decides.")
    ] = "summary",
    margin: shared.Margin = None,
    equivalence: Equivalence = False,
    standalone: shared.Standalone = None,
    test: Test = None,
    reference: common.Reference = None,
    endpoint: Endpoint | None = None,
    prior: prior_options.Prior = None,
    prior_difference: prior_options.PriorDifference = None,
    prior_weight: prior_options.PriorWeight = None,
    draws: shared.Draws = None,
    seed: shared.Seed = None,
    device: common.Device = None,
    checkpoint: shared.Checkpoint = None,
    coordinator: shared.Coordinator = None,
    hosts: shared.Hosts = None,
    host: shared.Host = None,
    as_json: common.Json = False,
    details: common.Details = False,
    report: common.Report = None,
    table: Annotated[Path | None, option("Output", "Write the table as CSV.")] = None,
) -> None:
    """Simulate a Bayesian rule: its type I error and power, its cut-off, and an interim look."""
    from bayes_mrmc.decisions.operating.rule import Interim
    from bayes_mrmc.study.text import write_csv
    from bayes_mrmc.tasks import operating as task

    loaded = shared.open_config(config, report, operating=table, checkpoint=checkpoint)
    stops = {"success": stop_success, "futility": stop_futility}
    given = {name: value for name, value in stops.items() if value is not None}
    if given and interim is None:
        raise InputError("--stop-success and --stop-futility need --interim.")
    summary_priors, latent_priors = prior_options.priors(prior, prior_difference, prior_weight)
    with shared.running(checkpoint, coordinator, hosts, host):
        result = task.operating(
            loaded,
            studies,
            effects=_listed("effects", effects, float),
            readers=_listed("readers", readers, int),
            negatives=_listed("negatives", negatives, int),
            positives=_listed("positives", positives, int),
            groups=_listed("groups", groups, int),
            margin=margin,
            equivalence=equivalence,
            cutoff=cutoff,
            type_one_error=type_one_error,
            interim=None if interim is None else Interim(interim, **given),
            model=model,
            endpoint=endpoint,
            standalone=standalone or (),
            test=test,
            reference=reference,
            summary_priors=summary_priors,
            latent_priors=latent_priors,
            sampler=shared.sampler(draws),
            checkpoint=checkpoint,
            seed=seed,
            device=device,
        )
    if table is not None and not host:
        write_csv(result.to_frame(), table)
    common.present(result, as_json, details, None if host else report)


def _listed[Number](
    name: str, text: str | None, kind: Callable[[str], Number]
) -> list[Number] | None:
    if text is None:
        return None
    items = [each.strip() for each in text.split(",")]
    try:
        # In 1,000 or 0,05 the comma is no separator.
        if any(each[:1] == "0" and each[1:2].isdigit() for each in items):
            raise ValueError
        return [kind(each) for each in items]
    except ValueError:
        example = "50,100,1000" if kind is int else "0,0.025,0.05"
        raise InputError(f"--{name} takes a list such as {example}; got {text!r}.") from None
