"""Scores as ordered categories, which is all of them that the latent model sees.

A curve is one reader in one modality.
"""

from collections.abc import Iterator
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, Int

from bayes_mrmc.study.study import Study

MOST_CATEGORIES = 10


class Categories(NamedTuple):
    category: Int[Any, " reading"]
    counts: Int[Any, "modality reader truth category"]
    lowest: Float[Any, "modality reader category"]
    highest: Float[Any, "modality reader category"]
    """The user's scores at the ends of each category; NaN for one that the curve does not use."""
    tied: Float[Any, "modality reader category"]
    """The share of the ROC curve's bulge over a category that ties in the raw scores cut off.

    It is 1 for a single score. Dividing an arc in n leaves 1 / n^2 of its bulge outside the chords.
    """

    @property
    def read(self) -> Bool[Any, "modality reader"]:
        return self.counts.sum(axis=(2, 3)) > 0

    @property
    def used(self) -> Int[Any, "modality reader"]:
        """How many categories each curve has."""
        return (self.counts.sum(axis=2) > 0).sum(axis=-1)

    @property
    def both_classes(self) -> Bool[Any, "modality reader"]:
        return (self.counts.sum(axis=3) > 0).all(axis=2)


def curve_rows(study: Study) -> Iterator[tuple[tuple[int, int], Int[np.ndarray, " row"]]]:
    """Each (modality, reader) that occurs, with its readings."""
    changes = np.flatnonzero(np.diff(study.modality) | np.diff(study.reader)) + 1
    for rows in np.split(np.arange(len(study.score)), changes):
        yield (study.modality[rows[0]], study.reader[rows[0]]), rows


def categorise(study: Study) -> Categories:
    """Up to ten distinct scores stay apart; more are grouped by quantile, classes weighed equally.

    Only the order of one curve's scores counts, so a monotone rescoring changes nothing.
    """
    assert study.truth is not None
    shape = len(study.modalities), len(study.readers)
    positive = study.truth[study.case].astype(int)
    category = np.zeros(len(study.score), int)
    lowest, highest, tied = np.full((3, *shape, MOST_CATEGORIES), np.nan)
    for curve, rows in curve_rows(study):
        scores, level = np.unique(study.score[rows], return_inverse=True)
        # Whole-number weights put a score that sits on a boundary in the same group everywhere.
        weights = np.maximum(np.bincount(positive[rows], minlength=2), 1)[1 - positive[rows]]
        mass = np.bincount(level, weights).astype(np.int64)
        group = np.arange(len(scores))
        if len(scores) > MOST_CATEGORIES:
            quantile = (2 * mass.cumsum() - mass) * MOST_CATEGORIES // (2 * mass.sum())
            group = np.unique(quantile, return_inverse=True)[1]
        category[rows] = group[level]
        groups = np.arange(group[-1] + 1)
        at = *curve, groups
        lowest[at] = scores[np.searchsorted(group, groups)]
        highest[at] = scores[np.searchsorted(group, groups, side="right") - 1]
        tied[at] = np.bincount(group, (mass / np.bincount(group, mass)[group]) ** 3)
    most = max(category.max() + 1, 2)
    counts = np.zeros((*shape, 2, most), int)
    np.add.at(counts, (study.modality, study.reader, positive, category), 1)
    return Categories(category, counts, lowest[..., :most], highest[..., :most], tied[..., :most])


def categorise_on_device(
    scores: Float[Array, "modality reader case"], truth: Bool[np.ndarray, " case"], most: int
) -> Categories:
    """`categorise` in fixed shapes, for scores that fall into at most `most` categories.

    NaN marks what was not read, and `category` is shaped as the scores are. It needs float64.
    """
    return jax.vmap(jax.vmap(partial(_categorise_curve, truth=truth, most=most)))(scores)


def _categorise_curve(scores: Array, truth: np.ndarray, most: int) -> Categories:
    order = jnp.argsort(scores)
    scores, positive = scores[order], jnp.asarray(truth)[order]
    read = ~jnp.isnan(scores)
    classes = jnp.stack([read & ~positive, read & positive])
    weights = jnp.maximum(classes.sum(axis=1), 1)[::-1] @ classes
    mass = jnp.cumulative_sum(weights, include_initial=True)
    below, up_to = (mass[jnp.searchsorted(scores, scores, side)] for side in ("left", "right"))

    def dense_rank(ascending: Array) -> Array:
        return jnp.cumsum(read & (jnp.diff(ascending, prepend=ascending[0]) > 0))

    level = dense_rank(below)
    quantile = (below + up_to) * MOST_CATEGORIES // jnp.maximum(2 * mass[-1], 1)
    group = jnp.where(level[-1] < MOST_CATEGORIES, level, dense_rank(quantile))
    member = (group[:, None] == np.arange(most)) & read[:, None]
    spans = jnp.where(member, scores[:, None], np.nan)
    tied = (weights * (up_to - below).astype(float) ** 2) @ member / (weights @ member * 1.0) ** 3
    category = jnp.zeros_like(group).at[order].set(group)
    counts = classes.astype(int) @ member
    return Categories(category, counts, jnp.nanmin(spans, 0), jnp.nanmax(spans, 0), tied)
