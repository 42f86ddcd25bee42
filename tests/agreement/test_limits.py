"""Each comparison's limits, which need no sampler."""

import agreement_coverage
import numpy as np
import pandas as pd
import pytest
from scipy import stats

from bayes_mrmc import read_study
from bayes_mrmc.quantitative.fit import not_copied
from bayes_mrmc.quantitative.limits import fit_limits
from bayes_mrmc.quantitative.moments import gain_draws
from bayes_mrmc.quantitative.pairs import Pairs, make_panel
from bayes_mrmc.quantitative.trial import COMPARISONS
from bayes_mrmc.quantitative.units import Units
from tests.support import FALSE_ALARM, assert_rate_at_most, assert_within_error, study_file

WITHIN, IN_A, IN_B, BOTH = COMPARISONS[:4]
Z = stats.norm.isf(0.025)


def panel_of(*modalities):
    """Each modality is an array of readers by cases."""
    scores = np.array(modalities, float)
    modality, reader, case = np.indices(scores.shape).reshape(3, -1)
    table = pd.DataFrame({"modality": modality, "reader": reader, "case": case})
    return make_panel(read_study(table.assign(score=scores.ravel()), missing_code="none"))


def assert_near(draws, truth, precision):
    """Draws lie along the first axis. They must hold the truth, and be so precise a share of it."""
    assert_within_error(draws.mean(axis=0), truth, draws.std(axis=0))
    assert (draws.std(axis=0) < precision * np.abs(truth)).all()


def test_a_modalitys_limits_do_not_depend_on_another():
    generator = np.random.default_rng(0)
    first, other = 10 * generator.normal(size=30) + generator.normal(size=(2, 4, 30))
    alone = fit_limits(Pairs(panel_of(first), IN_A))
    for second in other, np.where(generator.random((4, 30)) < 0.95, first, other), first:
        beside = fit_limits(Pairs(panel_of(first, second), IN_A))
        assert np.array_equal(beside.limits(), alone.limits())
        assert np.array_equal(beside.at_knots, alone.at_knots)
    copy = panel_of(first, first)
    assert np.array_equal(fit_limits(Pairs(copy, IN_B)).limits(), alone.limits())
    assert not fit_limits(Pairs(copy, WITHIN)).limits().any()
    gain = gain_draws(Pairs(copy, IN_B), Pairs(copy, IN_A), Units.SCORES, 0.7, 0)
    assert (gain.disagreement_ratio == 1).all()


@pytest.mark.parametrize("copied", [0.5, 0.85, 0.98])
def test_copied_scores_narrow_the_limits_as_their_share_says(copied):
    generator = np.random.default_rng(0)
    first = 10 * generator.normal(size=500) + generator.normal(size=(6, 500))
    change = generator.normal(size=first.shape) * (generator.random(first.shape) > copied)
    limits = fit_limits(Pairs(panel_of(first, first + change), WITHIN)).limits()
    if copied > 0.95:
        assert not np.median(limits, axis=1).any()
    else:
        assert_near(limits.T, stats.norm.isf(0.025 / (1 - copied)) * np.array([-1, 1]), 0.15)


def test_counts_have_the_limits_of_skellam_and_the_binomial():
    found = fit_limits(Pairs(panel_of(np.random.default_rng(0).poisson(1, (5, 600))), IN_A))
    assert np.median(found.limits(), axis=1).tolist() == [-3, stats.skellam.ppf(0.975, 1, 1)]
    assert not (found.limits() % 1).any()
    totals = np.arange(5)
    upper = np.median(found.limits_at(totals / 2)[2], axis=0)
    assert upper.tolist() == (2 * stats.binom.ppf(0.975, totals, 0.5) - totals).tolist()
    assert np.array_equal(found.limits_at(np.array([1.4])), found.limits_at(np.array([1.5])))
    assert not (2 * np.array(found.typical_levels) % 1).any()


def test_the_limits_of_mitotic_counts_agree_with_their_pairs():
    panel = make_panel(read_study(study_file("mitotic_counts_roi")))
    for pairs in (Pairs(panel, each) for each in panel.supported):
        found, scores = fit_limits(pairs), panel.study.score[pairs.listed()]
        low, high = np.quantile(found.limits()[1], [0.025, 0.975])
        assert low <= np.quantile(np.subtract(*scores), 0.975, method="inverted_cdf") <= high
        assert found.holds(scores).mean() > 0.94


def test_a_spread_that_grows_on_both_sides_of_zero_is_followed():
    generator = np.random.default_rng(0)
    level, gap = generator.uniform(-10, 10, 1500), generator.normal(size=(4, 1500))
    gap *= np.hypot(1, level / 2)
    found = fit_limits(Pairs(panel_of(level - gap / 2, level + gap / 2), WITHIN))
    levels = np.array([-8, 0, 8.0])
    assert_near(found.limits_at(levels)[2], Z * np.hypot(1, levels / 2), 0.1)
    assert found.widens


