"""What is left of the spread's dependence on the level, once the scale has done its part.

No logarithm follows a spread that falls again towards 100%, or grows on both sides of zero. And
a pair's mean is itself noisy: a high one makes a large difference likelier. So the squared
differences of the real pairs are regressed on their mean, by a linear spline with a log link. A
Bayesian bootstrap gives the curve's uncertainty, which also stands for that of the scale's bend.
"""

from dataclasses import dataclass

import numpy as np
from jaxtyping import Float
from scipy import sparse, special

from bayes_mrmc.quantitative.pairs import MOST_LISTED_PAIRS, Pairs, Panel
from bayes_mrmc.quantitative.scale import FALSE_ALARM, Scale

BINS = 32
CASES_PER_KNOT, FEWEST_KNOTS, MOST_KNOTS = 100, 3, 6
MOST_UNITS = 2_000
"""More clusters or cases than this are merged into so many groups before they are resampled."""
FEWEST_CASES = 20


@dataclass(frozen=True, eq=False)
class Profile:
    """Levels are pairs' mean scores, on the model's scale."""

    knots: Float[np.ndarray, " knot"]
    log_factor: Float[np.ndarray, "draw knot"]
    """The SD of differences at a level, over their SD at all levels, as a logarithm."""
    levels: Float[np.ndarray, " bin"]
    shares: Float[np.ndarray, " bin"]
    """The distribution of the real pairs' levels. What is left of 1 is pairs tied at an end."""

    def factor(self, level: Float[np.ndarray, "#draw point"]) -> Float[np.ndarray, "draw point"]:
        return np.exp(np.sum(_hats(level, self.knots) * self.log_factor[:, None], axis=-1))


def fit_profile(panel: Panel, scale: Scale, draws: int, seed: int, vary: bool) -> Profile:
    """One curve for all comparisons, each taken about its own trend and in its own SD."""
    study, comparisons = panel.study, panel.supported
    listed = [
        Pairs(panel, each).listed(MOST_LISTED_PAIRS // len(comparisons)) for each in comparisons
    ]
    squares = np.concatenate([_squares(study.score[rows], scale) for rows in listed if rows.size])
    rows = np.concatenate(listed, axis=1)
    level = study.score[rows].mean(axis=0)
    # Two zeros cannot differ, and say nothing of the spread just above zero.
    inside = (level > study.score.min()) & (level < study.score.max())
    if not inside.any():
        inside[:] = True
    rows, squares, level = rows[:, inside], squares[inside], scale.forward(level[inside])

    low, high = np.quantile(level, [0.01, 0.99])
    place = np.searchsorted(np.linspace(low, high, BINS - 1), level)
    place = np.unique(place, return_inverse=True)[1]
    counts = np.bincount(place)
    levels, shares = np.bincount(place, level) / counts, counts / len(inside)
    cases = len(np.unique(study.case[rows[0]]))
    size = min(FEWEST_KNOTS + cases // CASES_PER_KNOT, MOST_KNOTS, max(len(levels) - 1, 2))
    knots = np.linspace(low, high if high > low else low + 1, size)
    flat = Profile(knots, np.zeros((draws, size)), levels, shares)
    if not vary or (cases < FEWEST_CASES and not scale.bend) or len(levels) < 2:
        return flat

    unit = np.unique(panel.units[study.case[rows[0]]], return_inverse=True)[1] % MOST_UNITS
    weights = np.random.default_rng(seed).exponential(size=(draws, unit.max() + 1))
    counts, sums = (
        weights @ sparse.coo_array((x, (unit, place))) for x in (np.ones_like(level), squares)
    )
    log_factor = _regress(counts, sums, _hats(levels, knots), ridge=len(level) / cases)
    if not scale.bend and _could_be_flat(log_factor, weights.shape[1]):
        return flat
    return Profile(knots, log_factor - np.log(shares.sum()) / 2, levels, shares)


def _squares(scores: Float[np.ndarray, "2 pair"], scale: Scale) -> Float[np.ndarray, " pair"]:
    gap, level = np.subtract(*scale.forward(scores)), scale.forward(scores.mean(axis=0))
    gap, level = gap - gap.mean(), level - level.mean()
    squares = (gap - level * (gap @ level) / (level @ level or 1)) ** 2
    return squares / (squares.mean() or 1)


def _hats(level: np.ndarray, knots: Float[np.ndarray, " knot"]) -> Float[np.ndarray, "... knot"]:
    distance = np.clip(level, knots[0], knots[-1])[..., None] - knots
    return np.maximum(1 - np.abs(distance) / (knots[1] - knots[0]), 0)


def _regress(
    counts: Float[np.ndarray, "draw bin"],
    squares: Float[np.ndarray, "draw bin"],
    hats: Float[np.ndarray, "bin knot"],
    ridge: float,
) -> Float[np.ndarray, "draw knot"]:
    """Gamma regression by Newton's method. A ridge worth half a case steadies empty stretches."""
    log_variance = np.zeros((len(counts), hats.shape[1]))
    products = hats[:, :, None] * hats[:, None, :]
    for _ in range(12):
        scaled = squares * np.exp(-log_variance @ hats.T)
        slope = (scaled - counts) @ hats - ridge / 2 * log_variance
        curvature = np.tensordot(scaled, products, 1) + ridge / 2 * np.eye(hats.shape[1])
        log_variance += np.clip(np.linalg.solve(curvature, slope[..., None])[..., 0], -1, 1)
    mean = np.average(np.exp(log_variance @ hats.T), axis=1, weights=counts)
    return (log_variance - np.log(mean)[:, None]) / 2


def _could_be_flat(log_factor: Float[np.ndarray, "draw knot"], units: int) -> bool:
    """Wald's test. Resampling understates the noise of squares, hence a tenth of the usual rate."""
    steps = np.diff(log_factor, axis=1)
    mean, size = steps.mean(axis=0), steps.shape[1]
    statistic = mean @ np.linalg.pinv(np.atleast_2d(np.cov(steps.T))) @ mean / size
    return bool(special.fdtrc(size, max(units // 4, 2), statistic) > FALSE_ALARM / 10)
