"""A sizing in tables and figures."""

import math
from collections.abc import Sequence
from functools import partial

from bayes_mrmc.decisions.sizing.variability import DESIGN_SCALES
from bayes_mrmc.report.document import (
    MISSING,
    Document,
    Figure,
    Section,
    Table,
    interval,
    number,
    percent,
    probability,
    significant,
)
from bayes_mrmc.report.documents.size import conclusion as words
from bayes_mrmc.report.documents.study import provenance_section, study_section
from bayes_mrmc.report.plots import sizing as plots
from bayes_mrmc.tasks.size.findings import SPREAD, Answer, Assessment, VarianceParts
from bayes_mrmc.tasks.size.result import Sizing


def document(result: Sizing) -> Document:
    scenario, study, drawn = result.scenario, result.start.study, figures(result)
    columns = scenario.variability.endpoint.columns(study) if study else ()
    sections = [
        _design_section(result, drawn["power"]),
        _split_section(result),
        _more_section(result, drawn.get("assurance")),
        _frontier_section(result, drawn.get("frontier")),
        _comparison_section(result),
        _components_section(result),
        _methods_section(result),
        Section("Pilot", study_section(study).blocks if study else (), detail=True),
        provenance_section(study, scenario.seed, scenario.device, columns),
    ]
    title = f"Study size: {scenario.variability.endpoint.name}"
    return Document(title, words.conclusion(result), sections, result.start.alerts, result.warnings)


def figures(result: Sizing) -> dict[str, Figure]:
    caption = "The power of this design under each draw. Assurance is the mean."
    found = {"power": Figure(partial(plots.plot_power_spread, result), caption)}
    if result.findings.trade_off:
        caption = "Assurance over readers and cases, at this design's groups and mix."
        found["assurance"] = Figure(partial(plots.plot_assurance, result), caption)
    if result.findings.frontier:
        caption = "The cheapest design for each assurance, labelled readers x cases."
        found["frontier"] = Figure(partial(plots.plot_frontier, result), caption)
    return found


def _design_section(result: Sizing, figure: Figure) -> Section:
    findings, scenario = result.findings, result.scenario
    design, band, target = findings.design, percent(SPREAD), percent(findings.target)
    error, power, parts = design.standard_error, design.power, _parts(design.variance)
    rows = [
        ["Assurance", probability(design.assurance)],
        ["Power, median", probability(power.median)],
        [f"Power, {band} interval", interval(power.interval, 3)],
        [f"Chance that power is {target} or more", number(power.probability_of_target, 3)],
        ["Plug-in power", probability(design.plug_in_power)],
        ["Standard error, median", number(error.median)],
        [f"Standard error, {band} interval", interval(error.interval)],
        ["Standard error, plug-in", number(error.plug_in)],
        ["Standard error, U-statistic", number(error.ustat)],
        ["Variance from readers", parts[0]],
        ["Variance from readers x cases", parts[1]],
        ["Variance from cases", parts[2]],
        ["Reads", f"{design.reads:,}"],
        ["Reads per reader", f"{design.reads_per_reader:,}"],
    ]
    blocks = [
        f"{_effect(result)} The variance components are {scenario.variability.description}.",
        "Each case is read unaided and then at once aided." if result.sequential else "",
        Table(["", "Value"], rows, words.in_words(result)),
        figure if scenario.variability.uncertain or scenario.effect_source != "fixed" else None,
    ]
    usual = "The plug-in design" if findings.plug_in.cases else "The nearest design"
    return Section(f"{usual}, short of the target" if findings.cap else "The design", blocks)


def _split_section(result: Sizing) -> Section:
    findings, sought = result.findings, words.sought(result.findings)
    rows = [
        {
            "If": each.name.capitalize(),
            "Variance, %": " / ".join(_parts(each.shares)).replace("%", ""),
            **({f"{sought.capitalize()} needed": _needed(each.needs, sought)} if sought else {}),
            "Assurance": probability(each.assurance),
        }
        for each in findings.splits
    ]
    note = (
        "The paper's variance is split into its parts from readers, readers x cases and cases. "
        f"Each later row moves one part to an end of its {percent(SPREAD)} range. Assurance is "
        "that of the design above. The SD of the readers' own differences, given as `reader_sd`, "
        "narrows the range."
    )
    return Section("What rests on the split", [Table.of(rows), note] if rows else [])


def _more_section(result: Sizing, figure: Figure | None) -> Section:
    findings = result.findings
    gains = [
        {
            "Adding": f"Only {gain.source}",
            "Now": probability(findings.design.assurance),
            "Half more": probability(gain.half_more),
            "Doubled": probability(gain.doubled),
            "Unlimited": probability(gain.unlimited),
            **_priced("Doubling costs", gain.cost_of_doubling),
        }
        for gain in findings.gains
    ]
    rows = [
        [str(it.readers), _needed(it.assurance), _needed(it.plug_in)] for it in findings.trade_off
    ]
    caption = (
        f"Cases needed for {percent(findings.target)} at this design's groups and mix, up to "
        f"{words.most_cases(result)}"
    )
    needed = Table(["Readers", "By assurance", "By plug-in power"], rows, caption, label_columns=0)
    blocks = [Table.of(gains, "Assurance when one size grows"), needed, figure]
    return Section("More readers or more cases", blocks)


def _frontier_section(result: Sizing, figure: Figure | None) -> Section:
    designs = result.findings.frontier
    rows = [_resources(result, it) | {"Assurance": probability(it.assurance)} for it in designs]
    table = Table.of(rows, "The cheapest design for each assurance")
    return Section("Cost against assurance", [table, _thin(designs), figure])


