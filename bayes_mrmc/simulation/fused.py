"""One GPU kernel that draws a study's scores, counts its successes, and writes only their sums.

A block of 128 threads takes one study, a group at a time, with the scores in shared memory. Cases
lie in tiles of 64. What fills up a tile or a group is NaN, which neither wins nor ties. Counts are
whole numbers that their types hold exactly, so the order in which they are added changes nothing.

The kernel is written in Pallas Mosaic GPU. On a CPU, JAX's interpreter runs it.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial, reduce
from itertools import combinations_with_replacement
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jax.experimental import pallas as pl
from jax.experimental.pallas import mosaic_gpu as plgpu
from jaxtyping import Array, Float, Int, PRNGKeyArray

from bayes_mrmc import runtime
from bayes_mrmc.estimators.group_sums import GroupSums, ReaderGroups
from bayes_mrmc.simulation.design import Design
from bayes_mrmc.simulation.formula import table_shape
from bayes_mrmc.simulation.generator import erf_inv, key_words, normals_at
from bayes_mrmc.simulation.scores import with_last_bit

type Ref = Any
type _ModalityPairs = list[tuple[int, int]]
type Tile = Float[Array, "64 column"]

_TILE, _THREADS = 64, 128
_SHARED_BYTES = 2**16
"""More scores than this stay in the card's memory, or too few blocks would run at once."""
_MATRIX = plgpu.Layout.WGMMA
_BY_THREAD = plgpu.Layout.WG_STRIDED((_THREADS,), vec_size=1)


def count_fused(key: PRNGKeyArray, model: Any, design: Design) -> GroupSums:
    """Count the successes of `simulate_scores(key, model, design)`. This needs float64."""
    design.require_modalities(model.modalities)
    formula, groups = model.formula(key, design), ReaderGroups.of(design)
    assert groups is not None
    words, shape = key_words(formula.key), table_shape(design)
    places = np.ravel_multi_index(np.ogrid[: shape[0], 1 : shape[1], :2], shape)
    terms, structure = jax.tree.flatten(formula.terms(normals_at(words, jnp.uint32(places))))
    of_reader = tuple(leaf.ndim > 1 and leaf.shape[-2] > 1 for leaf in terms)
    tables = (
        jnp.stack([jnp.broadcast_to(leaf, (shape[0], rows, 2)) for leaf in leaves])
        for leaves, rows in (
            ([leaf for leaf, own in zip(terms, of_reader, strict=True) if not own], 1),
            ([leaf for leaf, own in zip(terms, of_reader, strict=True) if own], design.readers),
        )
    )

    def score(shared: list[Array], own: list[Array], *draws: list[Array]) -> Array:
        sources = iter(shared), iter(own)
        return formula.score(structure.unflatten(next(sources[each]) for each in of_reader), *draws)

    block = _Block(design, groups, model.tied, score)
    found = block.kernel()(jnp.stack(words), block.readers, block.columns, *tables)
    return block.gather(*found[:4])


