"""The posterior of risk at every threshold, and the thresholds that a requirement allows."""

import math
from dataclasses import dataclass
from decimal import ROUND_FLOOR, Context, Decimal
from functools import cached_property
from typing import Any

import numpy as np
from jaxtyping import Bool, Float

from bayes_mrmc.decisions.thresholds.costs import ErrorCosts
from bayes_mrmc.decisions.thresholds.requirement import OrderStatistics
from bayes_mrmc.models.draws import equal_tailed, tails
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
    order: OrderStatistics | None = None
    """Order statistics judge one scorer's requirement, and the draws a population's."""
    misfit: Float[np.ndarray, "truth candidate"] | None = None
    """This shift of the probits would take the bias of smoothing out of an algorithm's rates."""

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

    def far_side(self, threshold: float) -> float:
        """The position of the first score past a threshold, as seen from the best one.

        A threshold that was fixed beforehand tends to fall in a wide gap between two scores, so
        that each part of the gap holds as many new cases as a whole gap usually does.
        """
        scores, cuts, _ = self.rates
        cut = self.flip(threshold)
        rank = np.searchsorted(scores, cut)
        if not self.continuous or rank in (0, len(scores)) or cut in cuts:
            return self.position(threshold)
        if cut < self.flip(self.thresholds[self.best]):
            return self.position(self.flip(scores[rank - 1]))
        # Between separate classes the best threshold is not a score, and shares its gap.
        above = self.position(self.flip(scores[rank]))
        return above + 1 if above == self.best else above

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

    def probability_met(self, thresholds: Float[np.ndarray, " threshold"]) -> list[float | None]:
        """The probability that each threshold, on the user's scale, meets the requirement."""
        if (required := self.costs.required) is None:
            return [None] * len(thresholds)
        if self.order is not None:
            return self.order.probability_met(self.flip(thresholds)).tolist()
        errors = (column(self.rates.draws[required.truth], self.position(x)) for x in thresholds)
        return [float(np.mean(each <= 1 - required.least)) for each in errors]

    @cached_property
    def allowed(self) -> Bool[np.ndarray, " candidate"]:
        """The candidates that meet the requirement, as calling everyone or no one always does."""
        if (required := self.costs.required) is None:
            return np.ones(len(self.thresholds), bool)
        return np.array(self.probability_met(self.thresholds)) >= required.probability

    def least(self, risks: Float[np.ndarray, " candidate"]) -> int:
        return int(np.where(self.allowed, risks, np.inf).argmin())

    @cached_property
    def best(self) -> int:
        return self.least(self.expected)

    def draws(self, costs: ErrorCosts | None = None) -> RiskDraws:
        """The risks at the curve's own costs, or at others that vary alike with the score."""
        return np.einsum("td,tdc->dc", (costs or self.costs).weights, self.losses)

    def contenders(self, costs: ErrorCosts | None = None) -> RiskDraws:
        """The draws of risk, made infinite where a draw's own rate fails the requirement."""
        risks, required = self.draws(costs), self.costs.required
        if required is not None:
            risks[self.rates.draws[required.truth] > 1 - required.least] = np.inf
        return risks

    def band(self, level: float) -> Float[np.ndarray, "2 candidate"]:
        return equal_tailed(self.draws(), level)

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


def column(values: Float[np.ndarray, "... candidate"], position: float) -> Float[np.ndarray, "..."]:
    """The values at a candidate, or on the line between two."""
    low, high = values[..., math.floor(position)], values[..., math.ceil(position)]
    return np.asarray(low + position % 1 * (high - low))
