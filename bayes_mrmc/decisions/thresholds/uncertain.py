"""A cost ratio or a prevalence that the user knows exactly, within a range or as a distribution."""

import math
import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from jaxtyping import Float
from scipy import special

from bayes_mrmc.errors import InputError, require_positive, require_probability

type Belief = Any
"""A number; a range (low, high); three or more draws; a SciPy distribution; or text that stands
for one of these, such as "4", "1/4", "2..8" or "lognormal(4, 1.5)"."""
type Quantiles = Callable[[np.ndarray], Any]


def _triangular(low: float, mode: float, high: float, p: np.ndarray) -> np.ndarray:
    peak = (mode - low) / (high - low) if low <= mode <= high else np.nan
    share = np.where(p < peak, np.sqrt(peak * p), 1 - np.sqrt((1 - peak) * (1 - p)))
    return low + (high - low) * share


FAMILIES: dict[str, tuple[tuple[str, ...], Callable[..., np.ndarray]]] = {
    "uniform": (("low", "high"), lambda low, high, p: low + (high - low) * p),
    "loguniform": (("low", "high"), lambda low, high, p: low ** (1 - p) * high**p),
    "triangular": (("low", "mode", "high"), _triangular),
    "lognormal": (("median", "geometric SD above 1"), lambda m, sd, p: m * sd ** special.ndtri(p)),
    "gamma": (("shape", "scale"), lambda shape, scale, p: scale * special.gammaincinv(shape, p)),
    "beta": (("a", "b"), special.betaincinv),
}
"""Each has its parameters and its quantile function. `scipy.stats` is too slow to import."""


@dataclass(frozen=True, eq=False)
class UncertainValue:
    given: str
    draws: Float[np.ndarray, " draw"]
    """They are evenly spaced quantiles in random order, so that their mean is free of noise."""

    @property
    def fixed(self) -> bool:
        return bool(np.ptp(self.draws) == 0)

    @property
    def mean(self) -> float:
        return float(self.draws[0] if self.fixed else self.draws.mean())


def cost_ratio_from(belief: Belief, generator: np.random.Generator, draws: int) -> UncertainValue:
    """A range is uniform in the logarithm, as steps of severity are."""
    if isinstance(belief, str) and ":" in belief:
        ends = _numbers("The cost ratio", belief.split(":", maxsplit=1))
        if 1 in ends and 0 < ends.min() < ends.max():
            raise InputError(
                f"The cost ratio {belief!r} could be odds or a range. Give the cost of a miss over "
                f"that of a false alarm as one number ({ends[0] / ends[1]:g} or "
                f"{ends[1] / ends[0]:g}), or the range as {ends.min():g}..{ends.max():g}."
            )
    return _draw("The cost ratio", belief, _require_ratio, "loguniform", generator, draws)


def prevalence_from(belief: Belief, generator: np.random.Generator, draws: int) -> UncertainValue:
    return _draw("The prevalence", belief, require_probability, "uniform", generator, draws)


def _require_ratio(name: str, value: float) -> None:
    require_positive(name, value)
    if value > 1e12:  # beyond this, rounding in the miss rate outweighs every false alarm
        raise InputError(f"{name} must be at most 1e12; got {value}.")


def _draw(
    name: str,
    belief: Belief,
    check: Callable[[str, float], None],
    range_family: str,
    generator: np.random.Generator,
    draws: int,
) -> UncertainValue:
    quantiles: Quantiles
    if own := getattr(belief, "ppf", None) or getattr(belief, "icdf", None):
        given, quantiles = "a distribution", own
    elif isinstance(belief, str) and (call := re.fullmatch(r"\s*(\w+)\s*\((.*)\)\s*", belief)):
        given, quantiles = _family(name, call[1].lower(), _numbers(name, call[2].split(",")))
    else:
        values = _numbers(
            name, re.split(r":|\.{2,}", belief, maxsplit=1) if isinstance(belief, str) else belief
        )
        for value in values.min(), values.max():
            check(name, value)
        if len(values) > 2:
            given = f"{len(values):,} draws"
            quantiles = partial(np.quantile, values, method="inverted_cdf")
        elif values[0] > values[-1]:
            raise InputError(f"{name} needs the low end of its range first; got {belief!r}.")
        elif values[0] == values[-1]:
            given, quantiles = f"{values[0]:.10g}", partial(np.full_like, fill_value=values[0])
        else:
            given, quantiles = _family(name, range_family, values)

    values = np.asarray(quantiles((np.arange(draws) + 0.5) / draws), float)
    if not np.isfinite(values).all():
        raise InputError(f"{name} has a distribution whose parameters are not valid.")
    for value in values.min(), values.max():
        check(f"{name}, throughout its distribution,", value)
    return UncertainValue(given, generator.permutation(values))


def _family(name: str, family: str, values: np.ndarray) -> tuple[str, Quantiles]:
    given = f"{family}({', '.join(f'{value:.10g}' for value in values)})"
    if family in FAMILIES and len(values) == len(FAMILIES[family][0]):
        quantiles = partial(FAMILIES[family][1], *values)
        with np.errstate(all="ignore"):
            low, high = quantiles(np.array([1e-4, 1 - 1e-4]))
        if -math.inf < low < high < math.inf:
            return given, quantiles
    known = "; ".join(f"{each}({', '.join(names)})" for each, (names, _) in FAMILIES.items())
    raise InputError(f"{name} cannot be {given}. The distributions are: {known}.")


def _numbers(name: str, given: Any) -> Float[np.ndarray, " value"]:
    def number(item: Any) -> float:
        if isinstance(item, bool | np.bool_):
            raise TypeError
        if isinstance(item, str) and "/" in item:
            top, bottom = item.split("/")
            return float(top) / float(bottom)
        return float(item)

    try:
        values = np.array([number(item) for item in (given if np.ndim(given) else [given])])
    except (TypeError, ValueError, ZeroDivisionError, OverflowError):
        values = np.array([math.nan])
    if not values.size or np.isnan(values).any():
        shown = ":".join(map(str, given)) if isinstance(given, list) else given
        raise InputError(
            f"{name} must be a number, a range LOW..HIGH or a distribution such as "
            f"triangular(LOW, MODE, HIGH); got {shown!r}."
        )
    return values
