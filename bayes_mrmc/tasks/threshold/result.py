"""What `threshold` returns."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
import pandas as pd

from bayes_mrmc.decisions.thresholds.choice import Choice
from bayes_mrmc.decisions.thresholds.comparison import RiskDifference
from bayes_mrmc.decisions.thresholds.costs import Costs
from bayes_mrmc.decisions.thresholds.risk import tails
from bayes_mrmc.decisions.thresholds.spelling import comparison_sign, rule
from bayes_mrmc.decisions.thresholds.study import Decision
from bayes_mrmc.decisions.thresholds.uncertain import Uncertain
from bayes_mrmc.errors import require_choice
from bayes_mrmc.models.latent import LatentFit
from bayes_mrmc.report.document import Document
from bayes_mrmc.report.documents.study import provenance_section, study_section
from bayes_mrmc.report.plots import threshold as plots
from bayes_mrmc.study import Study
from bayes_mrmc.tasks.result import Result
from bayes_mrmc.tasks.threshold import cautions, sections
from bayes_mrmc.tasks.threshold.methods import methods_section

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_PLOTS_OF_ONE = {"risk": plots.plot_risk, "optimum": plots.plot_optimum}
_PLOTS_OF_ALL = {
    "roc": plots.plot_operating_points,
    "cost": plots.plot_cost_curves,
    "decision": plots.plot_decision_curves,
}


@dataclass(frozen=True, eq=False, repr=False)
class Thresholds(Result):
    """`modalities` holds each choice, and `decisions` the posteriors and readers behind them."""

    study: Study
    costs: Costs
    decisions: Mapping[str, Decision]
    contrasts: tuple[RiskDifference, ...]
    latent: LatentFit | None
    """Pass it as `fit` to try other costs without sampling again."""
    level: float
    tolerance: float
    seed: int
    device: str

    @property
    def modalities(self) -> dict[str, Choice]:
        return {label: decision.choice for label, decision in self.decisions.items()}

    @cached_property
    def warnings(self) -> list[str]:
        return cautions.warnings(self.study, self.decisions, self.latent)

    def to_frame(self) -> pd.DataFrame:
        """A row for each modality."""
        return pd.DataFrame(
            {"modality": label, **_row(choice)} for label, choice in self.modalities.items()
        )

    def reader_frame(self) -> pd.DataFrame:
        """Each reader's own best threshold in each modality."""
        return pd.DataFrame(
            {"modality": label, "reader": reader, **_row(choice)}
            for label, decision in self.decisions.items()
            for reader, choice in decision.readers.items()
        )

    def curve_frame(self) -> pd.DataFrame:
        """Risk, with its band, and the mean sensitivity and specificity at every candidate."""
        frames = []
        for label, decision in self.decisions.items():
            curve = decision.curve
            low, high = curve.band(self.level)
            columns = {
                "modality": label,
                "threshold": curve.thresholds,
                "risk": curve.expected,
                "risk_low": low,
                "risk_high": high,
                "sensitivity": 1 - curve.mean_rates[1],
                "specificity": 1 - curve.mean_rates[0],
            }
            frames.append(pd.DataFrame(columns))
        return pd.concat(frames, ignore_index=True)

    def plot(
        self,
        kind: Literal["risk", "optimum", "roc", "cost", "decision"] = "risk",
        modality: str | None = None,
        axes: "Axes | None" = None,
    ) -> "Axes":
        """The first two show one modality, by default the first; the others, by default all."""
        require_choice("kind", kind, [*_PLOTS_OF_ONE, *_PLOTS_OF_ALL])
        shown = self.decisions
        if modality is not None:
            require_choice("modality", str(modality), shown)
            shown = {str(modality): shown[str(modality)]}
        if axes is None:
            from matplotlib import pyplot

            axes = pyplot.subplots(layout="constrained")[1]
        if kind in _PLOTS_OF_ALL:
            return _PLOTS_OF_ALL[kind](shown, axes)
        label, decision = next(iter(shown.items()))
        if len(self.decisions) > 1:
            axes.set_title(f"Modality {label}", parse_math=False)
        return _PLOTS_OF_ONE[kind](decision, axes, self.level)

    def document(self) -> Document:
        decisions, level = self.decisions, self.level
        parts = [
            sections.costs_section(self.costs),
            sections.thresholds_section(decisions, level, self.tolerance),
            *sections.categories_sections(decisions),
            sections.alternatives_section(decisions),
            *sections.contrasts_sections(decisions, self.contrasts, level),
            *sections.readers_sections(decisions),
            study_section(self.study),
            methods_section(decisions, self.latent),
            provenance_section(self.study, self.seed, self.device),
        ]
        conclusion = sections.conclusion(decisions, self.contrasts, level)
        alerts = cautions.alerts(self.latent)
        return Document("Risk-optimal thresholds", conclusion, parts, alerts, self.warnings)

    def _content(self) -> Mapping[str, Any]:
        costs, alerts = self.costs, cautions.alerts(self.latent)
        return {
            "alerts": alerts,
            "study": self.study.counts(),
            "risk": "individual" if costs.prevalence is None else "aggregate",
            "cost_ratio": self._belief(costs.ratio),
            "prevalence": costs.prevalence and self._belief(costs.prevalence),
            "costs_vary_with_score": costs.vary_with_score,
            "positive_when": f"score {comparison_sign(self.study.negated)} threshold",
            "level": self.level,
            "tolerance": self.tolerance,
            "seed": self.seed,
            "modalities": {label: _block(each) for label, each in self.decisions.items()},
            "contrasts": self.contrasts,
            "warnings": [*alerts, *self.warnings],
            "data_sha256": self.study.data_hash(),
        }

    def _belief(self, value: Uncertain) -> dict[str, Any]:
        bounds = np.quantile(value.draws, tails(self.level))
        return {"given": value.given, "mean": value.mean, "interval": bounds}


def _block(decision: Decision) -> dict[str, Any]:
    false_positive, false_negative = decision.errors.rates
    return {
        "model": decision.model,
        "rule": rule(decision.curve, decision.choice.threshold),
        **vars(decision.choice),
        "observed": {"sensitivity": 1 - false_negative, "specificity": 1 - false_positive},
        "design_effects": decision.design_effects,
        "readers": decision.readers,
    }


def _row(choice: Choice) -> dict[str, Any]:
    row = {"threshold": choice.threshold, "calls": choice.calls}
    row |= dict(zip(("threshold_low", "threshold_high"), choice.interval, strict=True))
    estimates = {
        "risk": choice.risk,
        "sensitivity": choice.sensitivity,
        "specificity": choice.specificity,
        "ppv": choice.positive_predictive_value,
        "npv": choice.negative_predictive_value,
    }
    for name, each in estimates.items():
        figures = (np.nan,) * 3 if each is None else (each.mean, *each.interval)
        row |= dict(zip((name, f"{name}_low", f"{name}_high"), figures, strict=True))
    return row
