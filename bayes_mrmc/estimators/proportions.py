"""Sensitivity, specificity and accuracy: the share of a reader's decisions that are right."""

from __future__ import annotations

import math
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, ClassVar, Self

from bayes_mrmc.errors import InputError
from bayes_mrmc.estimators.deferred import np
from bayes_mrmc.estimators.endpoints import UNUSED, Endpoint, Sample, setting

if TYPE_CHECKING:
    from jaxtyping import Array, Bool, Float

    from bayes_mrmc.estimators.dense import ByUnit, Frame, Measured
    from bayes_mrmc.estimators.ranks import Values
    from bayes_mrmc.study import Study

_DECISION_HEADERS = ("decision", "recall")


def _parse_thresholds(texts: list[str]) -> dict[str | None, float]:
    parsed: dict[str | None, float] = {}
    for text in texts:
        label, _, score = text.rpartition("=")
        if (label or None) in parsed:
            raise InputError(f"--positive-from is given twice for {label or 'all modalities'}.")
        try:
            parsed[label or None] = float(score)
        except ValueError as error:
            raise InputError(
                f"--positive-from takes SCORE or MODALITY=SCORE; got {text!r}."
            ) from error
    return parsed


@dataclass(frozen=True)
class Proportion(Endpoint):
    """Decisions come from `positive_from`, or else from a column of them, or else from 0/1 scores.

    A column headed `decision` or `recall` is found without being named.
    """

    positive_from: float | None = setting(
        None,
        list[str],
        "The score from which a case is called positive. Repeat it as MODALITY=SCORE for a "
        "modality on its own scale.",
        metavar="SCORE",
        parse=_parse_thresholds,
    )
    """It is on the user's scale. A mapping gives `own_thresholds` too, and this one under None."""
    decision_column: str | None = setting(None, str, "A column of 0/1 decisions.", metavar="NAME")
    own_thresholds: tuple[tuple[str, float], ...] = ()
    """Labels of modalities that have their own score scale, each with its `positive_from`."""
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
            both_classes = np.unique(study.require_truth()[study.case[rows]]).size == 2
            if both_classes and np.unique(called[rows]).size == 1:
                raise InputError(
                    f"At a threshold of {threshold:g}, modality {label!r} gives every case the "
                    "same call. Check the threshold or, if that modality has its own scale, add "
                    f"--positive-from '{label}=SCORE'."
                )

    def without(self, modalities: Collection[str]) -> Self:
        kept = tuple(each for each in self.own_thresholds if each[0] not in modalities)
        return replace(self, own_thresholds=kept)

    def for_simulation(
        self, labels: Mapping[str, str], standalone: Collection[str], calls: bool
    ) -> Self:
        if self.decision_column is not None:
            raise InputError("Simulated studies have no column of decisions; use --positive-from.")
        thresholds = self._thresholds([*labels])
        self._require_own_thresholds(standalone)
        if None in thresholds and not calls:
            raise InputError(
                f"The {self.name} needs the score from which a case is called positive "
                "(--positive-from), or [ratings] with a single cutpoint."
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
                    f"threshold: add --positive-from '{label}=SCORE'."
                )

    def _simulated_thresholds(self, frame: Frame) -> Float[np.ndarray, " modality"]:
        """Simulated scores without a threshold are calls of 0 and 1."""
        return np.array([1.0 if at is None else at for at in self._thresholds(frame.design.labels)])

    def measure_dense(self, scores: Sequence[ByUnit], frame: Frame, tied: bool) -> Measured:
        threshold = self._simulated_thresholds(frame)[:, None, None]
        negative, positive = (each.astype(float) for each in scores)
        return frame.share_right(negative < threshold, positive >= threshold)

    def true_values(self, simulator: Any, frame: Frame) -> Float[Array, " modality"]:
        import jax

        rates = jax.vmap(simulator.positive_rate)(self._simulated_thresholds(frame))
        false_positive, sensitivity = rates.diagonal()
        share = frame.positive_share
        return share * sensitivity + (1 - share) * (1 - false_positive)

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
    """It counts all cases. In a study without truth, 1 marks a right or agreeing reading."""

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
    from bayes_mrmc.study.categories import read_calls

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
