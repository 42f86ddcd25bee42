"""An analysis of agreement in words, tables and figures."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from bayes_mrmc.errors import listing
from bayes_mrmc.quantitative import findings
from bayes_mrmc.quantitative.findings import Finding, LimitsAtLevel
from bayes_mrmc.quantitative.pairs import KIND_TITLES, PairKind
from bayes_mrmc.quantitative.units import Units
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
from bayes_mrmc.report.documents.agreement.methods import (
    decimals_for,
    methods_section,
    model_sections,
    with_interval,
)
from bayes_mrmc.report.documents.study import provenance_section, study_section
from bayes_mrmc.tasks.agreement.analysis import Agreement

MOST_IN_CONCLUSION, MOST_PLOTTED = 4, 30
UNITS_CAPTIONS = {
    "ratio": " Limits are ratios of one score to the other, and the mean is the geometric one.",
    "percent": " Differences are in percent of the two scores' mean.",
}


def document(result: Agreement) -> Document:
    fit, study = result.fit, result.panel.study
    sizes = [np.ptp(each.anova.limits) / 2 for each in result.comparisons if each.anova]
    decimals = decimals_for(float(np.median(sizes)) if sizes else float(study.score.std()))
    sections = [study_section(study), _algorithms(result, decimals), _gains(result)]
    decimals_of_limits = {"ratio": 3, "percent": 1}.get(_units(result), decimals)
    sections += [_kind(result, kind, decimals_of_limits) for kind in PairKind]
    sections += [_classical(result, decimals), _plots(result)]
    if fit is not None:
        sections += model_sections(fit, findings.model_summary(fit, result.question))
    seed = fit.seed if fit else None
    sections += [methods_section(fit), provenance_section(study, seed, result.device)]
    said, alerts = _conclusion(result, decimals_of_limits), fit.alerts if fit else ()
    return Document("Agreement", said, sections, alerts, result.warnings)


def _units(result: Agreement) -> str:
    """Without a fit there are only the classical limits, which are in the scores' units."""
    return result.question.units if result.fit else Units.SCORES


def _conclusion(result: Agreement, decimals: int) -> list[str]:
    question, said, fit = result.question, [], result.fit
    scale = f", on the scale of {fit.scale.describe()}" if fit and fit.scale.bend else ""
    for each in result.algorithms:
        said.append(
            f"{each.algorithm} differs from a reader of {each.reference} by "
            f"{with_interval(each.disagreement_ratio, 2)} times as much as two such readers do"
            f"{scale}. "
            f"The probability that this ratio is below {1 + question.margin:g} is "
            f"{probability(each.probability_within_margin)}."
        )
    for gain in result.gains if len(result.gains) == 1 else ():
        said.append(
            f"Two readers differ by {with_interval(gain.disagreement_ratio, 2)} times as much in "
            f"{gain.test} as in {gain.reference}. The probability that they agree better in "
            f"{gain.test} is {probability(gain.probability_better)}."
        )
    answered = [each for each in result.comparisons if each.posterior or each.anova]
    kinds, usual = list(KIND_TITLES), (PairKind.WITHIN_READER, PairKind.BETWEEN_READERS)
    ranked = sorted(answered, key=lambda each: (kinds.index(each.kind), -each.pairs))
    chief = [each for each in ranked if _has_algorithm(result, each)]
    chief += [each for each in ranked if each.kind in usual]
    chief = (chief or ranked)[:MOST_IN_CONCLUSION]
    said += [_sentence(each, result, decimals) for each in chief]
    if len(chief) < len(answered):
        said.append(f"The tables have the limits of {len(answered) - len(chief)} more.")
    if fit and fit.follows_level:
        said.append("The spread changes with the level, so judge a pair by the limits at its mean.")
    if favourites := {x for each in answered if each.posterior for x in each.posterior.favourites}:
        said.append(
            f"Readers favour the scores {listing([f'{x:g}' for x in sorted(favourites)], 6)}, so "
            "the limits jump from level to level. They are narrow where both scores tend to be "
            "the same favourite, which does not show that readers are more precise there."
        )
    if drifting := [each for each in answered if each.posterior and each.posterior.drifts]:
        names = listing([*dict.fromkeys(x.modalities for x in drifting)], 4)
        said.append(f"The mean difference drifts with the level for {names}.")
    if lacking := len(result.comparisons) - len(answered):
        said.append(f"The data cannot give {lacking} of the {len(result.comparisons)} comparisons.")
    return said


