"""Scores as ordered categories, which is all of them that the latent model sees.

A curve is one reader in one modality.
"""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Bool, Float, Int

from bayes_mrmc.arrays import namespace
from bayes_mrmc.study.study import Study

MOST_CATEGORIES = 10


class Categories(NamedTuple):
    category: Int[Any, " reading"]
    counts: Int[Any, "*curve truth category"]
    lowest: Float[Any, "*curve category"]
    highest: Float[Any, "*curve category"]
    """The user's scores at the ends of each category; NaN for one that the curve does not use."""
    tied: Float[Any, "*curve category"]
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
    """The categories of all curves. The last axis is as long as the longest curve needs."""
    shape = len(study.modalities), len(study.readers)
    positive, category = study.require_truth()[study.case], np.zeros(len(study.score), int)
    counts = np.zeros((*shape, 2, MOST_CATEGORIES), int)
    lowest, highest, tied = np.full((3, *shape, MOST_CATEGORIES), np.nan)
    for at, rows in curve_rows(study):
        found = categorise_curve(study.score[rows], positive[rows], MOST_CATEGORIES)
        category[rows], counts[at], lowest[at], highest[at], tied[at] = found
    most = max(category.max() + 1, 2)
    return Categories(category, *(each[..., :most] for each in (counts, lowest, highest, tied)))


def categorise_curve(scores: Float[Any, " row"], truth: Bool[Any, " row"], most: int) -> Categories:
    """Up to ten distinct scores stay apart; more are grouped by quantile, classes weighed equally.

    Only the order of the scores counts, and NaN marks what was not read. All shapes follow from
    `most`, a bound on the number of categories, so JAX can map this under float64.
    """
    xp = namespace(scores)
    order = xp.argsort(scores)
    scores, positive = scores[order], xp.asarray(truth)[order]
    read = ~xp.isnan(scores)
    classes = xp.stack([read & ~positive, read & positive]).astype(int)
    # Whole-number weights put a score that sits on a boundary in the same group everywhere.
    weights = xp.maximum(classes.sum(axis=1), 1)[::-1] @ classes
    mass = xp.cumulative_sum(weights, include_initial=True)
    below, up_to = (mass[xp.searchsorted(scores, scores, side)] for side in ("left", "right"))

    def dense_rank(ascending: Any) -> Any:
        return xp.cumsum(read & (xp.diff(ascending, prepend=ascending[0]) > 0))

    level = dense_rank(below)
    quantile = (below + up_to) * MOST_CATEGORIES // xp.maximum(2 * mass[-1], 1)
    group = xp.where(level[-1] < MOST_CATEGORIES, level, dense_rank(quantile))
    member = (group == np.arange(most)[:, None]) & read
    in_use = xp.where(member.any(axis=1), 1.0, np.nan)
    lowest = in_use * xp.min(xp.where(member, scores, np.inf), axis=1)
    highest = in_use * xp.max(xp.where(member, scores, -np.inf), axis=1)
    tied = (
        member @ (weights * (up_to - below).astype(float) ** 2) / (member @ weights * in_use) ** 3
    )
    return Categories(group[xp.argsort(order)], classes @ member.T, lowest, highest, tied)
