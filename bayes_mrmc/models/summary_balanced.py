"""The summary model's quadrature in closed form, for designs made of fully crossed groups.

Within such a group readers are exchangeable. Their deviations from the group's means are then
independent of those means, and each has a modality x modality covariance, so the likelihood at a
node is a few scalar operations. Crossed, split-plot and unpaired designs all have this form,
whether or not their groups are equal. Nodes and priors are those of `summary.quadrature`.
"""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, Int
from scipy import sparse

from bayes_mrmc.models.summary.covariance import Pooled
from bayes_mrmc.models.summary.layout import Layout
from bayes_mrmc.models.summary.quadrature import Mixture, Nodes, make_grid

MOST_MODALITIES = 4
"""The algebra is unrolled, and compiles in a time that grows with the cube of this."""

type Small = dict[tuple[int, int], Any]
"""A modality x modality matrix, an array for each entry."""


class Groups(NamedTuple):
    """Groups of one kind have the same numbers of readers and cases."""

    member: Bool[np.ndarray, "group modality reader"]
    kind: Int[np.ndarray, " group"]
    readers: Int[np.ndarray, "kind modality"]
    overlap: Float[np.ndarray, "kind stratum modality modality"]
    link: Float[np.ndarray, "modality modality"]
    """1 where two modalities have the same readers."""

    @property
    def contrasts_ignore_readers(self) -> bool:
        """Whether the posterior of a contrast is the same at every reader SD."""
        return len(self.readers) == 1 and bool(self.link.all())


def find_groups(layout: Layout, used: Bool[np.ndarray, "modality reader"]) -> Groups | None:
    """None where the design has no such form. `used` marks the layout's cells."""
    modality, reader = np.nonzero(used)
    modalities, per_reader = len(used), set(used.sum(axis=0)) - {0}
    if modalities > MOST_MODALITIES or per_reader not in ({1}, {modalities}):
        return None
    if not layout.reader.any(axis=1).all():
        return None
    part = sparse.csgraph.connected_components(layout.overlap.sum(axis=0) > 0)[1]
    group = np.concatenate([np.unique_inverse(part[modality == m])[1] for m in range(modalities)])
    member = np.zeros((group.max() + 1, *used.shape), bool)
    member[group, modality, reader] = True
    link = np.eye(modalities) if per_reader == {1} else np.ones((modalities, modalities))
    if not member.any(axis=2).all() or (link.all() and (member != member[:, :1]).any()):
        return None

    overlap = np.zeros((len(member), len(layout.overlap), modalities, modalities))
    same = group[:, None] == group
    i, j = np.nonzero(same)
    overlap[group[i], :, modality[i], modality[j]] = layout.overlap[:, i, j].T
    rebuilt = overlap[group[:, None], :, modality[:, None], modality] * same[..., None]
    if not np.array_equal(rebuilt, np.moveaxis(layout.overlap, 0, -1)):
        return None
    readers = member.sum(axis=2)
    features = np.column_stack([readers, overlap.reshape(len(member), -1)])
    _, first, kind = np.unique(features, axis=0, return_index=True, return_inverse=True)
    return Groups(member, kind, readers[first], overlap[first], link)


def integrate_groups(
    layout: Layout,
    groups: Groups,
    estimate: Float[Array, "modality reader"],
    pooled: Pooled,
    prior_scale: Float[Array, "2"],
) -> Mixture:
    """What `quadrature.integrate` gives."""
    conditionals = _conditionals(groups, estimate, pooled)
    cells = estimate[groups.member.any(axis=0)]
    grid = make_grid(layout, cells, prior_scale, lambda *sd: conditionals(*sd)[0])
    # Without barriers the compiler would redo what lies before them at every use.
    grid = jax.lax.optimization_barrier(grid)
    weight = grid.weights(jax.lax.optimization_barrier(conditionals(*grid.tried)[0]))
    _, mean, spread = conditionals(*grid.sd)

    def stacked(entries: list[Array]) -> Array:
        return jnp.stack([jnp.broadcast_to(each, weight.shape).ravel() for each in entries], -1)

    covariance = stacked(list(spread.values())).reshape(weight.size, len(mean), len(mean))
    return Mixture(
        weight.ravel(), stacked(mean), covariance, stacked([grid.sd[0, :, None], grid.sd[1]])
    )


