"""An analysis's first page, in a clinician's words: its claims, and each modality's value."""

import math
from collections.abc import Iterator
from dataclasses import replace

from bayes_mrmc.report.document import Table, capital, interval, number, percent
from bayes_mrmc.report.documents.analyze.claims import as_gain, primary_answer
from bayes_mrmc.report.first_page import ClaimLine
from bayes_mrmc.tasks.analyze.findings import Contrast, Findings


def claim_lines(findings: Findings) -> list[ClaimLine]:
    """With a goal, the claims are about the modalities, and otherwise about the contrasts."""
    if findings.settings.goal is not None:
        return [*_of_goals(findings)]
    return [line for contrast in findings.contrasts for line in _of_contrast(findings, contrast)]


def modality_table(findings: Findings) -> Table:
    name, rows = capital(findings.endpoint.name), []
    for label, each in findings.modalities.items():
        answer = primary_answer(findings, each)
        figures = answer.mean, *answer.interval
        if each.geometric_mean:
            name, figures = "Geometric mean", tuple(map(math.exp, figures))
        rows.append([label, number(figures[0]), interval(figures[1:])])
    columns = ["Modality", name, f"{percent(findings.settings.level)} interval"]
    return Table(columns, rows, findings.endpoint.rule or "")


def _of_goals(findings: Findings) -> Iterator[ClaimLine]:
    name, side = findings.endpoint.name, "below" if findings.endpoint.lower_is_better else "above"
    for label, each in findings.modalities.items():
        if goal := each.goal:
            found, whose = (
                primary_answer(findings, each),
                f" of {label}" if findings.contrasts else "",
            )
            statement = f"The {name}{whose} is {side} the goal of {goal.value:g}"
            figures = found.mean, found.interval, goal.value, goal.probability
            yield ClaimLine(_outcome(goal.met), statement, capital(name), label, *figures, None)


def _of_contrast(findings: Findings, contrast: Contrast) -> Iterator[ClaimLine]:
    name, sign, found = (
        findings.endpoint.name,
        findings.endpoint.sign,
        primary_answer(findings, contrast),
    )
    test, reference, margin = contrast.test, contrast.reference, 0.0
    if contrast.reference_basis == "plain order":
        test, reference = f"Modality {test}", f"modality {reference}"
    verdicts = (contrast.margin or {}).get("posterior" if contrast.posterior else "latent")
    if not contrast.directed:
        statement, chance = f"{test} and {reference} differ in {name}", None
    elif verdicts:
        margin, chance = findings.settings.margin or 0.0, verdicts.probability_non_inferior
        statement = f"{test} is non-inferior to {reference} in {name} (margin {margin:g})"
    else:
        statement, above = (
            f"{test} is better than {reference} in {name}",
            found.probability_greater or 0.0,
        )
        chance = above if sign > 0 else 1 - above

    def holds(bounds: tuple[float, float]) -> bool:
        low, high = as_gain(findings, bounds)
        return low > -margin or (high < 0 and not contrast.directed)

    outcome = _outcome(holds(found.interval))
    together = contrast.simultaneous.posterior if contrast.simultaneous else None
    if holds(found.interval) and together and not holds(together):
        outcome = "Met only alone"
    figures = found.mean, found.interval, 0.0 - sign * margin, chance
    line = ClaimLine(outcome, statement, f"Difference in {name}", contrast.label, *figures)
    yield _as_ratio(line, contrast) if contrast.ratio else line
    if (both := contrast.co_primary) and (allowed := findings.settings.co_primary_margin):
        yield ClaimLine(
            _outcome(both.posterior.interval[0] > -allowed),
            f"{test} is non-inferior to {reference} in {both.endpoint} (margin {allowed:g})",
            f"Difference in {both.endpoint}",
            contrast.label,
            both.posterior.mean,
            both.posterior.interval,
            -allowed,
            both.probability_counterpart,
        )


def _as_ratio(line: ClaimLine, contrast: Contrast) -> ClaimLine:
    estimate, low, high, limit = map(math.exp, (line.estimate, *line.interval, line.limit))
    return replace(
        line,
        statement=f"{line.statement}, shown as a ratio",
        quantity=line.quantity.replace("Difference in", "Ratio of", 1).replace(
            "mean log", "geometric mean", 1
        ),
        subject=f"{contrast.test} / {contrast.reference}",
        estimate=estimate,
        interval=(low, high),
        limit=limit,
        no_effect=1.0,
    )


def _outcome(met: bool) -> str:
    return "Met" if met else "Not met"
