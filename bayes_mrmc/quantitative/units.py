"""The units in which two scores are compared, and the values that their difference can take."""

from enum import StrEnum
from typing import NamedTuple

import numpy as np
from jaxtyping import Float

from bayes_mrmc.quantitative.pairs import PairedScores

FEWEST_PILED, MOST_STEPS_APART = 10, 10


class Units(StrEnum):
    SCORES = "scores"
    RATIO = "ratio"
    PERCENT = "percent"

    def gap(self, scores: PairedScores) -> np.ndarray:
        """Test less reference: as it is, of the logarithms, or in percent of the two's mean."""
        gap, level = scores[0] - scores[1], scores.mean(axis=0)
        if self == Units.RATIO:
            return np.log(scores[0]) - np.log(scores[1])
        return 100 * gap / np.where(gap, level, 1) if self == Units.PERCENT else gap

    def shown(self, gap: np.ndarray) -> np.ndarray:
        if self == Units.RATIO:
            return np.exp(gap)
        return np.clip(gap, -200, 200) if self == Units.PERCENT else gap


class Lattice(NamedTuple):
    """Scores are `origin` plus a multiple of `step`, from `floor` to `ceiling`."""

    origin: float = 0.0
    step: float = 0.0
    """It is zero for scores that are not rounded."""
    floor: float = -np.inf
    ceiling: float = np.inf

    @classmethod
    def of(cls, scores: Float[np.ndarray, " reading"]) -> "Lattice":
        values = np.unique(scores)
        if len(values) < 2:
            return cls()
        # Where most scores are favourites, no two need be only one step apart.
        for parts in range(1, MOST_STEPS_APART + 1):
            step = float(f"{np.diff(values).min() / parts:.9g}")
            steps = (values - values[0]) / step
            if steps[-1] < 1e5 and abs(steps - steps.round()).max() < 1e-3:
                return cls(float(values[0]), step, *possible_scores(scores))
        return cls(float(values[0]), 0.0, *possible_scores(scores))

    def of_gaps(self, units: Units) -> "Lattice":
        """Only differences in the scores' own units have their step and their bounds."""
        return self if units == Units.SCORES else Lattice()

    def nearest_score(self, values: np.ndarray) -> np.ndarray:
        return _multiple(values, self.step, self.origin)

    def nearest_level(self, levels: np.ndarray) -> np.ndarray:
        return _multiple(levels, self.step / 2, self.origin)

    def rounded(self, gaps: np.ndarray) -> np.ndarray:
        most = self.ceiling - self.floor
        return np.clip(_multiple(gaps, self.step), -most, most)

    def room(self, levels: np.ndarray) -> np.ndarray:
        """The most by which two scores with this mean can differ."""
        return 2 * np.maximum(np.minimum(levels - self.floor, self.ceiling - levels), 0)

    def unbounded(self, gaps: np.ndarray, levels: np.ndarray) -> np.ndarray:
        """Stretch differences that near their bound, as the log of the two scores' ratio does.

        Small differences stay as they are.
        """
        bound = self._bound(levels)
        return bound * np.arctanh(gaps / bound)

    def rounded_at(self, unbounded: np.ndarray, levels: np.ndarray) -> np.ndarray:
        """The nearest possible differences. Whole numbers with an odd sum differ by an odd one."""
        room, bound = self.room(levels), self._bound(levels)
        gaps = bound * np.tanh(unbounded / bound)
        possible = _multiple(gaps, 2 * self.step, 2 * (levels - self.origin))
        return np.clip(np.where(gaps, possible, 0), -room, room) + 0.0

    def _bound(self, levels: np.ndarray) -> np.ndarray:
        """The room, with the floor taken a step or 2% of the way lower, so that it has a logarithm.

        It is kept finite, so that scores with no floor need no case of their own.
        """
        room = self.room(levels)
        return np.clip(room + np.maximum(2 * self.step, room / 50), 2.0**-300, 2.0**300)


def possible_scores(score: np.ndarray) -> tuple[float, float]:
    """A study's extremes are no floor or ceiling, unless scores pile up there. Zero is one."""
    values, counts = np.unique(score, return_counts=True)
    low, high = (0.0 if values[0] >= 0 else -np.inf), (0.0 if values[-1] <= 0 else np.inf)
    piled = counts[[0, -1]] > np.maximum(counts[[1, -2]], FEWEST_PILED)
    return float(values[0] if piled[0] else low), float(values[-1] if piled[1] else high)


def _multiple(values: np.ndarray, step: float, origin: np.ndarray | float = 0.0) -> np.ndarray:
    if not step:
        return values
    nearest = origin + step * np.round((values - origin) / step)
    return nearest.round(9 - int(np.log10(step))) + 0.0
