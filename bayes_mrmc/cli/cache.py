"""The command keeps what JAX compiles, so that its next run need not compile again."""

import os
import warnings
from pathlib import Path

from platformdirs import user_cache_path

MOST_BYTES = 200 * 2**20


def keep_compilations() -> None:
    """Call it before JAX is imported. A cache that the user has set up is left as it is."""
    folder = user_cache_path("bayes-mrmc", appauthor=False)
    if "JAX_COMPILATION_CACHE_DIR" in os.environ or not _is_private(folder):
        return
    os.environ["JAX_COMPILATION_CACHE_DIR"] = str(folder)
    os.environ.setdefault("JAX_COMPILATION_CACHE_MAX_SIZE", str(MOST_BYTES))
    os.environ.setdefault("JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS", "0")
    # XLA's own caches would lie outside the bound on size.
    os.environ.setdefault("JAX_PERSISTENT_CACHE_ENABLE_XLA_CACHES", "none")
    # JAX compiles afresh where the cache fails, so the user has nothing to do about it.
    warnings.filterwarnings("ignore", "Error (reading|writing) persistent compilation cache")


def _is_private(folder: Path) -> bool:
    """JAX runs the code that it finds there, so nobody else may be able to write it."""
    try:
        folder.mkdir(0o700, parents=True, exist_ok=True)
        status = folder.stat()
    except OSError:
        return False
    return os.name != "posix" or (status.st_uid == os.getuid() and not status.st_mode & 0o077)
