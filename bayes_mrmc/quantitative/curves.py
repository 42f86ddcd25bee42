"""How the differences of one comparison depend on the level, which is a pair's mean score.

A pair is either tied outright, as when a score is copied, or its difference has a mean and an SD.
The chance of the latter, the mean and the log SD are each a curve in the level, linear between
knots, with a Gaussian process prior. They are fitted by penalised quasi-likelihood.
"""

from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Float
from scipy.special import expit, logit, ndtr, ndtri

from bayes_mrmc.quantitative.uncertainty import DRAWS, ByPair, PairDesign

type ByKnot = Float[np.ndarray, " knot"]
type KnotMatrix = Float[np.ndarray, "knot knot"]

KNOT_SHARES = np.r_[0, ndtr(np.linspace(-2, 2, 9)), 1]
LENGTH = 3.0
"""The length scale of the curves' Matérn 3/2 prior, in normal scores of the level."""
MEAN_AMPLITUDE = 0.5
"""The prior SD of the mean's departure from a line, in SDs of a difference. The others' is 1."""
HUBER = 3.0
"""A difference counts towards the curves as if it lay at most so many SDs from the mean."""
_MOST_STEPS, _SETTLED = 40, 0.01


class LevelCurve(NamedTuple):
    values: ByKnot
    covariance: KnotMatrix
    parameters: float = 0.0
    """Their effective number, which the prior keeps below that of the knots."""

    def errors(
        self, average: ByKnot, generator: np.random.Generator
    ) -> Float[np.ndarray, "draw knot"]:
        """Draws of the curve's error, less its average with these weights."""
        variances, axes = np.linalg.eigh(self.covariance)
        draws = generator.normal(size=(DRAWS, len(axes))) @ (axes * np.sqrt(abs(variances))).T
        return draws - (draws @ average)[:, None]


class Curves(NamedTuple):
    knots: ByKnot
    hats: Float[np.ndarray, "pair knot"]
    """The weight of each knot at each pair's level."""
    free: ByPair
    """The probability that a pair is not tied outright. Rounded scores also tie by chance."""
    log_odds: LevelCurve
    """The log odds of that."""
    mean: LevelCurve
    log_sd: LevelCurve

    @property
    def pair_mean(self) -> ByPair:
        return self.hats @ self.mean.values

    @property
    def pair_sd(self) -> ByPair:
        return np.exp(self.hats @ self.log_sd.values)

    @property
    def parameters(self) -> float:
        return self.mean.parameters + self.log_sd.parameters


def interpolation(levels: np.ndarray, knots: ByKnot) -> Float[np.ndarray, "*point knot"]:
    return np.stack([np.interp(levels, knots, unit) for unit in np.eye(len(knots))], axis=-1)


def matern(places: Float[np.ndarray, " point"]) -> Float[np.ndarray, "point point"]:
    distance = np.sqrt(3) * abs(places[:, None] - places)
    return (1 + distance) * np.exp(-distance)


def fit_curves(
    gap: ByPair,
    level: ByPair,
    inside: Bool[np.ndarray, " pair"],
    step: float,
    design: PairDesign,
    symmetric: bool,
    constant: bool,
) -> Curves:
    """Fisher scoring, with an EM step for the ties. Pairs not `inside` had no room to differ."""
    ordered = np.sort(level[inside])
    knots = np.unique(np.quantile(ordered, 0.5 if constant else KNOT_SHARES, method="nearest"))
    ranks = np.searchsorted(ordered, knots) + np.searchsorted(ordered, knots, "right")
    place = ndtri(np.clip(ranks / (2 * len(ordered)), 0.005, 0.995))
    smooth, hats = matern(place / LENGTH), interpolation(level, knots)

    changed, tied = gap[gap != 0], gap == 0
    size, centre = np.quantile(abs(changed), 0.9), 0.0 if symmetric else np.median(changed)
    line = (knots - ordered.mean()) / (ordered.std() or 1)
    straight = size**2 * (4 + np.outer(line, line))
    typical = np.log(max(np.quantile(abs(changed - centre), 0.7), size / 100))

    def flat(value: float) -> LevelCurve:
        return LevelCurve(np.full(len(knots), value), np.zeros_like(smooth))

    def scored(
        curve: LevelCurve, score: ByPair, weight: ByPair, start: float, prior: KnotMatrix
    ) -> LevelCurve:
        """One step. The pairs' dependence is allowed for by the design effect of their scores."""
        centred = score - weight * score.sum() / weight.sum()
        effect = max(max(design.variance_of_sum(centred)) / weight.sum(), 1 + symmetric)
        information = hats.T * weight @ hats / effect
        covariance = np.linalg.solve(np.eye(len(knots)) + prior @ information, prior)
        pull = information @ (curve.values - start) + score @ hats / effect
        return LevelCurve(start + covariance @ pull, covariance, np.sum(covariance * information))

    free = np.where(tied, bool(step) * inside, 1.0)
    mean, log_sd = flat(centre), flat(typical)
    log_odds = flat(logit((np.sum(~tied) + 0.5) / (inside.sum() + 1)))
    for _ in range(_MOST_STEPS):
        sd, before = np.exp(hats @ log_sd.values), log_sd.values
        chance = expit(hats @ log_odds.values)
        if step:
            middle = hats @ mean.values
            by_chance = chance * (ndtr((step / 2 - middle) / sd) - ndtr((-step / 2 - middle) / sd))
            free = np.where(tied, inside * by_chance / (by_chance + 1 - chance), 1)
        if (tied & inside).any():
            score, weight = inside * (free - chance), inside * chance * (1 - chance)
            log_odds = scored(log_odds, score, weight, 0, 25 + smooth)
        if not symmetric:
            residual = np.clip((gap - hats @ mean.values) / sd, -HUBER, HUBER)
            wiggle = MEAN_AMPLITUDE**2 * np.exp(before[:, None] + before) * smooth
            mean = scored(mean, free * residual / sd, free / sd**2, centre, straight + wiggle)
        # As in REML, the mean's own variance makes up for what its fit takes from the residuals.
        squares = (gap - hats @ mean.values) ** 2 + np.sum(hats @ mean.covariance * hats, axis=1)
        score = free * (np.minimum(squares / sd**2, HUBER**2) - 1)
        log_sd = scored(log_sd, score, 2 * free, typical, 4 + smooth)
        moved = np.maximum(before + np.clip(log_sd.values - before, -0.5, 0.5), np.log(size) - 12)
        log_sd = log_sd._replace(values=moved)
        if abs(moved - before).max() < _SETTLED:
            break
    return Curves(knots, hats, free, log_odds, mean, log_sd)
