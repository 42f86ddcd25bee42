"""What each error weighs, from a cost ratio and a prevalence that may be uncertain."""

import math
import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from jaxtyping import Float
from numpy.typing import ArrayLike
from scipy import special

from bayes_mrmc.decisions.thresholds.requirement import Requirement
from bayes_mrmc.errors import InputError, require_positive, require_probability
from bayes_mrmc.spelling import option

type Belief = Any
"""A number; a range (low, high); three or more draws; a SciPy distribution; or text that stands
for one of these, such as "4", "1/4", "2..8" or "lognormal(4, 1.5)"."""
type ScoreCost = Callable[[np.ndarray], ArrayLike]
"""It maps an array of the user's scores to a factor on the cost of an error at each."""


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


@dataclass(frozen=True, eq=False)
class ErrorCosts:
    """Individual risk is FPR + c FNR; aggregate risk at prevalence p is (1 - p) FPR + p c FNR.

    This follows Haimerl (2022). The cost ratio c, the prevalence and the data are independent.
    A requirement limits one error rate. Without a cost ratio, the other rate is the risk.
    """

    draws: int
    ratio: UncertainValue | None
    prevalence: UncertainValue | None = None
    required: Requirement | None = None
    false_alarm_cost: ScoreCost | None = None
    miss_cost: ScoreCost | None = None

    @property
    def name(self) -> str:
        """What the threshold makes least."""
        if self.ratio is None:
            return "false positive rate" if self.mean_weights[0] else "false negative rate"
        return "risk"

    @property
    def kind(self) -> str:
        if self.ratio is None:
            return self.name
        return "individual" if self.prevalence is None else "aggregate"

    @property
    def vary_with_score(self) -> bool:
        return self.false_alarm_cost is not None or self.miss_cost is not None

    @property
    def class_weights(self) -> tuple[float, float]:
        """What negatives and positives weigh on average, the cost ratio apart."""
        return (1 - self.prevalence.mean, self.prevalence.mean) if self.prevalence else (1.0, 1.0)

    @property
    def mean_weights(self) -> Float[np.ndarray, " truth"]:
        if self.ratio is None:
            return np.eye(2)[0 if self.required and self.required.truth else 1]
        return np.multiply(self.class_weights, [1, self.ratio.mean])

    @property
    def weights(self) -> Float[np.ndarray, "truth draw"]:
        """The weights of the false positive rate and of the false negative rate."""
        if self.ratio is None:
            return self.mean_weights[:, None].repeat(self.draws, axis=1)
        ratio = self.ratio.draws
        if self.prevalence is None:
            return np.stack([np.ones_like(ratio), ratio])
        return np.stack([1 - self.prevalence.draws, self.prevalence.draws * ratio])

    def net_benefit(
        self, rates: Float[np.ndarray, "truth _draw"]
    ) -> Float[np.ndarray, " draw"] | None:
        """True positives per case, less false positives over c: the height of a decision curve.

        It needs one rate of exchange, so c is its mean, and costs may not vary with the score.
        """
        if self.ratio is None or self.prevalence is None or self.vary_with_score:
            return None
        ill = self.prevalence.draws
        return ill * (1 - rates[1]) - (1 - ill) * rates[0] / self.ratio.mean

    def factors(self, scores: Float[np.ndarray, " reading"]) -> Float[np.ndarray, "truth reading"]:
        """The factors on the cost of a false alarm and of a miss, at each of the user's scores."""
        factors = np.ones((2, len(scores)))
        named = {"false_alarm_cost": self.false_alarm_cost, "miss_cost": self.miss_cost}
        for factor, (name, function) in zip(factors, named.items(), strict=True):
            try:
                factor[:] = 1 if function is None else function(scores.copy())
            except (TypeError, ValueError) as error:
                raise InputError(
                    f"{name} must be a function from an array of scores to a cost for each "
                    f"(numpy.vectorize makes one from a function of one score): {error}"
                ) from error
            if (bad := np.flatnonzero(~np.isfinite(factor) | (factor < 0))).size:
                got = f"{factor[bad[0]]} at the score {scores[bad[0]]}"
                raise InputError(f"{name} must be finite and not negative; it is {got}.")
        return factors


