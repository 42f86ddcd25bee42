"""All that the analyses need of a study, and how a real study's readings give it."""

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Float
from scipy import sparse

from bayes_mrmc.errors import InputError
from bayes_mrmc.estimators import case_covariance
from bayes_mrmc.estimators.cells import CellMatrix, Measurements
from bayes_mrmc.estimators.dense import DenseDesign, Frame
from bayes_mrmc.estimators.endpoints import Endpoint
from bayes_mrmc.estimators.obuchowski_rockette import ObuchowskiRockette
from bayes_mrmc.estimators.ustat import CellUStatistics, UStatistics, u_statistics
from bayes_mrmc.models.summary.evidence import Influences
from bayes_mrmc.models.summary.layout import Layout, Weights
from bayes_mrmc.study import Study


class Statistics(Influences):
    """A real study holds its readings sparsely, and a simulated one densely."""

    @property
    @abstractmethod
    def u_statistics(self) -> UStatistics | None:
        """The U-statistics, or None where they do not apply."""

    @abstractmethod
    def obuchowski_rockette(self, covariance: str, fixed: str | None) -> ObuchowskiRockette: ...


def layout_of(design: DenseDesign, endpoint: Endpoint) -> Layout:
    """The layout of a planned or simulated study."""
    frame = Frame(design, endpoint.strata)
    cases, units = ([mask[frame.used] for mask in each] for each in (frame.masks, frame.units))
    return Layout.of(frame.cells, endpoint, cases, None if design.cluster is None else units)


class _Values(NamedTuple):
    by_cell: sparse.csr_array
    by_modality: Float[np.ndarray, "modality unit"]


@dataclass(eq=False)
class StudyStatistics(Statistics):
    measurements: Measurements
    study: Study | None = None
    """The U-statistics need it. They are left out where the measurements are of a subgroup."""
    _covariances: dict[str, CellMatrix] = field(default_factory=dict, init=False)

    def __post_init__(self) -> None:
        found = self.measurements
        units = None if found.cluster is None else found.units_read
        cases = [each.matrix() for each in found.strata]
        layout = Layout.of(found.cells, found.endpoint, cases, units)
        self.layout = replace(layout, efficiency=found.efficiency)

    @cached_property
    def estimates(self) -> _Values:
        return self._values(sparse.csr_array(self.measurements.estimate[:, None]))

    @cached_property
    def shares(self) -> Sequence[_Values]:
        found = self.measurements
        shares = [
            stratum.matrix(case_covariance.centred(stratum) * scale[stratum.cell])
            for stratum, scale in zip(found.strata, self.layout.share, strict=True)
        ]
        if found.cluster is not None:
            shares = [found.cluster_totals(*shares)]
        return list(map(self._values, shares))

    @cached_property
    def influence_range(self) -> float:
        centred = map(case_covariance.centred, self.measurements.strata)
        return float(max(map(np.ptp, centred)))

    @property
    def has_one_sign(self) -> bool:
        return self.measurements.estimate.min() * self.measurements.estimate.max() >= 0

    def combine(self, weights: Weights, values: _Values) -> tuple[np.ndarray, Any]:
        cells, reader, means = self.layout.cells, weights.reader, values.by_modality
        own = reader[cells.reader, cells.modality]
        (used,) = own.nonzero()
        picker = sparse.csr_array((own[used], (cells.reader[used], used)), (len(reader), own.size))
        sums = picker @ values.by_cell
        # Expanded, since residuals are dense even where few readers read a case.
        crossed = (reader.T @ reader @ means - 2 * reader.T @ sums) * means
        return weights.contrast @ means, np.maximum(sums.data @ sums.data + crossed.sum(), 0.0)

    @cached_property
    def u_statistics(self) -> CellUStatistics | None:
        return None if self.study is None else u_statistics(self.study, self.layout.endpoint)

    def obuchowski_rockette(self, covariance: str, fixed: str | None) -> ObuchowskiRockette:
        found, matrix = self.measurements, self.covariance(covariance)
        crossed_over = self.layout.crossed_over
        return ObuchowskiRockette.of(found.cells, found.estimate, matrix, fixed, crossed_over)

    def covariance(self, method: str) -> CellMatrix:
        """The covariance of the cells' estimates, over cases."""
        if method in self._covariances:
            return self._covariances[method]
        if method != "unbiased":
            found = getattr(case_covariance, method)(self.measurements)
        elif self.u_statistics is not None:
            found = self.u_statistics.cell_covariance()
        else:
            raise InputError(f"The {self.layout.endpoint.name} has no unbiased covariance.")
        return self._covariances.setdefault(method, found)

    def _values(self, by_cell: sparse.csr_array) -> _Values:
        return _Values(by_cell, self.layout.means @ by_cell)
