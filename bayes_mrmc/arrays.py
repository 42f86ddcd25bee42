"""What the array namespace lacks, for code that serves NumPy in one study and JAX in the engine.

JAX is imported only when one of its arrays arrives, so that an analysis need not load it.
"""

from collections.abc import Callable
from importlib import import_module
from types import ModuleType
from typing import Any

import numpy as np


def namespace(array: Any) -> ModuleType:
    """`jax.numpy` for an array of JAX's, and otherwise `numpy`."""
    return array.__array_namespace__() if hasattr(array, "__array_namespace__") else np


def scipy_for(array: Any, module: str) -> ModuleType:
    """The module of SciPy with this name, or JAX's version of it."""
    return import_module(f"{'' if namespace(array) is np else 'jax.'}scipy.{module}")


def iterate[T](step: Callable[[T], T], state: T, times: int, like: Any) -> T:
    """Apply a step repeatedly. For arrays like JAX's it is a loop, so that it compiles once."""
    if namespace(like) is not np:
        from jax import lax

        return lax.fori_loop(0, times, lambda _, each: step(each), state)
    for _ in range(times):
        state = step(state)
    return state


def once[T](values: T, like: Any) -> T:
    """Return the values, which JAX's compiler then computes once and not inside each use."""
    if namespace(like) is np:
        return values
    from jax import lax

    return lax.optimization_barrier(values)


def inverse(counts: np.ndarray) -> np.ndarray:
    """The reciprocal of each count, and zero for a count of zero."""
    return 1 / np.where(counts > 0, counts, np.inf)