def make_costs(
    generator: np.random.Generator,
    draws: int,
    ratio: Belief | None,
    prevalence: Belief | None = None,
    required: Requirement | None = None,
) -> ErrorCosts:
    """A range of cost ratios is uniform in the logarithm, as steps of severity are."""
    if ratio is None and required is None:
        raise InputError(
            f"A threshold needs a cost ratio or a required rate: give {option('cost_ratio')}, "
            f"{option('min_sensitivity')} or {option('min_specificity')}."
        )
    if callable(ratio) and not hasattr(ratio, "ppf"):
        raise InputError(
            "A cost that varies with the score goes in miss_cost or false_alarm_cost, which "
            "multiply the cost ratio's two sides: for example cost_ratio=1, miss_cost=function."
        )
    if isinstance(ratio, str) and ":" in ratio:
        low, high = sorted(_numbers("The cost ratio", ratio.split(":", maxsplit=1)))
        if 1 in (low, high) and 0 < low < high:
            raise InputError(
                f"The cost ratio {ratio!r} could be odds or a range. Give the cost of a miss over "
                f"that of a false alarm as one number ({low / high:g} or {high / low:g}), or the "
                f"range as {low:g}..{high:g}."
            )
    points = (np.arange(draws) + 0.5) / draws

    def draw(name: str, belief: Belief, check: Callable, range_family: str) -> UncertainValue:
        given, values = _quantiles(name, belief, check, range_family, points)
        if not np.isfinite(values).all():
            raise InputError(f"{name} has a distribution whose parameters are not valid.")
        for value in values.min(), values.max():
            check(f"{name}, throughout its distribution,", value)
        return UncertainValue(given, generator.permutation(values))

    if ratio is not None:
        ratio = draw("The cost ratio", ratio, _require_ratio, "loguniform")
    if prevalence is not None:
        prevalence = draw("The prevalence", prevalence, require_probability, "uniform")
    return ErrorCosts(draws, ratio, prevalence, required)


def _require_ratio(name: str, value: float) -> None:
    require_positive(name, value)
    if value > 1e12:  # beyond this, rounding in the miss rate outweighs every false alarm
        raise InputError(f"{name} must be at most 1e12; got {value}.")


def _quantiles(
    name: str, belief: Belief, check: Callable, family: str, points: Float[np.ndarray, " draw"]
) -> tuple[str, Float[np.ndarray, " draw"]]:
    """The belief in words, and its quantiles at the points. A range belongs to `family`."""
    if own := getattr(belief, "ppf", None) or getattr(belief, "icdf", None):
        return "a distribution", np.asarray(own(points), float)
    if isinstance(belief, str) and (call := re.fullmatch(r"\s*(\w+)\s*\((.*)\)\s*", belief)):
        family, values = call[1].lower(), _numbers(name, call[2].split(","))
    else:
        items = re.split(r":|\.{2,}", belief, maxsplit=1) if isinstance(belief, str) else belief
        values = _numbers(name, items)
        for value in values.min(), values.max():
            check(name, value)
        if len(values) > 2:
            return f"{len(values):,} draws", np.quantile(values, points, method="inverted_cdf")
        if values[0] == values[-1]:
            return f"{values[0]:.10g}", np.full_like(points, values[0])
        if values[0] > values[1]:
            raise InputError(f"{name} needs the low end of its range first; got {belief!r}.")

    given = f"{family}({', '.join(f'{value:.10g}' for value in values)})"
    if family in FAMILIES and len(values) == len(FAMILIES[family][0]):
        with np.errstate(all="ignore"):
            low, high, *rest = FAMILIES[family][1](*values, np.append([1e-4, 1 - 1e-4], points))
        if -math.inf < low < high < math.inf:
            return given, np.array(rest)
    known = "; ".join(f"{each}({', '.join(names)})" for each, (names, _) in FAMILIES.items())
    raise InputError(f"{name} cannot be {given}. The distributions are: {known}.")


def _numbers(name: str, given: Any) -> Float[np.ndarray, " value"]:
    def number(item: Any) -> float:
        if isinstance(item, str) and "/" in item:
            top, bottom = item.split("/")
            return float(top) / float(bottom)
        return math.nan if isinstance(item, bool | np.bool_) else float(item)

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
