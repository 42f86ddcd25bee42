"""Several hosts as one machine, through `jax.distributed`."""

import hashlib
import os
import re
import signal
import threading
from collections.abc import Callable, Generator
from contextlib import ExitStack, contextmanager

import jax
import numpy as np
from jax.experimental import multihost_utils

from bayes_mrmc.errors import InputError, require_count


def join_hosts(coordinator: str, hosts: int, host: int) -> None:
    """Call on every host, before anything else uses JAX. Host 0 listens at `coordinator`."""
    address = re.fullmatch(r".+:(\d{1,5})", coordinator)
    if address is None or not 0 < int(address[1]) < 2**16:
        raise InputError(f"The coordinator must be host 0's ADDRESS:PORT; got {coordinator!r}.")
    require_count("host", host, 0, hosts - 1)
    # This service would swallow SIGTERM, which is how a scheduler asks a run to end.
    jax.config.update("jax_enable_preemption_service", False)
    jax.distributed.initialize(
        coordinator,
        hosts,
        host,
        cluster_detection_method="deactivate",
        # JAX would listen on every interface, and asks no one who they are.
        coordinator_bind_address=os.environ.get("JAX_COORDINATOR_BIND_ADDRESS", coordinator),
    )


def gather(array: jax.Array | np.ndarray) -> np.ndarray:
    """Give every host the whole of a sharded array, or all hosts' NumPy arrays stacked."""
    sharded = isinstance(array, jax.Array)
    if jax.process_count() == 1:
        return np.asarray(array) if sharded else array[None]
    return np.asarray(multihost_utils.process_allgather(array, tiled=sharded))


def require_agreement(*facts: object) -> None:
    digests = gather(np.frombuffer(hashlib.sha256(repr(facts).encode()).digest(), np.uint8))
    if (digests != digests[0]).any():
        raise InputError(
            "The hosts were given different runs. Each needs the same configuration, options and "
            "software, and must see the same checkpoint file."
        )


@contextmanager
def stopping_together() -> Generator[Callable[[], None]]:
    """Yield a check that raises KeyboardInterrupt on every host, once any was asked to end.

    A host that stopped by itself would leave the others waiting for it, with their work unsaved.
    """
    asked: list[int] = []

    def stop_if_asked() -> None:
        if gather(np.array(len(asked))).any():
            raise KeyboardInterrupt

    with ExitStack() as stack:
        for number in [signal.SIGTERM] + [signal.SIGINT] * (jax.process_count() > 1):
            # Only the main thread may take a signal, and a program's own handler stays.
            is_free = signal.getsignal(number) in (signal.SIG_DFL, signal.default_int_handler)
            if is_free and threading.current_thread() is threading.main_thread():
                usual = signal.signal(number, lambda number, _: asked.append(number))
                stack.callback(signal.signal, number, usual)
        yield stop_if_asked
