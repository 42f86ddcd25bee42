"""Steps of a sampler's inner loop that need one form on a CPU and another on a GPU."""

from collections.abc import Callable, Sequence

import jax
import jax.numpy as jnp
from jax.custom_batching import custom_vmap
from jaxtyping import Array, ArrayLike, Float, Int

from bayes_mrmc import runtime

SHORT_TABLE = 16
"""Up to this length a GPU tries every entry, since the gradient's additions would all collide."""


def product(
    left: Float[ArrayLike, "row inner"], right: Float[ArrayLike, "inner column"]
) -> Float[Array, "row column"]:
    """Multiply small matrices. A GPU fuses plain sums, and keeps all of float32's precision."""
    if runtime.for_cpu():
        return jnp.matmul(left, right)
    return (jnp.expand_dims(left, 2) * right).sum(axis=1)


def look_up(table: Float[Array, " entry"], index: Int[ArrayLike, "..."]) -> Float[Array, "..."]:
    """`table[index]`, for indices known to be in range, with a gradient that repeats exactly."""
    if runtime.for_cpu():
        return _entries(table, index)
    if len(table) <= SHORT_TABLE:
        return jnp.asarray(sum(jnp.where(index == at, each, 0) for at, each in enumerate(table)))
    return _repeatable_entries(table, jnp.asarray(index))


def _entries(table: Array, index: ArrayLike) -> Array:
    return table.at[index].get(mode="promise_in_bounds", wrap_negative_indices=False)


def _add(table: Array, index: Array, terms: Array) -> Array:
    return table.at[index].add(terms, mode="promise_in_bounds", wrap_negative_indices=False)


def _end_to_end(function: Callable[..., Array]) -> Callable[..., Array]:
    """Under `vmap`, lay all tables in one row. XLA would otherwise copy out a batch of indices."""
    mapped = custom_vmap(function)

    @mapped.def_vmap
    def _(size: int, batched: Sequence[bool], *inputs: Array) -> tuple[Array, bool]:
        tables, index, *terms = (
            each if has_axis else jnp.broadcast_to(each, (size, *each.shape))
            for each, has_axis in zip(inputs, batched, strict=True)
        )
        index += tables.shape[1] * jax.lax.broadcasted_iota(index.dtype, index.shape, 0)
        shape = tables.shape if terms else index.shape
        return mapped(tables.ravel(), index, *terms).reshape(shape), True

    return mapped


def _gradient(saved: tuple[Array, Array], slopes: Array) -> tuple[Array, None]:
    """Sum in whole numbers, since a GPU adds in any order and a chain magnifies any rounding."""
    table, index = saved
    unit = jnp.maximum(abs(slopes).sum(), 1e-20) / 2**30
    whole = jnp.round(slopes / unit).astype(jnp.int32)
    return unit * _end_to_end(_add)(jnp.zeros(table.shape, jnp.int32), index, whole), None


_repeatable_entries = jax.custom_vjp(_end_to_end(_entries))
_repeatable_entries.defvjp(lambda *inputs: (_repeatable_entries(*inputs), inputs), _gradient)
