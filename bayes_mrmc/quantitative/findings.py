"""What `agreement` reports. These classes are the blocks of its JSON."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from bayes_mrmc.errors import InputError, require_choice, require_positive, require_probability
from bayes_mrmc.quantitative.anova import combine, group_mean
from bayes_mrmc.quantitative.classical import ClassicalLimits, classical_limits
from bayes_mrmc.quantitative.fit import QuantitativeFit
from bayes_mrmc.quantitative.limits import LimitDraws
from bayes_mrmc.quantitative.moments import gain_draws
from bayes_mrmc.quantitative.pairs import Comparison, LabelledComparison, Observed, PairKind, Pairs
from bayes_mrmc.quantitative.parameters import Each
from bayes_mrmc.quantitative.released import ReleasedLimits
from bayes_mrmc.quantitative.units import Units
from bayes_mrmc.spelling import option

CHECKED_PAIRS = 50_000


@dataclass(frozen=True)
class PosteriorEstimate:
    mean: float
    median: float
    interval: tuple[float, float]


@dataclass(frozen=True)
class AgreementQuestion:
    """What the user asks of a fit."""

    reference: str | None = None
    level: float = 0.95
    """The probability of each interval. The limits themselves always hold 95% of differences."""
    tolerance: float | None = None
    margin: float = 0.0
    at: tuple[float, ...] = ()
    units: str = Units.SCORES

    def __post_init__(self) -> None:
        require_probability("level", self.level)
        require_choice("units", self.units, list(map(str, Units)))
        if self.tolerance is not None:
            require_positive("tolerance", self.tolerance)
            if self.units == Units.RATIO and self.tolerance <= 1:
                raise InputError(
                    f"With {option('units', 'ratio')} the tolerance is a factor above 1, such as "
                    f"1.25 for ratios from 0.8 to 1.25; got {self.tolerance:g}."
                )
        if not 0 <= self.margin < np.inf:
            raise InputError(f"margin must be zero or more, such as 0.1; got {self.margin}.")

    def estimate(self, draws: Each) -> PosteriorEstimate:
        low, median, high = np.quantile(draws, [(1 - self.level) / 2, 0.5, (1 + self.level) / 2])
        return PosteriorEstimate(float(draws.mean()), float(median), (float(low), float(high)))

    def limits(self, low: Each, high: Each) -> tuple[PosteriorEstimate, PosteriorEstimate, Any]:
        """Both limits, and the probability that they lie within the tolerance, if there is one."""
        widest = np.maximum(1 / low if self.units == Units.RATIO else -low, high)
        within = self.tolerance and float(np.mean(widest <= self.tolerance))
        return self.estimate(low), self.estimate(high), within


@dataclass(frozen=True)
class LimitsAtLevel:
    level: float
    """The mean of the two scores."""
    lower_limit: PosteriorEstimate
    upper_limit: PosteriorEstimate
    probability_within_tolerance: float | None


@dataclass(frozen=True)
class PosteriorLimits:
    """The limits in the units asked for. Those outside `by_level` hold for all levels together."""

    mean_difference: PosteriorEstimate
    lower_limit: PosteriorEstimate
    upper_limit: PosteriorEstimate
    probability_within_tolerance: float | None
    intraclass_correlation: PosteriorEstimate
    by_level: tuple[LimitsAtLevel, ...]
    drifts: bool
    """Whether the centre of the limits moves with the level."""
    widens: bool
    """Whether their distance does. Both flags only describe: no figure depends on them."""
    favourites: tuple[float, ...]
    """The scores that readers credibly favour. They make the limits jump from level to level."""
    held: float
    """The share of the study's pairs that lie within the limits at their level."""
    held_by_third: tuple[float, ...]
    """The same share in the lowest, middle and highest third of the levels."""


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
class AgreementGain:
    """How much better two readers agree in the test modality than in the reference."""

    test: str
    reference: str
    disagreement_ratio: PosteriorEstimate
    """The RMS difference between two readers in the test, over that in the reference."""
    probability_better: float
    """The probability that the ratio is below 1."""
    intraclass_correlation_difference: PosteriorEstimate


def find(pairs: Pairs, fit: QuantitativeFit | None, question: AgreementQuestion) -> Finding:
    released = fit is not None and fit.limits is None
    study, classical = pairs.panel.study, classical_limits(pairs, question.level, as_imrmc=released)
    return Finding(
        *pairs.comparison.labelled(study.modalities),
        pairs.count,
        pairs.involved(study.reader),
        pairs.involved(study.case),
        pairs.observed() if pairs.count else None,
        None if isinstance(classical, str) else classical,
        _posterior(fit, pairs, question) if fit and not pairs.shortfall else None,
        classical if isinstance(classical, str) else None,
    )


def limits_by_level(
    differences: LimitDraws | ReleasedLimits, levels: tuple[float, ...], question: AgreementQuestion
) -> tuple[LimitsAtLevel, ...]:
    possible = differences.lattice.nearest_level(np.array(levels, float))
    by_level = zip(possible.tolist(), differences.limits_at(possible).T, strict=True)
    return tuple(LimitsAtLevel(x, *question.limits(at[:, 0], at[:, 2])) for x, at in by_level)


