"""The chance that one planned study makes its claim, over arrays of designs and draws.

The study's estimates of its variance are drawn, and its estimate of the effect is integrated over.
"""

from typing import NamedTuple

import numpy as np
from jaxtyping import Float
from scipy import special

from bayes_mrmc.decisions.sizing.rules import Field
from bayes_mrmc.decisions.sizing.sizes import Sizes
from bayes_mrmc.decisions.sizing.uniforms import chi_square
from bayes_mrmc.decisions.sizing.variability import IS_READER, Variability
from bayes_mrmc.estimators.ustat import HAS_NEGATIVE, HAS_POSITIVE, HAS_READER
from bayes_mrmc.models.summary.evidence import Evidence

TINY = 1e-20
"""A variance that keeps ratios finite where a configuration has none at all."""

_TIMES_COUNTED = 1 + (HAS_NEGATIVE & HAS_POSITIVE)
"""Influence values count a term of both classes at once with each class."""


class DesignPriorDraws(NamedTuple):
    """What may be true of the planned study, and how its own variance estimates turn out."""

    components: Float[np.ndarray, "3 7 #draw"]
    """Of the difference, of the sum, and the test modality's less the reference's."""
    effect: Float[np.ndarray, " #draw"]
    level: Float[np.ndarray, " #draw"]
    """The mean of the two modalities, from 0 to 1."""
    sd_slopes: Float[np.ndarray, "2 #draw"]
    """How the log of each modality's standard error changes with its value."""
    deviates: Float[np.ndarray, "4 #draw"]
    """Standard normals for the mean squares of readers, cases and groups, and the mean level."""

    def pick(self, index: slice) -> "DesignPriorDraws":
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
    if variability.shape is not None:
        sd_slope = np.full_like(variance, variability.shape.sd_slope)
    evidence = _evidence(draws, sizes, variability, weights, sd_slope)

    # For the same reason, a study whose readers and cases happen to do well varies less overall.
    of_level = np.maximum(_total(weights[:, ::-1], draws) - tilt**2 * variance, 0) / 4
    spread = np.sqrt(np.log1p(draws.sd_slopes.mean(axis=0) ** 2 * of_level))
    scale = np.exp(spread * (draws.deviates[3] - spread))
    return Planned(evidence, np.sqrt(variance), sd_slope, scale)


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
    scatter = (1 - share) * within * chi_square(arms * (readers - groups), draws.deviates[0])
    scatter += share * (within + between) * chi_square(arms * (groups - 1), draws.deviates[2])

    # The cases' variance is Wilson and Hilferty's chi-square. The part of its own variance that
    # goes with the estimate, the squared skewness, is left to the slope.
    cases, concentration = (
        each[:, None] for each in _cases_that_differ(sizes, variability, weights)
    )
    expected, skew = _total(estimated * ~IS_READER, draws), 2 * sd_slope * concentration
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
        span=variability.endpoint.largest,
        level=draws.level if variability.endpoint.is_bounded else None,
    )


def _cases_that_differ(
    sizes: Sizes, variability: Variability, weights: Float[np.ndarray, "design 2 7"]
) -> tuple[Float[np.ndarray, " design"], Float[np.ndarray, " design"]]:
    """Their effective number, and the sum of the strata's squared shares of the case variance."""
    sampling = variability.sampling
    typical = (weights * variability.typical * ~IS_READER).sum(axis=1)
    parts = np.array([typical @ HAS_NEGATIVE, typical @ HAS_POSITIVE]) + TINY
    units = np.array(np.broadcast_arrays(*sampling.strata(sizes))) * sizes.groups
    units = units / (sampling.cluster_size or 1)
    squares = (parts / parts.sum(axis=0)) ** 2
    return 1 / (variability.kurtosis * squares / units).sum(axis=0), squares.sum(axis=0)


def _total(weights: Float[np.ndarray, "design 2 7"], draws: DesignPriorDraws) -> Field:
    return weights.reshape(-1, 14) @ draws.components[:2].reshape(14, -1) + TINY
