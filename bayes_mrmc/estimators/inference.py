"""A classical estimate with its t interval and test."""

import math
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from scipy import special

from bayes_mrmc.arrays import namespace

_DEGREE = 40


class Estimate(NamedTuple):
    """A classical method's answer. Where the degrees of freedom are NaN there is no interval."""

    estimate: Any
    variance: Any
    df: Any


def t_quantile(df: Any, probability: float) -> Any:
    """Student's quantile for df from 1 up. JAX lacks it, and gets a Chebyshev series in 1 / df."""
    if (xp := namespace(df)) is np:
        return special.stdtrit(df, probability)
    series = np.polynomial.chebyshev.chebinterpolate(
        lambda x: np.log(special.stdtrit(2 / (x + 1), probability)), _DEGREE
    )
    angle = xp.arccos(xp.clip(2 / df - 1, -1, 1))
    return xp.exp((xp.cos(angle[..., None] * np.arange(_DEGREE + 1)) * series).sum(axis=-1))


@dataclass(frozen=True)
class Inference:
    """Where the variance estimate is not positive there is no interval and no p."""

    estimate: float
    variance: float
    df: float
    """They are never rounded, and are infinite for a normal reference distribution."""
    interval: tuple[float, float] | None
    p: float | None
    """It is two-sided."""

    def p_above(self, value: float) -> float:
        """One-sided p against the hypothesis that the truth is at most `value`."""
        return float(special.stdtr(self.df, (value - self.estimate) / math.sqrt(self.variance)))


def infer(
    found: Estimate,
    level: float = 0.95,
    null: float | None = 0.0,
    limits: tuple[float, float] = (-math.inf, math.inf),
) -> Inference:
    """The interval, within the limits of what is possible, and the test against any null value."""
    estimate, variance, df = map(float, found)
    if not (variance > 0 and df > 0):
        return Inference(estimate, variance, math.nan, None, None)
    error = math.sqrt(variance)
    half_width = float(t_quantile(df, (1 + level) / 2)) * error
    interval = max(estimate - half_width, limits[0]), min(estimate + half_width, limits[1])
    p = None if null is None else 2 * float(special.stdtr(df, -abs(estimate - null) / error))
    return Inference(estimate, variance, df, interval, p)
