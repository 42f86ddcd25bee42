"""Steps of a sampler's inner loop that need one form on a CPU and another on a GPU."""

import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.custom_batching import custom_vmap
from jax.extend import core
from jaxtyping import Array, ArrayLike, Float, Int

from bayes_mrmc import runtime

SHORT_SUM = 16
"""Up to this length a GPU's sum is written out as additions."""
SHORT_TABLE = 16
"""Up to this length a GPU tries every entry, since the gradient's additions would all collide."""


def product(
    left: Float[ArrayLike, "row inner"], right: Float[ArrayLike, "inner column"]
) -> Float[Array, "row column"]:
    """Multiply small matrices. A GPU fuses plain sums, and keeps all of float32's precision."""
    if runtime.for_cpu():
        return jnp.matmul(left, right)
    return (jnp.expand_dims(left, 2) * right).sum(axis=1)


def for_few_kernels(function: Callable[[Array], Array], like: ArrayLike) -> Callable[[Any], Array]:
    """Prepare a function for a GPU's loop, in which each sum is a kernel unless it is written out.

    What does not depend on the argument is computed here, before the loop.
    """
    traced: Any = jax.make_jaxpr(function)(like)
    fixed, steps = dict(zip(traced.jaxpr.constvars, traced.consts, strict=True)), []

    def run(step: core.JaxprEqn, values: dict[core.Var, Any]) -> None:
        inputs = [x.val if isinstance(x, core.Literal) else values[x] for x in step.invars]
        if step.primitive is core.primitives.reduce_sum_p:
            found = _sum(inputs[0], step.params["axes"])
        else:
            found = step.primitive.bind(*inputs, **step.primitive.get_bind_params(step.params))
        values.update(zip(step.outvars, jax.tree.leaves(found), strict=True))

    for step in traced.jaxpr.eqns:
        is_fixed = all(isinstance(x, core.Literal) or x in fixed for x in step.invars)
        if is_fixed:
            run(step, fixed)
        # What is merely repeated is cheaper to form anew than to read.
        if not is_fixed or step.primitive is core.primitives.broadcast_in_dim_p:
            steps.append(step)

    def prepared(argument: Array) -> Array:
        values = fixed | {traced.jaxpr.invars[0]: argument}
        for step in steps:
            run(step, values)
        return values[traced.jaxpr.outvars[0]]

    return prepared


def _sum(values: Array, axes: Sequence[int]) -> Array:
    if math.prod(values.shape[axis] for axis in axes) > SHORT_SUM:
        return values.sum(axes)
    for axis in sorted(axes, reverse=True):
        terms = (jax.lax.index_in_dim(values, at, axis, False) for at in range(values.shape[axis]))
        values = sum(terms, jnp.zeros(np.delete(values.shape, axis), values.dtype))
    return values


def look_up(table: Float[Array, " entry"], index: Int[ArrayLike, "..."]) -> Float[Array, "..."]:
    """`table[index]`, for indices known to be in range, with a gradient that repeats exactly."""
    return look_up_each([table], index)[0]


def look_up_each(tables: Sequence[Array], index: Int[ArrayLike, "..."]) -> list[Array]:
    """Look up the same entries of equally long tables, which a GPU does in the same kernels."""
    if runtime.for_cpu():
        return [_entries(table, index) for table in tables]
    size, flat = len(tables[0]), jnp.ravel(index)
    if size <= SHORT_TABLE:
        found = product(jnp.stack(tables), flat == np.arange(size)[:, None])
    else:
        starts = size * np.arange(len(tables), dtype=np.int32)[:, None]
        found = _repeatable_entries(jnp.concatenate(tables), starts + flat)
    return [each.reshape(jnp.shape(index)) for each in jnp.split(found, len(tables))]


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


def repeatable_sums(
    add: Callable[[Array], Array],
    terms: Array,
    bound: Array,
    by_term: Callable[[Array], Array] = jnp.asarray,
) -> Array:
    """Add in whole numbers, since a GPU adds in any order and a chain magnifies any rounding.

    No sum of the terms' sizes exceeds its `bound`. With one for each sum, `by_term` hands them out.
    """
    unit = jnp.maximum(bound, 1e-20) / 2**30
    return unit * add(jnp.round(terms / by_term(unit)).astype(jnp.int32))


def _gradient(saved: tuple[Array, Array], slopes: Array) -> tuple[Array, None]:
    table, index = saved
    add = partial(_end_to_end(_add), jnp.zeros(table.shape, jnp.int32), index)
    return repeatable_sums(add, slopes, abs(slopes).sum()), None


_repeatable_entries = jax.custom_vjp(_end_to_end(_entries))
_repeatable_entries.defvjp(lambda *inputs: (_repeatable_entries(*inputs), inputs), _gradient)
