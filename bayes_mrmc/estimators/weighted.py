"""Sampling weights, which restore the mix of cases that enrichment changed."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NoReturn, Self

import numpy as np
from jaxtyping import Bool, Float

from bayes_mrmc.errors import InputError
from bayes_mrmc.estimators.call_rates import RecallRate
from bayes_mrmc.estimators.endpoints import Cell, CellEstimate, Endpoint, Sample
from bayes_mrmc.estimators.matched import refuse_unmatched
from bayes_mrmc.estimators.means import numbers_in
from bayes_mrmc.estimators.ranks import Values
from bayes_mrmc.spelling import option
from bayes_mrmc.study import Study
from bayes_mrmc.study.columns import find_column

FEW_EFFECTIVE_CASES = 20

_KEPT = "strata smallest largest chance lower_is_better on_log_scale varies_by_factors"
_KEPT += " is_bounded measures_accuracy of_marks"
_KEPT += " rises_with_negatives imputes_first_error"


@dataclass(frozen=True)
class Weighted(Endpoint):
    """An endpoint in which each case counts as often as its weight says.

    Args:
        weight_column: A column of sampling weights: how many cases in practice each stands for.
    """

    endpoint: Endpoint
    weight_column: str

    def __post_init__(self) -> None:
        if not isinstance(self.endpoint, Endpoint):
            raise InputError("Weighted takes an Endpoint, such as Auc(), and a column's name.")
        if type(self.endpoint).measure_weighted is Endpoint.measure_weighted:
            raise InputError(f"The {self.endpoint.name} takes no sampling weights.")
        kept = {name: getattr(self.endpoint, name) for name in _KEPT.split()}
        vars(self).update(kept | {"name": f"weighted {self.endpoint.name}"})

    @property
    def misjudgement(self) -> tuple[float, ...]:
        return self.endpoint.misjudgement

    def decisions(self, study: Study) -> Bool[np.ndarray, " reading"]:
        return self.endpoint.decisions(study)

    def weights(self, study: Study) -> Float[np.ndarray, " case"]:
        """The smallest is 1."""
        column = self._column(study)
        given, weights = numbers_in(study, column), np.ones(len(study.cases))
        weights[study.case] = given
        for wrong, fault in (
            (~(given > 0), "must hold a weight above 0 for every reading"),
            (~np.isclose(given, weights[study.case], 1e-6, 0), "must hold one weight per case"),
        ):
            if wrong.any():
                at = int(wrong.argmax())
                raise InputError(
                    f"Column {column!r} {fault}, but has {study.extras[column].iloc[at]!r} "
                    f"{study.about_reading(at)}."
                )
        return weights / weights.min()

    def sample(self, study: Study) -> Sample:
        return self.endpoint.sample(study)._replace(weight=self.weights(study))

    def measure(self, values: Sequence[Values]) -> NoReturn:
        raise NotImplementedError

    def measure_cells(self, study: Study, cells: Sequence[Cell]) -> Iterator[CellEstimate]:
        return self.endpoint.measure_cells(study, cells)

    def rule(self, study: Study) -> str:
        own = f"Each case counts by its sampling weight, in column {self._column(study)!r}."
        return f"{self.endpoint.rule(study) or ''} {own}".strip()

    def columns(self, study: Study) -> list[str]:
        return [*self.endpoint.columns(study), self._column(study)]

    def check(self, study: Study, standalone: Collection[str]) -> None:
        if self.endpoint.is_auc:
            refuse_unmatched(study, None, "a weighted endpoint")
        self.endpoint.check(study, standalone)

    def cautions(self, study: Study) -> list[str]:
        sample, sizes = self.sample(study), []
        counts = [(sample.stratum == at).sum() for at in range(len(self.strata))]
        effective = sample.efficiency(len(counts)) * counts
        for name, count, worth in zip(self.strata, counts, effective, strict=True):
            sizes.append(f"the {count:,} {name} cases are worth {worth:,.0f}")
        said = f"With their weights, {' and '.join(sizes)} of equal weight."
        if effective.min() < FEW_EFFECTIVE_CASES:
            said += " That is so few that intervals may be too narrow."
        if len(counts) == 2:
            said += " ROC curves are drawn without the weights."
        # A recall rate's only caution is about the mix of cases, which the weights restore.
        own = [] if isinstance(self.endpoint, RecallRate) else self.endpoint.cautions(study)
        return [*own, said]

    def counterpart(self) -> Self | None:
        other = self.endpoint.counterpart()
        return None if other is None else replace(self, endpoint=other)

    def for_single_readers(self) -> Self:
        return replace(self, endpoint=self.endpoint.for_single_readers())

    def without(self, modalities: Collection[str]) -> Self:
        return replace(self, endpoint=self.endpoint.without(modalities))

    def for_simulation(
        self, labels: Mapping[str, str], standalone: Collection[str], calls: bool
    ) -> NoReturn:
        self.of_calls()

    def of_calls(self) -> NoReturn:
        raise InputError("Only a table of readings has sampling weights. Size from a pilot.")

    def _column(self, study: Study) -> str:
        asker = option("weight_column")
        return find_column(self.weight_column, [*study.extras], asker, "other column")
