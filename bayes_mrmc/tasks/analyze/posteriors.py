"""Add what each posterior says to an analysis's findings."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np
from jaxtyping import Bool

from bayes_mrmc.decisions import claims
from bayes_mrmc.decisions.statistics import StudyStatistics
from bayes_mrmc.errors import InputError, listing
from bayes_mrmc.estimators.cells import Measurements, measure
from bayes_mrmc.estimators.correlation import contributions, error_correlation
from bayes_mrmc.estimators.endpoints import mixes_calls_and_scores
from bayes_mrmc.models.summary import SummaryFit, SummaryPriors
from bayes_mrmc.models.summary.borrowing import describe_borrowing
from bayes_mrmc.models.summary.distributions import describe
from bayes_mrmc.models.summary.evidence import Evidence
from bayes_mrmc.models.summary.fit import limits_of
from bayes_mrmc.models.summary.layout import Estimand
from bayes_mrmc.models.summary.model import (
    bound_slope,
    flat_posterior,
    unseen_variance,
    variance_slope,
)
from bayes_mrmc.models.summary.reader_variance import reader_prior
from bayes_mrmc.models.summary.subgroups import pool_subgroups
from bayes_mrmc.study import Study
from bayes_mrmc.tasks.analyze.findings import (
    Contrast,
    CoPrimary,
    Estimates,
    Findings,
    Subgroup,
    SummaryInputs,
)

if TYPE_CHECKING:
    from bayes_mrmc.models.latent import LatentFit


def with_summary(
    findings: Findings, study: Study, statistics: StudyStatistics, fit: SummaryFit
) -> Findings:
    settings, labels, priors = findings.settings, study.modalities, fit.priors
    level, pairs, measurements = settings.level, findings.pairs, statistics.measurements
    joint_level = claims.simultaneous_level(fit, pairs, level) if pairs[1:] else level

    # No ranking is drawn from the AUC of calls, nor from scores that are cut for each reader.
    ranked = len(measurements.endpoint.strata) == 2
    comparable = not (ranked and mixes_calls_and_scores(study))

    def contrast(old: Contrast, pair: tuple[int, int]) -> Contrast:
        new = replace(old, posterior=fit.posterior(*pair, level))
        if old.simultaneous is not None:
            together = fit.posterior(*pair, joint_level).interval
            new = replace(new, simultaneous=replace(old.simultaneous, posterior=together))
        if priors.difference is not None:
            cases = sum(np.unique(each.case).size for each in measurements.strata)
            estimand, evidence = statistics.about(pair)
            flat = flat_posterior(estimand, evidence, priors)
            found = describe_borrowing(
                priors.difference,
                evidence.span,
                fit.marginals[pair],
                describe(flat, level, 0.0, limits_of(fit.limits, pair)),
                cases,
                -(settings.margin or 0.0),
            )
            new = replace(new, borrowing=found)
        algorithm, readers = sorted(
            pair, key=lambda index: labels[index] not in findings.standalone
        )
        if (
            comparable
            and labels[algorithm] in findings.standalone
            and labels[readers] not in findings.standalone
        ):
            own, theirs = (
                measurements.estimate[measurements.cells.modality == each]
                for each in (algorithm, readers)
            )
            share = claims.share_beaten(statistics, fit, pair, algorithm, level, settings.seed)
            comparison = claims.StandaloneComparison(share, int((theirs < own).sum()), theirs.size)
            new = replace(new, standalone=comparison)
        return new

    chance = findings.endpoint.chance
    best = claims.probability_best(fit) if pairs[1:] and comparable else None
    singles = {label: (index, None) for index, label in enumerate(labels)}
    return replace(
        findings,
        modalities={
            label: replace(old, posterior=fit.posterior(index, None, level, chance))
            for index, (label, old) in enumerate(findings.modalities.items())
        },
        contrasts=tuple(map(contrast, findings.contrasts, pairs)),
        probability_best=dict(zip(labels, best, strict=True)) if best else None,
        summary_priors=fit.priors,
        reader_sds={
            name: describe(each, level, None, (0.0, np.inf))
            for name, each in fit.reader_sds.items()
        },
        summary_inputs={
            label: _inputs(*statistics.about(target), priors)
            for label, target in (findings.targets | singles).items()
        },
    )


def with_co_primary(
    findings: Findings, study: Study, statistics: StudyStatistics, fit: SummaryFit
) -> Findings:
    settings, primary, endpoint = (
        findings.settings,
        statistics.measurements,
        statistics.layout.endpoint,
    )
    assert settings.co_primary_margin is not None
    if (counterpart := endpoint.counterpart()) is None:
        raise InputError("Co-primary claims need the endpoint sensitivity or specificity.")
    other = measure(study, counterpart)
    of_other = StudyStatistics(other)

    def contrast(old: Contrast, pair: tuple[int, int]) -> Contrast:
        if not old.directed:
            return old
        first = fit.probability_above(*pair, -(settings.margin or 0.0))
        marginal = flat_posterior(*of_other.about(pair), fit.priors)
        second = float(claims.Claim(settings.co_primary_margin).probability(marginal))
        correlation = error_correlation(
            *(contributions(each, *pair, len(study.readers)) for each in (primary, other))
        )
        both = claims.joint_probability(first, second, correlation)
        posterior = describe(marginal, settings.level, 0.0, limits_of(fit.limits, pair))
        claim = CoPrimary(other.endpoint.name, posterior, first, second, correlation, both)
        return replace(old, co_primary=claim)

    lacking = [study.readers[reader] for reader in np.unique(other.left_out.reader)]
    warning = f"These readers have no {other.endpoint.name} in some modality: {listing(lacking)}."
    return replace(
        findings,
        contrasts=tuple(map(contrast, findings.contrasts, findings.pairs)),
        warnings=findings.warnings + (warning,) * bool(lacking),
    )


def with_subgroups(
    findings: Findings,
    study: Study,
    statistics: StudyStatistics,
    column: str,
    groups: dict[str, Bool[np.ndarray, " reading"]],
) -> Findings:
    settings, measurements, fits, warnings = findings.settings, statistics.measurements, {}, []
    priors = findings.summary_priors or SummaryPriors()
    for label, readings in groups.items():
        try:
            part = measure(study, measurements.endpoint, readings)
        except InputError as error:
            warnings.append(f"Subgroup {label} of {column} is left out. {error}")
            continue
        if part.cells.sampled.sum() < (~np.isin(part.cells.reader, _alone(measurements))).sum():
            warnings.append(
                f"Subgroup {label} of {column} has one reader, and holds for that reader alone."
            )
        fits[label] = part, StudyStatistics(part)
    if len(fits) < 2:
        raise InputError(
            f"Fewer than two subgroups of {column} can be analysed. {' '.join(warnings)}"
        )

    null, subgroups = 0.0 if findings.contrasts else findings.endpoint.chance, {}
    for label, target in findings.targets.items():
        pooled = pool_subgroups(fits, len(study.readers), target, priors, settings.level, null)
        added = (Subgroup(**vars(each), column=column) for each in pooled)
        subgroups[label] = (*findings.subgroups.get(label, ()), *added)
    return replace(findings, subgroups=subgroups, warnings=(*findings.warnings, *warnings))


def with_latent(findings: Findings, fit: LatentFit) -> Findings:
    def add[T: Estimates](old: T, smooth: np.ndarray, tied: np.ndarray, than: float) -> T:
        latent, latent_tied = (
            fit.summarise(x, findings.settings.level, than) for x in (smooth, tied)
        )
        return replace(old, latent=latent, latent_tied=latent_tied)

    modalities = {
        label: add(old, fit.auc(label), fit.auc(label, tied=True), 0.5)
        for label, old in findings.modalities.items()
    }
    contrasts = tuple(
        add(c, fit.difference(c.test, c.reference), fit.difference(c.test, c.reference, True), 0.0)
        for c in findings.contrasts
    )
    return replace(findings, modalities=modalities, contrasts=contrasts)


def with_margin(
    findings: Findings, summary: SummaryFit | None, latent: LatentFit | None
) -> Findings:
    margin = findings.settings.margin
    if margin is None:
        return findings

    def contrast(old: Contrast, pair: tuple[int, int]) -> Contrast:
        if not old.directed:
            return old
        verdicts = {
            "posterior": None,
            "latent": None,
            "obuchowski_rockette": claims.classical_claims(old.obuchowski_rockette, margin),
            "ustat": claims.classical_claims(old.ustat, margin),
        }
        if summary and old.posterior:
            verdicts["posterior"] = claims.posterior_claims(
                old.posterior.interval, lambda at: summary.probability_above(*pair, at), margin
            )
        if latent and old.latent_tied:
            verdicts["latent"] = claims.posterior_claims(
                old.latent_tied.interval,
                lambda at: float((latent.difference(*pair, tied=True) > at).mean()),
                margin,
            )
        return replace(old, margin=verdicts)

    return replace(findings, contrasts=tuple(map(contrast, findings.contrasts, findings.pairs)))


def _inputs(estimand: Estimand, evidence: Evidence, priors: SummaryPriors) -> SummaryInputs:
    scales = reader_prior(estimand, evidence, priors) if estimand.reader_df else None
    return SummaryInputs(
        df=float(estimand.reader_df),
        case_df=int(estimand.case_df),
        misjudged=float(estimand.misjudged * evidence.span),
        readers_scatter=float(evidence.scatter),
        noise=float(evidence.noise.sum()),
        case_variance=float(evidence.variance.sum()),
        slope=float(variance_slope(evidence)) if estimand.bound is None else None,
        bound_slope=float(bound_slope(estimand, evidence)) if estimand.bound is None else None,
        unseen=float(unseen_variance(estimand, evidence)),
        prior_scales=scales and (float(scales.lower), float(scales.upper)),
    )


def _alone(measurements: Measurements) -> np.ndarray:
    return measurements.cells.reader[~measurements.cells.sampled]
