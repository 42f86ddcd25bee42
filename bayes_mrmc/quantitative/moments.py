"""What rests on mean squares of pairs: the intraclass correlation, and the gain from an aid."""

from typing import NamedTuple

import numpy as np

from bayes_mrmc.quantitative.anova import combine
from bayes_mrmc.quantitative.pairs import PairedScores, Pairs
from bayes_mrmc.quantitative.parameters import Each
from bayes_mrmc.quantitative.uncertainty import MOST_PAIRS, ByPair, PairDesign
from bayes_mrmc.quantitative.units import Units

_TINY = 1e-100


class GainDraws(NamedTuple):
    """Agreement between two readers in the test modality, against that in the reference."""

    disagreement_ratio: Each
    correlation_difference: Each


def correlation_draws(scores: PairedScores, design: PairDesign, scale: float) -> Each:
    """One less the mean squared difference on one case over that on two (the absolute ICC)."""
    return np.tanh(design.mean_draws(_fisher_z(scores, design), scale))


def gain_draws(test: Pairs, reference: Pairs, units: Units, scale: float, seed: int) -> GainDraws:
    """Readers and cases that the two modalities share cancel, as in any paired comparison."""
    panel, rows = test.panel, [each.listed(MOST_PAIRS) for each in (test, reference)]
    study, terms = panel.study, []
    for own in rows:
        scores, design = study.score[own], PairDesign.of(panel, own, seed)
        z = _fisher_z(scores, design)
        correlation = np.tanh(z.mean()) + (z - z.mean()) * (1 - np.tanh(z.mean()) ** 2)
        log_rms = _log_mean(units.gap(scores) ** 2, design) / 2
        terms.append(np.array([log_rms, correlation]))
    both = np.hstack(rows)
    _, first, pair = np.unique(
        combine(study.case[both[0]], *study.reader[both]), return_index=True, return_inverse=True
    )
    design, draws = PairDesign.of(panel, both[:, first], seed), []
    for ours, theirs in zip(*terms, strict=True):
        influence = np.r_[(ours - ours.mean()) / len(ours), (theirs.mean() - theirs) / len(theirs)]
        values = ours.mean() - theirs.mean() + len(first) * np.bincount(pair, influence)
        draws.append(design.mean_draws(values, scale))
    return GainDraws(np.exp(draws[0]), draws[1])


def _fisher_z(scores: PairedScores, design: PairDesign) -> ByPair:
    """Pseudo-values of the inverse hyperbolic tangent of the intraclass correlation."""
    squares, centred = np.subtract(*scores) ** 2, scores - scores.mean(axis=1, keepdims=True)
    of_mean = design.variance_of_sum(centred.mean(axis=0) / len(squares))[1]
    sums = squares + 4 * (centred.prod(axis=0) + of_mean)
    return (_log_mean(sums, design) - _log_mean(squares, design)) / 2


def _log_mean(values: ByPair, design: PairDesign) -> ByPair:
    """Pseudo-values of the log of a mean, whose sums by cluster are those of the jackknife."""
    if (mean := values.mean()) <= _TINY:
        return np.full(len(values), np.log(_TINY))
    influence, sizes = values / mean - 1, np.bincount(design.cluster)
    lost = np.minimum(np.bincount(design.cluster, influence) / (len(values) - sizes), 0.9)
    curvature = np.divide(-np.log1p(-lost), lost, np.ones_like(lost), where=lost != 0)
    return np.log(mean) + influence * curvature[design.cluster]
