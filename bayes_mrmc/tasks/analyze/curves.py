"""The ROC curves of an analysed study."""

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import pandas as pd

from bayes_mrmc.estimators.cells import arrange, values_by_cell
from bayes_mrmc.estimators.endpoints import Auc
from bayes_mrmc.estimators.roc import RocCurve, average_curve, empirical_curve
from bayes_mrmc.study import Study
from bayes_mrmc.tasks.result import in_report

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from bayes_mrmc.models.latent import LatentFit
    from bayes_mrmc.models.latent.population import Band


@dataclass(frozen=True, eq=False, repr=False)
class RocCurves:
    """Each is by modality."""

    study: Study
    direction: str
    latent: "LatentFit | None"
    level: float

    @cached_property
    def readers(self) -> dict[str, dict[str, RocCurve]]:
        study = self.study
        cells, strata, _ = arrange(study, Auc().sample(study), Auc.strata)
        curves: dict[str, dict[str, RocCurve]] = {label: {} for label in study.modalities}
        for modality, reader, values in zip(
            cells.modality, cells.reader, values_by_cell(strata), strict=True
        ):
            curves[study.modalities[modality]][study.readers[reader]] = empirical_curve(*values)
        return curves

    @cached_property
    def averages(self) -> dict[str, RocCurve]:
        return {
            label: average_curve(list(curves.values()), self.direction)
            for label, curves in self.readers.items()
        }

    @cached_property
    def bands(self) -> dict[str, "Band"]:
        """The latent model's reader population; empty where that model was not fitted."""
        if self.latent is None:
            return {}
        from bayes_mrmc.models.latent.population import population_curve

        return {
            label: population_curve(self.latent.draws, index, self.level)
            for index, label in enumerate(self.study.modalities)
        }

    def to_frame(self) -> pd.DataFrame:
        """A row per point. `curve` is "reader", the direction of the average, or "latent"."""
        parts = []
        for label, curves in self.readers.items():
            for reader, curve in curves.items():
                parts.append(
                    {"modality": label, "curve": "reader", "reader": reader} | curve._asdict()
                )
            parts.append(
                {"modality": label, "curve": self.direction} | self.averages[label]._asdict()
            )
        for label, (fpr, tpr, low, high) in self.bands.items():
            parts.append(
                {
                    "modality": label,
                    "curve": "latent",
                    "fpr": fpr,
                    "tpr": tpr,
                    "low": low,
                    "high": high,
                }
            )
        return pd.concat(map(pd.DataFrame, parts), ignore_index=True)

    def plot(self, axes: "Axes") -> "Axes":
        readers = {label: list(curves.values()) for label, curves in self.readers.items()}
        return in_report("plots.roc:plot_roc")(self.averages, axes, readers=readers)

    def plot_latent(self, axes: "Axes") -> "Axes":
        return in_report("plots.roc:plot_roc")(self.averages, axes, bands=self.bands)
