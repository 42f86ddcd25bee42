"""A threshold analysis in sentences, tables and figures."""

import math
from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING

from bayes_mrmc.decisions.thresholds.cautions import alerts
from bayes_mrmc.decisions.thresholds.choice import MeanAndInterval, OperatingPoint
from bayes_mrmc.decisions.thresholds.comparison import RiskDifference
from bayes_mrmc.decisions.thresholds.costs import ErrorCosts
from bayes_mrmc.decisions.thresholds.modalities import Decision, Decisions
from bayes_mrmc.decisions.thresholds.spelling import comparison_sign, rule, spell
from bayes_mrmc.decisions.thresholds.uncertain import UncertainValue
from bayes_mrmc.errors import require_choice
from bayes_mrmc.report.document import (
    MISSING,
    Block,
    Document,
    Figure,
    Section,
    Table,
    interval,
    number,
    percent,
    probability,
)
from bayes_mrmc.report.documents.study import provenance_section, study_section
from bayes_mrmc.report.documents.threshold.methods import methods_section
from bayes_mrmc.report.plots import threshold as plots
from bayes_mrmc.report.plots.labels import or_new
from bayes_mrmc.tasks.threshold import Thresholds

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_PLOTS_OF_ONE = {"risk": plots.plot_risk, "optimum": plots.plot_optimum}
_PLOTS_OF_ALL = {
    "roc": plots.plot_operating_points,
    "cost": plots.plot_cost_curves,
    "decision": plots.plot_decision_curves,
}


def document(result: Thresholds) -> Document:
    decisions, level = result.decisions, result.level
    sections = [
        _costs(result.costs),
        _thresholds(decisions, level, result.tolerance),
        _categories(decisions),
        _alternatives(decisions),
        _contrasts(decisions, result.contrasts, level),
        _readers(decisions),
        study_section(result.study),
        methods_section(result),
        provenance_section(result.study, result.seed, result.device),
    ]
    shown, said = [each for each in sections if each.blocks], _conclusion(result)
    return Document("Risk-optimal thresholds", said, shown, alerts(result.latent), result.warnings)


def draw(result: Thresholds, kind: str, modality: str | None, axes: "Axes | None") -> "Axes":
    require_choice("kind", kind, [*_PLOTS_OF_ONE, *_PLOTS_OF_ALL])
    shown = result.decisions
    if modality is not None:
        require_choice("modality", str(modality), shown)
        shown = {str(modality): shown[str(modality)]}
    axes = or_new(axes)
    if kind in _PLOTS_OF_ALL:
        return _PLOTS_OF_ALL[kind](shown, axes)
    label, decision = next(iter(shown.items()))
    if len(result.decisions) > 1:
        axes.set_title(f"Modality {label}", parse_math=False)
    return _PLOTS_OF_ONE[kind](decision, axes, result.level)


def _conclusion(result: Thresholds) -> list[str]:
    decisions, contrasts, level = result.decisions, result.contrasts, result.level
    sentences = []
    for label, decision in decisions.items():
        choice = decision.choice
        advice = rule(decision.curve, choice.threshold)
        advice = f"In modality {label}, {advice}" if len(decisions) > 1 else advice.capitalize()
        if choice.calls != "by score":
            advice += ": at these costs no threshold is expected to do better"
        whose = "Across readers, expected" if decision.readers else "Expected"
        sentences.append(
            f"{advice}. {whose} risk is {_figure(choice.risk, _decimals(decisions))} "
            f"({percent(level)} interval), with sensitivity {number(choice.sensitivity.mean, 3)} "
            f"and specificity {number(choice.specificity.mean, 3)}."
        )
    for each in contrasts if len(contrasts) <= 3 else ():
        if each.probability_safer == each.probability_riskier == 0:
            sentences.append(f"Modalities {each.test} and {each.reference} have the same risk.")
        else:
            sentences.append(
                f"The probability that modality {each.test} is safer than {each.reference} is "
                f"{probability(each.probability_safer, 2)}."
            )
    return sentences


def _costs(costs: ErrorCosts) -> Section:
    def told(value: UncertainValue) -> str:
        return value.given if value.fixed else f"{value.given}, with mean {value.mean:.4g}"

    text = f"The cost of a miss over that of a false alarm is c = {told(costs.ratio)}. "
    if costs.prevalence is None:
        text += (
            "Risk is individual risk, FPR + c FNR, in which both classes weigh the same. Give the "
            "prevalence in clinical use for aggregate risk and predictive values; the sample's is "
            "never used."
        )
    else:
        text += (
            f"The prevalence given is p = {told(costs.prevalence)}. Risk is aggregate risk, "
            "(1 - p) FPR + p c FNR, in false alarms per case."
        )
    if costs.vary_with_score:
        text += " Each error's cost is multiplied by the given function of its score."
    return Section("Costs", [text])


