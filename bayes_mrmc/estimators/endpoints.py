"""Endpoints: what is measured for each reader in each modality.

An endpoint splits the cases into strata that were sampled apart, and turns one reader's values in
those strata into an estimate and an influence value per case. Every variance, posterior and
simulation downstream needs no more than that.
"""

from abc import ABC, abstractmethod
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
from jaxtyping import Bool, Float, Int

from bayes_mrmc.errors import InputError
from bayes_mrmc.estimators.dense import ByUnit, Frame, Measured
from bayes_mrmc.estimators.ranks import Values, sum_below, weighted_mean, wins
from bayes_mrmc.spelling import option
from bayes_mrmc.study import Study
from bayes_mrmc.study.contrasts import Pair

UNUSED = -1


class Sample(NamedTuple):
    """A study's readings as an endpoint sees them."""

    value: Float[np.ndarray, " reading"]
    """It is NaN for a reading that is to be left out."""
    stratum: Int[np.ndarray, " case"]
    """It indexes the endpoint's `strata`, or is UNUSED."""
    weight: Float[np.ndarray, " case"] | None = None

    def efficiency(self, strata: int) -> Float[np.ndarray, " stratum"]:
        """Kish's effective number of cases, as a share of their number."""
        if self.weight is None:
            return np.ones(strata)
        weights = [self.weight[self.stratum == each] for each in range(strata)]
        return np.array([each.mean() ** 2 / (each**2).mean() for each in weights])


class Cell(NamedTuple):
    """What one reader read in one modality, by stratum."""

    modality: int
    reader: int
    sampled: bool
    cases: Sequence[Int[np.ndarray, " _case"]]
    values: Sequence[Values]
    weights: Sequence[Values] | None = None


type CellEstimate = tuple[Cell, float, Sequence[Values]]
"""A cell, its estimate, and the influence values of each stratum."""


def distinct_scores(study: Study) -> list[Values]:
    return [np.unique(study.score[study.modality == each]) for each in range(len(study.modalities))]


def mixes_calls_and_scores(study: Study) -> bool:
    levels = [scores.size for scores in distinct_scores(study)]
    return 2 in levels and max(levels) > 2