def _conditionals(
    groups: Groups, estimate: Float[Array, "modality reader"], pooled: Pooled
) -> Callable[[Nodes, Nodes], tuple[Array, list[Array], Small]]:
    """At each pair of SDs: the log marginal likelihood, and the means' mean and covariance."""
    modalities = range(len(estimate))
    pairs = [(a, b) for a in modalities for b in modalities]
    of_kind = groups.kind == np.arange(len(groups.readers))[:, None]
    repeats = of_kind.sum(axis=1)

    def scatter(deviation: Float[Array, "group modality _"]) -> Array:
        products = (deviation[:, :, None] * deviation[:, None]).sum(axis=-1)
        return (of_kind[..., None, None] * products).sum(axis=1)

    group_mean = (estimate * groups.member).sum(axis=-1) / groups.readers[groups.kind]
    kind_mean = (of_kind[..., None] * group_mean).sum(axis=1) / repeats[:, None]
    summaries = (
        kind_mean,
        scatter((estimate - group_mean[..., None]) * groups.member),
        scatter((group_mean - kind_mean[groups.kind])[..., None]),
        (groups.overlap * pooled.common).sum(axis=1),
        (groups.overlap * pooled.personal).sum(axis=1) * groups.link,
    )
    # From here an entry is an array over (kind, reader SD, modality x reader SD).
    means, among_readers, among_groups, common, personal = (
        jnp.moveaxis(each, 0, -1)[..., None, None]
        for each in jax.lax.optimization_barrier(summaries)
    )
    readers, times = groups.readers.T[..., None, None], repeats[:, None, None]

    def conditionals(sd_reader: Nodes, sd_interaction: Nodes) -> tuple[Array, list[Array], Small]:
        of_reader = {
            (a, b): personal[a, b]
            + groups.link[a, b] * sd_reader[:, None] ** 2
            + float(a == b) * sd_interaction**2
            for a, b in pairs
        }
        of_mean = {(a, b): of_reader[a, b] / readers[a] + common[a, b] for a, b in pairs}
        precision, pivots = _invert(of_reader)
        deviance: Any = sum(precision[pair] * among_readers[pair] for pair in pairs)
        # Unpaired readers make the matrix diagonal, so each pivot is one modality's.
        deviance += sum(times * (readers[a] - 1) * jnp.log(pivots[a]) for a in modalities)
        if len(groups.member) > 1:
            precision, pivots = _invert(of_mean)
            deviance += sum(precision[pair] * among_groups[pair] for pair in pairs)
            deviance += (times - (len(times) == 1)) * jnp.log(math.prod(pivots))
        if len(times) == 1:
            spread = {pair: of_mean[pair][0] / times[0] for pair in pairs}
            return -deviance[0] / 2, [means[a, 0] for a in modalities], spread

        spread, pivots = _invert({pair: (times * precision[pair]).sum(axis=0) for pair in pairs})
        score: list[Any] = [
            sum(times * precision[a, b] * means[b] for b in modalities) for a in modalities
        ]
        mean: list[Any] = [
            sum(spread[a, b] * score[b].sum(axis=0) for b in modalities) for a in modalities
        ]
        gap = [means[a] - mean[a] for a in modalities]
        deviance += sum(times * precision[a, b] * gap[a] * gap[b] for a, b in pairs)
        return -(deviance.sum(axis=0) + jnp.log(math.prod(pivots))) / 2, mean, spread

    return conditionals


def _invert(matrix: Small) -> tuple[Small, list[Array]]:
    """By Gauss-Jordan elimination; also the pivots, whose product is the determinant."""
    pivots = []
    for k in range(max(matrix)[0] + 1):
        old = matrix
        pivots.append(old[k, k])
        scale = 1 / old[k, k]
        matrix = {(a, b): old[a, b] - old[a, k] * old[k, b] * scale for a, b in old}
        for a, _ in old:
            matrix[a, k], matrix[k, a] = -old[a, k] * scale, old[k, a] * scale
        matrix[k, k] = scale
    return matrix, pivots
