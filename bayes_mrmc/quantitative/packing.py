"""A study as the model's index arrays, whose sizes grow with the readings alone.

The `estimate` fields only steer the sampler. They do not change the posterior.
"""

from dataclasses import asdict
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Float, Int

from bayes_mrmc import runtime
from bayes_mrmc.models.device_forms import look_up, repeatable_sums
from bayes_mrmc.quantitative.anova import Codes, centred, combine, group_mean, reader_effects
from bayes_mrmc.quantitative.pairs import Panel
from bayes_mrmc.quantitative.parameters import QuantitativePriors
from bayes_mrmc.quantitative.spread import Scale


class Groups(NamedTuple):
    """The members of each group."""

    of: Int[Any, " member"]
    size: Float[Any, " group"]

    def spread(self, values: Float[ArrayLike, " group"]) -> Float[Array, " member"]:
        """Give each member its group's value."""
        return look_up(jnp.asarray(values), self.of)

    def total(self, values: Float[ArrayLike, " member"]) -> Float[Array, " group"]:
        """Sum over each group's members. Those that point past the last group are left out."""
        if runtime.for_cpu():
            return jax.ops.segment_sum(jnp.asarray(values), self.of, jnp.size(self.size))
        return _repeatable_total(jnp.asarray(values), self)

    def totals(self, *terms: Float[ArrayLike, " member"]) -> list[Float[Array, " group"]]:
        """The total of each term, in one kernel."""
        starts = jnp.size(self.size) * np.arange(len(terms), dtype=np.int32)
        tiled = Groups(jnp.ravel(starts[:, None] + self.of), jnp.tile(self.size, len(terms)))
        return jnp.split(tiled.total(jnp.concatenate(terms)), len(terms))


@jax.custom_vjp
def _repeatable_total(values: Float[Array, " member"], groups: Groups) -> Float[Array, " group"]:
    """Each group has a bound of its own, since their values can differ by many powers of ten."""
    count = jnp.size(groups.size)
    bound = jnp.maximum(jax.ops.segment_max(abs(values), groups.of, count), 0) * groups.size
    add = partial(jax.ops.segment_sum, segment_ids=groups.of, num_segments=count)
    return repeatable_sums(add, values, bound, lambda unit: _of_members(unit, groups, 1))


def _of_members(values: Array, groups: Groups, otherwise: int) -> Array:
    return values.at[groups.of].get(mode="fill", fill_value=otherwise)


_repeatable_total.defvjp(
    lambda values, groups: (_repeatable_total(values, groups), groups),
    lambda groups, slopes: (_of_members(slopes, groups, 0), None),
)


class Shared(NamedTuple):
    """The groups that have several members."""

    places: Groups
    """Each of their members' place among all members. The place of one alone has size zero."""
    groups: Groups
    peers: Groups
    present: Float[Any, " peer"]
    """The share of the groups in each set of peers that are here, having several members."""
    partner: Int[Any, " member"]
    """The other member of a group of two. In a larger group, the member itself."""

    def pick(self, values: Float[ArrayLike, " place"]) -> Float[Array, " member"]:
        """Leave out the values of those that are alone."""
        return jnp.asarray(values) if self._complete else self.places.spread(values)

    def put_back(self, values: Float[Array, " member"]) -> Float[Array, " place"]:
        """Those that are alone get zero."""
        return values if self._complete else self.places.total(values)

    @property
    def _complete(self) -> bool:
        return jnp.size(self.places.of) == jnp.size(self.places.size)


class ReaderCells(NamedTuple):
    """A cell is a reader in a modality."""

    modality: Groups
    reader: Shared | None
    share: Float[Any, " cell"]
    """This is the cell's share of its modality's rows."""
    estimate: Float[Any, " cell"]
    noise_estimate: Float[Any, " cell"]


class ClusterGroups(NamedTuple):
    """A block is a cell's rows in one cluster; a visit a reader's; a showing a modality's."""

    of_case: Groups
    block_of_row: Groups
    cell_of_block: Groups
    visit_of_block: Shared | None
    showing_of_block: Groups
    cluster_of_showing: Groups
    modality_of_showing: Int[Any, " showing"]
    cases_of_showing: Float[Any, " showing"]
    rows_of_showing: Float[Any, " showing"]
    block_estimate: Float[Any, " block"]
    showing_estimate: Float[Any, " showing"]
    showing_level: Float[Any, " showing"]


class Data(NamedTuple):
    """A row is a reader's mean score of a case in a modality; a view is a case in a modality.

    Scores are on the model's scale, in units of the disagreement.
    """

    score: Float[Any, " row"]
    """Its case's mean is taken off, which keeps float32 precise when cases dwarf the noise."""
    case_mean: Float[Any, " case"]
    view_estimate: Float[Any, " row"]
    mean_estimate: Float[Any, " modality"]
    human: Float[Any, " modality"]
    cell_of_row: Groups
    view_of_row: Groups
    case_of_view: Groups
    modality_of_view: Int[Any, " view"]
    cells: ReaderCells
    several: Float[Any, ""] | None
    """It is None unless readers used several modalities."""
    clusters: ClusterGroups | None
    recurrences: Shared | None
    """The rows of a reader on a case in several modalities. Its peers are those of the case."""
    replicates: tuple[Float[Any, " row"], Float[Any, " cell"], Float[Any, " cell"]] | None
    """The readings of each row, and each cell's sum of squares within rows, with its df."""
    total: Float[Any, ""]
    priors: dict[str, Float[Any, ""]]


