"""Users' parameters, checked and spread to their shapes. A shape of None keeps the value's own."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from bayes_mrmc.errors import InputError

type Numbers = ArrayLike
type WantedShape = tuple[int, ...] | None

LARGEST = 1e12
"""Scores are drawn in float32, where products of larger parameters would overflow."""


def numbers(name: str, value: object, shape: WantedShape = ()) -> Any:
    return within(name, value, shape, -LARGEST, LARGEST)


def variances(name: str, value: object, shape: WantedShape = ()) -> Any:
    return within(name, value, shape, 0, LARGEST, "a variance, ")


def shares(name: str, value: object, shape: WantedShape = ()) -> Any:
    return within(name, value, shape, 0, 1)


def within(
    name: str, value: object, shape: WantedShape, least: float, most: float, kind: str = ""
) -> Any:
    """Return a NumPy array, which stays in float64 whatever JAX's setting."""
    try:
        array = np.asarray(value)
        if array.dtype.kind not in "iuf":
            raise ValueError
        array = np.broadcast_to(array, array.shape if shape is None else shape).astype(float)
    except ValueError:
        several = f", or numbers shaped {' x '.join(map(str, shape))}" if shape else ""
        wanted = "a number or a list of them" if shape is None else f"a number{several}"
        raise InputError(f"{name} must be {wanted}; got {value!r}.") from None
    if not ((least <= array) & (array <= most)).all():
        raise InputError(f"{name} must be {kind}from {least:g} to {most:g}; got {value!r}.")
    return array
