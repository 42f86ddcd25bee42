"""The ROC curves of an analysed study."""

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from bayes_mrmc.errors import InputError
from bayes_mrmc.estimators.cells import arrange, values_by_cell
from bayes_mrmc.estimators.endpoints import Auc, Endpoint
from bayes_mrmc.estimators.proportions import Sensitivity
from bayes_mrmc.estimators.roc import RocCurve, average_curve, curve_of_marks, empirical_curve
from bayes_mrmc.study import Study
from bayes_mrmc.tasks.result import in_report

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from bayes_mrmc.models.latent import LatentFit
    from bayes_mrmc.models.latent.curves import Band


def reader_curves(study: Study, kind: str = "roc") -> dict[str, dict[str, RocCurve]]:
    cells, strata, _ = arrange(study, Auc().sample(study), Auc.strata)
    curves: dict[str, dict[str, RocCurve]] = {label: {} for label in study.modalities}
    for cell, values in enumerate(values_by_cell(strata)):
        modality, reader = study.modalities[cells.modality[cell]], study.readers[cells.reader[cell]]
        if kind == "roc":
            curves[modality][reader] = empirical_curve(*values)
            continue
        rows = (study.modality == cells.modality[cell]) & (study.reader == cells.reader[cell])
        marks, truth = study.require_marks().take(rows), study.require_truth()[study.case[rows]]
        curves[modality][reader] = curve_of_marks(marks, truth, kind)
    return curves


@dataclass(frozen=True, eq=False, repr=False)
class RocCurves:
    """The readers' curves, their averages and the latent model's bands, each by modality."""

    study: Study
    direction: str
    latent: "LatentFit | None"
    level: float
    endpoint: Endpoint
    kind: str = "roc"

    @property
    def exist(self) -> bool:
        """Whether every modality has a reader who scored both classes."""
        study = self.study
        if study.truth is None:
            return False
        seen = np.zeros((len(study.modalities), len(study.readers), 2), bool)
        seen[study.modality, study.reader, 1 * study.truth[study.case]] = True
        return bool(seen.all(axis=2).any(axis=1).all())

    @cached_property
    def readers(self) -> dict[str, dict[str, RocCurve]]:
        return reader_curves(self.study, self.kind)

    @cached_property
    def averages(self) -> dict[str, RocCurve]:
        return {
            label: average_curve(list(curves.values()), self.direction)
            for label, curves in self.readers.items()
        }

    @cached_property
    def operating_points(self) -> dict[str, dict[str, tuple[float, float]]]:
        """Each reader's false and true positive rate, if the endpoint or the table has calls."""
        study, points = self.study, {}
        for source in self.endpoint, Sensitivity():
            try:
                calls = Auc().sample(study)._replace(value=1.0 * source.decisions(study))
            except (InputError, NotImplementedError):
                continue
            cells, strata, _ = arrange(study, calls, Auc.strata)
            by_cell = zip(cells.modality, cells.reader, values_by_cell(strata), strict=True)
            for m, r, values in by_cell:
                rates = tuple(float(np.mean(each)) for each in values)
                points.setdefault(study.modalities[m], {})[study.readers[r]] = rates
            break
        return points

    @cached_property
    def bands(self) -> dict[str, "Band"]:
        """The latent model's reader population; empty where that model was not fitted."""
        if self.latent is None:
            return {}
        from bayes_mrmc.models.latent.curves import population_curve

        return {
            label: population_curve(self.latent.draws, index, self.level)
            for index, label in enumerate(self.study.modalities)
        }

    def to_frame(self) -> pd.DataFrame:
        """A row per point. `curve` is "reader", the direction of the average, or "latent"."""
        parts: list[tuple[object, ...]] = []
        for label, curves in self.readers.items():
            for reader, (fpr, tpr) in curves.items():
                parts.append((label, "reader", reader, fpr, tpr))
            parts.append((label, self.direction, None, *self.averages[label]))
        parts += [(label, "latent", None, *band) for label, band in self.bands.items()]
        columns = "modality", "curve", "reader", "fpr", "tpr", "low", "high"
        frames = (pd.DataFrame(dict(zip(columns, part, strict=False))) for part in parts)
        return pd.concat(frames, ignore_index=True).astype({"reader": "str"})

    def plot(self, axes: "Axes") -> "Axes":
        readers = {label: list(curves.values()) for label, curves in self.readers.items()}
        points = self.operating_points if self.kind == "roc" else None
        plot_roc = in_report("plots.roc:plot_roc")
        return plot_roc(self.averages, axes, readers, points=points, kind=self.kind)

    def plot_latent(self, axes: "Axes") -> "Axes":
        return in_report("plots.roc:plot_roc")(self.averages, axes, bands=self.bands)
