"""`bayes-mrmc simulate`."""

from functools import partial
from pathlib import Path
from typing import Annotated, Literal

import typer

from bayes_mrmc.cli import common, prior_options
from bayes_mrmc.cli import simulation_options as shared
from bayes_mrmc.cli.common import option
from bayes_mrmc.errors import InputError
from bayes_mrmc.estimators.endpoints import Endpoint


@shared.takes_endpoint
def simulate(
    config: shared.Config,
    studies: Annotated[
        int | None,
        typer.Option(help="Default: the file's number, or 10,000, or with the latent model 400."),
    ] = None,
    readers: Annotated[int | None, option("Design", "In all. Default: the file's, or 5.")] = None,
    negatives: Annotated[
        int | None, option("Design", "In all. Default: the file's, or 50.")
    ] = None,
    positives: Annotated[
        int | None, option("Design", "In all. Default: the file's, or 50.")
    ] = None,
    groups: Annotated[int | None, option("Design", "Of a split-plot design.")] = None,
    cases: Annotated[int | None, option("Quantitative scores", "In all. Default: 100.")] = None,
    cases_per_cluster: Annotated[
        int | None, option("Quantitative scores", "Such as regions of a slide.")
    ] = None,
    replicates: Annotated[int | None, option("Quantitative scores", "Of each reading.")] = None,
    model: Annotated[
        Literal["summary", "latent", "quantitative"],
        option("Analysis", "latent, or for scores without truth quantitative, adds a fit to each."),
    ] = "summary",
    standalone: shared.Standalone = None,
    margin: shared.Margin = None,
    covariance: common.Covariance = None,
    fixed: common.Fixed = None,
    each_modality: Annotated[
        bool,
        typer.Option(
            "--each-modality",
            help="Judge each modality's interval too.",
            rich_help_panel="Analysis",
        ),
    ] = False,
    endpoint: Endpoint | None = None,
    prior: prior_options.Prior = None,
    prior_difference: prior_options.PriorDifference = None,
    prior_weight: prior_options.PriorWeight = None,
    reference: common.Reference = None,
    level: common.Level = 0.95,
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
    per_study: Annotated[
        Path | None, option("Output", "Write every study's estimates and intervals as CSV.")
    ] = None,
    write_study: Annotated[
        Path | None, option("Output", "Write one study's readings as CSV, for `analyze`.")
    ] = None,
    study_number: Annotated[
        int | None, option("Output", "The study to write, from 0. Default: the first.")
    ] = None,
) -> None:
    """Simulate many studies: bias, coverage, type I error and power of each method.

    Presets for scores without truth: wen-gallas, wen-gallas-beta, random-effects and bounded.
    """
    from bayes_mrmc.simulation.streams import require_study_number
    from bayes_mrmc.study.text import write_csv
    from bayes_mrmc.tasks import simulate as task

    loaded = shared.open_config(
        config, report, per_study=per_study, study=write_study, checkpoint=checkpoint
    )
    if study_number is not None:
        require_study_number(study_number)
        if write_study is None:
            raise InputError("--study-number needs --write-study.")
    summary_priors, latent_priors = prior_options.priors(prior, prior_difference, prior_weight)
    run = partial(
        task.simulate,
        loaded,
        readers=readers,
        negatives=negatives,
        positives=positives,
        groups=groups,
        cases=cases,
        cases_per_cluster=cases_per_cluster,
        replicates=replicates,
        model=model,
        endpoint=endpoint,
        standalone=standalone or (),
        reference=reference,
        level=level,
        margin=margin,
        each_modality=each_modality,
        covariance=covariance,
        fixed=fixed,
        summary_priors=summary_priors,
        latent_priors=latent_priors,
        sampler=shared.sampler(draws),
        per_study=per_study is not None,
        seed=seed,
        device=device,
    )
    if write_study is not None and write_study.exists() and hosts is None:
        # Only the same study may replace it, and a run of one shows that before the long run.
        write_csv(run(1).study(study_number or 0), write_study)
    with shared.running(checkpoint, coordinator, hosts, host):
        result = run(studies, checkpoint=checkpoint)
    # All hosts print the same result, and may share a disk, so only the first writes.
    if write_study is not None and not host:
        write_csv(result.study(study_number or 0), write_study)
    if per_study is not None and not host:
        write_csv(result.per_study(), per_study)
    common.present(result, as_json, details, None if host else report)
