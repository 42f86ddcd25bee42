"""The threshold of least posterior expected risk, and what follows from it."""

import math
from dataclasses import dataclass
from typing import Literal

import numpy as np
from jaxtyping import Float

from bayes_mrmc.decisions.thresholds.risk import RiskCurve, column, tails
from bayes_mrmc.models.error_rates import are_ratings

type Calls = Literal["by score", "everyone", "no one"]


@dataclass(frozen=True)
class MeanAndInterval:
    mean: float
    interval: tuple[float, float]


@dataclass(frozen=True)
class OperatingPoint:
    threshold: float
    """It is on the user's scale: the least suspicious score for everyone, infinity for no one."""
    calls: Calls
    risk: MeanAndInterval
    sensitivity: MeanAndInterval
    specificity: MeanAndInterval
    positive_predictive_value: MeanAndInterval | None
    negative_predictive_value: MeanAndInterval | None
    """Each is None without a prevalence, or where no case gets that call."""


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
    """The unbroken run of thresholds whose expected risk is within the tolerance of the least."""
    probability_everyone: float
    probability_no_one: float
    """Each is the probability that this is the best of all rules."""
    alternatives: dict[str, Alternative]
    categories: tuple[Category, ...]
    """For ratings this holds every candidate, and otherwise nothing."""


def estimate(
    draws: Float[np.ndarray, " draw"], level: float, mean: float | None = None
) -> MeanAndInterval:
    low, high = np.quantile(draws, tails(level))
    return MeanAndInterval(float(draws.mean() if mean is None else mean), (float(low), float(high)))


def choose(
    curve: RiskCurve, level: float, tolerance: float, others: dict[str, float] | None = None
) -> Choice:
    """Everything is read from the posterior, whose smoothing takes out the optimism of choosing.

    `others` names further thresholds, on the user's scale, to be priced beside the usual ones.
    """
    best, candidates = curve.best, len(curve.thresholds)
    risks = curve.draws()
    chances = np.bincount(risks.argmin(axis=1), minlength=candidates) / len(risks)
    near = curve.expected <= (1 + tolerance) * curve.expected[best]
    far = np.flatnonzero(~np.pad(near, 1)) - 1

    def on_scale(low: int, high: int) -> tuple[float, float]:
        low_end, high_end = sorted(curve.thresholds[[low, high]].tolist())
        return low_end, high_end

    usual = {
        "youden": curve.mean_rates.sum(axis=0).argmin(),
        "equal_costs": (curve.costs.class_weights @ curve.mean_rates).argmin(),
    }
    thresholds = {name: curve.thresholds[index] for name, index in usual.items()} | (others or {})
    rated = curve.thresholds if are_ratings(curve.rates.cuts, len(curve.rates.scores)) else ()
    return Choice(
        **vars(operating_point(curve, curve.thresholds[best], level)),
        interval=on_scale(*curve.optimum_bounds(risks, level)),
        near_optimal=on_scale(int(far[far < best][-1]) + 1, int(far[far > best][0]) - 1),
        probability_everyone=float(chances[0]),
        probability_no_one=float(chances[-1]),
        alternatives={name: _alternative(curve, each, level) for name, each in thresholds.items()},
        categories=tuple(
            Category(**vars(operating_point(curve, each, level)), probability_best=float(chance))
            for each, chance in zip(rated, chances, strict=False)
        ),
    )


def operating_point(curve: RiskCurve, threshold: float, level: float) -> OperatingPoint:
    """The posterior at any threshold on the user's scale."""
    rates, prevalence = curve.rates, curve.costs.prevalence
    position = curve.position(threshold)
    calls: Calls = "by score"
    if position in (0, len(rates.cuts)):
        calls = "no one" if position else "everyone"
    sensitivity = 1 - column(rates.false_negative, position)
    specificity = 1 - column(rates.false_positive, position)

    def predictive_value(right: np.ndarray, wrong: np.ndarray) -> MeanAndInterval | None:
        made = right + wrong > 0
        return estimate(right[made] / (right + wrong)[made], level) if made.any() else None

    positive_value = negative_value = None
    if prevalence is not None:
        ill, well = prevalence.draws, 1 - prevalence.draws
        positive_value = predictive_value(ill * sensitivity, well * (1 - specificity))
        negative_value = predictive_value(well * specificity, ill * (1 - sensitivity))
    return OperatingPoint(
        float(threshold),
        calls,
        estimate(curve.draws_at(position), level, curve.expected_at(position)),
        estimate(sensitivity, level),
        estimate(specificity, level),
        positive_value,
        negative_value,
    )


def _alternative(curve: RiskCurve, threshold: float, level: float) -> Alternative:
    position, least = curve.position(threshold), curve.expected_at(curve.best)
    extra = curve.expected_at(position) - least
    return Alternative(
        **vars(operating_point(curve, threshold, level)),
        extra_risk=estimate(curve.draws_at(position) - curve.draws_at(curve.best), level, extra),
        relative_extra_risk=extra / least if least else math.nan,
    )
