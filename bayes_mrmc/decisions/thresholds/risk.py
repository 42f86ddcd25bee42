"""The posterior of risk at every threshold, and the threshold at which its mean is least."""

import math
from dataclasses import dataclass
from decimal import ROUND_FLOOR, Context, Decimal
from functools import cached_property
from typing import Any, Literal

import numpy as np
from jaxtyping import Float

from bayes_mrmc.decisions.thresholds.costs import ErrorCosts
from bayes_mrmc.models.error_rates import ErrorRates, RateDraws, are_ratings

type RiskDraws = Float[np.ndarray, "draw candidate"]


@dataclass(frozen=True, eq=False, repr=False)
class RiskCurve:
    """Candidates run from calling everyone to calling no one."""

    rates: ErrorRates
    costs: ErrorCosts
    negated: bool = False
    """The user's scores are the negatives of those in `rates`."""
    splits_gaps: bool = False
    """Whether a threshold between two continuous scores lies midway between their candidates."""

    @cached_property
    def distinct(self) -> int:
        """The number of distinct scores, which exceeds that of levels where they were thinned."""
        return 1 + int(np.count_nonzero(self.rates.scores[1:] != self.rates.scores[:-1]))

    @property
    def continuous(self) -> bool:
        """Whether new cases will fall between the scores that were seen."""
        readings = len(self.rates.scores)
        return 2 * (self.distinct - 1) >= readings and not are_ratings(self.rates.cuts, readings)

    @cached_property
    def thresholds(self) -> Float[np.ndarray, " candidate"]:
        """The candidates on the user's scale, from the least suspicious score to infinity."""
        return self.flip(np.append(self.rates.cuts, np.inf))

    @property
    def sign(self) -> str:
        return "<=" if self.negated else ">="

    def flip(self, scores: Any) -> Any:
        """Convert between the user's scale and the one on which high scores mean disease."""
        return 0.0 - scores if self.negated else scores

    def position(self, threshold: float) -> float:
        """The candidate that makes the same calls; within a level, part of the way by rank."""
        scores, cut = self.rates.scores, self.flip(threshold)
        starts = np.searchsorted(scores, np.append(self.rates.cuts, np.inf))
        ranks = [rank := np.searchsorted(scores, cut)]
        if self.splits_gaps and self.continuous and 0 < rank < len(scores) and scores[rank] != cut:
            ranks.append(np.searchsorted(scores, scores[rank - 1]))
        return float(np.interp(ranks, starts, np.arange(len(starts))).mean())

    def spell(self, threshold: float) -> str:
        """Write "everyone", "no one", or the fewest digits, from four, that call the same cases."""
        scores, cut = self.rates.scores, float(self.flip(threshold))
        below = np.searchsorted(scores, cut)
        if below in (0, len(scores)):
            return "no one" if below else "everyone"
        for digits in range(4, 18):
            rounded = float(Context(digits, ROUND_FLOOR).create_decimal(Decimal(repr(cut))))
            if rounded > scores[below - 1] and (rounded == cut or abs(cut) < 10 ** (digits - 1)):
                cut = rounded
                break
        return repr(self.flip(cut)).removesuffix(".0")

    @cached_property
    def losses(self) -> RateDraws:
        """The error rates, with each error counted at its score's cost."""
        scores, cuts, rates = self.rates
        if not self.costs.vary_with_score:
            return rates
        starts = np.searchsorted(scores, cuts)
        factors = np.add.reduceat(self.costs.factors(self.flip(scores)), starts, axis=1)
        steps = np.diff(rates) * (factors / np.diff(starts, append=len(scores)))[:, None]
        false_alarms = np.cumulative_sum(-steps[0, :, ::-1], axis=1, include_initial=True)[:, ::-1]
        return np.stack([false_alarms, np.cumulative_sum(steps[1], axis=1, include_initial=True)])

    @cached_property
    def mean_losses(self) -> Float[np.ndarray, "truth candidate"]:
        return self.losses.mean(axis=1)

    @cached_property
    def mean_rates(self) -> Float[np.ndarray, "truth candidate"]:
        return self.rates.draws.mean(axis=1)

    @property
    def expected(self) -> Float[np.ndarray, " candidate"]:
        return self.costs.mean_weights @ self.mean_losses

    @property
    def best(self) -> int:
        return int(self.expected.argmin())

    def draws(self, costs: ErrorCosts | None = None) -> RiskDraws:
        """The risks at the curve's own costs, or at others that vary alike with the score."""
        return np.einsum("td,tdc->dc", (costs or self.costs).weights, self.losses)

    def band(self, level: float) -> Float[np.ndarray, "2 candidate"]:
        return np.quantile(self.draws(), tails(level), axis=0)

    def draws_at(self, position: float) -> Float[np.ndarray, " draw"]:
        return (self.costs.weights * column(self.losses, position)).sum(axis=0)

    def optimum_bounds(self, risks: RiskDraws, level: float) -> tuple[int, int]:
        """The candidates that end an interval for the best threshold, from each draw's own."""
        scores, cuts, _ = self.rates
        last, thinned = len(cuts), self.distinct > len(cuts)
        low, high = np.quantile(risks.argmin(axis=1), tails(level), method="inverted_cdf")
        # A candidate stands for every threshold down to the score below it.
        if 0 < low < last and (thinned or self.continuous):
            low -= 1
        # It also stands for higher ones, if it begins a level of several scores or halves a gap.
        if 0 < high < last - 1 and (thinned or cuts[high] not in scores):
            high += 1

        # Where risk is flat, one of many thresholds beats a trivial rule by chance in nearly every
        # draw. So that rule stays unless the same threshold beats it credibly.
        def beaten(rule: int) -> bool:
            return (risks < risks[:, [rule]]).mean(axis=0).max() > tails(level)[1]

        return int(low) if beaten(0) else 0, int(high) if beaten(last) else last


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
    risks, expected, best, candidates = curve.draws(), curve.expected, curve.best, curve.thresholds
    chances = (np.bincount(risks.argmin(axis=1), minlength=len(candidates)) / len(risks)).tolist()
    far = np.flatnonzero(~np.pad(expected <= (1 + tolerance) * expected[best], 1)) - 1

    def on_scale(ends: tuple) -> tuple[float, float]:
        return tuple(sorted(candidates.take(ends).tolist()))

    def alternative(threshold: float) -> Alternative:
        point, least = operating_point(curve, threshold, level), float(expected[best])
        extra = curve.draws_at(curve.position(threshold)) - curve.draws_at(best)
        priced = estimate(extra, level, point.risk.mean - least)
        share = priced.mean / least if least else math.nan
        return Alternative(**vars(point), extra_risk=priced, relative_extra_risk=share)

    usual = {"youden": np.ones(2), "equal_costs": curve.costs.class_weights}
    named = {name: candidates[(each @ curve.mean_rates).argmin()] for name, each in usual.items()}
    rated = candidates if are_ratings(curve.rates.cuts, len(curve.rates.scores)) else ()
    return Choice(
        **vars(operating_point(curve, candidates[best], level)),
        interval=on_scale(curve.optimum_bounds(risks, level)),
        near_optimal=on_scale((far[far < best][-1] + 1, far[far > best][0] - 1)),
        probability_everyone=chances[0],
        probability_no_one=chances[-1],
        alternatives={name: alternative(each) for name, each in (named | (others or {})).items()},
        categories=tuple(
            Category(**vars(operating_point(curve, each, level)), probability_best=chance)
            for each, chance in zip(rated, chances, strict=False)
        ),
    )