@dataclass(frozen=True, eq=False)
class _Block:
    """The work on one group. Tiles are numbered through the negatives and then the positives."""

    design: Design
    groups: ReaderGroups
    tied: bool
    score: Callable[..., Array]

    @property
    def pairs(self) -> _ModalityPairs:
        return list(combinations_with_replacement(range(self.design.modalities), 2))

    @property
    def tiles(self) -> list[range]:
        first, second = (math.ceil(each.shape[1] / _TILE) for each in self.groups.cases)
        return [range(first), range(first, first + second)]

    @property
    def filled(self) -> list[int]:
        """The cases of a class are shared evenly among its tiles, so many to each."""
        pairs = zip(self.groups.cases, self.tiles, strict=True)
        return [math.ceil(cases.shape[1] / len(tiles)) for cases, tiles in pairs]

    @property
    def readers(self) -> Int[np.ndarray, "group reader"]:
        return self.groups.readers.astype(np.int32)

    @property
    def columns(self) -> Int[np.ndarray, "group slot"]:
        """Each slot's column in the table of draws, or -1."""
        slots = math.ceil(self.tiles[1].stop * _TILE / _THREADS) * _THREADS
        columns = np.full((len(self.readers), slots), -1, np.int32)
        for truth, cases in enumerate(self.groups.cases):
            first = 2 + truth * self.design.negatives
            tile, place = np.divmod(np.arange(cases.shape[1]), self.filled[truth])
            at = (self.tiles[truth].start + tile) * _TILE + place
            columns[:, at] = np.where(cases < 0, -1, first + cases)
        return columns

    def kernel(self) -> Callable[..., Any]:
        (groups, readers), modalities = self.readers.shape, self.design.modalities
        tiles, negative_tiles, pairs = self.tiles[1].stop, len(self.tiles[0]), len(self.pairs)
        outputs = [
            jax.ShapeDtypeStruct((groups, negative_tiles, modalities, readers), jnp.float32),
            jax.ShapeDtypeStruct((groups, tiles, modalities, _TILE), jnp.float32),
            jax.ShapeDtypeStruct((groups, tiles, pairs), jnp.uint32),
            jax.ShapeDtypeStruct((groups, negative_tiles, 2, pairs), jnp.uint32),
        ]
        scores = modalities, readers, self.columns.shape[1]
        in_shared = 4 * math.prod(scores) <= _SHARED_BYTES
        if not in_shared:
            outputs.append(jax.ShapeDtypeStruct((groups, *scores), jnp.float32))

        def of_group(refs: Sequence[Ref], group: Array) -> None:
            key, readers, columns, shared, own, *refs = refs
            wins, by_case, squares, products = (each.at[group] for each in refs[:4])
            scores = refs[4] if in_shared else refs[4].at[group]
            draw = partial(self.draw, key, readers.at[group], columns.at[group], shared, own)
            _each(range(scores.shape[-1] // _THREADS), partial(draw, scores))
            for truth, tiles in enumerate(self.tiles):
                _each(tiles, partial(self.count, truth, scores, wins, by_case, squares))
            _each(self.tiles[0], partial(self.multiply, scores, products))

        # The grid is left to `vmap`. With a second axis, CUDA would allow only 65,535 studies.
        return plgpu.kernel(
            lambda *refs: _each(range(groups), partial(of_group, refs)),
            out_type=outputs,
            scratch_types=[plgpu.SMEM(scores, jnp.float32)] if in_shared else [],
            compiler_params=plgpu.CompilerParams(approx_math=True),
            interpret=plgpu.InterpretGPUParams() if runtime.for_cpu() else None,
        )

    def draw(
        self, key: Ref, readers: Ref, columns: Ref, shared: Ref, own: Ref, scores: Ref, part: Array
    ) -> None:
        """Each thread draws one case, and every reader's scores of it."""
        modalities, rows, width = table_shape(self.design)
        slots = pl.ds(part * _THREADS, _THREADS)
        column, words = plgpu.load(columns.at[slots], layout=_BY_THREAD), (key[0], key[1])
        positive = column >= 2 + self.design.negatives

        def draws(row: Array | int) -> list[Array]:
            places = (column + (each * rows + row) * width for each in range(modalities))
            return [normals_at(words, each.astype(jnp.uint32), erf_inv) for each in places]

        def terms(table: Ref, modality: int, reader: Array | int) -> list[Array]:
            by_class = (
                [table[k, modality, reader, t] for t in (1, 0)] for k in range(table.shape[0])
            )
            return [jnp.where(positive, one, other) for one, other in by_class]

        case, of_class = draws(0), [terms(shared, each, 0) for each in range(modalities)]

        def read(place: Array) -> None:
            reader = readers[place]
            reading, is_read = draws(1 + reader), jnp.minimum(column, reader) >= 0
            for modality in range(modalities):
                of_reader = terms(own, modality, jnp.maximum(reader, 0))
                score = self.score(of_class[modality], of_reader, case, reading)
                score = score if self.tied else with_last_bit(score, positive.astype(jnp.int32))
                scores[modality, place, slots] = jnp.where(is_read, score, np.float32("nan"))

        _each(range(scores.shape[1]), read)

    def successes(self, truth: int, scores: Ref, rows: Array, columns: Array) -> Tile:
        """Compare a tile of this truth, along the rows, with one of the other."""
        shape = _TILE, 8 * math.ceil(self.filled[1 - truth] / 8)

        def spread(tile: Array, axis: int) -> Tile:
            cases = scores.at[pl.ds(tile * _TILE, shape[axis])]
            vector = plgpu.load(cases, layout=_MATRIX.reduce(1 - axis), optimized=False)
            return plgpu.layout_cast(lax.broadcast_in_dim(vector, shape, (axis,)), _MATRIX)

        both = spread(rows, 0), spread(columns, 1)
        tests = (lax.gt, lax.ge) if self.tied else (lax.gt,)
        passed = (test(both[1 - truth], both[truth]).astype(jnp.float32) for test in tests)
        return reduce(lax.add, passed)

    def count(
        self, truth: int, scores: Ref, wins: Ref, by_case: Ref, squares: Ref, tile: Array
    ) -> None:
        """Count each reader's successes with each case of a tile. Sum them and their products."""
        modalities = range(self.design.modalities)

        def add_reader(reader: Array, sums: Any) -> Any:
            def add_tile(other: Array, counts: list[Array]) -> list[Array]:
                found = (
                    self.successes(truth, scores.at[m, reader], tile, other) for m in modalities
                )
                return _add(counts, [each.sum(axis=1) for each in found])

            counts = _each(self.tiles[1 - truth], add_tile, _zeros(len(modalities), jnp.float32))
            for modality in modalities if truth == 0 else ():
                wins[tile, modality, reader] = counts[modality].sum()
            whole = [each.astype(jnp.uint32) for each in counts]
            return _add(sums, (counts, _products(whole, self.pairs)))

        start = _zeros(len(modalities), jnp.float32), _zeros(len(self.pairs), jnp.uint32)
        totals, products = _each(range(scores.shape[1]), add_reader, start)
        for modality, total in enumerate(totals):
            by_case[tile, modality] = total
        for pair, product in enumerate(products):
            squares[tile, pair] = product.sum(dtype=jnp.uint32)

    def multiply(self, scores: Ref, products: Ref, tile: Array) -> None:
        """Sum the products of successes that share both cases, of one reader and of any two."""
        modalities = range(self.design.modalities)

        # Without ties a success is its own square, which the wins give.
        own = [(a, b) for a, b in self.pairs if self.tied or a != b]

        def add_rows(sums: list[Array], tiles: list[Tile], pairs: _ModalityPairs) -> list[Array]:
            rows = [each.sum(axis=1) for each in _products(tiles, pairs)]
            return [
                total + each.astype(total.dtype) for total, each in zip(sums, rows, strict=True)
            ]

        def add_tile(other: Array, sums: Any) -> Any:
            def add_reader(reader: Array, state: Any) -> Any:
                found = [self.successes(0, scores.at[m, reader], tile, other) for m in modalities]
                return add_rows(state[0], found, own), _add(state[1], found)

            shape = _TILE, 8 * math.ceil(self.filled[1] / 8)
            nothing = [plgpu.layout_cast(jnp.zeros(shape, jnp.float32), _MATRIX)] * len(modalities)
            within, of_all = _each(range(scores.shape[1]), add_reader, (sums[0], nothing))
            return within, add_rows(sums[1], of_all, self.pairs)

        start = _zeros(len(own), jnp.float32), _zeros(len(self.pairs), jnp.uint32)
        within, total = _each(self.tiles[1], add_tile, start)
        for index, pair in enumerate(self.pairs):
            rows = within[own.index(pair)].astype(jnp.uint32) if pair in own else None
            products[tile, 0, index] = jnp.uint32(0) if rows is None else rows.sum(dtype=jnp.uint32)
            products[tile, 1, index] = total[index].sum(dtype=jnp.uint32)

    def gather(self, wins: Array, by_case: Array, squares: Array, products: Array) -> GroupSums:
        """Add up the tiles, and put the groups on the last axis but that of the cases."""
        pair = np.zeros((self.design.modalities,) * 2, int)
        for index, (a, b) in enumerate(self.pairs):
            pair[a, b] = pair[b, a] = index
        cases, matrices = [], []
        for tiles, filled, members in zip(self.tiles, self.filled, self.groups.cases, strict=True):
            own = jnp.moveaxis(by_case[:, tiles.start : tiles.stop, :, :filled], 2, 0)
            cases.append(own.reshape(*own.shape[:2], -1)[..., : members.shape[1]])
            matrices.append(squares[:, tiles.start : tiles.stop].sum(axis=1, dtype=float).T[pair])
        within, total = products.sum(axis=(0, 1), dtype=float)[:, pair]
        by_group = wins.sum(axis=1, dtype=float).swapaxes(0, 1)
        if not self.tied:
            within += jnp.diag(by_group.sum(axis=(1, 2)))
        return GroupSums(by_group, tuple(cases), tuple(matrices), within, total)


def _each(indices: range, step: Callable[..., Any], state: Any = None) -> Any:
    """Loop on the card. A step takes the index, and any state, which it returns."""
    body = (lambda index, _: step(index)) if state is None else step
    return lax.fori_loop(np.int32(indices.start), np.int32(indices.stop), body, state)


def _zeros(count: int, dtype: Any) -> list[Float[Array, " 64"]]:
    return [plgpu.layout_cast(jnp.zeros(_TILE, dtype), _MATRIX.reduce(1))] * count


def _products(by_modality: Sequence[Array], pairs: _ModalityPairs) -> list[Array]:
    return [by_modality[a] * by_modality[b] for a, b in pairs]


def _add[T](first: T, second: T) -> T:
    return jax.tree.map(lax.add, first, second)