def pack(panel: Panel, scale: Scale, priors: QuantitativePriors) -> Data:
    study, first = panel.study, panel.repeat == 0
    z, row = scale.forward(study.score) / scale.disagreement, np.cumsum(first) - 1
    score = group_mean(z, row)
    modality, reader, case = study.modality[first], study.reader[first], study.case[first]
    cell, view = combine(modality, reader), combine(modality, case)
    modality_of_cell = _parent(cell, modality)

    effect = reader_effects(score, case, cell)
    case_estimate = group_mean(score - effect[cell], case)
    mean_estimate = group_mean(effect[cell], modality)
    within_case = score - effect[cell] - case_estimate[case]
    view_estimate = group_mean(within_case, view)
    residual = within_case - view_estimate[view]
    freedom = 1 - 1 / np.bincount(view)[view]
    alone = ~panel.human[modality]
    squares = np.bincount(cell, np.where(alone, within_case, residual) ** 2)
    typical = np.mean(within_case**2) + 1e-6
    noise = np.sqrt((squares + typical) / (np.bincount(cell, freedom + alone) + 1))

    level = (case_estimate - case_estimate.mean())[case]
    share = np.bincount(cell) / np.bincount(modality)[modality_of_cell]
    bias = effect - mean_estimate[modality_of_cell]
    reader_of_cell = _shared(_parent(cell, reader), 0 * modality_of_cell)
    within_rows = np.bincount(cell[row], (z - score[row]) ** 2), np.bincount(cell[row], ~first)
    data = Data(
        score=centred(score, case),
        case_mean=group_mean(score, case),
        view_estimate=centred(score, case) - residual - effect[cell] + mean_estimate[modality],
        mean_estimate=mean_estimate + case_estimate.mean(),
        human=panel.human.astype(float),
        cell_of_row=_groups(cell),
        view_of_row=_groups(view),
        case_of_view=_nest(view, case),
        modality_of_view=_parent(view, modality),
        cells=ReaderCells(_nest(cell, modality), reader_of_cell, share, bias, noise),
        several=np.ones(()) if panel.human.sum() > 1 else None,
        clusters=_clusters(panel, level, within_case, residual) if panel.clustered else None,
        recurrences=_shared(combine(reader, case), case),
        replicates=None if first.all() else (_groups(row).size, *within_rows),
        total=np.array(scale.total / scale.disagreement),
        priors={name: np.array(float(value)) for name, value in asdict(priors).items()},
    )
    return jax.tree.map(lambda x: x.astype(np.float32 if x.dtype.kind == "f" else np.int32), data)


def _clusters(
    panel: Panel, level: np.ndarray, within_case: np.ndarray, residual: np.ndarray
) -> ClusterGroups:
    study, first = panel.study, panel.repeat == 0
    assert study.cluster is not None
    modality, reader, case = study.modality[first], study.reader[first], study.case[first]
    cluster = study.cluster[case]
    block = combine(modality, reader, cluster)
    visit, showing = combine(reader, cluster), combine(modality, cluster)
    return ClusterGroups(
        of_case=_groups(study.cluster),
        block_of_row=_groups(block),
        cell_of_block=_nest(block, combine(modality, reader)),
        visit_of_block=_shared(_parent(block, visit), _parent(block, cluster)),
        showing_of_block=_nest(block, showing),
        cluster_of_showing=_nest(showing, cluster),
        modality_of_showing=_parent(showing, modality),
        cases_of_showing=np.bincount(_parent(combine(modality, case), showing)).astype(float),
        rows_of_showing=np.bincount(showing).astype(float),
        block_estimate=group_mean(residual, block),
        showing_estimate=group_mean(within_case, showing),
        showing_level=group_mean(level, showing),
    )


def _shared(group: Codes, peer: Codes) -> Shared | None:
    """It is None if every member is alone."""
    several = np.bincount(group)[group] > 1
    if not several.any():
        return None
    places, sizes = np.flatnonzero(several), _nest(group, peer).size
    groups, (used, peer) = _groups(combine(group[places])), np.unique_inverse(peer[places])
    peers, member = _nest(groups.of, peer), np.arange(len(places))
    other = np.bincount(groups.of, member).astype(int)[groups.of] - member
    return Shared(
        places=Groups(places, several.astype(float)),
        groups=groups,
        peers=peers,
        present=peers.size / sizes[used],
        partner=np.where(groups.size[groups.of] == 2, other, member),
    )


def _groups(codes: Codes) -> Groups:
    return Groups(codes, np.bincount(codes).astype(float))


def _nest(child: Codes, parent: Codes) -> Groups:
    return _groups(_parent(child, parent))


def _parent(child: Codes, parent: Codes) -> Int[np.ndarray, " level"]:
    """The level of `parent` in which each level of `child` lies."""
    found = np.zeros(child.max() + 1, int)
    found[child] = parent
    return found
