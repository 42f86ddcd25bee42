"""Intervals that must hold although the threshold was chosen on the same cases."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import stats
from scipy.special import ndtr

from bayes_mrmc import threshold
from bayes_mrmc.decisions.thresholds.choice import choose, operating_point
from bayes_mrmc.decisions.thresholds.costs import make_costs
from bayes_mrmc.decisions.thresholds.misfit import standalone_misfit
from bayes_mrmc.decisions.thresholds.risk import RiskCurve
from bayes_mrmc.models.draws import simultaneous_level
from bayes_mrmc.models.error_rates import ErrorRates
from tests.support import assert_rate_at_most
from tests.thresholds.tables import binormal_table, scores_table


@pytest.mark.parametrize("separation", [1.5, 40])
def test_a_current_threshold_next_to_the_chosen_one_is_not_known_to_cost_nothing(separation):
    table = binormal_table(separation=separation)
    chosen = threshold(table, 1).modalities["1"].threshold
    for neighbour in (
        table.score[table.score < chosen].max(),
        table.score[table.score > chosen].min(),
    ):
        current = 0.01 * chosen + 0.99 * neighbour
        found = threshold(table, 1, current=current).modalities["1"].alternatives["current"]
        called = (table.score >= current) != (table.score >= chosen)
        assert called.sum() <= 1
        true = (ndtr(-current) + ndtr(current - separation)) - (
            ndtr(-chosen) + ndtr(chosen - separation)
        )
        low, high = found.extra_risk.interval
        assert low <= true <= high
    same = threshold(table, 1, current=chosen).modalities["1"].alternatives["current"]
    assert same.extra_risk.interval == (0, 0)


def test_the_simultaneous_level_is_sidaks_for_independent_quantities():
    draws = np.random.default_rng(0).normal(size=(40_000, 4))
    assert simultaneous_level(draws, 0.95) == pytest.approx(0.95**0.25, abs=0.0015)
    assert simultaneous_level(draws[:, [0, 0]], 0.95) == pytest.approx(0.95, abs=1e-4)


def test_the_current_ratings_extra_risk_is_covered_whichever_rating_is_chosen():
    """Five ratings have one true risk, so the chosen one is always flattered by its error."""
    generator, cuts, misses = np.random.default_rng(1), np.arange(6.0), []
    costs, truth = make_costs(generator, 400, 1), np.linspace([1, 0], [0, 1], 7).T[:, None]
    truth = truth - 0.1 * (abs(np.arange(7) - 3) < 3)
    for _ in range(600):
        noise = generator.normal(0, 0.01, (2, 401, 7))
        noise[..., [0, -1]] = 0
        # The posterior is exact: it is centred on an estimate, and has that estimate's error.
        rates = ErrorRates(cuts.repeat(9), cuts, truth + noise[:, :1] + noise[:, 1:])
        found = choose(RiskCurve(rates, costs), 0.8, 0.05, {"current": 3.0})
        low, high = found.alternatives["current"].extra_risk.interval
        if found.threshold != 3:
            misses.append(not low <= 0 <= high)
    assert_rate_at_most(misses, 0.2)


def test_predictive_values_cover_where_the_curve_is_smoother_than_the_truth():
    generator, positive = np.random.default_rng(2), np.arange(4000) >= 2000
    score = generator.normal(1.5 * positive)
    cuts = np.sort(score)[::20]
    at = np.concatenate([[-np.inf], cuts[1:], [np.inf]])
    # The draws are as unsure as these cases leave them, but make the classes overlap too much.
    probits = np.stack([-at, at - 1.5])[:, None] + generator.normal(0.25, 0.045, (2, 500, 1))
    rates = ErrorRates(np.sort(score), cuts, ndtr(probits))
    blunt = RiskCurve(rates, make_costs(generator, 500, 25, 0.01))
    mended = replace(blunt, misfit=standalone_misfit(rates, score, positive))
    cut = cuts[np.searchsorted(cuts, 1.5)]
    true = 1 / (1 + 99 * ndtr(-cut) / ndtr(1.5 - cut))
    before, after = (
        operating_point(x, cut, 0.999).positive_predictive_value for x in (blunt, mended)
    )
    assert before.interval[1] < true < after.interval[1]
    assert (before.mean, before.interval[0]) == (after.mean, after.interval[0])


def test_a_perfect_sample_keeps_its_doubt_about_the_false_alarms():
    found = threshold(scores_table(np.arange(100) / 7, 50 + np.arange(100) / 7), 1).modalities["1"]
    jeffreys = stats.beta(100.5, 0.5)
    assert found.specificity.interval[0] < jeffreys.ppf(0.025) + jeffreys.std() / 4