@pytest.mark.parametrize("shape", [stats.t(3), stats.gumbel_r(), stats.uniform(-1, 2)])
def test_differences_of_any_shape_get_their_own_quantiles(shape):
    generator = np.random.default_rng(0)
    level, gap = 20 * generator.normal(size=1000), shape.rvs((5, 1000), generator)
    limits = fit_limits(Pairs(panel_of(level - gap / 2, level + gap / 2), WITHIN)).limits()
    assert_near(limits.T, shape.ppf([0.025, 0.975]), 0.1)


def test_one_stray_score_hardly_moves_the_limits():
    generator = np.random.default_rng(0)
    scores = 10 * generator.normal(size=100) + generator.normal(size=(5, 100))
    scores[2, 7] = 1e6
    upper = fit_limits(Pairs(panel_of(scores), IN_A)).limits()[1]
    assert_within_error(np.median(upper), Z * 2**0.5, stats.iqr(upper, scale="normal"))
    assert stats.iqr(upper) < 1


def test_ratios_and_percentages_of_lognormal_scores():
    generator = np.random.default_rng(0)
    first, second = np.exp(generator.normal(size=300) + generator.normal(0, 0.2, (2, 6, 300)))
    pairs = Pairs(panel_of(first, 1.1 * second), WITHIN)
    truth = 1.1 * np.exp(Z * 0.2 * 2**0.5 * np.array([-1, 1]))
    ratio, percent = (fit_limits(pairs, units=each) for each in (Units.RATIO, Units.PERCENT))
    assert_near(ratio.limits().T, truth, 0.05)
    assert_near(ratio.mean_difference(), 1.1, 0.02)
    assert_near(percent.limits().T, 200 * (truth - 1) / (truth + 1), 0.1)
    assert ratio.reversed().limits() == pytest.approx(1 / ratio.limits()[::-1])


def test_an_aid_gains_agreement_and_compressing_the_scores_gains_no_correlation():
    generator = np.random.default_rng(0)
    level, errors = 2 * generator.normal(size=200), generator.normal(size=(2, 8, 200))

    def gain(aided):
        panel = panel_of(level + errors[0], aided)
        return gain_draws(Pairs(panel, IN_B), Pairs(panel, IN_A), Units.SCORES, 0.7, 0)

    real, compressed = gain(level + errors[1] / 2), gain((level + errors[1]) / 2)
    assert_near(np.c_[real.disagreement_ratio, compressed.disagreement_ratio], 0.5, 0.06)
    assert_near(real.correlation_difference, 4 / 4.25 - 4 / 5, 0.2)
    none = compressed.correlation_difference
    assert_within_error(none.mean(), 0, none.std())


def test_tiny_and_degenerate_studies_get_finite_ordered_limits():
    generator = np.random.default_rng(0)
    for trial in range(24):
        shape = generator.integers(2, 4), generator.integers(3, 8)
        first = generator.poisson(0.3 if trial % 2 else 40, shape) * 10.0 ** (3 * (trial % 3 - 1))
        second = first + (generator.random(shape) < 0.2) * first.max()
        first[0, 0] += 1
        for each in WITHIN, IN_A, BOTH:
            found = fit_limits(Pairs(panel_of(first, second), each))
            assert np.isfinite([*found.limits(), found.mean, found.intraclass_correlation]).all()
            assert np.isfinite(found.at_knots).all()
            assert np.less_equal(*np.median(found.limits(), axis=1))


def test_only_a_modality_of_copies_loses_readings_to_the_random_effects_model():
    generator = np.random.default_rng(0)
    first, second = generator.poisson(0.3, (2, 4, 100))
    assert not_copied(panel_of(first, second)).all()  # Most of these counts tie, by chance.
    assert not_copied(panel_of(first, first)).sum() == first.size + 1


@pytest.mark.parametrize("scenario", ["copied-90", pytest.param("rare", marks=pytest.mark.slow)])
def test_intervals_cover_the_limits(scenario):
    found = agreement_coverage.measure(scenario, 25)
    for column in "Overall", "At a level":
        rate, error = map(float, found[column].split(" ± "))
        assert rate + stats.norm.isf(FALSE_ALARM) * error >= 92


def test_a_constant_spread_is_rarely_said_to_widen():
    generator = np.random.default_rng(0)
    studies = 10 * generator.exponential(size=(40, 1, 80)) + generator.normal(size=(40, 4, 80))
    assert_rate_at_most([fit_limits(Pairs(panel_of(x), IN_A)).widens for x in studies], 0.02)