def operating_point(curve: RiskCurve, threshold: float, level: float) -> OperatingPoint:
    """The posterior at any threshold on the user's scale."""
    position, prevalence = curve.position(threshold), curve.costs.prevalence
    specificity, sensitivity = 1 - column(curve.rates.draws, position)

    def predictive_value(right: np.ndarray, wrong: np.ndarray) -> MeanAndInterval | None:
        made = right + wrong > 0
        return estimate(right[made] / (right + wrong)[made], level) if made.any() else None

    positive_value = negative_value = None
    if prevalence is not None:
        ill, well = prevalence.draws, 1 - prevalence.draws
        positive_value = predictive_value(ill * sensitivity, well * (1 - specificity))
        negative_value = predictive_value(well * specificity, ill * (1 - sensitivity))
    trivial = "no one" if position else "everyone"
    calls = "by score" if 0 < position < len(curve.rates.cuts) else trivial
    risk = estimate(curve.draws_at(position), level, float(column(curve.expected, position)))
    rates = estimate(sensitivity, level), estimate(specificity, level)
    return OperatingPoint(float(threshold), calls, risk, *rates, positive_value, negative_value)


def tails(level: float) -> Float[np.ndarray, " 2"]:
    return np.array([1 - level, 1 + level]) / 2


def column(values: Float[np.ndarray, "... candidate"], position: float) -> Float[np.ndarray, "..."]:
    """The values at a candidate, or on the line between two."""
    low, high = values[..., math.floor(position)], values[..., math.ceil(position)]
    return np.asarray(low + position % 1 * (high - low))
