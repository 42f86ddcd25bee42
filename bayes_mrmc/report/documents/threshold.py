"""A threshold analysis in sentences, tables and figures."""

import math
from collections.abc import Iterator
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from bayes_mrmc.decisions.thresholds.choice import OperatingPoint
from bayes_mrmc.decisions.thresholds.costs import ErrorCosts, UncertainValue
from bayes_mrmc.decisions.thresholds.risk import RiskCurve
from bayes_mrmc.errors import require_choice
from bayes_mrmc.report.document import (
    MISSING,
    Block,
    Document,
    Figure,
    Section,
    Table,
    capital,
    number,
    percent,
    probability,
    with_interval,
)
from bayes_mrmc.report.documents.study import provenance_section, study_section
from bayes_mrmc.report.documents.threshold_methods import threshold_methods
from bayes_mrmc.report.plots import threshold as plots
from bayes_mrmc.report.plots.labels import or_new
from bayes_mrmc.tasks.threshold import Thresholds

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def document(result: Thresholds) -> Document:
    # Risks get three digits of the least of them, which a low prevalence makes small.
    least = min(choice.risk.mean for choice in result.modalities.values())
    decimals = min(max(2 - math.floor(math.log10(least or 1)), 2), 12)
    costs, title, of_risk = result.costs, "Risk-optimal thresholds", " of least expected risk"
    if costs.required and not costs.ratio:
        title, of_risk, decimals = f"Thresholds at a required {costs.required.rate}", "", 3
    sections = [
        Section("Requirement", [*_requirement(result)]),
        Section("Costs", [_costs(costs, costs.ratio)] if costs.ratio else []),
        Section(f"Thresholds{of_risk}", [*_thresholds(result, decimals)]),
        *_comparisons(result, decimals),
        study_section(result.study),
        Section("Methods", [*threshold_methods(result)], detail=True),
        provenance_section(result.study, result.seed, result.device),
    ]
    conclusion = [*_conclusion(result, decimals)]
    return Document(title, conclusion, sections, result.alerts, result.warnings)


def draw(result: Thresholds, kind: str | None, modality: str | None, axes: "Axes | None") -> "Axes":
    kind = kind or ("risk" if result.costs.ratio else "rates")
    require_choice("kind", kind, [*plots.OF_ONE, *plots.OF_ALL])
    label = result.study.modalities[0] if modality is None else str(modality)
    require_choice("modality", label, result.decisions)
    decision, axes = result.decisions[label], or_new(axes)
    if kind in plots.OF_ALL:
        return plots.OF_ALL[kind](result.decisions if modality is None else {label: decision}, axes)
    if len(result.decisions) > 1:
        axes.set_title(f"Modality {label}", parse_math=False)
    return plots.OF_ONE[kind](decision, axes, result.level)


def _conclusion(result: Thresholds, decimals: int) -> Iterator[str]:
    costs, level = result.costs, f"({percent(result.level)} interval)"
    better = "is safer than"
    for label, decision in result.decisions.items():
        choice, rule = decision.choice, decision.rule
        text = f"In modality {label}, {rule}" if len(result.decisions) > 1 else rule.capitalize()
        if choice.calls != "by score":
            shown = decision.curve.allowed[1:-1].any() or not costs.required
            text += (
                ": at these costs no threshold is expected to do better"
                if shown
                else ": no threshold is shown to meet the requirement"
            )
        across = "Across readers, expected" if decision.readers else "Expected"
        rates = {"sensitivity": choice.sensitivity, "specificity": choice.specificity}
        if costs.ratio:
            means = " and ".join(f"{name} {each.mean:z.3f}" for name, each in rates.items())
            text += (
                f". {across} risk is {with_interval(choice.risk, decimals)} {level}, with {means}."
            )
        else:
            both = " and ".join(f"{name} is {with_interval(x, 3)}" for name, x in rates.items())
            text += f". {across} {both} {level}."
        if (required := costs.required) and choice.calls == "by score":
            text += (
                f" The probability that {required.rate} is at least {required.least:g} is "
                f"{probability(choice.probability_met)}."
            )
        yield text
    if costs.required and not costs.ratio:
        better = f"has a higher {costs.required.other_rate} than"
    for each in result.contrasts if len(result.contrasts) <= 3 else ():
        if each.probability_safer == each.probability_riskier == 0:
            yield f"Modalities {each.test} and {each.reference} have the same {costs.name}."
        else:
            safer = f"modality {each.test} {better} {each.reference}"
            yield f"The probability that {safer} is {probability(each.probability_safer, 2)}."


