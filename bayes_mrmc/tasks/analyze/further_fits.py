"""What further fits add to the findings: the latent model, and each model under other priors."""

from collections.abc import Callable
from dataclasses import replace
from statistics import NormalDist
from typing import TYPE_CHECKING

import numpy as np

from bayes_mrmc.decisions.claims import Claim, goal_claim, margin_claims
from bayes_mrmc.models import latent as latent_model
from bayes_mrmc.models.latent.priors import DIFFUSE_FACTOR, LatentPriors
from bayes_mrmc.models.summary import DifferencePrior
from bayes_mrmc.models.summary.posterior import difference_posterior
from bayes_mrmc.models.summary.sensitivity import power_scaling
from bayes_mrmc.study.contrasts import Target
from bayes_mrmc.tasks.analyze.estimates import Analyser
from bayes_mrmc.tasks.analyze.findings import (
    Contrast,
    Estimates,
    Findings,
    PriorSensitivity,
    UnderPrior,
)

if TYPE_CHECKING:
    from bayes_mrmc.models.latent import LatentFit

WORTHWHILE = 0.05
"""The gain, as a share of the endpoint's range, to which a sceptic gives a probability of 5%."""


def with_latent(findings: Findings, fit: "LatentFit") -> Findings:
    level, margin = findings.settings.level, findings.settings.margin

    def add[T: Estimates](old: T, target: Target) -> T:
        null = 0.5 if target[1] is None else 0.0
        smooth, tied = (_draws(fit, target, each) for each in (False, True))
        new = {"latent": fit.summarise(smooth, level, null)}
        new["latent_tied"] = fit.summarise(tied, level, null)
        if margin and isinstance(old, Contrast) and old.margin:
            claims = margin_claims(new["latent_tied"], margin, lambda at: float((tied > at).mean()))
            return replace(old, **new, margin=old.margin | {"latent": claims})
        if target[1] is None and old.goal is None and (goal := findings.settings.goal) is not None:
            above, claim = float((tied > goal).mean()), Claim(level=level, goal=goal)
            return replace(old, **new, goal=goal_claim(claim, above, old.obuchowski_rockette))
        return replace(old, **new)

    singles = enumerate(findings.modalities.items())
    modalities = {label: add(old, (index, None)) for index, (label, old) in singles}
    contrasts = tuple(map(add, findings.contrasts, findings.pairs))
    return replace(findings, modalities=modalities, contrasts=contrasts)


def with_prior_sensitivity(
    findings: Findings,
    analyser: Analyser,
    latent: "LatentFit | None",
    refit: "Callable[[LatentPriors], LatentFit]",
) -> Findings:
    settings, statistics, margin = findings.settings, analyser.statistics, findings.settings.margin
    skipped = [c.label for c in findings.contrasts if margin and not c.directed]
    targets = {label: each for label, each in findings.targets.items() if label not in skipped}
    span = float(statistics.about(next(iter(targets.values())))[1].span)
    # A prior centred on no difference would favour non-inferiority, so there it sits at the margin.
    sd = (margin or WORTHWHILE * span) / NormalDist().inv_cdf(0.95)
    boundary = 0.0 - findings.endpoint.sign * (margin or 0.0)
    sceptic = DifferencePrior(boundary, sd, 1.0) if findings.contrasts else None
    of_one = findings.endpoint.chance if settings.goal is None else settings.goal
    null = of_one if sceptic is None else boundary

    rows, scaling, warnings = [], {}, []
    if (summary := analyser.summary) is not None:
        own = summary.priors
        priors = {"sceptical": replace(own, difference=sceptic)} if sceptic else {}
        priors["default"] = own
        priors["diffuse"] = replace(own, difference=None, widening=DIFFUSE_FACTOR * own.widening)
        for label, target in targets.items():
            for name, each in priors.items():
                marginal = difference_posterior(*statistics.about(target), each)
                rows.append((label, "summary", name, analyser.describe(marginal, target, null)))
        scaling["summary"] = {
            label: power_scaling(statistics, summary, target, settings.seed)
            for label, target in targets.items()
        }
    if latent is not None:
        fits = {"default": latent, "diffuse": refit(latent.priors.diffuse())}
        if sceptic is not None and margin is None:
            typical = float(np.clip(analyser.measured.estimate.mean(), 0.03, 0.97))
            fits = {"sceptical": refit(latent.priors.sceptical(sd, typical))} | fits
        for label, target in targets.items():
            for name, fit in fits.items():
                found = fit.summarise(_draws(fit, target), settings.level, null or 0.0)
                rows.append((label, "latent", name, found))
        draws = {label: _draws(latent, target) for label, target in targets.items()}
        scaling["latent"] = latent_model.power_scaling(latent, draws)
        warnings = [
            f"Latent model under the {name} priors: {fit.diagnostics.verdict}"
            for name, fit in fits.items()
            if fit is not latent and not fit.diagnostics.converged
        ]
    results = tuple(
        UnderPrior(*names, x.mean, x.interval, x.probability_greater, _side(*x.interval, null))
        for *names, x in rows
    )
    found = PriorSensitivity(null, sceptic, results, scaling)
    return replace(findings, prior_sensitivity=found, warnings=(*findings.warnings, *warnings))


def _draws(fit: "LatentFit", target: Target, tied: bool = True) -> np.ndarray:
    test, reference = target
    return fit.auc(test, tied) if reference is None else fit.difference(test, reference, tied)


def _side(low: float, high: float, null: float | None) -> str | None:
    if null is None:
        return None
    return "above" if low > null else "below" if high < null else "across"
