"""Random effects in forms that a sampler crosses quickly, whether their SD is large or nil."""

import jax.numpy as jnp
import numpy as np
import numpyro
import numpyro.distributions as dist
from jax.scipy.special import ndtr
from jaxtyping import Array, ArrayLike, Float
from scipy.linalg import helmert

from bayes_mrmc.models.device_forms import product
from bayes_mrmc.quantitative.packing import Groups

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
    name: str, sd: ArrayLike, estimate: ArrayLike, precision: ArrayLike, peers: Groups | None
) -> ByMember:
    """Standard normal variables, to be multiplied by `sd`.

    The sampler's coordinates are their departures from what a rough `estimate` of this `precision`
    implies, which blends the centred and non-centred forms. The data say little about the mean of
    `peers`, as another term can take it up, so that is left as it is. The change of variables is
    exact, whatever the estimate.
    """
    size = jnp.size(estimate)
    peers = peers or Groups(jnp.zeros(size, int), jnp.full(1, size))
    coordinates = free(name, size)
    tightness = jnp.sqrt(1 + sd**2 * precision)
    effects = (sd * precision * estimate / tightness + coordinates) / tightness
    effects += peers.spread(peers.total(coordinates - effects) / peers.size)
    jacobian = jnp.log(peers.total(tightness) / peers.size).sum() - jnp.log(tightness).sum()
    numpyro.factor(f"{name}_prior", jacobian - jnp.sum(effects**2) / 2)
    return jnp.asarray(effects)


def nested(
    name: str,
    parents: Groups,
    sds: tuple[ArrayLike, ArrayLike | None],
    estimate: ArrayLike,
    variance: ArrayLike,
    loading: ByMember,
    peers: tuple[Groups | None, Groups],
) -> ByMember:
    """Each member's `loading` times its parent's effect plus its own, if the second SD is given."""
    parent_sd, own_sd = sds
    weight = loading / (variance + (0 if own_sd is None else (loading * own_sd) ** 2))
    precision = parents.total(weight * loading)
    pooled = parents.total(weight * estimate) / (precision + 1e-6)
    shared = parent_sd * standard(name, parent_sd, pooled, precision, peers[0])
    effects = loading * parents.spread(shared)
    if own_sd is not None:
        sd, left = loading * own_sd, estimate - effects
        effects += sd * standard(f"modality_{name}", sd, left, 1 / variance, peers[1])
    return effects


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
