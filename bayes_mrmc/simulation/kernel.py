"""A per-study function compiled into a loop over batches on every device."""

import hashlib
import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.extend import core
from jax.sharding import Mesh, PartitionSpec
from jaxtyping import Array, Float, Int, PRNGKeyArray, PyTree

from bayes_mrmc.errors import InputError
from bayes_mrmc.runtime import REPEATABLE
from bayes_mrmc.simulation.hosts import gather
from bayes_mrmc.simulation.tally import Sums, merge, sums_of

type StudyFunction = Callable[[PRNGKeyArray, Any], PyTree]
"""From one study's key and the parameters to a tree of arrays. It must be pure and hashable."""

_BATCH_BYTES = {"cpu": 2**22, "gpu": 2**34}
"""On a CPU the memory that matters is the cache. A GPU is busy long before it is full, and larger
batches of fits would only put off progress and Ctrl-C."""
_LARGEST_BATCH = {"cpu": 256, "gpu": 2**16}
_LIVE_ARRAYS = 4
"""A study needs about this many of its largest array at once."""
_KEPT_BYTES_PER_CALL = 2**23


@dataclass(frozen=True)
class Kernel:
    """Batch b holds studies b x batch onwards, and goes to device b modulo the devices."""

    study: StudyFunction
    structure: Any
    leaves: tuple[jax.ShapeDtypeStruct, ...]
    """With `structure`, the shapes of the parameters."""
    cycle: bool
    keep: bool
    devices: tuple[jax.Device, ...]
    most: int
    """An upper limit on the batch."""
    sized: bool
    """Whether memory is to limit the batch further."""

    def _one(self, key_data: Array, parameters: PyTree, number: Int[Array, ""]) -> PyTree:
        if self.cycle:
            parameters = jax.tree.map(lambda leaf: leaf[number % len(leaf)], parameters)
        key = jax.random.wrap_key_data(key_data)
        return self.study(jax.random.fold_in(key, number), parameters)

    @cached_property
    def _inputs(self) -> tuple[Any, Any]:
        key_data = jax.eval_shape(lambda: jax.random.key_data(jax.random.key(0)))
        return key_data, jax.tree.unflatten(self.structure, self.leaves)

    @cached_property
    def _traced(self) -> Any:
        return jax.jit(self._one).trace(*self._inputs, np.int64(0))

    @cached_property
    def fingerprint(self) -> str:
        """Of all that the function computes, its constants included."""
        return hashlib.sha256(self._traced.lower().as_text().encode()).hexdigest()

    @cached_property
    def columns(self) -> list[str]:
        """Each number that a study yields is named by its place in the tree."""
        leaves = jax.tree.leaves_with_path(self._traced.out_info)
        return [jax.tree_util.keystr(path) for path, leaf in leaves for _ in range(leaf.size)]

    @property
    def width(self) -> int:
        return len(self.columns)

    def unpack(self, rows: Float[np.ndarray, "row output"], cast: bool) -> PyTree:
        """Columns as the tree that a study returns, each leaf with the rows as its first axis."""
        leaves, structure = jax.tree.flatten(self._traced.out_info)
        columns = np.split(rows, np.cumsum([leaf.size for leaf in leaves])[:-1], axis=1)
        arrays = (
            column.reshape(len(rows), *leaf.shape).astype(leaf.dtype if cast else float)
            for column, leaf in zip(columns, leaves, strict=True)
        )
        return jax.tree.unflatten(structure, arrays)

    @property
    def batch(self) -> int:
        return self._compiled[0]

    def most_steps(self, batch: int) -> int:
        return max(_KEPT_BYTES_PER_CALL // (8 * self.width * batch), 1) if self.keep else 2**30

    @cached_property
    def _compiled(self) -> tuple[int, Any]:
        device = next(each for each in self.devices if each.process_index == jax.process_index())
        memory = (device.memory_stats() or {}).get("bytes_limit", math.inf)
        batch = self.most
        if self.sized:
            room = min(_BATCH_BYTES[device.platform], memory / 2)
            fit = room / (_LIVE_ARRAYS * max(_array_bytes(self._traced.jaxpr.jaxpr)))
            batch = min(2 ** max(math.floor(math.log2(fit)), 0), batch)
        while True:
            batch = int(gather(np.array(batch)).min())
            compiled = self._compile(batch)
            over = gather(np.array(compiled.memory_analysis().temp_size_in_bytes / memory)).max()
            if over < 0.9:
                return batch, compiled
            if batch == 1:
                raise InputError(f"One study needs more memory than the {device.device_kind} has.")
            batch = max(batch // math.ceil(2 * over), 1)

    def _compile(self, batch: int) -> Any:
        def on_device(key_data: Array, parameters: PyTree, sums: Array, span: Array) -> Any:
            first, steps, stop = span
            device = jax.lax.axis_index("device")
            inputs = jax.tree.leaves((key_data, parameters))
            study = partial(core.jaxpr_as_fun(self._traced.jaxpr), *inputs)

            def step(index: Array, state: tuple[Sums, Array]) -> tuple[Sums, Array]:
                numbers = first + (index * len(self.devices) + device) * batch + jnp.arange(batch)
                columns = [leaf.reshape(batch, -1) for leaf in jax.vmap(study)(numbers)]
                rows = jnp.concatenate(columns, axis=1, dtype=float)
                # Or each of the sums would compute the outputs anew.
                rows = jax.lax.optimization_barrier(rows)
                kept = state[1].at[index].set(rows) if self.keep else state[1]
                return merge(state[0], sums_of(rows, numbers < stop)), kept

            kept = jnp.zeros((self.most_steps(batch) if self.keep else 1, batch, self.width))
            sums, kept = jax.lax.fori_loop(0, steps, step, (sums[device], kept))
            return sums, kept if self.keep else jnp.zeros(1)

        sharded = jax.shard_map(
            lambda *inputs: jax.tree.map(lambda each: each[None], on_device(*inputs)),
            mesh=Mesh(np.array(self.devices), ("device",)),
            in_specs=PartitionSpec(),
            out_specs=PartitionSpec("device"),
            check_vma=False,
        )
        sums = np.zeros((len(self.devices), 5, self.width))
        lowered = jax.jit(sharded).lower(*self._inputs, sums, np.zeros(3, np.int64))
        return lowered.compile(REPEATABLE)

    def advance(
        self,
        key_data: np.ndarray,
        parameters: PyTree,
        sums: Float[np.ndarray, "device 5 output"],
        first: int,
        steps: int,
        stop: int,
    ) -> tuple[Float[np.ndarray, "device 5 output"], Float[np.ndarray, "study output"]]:
        """Add `steps` batches on each device to its sums, leaving out studies from `stop` on."""
        span = np.array([first, steps, stop], np.int64)
        sums, kept = self._compiled[1](key_data, parameters, sums, span)
        if not self.keep:
            return gather(sums), np.empty((0, self.width))
        rows = gather(kept)[:, :steps].swapaxes(0, 1).reshape(-1, self.width)
        return gather(sums), rows[: stop - first]


def largest_batch(device: jax.Device) -> int:
    return _LARGEST_BATCH[device.platform]


def _array_bytes(jaxpr: core.Jaxpr) -> Iterator[int]:
    for equation in jaxpr.eqns:
        for variable in equation.outvars:
            yield variable.aval.size * variable.aval.dtype.itemsize  # type: ignore[attr-defined]
        for inner in core.jaxprs_in_params(equation.params):
            yield from _array_bytes(inner)
