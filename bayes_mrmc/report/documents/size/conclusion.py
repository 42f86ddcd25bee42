"""What a sizing comes to, in sentences."""

import math

from bayes_mrmc.decisions.sizing.sizes import Sampling, Sizes
from bayes_mrmc.report.document import MISSING, percent
from bayes_mrmc.spelling import option
from bayes_mrmc.tasks.size.findings import Cap, SizingFindings
from bayes_mrmc.tasks.size.result import Sizing

_CAPPED_BY = {
    "cases": "Variance between readers",
    "readers": "Variance between cases",
    "negatives": "The variance from readers and positives",
    "positives": "The variance from readers and negatives",
}


def conclusion(result: Sizing) -> list[str]:
    findings, target = result.findings, percent(result.findings.target)
    design = in_words(result)
    goal = f"assurance of showing that {result.claim_text}"
    if findings.cap is not None:
        sentences = [
            f"{target} {goal} is out of reach: within the limits the most is "
            f"{short(findings.assurance.value)}, and with unlimited {findings.cap.unlimited} it "
            f"is {short(findings.cap.value)}.",
            _why_out_of_reach(result, findings.cap),
        ]
    elif findings.solved_for is None:
        sentences = [f"With {design}, the {goal} is {share(findings.assurance.value)}."]
    else:
        needs = "the cheapest design has" if findings.solved_for == "cost" else "the study needs"
        cost = f", at a cost of {money(findings.design.cost)}" if findings.design.cost else ""
        sentences = [f"For {target} {goal}, {needs} {design}{cost}."]
    sentences.append(_plug_in_sentence(findings))
    sentences += [split_sentence(findings)] if findings.splits else []
    if (check := result.confirmation) is not None:
        studies = "stand-in studies" if check.stand_in else "studies"
        sentences.append(
            f"Of {check.studies:,} simulated {studies} with {design}, {share(check.simulated)} "
            f"made the claim (Monte Carlo error {share(check.error)}), against "
            f"{share(check.computed)} computed."
        )
    return sentences


def _plug_in_sentence(findings: SizingFindings) -> str:
    usual, subject = findings.plug_in, "Plug-in power, which takes the estimates as known,"
    if math.isnan(usual.value):
        return "The estimated components give no variance, so there is no plug-in power."
    if findings.solved_for is None:
        return f"{subject} is {share(usual.value)}."
    if usual.cases is None:
        return f"{subject} reaches at most {short(usual.value)}."
    count = sought(findings)
    return (
        f"{subject} asks for {getattr(usual, count):,} {count}; that design's assurance is "
        f"{share(findings.plug_in_assurance)}."
    )


def sought(findings: SizingFindings) -> str:
    """The size that was solved for, if any. The cheapest design is compared by its cases."""
    return "cases" if findings.solved_for == "cost" else findings.solved_for or ""


def split_sentence(findings: SizingFindings) -> str:
    count, chances = sought(findings), [each.assurance for each in findings.splits]
    answers = [each.needs for each in findings.splits if count and each.needs.cases is not None]
    needs = ""
    if counts := [getattr(each, count) for each in answers]:
        most = "out of reach" if len(counts) < len(chances) else f"{max(counts):,}"
        needs = f"the {count} needed run from {min(counts):,} to {most}, and "
    return (
        f"Depending on how the paper's variance splits between readers and cases, {needs}the "
        f"chosen design's assurance runs from {share(min(chances))} to {share(max(chances))}."
    )


def _why_out_of_reach(result: Sizing, cap: Cap) -> str:
    findings, limits = result.findings, result.request.limits
    if cap.effect == 0:
        return f"At an effect of {result.scenario.effect:.3g} the claim is not true."
    if cap.effect <= findings.target:
        why = f"Doubt about the effect caps it: the claim is {share(cap.effect)} likely to hold."
        if result.scenario.effect_source == "pilot":
            why += (
                f" To size for a difference that you are ready to assume, give {option('effect')}."
            )
        return why
    if cap.value >= findings.target:
        return f"The limits were {limits.readers:,} readers and {most_cases(result)}."
    why = _CAPPED_BY[cap.unlimited]
    why += " caps it." if cap.effect == 1 else " caps it, along with doubt about the effect."
    enough = [row.assurance for row in findings.trade_off if row.assurance.cases is not None]
    if enough and findings.solved_for == "cases":
        why += f" {enough[0].readers} readers would reach it with {enough[0].cases:,} cases."
    return why


def kind(sizes: Sizes, plain: str = "crossed") -> str:
    groups = f"{sizes.groups} groups" if sizes.groups > 1 else ""
    unpaired = ", ".join(sizes.unpaired).replace("negatives, positives", "cases")
    return ", ".join(filter(None, [groups, unpaired and f"unpaired {unpaired}"])) or plain


def in_words(result: Sizing) -> str:
    """The sizes of the chosen design."""
    return design_in_words(result.findings.design.sizes, result.request.sampling)


def design_in_words(sizes: Sizes, sampling: Sampling) -> str:
    classes = f"{sizes.negatives:,} negative, {sizes.positives:,} positive"
    count = sampling.clusters(sizes)
    clusters = f"in {count:,} clusters like the source's" if count else ""
    parts = classes if sampling.has_truth else "", clusters, kind(sizes, "")
    details = "; ".join(filter(None, parts))
    readers = "" if all(sampling.standalone) else f"{sizes.readers:,} readers and "
    return f"{readers}{sizes.cases:,} cases" + (f" ({details})" if details else "")


def share(value: float | None) -> str:
    return MISSING if value is None else ">99.9%" if 0.999 < value < 1 else f"{value:.1%}"


def short(value: float) -> str:
    """Rounded down, so that what misses a target never reads as if it met it."""
    return share(math.floor(1000 * value) / 1000)


def most_cases(result: Sizing) -> str:
    limits = result.request.limits
    reads = "" if limits.reads is None else f" or {limits.reads:,} reads per reader"
    return f"{limits.cases:,} cases{reads}"


def money(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"
