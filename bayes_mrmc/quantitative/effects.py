"""Random effects in forms that a sampler crosses quickly, whether their SD is large or nil."""

import jax.numpy as jnp
import numpy as np
import numpyro
import numpyro.distributions as dist
from jax.scipy.special import ndtr
from jaxtyping import Array, ArrayLike, Float
from scipy.linalg import helmert

from bayes_mrmc.models.device_forms import product
from bayes_mrmc.quantitative.packing import Groups, Shared

type ByMember = Float[Array, " member"]


def free(name: str, size: int) -> Array:
    """Coordinates whose prior is stated after they have been moved and scaled."""
    return numpyro.sample(name, dist.ImproperUniform(dist.constraints.real, (), (size,)))


def signed_sd(name: str, scale: ArrayLike = 1.0, present: bool = True) -> Array:
    """A half-normal SD with a sign, so that near zero it meets no wall and no funnel."""
    return scale * numpyro.sample(f"{name}_sd", dist.Normal()) if present else jnp.zeros(())


def contrasts(name: str, size: int) -> Float[Array, " size"]:
    """Standard normals less their mean, which if sampled would lay a ridge across the axes."""
    if size == 1:
        return jnp.zeros(1)
    return from_contrasts(numpyro.sample(name, dist.Normal().expand((size - 1,))))


def from_contrasts(coordinates: Float[Array, " contrast"]) -> Float[Array, " size"]:
    """The values that sum to zero and have these Helmert coordinates."""
    return product(coordinates[None], helmert(len(coordinates) + 1).astype(np.float32))[0]


def split_sd(name: str) -> tuple[Array, Array]:
    """Two independent standard half-normals, in polar coordinates.

    The data fix the sum of a term's variance and its interaction's far better than the split.
    """
    log_radius = free(f"{name}_radius", 1)[0]
    radius = jnp.exp(log_radius)
    numpyro.factor(f"{name}_radius_prior", 2 * log_radius - radius**2 / 2)
    angle = jnp.pi / 2 * ndtr(numpyro.sample(f"{name}_angle", dist.Normal()))
    return radius * jnp.cos(angle), radius * jnp.sin(angle)


def standard(
    name: str,
    sd: ArrayLike,
    estimate: ArrayLike,
    precision: ArrayLike,
    peers: Groups,
    present: ArrayLike = 1.0,
) -> ByMember:
    """Standard normal variables, to be multiplied by `sd`.

    The sampler's coordinates would be standard normal given a rough `estimate` of this `precision`,
    which blends the centred and non-centred forms. The estimates of `peers` share an unknown
    offset, as another term can take it up. Where only a share of them is `present` here, the rest
    help to fix it. The change of variables is exact, whatever the estimate.
    """
    coordinates = free(name, jnp.size(estimate))
    tightness = jnp.sqrt(1 + sd**2 * precision)
    pull, weight = sd * precision / tightness, precision / tightness**2
    terms = weight, pull**2, weight * estimate, pull * coordinates
    weights, pulls, estimates, moves = peers.totals(*terms)
    # These are the offset's precision with the effects unknown, and with them known.
    loose = weights / present + 1e-6
    tight = loose + pulls
    offset, swing = estimates / loose, moves / (loose + jnp.sqrt(loose * tight))
    effects = (coordinates + pull * (estimate + peers.spread(swing - offset))) / tightness
    jacobian = jnp.log(tight / loose).sum() / 2 - jnp.log(tightness).sum()
    numpyro.factor(f"{name}_prior", jacobian - jnp.sum(effects**2) / 2)
    return jnp.asarray(effects)


def nested(
    name: str,
    parents: Shared | None,
    sds: tuple[ArrayLike, ArrayLike],
    estimate: ArrayLike,
    variance: ArrayLike,
    loading: ByMember,
    peers: Groups,
) -> ByMember:
    """Each member's `loading` times the sum of its parent's effect and its own.

    Where a parent has one member, one effect stands for both. Sampled apart, they would tie the
    split of the variance to coordinates that the data say nothing about.
    """
    (parent_sd, own_sd), effects = sds, jnp.zeros_like(loading)
    # An SD that stands alone keeps its sign.
    sd = jnp.where(own_sd, jnp.hypot(parent_sd, own_sd), parent_sd)
    if parents is not None:
        groups, weight = parents.groups, loading / (variance + (loading * own_sd) ** 2)
        precision, pooled = groups.totals(
            parents.pick(weight * loading), parents.pick(weight * estimate)
        )
        pooled /= precision + 1e-6
        shared = standard(name, parent_sd, pooled, precision, parents.peers, parents.present)
        effects = loading * parent_sd * parents.put_back(groups.spread(shared))
        sd = jnp.where(parents.places.size, own_sd, sd)
    sd, left = loading * sd, estimate - effects
    return effects + sd * standard(f"modality_{name}", sd, left, 1 / variance, peers)


def collapse(
    name: str, groups: Groups, value: ByMember, variance: ByMember, loading: ArrayLike = 1.0
) -> tuple[Float[Array, " group"], Float[Array, " group"]]:
    """Score how independent normal members differ; return each group's mean and its variance.

    Adding the variance of an effect that a group shares then integrates that effect out. Each
    member holds `loading` times that effect.
    """
    precision = groups.total(loading**2 / variance)
    mean = groups.total(loading * value / variance) / precision
    misfit = jnp.sum((value - loading * groups.spread(mean)) ** 2 / variance + jnp.log(variance))
    numpyro.factor(name, -(misfit + jnp.log(precision).sum()) / 2)
    return mean, 1 / precision
