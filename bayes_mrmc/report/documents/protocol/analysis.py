"""The analysis of a study under its protocol, and an interim look."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import groupby

from bayes_mrmc.report.document import Document, Figure, Section, Table, probability
from bayes_mrmc.report.documents.analyze.first_page import claim_lines, dissent, modality_table
from bayes_mrmc.report.documents.analyze.review import missing_sentences
from bayes_mrmc.report.documents.interim import interim_sentence
from bayes_mrmc.report.documents.protocol import shared
from bayes_mrmc.report.documents.study import study_in_words
from bayes_mrmc.report.first_page import ClaimLine, claim_blocks
from bayes_mrmc.tasks.protocol.analyze import AnalysedEndpoint, ProtocolAnalysis
from bayes_mrmc.tasks.protocol.interim import ProtocolLook


def document(result: ProtocolAnalysis) -> Document:
    protocol, endpoints = result.protocol, result.endpoints
    # An interval's level follows from its endpoint's cut-off.
    runs = groupby(endpoints, lambda each: each.planned.claim.level)
    blocks = [block for level, run in runs for block in claim_blocks([*map(_line, run)], level)]
    tables, plots = ([x for x in blocks if isinstance(x, kind)] for kind in (Table, Figure))
    page = [*tables, _values(endpoints), *plots]
    said = [
        *(f"{each.name}: {text}" for each in endpoints for text in _reservations(each)),
        f"{study_in_words(result.study)} {shared.rule_sentence(protocol)}",
        shared.identity(protocol),
    ]

    def sections() -> Iterator[Section]:
        yield shared.protocol_section(protocol)
        yield from shared.chapters({each.name: _chapter(each) for each in endpoints})

    problems, outcome = (result.alerts, result.warnings), " ".join(_outcome(result))
    return Document(protocol.title, said, sections, *problems, page, outcome)


def _reservations(found: AnalysedEndpoint) -> Iterator[str]:
    findings = found.analysis.findings
    if found.tested and not found.planned.claim.equivalence:
        yield from dissent(replace(findings, contrasts=(found.contrast,) if found.contrast else ()))
    yield from missing_sentences(findings, found.planned.claim.equivalence)


def _chapter(found: AnalysedEndpoint) -> Document:
    """The endpoint's own report knows nothing of the testing order, so the verdict comes first."""
    own, verdict = found.analysis.document(), "The protocol's claim is met."
    if not found.claimed:
        verdict = (
            "The protocol makes no claim for this endpoint, whatever it shows by itself below."
        )
    return replace(own, conclusion=[f"Step {found.step}. {verdict}", *own.conclusion])


def _outcome(result: ProtocolAnalysis) -> Iterator[str]:
    if result.met:
        yield "Every claim of the protocol is met."
        return
    if made := [each.name for each in result.endpoints if each.claimed]:
        yield f"Only part of the protocol is met: {shared.together(made)}."
    else:
        yield "The study makes none of the protocol's claims."
    failed = [each for each in result.endpoints if each.tested and not each.met]
    yield f"Step {failed[0].step} fails on {shared.together([each.name for each in failed])}."
    if lost := [each.name for each in result.endpoints if each.met and not each.claimed]:
        yield f"So no claim is made for {shared.together(lost)} either, being co-primary."
    if later := [each.name for each in result.endpoints if not each.tested]:
        yield f"The figures for {shared.together(later)} only describe the study."


def _line(found: AnalysedEndpoint) -> ClaimLine:
    """The line of the endpoint's own first page, with the protocol's words and verdict."""
    findings, (test, reference) = found.analysis.findings, found.target
    at = test if reference is None else findings.pairs.index((test, reference))
    line, is_ratio = claim_lines(findings)[at], found.planned.endpoint.on_log_scale
    outcome = "Met" if found.claimed else "Met only alone" if found.met else "Not met"
    statement = f"Step {found.step}. {shared.statement(found.planned, *found.labels)}"
    mirrored = 1 / line.limit if is_ratio else -line.limit
    return replace(
        line,
        outcome=outcome if found.tested else "Not tested",
        statement=statement + (", shown as a ratio" if is_ratio else ""),
        quantity=found.name,
        probability=found.probability,
        other_limit=mirrored if found.planned.claim.equivalence else None,
    )


def _values(endpoints: Sequence[AnalysedEndpoint]) -> Table:
    rows = []
    for each in endpoints:
        findings = each.analysis.findings
        values = {label: value for label, value, _ in modality_table(findings).rows}
        rows.append({"Average reader": each.name} | {x: values[x] for x in each.labels[::-1]})
        if each.contrast and (readers := each.contrast.readers) and not findings.standalone:
            rows[-1]["Readers who improved"] = f"{readers.improved} of {len(readers.differences)}"
    return Table.of(rows)


def look_document(result: ProtocolLook) -> Document:
    protocol, first = result.protocol, result.looks[0]
    pairs = [*zip(protocol.endpoints, result.looks, strict=True)]
    waiting = "Open" if result.decision == "continue" else "Not met"
    rows = [
        {
            "Result": "Met" if made else waiting,
            "Claim": f"Step {planned.step}. {shared.statement(planned, look.test, look.reference)}",
            "Probability now": probability(look.posterior_probability),
            "Of final success": probability(look.predictive_probability.value),
        }
        for (planned, look), made in zip(pairs, result.claimed, strict=True)
    ]
    advice = "continue" if result.decision == "continue" else f"stop for {result.decision}"
    page = [Table.of(rows, label_columns=2, of_claims=True)]
    said = [
        f"{study_in_words(first.study)} The plan is {first.planned.negatives:,} negative and "
        f"{first.planned.positives:,} positive cases.",
        f"{interim_sentence(first.rule, 'readings')} {LOOK_RULE if pairs[1:] else ''}",
        shared.identity(protocol),
    ]
    own = {planned.name: look.document() for planned, look in pairs}
    sections = [shared.protocol_section(protocol), *shared.chapters(own)]
    title, outcome = f"{protocol.title}: interim look", f"The rule says: {advice}."
    return Document(title, said, sections, (), result.warnings, page, outcome)


LOOK_RULE = (
    "Success takes every endpoint of the first step, and futility any one of them. After a stop "
    "for success, the later steps are judged by the same rule."
)
