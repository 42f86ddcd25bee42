"""The quasi-random numbers behind every draw. All designs meet the same ones."""

import math
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from jaxtyping import Float, Real
from scipy import special

type Series = Float[np.ndarray, " draw"]

_PRIMES = [n for n in range(2, 74) if all(n % divisor for divisor in range(2, n))]
_KNOTS = np.linspace(-6, 6, 97)


class Uniforms(NamedTuple):
    """One scrambled Halton sequence, shared out. Any leading part of it is balanced too."""

    study: Float[np.ndarray, "4 draw"]
    """For the planned study's own estimates of its variance."""
    effect: Series
    components: Float[np.ndarray, "2 7 draw"]


@lru_cache(maxsize=4)
def uniforms(seed: int, count: int) -> Uniforms:
    random = np.random.default_rng(seed)
    rows = [_radical_inverse(base, count, random) for base in _PRIMES]
    # Small bases are the most even, so they go to what power depends on most.
    components = np.array(rows)[[[5, 6, 16, 0, 7, 8, 17], [11, 12, 18, 10, 13, 14, 15]]]
    return Uniforms(np.array([rows[at] for at in (1, 3, 4, 9)]), rows[2], components)


def chi_square(
    df: Real[np.ndarray, "design 1"], normal: Series
) -> Float[np.ndarray, "design draw"]:
    """Mean squares over their expectation, at these normal deviates; 1 where there is no df."""
    distinct, place = np.unique(df.ravel(), return_inverse=True)
    rows = [np.interp(normal, _KNOTS, _cube_roots(each)) for each in distinct.tolist()]
    return (np.array(rows) ** 3)[place]


@lru_cache(maxsize=1024)
def _cube_roots(df: float) -> Float[np.ndarray, " knot"]:
    """The cube root of a chi-square variate is nearly linear in the normal deviate."""
    return np.cbrt(special.chdtri(df, special.ndtr(-_KNOTS)) / df) if df else np.ones(_KNOTS.size)


def _radical_inverse(base: int, count: int, random: np.random.Generator) -> Series:
    """Each index's digits, permuted place by place and mirrored about the point."""
    places = base ** np.arange(math.ceil(math.log(2**16, base)))
    digits = [
        random.permutation(base)[np.arange(count) // place % base] / place for place in places
    ]
    return (np.sum(digits, axis=0) + 0.5 / places[-1]) / base
