"""The interval for the best threshold."""

import numpy as np
import pytest
from scipy import stats
from scipy.special import ndtr

from bayes_mrmc import threshold
from bayes_mrmc.decisions.thresholds.choice import choose
from bayes_mrmc.decisions.thresholds.costs import make_costs
from bayes_mrmc.decisions.thresholds.risk import RiskCurve
from bayes_mrmc.models.error_rates import ErrorRates
from bayes_mrmc.models.standalone import fit_standalone
from tests.support import FALSE_ALARM, assert_rate_at_most
from tests.thresholds.tables import binormal_table


def known_curve(score, **options):
    """Binormal with separation 1.5, so that at equal costs the best threshold is 0.75."""
    cuts = np.unique(score)
    at = np.concatenate([[-np.inf], cuts[1:], [np.inf]])[None]
    rates = ErrorRates(np.sort(score), cuts, ndtr([-at, at - 1.5]))
    return RiskCurve(rates, make_costs(np.random.default_rng(0), 1, 1), **options)


def test_an_optimum_in_the_gap_below_the_best_score_is_covered():
    found = choose(known_curve(np.array([-1.1, 0.2, 0.9, 1.6, 2.4])), 0.95, 0.05)
    assert (found.threshold, found.interval) == (0.9, (0.2, 0.9))


def test_ratings_have_no_gaps():
    curve = known_curve(np.arange(4.0).repeat(5), splits_gaps=True)
    assert choose(curve, 0.95, 0.05).interval == (1, 1)
    assert curve.position(1.5) == curve.position(2)


def test_a_threshold_in_a_gap_is_priced_between_its_neighbours():
    curve = known_curve(np.linspace(-2, 4, 31), splits_gaps=True)
    assert curve.draws_at(curve.position(1.7)) == pytest.approx(ndtr(-1.7) + ndtr(0.2), abs=1e-3)
    assert [curve.position(each) for each in (-3, curve.thresholds[4], 5)] == [0, 4, 31]


def test_the_whole_gap_between_separate_classes_is_covered():
    table = binormal_table(separation=40)
    low, high = threshold(table, 1).modalities["1"].interval
    assert low <= table.score[table.truth == 0].max() < table.score[table.truth == 1].min() <= high


@pytest.mark.parametrize(("drift", "kept"), [(0, True), (-0.2, False)])
def test_a_trivial_rule_stays_until_one_threshold_credibly_beats_it(drift, kept):
    steps = np.random.default_rng(0).normal(drift, size=(2000, 1500))
    risks = np.pad(steps.cumsum(axis=1), ((0, 0), (1, 0)))
    # Without drift no candidate is better than another, yet by the arcsine law an end is the
    # least in only 1 / sqrt(1500 pi) = 1.5% of the draws.
    curve = known_curve(np.linspace(-2, 4, 1500))
    assert (curve.optimum_bounds(risks, 0.95)[0] == 0) == kept
    assert (curve.optimum_bounds(risks[:, ::-1], 0.95)[1] == 1500) == kept


def hidden_lesion_risk(at, ratio):
    """30% of lesions score as negatives do, and the others 3.5 higher."""
    return ndtr(-at) + ratio * (0.3 * ndtr(at) + 0.7 * ndtr(at - 3.5))


def hidden_lesion_optimum(ratio):
    """Where the likelihood ratio, 0.3 + 0.7 exp(3.5 s - 6.125), is 1 / ratio."""
    return (np.log((1 / ratio - 0.3) / 0.7) + 6.125) / 3.5 if ratio < 1 / 0.3 else -np.inf


@pytest.mark.slow
def test_the_optimum_is_found_and_covered_with_hidden_lesions():
    generator, positive = np.random.default_rng(1), np.arange(200) >= 100
    misses, regrets = {0.25: [], 1: [], 4: []}, []
    for _ in range(800):
        score = generator.normal(3.5 * positive * (generator.random(200) > 0.3))
        rates = fit_standalone(generator, score, positive, 500)
        for ratio, missed in misses.items():
            curve = RiskCurve(rates, make_costs(generator, 500, ratio))
            low, high = curve.thresholds[list(curve.optimum_bounds(curve.draws(), 0.95))]
            missed.append(not low <= max(hidden_lesion_optimum(ratio), score.min()) <= high)
        ours = rates.cuts[rates.draws.sum(axis=0).mean(axis=0).argmin()]
        empirical = score[((score >= score[:, None]) != positive).sum(axis=1).argmin()]
        risks = hidden_lesion_risk(np.array([ours, empirical, hidden_lesion_optimum(1)]), 1)
        regrets.append(risks[:2] - risks[2])
    for missed in misses.values():
        assert_rate_at_most(missed, 0.065)
    excess = np.array(regrets) @ [1, -0.5]
    assert excess.mean() < stats.norm.isf(FALSE_ALARM) * stats.sem(excess)
