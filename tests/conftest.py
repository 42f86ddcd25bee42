import gc
import os
from pathlib import Path

# Two devices, as the command line has on two cores. JAX reads this on import.
os.environ.setdefault("JAX_NUM_CPU_DEVICES", "2")
# Workers and commands then share what any of them has compiled.
os.environ.setdefault(
    "JAX_COMPILATION_CACHE_DIR", str(Path(__file__).parents[1] / ".pytest_cache" / "jax")
)
os.environ.setdefault("JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS", "0.2")
# Workers share one GPU, where there is one.
os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
os.environ.setdefault("MPLBACKEND", "Agg")
# As in the command: tracing makes many objects, and a full collection visits all that is cached.
gc.set_threshold(50_000, 100)
