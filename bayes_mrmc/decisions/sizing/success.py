"""The chance that one planned study makes its claim: a pure kernel over designs and draws."""

from functools import partial
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

from bayes_mrmc.decisions.sizing import rules
from bayes_mrmc.decisions.sizing.rules import Critical, Field
from bayes_mrmc.models.summary.marginals import Bounded, BoundedDifference, Linear
from bayes_mrmc.models.summary.quadrature import repeated_share

TINY = 1e-14
"""A variance that keeps float32 finite where a configuration has none at all."""

SMOOTH = 1.65
"""A probit's slope squared goes about as level x (1 - level) to this power."""

_MOST_WOBBLE = 0.25
_COUPLING = 0.75
"""The covariance of an estimate with its variance estimate, over its third cumulant: 1 for a plain
mean, and towards 2/3 when readers and cases contribute alike."""


class Draws(NamedTuple):
    """On a scale where the endpoint runs from 0 to 1. The claim is about first - second."""

    components: Float[Array, "21 draw"]
    """Seven each: of the difference, of the sum, and the first modality's less the second's."""
    lead: Float[Array, " draw"]
    """How far the effect lies above the null."""
    levels: Float[Array, "2 draw"]
    curvatures: Float[Array, "2 draw"]
    """Each modality's third cumulant over its squared variance, if it is normal as a probit."""
    exponent: Float[Array, ""]
    """A modality's case variance goes as level x (1 - level) to this power."""
    has_readers: Float[Array, "2"]
    """0 for a modality that stands alone, and otherwise 1."""
    prior_scales: Float[Array, "2"]
    critical: Critical


class Terms(NamedTuple):
    """Variances of one reader's difference; or, before that, their weights on the components."""

    reader: Field
    personal: Field
    case: Field
    counted_twice: Field
    """The term of both classes at once, which the jackknife counts with each."""
    grouped: Field
    """By how much cases make two groups of readers differ."""
    sum_reader: Field
    sum_personal: Field
    sum_case: Field
    asymmetry: Field
    """The variance of the first modality's mean, less that of the second's."""


class Shape(NamedTuple):
    readers: Field
    """Per modality."""
    groups: Field
    within_df: Field
    between_df: Field
    imbalance: Field
    inverse_case_df: Field
    inflation: Field
    """What the summary model multiplies its estimated case variances by."""
    edge: Field
    unseen: Field
    """As in the summary model's `Bounds`."""


class Analysis(NamedTuple):
    rule: str
    fixed: str | None
    independent: int
    """The modalities whose readers are not the other's."""
    skewed: bool
    """Whether the posterior interval is a `BoundedDifference`."""


@partial(jax.jit, static_argnames="analysis")
def success(
    draws: Draws,
    weights: Float[Array, "design term 21"],
    shapes: Float[Array, "design field"],
    luck: Float[Array, "5 design draw"],
    analysis: Analysis,
) -> Float[Array, "design draw"]:
    """A mean square's luck is its ratio to its expectation.

    The rows of `luck` are that of the readers within groups, that of the groups, a standard normal
    for the cases' mean square, that of the readers' sums, and a standard normal for the mean level.
    """
    terms = Terms(*jnp.einsum("dtc,cn->tdn", weights, draws.components, precision="highest") + TINY)
    shape, critical = Shape(*shapes.T[..., None]), draws.critical
    study = _observe(terms, shape, luck)
    if analysis.fixed == "readers":
        distance = critical.normal * rules.known_readers(study)
        distance *= jnp.sqrt(shape.inflation) if analysis.rule == "posterior" else 1
    elif analysis.rule == "posterior":
        distance = rules.posterior(
            study,
            critical,
            shape.inflation,
            draws.prior_scales,
            analysis.independent,
            repeated_share(draws.levels),
        )
    else:
        distance = rules.hillis(study, critical, analysis.fixed == "cases")

    # Near a bound a modality varies less. That skews the difference, and gives the studies that
    # see a small one a small variance too, which is worth several points of power at an AUC of 0.9.
    variance = (terms.reader + terms.personal) / shape.readers
    variance += shape.imbalance * terms.case / shape.groups
    sd, tilt = jnp.sqrt(variance), terms.asymmetry / variance
    shares = (1 + tilt) / 2, (1 - tilt) / 2
    third = draws.curvatures[0] * shares[0] ** 2 - draws.curvatures[1] * shares[1] ** 2
    skew = jnp.clip(sd * third, -1, 1)
    if analysis.skewed:
        shift = distance - draws.lead
        seen = draws.levels[0] + shares[0] * shift, draws.levels[1] - shares[1] * shift
        distance = _bounded(distance, seen, terms, shape, study, draws)

    # For the same reason, a study whose readers and cases happen to do well varies less overall.
    of_sum = (terms.sum_reader + terms.sum_personal) / shape.readers + terms.sum_case / shape.groups
    level_sd = jnp.sqrt(jnp.maximum(of_sum - tilt**2 * variance, 0)) / 2
    wobble = jnp.minimum(jnp.abs(draws.curvatures.mean(axis=0)) / 3 * level_sd, _MOST_WOBBLE)
    lead = draws.lead * jnp.exp(wobble * (luck[4] + wobble))

    # Solve  lead + sd (z + skew (z^2 - 1) / 6) = distance (1 + coupling skew z / 2)  for z.
    gap = (distance - lead) / sd
    stretch = jnp.exp(_COUPLING * skew * jnp.minimum(distance / sd, 4) / 2)
    first = jnp.clip(gap * stretch, -2, 2)
    return rules.normal_cdf((skew * (first**2 - 1) / 6 - gap) * stretch)


