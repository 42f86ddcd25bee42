"""What an analysis claims: its conclusion in sentences, and a section for each kind of claim."""

from collections.abc import Iterator

from bayes_mrmc.errors import listing
from bayes_mrmc.models.draws import DrawSummary
from bayes_mrmc.models.latent.priors import DIFFUSE_FACTOR
from bayes_mrmc.models.power_scaling import SENSITIVE
from bayes_mrmc.models.summary import Posterior
from bayes_mrmc.report.document import (
    Block,
    Section,
    Table,
    interval,
    number,
    percent,
    probability,
    significant,
    with_interval,
)
from bayes_mrmc.report.documents.analyze import goals
from bayes_mrmc.tasks.analyze.findings import METHOD_NAMES, Contrast, Estimates, Findings

MOST_SENTENCES = 4


def conclusion(findings: Findings) -> list[str]:
    name, level = findings.endpoint.name, percent(findings.settings.level)
    sentences = [_overview(findings)] if findings.contrasts[1:] else []
    for contrast in findings.contrasts if len(findings.contrasts) <= MOST_SENTENCES else ():
        result, lower = primary_answer(findings, contrast), findings.endpoint.lower_is_better
        chance = 1 - (result.probability_greater or 0.0) if lower else result.probability_greater
        sentences.append(
            f"The difference in {name}, {contrast.label}, is {number(result.mean)} "
            f"({level} interval {interval(result.interval)}); the probability that it is "
            f"{'below' if lower else 'above'} zero, favouring {contrast.test}, is "
            f"{probability(chance)}." + goals.ratio_sentence(contrast) + _claims(findings, contrast)
        )
    if not findings.contrasts:
        (result,) = (primary_answer(findings, each) for each in findings.modalities.values())
        sentences.append(
            f"The {name} is {number(result.mean)} ({level} interval {interval(result.interval)})."
        )
    sentences += goals.goal_sentences(findings) + _under_other_priors(findings)
    if len(findings.standalone) < len(findings.modalities):
        scope = "for new readers and new cases"
    else:
        scope = "for new cases, but for the one reader of each modality alone"
    source = f"This is the primary result, from the {findings.primary} model. It holds {scope}."
    return [*sentences, source]


def _overview(findings: Findings) -> str:
    """Sum up several contrasts, by the intervals that hold all at once where there are such."""
    contrasts, margin = findings.contrasts, findings.settings.margin
    together = {c.label: c.simultaneous.posterior if c.simultaneous else None for c in contrasts}
    bounds = {c.label: together[c.label] or primary_answer(findings, c).interval for c in contrasts}
    bounds = {label: as_gain(findings, each) for label, each in bounds.items()}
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


def as_gain(findings: Findings, bounds: tuple[float, float]) -> tuple[float, float]:
    """The interval of a difference, turned so that higher is better."""
    return (-bounds[1], -bounds[0]) if findings.endpoint.lower_is_better else bounds


def primary_answer(findings: Findings, estimates: Estimates) -> Posterior | DrawSummary:
    result = estimates.posterior or getattr(estimates, findings.latent_decides_on)
    assert result is not None
    return result


def _claims(findings: Findings, contrast: Contrast) -> str:
    settings, test, text = findings.settings, contrast.test, ""
    verdicts = contrast.margin or {}
    if claim := verdicts.get("posterior") or verdicts.get("latent"):
        text += (
            f" Non-inferiority (that {test} is worse than {contrast.reference} by less than "
            f"{settings.margin:g}, if at all) has a probability of "
            f"{probability(claim.probability_non_inferior)} and is {_shown(claim.non_inferior)}; "
            f"equivalence is {_shown(claim.equivalent)}."
        )
        if contrast.reference_basis == "plain order":
            # The order of the labels chose the direction, which may not be the one that is meant.
            _, high = as_gain(findings, primary_answer(findings, contrast).interval)
            reverse = high < (settings.margin or 0.0)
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


def _under_other_priors(findings: Findings) -> list[str]:
    if (found := findings.prior_sensitivity) is None or found.null is None:
        return []
    rows = [row for row in found.results if row.model == findings.primary]
    default = {row.quantity: row.lies for row in rows if row.prior == "default"}
    changed = (row for row in rows if row.lies != default[row.quantity])
    verdict = f"Whether the interval excludes {found.null:.3g}"
    if where := ", ".join(f"{row.quantity} under the {row.prior} prior" for row in changed):
        return [f"{verdict} depends on the prior: it changes for {where}."]
    others = dict.fromkeys(row.prior for row in rows if row.prior != "default")
    return [f"{verdict} is the same under the {' and '.join(others)} priors."]


