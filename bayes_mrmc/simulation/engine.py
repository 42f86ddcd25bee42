"""Run a function over many simulated studies, in flat memory, on every device."""

import math
import time
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import lru_cache, partial
from itertools import zip_longest
from typing import NamedTuple

import jax
import numpy as np
from jaxtyping import PyTree

from bayes_mrmc.errors import InputError
from bayes_mrmc.output import PathLike
from bayes_mrmc.runtime import computing, key_from_seed, progress_bar, usable_cores
from bayes_mrmc.simulation import checkpoint as checkpoints
from bayes_mrmc.simulation.checkpoint import Identity, Progress
from bayes_mrmc.simulation.hosts import gather, require_agreement, stopping_together
from bayes_mrmc.simulation.kernel import Kernel, StudyFunction, largest_batch, working_devices
from bayes_mrmc.simulation.recognition import recognise
from bayes_mrmc.simulation.streams import MOST_STUDIES
from bayes_mrmc.simulation.tally import Tally, merge

MOST_KEPT_BYTES = 2**32

_COMPILED_AT_ONCE = 8
_SECONDS_PER_CALL = 0.25
_SECONDS_PER_CHECKPOINT = 2.0
_SECONDS_TO_RECOGNISE = 10.0
_FEWEST_REPEATED = 10
_WORK_PER_SAVE = 20
"""Large checkpoints are saved less often, so that saving takes one part in this many."""


@dataclass(frozen=True)
class Execution:
    """Where and how studies run. None of this changes which studies they are."""

    device: str | None = None
    """All devices of this kind are used; by default the best kind present."""
    checkpoint: PathLike | None = None
    """It is saved every few seconds and on Ctrl-C or SIGTERM, and resumed from if it exists."""
    progress: bool = True
    batch: int | None = None
    """So many studies run at once on each core or GPU. By default they fill its memory."""
    request: Mapping[str, object] | None = None
    """What the user asked for, by which a checkpoint of another computation is recognised."""

    def __post_init__(self) -> None:
        if self.batch is not None and self.batch < 1:
            raise InputError(f"batch must be at least 1; got {self.batch}.")


class Job(NamedTuple):
    study: StudyFunction
    parameters: PyTree
    seed: int = 0


@dataclass(frozen=True, eq=False)
class Run:
    studies: int
    tally: PyTree
    """The tree that a study returns, with a `Tally` for each leaf."""
    per_study: PyTree | None
    """If kept, the same tree of NumPy arrays, with studies along the first axis."""
    seconds: float
    """This leaves out compilation, and is summed over resumptions."""
    devices: tuple[jax.Device, ...]
    notes: tuple[str, ...] = ()
    """They tell the user if the figures are those that another computation saved."""

    @property
    def studies_per_second(self) -> float:
        return self.studies / self.seconds


def run_studies(
    study: StudyFunction,
    parameters: PyTree,
    studies: int,
    *,
    seed: int = 0,
    keep: bool = False,
    cycle: bool = False,
    execution: Execution | None = None,
) -> Run:
    """Tally `study(study_key(seed, i), parameters)` for i from 0, with float64 enabled.

    With `cycle`, every parameter has a leading axis, of posterior draws for instance, and study i
    takes row i modulo its length. A later run of an equal function, with parameters of the same
    shapes, is not compiled again.
    """
    return run_sweep(
        study, [parameters], studies, seed=seed, keep=keep, cycle=cycle, execution=execution
    )[0]


def run_sweep(
    study: StudyFunction,
    settings: Sequence[PyTree],
    studies: int,
    *,
    seed: int = 0,
    keep: bool = False,
    cycle: bool = False,
    execution: Execution | None = None,
) -> list[Run]:
    """`run_studies` for each of several parameter settings, under one bar and one checkpoint.

    All settings meet the same random numbers, which makes their differences precise.
    """
    jobs = [Job(study, setting, seed) for setting in settings]
    return run_jobs(jobs, studies, keep=keep, cycle=cycle, execution=execution)


def run_jobs(
    jobs: Sequence[Job],
    studies: int,
    *,
    keep: bool = False,
    cycle: bool = False,
    execution: Execution | None = None,
) -> list[Run]:
    """A sweep in which the function and the seed may differ too, as over designs."""
    execution = execution or Execution()
    if not isinstance(studies, int | np.integer) or not 1 <= studies <= MOST_STUDIES:
        raise InputError(
            f"studies must be a whole number from 1 to {MOST_STUDIES:,}; got {studies}."
        )
    if execution.request is not None:
        own = {"seed": [int(job.seed) for job in jobs], "per_study": keep}
        execution = replace(execution, request={**execution.request, **own})
    settings = [jax.tree.map(np.asarray, job.parameters) for job in jobs]
    with computing(execution.device) as device:
        key_data = np.array([jax.random.key_data(key_from_seed(job.seed)) for job in jobs])
        kernels = [
            _kernel_for(job.study, setting, int(studies), cycle, keep, device, execution.batch)
            for job, setting in zip(jobs, settings, strict=True)
        ]
        if keep and 8 * studies * sum(kernel.width for kernel in kernels) > MOST_KEPT_BYTES:
            raise InputError(
                f"The results of {studies:,} studies would take over {MOST_KEPT_BYTES >> 30} GiB. "
                "Simulate fewer, or where it is an option do not keep each study's results."
            )
        states, notes = _work(kernels, key_data, settings, int(studies), execution)
    return [
        Run(
            int(state.done),
            jax.tree.map(Tally, kernel.unpack(state.sums[0], cast=False)),
            kernel.unpack(state.rows, cast=True) if keep else None,
            float(state.seconds),
            tuple(jax.devices(device.platform)),
            notes,
        )
        for kernel, state in zip(kernels, states, strict=True)
    ]


