"""Sensitivity, specificity and accuracy: the share of a reader's decisions that are right."""

import math
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Self

import numpy as np
from jaxtyping import Bool, Float

from bayes_mrmc.errors import InputError
from bayes_mrmc.estimators.dense import ByUnit, Frame, Measured
from bayes_mrmc.estimators.endpoints import UNUSED, Endpoint, Sample
from bayes_mrmc.estimators.ranks import Values, weighted_mean
from bayes_mrmc.spelling import option
from bayes_mrmc.study import Study
from bayes_mrmc.study.scores import read_calls

_USUAL_HEADERS = ("decision", "recall")


@dataclass(frozen=True)
class Proportion(Endpoint):
    """Decisions come from `positive_from`, or else from a column of them, or else from 0/1 scores.

    Args:
        decision_column: A column of 0/1 decisions. Default: one headed decision or recall.
    """

    positive_from: float | None = None
    """It is on the user's scale. A mapping gives `own_thresholds` too, and this one under None."""
    decision_column: str | None = None
    own_thresholds: tuple[tuple[str, float], ...] = ()
    """Labels of modalities that have their own score scale, each with its `positive_from`."""
    rests_on_calls = True
    is_proportion = True
    counts_calls = True

    def __post_init__(self) -> None:
        if isinstance(given := self.positive_from, Mapping):
            own = tuple((str(m), at) for m, at in given.items() if m is not None and at is not None)
            vars(self).update(positive_from=given.get(None), own_thresholds=own)
        if self.positive_from is not None and self.decision_column is not None:
            raise InputError("Give either positive_from or decision_column, not both.")
        for threshold in (self.positive_from, *dict(self.own_thresholds).values()):
            if threshold is not None and not math.isfinite(threshold):
                raise InputError(f"positive_from must be a number; got {threshold}.")

    def measure(self, values: Sequence[Values]) -> tuple[float, Sequence[Values]]:
        (right,) = values
        return right.mean(), [right - right.mean()]

    def measure_weighted(
        self, values: Sequence[Values], weights: Sequence[Values]
    ) -> tuple[float, Sequence[Values]]:
        share, influence = weighted_mean(*values, *weights)
        return share, [influence]

    def column(self, study: Study) -> str | None:
        """The column that holds the decisions, if one does."""
        if self.positive_from is not None or self.of_marks:
            return None
        wanted = [self.decision_column.casefold()] if self.decision_column else _USUAL_HEADERS
        found = [name for name in study.extras if name.casefold() in wanted]
        if len(found) > 1:
            raise InputError(f"{found} could each hold calls: give {option('decision_column')}.")
        if self.decision_column and not found:
            raise InputError(f"The study has no decision column {self.decision_column!r}.")
        return found[0] if found else None

    def rule(self, study: Study) -> str:
        meaning = "With no truth, a right reading" if study.truth is None else "A positive call"
        return f"{meaning} is {self._calls_in_words(study)}."

    def _calls_in_words(self, study: Study) -> str:
        side = "at most" if study.negated else "at least"
        rules = [f"in {label}, a score of {side} {at:g}" for label, at in self.own_thresholds]
        if len(rules) < len(study.modalities):
            if self.positive_from is not None:
                rule = f"a score of {side} {self.positive_from:g}"
            elif column := self.column(study):
                rule = f"1 or yes in column {column!r}"
            else:
                rule = f"a score of {int(not study.negated)}"
            rules.append(f"otherwise, {rule}" if rules else rule)
        return "; ".join(rules)

    def decisions(self, study: Study) -> Bool[np.ndarray, " reading"]:
        study.require_one_direction()
        thresholds = np.array(self._thresholds(study.modalities), float)
        threshold = (-thresholds if study.negated else thresholds)[study.modality]
        called, rest = study.score >= threshold, np.isnan(threshold)
        if rest.any():
            called[rest] = self._recorded(study.subset(rest) if self.own_thresholds else study)
        return called

    def check(self, study: Study, standalone: Collection[str]) -> None:
        called = self.decisions(study)
        for index, threshold in enumerate(self._thresholds(study.modalities)):
            label, rows = study.modalities[index], study.modality == index
            if threshold is None:
                continue
            self._require_own_thresholds({label} & {*standalone})
            both_classes = study.truth is None or np.ptp(study.truth[study.case[rows]] * 1)
            if both_classes and np.unique(called[rows]).size == 1:
                raise InputError(
                    f"At a threshold of {threshold:g}, modality {label!r} gives every case the "
                    "same call. Check the threshold or, if that modality has its own scale, add "
                    f"{option('positive_from', {label: 'SCORE'})}."
                )

    def without(self, modalities: Collection[str]) -> Self:
        kept = tuple(each for each in self.own_thresholds if each[0] not in modalities)
        return replace(self, own_thresholds=kept)

    def for_simulation(
        self, labels: Mapping[str, str], standalone: Collection[str], calls: bool
    ) -> Self:
        if self.decision_column is not None:
            raise InputError(f"A simulation has no decision column; use {option('positive_from')}.")
        thresholds = self._thresholds([*labels])
        self._require_own_thresholds(standalone)
        if None in thresholds and not (calls or self.of_marks):
            raise InputError(
                f"The {self.name} needs the score from which a case is called positive "
                f"({option('positive_from')}), or [ratings] with a single cutpoint."
            )
        return replace(self, own_thresholds=tuple((labels[m], at) for m, at in self.own_thresholds))

    def of_calls(self) -> Self:
        return replace(self, positive_from=None, decision_column=None, own_thresholds=())

    def _thresholds(self, labels: Sequence[str]) -> list[float | None]:
        own = dict(self.own_thresholds)
        if unknown := sorted(own.keys() - set(labels)):
            raise InputError(f"positive_from names {unknown[0]!r}, which is no modality here.")
        return [own.get(label, self.positive_from) for label in labels]

    def _require_own_thresholds(self, standalone: Collection[str]) -> None:
        for label in standalone:
            if label not in dict(self.own_thresholds):
                raise InputError(
                    f"The standalone {label!r} has its own score scale, so it needs its own "
                    f"threshold: add {option('positive_from', {label: 'SCORE'})}."
                )

    def _simulated_thresholds(self, frame: Frame) -> Float[np.ndarray, " modality"]:
        """Simulated scores without a threshold are calls of 0 and 1."""
        return np.array([1.0 if at is None else at for at in self._thresholds(frame.design.labels)])

    def measure_dense(self, scores: Sequence[ByUnit], frame: Frame, tied: bool) -> Measured:
        threshold = self._simulated_thresholds(frame)[:, None, None]
        negative, positive = (each.astype(float) for each in scores)
        return frame.share_right(negative < threshold, positive >= threshold)

    def _true_rates(self, simulator: Any, frame: Frame) -> Float[Any, "2 modality"]:
        import jax

        return jax.vmap(simulator.positive_rate)(self._simulated_thresholds(frame)).diagonal()

    def true_values(self, simulator: Any, frame: Frame) -> Float[Any, " modality"]:
        false_positive, sensitivity = self._true_rates(simulator, frame)
        share = frame.positive_share
        return share * sensitivity + (1 - share) * (1 - false_positive)

    def _recorded(self, study: Study) -> Bool[np.ndarray, " reading"]:
        if (column := self.column(study)) is None:
            if np.isin(study.score, (-1, 0) if study.negated else (0, 1)).all():
                return study.score == (0 if study.negated else 1)
            raise InputError(
                f"The {self.name} needs decisions, and the scores are not 0 and 1. Give the score "
                f"from which a case is called positive ({option('positive_from')}), or a column "
                "of decisions."
            )
        calls = read_calls(study.extras[column])
        if (unclear := np.flatnonzero(np.isnan(calls))).size:
            at = unclear[0]
            raise InputError(
                f"Column {column!r} must hold 1 or 0 (or yes or no), but has "
                f"{study.extras[column].iloc[at]!r} {study.about_reading(at)} "
                f"({unclear.size:,} such readings). Recode it, or use {option('positive_from')}."
            )
        return np.asarray(calls == 1)