def _thresholds(decisions: Decisions, level: float, tolerance: float) -> Section:
    decimals, rows, figures = _decimals(decisions), [], []
    first = next(iter(decisions.values()))
    predictive = ["PPV", "NPV"] if first.curve.costs.prevalence else []
    for label, decision in decisions.items():
        choice, (false_positive, false_negative) = decision.choice, decision.errors.rates
        ranges = (_range(decision, ends) for ends in (choice.interval, choice.near_optimal))
        rows.append([label, decision.model, spell(decision.curve, choice.threshold), *ranges])
        rates = [choice.sensitivity, choice.specificity]
        values = [choice.positive_predictive_value, choice.negative_predictive_value]
        observed = [number(1 - rate, 3) for rate in (false_negative, false_positive)]
        cells = [
            ("Risk", _figure(choice.risk, decimals), ""),
            *zip(("Sensitivity", "Specificity"), map(_figure, rates), observed, strict=True),
            *(
                (name, _figure(value, 4), "")
                for name, value in zip(predictive, values, strict=False)
            ),
        ]
        figures += [["" if at else label, *cell] for at, cell in enumerate(cells)]
    blocks: list[Block] = [
        Table(
            ["Modality", "Model", "Threshold", f"{percent(level)} interval", "Near-optimal"],
            rows,
            f"A case is positive when score {comparison_sign(first.curve.negated)} threshold. "
            f"Near-optimal: expected risk within {percent(tolerance)} of the least.",
            label_columns=2,
        ),
        Table(
            ["Modality", "Quantity", f"Posterior mean, {percent(level)} interval", "Observed"],
            figures,
            "At the threshold. Observed rates flatter it, since it was chosen on the same cases.",
            label_columns=2,
        ),
    ]
    for label, decision in decisions.items():
        of = f" in modality {label}" if len(decisions) > 1 else ""
        blocks += [
            Figure(partial(plots.plot_risk, decision, level=level), f"Risk by threshold{of}."),
            Figure(
                partial(plots.plot_optimum, decision, level=level),
                f"The best threshold{of}, were the cost ratio another.",
            ),
        ]
    return Section("Thresholds of least expected risk", blocks)


def _categories(decisions: Decisions) -> Section:
    decimals, rows = _decimals(decisions), []
    for label, decision in decisions.items():
        for at, each in enumerate(decision.choice.categories):
            figures = number(each.risk.mean, decimals), probability(each.probability_best, 2)
            rows.append(["" if at else label, *_point(decision, each), *figures])
    table = Table(["Modality", "Threshold", "Sens.", "Spec.", "Risk", "P(best)"], rows)
    return Section("Each category as the threshold", [table] if rows else [], len(rows) > 30)


def _alternatives(decisions: Decisions) -> Section:
    decimals, rows = _decimals(decisions), []
    for label, decision in decisions.items():
        for at, (name, each) in enumerate(decision.choice.alternatives.items()):
            names = "" if at else label, plots.USUAL_CHOICES[name]
            extra = _figure(each.extra_risk, decimals), number(100 * each.relative_extra_risk, 1)
            rows.append([*names, *_point(decision, each), *extra])
    columns = ["Modality", "Choice", "Threshold", "Sens.", "Spec.", "Extra risk", "Extra %"]
    caption = "Youden's point has the greatest sensitivity + specificity; equal costs set c to 1."
    dashed = "Solid lines move the threshold with the costs; dashed ones keep the chosen one."
    return Section(
        "What the usual choices cost",
        [
            Table(columns, rows, caption, label_columns=2),
            Figure(
                partial(plots.plot_operating_points, decisions),
                "The points on the ROC curve. The cross gives the chosen point's intervals.",
                (4.8, 4.8),
            ),
            Figure(partial(plots.plot_cost_curves, decisions), f"Cost curves. {dashed}"),
            Figure(partial(plots.plot_decision_curves, decisions), f"Decision curves. {dashed}"),
        ],
    )


def _contrasts(decisions: Decisions, contrasts: Sequence[RiskDifference], level: float) -> Section:
    written = partial(_figure, decimals=_decimals(decisions))
    rows = [
        [x.test, x.reference, written(x.risk_difference), probability(x.probability_safer, 2)]
        for x in contrasts
    ]
    columns = ["Test", "Reference", f"Risk difference, {percent(level)} interval", "P(test safer)"]
    table = Table(columns, rows, "Test minus reference, each at its own threshold.", 2)
    return Section("Differences in risk", [table] if rows else [])


def _readers(decisions: Decisions) -> Section:
    decimals, rows = _decimals(decisions), []
    for label, decision in decisions.items():
        for at, (reader, choice) in enumerate(decision.readers.items()):
            extra = choice.alternatives["common"].extra_risk
            risks = number(choice.risk.mean, decimals), _figure(extra, decimals)
            rows.append(["" if at else label, reader, *_point(decision, choice), *risks])
    columns = ["Modality", "Reader", "Threshold", "Sens.", "Spec.", "Risk", "Extra risk"]
    caption = "Extra risk: of keeping to the population's threshold instead."
    table = Table(columns, rows, caption, label_columns=2)
    return Section("Each reader's own best threshold", [table] if rows else [], len(rows) > 12)


def _point(decision: Decision, point: OperatingPoint) -> list[str]:
    return [
        spell(decision.curve, point.threshold) if point.calls == "by score" else point.calls,
        number(point.sensitivity.mean, 3),
        number(point.specificity.mean, 3),
    ]


def _range(decision: Decision, ends: tuple[float, float]) -> str:
    return " to ".join(dict.fromkeys(spell(decision.curve, end) for end in ends))


def _figure(value: MeanAndInterval | None, decimals: int = 3) -> str:
    if value is None:
        return MISSING
    return f"{number(value.mean, decimals)} {interval(value.interval, decimals)}"


def _decimals(decisions: Decisions) -> int:
    """Three digits of the least risk, which a low prevalence makes small."""
    least = min(decision.choice.risk.mean for decision in decisions.values())
    return min(max(2 - math.floor(math.log10(least or 1)), 2), 12)
