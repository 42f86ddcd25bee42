"""Operating characteristics in words and tables."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

from scipy import special

from bayes_mrmc.decisions.operating.rule import Cutoff
from bayes_mrmc.report.document import (
    Block,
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
from bayes_mrmc.report.documents.simulated import gate_warning, setup_sections
from bayes_mrmc.report.documents.study import provenance_section
from bayes_mrmc.report.plots.operating import Curve, plot_success
from bayes_mrmc.tasks.operating.findings import EvaluatedDesign, Outcome
from bayes_mrmc.tasks.operating.result import OperatingCharacteristics

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_FALSE_ALARM = 0.001


def document(result: OperatingCharacteristics) -> Document:
    overview: list[Block] = [
        f"{result.studies:,} studies for each design and true effect. As configured, the true "
        f"{result.setup.endpoint.name} of {result.reference} is {number(result.reference_value)}. "
        "A design is readers x negatives+positives, and ± is a Monte Carlo standard error.",
        Figure(
            result.plot, "The probability of success. Bars are two Monte Carlo standard errors."
        ),
    ]
    sections = [
        Section("Run", overview),
        *(Section(f"Design {plan.size.label}", [*_blocks(plan)]) for plan in result.plans),
        *setup_sections(result.setup, [*_methods(result)]),
        provenance_section(None, result.seed, result.device),
    ]
    return Document(
        f"Operating characteristics under {result.setup.configuration.name}",
        [*_conclusion(result)],
        sections,
        warnings=(*result.notes, *_about_errors(result), *_about_fits(result)),
    )


def plot(result: OperatingCharacteristics, axes: "Axes") -> "Axes":
    curves = [
        Curve(plan.size.label, [(each.effect, *each.success) for each in plan.outcomes])
        for plan in result.plans
    ]
    quantity = f"{result.setup.endpoint.name}, {result.test} - {result.reference}"
    return plot_success(curves, result.claim.boundaries, quantity, axes)


def _conclusion(result: OperatingCharacteristics) -> Iterator[str]:
    wanted = result.wanted_type_one_error
    cutoff = f"{result.plans[0].cutoff.value:g}" if wanted is None else "the design's cut-off"
    rule = rule_sentence(result.claim, f"{result.test} - {result.reference}", cutoff)
    setup = result.setup
    yield f"{rule}, for the {setup.endpoint.name} under the {setup.analyses.model} model."
    if result.interim:
        yield interim_sentence(result.interim)
    overall = "overall " * bool(result.interim)
    for plan in result.plans:
        if wanted is None:
            yield f"At {plan.size.label} the {overall}type I error is {rate(plan.type_one_error)}."
        else:
            yield (
                f"At {plan.size.label} the cut-off for a type I error of {percent(wanted)} is "
                f"{_cutoff(plan.cutoff)}. In fresh studies its {overall}type I error is "
                f"{rate(plan.type_one_error)}."
            )


def _cutoff(cutoff: Cutoff) -> str:
    """With as many digits as it takes to tell it from 1."""
    decimals = next((each for each in range(4, 16) if 1 - cutoff.value > 10 ** (1.5 - each)), 4)
    return f"{number(cutoff.value, decimals)} {interval(cutoff.interval, decimals)}"


def _blocks(plan: EvaluatedDesign) -> Iterator[Block]:
    look = plan.interim_size
    yield f"Readings: {plan.size.readings:,}." + (
        f" At the interim look: {look.negatives:,}+{look.positives:,} cases." if look else ""
    )
    rows = [_row(outcome) for outcome in plan.outcomes]
    yield Table([*rows[0]], [[*row.values()] for row in rows])
    for outcome in plan.outcomes:
        if outcome.stopping and not outcome.claim_is_true:
            yield (
                f"If stops for futility are overruled, the type I error at {outcome.effect:g} is "
                f"{rate(outcome.stopping.success_if_futility_overruled)}."
            )


def _row(outcome: Outcome) -> dict[str, str]:
    effect = f"{outcome.effect:g}{'' if outcome.claim_is_true else ' (null)'}"
    row = {"True effect": effect, "Success": rate(outcome.success)}
    if stopping := outcome.stopping:
        row["Early success"] = rate(stopping.for_success)
        row["Futility"] = rate(stopping.for_futility)
        row["Mean cases"] = with_error(stopping.expected_cases)
    if outcome.unconverged:
        row["Fits that failed the gate"] = rate(outcome.unconverged)
    return row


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


def _about_errors(result: OperatingCharacteristics) -> Iterator[str]:
    for plan in result.plans:
        wanted = result.wanted_type_one_error
        nominal = 1 - plan.cutoff.value if wanted is None else wanted
        # A cut-off that was found has an error as large as that of the check.
        spread = (nominal * (1 - nominal) / result.studies * (1 if wanted is None else 2)) ** 0.5
        if plan.type_one_error.value > nominal - special.ndtri(_FALSE_ALARM) * spread:
            remedy = "--type-one-error finds a cut-off" if wanted is None else "Use more studies"
            yield (
                f"At {plan.size.label} the type I error, {rate(plan.type_one_error)}, exceeds "
                f"{percent(nominal)}. {remedy} to hold it."
            )
        if plan.cutoff.value >= 1:
            yield (
                f"At {plan.size.label} no cut-off below 1 holds the type I error, so no study "
                "can succeed. Weaken the prior, or with the latent model take more --draws."
            )


def _about_fits(result: OperatingCharacteristics) -> Iterator[str]:
    rates = [o.unconverged.value for plan in result.plans for o in plan.outcomes if o.unconverged]
    if any(rates):
        label, studies = f"{result.test} - {result.reference}", result.studies * len(rates)
        yield gate_warning(result.setup, sum(rates) / len(rates), studies, label)
