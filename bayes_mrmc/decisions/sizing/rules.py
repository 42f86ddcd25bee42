"""How far above the null an estimate must lie for each analysis to declare success.

Both analyses estimate their variance from the study, so the distance is itself random. These are
pure functions of one planned study's mean squares, and broadcast over designs and draws.
"""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float
from scipy import special

from bayes_mrmc.models.summary.quadrature import PRIOR_DF

type Field = Float[Array, "#design #draw"]

_NODES, _ANGLES, _NEWTON_STEPS = 10, 3, 2
_REACH = 3.5
"""Standard deviations of a log mean square that the nodes span."""


class Observed(NamedTuple):
    """What a planned study would find. Variances are those of one reader's difference."""

    readers: Field
    """Per modality."""
    within_df: Field
    between_df: Field
    within: Field
    between: Field
    """The mean squares of readers within groups, and of groups."""
    personal: Field
    """The part of `within` that is due to cases."""
    group_effect: Field
    """What `between` has over `within`, in expectation."""
    case_term: Field
    """The estimate of what cases add to the mean's variance, whoever reads. It may be negative."""
    sum_within: Field
    sum_personal: Field
    """As `within` and `personal`, for the sum of the modalities."""


class Critical(NamedTuple):
    probability: Float[Array, ""]
    normal: Float[Array, ""]
    log_t: Float[Array, " power"]
    """The log of Student's quantile, as a polynomial in 2 / df - 1."""


def critical_values(level: float) -> Critical:
    probability = (1 + level) / 2
    x = np.cos(np.pi * (np.arange(32) + 0.5) / 32)
    log_t = np.polyfit(x, np.log(special.stdtrit(2 / (x + 1), probability)), 8)
    return Critical(*map(np.float32, (probability, special.ndtri(probability), log_t)))


def normal_cdf(z: Field) -> Field:
    """Accurate in absolute terms only, which is all that a power needs."""
    return (1 + jax.lax.erf(z * 0.5**0.5)) / 2


def student(critical: Critical, inverse_df: Field) -> Field:
    x, total = 2 * jnp.minimum(inverse_df, 1) - 1, jnp.zeros_like(inverse_df)
    for coefficient in critical.log_t:
        total = total * x + coefficient
    return jnp.exp(total)


def hillis(study: Observed, critical: Critical, fixed_cases: bool) -> Field:
    """Obuchowski-Rockette's test: its case term is held at zero or above, and sets the df."""
    df = study.within_df + study.between_df
    reader_term = (study.within_df * study.within + study.between_df * study.between) / df
    reader_term /= study.readers
    # The groups' mean square already holds this much of the case variance.
    case_term = study.case_term - study.between_df / df * study.group_effect / study.readers
    variance = reader_term + (0 if fixed_cases else jnp.maximum(case_term, 0))
    return student(critical, (reader_term / variance) ** 2 / df) * jnp.sqrt(variance)


def known_readers(study: Observed) -> Field:
    """The standard error when only the cases are random."""
    return jnp.sqrt(study.personal / study.readers + jnp.maximum(study.case_term, 0))


