"""A threshold analysis in sentences, tables and figures."""

import math
from collections.abc import Iterator
from functools import partial
from typing import TYPE_CHECKING

from bayes_mrmc.decisions.thresholds.costs import ErrorCosts, UncertainValue
from bayes_mrmc.decisions.thresholds.risk import OperatingPoint, RiskCurve
from bayes_mrmc.errors import require_choice
from bayes_mrmc.models.standalone import KNEE_SD_FACTOR
from bayes_mrmc.report.document import (
    MISSING,
    Block,
    Document,
    Figure,
    Section,
    Table,
    number,
    percent,
    probability,
    with_interval,
)
from bayes_mrmc.report.documents.study import provenance_section, study_section
from bayes_mrmc.report.plots import threshold as plots
from bayes_mrmc.report.plots.labels import or_new
from bayes_mrmc.tasks.threshold import Thresholds

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def document(result: Thresholds) -> Document:
    # Risks get three digits of the least of them, which a low prevalence makes small.
    least = min(choice.risk.mean for choice in result.modalities.values())
    decimals = min(max(2 - math.floor(math.log10(least or 1)), 2), 12)
    sections = [
        Section("Costs", [_costs(result.costs)]),
        Section("Thresholds of least expected risk", [*_thresholds(result, decimals)]),
        *_comparisons(result, decimals),
        study_section(result.study),
        Section("Methods", [*_methods(result)], detail=True),
        provenance_section(result.study, result.seed, result.device),
    ]
    conclusion = [*_conclusion(result, decimals)]
    return Document("Risk-optimal thresholds", conclusion, sections, result.alerts, result.warnings)


def draw(result: Thresholds, kind: str, modality: str | None, axes: "Axes | None") -> "Axes":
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
    for label, decision in result.decisions.items():
        choice, rule = decision.choice, decision.rule
        advice = f"In modality {label}, {rule}" if len(result.decisions) > 1 else rule.capitalize()
        if choice.calls != "by score":
            advice += ": at these costs no threshold is expected to do better"
        yield (
            f"{advice}. {'Across readers, expected' if decision.readers else 'Expected'} risk is "
            f"{with_interval(choice.risk, decimals)} ({percent(result.level)} interval), with "
            f"sensitivity {choice.sensitivity.mean:z.3f} and specificity "
            f"{choice.specificity.mean:z.3f}."
        )
    for each in result.contrasts if len(result.contrasts) <= 3 else ():
        if each.probability_safer == each.probability_riskier == 0:
            yield f"Modalities {each.test} and {each.reference} have the same risk."
        else:
            safer = f"modality {each.test} is safer than {each.reference}"
            yield f"The probability that {safer} is {probability(each.probability_safer, 2)}."


def _costs(costs: ErrorCosts) -> str:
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
    return text


def _thresholds(result: Thresholds, decimals: int) -> Iterator[Block]:
    interval, places, figures = f"{percent(result.level)} interval", [], []
    for label, decision in result.decisions.items():
        choice, spell = decision.choice, decision.curve.spell
        ends = choice.interval, choice.near_optimal
        ranges = (" to ".join(dict.fromkeys(map(spell, each))) for each in ends)
        places.append([label, decision.model, spell(choice.threshold), *ranges])
        figures.append([label, "Risk", with_interval(choice.risk, decimals), ""])
        for name, observed in decision.observed.items():
            posterior = with_interval(getattr(choice, name), 3)
            figures.append(["", name.capitalize(), posterior, number(observed, 3)])
        values = {"PPV": choice.positive_predictive_value, "NPV": choice.negative_predictive_value}
        for name, value in values.items() if result.costs.prevalence else ():
            figures.append(["", name, with_interval(value) if value else MISSING, ""])
    caption = f"A case is positive when {result.positive_when}. Near-optimal: expected risk "
    caption += f"within {percent(result.tolerance)} of the least."
    yield Table(["Modality", "Model", "Threshold", interval, "Near-optimal"], places, caption, 2)
    caption = "At the threshold. Observed rates flatter it, since it was chosen on the same cases."
    columns = ["Modality", "Quantity", f"Posterior mean, {interval}", "Observed"]
    yield Table(columns, figures, caption, label_columns=2)
    for label, decision in result.decisions.items():
        of = f" in modality {label}" if len(result.decisions) > 1 else ""
        risk, optimum = (partial(x, decision, level=result.level) for x in plots.OF_ONE.values())
        yield Figure(risk, f"Risk by threshold{of}.")
        yield Figure(optimum, f"The best threshold{of}, were the cost ratio another.")


