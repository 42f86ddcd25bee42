"""Run a function over many simulated studies, in flat memory, on every device."""

import time
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from itertools import zip_longest
from typing import Literal

import jax
from jaxtyping import PyTree

from bayes_mrmc.errors import InputError, require_count
from bayes_mrmc.output import PathLike
from bayes_mrmc.runtime import computing, progress_bar, usable_cores
from bayes_mrmc.simulation import checkpoint
from bayes_mrmc.simulation.hosts import require_agreement, stopping_together
from bayes_mrmc.simulation.kernel import Job, StudyFunction, Worker
from bayes_mrmc.simulation.paths import choose_path, wants_kernel
from bayes_mrmc.simulation.scores import MOST_STUDIES
from bayes_mrmc.simulation.tally import Tally

_MOST_KEPT_BYTES = 2**32
_COMPILED_AT_ONCE = 8
_SECONDS_PER_CHECKPOINT = 2.0
_WORK_PER_SAVE = 20
"""Large checkpoints are saved less often, so that saving takes one part in this many."""


@dataclass(frozen=True)
class Execution:
    """Where and how studies run. No setting here changes which studies they are."""

    device: str | None = None
    """All devices of this kind are used; by default the best kind present."""
    checkpoint: PathLike | None = None
    """It is saved every few seconds and on Ctrl-C or SIGTERM, and resumed from if it exists."""
    progress: bool = True
    batch: int | None = None
    """So many studies run at once on each core or GPU. By default they fill its memory."""
    request: Mapping[str, object] | None = None
    """What the user asked for, by which a checkpoint of another computation is recognised."""
    fused: bool | None = None
    """Whether to try the fused kernel. By default GPUs from Hopper on do."""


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
    """They tell the user if another computation saved the figures, or the fused kernel failed."""
    path: Literal["fused", "portable"] = "portable"
    """The fused kernel drew and counted the studies, or the code that runs on any device did."""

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
    return run_jobs([Job(study, parameters, seed, keep, cycle)], studies, execution)[0]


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
    """Run each of several settings on the same random numbers, so that differences are precise."""
    return run_jobs([Job(study, each, seed, keep, cycle) for each in settings], studies, execution)


def run_jobs(jobs: Sequence[Job], studies: int, execution: Execution | None = None) -> list[Run]:
    """Run any jobs, such as those of several designs, under one bar and one checkpoint."""
    execution = execution or Execution()
    require_count("studies", studies, 1, MOST_STUDIES)
    if execution.batch is not None:
        require_count("batch", execution.batch, 1, MOST_STUDIES)
    studies = int(studies)
    with computing(execution.device) as device:
        workers = [Worker(job, studies, device, execution.batch) for job in jobs]
        kept = sum(each.kernel.width for each in workers if each.job.keep)
        if 8 * studies * kept > _MOST_KEPT_BYTES:
            raise InputError(
                f"The results of {studies:,} studies would take over {_MOST_KEPT_BYTES >> 30} GiB. "
                "Simulate fewer, or where it is an option do not keep each study's results."
            )
        notes = _work(workers, studies, device, execution)
    runs, devices = [], tuple(jax.devices(device.platform))
    for worker, job in zip(workers, jobs, strict=True):
        done, seconds, sums, rows = worker.state
        tally = jax.tree.map(Tally, worker.kernel.unpack(sums[0], cast=False))
        per_study = worker.kernel.unpack(rows, cast=True) if worker.job.keep else None
        path = "portable" if worker.job is job else "fused"
        runs.append(Run(done, tally, per_study, seconds, devices, notes, path))
    return runs


def _work(
    workers: list[Worker], studies: int, device: jax.Device, execution: Execution
) -> tuple[str, ...]:
    """Take the workers from any checkpoint to their end, and return any notes for the user.

    A worker is replaced if the fused kernel does its job. Checkpoints suit either path.
    """
    path, identity = execution.checkpoint, checkpoint.Identity("")
    if path is not None or jax.process_count() > 1:
        identity = checkpoint.identify(workers, execution.request)
    saved, held = checkpoint.load(path)
    require_agreement(identity, studies, [int(state.done) for state in held])
    note = checkpoint.recognise(path, saved, held, identity, workers) if path and saved else None
    for worker, state in zip_longest(workers, held):
        worker.start(int(state.done) if note else studies, state)
    notes = [note]
    if not note and wants_kernel(device, execution.fused):
        chosen = [choose_path(each, device, execution.batch) for each in workers]
        workers[:], notes = zip(*chosen, strict=True)
    notes = tuple(filter(None, dict.fromkeys(notes)))
    unfinished = dict.fromkeys(each.kernel for each in workers if each.state.done < each.studies)
    if not unfinished:
        return notes

    def save() -> float:
        """Return when the next save is due."""
        start = time.monotonic()
        if path is not None and jax.process_index() == 0:
            checkpoint.save(path, identity, [each.state for each in workers])
        now = time.monotonic()
        return now + max(_SECONDS_PER_CHECKPOINT, _WORK_PER_SAVE * (now - start))

    due, shown = save(), execution.progress
    # Kernels compile side by side, or a GPU would stand idle. Several hosts must keep to one order.
    if len(unfinished) > 1 and jax.process_count() == 1:
        with ThreadPoolExecutor(min(usable_cores(), _COMPILED_AT_ONCE)) as pool:
            list(pool.map(lambda kernel: kernel.program, unfinished))
    with stopping_together() as stop_if_asked, progress_bar("Simulating", shown) as advance:
        try:
            for index, worker in enumerate(workers):
                for state in worker.work():
                    stop_if_asked()
                    advance(index * studies + state.done, len(workers) * studies)
                    due = save() if time.monotonic() > due else due
        finally:
            save()
    return notes
