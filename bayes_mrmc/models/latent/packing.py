"""Readings laid out so that case effects reach them with no look-up, whatever the design.

A block is an array (modality slot, reader slot, case). Slots are numbered within each case, so a
split-plot or an unpaired study packs as tightly as a crossed one; which reader filled a slot
matters only for the cutpoints, which each reading looks up. Where cases differ too much in how
often they were read, they go into several blocks.
"""

import math
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import jax
import numpy as np
import pandas as pd
from jaxtyping import ArrayLike, Bool, Float, Int
from scipy.linalg import helmert

from bayes_mrmc.arrays import namespace
from bayes_mrmc.models.latent.categories import Categories
from bayes_mrmc.study.study import Study

OF_READERS = np.array([False, False, True, True])
"""Which of the case, modality x case, reader x case and residual terms differ between readers."""
LEAST_FILL = 0.5
"""One block serves while readings fill this share of it. Each further one costs compilation."""
MOST_PADDING = 4
"""A block's readings are listed by curve and class while the list is at most this many times it."""


class ReadingIndex(NamedTuple):
    """Who read what: a study less its scores."""

    modality: Int[np.ndarray, " reading"]
    reader: Int[np.ndarray, " reading"]
    case: Int[np.ndarray, " reading"]
    truth: Bool[np.ndarray, " case"]
    cluster: Int[np.ndarray, " case"] | None


class CaseBlock(NamedTuple):
    cell: Int[ArrayLike, "modality_slot reader_slot case"]
    """The flat index of each reading's lower end in (modality, reader, truth, end), or one past."""
    by_class: Int[ArrayLike, "curve_class place"] | None
    """The flat slots of each (modality, reader, truth). Other slots fill up the shorter rows."""
    kind: Int[ArrayLike, "modality_slot case"]
    """The flat index of each row's readings in (modality, truth)."""
    positive: Bool[ArrayLike, " case"]
    cluster: Int[ArrayLike, " case"] | None
    modality_cluster: Int[ArrayLike, "modality_slot case"] | None
    """It numbers the pairs of modality and cluster that occur."""


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class Packed:
    """A study's blocks. Those of one design and one number of categories can be mapped over."""

    blocks: tuple[CaseBlock, ...]
    used: Int[Any, "*study modality reader"]
    """How many categories each curve has."""
    categories: int = field(metadata={"static": True})
    paired: bool = field(metadata={"static": True})
    """Whether any reader read a case in more than one modality."""
    clusters: int = field(default=0, metadata={"static": True})
    modality_clusters: int = field(default=0, metadata={"static": True})


def pack(readings: Study | ReadingIndex, categories: Categories) -> Packed:
    """The layout follows from who read what, so the categories may be traced."""
    modality, reader, case, truth = (
        readings.modality,
        readings.reader,
        readings.case,
        readings.truth,
    )
    assert truth is not None
    (*classes, most), xp = categories.counts.shape, namespace(categories.category)
    group = np.ravel_multi_index((modality, reader, truth[case].astype(int)), classes)
    group = np.append(group, math.prod(classes))
    cell = (group * (most + 1) + xp.append(categories.category, 0)).astype(np.int32)
    table = pd.DataFrame({"modality": modality, "reader": reader, "case": case})
    paired = bool(table.duplicated(["reader", "case"]).any())
    table["row"] = table.groupby("case").modality.rank(method="dense").astype(int) - 1
    # Unpaired readers share no reader x case effect, so each modality can reuse the slots.
    within = ["case"] if paired else ["case", "modality"]
    table["column"] = table.groupby(within).reader.rank(method="dense").astype(int) - 1

    cluster = None
    if readings.cluster is not None and np.bincount(readings.cluster).max() > 1:
        cluster = readings.cluster.astype(np.int32)
        table["cluster"] = cluster[case]
        table["pair"] = table.groupby(["cluster", "modality"]).ngroup()

    extent = table.groupby("case")[["row", "column"]].transform("max") + 1
    fill = len(table) / (extent.max().prod() * table.case.nunique())
    size_class = np.ceil(np.log2(extent)) * (fill < LEAST_FILL)
    blocks = []
    for _, part in table.groupby([size_class.row, size_class.column]):
        cases, place = np.unique(part.case, return_inverse=True)
        slots = np.full((part.row.max() + 1, part.column.max() + 1, len(cases)), len(table))
        slots[part.row, part.column, place] = part.index
        kind = np.zeros(slots.shape[::2], np.int32)
        kind[part.row, place] = 2 * part.modality + truth[part.case]
        layout = cell[slots], _members(group[slots].ravel(), group[-1]), kind, truth[cases]
        if cluster is None:
            blocks.append(CaseBlock(*layout, None, None))
        else:
            pairs = np.zeros_like(kind)
            pairs[part.row, place] = part.pair
            blocks.append(CaseBlock(*layout, cluster[cases], pairs))
    counts = () if cluster is None else (int(cluster.max()) + 1, int(table.pair.max()) + 1)
    return Packed(tuple(blocks), categories.used, most, paired, *counts)


def _members(group: Int[np.ndarray, " slot"], groups: int) -> Int[np.ndarray, "group place"] | None:
    sizes = np.bincount(group, minlength=groups)[:groups]
    if groups * sizes.max() > MOST_PADDING * len(group):
        return None
    places = (np.cumsum(sizes) - sizes)[:, None] + np.arange(sizes.max())
    return np.argsort(group, kind="stable").take(places, mode="wrap").astype(np.int32)


def effect_layout(
    rows: int, columns: int, paired: bool
) -> tuple[Float[np.ndarray, "slot effect"], Float[np.ndarray, "effect 4"], Bool[np.ndarray, "4"]]:
    """How a case's effects reach its slots, their variances per share, and the shares left.

    The effects are means and orthogonal contrasts: among rows for the case and modality x case
    terms, and among columns for the reader x case term. They are independent in the prior and
    nearly so in the posterior. A term that no two slots share joins the residual, which integrates
    it out exactly.
    """
    slot = np.arange(rows * columns)
    terms = np.stack([0 * slot, slot // columns, slot % columns if paired else slot, slot])
    rest = np.all(terms == slot, axis=1)
    by_row, by_column = helmert(rows, full=True), helmert(columns, full=True)
    basis = np.vstack([np.kron(by_row, by_column[:1]), np.kron(by_row[:1], by_column)])
    variances = np.array([[np.sum(np.bincount(term, x) ** 2) for term in terms] for x in basis])
    takes = np.repeat([~OF_READERS, OF_READERS], [rows, columns], axis=0)
    variances = variances.round(9) * (takes & ~rest)
    needed = variances.any(axis=1)
    return basis[needed].T, variances[needed], rest
