"""The posterior of what the sample of readers adds to an estimate's error, on a grid."""

from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Float
from scipy import special

from bayes_mrmc.arrays import namespace
from bayes_mrmc.models.summary.distributions import TINY, ByComponent, Scalar, normalised
from bayes_mrmc.models.summary.evidence import Evidence
from bayes_mrmc.models.summary.layout import Estimand
from bayes_mrmc.models.summary.priors import SummaryPriors

NODES = 20
LOWER_SCALES = 1.5, 0.3
"""Of the reader SD and the modality x reader SD, in standard errors of one reader's estimate.

Readers always differ in skill, but a second modality may change them all alike.
"""
UPPER_SCALE = 1.5
"""In SDs that one case gives one reader's estimate."""

_TAIL = 1e-6
"""Of the likelihood, that the grid may leave out at each end."""
_MOST_SCALES = 30.0
"""Upper scales at which the grid ends, where two readers leave the likelihood almost flat."""


class SdPrior(NamedTuple):
    """A density of 1 / sqrt((1 + sd^2 / lower^2) (1 + sd^2 / upper^2)).

    It is flat below the lower scale, even on the log scale between the two, and half-Cauchy where
    they are equal.
    """

    lower: Scalar
    upper: Scalar

    def log_density(self, sd: Float[Any, "*batch node"]) -> Float[Any, "*batch node"]:
        xp = namespace(sd)
        lower, upper = (1 + (sd / xp.asarray(each)[..., None]) ** 2 for each in self)
        return -xp.log(lower * upper) / 2


class SdGrid(NamedTuple):
    sd: ByComponent
    weight: ByComponent


def case_parts(evidence: Evidence) -> tuple[Scalar, Scalar]:
    """The case variance that shows in the readers' scatter, and the rest, which they share."""
    noise, variance = evidence.noise.sum(axis=-1), evidence.variance.sum(axis=-1)
    return noise, namespace(noise).maximum(variance - noise, 0.0)


def case_sd(estimand: Estimand, evidence: Evidence) -> Scalar:
    """The SD that one case gives one reader's estimate: the unit of the default priors."""
    noise, shared = case_parts(evidence)
    return (estimand.cases * (estimand.readers * noise + shared) + TINY) ** 0.5


def reader_prior(estimand: Estimand, evidence: Evidence, priors: SummaryPriors) -> SdPrior:
    """Of the readers' part of the standard error, which is one reader's SD over sqrt(J)."""
    # One case's variance, divided among the readers and between the two effects.
    unit = case_sd(estimand, evidence) ** 2 / (estimand.readers * sum(estimand.effects))
    lower = upper = 0 * unit
    given = priors.reader_scale, priors.modality_reader_scale
    for effect, scale, default in zip(estimand.effects, given, LOWER_SCALES, strict=True):
        lower = lower + effect * (default**2 * unit / estimand.cases if scale is None else scale**2)
        upper = upper + effect * (UPPER_SCALE**2 * unit if scale is None else scale**2)
    return SdPrior(priors.widening * lower**0.5, priors.widening * upper**0.5)


def sd_posterior(
    scatter: Scalar, noise: Float[Any, "..."], df: Any, prior: SdPrior, nodes: int = NODES
) -> SdGrid:
    """Of an SD, where `scatter` is (sd^2 + noise) x a chi-square variate on `df`, over df."""
    xp = namespace(scatter + noise)
    noise = noise + 1e-8 * scatter + TINY
    least, most = (df / special.chdtri(df, tail) for tail in (_TAIL, 1 - _TAIL))
    low = xp.sqrt(xp.maximum(least * scatter - noise, 0.0))
    high = xp.sqrt(most * xp.maximum(scatter, noise) - noise)
    high = xp.minimum(high, _MOST_SCALES * xp.maximum(prior.upper, xp.sqrt(scatter)))
    sd, log_prior = sd_nodes(low, high, xp.minimum(prior.lower, xp.sqrt(noise)), prior, nodes)
    expected = sd**2 + noise[..., None]
    deviance = xp.asarray(df)[..., None] * (xp.log(expected) + scatter[..., None] / expected)
    return SdGrid(sd, normalised(log_prior - deviance / 2))


def sd_nodes(
    low: Scalar, high: Scalar, unit: Scalar, prior: SdPrior, nodes: int
) -> tuple[ByComponent, ByComponent]:
    """SDs that are unit x sinh(t) at evenly spaced t, and the log of their prior masses.

    They are linear near zero and geometric in the tail. The integrand is even in t and dies away,
    so the midpoint rule converges exponentially.
    """
    xp = namespace(unit)
    start, stop = (xp.asinh(end / unit)[..., None] for end in (low, high))
    t = start + (stop - start) * (np.arange(nodes) + 0.5) / nodes
    growth = xp.exp(t)
    sd = xp.asarray(unit)[..., None] * (growth - 1 / growth) / 2
    return sd, prior.log_density(sd) + xp.log(growth + 1 / growth)
