"""The latent model's case and cluster effects."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import numpyro
import numpyro.distributions as dist
from jaxtyping import Array, ArrayLike, Float

from bayes_mrmc import runtime
from bayes_mrmc.models.device_forms import look_up, product, together
from bayes_mrmc.models.latent.packing import OF_READERS, CaseBlock, Packed, effect_layout

MANY_READERS = 30
"""From this many readers of a case, the readings pin down its effects in units of the residual.

The cases' variance is still known only from their number. To change it, the sampler would have to
move all effects and cutpoints together, along a ridge that grows with the readers. So effects are
then sampled in about their posterior SDs, and curves in the SD of the study's own cases. With few
readers those coordinates gain nothing, and more trajectories diverge.
"""
INFORMATION = 0.5
"""A category tells about this share of what the latent score would."""
FEW_SLOTS = 2000
"""In a larger block, repeating work for each slot costs a GPU traffic, and saves little."""

type ByTruth = Float[Array, "modality truth"]


def normal(name: str, *shape: int) -> Array:
    return numpyro.sample(f"z_{name}", dist.Normal(), sample_shape=shape)


class SymmetricBeta(dist.Distribution):
    """Beta(a, a) less its normalising constant, which is slow to compile and of no use here."""

    support = dist.constraints.unit_interval

    def __init__(self, concentration: Array) -> None:
        self.concentration = concentration
        super().__init__(batch_shape=jnp.shape(concentration))

    def sample(self, key: Array, sample_shape: tuple[int, ...] = ()) -> Array:
        return dist.Beta(self.concentration, self.concentration).sample(key, sample_shape)

    def log_prob(self, value: Array) -> Array:
        return (self.concentration - 1) * jnp.log(value * (1 - value))


class ClusterEffects(NamedTuple):
    shares: Float[Array, " 2"]
    """The clusters' shares of the case variance and of the modality x case variance."""
    case: Float[Array, "cluster truth"]
    modality_case: Float[Array, "modality_cluster truth"]


def cluster_effects(readings: Packed, prior: Mapping[str, Any]) -> ClusterEffects:
    """A patient's positives and negatives share effects, to a degree that is estimated.

    A correlation of 1 moves all of a patient's scores alike; -1 makes them all easier or harder.
    """
    concentration = jnp.full(2, prior["cluster_concentration"])
    shares = numpyro.sample("cluster_shares", SymmetricBeta(concentration))
    correlation = numpyro.sample("cluster_correlation", dist.Uniform(-1.0, 1.0))

    def effects(name: str, count: int) -> Array:
        alike, apart = normal(name, 2, count)
        alike *= jnp.sqrt((1 + correlation) / 2)
        apart *= jnp.sqrt((1 - correlation) / 2)
        return jnp.stack([alike - apart, alike + apart], axis=-1)

    case = effects("cluster", readings.clusters)
    return ClusterEffects(shares, case, effects("modality_cluster", readings.modality_clusters))


class CaseEffects(NamedTuple):
    """The case and cluster effects of one block of readings."""

    shared: Float[Array, "slot case"]
    """What a reading shares with others, in SDs of the rest."""
    precision: ByTruth
    """The reciprocal of that SD."""
    sums: Float[Array, "modality_slot truth"]
    """The effects, averaged over readers and summed over the cases of a class."""
    excess: Float[Array, "modality_slot truth"] | None
    """With many readers, the sum of squares of what they share, less its expectation."""
    cases: Float[Array, " truth"]


