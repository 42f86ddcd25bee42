"""Count the comparisons of a negative with a positive that each reader gets right.

Everything here is a whole number, so every device gives the same answer. A tie is worth
one success and a win two where scores can tie; otherwise a win is worth one. An unread score is
NaN, which neither wins nor ties.
"""

import math
from collections.abc import Callable, Sequence
from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, Bool, Float, Int, UInt32

from bayes_mrmc import runtime
from bayes_mrmc.arrays import inverse
from bayes_mrmc.errors import InputError
from bayes_mrmc.estimators.dense import ByUnit, DenseDesign, Frame, Measured, Successes
from bayes_mrmc.estimators.group_sums import linked_groups, members

MOST_COMPARISONS = 10**11

_SLAB = 512
"""So many positives are compared at once, so that memory is linear in the cases."""
_WORD = 32
_BYTE = 255
"""So many counts of 0 or 1 can be added within one byte of a word."""

type Words = UInt32[Array, "modality reader word piece case"]
"""Bit b of word w says whether a negative lies below positive b of the w-th piece of them."""
type Planes = list[UInt32[Array, "..."]]
"""The binary digits, lowest first, of 32 counts to a word."""

type ByClass = Sequence[ByUnit]
"""The scores of the negatives, and those of the positives."""


def measure_auc(scores: ByClass, frame: Frame, tied: bool) -> Measured:
    negatives, positives = frame.counts
    if (negatives * positives).sum() > MOST_COMPARISONS:
        raise InputError(
            f"A simulated study may compare at most {MOST_COMPARISONS:,} pairs of a negative "
            "and a positive reading by one reader. Use fewer cases, or more groups."
        )
    counts = count_successes(scores, frame.design, tied)
    if tied:
        counts = Successes(counts[0] / 2, counts[1] / 2, counts.within / 4, counts.total / 4)
    counts = lax.optimization_barrier(counts) if runtime.for_cpu() else counts
    auc = counts.positive.sum(axis=-1) * inverse(negatives * positives)
    influence = []
    for wins, others, mask in zip(counts[:2], (positives, negatives), frame.masks, strict=True):
        values = wins * inverse(others)[..., None] - auc[..., None]
        influence.append(values if mask.all() else jnp.where(mask, values, 0.0))
    return Measured(auc, tuple(influence), counts)