def _sentence(finding: Finding, result: Agreement, decimals: int) -> str:
    question, ratio = result.question, _units(result) == Units.RATIO
    sign = "%" if _units(result) == Units.PERCENT else ""

    def between(low: float, high: float) -> str:
        if finding.test == finding.reference and not ratio:
            return f"within ±{number(high, decimals)}{sign}"
        return f"between {number(low, decimals)}{sign} and {number(high, decimals)}{sign}"

    start = f"{finding.title}. 95% of {'ratios' if ratio else 'differences'} lie"
    if (posterior := finding.posterior) is None:
        assert finding.anova is not None
        return f"{start} {between(*finding.anova.limits)}."
    text = f"{start} {between(posterior.lower_limit.median, posterior.upper_limit.median)}"
    if len(posterior.by_level) > 1 and (posterior.widens or posterior.drifts or question.at):
        low, high = (
            f"{between(each.lower_limit.median, each.upper_limit.median)} at level {each.level:g}"
            for each in (posterior.by_level[0], posterior.by_level[-1])
        )
        text += f" over all levels: {low}, and {high}"
    if question.tolerance is not None:
        chance = probability(posterior.probability_within_tolerance)
        text += f". The overall limits are within {_tolerance(result)} with probability {chance}"
    return f"{text}."


def _tolerance(result: Agreement) -> str:
    form = {"ratio": "a factor of {:g}", "percent": "±{:g}%"}.get(_units(result), "±{:g}")
    return form.format(result.question.tolerance)


def _kind(result: Agreement, kind: str, decimals: int) -> Section:
    tolerance, written = result.question.tolerance, partial(with_interval, decimals=decimals)
    caption = f"Posterior medians with {percent(result.question.level)} intervals."
    caption += UNITS_CAPTIONS.get(_units(result), "")
    own, limits, summary, bounds = [x for x in result.comparisons if x.kind == kind], [], [], []
    for each in own:
        posterior = each.posterior
        for place in (posterior, *posterior.by_level) if posterior else ():
            row = {"Modality": each.modalities, "Level": "all"}
            if isinstance(place, LimitsAtLevel):
                row = {"Level": f"{place.level:g}"}
                bounds += [place.lower_limit.interval, place.upper_limit.interval]
            row["Lower limit"] = written(place.lower_limit)
            row["Upper limit"] = written(place.upper_limit)
            if tolerance is not None:
                row[f"P({_tolerance(result)})"] = probability(place.probability_within_tolerance)
            limits.append(row)
        if posterior or each.anova:
            row = {"Modality": each.modalities, "Pairs": f"{each.pairs:,}"}
            if each.test != each.reference:
                row["Mean"] = written(posterior.mean_difference if posterior else None)
            row["ICC"] = with_interval(posterior.intraclass_correlation if posterior else None, 2)
            row["Held"] = f"{posterior.held:.1%}" if posterior else MISSING
            if _units(result) == Units.SCORES:
                row["Classical"] = interval(each.anova.limits if each.anova else None, decimals)
            summary.append(row)
    if any(low == high for low, high in bounds):
        caption += " One of no width means that rounding, ties or a floor leave one value."
    held = "Held: the share of the study's pairs within the posterior limits at their level."
    tables = Table.of(limits, caption, label_columns=2), Table.of(summary, held)
    notes = (f"{each.modalities}: {each.note}" for each in own if each.note)
    return Section(KIND_TITLES[kind], [*tables, *notes])


