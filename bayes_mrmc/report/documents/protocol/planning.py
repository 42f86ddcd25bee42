"""The sizing and the operating characteristics of a protocol."""

from collections.abc import Iterator

from bayes_mrmc.report.document import (
    Block,
    Document,
    Section,
    Table,
    number,
    percent,
    rate,
    significant,
    with_error,
)
from bayes_mrmc.report.documents.interim import interim_sentence
from bayes_mrmc.report.documents.protocol import shared
from bayes_mrmc.report.documents.protocol.analysis import LOOK_RULE
from bayes_mrmc.report.documents.size.conclusion import (
    design_in_words,
    money,
    share,
    short,
    split_sentence,
)
from bayes_mrmc.tasks.protocol.operating import ProtocolCharacteristics, SequenceRates
from bayes_mrmc.tasks.protocol.size import ProtocolSizing
from bayes_mrmc.tasks.protocol.sources import PlanningResult

_COLUMNS = (
    "Effect is the assumed test - reference. Alone is the chance that the endpoint succeeds, and "
    "Claimed that its whole step and all earlier ones do."
)


def size_document(result: ProtocolSizing) -> Document:
    rows, sizes = [], result.solution.sizes
    for planned, each, own in zip(result.planned, result.endpoints, result.alone, strict=True):
        rows.append(row := {"Step": str(planned.step), "Endpoint": planned.name})
        row |= {"Claim": planned.claim.name, "Effect": significant(each.effect)}
        row |= {"Alone": share(each.assurance), "Claimed": share(each.claimed)}
        wrong, error = each.type_one_error, each.type_one_monte_carlo_error
        row["Type I error"] = rate((wrong, error)) if error else share(wrong)
        if check := each.confirmation:
            row["Alone, simulated"] = rate((check.simulated, check.error))
        if (free := result.request.free) and free != "cost" and own.request.free:
            row[f"{free.capitalize()} if alone"] = _count(getattr(own.assurance, free))
    page = [Table.of(rows, label_columns=3)]
    said = [
        f"{_COLUMNS} {shared.rule_sentence(result.protocol)}",
        *_dependence(result),
        *(
            f"{planned.name}, sized alone. {split_sentence(own.findings)}"
            for planned, own in zip(result.planned, result.alone, strict=True)
            if own.findings.splits
        ),
        shared.identity(result.protocol),
    ]

    def sections() -> Iterator[Section]:
        rows = [[f"{n:,}", _count(x.cases), short(x.value)] for n, x in result.trade_off.items()]
        caption = (
            "The cases that all claims need. Out of reach, the assurance is the most possible."
        )
        yield Section(
            "Readers against cases", [Table(["Readers", "Cases", "Assurance"], rows, caption, 0)]
        )
        names, matrix = [*result.sources], result.scenario.correlation
        rows = [
            [name, *(number(x, 2) for x in row)] for name, row in zip(names, matrix, strict=True)
        ]
        method = (
            f"With {sizes.readers:,} readers and {sizes.cases:,} cases, each endpoint's assurance "
            "is computed as for that endpoint alone. A normal copula joins them, with these "
            "correlations of the estimates' errors. Each type I error is the same computation at "
            "the claim's boundary or, where a Monte Carlo error is shown, is simulated there. Each "
            "chapter below sizes one endpoint by itself."
        )
        yield Section("How the endpoints go together", [method, Table(["", *names], rows)])
        yield from _rest(result, [each.document() for each in result.alone])

    title, outcome = f"{result.protocol.title}: sample size", " ".join(_sized(result))
    return Document(title, said, sections, result.alerts, result.warnings, page, outcome)


def _sized(result: ProtocolSizing) -> Iterator[str]:
    request, (sizes, value, reached) = result.request, result.solution
    design, target = design_in_words(sizes, request.sampling), percent(request.target)
    goal = f"assurance of {_claims(result)}"
    if not reached:
        yield f"{target} {goal} is out of reach: the most is {short(value)}, with {design}."
        if enough := [each for each in result.trade_off.values() if each.cases is not None]:
            yield f"{enough[0].readers} readers would reach it with {enough[0].cases:,} cases."
    elif request.free is None:
        yield f"With {design}, the {goal} is {share(value)}."
    else:
        cost = (
            request.costs and f", at a cost of {money(request.costs.of(sizes, request.sampling))}"
        )
        yield f"For {target} {goal}, the study needs {design}{cost or ''}."
    yield _at_worst(result, share(result.family_wise_error))


