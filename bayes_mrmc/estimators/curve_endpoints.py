"""Endpoints read off part of the ROC curve, and any that the user gives as a function."""

import math
from abc import abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import InitVar, dataclass
from functools import partial
from typing import Any

import numpy as np

from bayes_mrmc.arrays import namespace
from bayes_mrmc.errors import InputError, require_choice, require_positive, require_probability
from bayes_mrmc.estimators.dense import ByUnit, Frame, Measured
from bayes_mrmc.estimators.endpoints import Endpoint
from bayes_mrmc.estimators.ranks import ByCase, Ranks, Values, WeightedRanks


class CurveEndpoint(Endpoint):
    """An endpoint that follows from ranks, with one formula for real and simulated studies."""

    depends_on_mix = False

    @abstractmethod
    def measure_ranks(self, ranks: Ranks) -> tuple[Any, Sequence[ByCase]]:
        """The estimates and the influence values, as `Ranks.jackknife` gives them."""

    def measure(self, values: Sequence[Values], alone: bool = False) -> tuple[float, Any]:
        negative, positive = values
        ranks = Ranks(negative, positive, negative.size, positive.size, alone)
        estimate, influence = self.measure_ranks(ranks)
        return float(estimate), influence

    def measure_alone(self, values: Sequence[Values]) -> tuple[float, Sequence[Values]]:
        return self.measure(values, alone=True)

    def measure_dense(self, scores: Sequence[ByUnit], frame: Frame, tied: bool) -> Measured:
        return frame.measured(*self.measure_ranks(frame.ranks(scores, tied)))


@dataclass(frozen=True)
class PartialAuc(CurveEndpoint):
    """The area over a range of specificity or sensitivity. It is not divided by the range.

    Args:
        specificity_range: The low and the high end, for the partial AUC. Default: 0.8 1.
        sensitivity_range: The low and the high end, for a partial AUC over sensitivity.
    """

    low: float = 0.8
    high: float = 1.0
    over: str = "specificity"
    specificity_range: InitVar[tuple[float, float] | None] = None
    sensitivity_range: InitVar[tuple[float, float] | None] = None

    def __post_init__(self, specificities: Any, sensitivities: Any) -> None:
        if specificities and sensitivities:
            raise InputError("Give either specificity_range or sensitivity_range, not both.")
        if given := specificities or sensitivities:
            over = "specificity" if specificities else "sensitivity"
            vars(self).update(low=given[0], high=given[1], over=over)
        require_choice("The partial AUC's axis", self.over, ("specificity", "sensitivity"))
        if not 0 <= self.low < self.high <= 1:
            raise InputError(
                f"The partial AUC needs 0 <= low < high <= 1; got {self.low} and {self.high}."
            )

    @property
    def name(self) -> str:
        return f"partial AUC ({self.over} {self.low:g} to {self.high:g})"

    @property
    def largest(self) -> float:
        return self.high - self.low

    @property
    def chance(self) -> float:
        return self.largest * (1 - (self.low + self.high) / 2)

    @property
    def misjudgement(self) -> tuple[float, ...]:
        # Only the cases within the range count, so each weighs more.
        within = 0.5 / self.largest
        return (0.5, within) if self.over == "sensitivity" else (within, 0.5)

    def measure_weighted(
        self, values: Sequence[Values], weights: Sequence[Values]
    ) -> tuple[float, Sequence[Values]]:
        return self.measure_ranks(WeightedRanks(values, weights))

    def measure_ranks(self, ranks: Ranks | WeightedRanks) -> tuple[Any, Sequence[ByCase]]:
        def credit(*place: Any) -> ByCase:
            return _area(1 - self.low, *place) - _area(1 - self.high, *place)

        if self.over == "specificity":
            return ranks.jackknife(credit)
        area, (of_positives, of_negatives) = ranks.mirrored().jackknife(credit)
        return area, (of_negatives, of_positives)


