"""`agreement`, its result, and the reopening of a saved one."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
import pandas as pd

from bayes_mrmc.errors import InputError, require_choice
from bayes_mrmc.models.netcdf import load_tree, save_tree
from bayes_mrmc.models.sampler_settings import SamplerSettings
from bayes_mrmc.origin import recorded
from bayes_mrmc.output import PathLike
from bayes_mrmc.quantitative import findings, storage
from bayes_mrmc.quantitative import fit as fitting
from bayes_mrmc.quantitative.classical import classical_limits
from bayes_mrmc.quantitative.findings import (
    AgainstReaders,
    AgreementGain,
    AgreementQuestion,
    Finding,
)
from bayes_mrmc.quantitative.fit import SETTINGS, QuantitativeFit, quantitative_refusal
from bayes_mrmc.quantitative.pairs import KIND_TITLES, Comparison, Pairs, Panel, make_panel
from bayes_mrmc.quantitative.parameters import QuantitativePriors
from bayes_mrmc.quantitative.units import Units
from bayes_mrmc.runtime import device_name, require_seed
from bayes_mrmc.spelling import option
from bayes_mrmc.study import StudySource, read_study
from bayes_mrmc.tasks.agreement.cautions import about_algorithms, cautions
from bayes_mrmc.tasks.result import Result, in_report, pick

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from xarray import DataTree

MOST_PLOTTED_PAIRS = 100_000


@dataclass(frozen=True, eq=False, repr=False)
class Agreement(Result):
    panel: Panel
    fit: QuantitativeFit | None
    """It is None where the model does not apply; a warning says why."""
    question: AgreementQuestion
    comparisons: tuple[Finding, ...]
    algorithms: tuple[AgainstReaders, ...]
    gains: tuple[AgreementGain, ...]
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
        fit, levels = self._fitted(), _within_scores(levels, self.panel)
        differences = fit.differences(self._pairs(test, reference, kind).comparison)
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
        if log is None:
            log = bool(self.fit and self.fit.scale.bend > 0 and self.panel.study.score.min() >= 0)
        pairs = self._pairs(test, reference, kind)
        return in_report("plots.agreement:plot_pairs")(*_plotted(pairs), axes, log)

    def plot_bland_altman(
        self,
        test: str | None = None,
        reference: str | None = None,
        kind: str | None = None,
        *,
        axes: "Axes | None" = None,
    ) -> "Axes":
        """One comparison's differences against their levels, with the limits and their bands."""
        pairs = self._pairs(test, reference, kind)
        differences = self.fit and self.fit.differences(pairs.comparison)
        found = classical_limits(pairs, as_imrmc=bool(self.fit and self.fit.limits is None))
        classical = getattr(found, "limits", None)
        draw = in_report("plots.agreement:plot_bland_altman")
        return draw(*_plotted(pairs), differences, classical, axes, self.question.level)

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
            row = pick(each, "kind", "test", "reference", "pairs")
            for name in "mean_difference", "lower_limit", "upper_limit", "intraclass_correlation":
                row |= _columns(name, getattr(each.posterior, name, None))
            lower, upper = each.anova.limits if each.anova else (np.nan, np.nan)
            rows.append(row | {"anova_lower": lower, "anova_upper": upper, "note": each.note})
        return pd.DataFrame(rows)

    def _content(self) -> Mapping[str, Any]:
        fit, question = self.fit, self.question
        return {
            "study": self.panel.study.counts(),
            **pick(question, "level", "tolerance", "units"),
            "margin": question.margin if self.panel.algorithms else None,
            **pick(self, "comparisons", "algorithms", "gains"),
            "model": fit and findings.model_summary(fit, question),
            "warnings": (fit.alerts if fit else ()) + self.warnings,
        }

    def _fitted(self) -> QuantitativeFit:
        if self.fit is None:
            raise InputError(f"There is no posterior. {quantitative_refusal(self.panel)}")
        return self.fit

    def _pairs(self, test: str | None, reference: str | None, kind: str | None) -> Pairs:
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
            require_choice("kind", kind, KIND_TITLES)
            choices = [each for each in choices if each.kind == kind]
        causes = []
        for pairs in (Pairs(panel, each) for each in choices):
            if not pairs.shortfall:
                return pairs
            causes.append(pairs.shortfall)
        lacking = "The study has no such comparison; `to_frame()` lists those that it has."
        raise InputError(causes[0] if causes else lacking)


