"""Endpoints of detection studies, which give credit only for a mark in the right place."""

from abc import abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np
from jaxtyping import Bool, Float

from bayes_mrmc.arrays import namespace
from bayes_mrmc.estimators.dense import Frame, Measured
from bayes_mrmc.estimators.endpoints import UNUSED, Auc, Cell, CellEstimate, Endpoint, Sample
from bayes_mrmc.estimators.proportions import Proportion, Sensitivity
from bayes_mrmc.estimators.ranks import ByCase, Values, sum_below
from bayes_mrmc.study import Study
from bayes_mrmc.study.marks import UNMARKED, Marks, PerReading

_LOWEST = -(2.0**120)
"""This lies below every rating and above UNMARKED, in float32 too."""


class _OfMarks(Endpoint):
    of_marks = True
    depends_on_mix: bool = False
    meaning: ClassVar[str]

    @abstractmethod
    def value(self, marks: Marks, threshold: PerReading) -> PerReading:
        """One number for each reading, from its marks."""

    def sample(self, study: Study) -> Sample:
        value = self.value(study.require_marks(), self._from(study.modalities)[study.modality])
        of_classes = {("positive",): [UNUSED, 0], ("scored",): [0, 0]}.get(self.strata, [0, 1])
        return Sample(1.0 * value, np.take(of_classes, 1 * study.require_truth()))

    def rule(self, study: Study) -> str:
        return self.meaning

    def true_values(self, simulator: Any, frame: Frame) -> Float[Any, " modality"]:
        return simulator.true_values(self._from(frame.design.labels))[self.name]

    def _from(self, labels: Sequence[str]) -> Float[np.ndarray, " modality"]:
        """The lowest rating that counts."""
        return np.full(len(labels), _LOWEST)

    def _by_class(self, marks: Sequence[Any], frame: Frame) -> list[ByCase]:
        """The values of a simulated study, with NaN for what was not read."""
        threshold = self._from(frame.design.labels)[:, None, None]
        values = (self.value(each, threshold) for each in marks)
        pairs = zip(values, frame.design.masks, strict=True)
        return [namespace(value).where(read, value, np.nan) for value, read in pairs]


class _OverLesions(_OfMarks):
    """Its positives count lesion by lesion, with one formula for real and simulated studies."""

    measure_weighted = Endpoint.measure_weighted

    def measure_cells(self, study: Study, cells: Sequence[Cell]) -> Iterator[CellEstimate]:
        shape = len(study.modalities), len(study.readers), len(study.cases)
        made = np.ravel_multi_index((study.modality, study.reader, study.case), shape)
        for cell in cells:
            rows = made.searchsorted(np.ravel_multi_index((*cell[:2], cell.cases[-1]), shape))
            marks, cases = study.require_marks().take(rows), [each.size for each in cell.cases]
            yield cell, *self.measure(cell.values, marks, cases)

    @abstractmethod
    def measure(self, values: Sequence[ByCase], marks: Any = None, cases: Any = None) -> Any:
        """It also takes the positives' marks, and the number of cases read in each stratum."""

    def measure_dense(self, scores: Sequence[Any], frame: Frame, tied: bool) -> Measured:
        # False marks on positives count for nothing. Left unused, they are never drawn.
        scores = scores[0], scores[1]._replace(false=scores[1].lesion)
        values = self._by_class(scores, frame)[-len(self.strata) :]
        cases = [np.maximum(count, 1)[..., None] for count in frame.counts]
        return frame.measured(*self.measure(values, scores[1], cases))


@dataclass(frozen=True)
class Wafroc(_OverLesions):
    name = "wAFROC area"
    meaning = (
        "Each lesion's rating is set against each negative case's highest false mark, by the "
        "lesion's weight. What is unmarked ranks below every mark, and ties count half."
    )

    def value(self, marks: Marks, threshold: PerReading) -> PerReading:
        return marks.counted

    def measure(self, values: Sequence[ByCase], marks: Any = None, cases: Any = None) -> Any:
        (negative, positive), xp = values, namespace(marks.lesion)
        weight = xp.where(xp.isnan(positive + marks.weight), 0, marks.weight)
        # Where a missing read was filled in, its value stands for each of its lesions.
        rating = xp.where(xp.isnan(marks.lesion), positive, marks.lesion)
        rating, weights = (xp.concat([*each], axis=-1) for each in (rating, weight))
        beaten = sum_below(rating, negative, xp.ones_like(negative), 0.5)
        beating = sum_below(-negative, -rating, weights.astype(rating.dtype), 0.5)
        credit = sum(xp.split(weights * beaten, len(weight), axis=-1)) / cases[0]
        area = credit.sum(axis=-1, keepdims=True) / cases[1]
        return area[..., 0], (beating / cases[1] - area, credit - area)