def _kernel_for(
    study: StudyFunction,
    setting: PyTree,
    studies: int,
    cycle: bool,
    keep: bool,
    device: jax.Device,
    batch: int | None,
) -> Kernel:
    leaves, structure = jax.tree.flatten(setting)
    shapes = tuple(jax.ShapeDtypeStruct(leaf.shape, leaf.dtype) for leaf in leaves)
    devices = working_devices(device)
    most = batch or largest_batch(devices, studies)
    return _reused(Kernel(study, structure, shapes, cycle, keep, devices, most, batch is None))


@lru_cache(maxsize=32)
def _reused(kernel: Kernel) -> Kernel:
    """An equal kernel that has already been compiled, if there is one."""
    return kernel


def _work(
    kernels: Sequence[Kernel],
    key_data: np.ndarray,
    settings: Sequence[PyTree],
    studies: int,
    execution: Execution,
) -> tuple[list[Progress], tuple[str, ...]]:
    """Return the state of each job, and any notes for the user."""
    path, identity, saved = execution.checkpoint, Identity(""), None
    if path is not None or jax.process_count() > 1:
        identity = checkpoints.identify(kernels, key_data, settings, execution.request)
    if path is not None:
        saved = checkpoints.load(path)
    held = saved[1] if saved else []
    require_agreement(identity, studies, [int(state.done) for state in held])

    def repeat(index: int) -> Progress:
        kernel, done = kernels[index], int(held[index].done)
        for state in _calls(kernel, key_data[index], settings[index], _start(kernel, done), done):
            if (
                state.seconds > _SECONDS_TO_RECOGNISE / len(kernels)
                and state.done >= _FEWEST_REPEATED
            ):
                break
        return state

    if path and saved and (note := recognise(path, *saved, identity, kernels, repeat)):
        return [_start(k, at.done, at) for k, at in zip(kernels, held, strict=True)], (note,)
    states = [_start(kernel, studies, state) for kernel, state in zip_longest(kernels, held)]
    if not (unfinished := [k for k, at in zip(kernels, states, strict=True) if at.done < studies]):
        return states, ()

    def save() -> float:
        """Return when the next save is due."""
        start = time.monotonic()
        if path is not None and jax.process_index() == 0:
            checkpoints.save(path, identity, states)
        now = time.monotonic()
        return now + max(_SECONDS_PER_CHECKPOINT, _WORK_PER_SAVE * (now - start))

    due = save()
    _compile_together(unfinished)
    with stopping_together() as stop_if_asked:
        try:
            with progress_bar("Simulating", execution.progress) as advance:
                for index, (kernel, setting) in enumerate(zip(kernels, settings, strict=True)):
                    for state in _calls(kernel, key_data[index], setting, states[index], studies):
                        states[index] = state
                        stop_if_asked()
                        advance(index * studies + state.done, len(states) * studies)
                        due = save() if time.monotonic() > due else due
        finally:
            save()
    return states, ()


def _compile_together(kernels: Sequence[Kernel]) -> None:
    """Compile side by side, or a GPU would stand idle. Several hosts must keep to one order."""

    def compile_one(kernel: Kernel) -> int:
        with jax.enable_x64(True):
            return kernel.batch

    if len(set(kernels)) > 1 and jax.process_count() == 1:
        with ThreadPoolExecutor(min(usable_cores(), _COMPILED_AT_ONCE)) as pool:
            list(pool.map(compile_one, dict.fromkeys(kernels)))


def _calls(
    kernel: Kernel, key_data: np.ndarray, setting: PyTree, state: Progress, studies: int
) -> Iterator[Progress]:
    """Batches are added in order, so neither the cores nor where calls end changes the sums."""
    steps, advance = 1, partial(kernel.advance, key_data, setting)
    with ThreadPoolExecutor(kernel.threads) as pool:
        while state.done < studies:
            stride = kernel.batch * len(kernel.devices)
            left = math.ceil((studies - state.done) / (stride * kernel.threads))
            steps = min(steps, left, kernel.most_steps(kernel.batch))
            done = min(state.done + kernel.threads * steps * stride, studies)
            start = time.perf_counter()
            calls = [(first, steps, studies) for first in range(state.done, done, steps * stride)]
            others = [pool.submit(advance, *call) for call in calls[1:]]
            found = [advance(*calls[0]), *(call.result() for call in others)]
            seconds = float(gather(np.array(time.perf_counter() - start)).max())
            sums, state.rows[state.done : done] = map(np.concatenate, zip(*found, strict=True))
            total = merge(np.concatenate([state.sums, sums]))
            state = Progress(done, state.seconds + seconds, total[None], state.rows)
            yield state
            steps = math.ceil(steps * _SECONDS_PER_CALL / seconds)


def _start(kernel: Kernel, studies: int, saved: Progress | None = None) -> Progress:
    sums = np.zeros((1, 5, kernel.width))
    rows = np.empty((studies if kernel.keep else 0, kernel.width))
    if saved is None:
        return Progress(0, 0.0, sums, rows)
    if saved.done > studies:
        raise InputError(
            f"The checkpoint already holds {saved.done:,} studies, more than the {studies:,} asked "
            "for. Ask for at least as many, or give a new file name."
        )
    sums[0] = merge(saved.sums)
    rows[: len(saved.rows)] = saved.rows
    return Progress(int(saved.done), float(saved.seconds), sums, rows)
