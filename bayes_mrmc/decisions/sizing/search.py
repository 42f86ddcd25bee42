"""Search for the smallest or the cheapest design that reaches a target."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np
from jaxtyping import Float, Int

from bayes_mrmc.decisions.sizing.power import SizingProblem
from bayes_mrmc.decisions.sizing.sizes import (
    FEWEST_CASES_PER_READER,
    FEWEST_READERS_PER_CASE,
    MOST_CASES,
    Costs,
    Count,
    Limits,
    Sampling,
    Sizes,
    with_cases,
)
from bayes_mrmc.errors import InputError
from bayes_mrmc.spelling import option

FEWEST_READERS = 3
"""This holds per modality. With two readers the classical test is well above its level."""
FEWEST_CASES = 5
"""This holds per reader, for each counted class or for clusters."""

_NO_ROOM = "The limits on readers, cases and reads per reader leave no design of this kind."
_SCAN_POINTS, _SCREENING_DRAWS = 16, 256
_EVERY_PANEL = 100
"""Beyond this many readers per modality the search goes in steps of twelve, which divides well."""
_SHARES = np.array([0.05, 0.1, 0.17, 0.25, 0.33, 0.42, 0.5, 0.58, 0.67, 0.75, 0.85])
_FINER = np.array([-0.04, -0.02, 0.0, 0.02, 0.04])

type Counts = Int[np.ndarray, "row #point"]
type Objective = Callable[[Sizes], Count]


@dataclass(frozen=True)
class Request:
    """What is given of a design, and what is sought. Columns of sizes ask for several rows."""

    base: Sizes
    """It has 0 for the sizes that are free."""
    free: str | None
    """Readers, cases, negatives, positives or cost; None where the whole design is given."""
    positive_share: Count
    target: float
    costs: Costs | None
    limits: Limits
    sampling: Sampling
    by_total: bool
    """Whether the classes' sizes follow from a total and the share."""
    mix_is_free: bool
    groups_are_free: bool

    def for_cases(self, base: Sizes, positive_share: Count, groups_are_free: bool = False) -> Self:
        """The request for the cases that another design needs."""
        request = replace(self, free="cases", by_total=True, groups_are_free=groups_are_free)
        return replace(request, base=base, positive_share=positive_share)

    def design(self, count: Count) -> Sizes:
        """The design whose free size has this count. Readers are counted per modality."""
        if self.free == "cases":
            return with_cases(self.base, count, self.positive_share)
        step = self.base.arms("readers") if self.free == "readers" else 1
        return replace(self.base, **{str(self.free): step * count})

    def scan(self, objective: Objective) -> tuple[Counts, Float[np.ndarray, "row point"]]:
        """Counts that are evenly spaced in the log, and their values; NaN if a row has no room."""
        shape = np.broadcast_shapes(self.base.shape, np.shape(self.positive_share), (1, 1))
        ends = np.zeros(shape, int), np.full(shape, MOST_CASES + 1)
        low = _first(self._is_enough, *ends)
        high = _first(lambda n: ~self.limits.allow(self.design(n), self.sampling), *ends) - 1
        points = np.geomspace(low[:, 0], np.maximum(high, low)[:, 0], _SCAN_POINTS, axis=1)
        counts = np.rint(points).astype(int)
        return counts, np.where(high < low, np.nan, objective(self.design(counts)))

    def _is_enough(self, count: Counts) -> np.ndarray:
        sizes, sampling = self.design(count), self.sampling
        if self.free == "readers":
            return count >= np.maximum(FEWEST_READERS, sizes.groups)
        if self.free != "cases":
            return sizes.per_reader(str(self.free)) >= FEWEST_CASES
        is_split = self.groups_are_free & (sizes.groups > 1)
        fewest = np.where(is_split, FEWEST_CASES_PER_READER, FEWEST_CASES)
        return np.minimum(*sampling.strata(sizes)) >= fewest * (sampling.cluster_size or 1)


class Solution(NamedTuple):
    """The design that reaches the target or, where none does, the one that comes nearest."""

    sizes: Sizes
    value: float
    reached: bool


def choose(
    problem: SizingProblem, request: Request, other_targets: Sequence[float] = ()
) -> tuple[Solution, list[Sizes]]:
    """The design by assurance, and in a search by cost the cheapest for each target in reach."""
    if request.free == "cost":
        return _cheapest(problem, request, other_targets)
    (found,) = solve(problem.assurance, request)
    if np.isnan(found.value):
        raise InputError(_NO_ROOM)
    return found, []