class Endpoint(ABC):
    """A subclass is a frozen dataclass, and needs only a `name` and `measure`.

    The fields that the docstring of a registered one describes become options of the commands.
    """

    name: str
    strata: tuple[str, ...] = ("negative", "positive")
    smallest: float = 0.0
    largest: float = 1.0
    """Estimates lie between these two, which are infinite for a mean."""
    lower_is_better: bool = False
    rises_with_negatives: bool = False
    """Whether, of two strata, a higher value for a negative case raises the estimate."""
    on_log_scale: bool = False
    """Whether a difference is the log of a ratio."""
    chance: float | None = None
    """What guessing would score, where that is one number."""
    varies_by_factors: bool = False
    """Whether readers and cases may multiply its value, and so skew it away from zero."""
    imputes_first_error: bool = False
    """Whether a perfect value's influence values stand for a first error, and so are not zero."""
    is_auc: ClassVar[bool] = False
    """Whether it is the whole AUC, to which the latent model and the exact moments apply."""
    of_marks: ClassVar[bool] = False
    """Whether it needs marks. Its dense form then gets each class's `Marks` in place of scores."""
    is_mean: ClassVar[bool] = False
    """Whether it is the plain mean of a number that each reading has."""
    rests_on_calls: ClassVar[bool] = False
    """Whether it sees only the `decisions`, and not the scores behind them."""
    is_proportion: ClassVar[bool] = False
    is_bounded: ClassVar[bool] = True
    """Whether readers come near 0 or `largest`, so that the posterior should allow for it."""
    measures_accuracy: ClassVar[bool] = True
    """Whether it takes the scores to measure suspicion of disease."""
    depends_on_mix: bool = True
    """Whether its true value can depend on the share of positive cases."""
    counts_calls: bool = False
    """Whether it is a plain share of the `decisions`."""

    @property
    def follows_threshold(self) -> bool:
        """Whether a simulated effect moves the threshold, and not the positives' scores."""
        return self.strata == ("negative",)

    @property
    def possible(self) -> tuple[float, float]:
        return self.smallest, self.largest

    @property
    def known_range(self) -> float:
        """The width of the endpoint's range, or 0 where only a study's values can show it."""
        return self.largest if self.largest < np.inf else 0.0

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

    # A real study

    def sample(self, study: Study) -> Sample:
        return Sample(study.score, study.require_truth().astype(int))

    @abstractmethod
    def measure(self, values: Sequence[Values]) -> tuple[float, Sequence[Values]]:
        """One reader's estimate, and for each case (n - 1) times what omitting it takes away."""

    def measure_alone(self, values: Sequence[Values]) -> tuple[float, Sequence[Values]]:
        """`measure` for a modality's only reader, whose variance is pooled with no other's."""
        return self.measure(values)

    def measure_weighted(
        self, values: Sequence[Values], weights: Sequence[Values]
    ) -> tuple[float, Sequence[Values]]:
        """`measure` with sampling weights of 1 or more, for an endpoint that takes them."""
        raise NotImplementedError

    def estimate(self, values: Sequence[Values]) -> float:
        """One reader's estimate, where the influence values are not needed."""
        return self.measure(values)[0]

    def measure_cells(self, study: Study, cells: Sequence[Cell]) -> Iterator[CellEstimate]:
        """Measure each cell by itself, unless the endpoint sets cells against each other."""
        for cell in cells:
            measure = self.measure if cell.sampled else self.measure_alone
            if cell.weights is None:
                yield cell, *measure(cell.values)
            else:
                yield cell, *self.measure_weighted(cell.values, cell.weights)

    def ranking(self, study: Study) -> Sample | None:
        """A sample whose AUC or mean is this endpoint, or None if it is no such U-statistic."""
        return None

    def rule(self, study: Study) -> str | None:
        """Where the decisions come from, in words, if the endpoint rests on any."""
        return None

    def decisions(self, study: Study) -> Bool[np.ndarray, " reading"]:
        """Which readings call their case positive, for an endpoint that rests on calls."""
        raise NotImplementedError

    def column(self, study: Study) -> str | None:
        """The further column of the table that the endpoint reads, if there is one."""
        return None

    def columns(self, study: Study) -> list[str]:
        """All further columns that the endpoint reads: its own, and any of weights."""
        return [*filter(None, [self.column(study)])]

    def check(self, study: Study, standalone: Collection[str]) -> None:  # noqa: B027
        """Refuse settings that do not suit the study, whose `standalone` modalities are named."""

    def cautions(self, study: Study) -> list[str]:
        """What a reader of the results must be told about this endpoint in this study."""
        if len(self.strata) < 2 or not mixes_calls_and_scores(study):
            return []
        fix = f" Leave out {option('endpoint')} to compare them at equal specificity."
        return [
            f"Some modalities have only calls, whose {self.name} is lower than that of the scores "
            f"behind them, so it favours a modality that has scores.{'' if study.marks else fix}"
        ]

    def is_fair(self, study: Study, pair: Pair) -> bool:
        """Whether the endpoint can compare these two modalities."""
        return True

    def counterpart(self) -> "Endpoint | None":
        """The endpoint that is co-primary with this one, if there is such an endpoint."""
        return None

    def for_single_readers(self) -> Self:
        """The endpoint whose cells hold each reader's own value, if this one's do not."""
        return self

    def without(self, modalities: Collection[str]) -> Self:
        """The endpoint for a study from which these modalities were dropped."""
        return self

    # A simulated study

    def for_simulation(
        self, labels: Mapping[str, str], standalone: Collection[str], calls: bool
    ) -> Self:
        """The endpoint for simulated scores, which may be 0/1 `calls`.

        `labels` leads from the user's labels of the modalities to those of the simulated design.
        """
        return self

    def of_calls(self) -> Self:
        """The endpoint for scores in which any calls that it counts have been made already."""
        return self

    def measure_dense(self, scores: Sequence[ByUnit], frame: Frame, tied: bool) -> Measured:
        """`measure` for every cell of a simulated study at once, in code that JAX can trace.

        Unread scores are NaN, and `tied` says whether a negative and a positive can score the
        same. By default the host calls `measure` for each cell, which is far slower.
        """
        from bayes_mrmc.estimators.callback import measure_on_host

        if type(self).sample is not Endpoint.sample:
            raise InputError(
                f"The {self.name} cannot be simulated: it is no function of one reader's scores "
                "and their truth."
            )
        return measure_on_host(self, scores, frame)

    def true_values(self, simulator: Any, frame: Frame) -> Float[Any, " modality"]:
        """The endpoint over a simulator's populations of readers and cases, by formula."""
        raise InputError(
            f"The true {self.name} has no formula. Give the scenario the values that "
            "`population_values` finds."
        )

    @property
    def has_formula(self) -> bool:
        return type(self).true_values is not Endpoint.true_values

    @property
    def has_dense_form(self) -> bool:
        return type(self).measure_dense is not Endpoint.measure_dense


@dataclass(frozen=True)
class Auc(Endpoint):
    """The chance that a positive case outscores a negative one, ties counting half."""

    name = "AUC"
    chance = 0.5
    is_auc = True
    depends_on_mix = False

    def measure(self, values: Sequence[Values]) -> tuple[float, Sequence[Values]]:
        negative, positive = values
        negative_wins, positive_wins = wins(negative, positive)
        auc = positive_wins.sum() / (negative.size * positive.size)
        return auc, (negative_wins / positive.size - auc, positive_wins / negative.size - auc)

    def measure_weighted(
        self, values: Sequence[Values], weights: Sequence[Values]
    ) -> tuple[float, Sequence[Values]]:
        def share_below(own: Values, others: Values, of_others: Values) -> Values:
            return sum_below(own, others, of_others, 0.5) / of_others.sum()

        negative, positive = values
        _, of_negatives = weighted_mean(1 - share_below(negative, positive, weights[1]), weights[0])
        auc, of_positives = weighted_mean(share_below(positive, negative, weights[0]), weights[1])
        return auc, (of_negatives, of_positives)

    def ranking(self, study: Study) -> Sample:
        return self.sample(study)

    def measure_dense(self, scores: Sequence[ByUnit], frame: Frame, tied: bool) -> Measured:
        from bayes_mrmc.estimators.counting import measure_auc

        return measure_auc(scores, frame, tied)

    def true_values(self, simulator: Any, frame: Frame) -> Float[Any, " modality"]:
        return simulator.auc()