def posterior(
    study: Observed,
    critical: Critical,
    inflation: Field,
    prior_scales: Float[Array, "2"],
    independent: int,
    unlikeness: Field,
) -> Field:
    """The summary model's rule: the distance from its posterior mean to its lower bound.

    `independent` counts the modalities whose readers are not shared with the other; with none, the
    reader effect drops out of the difference.
    """
    personal, case_term = inflation * study.personal, inflation * jnp.maximum(study.case_term, 0)
    sum_personal = inflation * study.sum_personal
    unit, start, step = jax.lax.optimization_barrier(_span(study, personal, prior_scales.max()))

    def node(index: Array) -> tuple[Field, Field]:
        growth = jnp.exp(start + step * (index + 0.5))
        sd = unit * (growth - 1 / growth) / 2
        within = sd**2 + personal
        log_likelihood = _log_likelihood(study.within, within, study.within_df)
        log_likelihood += _log_likelihood(
            study.between, within + study.group_effect, study.between_df
        )
        if independent:
            prior = _radial_prior(sd / independent**0.5, prior_scales)
        else:
            # The sums of the readers' two estimates hold the interaction too, and so bound it.
            log_ratio, mass = _sum_evidence(study, sd**2 + sum_personal, 2 * prior_scales[0])
            log_likelihood += (1 - unlikeness) * (log_ratio + jnp.log(mass))
            prior = _half_t(sd / 2**0.5, prior_scales[1])
        weight = prior * (growth + 1 / growth) * jnp.exp(jnp.maximum(log_likelihood, -60))
        return weight, jax.lax.rsqrt(within / study.readers + case_term)

    nodes = jax.lax.map(node, jnp.arange(_NODES, dtype=unit.dtype))

    def over_nodes(terms: Callable[[Field, Field], tuple[Field, Field]]) -> tuple[Field, Field]:
        """A loop, since XLA on a CPU sums along a leading axis ten times more slowly."""

        def add(sums: tuple[Field, Field], node: tuple[Field, Field]) -> tuple[Any, None]:
            return jax.tree.map(jnp.add, sums, terms(*node)), None

        return jax.lax.scan(add, (jnp.zeros_like(step),) * 2, nodes)[0]

    total, error = over_nodes(lambda weight, precision: (weight, weight / precision))
    distance = critical.normal * error / total

    def newton(_: Array, distance: Field) -> Field:
        below, slope = over_nodes(
            lambda weight, precision: (
                weight * normal_cdf(distance * precision),
                weight * precision * jnp.exp(-((distance * precision) ** 2) / 2),
            )
        )
        # On the log of the tail, which is nearly straight.
        tail = jnp.maximum(1 - below / total, 1e-7)
        gap = jnp.log(tail / (1 - critical.probability))
        return distance + gap * tail * total * (2 * np.pi) ** 0.5 / slope

    return jax.lax.fori_loop(0, _NEWTON_STEPS, newton, distance)


def _span(study: Observed, personal: Field, scale: Array) -> tuple[Field, Field, Field]:
    """Nodes of t that cover the posterior of a reader's SD, which is unit x sinh(t)."""
    df = study.within_df + study.between_df
    between = jnp.maximum(study.between - study.group_effect, 0)
    typical = (study.within_df * study.within + study.between_df * between) / df
    blur = personal + study.group_effect * (study.within_df == 0)
    stretch = jnp.exp(_REACH * jnp.sqrt(2 / jnp.where(study.within_df > 0, study.within_df, df)))
    low = jnp.sqrt(jnp.maximum(typical / stretch - blur, 0))
    high = jnp.sqrt(jnp.maximum(typical, blur) * stretch - personal)
    high = jnp.minimum(high, 10 * scale + 3 * jnp.sqrt(typical))
    unit = jnp.minimum(jnp.sqrt(personal), scale)
    start, stop = (jnp.log(x + jnp.sqrt(1 + x**2)) for x in (low / unit, high / unit))
    return unit, start, (stop - start) / _NODES


def _sum_evidence(study: Observed, least: Field, scale: Array) -> tuple[Field, Field]:
    """The likelihood of the sums' mean square, with twice the reader SD integrated out.

    By Laplace's method: the log of its peak, and the prior mass of the stretch around that.
    """
    peak, df = jnp.maximum(study.sum_within, least), study.within_df
    slope = df / 2 * (1 - study.sum_within / peak)
    stretch = jnp.exp(jax.lax.rsqrt(slope**2 + df / np.pi + 1e-2))
    low, high = jnp.maximum(study.sum_within / stretch - least, 0), peak * stretch - least
    # Near enough to the half-t's distribution function, and far cheaper.
    below = [jnp.sqrt(square / (square + 1.85 * scale**2)) for square in (low, high)]
    return _log_likelihood(study.sum_within, peak, df), jnp.maximum(below[1] - below[0], 1e-7)


def _log_likelihood(mean_square: Field, expected: Field, df: Field) -> Field:
    """Zero at its highest."""
    ratio = jnp.maximum(mean_square / expected, 1e-12)
    return df / 2 * (1 + jnp.log(ratio) - ratio)


def _radial_prior(radius: Field, scales: Float[Array, "2"]) -> Field:
    """Of the root of the two SDs' summed squares."""
    angles = ((np.arange(_ANGLES) + 0.5) * np.pi / 2 / _ANGLES).tolist()
    return radius * sum(
        _half_t(radius * math.cos(angle), scales[0]) * _half_t(radius * math.sin(angle), scales[1])
        for angle in angles
    )


def _half_t(sd: Array, scale: Array) -> Array:
    return (1 + (sd / scale) ** 2 / PRIOR_DF) ** -((PRIOR_DF + 1) // 2)
