"""Endpoints that follow from the rates of positive calls: recall rate and predictive values.

A predictive value is that of a call by a reader drawn from the population, and so is a function of
the readers' mean rates. The mean of the readers' own ratios would be biased, and one reader who
made no false call would swamp it. Each cell holds the function's tangent at the mean rates (the
delta method), so that readers and cases vary as for any other endpoint.

Without a wrong call a predictive value is 1 and the delta method gives it no variance, although at
a low prevalence one false call could halve the PPV. So one case is given that call's influence.
"""

from abc import abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import groupby
from typing import Any, ClassVar, Self

import numpy as np
from jaxtyping import Bool, Float

from bayes_mrmc.arrays import inverse, namespace
from bayes_mrmc.errors import InputError, require_probability
from bayes_mrmc.estimators.dense import ByUnit, Frame, Measured
from bayes_mrmc.estimators.endpoints import Cell, CellEstimate, Endpoint, Sample
from bayes_mrmc.estimators.proportions import Proportion
from bayes_mrmc.estimators.ranks import weighted_mean
from bayes_mrmc.spelling import option
from bayes_mrmc.study import Study

FEW_WRONG_CALLS = 5

_TYPICAL_RATES = 0.1, 0.8
"""At this false positive rate and sensitivity, the cost of one misjudged case is reckoned."""

type Tangent = tuple[Any, Sequence[Any]]
"""A value, and its derivative by each stratum's rate of positive calls."""


@dataclass(frozen=True)
class _OfCallRates(Proportion):
    """The classes are mixed as in practice, whatever their numbers in the study.

    Args:
        prevalence: The share of positive cases in practice, for ppv, npv and recall-rate.
    """

    prevalence: float | None = None
    pooled: bool = True
    """Whether the tangent is taken at the readers' mean rates, or else at each reader's own."""
    title: ClassVar[str]
    counts_calls = False
    is_proportion = False
    depends_on_mix = False

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.prevalence is not None:
            require_probability("prevalence, a share such as 0.05,", self.prevalence)

    @abstractmethod
    def tangent(self, false_positive: Any, sensitivity: Any, prevalence: Any) -> Tangent: ...

    @property
    def name(self) -> str:
        return self.title + (f" at prevalence {self.prevalence:g}" if self.prevalence else "")

    @property
    def misjudgement(self) -> tuple[float, ...]:
        if self.prevalence is None:
            return (1.0,)
        return tuple(map(abs, self.tangent(*_TYPICAL_RATES, self.prevalence)[1]))

    def unseen(self, rates: Sequence[Any], readings: Sequence[Any]) -> Sequence[Any]:
        """For each stratum, what a first wrong call would change, where none has been made."""
        return 0.0, 0.0

    def sample(self, study: Study) -> Sample:
        stratum = study.require_truth() if self.prevalence else np.zeros(len(study.cases))
        return Sample(self.decisions(study).astype(float), stratum.astype(int))

    def measure_cells(self, study: Study, cells: Sequence[Cell]) -> Iterator[CellEstimate]:
        if self.prevalence is None:
            yield from super().measure_cells(study, cells)
            return
        for _, members in groupby(cells, lambda it: (it.modality, self.pooled or it.reader)):
            own = list(members)
            found = [[*map(weighted_mean, it.values, it.weights or (None, None))] for it in own]
            rates = np.array([[rate for rate, _ in each] for each in found])
            with np.errstate(invalid="ignore", divide="ignore"):
                value, slopes = self.tangent(*rates.mean(axis=0), self.prevalence)
                readings = np.sum([[each.size for each in it.values] for it in own], axis=0)
                unseen = self.unseen([*rates.mean(axis=0)], [*readings])
            if np.isnan(value) and self.pooled:
                raise InputError(
                    f"Modality {study.modalities[own[0].modality]!r} gives every case the same "
                    f"call, and so has no {self.title}."
                )
            for cell, gap, each in zip(own, rates - rates.mean(axis=0), found, strict=True):
                influence = [
                    slope * of + change * _of_one_case(np.ones(of.size, bool), cell.modality)
                    for slope, change, (_, of) in zip(slopes, unseen, each, strict=True)
                ]
                yield cell, value + gap @ slopes, influence

    def measure_dense(self, scores: Sequence[ByUnit], frame: Frame, tied: bool) -> Measured:
        threshold = self._simulated_thresholds(frame)[:, None, None]
        calls = [each.astype(float) >= threshold for each in scores]
        if self.prevalence is None:
            return frame.share_right(*calls)
        rates = [x.sum(axis=-1) * inverse(n) for x, n in zip(calls, frame.counts, strict=True)]
        readers = frame.used / frame.used.sum(axis=1, keepdims=True)
        means = [(readers * each).sum(axis=1, keepdims=True) for each in rates]
        estimate, slopes = self.tangent(*means, self.prevalence)
        influence, xp = [], namespace(estimate)
        for slope, called, rate, mean in zip(slopes, calls, rates, means, strict=True):
            estimate = estimate + slope * (rate - mean)
            influence.append(xp.asarray(slope)[..., None] * (called - rate[..., None]))
        readings = [each.sum(axis=1, keepdims=True) for each in frame.counts]
        for at, change in enumerate(self.unseen(means, readings)):
            one = _of_one_case(frame.masks[at], np.arange(len(readers))[:, None, None])
            influence[at] += xp.asarray(change)[..., None] * one
        return frame.measured(estimate, influence)

    def true_values(self, simulator: Any, frame: Frame) -> Float[Any, " modality"]:
        share = self.prevalence or frame.positive_share
        return self.tangent(*self._true_rates(simulator, frame), share)[0]

    def cautions(self, study: Study) -> list[str]:
        return []