@dataclass(frozen=True)
class LocalisedAuc(_OfMarks):
    name = "localised AUC"
    meaning = (
        "A positive case is localised if a mark on a lesion is rated above all its false marks. "
        "Otherwise it loses to every negative case, marked or not."
    )
    measure_weighted = Auc.measure_weighted
    ranking = _OfMarks.sample

    def value(self, marks: Marks, threshold: PerReading) -> PerReading:
        best, where = marks.lesion.max(axis=0), namespace(marks.false).where
        localised = where(best > marks.false.max(axis=0), best, UNMARKED)
        return where(marks.lesions > 0, localised, marks.highest(_LOWEST))

    def measure(self, values: Sequence[Values]) -> tuple[float, Sequence[Values]]:
        # A missing negative may have been filled in with the lowest value of all.
        return Auc().measure((np.maximum(values[0], _LOWEST), values[1]))

    def measure_dense(self, scores: Sequence[Any], frame: Frame, tied: bool) -> Measured:
        return Auc().measure_dense(self._by_class(scores, frame), frame, tied)


@dataclass(frozen=True)
class _CountOfMarks(_OfMarks, Proportion):
    """Marks count from the rating `positive_from`, and without one they all do."""

    decision_column: ClassVar[None] = None
    strata = ("positive",)
    counts_calls = False

    def decisions(self, study: Study) -> Bool[np.ndarray, " reading"]:
        return study.require_marks().counted >= self._from(study.modalities)[study.modality]

    def rule(self, study: Study) -> str:
        given = zip(study.modalities, self._thresholds(study.modalities), strict=True)
        rules = [f"from a rating of {at:g} in {label}" for label, at in given if at is not None]
        return f"{self.meaning} Marks count {' and '.join(rules) or 'whatever their rating'}."

    def of_calls(self) -> Self:
        return type(self)()

    def measure_dense(self, scores: Sequence[Any], frame: Frame, tied: bool) -> Measured:
        return frame.share_right(*self._by_class(scores, frame))

    def _from(self, labels: Sequence[str]) -> Float[np.ndarray, " modality"]:
        return np.array([_LOWEST if at is None else at for at in self._thresholds(labels)])


@dataclass(frozen=True)
class LesionSensitivity(_OverLesions, _CountOfMarks):
    name = "lesion-level sensitivity"
    meaning = "It is the share of all lesions that have a mark, with a variance over cases."

    def value(self, marks: Marks, threshold: PerReading) -> PerReading:
        return (marks.lesion >= threshold).sum(axis=0, dtype=float) / marks.lesions.clip(1)

    def measure(self, values: Sequence[ByCase], marks: Any = None, cases: Any = None) -> Any:
        (found,), xp = values, namespace(marks.lesion)
        lesions = xp.where(xp.isnan(found), 0, marks.lesions)
        total = lesions.sum(axis=-1, keepdims=True)
        share = xp.nansum(lesions * found, axis=-1, keepdims=True) / total
        scale = (cases[0] - 1) * lesions / xp.maximum(total - lesions, 1)
        return share[..., 0], [scale * (found - share)]


@dataclass(frozen=True)
class LocationCorrectedSensitivity(_CountOfMarks):
    name = "location-corrected sensitivity"
    meaning = "It is the share of positive cases with a mark on at least one lesion."
    counts_calls = truth = True
    ranking = Sensitivity.ranking

    def value(self, marks: Marks, threshold: PerReading) -> PerReading:
        return marks.counted >= threshold


@dataclass(frozen=True)
class FalseMarks(_CountOfMarks):
    name = "number of false marks per case"
    meaning = "False marks are counted on all cases, and lower is better."
    strata = ("scored",)
    largest = np.inf
    lower_is_better = varies_by_factors = follows_threshold = True
    is_bounded = is_proportion = measures_accuracy = False
    ranking = _OfMarks.sample

    def value(self, marks: Marks, threshold: PerReading) -> PerReading:
        return (marks.false >= threshold).sum(axis=0)
