"""All that the summary model needs to know of who read what. No score enters here."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Float, Int
from scipy import sparse

from bayes_mrmc.arrays import inverse
from bayes_mrmc.estimators.cell_index import Cells
from bayes_mrmc.estimators.endpoints import Endpoint
from bayes_mrmc.study.contrasts import Target

PAIRING = 4.0
"""The reader variance over that of the rest of a cell, as far as the weights assume one.

It matters only where some readers skip a modality, and then for precision but not for validity.
"""


class Estimand(NamedTuple):
    """The sizes behind one modality or one difference. For sizing, each may be an array."""

    readers: Any
    """The effective number per modality; 1 where no reader stands for a population."""
    reader_df: Any
    """The degrees of freedom of the readers' scatter; 0 where there is none."""
    effects: tuple[Any, Any]
    """What a variance of 1 in the reader, and in the modality x reader, effects adds."""
    cases: Any
    """One reader's cases as one number: a case's variance over the reader's estimate's."""
    case_df: Any
    """The degrees of freedom of the variance over cases, or over clusters."""
    misjudged: Any
    """What one misjudged case moves the estimate by, as a share of the endpoint's range."""
    bound: float | None = None
    """The largest possible value, for one modality on an endpoint that has one."""


class Weights(NamedTuple):
    """How an estimate is made from the cells' estimates."""

    cell: Float[np.ndarray, " cell"]
    contrast: Float[np.ndarray, " modality"]
    reader: Float[np.ndarray, "reader modality"]
    """The weights of the cells by reader, with zeros for one who stands for no population."""
    correction: float
    """Makes the readers' squared residuals unbiased: J / (J - 1) in a crossed study."""
    estimand: Estimand


