"""Choose between the fused kernel and the portable path, and trust the kernel only once checked."""

import os
from dataclasses import dataclass
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, PRNGKeyArray

from bayes_mrmc.estimators.counting import count_successes
from bayes_mrmc.estimators.group_sums import GroupSums, ReaderGroups
from bayes_mrmc.simulation.aided import AidedReading
from bayes_mrmc.simulation.design import Design
from bayes_mrmc.simulation.kernel import Job, StudyFunction, Worker
from bayes_mrmc.simulation.roe_metz import RoeMetz
from bayes_mrmc.simulation.scores import Simulator, layers, simulate_scores
from bayes_mrmc.simulation.variants import Ratings

SWITCH = "BAYES_MRMC_FUSED"
"""Where this environment variable is 0, runs take the portable path."""
CHECKED = {"gpu": 4096, "cpu": 2}
"""So many first studies take both paths. They fill a card, and the interpreter is slow."""

_HOPPER = 9.0
_SIMULATORS = [RoeMetz], [AidedReading], [Ratings, RoeMetz]
_MOST_MODALITIES, _MOST_READERS = 3, 128
"""More modalities do not fit the registers, and a larger group's products do not fit float32."""
_ROUNDING = 1e-5
"""The paths' draws differ in their last bits, which reverses under this share of comparisons."""
_STRAY_CASES = 4
"""Rounding may also move a score over a cutpoint. So many cases in all may change wholly."""


class Fusion(NamedTuple):
    """A study function offers the kernel by returning this from its `fusion(parameters)`."""

    study: StudyFunction
    """It gives the same outputs through `fused.count_fused`, of this model and design."""
    model: Simulator
    design: Design


def can_fuse(model: Simulator, design: Design) -> bool:
    is_known = [*map(type, layers(model))] in _SIMULATORS
    if not is_known or (groups := ReaderGroups.of(design)) is None:
        return False
    readers, cases = groups.readers.shape[1], max(each.shape[1] for each in groups.cases)
    # The kernel sums the products of 64 cases at a time, in 32 bits.
    largest = 64 * (1 + model.tied) ** 2 * readers * cases * max(readers, cases)
    return design.modalities <= _MOST_MODALITIES and readers <= _MOST_READERS and largest < 2**32


def wants_kernel(device: jax.Device, fused: bool | None) -> bool:
    if fused is not None:
        return fused
    return (
        os.environ.get(SWITCH) != "0" and float(getattr(device, "compute_capability", 0)) >= _HOPPER
    )


@dataclass(frozen=True)
class BothPaths:
    """For each kind of sum, this gives the kernel's error and the portable path's total."""

    design: Design

    def __call__(self, key: PRNGKeyArray, model: Any) -> Float[Array, "2 kind"]:
        from bayes_mrmc.simulation.fused import count_fused

        design, groups = self.design, ReaderGroups.of(self.design)
        assert groups is not None
        counts = count_successes(simulate_scores(key, model, design), design, model.tied)
        found, expected = map(
            jax.tree.leaves, (count_fused(key, model, design), GroupSums.of(counts, groups))
        )
        gaps = [abs(a - b).sum() for a, b in zip(found, expected, strict=True)]
        return jnp.array([gaps, [each.sum() for each in expected]])


def choose_path(worker: Worker, device: jax.Device, batch: int | None) -> tuple[Worker, str | None]:
    """Return a worker that goes on by the kernel, or else this one, with any warning."""
    job = worker.job
    if (fusion := getattr(job.study, "fusion", lambda _: None)(job.parameters)) is None:
        return worker, None
    studies = CHECKED[device.platform]
    check = Job(BothPaths(fusion.design), fusion.model, job.seed, cycle=job.cycle)
    try:
        both = Worker(check, studies, device, None)
        both.start(studies)
        *_, last = both.work()
        (counted, _), (gaps, sizes) = last.sums[0, :2].reshape(2, 2, -1)
        fewest = min(mask.sum(axis=-1).min() for mask in fusion.design.masks)
        allowed = _ROUNDING + _STRAY_CASES / (fewest * CHECKED["gpu"])
        if (counted == studies).all() and (gaps <= allowed * sizes).all():
            fused = Worker(job._replace(study=fusion.study), worker.studies, device, batch)
            fused.studies, fused.state = worker.studies, worker.state
            fused.advance(fused.kernel.program, 0, 1)  # It too must compile and launch.
            return fused, None
        reason = f"disagreed with the portable path on the first {studies:,} studies"
    except Exception as error:  # Pallas is experimental, and fails with errors of many types.
        cause = str(error).strip().partition("\n")[0][:200]
        reason = f"failed ({type(error).__name__}: {cause})"
    return worker, (
        f"The fused GPU kernel {reason}, so the run took the slower portable path. None of its "
        f"figures come from the kernel. Set {SWITCH}=0 to leave the kernel untried."
    )
