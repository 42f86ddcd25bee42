"""A sizing in tables and figures."""

import math
from collections.abc import Sequence
from functools import partial

from bayes_mrmc.decisions.sizing.sizes import Sampling
from bayes_mrmc.decisions.sizing.variability import DESIGN_SCALES
from bayes_mrmc.report.document import (
    MISSING,
    Block,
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
from bayes_mrmc.report.documents.size.conclusion import (
    conclusion,
    in_words,
    kind,
    money,
    most_cases,
    share,
    short,
)
from bayes_mrmc.report.documents.study import provenance_section, study_section
from bayes_mrmc.report.plots import sizing as plots
from bayes_mrmc.tasks.size.findings import SPREAD, Answer, Assessment
from bayes_mrmc.tasks.size.result import Sizing


def document(result: Sizing) -> Document:
    findings, scenario, study = result.findings, result.scenario, result.start.study
    sections = [_design_section(result), _more_section(result)]
    if findings.frontier:
        sections.append(_frontier_section(result))
    if findings.comparison:
        sections.append(_comparison_section(result))
    sections += [_components_section(result), _methods_section(result)]
    if study is not None:
        sections.append(Section("Pilot", study_section(study).blocks, detail=True))
    sections.append(provenance_section(study, scenario.seed, scenario.device))
    title = f"Study size: {scenario.variability.endpoint.name}"
    return Document(title, conclusion(result), sections, result.start.alerts, result.warnings)


def figures(result: Sizing) -> dict[str, Figure]:
    findings, scenario = result.findings, result.scenario
    sizes, target = findings.design.sizes, findings.target
    found = {
        "power": Figure(
            partial(plots.plot_power_spread, scenario, sizes, target=target),
            "The power of this design under each draw. Assurance is the mean.",
        )
    }
    if findings.trade_off:
        found["assurance"] = Figure(
            partial(plots.plot_assurance, scenario, sizes, target=target),
            "Assurance over readers and cases, at this design's groups and mix.",
        )
    if findings.frontier:
        points = [(each.cost or 0.0, each.assurance, each.sizes) for each in findings.frontier]
        found["frontier"] = Figure(
            partial(plots.plot_frontier, points, target=target),
            "The cheapest design for each assurance, labelled readers x cases.",
        )
    return found


def _design_section(result: Sizing) -> Section:
    findings, scenario = result.findings, result.scenario
    design, band = findings.design, percent(SPREAD)
    error, power = design.standard_error, design.power
    rows = [
        ["Assurance", probability(design.assurance)],
        ["Power, median", probability(power.median)],
        [f"Power, {band} interval", interval(power.interval, 3)],
        [
            f"Chance that power is {percent(findings.target)} or more",
            number(power.probability_of_target, 3),
        ],
        ["Plug-in power", probability(design.plug_in_power)],
        ["Standard error, median", number(error.median)],
        [f"Standard error, {band} interval", interval(error.interval)],
        ["Standard error, plug-in", number(error.plug_in)],
        ["Standard error, U-statistic", number(error.ustat)],
        *zip(
            ("Variance from readers", "Variance from readers x cases", "Variance from cases"),
            _parts(design),
            strict=True,
        ),
        ["Reads", f"{design.reads:,}"],
        ["Reads per reader", f"{design.reads_per_reader:,}"],
    ]
    blocks: list[Block] = [
        f"{_effect(result)} The variance components are {scenario.variability.description}.",
        Table(["", "Value"], rows, in_words(design.sizes, scenario.variability.sampling)),
    ]
    if scenario.variability.uncertain or scenario.effect_source != "fixed":
        blocks.append(figures(result)["power"])
    usual = "The plug-in design" if findings.plug_in.cases else "The nearest design"
    return Section(
        "The design" if findings.cap is None else f"{usual}, short of the target", blocks
    )


def _more_section(result: Sizing) -> Section:
    findings, priced = result.findings, result.request.costs is not None
    gains = [
        [
            f"Only {gain.source}",
            *map(
                probability,
                (findings.design.assurance, gain.half_more, gain.doubled, gain.unlimited),
            ),
            *[money(gain.cost_of_doubling)] * priced,
        ]
        for gain in findings.gains
    ]
    columns = ["Adding", "Now", "Half more", "Doubled", "Unlimited", *["Doubling costs"] * priced]
    blocks: list[Block] = [Table(columns, gains, "Assurance when one size grows")]
    if findings.trade_off:
        rows = [
            [str(row.readers), _cases(row.assurance), _cases(row.plug_in)]
            for row in findings.trade_off
        ]
        caption = (
            f"Cases needed for {percent(findings.target)} at this design's groups and mix, up to "
            f"{most_cases(result)}"
        )
        blocks += [
            Table(["Readers", "By assurance", "By plug-in power"], rows, caption, label_columns=0),
            figures(result)["assurance"],
        ]
    return Section("More readers or more cases", blocks)


def _frontier_section(result: Sizing) -> Section:
    frontier, sampling = result.findings.frontier, result.scenario.variability.sampling
    rows = [
        [*_resources(each, sampling), money(each.cost), probability(each.assurance)]
        for each in frontier
    ]
    return Section(
        "Cost against assurance",
        [
            Table(
                [*_RESOURCES, "Cost", "Assurance"], rows, "The cheapest design for each assurance"
            ),
            *_thin(frontier),
            figures(result)["frontier"],
        ],
    )


def _comparison_section(result: Sizing) -> Section:
    designs = [result.findings.design, *result.findings.comparison]
    sampling, priced = result.scenario.variability.sampling, result.request.costs is not None
    rows = [
        [
            *_resources(each, sampling),
            *[money(each.cost)] * priced,
            " / ".join(_parts(each)).replace("%", ""),
            number(each.efficiency, 2),
            probability(each.assurance),
        ]
        for each in designs
    ]
    columns = [*_RESOURCES, *["Cost"] * priced, "Variance, %", "Efficiency", "Assurance"]
    note = (
        "The variance is split into its parts from readers, readers x cases and cases. Efficiency "
        "is the first design's variance over this one's."
    )
    return Section("Other designs", [Table(columns, rows), note, *_thin(designs)])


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
    if result.scenario.variability.sampling.pooled:
        note = "R is the reader, and D here stands for any case that the endpoint counts."
    elif not result.scenario.variability.draws[..., 2].any():
        note += " Influence values carry ND and RND within the other case terms."
    columns = ["Component", "Plug-in", "U-statistic", "Median", f"{percent(SPREAD)} interval"]
    return Section(
        "Variance components of the difference", [Table(columns, rows), note], detail=True
    )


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
        f"{analysis} shows that {result.claim_text}. Power allows for that analysis "
        "estimating its own variance, and for the skewness of the estimate. Assurance is the mean "
        "of power over "
        f"{scenario.effect_draws.size:,} quasi-random draws of the variance components and the "
        "effect. Plug-in power is the noncentral t of the classical test at the estimated "
        "components, with negative ones set to zero.",
    ]
    if scenario.variability.uncertain:
        blocks.append(
            "Where the components are estimated by the summary model, the reader SDs have "
            f"half-Cauchy design priors. The scale is {reader} for the reader SD, and "
            f"{interaction} for the modality x reader SD. Case variances have a flat prior on the "
            "log of their mean squares, kept to where no component is negative."
        )
    if scenario.calibrations:
        blocks.append(
            "Power is calibrated on the configuration's own studies, simulated at or near the "
            "chosen design and analysed as planned. The figures for other designs take the "
            "correction of the simulated designs that are nearest in variance."
        )
    if (check := result.confirmation) is not None:
        blocks.append(
            f"The simulated studies came from {check.simulators}. The simulators' own components "
            f"give a computed assurance of {share(check.matched)}."
        )
    return Section("Methods", blocks, detail=True)


