"""The posterior of one comparison's limits of agreement, from its own pairs alone."""

from dataclasses import dataclass, replace

import numpy as np
from jaxtyping import Bool, Float

from bayes_mrmc.quantitative.curves import ByKnot, fit_curves, interpolation
from bayes_mrmc.quantitative.favourites import fit_rounded
from bayes_mrmc.quantitative.heaps import Heaps
from bayes_mrmc.quantitative.moments import correlation_draws
from bayes_mrmc.quantitative.pairs import PairedScores, Pairs
from bayes_mrmc.quantitative.parameters import Each, QuantitativePriors
from bayes_mrmc.quantitative.quantiles import Residuals
from bayes_mrmc.quantitative.rounded import Grid, RoundedDifferences
from bayes_mrmc.quantitative.uncertainty import DRAWS, MOST_PAIRS, ByPair, PairDesign
from bayes_mrmc.quantitative.units import Lattice, Units

CREDIBLE = 0.998
"""A trend is mentioned when it has this probability. No figure depends on that."""


@dataclass(frozen=True, eq=False)
class LimitDraws:
    """Draws of differences in `units`, before they are rounded. A ratio is held as its log."""

    units: Units
    lattice: Lattice
    typical_levels: tuple[float, ...]
    """The 10%, 50% and 90% points of the pairs' levels. A constant spread has none."""
    knots: ByKnot
    mean: Each
    overall: Float[np.ndarray, "2 draw"]
    at_knots: Float[np.ndarray, "3 #draw knot"]
    """The lower limit, median and upper limit, as `Lattice.unbounded` stretches them."""
    intraclass_correlation: Each
    rounded: RoundedDifferences | None = None
    """Between the knots, it gives the limits of scores that are rounded to a grid."""
    sign: int = 1
    """It is -1 where `rounded` is of the reference less the test."""

    def mean_difference(self) -> Each:
        return self.units.shown(self.mean)

    def limits(self) -> Float[np.ndarray, "2 draw"]:
        """The 2.5% and 97.5% points of the differences, all levels taken together."""
        return self.units.shown(self.lattice.of_gaps(self.units).rounded(self.overall))

    def limits_at(self, levels: Float[np.ndarray, " point"]) -> Float[np.ndarray, "3 draw point"]:
        """The lower limit, median and upper limit, at the nearest levels that a pair can have."""
        levels = self.lattice.nearest_level(levels)
        hats = interpolation(levels, self.knots)
        gaps = self.lattice.of_gaps(self.units).rounded_at(self.at_knots @ hats.T, levels)
        if self.rounded is not None:
            known = abs(levels - levels.clip(*self.knots[[0, -1]])) < self.lattice.step / 4
            for each in np.flatnonzero(known):
                found = self.rounded.points(levels[each], hats[each])
                gaps[..., each] = self.sign * found[:: self.sign] + 0.0
        return self.units.shown(gaps)

    def typical_at(self, levels: Float[np.ndarray, " point"]) -> Float[np.ndarray, "3 point"]:
        """The same with every parameter at its median, which is quick for many levels."""
        at_knots = np.median(self.at_knots, axis=1, keepdims=True)
        rounded = self.rounded and self.rounded.typical()
        return replace(self, at_knots=at_knots, rounded=rounded).limits_at(levels)[:, 0]

    def holds(self, scores: PairedScores) -> Bool[np.ndarray, " pair"]:
        """Whether each pair lies within the typical limits at its level."""
        levels, place = np.unique(scores.mean(axis=0), return_inverse=True)
        lower, _, upper = self.typical_at(levels)[:, place]
        gap = self.units.shown(self.units.gap(scores))
        slack = 1e-9 * abs(gap).max()
        return (lower - slack <= gap) & (gap <= upper + slack)

    def intervals(self, level: float) -> Float[np.ndarray, "3 2"]:
        """The posterior intervals of the mean difference, the lower limit and the upper limit."""
        draws = self.mean_difference(), *self.limits()
        return np.quantile(draws, [(1 - level) / 2, (1 + level) / 2], axis=1).T

    @property
    def drifts(self) -> bool:
        """Whether the median difference credibly changes with the level."""
        return self._changes(self.at_knots[1])

    @property
    def widens(self) -> bool:
        """Whether the distance between the limits credibly changes with the level."""
        return self._changes(self.at_knots[2] - self.at_knots[0])

    def reversed(self) -> "LimitDraws":
        """The same, for the reference less the test."""
        overall, at_knots = -self.overall[::-1], -self.at_knots[::-1]
        return replace(self, mean=-self.mean, overall=overall, at_knots=at_knots, sign=-self.sign)

    def _changes(self, curve: Float[np.ndarray, "draw knot"]) -> bool:
        typical = curve @ interpolation(np.array(self.typical_levels), self.knots).T
        return bool((np.mean(typical[:, None] > typical[..., None], axis=0) > CREDIBLE).any())


