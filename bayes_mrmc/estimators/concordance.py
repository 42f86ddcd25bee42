"""The pairs of a negative and a positive case that two cells both order rightly.

This is the one sum of the U-statistic variance that no per-case total gives. It is counted
exactly, in memory linear in the readings, by whichever of two methods is faster for the design.
"""

from collections import defaultdict
from collections.abc import Iterator

import numpy as np
from jaxtyping import Float, Int
from scipy import sparse

from bayes_mrmc.estimators.cell_index import Cells
from bayes_mrmc.estimators.cells import CellMatrix, Readings, gram, values_by_cell

type JointCounts = Float[np.ndarray, "2 modality modality"]
type NegativeRanks = Int[np.ndarray, " negative"]
type Bounds = Int[np.ndarray, " positive"]

_CHUNK = 2**20  # comparisons held at once; float32 sums of this many quarters are exact
_MOST_IN_WORDS = 2**14  # negatives in one table, whose size grows with their square
_BITS = np.uint64(1) << np.arange(64, dtype=np.uint64)

# Rough costs, in comparisons of two scores.
_COST_OF_A_PAIR_OF_CELLS = 100_000
_COST_OF_SORTING_A_CASE = 20


def joint_successes(negative: Readings, positive: Readings, cells: Cells) -> JointCounts:
    """The count for every two cells, summed as `Cells.totals` does."""
    shared = gram(negative.matrix()), gram(positive.matrix())
    overlapping = np.triu(shared[0] * shared[1] > 0)
    costs = _COST_OF_A_PAIR_OF_CELLS + _COST_OF_SORTING_A_CASE * (shared[0] + shared[1])
    if costs[overlapping].sum() < negative.counts @ positive.counts:
        return cells.totals(by_sorting(negative, positive))
    return by_comparing(negative, positive, cells)


def by_comparing(negative: Readings, positive: Readings, cells: Cells) -> JointCounts:
    """Readers' successes are added before they are multiplied, so time is linear in the readers."""
    sums, sampled = np.zeros((2, cells.modalities, cells.modalities)), cells.sampled
    for rows, ranks, negatives in _blocks(negative, positive):
        readers, first, reader = np.unique(cells.reader[rows], True, True)
        modalities, modality = np.unique_inverse(cells.modality[rows])
        table = np.zeros((readers.size, modalities.size, ranks.shape[1]), "f4")
        table[reader, modality] = ranks
        # An unread positive has rank 0 and an unread negative lies above all, so neither succeeds.
        low, high = np.split(table, [negatives], axis=2)
        low = np.where(low > 0, low - 0.5, np.inf)
        block, step = np.zeros((2, modalities.size, modalities.size)), _CHUNK // high.size + 1
        for start in range(0, negatives, step):
            gap = high[:, :, None] - low[:, :, start : start + step, None]
            success = gap.clip(0, 1, out=gap).reshape(*gap.shape[:2], -1)
            own = success @ success.mT
            block[0] += own[sampled[rows[first]]].sum(axis=0, dtype=float)
            if readers.size == 1:
                block[1] += own[0]
            else:
                total = success.sum(axis=0).astype(float)
                block[1] += total @ total.T
        sums[:, modalities[:, None], modalities] += block
    return sums


def _blocks(negative: Readings, positive: Readings) -> Iterator[tuple[np.ndarray, np.ndarray, int]]:
    """Split the negatives by who read them, so that a sparse design is never made dense.

    Each block gives its cells, their ranks of its negatives and then of their positives, and the
    number of those negatives.
    """
    # Dense ranks from 1 keep every score apart from the 0 of a missing entry.
    ranks = 1 + np.unique_inverse(np.concatenate([negative.value, positive.value])).inverse_indices
    by_case = negative.matrix(ranks[: negative.value.size].astype("f4")).T.tocsr()
    positives = positive.matrix(ranks[negative.value.size :].astype("f4"))
    read_alike = defaultdict(list)
    for case, rows in enumerate(np.split(by_case.indices, by_case.indptr[1:-1])):
        if rows.size:
            read_alike["by most" if 2 * rows.size > negative.shape[0] else rows.tobytes()] += [case]
    for cases in read_alike.values():
        rows, low = _without_empty_columns(by_case[cases])
        yield rows, np.hstack([low.T, _without_empty_columns(positives[rows])[1]]), len(cases)