@recorded
def agreement(
    study: StudySource,
    *,
    reference: str | None = None,
    algorithm: str | Sequence[str] | None = None,
    tolerance: float | None = None,
    margin: float | None = None,
    units: Literal["scores", "ratio", "percent"] = "scores",
    at: Sequence[float] = (),
    spread: Literal["auto", "constant"] = "auto",
    level: float = 0.95,
    priors: QuantitativePriors | None = None,
    sampler: SamplerSettings = SETTINGS,
    seed: int = 0,
    device: Literal["cpu", "cuda"] | None = None,
    progress: bool = True,
) -> Agreement:
    """Limits that hold 95% of the differences between two scores, for new readers and new cases.

    Args:
        study: A path, table or `Study` of quantitative scores. Its clusters and replicates count.
        reference: The modality that the others are compared with. Default: all pairs.
        units: Of the posterior limits: those of the "scores"; the "ratio" test / reference; or the
            difference in "percent" of the two scores' mean.
        level: The probability of each interval.

    Claims:
        algorithm: A reader or modality that is an algorithm, or several, to set against readers.
        tolerance: The largest acceptable difference, in the limits' units. It adds the probability
            that both limits lie within it. For a ratio it is a factor, such as 1.25.
        margin: By what share the algorithm's disagreement with readers may exceed theirs with each
            other, such as 0.1. Default: 0.

    Model:
        at: Levels at which to give the limits. Default: three that are typical.
        spread: "auto" lets the limits follow the level; "constant" does not.
        priors, sampler: The priors, and the sampler of the random-effects model.

    Computation:
        seed: The seed of all random draws.
        device: Default: the best one present.
        progress: Draw a bar on standard error, in a terminal or notebook.
    """
    require_choice("spread", spread, ("auto", "constant"))
    require_seed(seed)
    levels = tuple(map(float, at))
    question = AgreementQuestion(reference, level, tolerance, margin or 0.0, levels, units)
    name = device_name(device)
    panel = make_panel(read_study(study), algorithm)
    if margin is not None and not panel.algorithms:
        raise InputError(f"A margin applies to an algorithm; name it with {option('algorithm')}.")
    _within_scores(question.at, panel)
    _require_relative(Units(units), panel.study.score.min())
    causes = [Pairs(panel, each).shortfall for each in panel.comparisons(reference)]
    if all(causes):
        raise InputError(f"This study has no readings to compare. {causes[0]}")
    fit = None
    if not quantitative_refusal(panel):
        choices = spread, priors, sampler, Units(units)
        fit = fitting.fit_quantitative(panel, seed, device, progress, *choices)
    return _answer(panel, fit, question, name)


@recorded
def load_agreement(path: PathLike) -> Agreement:
    """Reopen what `Agreement.save` wrote."""
    tree = load_tree(path, storage.SAVED_KIND, storage.FORMAT_VERSION)
    try:
        fit, asked = storage.from_tree(tree), json.loads(tree.attrs["question"])
        question = AgreementQuestion(**asked | {"at": tuple(asked["at"])})
        device = json.loads(tree.attrs["device"])
    except (KeyError, TypeError, ValueError) as error:
        raise InputError(f"{path} is not a whole saved fit: {error}.") from error
    return _answer(fit.whole, fit, question, device)


def _answer(
    panel: Panel, fit: QuantitativeFit | None, question: AgreementQuestion, device: str
) -> Agreement:
    wanted = panel.comparisons(question.reference)
    comparisons = tuple(findings.find(Pairs(panel, each), fit, question) for each in wanted)
    algorithms = tuple(findings.against_readers(fit, question) if fit else ())
    said = cautions(panel, fit, comparisons) + about_algorithms(panel, algorithms, question.margin)
    warnings = (*panel.study.notes, *said)
    gains = tuple(findings.gains(fit, question) if fit else ())
    return Agreement(panel, fit, question, comparisons, algorithms, gains, device, warnings)


def _require_relative(units: Units, lowest: float) -> None:
    if units != Units.SCORES and lowest < 0:
        raise InputError(f"Ratios and percentages need scores of zero or more; got {lowest:g}.")
    if units == Units.RATIO and lowest == 0:
        raise InputError(
            f"A score of zero has no ratio. Use {option('units', 'percent')}, which allows zeros."
        )


def _within_scores(levels: Sequence[float], panel: Panel) -> tuple[float, ...]:
    low, high = panel.study.score.min(), panel.study.score.max()
    if outside := [level for level in map(float, levels) if not low <= level <= high]:
        raise InputError(
            f"The study's scores run from {low:g} to {high:g}, so it cannot give limits at a "
            f"level of {outside[0]:g}."
        )
    return tuple(map(float, levels))


def _plotted(pairs: Pairs) -> tuple[np.ndarray, tuple[str, str]]:
    """The scores of the pairs, and the labels of their modalities."""
    study = pairs.panel.study
    labels = pairs.comparison.labelled(study.modalities)[1:]
    return study.score[pairs.listed(MOST_PLOTTED_PAIRS)], labels


def _columns(name: str, value: findings.PosteriorEstimate | None) -> dict[str, float]:
    median, (low, high) = (value.median, value.interval) if value else (np.nan, (np.nan, np.nan))
    return {name: median, f"{name}_low": low, f"{name}_high": high}
