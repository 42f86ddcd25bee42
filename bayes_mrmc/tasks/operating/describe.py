"""Operating characteristics in words and tables."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

from bayes_mrmc.decisions.claims import Claim
from bayes_mrmc.decisions.operating.rule import Cutoff, Interim
from bayes_mrmc.report.document import (
    Block,
    Document,
    Figure,
    Section,
    Table,
    interval,
    number,
    percent,
)
from bayes_mrmc.tasks.operating.findings import Outcome, Plan
from bayes_mrmc.tasks.simulate.wording import rate, setup_sections, with_error
from bayes_mrmc.tasks.study_sections import provenance_section

if TYPE_CHECKING:
    from bayes_mrmc.tasks.operating.result import OperatingCharacteristics


def describe(result: "OperatingCharacteristics") -> Document:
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
        warnings=result.warnings,
    )


def rule_sentence(claim: Claim, contrast: str, cutoff: str) -> str:
    events = f"P({contrast} > {claim.null:g})"
    verb = f"and P({contrast} < {-claim.null:g}) both exceed" if claim.equivalence else "exceeds"
    return f"{claim.name.capitalize()} is declared if {events} {verb} {cutoff}"


def interim_sentence(interim: Interim, unit: str = "cases") -> str:
    chance = "the predictive probability of final success"
    stops = [f"for success if {chance} is at least {interim.success:g}"] * (interim.success < 1)
    subject = "it" if stops else chance
    stops += [f"for futility if {subject} is below {interim.futility:g}"] * (interim.futility > 0)
    return (
        f"After {percent(interim.share)} of the {unit} the study stops "
        f"{', and '.join(stops) or 'for no reason'}."
    )


def _conclusion(result: "OperatingCharacteristics") -> Iterator[str]:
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


def _blocks(plan: Plan) -> Iterator[Block]:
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


def _methods(result: "OperatingCharacteristics") -> Iterator[str]:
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
            "final estimates under the summary model, with the case covariance as estimated at the "
            "look. Each draw is analysed as the final study would be. A cut-off that was found "
            "holds the type I error even if stops for futility are overruled."
        )
