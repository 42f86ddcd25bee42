"""Operating characteristics in words and tables."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

from scipy import special

from bayes_mrmc.report.document import (
    Document,
    Figure,
    Section,
    Table,
    interval,
    number,
    percent,
    rate,
    with_error,
)
from bayes_mrmc.report.documents.interim import interim_sentence, rule_sentence
from bayes_mrmc.report.documents.simulate import gate_warning, setup_sections
from bayes_mrmc.report.plots.operating import Curve, plot_success
from bayes_mrmc.spelling import option
from bayes_mrmc.tasks.operating.result import EvaluatedDesign, OperatingCharacteristics

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_FALSE_ALARM = 0.001


def document(result: OperatingCharacteristics) -> Document:
    overview = (
        f"{result.studies:,} studies for each design and true effect. As configured, the true "
        f"{result.setup.endpoint.name} of {result.reference or result.test} is "
        f"{number(result.reference_value)}. "
        "A design is readers x negatives+positives, and ± is a Monte Carlo standard error."
    )
    caption = "The probability of success. Bars are two Monte Carlo standard errors."
    sections = [
        Section("Run", [overview, Figure(result.plot, caption)]),
        *map(_section, result.plans),
        *setup_sections(result.setup, [*_methods(result)]),
    ]
    title = f"Operating characteristics under {result.setup.configuration.name}"
    return Document(title, [*_conclusion(result)], sections, warnings=[*_warnings(result)])


def plot(result: OperatingCharacteristics, axes: "Axes") -> "Axes":
    curves = [
        Curve(plan.size.label, [(each.effect, *each.success) for each in plan.outcomes])
        for plan in result.plans
    ]
    quantity = f"{result.setup.endpoint.name}, {result.test} - {result.reference or 'goal'}"
    return plot_success(curves, result.setup.analyses.claim.boundaries, quantity, axes)


def _conclusion(result: OperatingCharacteristics) -> Iterator[str]:
    wanted, analyses = result.wanted_type_one_error, result.setup.analyses
    cutoff = f"{result.plans[0].cutoff.value:g}" if wanted is None else "the design's cut-off"
    rule = rule_sentence(analyses.claim, result.test, result.reference, cutoff)
    yield f"{rule}, for the {result.setup.endpoint.name} under the {analyses.model} model."
    if result.interim:
        yield interim_sentence(result.interim)
    for plan in result.plans:
        error = f"{'overall ' if result.interim else ''}type I error is {rate(plan.type_one_error)}"
        if wanted is None:
            yield f"At {plan.size.label} the {error}."
        else:
            # The cut-off gets as many digits as it takes to tell it from 1.
            value, bounds = plan.cutoff
            digits = next((each for each in range(4, 16) if 1 - value > 10 ** (1.5 - each)), 4)
            yield (
                f"At {plan.size.label} the cut-off for a type I error of {percent(wanted)} is "
                f"{number(value, digits)} {interval(bounds, digits)}. In fresh studies its {error}."
            )


def _section(plan: EvaluatedDesign) -> Section:
    size, rows, remarks = f"Readings: {plan.size.readings:,}.", [], []
    if look := plan.interim_size:
        size += f" At the interim look: {look.negatives:,}+{look.positives:,} cases."
    for outcome in plan.outcomes:
        effect = f"{outcome.effect:g}{'' if outcome.claim_is_true else ' (null)'}"
        rows.append(row := {"True effect": effect, "Success": rate(outcome.success)})
        if stopping := outcome.stopping:
            row["Early success"] = rate(stopping.for_success)
            row["Futility"] = rate(stopping.for_futility)
            row["Mean cases"] = with_error(stopping.expected_cases)
        if outcome.unconverged:
            row["Fits that failed the gate"] = rate(outcome.unconverged)
        if stopping and not outcome.claim_is_true:
            remarks.append(
                f"If stops for futility are overruled, the type I error at {outcome.effect:g} is "
                f"{rate(stopping.success_if_futility_overruled)}."
            )
    return Section(f"Design {plan.size.label}", [size, Table.of(rows), *remarks])


def _methods(result: OperatingCharacteristics) -> Iterator[str]:
    yield (
        f"Each true effect was reached by changing modality {result.test} alone, or in aided "
        "reading the algorithm. Every study has new readers and cases and is analysed as `analyze` "
        "would. All effects meet the same random numbers, and no study is dropped."
    )
    if result.wanted_type_one_error is not None:
        yield (
            f"Each cut-off is a quantile of the posterior probability in {result.studies:,} "
            "further studies at the claim's boundary, given with its 95% Monte Carlo interval. "
            "Those studies enter no other figure."
        )
    if result.interim:
        yield (
            f"The predictive probability comes from {result.interim.draws:,} draws of the readers' "
            "final mean and scatter under the summary model, with cases varying as they do at the "
            "look. Each draw is analysed as the final study would be. A cut-off that was found "
            "holds the type I error even if stops for futility are overruled."
        )


def _warnings(result: OperatingCharacteristics) -> Iterator[str]:
    yield from result.notes
    wanted, finder = result.wanted_type_one_error, f"{option('type_one_error')} finds a cut-off"
    for plan in result.plans:
        nominal = 1 - plan.cutoff.value if wanted is None else wanted
        # A cut-off that was found has an error as large as that of the check.
        spread = (nominal * (1 - nominal) / result.studies * (1 if wanted is None else 2)) ** 0.5
        if plan.type_one_error.value > nominal - special.ndtri(_FALSE_ALARM) * spread:
            yield (
                f"At {plan.size.label} the type I error, {rate(plan.type_one_error)}, exceeds "
                f"{percent(nominal)}. {'Use more studies' if wanted else finder} to hold it."
            )
        if plan.cutoff.value >= 1:
            yield (
                f"At {plan.size.label} no cut-off below 1 holds the type I error, so no study "
                f"can succeed. Weaken the prior, or for latent fits take more {option('draws')}."
            )
    rates = [o.unconverged.value for plan in result.plans for o in plan.outcomes if o.unconverged]
    if any(rates):
        label = " - ".join(filter(None, (result.test, result.reference)))
        yield gate_warning(
            result.setup, sum(rates) / len(rates), result.studies * len(rates), label
        )