@dataclass(frozen=True, eq=False)
class Layout:
    """A unit is a cluster where there are any, and otherwise a case."""

    cells: Cells
    endpoint: Endpoint
    cases: Float[np.ndarray, "stratum cell"]
    """How many cases each cell read."""
    units: Float[np.ndarray, "stratum cell"]
    """How many units each cell read."""
    modality_cases: Int[np.ndarray, "stratum modality"]
    modality_units: Int[np.ndarray, "stratum modality"]
    """How many cases, and units, any reader of each modality read."""
    clustered: bool
    crossed_over: bool
    """Modalities share readers and cases, yet no reader scored a case twice."""
    efficiency: Float[np.ndarray, " stratum"] | float = field(default=1.0, kw_only=True)
    """What a case is worth, against one of a study without sampling weights."""

    @classmethod
    def of(
        cls, cells: Cells, endpoint: Endpoint, cases: Sequence[Any], units: Sequence[Any] | None
    ) -> "Layout":
        """From a 0/1 matrix of cells by cases for each stratum, and the like for any clusters."""
        read = cases, cases if units is None else units
        by_cell = (np.array([m.sum(axis=1) for m in each], float) for each in read)
        member = cells.membership.T
        by_modality = (np.array([(member @ m > 0).sum(axis=1) for m in each]) for each in read)
        indices = cells.reader, np.arange(cells.reader.size)
        by_reader = sparse.csr_array((np.ones(cells.reader.size), indices))
        crossed_over = (
            np.bincount(cells.reader).max() > 1
            and all((by_reader @ each).max() == 1 for each in cases)
            and any((member @ each > 0).sum(axis=0).max() > 1 for each in cases)
        )
        return cls(cells, endpoint, *by_cell, *by_modality, units is not None, bool(crossed_over))

    @cached_property
    def share(self) -> Float[np.ndarray, "stratum cell"]:
        """Turns a centred influence value into that case's share of the cell's error.

        It includes Bessel's correction. Only the clusters that hold the rarer class show how that
        class varies, so they set it where there are clusters.
        """
        units = self.units.min(axis=0) if self.clustered else self.units
        return np.sqrt(units / np.maximum(units - 1, 1)) / self.cases

    @cached_property
    def means(self) -> Float[np.ndarray, "modality cell"]:
        """Turns the cells' estimates into those of the modalities, by generalized least squares.

        Each is the plain mean over readers unless a reader skipped a modality, or read under half
        the usual number of cases. Every contrast is a difference of these, so contrasts add up.
        """
        member, reader, size = self.cells.membership, self.cells.reader, self._size
        usual = np.array([np.median(size[own > 0]) for own in member.T])[self.cells.modality]
        precision = np.minimum(2 * size / usual, 1.0)
        # A reader with few cases in every modality loses weight as a whole, skill included.
        by_reader = self._by_reader(precision)
        by_reader *= inverse(by_reader.max(axis=1, keepdims=True))
        shared = PAIRING * by_reader / (1 + PAIRING * by_reader.sum(axis=1, keepdims=True))
        weighted = precision[:, None] * (member - shared[reader])
        # Rounding restores the zeros of a balanced design.
        means = np.linalg.solve(member.T @ weighted, weighted.T).round(14)
        return means / (means @ member).diagonal()[:, None]

    def weights(self, target: Target) -> Weights:
        """Of (test, reference), or of one modality where the reference is None."""
        order, (test, reference) = np.arange(self.cells.modalities), target
        weights = self.combination((order == test) * 1.0 - (order == reference))
        if reference is None and self.endpoint.is_bounded:
            return weights._replace(estimand=weights.estimand._replace(bound=self.endpoint.largest))
        return weights

    def combination(self, contrast: Float[np.ndarray, " modality"]) -> Weights:
        """Of any weighted sum of the modalities' means."""
        cell, named = contrast @ self.means, contrast != 0
        reader = self._by_reader(cell)
        effects = float((reader.sum(axis=1) ** 2).sum()), float((reader**2).sum())
        correction, df = self._scatter(reader) if effects[1] else (0.0, 0.0)
        share = abs(cell) * self.cells.sampled if df else abs(cell)

        cases, units = (
            self.efficiency * each[:, named].min(axis=1)
            for each in (self.modality_cases, self.modality_units)
        )
        misjudged = np.minimum(self.endpoint.misjudgement / np.sqrt(cases * units), 0.5)
        estimand = Estimand(
            readers=share.sum() / (share**2).sum(),
            reader_df=df,
            effects=effects if df else (0.0, 0.0),
            cases=share @ self._size / share.sum(),
            case_df=max(int(units.min() if self.clustered else units.sum()) - 1, 1),
            misjudged=misjudged.max(),
        )
        return Weights(cell, contrast, reader, correction, estimand)

    @cached_property
    def _size(self) -> Float[np.ndarray, " cell"]:
        return 1 / (1 / self.cases).sum(axis=0)

    def _by_reader(
        self, values: Float[np.ndarray, " cell"]
    ) -> Float[np.ndarray, "reader modality"]:
        table = np.zeros((self.cells.reader.max() + 1, self.cells.modalities))
        table[self.cells.reader, self.cells.modality] = values * self.cells.sampled
        return table

    def _scatter(self, reader: Float[np.ndarray, "reader modality"]) -> tuple[float, float]:
        """The correction of the squared residuals, and Satterthwaite's degrees of freedom.

        They come from the first two moments of the squared residuals if readers vary as the
        weights assume. The residuals' covariance is diagonal but for a term of low rank.
        """
        means = np.stack([self._by_reader(row) for row in self.means], axis=1)
        within = np.eye(self.cells.modalities) + PAIRING
        own = (reader @ within * reader).sum(axis=1)
        link = np.einsum("rkm,rm->rk", means, reader @ within)
        of_means = np.einsum("rkm,rlm->kl", means @ within, means)
        left, right = np.hstack([reader, link]), np.hstack([reader @ of_means - link, -reader])
        diagonal, small = (left * right).sum(axis=1), right.T @ left
        first = (own + diagonal).sum()
        second = own @ (own + 2 * diagonal) + (small * small.T).sum()
        if first < 1e-9 * own.sum():
            return 0.0, 0.0
        return own.sum() / first, round(first**2 / second, 9)