def count_successes(scores: ByClass, design: DenseDesign, tied: bool) -> Successes:
    """Count each reader's successes. The counts need float64, in which they are exact."""
    count = partial(_by_slabs, tied=tied)
    blocks = _blocks(design)
    if len(blocks[0]) == 1:
        return count(scores)

    # Groups that share neither readers nor cases are counted apart, padded to one size.
    readers, *cases = map(members, blocks)
    gathered = (
        values.at[:, readers[:, :, None], case[:, None]]
        .get(mode="fill", wrap_negative_indices=False)
        .swapaxes(0, 1)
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
    return Successes(next(wins), next(wins), within, counts.total.sum(axis=0))


def _by_words(scores: ByClass, tied: bool) -> Successes:
    """Successes packed 32 to a word and counted by population count."""
    (modalities, readers, negatives), positives = scores[0].shape, scores[1].shape[-1]
    negative, positive = _in_pieces(scores[0], _BYTE), _in_pieces(scores[1], _WORD)
    tests = (lax.gt, lax.ge) if tied else (lax.gt,)
    # Each barrier keeps the compiler from forming the words anew for every sum of them.
    packed = lax.optimization_barrier([_pack(test, positive, negative) for test in tests])
    of_negatives = jnp.sum(sum(map(_ones, packed)), axis=2, dtype=jnp.int32)
    of_positives = jnp.asarray(sum(map(_ones_by_bit, packed)))[..., : positive.shape[-1]]

    words = [each.reshape(modalities, readers, -1) for each in packed]
    own = _add(words[:1], words[1:]) if tied else words
    return Successes(
        of_negatives.reshape(modalities, readers, -1)[..., :negatives],
        of_positives.reshape(modalities, readers, -1)[..., :positives],
        _products(own),
        _products(lax.optimization_barrier(_add_readers(own))),
    )


def _pack(
    test: Callable[[Array, Array], Array],
    positive: Float[Array, "modality reader word bit"],
    negative: Float[Array, "modality reader piece case"],
) -> Words:
    shape = (*positive.shape[:3], *negative.shape[2:])
    spread = lax.broadcast_in_dim(negative, shape, (0, 1, 3, 4))

    def add_bit(bit: Array, words: Words) -> Words:
        score = lax.dynamic_index_in_dim(positive, bit, 3, False, allow_negative_indices=False)
        passed = test(lax.broadcast_in_dim(score, shape, (0, 1, 2)), spread)
        return jnp.where(passed, words | np.uint32(1) << bit.astype(jnp.uint32), words)

    # Unrolled, this is one elementwise loop over the cases, which compiles to vector instructions.
    return lax.fori_loop(0, positive.shape[-1], add_bit, jnp.zeros(shape, jnp.uint32), unroll=True)


def _ones(words: UInt32[Array, "*shape"]) -> Int[Array, "*shape"]:
    return lax.population_count(words).astype(jnp.int32)


def _ones_by_bit(words: Words) -> Int[Array, "modality reader word 32"]:
    """For each bit, how many negatives have it set. A word's four bytes count side by side."""
    shifts = np.arange(8, dtype=np.uint32)
    lowest = words[..., None, :] >> shifts[:, None] & np.uint32(0x01010101)
    sums = lax.optimization_barrier(lowest.sum(axis=-1, dtype=jnp.uint32))
    by_byte = sums[..., None, :] >> 8 * shifts[:4, None] & np.uint32(_BYTE)
    return by_byte.sum(axis=3, dtype=jnp.int32).reshape(*words.shape[:3], _WORD)


def _add(first: Planes, second: Planes) -> Planes:
    digits, carry = [], jnp.uint32(0)
    for a, b in zip(first, second, strict=True):
        digits.append(a ^ b ^ carry)
        carry = a & b | carry & (a ^ b)
    return [*digits, carry]


def _add_readers(planes: Planes) -> Planes:
    digits = (planes[0].shape[1] * len(planes)).bit_length()
    padded = [*planes, *[jnp.zeros_like(planes[0])] * (digits - len(planes))]
    return lax.reduce(padded, [np.uint32(0)] * digits, lambda a, b: _add(a, b)[:digits], (1,))


def _products(planes: Planes) -> Int[Array, "modality modality ..."]:
    """The products of two modalities' counts, summed over the last axis and within words."""
    pairs = [(i + j, a[:, None] & b) for i, a in enumerate(planes) for j, b in enumerate(planes)]
    fits = 4 ** len(planes) * _WORD * planes[0].shape[-1] < 2**31
    dtype = jnp.int32 if fits else jnp.int64
    return jnp.sum(sum(_ones(both).astype(dtype) << power for power, both in pairs), -1, dtype)


def _in_pieces(values: Float[Array, "modality reader case"], most: int) -> Float[Array, "..."]:
    """The cases as equal pieces of at most this many, filled up with unread ones."""
    cases = values.shape[-1]
    pieces = math.ceil(cases / most)
    if cases % pieces:
        values = jnp.pad(values, ((0, 0), (0, 0), (0, -cases % pieces)), constant_values=jnp.nan)
    return values.reshape(*values.shape[:2], pieces, -1)


def _by_slabs(scores: ByClass, tied: bool) -> Successes:
    def count(positive: Array) -> Successes:
        counts = _by_words((scores[0], positive), tied)
        if not runtime.for_cpu():
            # A GPU reads the counts from its memory for every sum of them, so they are kept short.
            short = np.min_scalar_type((1 + tied) * max(scores[0].shape[2], positive.shape[2]))
            by_case = lax.optimization_barrier([each.astype(short) for each in counts[:2]])
            counts = Successes(by_case[0], by_case[1], counts.within, counts.total)
        return jax.tree.map(lambda each: each.astype(jnp.float64), counts)

    modalities, readers, positives = scores[1].shape
    if positives <= _SLAB:
        return count(scores[1])

    def add_slab(sums: tuple[Array, ...], slab: Array) -> tuple[tuple[Array, ...], Array]:
        negative, positive, within, total = count(slab)
        return (sums[0] + negative, sums[1] + within, sums[2] + total), positive

    shapes = scores[0].shape, (modalities, modalities, readers), (modalities, modalities)
    slabs = jnp.moveaxis(_in_pieces(scores[1], _SLAB), 2, 0)
    sums, positive = lax.scan(add_slab, tuple(map(jnp.zeros, shapes)), slabs)
    positive = jnp.moveaxis(positive, 0, 2).reshape(modalities, readers, -1)
    return Successes(sums[0], positive[..., :positives], sums[1], sums[2])


def _blocks(design: DenseDesign) -> tuple[Bool[np.ndarray, "block _member"], ...]:
    """The readers, negatives and positives of each connected part of the design."""
    of_readers, of_cases = linked_groups(design.reads.any(axis=0))
    readers, cases = (each == np.unique(of_readers)[:, None] for each in (of_readers, of_cases))
    blocks = readers, cases[:, ~design.truth], cases[:, design.truth]
    padded = len(readers) * math.prod(int(block.sum(axis=1).max()) for block in blocks)
    if padded < math.prod(block.shape[1] for block in blocks):
        return blocks
    return tuple(np.ones((1, block.shape[1]), bool) for block in blocks)


def _places(block: Bool[np.ndarray, "block member"]) -> tuple[Int[np.ndarray, " member"], ...]:
    return block.argmax(axis=0), ((block.cumsum(axis=1) - 1) * block).sum(axis=0)
