"""Count the comparisons of a negative with a positive that each reader gets right.

Everything here is a whole number, so every form and device gives the same answer. A tie is worth
one success and a win two where scores can tie; otherwise a win is worth one. An unread score is
NaN, which neither wins nor ties.
"""

import math
from collections.abc import Callable, Sequence
from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
from jax.typing import DTypeLike
from jaxtyping import Array, Bool, Float, Int, UInt32
from scipy import sparse

from bayes_mrmc import runtime
from bayes_mrmc.arrays import inverse
from bayes_mrmc.errors import InputError
from bayes_mrmc.estimators.dense import ByUnit, Counts, DenseDesign, Frame, Measured

MOST_COMPARISONS = 10**11

_SLAB = 256
"""Positives compared at once, so that memory is linear in the cases."""
_WORD = 32

type Planes = list[UInt32[Array, "..."]]
"""The binary digits, lowest first, of 32 counts to a word."""

type Scores = Sequence[ByUnit]
"""Those of the negatives, and those of the positives."""
type Form = Callable[[Scores, bool], Counts]


def measure_auc(scores: Scores, frame: Frame, tied: bool, form: Form | None = None) -> Measured:
    negatives, positives = frame.counts
    if (negatives * positives).sum() > MOST_COMPARISONS:
        raise InputError(
            f"A simulated study may compare at most {MOST_COMPARISONS:,} pairs of a negative "
            "and a positive reading by one reader. Use fewer cases, or more groups."
        )
    counts = count_successes(scores, frame.design, tied, form)
    if tied:
        counts = Counts(counts[0] / 2, counts[1] / 2, counts.within / 4, counts.total / 4)
    counts = jax.lax.optimization_barrier(counts)
    auc = counts.positive.sum(axis=-1) * inverse(negatives * positives)
    influence = []
    for wins, others, mask in zip(counts[:2], (positives, negatives), frame.masks, strict=True):
        values = wins * inverse(others)[..., None] - auc[..., None]
        influence.append(values if mask.all() else jnp.where(mask, values, 0.0))
    return Measured(auc, tuple(influence), counts)


def count_successes(
    scores: Scores, design: DenseDesign, tied: bool, form: Form | None = None
) -> Counts:
    """Needs float64, in which the result is exact. The form defaults to the device's faster one."""
    count = partial(_by_slabs, form or (by_words if runtime.for_cpu() else by_matrices), tied=tied)
    blocks = _blocks(design)
    if len(blocks[0]) == 1:
        return count(scores)

    # Groups that share neither readers nor cases are counted apart, padded to one size.
    readers, *cases = (_members(block) for block in blocks)
    gathered = (
        values.at[:, readers[:, :, None], case[:, None]].get(mode="fill").swapaxes(0, 1)
        for values, case in zip(scores, cases, strict=True)
    )
    counts = jax.vmap(count)(tuple(gathered))
    block, reader = _places(blocks[0])
    wins = (
        jnp.where(
            mask, each.swapaxes(0, 1)[:, block[:, None], reader[:, None], _places(case)[1]], 0
        )
        for each, case, mask in zip(counts[:2], blocks[1:], design.masks, strict=True)
    )
    within = jnp.moveaxis(counts.within, 0, 2)[:, :, block, reader]
    return Counts(next(wins), next(wins), within, counts.total.sum(axis=0))


def by_matrices(scores: Scores, tied: bool) -> Counts:
    """Success matrices, which a GPU fuses into its sums."""
    negative, positive = scores[0][..., None], scores[1][..., None, :]
    success = (positive > negative).astype(jnp.int8)
    success += (positive >= negative) if tied else 0
    over_readers = success.sum(axis=1, dtype=jnp.int32)
    dtype = _wide_enough(scores)
    return Counts(
        success.sum(axis=3, dtype=jnp.int32),
        success.sum(axis=2, dtype=jnp.int32),
        (success[:, None] * success).sum(axis=(3, 4), dtype=dtype),
        (over_readers[:, None] * over_readers).sum(axis=(2, 3), dtype=dtype),
    )


def by_words(scores: Scores, tied: bool) -> Counts:
    """Successes packed 32 to a word and counted by population count, which suits a CPU."""
    tests = (jnp.greater, jnp.greater_equal) if tied else (jnp.greater,)
    negative, positive = scores
    rows = jax.lax.optimization_barrier([_pack(test, positive, negative) for test in tests])
    columns = [_pack(test, -negative, -positive) for test in tests]
    wins = (jnp.sum(sum(map(_ones, words)), axis=2, dtype=jnp.int32) for words in (rows, columns))
    own = _add(rows[:1], rows[1:]) if tied else rows
    dtype = _wide_enough(scores)
    within = _products(own).sum(axis=(3, 4), dtype=dtype)
    total = _products(jax.lax.optimization_barrier(_add_readers(own))).sum((2, 3, 4), dtype=dtype)
    return Counts(next(wins), next(wins), within, total)


