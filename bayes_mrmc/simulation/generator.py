"""Normal draws by their place in a study's table, in operations that the fused kernel has too.

They are those of `jax.random.normal`: Threefry-2x32 (Salmon and others 2011) makes a uniform of the
key and the place, and the inverse error function makes that normal.
"""

import math
from collections.abc import Callable, Sequence
from functools import reduce

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, Float, PRNGKeyArray, UInt32

type KeyWords = Sequence[UInt32[Array, ""]]

_ROTATIONS = (13, 15, 26, 6), (17, 29, 16, 24)
_PARITY = np.uint32(0x1BD11BDA)
_BITS_OF_ONE = np.float32(1).view(np.uint32)
_ABOVE_MINUS_ONE = np.nextafter(np.float32(-1), np.float32(0))
_CENTRE = (
    2.81022636e-08, 3.43273939e-07, -3.5233877e-06, -4.39150654e-06, 0.00021858087,
    -0.00125372503, -0.00417768164, 0.246640727, 1.50140941,
)  # fmt: skip
_TAIL = (
    -0.000200214257, 0.000100950558, 0.00134934322, -0.00367342844, 0.00573950773,
    -0.0076224613, 0.00943887047, 1.00167406, 2.83297682,
)  # fmt: skip


def normals(key: PRNGKeyArray, shape: tuple[int, ...]) -> Float[Array, "..."]:
    """Draw standard normal variates, in float32 whether or not float64 is enabled."""
    # Drawn flat, they compile ten times faster on CPU; the barrier stops each use redrawing them.
    flat = normals_at(key_words(key), lax.iota(jnp.uint32, math.prod(shape)))
    return lax.optimization_barrier(flat).reshape(shape)


def key_words(key: PRNGKeyArray) -> KeyWords:
    return list(jax.random.key_data(key)[:2])


def normals_at(
    key: KeyWords, place: UInt32[Array, "*shape"], invert: Callable[[Array], Array] = lax.erf_inv
) -> Float[Array, "*shape"]:
    bits = lax.shift_right_logical(_threefry(key, place), np.uint32(9)) | _BITS_OF_ONE
    uniform = (lax.bitcast_convert_type(bits, jnp.float32) - 1) * 2 + _ABOVE_MINUS_ONE
    return math.sqrt(2) * invert(uniform)


def erf_inv(x: Float[Array, "*shape"]) -> Float[Array, "*shape"]:
    """The kernel's compiler lacks `lax.erf_inv`. This is the same polynomial, of Giles (2010)."""
    w = -lax.log((1 - x) * (1 + x))
    centre, tail = _polynomial(_CENTRE, w - 2.5), _polynomial(_TAIL, lax.sqrt(w) - 3)
    return lax.select(w < 5, centre, tail) * x


def _threefry(key: KeyWords, place: UInt32[Array, "*shape"]) -> UInt32[Array, "*shape"]:
    keys = key[0], key[1], key[0] ^ key[1] ^ _PARITY
    left, right = keys[0], place + keys[1]
    for step in range(1, 6):
        for by in np.array(_ROTATIONS[1 - step % 2], np.uint32):
            left = left + right
            right = left ^ (lax.shift_left(right, by) | lax.shift_right_logical(right, 32 - by))
        left, right = left + keys[step % 3], right + (keys[(step + 1) % 3] + np.uint32(step))
    return left ^ right


def _polynomial(coefficients: Sequence[float], x: Array) -> Array:
    return jnp.asarray(reduce(lambda total, each: each + total * x, coefficients))