def _gains(result: Agreement) -> Section:
    rows = [
        {
            "Test": each.test,
            "Reference": each.reference,
            "Disagreement ratio": with_interval(each.disagreement_ratio, 2),
            "P(better)": probability(each.probability_better),
            "Difference in ICC": with_interval(each.intraclass_correlation_difference, 3),
        }
        for each in result.gains
    ]
    caption = (
        "The ratio is the RMS difference between two readers in the test, over that in the "
        "reference. A modality that only compresses the scores lowers it, but gains no ICC."
    )
    return Section("Gain in agreement", [Table.of(rows, caption, label_columns=2)])


def _algorithms(result: Agreement, decimals: int) -> Section:
    bound, ratios, errors = f"P(ratio < {1 + result.question.margin:g})", [], []
    for each in result.algorithms:
        names = [each.algorithm, each.reference]
        chance = probability(each.probability_within_margin)
        ratio, slope = (with_interval(value, 2) for value in (each.disagreement_ratio, each.slope))
        ratios.append([*names, ratio, chance, number(each.observed_ratio, 2), slope])
        posterior = (with_interval(value, decimals) for value in (each.bias, each.error))
        errors.append([*names, *posterior, number(each.error_against_panel, decimals)])
    columns = ["Algorithm", "Readers of", "Disagreement ratio", bound, "Observed", "Slope"]
    caption = (
        "The RMS difference between algorithm and reader, over that between two readers: on the "
        "model's scale, and as observed in the scores' own units. A slope below 1 means that the "
        "algorithm pulls scores towards the middle."
    )
    first = Table(columns, ratios, caption, label_columns=2)
    columns = ["Algorithm", "Readers of", "Bias", "RMS error", "Against this panel"]
    caption = (
        "Against the consensus of all possible readers. The last column is the RMS difference "
        "from this panel's mean score, which adds the panel's own error."
    )
    return Section("Algorithm against readers", [first, Table(columns, errors, caption, 2)])


def _classical(result: Agreement, decimals: int) -> Section:
    rows = [
        {
            "Comparison": each.title,
            "Mean": number(each.anova.mean_difference if each.anova else None, decimals),
            "Its interval": interval(
                getattr(each.anova, "mean_difference_interval", None), decimals
            ),
            "Variance": significant(each.anova.variance_of_one_difference if each.anova else None),
            "Mean square": significant(each.observed.mean_squared_difference),
            "Correlation": number(each.observed.correlation, 3),
        }
        for each in result.comparisons
        if each.observed
    ]
    caption = (
        "These describe one difference, in the scores' units. The interval is iMRMC's normal one, "
        "and is too narrow with few readers or with clusters. The last two columns are "
        "plain averages over the pairs."
    )
    return Section("Classical results", [Table.of(rows, caption)], detail=True)


def _plots(result: Agreement) -> Section:
    shown = [each for each in result.comparisons if each.posterior or each.anova]
    blocks: list[Block] = []
    for each in shown[:MOST_PLOTTED]:
        if each.kind == PairKind.BETWEEN_READERS or _has_algorithm(result, each):
            order = "Each pair is drawn both ways round. " if each.test == each.reference else ""
            caption = f"{each.title}. {order}A marker's area is its count."
            blocks.append(Figure(partial(_draw, result.plot_pairs, each), caption, (5.4, 4.4)))
        bands = f", with {percent(result.question.level)} bands" if each.posterior else ""
        caption = f"{each.title}. Limits of agreement{bands}."
        blocks.append(Figure(partial(_draw, result.plot_bland_altman, each), caption))
    if len(shown) > MOST_PLOTTED:
        blocks.append("Only the first comparisons are drawn. Name a reference to have fewer.")
    return Section("Plots", blocks, detail=True)


def _draw(plot: Callable[..., Any], finding: Finding, axes: Any) -> None:
    plot(finding.test, finding.reference, finding.kind, axes=axes)


def _has_algorithm(result: Agreement, finding: Finding) -> bool:
    labels = result.panel.study.modalities
    return any(labels[x] in (finding.test, finding.reference) for x in result.panel.algorithms)
