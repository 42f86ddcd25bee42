"""An analysis's conclusion, in sentences."""

from bayes_mrmc.errors import listing
from bayes_mrmc.models.draws import DrawSummary
from bayes_mrmc.models.summary import Posterior
from bayes_mrmc.report.document import interval, number, percent, probability
from bayes_mrmc.report.documents.analyze.sensitivity import sensitivity_sentence
from bayes_mrmc.tasks.analyze.findings import Contrast, Estimates, Findings

MOST_SENTENCES = 4


def conclusion(findings: Findings) -> list[str]:
    name, level = findings.endpoint.name, percent(findings.settings.level)
    sentences = []
    if findings.contrasts[1:]:
        sentences.append(_overview(findings))
    for contrast in findings.contrasts if len(findings.contrasts) <= MOST_SENTENCES else ():
        result = _primary(findings, contrast)
        sentences.append(
            f"The difference in {name}, {contrast.label}, is {number(result.mean)} "
            f"({level} interval {interval(result.interval)}); the probability that it is above "
            f"zero, favouring {contrast.test}, is {probability(result.probability_greater)}."
            + _claims(findings, contrast)
        )
    if not findings.contrasts:
        (result,) = (_primary(findings, each) for each in findings.modalities.values())
        sentences.append(
            f"The {name} is {number(result.mean)} ({level} interval {interval(result.interval)})."
        )
    if findings.prior_sensitivity and findings.prior_sensitivity.null is not None:
        sentences.append(sensitivity_sentence(findings.prior_sensitivity, findings.primary))
    if len(findings.standalone) < len(findings.modalities):
        scope = "for new readers and new cases"
    else:
        scope = "for new cases, but for the one reader of each modality alone"
    sentences.append(
        f"This is the primary result, from the {findings.primary} model. It holds {scope}."
    )
    return sentences


def _overview(findings: Findings) -> str:
    """Of several contrasts, by the intervals that hold all at once where there are such."""
    contrasts, margin = findings.contrasts, findings.settings.margin
    together = {c.label: c.simultaneous.posterior if c.simultaneous else None for c in contrasts}
    bounds = {c.label: together[c.label] or _primary(findings, c).interval for c in contrasts}
    kind = "that hold all at once" if all(together.values()) else "that hold one at a time"
    better = [f"{c.test} than {c.reference}" for c in contrasts if bounds[c.label][0] > 0]
    better += [f"{c.reference} than {c.test}" for c in contrasts if bounds[c.label][1] < 0]
    text = (
        f"There are {len(contrasts)} differences in {findings.endpoint.name}. By "
        f"{percent(findings.settings.level)} intervals {kind}, "
    )
    text += f"these are better: {listing(better)}." if better else "none is shown to be real."
    if margin is not None:
        passed = [c.label for c in contrasts if c.directed and bounds[c.label][0] > -margin]
        text += f" Non-inferiority at {margin:g} is shown for {listing(passed) or 'none'}."
    return f"{text} Each contrast's own interval and verdict make no allowance for the others."


def _primary(findings: Findings, estimates: Estimates) -> Posterior | DrawSummary:
    result = estimates.posterior or getattr(estimates, findings.latent_decides_on)
    assert result is not None
    return result


def _claims(findings: Findings, contrast: Contrast) -> str:
    settings, test, text = findings.settings, contrast.test, ""
    verdicts = contrast.margin or {}
    if claim := verdicts.get("posterior") or verdicts.get("latent"):
        text += (
            f" Non-inferiority (that {test} falls short of {contrast.reference} by less than "
            f"{settings.margin:g}, if at all) has a probability of "
            f"{probability(claim.probability_non_inferior)} and is {_shown(claim.non_inferior)}; "
            f"equivalence is {_shown(claim.equivalent)}."
        )
        if contrast.reference_basis == "plain order":
            # The order of the labels chose the direction, which may not be the one that is meant.
            reverse = _primary(findings, contrast).interval[1] < (settings.margin or 0.0)
            text += f" Non-inferiority of {contrast.reference} to {test} is {_shown(reverse)}."
    if both := contrast.co_primary:
        first = "better" if settings.margin is None else f"no worse by {settings.margin:g}"
        text += (
            f" The probability that {test} is both {first} in {findings.endpoint.name} "
            f"and no worse by {settings.co_primary_margin:g} in {both.endpoint} is "
            f"{probability(both.probability_both)}."
        )
    if versus := contrast.standalone:
        algorithm = test if test in findings.standalone else contrast.reference
        share = versus.share_beaten
        text += (
            f" {algorithm} beats {share.mean:.0%} of the reader population "
            f"({share.interval[0]:.0%} to {share.interval[1]:.0%}), and "
            f"{versus.readers_beaten} of this study's {versus.readers}."
        )
    if contrast.borrowing:
        text += " This includes the prior on the difference."
    return text


def _shown(holds: bool) -> str:
    return "shown" if holds else "not shown"
