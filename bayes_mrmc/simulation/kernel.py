"""A per-study function, compiled into a loop over batches and run on every device."""

import math
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import cached_property, lru_cache, partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax.extend import core
from jax.sharding import Mesh, PartitionSpec
from jaxtyping import Array, Float, Int, PRNGKeyArray, PyTree

from bayes_mrmc.errors import InputError
from bayes_mrmc.runtime import REPEATABLE, key_from_seed, usable_cores
from bayes_mrmc.simulation.hosts import gather
from bayes_mrmc.simulation.tally import SUMS, merge, sums_of

type StudyFunction = Callable[[PRNGKeyArray, Any], PyTree]
"""A pure, hashable function that makes a tree of arrays from a study's key and the parameters."""

_BATCH_BYTES = {"cpu": 2**22, "gpu": 2**34}
"""On a CPU the memory that matters is the cache. A GPU is busy long before it is full, and larger
batches of fits would only put off progress and Ctrl-C."""
_LARGEST_BATCH = {"cpu": 256, "gpu": 2**16}
_PYTHON_BATCH = 16
"""Studies that call Python run so few at a time that progress shows and Ctrl-C is heard."""
_FEWEST_BATCHES = 8
_LIVE_ARRAYS = 4
"""A study needs about this many of its largest array at once."""
_SECONDS_PER_CALL = 0.25
_BYTES_PER_CALL = 2**23
_MOST_STEPS = 256
_FOR_CPU = {
    "xla_cpu_prefer_vector_width": 512,
    "xla_cpu_experimental_ynn_fusion_type": "LIBRARY_FUSION_TYPE_INDIVIDUAL_DOT",
    "xla_disable_hlo_passes": "tree_reduction_rewriter",
}
"""A study has many short sums. These options leave them to the compiler's own vector loops."""


class Job(NamedTuple):
    """The arguments of `run_studies` that may differ within one run."""

    study: StudyFunction
    parameters: PyTree
    seed: int = 0
    keep: bool = False
    cycle: bool = False


class Progress(NamedTuple):
    """How far a job has come."""

    done: int
    seconds: float
    sums: Float[np.ndarray, "part 5 output"]
    """There is one part, but older checkpoints hold one for each device."""
    rows: Float[np.ndarray, "study output"]
    """Rows are empty unless they are kept, and only the first `done` are filled."""