_RESOURCES = ("Design", "Readers", "Cases", "Reads", "Per reader")


def _resources(design: Assessment, sampling: Sampling) -> list[str]:
    sizes = design.sizes
    cases = f"{sizes.negatives:,}+{sizes.positives:,}" if sampling.has_truth else f"{sizes.cases:,}"
    counts = f"{design.reads:,}", f"{design.reads_per_reader:,}"
    return [kind(sizes) + " *" * bool(design.cautions), f"{sizes.readers:,}", cases, *counts]


def _thin(designs: Sequence[Assessment]) -> list[str]:
    thin = [f"{kind(each.sizes)}, {'; '.join(each.cautions)}" for each in designs if each.cautions]
    return [f"* Thin: {'. '.join(dict.fromkeys(thin))}."] if thin else []


def _effect(result: Sizing) -> str:
    scenario, (test, reference) = result.scenario, result.start.labels
    subject, sd = f"The effect, {test!r} - {reference!r},", scenario.effect_draws.std()
    if scenario.effect_source == "pilot":
        return (
            f"{subject} is the pilot's posterior, with mean {scenario.effect_draws.mean():.4f} and "
            f"SD {sd:.4f}; plug-in power takes the observed {scenario.effect:.4f}."
        )
    if scenario.effect_source == "prior":
        return f"{subject} has a normal prior with mean {scenario.effect:.4g} and SD {sd:.3g}."
    return f"{subject} is taken to be {scenario.effect:.4g}."


def _parts(design: Assessment) -> list[str]:
    parts = design.variance.reader, design.variance.reader_case, design.variance.case
    return [f"{part / (sum(parts) or 1):.0%}" for part in parts]


def _cases(answer: Answer) -> str:
    if answer.cases is not None:
        return f"{answer.cases:,}"
    return MISSING if math.isnan(answer.value) else f"out of reach ({short(answer.value)})"
