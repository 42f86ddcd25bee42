"""The rule that decides a study, and what it makes of many simulated studies' evidence."""

import math
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Bool, Float, Shaped

from bayes_mrmc.errors import InputError, require_probability
from bayes_mrmc.simulation import MonteCarlo

DEFAULT_CUTOFF = 0.975
LEAST_ERRORS = 10
"""A cut-off is found from no fewer wrong successes than this."""

_LEAST_DRAWS = 199


@dataclass(frozen=True)
class Interim:
    """There is one look, when every reader has read this share of the cases in each class.

    The study stops for success if the predictive probability of final success is at least
    `success`, and for futility if it is below `futility`. A 1 or a 0 turns that stop off.
    """

    share: float = 0.5
    success: float = 0.99
    futility: float = 0.05

    def __post_init__(self) -> None:
        require_probability("The share of cases at the interim look", self.share)
        if not 0 <= self.futility < self.success <= 1:
            raise InputError(
                "The interim look needs 0 <= futility < success <= 1; got "
                f"{self.futility} and {self.success}."
            )
        if self._tail < 0.001 - 1e-12:
            raise InputError("A threshold of the interim look must be 0, 1 or 0.001 to 0.999.")

    @property
    def _tail(self) -> float:
        limits = (each for each in (self.success, self.futility) if 0 < each < 1)
        return min((min(each, 1 - each) for each in limits), default=1.0)

    @property
    def draws(self) -> int:
        """The rest of each simulated study is drawn often enough to resolve both thresholds."""
        return max(_LEAST_DRAWS, round(2 / self._tail) - 1)

    def limits(self, ascending: Float[Any, " draw"]) -> tuple[Any, Any]:
        """Find the efficacy and futility limits from predictive draws of the final probability."""
        # A further draw exceeds the k-th largest of n with probability k / (n + 1).
        success, futility = (round(p * (len(ascending) + 1)) for p in (self.success, self.futility))
        return (
            ascending[-success] if self.success < 1 else 0.0,
            ascending[-futility] if self.futility > 0 else math.inf,
        )


class StudyProbabilities(NamedTuple):
    """The fate of a study at any cut-off follows from these posterior probabilities."""

    final: Any
    efficacy_limit: Any = None
    """At the interim look, the study stops for success if this exceeds the cut-off."""
    futility_limit: Any = None
    """At the interim look, the study stops for futility unless this exceeds the cut-off."""
    unconverged: Any = None

    def at(self, cutoff: float) -> Bool[np.ndarray, "3 study"]:
        """Which studies succeed at their end, stop for success, and stop for futility."""
        final = self.final > cutoff
        if self.efficacy_limit is None:
            return np.array([final, *np.zeros((2, final.size), bool)])
        return np.array([final, self.efficacy_limit > cutoff, self.futility_limit <= cutoff])

    @property
    def non_binding(self) -> Any:
        """The probability that must exceed the cut-off, if a stop for futility is overruled."""
        limit = self.efficacy_limit
        return self.final if limit is None else np.maximum(limit, self.final)

    @property
    def overall(self) -> Any:
        """The study succeeds, early or at its end, if this exceeds the cut-off."""
        limit = self.futility_limit
        return self.final if limit is None else np.minimum(self.non_binding, limit)


class Cutoff(NamedTuple):
    value: float
    interval: tuple[float, float] | None = None
    """If it was found by simulation, this is its 95% Monte Carlo interval."""


def require_cutoff(cutoff: float) -> None:
    if not 0.5 < cutoff < 1:
        raise InputError(f"The cutoff must lie between 0.5 and 1, as 0.975 does; got {cutoff}.")


def require_calibration(type_one_error: float, studies: int) -> None:
    if not 0 < type_one_error < 0.5:
        raise InputError(f"The type I error must lie between 0 and 0.5; got {type_one_error}.")
    if studies < (least := math.ceil(LEAST_ERRORS / type_one_error)):
        raise InputError(
            f"Finding the cut-off for a type I error of {type_one_error:g} takes at least "
            f"{least:,} studies; got {studies:,}."
        )


def calibrate(evidence: Float[np.ndarray, " study"], type_one_error: float) -> Cutoff:
    """Find the lowest value that a fresh study exceeds with at most this chance, on average."""
    from scipy.stats import binom

    ordered, size = np.sort(evidence), evidence.size
    low, high = binom.interval(0.95, size, 1 - type_one_error)
    ranks = np.array([math.ceil((size + 1) * (1 - type_one_error)), low, high + 1], int)
    value, low, high = ordered[np.clip(ranks, 1, size) - 1].tolist()
    return Cutoff(value, (low, high))


def mean_of(values: Shaped[np.ndarray, " study"]) -> MonteCarlo:
    error = values.std() / math.sqrt(max(values.size - 1, 1))
    return MonteCarlo(float(values.mean()), float(error))
