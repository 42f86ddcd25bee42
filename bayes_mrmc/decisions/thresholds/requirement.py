"""A least sensitivity or specificity, and how sure one scorer's cases make us that it is met."""

import math
from bisect import bisect_left
from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np
from jaxtyping import Float
from scipy.special import betainc

from bayes_mrmc.errors import InputError, require_probability
from bayes_mrmc.spelling import option

type SortedScores = Float[np.ndarray, " _reading"]


@dataclass(frozen=True)
class Requirement:
    """The `rate` must be at least `least`, with this posterior `probability`."""

    rate: Literal["sensitivity", "specificity"]
    least: float
    probability: float

    @property
    def truth(self) -> int:
        """The class whose errors are limited: 0 for negatives and 1 for positives."""
        return int(self.rate == "sensitivity")

    @property
    def other_rate(self) -> str:
        return "specificity" if self.truth else "sensitivity"

    @property
    def fewest_cases(self) -> int:
        """The fewest cases of the class that can show the requirement, none being wrong."""
        return math.ceil(math.log1p(-self.probability) / math.log(self.least))

    def last_met(self, scores: SortedScores, met: Callable[[float], bool]) -> float:
        """Of the scores that are `met` as thresholds, the best for the other rate."""
        turn = bisect_left(scores, True, key=lambda cut: met(cut) != self.truth)
        if self.truth:
            return float(scores[max(turn - 1, 0)])
        return float(scores[turn]) if turn < len(scores) else math.inf


def make_requirement(
    min_sensitivity: float | None, min_specificity: float | None, probability: float
) -> Requirement | None:
    if min_sensitivity is not None and min_specificity is not None:
        raise InputError(
            f"Give {option('min_sensitivity')} or {option('min_specificity')}, and not both: one "
            "of them fixes the threshold, and the result gives an interval for the other rate."
        )
    rate = "specificity" if min_sensitivity is None else "sensitivity"
    if (least := min_specificity if min_sensitivity is None else min_sensitivity) is None:
        return None
    require_probability(f"The required {rate}", least)
    return Requirement(rate, float(least), probability)


class OrderStatistics(NamedTuple):
    """One scorer's cases, which bound an error rate whatever the scores' distribution.

    The share of a class that lies beyond its k-th score of n is Beta(k, n + 1 - k). A smooth curve
    is not so sure a guide: a requirement rests on its tail, where few cases can correct it.
    """

    required: Requirement
    scores: SortedScores
    own: SortedScores
    """These are the scores of the class whose errors are limited."""
    design_effect: float = 1.0

    def probability_met(self, cuts: Float[np.ndarray, "*cut"]) -> Float[np.ndarray, "*cut"]:
        """Between two of the class's scores, k is a fraction: the way by rank from one to the next.

        That takes a threshold which is the score of just one case. At any other, and beyond the
        class's last score, k is the errors plus one, which is Clopper and Pearson's bound.
        """
        required, scores, own, effect = self
        rank, below = np.searchsorted(scores, cuts), np.searchsorted(own, cuts)
        low = np.searchsorted(scores, own.take(below - 1, mode="clip"), side="right") - 1
        high = np.searchsorted(scores, own.take(below, mode="clip"))
        way = (rank - low) / np.maximum(high - low, 1)
        untied = np.searchsorted(scores, cuts, side="right") == rank + 1
        errors, fraction = (below, way) if required.truth else (len(own) - below, 1 - way)
        k = errors / effect + np.where(untied & (below > 0) & (below < len(own)), fraction, 1)
        chance = betainc(k, np.maximum(len(own) / effect + 1 - k, 1e-12), 1 - required.least)
        return np.where(rank == (0 if required.truth else len(scores)), 1.0, chance)

    @property
    def limit(self) -> float:
        """The last threshold that meets the requirement."""
        sure = self.required.probability
        return self.required.last_met(
            self.scores, lambda cut: bool(self.probability_met(np.array(cut)) >= sure)
        )