def solve(objective: Objective, request: Request) -> list[Solution]:
    """Solve each row. A scan comes first, since power need not rise with the cases."""
    if request.free is None:
        return [Solution(request.base, float(objective(request.base)), True)]
    counts, values = request.scan(objective)
    is_enough, rows = values >= request.target, np.arange(len(counts))
    reached = is_enough.any(axis=1)
    at = np.where(reached, is_enough.argmax(axis=1), np.nan_to_num(values, nan=-1).argmax(axis=1))
    high = counts[rows, at, None]
    low = np.where((reached & (at > 0))[:, None], counts[rows, at - 1, None], high - 1)
    count = _first(lambda n: objective(request.design(n)) >= request.target, low, high)
    designs = request.design(count)
    found = np.where(np.isnan(values).all(axis=1), np.nan, objective(designs)[:, 0])
    return [Solution(designs.pick((at, 0)), float(found[at]), bool(reached[at])) for at in rows]


def _first(holds: Callable[[Counts], np.ndarray], low: Counts, high: Counts) -> Counts:
    """By bisection, the first count above `low` for which it holds; `high` at the latest."""
    while (open_ := high - low > 1).any():
        middle = np.where(open_, (low + high) // 2, high)
        yes = holds(middle) | ~open_
        low, high = np.where(yes, low, middle), np.where(yes, middle, high)
    return high


def _cheapest(
    problem: SizingProblem, request: Request, other_targets: Sequence[float]
) -> tuple[Solution, list[Sizes]]:
    """Screen every panel and mix on a few draws, and solve the most promising ones on all."""
    assert request.costs is not None
    costs, sampling, panels = request.costs, request.sampling, _panels(request)
    shares = _SHARES if request.mix_is_free else np.array([request.positive_share])
    screened = _rows(request, panels, shares[None])
    counts, values = screened.scan(problem.thinned(_SCREENING_DRAWS).assurance)
    if np.isnan(values).all():
        raise InputError(_NO_ROOM)

    def cheapest_for(target: float, finalists: int) -> Solution | None:
        cost = costs.of(screened.design(_rough_counts(counts, values, target)), sampling)[:, 0]
        # Rows that fall short come last, the nearest of them first.
        shortfall = target - np.nan_to_num(values).max(axis=1)
        cost = np.where(shortfall > 0, cost.max() * (2 + shortfall), cost).reshape(len(panels), -1)
        best = np.argsort(cost.min(axis=1), kind="stable")[:finalists]
        mixes = shares[cost[best].argmin(axis=1), None] + (_FINER if request.mix_is_free else 0)
        rows = replace(_rows(request, panels[best], mixes), target=target)
        found = [each for each in solve(problem.assurance, rows) if each.reached]
        return min(found, key=lambda it: (costs.of(it.sizes, sampling), -it.value), default=None)

    others = [cheapest_for(each, 3) for each in other_targets if each <= np.nanmax(values)]
    best = cheapest_for(request.target, 8)
    frontier = dict.fromkeys(each.sizes for each in (*others, best) if each is not None)
    if best is None:
        nearest = screened.design(counts).pick(divmod(np.nanargmax(values), _SCAN_POINTS))
        best = Solution(nearest, float(problem.assurance(nearest)), False)
    return best, sorted(frontier, key=lambda sizes: costs.of(sizes, sampling))


def _panels(request: Request) -> Int[np.ndarray, "panel 2"]:
    """Each pair of readers and groups. Free groups are equal, and keep to the rule of thumb."""
    base, arms = request.base, request.base.arms("readers")
    fewest, most = max(FEWEST_READERS, base.groups), request.limits.readers // arms
    counts = [n for n in range(fewest, most + 1) if n <= _EVERY_PANEL or not n % 12 or n == most]
    panels = [
        (arms * readers, groups)
        for readers in ([base.readers // arms] if base.readers else counts)
        for groups in (range(1, readers + 1) if request.groups_are_free else [base.groups])
        if groups == base.groups
        or (readers % groups == 0 and readers >= groups * FEWEST_READERS_PER_CASE)
    ]
    if not panels:
        raise InputError(f"{option('max_readers')} must be at least {arms * fewest} here.")
    return np.array(panels)


def _rows(
    request: Request, panels: Int[np.ndarray, "panel 2"], shares: Float[np.ndarray, "#panel share"]
) -> Request:
    """A row for each panel and share of positives."""
    tables = np.broadcast_arrays(panels[:, :1], panels[:, 1:], shares)
    readers, groups, share = (each.reshape(-1, 1) for each in tables)
    base = replace(request.base, readers=readers, groups=groups)
    return request.for_cases(base, share, request.groups_are_free)


def _rough_counts(
    counts: Counts, values: Float[np.ndarray, "row point"], target: float
) -> Float[np.ndarray, "row 1"]:
    """Where each row of a scan crosses the target, by interpolation."""
    values, rows = np.nan_to_num(values), np.arange(len(counts))[:, None]
    after = (values >= target).argmax(axis=1, keepdims=True)
    before = np.maximum(after - 1, 0)
    low, high = values[rows, before], values[rows, after]
    along = np.clip((target - low) / np.maximum(high - low, 1e-12), 0, 1)
    return counts[rows, before] ** (1 - along) * counts[rows, after] ** along
