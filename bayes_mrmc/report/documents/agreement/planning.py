"""Simulated studies of agreement, and the size of one, in words, tables and figures."""

from functools import partial

import numpy as np

from bayes_mrmc.quantitative.trial import PAIRS
from bayes_mrmc.report.document import Block, Document, Figure, Section, Table, percent, significant
from bayes_mrmc.report.documents.study import provenance_section
from bayes_mrmc.report.plots.agreement import plot_precision
from bayes_mrmc.tasks.agreement.simulation import AgreementSimulation
from bayes_mrmc.tasks.agreement.sizing import AgreementSizing


def simulation_document(result: AgreementSimulation) -> Document:
    level, rows, rates = percent(result.trial.level), [], []
    for each in result.comparisons:
        variance, upper = each.variance_of_one_difference, each.upper_limit
        figures = variance.truth, variance.mean, upper.truth, upper.mean, upper.sd
        rows.append([each.title, *(significant(figure, 4) for figure in figures)])
        if each.posterior:
            limits = each.posterior["lower_limit"], each.posterior["upper_limit"]
            misses = (_rate(x.miss_rate, x.miss_rate_error) for x in limits)
            rates.append([each.title, *misses, significant(max(x.mean_width for x in limits) / 2)])
    columns = ["Comparison", "Variance", "Estimate", "Limit", "Estimate", "SD"]
    source = "exact" if result.truth.exact else f"from {PAIRS:,} simulated pairs"
    caption = (
        "The true variance of one difference and the true upper limit (the mean plus 1.96 SD), "
        f"each with its mean estimate, and the SD of the latter. True values are {source}."
    )
    classical = Section("Classical limits", [Table(columns, rows, caption)])
    columns = ["Comparison", "Lower limit", "Upper limit", "Half-width"]
    caption = (
        f"How often a {level} interval misses the 2.5% or 97.5% point of differences, and the "
        "mean half-width of the wider of the two."
    )
    posterior = Section("Posterior limits", [Table(columns, rates, caption)])
    sections = [classical, posterior, provenance_section(None, result.seed, result.device)]
    speed = format(result.studies_per_second, ",.3g" if rates else ",.0f")
    said = [
        f"Simulated {result.run.studies:,} studies from {result.name}: "
        f"{result.trial.plan.describe()}. The classical {level} interval of the mean difference "
        f"missed the truth in {_rate(*result.run.tally.missed.mean)} of them.",
        f"{speed} studies a second on {result.device}.",
    ]
    return Document("Simulated agreement studies", said, sections, warnings=result.warnings)


def sizing_document(result: AgreementSizing) -> Document:
    frame, curve = result.to_frame(), result.curve
    rows = [
        [f"{cases:,}", significant(width), f"{assurance:.2f}", "yes" if fitted else "no"]
        for cases, width, assurance, fitted in frame.itertuples(index=False)
    ]
    columns = ["Cases", "Median half-width", "Assurance", "Fitted"]
    blocks: list[Block] = [Table(columns, rows, label_columns=0)]
    if len(frame) > 1:
        cases = np.geomspace(frame["cases"].min(), frame["cases"].max(), 50)
        draw = partial(plot_precision, cases, curve.half_width(cases), result.precision)
        blocks.append(Figure(draw, "The half-width of a limit's interval."))
    blocks.append(
        f"From {result.source}. The half-width is that of the posterior's {percent(result.level)} "
        "interval for the less precise of the two overall limits. Assurance is the share of "
        f"{curve.half_widths.shape[1]:,} simulated and fitted studies in which it is no more than "
        f"wanted; its Monte Carlo error near the target is {result.assurance_error:.2f}. Sizes "
        "that were not fitted take the squared half-width as linear in 1 / cases."
    )
    provenance = provenance_section(None, result.seed, result.device)
    sections, said = [Section("Precision by size", blocks), provenance], _size_conclusion(result)
    return Document("Size of an agreement study", said, sections, result.alerts, result.warnings)


def _size_conclusion(result: AgreementSizing) -> list[str]:
    cases, plan = result.assurance.cases, result.plan.describe()
    aim = f"{result.title}, each limit to within ±{result.precision:g}."
    chance = f"the probability of that is {result.assurance.value:.2f}"
    if cases is None:
        floor = significant(np.quantile(result.curve.half_width(np.inf), result.target), 2)
        return [
            f"{aim} This is out of reach: with {plan}, {chance}.",
            f"However many the cases, these readers assure a half-width of about {floor} at best. "
            "More readers lower it.",
        ]
    said = [f"{aim} With {plan}, {chance}."]
    if cases == result.curve.cases[0]:
        said.append("That is the smallest size considered.")
    elif result.plug_in.cases not in (None, cases):
        said.append(f"{result.plug_in.cases:,} cases would give an even chance.")
    return said


def _rate(value: float, error: float) -> str:
    return f"{value:.1%} ± {error:.1%}" if np.isfinite(error) else f"{value:.0%}"
