"""The posterior of one modality or one difference, under a flat prior on it.

This is the only definition: one study, the engine, an interim look and sizing all call it.
"""

from typing import Any

import numpy as np
from jaxtyping import Float
from scipy import special

from bayes_mrmc.arrays import namespace, scipy_for
from bayes_mrmc.models.summary.distributions import (
    TINY,
    ByComponent,
    Mixture,
    Scalar,
    normal_quadrature,
    normalised,
)
from bayes_mrmc.models.summary.evidence import Evidence
from bayes_mrmc.models.summary.layout import Estimand
from bayes_mrmc.models.summary.priors import SummaryPriors
from bayes_mrmc.models.summary.reader_variance import (
    NODES,
    SdGrid,
    case_parts,
    reader_prior,
    sd_posterior,
)

UNSEEN = 3.0
"""The cases of a kind that a study may fail to draw, by the rule of three."""
OPPOSITE = 3.0
"""Unseen cases that change the other way, and the differing cases over which they fade."""
UNSEEN_IN_ONE = 0.25
"""In squared misjudged cases, for one modality's hardest cases, which may not have been drawn."""
SKEW_NOISE = 0.3
"""The skewness of the estimate at which half of what the cases show is taken to be real."""
TRUST_VARIANCE = 0.5
"""The most variance that a reader's factor on an aid's effect has. Its mean is 1."""
FEW_UNITS = 30
"""Below so many degrees of freedom, the case variance is integrated over."""


def flat_posterior(
    estimand: Estimand, evidence: Evidence, priors: SummaryPriors, inflation: Any = 1.0
) -> Mixture:
    """`inflation` multiplies the error's variance, as what is borrowed for a difference does."""
    xp = namespace(evidence.estimate)
    weight, of_readers, variance = error_variance(estimand, evidence, priors)
    variance = variance * xp.asarray(inflation)[..., None] + TINY
    if estimand.bound is not None:
        return _bounded(estimand, evidence, weight, variance)

    # A bound's part lengthens one side. It widens the SD too, so that the other keeps its length.
    of_scale = xp.asarray(bound_slope(estimand, evidence))[..., None] * variance
    of_trust = _slope_of_trust(estimand, evidence, of_readers, variance)
    error = xp.sqrt(variance)
    of_bound = xp.where(abs(of_trust) > abs(of_scale), of_trust, of_scale)
    of_bound = xp.clip(of_bound, -error / 2, error / 2)
    slope, variance = (
        variance_slope(evidence)[..., None] + of_bound,
        (error + abs(of_bound) / 2) ** 2,
    )
    sd = xp.sqrt((weight * (variance + 5 / 4 * slope**2)).sum(axis=-1))
    centre = evidence.estimate[..., None] - slope / 2  # which leaves the mean at the estimate
    return Mixture(evidence.estimate, sd, weight, centre, variance, slope, 0 * centre)


def bound_slope(estimand: Estimand, evidence: Evidence) -> Scalar:
    """The slope of the log of a difference's variance, if its modalities vary alike as probits.

    The modality further from a bound varies more. A sample that flatters it has missed its poor
    readers and hard cases, and so shows no skew of its own. Equal modalities give zero.
    """
    if evidence.relative_variance is not None:
        return _slope_of_factors(evidence)
    if evidence.level is None:
        return 0 * evidence.estimate
    xp, edge = namespace(evidence.estimate), estimand.misjudged / 2
    test, reference = (
        scipy_for(evidence.estimate, "special").ndtri(
            xp.clip(evidence.level + half, edge, 1 - edge)
        )
        for half in (sign * evidence.estimate / (2 * evidence.span) for sign in (1, -1))
    )
    # Each modality's curvature, -z / phi(z), counts by the square of its share of the variance.
    first, second = (xp.exp(-(z**2) / 2) / (2 * np.pi) ** 0.5 for z in (test, reference))
    slope = (reference * second**3 - test * first**3) / (first**2 + second**2) ** 2
    return slope / evidence.span


