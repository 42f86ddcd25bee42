"""The posterior of risk at every threshold."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from jaxtyping import Float

from bayes_mrmc.decisions.thresholds.costs import ErrorCosts
from bayes_mrmc.models.error_rates import ErrorRates, are_ratings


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
    def continuous(self) -> bool:
        """Whether new cases will fall between the scores that were seen."""
        scores = self.rates.scores
        mostly_distinct = 2 * np.count_nonzero(scores[1:] != scores[:-1]) >= len(scores)
        return bool(mostly_distinct) and not are_ratings(self.rates.cuts, len(scores))

    @cached_property
    def thresholds(self) -> Float[np.ndarray, " candidate"]:
        """The candidates on the user's scale, from the least suspicious score to infinity."""
        return self.flip(np.append(self.rates.cuts, np.inf))

    def flip(self, scores: np.ndarray) -> np.ndarray:
        """Convert between the user's scale and the one on which high scores mean disease."""
        return 0.0 - scores if self.negated else scores

    def position(self, threshold: float) -> float:
        """Where a threshold on the user's scale lies among the candidates."""
        rates, cut = self.rates, -threshold if self.negated else threshold
        rank = np.searchsorted(rates.scores, cut)
        between = 0 < rank < len(rates.scores) and rates.scores[rank] != cut
        if between and self.splits_gaps and self.continuous:
            return (rates.position(rates.scores[rank - 1]) + rates.position(cut)) / 2
        return rates.position(cut)

    @cached_property
    def losses(self) -> tuple[Float[np.ndarray, "draw candidate"], ...]:
        """The false positive and false negative rates, each error counted at its score's cost."""
        rates = self.rates
        if not self.costs.vary_with_score:
            return rates.false_positive, rates.false_negative
        starts = np.searchsorted(rates.scores, rates.cuts)
        factors = np.add.reduceat(self.costs.factors(self.flip(rates.scores)), starts, axis=1)
        factors /= np.diff(starts, append=len(rates.scores))
        false_alarms = (-np.diff(rates.false_positive) * factors[0])[:, ::-1].cumsum(axis=1)
        misses = (np.diff(rates.false_negative) * factors[1]).cumsum(axis=1)
        return np.pad(false_alarms[:, ::-1], ((0, 0), (0, 1))), np.pad(misses, ((0, 0), (1, 0)))

    @cached_property
    def mean_losses(self) -> Float[np.ndarray, "truth candidate"]:
        return np.stack([loss.mean(axis=0) for loss in self.losses])

    @cached_property
    def mean_rates(self) -> Float[np.ndarray, "truth candidate"]:
        return np.stack([self.rates.false_positive.mean(0), self.rates.false_negative.mean(0)])

    @property
    def expected(self) -> Float[np.ndarray, " candidate"]:
        return self.costs.mean_weights @ self.mean_losses

    @property
    def best(self) -> int:
        return int(self.expected.argmin())

    def draws(self) -> Float[np.ndarray, "draw candidate"]:
        false_alarm, miss = self.costs.weights[..., None]
        return false_alarm * self.losses[0] + miss * self.losses[1]

    def band(self, level: float) -> Float[np.ndarray, "2 candidate"]:
        return np.quantile(self.draws(), tails(level), axis=0)

    def losses_at(self, position: float) -> Float[np.ndarray, "truth draw"]:
        return np.stack([column(loss, position) for loss in self.losses])

    def draws_at(self, position: float) -> Float[np.ndarray, " draw"]:
        return (self.costs.weights * self.losses_at(position)).sum(axis=0)

    def expected_at(self, position: float) -> float:
        return float(column(self.expected, position))

    def at_ratio(self, ratio: float) -> tuple[int, Float[np.ndarray, "draw candidate"]]:
        """The best candidate, and risks up to a factor in each draw, were this the cost ratio."""
        costs = self.costs
        best = (np.multiply(costs.class_weights, [1, ratio]) @ self.mean_losses).argmin()
        prevalence = 0.5 if costs.prevalence is None else costs.prevalence.draws[:, None]
        risks = self.losses[0] + ratio * prevalence / (1 - prevalence) * self.losses[1]
        return int(best), risks

    def optimum_bounds(
        self, risks: Float[np.ndarray, "draw candidate"], level: float
    ) -> tuple[int, int]:
        """The candidates that end an interval for the best threshold, from each draw's own."""
        rates, last = self.rates, len(self.rates.cuts)
        ends = np.quantile(risks.argmin(axis=1), tails(level), method="inverted_cdf")
        low, high = ends.astype(int)
        # A candidate stands for every threshold down to the score below it.
        if 0 < low < last and (rates.pooled or self.continuous):
            low -= 1
        # It also stands for higher ones, if it begins a level of several scores or halves a gap.
        if 0 < high < last - 1 and (rates.pooled or rates.cuts[high] not in rates.scores):
            high += 1

        # Where risk is flat, one of many thresholds beats a trivial rule by chance in nearly every
        # draw. So that rule stays unless the same threshold beats it credibly.
        def beaten(rule: int) -> bool:
            return (risks < risks[:, [rule]]).mean(axis=0).max() > tails(level)[1]

        return int(low) if beaten(0) else 0, int(high) if beaten(last) else last


def tails(level: float) -> Float[np.ndarray, " 2"]:
    return np.array([1 - level, 1 + level]) / 2


def column(values: Float[np.ndarray, "... candidate"], position: float) -> Float[np.ndarray, "..."]:
    """The values at a candidate, or on the line between two."""
    low = int(position)
    if low == position:
        return values[..., low]
    return values[..., low] + (position - low) * (values[..., low + 1] - values[..., low])
