"""For each two cells, the pairs of a negative and a positive case that both order rightly.

This is the one sum of the U-statistic variance that no per-case total gives. It is counted
exactly, in memory linear in the readings, by whichever of two methods is faster for the design.
"""

import numpy as np
from jaxtyping import Float

from bayes_mrmc.estimators.cells import CellMatrix, Readings, gram, values_by_cell
from bayes_mrmc.estimators.ranks import Values, count_below

_CHUNK = 2**21  # pairs held at once; float32 sums of this many quarters are exact

# Rough costs, in comparisons of two scores.
_COST_OF_A_PAIR_OF_CELLS = 500_000
_COST_OF_SORTING_A_CASE = 200


def joint_successes(negative: Readings, positive: Readings) -> CellMatrix:
    shared = gram(negative.matrix()), gram(positive.matrix())
    overlapping = np.triu(shared[0] * shared[1] > 0)
    costs = _COST_OF_A_PAIR_OF_CELLS + _COST_OF_SORTING_A_CASE * (shared[0] + shared[1])
    if costs[overlapping].sum() < negative.counts @ positive.counts:
        return by_sorting(negative, positive)
    return by_comparing(negative, positive)


def by_comparing(negative: Readings, positive: Readings) -> CellMatrix:
    """Multiply success matrices a slice at a time: best for many readers and few cases."""
    # Dense ranks from 1 keep every score apart from the 0 of a missing entry.
    ranks = 1 + np.unique_inverse(np.concatenate([negative.value, positive.value])).inverse_indices
    negative_ranks = negative.matrix(ranks[: negative.value.size].astype("f4")).T.tocsr()
    positive_ranks = positive.matrix(ranks[negative.value.size :].astype("f4"))

    read_alike: dict[bytes, list[np.ndarray]] = {}
    starts = negative_ranks.indptr
    for case in np.flatnonzero(np.diff(starts)):
        entries = slice(starts[case], starts[case + 1])
        pattern = negative_ranks.indices[entries].tobytes()
        read_alike.setdefault(pattern, []).append(negative_ranks.data[entries])

    total = np.zeros((negative.shape[0],) * 2)
    for pattern, rows in read_alike.items():
        cells = np.frombuffer(pattern, negative_ranks.indices.dtype)
        read = positive_ranks[cells]
        used = np.flatnonzero(np.bincount(read.indices))
        total[np.ix_(cells, cells)] += _block_products(np.array(rows).T, read[:, used].toarray())
    return total


def _block_products(
    negative: Float[np.ndarray, "cell negative"], positive: Float[np.ndarray, "cell positive"]
) -> CellMatrix:
    """An unread positive has rank 0, so it loses every comparison and adds nothing."""
    cells = len(negative)
    total = np.zeros((cells, cells))
    step = max(1, _CHUNK // positive.size)
    for start in range(0, negative.shape[1], step):
        gap = positive[:, None, :] - negative[:, start : start + step, None]
        success = (gap.clip(-0.5, 0.5, out=gap) + 0.5).reshape(cells, -1)
        total += success @ success.T
    return total


def by_sorting(negative: Readings, positive: Readings) -> CellMatrix:
    """Count concordant pairs in N log N for each two cells: best for very many cases."""
    values = list(values_by_cell([negative, positive]))
    cases = negative.by_cell(negative.case), positive.by_cell(positive.case)
    overlapping = np.triu(gram(negative.matrix()) * gram(positive.matrix()) > 0)
    total = np.zeros(overlapping.shape)
    for a, b in np.argwhere(overlapping):
        shared = [np.intersect1d(each[a], each[b], True, return_indices=True) for each in cases]
        first, second = (
            [values[cell][truth][shared[truth][side]] for truth in (0, 1)]
            for cell, side in ((a, 1), (b, 2))
        )
        # A success is (1 + sign) / 2, and the signs' products are Kendall's sum between classes.
        signs = _kendall_sum(np.concatenate(first), np.concatenate(second))
        signs -= sum(map(_kendall_sum, first, second))
        successes = sum(count_below(each[1], each[0]).sum() for each in (first, second))
        total[a, b] = total[b, a] = (signs + 2 * successes - first[0].size * first[1].size) / 4
    return total


def _kendall_sum(x: Values, y: Values) -> float:
    """Concordant less discordant pairs."""
    from scipy.stats import kendalltau  # which takes longer to import than most studies to count

    untied = [(v.size**2 - (np.unique_counts(v).counts ** 2.0).sum()) / 2 for v in (x, y)]
    if min(untied) == 0:
        return 0.0
    return np.rint(kendalltau(x, y).statistic * np.sqrt(untied[0] * untied[1]))
