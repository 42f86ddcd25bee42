"""The differences that rounded scores can have at one level, and how likely each is.

Only some pairs of scores on a grid have a given mean. Each has the smooth distribution's mass
around its difference, times the popularity of its two scores.
"""

from typing import NamedTuple

import numpy as np
from jaxtyping import Float, Int

from bayes_mrmc.quantitative.curves import ByKnot
from bayes_mrmc.quantitative.heaps import Heaps
from bayes_mrmc.quantitative.pairs import PairedScores
from bayes_mrmc.quantitative.quantiles import SmoothDifferences
from bayes_mrmc.quantitative.units import Lattice, Units

type GridPairs = Int[np.ndarray, "2 cell"]
"""Possible pairs, by the places of the test and the reference score on the grid."""
type ByGridPair = Int[np.ndarray, " cell"]

MOST_VALUES = 2_500
"""On a finer grid the limits at a level are the smooth ones, rounded."""
DIVISORS, PERIOD = np.array([2, 5, 10, 20, 50, 100]), 100
"""A score's roundness says which of these divide its number of steps."""
_DIVIDES = np.arange(PERIOD)[:, None] % DIVISORS[::-1] == 0
ROUNDNESSES, _ROUNDNESS = np.unique(_DIVIDES, axis=0, return_inverse=True)
"""They are in rising order."""
BINS_PER_KNOT = 5
DISTANCES = np.arange(8) * 0.4
"""The lower ends of the bins of a difference's distance from its mean, in SDs."""
PAIR_EFFECTS = len(ROUNDNESSES) * (1 + len(DISTANCES))


class Grid(NamedTuple):
    """Scores of one kind share their popularity: they are equally round, and lie in one bin."""

    lattice: Lattice
    units: Units
    values: Float[np.ndarray, " value"]
    kinds: Int[np.ndarray, " value"]
    """The bin times the number of roundnesses, plus the roundness."""
    heaps: Int[np.ndarray, " heap"]
    """These differences, in steps, have a popularity of their own."""

    @classmethod
    def of(
        cls, scores: PairedScores, lattice: Lattice, units: Units, knots: ByKnot, heaps: Heaps
    ) -> "Grid | None":
        """It reaches beyond the scores. Where they are dense, each value has a bin of its own."""
        _, step, floor, ceiling = lattice
        reach = np.ptp(scores, axis=0).max() + 2 * step
        low, high = np.clip([scores.min() - reach, scores.max() + reach], floor, ceiling)
        if not step or high - low > MOST_VALUES * step:
            return None
        first = float(lattice.nearest_score(low))
        values = lattice.nearest_score(np.arange(first, high + step, step))
        values = values[(low - step / 100 < values) & (values < high + step / 100)]
        values = values[values > 0] if units == Units.RATIO else values
        bins = np.interp(values, knots, BINS_PER_KNOT * np.arange(len(knots))).astype(int)
        grid = cls(lattice, units, values, bins * len(ROUNDNESSES), heaps.steps)
        return grid._replace(kinds=grid.kinds + _ROUNDNESS[grid.steps % PERIOD])

    @property
    def steps(self) -> Int[np.ndarray, " value"]:
        return round(self.values[0] / self.lattice.step) + np.arange(len(self.values))

    @property
    def ranks(self) -> Int[np.ndarray, " value"]:
        return np.unique(self.kinds, return_inverse=True)[1]

    def cells(self, levels: Float[np.ndarray, " level"]) -> tuple[ByGridPair, GridPairs]:
        """The pairs with each mean, by rising difference, and the place of their level."""
        totals = np.rint(2 * (levels - self.values[0]) / self.lattice.step).astype(int)
        reference = totals[:, None] - np.arange(len(self.values))
        level, test = np.nonzero((reference >= 0) & (reference < len(self.values)))
        return level, np.array([test, reference[level, test]])

    def effects_of(
        self, cells: GridPairs, fitted: Float[np.ndarray, "3 #cell"]
    ) -> Int[np.ndarray, "6 cell"]:
        """The places of the effects that sum to each pair's log popularity.

        The effects are those of each kind as the test, as the reference and as a tie; of the
        roundness that both scores have; of the rounder one's at each distance from the mean
        difference; a zero for the pairs that are no tie or on no heap; and last of each heap.
        """
        kind, (_, mean, sd), steps = self.ranks, fitted, self.steps[cells]
        count, (test, reference) = kind.max() + 1, kind[cells]
        zero, apart = 3 * count + PAIR_EFFECTS, cells[0] - cells[1]
        tie = np.where(apart, zero, 2 * count + test)
        heap = zero + np.isin(apart, self.heaps) * (1 + np.searchsorted(self.heaps, apart))
        both, rounder = _ROUNDNESS[np.gcd(*steps) % PERIOD], _ROUNDNESS[steps % PERIOD].max(axis=0)
        distance = np.searchsorted(DISTANCES[1:], abs(self._gaps(self.values[cells]) - mean) / sd)
        shape = len(ROUNDNESSES) * (1 + distance) + rounder
        return np.array([test, count + reference, tie, 3 * count + both, 3 * count + shape, heap])

    def masses(
        self, cells: GridPairs, smooth: SmoothDifferences, curves: Float[np.ndarray, "3 #cell draw"]
    ) -> Float[np.ndarray, "cell draw"]:
        """The weights of each level's pairs if all scores were equally popular."""
        (free, shift, factor), scores = curves, self.values[cells]
        edges = self._gaps((scores + np.roll(scores, -1, axis=1)) / 2)
        below = smooth.below((edges[:, None] - shift) / factor)
        # The first and last pairs of a level also take what lies beyond them.
        last = np.diff(cells.sum(axis=0), append=-1) != 0
        below[last] = 0
        mass = free * (below + last[:, None] - np.roll(below, 1, axis=0))
        # Only every second level can have ties, so it has twice their share.
        return mass + 2 * (1 - free) * np.equal(*cells)[:, None]

    def _gaps(self, scores: PairedScores) -> Float[np.ndarray, " pair"]:
        """On the scale of the smooth distribution."""
        bounds = self.lattice.of_gaps(self.units)
        return bounds.unbounded(self.units.gap(scores), scores.mean(axis=0))


