"""What `agreement` reports. These classes are the blocks of its JSON."""

from dataclasses import dataclass

import numpy as np
from jaxtyping import Bool, Float

from bayes_mrmc.errors import InputError, require_positive, require_probability
from bayes_mrmc.quantitative.anova import combine, group_mean
from bayes_mrmc.quantitative.classical import ClassicalLimits, classical_limits
from bayes_mrmc.quantitative.differences import Differences
from bayes_mrmc.quantitative.pairs import (
    BETWEEN_BOTH,
    BETWEEN_READERS,
    Comparison,
    LabelledComparison,
    Pairs,
    Panel,
)
from bayes_mrmc.quantitative.parameters import Each
from bayes_mrmc.quantitative.posterior import QuantitativeFit

CHECKED_PAIRS, CHECKED_LEVELS = 50_000, 100


@dataclass(frozen=True)
class AgreementQuestion:
    """What the user asks of a fit."""

    reference: str | None = None
    level: float = 0.95
    """The probability of each interval. The limits themselves always hold 95% of differences."""
    tolerance: float | None = None
    margin: float = 0.0
    at: tuple[float, ...] = ()

    def __post_init__(self) -> None:
        require_probability("level", self.level)
        if self.tolerance is not None:
            require_positive("tolerance", self.tolerance)
        if not 0 <= self.margin < np.inf:
            raise InputError(f"margin must be zero or more, such as 0.1; got {self.margin}.")


@dataclass(frozen=True)
class PosteriorEstimate:
    mean: float
    median: float
    interval: tuple[float, float]


@dataclass(frozen=True)
class LimitsAtLevel:
    level: float
    """The mean of the two scores."""
    lower_limit: PosteriorEstimate
    upper_limit: PosteriorEstimate
    probability_within_tolerance: float | None


@dataclass(frozen=True)
class PosteriorLimits:
    """The limits in the user's units. Those outside `by_level` hold for all levels together."""

    mean_difference: PosteriorEstimate
    lower_limit: PosteriorEstimate
    upper_limit: PosteriorEstimate
    probability_within_tolerance: float | None
    intraclass_correlation: PosteriorEstimate
    by_level: tuple[LimitsAtLevel, ...]
    drifts: bool
    """Whether the centre of the limits moves with the level, on the model's scale."""
    held: float
    """The share of the study's pairs that lie within the median limits at their level."""
    held_by_third: tuple[float, ...]
    """The same share in the lowest, middle and highest third of the levels."""


@dataclass(frozen=True)
class Observed:
    """Plain averages over the study's pairs."""

    mean_difference: float
    mean_squared_difference: float
    correlation: float | None


@dataclass(frozen=True)
class Finding(LabelledComparison):
    pairs: int
    readers: int
    cases: int
    observed: Observed | None
    anova: ClassicalLimits | None
    posterior: PosteriorLimits | None
    note: str | None
    """Why a block is missing."""


@dataclass(frozen=True)
class AgainstReaders:
    """An algorithm set against the readers of one modality."""

    algorithm: str
    reference: str
    disagreement_ratio: PosteriorEstimate
    """The RMS difference between algorithm and reader, over that between two readers, on the
    model's scale."""
    probability_within_margin: float
    """The probability that the ratio is below 1 + margin."""
    observed_ratio: float | None
    """The ratio over the study's own pairs, in the scores' units, where high scores weigh more."""
    bias: PosteriorEstimate
    error: PosteriorEstimate
    """The mean and the RMS of the algorithm's difference from the noise-free consensus."""
    slope: PosteriorEstimate
    """The slope of its regression on that consensus, on the model's scale."""
    error_against_panel: float
    """The RMS difference from the panel's mean score, which carries the panel's own error."""


@dataclass(frozen=True)
class ReaderEffect:
    """One reader's bias and noise in one modality, on the model's scale."""

    reader: str
    modality: str
    readings: int
    bias: PosteriorEstimate
    noise: PosteriorEstimate