def _comparison_section(result: Sizing) -> Section:
    designs = [result.findings.design, *result.findings.comparison]
    rows = [
        {
            **_resources(result, each),
            "Variance, %": " / ".join(_parts(each.variance)).replace("%", ""),
            "Efficiency": number(each.efficiency, 2),
            "Assurance": probability(each.assurance),
        }
        for each in designs
    ]
    note = (
        "The variance is split into its parts from readers, readers x cases and cases. Efficiency "
        "is the first design's variance over this one's."
    )
    return Section("Other designs", [Table.of(rows), note, _thin(designs)] if designs[1:] else [])


def _components_section(result: Sizing) -> Section:
    rows = [
        [
            name,
            *(significant(each[key]) for key in ("plug_in", "ustat", "median")),
            f"[{', '.join(map(significant, each['interval']))}]",
        ]
        for name, each in result.component_summary().items()
    ]
    note = "N is the negative case, D the positive case and R the reader."
    if result.request.sampling.pooled:
        note = "R is the reader, and D here stands for any case that the endpoint counts."
    elif not result.scenario.variability.draws[..., 2].any():
        note += " Influence values carry ND and RND within the other case terms."
    columns = ["Component", "Plug-in", "U-statistic", "Median", f"{percent(SPREAD)} interval"]
    blocks = [Table(columns, rows), note]
    return Section("Variance components of the difference", blocks, detail=True)


def _methods_section(result: Sizing) -> Section:
    scenario, procedure = result.scenario, result.scenario.procedure
    analysis = "the Obuchowski-Rockette test with Hillis' degrees of freedom"
    if scenario.rule == "posterior":
        analysis = "the summary model's posterior"
    if procedure.fixed is not None:
        analysis += f", with fixed {procedure.fixed}"
    given = procedure.priors.reader_scale, procedure.priors.modality_reader_scale
    reader, interaction = (
        f"{default:g} of the SD that one case gives" if scale is None else f"{scale:.3g}"
        for scale, default in zip(given, DESIGN_SCALES, strict=True)
    )
    blocks = [
        f"The study succeeds if the two-sided {percent(procedure.claim.level)} interval of "
        f"{analysis} shows that {result.claim_text}. Power allows for that analysis estimating its "
        "own variance, and for the skewness of the estimate. Assurance is the mean of power over "
        f"{scenario.effect_draws.size:,} quasi-random draws of the variance components and the "
        "effect. Plug-in power is the noncentral t of the classical test at the estimated "
        "components, with negative ones set to zero.",
    ]
    if result.findings.splits:
        blocks.append(
            "A paper's standard error does not say how its variance splits between readers and "
            "cases. Each draw takes a split from a prior, and an error of the paper's own estimate "
            "of its variance, and is scaled to give the printed figure. For measures of accuracy "
            "the prior comes from eight public reader studies, of which two are of an aid. Plug-in "
            "power takes the median split, and the printed standard error as it is."
        )
    elif scenario.variability.uncertain:
        blocks.append(
            "Where the components are estimated by the summary model, the reader SDs have "
            f"half-Cauchy design priors. The scale is {reader} for the reader SD, and "
            f"{interaction} for the modality x reader SD. Case variances have a flat prior on the "
            "log of their mean squares, kept to where no component is negative."
        )
    if scenario.calibrations:
        blocks.append(
            f"Power is calibrated on studies drawn from {scenario.variability.population}, at or "
            "near the chosen design, and analysed as planned. The figures for other designs take "
            "the correction of the simulated designs that are nearest in variance."
        )
    if (check := result.confirmation) is not None:
        blocks.append(
            f"The simulated studies came from {check.simulators}. The simulators' own components "
            f"give a computed assurance of {words.share(check.matched)}."
        )
    return Section("Methods", blocks, detail=True)


def _resources(result: Sizing, design: Assessment) -> dict[str, str]:
    sizes, has_truth = design.sizes, result.request.sampling.has_truth
    return {
        "Design": words.kind(sizes) + (" *" if design.cautions else ""),
        "Readers": f"{sizes.readers:,}",
        "Cases": f"{sizes.negatives:,}+{sizes.positives:,}" if has_truth else f"{sizes.cases:,}",
        "Reads": f"{design.reads:,}",
        "Per reader": f"{design.reads_per_reader:,}",
        **_priced("Cost", design.cost),
    }


def _priced(heading: str, cost: float | None) -> dict[str, str]:
    return {} if cost is None else {heading: words.money(cost)}


def _thin(designs: Sequence[Assessment]) -> str:
    thin = [f"{words.kind(it.sizes)}, {'; '.join(it.cautions)}" for it in designs if it.cautions]
    return f"* Thin: {'. '.join(dict.fromkeys(thin))}." if thin else ""


def _effect(result: Sizing) -> str:
    scenario, (test, reference) = result.scenario, result.start.labels
    subject, sd = f"The effect, {test!r} - {reference!r},", scenario.effect_draws.std()
    if scenario.effect_source == "pilot":
        owner = "paper" if result.findings.splits else "pilot"
        return (
            f"{subject} is the {owner}'s posterior, with mean {scenario.effect_draws.mean():.4f} "
            f"and SD {sd:.4f}; plug-in power takes the observed {scenario.effect:.4f}."
        )
    if scenario.effect_source == "prior":
        return f"{subject} has a normal prior with mean {scenario.effect:.4g} and SD {sd:.3g}."
    return f"{subject} is taken to be {scenario.effect:.4g}."


def _parts(variance: VarianceParts) -> list[str]:
    parts = variance.reader, variance.reader_case, variance.case
    return [f"{part / (sum(parts) or 1):.0%}" for part in parts]


def _needed(answer: Answer, count: str = "cases") -> str:
    if answer.cases is not None:
        return f"{getattr(answer, count):,}"
    return MISSING if math.isnan(answer.value) else f"out of reach ({words.short(answer.value)})"