def _comparisons(result: Thresholds, decimals: int) -> Iterator[Section]:
    """The chosen threshold beside other ones: of categories, rules, modalities and readers."""
    categories, usual, readers = [], [], []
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
    table = Table(["Modality", *rates, "Risk", "P(best)"], categories)
    yield Section("Each category as the threshold", [table], detail=len(categories) > 30)

    caption = "Youden's point has the greatest sensitivity + specificity; equal costs set c to 1."
    dashed = "Solid lines move the threshold with the costs; dashed ones keep the chosen one."
    cross = "The points on the ROC curve. The cross gives the chosen point's intervals."
    blocks = [
        Table(["Modality", "Choice", *rates, "Extra risk", "Extra %"], usual, caption, 2),
        Figure(partial(plots.plot_operating_points, result.decisions), cross, (4.8, 4.8)),
        Figure(partial(plots.plot_cost_curves, result.decisions), f"Cost curves. {dashed}"),
        Figure(partial(plots.plot_decision_curves, result.decisions), f"Decision curves. {dashed}"),
    ]
    yield Section("What the usual choices cost", blocks)

    rows = []
    for each in result.contrasts:
        difference = with_interval(each.risk_difference, decimals)
        rows.append([each.test, each.reference, difference, probability(each.probability_safer, 2)])
    heading = f"Risk difference, {percent(result.level)} interval"
    caption = "Test minus reference, each at its own threshold."
    table = Table(["Test", "Reference", heading, "P(test safer)"], rows, caption, 2)
    yield Section("Differences in risk", [table])

    caption = "Extra risk: of keeping to the population's threshold instead."
    table = Table(["Modality", "Reader", *rates, "Risk", "Extra risk"], readers, caption, 2)
    yield Section("Each reader's own best threshold", [table], detail=len(readers) > 12)


def _point(curve: RiskCurve, point: OperatingPoint) -> list[str]:
    threshold = curve.spell(point.threshold) if point.calls == "by score" else point.calls
    return [threshold, number(point.sensitivity.mean, 3), number(point.specificity.mean, 3)]


def _methods(result: Thresholds) -> Iterator[Block]:
    yield (
        "Risk was defined after Haimerl (2022), Risk-based Assessment of ML-based Medical Devices. "
        "The threshold minimises posterior expected risk among the observed scores, calling "
        "everyone and calling no one. Its interval is that of the optimum over "
        f"{len(result.costs.ratio.draws):,} posterior draws, each with its own cost ratio and "
        "prevalence, and reaches to calling everyone or no one unless some threshold is credibly "
        "better. All other figures are posterior quantities at the chosen threshold, with "
        "equal-tailed intervals."
    )
    if not all(decision.readers for decision in result.decisions.values()):
        yield (
            "For a standalone algorithm, the log likelihood ratio was a curve over the normal "
            "scores of pooled ranks, averaged by variational evidence over Gaussian priors from "
            "cubic to supple, some with a plateau for hidden lesions. The pooled scores had a "
            "Bayesian bootstrap posterior, and each class one prior case. The posterior SDs of "
            f"curves with a plateau were widened by a factor of {KNEE_SD_FACTOR:g}."
        )
        if result.contrasts:
            yield (
                "In a difference that involves an algorithm, the two risks were joined by a "
                "Gaussian copula with the correlation of the errors made on shared cases."
            )
    for label, decision in result.decisions.items():
        if (effects := decision.design_effects) is not None:
            yield (
                f"For clusters or replicates, the counts of modality {label} were divided by design"
                f" effects of {effects[0]:.2f} (negatives) and {effects[1]:.2f} (positives)."
            )
    if (latent := result.latent) is not None:
        from bayes_mrmc.report.documents.latent import latent_methods

        yield f"{latent_methods(latent)} {latent.diagnostics.verdict}"
        yield (
            "Each latent draw gave every reader's error rates at each score, interpolated by rank "
            "within grouped categories and corrected by the smoothed gap between observed and "
            "fitted mean rates. Where the sandwich variance of those rates over cases exceeded the "
            "model's, the excess was added. The population's rates, with all readers applying one "
            "threshold, followed Student's t about the readers' mean, on the probit scale. A "
            "single reader's rates also allowed for the place of each score within its category, "
            "and for gaps too narrow to correct."
        )
        priors = list(latent.priors.describe().items())
        yield Table(["Parameter", "Prior"], priors, "Priors of the latent model.", label_columns=2)
