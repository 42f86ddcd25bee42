"""An analysis's first page, in a clinician's words: its claims, and each modality's value."""

import math
from collections.abc import Iterator
from dataclasses import replace
from functools import partial

from bayes_mrmc.report.document import Table, capital, interval, number, percent
from bayes_mrmc.report.documents.analyze.claims import as_gain, primary_answer
from bayes_mrmc.report.first_page import ClaimLine
from bayes_mrmc.tasks.analyze.findings import METHOD_NAMES, Contrast, Findings


def claim_lines(findings: Findings) -> list[ClaimLine]:
    """The claims about each modality's goal come before those about the contrasts."""
    contrasts = findings.contrasts if findings.settings.claims_contrasts else ()
    return [*_of_goals(findings), *(x for each in contrasts for x in _of_contrast(findings, each))]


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


def dissent(findings: Findings) -> Iterator[str]:
    """The other methods are not on the first page, so it says where their verdict differs."""
    for contrast in findings.contrasts if findings.settings.claims_contrasts else ():
        met = _holds(findings, contrast, primary_answer(findings, contrast).interval)
        others = [
            f"{METHOD_NAMES[key.removesuffix('_tied')]} {interval(each.interval)}"
            for key, each in contrast.answers.items()
            if key == findings.latent_decides_on or "latent" not in key
            if each.interval and _holds(findings, contrast, each.interval) != met
        ]
        if others:
            yield (
                f"The verdict on {contrast.label} depends on the method. The claim would "
                f"{'not ' if met else ''}be met by: {'; '.join(others)}."
            )


def named(contrast: Contrast) -> tuple[str, str]:
    """The test and the reference in a sentence, where a bare number or letter would not read."""
    kind = "modality " if contrast.reference_basis == "plain order" else ""
    return kind + contrast.test, kind + contrast.reference


def _of_goals(findings: Findings) -> Iterator[ClaimLine]:
    name, side = findings.endpoint.name, "below" if findings.endpoint.lower_is_better else "above"
    for label, each in findings.modalities.items():
        if goal := each.goal:
            found = primary_answer(findings, each)
            whose = f" of {label}" if findings.contrasts else ""
            statement = f"The {name}{whose} is {side} the goal of {goal.value:g}"
            figures = found.mean, found.interval, goal.value, goal.probability
            yield ClaimLine(_outcome(goal.met), statement, capital(name), label, *figures, None)


def _of_contrast(findings: Findings, contrast: Contrast) -> list[ClaimLine]:
    name, sign = findings.endpoint.name, findings.endpoint.sign
    found = primary_answer(findings, contrast)
    (test, reference), margin = named(contrast), _margin(findings, contrast)
    test = capital(test) if test != contrast.test else test
    if contrast.ratio:
        name = name.replace("mean log", "geometric mean", 1)
    verdicts = (contrast.margin or {}).get("posterior" if contrast.posterior else "latent")
    if not contrast.directed:
        statement, chance = f"{test} and {reference} differ in {name}", None
    elif verdicts:
        chance = verdicts.probability_non_inferior
        bound = f"ratio {math.exp(-sign * margin):.4g}" if contrast.ratio else f"{margin:g}"
        statement = f"{test} is non-inferior to {reference} in {name} (margin {bound})"
    else:
        statement = f"{test} is better than {reference} in {name}"
        above = found.probability_greater or 0.0
        chance = above if sign > 0 else 1 - above

    holds = partial(_holds, findings, contrast)
    outcome = _outcome(holds(found.interval))
    together = contrast.simultaneous.posterior if contrast.simultaneous else None
    if holds(found.interval) and together and not holds(together):
        outcome = "Met only alone"
    figures = found.mean, found.interval, 0.0 - sign * margin, chance
    line = ClaimLine(outcome, statement, f"Difference in {name}", contrast.label, *figures)
    lines = [_as_ratio(line, contrast) if contrast.ratio else line]
    if (both := contrast.co_primary) and (allowed := findings.settings.co_primary_margin):
        second = ClaimLine(
            _outcome(both.posterior.interval[0] > -allowed),
            f"{test} is non-inferior to {reference} in {both.endpoint} (margin {allowed:g})",
            f"Difference in {both.endpoint}",
            contrast.label,
            both.posterior.mean,
            both.posterior.interval,
            -allowed,
            both.probability_counterpart,
        )
        lines.append(second)
    # Co-primary claims stand or fall together.
    if any(each.outcome != "Met" for each in lines):
        lines = [replace(x, outcome="Met only alone") if x.outcome == "Met" else x for x in lines]
    return lines


def _margin(findings: Findings, contrast: Contrast) -> float:
    return (findings.settings.margin or 0.0) if contrast.directed else 0.0


def _holds(findings: Findings, contrast: Contrast, bounds: tuple[float, float]) -> bool:
    low, high = as_gain(findings, bounds)
    return low > -_margin(findings, contrast) or (high < 0 and not contrast.directed)


def _as_ratio(line: ClaimLine, contrast: Contrast) -> ClaimLine:
    estimate, low, high, limit = map(math.exp, (line.estimate, *line.interval, line.limit))
    return replace(
        line,
        statement=line.statement if line.limit else f"{line.statement} (as a ratio)",
        quantity=line.quantity.replace("Difference in", "Ratio of", 1),
        subject=f"{contrast.test} / {contrast.reference}",
        estimate=estimate,
        interval=(low, high),
        limit=limit,
        no_effect=1.0,
    )


def _outcome(met: bool) -> str:
    return "Met" if met else "Not met"