@dataclass(frozen=True)
class _WithinClass(Proportion):
    truth: ClassVar[bool]

    def sample(self, study: Study) -> Sample:
        stratum = np.where(study.require_truth() == self.truth, 0, UNUSED)
        return Sample((self.decisions(study) == self.truth).astype(float), stratum)

    def ranking(self, study: Study) -> Sample:
        """Make the proportion an AUC, as iMRMC's authors do, if every reader read both classes.

        With the other class scored one half the AUC is this proportion, and readers weigh as they
        do in the study's AUC. Otherwise the cases of the one class are used alone.
        """
        truth = study.require_truth()
        own = truth[study.case] == self.truth
        cell = study.modality * len(study.readers) + study.reader
        if not np.isin(cell[own], cell[~own]).all():
            return self.sample(study)
        return Sample(np.where(own, self.decisions(study), 0.5), truth.astype(int))


@dataclass(frozen=True)
class Sensitivity(_WithinClass):
    name = "sensitivity"
    strata = ("positive",)
    truth = True

    def counterpart(self) -> Endpoint:
        return Specificity(**vars(self))


@dataclass(frozen=True)
class Specificity(_WithinClass):
    name = "specificity"
    strata = ("negative",)
    truth = False

    def counterpart(self) -> Endpoint:
        return Sensitivity(**vars(self))


@dataclass(frozen=True)
class Accuracy(Proportion):
    """The share of all cases called rightly. Without truth, 1 marks a right or agreeing reading."""

    name = "accuracy"
    strata = ("scored",)

    def cautions(self, study: Study) -> list[str]:
        said = "The study has no truth, so 1 is taken to mark a right or agreeing reading."
        return [said] if study.truth is None else []

    def sample(self, study: Study) -> Sample:
        # A threshold gives calls, not whether they were right. So does a column that was not named.
        cut = self.positive_from is not None or self.own_thresholds
        if cut or (self.decision_column is None and self.column(study)):
            study.require_truth()
        wanted = True if study.truth is None else study.truth[study.case]
        right = self.decisions(study) == wanted
        return Sample(right.astype(float), np.zeros(len(study.cases), int))

    def ranking(self, study: Study) -> Sample:
        return self.sample(study)
