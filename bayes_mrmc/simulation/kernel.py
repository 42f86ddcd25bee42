"""A per-study function compiled into a loop over batches on every device."""

import hashlib
import math
from collections.abc import Callable, Iterator
from contextlib import suppress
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
from bayes_mrmc.runtime import REPEATABLE, usable_cores
from bayes_mrmc.simulation.hosts import gather
from bayes_mrmc.simulation.tally import sums_of

type StudyFunction = Callable[[PRNGKeyArray, Any], PyTree]
"""A pure, hashable function that makes a tree of arrays from a study's key and the parameters."""

_BATCH_BYTES = {"cpu": 2**22, "gpu": 2**34}
"""On a CPU the memory that matters is the cache. A GPU is busy long before it is full, and larger
batches of fits would only put off progress and Ctrl-C."""
_LARGEST_BATCH = {"cpu": 256, "gpu": 2**16}
_FEWEST_BATCHES = 8
_LIVE_ARRAYS = 4
"""A study needs about this many of its largest array at once."""
_BYTES_PER_CALL = 2**23
_MOST_STEPS = 256
_SUMS = 5
"""A batch's block of output begins with this many rows of sums. Any kept studies follow."""
_FOR_CPU = {
    "xla_cpu_prefer_vector_width": 512,
    "xla_cpu_experimental_ynn_fusion_type": "LIBRARY_FUSION_TYPE_INDIVIDUAL_DOT",
    "xla_disable_hlo_passes": "tree_reduction_rewriter",
}
"""A study has many short sums. These options leave them to the compiler's own vector loops."""


@dataclass(frozen=True)
class Kernel:
    """Batch b holds studies b x batch onwards. A call deals its batches to the devices in turn."""

    study: StudyFunction
    structure: Any
    leaves: tuple[jax.ShapeDtypeStruct, ...]
    """These and `structure` give the shapes of the parameters."""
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
        """A digest of all that the function computes, its constants included."""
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
        block = 8 * self.width * (_SUMS + batch * self.keep)
        return int(np.clip(_BYTES_PER_CALL // block, 1, _MOST_STEPS))

    @cached_property
    def threads(self) -> int:
        """The calls that run at once. A user's Python function is kept to one thread."""
        names = (each.primitive.name for each in _equations(self._traced.jaxpr.jaxpr))
        if not _is_threaded(self.devices) or any("callback" in name for name in names):
            return 1
        chosen = jax.config.jax_num_cpu_devices
        return chosen if chosen > 0 else usable_cores()

    @cached_property
    def _compiled(self) -> tuple[int, Any]:
        device = next(each for each in self.devices if each.process_index == jax.process_index())
        memory = (device.memory_stats() or {}).get("bytes_limit", math.inf)
        batch = self.most
        if self.sized:
            room = min(_BATCH_BYTES[device.platform], memory / 2)
            fit = room / (_LIVE_ARRAYS * _largest_array(self._traced.jaxpr.jaxpr, device))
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
        def on_device(key_data: Array, parameters: PyTree, span: Array) -> Array:
            first, steps, stop = span
            device = jax.lax.axis_index("device")
            inputs = jax.tree.leaves((key_data, parameters))
            study = partial(core.jaxpr_as_fun(self._traced.jaxpr), *inputs)

            def step(index: Array, blocks: Array) -> Array:
                numbers = first + (index * len(self.devices) + device) * batch + np.arange(batch)
                columns = [leaf.reshape(batch, -1) for leaf in jax.vmap(study)(numbers)]
                rows = jnp.concatenate(columns, axis=1, dtype=float)
                # Or each of the sums would compute the outputs anew.
                rows = jax.lax.optimization_barrier(rows)
                block = jnp.concatenate([sums_of(rows, numbers < stop), *[rows] * self.keep])
                return jax.lax.dynamic_update_index_in_dim(blocks, block, index, 0)

            shape = self.most_steps(batch), _SUMS + batch * self.keep, self.width
            return jax.lax.fori_loop(0, steps, step, jnp.zeros(shape))[None]

        sharded = jax.shard_map(
            on_device,
            mesh=Mesh(np.array(self.devices), ("device",)),
            in_specs=PartitionSpec(),
            out_specs=PartitionSpec("device"),
            check_vma=False,
        )
        lowered = jax.jit(sharded).lower(*self._inputs, np.zeros(3, np.int64))
        if self.devices[0].platform == "cpu":
            with suppress(jax.errors.JaxRuntimeError):  # Another XLA may not know the options.
                return lowered.compile(_FOR_CPU)
        return lowered.compile(REPEATABLE)

    def advance(
        self, key_data: np.ndarray, parameters: PyTree, first: int, steps: int, stop: int
    ) -> tuple[Float[np.ndarray, "batch 5 output"], Float[np.ndarray, "study output"]]:
        """Run `steps` batches on each device, leaving out studies from `stop` on.

        Return the sums of each batch, and any kept rows, in the order of the studies.
        """
        with jax.enable_x64(True):
            found = self._compiled[1](key_data, parameters, np.array([first, steps, stop], "i8"))
        blocks = gather(found)[:, :steps].swapaxes(0, 1).reshape(-1, *found.shape[2:])
        blocks = blocks[: math.ceil((stop - first) / self.batch)]
        return blocks[:, :_SUMS], blocks[:, _SUMS:].reshape(-1, self.width)[: stop - first]


def working_devices(device: jax.Device) -> tuple[jax.Device, ...]:
    """One host's cores are threads on one device, so any number of them runs the same program."""
    devices = tuple(jax.devices(device.platform))
    return devices[:1] if _is_threaded(devices) else devices


def _is_threaded(devices: tuple[jax.Device, ...]) -> bool:
    return devices[0].platform == "cpu" and jax.process_count() == 1


def largest_batch(devices: tuple[jax.Device, ...], studies: int) -> int:
    """A short run gets smaller batches. On a CPU they do not depend on the number of cores."""
    platform = devices[0].platform
    share = math.ceil(studies / (_FEWEST_BATCHES if platform == "cpu" else len(devices)))
    return min(_LARGEST_BATCH[platform], 2 ** math.ceil(math.log2(share)))


def _largest_array(jaxpr: core.Jaxpr, device: jax.Device) -> int:
    """Count its bytes. A CPU sums comparisons and bits as it forms them, so they are left out."""
    arrays: list[Any] = [each.aval for equation in _equations(jaxpr) for each in equation.outvars]
    if device.platform == "cpu":
        arrays = [each for each in arrays if each.dtype not in (bool, np.uint32, np.int32)]
    return max([1, *(each.size * each.dtype.itemsize for each in arrays)])


def _equations(jaxpr: core.Jaxpr) -> Iterator[core.JaxprEqn]:
    for equation in jaxpr.eqns:
        yield equation
        for inner in core.jaxprs_in_params(equation.params):
            yield from _equations(inner)
