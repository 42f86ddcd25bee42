"""The threshold of least expected risk, and the posterior at it and at the usual others."""

import math
from dataclasses import dataclass
from typing import Literal

import numpy as np
from jaxtyping import Float

from bayes_mrmc.decisions.thresholds.misfit import moved
from bayes_mrmc.decisions.thresholds.risk import RiskCurve, column
from bayes_mrmc.models.draws import equal_tailed, simultaneous_level
from bayes_mrmc.models.error_rates import are_ratings


@dataclass(frozen=True)
class MeanAndInterval:
    mean: float
    interval: tuple[float, float]


@dataclass(frozen=True)
class OperatingPoint:
    threshold: float
    """It is on the user's scale: the least suspicious score for everyone, infinity for no one."""
    calls: Literal["by score", "everyone", "no one"]
    risk: MeanAndInterval
    sensitivity: MeanAndInterval
    specificity: MeanAndInterval
    positive_predictive_value: MeanAndInterval | None
    negative_predictive_value: MeanAndInterval | None
    """Each is None without a prevalence, or where no case gets that call."""
    net_benefit: MeanAndInterval | None
    probability_met: float | None
    """This is the probability that the required sensitivity or specificity holds."""


@dataclass(frozen=True)
class Alternative(OperatingPoint):
    extra_risk: MeanAndInterval
    """This is the risk less that at the chosen threshold."""
    relative_extra_risk: float


@dataclass(frozen=True)
class Category(OperatingPoint):
    probability_best: float


@dataclass(frozen=True)
class Choice(OperatingPoint):
    interval: tuple[float, float]
    """It holds the threshold that would be best if the curve, costs and prevalence were known."""
    near_optimal: tuple[float, float]
    """It is the unbroken run of thresholds whose expected risk is within the tolerance."""
    probability_everyone: float
    probability_no_one: float
    """Each is the probability that this is the best of all rules."""
    alternatives: dict[str, Alternative]
    categories: tuple[Category, ...]
    """For ratings this holds every candidate, and otherwise nothing."""


@dataclass(frozen=True)
class RiskDifference:
    test: str
    reference: str
    risk_difference: MeanAndInterval
    probability_safer: float
    """This is the probability that the test modality's risk is the lower."""
    probability_riskier: float
    net_benefit_difference: MeanAndInterval | None


def estimate(
    draws: Float[np.ndarray, "*version draw"], level: float, mean: float | None = None
) -> MeanAndInterval:
    """Of several versions of the draws, the first gives the mean, and the interval spans all."""
    versions = np.atleast_2d(draws)
    low, high = equal_tailed(versions.T, level)
    centre = versions[0].mean() if mean is None else mean
    return MeanAndInterval(float(centre), (float(low.min()), float(high.max())))


def choose(
    curve: RiskCurve, level: float, tolerance: float, others: dict[str, float] | None = None
) -> Choice:
    """Everything is read from the posterior, whose smoothing takes out the optimism of choosing.

    `others` names further thresholds, on the user's scale, to be priced beside the usual ones.
    """
    risks, expected, best = curve.contenders(), curve.expected, curve.best
    candidates = curve.thresholds
    chances = (np.bincount(risks.argmin(axis=1), minlength=len(candidates)) / len(risks)).tolist()
    near = curve.allowed & (expected <= (1 + tolerance) * expected[best])
    outside, ends = np.flatnonzero(~np.pad(near, 1)) - 1, curve.optimum_bounds(risks, level)

    def on_scale(ends: tuple) -> tuple[float, float]:
        return tuple(sorted(candidates.take(ends).tolist()))

    def alternative(name: str, threshold: float) -> Alternative:
        point, least = operating_point(curve, threshold, level), float(expected[best])
        own, far = (curve.draws_at(at(threshold)) for at in (curve.position, curve.far_side))
        own_level = level
        if name == "current" and len(rated):
            # A misleading sample is just the one that picks another rating, so the interval must
            # hold whichever is picked.
            rivals = np.delete(curve.draws(), round(curve.position(threshold)), axis=1)
            own_level = simultaneous_level(own[:, None] - rivals, level)
        extra = np.stack([own, far]) - curve.draws_at(best)
        priced = estimate(extra, own_level, point.risk.mean - least)
        share = priced.mean / least if least else math.nan
        return Alternative(**vars(point), extra_risk=priced, relative_extra_risk=share)

    costs, usual = curve.costs, {"youden": curve.mean_rates.sum(axis=0)}
    if costs.ratio:
        usual["equal_costs"] = costs.class_weights @ curve.mean_rates
    if costs.required:
        # The choice errs on the safe side, and so may lie beyond every draw's own.
        ends = min(ends[0], best), max(ends[1], best)
        usual |= {"unbounded": expected} if costs.ratio else {}
    named = {name: candidates[each.argmin()] for name, each in usual.items()}
    rated = candidates if are_ratings(curve.rates.cuts, len(curve.rates.scores)) else ()
    return Choice(
        **vars(operating_point(curve, candidates[best], level)),
        interval=on_scale(ends),
        near_optimal=on_scale((outside[outside < best][-1] + 1, outside[outside > best][0] - 1)),
        probability_everyone=chances[0],
        probability_no_one=chances[-1],
        alternatives={
            name: alternative(name, each) for name, each in (named | (others or {})).items()
        },
        categories=tuple(
            Category(**vars(operating_point(curve, each, level)), probability_best=chance)
            for each, chance in zip(rated, chances, strict=False)
        ),
    )


def operating_point(curve: RiskCurve, threshold: float, level: float) -> OperatingPoint:
    """The posterior at any threshold on the user's scale."""
    position, prevalence = curve.position(threshold), curve.costs.prevalence
    versions = [errors := column(curve.rates.draws, position)]
    if curve.misfit is not None and curve.continuous:
        # Smoothing blunts the curve where it turns, which is where thresholds are chosen.
        versions.append(moved(errors, column(curve.misfit, position)[:, None]))
    specificity, sensitivity = 1 - np.stack(versions, axis=1)

    def predictive_value(right: np.ndarray, wrong: np.ndarray) -> MeanAndInterval | None:
        made = (right + wrong > 0).all(axis=0)
        return estimate(right[:, made] / (right + wrong)[:, made], level) if made.any() else None

    positive_value = negative_value = None
    if prevalence is not None:
        ill, well = prevalence.draws, 1 - prevalence.draws
        positive_value = predictive_value(ill * sensitivity, well * (1 - specificity))
        negative_value = predictive_value(well * specificity, ill * (1 - sensitivity))
    trivial = "no one" if position else "everyone"
    calls = "by score" if 0 < position < len(curve.rates.cuts) else trivial
    risk = estimate(curve.draws_at(position), level, float(column(curve.expected, position)))
    rates = estimate(sensitivity, level), estimate(specificity, level)
    benefit, (met,) = curve.costs.net_benefit(errors), curve.probability_met(np.array([threshold]))
    values = positive_value, negative_value, None if benefit is None else estimate(benefit, level)
    return OperatingPoint(float(threshold), calls, risk, *rates, *values, met)
