"""An analysis of agreement in words, tables and figures."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from bayes_mrmc.errors import listing
from bayes_mrmc.quantitative import findings
from bayes_mrmc.quantitative.findings import Finding, LimitsAtLevel, PosteriorEstimate
from bayes_mrmc.quantitative.fit import QuantitativeFit
from bayes_mrmc.quantitative.pairs import KIND_TITLES, PairKind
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
from bayes_mrmc.report.documents.study import provenance_section, study_section
from bayes_mrmc.tasks.agreement.analysis import Agreement

MOST_IN_CONCLUSION, MOST_PLOTTED = 4, 30


def document(result: Agreement) -> Document:
    fit, study = result.fit, result.panel.study
    sizes = [np.ptp(each.anova.limits) / 2 for each in result.comparisons if each.anova]
    decimals = _decimals_for(float(np.median(sizes)) if sizes else float(study.score.std()))
    sections = [study_section(study), _algorithms(result, decimals)]
    sections += [_kind(result, kind, decimals) for kind in PairKind]
    sections += [_classical(result, decimals), _plots(result)]
    if fit is not None:
        sections += [_model(fit, findings.model_summary(fit, result.question)), _priors(fit)]
    sections += [_methods(fit), provenance_section(study, fit.seed if fit else None, result.device)]
    alerts = fit.alerts if fit else ()
    return Document("Agreement", _conclusion(result, decimals), sections, alerts, result.warnings)


def _conclusion(result: Agreement, decimals: int) -> list[str]:
    question, said, fit = result.question, [], result.fit
    scale = f", on the scale of {fit.scale.describe()}" if fit and fit.scale.bend else ""
    for each in result.algorithms:
        said.append(
            f"{each.algorithm} differs from a reader of {each.reference} by "
            f"{_with_interval(each.disagreement_ratio, 2)} times as much as two such readers do"
            f"{scale}. "
            f"The probability that this ratio is below {1 + question.margin:g} is "
            f"{probability(each.probability_within_margin)}."
        )
    answered = [each for each in result.comparisons if each.posterior or each.anova]
    kinds, usual = list(KIND_TITLES), (PairKind.WITHIN_READER, PairKind.BETWEEN_READERS)
    ranked = sorted(answered, key=lambda each: (kinds.index(each.kind), -each.pairs))
    chief = [each for each in ranked if _has_algorithm(result, each)]
    chief += [each for each in ranked if each.kind in usual]
    chief = (chief or ranked)[:MOST_IN_CONCLUSION]
    said += [_sentence(each, question.tolerance, decimals) for each in chief]
    if len(chief) < len(answered):
        said.append(f"The tables have the limits of {len(answered) - len(chief)} more.")
    if fit and fit.follows_level:
        said.append("The spread changes with the level, so judge a pair by the limits at its mean.")
    if drifting := [each for each in answered if each.posterior and each.posterior.drifts]:
        names = listing([*dict.fromkeys(x.modalities for x in drifting)], 4)
        said.append(f"The mean difference drifts with the level for {names}.")
    if lacking := len(result.comparisons) - len(answered):
        said.append(f"The data cannot give {lacking} of the {len(result.comparisons)} comparisons.")
    return said


def _sentence(finding: Finding, tolerance: float | None, decimals: int) -> str:
    def between(low: float, high: float) -> str:
        if finding.test == finding.reference:
            return f"within ±{number(high, decimals)}"
        return f"between {number(low, decimals)} and {number(high, decimals)}"

    start = f"{finding.title}. 95% of differences lie"
    if (posterior := finding.posterior) is None:
        assert finding.anova is not None
        return f"{start} {between(*finding.anova.limits)}."
    text = f"{start} {between(posterior.lower_limit.median, posterior.upper_limit.median)}"
    if len(posterior.by_level) > 1:
        low, high = (
            f"{between(each.lower_limit.median, each.upper_limit.median)} at level {each.level:g}"
            for each in (posterior.by_level[0], posterior.by_level[-1])
        )
        text += f" over all levels: {low}, and {high}"
    if tolerance is not None:
        chance = probability(posterior.probability_within_tolerance)
        text += f". The overall limits are within ±{tolerance:g} with probability {chance}"
    return f"{text}."


def _kind(result: Agreement, kind: str, decimals: int) -> Section:
    tolerance, written = result.question.tolerance, partial(_with_interval, decimals=decimals)
    caption = f"Posterior medians with {percent(result.question.level)} intervals."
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
                row[f"P(±{tolerance:g})"] = probability(place.probability_within_tolerance)
            limits.append(row)
        if posterior or each.anova:
            row = {"Modality": each.modalities, "Pairs": f"{each.pairs:,}"}
            if each.test != each.reference:
                row["Mean"] = written(posterior.mean_difference if posterior else None)
            row["ICC"] = _with_interval(posterior.intraclass_correlation if posterior else None, 2)
            row["Held"] = f"{posterior.held:.1%}" if posterior else MISSING
            row["Classical"] = interval(each.anova.limits if each.anova else None, decimals)
            summary.append(row)
    if any(low == high for low, high in bounds):
        caption += " One of no width marks the most that scores with that mean can differ."
    held = "Held: the share of the study's pairs within the posterior limits at their level."
    tables = Table.of(limits, caption, label_columns=2), Table.of(summary, held)
    notes = (f"{each.modalities}: {each.note}" for each in own if each.note)
    return Section(KIND_TITLES[kind], [*tables, *notes])


def _algorithms(result: Agreement, decimals: int) -> Section:
    bound, ratios, errors = f"P(ratio < {1 + result.question.margin:g})", [], []
    for each in result.algorithms:
        names = [each.algorithm, each.reference]
        chance = probability(each.probability_within_margin)
        ratio, slope = (_with_interval(value, 2) for value in (each.disagreement_ratio, each.slope))
        ratios.append([*names, ratio, chance, number(each.observed_ratio, 2), slope])
        posterior = (_with_interval(value, decimals) for value in (each.bias, each.error))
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
        "These describe one difference. The interval is iMRMC's normal one, and is too narrow with "
        "few readers or with clusters. The last two columns are plain averages over the pairs."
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


def _model(fit: QuantitativeFit, summary: dict[str, Any]) -> Section:
    written = partial(_with_interval, decimals=_decimals_for(fit.scale.disagreement))
    rows = [
        [label if not index else "", term.replace("_", " x "), written(sd)]
        for label, terms in summary["components"].items()
        for index, (term, sd) in enumerate(terms.items())
    ]
    if len(summary["slopes"]) > 1:
        rows += [[label, "slope", _with_interval(x, 2)] for label, x in summary["slopes"].items()]
    readers = [
        [x["modality"], x["reader"], f"{x['readings']:,}", written(x["bias"]), written(x["noise"])]
        for x in summary["readers"]
    ]
    scale = f"The model is of {fit.scale.describe()}"
    if fit.scale.bend:
        scale += f", stretched so that its units are the scores' own near {fit.scale.centre:.3g}"
    columns = ["Modality", "Reader", "Readings", "Bias", "Noise SD"]
    blocks: list[Block] = [
        f"{scale}. {fit.diagnostics.verdict}",
        Table(["Modality", "Term", "SD or slope"], rows, label_columns=2),
        Table(columns, readers, "Each reader's bias from the consensus, and noise.", 2),
    ]
    return Section("Random-effects model", blocks, detail=True)


def _priors(fit: QuantitativeFit) -> Section:
    caption = (
        f"D = {fit.scale.disagreement:.3g} is the SD among readings of one case, and "
        f"T = {fit.scale.total:.3g} that of all readings, both on the model's scale."
    )
    rows = list(fit.priors.describe().items())
    return Section("Priors", [Table(["Parameter", "Prior"], rows, caption, 2)], detail=True)


def _methods(fit: QuantitativeFit | None) -> Section:
    blocks = [
        "The classical limits are the mean plus and minus 1.96 SD of one difference. Its variance "
        "comes from an analysis of variance with random readers and cases (Wen and Gallas, "
        "Statistics in Biopharmaceutical Research 14:532, 2022)."
    ]
    if fit is not None:
        blocks.append(
            "The posterior limits are the 2.5% and 97.5% points of the differences for new readers "
            "and new cases, under a random-effects model with normal reader, case, cluster and "
            "interaction terms, a slope for each modality and a noise of each reader's own, "
            "sampled by Hamiltonian Monte Carlo. A level is the mean of the two scores. "
            "The overall limits mix levels as the study does. The intraclass correlation (ICC) is "
            "for absolute agreement of single readings, on the model's scale."
        )
    if fit is not None and fit.follows_level:
        blocks.append(
            f"The model's scale is {fit.scale.describe()}, chosen so that a case's spread does not "
            "trend with its mean. A spline in the level, with a Bayesian bootstrap for its "
            "uncertainty, takes up what dependence is left."
        )
    return Section("Methods", blocks, detail=True)


def _decimals_for(size: float) -> int:
    """The decimals that give three digits of a limit of this size."""
    return max(2 - math.floor(math.log10(size)), 0) if size > 0 else 3


def _with_interval(value: PosteriorEstimate | None, decimals: int) -> str:
    if value is None:
        return MISSING
    return f"{number(value.median, decimals)} {interval(value.interval, decimals)}"