def fit_limits(
    pairs: Pairs,
    seed: int = 0,
    units: Units = Units.SCORES,
    spread: str = "auto",
    priors: QuantitativePriors | None = None,
    favourites: bool = True,
) -> LimitDraws:
    """The limits for new readers on new cases. Nothing but these pairs has a part in them.

    Only those at a level depend on `favourites`, which takes most of a rounded fit's time.
    """
    panel, rows, priors = pairs.panel, pairs.listed(MOST_PAIRS), priors or QuantitativePriors()
    scores, design = panel.study.score[rows], PairDesign.of(panel, rows, seed)
    gap, level = units.gap(scores), scores.mean(axis=0)
    readings = panel.study.score[np.unique(rows)]
    of_scores = Lattice.of(readings)
    lattice = of_scores.of_gaps(units)
    symmetric, constant = not pairs.comparison.between_modalities, spread == "constant"
    mean = np.zeros(DRAWS) if symmetric else design.mean_draws(gap, priors.interaction_scale)
    correlation = correlation_draws(scores, design, priors.interaction_scale)
    if np.ptp(gap) <= 1e-9 * abs(gap).max():
        fixed = np.full((3, DRAWS, 1), gap[0])
        return LimitDraws(
            units, Lattice(), (), level[:1], mean, fixed[:2, :, 0], fixed, correlation
        )

    # Two zeros cannot differ, and say nothing of the spread just above zero.
    floor = lattice.floor if units == Units.SCORES else 0
    inside = (gap != 0) | ((floor < level) & (level < lattice.ceiling))

    def fitted(gap: ByPair) -> Residuals:
        curves = fit_curves(gap, level, inside, lattice.step, design, symmetric, constant)
        return Residuals.of(gap, curves, design, pairs.comparison.kind, priors)

    residuals, heaps = fitted(gap), Heaps.of(gap, lattice.step)
    overall = residuals.overall(heaps)
    if np.isfinite(lattice.room(level)).any() and not constant:
        residuals = fitted(lattice.unbounded(gap, level))
    knots, smooth = residuals.curves.knots, residuals.at_knots(inside)
    at_knots, rounded = smooth.points(), None
    if symmetric:
        overall[0], at_knots[0], at_knots[1] = -overall[1], -at_knots[2], 0
    if constant:  # The same limits hold at every level, even where scores have less room.
        overall, of_scores = lattice.rounded(overall), Lattice()
        at_knots[::2, :, 0] = overall
    if favourites and (grid := Grid.of(scores, of_scores, units, knots, heaps)):
        smooth = residuals.without_heaps(smooth, heaps)
        rounded = fit_rounded(scores, len(readings), grid, smooth, residuals, symmetric)
    typical = () if constant else _typical_levels(level[inside], of_scores)
    draws = mean, overall, at_knots, correlation, rounded
    return LimitDraws(units, of_scores, typical, knots, *draws)


def readable(levels: Float[np.ndarray, " point"]) -> Float[np.ndarray, " point"]:
    """Round rising levels to about two digits of their spacing."""
    step = np.diff(levels).min()
    return levels.round(int(-np.floor(np.log10(step / 2))) if step > 0 else 6)


def _typical_levels(level: Float[np.ndarray, " pair"], lattice: Lattice) -> tuple[float, ...]:
    levels = np.quantile(level, [0.1, 0.5, 0.9], method="nearest")
    levels = lattice.nearest_level(np.clip(readable(levels), level.min(), level.max()))
    return tuple(np.unique(levels).tolist())
