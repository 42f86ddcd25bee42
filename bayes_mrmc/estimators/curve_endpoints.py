"""Endpoints read off part of the ROC curve, and any that the user gives as a function."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from jaxtyping import Bool, Float

from bayes_mrmc.errors import InputError, require_choice, require_positive, require_probability
from bayes_mrmc.estimators.endpoints import Endpoint, Values
from bayes_mrmc.estimators.roc import Tally, tally

type PerStep = Float[np.ndarray, " step"]


@dataclass(frozen=True)
class PartialAuc(Endpoint):
    """The area over a range of specificity or sensitivity. It is not divided by the range."""

    low: float = 0.8
    high: float = 1.0
    over: str = "specificity"

    def __post_init__(self) -> None:
        require_choice("The partial AUC's axis", self.over, ("specificity", "sensitivity"))
        if not 0 <= self.low < self.high <= 1:
            raise InputError(
                f"The partial AUC needs 0 <= low < high <= 1; got {self.low} and {self.high}."
            )

    @property
    def name(self) -> str:  # type: ignore[override]
        return f"partial AUC ({self.over} {self.low:g} to {self.high:g})"

    @property
    def largest(self) -> float:  # type: ignore[override]
        return self.high - self.low

    @property
    def chance(self) -> float:  # type: ignore[override]
        return self.largest * (1 - (self.low + self.high) / 2)

    @property
    def misjudgement(self) -> tuple[float, ...]:
        # Only the cases within the range count, so each weighs more.
        return (0.5, 0.5 / self.largest)[:: 1 if self.over == "sensitivity" else -1]

    def measure(self, values: Sequence[Values]) -> tuple[float, Sequence[Values]]:
        # Swapping the classes and the sign of the scores swaps sensitivity and specificity.
        mirrored = self.over == "sensitivity"
        counts = tally(-values[1], -values[0]) if mirrored else tally(*values)
        far, near = _read_curve(counts, 1 - self.low), _read_curve(counts, 1 - self.high)
        area, *omitted = (a - b for a, b in zip(far.areas, near.areas, strict=True))
        influence = _influence(counts, area, *omitted)
        return float(area), influence[::-1] if mirrored else influence


@dataclass(frozen=True)
class SensitivityAtSpecificity(Endpoint):
    """The height of each reader's own ROC curve."""

    specificity: float = 0.9
    is_proportion = True

    def __post_init__(self) -> None:
        require_probability("The specificity", self.specificity)

    @property
    def name(self) -> str:  # type: ignore[override]
        return f"sensitivity at specificity {self.specificity:g}"

    def measure(self, values: Sequence[Values]) -> tuple[float, Sequence[Values]]:
        counts = tally(*values)
        height, *omitted = _read_curve(counts, 1 - self.specificity).heights
        return float(height), _influence(counts, height, *omitted)

    def measure_alone(self, values: Sequence[Values]) -> tuple[float, Sequence[Values]]:
        """The jackknife takes the curve's slope from one step, and is often far too small.

        This takes it across the false positive rate's own 95% range (Woodruff's method).
        """
        height, (_, of_positives) = self.measure(values)
        counts, fpr = tally(*values), 1 - self.specificity
        reach = 1.96 * math.sqrt(fpr * (1 - fpr) / values[0].size)
        ends = max(fpr - reach, 0.0), min(fpr + reach, 1.0)
        low, high = (_read_curve(counts, end).heights[0] for end in ends)
        run, width = fpr * values[0].size - counts.false[:-1], np.diff(counts.false)
        called = np.clip(run / np.maximum(width, 1), 0, 1)[counts.negative_step]
        return height, [(high - low) / (ends[1] - ends[0]) * (fpr - called), of_positives]