def _slope_of_factors(evidence: Evidence) -> Scalar:
    """The same where readers and cases act as log-normal factors, as they do on reading time.

    A sample that lacks the slow ones has both a small mean and a small variance. One modality's
    variance grows with its square. A difference is the common factor times a relative change, and
    the slope follows from the third moment of that product.
    """
    estimate, relative = evidence.estimate, evidence.relative_variance / evidence.total_variance
    of_common_factor = namespace(estimate).minimum(estimate**2 * relative, 1.0)
    return 2 * estimate * relative * (2 - of_common_factor)


def one_way(estimand: Estimand, evidence: Evidence) -> Scalar:
    """How far the cases show that a modality changes readings in one direction only, from 0 to 1.

    Where it changes a few cases, all one way, the product of their mean and their third moment is
    their squared variance. Changes in both directions shrink both factors.
    """
    if evidence.level is None:
        return 0 * evidence.estimate
    xp, second = namespace(evidence.estimate), evidence.variance.sum(axis=-1) + TINY
    shown = xp.clip(evidence.estimate * evidence.third.sum(axis=-1) / second**2, 0.0, 1.0)
    return shown * (1 - xp.exp(-_differing(estimand, evidence) / OPPOSITE))


def _slope_of_trust(
    estimand: Estimand, evidence: Evidence, of_readers: ByComponent, variance: ByComponent
) -> ByComponent:
    """What readers add to the slope of the variance where no reader's change can pass zero.

    Each then has the aid's effect times a factor of trust, taken as gamma. A panel that lacks the
    trusting few shows both a small change and little scatter. The slope is the covariance of the
    estimate with its estimated variance, over that variance.
    """
    xp, estimate = namespace(variance), evidence.estimate
    most = TRUST_VARIANCE * estimate**2 / estimand.readers
    of_trust = xp.minimum(of_readers, xp.asarray(most)[..., None])
    relative = 2 * one_way(estimand, evidence) ** 2 * estimate / (estimate**2 + TINY)
    return xp.asarray(relative)[..., None] * of_trust * (2 - of_trust / variance)


def variance_slope(evidence: Evidence) -> Scalar:
    """How the error's variance changes with the true value, as the cases' third moment shows."""
    second, third = evidence.variance.sum(axis=-1) + TINY, evidence.third.sum(axis=-1)
    # A few cases move the estimate and its skewness together, so a slight skewness is discounted.
    squared_skewness = (third / second) ** 2 / second
    return third / second * squared_skewness / (squared_skewness + SKEW_NOISE**2)


def reader_error(
    estimand: Estimand, evidence: Evidence, priors: SummaryPriors, nodes: int = NODES
) -> SdGrid:
    """The posterior of the readers' part of the standard error; zero without a population."""
    noise, _ = case_parts(evidence)
    if not np.any(estimand.reader_df):
        return SdGrid(0 * noise[..., None], 1 + 0 * noise[..., None])
    prior = reader_prior(estimand, evidence, priors)
    return sd_posterior(evidence.scatter, noise, estimand.reader_df, prior, nodes)


def draw_reader_error(
    estimand: Estimand,
    evidence: Evidence,
    priors: SummaryPriors,
    values: Float[np.ndarray, " draw"],
    random: np.random.Generator,
) -> Float[np.ndarray, " draw"]:
    """A draw of that part of the standard error to go with each draw of the estimand."""
    chances = normalised(flat_posterior(estimand, evidence, priors).log_densities(values))
    component = (chances.cumsum(axis=1) < random.random((values.size, 1))).sum(axis=1)
    return reader_error(estimand, evidence, priors).sd.take(component, mode="wrap")


