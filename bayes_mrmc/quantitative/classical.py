"""Classical limits of agreement that count reader and case variability.

The estimand is the mean and variance of one difference, on a new case by new readers; the limits
are the mean plus and minus 1.96 SD (Wen and Gallas, Statistics in Biopharmaceutical Research
14:532, 2022). As in iMRMC, cases count as independent and negative components stay as they are.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from scipy.special import ndtri

from bayes_mrmc.quantitative.anova import Anova, AnovaRow, combine, group_mean, three_way, two_way
from bayes_mrmc.quantitative.pairs import PairKind, Pairs, RowsBySide

DEVIATES = ndtri([0.025, 0.975])
"""Limits of agreement lie so many SDs from the mean difference."""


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
    anova: Anova
    size: int
    variance: float | None
    mean: float = 0.0
    variance_of_mean: float | None = None


def classical_limits(
    pairs: Pairs, level: float = 0.95, as_imrmc: bool = False
) -> ClassicalLimits | str:
    """The limits, or a sentence on why there are none.

    With replicates, each round of reading is analysed alone and the variances are averaged. With
    `as_imrmc`, case variance leaks into the limits between readers of an incomplete design.
    """
    if pairs.shortfall:
        return pairs.shortfall
    score, repeat = pairs.panel.study.score, pairs.panel.repeat
    rounds = [_moments(pairs, score, rows, as_imrmc) for rows in _rounds(pairs)]
    usable = [each for each in rounds if each and each.variance is not None]
    if not usable:
        return (
            "The analysis of variance cannot give this comparison: readers overlap too little to "
            "tell their variance from that of the cases."
        )
    pooled = usable[0]
    if len(usable) > 1:
        variance = np.average([x.variance or 0 for x in usable], weights=[x.size for x in usable])
        if pairs.comparison.between_modalities:  # The mean is that of all rounds together.
            cell, first = np.cumsum(repeat == 0) - 1, [x[repeat[x] == 0] for x in pairs.rows]
            pooled = _moments(pairs, group_mean(score, cell)[cell], first) or pooled
        pooled = pooled._replace(variance=float(variance))
    limits = _limits(pooled, level)
    # Differences that do not vary leave only rounding error, of the scores and of their squares.
    if limits is None or np.ptp(limits.limits) < 1e-9 * np.abs(score).max() + 1e-6 * score.std():
        return (
            "The analysis of variance gives no limits: its estimate of the variance of one "
            "difference is not positive, as happens when the differences hardly vary."
        )
    by_replicate = tuple(_limits(each, level) for each in rounds)
    return replace(limits, table=None, by_replicate=by_replicate) if rounds[1:] else limits


def _limits(moments: _Moments | None, level: float) -> ClassicalLimits | None:
    def around(variance: float | None, share: float) -> tuple[float, float] | None:
        half_width = float(ndtri((1 + share) / 2)) * max(variance or 0, 0) ** 0.5
        return (mean - half_width, mean + half_width) if half_width else None

    if moments is None or moments.variance is None:
        return None
    (anova, _, _, mean, of_mean), variance = moments, moments.variance
    limits, interval = around(variance, 0.95), around(of_mean, level)
    return limits and ClassicalLimits(mean, variance, limits, of_mean, interval, anova.table())


def _rounds(pairs: Pairs) -> list[RowsBySide]:
    """Repeatability sets each round against the next. An algorithm that ran once is in all."""
    repeats = [pairs.panel.repeat[rows] for rows in pairs.rows]
    count, sides = max(each.max() for each in repeats) + 1, []
    for rows, repeat, human in zip(pairs.rows, repeats, pairs.human, strict=True):
        sides.append([rows[repeat == x] if human or repeat.any() else rows for x in range(count)])
    lag = int(pairs.comparison.kind == PairKind.REPEATED)
    return list(zip(sides[0][lag:], sides[1], strict=False))


def _moments(
    pairs: Pairs, score: np.ndarray, rows: RowsBySide, as_imrmc: bool = False
) -> _Moments | None:
    """The estimates from some of the pairs' readings, which must hold no replicates."""
    study, kind, (own, other) = pairs.panel.study, pairs.comparison.kind, rows
    if not (own.size and other.size):
        return None
    if kind == PairKind.BETWEEN_READERS:
        anova = two_way(score[own], study.reader[own], study.case[own], sequential=as_imrmc)
        return _Moments(anova, own.size, anova.variance({"reader": 2, "error": 2}))
    if kind == PairKind.BETWEEN_BOTH and pairs.human.all():
        return _between_both(Pairs(pairs.panel, pairs.comparison, rows), score)
    if not pairs.human[0]:  # Differences belong to the reader, and not to the algorithm.
        own, other, score = other, own, -score
    key = study.reader * len(study.cases) + study.case if pairs.human.all() else study.case
    if not (own := own[np.isin(key[own], key[other])]).size:
        return None
    gap = score[own] - score[other[np.searchsorted(key[other], key[own])]]
    reader, case, size = study.reader[own], study.case[own], own.size
    anova, weight = two_way(gap, reader, case), np.full(size, 1 / size)
    variance = anova.variance({"reader": int(pairs.human.any()), "case": 1, "error": 1})
    if kind == PairKind.REPEATED:
        return _Moments(anova, size, variance)
    of_mean = {"reader": _load(weight, reader), "case": _load(weight, case), "error": 1 / size}
    return _Moments(anova, size, variance, float(gap.mean()), anova.variance(of_mean))


def _between_both(pairs: Pairs, score: np.ndarray) -> _Moments | None:
    if not pairs.count:
        return None
    study, rows = pairs.panel.study, np.concatenate(pairs.rows)
    side = np.repeat([0, 1], [len(each) for each in pairs.rows])
    reader, case, score = study.reader[rows], study.case[rows], score[rows]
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
    return _Moments(anova, pairs.count, variance, float(weight @ score), anova.variance(of_mean))


def _load(weight: np.ndarray, *factors: np.ndarray) -> float:
    """The coefficient of a factor's variance in the variance of a weighted sum of readings."""
    return float(np.sum(np.bincount(combine(*factors), weight) ** 2))