@dataclass(frozen=True)
class SensitivityAtSpecificity(CurveEndpoint):
    """The height of each reader's own ROC curve.

    Args:
        at_specificity: Where sensitivity is read off the ROC curve. Default: 0.9.
    """

    specificity: float = 0.9
    at_specificity: InitVar[float | None] = None
    is_proportion = True

    def __post_init__(self, at_specificity: float | None) -> None:
        if at_specificity is not None:
            vars(self).update(specificity=at_specificity)
        require_probability("The specificity", self.specificity)

    @property
    def name(self) -> str:
        return f"sensitivity at specificity {self.specificity:g}"

    def measure_ranks(self, ranks: Ranks) -> tuple[Any, Sequence[ByCase]]:
        fpr = 1 - self.specificity
        height, (of_negatives, of_positives) = ranks.jackknife(partial(_height, fpr))
        if np.any(ranks.alone):
            # The jackknife takes the curve's slope from one step, and for a lone reader is often
            # far too small. Woodruff's method takes it across the false positive rate's 95% range.
            half_width = 1.96 * np.sqrt(fpr * (1 - fpr) / np.maximum(ranks.negatives, 1))
            ends = np.maximum(fpr - half_width, 0.0), np.minimum(fpr + half_width, 1.0)
            low, high = (ranks.mean(partial(_height, end)) for end in ends)
            called = _height(fpr, *ranks.among_negatives(ranks.negative), ranks.negatives)
            woodruff = (high - low) / (ends[1] - ends[0]) * (fpr - called)
            of_negatives = namespace(called).where(ranks.alone, woodruff, of_negatives)
        return height, (of_negatives, of_positives)


def _run(fpr: Any, above: ByCase, negatives: Any) -> ByCase:
    """How many negatives lie between the start of a positive's step of the curve and `fpr`."""
    # Rounded, so that 1 - 0.9 of 50 negatives is 5 of them and lands on top of any jump there.
    return np.round(fpr * negatives, 9) - above


def _height(fpr: Any, above: ByCase, tied: ByCase, negatives: Any) -> ByCase:
    """A positive's part in the height of the curve at `fpr`. Its step is as wide as its ties."""
    run, xp = _run(fpr, above, negatives), namespace(above)
    return xp.where(run >= tied, 1.0, xp.maximum(run, 0) / xp.maximum(tied, 1))


def _area(fpr: float, above: ByCase, tied: ByCase, negatives: Any) -> ByCase:
    """A positive's part in the area under the curve up to `fpr`."""
    run = _run(fpr, above, negatives)
    length = run - namespace(above).minimum(run, tied) / 2
    return _height(fpr, above, tied, negatives) * length / np.maximum(negatives, 1)


@dataclass(frozen=True)
class Metric(Endpoint):
    """Any `function(truth, score)` of one reader's cases, between 0 and `largest`.

    It is called once more for each distinct score in each class, with one such case left out.
    """

    function: Callable[[np.ndarray, Values], float]
    name: str = "metric"
    largest: float = 1.0
    """It only checks the function's values: no posterior depends on it."""
    is_bounded = False

    def __post_init__(self) -> None:
        require_positive("The metric's largest value", self.largest)

    def estimate(self, values: Sequence[Values]) -> float:
        truth = np.repeat([False, True], [each.size for each in values])
        value = float(self.function(truth, np.concatenate(values)))
        if not (math.isfinite(value) and 0 <= value <= self.largest * (1 + 1e-12)):
            raise InputError(f"The {self.name} must lie from 0 to {self.largest:g}; got {value}.")
        return value

    def measure(self, values: Sequence[Values]) -> tuple[float, Sequence[Values]]:
        estimate, influence = self.estimate(values), []
        for truth, each in enumerate(values):
            _, first, kind = np.unique(each, return_index=True, return_inverse=True)
            omitted = [
                self.estimate([*values[:truth], np.delete(each, case), *values[truth + 1 :]])
                for case in (first if each.size > 1 else [])
            ]
            influence.append((each.size - 1) * (estimate - np.array(omitted or [0.0])[kind]))
        return estimate, influence