def _without_empty_columns(matrix: sparse.csr_array) -> tuple[np.ndarray, np.ndarray]:
    used = np.flatnonzero(np.bincount(matrix.indices))
    return used, matrix[:, used].toarray()


def by_sorting(negative: Readings, positive: Readings) -> CellMatrix:
    """Count concordant pairs in N log N for each two cells: best for very many cases."""
    ascending, bounds = [], []
    values = values_by_cell([negative, positive])
    for cases, (negatives, positives) in zip(negative.by_cell(negative.case), values, strict=True):
        order = np.argsort(negatives)
        ascending.append(cases[order])
        # A tie counts half, so it is counted once as a loss and once as a win.
        sides = np.array([negatives[order].searchsorted(positives, s) for s in ("left", "right")])
        bounds.append(sides[:1] if np.array_equal(*sides) else sides)

    positive_cases = list(positive.by_cell(positive.case))
    overlapping = np.triu(gram(negative.matrix()) * gram(positive.matrix()) > 0)
    total = np.zeros(overlapping.shape)
    for a in np.flatnonzero(overlapping.any(axis=1)):
        rank = np.full(negative.shape[1], -1)
        rank[ascending[a]] = np.arange(ascending[a].size)
        beaten = np.zeros((len(bounds[a]), 1, positive.shape[1]), int)
        beaten[:, 0, positive_cases[a]] = bounds[a]
        for b in np.flatnonzero(overlapping[a]):
            ranks = rank[ascending[b]]
            shared = np.cumulative_sum(ranks >= 0, dtype=int, include_initial=True)
            below, before = np.broadcast_arrays(beaten[..., positive_cases[b]], shared[bounds[b]])
            count = _count_dominated(ranks[ranks >= 0], below.ravel(), before.ravel())
            total[a, b] = total[b, a] = count / (len(bounds[a]) * len(bounds[b]))
    return total


def _count_dominated(ranks: NegativeRanks, below: Bounds, before: Bounds) -> int:
    """The sum over j of how many of the distinct `ranks[: before[j]]` are less than `below[j]`."""
    lower = _counts_below(ranks, below)
    ranks, below = lower[ranks], lower[below]
    if ranks.size <= _MOST_IN_WORDS:
        return _count_in_words(ranks, below, before)
    half = ranks.size // 2
    late = before > half
    return (
        _count_dominated(ranks[:half], below[~late], before[~late])
        + int(_counts_below(ranks[:half], below)[below[late]].sum())
        + _count_dominated(ranks[half:], below[late], before[late] - half)
    )


def _counts_below(ranks: NegativeRanks, below: Bounds) -> Int[np.ndarray, " rank"]:
    present = np.zeros(max(ranks.max(initial=0), below.max(initial=0)) + 2, int)
    present[ranks + 1] = 1
    return present.cumsum()


def _count_in_words(ranks: NegativeRanks, below: Bounds, before: Bounds) -> int:
    """`_count_dominated` for a permutation, with ranks and places as bits in blocks of 64."""
    blocks = ranks.size // 64 + 1
    # For each block of ranks, those of them that stand in the first so many blocks of places.
    members = np.zeros(blocks * (blocks + 1), np.uint64)
    entries = (ranks >> 6) * (blocks + 1) + (np.arange(ranks.size) >> 6) + 1
    np.add.at(members, entries, _BITS[ranks & 63])
    members = members.reshape(blocks, -1).cumsum(axis=1)
    lower = np.cumulative_sum(np.bitwise_count(members), axis=0, dtype="i4", include_initial=True)
    block, wanted = before >> 6, _BITS[below & 63] - 1
    entry = (below >> 6) * (blocks + 1) + block
    whole, with_next = (
        lower.take(each) + np.bitwise_count(members.take(each) & wanted)
        for each in (entry, entry + 1)
    )

    # For each block of places, the places of its so many lowest ranks.
    padded = np.pad(ranks, (0, 64 * blocks - ranks.size), constant_values=ranks.size)
    order = padded.reshape(-1, 64).argsort()
    lowest = np.cumulative_sum(_BITS[order], axis=1, include_initial=True)
    rest = lowest.take(65 * block + with_next - whole) & (_BITS[before & 63] - 1)
    return int(whole.sum() + np.bitwise_count(rest).sum(dtype=int))
