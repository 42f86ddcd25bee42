"""Sensitivity, specificity and accuracy: the share of a reader's decisions that are right."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar

import numpy as np
from jaxtyping import Bool

from bayes_mrmc.errors import InputError
from bayes_mrmc.estimators.endpoints import UNUSED, Endpoint, Sample, Values
from bayes_mrmc.study import Study
from bayes_mrmc.study.categories import read_calls

_DECISION_HEADERS = ("decision", "recall")


@dataclass(frozen=True)
class Proportion(Endpoint):
    """Decisions come from `positive_from`, or else from a column of them, or else from 0/1 scores.

    A column headed `decision` or `recall` is found without being named.
    """

    positive_from: float | None = None
    """A case is called positive from this score up, on the user's scale."""
    decision_column: str | None = None
    own_thresholds: tuple[tuple[str, float], ...] = ()
    """Labels of modalities that have their own score scale, each with its `positive_from`."""
    is_proportion = True

    def __post_init__(self) -> None:
        if self.positive_from is not None and self.decision_column is not None:
            raise InputError("Give either positive_from or decision_column, not both.")
        for threshold in (self.positive_from, *dict(self.own_thresholds).values()):
            if threshold is not None and not math.isfinite(threshold):
                raise InputError(f"positive_from must be a number; got {threshold}.")

    def measure(self, values: Sequence[Values]) -> tuple[float, Sequence[Values]]:
        (right,) = values
        return right.mean(), [right - right.mean()]

    def column(self, study: Study) -> str | None:
        """The column that holds the decisions, if one does."""
        if self.positive_from is not None:
            return None
        wanted = [self.decision_column.casefold()] if self.decision_column else _DECISION_HEADERS
        found = [name for name in study.extras if name.casefold() in wanted]
        if len(found) > 1:
            raise InputError(
                f"Columns {found} could each hold the decisions: give decision_column."
            )
        if self.decision_column and not found:
            raise InputError(f"The study has no decision column {self.decision_column!r}.")
        return found[0] if found else None

    def rule(self, study: Study) -> str:
        """Where the decisions come from, in words."""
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
        meaning = "With no truth, a right reading" if study.truth is None else "A positive call"
        return f"{meaning} is {'; '.join(rules)}."

    def decisions(self, study: Study) -> Bool[np.ndarray, " reading"]:
        study.require_one_direction()
        own = dict(self.own_thresholds)
        if unknown := sorted(own.keys() - set(study.modalities)):
            raise InputError(f"positive_from names {unknown[0]!r}, which is no modality here.")
        thresholds = np.array([own.get(m, self.positive_from) for m in study.modalities], float)
        threshold = (-thresholds if study.negated else thresholds)[study.modality]
        called, rest = study.score >= threshold, np.isnan(threshold)
        if rest.any():
            called[rest] = self._recorded(study.subset(rest) if own else study)
        return called

    def _recorded(self, study: Study) -> Bool[np.ndarray, " reading"]:
        if (column := self.column(study)) is not None:
            return _decode(study, column)
        if not np.isin(study.score, (-1, 0) if study.negated else (0, 1)).all():
            raise InputError(
                f"The {self.name} needs decisions, and the scores are not 0 and 1. Give the score "
                "from which a case is called positive (--positive-from), or a column of decisions."
            )
        return study.score == (0 if study.negated else 1)


@dataclass(frozen=True)
class _WithinClass(Proportion):
    truth: ClassVar[bool]

    def sample(self, study: Study) -> Sample:
        stratum = np.where(study.require_truth() == self.truth, 0, UNUSED)
        return Sample((self.decisions(study) == self.truth).astype(float), stratum)

    def ranking(self, study: Study) -> Sample:
        """As iMRMC's authors do it, where every reader read both classes.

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


@dataclass(frozen=True)
class Specificity(_WithinClass):
    name = "specificity"
    strata = ("negative",)
    truth = False


@dataclass(frozen=True)
class Accuracy(Proportion):
    """Of all cases. In a study without truth, 1 marks a right or agreeing reading."""

    name = "accuracy"
    strata = ("scored",)

    def sample(self, study: Study) -> Sample:
        if self.positive_from is not None or self.own_thresholds:
            study.require_truth()
        elif self.decision_column is None and self.column(study) is not None:
            study.require_truth()  # such a column holds calls, not whether they were right
        wanted = True if study.truth is None else study.truth[study.case]
        right = self.decisions(study) == wanted
        return Sample(right.astype(float), np.zeros(len(study.cases), int))

    def ranking(self, study: Study) -> Sample:
        return self.sample(study)


def _decode(study: Study, column: str) -> Bool[np.ndarray, " reading"]:
    calls = read_calls(study.extras[column])
    unclear = np.flatnonzero(np.isnan(calls))
    if unclear.size:
        at = unclear[0]
        raise InputError(
            f"Column {column!r} must hold 1 or 0 (or yes or no), but has "
            f"{study.extras[column].iloc[at]!r} for reader {study.readers[study.reader[at]]!r} and "
            f"case {study.cases[study.case[at]]!r} ({unclear.size:,} such readings in all). "
            "Recode it, or use --positive-from."
        )
    return np.asarray(calls == 1)
