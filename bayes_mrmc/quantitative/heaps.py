"""The heaps of equal differences that favourite scores leave, or an aid's fixed corrections.

A limit often lies on a heap, and a kernel estimate would spread that heap to both sides of it.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from jaxtyping import Float, Int

from bayes_mrmc.quantitative.uncertainty import ByPair

LEAST_EXCESS = 3
"""A heap's count exceeds the mean of its two neighbours' by so many standard errors."""


class Heaps(NamedTuple):
    gap: ByPair
    step: float
    share: ByPair
    """The part of each pair that belongs to a heap, and so is not smoothed."""

    @classmethod
    def of(cls, gap: ByPair, step: float) -> "Heaps":
        """Ties have a model of their own, so they are neither a heap nor a neighbour."""
        if not step:
            return cls(gap, step, np.zeros(len(gap)))
        values, place, counts = np.unique(np.rint(gap / step), False, True, True)
        adjacent = np.diff(values) == 1
        lower, higher = np.r_[0, counts[:-1] * adjacent], np.r_[counts[1:] * adjacent, 0]
        around = np.select([values == 1, values == -1], [higher, lower], (lower + higher) / 2)
        # The square root of a count has a standard error of about a half.
        heap = (2 * (np.sqrt(counts) - np.sqrt(around)) > LEAST_EXCESS) & (values != 0)
        return cls(gap, step, (heap * (1 - around / counts))[place])

    @property
    def steps(self) -> Int[np.ndarray, " heap"]:
        return np.unique(np.rint(self.gap[self.share > 0] / self.step)).astype(int)

    def quantiles(
        self,
        pairs: Float[np.ndarray, "2 draw"],
        others_below: Callable[[np.ndarray], np.ndarray],
        span: Float[np.ndarray, " 2"],
    ) -> Float[np.ndarray, "2 draw"]:
        """The differences with so many pairs below them, of the heaps and the others together."""
        steps = np.rint(np.r_[self.gap, span] / self.step).astype(int)
        values = self.step * np.arange(steps.min(), steps.max() + 1)
        heaped = np.bincount(steps[:-2] - steps.min(), self.share, len(values)).cumsum()
        below = heaped + others_below(values + self.step / 2)
        return values[np.searchsorted(below[:-1], pairs)]