def claim_sections(findings: Findings) -> Iterator[Section]:
    contrasts, settings = findings.contrasts, findings.settings
    yield Section("All modalities together", [*_together(findings)] if contrasts[1:] else [])
    yield from goals.goal_and_ratio_sections(findings)
    if settings.margin is not None:
        yield _margin(findings, settings.margin)
    rows = [
        {
            "": contrast.label,
            f"Difference in {claim.endpoint}": with_interval(claim.posterior),
            f"P({findings.endpoint.name})": probability(claim.probability_primary),
            f"P({claim.endpoint})": probability(claim.probability_counterpart),
            "Correlation": number(claim.correlation, 2),
            "P(both)": probability(claim.probability_both),
        }
        for contrast in contrasts
        if (claim := contrast.co_primary)
    ]
    yield Section("Co-primary claims", [Table.of(rows)])
    rows = [
        {
            "": contrast.label,
            "Share of the population": number(versus.share_beaten.mean, 2),
            f"{percent(settings.level)} interval": interval(versus.share_beaten.interval, 2),
            "In this study": f"{versus.readers_beaten} of {versus.readers}",
        }
        for contrast in contrasts
        if (versus := contrast.standalone)
    ]
    yield Section("Readers whom the algorithm beats", [Table.of(rows)])
    name = "superiority" if settings.margin is None else "non-inferiority"
    borrowed = [
        f"Before this study, the prior gives {name} a probability of "
        f"{probability(found.prior_probability)}. It is worth about {found.effective_cases:,.0f} "
        "cases of a study like this one. Its informative part keeps a weight of "
        f"{number(found.posterior_weight, 2)}. Without it the difference is "
        f"{with_interval(found.without)}, with P(> 0) = "
        f"{probability(found.without.probability_greater)}."
        for contrast in contrasts
        if (found := contrast.borrowing)
    ]
    yield Section("Borrowing", borrowed)


def _together(findings: Findings) -> Iterator[Block]:
    rows = [
        [contrast.label, interval(bounds.posterior), interval(bounds.obuchowski_rockette)]
        for contrast in findings.contrasts
        if (bounds := contrast.simultaneous)
    ]
    level = percent(findings.settings.level)
    caption = f"Intervals that hold all at once with probability {level}."
    yield Table(["", "Summary posterior", "Obuchowski-Rockette, Bonferroni"], rows, caption)
    if test := findings.global_test:
        yield (
            f"Global test that all modalities are equal: F = {significant(test.F)} on "
            f"{test.df1} and {number(test.df2, 1)} df, p {probability(test.p, 4)}."
        )
    if best := findings.probability_best:
        chances = ", ".join(f"{label} {probability(chance)}" for label, chance in best.items())
        yield f"Probability of being the best: {chances}."


def _margin(findings: Findings, margin: float) -> Section:
    rows = [
        [
            contrast.label,
            METHOD_NAMES[key],
            *_verdict(claim.non_inferior, claim.probability_non_inferior, claim.p_non_inferior),
            *_verdict(claim.equivalent, claim.probability_equivalent, claim.p_equivalent),
        ]
        for contrast in findings.contrasts
        for key, claim in (contrast.margin or {}).items()
        if claim is not None
    ]
    sign = findings.endpoint.sign
    first, second = (f"above {-margin:g}", f"below {margin:g}")[::sign]
    meaning = (
        f"{'Higher' if sign > 0 else 'Lower'} is better. The test, named first, is non-inferior if "
        f"the interval of test - reference lies {first}, and equivalent if it also lies {second}. "
        f"Each side is tested at {percent((1 - findings.settings.level) / 2)}."
    )
    table = Table(["", "Method", "Non-inferior", "", "Equivalent", ""], rows, label_columns=2)
    return Section("Non-inferiority and equivalence", [meaning, table])


def sensitivity_section(findings: Findings) -> Iterator[Section]:
    if (found := findings.prior_sensitivity) is None:
        return
    text = f"Diffuse: priors {DIFFUSE_FACTOR:g} times as wide, and nothing borrowed."
    if (sceptic := found.sceptical) is not None:
        text += f" Sceptical: each difference is Normal({sceptic.mean:g}, {sceptic.sd:.3g})."
        if sceptic.mean and "latent" in found.power_scaling:
            text += " The latent model has no such prior at a margin."
    rows = []
    for each in found.results:
        row = {"": each.quantity, "Model": each.model, "Prior": each.prior}
        row["Mean"] = number(each.mean, 3)
        row[f"{percent(findings.settings.level)} interval"] = interval(each.interval, 3)
        if each.lies is not None:
            row[f"P(> {found.null:.3g})"] = probability(each.probability_greater)
            row["Interval lies"] = each.lies
        rows.append(row)
    scaling = [
        [label, model, number(value, 3), "yes" if value >= SENSITIVE else "no"]
        for model, values in found.power_scaling.items()
        for label, value in values.items()
    ]
    caption = (
        "Power-scaling (ArviZ): how far the posterior moves when the default priors are "
        f"strengthened or weakened a little. From {SENSITIVE:g} on, they inform the result."
    )
    table = Table(["", "Model", "Sensitivity", "Informative"], scaling, caption, label_columns=2)
    yield Section("Sensitivity to the priors", [text, Table.of(rows, label_columns=3), table])


def _verdict(holds: bool, chance: float | None, p: float | None) -> tuple[str, str]:
    evidence = f"p {probability(p, 4)}" if chance is None else f"probability {probability(chance)}"
    return "yes" if holds else "no", evidence


def _shown(holds: bool) -> str:
    return "shown" if holds else "not shown"
