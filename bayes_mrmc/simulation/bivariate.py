"""Bivariate normal probabilities that JAX can differentiate and map."""

from typing import Any

import numpy as np
from jax.scipy.special import ndtr
from jaxtyping import Array, ArrayLike, Float

from bayes_mrmc.arrays import namespace

_NODES = 64
_CROWDING = 3
"""Nodes crowd towards the upper limit, where a correlation near 1 makes the integrand steep."""


def unit_quadrature(nodes: int) -> tuple[np.ndarray, np.ndarray]:
    """Return the Gauss-Legendre nodes and weights on (0, 1)."""
    points, weights = np.polynomial.legendre.leggauss(nodes)
    return (points + 1) / 2, weights / 2


def indicator_covariance(a: Any, b: Any, rho: Any, nodes: int = _NODES) -> Float[Any, "..."]:
    """Return P(X < a, Y < b) - P(X < a) P(Y < b), for standard normals of correlation `rho`.

    It is the integral of the density at (a, b) over correlations from 0 to `rho`. Writing a
    correlation as 2t / (1 + t^2) removes the pole at 1.
    """
    xp = namespace(a * b * rho)
    a, b, rho = (xp.asarray(each)[..., None] for each in (a, b, rho))
    sign = xp.where(rho < 0, -1, 1)
    b, rho = sign * b, sign * rho
    inside = rho < 1
    top = xp.where(inside, rho / (1 + xp.sqrt(xp.where(inside, 1 - rho**2, 1))), 1)
    points, weights = unit_quadrature(nodes)
    gap = 1 - top + top * points**_CROWDING
    t = 1 - gap
    scale = 1 + t**2
    exponent = ((a - b) * scale / (gap * (1 + t))) ** 2 / 2 + a * b * scale / (1 + t) ** 2
    step = top * _CROWDING * points ** (_CROWDING - 1) * weights
    return (sign * step * xp.exp(-exponent) / scale).sum(axis=-1) / np.pi


def bivariate_cdf(a: ArrayLike, b: ArrayLike, rho: ArrayLike) -> Float[Array, "..."]:
    """Return P(X < a, Y < b), for finite limits."""
    return ndtr(a) * ndtr(b) + indicator_covariance(a, b, rho)
