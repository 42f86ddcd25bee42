"""A prior on the difference of two modalities, as from an earlier study."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from jaxtyping import Float
from scipy import special

from bayes_mrmc.arrays import namespace
from bayes_mrmc.models.summary.distributions import (
    TINY,
    Histogram,
    Marginal,
    Mixture,
    Posterior,
    Scalar,
    normalised,
)
from bayes_mrmc.models.summary.evidence import Evidence
from bayes_mrmc.models.summary.priors import DifferencePrior
from bayes_mrmc.models.summary.reader_variance import case_parts

VAGUE_SD = 0.25
"""Of the robust part, which is centred on no difference; as a share of the endpoint's range."""

_ABOUT_STUDY = np.sinh(np.linspace(-6, 6, 201)) / 2
_ABOUT_PRIOR = np.sinh(np.linspace(-3.5, 3.5, 101))
"""Edges of the bins, in SDs. Together they resolve a sharp prior, a sharp study and a conflict."""

type ByPart = Float[Any, "*batch part"]


@dataclass(frozen=True)
class Borrowing:
    """What a prior on the difference brings, and what became of it."""

    prior_probability: float
    """Of the claim, before the study: superiority, or non-inferiority where there is a margin."""
    effective_cases: float
    """The prior's Fisher information, in cases of a study like this one."""
    posterior_weight: float
    """Left on the informative part; near 0 when the study contradicts it."""
    without: Posterior
    """Under the flat prior."""
    vague_sd: float


def prior_parts(prior: DifferencePrior, span: Any) -> tuple[ByPart, ByPart, ByPart]:
    """The weight, mean and SD of each normal of the prior, the informative one first."""
    count = 1 if prior.weight == 1 else 2
    vague = namespace(span).asarray(VAGUE_SD * span + TINY)[..., None]
    sd = np.array([prior.sd, 0.0]) + np.array([0.0, 1.0]) * vague
    weight, mean = np.array([[prior.weight, 1 - prior.weight], [prior.mean, 0.0]])
    return weight[:count], mean[:count], sd[..., :count]


def log_prior_parts(prior: DifferencePrior, span: Any, difference: Scalar) -> ByPart:
    """The log density of each part, times its weight, up to a constant."""
    weight, mean, sd = prior_parts(prior, span)
    return namespace(sd).log(weight / sd) - ((difference[..., None] - mean) / sd) ** 2 / 2


def log_sum(log_terms: Float[Any, "*batch term"]) -> Scalar:
    xp, peak = namespace(log_terms), log_terms.max(axis=-1)
    return peak + xp.log(xp.exp(log_terms - peak[..., None]).sum(axis=-1))


def borrow(flat: Mixture, prior: DifferencePrior, span: Any) -> Histogram:
    """Bayes' rule, with the posterior under a flat prior as the likelihood."""
    xp = namespace(flat.weight)
    typical = xp.exp((flat.weight * xp.log(flat.variance)).sum(axis=-1) / 2)
    of_study = flat.mean[..., None] + typical[..., None] * _ABOUT_STUDY
    of_prior = prior.mean + prior.sd * _ABOUT_PRIOR + 0 * flat.mean[..., None]
    edges = xp.sort(xp.concat([of_study, of_prior], axis=-1), axis=-1)
    width, middle = xp.diff(edges), (edges[..., 1:] + edges[..., :-1]) / 2
    points = xp.moveaxis(middle, -1, 0)
    log_density = log_sum(flat.log_densities(points))
    log_density += log_sum(log_prior_parts(prior, span, points))
    mass = normalised(xp.moveaxis(log_density, 0, -1) + xp.log(width + TINY))
    mean = (mass * middle).sum(axis=-1)
    sd = xp.sqrt((mass * (middle - mean[..., None]) ** 2).sum(axis=-1))
    return Histogram(mean, sd, edges, mass)


def passed_on(
    flat: Mixture, borrowed: Marginal, difference: Evidence, own: Evidence, other: Evidence
) -> tuple[Scalar, Scalar]:
    """What borrowing does to one of the two modalities, by its regression on the difference.

    These are a shift, which is to be negated for the reference, and a factor on the variance. The
    two modalities' shifts add up to that of the difference.
    """
    xp = namespace(flat.mean)
    of_difference, of_own, of_other = (
        xp.maximum(each.scatter, case_parts(each)[0]) + case_parts(each)[1] + TINY
        for each in (difference, own, other)
    )
    slope = 0.5 + (of_own - of_other) / (2 * of_difference)
    explained = xp.minimum(slope**2 * of_difference / of_own, 1.0)
    return slope * (borrowed.mean - flat.mean), 1 - explained * (1 - (borrowed.sd / flat.sd) ** 2)


def describe_borrowing(
    prior: DifferencePrior,
    span: float,
    borrowed: Marginal,
    without: Posterior,
    cases: int,
    null: float,
    sign: int = 1,
) -> Borrowing:
    """`null` is the value that the difference, times `sign`, is to exceed."""
    assert isinstance(borrowed, Histogram)
    weight, mean, sd = prior_parts(prior, span)
    middle = (borrowed.edges[1:] + borrowed.edges[:-1]) / 2
    informative = normalised(log_prior_parts(prior, span, middle))[:, 0]

    # The information is the mean squared score, on a grid that resolves both parts.
    grid = np.unique(mean + sd * np.linspace(-8, 8, 2001)[:, None])
    density = np.exp(log_prior_parts(prior, span, grid)) / np.sqrt(2 * np.pi)
    slope = (density * (grid[:, None] - mean) / sd**2).sum(axis=1)
    information = np.trapezoid(slope**2 / density.sum(axis=1), grid)
    return Borrowing(
        prior_probability=float(weight @ special.ndtr((sign * mean - null) / sd)),
        effective_cases=float(information * without.sd**2 * cases),
        posterior_weight=float(borrowed.mass @ informative),
        without=without,
        vague_sd=VAGUE_SD * float(span),
    )
