"""The chance that one planned study makes its claim, over arrays of designs and draws.

The study's estimates of its variance are drawn, and its estimate of the effect is integrated over.
"""

from functools import lru_cache
from typing import NamedTuple

import numpy as np
from jaxtyping import Float, Real
from scipy import special

from bayes_mrmc.decisions.procedure import Procedure
from bayes_mrmc.decisions.sizing.sizes import Sizes
from bayes_mrmc.decisions.sizing.variability import IS_READER, Series, Variability
from bayes_mrmc.estimators.inference import t_quantile
from bayes_mrmc.estimators.ustat import HAS_NEGATIVE, HAS_POSITIVE, HAS_READER
from bayes_mrmc.models.summary.distributions import Scalar
from bayes_mrmc.models.summary.evidence import Evidence
from bayes_mrmc.models.summary.layout import Estimand
from bayes_mrmc.models.summary.model import flat_posterior
from bayes_mrmc.models.summary.reader_variance import case_parts

type Field = Float[np.ndarray, "#design #draw"]

TINY = 1e-20
"""A variance that keeps ratios finite where a configuration has none at all."""

_TIMES_COUNTED = 1 + (HAS_NEGATIVE & HAS_POSITIVE)
"""Influence values count a term of both classes at once with each class."""
_INVERSE_DFS, _KNOTS = np.linspace(0, 1, 4097), np.linspace(-6, 6, 97)
_SECANT_STEPS = 4


class DesignPriorDraws(NamedTuple):
    """What may be true of the planned study, and how its own variance estimates turn out."""

    components: Float[np.ndarray, "3 7 #draw"]
    """The difference's, the sum's, and the test modality's less the reference's."""
    effect: Float[np.ndarray, " #draw"]
    level: Float[np.ndarray, " #draw"]
    """The mean of the two modalities, from 0 to 1."""
    sd_slopes: Float[np.ndarray, "3 #draw"]
    """How the log of each modality's standard error changes with its value, and then that of the
    difference's with their mean."""
    deviates: Float[np.ndarray, "4 #draw"]
    """Standard normals for the mean squares of readers, cases and groups, and the mean level."""

    def pick(self, index: slice | np.ndarray) -> "DesignPriorDraws":
        return DesignPriorDraws(*(each[..., index] for each in self))


class Planned(NamedTuple):
    """A planned study, but for its estimate."""

    evidence: Evidence
    sd: Field
    """The true standard error."""
    sd_slope: Field
    """How the log of the standard error, true or estimated, changes with the estimate."""
    scale: Field
    """A factor on both standard errors, from where the two modalities happen to lie together."""


def planned_study(
    draws: DesignPriorDraws, sizes: Sizes, variability: Variability, varies: Float[np.ndarray, "7"]
) -> Planned:
    """`sizes` holds a row of designs, and `varies` marks the components that are random."""
    weights = variability.sampling.variance_weights(sizes) * varies
    variance = _total(weights, draws)

    # Near a bound a modality varies less. That skews the difference, and gives the studies that
    # see a small one a small variance too, which is worth several points of power at an AUC of 0.9.
    tilt = weights.sum(axis=1) @ draws.components[2] / variance
    shares = (1 + tilt) / 2, (1 - tilt) / 2
    sd_slope = draws.sd_slopes[0] * shares[0] ** 2 - draws.sd_slopes[1] * shares[1] ** 2
    if variability.sd_slope is not None:
        sd_slope = np.full_like(variance, variability.sd_slope)
    evidence = _evidence(draws, sizes, variability, weights, sd_slope)

    # For the same reason, a study whose readers and cases happen to do well varies less overall.
    of_level = np.maximum(_total(weights[:, ::-1], draws) - tilt**2 * variance, 0) / 4
    spread = np.sqrt(np.log1p(draws.sd_slopes[2] ** 2 * of_level))
    scale = np.exp(spread * (draws.deviates[3] - spread))
    return Planned(evidence, np.sqrt(variance), sd_slope, scale)


def classical_distance(estimand: Estimand, evidence: Evidence, procedure: Procedure) -> Scalar:
    """How far above the null an estimate must lie for Obuchowski-Rockette's test to show it."""
    (noise, shared), probability = case_parts(evidence), (1 + procedure.claim.level) / 2
    if procedure.fixed == "readers" or not np.any(estimand.reader_df):
        return special.ndtri(probability) * np.sqrt(noise + shared)
    variance = evidence.scatter + shared * (procedure.fixed != "cases")
    inverse_df = (evidence.scatter / variance) ** 2 / estimand.reader_df
    place = inverse_df * (_INVERSE_DFS.size - 1)
    table, below = _t_table(probability), np.minimum(place.astype(int), _INVERSE_DFS.size - 2)
    return (table[below] + (place - below) * np.diff(table)[below]) * np.sqrt(variance)


