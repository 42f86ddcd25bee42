"""The popularity of each rounded score, learnt from which pairs occur at each level.

Given the level, the model is log-linear, so the cases' own distribution plays no part. The effects
have a normal prior whose variances are learnt too, and are small if readers favour nothing.
"""

from typing import NamedTuple

import numpy as np
from jaxtyping import Float, Int
from scipy.linalg import block_diag

from bayes_mrmc.quantitative.anova import combine
from bayes_mrmc.quantitative.curves import ByKnot, interpolation, matern
from bayes_mrmc.quantitative.pairs import PairedScores
from bayes_mrmc.quantitative.quantiles import Residuals, SmoothDifferences
from bayes_mrmc.quantitative.rounded import (
    BINS_PER_KNOT,
    DISTANCES,
    PAIR_EFFECTS,
    ROUNDNESSES,
    Grid,
    RoundedDifferences,
)

type ByEffect = Float[np.ndarray, " effect"]
type EffectMatrix = Float[np.ndarray, "effect effect"]
type PriorParts = Float[np.ndarray, "part effect effect"]

PRIOR_SD, PRIOR_DF = 0.2, 0.5
"""Each of the prior's SDs is drawn towards this value, with so many degrees of freedom."""
LENGTH = 5
"""The liking for round numbers changes over about so many knots."""
SHAPE_LENGTH = 2
"""The correction of the differences' shape changes over about so many SDs."""
MOST_LEVELS = 400
"""On a fine grid only the pairs at so many levels are used, the commonest first."""
POPULARITY_DRAWS = 251
_MOST_STEPS, _SETTLED, _LEAST_MASS = 30, 0.05, 1e-7


class _Table(NamedTuple):
    """The possible pairs at each level that the study has."""

    level: Int[np.ndarray, " cell"]
    mass: Float[np.ndarray, " cell"]
    effects: Int[np.ndarray, "6 cell"]
    cell_of_pair: Int[np.ndarray, " pair"]

    @classmethod
    def of(
        cls, scores: PairedScores, grid: Grid, smooth: SmoothDifferences, knots: ByKnot
    ) -> "_Table":
        levels, level_of_pair = np.unique(
            grid.lattice.nearest_level(scores.mean(axis=0)), False, True
        )
        level, cells = grid.cells(levels)
        fitted = (smooth.fitted @ interpolation(levels, knots).T)[:, level]
        mass = grid.masses(cells, smooth, fitted[..., None])[:, 0]
        test = np.searchsorted(grid.values + grid.lattice.step / 2, scores[0])
        count = len(grid.values)
        observed = np.searchsorted(level * count + cells[0], level_of_pair * count + test)
        used = mass > _LEAST_MASS
        used[observed] = True
        effects = grid.effects_of(cells[:, used], fitted[:, used])
        return cls(level[used], mass[used] + _LEAST_MASS, effects, np.cumsum(used)[observed] - 1)

    def shares(self, effects: ByEffect) -> Float[np.ndarray, " cell"]:
        """Each pair's probability, given its level."""
        mass = self.mass * np.exp(effects[self.effects].sum(axis=0))
        return mass / np.bincount(self.level, mass)[self.level]

    def derivatives(self, effects: ByEffect) -> tuple[ByEffect, EffectMatrix]:
        """The score and the information, as if the pairs were independent."""
        size, share, sizes = len(effects), self.shares(effects), self.pairs_by_level
        expected, columns = sizes[self.level] * share, self.effects

        def totals(rows: np.ndarray, count: int, weight: np.ndarray) -> np.ndarray:
            places = rows[..., None, :] * size + columns
            weights = np.broadcast_to(weight, places.shape).ravel()
            return np.bincount(places.ravel(), weights, count * size).reshape(count, size)

        means = totals(self.level, len(sizes), share)
        score = np.bincount(columns[:, self.cell_of_pair].ravel(), minlength=size) - sizes @ means
        return score, totals(columns, size, expected) - means.T * sizes @ means

    def strength(self, effects: ByEffect) -> Float[np.ndarray, " pair"]:
        """Each pair's estimate of the share by which all effects together should be larger."""
        share, liking = self.shares(effects), effects[self.effects].sum(axis=0)
        liking -= np.bincount(self.level, share * liking)[self.level]
        variance = np.average(liking**2, weights=self.pairs_by_level[self.level] * share)
        return liking[self.cell_of_pair] / max(variance, 1e-9)

    @property
    def pairs_by_level(self) -> Int[np.ndarray, " level"]:
        return np.bincount(self.level[self.cell_of_pair])