def estimate(draws: Each, level: float) -> PosteriorEstimate:
    low, median, high = np.quantile(draws, [(1 - level) / 2, 0.5, (1 + level) / 2]).tolist()
    return PosteriorEstimate(float(draws.mean()), median, (low, high))


def find(
    panel: Panel, fit: QuantitativeFit | None, comparison: Comparison, question: AgreementQuestion
) -> Finding:
    study, pairs = panel.study, Pairs(panel, comparison)
    classical = classical_limits(panel, comparison, question.level)
    return Finding(
        *comparison.labelled(study.modalities),
        pairs.count,
        pairs.involved(study.reader),
        pairs.involved(study.case),
        Observed(*pairs.moments()) if pairs.count else None,
        None if isinstance(classical, str) else classical,
        _posterior(fit, pairs, question) if fit and not pairs.shortfall() else None,
        classical if isinstance(classical, str) else None,
    )


def held_pairs(
    differences: Differences, scores: Float[np.ndarray, "2 pair"]
) -> Bool[np.ndarray, " pair"]:
    """Whether each pair of test and reference scores lies within the median limits at its mean."""
    level, gap = scores.mean(axis=0), scores[0] - scores[1]
    grid = np.unique(level)
    if len(grid) > CHECKED_LEVELS:
        grid = np.unique(np.quantile(level, np.linspace(0, 1, CHECKED_LEVELS), method="nearest"))
    lower, _, upper = np.median(differences.limits_at(grid), axis=1)
    slack = 1e-9 * np.abs(scores).max()
    return (gap >= np.interp(level, grid, lower) - slack) & (
        gap <= np.interp(level, grid, upper) + slack
    )


def limits_by_level(
    differences: Differences, levels: tuple[float, ...], question: AgreementQuestion
) -> tuple[LimitsAtLevel, ...]:
    lower, _, upper = differences.limits_at(np.array(levels, float))
    return tuple(
        LimitsAtLevel(
            level,
            estimate(low, question.level),
            estimate(high, question.level),
            _within(low, high, question.tolerance),
        )
        for level, low, high in zip(levels, lower.T, upper.T, strict=True)
    )


def require_within_scores(levels: tuple[float, ...], panel: Panel) -> None:
    low, high = panel.study.score.min(), panel.study.score.max()
    for level in levels:
        if not low <= level <= high:
            raise InputError(
                f"The study's scores run from {low:g} to {high:g}, so it cannot give limits at a "
                f"level of {level:g}."
            )


def against_readers(
    fit: QuantitativeFit, question: AgreementQuestion
) -> tuple[AgainstReaders, ...]:
    panel, level, found = fit.panel, question.level, []
    for kind, *sides in panel.comparisons(question.reference):
        algorithm, modality = sides if panel.human[sides[1]] else sides[::-1]
        if kind != BETWEEN_BOTH or panel.human[algorithm]:
            continue
        # Without pairs of readers, only the prior could tell their noise from the algorithm's.
        among = Pairs(panel, Comparison(BETWEEN_READERS, modality, modality))
        against = Pairs(panel, Comparison(kind, algorithm, modality))
        if among.shortfall() or against.shortfall():
            continue
        ratio = fit.disagreement_ratio(algorithm, modality)
        bias, squared = fit.against_consensus(algorithm, modality).moments()
        found.append(
            AgainstReaders(
                panel.study.modalities[algorithm],
                panel.study.modalities[modality],
                estimate(ratio, level),
                float(np.mean(ratio < 1 + question.margin)),
                _observed_ratio(against, among),
                estimate(bias, level),
                estimate(np.sqrt(squared), level),
                estimate(fit.slope_on_consensus(algorithm, modality), level),
                _error_against_panel(panel, algorithm, modality),
            )
        )
    return tuple(found)


