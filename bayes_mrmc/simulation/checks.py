"""Users' parameters, checked and spread to their shapes."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from bayes_mrmc.errors import InputError

type Numbers = ArrayLike
type WantedShape = tuple[int, ...] | None

LARGEST = 1e12
"""Scores are drawn in float32, where products of larger parameters would overflow."""


def numbers(name: str, value: object, shape: WantedShape = ()) -> Any:
    return _checked(name, value, shape, lambda x: abs(x) <= LARGEST, f"within ±{LARGEST:g}")


def variances(name: str, value: object, shape: WantedShape = ()) -> Any:
    allowed = f"a variance, from 0 to {LARGEST:g}"
    return _checked(name, value, shape, lambda x: (x >= 0) & (x <= LARGEST), allowed)


def shares(name: str, value: object, shape: WantedShape = ()) -> Any:
    return _checked(name, value, shape, lambda x: (x >= 0) & (x <= 1), "from 0 to 1")


def extended_numbers(name: str, value: object, shape: WantedShape = ()) -> Any:
    """Check numbers among which infinities are allowed."""
    return _checked(name, value, shape, lambda x: ~np.isnan(x), "numeric")


def _checked(
    name: str,
    value: object,
    shape: WantedShape,
    test: Callable[[np.ndarray], np.ndarray],
    allowed: str,
) -> np.ndarray:
    """A NumPy array, which stays in float64 whatever JAX's setting. None keeps the shape."""
    try:
        array = np.asarray(value)
        if array.dtype.kind not in "iuf":
            raise ValueError
        array = np.broadcast_to(array, array.shape if shape is None else shape).astype(float)
    except ValueError:
        plain: dict[WantedShape, str] = {(): "a number", None: "a number or a list of them"}
        wanted = plain.get(
            shape, f"a number, or numbers shaped {' x '.join(map(str, shape or ()))}"
        )
        raise InputError(f"{name} must be {wanted}; got {value!r}.") from None
    if not test(array).all():
        raise InputError(f"{name} must be {allowed}; got {value!r}.")
    return array
