"""Steps of a sampler's inner loop that need one form on a CPU and another on a GPU."""

import math
from collections.abc import Callable, Sequence
from functools import partial, reduce
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.custom_batching import custom_vmap
from jax.extend import core
from jax.flatten_util import ravel_pytree
from jaxtyping import Array, ArrayLike, Float, Int

from bayes_mrmc import runtime

SHORT_ROWS = 1, 2, 4, 8, 16
"""XLA gives a kernel to a sum along rows this long, and fuses the sums of other short axes."""
SHORT_TABLE = 16
"""Up to this length a GPU tries every entry, since the gradient's additions would all collide."""


def product(
    left: Float[ArrayLike, "row inner"], right: Float[ArrayLike, "inner column"]
) -> Float[Array, "row column"]:
    """Multiply small matrices. A GPU fuses plain sums, and keeps all of float32's precision."""
    if runtime.for_cpu():
        return jnp.matmul(left, right)
    return (jnp.expand_dims(left, 2) * right).sum(axis=1)


def together[Tree](arrays: Tree) -> Tree:
    """Have a GPU compute these small arrays in one kernel, and not in one for each shape."""
    return arrays if runtime.for_cpu() else _joined(arrays)


@jax.custom_jvp
def _joined(arrays: Any) -> Any:
    joined, split = ravel_pytree(arrays)
    return split(jax.lax.optimization_barrier(joined))


_joined.defjvp(lambda inputs, changes: (_joined(*inputs), *changes))


def for_few_kernels(function: Callable[[Array], Array], like: ArrayLike) -> Callable[[Any], Array]:
    """Prepare a function for a GPU's loop, writing out the short sums that would be kernels.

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
        # Repeats and tables of matches are cheaper to form anew than to read.
        is_cheap = step.primitive in (core.primitives.broadcast_in_dim_p, core.primitives.eq_p)
        if not is_fixed or is_cheap:
            steps.append(step)

    def prepared(argument: Array) -> Array:
        values = fixed | {traced.jaxpr.invars[0]: argument}
        for step in steps:
            run(step, values)
        return values[traced.jaxpr.outvars[0]]

    return prepared


def _sum(values: Array, axes: Sequence[int]) -> Array:
    for axis in sorted(axes, reverse=True):
        length, *after = values.shape[axis:]
        if length in SHORT_ROWS and math.prod(after) == 1:
            values = reduce(jnp.add, jnp.unstack(values, axis=axis))
        else:
            values = values.sum(axis)
    return values


def look_up(table: Float[Array, " entry"], index: Int[ArrayLike, "..."]) -> Float[Array, "..."]:
    """`table[index]`, for indices known to be in range, with a gradient that repeats exactly."""
    if runtime.for_cpu():
        return _entries(table, index)
    if len(table) > SHORT_TABLE:
        return _repeatable_entries(table, jnp.asarray(index))
    chosen = jnp.ravel(index) == np.arange(len(table))[:, None]
    return product(table[None], chosen).reshape(jnp.shape(index))


def look_up_ends(
    table: Float[Array, " end"],
    index: Int[ArrayLike, "..."],
    members: Int[ArrayLike, "group place"] | None,
) -> tuple[Array, Array]:
    """`table[index]` and `table[index + 1]`. The table is equal groups, and then two constants.

    A row of `members` holds, once each, all flat places in `index` that point into its group, and
    any others. With it a GPU's gradient takes one kernel, and no atomic additions.
    """
    if runtime.for_cpu() or members is None:
        return look_up(table[:-1], index), look_up(table[1:], index)
    return _grouped_ends(table, jnp.asarray(index), jnp.asarray(members))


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
        row = jax.lax.broadcasted_iota(index.dtype, index.shape, 0)
        # The minimum is always `row`. It keeps XLA from giving the rows' starts a kernel.
        index += tables.shape[1] * jnp.minimum(row, index + size)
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


@jax.custom_vjp
def _grouped_ends(table: Array, index: Array, members: Array) -> tuple[Array, Array]:
    return _end_to_end(_entries)(table, index), _end_to_end(_entries)(table, index + 1)


def _grouped_gradient(saved: Sequence[Array], slopes: Sequence[Array]) -> tuple[Array, None, None]:
    """Each entry sums the slopes of those members of its group that point at it."""
    table, index, members = saved
    entry = np.arange(len(table) - 2).reshape(len(members), -1, 1)
    at, low, high = (_entries(each.ravel(), members)[:, None] for each in (index, *slopes))
    terms = jnp.where(at == entry, low, jnp.where(at == entry - 1, high, 0))
    return jnp.pad(terms.sum(axis=-1).ravel(), (0, 2)), None, None


_grouped_ends.defvjp(lambda *inputs: (_grouped_ends(*inputs), inputs), _grouped_gradient)
