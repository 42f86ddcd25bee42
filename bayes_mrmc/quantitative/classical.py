"""Classical limits of agreement that count reader and case variability.

The estimand is the mean and variance of one difference, on a new case by new readers; the limits
are the mean plus and minus 1.96 SD (Wen and Gallas, Statistics in Biopharmaceutical Research
14:532, 2022). As in iMRMC, cases count as independent and negative components stay as they are.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from scipy import special

from bayes_mrmc.quantitative.anova import Anova, AnovaRow, combine, group_mean, three_way, two_way
from bayes_mrmc.quantitative.pairs import (
    BETWEEN_READERS,
    REPEATED,
    WITHIN_READER,
    Comparison,
    Pairs,
    Panel,
)


@dataclass(frozen=True)
class ClassicalLimits:
    mean_difference: float
    """It is zero by symmetry within a modality."""
    variance_of_one_difference: float
    limits: tuple[float, float]
    variance_of_mean_difference: float | None
    mean_difference_interval: tuple[float, float] | None
    """It is a normal interval, and None within a modality or without a positive variance."""
    table: dict[str, AnovaRow] | None
    """It is None where several rounds of reading are pooled."""
    by_replicate: tuple["ClassicalLimits | None", ...] = ()


class _Moments(NamedTuple):
    mean: float
    variance: float | None
    variance_of_mean: float | None
    anova: Anova
    size: int


def classical_limits(
    panel: Panel, comparison: Comparison, level: float = 0.95, content: float = 0.95
) -> ClassicalLimits | str:
    """The limits that hold `content` of the differences, or a sentence on why there are none.

    With replicates, each round of reading is analysed alone and the variances are averaged.
    """
    shortfall = Pairs(panel, comparison).shortfall()
    if shortfall:
        return shortfall
    repeat = panel.repeat
    own = np.isin(panel.study.modality, comparison[1:])
    count = int(repeat[own].max()) + (comparison.kind != REPEATED)
    rounds = [_estimate_round(panel, comparison, own, each) for each in range(count)]
    usable = [each for each in rounds if each is not None and each.variance is not None]
    if not usable:
        return (
            "The analysis of variance cannot give this comparison: readers overlap too little to "
            "tell their variance from that of the cases."
        )
    pooled = usable[0]
    if len(usable) > 1:
        variance = np.average([e.variance or 0 for e in usable], weights=[e.size for e in usable])
        if comparison.test != comparison.reference:
            pooled = _estimate(_averaged(panel, own), comparison) or pooled
        pooled = pooled._replace(variance=float(variance))
    limits = _limits(pooled, level, content)
    # Differences that do not vary leave only the scores' rounding error.
    if limits is None or np.ptp(limits.limits) < 1e-9 * np.abs(panel.study.score).max():
        return (
            "The analysis of variance gives no limits: its estimate of the variance of one "
            "difference is not positive, as happens when the differences hardly vary."
        )
    if count == 1:
        return limits
    by_replicate = tuple(_limits(each, level, content) for each in rounds)
    return replace(limits, table=None, by_replicate=by_replicate)


def multiplier(content: float) -> float:
    """The normal deviate that bounds this central share: 1.96 for 95%."""
    return float(special.ndtri((1 + content) / 2))


def _limits(estimate: _Moments | None, level: float, content: float) -> ClassicalLimits | None:
    if estimate is None or estimate.variance is None:
        return None
    mean, variance, of_mean = estimate.mean, estimate.variance, estimate.variance_of_mean
    if variance <= 0:
        return None

    def around(spread: float, share: float) -> tuple[float, float]:
        return mean - multiplier(share) * spread**0.5, mean + multiplier(share) * spread**0.5

    interval = around(of_mean, level) if of_mean is not None and of_mean > 0 else None
    return ClassicalLimits(
        mean, variance, around(variance, content), of_mean, interval, estimate.anova.table()
    )


def _estimate_round(
    panel: Panel, comparison: Comparison, own: np.ndarray, number: int
) -> _Moments | None:
    """Repeatability sets each round against the next, as though they were two modalities."""
    study, repeat = panel.study, panel.repeat
    if comparison.kind == REPEATED:
        study = replace(study, modality=repeat - number)
        rounds = _rows(Panel(study), own & np.isin(repeat, (number, number + 1)))
        estimate = _estimate(rounds, Comparison(WITHIN_READER, 1, 0))
        if estimate and not panel.human[comparison.test]:  # an algorithm has no reader variance
            estimate = estimate._replace(variance=estimate.anova.variance({"case": 1, "error": 1}))
        return estimate and estimate._replace(mean=0.0, variance_of_mean=None)
    # An algorithm that ran once stands in every round.
    once = [each for each in panel.algorithms if not repeat[study.modality == each].any()]
    keep = own & ((repeat == number) | np.isin(study.modality, once))
    return _estimate(_rows(panel, keep), comparison)


def _rows(panel: Panel, keep: np.ndarray) -> Panel:
    """Unlike `Study.subset`, this keeps every code."""
    columns = {x: getattr(panel.study, x)[keep] for x in ("modality", "reader", "case", "score")}
    return Panel(replace(panel.study, replicate=None, **columns), panel.algorithms)


def _averaged(panel: Panel, own: np.ndarray) -> Panel:
    cell = np.cumsum(panel.repeat == 0) - 1
    mean = group_mean(panel.study.score, cell)
    averaged = Panel(replace(panel.study, score=mean[cell]), panel.algorithms)
    return _rows(averaged, own & (panel.repeat == 0))


def _estimate(panel: Panel, comparison: Comparison) -> _Moments | None:
    """The readings must hold no replicates."""
    study, (kind, test, reference) = panel.study, comparison
    left, right = (np.flatnonzero(study.modality == each) for each in (test, reference))
    if not (left.size and right.size):
        return None
    if kind == BETWEEN_READERS:
        anova = two_way(study.score[left], study.reader[left], study.case[left])
        return _Moments(0.0, anova.variance({"reader": 2, "error": 2}), None, anova, left.size)
    if kind == WITHIN_READER:
        reader_case = combine(study.reader, study.case)
        _, a, b = np.intersect1d(reader_case[left], reader_case[right], return_indices=True)
        return _of_differences(panel, left[a], right[b], left[a])
    if test in panel.algorithms or reference in panel.algorithms:
        fixed, human = (left, right) if test in panel.algorithms else (right, left)
        human = human[np.isin(study.case[human], study.case[fixed])]
        fixed = fixed[np.searchsorted(study.case[fixed], study.case[human])]
        sides = (fixed, human) if test in panel.algorithms else (human, fixed)
        return _of_differences(panel, *sides, human)
    return _between_both(Pairs(panel, comparison))


def _of_differences(
    panel: Panel, left: np.ndarray, right: np.ndarray, owner: np.ndarray
) -> _Moments | None:
    if not left.size:
        return None
    study, size = panel.study, left.size
    gap = study.score[left] - study.score[right]
    reader, case = study.reader[owner], study.case[owner]
    anova = two_way(gap, reader, case)
    weight = np.full(size, 1 / size)
    of_mean = {"reader": _load(weight, reader), "case": _load(weight, case), "error": 1 / size}
    variance = anova.variance(dict.fromkeys(anova.sources, 1))
    return _Moments(float(gap.mean()), variance, anova.variance(of_mean), anova, size)


def _between_both(pairs: Pairs) -> _Moments | None:
    if not pairs.count:
        return None
    study, rows = pairs.panel.study, np.concatenate(pairs.rows)
    side = np.repeat([0, 1], [len(each) for each in pairs.rows])
    reader, case, score = study.reader[rows], study.case[rows], study.score[rows]
    weight = np.concatenate([pairs.partners[0], -pairs.partners[1]]) / pairs.count
    anova = three_way(score, side, reader, case)
    of_mean = {
        "reader": _load(weight, reader),
        "reader_case": _load(weight, reader, case),
        "reader_modality": _load(weight, reader, side),
        "case_modality": _load(weight, case, side),
        "error": float(weight @ weight),
    }
    variance = anova.variance(dict.fromkeys(of_mean, 2))
    return _Moments(pairs.moments()[0], variance, anova.variance(of_mean), anova, pairs.count)


def _load(weight: np.ndarray, *factors: np.ndarray) -> float:
    """The coefficient of a factor's variance in the variance of a weighted sum of readings."""
    return float(np.sum(np.bincount(combine(*factors), weight) ** 2))
