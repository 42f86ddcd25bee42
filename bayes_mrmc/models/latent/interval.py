"""The log probability that a standard normal falls in an interval: the sampler's inner loop."""

import math

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float
from scipy.special import erfcx

type IntervalEnds = Float[Array, "*reading"]

PIVOT = 3.0
# Q(x) exp(x^2 / 2) / t is smooth in t = PIVOT / (PIVOT + x) over all x >= 0, so a short polynomial
# in 2t - 1 gives it to float32's precision, with no branch to keep it from being vectorised.
_COEFFICIENTS = np.polynomial.chebyshev.cheb2poly(
    np.polynomial.chebyshev.chebinterpolate(
        lambda u: erfcx(PIVOT * (1 - u) / (1 + u) / math.sqrt(2)) / (1 + u), 9
    )
).tolist()


@jax.custom_jvp
def log_interval_probability(low: IntervalEnds, high: IntervalEnds) -> Array:
    """log(Phi(high) - Phi(low)) for finite bounds, with a useful gradient however far out."""
    return _value_and_slopes(low, high)[0]


@log_interval_probability.defjvp
def _tangent(bounds: tuple[Array, Array], changes: tuple[Array, Array]) -> tuple[Array, Array]:
    value, at_low, at_high = _value_and_slopes(*bounds)
    return value, at_high * changes[1] - at_low * changes[0]


def _value_and_slopes(low: Array, high: Array) -> tuple[Array, Array, Array]:
    # Reflect into the upper tail, and divide by the density at the nearer bound if that is in it.
    reflect = low + high < 0
    near, far = jnp.where(reflect, -high, low), jnp.where(reflect, -low, high)
    edge = jnp.maximum(near, 0)
    at_near, at_far = (jnp.exp(jnp.maximum((edge - x) * (edge + x) / 2, -60)) for x in (near, far))
    beyond = at_near * _scaled_tail(jnp.abs(near))
    mass = jnp.where(near > 0, beyond, 1 - beyond) - at_far * _scaled_tail(far)
    mass = jnp.maximum(mass, 1e-12)
    slope = 1 / (math.sqrt(2 * math.pi) * mass)
    at_low, at_high = jnp.where(reflect, at_far, at_near), jnp.where(reflect, at_near, at_far)
    return jnp.log(mass) - edge**2 / 2, at_low * slope, at_high * slope


def _scaled_tail(x: Array) -> Array:
    """Q(x) exp(x^2 / 2) for x >= 0."""
    t = PIVOT / (PIVOT + x)
    u, total = 2 * t - 1, _COEFFICIENTS[-1]
    for coefficient in _COEFFICIENTS[-2::-1]:
        total = total * u + coefficient
    return total * t