@dataclass(frozen=True)
class Metric(Endpoint):
    """Any `function(truth, score)` of one reader's cases, between 0 and `largest`.

    It is called once more for each distinct score in each class, with one such case left out.
    """

    function: Callable[[Bool[np.ndarray, " case"], Values], float]
    name: str = "metric"
    largest: float = 1.0
    """It only checks the function's values: no posterior depends on it."""
    is_bounded = False

    def __post_init__(self) -> None:
        require_positive("The metric's largest value", self.largest)

    def measure(self, values: Sequence[Values]) -> tuple[float, Sequence[Values]]:
        sizes = [each.size for each in values]
        truth, score = np.repeat([False, True], sizes), np.concatenate(values)
        estimate = self._checked(truth.copy(), score.copy())
        influence = []
        for start, each in zip((0, sizes[0]), values, strict=True):
            _, first, kind = np.unique(each, return_index=True, return_inverse=True)
            omitted = [
                self._checked(np.delete(truth, case), np.delete(score, case))
                for case in (start + first if each.size > 1 else [])
            ]
            influence.append((each.size - 1) * (estimate - np.array(omitted or [0.0])[kind]))
        return estimate, influence

    def _checked(self, truth: Bool[np.ndarray, " case"], score: Values) -> float:
        value = float(self.function(truth, score))
        if not (math.isfinite(value) and 0 <= value <= self.largest * (1 + 1e-12)):
            raise InputError(f"The {self.name} must lie from 0 to {self.largest:g}; got {value}.")
        return value


@dataclass(frozen=True)
class _Reading:
    """Of the whole curve, then without a negative of each step, then without a positive."""

    heights: tuple[np.ndarray, PerStep, PerStep]
    areas: tuple[np.ndarray, PerStep, PerStep]


def _read_curve(counts: Tally, fpr: float) -> _Reading:
    """The height at `fpr` and the area up to it, with every leave-one-out value in N log N."""
    false, true = counts.false, counts.true
    negatives, positives = false[-1], true[-1]
    width, rise = np.diff(false), np.diff(true)
    middle = true[:-1] + rise / 2
    area_before = np.concatenate([[0.0], (width * middle).cumsum()])

    def along(step: np.ndarray | slice, run: np.ndarray, width: np.ndarray) -> np.ndarray:
        height = true[:-1][step] + rise[step] * np.where(width > 0, run / np.maximum(width, 1), 1)
        return np.array([height, area_before[:-1][step] + run * (true[:-1][step] + height) / 2])

    def at(x: float) -> np.ndarray:
        step = np.minimum(false.searchsorted(x, "right") - 1, width.size - 1)
        return along(step, x - false[step], width[step])

    # Rounded, so that 1 - 0.9 of 50 negatives is 5 of them and lands on top of any jump there.
    x, fewer = round(fpr * negatives, 9), round(fpr * (negatives - 1), 9)
    whole = at(x)

    # Omitting a negative narrows its step by one and moves all later steps to the left.
    run = fewer - false[:-1]
    later = at(fewer + 1)[:, None] - np.array([0 * middle, middle])
    inside = np.where(run >= width - 1, later, along(slice(None), run, width - 1))
    no_negative = np.where(run < 0, at(fewer)[:, None], inside)

    # Omitting a positive lowers the curve by a ramp across its step.
    run = x - false[:-1]
    ramp = np.where(run >= width, 1.0, np.maximum(run, 0) / np.maximum(width, 1))
    no_positive = whole[:, None] - np.array([ramp, ramp * (run - np.minimum(run, width) / 2)])

    sizes = (negatives, positives), (negatives - 1, positives), (negatives, positives - 1)
    scaled = [
        (height / max(n1, 1), area / max(n0 * n1, 1))
        for (height, area), (n0, n1) in zip((whole, no_negative, no_positive), sizes, strict=True)
    ]
    return _Reading(*zip(*scaled, strict=True))


def _influence(
    counts: Tally, estimate: np.ndarray, no_negative: PerStep, no_positive: PerStep
) -> list[Values]:
    pairs = (no_negative, counts.negative_step), (no_positive, counts.positive_step)
    return [(step.size - 1) * (estimate - omitted[step]) for omitted, step in pairs]