def case_effects(
    number: int,
    block: CaseBlock,
    paired: bool,
    shares: Float[Array, "truth 4"],
    noise: ByTruth,
    clusters: ClusterEffects | None,
) -> CaseEffects:
    rows, columns, cases = jnp.shape(block.cell)
    incidence, pooling, rest = effect_layout(rows, columns, paired)
    within = shares if clusters is None else shares * jnp.append(1 - clusters.shares, np.ones(2))
    variances = within * jnp.where(OF_READERS, noise[..., None] ** 2, 1)
    precision = jax.lax.rsqrt(jnp.sum(variances * rest, axis=-1))
    member = (jnp.asarray(block.positive) == np.arange(2)[:, None]).astype(shares.dtype)
    count, many = member.sum(axis=1), columns >= MANY_READERS
    # Broadcasts are products here, since their gradients are sums that XLA's CPU code does slowly.
    to_slots = np.eye(rows).repeat(columns, axis=0)
    # What a row's slots share is found once, unless doing so for each saves a GPU two kernels.
    by_row = runtime.for_cpu() or many or clusters is not None or jnp.size(block.cell) > FEW_SLOTS

    def in_slots(values: Array) -> Array:
        return product(to_slots, values) if by_row else values

    kind = block.kind if by_row else jnp.repeat(block.kind, columns, axis=0)
    of_readers, of_cases = (look_up(x.ravel(), kind) for x in (noise * precision, precision))
    of_case, own = jnp.zeros(jnp.shape(kind)), jnp.zeros((rows * columns, cases))
    sums, excess = jnp.zeros((rows, 2)), None
    if len(pooling):
        sd = jnp.sqrt(jnp.sum(within * pooling[:, None], axis=-1))
        if many:
            stretch = jnp.sqrt(1 + INFORMATION * sd**2 / jnp.sum(within * rest, axis=-1))
            scale = 1 + product(stretch - 1, member - _leading(member))
            z = numpyro.sample(f"z_case_{number}", dist.Normal(0.0, scale)) / scale
        else:
            z = normal(f"case_{number}", len(pooling), cases)
        effects = _reflect(z, member) * product(sd, member)
        if runtime.for_cpu():
            by_class = product(effects, member.T)
        else:  # The reflection is symmetric, so these sums share a kernel with its own.
            by_class = product(z, _reflect(member, member).T) * sd
        sums = product(to_slots.T @ incidence / columns, by_class)
        common = pooling[:, ~OF_READERS].any(axis=1)
        of_case = product(incidence[:: columns if by_row else 1] * common, effects)
        if many and not common.all():
            # These contrasts serve as well as those of `incidence`, whose cost is quadratic.
            by_reader = _reflect(effects[common.sum() :].T, np.ones((1, columns))).T / rows**0.5
            own = jnp.concatenate([by_reader] * rows) * in_slots(of_readers)
        elif not common.all():
            own = product(incidence * ~common, effects) * in_slots(of_readers)
    if clusters is not None:
        sd = jnp.sqrt(shares[:, :2] * clusters.shares)
        truth = jnp.asarray(block.positive, int)
        for of_clusters, index in (
            (sd[:, 0] * clusters.case, block.cluster),
            (sd[:, 1] * clusters.modality_case, block.modality_cluster),
        ):
            of_case += look_up(of_clusters.ravel(), 2 * jnp.asarray(index) + truth)
    shared = own + in_slots(of_case * of_cases)
    if many:
        variance = jnp.sum((shares - within * rest) * ~OF_READERS, axis=-1)
        excess = product(of_case**2, member.T) - count * variance
        excess -= product(of_case, member.T) ** 2 / jnp.maximum(count, 1)
    return CaseEffects(shared, precision, sums, excess, count)


def _leading(member: Float[ArrayLike, "group item"]) -> Float[Array, "group item"]:
    """An indicator of the first member of each group."""
    return (jnp.cumsum(member, axis=1) == 1) * jnp.asarray(member)


def _reflect(
    z: Float[Array, "effect item"], member: Float[ArrayLike, "group item"]
) -> Float[Array, "effect item"]:
    """Householder's reflection, by which a group's leading coordinate sets the group's mean.

    Independent standard normals stay so, and the other coordinates are contrasts.
    """
    root = jax.lax.rsqrt(jnp.maximum(jnp.sum(member, axis=1, keepdims=True), 1))
    mirror = (_leading(member) + member * root) * jax.lax.rsqrt(1 + root)
    return product(product(z, mirror.T), mirror) - z


def sample_moments(blocks: Sequence[CaseEffects], total_sd: ByTruth) -> tuple[ByTruth, ByTruth]:
    """About the mean and SD of this study's latent scores, where the population's are 0 and 1.

    They only steer the sampler's coordinates, so an approximation leaves the posterior as it is.
    """
    cases = sum(each.cases for each in blocks)

    def average(parts: Iterable[Array]) -> Any:
        return sum(x if len(x) == len(total_sd) else x.mean(axis=0) for x in parts) / cases

    mean = together(average(each.sums for each in blocks) / total_sd)
    excess = [each.excess for each in blocks if each.excess is not None]
    return mean, jnp.sqrt(1 + average(excess) / total_sd**2) if excess else jnp.ones_like(mean)