@dataclass(frozen=True)
class RecallRate(_OfCallRates):
    """The share of all cases that are called positive: in the study's mix, or at a prevalence."""

    lower_is_better: bool = True
    title = "recall rate"
    rises_with_negatives = True
    follows_threshold = True

    @property
    def strata(self) -> tuple[str, ...]:
        return Endpoint.strata if self.prevalence else ("scored",)

    @property
    def counts_calls(self) -> bool:
        return self.prevalence is None

    @property
    def depends_on_mix(self) -> bool:
        return self.prevalence is None

    def tangent(self, false_positive: Any, sensitivity: Any, prevalence: Any) -> Tangent:
        rate = (1 - prevalence) * false_positive + prevalence * sensitivity
        return rate, (1 - prevalence, prevalence)

    def ranking(self, study: Study) -> Sample | None:
        return None if self.prevalence else self.sample(study)

    def rule(self, study: Study) -> str:
        better = "Lower" if self.lower_is_better else "Higher"
        return f"A positive call is {self._calls_in_words(study)}. {better} is better."

    def cautions(self, study: Study) -> list[str]:
        if self.prevalence or study.truth is None or not 0.1 < study.truth.mean() < 1:
            return []
        return [
            f"This recall rate is of the study's cases, {study.truth.mean():.0%} of which are "
            f"positive. For that in practice, give {option('prevalence')}."
        ]


@dataclass(frozen=True)
class _PredictiveValue(_OfCallRates):
    call: ClassVar[bool]
    imputes_first_error = True

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.prevalence is None:
            raise InputError(
                f"The {self.title} depends on the share of positive cases in practice, which is "
                f"seldom a study's. Give {option('prevalence')}."
            )

    def tangent(self, false_positive: Any, sensitivity: Any, prevalence: Any) -> Tangent:
        if self.call:
            right, wrong = prevalence * sensitivity, (1 - prevalence) * false_positive
        else:
            right, wrong = (1 - prevalence) * (1 - false_positive), prevalence * (1 - sensitivity)
        by_negatives, by_positives = (right, wrong) if self.call else (wrong, right)
        square = (right + wrong) ** 2
        slopes = (prevalence - 1) * by_negatives / square, prevalence * by_positives / square
        return right / (right + wrong), slopes

    def unseen(self, rates: Sequence[Any], readings: Sequence[Any]) -> Sequence[Any]:
        at, changes, moved = int(not self.call), [0.0, 0.0], [*rates]
        # A mean of rates that are all 1 may be rounded.
        is_perfect = self.pooled & (abs(rates[at] - at) < 1e-12)
        moved[at] = abs(at - 1 / readings[at])
        change = self.tangent(*moved, self.prevalence)[0] - 1
        changes[at] = namespace(change).where(is_perfect, change, 0.0)
        return changes

    def rule(self, study: Study) -> str:
        return (
            f"{super().rule(study)} The {self.title} follows by Bayes' rule from the readers' mean "
            "sensitivity and specificity, with its variance by the delta method."
        )

    def for_single_readers(self) -> Self:
        return replace(self, pooled=False)

    def cautions(self, study: Study) -> list[str]:
        truth = study.require_truth()[study.case]
        wrong = (self.decisions(study) == self.call) & (truth != self.call)
        return [
            f"In modality {label}, only {count} cases were ever wrongly called "
            f"{'positive' if self.call else 'negative'}. The {self.title} rests on those, so its "
            "intervals are rough."
            for index, label in enumerate(study.modalities)
            if (count := np.unique(study.case[wrong & (study.modality == index)]).size)
            < FEW_WRONG_CALLS
        ]


@dataclass(frozen=True)
class PositivePredictiveValue(_PredictiveValue):
    title = "PPV"
    call = True
    follows_threshold = True

    def counterpart(self) -> Endpoint:
        return NegativePredictiveValue(**vars(self))


@dataclass(frozen=True)
class NegativePredictiveValue(_PredictiveValue):
    title = "NPV"
    call = False

    def counterpart(self) -> Endpoint:
        return PositivePredictiveValue(**vars(self))


def _of_one_case(
    read: Bool[np.ndarray, "*cell case"], modality: Any
) -> Float[np.ndarray, "*cell case"]:
    """Influence values that put an error of 1 on one case. Each modality has another one."""
    count = read.sum(axis=-1, keepdims=True)
    return count * (read.cumsum(axis=-1) == 1 + modality % np.maximum(count, 1)) - 1.0