def fit_rounded(
    scores: PairedScores,
    readings: int,
    grid: Grid,
    smooth: SmoothDifferences,
    residuals: Residuals,
    symmetric: bool,
) -> RoundedDifferences:
    """The effects' normal posterior, times a factor for the habits of other readers."""
    level = combine(np.rint((scores - grid.values[0]).sum(axis=0) / grid.lattice.step).astype(int))
    used = np.isin(level, np.argsort(-np.bincount(level), kind="stable")[:MOST_LEVELS])
    table = _Table.of(scores[:, used], grid, smooth, residuals.curves.knots)
    effects, covariance = _posterior(table, _prior_parts(grid, symmetric), scores.size / readings)
    variances, axes = np.linalg.eigh(covariance)
    design, strength = residuals.design, np.zeros(len(used))
    normals = design.generator.normal(size=(len(effects), POPULARITY_DRAWS))
    strength[used] = table.strength(effects)
    habits = design.reader_effects(strength, residuals.priors.reader_noise_scale, 1.0 * used)
    draws = np.outer(effects, 1 + habits.shift[:POPULARITY_DRAWS].clip(-1, 1))
    draws += axes * np.sqrt(abs(variances)) @ normals
    return RoundedDifferences(grid, smooth, draws, symmetric)


def _posterior(table: _Table, parts: PriorParts, uses: float) -> tuple[ByEffect, EffectMatrix]:
    """Newton's steps for the effects, and MacKay's for the variance of each part of their prior.

    A reading has so many `uses` in pairs, and counts once.
    """
    effects, variances = np.zeros(parts.shape[1]), np.ones(len(parts))
    for _ in range(_MOST_STEPS):
        score, information = (each / uses for each in table.derivatives(effects))
        prior = np.tensordot(variances, parts, 1)
        inverse = np.linalg.inv(np.eye(len(effects)) + information @ prior)
        weights = inverse @ (information @ effects + score)
        squares = variances**2 * (parts @ weights @ weights)
        freedom = variances * np.tensordot(parts, inverse @ information, 2)
        variances = (squares + PRIOR_DF * PRIOR_SD**2) / (freedom + PRIOR_DF)
        change = prior @ weights - effects
        effects += change / max(abs(change).max(), 1)
        if abs(change).max() < _SETTLED:
            break
    return effects, prior @ inverse


def _prior_parts(grid: Grid, symmetric: bool) -> PriorParts:
    """Popularity goes by roundness or is a kind's own, and holds for both scores, one, or a tie."""
    bins, roundness = np.divmod(np.unique(grid.kinds), len(ROUNDNESSES))
    divisors = ROUNDNESSES @ ROUNDNESSES.T.astype(float)
    near = (1 + matern(bins / (LENGTH * BINS_PER_KNOT))) / 2
    patterns = divisors[np.ix_(roundness, roundness)] * near, np.eye(len(bins))
    both, each, tie = np.outer([1, 1, 0], [1, 1, 0]), np.diag([1, 1, 0]), np.diag([0, 0, 1])
    roles = (both, tie) if symmetric else (both, tie, each)
    parts = [*(np.kron(role, x) for role in roles for x in patterns), np.kron(tie, near)]
    # Readers who round one score tend to round the other, and rounding far changes the spread.
    shapes = np.kron(matern(DISTANCES / SHAPE_LENGTH), 1 + divisors)
    of_pairs = block_diag(divisors, 0 * shapes), block_diag(0 * divisors, shapes)
    padded = [np.pad(x, (0, PAIR_EFFECTS + 1)) for x in parts]
    padded += [np.pad(x, (3 * len(bins), 1)) for x in of_pairs]
    of_heaps = np.pad(np.eye(grid.heaps.size), (len(padded[0]), 0))
    return np.array([*(np.pad(x, (0, grid.heaps.size)) for x in padded), of_heaps])