class Kernel:
    """Batch b holds studies b x batch onwards. A call deals its batches to the devices in turn.

    The job's parameters are given as their shapes and structure, so that equal jobs share a kernel.
    A batch has `most` studies, or if it is `sized` as many of them as suit the memory.
    """

    def __init__(self, job: Job, devices: tuple[jax.Device, ...], most: int, sized: bool) -> None:
        def _one(key_data: Array, parameters: PyTree, number: Int[Array, ""]) -> PyTree:
            if job.cycle:
                parameters = jax.tree.map(lambda leaf: leaf[number % len(leaf)], parameters)
            key = jax.random.wrap_key_data(key_data)
            return job.study(jax.random.fold_in(key, number), parameters)

        key_data = jax.eval_shape(lambda: jax.random.key_data(jax.random.key(0)))
        self._inputs = key_data, jax.tree.unflatten(*job.parameters)
        self.traced = jax.jit(_one).trace(*self._inputs, np.int64(0))
        outputs = jax.tree.leaves_with_path(self.traced.out_info)
        self.columns = [jax.tree_util.keystr(at) for at, leaf in outputs for _ in range(leaf.size)]
        self.keep, self.width, self.platform = job.keep, len(self.columns), devices[0].platform

        # One host's cores are threads on one device, so any number of them runs the same program.
        threaded = self.platform == "cpu" and jax.process_count() == 1
        self.devices = devices[:1] if threaded else devices
        equations = list(_equations(self.traced.jaxpr.jaxpr))
        calls_python = any(
            "callback" in each.primitive.name or each.params.get("interpret") for each in equations
        )
        cores = max(jax.config.jax_num_cpu_devices, 0) or usable_cores()
        self.threads = cores if threaded and not calls_python else 1

        self._device = next(each for each in devices if each.process_index == jax.process_index())
        self._memory = (self._device.memory_stats() or {}).get("bytes_limit", math.inf)
        if sized:
            room = min(_BATCH_BYTES[self.platform], self._memory / 2)
            fit = room / (_LIVE_ARRAYS * _largest_array(equations, self.platform))
            most = min(most, 2 ** max(math.floor(math.log2(fit)), 0))
        self.batch = min(most, _PYTHON_BATCH) if sized and calls_python else most

    def unpack(self, rows: Float[np.ndarray, "row output"], cast: bool) -> PyTree:
        """Return the columns as the tree that a study returns, with the rows along each leaf."""
        leaves, structure = jax.tree.flatten(self.traced.out_info)
        columns = np.split(rows, np.cumsum([leaf.size for leaf in leaves])[:-1], axis=1)
        arrays = (
            column.reshape(len(rows), *leaf.shape).astype(leaf.dtype if cast else float)
            for column, leaf in zip(columns, leaves, strict=True)
        )
        return jax.tree.unflatten(structure, arrays)

    @property
    def output_shape(self) -> tuple[int, int, int]:
        """A call gives a block for each batch, which holds its sums and then any kept studies."""
        rows = SUMS + self.batch * self.keep
        steps = int(np.clip(_BYTES_PER_CALL // (8 * rows * self.width), 1, _MOST_STEPS))
        return steps, rows, self.width

    @cached_property
    def program(self) -> Callable[..., Array]:
        """Compiling it shrinks the batch until the program fits the memory of every host."""
        while True:
            self.batch = int(gather(np.array(self.batch)).min())
            with jax.enable_x64(True):
                compiled = self._compile()
            needed = compiled.memory_analysis().temp_size_in_bytes
            if (share := gather(np.array(needed / self._memory)).max()) < 0.9:
                return compiled
            if self.batch == 1:
                kind = self._device.device_kind
                raise InputError(f"One study needs more memory than the {kind} has.")
            self.batch = max(self.batch // math.ceil(2 * share), 1)

    def _compile(self) -> Any:
        batch = self.batch

        def on_device(key_data: Array, parameters: PyTree, span: Array) -> Array:
            first, steps, stop = span
            device = jax.lax.axis_index("device")
            inputs = jax.tree.leaves((key_data, parameters))
            study = partial(core.jaxpr_as_fun(self.traced.jaxpr), *inputs)

            def step(index: Array, blocks: Array) -> Array:
                numbers = first + (index * len(self.devices) + device) * batch + np.arange(batch)
                columns = [leaf.reshape(batch, -1) for leaf in jax.vmap(study)(numbers)]
                # Without the barrier, each of the sums would compute the outputs anew.
                rows = jax.lax.optimization_barrier(jnp.concatenate(columns, axis=1, dtype=float))
                block = jnp.concatenate([sums_of(rows, numbers < stop), *[rows] * self.keep])
                return jax.lax.dynamic_update_index_in_dim(blocks, block, index, 0)

            return jax.lax.fori_loop(0, steps, step, jnp.zeros(self.output_shape))[None]

        mesh, whole, dealt = Mesh(self.devices, "device"), PartitionSpec(), PartitionSpec("device")
        loop = jax.shard_map(on_device, mesh=mesh, in_specs=whole, out_specs=dealt, check_vma=False)
        lowered = jax.jit(loop).lower(*self._inputs, np.zeros(3, np.int64))
        if self.platform == "cpu":
            with suppress(jax.errors.JaxRuntimeError):  # Another XLA may not know the options.
                return lowered.compile(_FOR_CPU)
        return lowered.compile(REPEATABLE)


_kernel_for = lru_cache(maxsize=32)(Kernel)


class Worker:
    """A worker takes one job from its `state` to a number of studies."""

    def __init__(self, job: Job, studies: int, device: jax.Device, batch: int | None) -> None:
        self.key_data = np.asarray(jax.random.key_data(key_from_seed(job.seed)))
        self.parameters = jax.tree.map(np.asarray, job.parameters)
        leaves, structure = jax.tree.flatten(self.parameters)
        shapes = tuple(jax.ShapeDtypeStruct(leaf.shape, leaf.dtype) for leaf in leaves)
        devices = tuple(jax.devices(device.platform))
        abstract = job._replace(parameters=(structure, shapes), seed=0)
        self.job, most = job, batch or _largest_batch(devices, studies)
        self.kernel = _kernel_for(abstract, devices, most, batch is None)

    def start(self, studies: int, saved: Progress | None = None) -> None:
        """Set the number of studies to reach, from none or from those that were saved."""
        rows = np.empty((studies if self.job.keep else 0, self.kernel.width))
        saved = saved or Progress(0, 0.0, np.zeros((1, SUMS, self.kernel.width)), rows[:0])
        if saved.done > studies:
            raise InputError(
                f"The checkpoint already holds {saved.done:,} studies, more than the {studies:,} "
                "asked for. Ask for at least as many, or give a new file name."
            )
        rows[: len(saved.rows)] = saved.rows
        self.studies = studies
        self.state = Progress(int(saved.done), float(saved.seconds), merge(saved.sums)[None], rows)

    def work(self) -> Iterator[Progress]:
        """Yield the state a few times a second, until the studies are done.

        Batches are added in order, so neither the cores nor where calls end changes the sums.
        """
        kernel, steps = self.kernel, 1
        with ThreadPoolExecutor(kernel.threads) as pool:
            while (state := self.state).done < self.studies:
                advance = partial(self.advance, kernel.program)
                stride = kernel.batch * len(kernel.devices)
                left = math.ceil((self.studies - state.done) / (stride * kernel.threads))
                steps = min(steps, left, kernel.output_shape[0])
                done = min(state.done + kernel.threads * steps * stride, self.studies)
                start = time.perf_counter()
                first, *later = range(state.done, done, steps * stride)
                others = [pool.submit(advance, each, steps) for each in later]
                found = [advance(first, steps), *(each.result() for each in others)]
                seconds = float(gather(np.array(time.perf_counter() - start)).max())
                sums, state.rows[state.done : done] = map(np.concatenate, zip(*found, strict=True))
                total = merge(np.concatenate([state.sums, sums]))
                self.state = Progress(done, state.seconds + seconds, total[None], state.rows)
                yield self.state
                steps = math.ceil(steps * _SECONDS_PER_CALL / seconds)

    def advance(
        self, program: Callable[..., Array], first: int, steps: int
    ) -> tuple[Float[np.ndarray, "batch 5 output"], Float[np.ndarray, "study output"]]:
        """Run `steps` batches on each device. Return their sums and any kept rows, in order."""
        with jax.enable_x64(True):
            span = np.array([first, steps, self.studies], np.int64)
            found, left = program(self.key_data, self.parameters, span), self.studies - first
        blocks = gather(found)[:, :steps].swapaxes(0, 1).reshape(-1, *found.shape[2:])
        blocks = blocks[: math.ceil(left / self.kernel.batch)]
        return blocks[:, :SUMS], blocks[:, SUMS:].reshape(-1, self.kernel.width)[:left]


def _largest_batch(devices: tuple[jax.Device, ...], studies: int) -> int:
    """A short run gets smaller batches. On a CPU they do not depend on the number of cores."""
    platform = devices[0].platform
    share = math.ceil(studies / (_FEWEST_BATCHES if platform == "cpu" else len(devices)))
    return min(_LARGEST_BATCH[platform], 2 ** math.ceil(math.log2(share)))


def _largest_array(equations: list[core.JaxprEqn], platform: str) -> int:
    """Count its bytes. A CPU sums comparisons and bits as it forms them, so they are left out."""
    arrays: list[Any] = [each.aval for equation in equations for each in equation.outvars]
    if platform == "cpu":
        arrays = [each for each in arrays if each.dtype not in (bool, np.uint32, np.int32)]
    return max([1, *(each.size * each.dtype.itemsize for each in arrays)])


def _equations(jaxpr: core.Jaxpr) -> Iterator[core.JaxprEqn]:
    for equation in jaxpr.eqns:
        yield equation
        for inner in core.jaxprs_in_params(equation.params):
            yield from _equations(inner)