def _requirement(result: Thresholds) -> Iterator[Block]:
    if (required := result.costs.required) is None:
        return
    aim = "least expected risk" if result.costs.ratio else f"greatest {required.other_rate}"
    whose = " For readers, the rate is their population's mean." if result.latent else ""
    yield (
        f"The {required.rate} must be at least {required.least:g}, with probability "
        f"{required.probability:g}. Of the thresholds that do that, the chosen one has the "
        f"{aim}.{whose}"
    )
    rows = []
    for label, decision in result.decisions.items():
        choice = decision.choice
        for at, (name, each) in enumerate({"chosen": choice, **choice.alternatives}.items()):
            rates = decision.readings.observed(decision.curve.flip(each.threshold)).values()
            figures = *(number(x, 3) for x in rates), probability(each.probability_met)
            named = plots.POINTS[name]["label"], _point(decision.curve, each)[0]
            rows.append(["" if at else label, *named, *figures])
    columns = ["Modality", "Choice", "Threshold", "Observed sens.", "Observed spec.", "P(met)"]
    caption = "In sample: the last threshold whose observed rate meets the requirement."
    caption += " Unbounded: least risk without the requirement." if result.costs.ratio else ""
    yield Table(columns, rows, caption, 2)


def _costs(costs: ErrorCosts, ratio: UncertainValue) -> str:
    def told(value: UncertainValue) -> str:
        return value.given if value.fixed else f"{value.given}, with mean {value.mean:.4g}"

    text = f"The cost of a miss over that of a false alarm is c = {told(ratio)}. "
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
    elif (everyone := costs.net_benefit(np.array([[1.0], [0.0]]))) is not None:
        text += (
            " Net benefit is p TPR - (1 - p) FPR / c, in true positives per case, at a threshold "
            f"probability of {1 / (1 + ratio.mean):.3g}. It is {everyone.mean():z.3g} for calling "
            "everyone, and 0 for calling no one."
        )
    return text


def _thresholds(result: Thresholds, decimals: int) -> Iterator[Block]:
    interval, places, figures = f"{percent(result.level)} interval", [], []
    costs = result.costs
    for label, decision in result.decisions.items():
        choice, spell = decision.choice, decision.curve.spell
        ends = choice.interval, choice.near_optimal
        ranges = (" to ".join(dict.fromkeys(map(spell, each))) for each in ends)
        places.append([label, decision.model, spell(choice.threshold), *ranges])
        rows = [["Risk", with_interval(choice.risk, decimals), ""]] if costs.ratio else []
        for name, observed in decision.observed.items():
            digits = _benefit_decimals(costs) if name == "net_benefit" else 3
            if posterior := getattr(choice, name):
                cells = with_interval(posterior, digits), number(observed, digits)
                rows.append([name.replace("_", " ").capitalize(), *cells])
        values = {"PPV": choice.positive_predictive_value, "NPV": choice.negative_predictive_value}
        for name, value in values.items() if costs.prevalence else ():
            rows.append([name, with_interval(value) if value else MISSING, ""])
        figures += [["" if at else label, *row] for at, row in enumerate(rows)]
    columns = ["Modality", "Model", "Threshold", interval]
    caption = f"A case is positive when {result.positive_when}."
    if costs.ratio:
        columns.append("Near-optimal")
        caption += f" Near-optimal: expected risk within {percent(result.tolerance)} of the least."
    if costs.required:
        caption += " The interval is for the best threshold, were the true rates known."
    yield Table(columns, [row[: len(columns)] for row in places], caption, 2)
    caption = "At the threshold. Observed rates flatter it, since it was chosen on the same cases."
    if costs.prevalence and not costs.ratio:
        caption += f" Predictive values are at a prevalence of {costs.prevalence.given}."
    columns = ["Modality", "Quantity", f"Posterior mean, {interval}", "Observed"]
    yield Table(columns, figures, caption, label_columns=2)
    for label, decision in result.decisions.items():
        of = f" in modality {label}" if len(result.decisions) > 1 else ""
        drawn = {kind: partial(x, decision, level=result.level) for kind, x in plots.OF_ONE.items()}
        if costs.required:
            yield Figure(drawn["rates"], f"Sensitivity and specificity by threshold{of}.")
        if costs.ratio:
            yield Figure(drawn["risk"], f"Risk by threshold{of}.")
            yield Figure(drawn["optimum"], f"The best threshold{of}, were the cost ratio another.")


