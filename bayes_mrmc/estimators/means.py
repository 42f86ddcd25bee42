"""The mean of a number that is recorded with each reading, such as its duration."""

import math
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd
from jaxtyping import Float

from bayes_mrmc.arrays import namespace
from bayes_mrmc.errors import InputError
from bayes_mrmc.estimators.dense import ByUnit, Frame, Measured
from bayes_mrmc.estimators.endpoints import Endpoint, Sample
from bayes_mrmc.estimators.ranks import Values, weighted_mean
from bayes_mrmc.spelling import option
from bayes_mrmc.study import Study
from bayes_mrmc.study.columns import find_column
from bayes_mrmc.study.labels import MISSING
from bayes_mrmc.study.scores import parse_scores
from bayes_mrmc.study.table import located

_FAR_OUT = 15
"""A value so many times as far from the median as nine in ten are is pointed out."""


@dataclass(frozen=True)
class Mean(Endpoint):
    """The mean over all cases of the scores, or of the table's further column `score_column`.

    Args:
        lower_is_better: A lower mean is the better one, as for reading time.
        ratio: Compare geometric means by their ratio. A margin or an effect is then the natural
            log of a ratio: 0.1 is about 10%.
    """

    score_column: str | None = None
    lower_is_better: bool = False
    ratio: bool = False
    label: str | None = None
    """What reports call the number. By default it is the column's name."""
    strata = ("scored",)
    smallest = -math.inf
    largest = math.inf
    is_mean = True
    is_bounded = False
    measures_accuracy = False

    @property
    def name(self) -> str:
        return f"mean {'log ' if self.ratio else ''}{self._subject}"

    @property
    def on_log_scale(self) -> bool:
        return self.ratio

    @property
    def varies_by_factors(self) -> bool:
        return not self.ratio

    @property
    def _subject(self) -> str:
        return self.label or self.score_column or "score"

    def column(self, study: Study) -> str | None:
        name, asker = self.score_column, option("score_column")
        return name and find_column(name, [*study.extras], asker, "column beside the scores named")

    def sample(self, study: Study) -> Sample:
        values = self._recorded(study)
        if self.ratio and (wrong := np.flatnonzero(values <= 0)).size:
            raise InputError(
                f"A ratio needs values above 0, but the {self._subject} is {values[wrong[0]]:g} "
                f"{study.about_reading(wrong[0])} ({wrong.size:,} such readings)."
            )
        return Sample(np.log(values) if self.ratio else values, np.zeros(len(study.cases), int))

    def ranking(self, study: Study) -> Sample:
        return self.sample(study)

    def measure(self, values: Sequence[Values]) -> tuple[float, Sequence[Values]]:
        mean = self.estimate(values)
        return mean, [each - mean for each in values]

    def estimate(self, values: Sequence[Values]) -> float:
        return float(np.concatenate(values).mean())

    def measure_weighted(
        self, values: Sequence[Values], weights: Sequence[Values]
    ) -> tuple[float, Sequence[Values]]:
        mean, influence = weighted_mean(*values, *weights)
        return mean, [influence]

    def rule(self, study: Study) -> str:
        better = f"{'Lower' if self.lower_is_better else 'Higher'} is better."
        logs = " Logs are natural, so a difference is the log of a ratio of geometric means."
        return better + (logs if self.ratio else "")

    def cautions(self, study: Study) -> list[str]:
        values, said = self._recorded(study), []
        if blank := np.isnan(values).sum():
            said.append(
                f"Readings with no {self._subject} were left out: {blank:,} of {values.size:,}."
            )
        scaled = self.sample(study).value
        distance = abs(scaled - np.nanmedian(scaled))
        negative = np.flatnonzero(values < 0)
        odd = negative[:1] if np.unique(values[negative]).size == 1 < np.nanmedian(values) else []
        if np.nanmax(distance) > _FAR_OUT * np.nanquantile(distance, 0.9) > 0:
            odd = [np.nanargmax(distance)]
        return said + [
            f"The {self._subject} of {values[at]:g} {study.about_reading(at)} lies far from the "
            f"median, {np.nanmedian(values):g}, and counts in full. If it is a code or an "
            "interrupted reading, empty its cell."
            for at in odd
        ]

    def for_simulation(
        self, labels: Mapping[str, str], standalone: Collection[str], calls: bool
    ) -> Self:
        if self.score_column or self.ratio:
            raise InputError(
                f"A simulation has only scores, which may be negative, and so no {self.name}. "
                "Size such a study from a pilot."
            )
        return self

    def measure_dense(self, scores: Sequence[ByUnit], frame: Frame, tied: bool) -> Measured:
        values = [each.astype(float) for each in scores]
        return frame.share_right(*(map(namespace(values[0]).log, values) if self.ratio else values))

    def _recorded(self, study: Study) -> Float[np.ndarray, " reading"]:
        if column := self.column(study):
            return numbers_in(study, column)
        study.require_one_direction()
        if study.marks is not None:  # A reading without marks has no score of its own.
            return np.where(study.marks.highest() > -np.inf, study.score, np.nan)
        return -study.score if study.negated else study.score


def numbers_in(study: Study, column: str) -> Float[np.ndarray, " reading"]:
    """One of the table's further columns, with NaN where a cell is empty."""
    texts = study.extras[column]
    try:
        return parse_scores(located(texts.to_frame(), column, texts.index)[column])
    except InputError:
        # The user's rows are no longer known, so the reading is named in their place.
        is_number = np.isfinite(pd.to_numeric(texts, errors="coerce"))
        at = int(np.argmin(is_number | texts.str.casefold().isin(MISSING)))
        raise InputError(
            f"Column {column!r} must hold plain numbers, but has {texts.iloc[at]!r} "
            f"{study.about_reading(at)}."
        ) from None
