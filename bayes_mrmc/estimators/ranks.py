"""Where each case ranks among those of the other class, from which the ROC endpoints follow.

One reader's cases come as NumPy arrays, and all cells of a simulated study as arrays of JAX's.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np
from jaxtyping import Float, Real

from bayes_mrmc.arrays import namespace, once

type Values = Float[np.ndarray, " _case"]
type ByCase = Real[Any, "..."]
type Credit = Callable[[ByCase, ByCase, Any], ByCase]
"""A positive's part in an endpoint, from the negatives above it, tied with it, and in all."""

_MOST_COMPARED = 2000
"""Beyond this many cases of a class, sorting on the device is faster than comparing all pairs."""
_UNROLLED = 16


def wins(negative: Values, positive: Values) -> tuple[Values, Values]:
    """For each case, the rightly ordered pairs that it is part of."""
    # Sorted values are found several times as fast, and one class's places give the other's.
    orders = negative.argsort(), positive.argsort()
    found = np.empty(negative.size), np.empty(positive.size)
    low, high = negative[orders[0]], positive[orders[1]]
    places = np.array([high.searchsorted(low, side) for side in ("left", "right")])
    found[0][orders[0]] = high.size - places.mean(axis=0)
    found[1][orders[1]] = np.bincount(places.ravel(), minlength=high.size).cumsum()[: high.size] / 2
    return found


def weighted_mean(values: Values, weights: Values | None) -> tuple[float, Values]:
    """The mean, and for each case (n - 1) times what omitting it takes away."""
    mean = np.average(values, weights=weights)
    if weights is None or values.size == 1:
        return mean, values - mean
    return mean, (values.size - 1) * weights / (weights.sum() - weights) * (values - mean)


def count_below(values: Values, others: Values) -> Values:
    """How many of `others` lie below each value, ties counting half."""
    ordered = np.sort(others)
    return (ordered.searchsorted(values, "left") + ordered.searchsorted(values, "right")) / 2


@dataclass(frozen=True, eq=False)
class Ranks:
    """Scores, with cases along the last axis and NaN where a case was not read."""

    negative: ByCase
    positive: ByCase
    negatives: Any
    positives: Any
    """The numbers of cases read, in NumPy, shaped to broadcast against the scores."""
    alone: Any
    """In the same shape, whether the reader is the modality's only one."""
    can_tie: bool = True

    def mirrored(self) -> Self:
        """Swapping the classes and the sign of the scores swaps sensitivity and specificity."""
        scores = {"negative": -self.positive, "positive": -self.negative}
        return replace(self, **scores, negatives=self.positives, positives=self.negatives)

    def among_negatives(self, scores: ByCase, can_tie: bool = True) -> tuple[ByCase, ByCase]:
        """For each score, the numbers of negatives that lie above it and that tie with it."""
        ones = namespace(scores).ones(self.negative.shape, np.int32)
        above = sum_below(-scores, -self.negative, ones, False)
        tied = sum_below(-scores, -self.negative, ones, True) - above if can_tie else 0
        return above * 1.0, tied * 1.0

    @cached_property
    def _placed(self) -> tuple[ByCase, ByCase]:
        return self.among_negatives(self.positive, self.can_tie)

    def mean(self, credit: Credit) -> ByCase:
        """The mean credit of the positives. The axis of cases is kept, with length 1."""
        return self._mean(credit(*self._placed, self.negatives))

    def jackknife(self, credit: Credit) -> tuple[ByCase, tuple[ByCase, ByCase]]:
        """The positives' mean credit, and the influence values of the negatives and positives."""
        (above, tied), fewer = self._placed, self.negatives - 1
        own = credit(above, tied, self.negatives)
        estimate = self._mean(own)

        # An omitted negative lay below a positive, or tied with it, or lay above it.
        was_below, was_above = credit(above, tied, fewer), credit(above - 1, tied, fewer)
        was_tied, change = was_below, 0.0
        if self.can_tie:
            was_tied = namespace(own).where(tied > 0, credit(above, tied - 1, fewer), was_below)
            change = sum_below(self.negative, self.positive, was_tied - was_below, True)
        change += sum_below(self.negative, self.positive, was_above - was_tied, False)
        omitted = self._mean(was_below) + change / np.maximum(self.positives, 1)
        return estimate[..., 0], (fewer * (estimate - omitted), own - estimate)

    def _mean(self, credits: ByCase) -> ByCase:
        xp = namespace(credits)
        total = xp.where(xp.isnan(self.positive), 0.0, credits).sum(axis=-1, keepdims=True)
        return total / np.maximum(self.positives, 1)


class WeightedRanks(NamedTuple):
    """One reader's scores with sampling weights. Counts of negatives become their total weights."""

    values: Sequence[Values]
    weights: Sequence[Values]

    def mirrored(self) -> Self:
        return self._replace(values=[-x for x in self.values[::-1]], weights=self.weights[::-1])

    def jackknife(self, credit: Credit) -> tuple[float, tuple[Values, Values]]:
        (negative, positive), (weight, of_positives) = self.values, self.weights
        above, through = (sum_below(-positive, -negative, weight, tie) for tie in (False, True))
        tied, total = through - above, weight.sum()
        estimate, influence = weighted_mean(credit(above, tied, total), of_positives)
        omitted = [
            credit(above - own * (score > positive), tied - own * (score == positive), total - own)
            @ of_positives
            for score, own in zip(negative, weight, strict=True)
        ]
        change = estimate - np.array(omitted) / of_positives.sum()
        return estimate, ((negative.size - 1) * change, influence)


def sum_below(values: ByCase, others: ByCase, weights: ByCase, tie: float) -> ByCase:
    """For each value, the total weight of the `others` below it. NaN lies below nothing.

    A `tie` counts 0, 1 or 0.5.
    """
    xp = namespace(values)

    def by_sorting(values: ByCase, others: ByCase, weights: ByCase) -> ByCase:
        order = xp.argsort(others)
        sides = {0: ["left"], 1: ["right"], 0.5: ["left", "right"]}[tie]
        total = xp.cumulative_sum(weights[order], include_initial=True)
        found = [total[xp.searchsorted(others[order], values, side=side)] for side in sides]
        return sum(found) / 2 if tie == 0.5 else found[0]

    if xp is np:
        return by_sorting(values, others, weights)
    if others.shape[-1] > _MOST_COMPARED:
        return xp.vectorize(by_sorting, signature="(n),(m),(m)->(n)")(values, others, weights)

    from jax import lax

    def add(total: ByCase, other: list[ByCase]) -> tuple[ByCase, None]:
        score, weight = (each[..., None] for each in other)
        weight = xp.where(score < values, weight, weight / 2) if tie == 0.5 else weight
        return total + xp.where(score <= values if tie else score < values, weight, 0), None

    each_other = [xp.moveaxis(each, -1, 0) for each in once((others, weights), like=values)]
    return lax.scan(add, xp.zeros(values.shape, weights.dtype), each_other, unroll=_UNROLLED)[0]
