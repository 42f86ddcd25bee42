"""The smallest design, along one free size, that reaches a target."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from jaxtyping import Float, Int

from bayes_mrmc.decisions.sizing.sizes import Count, Sampling, Sizes, with_cases
from bayes_mrmc.errors import require_count

MOST_READERS, MOST_CASES = 1_000, 1_000_000
FEWEST_READERS = 3
"""Per modality, in a search. With two, the classical test is well above its level."""
FEWEST_CASES = 5
"""Of each counted class, or clusters, per reader in a search."""

NO_ROOM = "The limits on readers, cases and reads per reader leave no design of this kind."

_SCAN = 16

type Counts = Int[np.ndarray, "family #point"]
type Value = Callable[[Sizes], Count]
"""Assurance or plug-in power."""


@dataclass(frozen=True)
class Limits:
    """How far a search goes."""

    readers: int = 100
    cases: int = 10_000
    reads: int | None = None
    """Per reader, over both modalities."""

    def __post_init__(self) -> None:
        require_count("The most readers", self.readers, 1, MOST_READERS)
        require_count("The most cases", self.cases, 1, MOST_CASES)
        if self.reads is not None:
            require_count("The most reads per reader", self.reads, 1, 2 * MOST_CASES)

    def allow(self, sizes: Sizes, sampling: Sampling) -> Count:
        reads = sampling.most_reads(sizes) <= (self.reads or np.inf)
        return (sizes.readers <= self.readers) & (sizes.cases <= self.cases) & reads


class Family(NamedTuple):
    """Rows of designs, each of which grows with one count from `low` to `high`."""

    design: Callable[[Counts], Sizes]
    low: Counts
    high: Counts


class Solutions(NamedTuple):
    count: Int[np.ndarray, " family"]
    """The first that reaches the target; or where none does, the one that comes nearest."""
    value: Float[np.ndarray, " family"]
    """NaN where the limits leave no design at all."""
    reached: np.ndarray


def family(
    base: Sizes,
    free: str,
    positive_share: Count,
    sampling: Sampling,
    limits: Limits,
    whole: bool = True,
    fewest_cases: Count = FEWEST_CASES,
) -> Family:
    """`free` is readers, cases, negatives or positives. Arrays in `base` are columns."""
    shape = np.broadcast_shapes(
        np.shape(base.broadcast().readers), np.shape(positive_share), (1, 1)
    )

    def design(count: Counts) -> Sizes:
        if free == "cases":
            return with_cases(base, count, positive_share, whole)
        step = base.arms("readers") if free == "readers" else 1
        return replace(base, **{free: step * count})

    def enough(count: Counts) -> np.ndarray:
        sizes = design(count)
        if free == "readers":
            return count >= np.maximum(FEWEST_READERS, sizes.groups)
        if free != "cases":
            return sizes.per_reader(free) >= fewest_cases
        return np.minimum(*sampling.strata(sizes)) >= fewest_cases * (sampling.cluster_size or 1)

    ends = np.zeros(shape, int), np.full(shape, MOST_CASES + 1)
    too_large = _first(lambda count: ~limits.allow(design(count), sampling), *ends)
    return Family(design, _first(enough, *ends), too_large - 1)


def scan(value: Value, designs: Family) -> tuple[Counts, Float[np.ndarray, "family point"]]:
    """The value at counts evenly spaced in the log, from the lowest to the highest."""
    high = np.maximum(designs.high, designs.low)
    counts = np.rint(np.geomspace(designs.low[:, 0], high[:, 0], _SCAN, axis=1)).astype(int)
    return counts, np.where(designs.high < designs.low, np.nan, value(designs.design(counts)))


def solve(value: Value, designs: Family, target: float) -> Solutions:
    """A scan comes first because the classical test's power need not rise with the cases."""
    counts, values = scan(value, designs)
    reached = (values >= target).any(axis=1)
    nearest = np.nan_to_num(values, nan=-1).argmax(axis=1)
    at = np.where(reached, (values >= target).argmax(axis=1), nearest)[:, None]
    high = np.take_along_axis(counts, at, 1)
    low = np.take_along_axis(counts, np.maximum(at - 1, 0), 1)
    low = np.where(reached[:, None] & (at > 0), low, high - 1)
    count = _first(lambda count: value(designs.design(count)) >= target, low, high)
    found = np.where(np.isnan(values).all(axis=1), np.nan, value(designs.design(count))[:, 0])
    return Solutions(count[:, 0], found, reached)


def _first(holds: Callable[[Counts], np.ndarray], low: Counts, high: Counts) -> Counts:
    """By bisection, the first count above `low` for which it holds; `high` at the latest."""
    while (open_ := high - low > 1).any():
        middle = np.where(open_, (low + high) // 2, high)
        yes = holds(middle) | ~open_
        low, high = np.where(yes, low, middle), np.where(yes, middle, high)
    return high