def gains(fit: QuantitativeFit, question: AgreementQuestion) -> list[AgreementGain]:
    """One for each pair of modalities whose readers can be compared, and ever differ."""
    panel, units, found = fit.whole, Units(question.units), []
    for kind, *sides in panel.comparisons(question.reference):
        if kind != PairKind.WITHIN_READER:
            continue
        test, reference = (Pairs(panel, Comparison(PairKind.BETWEEN_READERS, x, x)) for x in sides)
        if test.shortfall or reference.shortfall:
            continue
        if np.ptp(panel.study.score[reference.listed(CHECKED_PAIRS)], axis=0).any():
            ratio, icc = gain_draws(test, reference, units, fit.priors.reader_noise_scale, fit.seed)
            figures = question.estimate(ratio), float(np.mean(ratio < 1)), question.estimate(icc)
            found.append(AgreementGain(*(panel.study.modalities[x] for x in sides), *figures))
    return found


def against_readers(fit: QuantitativeFit, question: AgreementQuestion) -> list[AgainstReaders]:
    panel, study, found = fit.panel, fit.panel.study, []
    for kind, *sides in panel.comparisons(question.reference):
        algorithm, modality = sides if panel.human[sides[1]] else sides[::-1]
        if kind != PairKind.BETWEEN_BOTH or panel.human[algorithm]:
            continue
        # Without pairs of readers, only the prior could tell their noise from the algorithm's.
        among = Pairs(panel, Comparison(PairKind.BETWEEN_READERS, modality, modality))
        against = Pairs(panel, Comparison(kind, algorithm, modality))
        if among.shortfall or against.shortfall:
            continue
        ratio = fit.disagreement_ratio(algorithm, modality)
        bias, squared = fit.against_consensus(algorithm, modality).moments()
        squares = [each.observed().mean_squared_difference for each in (against, among)]
        own, read = against.rows[0][against.partners[0] > 0], against.rows[1]
        gaps = study.score[own] - group_mean(study.score[read], study.case[read])[study.case[own]]
        found.append(
            AgainstReaders(
                *against.comparison.labelled(study.modalities)[1:],
                question.estimate(ratio),
                float(np.mean(ratio < 1 + question.margin)),
                float(np.sqrt(squares[0] / squares[1])) if squares[1] else None,
                question.estimate(bias),
                question.estimate(np.sqrt(squared)),
                question.estimate(fit.slope_on_consensus(algorithm, modality)),
                float(np.sqrt(np.mean(gaps**2))),
            )
        )
    return found


def model_summary(fit: QuantitativeFit, question: AgreementQuestion) -> dict[str, Any]:
    """On the model's scale, the SD of each term that the design has, and each reader's figures."""
    study, human, draws, estimate = fit.panel.study, fit.panel.human, fit.draws, question.estimate
    terms = {name[3:]: sd for name, sd in draws._asdict().items() if name.startswith("sd_")}
    terms |= {name: terms[name][:, None] * abs(draws.slope) for name in ("cluster", "case")}
    terms["noise"] = np.sqrt(draws.noise_variance(human))
    components = {label: {} for label in study.modalities}
    for modality, label in enumerate(study.modalities):
        for name, sd in terms.items():
            own = sd[:, modality] if sd.ndim > 1 else sd
            if own.any() and (human[modality] or "reader" not in name):
                components[label][name] = estimate(own)
    counts = np.bincount(combine(study.modality, study.reader)).tolist()
    readers = [
        {"reader": study.readers[reader], "modality": study.modalities[modality], "readings": count}
        | {"bias": estimate(bias), "noise": estimate(noise)}
        for (modality, reader), count, bias, noise in zip(
            fit.cells, counts, draws.reader_bias.T, draws.reader_noise.T, strict=True
        )
        if human[modality]
    ]
    return {
        "scale": fit.scale.describe(),
        "centre": fit.scale.centre,
        "bend": fit.scale.bend,
        "follows_level": fit.follows_level,
        "slopes": dict(zip(study.modalities, map(estimate, draws.slope.T), strict=True)),
        "components": components,
        "readers": readers,
        "copies_left_out": int(np.sum(~fit.modelled)),
        "priors": fit.priors,
        "converged": fit.diagnostics.converged,
        "rhat": fit.diagnostics.worst_rhat,
        "ess": fit.diagnostics.worst_ess,
        "divergences": fit.diagnostics.divergences,
        "seed": fit.seed,
    }


def _posterior(fit: QuantitativeFit, pairs: Pairs, question: AgreementQuestion) -> PosteriorLimits:
    differences = fit.differences(pairs.comparison)
    levels = question.at or differences.typical_levels
    scores = pairs.panel.study.score[pairs.listed(CHECKED_PAIRS)]
    held, means = differences.holds(scores), scores.mean(axis=0)
    third = np.searchsorted(np.quantile(means, [1 / 3, 2 / 3]), means)
    favourites = differences.rounded.favourites() if differences.rounded else np.empty(0)
    return PosteriorLimits(
        question.estimate(differences.mean_difference()),
        *question.limits(*differences.limits()),
        question.estimate(differences.intraclass_correlation),
        limits_by_level(differences, levels, question),
        differences.drifts,
        differences.widens,
        tuple(np.intersect1d(favourites, scores.round(9)).tolist()),
        float(held.mean()),
        tuple(group_mean(held.astype(float), combine(third)).tolist()),
    )