def _observe(terms: Terms, shape: Shape, luck: Float[Array, "5 design draw"]) -> rules.Observed:
    # Wilson and Hilferty's chi-square, for the mean square of the reader-averaged influence.
    spread, noise = 2 * shape.inverse_case_df / 9, terms.personal / shape.readers
    case_luck = jnp.maximum(1 - spread + luck[2] * jnp.sqrt(spread), 0) ** 3
    case_term = (shape.imbalance * terms.case + terms.counted_twice) / shape.groups
    group_effect = shape.readers / shape.groups * terms.grouped
    return rules.Observed(
        readers=shape.readers,
        within_df=shape.within_df,
        between_df=shape.between_df,
        within=(terms.reader + terms.personal) * luck[0],
        between=(terms.reader + terms.personal + group_effect) * luck[1],
        personal=terms.personal,
        group_effect=group_effect,
        case_term=(case_term + noise) * case_luck - noise,
        sum_within=(terms.sum_reader + terms.sum_personal) * luck[3],
        sum_personal=terms.sum_personal,
    )


def _bounded(
    distance: Field,
    levels: tuple[Field, Field],
    terms: Terms,
    shape: Shape,
    study: rules.Observed,
    draws: Draws,
) -> Field:
    """The summary model bends the interval of a difference by those of the two modalities."""
    variance = (distance / draws.critical.normal) ** 2
    by_reader = jnp.maximum(study.sum_within, study.within) / shape.readers
    by_case = shape.inflation * terms.sum_case / shape.groups
    own = (variance + by_reader + by_case) / 4
    # The joint model gives both modalities one reader variance, but each its own case variance.
    levels = jnp.clip(levels[0], 0, 1), jnp.clip(levels[1], 0, 1)
    first, second = (level * (1 - level) + shape.edge for level in levels)

    def lean(exponent: Array | float) -> Field:
        return jnp.tanh(exponent * jnp.log(first / second) / 2)

    of_cases = (terms.case / shape.groups + by_case) / 4
    of_cases += (terms.personal + terms.sum_personal) / shape.readers / 4
    tilt = jnp.minimum(of_cases, own) * lean(draws.exponent)
    tilt += (draws.has_readers[0] - draws.has_readers[1]) * (by_reader - terms.personal) / 2
    reach = 0.49 * jnp.sqrt(variance * (by_reader + by_case))
    tilt = jnp.clip(tilt, -reach, reach)
    correlation = (own - variance / 2) / jnp.sqrt((own + tilt) * (own - tilt))
    # The two single intervals then take their own readers' variance as well.
    tilt += jnp.maximum(own - of_cases, 0) * lean(SMOOTH) * draws.has_readers.min()
    tilt = jnp.clip(tilt, -0.99 * own, 0.99 * own)
    unseen = shape.unseen * (1 - 1 / shape.readers)

    def carried(distance: Array, edge: Array, unseen: Array, rho: Array, *moments: Array) -> Array:
        means = moments[0] - moments[1], *moments[:2]
        difference, *singles = (
            Linear(jnp.ones(1, distance.dtype), mean[None], jnp.sqrt(square)[None])
            for mean, square in zip(means, moments[2:], strict=True)
        )
        test, reference = (
            Bounded(single, edge, unseen * has_readers)
            for single, has_readers in zip(singles, draws.has_readers, strict=True)
        )
        marginal = BoundedDifference(difference, test, reference, rho)
        return marginal.mean - marginal.carry(difference.mean - distance)

    squares = variance, own + tilt, own - tilt
    return jnp.vectorize(carried)(distance, shape.edge, unseen, correlation, *levels, *squares)
