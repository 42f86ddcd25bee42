"""An analysis of agreement in words, tables and figures."""

import math
from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np

from bayes_mrmc.errors import listing
from bayes_mrmc.quantitative import findings
from bayes_mrmc.quantitative.findings import Finding, PosteriorEstimate
from bayes_mrmc.quantitative.pairs import BETWEEN_READERS, KIND_TITLES, KINDS, WITHIN_READER
from bayes_mrmc.quantitative.posterior import QuantitativeFit
from bayes_mrmc.report.document import (
    MISSING,
    Block,
    Document,
    Section,
    Table,
    interval,
    number,
    percent,
    probability,
    significant,
)
from bayes_mrmc.report.documents.agreement.figures import plots_section
from bayes_mrmc.report.documents.study import provenance_section, study_section
from bayes_mrmc.tasks.agreement import Agreement

MOST_IN_CONCLUSION = 4


def document(result: Agreement) -> Document:
    fit, study = result.fit, result.panel.study
    sizes = [np.ptp(each.anova.limits) / 2 for each in result.comparisons if each.anova]
    decimals = _decimals_for(float(np.median(sizes)) if sizes else float(study.score.std()))
    sections = [study_section(study)]
    if result.algorithms:
        sections.append(_algorithms(result, decimals))
    sections += [
        _kind(result, own, decimals)
        for kind in KINDS
        if (own := [each for each in result.comparisons if each.kind == kind])
    ]
    sections += [_classical(result, decimals), plots_section(result)]
    if fit is not None:
        sections += [_model(fit, result.question.level), _priors(fit)]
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
    machines = {result.panel.study.modalities[each] for each in result.panel.algorithms}

    def rank(each: Finding) -> tuple[bool, int, int]:
        return not machines & {each.test, each.reference}, KINDS.index(each.kind), -each.pairs

    ranked = sorted(answered, key=rank)
    chief = [x for x in ranked if not rank(x)[0] or x.kind in (WITHIN_READER, BETWEEN_READERS)]
    chief = (chief or ranked)[:MOST_IN_CONCLUSION]
    said += [_sentence(each, question.tolerance, decimals) for each in chief]
    if len(chief) < len(answered):
        said.append(f"The tables have the limits of {len(answered) - len(chief)} more.")
    if result.fit is not None and result.fit.follows_level:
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


def _kind(result: Agreement, own: Sequence[Finding], decimals: int) -> Section:
    tolerance, written = result.question.tolerance, partial(_with_interval, decimals=decimals)
    limits, summary, between = [], [], own[0].test != own[0].reference
    for each in own:
        name, posterior = each.modalities, each.posterior
        levels = [(f"{at.level:g}", at) for at in posterior.by_level] if posterior else []
        rows: list[tuple[str, Any]] = [("all", posterior), *levels] if posterior else []
        for level, place in rows:
            chance = [probability(place.probability_within_tolerance)] if tolerance else []
            ends = written(place.lower_limit), written(place.upper_limit)
            limits.append([name if place is posterior else "", level, *ends, *chance])
        if posterior or each.anova:
            mean = [written(posterior.mean_difference if posterior else None)] if between else []
            icc = _with_interval(posterior.intraclass_correlation if posterior else None, 2)
            held = f"{posterior.held:.1%}" if posterior else MISSING
            classical = interval(each.anova.limits if each.anova else None, decimals)
            summary.append([name, f"{each.pairs:,}", *mean, icc, held, classical])
    blocks: list[Block] = []
    if limits:
        columns = ["Modality", "Level", "Lower limit", "Upper limit"]
        columns += [f"P(±{tolerance:g})"] if tolerance is not None else []
        caption = f"Posterior medians with {percent(result.question.level)} intervals."
        places = [place for each in own if each.posterior for place in each.posterior.by_level]
        bounds = [x.interval for place in places for x in (place.lower_limit, place.upper_limit)]
        if any(low == high for low, high in bounds):
            caption += " One of no width marks the most that scores with that mean can differ."
        blocks.append(Table(columns, limits, caption, label_columns=2))
    if summary:
        columns = ["Modality", "Pairs", *(["Mean"] if between else []), "ICC", "Held", "Classical"]
        caption = "Held: the share of the study's pairs within the posterior limits at their level."
        blocks.append(Table(columns, summary, caption))
    blocks += [f"{each.modalities}: {each.note}" for each in own if each.note]
    return Section(KIND_TITLES[own[0].kind], blocks)


