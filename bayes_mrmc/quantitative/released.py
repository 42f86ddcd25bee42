"""The limits of a fit in format 1 or 2, which came from the random-effects model itself.

Nothing new is fitted this way. It is kept so that a saved fit opens with the figures that it held.
"""

from dataclasses import dataclass

import numpy as np
from jaxtyping import Bool, Float
from scipy.special import ndtr

from bayes_mrmc.quantitative.classical import DEVIATES
from bayes_mrmc.quantitative.limits import readable
from bayes_mrmc.quantitative.pairs import Comparison, PairedScores
from bayes_mrmc.quantitative.parameters import Each
from bayes_mrmc.quantitative.posterior import Differences, QuantitativePosterior
from bayes_mrmc.quantitative.units import Lattice, Units, possible_scores

CHECKED_LEVELS = 100


@dataclass(frozen=True, eq=False)
class ReleasedLimits(Differences):
    """It answers as `LimitDraws` does."""

    bounds: tuple[float, float]
    intraclass_correlation: Each
    units = Units.SCORES
    lattice = Lattice()
    rounded = None

    @classmethod
    def of(cls, posterior: QuantitativePosterior, comparison: Comparison) -> "ReleasedLimits":
        draws, panel, sides = posterior.draws, posterior.panel, list(comparison[1:])
        mean, sd = draws.difference(comparison, panel.human)
        variances = draws.score_variance(panel.human)[:, sides]
        return cls(
            **vars(posterior.in_user_units(sides, mean, sd, variances)),
            bounds=possible_scores(panel.study.score),
            intraclass_correlation=1 - (mean**2 + sd**2) / (mean**2 + variances.sum(axis=1)),
        )

    @property
    def typical_levels(self) -> tuple[float, ...]:
        if not (self.widens or self.drifts):
            return ()
        shares = self.profile.shares
        passed = (np.cumsum(shares) - shares / 2) / shares.sum()
        levels = self.scale.backward(np.interp([0.1, 0.5, 0.9], passed, self.profile.levels))
        return tuple(np.unique(np.clip(readable(levels), *self.span)).tolist())

    def mean_difference(self) -> Each:
        return self.moments()[0]

    def limits(self) -> Float[np.ndarray, "2 draw"]:
        deviates = DEVIATES[:, None]
        if not (self.widens or self.drifts):
            return self.mean + deviates * self.sd
        (mean, sd), shares, bend = self.normal(self.levels), self.profile.shares, self.scale.bend
        by_level = self.scale.difference(mean + deviates[..., None] * sd, self.levels)
        low, high = by_level.min(axis=-1, initial=0), by_level.max(axis=-1, initial=0)
        for _ in range(14):
            middle = (low + high) / 2
            gap = middle[..., None]
            if bend:
                ratio = np.clip(gap / (2 * (1 / bend + self.levels - self.scale.centre)), -1, 1)
                with np.errstate(divide="ignore"):
                    gap = 2 / bend * np.arctanh(ratio)
            below = ndtr((gap - mean) / sd) @ shares + (1 - shares.sum()) * (middle >= 0)
            short = below < ndtr(deviates)
            low, high = np.where(short, middle, low), np.where(short, high, middle)
        return (low + high) / 2

    def limits_at(self, levels: Float[np.ndarray, " point"]) -> Float[np.ndarray, "3 draw point"]:
        levels = np.clip(levels, *self.span)
        mean, sd = self.normal(levels[None])
        limits = self.scale.difference(mean + np.insert(DEVIATES, 1, 0)[:, None, None] * sd, levels)
        room = 2 * np.minimum(levels - self.bounds[0], self.bounds[1] - levels)
        return np.clip(limits, -room, room) if self.scale.bend else limits

    def holds(self, scores: PairedScores) -> Bool[np.ndarray, " pair"]:
        level, gap, slack = scores.mean(axis=0), scores[0] - scores[1], 1e-9 * np.abs(scores).max()
        grid = np.unique(level)
        if len(grid) > CHECKED_LEVELS:
            shares = np.linspace(0, 1, CHECKED_LEVELS)
            grid = np.unique(np.quantile(level, shares, method="nearest"))
        lower, _, upper = (np.interp(level, grid, x) for x in np.median(self.limits_at(grid), 1))
        return (lower - slack <= gap) & (gap <= upper + slack)
