"""Where and how a front function computes: device, precision, seed and progress.

JAX is imported where it is used, since an analysis that samples nothing must not wait for it.
"""

import os
import sys
from collections.abc import Callable, Generator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Literal

from bayes_mrmc.errors import InputError, require_choice, require_count
from bayes_mrmc.installation import why_no_cuda

if TYPE_CHECKING:
    import jax

type Advance = Callable[[float, float], None]
"""It reports the work done and the work in all. The total may grow."""

REPEATABLE = {"xla_gpu_autotune_level": 0}
"""Without these compiler options, kernels are chosen by timing, and round unlike in each run."""


def usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1


def local_devices(device: str | None = None) -> list["jax.Device"]:
    """List this process's devices of one kind, by default the best kind present."""
    import jax

    if device is None:
        return jax.local_devices()
    require_choice("device", device, ("cpu", "cuda"))
    try:
        return jax.local_devices(backend=device)
    except RuntimeError as error:
        cause = why_no_cuda(str(error)) if device == "cuda" else error
        raise InputError(f"JAX finds no {device} device. {cause}") from error


def device_name(device: str | None = None) -> Literal["cpu", "cuda"]:
    """Name the kind of device that a request comes to."""
    return "cpu" if local_devices(device)[0].platform == "cpu" else "cuda"


def host_device_name(device: str | None) -> str:
    """NumPy works on the CPU, but a device that is named must exist all the same."""
    if device not in (None, "cpu"):
        local_devices(device)
    return "cpu"


@contextmanager
def computing(device: str | None = None) -> Generator["jax.Device"]:
    """Compute in float64 on the chosen device, and leave the caller's JAX settings as they were."""
    import jax

    chosen = local_devices(device)[0]
    with jax.enable_x64(True), jax.default_device(chosen):
        yield chosen


def for_cpu() -> bool:
    """Whether what is being traced will run on a CPU, where other forms are fast than on a GPU."""
    import jax

    device = jax.config.jax_default_device or jax.default_backend()
    return getattr(device, "platform", device) == "cpu"


def require_seed(seed: int) -> None:
    # Without float64 JAX keeps 32 bits of a seed, so larger ones would collide in silence.
    require_count("seed", seed, 0, 2**32 - 1)


def key_from_seed(seed: int) -> "jax.Array":
    import jax

    require_seed(seed)
    return jax.random.key(seed)


@contextmanager
def progress_bar(description: str, show: bool = True) -> Generator[Advance]:
    """In a terminal or notebook, draw a bar on standard error that leaves no trace."""
    from rich.console import Console
    from rich.progress import Progress

    console = Console(stderr=True)
    visible = show and (console.is_terminal or console.is_jupyter)
    with Progress(console=console, transient=True, disable=not visible) as bar:
        task = bar.add_task(description, total=None)
        yield lambda done, total: bar.update(task, completed=done, total=total)
