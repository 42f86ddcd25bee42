"""How the spread of differences depends on the level: a scale that steadies it, and what is left.

Readers' errors add up on the scores' own scale, or on a shifted logarithm of it. But no logarithm
follows a spread that falls again towards 100%, or grows on both sides of zero, and a pair's mean is
itself noisy. So the squared differences of the real pairs are also regressed on their mean.
"""

from dataclasses import dataclass, replace
from functools import cache

import numpy as np
import pandas as pd
import scipy
from jaxtyping import Float
from scipy.sparse import coo_array

from bayes_mrmc.quantitative.anova import ByReading, centred, group_mean, reader_effects
from bayes_mrmc.quantitative.pairs import MOST_LISTED_PAIRS, Pairs, Panel

FALSE_ALARM = 0.01
"""How often each of the two tests of the spread calls a constant one level-dependent."""
FEWEST_PILED, FEWEST_PROFILED_CASES = 10, 20
BINS, CASES_PER_KNOT, FEWEST_KNOTS, MOST_KNOTS = 32, 100, 3, 6
MOST_UNITS = 2_000
"""More clusters or cases than this are merged into so many groups before they are resampled."""

type AnyShape = Float[np.ndarray, "*#shape"]


@dataclass(frozen=True)
class Scale:
    """z = log(1 + bend (score - centre)) / bend, which steadies a spread linear in the level.

    Near the centre z is in the user's units. With no bend it is the score less the centre.
    """

    centre: float
    bend: float
    disagreement: float
    """The SD of z among readings of one case: the yardstick of the priors on readers."""
    total: float
    """The SD of z over the study: the yardstick of the priors on cases."""

    def forward(self, score: AnyShape) -> AnyShape:
        offset = score - self.centre
        return np.log1p(self.bend * offset) / self.bend if self.bend else offset

    def backward(self, z: AnyShape) -> AnyShape:
        return self.centre + (np.expm1(self.bend * z) / self.bend if self.bend else z)

    def difference(self, gap: AnyShape, level: AnyShape) -> AnyShape:
        """The difference of two scores whose mean is `level` and whose z differ by `gap`."""
        if not self.bend:
            return gap + 0 * level
        return 2 * (1 / self.bend + level - self.centre) * np.tanh(self.bend * gap / 2)

    def gap(self, difference: AnyShape, level: AnyShape) -> AnyShape:
        """The inverse of `difference`; infinite where no two scores differ by so much."""
        if not self.bend:
            return difference + 0 * level
        ratio = np.clip(difference / (2 * (1 / self.bend + level - self.centre)), -1, 1)
        with np.errstate(divide="ignore"):
            return 2 / self.bend * np.arctanh(ratio)

    def describe(self) -> str:
        if not self.bend:
            return "the scores as they are"
        origin = self.centre - 1 / self.bend
        if self.bend < 0:
            return f"log({origin:.3g} - score)"
        return f"log(score {'+' if origin < 0 else '-'} {abs(origin):.3g})"


@dataclass(frozen=True, eq=False)
class Profile:
    """The spread at each level, which is a pair's mean score put on the model's scale."""

    knots: Float[np.ndarray, " knot"]
    log_factor: Float[np.ndarray, "draw knot"]
    """The SD of differences at a level, over their SD at all levels, as a logarithm."""
    levels: Float[np.ndarray, " bin"]
    shares: Float[np.ndarray, " bin"]
    """The distribution of the real pairs' levels. What is left of 1 is pairs tied at an end."""

    def factor(self, level: Float[np.ndarray, "#draw point"]) -> Float[np.ndarray, "draw point"]:
        return np.exp(np.sum(_hats(level, self.knots) * self.log_factor[:, None], axis=-1))


