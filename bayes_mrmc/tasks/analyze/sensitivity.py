"""An analysis repeated under sceptical and diffuse priors."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import replace
from statistics import NormalDist
from typing import TYPE_CHECKING

import numpy as np

from bayes_mrmc.decisions.statistics import StudyStatistics
from bayes_mrmc.models import latent as latent_model
from bayes_mrmc.models.draws import DrawSummary
from bayes_mrmc.models.latent.priors import DIFFUSE_FACTOR
from bayes_mrmc.models.summary import (
    DifferencePrior,
    Posterior,
    SummaryFit,
)
from bayes_mrmc.models.summary.distributions import describe
from bayes_mrmc.models.summary.fit import limits_of
from bayes_mrmc.models.summary.posterior import difference_posterior
from bayes_mrmc.models.summary.sensitivity import power_scaling
from bayes_mrmc.study.contrasts import Target
from bayes_mrmc.tasks.analyze.findings import Findings, PriorSensitivity, UnderPrior

if TYPE_CHECKING:
    from bayes_mrmc.models.latent import LatentFit, LatentPriors

WORTHWHILE = 0.05
"""The gain, as a share of the endpoint's range, to which a sceptic gives a probability of 5%."""

type Targets = dict[str, Target]


def with_prior_sensitivity(
    findings: Findings,
    statistics: StudyStatistics,
    summary: SummaryFit | None,
    latent: LatentFit | None,
    refit: Callable[[LatentPriors], LatentFit],
) -> Findings:
    margin = findings.settings.margin
    skipped = [c.label for c in findings.contrasts if margin and not c.directed]
    targets = {label: each for label, each in findings.targets.items() if label not in skipped}
    span = float(statistics.about(next(iter(targets.values())))[1].span)
    # A prior centred on no difference would favour non-inferiority, so there it sits at the margin.
    sd = (margin or WORTHWHILE * span) / NormalDist().inv_cdf(0.95)
    sceptic = DifferencePrior(0.0 - (margin or 0.0), sd, 1.0) if findings.contrasts else None
    null = findings.endpoint.chance if sceptic is None else sceptic.mean

    results: list[UnderPrior] = []
    scaling, warnings = {}, []
    if summary is not None:
        results += _summary_results(findings, statistics, summary, targets, sceptic, null)
        scaling["summary"] = {
            label: power_scaling(statistics, summary, target, findings.settings.seed)
            for label, target in targets.items()
        }
    if latent is not None:
        fits = {"default": latent, "diffuse": refit(latent.priors.diffuse())}
        if sceptic is not None and margin is None:
            typical = float(np.clip(statistics.measurements.estimate.mean(), 0.03, 0.97))
            fits = {"sceptical": refit(latent.priors.sceptical(sd, typical))} | fits
        results += _latent_results(fits, targets, findings.settings.level, null or 0.0)
        scaling["latent"] = latent_model.power_scaling(
            latent, {label: _draws(latent, *pair) for label, pair in targets.items()}
        )
        warnings += [
            f"Latent model under the {name} priors: {fit.diagnostics.verdict}"
            for name, fit in fits.items()
            if fit is not latent and not fit.diagnostics.converged
        ]
    found = PriorSensitivity(null, sceptic, tuple(results), scaling)
    return replace(findings, prior_sensitivity=found, warnings=(*findings.warnings, *warnings))


def _summary_results(
    findings: Findings,
    statistics: StudyStatistics,
    fit: SummaryFit,
    targets: Targets,
    sceptic: DifferencePrior | None,
    null: float | None,
) -> Iterator[UnderPrior]:
    diffuse = replace(fit.priors, difference=None, widening=DIFFUSE_FACTOR * fit.priors.widening)
    for label, target in targets.items():
        under = {
            "default": fit.marginals[target],
            "diffuse": difference_posterior(*statistics.about(target), diffuse),
        }
        if sceptic is not None:
            doubting = replace(fit.priors, difference=sceptic)
            under = {"sceptical": difference_posterior(*statistics.about(target), doubting)} | under
        for name, marginal in under.items():
            found = describe(marginal, findings.settings.level, null, limits_of(fit.limits, target))
            yield _under("summary", name, label, found, null)


def _latent_results(
    fits: dict[str, LatentFit], targets: Targets, level: float, null: float
) -> Iterator[UnderPrior]:
    for label, pair in targets.items():
        for name, fit in fits.items():
            yield _under(
                "latent", name, label, fit.summarise(_draws(fit, *pair), level, null), null
            )


def _draws(fit: LatentFit, test: int, reference: int | None) -> np.ndarray:
    return fit.auc(test, True) if reference is None else fit.difference(test, reference, True)


def _under(
    model: str, prior: str, label: str, found: Posterior | DrawSummary, null: float | None
) -> UnderPrior:
    low, high = found.interval
    lies = None if null is None else "above" if low > null else "below" if high < null else "across"
    return UnderPrior(
        label, model, prior, found.mean, found.interval, found.probability_greater, lies
    )
