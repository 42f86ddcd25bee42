"""The result of `agreement`."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from bayes_mrmc.errors import InputError, require_choice
from bayes_mrmc.models.netcdf import save_tree
from bayes_mrmc.output import PathLike
from bayes_mrmc.quantitative import findings, storage
from bayes_mrmc.quantitative.findings import (
    AgainstReaders,
    AgreementQuestion,
    Finding,
    PosteriorEstimate,
)
from bayes_mrmc.quantitative.fit import quantitative_refusal
from bayes_mrmc.quantitative.pairs import KINDS, Comparison, Pairs, Panel
from bayes_mrmc.quantitative.posterior import QuantitativeFit
from bayes_mrmc.tasks.result import Result, in_report

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from xarray import DataTree


@dataclass(frozen=True, eq=False, repr=False)
class Agreement(Result):
    panel: Panel
    fit: QuantitativeFit | None
    """It is None where the model does not apply; a warning says why."""
    question: AgreementQuestion
    comparisons: tuple[Finding, ...]
    algorithms: tuple[AgainstReaders, ...]
    device: str
    warnings: tuple[str, ...]

    described_by = "agreement.analysis:document"

    def limits_at(
        self,
        levels: Sequence[float],
        test: str | None = None,
        reference: str | None = None,
        kind: str | None = None,
    ) -> pd.DataFrame:
        """The posterior limits of one comparison where the two scores have these means.

        One label names a comparison within that modality, and two one between modalities. What is
        left out is taken from the first comparison that fits and that the data can give.
        """
        fit, levels = self._fitted(), tuple(map(float, levels))
        findings.require_within_scores(levels, self.panel)
        differences = fit.differences(self._comparison(test, reference, kind))
        return pd.DataFrame(
            {"level": each.level}
            | _columns("lower_limit", each.lower_limit)
            | _columns("upper_limit", each.upper_limit)
            for each in findings.limits_by_level(differences, levels, self.question)
        )

    def plot_pairs(
        self,
        test: str | None = None,
        reference: str | None = None,
        kind: str | None = None,
        *,
        log: bool | None = None,
        axes: "Axes | None" = None,
    ) -> "Axes":
        """Every pair of scores of one comparison. Log axes are the default on a log scale."""
        draw = in_report("documents.agreement.figures:draw_pairs")
        return draw(self, self._comparison(test, reference, kind), log, axes)

    def plot_bland_altman(
        self,
        test: str | None = None,
        reference: str | None = None,
        kind: str | None = None,
        *,
        axes: "Axes | None" = None,
    ) -> "Axes":
        """One comparison's differences against their levels, with the limits and their bands."""
        draw = in_report("documents.agreement.figures:draw_bland_altman")
        return draw(self, self._comparison(test, reference, kind), axes)

    def to_datatree(self) -> "DataTree":
        """The draws for ArviZ, with the readings."""
        fit, question = self._fitted(), self.question
        return storage.as_tree(fit, question.reference, question=question, device=self.device)

    def save(self, path: PathLike) -> None:
        """Write netCDF, which `load_agreement` and `size` read. It holds the readings."""
        save_tree(self.to_datatree(), path)

    def to_frame(self) -> pd.DataFrame:
        """A row per comparison. Posterior figures are medians, with their intervals."""
        rows = []
        for each in self.comparisons:
            row = {name: getattr(each, name) for name in ("kind", "test", "reference", "pairs")}
            for name in "mean_difference", "lower_limit", "upper_limit", "intraclass_correlation":
                row |= _columns(name, getattr(each.posterior, name, None))
            lower, upper = each.anova.limits if each.anova else (np.nan, np.nan)
            rows.append(row | {"anova_lower": lower, "anova_upper": upper, "note": each.note})
        return pd.DataFrame(rows)

    def _content(self) -> Mapping[str, Any]:
        fit, question, model = self.fit, self.question, None
        if fit is not None:
            diagnostics = fit.diagnostics
            model = {
                "scale": fit.scale.describe(),
                "centre": fit.scale.centre,
                "bend": fit.scale.bend,
                "follows_level": fit.follows_level,
                "slopes": findings.slopes(fit, question.level),
                "components": findings.components(fit, question.level),
                "readers": findings.reader_effects(fit, question.level),
                "priors": fit.priors,
                "converged": diagnostics.converged,
                "rhat": diagnostics.worst_rhat,
                "ess": diagnostics.worst_ess,
                "divergences": diagnostics.divergences,
                "seed": fit.seed,
            }
        return {
            "study": self.panel.study.counts(),
            "level": question.level,
            "tolerance": question.tolerance,
            "margin": question.margin if self.panel.algorithms else None,
            "comparisons": self.comparisons,
            "algorithms": self.algorithms,
            "model": model,
            "warnings": (fit.alerts if fit else ()) + self.warnings,
        }

    def _fitted(self) -> QuantitativeFit:
        if self.fit is None:
            raise InputError(f"There is no posterior. {quantitative_refusal(self.panel)}")
        return self.fit

    def _comparison(self, test: str | None, reference: str | None, kind: str | None) -> Comparison:
        panel, labels = self.panel, self.panel.study.modalities
        named = [str(label) for label in (test, reference) if label is not None]
        for label in named:
            require_choice("The modality", label, labels)
        choices = panel.comparisons(self.question.reference)
        if named:
            sides = labels.index(named[0]), labels.index(named[-1])
            every = panel.comparisons()
            choices = [Comparison(x.kind, *sides) for x in every if set(x[1:]) == set(sides)]
        if kind is not None:
            require_choice("kind", kind, KINDS)
            choices = [each for each in choices if each.kind == kind]
        causes = [Pairs(panel, each).shortfall() for each in choices]
        if None not in causes:
            lacking = "The study has no such comparison; `to_frame()` lists those that it has."
            raise InputError(causes[0] if causes else lacking)
        return choices[causes.index(None)]


def _columns(name: str, value: PosteriorEstimate | None) -> dict[str, float]:
    median, (low, high) = (value.median, value.interval) if value else (np.nan, (np.nan, np.nan))
    return {name: median, f"{name}_low": low, f"{name}_high": high}
