"""What `threshold` returns."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
import pandas as pd

from bayes_mrmc.decisions.thresholds import cautions
from bayes_mrmc.decisions.thresholds.choice import Choice
from bayes_mrmc.decisions.thresholds.comparison import RiskDifference
from bayes_mrmc.decisions.thresholds.costs import ErrorCosts
from bayes_mrmc.decisions.thresholds.modalities import Decision, Decisions
from bayes_mrmc.decisions.thresholds.risk import tails
from bayes_mrmc.decisions.thresholds.spelling import comparison_sign, rule
from bayes_mrmc.decisions.thresholds.uncertain import UncertainValue
from bayes_mrmc.study import Study
from bayes_mrmc.tasks.result import Result, in_report

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from bayes_mrmc.models.latent import LatentFit


@dataclass(frozen=True, eq=False, repr=False)
class Thresholds(Result):
    """`modalities` holds each choice, and `decisions` the posteriors and readers behind them."""

    study: Study
    costs: ErrorCosts
    decisions: Decisions
    contrasts: tuple[RiskDifference, ...]
    latent: "LatentFit | None"
    """Pass it as `fit` to try other costs without sampling again."""
    level: float
    tolerance: float
    seed: int
    device: str

    described_by = "threshold.sections:document"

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
        return in_report("documents.threshold.sections:draw")(self, kind, modality, axes)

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

    def _belief(self, value: UncertainValue) -> dict[str, Any]:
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