def _algorithms(result: Agreement, decimals: int) -> Section:
    bound = f"P(ratio < {1 + result.question.margin:g})"
    ratios, errors = [], []
    for each in result.algorithms:
        names = [each.algorithm, each.reference]
        chance = probability(each.probability_within_margin)
        ratio, slope = (_with_interval(value, 2) for value in (each.disagreement_ratio, each.slope))
        ratios.append([*names, ratio, chance, number(each.observed_ratio, 2), slope])
        posterior = (_with_interval(value, decimals) for value in (each.bias, each.error))
        errors.append([*names, *posterior, number(each.error_against_panel, decimals)])
    return Section(
        "Algorithm against readers",
        [
            Table(
                ["Algorithm", "Readers of", "Disagreement ratio", bound, "Observed", "Slope"],
                ratios,
                "The RMS difference between algorithm and reader, over that between two readers: "
                "on the model's scale, and as observed in the scores' own units. "
                "A slope below 1 means that the algorithm pulls scores towards the middle.",
                label_columns=2,
            ),
            Table(
                ["Algorithm", "Readers of", "Bias", "RMS error", "Against this panel"],
                errors,
                "Against the consensus of all possible readers. The last column is the RMS "
                "difference from this panel's mean score, which adds the panel's own error.",
                label_columns=2,
            ),
        ],
    )


def _classical(result: Agreement, decimals: int) -> Section:
    rows = [
        [
            each.title,
            number(each.anova.mean_difference if each.anova else None, decimals),
            interval(each.anova.mean_difference_interval if each.anova else None, decimals),
            significant(each.anova.variance_of_one_difference if each.anova else None),
            significant(each.observed.mean_squared_difference),
            number(each.observed.correlation, 3),
        ]
        for each in result.comparisons
        if each.observed
    ]
    columns = ["Comparison", "Mean", "Its interval", "Variance", "Mean square", "Correlation"]
    caption = (
        "Of one difference. The interval is iMRMC's, by the normal distribution, and is too narrow "
        "with few readers or with clusters. The last two columns are plain averages over the pairs."
    )
    return Section("Classical results", [Table(columns, rows, caption)], detail=True)


def _model(fit: QuantitativeFit, level: float) -> Section:
    written = partial(_with_interval, decimals=_decimals_for(fit.scale.disagreement))
    by_modality = findings.components(fit, level)
    rows = [
        [label if not index else "", term.replace("_", " x "), written(sd)]
        for label, terms in by_modality.items()
        for index, (term, sd) in enumerate(terms.items())
    ]
    if len(by_modality) > 1:
        rows += [[k, "slope", _with_interval(x, 2)] for k, x in findings.slopes(fit, level).items()]
    readers = [
        [each.modality, each.reader, f"{each.readings:,}", written(each.bias), written(each.noise)]
        for each in findings.reader_effects(fit, level)
    ]
    scale = f"The model is of {fit.scale.describe()}"
    if fit.scale.bend:
        scale += f", stretched so that its units are the scores' own near {fit.scale.centre:.3g}"
    return Section(
        "Random-effects model",
        [
            f"{scale}. {fit.diagnostics.verdict}",
            Table(["Modality", "Term", "SD or slope"], rows, label_columns=2),
            Table(
                ["Modality", "Reader", "Readings", "Bias", "Noise SD"],
                readers,
                "Each reader's bias from the consensus, and noise.",
                label_columns=2,
            ),
        ],
        detail=True,
    )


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
