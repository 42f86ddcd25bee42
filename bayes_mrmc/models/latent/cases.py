"""The latent model's case and cluster effects."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import numpyro
import numpyro.distributions as dist
from jaxtyping import Array, Float

from bayes_mrmc.models.device_forms import look_up, product
from bayes_mrmc.models.latent.packing import OF_READERS, CaseBlock, Packed, effect_layout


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
    """Of the case variance and of the modality x case variance."""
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
        alike, apart = (
            jnp.sqrt((1 + correlation) / 2) * alike,
            jnp.sqrt((1 - correlation) / 2) * apart,
        )
        return jnp.stack([alike - apart, alike + apart], axis=-1)

    return ClusterEffects(
        shares,
        effects("cluster", readings.clusters),
        effects("modality_cluster", readings.modality_clusters),
    )


class CaseEffects(NamedTuple):
    """Of one block."""

    shared: Float[Array, " reading"]
    """What a reading shares with others, in SDs of the rest."""
    precision: Float[Array, "modality truth"]
    """1 over that SD."""
    totals: Float[Array, "modality_slot truth"]
    """The cases' own effects, in latent units, summed over `slots` readings."""
    slots: Float[Array, " truth"]


def case_effects(
    number: int,
    block: CaseBlock,
    paired: bool,
    shares: Float[Array, "truth 4"],
    noise: Float[Array, "modality truth"],
    clusters: ClusterEffects | None,
) -> CaseEffects:
    rows, columns, cases = jnp.shape(block.cell)
    incidence, pooling, rest = effect_layout(rows, columns, paired)
    within = shares if clusters is None else shares * jnp.append(1 - clusters.shares, np.ones(2))
    variances = within * jnp.where(OF_READERS, noise[..., None] ** 2, 1)
    precision = jax.lax.rsqrt(jnp.sum(variances * rest, axis=-1))
    member = jnp.asarray(block.positive) == np.arange(2)[:, None]
    count = member.sum(axis=1, dtype=shares.dtype)
    # Broadcasts are products here, since their gradients are sums that XLA's CPU code does slowly.
    to_slots = np.eye(rows).repeat(columns, axis=0)

    def of_rows(values: Float[Array, "modality truth"]) -> Float[Array, "modality_slot case"]:
        return look_up(values.ravel(), block.kind)

    common, own = jnp.zeros((rows, cases)), jnp.zeros((rows * columns, cases))
    totals = jnp.zeros((rows, 2))
    if len(pooling):
        # Each class's mean is swapped for a parameter of its own. The effects stay independent
        # standard normals, and `mean_effect` can see the mean.
        free = normal(f"case_{number}", len(pooling), cases)
        mean = normal(f"mean_{number}", len(pooling), 2)
        unit = member * jax.lax.rsqrt(jnp.maximum(count, 1))[:, None]
        effects = free + product(mean - product(free, unit.T), unit)
        sd = jnp.sqrt(jnp.sum(within * pooling[:, None], axis=-1))
        effects *= jnp.where(block.positive, sd[:, 1:], sd[:, :1])
        totals = product(to_slots.T @ incidence, sd * mean * jnp.sqrt(count))
        first = int(pooling[:, ~OF_READERS].any(axis=1).sum())
        of_cases, of_readers = jnp.split(effects, [first])
        common = product(incidence[::columns, :first], of_cases)
        own = product(incidence[:, first:], of_readers)
        own *= product(to_slots, of_rows(noise * precision))
    if clusters is not None:
        sd = jnp.sqrt(shares[:, :2] * clusters.shares)
        truth = jnp.asarray(block.positive, int)
        for of_clusters, index in (
            (sd[:, 0] * clusters.case, block.cluster),
            (sd[:, 1] * clusters.modality_case, block.modality_cluster),
        ):
            common += look_up(of_clusters.ravel(), 2 * jnp.asarray(index) + truth)
    shared = own + product(to_slots, common * of_rows(precision))
    return CaseEffects(shared.ravel(), precision, totals, columns * count)


def mean_effect(blocks: Sequence[CaseEffects], modalities: int) -> Float[Array, "modality truth"]:
    """About how far this study's cases lie from their population's mean.

    It only steers the sampler's coordinates, so an approximation leaves the posterior as it is.
    """
    totals = sum(
        each.totals if len(each.totals) == modalities else each.totals.mean(axis=0)
        for each in blocks
    )
    return jnp.broadcast_to(totals / sum(each.slots for each in blocks), (modalities, 2))