def reader_effects(fit: QuantitativeFit, level: float) -> tuple[ReaderEffect, ...]:
    study, draws = fit.panel.study, fit.draws
    counts = np.bincount(combine(study.modality, study.reader))
    return tuple(
        ReaderEffect(
            study.readers[reader],
            study.modalities[modality],
            int(counts[cell]),
            estimate(draws.reader_bias[:, cell], level),
            estimate(draws.reader_noise[:, cell], level),
        )
        for cell, (modality, reader) in enumerate(fit.cells.T)
        if fit.panel.human[modality]
    )


def components(fit: QuantitativeFit, level: float) -> dict[str, dict[str, PosteriorEstimate]]:
    """For each modality, the SD of each term that the design has, on the model's scale."""
    terms = {name[3:]: sd for name, sd in fit.draws._asdict().items() if name.startswith("sd_")}
    terms |= {name: terms[name][:, None] * abs(fit.draws.slope) for name in ("cluster", "case")}
    terms["noise"] = np.sqrt(fit.draws.noise_variance(fit.panel.human))
    return {
        label: {
            name: estimate(own, level)
            for name, draws in terms.items()
            if (own := draws[:, modality] if draws.ndim > 1 else draws).any()
            and (fit.panel.human[modality] or "reader" not in name)
        }
        for modality, label in enumerate(fit.panel.study.modalities)
    }


def slopes(fit: QuantitativeFit, level: float) -> dict[str, PosteriorEstimate]:
    labels = fit.panel.study.modalities
    return {label: estimate(x, level) for label, x in zip(labels, fit.draws.slope.T, strict=True)}


def _posterior(fit: QuantitativeFit, pairs: Pairs, question: AgreementQuestion) -> PosteriorLimits:
    differences, level = fit.differences(pairs.comparison), question.level
    lower, upper = differences.limits()
    levels = question.at or (_typical_levels(fit) if differences.follow_level else ())
    scores = fit.panel.study.score[pairs.listed(CHECKED_PAIRS)]
    held, means = held_pairs(differences, scores), scores.mean(axis=0)
    third = np.searchsorted(np.quantile(means, [1 / 3, 2 / 3]), means)
    return PosteriorLimits(
        estimate(differences.moments()[0], level),
        estimate(lower, level),
        estimate(upper, level),
        _within(lower, upper, question.tolerance),
        estimate(fit.draws.intraclass_correlation(pairs.comparison, fit.panel.human), level),
        limits_by_level(differences, levels, question),
        differences.drifts,
        float(held.mean()),
        tuple(float(held[third == each].mean()) for each in np.unique(third)),
    )


def _typical_levels(fit: QuantitativeFit) -> tuple[float, ...]:
    """The 10%, 50% and 90% points of the pairs' means, to two digits of their spacing."""
    profile = fit.profile
    passed = (np.cumsum(profile.shares) - profile.shares / 2) / profile.shares.sum()
    levels = fit.scale.backward(np.interp([0.1, 0.5, 0.9], passed, profile.levels))
    step = np.diff(levels).min()
    decimals = int(-np.floor(np.log10(step / 2))) if step > 0 else 6
    score = fit.panel.study.score
    return tuple(np.unique(np.clip(levels.round(decimals), score.min(), score.max())).tolist())


def _within(lower: Each, upper: Each, tolerance: float | None) -> float | None:
    return None if tolerance is None else float(np.mean(np.maximum(-lower, upper) <= tolerance))


def _observed_ratio(against: Pairs, among: Pairs) -> float | None:
    squares = against.moments()[1], among.moments()[1]
    return float(np.sqrt(squares[0] / squares[1])) if squares[1] else None


def _error_against_panel(panel: Panel, algorithm: int, modality: int) -> float:
    study = panel.study
    read = study.modality == modality
    own = (study.modality == algorithm) & np.isin(study.case, study.case[read])
    mean = group_mean(study.score[read], study.case[read])
    return float(np.sqrt(np.mean((study.score[own] - mean[study.case[own]]) ** 2)))
