"""Endpoints: what is measured for each reader in each modality.

An endpoint splits the cases into strata that were sampled apart, and turns one reader's values in
those strata into an estimate and an influence value per case. Every variance, posterior and
simulation downstream needs no more than that.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import ClassVar, NamedTuple

import numpy as np
from jaxtyping import Float, Int

from bayes_mrmc.study import Study

type Values = Float[np.ndarray, " case"]

UNUSED = -1


class Sample(NamedTuple):
    """A study's readings as an endpoint sees them."""

    value: Float[np.ndarray, " reading"]
    stratum: Int[np.ndarray, " case"]
    """Indexes the endpoint's `strata`, or is UNUSED."""


class Cell(NamedTuple):
    """What one reader read in one modality, by stratum."""

    modality: int
    reader: int
    sampled: bool
    cases: Sequence[Int[np.ndarray, " case"]]
    values: Sequence[Values]


class CellEstimate(NamedTuple):
    cell: Cell
    estimate: float
    influence: Sequence[Values]


class Endpoint(ABC):
    name: str
    strata: tuple[str, ...] = ("negative", "positive")
    largest: float = 1.0
    """Estimates lie between 0 and this."""
    chance: float | None = None
    """What guessing would score, where that is one number."""
    is_proportion: ClassVar[bool] = False
    is_bounded: ClassVar[bool] = True
    """Whether readers come near 0 or `largest`, so that the posterior should allow for it."""

    @property
    def limits(self) -> tuple[float, float]:
        """The range within which the posterior of one modality is kept."""
        return (0.0, self.largest) if self.is_bounded else (-np.inf, np.inf)

    @property
    def misjudgement(self) -> tuple[float, ...]:
        """What one misjudged case of each stratum costs, in shares of `largest` per case read.

        A proportion loses all of that case, and an AUC half if the case is ranked at random.
        """
        return (1.0 if self.is_proportion else 0.5,) * len(self.strata)

    def sample(self, study: Study) -> Sample:
        return Sample(study.score, study.require_truth().astype(int))

    @abstractmethod
    def measure(self, values: Sequence[Values]) -> tuple[float, Sequence[Values]]:
        """One reader's estimate, and for each case (n - 1) times what omitting it takes away."""

    def measure_alone(self, values: Sequence[Values]) -> tuple[float, Sequence[Values]]:
        """The same for a modality's only reader, whose variance is pooled with no other's."""
        return self.measure(values)

    def measure_cells(self, study: Study, cells: Sequence[Cell]) -> Iterator[CellEstimate]:
        """Each cell by itself, unless the endpoint sets cells against each other."""
        for cell in cells:
            measure = self.measure if cell.sampled else self.measure_alone
            yield CellEstimate(cell, *measure(cell.values))

    def rule(self, study: Study) -> str | None:
        """Where the decisions come from, in words, if the endpoint rests on any."""
        return None

    def ranking(self, study: Study) -> Sample | None:
        """A sample whose AUC or mean is this endpoint; None if it is no such U-statistic."""
        return None


@dataclass(frozen=True)
class Auc(Endpoint):
    """The chance that a positive case outscores a negative one, ties counting half."""

    name = "AUC"
    chance = 0.5

    def measure(self, values: Sequence[Values]) -> tuple[float, Sequence[Values]]:
        negative, positive = values
        negative_wins, positive_wins = wins(negative, positive)
        auc = positive_wins.sum() / (negative.size * positive.size)
        return auc, (negative_wins / positive.size - auc, positive_wins / negative.size - auc)

    def ranking(self, study: Study) -> Sample:
        return self.sample(study)


def wins(negative: Values, positive: Values) -> tuple[Values, Values]:
    """For each case, the rightly ordered pairs that it is part of."""
    return positive.size - count_below(negative, positive), count_below(positive, negative)


def count_below(values: Values, others: Values) -> Values:
    """How many of `others` lie below each value, ties counting half."""
    ordered = np.sort(others)
    return (ordered.searchsorted(values, "left") + ordered.searchsorted(values, "right")) / 2