def _dependence(result: ProtocolSizing) -> Iterator[str]:
    pairs = zip(result.sources, result.scenario.problems, strict=True)
    if names := [name for name, each in pairs if each.effect_source != "fixed"]:
        yield f"The chances allow for doubt about the effect on {shared.together(names)}."
    if len({each.number for each in result.sources.values()}) > 1:
        yield (
            "Endpoints with separate sources are taken as independent. However they go together, "
            f"the assurance is at least {short(result.least_assurance)}."
        )


def operating_document(result: ProtocolCharacteristics) -> Document:
    page = [block for plan in result.plans for block in _design(result, plan)]
    first, rule = result.alone[0], shared.rule_sentence(result.protocol)
    if (wanted := first.wanted_type_one_error) is not None:
        rule = f"Each cut-off was found to hold its endpoint's type I error at {percent(wanted)}."
    said = [
        f"{_COLUMNS} {rule}",
        f"{interim_sentence(first.interim)} {LOOK_RULE}" if first.interim else "",
        f"{first.studies:,} studies were simulated for each design and effect. A design is readers "
        "x negatives+positives, and ± is a Monte Carlo standard error.",
        "Endpoints with separate sources were simulated as independent."
        if len({each.number for each in result.sources.values()}) > 1
        else "",
        shared.identity(result.protocol),
    ]

    def sections() -> Iterator[Section]:
        method = (
            "A false claim needs the first endpoint whose claim is false to succeed. So the "
            "family-wise error is at most the largest type I error of one endpoint, and reaches it "
            "where all other claims are sure to pass. Below, only the named claims are at their "
            "boundary, and the others as planned."
        )
        yield Section("False claims", [method, *map(_false_claims, result.plans)])
        yield from _rest(result, [each.document() for each in result.alone])

    title = f"{result.protocol.title}: operating characteristics"
    return Document(title, [*filter(None, said)], sections, (), result.warnings, page)


def _design(result: ProtocolCharacteristics, plan: SequenceRates) -> Iterator[Block]:
    text = (
        f"At {plan.size.label} the chance of {_claims(result)} is {rate(plan.success)}. "
        f"{_at_worst(result, rate(plan.family_wise_error))}"
    )
    if stopping := plan.stopping:
        text += (
            f" The study stops early for success in {rate(stopping.for_success)} and for futility "
            f"in {rate(stopping.for_futility)}, and reads {with_error(stopping.expected_cases)} "
            "cases on average."
        )
    yield text
    rows = []
    for each in plan.endpoints:
        rows.append(row := {"Step": str(each.step), "Endpoint": each.name})
        row |= {"Effect": significant(each.effect), "Alone": rate(each.success)}
        row |= {"Claimed": rate(each.claimed), "Type I error": rate(each.type_one_error)}
        row |= {"Cut-off": number(each.cutoff.value, 5)} if each.cutoff.interval else {}
    yield Table.of(rows, label_columns=2)


def _false_claims(plan: SequenceRates) -> Table:
    rows = [[each.name, rate(each.wrong_claim)] for each in plan.endpoints]
    rows.append(["All endpoints", rate(plan.global_null_error)])
    return Table(["At the boundary", "Any false claim"], rows, f"Design {plan.size.label}.")


def _claims(result: PlanningResult) -> str:
    if not result.left_out:
        return "making every claim"
    return f"success in {shared.together([*result.sources])} alone"


def _at_worst(result: PlanningResult, error: str) -> str:
    whose = " among these" if result.left_out else ""
    return (
        f"The chance of any false claim{whose}, or family-wise type I error, is {error} at worst."
    )


def _rest(result: PlanningResult, documents: list[Document]) -> Iterator[Section]:
    yield shared.protocol_section(result.protocol)
    yield from shared.chapters(dict(zip(result.sources, documents, strict=True)))


def _count(count: int | None) -> str:
    return "out of reach" if count is None else f"{count:,}"
