"""Running moments of per-study outputs, and the Monte Carlo errors that follow from them."""

import math
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Bool, Float

type Sums = Float[Any, "5 output"]
"""The count and mean of each output's finite values, and their central sums of powers 2 to 4."""
SUMS = 5


class MonteCarlo(NamedTuple):
    value: Any
    error: Any
    """The standard error that is due to the finite number of studies."""


def sums_of(outputs: Float[Any, "study output"], wanted: Bool[Any, " study"]) -> Sums:
    xp = outputs.__array_namespace__()
    counted = wanted[:, None] & xp.isfinite(outputs)
    count = xp.sum(counted, axis=0, dtype=outputs.dtype)
    mean = xp.sum(xp.where(counted, outputs, 0), axis=0) / xp.maximum(count, 1)
    deviation = xp.where(counted, outputs - mean, 0)
    return xp.stack([count, mean, *(xp.sum(deviation**power, axis=0) for power in (2, 3, 4))])


def merge(parts: Float[np.ndarray, "part 5 output"]) -> Sums:
    """Add the parts one by one, so that adding some now and the rest later gives the same digits.

    Central sums lose no digits, however many studies there are and however little they vary.
    """
    total, parts = parts[0], parts[1:]
    counts = np.cumsum([total[0], *parts[:, 0]], axis=0)
    shares, means = parts[:, 0] / np.maximum(counts[1:], 1), [total[1]]
    for mean, share in zip(parts[:, 1], shares, strict=True):
        means.append(means[-1] + (mean - means[-1]) * share)

    # Only the means need a loop. What a part adds to a power follows from the lower powers.
    running = [counts, np.array(means)]
    for power in (2, 3, 4):
        before, mean = [each[:-1] for each in running], running[1][1:]
        added = _gain(before, mean, power) + _gain(parts.swapaxes(0, 1), mean, power)
        running.append(np.cumsum([total[power], *(added + parts[:, power])], axis=0))
    return np.array([each[-1] for each in running])


def _gain(sums: Any, mean: np.ndarray, power: int) -> np.ndarray:
    """Return what a sum of this power gains when it is taken about another mean."""
    shift = sums[1] - mean
    gain = sums[0] * shift * shift
    for lower in range(2, power):
        gain = (gain + math.comb(power, lower) * sums[lower]) * shift
    return gain


@dataclass(frozen=True, eq=False)
class Tally:
    """The moments of one output, over the studies in which it was finite.

    Figures have the output's shape. The mean of a true-or-false output is its rate.
    """

    sums: Float[np.ndarray, "5 ..."]

    def __getitem__(self, index: Any) -> "Tally":
        return Tally(self.sums[:, *np.index_exp[index]])

    @property
    def count(self) -> Any:
        return self.sums[0].astype(int)

    @property
    def mean(self) -> MonteCarlo:
        value = np.where(self.count > 0, self.sums[1], np.nan)[()]
        return MonteCarlo(value, np.sqrt(self.variance.value / np.maximum(self.count, 1)))

    @property
    def variance(self) -> MonteCarlo:
        count = np.where(self.count > 1, self.count, np.nan)
        value = self.sums[2] / (count - 1)
        spread = self.sums[4] / count - value**2 * (count - 3) / (count - 1)
        return MonteCarlo(value, np.sqrt(np.maximum(spread, 0) / count))
