"""An analysis's first page: its claims, and what bears on them, in a clinician's words."""

from collections.abc import Iterator

from bayes_mrmc.report.documents.analyze.claims import primary_answer
from bayes_mrmc.report.first_page import ClaimLine
from bayes_mrmc.tasks.analyze.findings import Contrast, Findings


def claim_lines(findings: Findings) -> list[ClaimLine]:
    return [line for contrast in findings.contrasts for line in _of_contrast(findings, contrast)]


def _of_contrast(findings: Findings, contrast: Contrast) -> Iterator[ClaimLine]:
    name, found = findings.endpoint.name, primary_answer(findings, contrast)
    test, reference = contrast.test, contrast.reference
    if contrast.reference_basis == "plain order":
        test, reference = f"Modality {test}", f"modality {reference}"
    verdicts = (contrast.margin or {}).get("posterior" if contrast.posterior else "latent")
    if not contrast.directed:
        statement, limit, chance = f"{test} and {reference} differ in {name}", 0.0, None
    elif verdicts and (margin := findings.settings.margin):
        statement = f"{test} is non-inferior to {reference} in {name} (margin {margin:g})"
        limit, chance = -margin, verdicts.probability_non_inferior
    else:
        statement = f"{test} is better than {reference} in {name}"
        limit, chance = 0.0, found.probability_greater

    def holds(low: float, high: float) -> bool:
        return low > limit or (high < limit and not contrast.directed)

    outcome = "Met" if holds(*found.interval) else "Not met"
    together = contrast.simultaneous.posterior if contrast.simultaneous else None
    if outcome == "Met" and together and not holds(*together):
        outcome = "Met only alone"
    figures = found.mean, found.interval, limit, chance
    yield ClaimLine(outcome, statement, f"Difference in {name}", contrast.label, *figures)
    if (both := contrast.co_primary) and (margin := findings.settings.co_primary_margin):
        yield ClaimLine(
            "Met" if both.posterior.interval[0] > -margin else "Not met",
            f"{test} is non-inferior to {reference} in {both.endpoint} (margin {margin:g})",
            f"Difference in {both.endpoint}",
            contrast.label,
            both.posterior.mean,
            both.posterior.interval,
            -margin,
            both.probability_counterpart,
        )
