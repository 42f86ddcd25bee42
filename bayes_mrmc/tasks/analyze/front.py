"""The front function: check the request, then run each method that applies."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Literal

import numpy as np

from bayes_mrmc.decisions.procedure import METHODS
from bayes_mrmc.errors import InputError
from bayes_mrmc.estimators.cells import Measurements
from bayes_mrmc.estimators.endpoints import Endpoint
from bayes_mrmc.estimators.matched import (
    default_endpoint,
)
from bayes_mrmc.estimators.registry import PositiveFrom, make_endpoint
from bayes_mrmc.models import latent as latent_model
from bayes_mrmc.models.sampler_settings import SamplerSettings
from bayes_mrmc.models.summary import SummaryPriors
from bayes_mrmc.models.summary.fit import fit_summary
from bayes_mrmc.models.summary.subgroups import split_readings
from bayes_mrmc.runtime import device_name, host_device_name, require_seed
from bayes_mrmc.study import Study, StudySource, read_study
from bayes_mrmc.study.algorithms import with_algorithms_apart
from bayes_mrmc.study.columns import find_column
from bayes_mrmc.study.contrasts import Direction
from bayes_mrmc.study.direction import refuse_reversed_scores
from bayes_mrmc.tasks.analyze import posteriors
from bayes_mrmc.tasks.analyze.cautions import cautions
from bayes_mrmc.tasks.analyze.classical import classical_findings
from bayes_mrmc.tasks.analyze.findings import Settings
from bayes_mrmc.tasks.analyze.request import statistics_for
from bayes_mrmc.tasks.analyze.result import Analysis
from bayes_mrmc.tasks.analyze.sensitivity import with_prior_sensitivity
from bayes_mrmc.tasks.result import in_report

if TYPE_CHECKING:
    from bayes_mrmc.models.latent import LatentFit, LatentPriors


def analyze(
    study: StudySource,
    *,
    model: Literal["summary", "latent", "both"] = "both",
    endpoint: str | Endpoint | None = None,
    positive_from: PositiveFrom | None = None,
    reference: str | None = None,
    level: float = 0.95,
    margin: float | None = None,
    co_primary_margin: float | None = None,
    standalone: str | Sequence[str] = (),
    subgroup: str | Sequence[str] | None = None,
    covariance: Literal["jackknife", "delong", "unbiased"] | None = None,
    fixed: Literal["readers", "cases"] | None = None,
    roc_average: Literal["diagonal", "vertical", "horizontal"] = "diagonal",
    summary_priors: SummaryPriors | None = None,
    latent_priors: LatentPriors | None = None,
    prior_sensitivity: bool = False,
    sampler: SamplerSettings | None = None,
    seed: int = 0,
    device: Literal["cpu", "cuda"] | None = None,
    progress: bool = True,
) -> Analysis:
    """Compare modalities on an endpoint averaged over the populations of readers and cases.

    Args:
        study: A path, a DataFrame with a row per reading, or the result of `read_study`.
        model: The summary model gives the primary posterior, and the latent one the variance
            components.
        reference: The control, which the other modalities are compared with. Default: all pairs,
            each with the control as its reference where the labels say which that is.
        level: The probability of each interval.

    Claims:
        margin: The largest acceptable loss, such as 0.05, for non-inferiority and equivalence.
        co_primary_margin: The largest acceptable loss in specificity where the endpoint is
            sensitivity, or the other way round. It adds the probability of both claims.
        standalone: The label of a reader or modality that is an algorithm. There may be several.
        subgroup: A column that sorts cases or readers into subgroups. There may be several.

    Endpoint:
        endpoint: "auc", "sensitivity", "specificity", "accuracy", "partial-auc",
            "sensitivity-at-specificity", or an Endpoint such as `PartialAuc(0.9, 1)`. Default: the
            AUC; but where calls meet scores, the sensitivity at the specificity of the calls.
        positive_from: The score from which a case is called positive; or one by modality.

    Obuchowski-Rockette:
        covariance: Default: the jackknife, or DeLong's in Obuchowski's form for clustered cases.
        fixed: Default: readers and cases are both random.

    Priors:
        summary_priors: They may include a prior on the difference, from an earlier study.
        latent_priors: The latent model's priors.
        prior_sensitivity: Repeat under sceptical and diffuse priors, and check by power-scaling.

    Computation:
        sampler: Chains, draws and convergence checks of the latent model.
        seed: Of all random draws.
        device: Default: the best one present.
        progress: Show the summary result on standard error while the latent model samples.

    Output:
        roc_average: How the readers' ROC curves are averaged.
    """
    require_seed(seed)
    chosen = make_endpoint("auc" if endpoint is None else endpoint, positive_from=positive_from)
    priors = summary_priors or SummaryPriors()
    study = read_study(study)
    refuse_reversed_scores(study)
    study = with_algorithms_apart(study, standalone)
    if endpoint is None:
        chosen = default_endpoint(study, reference) or chosen
    columns = [
        find_column(name, list(study.extras), "--subgroup", "other column")
        for name in ([subgroup] if isinstance(subgroup, str) else subgroup or ())
    ]
    settings = Settings(
        model=model,
        level=level,
        reference=None if reference is None else str(reference),
        covariance=covariance or ("delong" if study.clusters else "jackknife"),
        fixed=fixed,
        margin=margin,
        co_primary_margin=co_primary_margin,
        subgroup_columns=tuple(dict.fromkeys(columns)),
        roc_average=roc_average,
        seed=seed,
        device=host_device_name(device),
    )
    pairs = Direction.of(study, settings.reference).pairs
    pairs = tuple(pair for pair in pairs if chosen.is_fair(study, pair))
    procedure = settings.procedure(chosen, pairs, len(study.modalities), priors)
    _check_request(study, settings, priors)
    statistics = statistics_for(study, procedure)
    no_latent = None if model == "summary" else _why_no_latent(study, statistics.measurements)
    if no_latent and model == "latent":
        raise InputError(no_latent)
    if (latent_priors or sampler) and (no_latent or model == "summary"):
        raise InputError(
            f"Latent priors and sampler settings have no effect here. {no_latent or ''}".strip()
        )
    alone = np.unique(study.reader[np.isin(study.modality, [*Direction.of(study).standalone])])
    groupings = {name: split_readings(study, name, alone) for name in settings.subgroup_columns}

    def sample(its_priors: LatentPriors | None) -> LatentFit:
        return latent_model.fit_latent(
            study,
            reference=reference,
            priors=its_priors,
            settings=sampler,
            seed=seed,
            device=device,
            progress=progress,
        )

    answers = procedure(statistics, METHODS[:2] if model == "latent" else METHODS)
    findings = classical_findings(study, statistics, procedure, answers, settings)
    summary = latent = None
    if answers.posterior is not None:
        reported = dict(zip(procedure.targets, answers.posterior, strict=True))
        summary = fit_summary(statistics, priors, reported, seed)
        findings = posteriors.with_summary(findings, study, statistics, summary)
        if co_primary_margin is not None:
            findings = posteriors.with_co_primary(findings, study, statistics, summary)
        for column, groups in groupings.items():
            findings = posteriors.with_subgroups(findings, study, statistics, column, groups)
    if model != "summary" and not no_latent:
        if progress and summary is not None:
            show = in_report("documents.analyze.document:show_preview")
            show(posteriors.with_margin(findings, summary, None))
        latent = sample(latent_priors)
        findings = posteriors.with_latent(findings, latent)
        findings = replace(findings, settings=replace(settings, device=device_name(device)))
    if prior_sensitivity:
        findings = with_prior_sensitivity(findings, statistics, summary, latent, sample)

    said = [*cautions(study, statistics.measurements, findings, priors), *findings.warnings]
    findings = replace(findings, warnings=(*said, no_latent) if no_latent else tuple(said))
    return Analysis(
        study, chosen, posteriors.with_margin(findings, summary, latent), summary, latent
    )


def _why_no_latent(study: Study, measurements: Measurements) -> str | None:
    if not measurements.endpoint.is_auc:
        return f"The latent model does not apply to the {measurements.endpoint.name}."
    if len(study.readers) > 1 and not measurements.cells.sampled.all():
        return (
            "The latent model does not apply: it draws every reader from one population, and this "
            "study has a standalone reader or algorithm."
        )
    return latent_model.latent_refusal(study)


def _check_request(study: Study, settings: Settings, priors: SummaryPriors) -> None:
    """No option may be ignored in silence."""
    comparisons = {
        "A margin": settings.margin,
        "A co-primary claim": settings.co_primary_margin,
        "A prior on the difference": priors.difference,
    }
    for name, value in comparisons.items():
        if value is not None and not Direction.of(study, settings.reference).directed_pairs(name):
            raise InputError(f"{name} needs two modalities, and this study has one.")
    if settings.model == "latent" and (
        settings.co_primary_margin or settings.subgroup or priors != SummaryPriors()
    ):
        raise InputError(
            "Co-primary claims, subgroups and the summary model's priors need the summary model."
        )