def error_variance(
    estimand: Estimand, evidence: Evidence, priors: SummaryPriors
) -> tuple[ByComponent, ByComponent, ByComponent]:
    """Weights, and the readers' part and all of the error's variance. Reader SDs run fastest."""
    xp, (noise, shared) = namespace(evidence.estimate), case_parts(evidence)
    readers = reader_error(estimand, evidence, priors)
    rest = readers.sd**2 + (noise + unseen_variance(estimand, evidence))[..., None]
    factors, masses = _case_variance_nodes(estimand.case_df)
    return (
        xp.concat([mass * readers.weight for mass in masses], axis=-1),
        xp.concat([readers.sd**2] * len(masses), axis=-1),
        xp.concat([rest + (factor * shared)[..., None] for factor in factors], axis=-1),
    )


def unseen_variance(estimand: Estimand, evidence: Evidence) -> Scalar:
    """The variance that stands for kinds of case that were not drawn."""
    one_case = (estimand.misjudged * evidence.span) ** 2
    if estimand.bound is not None:
        return UNSEEN_IN_ONE * one_case
    differing = _differing(estimand, evidence)
    xp = namespace(differing)
    # A few cases that all changed one way do not rule out as many that change the other way.
    typical = case_parts(evidence)[1] / xp.maximum(differing, 1)
    opposite = OPPOSITE * typical * xp.exp(-differing / OPPOSITE)
    return UNSEEN * one_case * xp.exp(-differing) + opposite


def _differing(estimand: Estimand, evidence: Evidence) -> Scalar:
    """The effective number of cases on which the modalities differ, by more than rounding."""
    one_case = (estimand.misjudged * evidence.span) ** 2
    fourth = evidence.fourth.sum(axis=-1) + (1e-12 * one_case) ** 2 + TINY**2
    return evidence.variance.sum(axis=-1) ** 2 / fourth


def _case_variance_nodes(
    df: Any,
) -> tuple[Float[np.ndarray, "node ..."], Float[np.ndarray, " node"]]:
    """Factors on the estimated case variance, and their masses, that make its error Student's t.

    The entries of an array of df must be equal, or all at least FEW_UNITS.
    """
    if (least := int(np.min(df))) >= FEW_UNITS:
        return np.array([(special.stdtrit(df, 0.975) / special.ndtri(0.975)) ** 2]), np.ones(1)
    z, mass = normal_quadrature(3 + 24 // least)
    return least / special.chdtri(least, special.ndtr(z.clip(-7, 7))), mass


def _bounded(
    estimand: Estimand, evidence: Evidence, weight: ByComponent, variance: ByComponent
) -> Mixture:
    """One modality, whose error's variance is proportional to value x (bound - value)."""
    xp, estimate, bound = namespace(evidence.estimate), evidence.estimate, estimand.bound
    edge = np.asarray(estimand.misjudged / 2)[..., None]
    assert bound is not None
    share = xp.clip(estimate / bound, 0.0, 1.0)[..., None]
    # An imputed first error leaves half as many trials as the odds against it.
    first = xp.asarray(evidence.first_error)[..., None]
    inside = xp.clip(share - first * (1 - first) / 2, edge, 1 - edge)
    # Perfect readers have no variance, and get that of half a misjudged case.
    trials = inside * (1 - inside) / xp.maximum(variance / bound**2, 2 * edge**2)

    # Wilson's form pulls the mean towards the middle, so its centre lies that much further out.
    z, mass = normal_quadrature(12)
    pull = (mass * z**2 / (z**2 + trials[..., None])).sum(axis=-1)
    centre = bound * xp.clip((share - pull / 2) / (1 - pull), 0.0, 1.0)
    mean = bound * share[..., 0]
    parts = centre * (bound - centre) / trials, (bound - 2 * centre) / trials, -1 / trials
    mixture = Mixture(mean, mean, weight, centre, *parts)
    gaps = mixture.values(z.reshape(-1, *[1] * weight.ndim)) - mean[..., None]
    return mixture._replace(sd=xp.sqrt(xp.tensordot(mass, (weight * gaps**2).sum(axis=-1), 1)))
