"""An interim look, and the rules of a study, in words."""

from bayes_mrmc.decisions.claims import Claim
from bayes_mrmc.decisions.operating.rule import Interim
from bayes_mrmc.report.document import Document, Section, Table, percent, probability, with_error
from bayes_mrmc.report.documents.study import provenance_section, study_section
from bayes_mrmc.tasks.interim import InterimLook


def document(result: InterimLook) -> Document:
    chance = result.predictive_probability
    rule = rule_sentence(result.claim, result.test, result.reference, f"{result.cutoff:g}")
    rows = [
        ["Of the claim, now", probability(result.posterior_probability)],
        ["Of final success", with_error(chance) if chance.error else probability(chance.value)],
    ]
    blocks = [
        f"{rule} after {result.planned.negatives:,}+{result.planned.positives:,} cases, with "
        f"{result.planned.readings:,} readings.",
        interim_sentence(result.rule, "readings"),
        Table(["Probability", "Value"], rows),
        f"The second comes from {result.draws:,} draws of the same readers' final mean and "
        "scatter under the summary model, with cases varying as they have. ± is its Monte "
        "Carlo error.",
    ]
    advice = "continue" if result.decision == "continue" else f"stop for {result.decision}"
    conclusion = (
        f"The predictive probability of {result.claim.name} at the end is "
        f"{probability(chance.value)}. The rule says: {advice}."
    )
    provenance = provenance_section(result.study, result.seed, result.device, result.columns_used)
    sections = [study_section(result.study), Section("Look", blocks), provenance]
    return Document(f"Interim look: {result.endpoint}", [conclusion], sections, (), result.warnings)


def rule_sentence(claim: Claim, test: str, reference: str | None, cutoff: str) -> str:
    subject, origin = test if reference is None else f"{test} - {reference}", claim.goal or 0.0
    sides = f"P({subject} > {origin + claim.null:g})", f"P({subject} < {origin - claim.null:g})"
    events = f"{sides[claim.lower_is_better]} exceeds"
    if claim.equivalence:
        events = f"{' and '.join(sides)} both exceed"
    return f"{claim.name.capitalize()} is declared if {events} {cutoff}"


def interim_sentence(interim: Interim, unit: str = "cases") -> str:
    subject, stops = "the predictive probability of final success", []
    if interim.success < 1:
        subject, stops = "it", [f"for success if {subject} is at least {interim.success:g}"]
    if interim.futility > 0:
        stops.append(f"for futility if {subject} is below {interim.futility:g}")
    return (
        f"After {percent(interim.share)} of the {unit} the study stops "
        f"{', and '.join(stops) or 'for no reason'}."
    )