def posterior_distance(
    estimand: Estimand, evidence: Evidence, procedure: Procedure, has_one_sign: bool = False
) -> Scalar:
    """The same for the summary posterior, whose shape depends on the estimate that is sought."""
    null, wanted = procedure.claim.null, special.ndtri((1 + procedure.claim.level) / 2)
    goal = procedure.claim.goal
    if estimand.bound is not None and goal is not None:
        null = estimand.bound - goal if procedure.claim.lower_is_better else goal
    # One modality's mean is skewed away from zero. A difference near its null hardly is.
    is_skewed = has_one_sign and procedure.endpoint.varies_by_factors and goal is not None
    if is_skewed and goal:
        null = procedure.claim.sign * goal
    # The tail's normal deviate is nearly a power of the distance, so the secant method on their
    # logs needs few steps.
    distance, last = wanted * np.sqrt(evidence.scatter + evidence.variance.sum(axis=-1)), None
    for _ in range(_SECANT_STEPS):
        seen = evidence._replace(estimate=null + distance)
        if is_skewed:
            seen = seen._replace(relative_variance=seen.total_variance / (seen.estimate**2 + TINY))
        tail = flat_posterior(estimand, seen, procedure.priors).cdf(null).clip(1e-15, 0.499)
        point = np.log(distance), np.log(-special.ndtri(tail) / wanted)
        slope = 1.0 if last is None else (point[1] - last[1]) / (point[0] - last[0] + 1e-300)
        distance, last = distance * np.exp(-point[1] / np.clip(slope, 0.2, 5)), point
    return distance


def chance_beyond(
    study: Planned, side: int, lead: Float[np.ndarray, " #draw"], distance: Field
) -> Field:
    """The chance that the estimate is `distance` beyond a null that the effect is `lead` beyond.

    The estimate is normal on a scale on which its variance is constant, as a probit is. To first
    order, that makes its skewness three times the slope of its standard error.
    """
    slope = np.clip(side * study.sd_slope * study.sd, -1 / 3, 1 / 3)
    stretch = np.exp(slope * np.minimum(distance / study.sd, 4))
    deviate = (distance - lead / study.scale) / study.sd * stretch
    # Beyond two standard errors the correction would turn back on itself.
    skew = slope / 2 * (np.clip(deviate, -2, 2) ** 2 - 1)
    return special.ndtr(skew * stretch - deviate)


def _evidence(
    draws: DesignPriorDraws,
    sizes: Sizes,
    variability: Variability,
    weights: Float[np.ndarray, "design 2 7"],
    sd_slope: Field,
) -> Evidence:
    readers, groups = sizes.per_modality("readers")[:, None], sizes.groups[:, None]
    arms, estimated = sizes.arms("readers"), weights * _TIMES_COUNTED
    within, noise = _total(weights * HAS_READER, draws), estimated * (HAS_READER & ~IS_READER)

    # Groups of readers differ by their cases too. With unpaired readers nothing cancels there.
    of_cases = (weights.mean(axis=1, keepdims=True) if arms == 2 else weights) * ~HAS_READER
    between = _total(np.broadcast_to(of_cases, weights.shape), draws) / sizes.imbalance[:, None]
    share = (groups - 1) / np.maximum(readers - 1, 1)
    scatter = (1 - share) * within * _chi_square(arms * (readers - groups), draws.deviates[0])
    scatter += share * (within + between) * _chi_square(arms * (groups - 1), draws.deviates[2])

    # The cases' variance is Wilson and Hilferty's chi-square. The part of its own variance that
    # goes with the estimate, the squared skewness, is left to the slope.
    sampling, typical = variability.sampling, (weights * variability.typical * ~IS_READER).sum(1)
    parts = np.array([typical @ HAS_NEGATIVE, typical @ HAS_POSITIVE])[..., None] + TINY
    squares = (parts / parts.sum(axis=0)) ** 2  # These are the strata's shares of it, squared.
    units = np.array(np.broadcast_arrays(*sampling.strata(sizes)))[..., None] * groups
    cases = 1 / (variability.kurtosis * squares / units * (sampling.cluster_size or 1)).sum(axis=0)
    expected, skew = _total(estimated * ~IS_READER, draws), 2 * sd_slope * squares.sum(axis=0)
    spread = np.clip((1 - 1 / variability.kurtosis) / cases - skew**2 * expected, 0, 1) / 9
    ratio = np.maximum(1 - spread + draws.deviates[1] * np.sqrt(spread), 0)
    variance = (expected * ratio * ratio * ratio)[..., None]
    return Evidence(
        estimate=0 * scatter,
        scatter=scatter,
        noise=(_total(noise, draws) + share * between)[..., None],
        variance=variance,
        third=skew[..., None] * variance**2,
        fourth=variance**2 / np.maximum(cases[..., None], 1),
        span=variability.endpoint.known_range,
        level=draws.level if variability.endpoint.is_bounded else None,
    )


def _chi_square(
    df: Real[np.ndarray, "design 1"], normal: Series
) -> Float[np.ndarray, "design draw"]:
    """Mean squares over their expectation, at these normal deviates; 1 where there is no df."""
    distinct, place = np.unique(df.ravel(), return_inverse=True)
    rows = [np.interp(normal, _KNOTS, _cube_roots(each)) for each in distinct.tolist()]
    return (np.array(rows) ** 3)[place]


@lru_cache(maxsize=1024)
def _cube_roots(df: float) -> Float[np.ndarray, " knot"]:
    """The cube root of a chi-square variate is nearly linear in the normal deviate."""
    return np.cbrt(special.chdtri(df, special.ndtr(-_KNOTS)) / df) if df else np.ones(_KNOTS.size)


@lru_cache(maxsize=8)
def _t_table(probability: float) -> Float[np.ndarray, " inverse_df"]:
    """A search needs millions of quantiles, and looking them up is many times faster."""
    return t_quantile(1 / np.maximum(_INVERSE_DFS, 1e-12), probability)


def _total(weights: Float[np.ndarray, "design 2 7"], draws: DesignPriorDraws) -> Field:
    return weights.reshape(-1, 14) @ draws.components[:2].reshape(14, -1) + TINY