def choose_scale(panel: Panel, may_bend: bool = True) -> Scale:
    """The bend at which the spread of a case's readings is uncorrelated with their mean.

    Only disagreement within cases counts, so skewed cases with a constant spread get no bend, which
    a likelihood for the scores themselves would give them. Nor does a trend within chance.
    """
    score = panel.study.score
    straight = _measured(panel, Scale(float(np.median(score)), 0.0, 1.0, 1.0))
    trend = _trend(panel, straight) if may_bend else 0.0
    if abs(trend) < scipy.special.ndtri(1 - FALSE_ALARM / 2):
        return straight
    # Scores piled at the floor stand for a range, so the logarithm's origin keeps clear of them.
    sign = float(np.sign(trend))
    ordered = np.sort(sign * score)
    above_pile = ordered[min(2 * np.sum(ordered == ordered[0]), len(ordered)) - 1]
    to_origin = sign * straight.centre - (ordered[0] - (above_pile - ordered[0]) / 2)

    def bent(closeness: float) -> Scale:
        return replace(straight, bend=float(sign * -np.expm1(-closeness) / to_origin))

    @cache
    def excess(closeness: float) -> float:
        return sign * _trend(panel, bent(closeness))

    most = 12.0
    root = most if excess(most) > 0 else scipy.optimize.brentq(excess, 0, most, xtol=1e-3)
    return _measured(panel, bent(root))


def possible_scores(score: ByReading) -> tuple[float, float]:
    """A study's extremes are no floor or ceiling, unless scores pile up there. Zero is one."""
    values, counts = np.unique(score, return_counts=True)
    low, high = (0.0 if values[0] >= 0 else -np.inf), (0.0 if values[-1] <= 0 else np.inf)
    piled = counts[[0, -1]] > np.maximum(counts[[1, -2]], FEWEST_PILED)
    return float(values[0] if piled[0] else low), float(values[-1] if piled[1] else high)


def fit_profile(panel: Panel, scale: Scale, draws: int, seed: int, vary: bool) -> Profile:
    """One linear spline for all comparisons, each taken about its own trend and in its own SD.

    A Bayesian bootstrap gives its uncertainty, which also stands for that of the scale's bend.
    """
    study, comparisons = panel.study, panel.supported
    listed = [Pairs(panel, x).listed(MOST_LISTED_PAIRS // len(comparisons)) for x in comparisons]
    squares = np.concatenate([_squares(study.score[rows], scale) for rows in listed if rows.size])
    rows = np.concatenate(listed, axis=1)
    level = study.score[rows].mean(axis=0)
    # Two zeros cannot differ, and say nothing of the spread just above zero.
    inside = (level > study.score.min()) & (level < study.score.max())
    inside |= not inside.any()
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
    if not vary or (cases < FEWEST_PROFILED_CASES and not scale.bend) or len(levels) < 2:
        return flat

    unit = np.unique(panel.units[study.case[rows[0]]], return_inverse=True)[1] % MOST_UNITS
    weights = np.random.default_rng(seed).exponential(size=(draws, unit.max() + 1))
    counts, sums = (weights @ coo_array((x, (unit, place))) for x in (np.ones_like(level), squares))
    log_factor = _regress(counts, sums, _hats(levels, knots), ridge=len(level) / cases)
    if not scale.bend and _could_be_flat(log_factor, weights.shape[1]):
        return flat
    return Profile(knots, log_factor - np.log(shares.sum()) / 2, levels, shares)


def _adjusted(panel: Panel, scale: Scale) -> ByReading:
    """The scores on this scale, less the effects of the modalities."""
    study, z = panel.study, scale.forward(panel.study.score)
    return z - reader_effects(z, study.case, study.modality)[study.modality]


def _measured(panel: Panel, scale: Scale) -> Scale:
    study = panel.study
    within = centred(_adjusted(panel, scale), study.case)
    disagreement = float(np.sqrt(within @ within / max(len(within) - len(study.cases), 1)))
    total = float(scale.forward(study.score).std())
    return replace(scale, disagreement=disagreement, total=max(total, disagreement))


def _trend(panel: Panel, scale: Scale) -> float:
    """A z statistic for the covariance of the cases' SDs with the ranks of their means."""
    case, z = panel.study.case, _adjusted(panel, scale)
    weight = np.bincount(case) - 1
    sd = np.sqrt(np.bincount(case, centred(z, case) ** 2) / np.maximum(weight, 1))
    rank = pd.Series(group_mean(z, case)).rank().to_numpy()
    terms = weight * np.prod([x - np.average(x, weights=weight) for x in (sd, rank)], axis=0)
    terms = np.bincount(panel.units, terms)
    return float(terms.sum() / np.sqrt(terms @ terms)) if terms.any() else 0.0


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
    return bool(scipy.special.fdtrc(size, max(units // 4, 2), statistic) > FALSE_ALARM / 10)