def _benefit_decimals(costs: ErrorCosts) -> int:
    """Net benefit is at most the prevalence, so it gets four digits of that."""
    return 3 - math.floor(math.log10(costs.prevalence.mean if costs.prevalence else 1))


def _comparisons(result: Thresholds, decimals: int) -> Iterator[Section]:
    """The chosen threshold beside other ones: of categories, rules, modalities and readers."""
    categories, usual, readers, costs = [], [], [], result.costs
    short = "risk" if costs.ratio else "FPR" if costs.mean_weights[0] else "FNR"
    heading = capital(short)
    for label, decision in result.decisions.items():
        point = partial(_point, decision.curve)
        for at, each in enumerate(decision.choice.categories):
            figures = number(each.risk.mean, decimals), probability(each.probability_best, 2)
            categories.append(["" if at else label, *point(each), *figures])
        for at, (name, each) in enumerate(decision.choice.alternatives.items()):
            share = number(100 * each.relative_extra_risk, 1)
            extra = with_interval(each.extra_risk, decimals), share
            usual.append(["" if at else label, plots.POINTS[name]["label"], *point(each), *extra])
        for at, (name, each) in enumerate(decision.readers.items()):
            extra = with_interval(each.alternatives["common"].extra_risk, decimals)
            risk = number(each.risk.mean, decimals)
            readers.append(["" if at else label, name, *point(each), risk, extra])

    rates = "Threshold", "Sens.", "Spec."
    table = Table(["Modality", *rates, heading, "P(best)"], categories)
    yield Section("Each category as the threshold", [table], detail=len(categories) > 30)

    caption = "Youden's point has the greatest sensitivity + specificity"
    caption += "; equal costs set c to 1." if costs.ratio else "."
    dashed = "Solid lines move the threshold with the costs; dashed ones keep the chosen one."
    cross = "The points on the ROC curve. The cross gives the chosen point's intervals."
    blocks = [
        Table(["Modality", "Choice", *rates, f"Extra {short}", "Extra %"], usual, caption, 2),
        Figure(partial(plots.plot_operating_points, result.decisions), cross, (4.8, 4.8)),
        Figure(partial(plots.plot_cost_curves, result.decisions), f"Cost curves. {dashed}"),
        Figure(partial(plots.plot_decision_curves, result.decisions), f"Decision curves. {dashed}"),
    ]
    yield Section("What the usual choices cost", blocks if costs.ratio else blocks[:2])

    rows, interval = [], f"{percent(result.level)} interval"
    for each in result.contrasts:
        row = {"Test": each.test, "Reference": each.reference}
        row[f"{heading} difference, {interval}"] = with_interval(each.risk_difference, decimals)
        if gain := each.net_benefit_difference:
            row["Net benefit difference"] = with_interval(gain, _benefit_decimals(costs))
        rows.append(row | {"P(test safer)": probability(each.probability_safer, 2)})
    caption = "Test minus reference, each at its own threshold."
    yield Section(f"Differences in {costs.name}", [Table.of(rows, caption, 2)])

    caption = f"Extra {short}: of keeping to the population's threshold instead."
    if costs.required:
        caption += " A reader's own threshold meets the requirement on that reader's cases alone."
    table = Table(["Modality", "Reader", *rates, heading, f"Extra {short}"], readers, caption, 2)
    yield Section("Each reader's own best threshold", [table], detail=len(readers) > 12)


def _point(curve: RiskCurve, point: OperatingPoint) -> list[str]:
    threshold = curve.spell(point.threshold) if point.calls == "by score" else point.calls
    return [threshold, number(point.sensitivity.mean, 3), number(point.specificity.mean, 3)]