class RoundedDifferences(NamedTuple):
    grid: Grid
    smooth: SmoothDifferences
    effects: Float[np.ndarray, "effect few"]
    """There are fewer draws of these than of `smooth`, and they are used in turn."""
    symmetric: bool

    def points(self, level: float, hats: ByKnot) -> Float[np.ndarray, "3 draw"]:
        """The lower limit, median and upper limit at a level with these weights of the knots."""
        grid, smooth, (_, cells) = self.grid, self.smooth, self.grid.cells(np.array([level]))
        mass = grid.masses(cells, smooth, (smooth.curves @ hats)[:, None])
        places = grid.effects_of(cells, smooth.fitted @ hats[:, None])
        popularity = np.exp(self.effects[places].sum(axis=0))
        mass *= popularity.take(np.arange(mass.shape[1]), axis=1, mode="wrap")
        passed, (lower, upper) = mass.cumsum(axis=0), smooth.tails.clip(1e-6, 0.5)
        shares = lower, 0.5, 1 - upper
        reached = np.array([np.sum(passed[:-1] < each * passed[-1], axis=0) for each in shares])
        gaps = grid.lattice.of_gaps(grid.units).rounded(grid.units.gap(grid.values[cells]))[reached]
        return np.outer([-1, 0, 1], gaps[2]) if self.symmetric else gaps

    def typical(self) -> "RoundedDifferences":
        """One draw, with the median of every parameter."""
        tails, curves, effects = (
            np.median(x, axis=1, keepdims=True) for x in (*self.smooth[-2:], self.effects)
        )
        smooth = self.smooth._replace(tails=tails, curves=curves)
        return self._replace(smooth=smooth, effects=effects)

    def favourites(self) -> Float[np.ndarray, " favourite"]:
        """The scores that are twice as popular as their neighbours in every draw, on one side."""
        kind = self.grid.ranks
        bend = np.diff(self.effects[[kind, kind + kind.max() + 1]], 2, axis=1)
        return self.grid.values[1:-1][(-bend / 2 > np.log(2)).all(axis=2).any(axis=0)]