def _pack(
    test: Callable[[Array, Array], Array],
    bits: Float[Array, "modality reader bit"],
    cases: Float[Array, "modality reader case"],
) -> UInt32[Array, "modality reader word case"]:
    pieces = _in_pieces(bits, _WORD)
    words = jnp.zeros((), jnp.uint32)
    # Unrolled, this is one elementwise loop over the cases, which compiles to vector instructions.
    for bit in range(pieces.shape[-1]):
        passed = test(pieces[..., bit, None], cases[:, :, None])
        words |= jnp.where(passed, np.uint32(1 << bit), np.uint32(0))
    return words


def _ones(words: UInt32[Array, "..."]) -> Int[Array, "..."]:
    return jax.lax.population_count(words).astype(jnp.int32)


def _add(first: Planes, second: Planes) -> Planes:
    digits, carry = [], jnp.zeros((), jnp.uint32)
    for a, b in zip(first, second, strict=True):
        digits.append(a ^ b ^ carry)
        carry = a & b | carry & (a ^ b)
    return [*digits, carry]


def _add_readers(planes: Planes) -> Planes:
    largest = planes[0].shape[1] * len(planes)
    while (readers := planes[0].shape[1]) > 1:
        even = [jnp.pad(plane, ((0, 0), (0, readers % 2), (0, 0), (0, 0))) for plane in planes]
        half = math.ceil(readers / 2)
        planes = _add([plane[:, :half] for plane in even], [plane[:, half:] for plane in even])
        planes = jax.lax.optimization_barrier(planes[: largest.bit_length()])
    return planes


def _products(planes: Planes) -> Int[Array, "modality modality ..."]:
    """Of two modalities' counts, summed within each word."""
    pairs = [(i + j, a[:, None] & b) for i, a in enumerate(planes) for j, b in enumerate(planes)]
    return jnp.asarray(sum(_ones(both) << power for power, both in pairs))


def _wide_enough(scores: Scores) -> DTypeLike:
    _, readers, negatives = scores[0].shape
    largest = (2 * readers) ** 2 * negatives * scores[1].shape[-1]
    return jnp.int32 if largest < 2**31 else jnp.int64


def _in_pieces(values: Float[Array, "modality reader case"], most: int) -> Float[Array, "..."]:
    """The cases as equal pieces of at most this many, filled up with unread ones."""
    cases = values.shape[-1]
    pieces = math.ceil(cases / most)
    padded = jnp.pad(values, ((0, 0), (0, 0), (0, -cases % pieces)), constant_values=jnp.nan)
    return padded.reshape(*values.shape[:2], pieces, -1)


def _by_slabs(form: Form, scores: Scores, tied: bool) -> Counts:
    def count(positive: Array) -> Counts:
        counts = form((scores[0], positive), tied)
        return jax.tree.map(lambda each: each.astype(jnp.float64), counts)

    modalities, readers, positives = scores[1].shape
    if positives <= _SLAB:
        return count(scores[1])

    def add_slab(sums: tuple[Array, ...], slab: Array) -> tuple[tuple[Array, ...], Array]:
        negative, positive, within, total = count(slab)
        return (sums[0] + negative, sums[1] + within, sums[2] + total), positive

    shapes = scores[0].shape, (modalities, modalities, readers), (modalities, modalities)
    slabs = jnp.moveaxis(_in_pieces(scores[1], _SLAB), 2, 0)
    sums, positive = jax.lax.scan(add_slab, tuple(map(jnp.zeros, shapes)), slabs)
    positive = jnp.moveaxis(positive, 0, 2).reshape(modalities, readers, -1)
    return Counts(sums[0], positive[..., :positives], sums[1], sums[2])


def _blocks(design: DenseDesign) -> tuple[Bool[np.ndarray, "block _member"], ...]:
    """The readers, negatives and positives of each connected part of the design."""
    read = sparse.csr_array(design.reads.any(axis=0))
    graph = sparse.block_array([[None, read], [read.T, None]])
    part = sparse.csgraph.connected_components(graph)[1]
    members = part == np.unique(part[: read.shape[0]])[:, None]
    readers, cases = np.split(members, [read.shape[0]], axis=1)
    blocks = readers, cases[:, ~design.truth], cases[:, design.truth]
    padded = len(readers) * math.prod(int(block.sum(axis=1).max()) for block in blocks)
    if padded < math.prod(block.shape[1] for block in blocks):
        return blocks
    return tuple(np.ones((1, block.shape[1]), bool) for block in blocks)


def _members(block: Bool[np.ndarray, "block member"]) -> Int[np.ndarray, "block place"]:
    """Each block's members, then indices that are out of range."""
    size = block.shape[1]
    return np.sort(np.where(block, np.arange(size), size), axis=1)[:, : block.sum(axis=1).max()]


def _places(block: Bool[np.ndarray, "block member"]) -> tuple[Int[np.ndarray, " member"], ...]:
    return block.argmax(axis=0), ((block.cumsum(axis=1) - 1) * block).sum(axis=0)
