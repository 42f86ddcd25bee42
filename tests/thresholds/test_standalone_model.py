import numpy as np
import pytest
from scipy import stats
from scipy.special import expit, log_expit, logsumexp, ndtr

from bayes_mrmc.decisions.thresholds.choice import choose, operating_point
from bayes_mrmc.decisions.thresholds.costs import make_costs
from bayes_mrmc.decisions.thresholds.risk import RiskCurve
from bayes_mrmc.models.error_rates import candidate_cuts
from bayes_mrmc.models.standalone import design_effects, fit_logistic, fit_standalone
from tests.support import assert_rate_at_most, assert_within_error


def test_variational_fit_matches_quadrature():
    design = np.array([[2.0, -3.0], [2.0, 0.0], [2.0, 3.0]])
    counts = np.array([[30.0, 12.0, 4.0], [5.0, 14.0, 33.0]])
    axis = np.linspace(-1.5, 1.5, 601)
    grid = np.stack(np.meshgrid(axis, axis), axis=-1).reshape(-1, 2)
    odds = grid @ design.T
    density = log_expit(-odds) @ counts[0] + log_expit(odds) @ counts[1]
    density += stats.norm.logpdf(grid).sum(axis=1)
    weights = np.exp(density - logsumexp(density))

    fit = fit_logistic(design, counts)
    evidence = logsumexp(density) + 2 * np.log(axis[1] - axis[0])
    assert evidence - 0.05 < fit.log_evidence <= evidence
    np.testing.assert_allclose(fit.mean, weights @ grid, atol=0.003)
    covariance = np.cov(grid.T, aweights=weights, ddof=0)
    np.testing.assert_allclose(fit.root.T @ fit.root, covariance, rtol=0.05, atol=1e-4)


def test_variational_fit_stays_behind_the_wall_of_a_pure_level():
    fit = fit_logistic(np.array([[20.0]]), np.array([[1000.0], [0.0]]))
    draws = 20 * (fit.mean[0] + fit.root[0, 0] * stats.norm.ppf(np.linspace(0.001, 0.999, 999)))
    assert 1000 * expit(draws).mean() < 1


@pytest.mark.parametrize("misses", [0, 3, 20])
def test_binary_scores_give_bounds_between_jeffreys_and_clopper_pearson(misses):
    score = np.repeat([0.0, 1.0, 0.0, 1.0], [90, 10, misses, 100 - misses])
    rates = fit_standalone(np.random.default_rng(0), score, np.arange(200) >= 100, 20_000)
    jeffreys = stats.beta(misses + 0.5, 100.5 - misses)
    low, high = np.quantile(rates.draws[1, :, 1], [0.025, 0.975])
    exact = stats.binomtest(misses, 100).proportion_ci()
    slack = jeffreys.std() / 4
    assert exact.low - slack < low < jeffreys.ppf(0.025) + slack
    assert jeffreys.ppf(0.975) - slack < high < exact.high + slack


def test_rates_are_ordered_and_span_everyone_to_no_one():
    generator = np.random.default_rng(1)
    positive = np.arange(90) >= 60
    rates = fit_standalone(generator, generator.normal(positive).round(1), positive, 50)
    assert (np.diff(rates.draws[0]) <= 0).all()
    assert (np.diff(rates.draws[1]) >= 0).all()
    assert (rates.draws[0][:, [0, -1]] == [1, 0]).all()
    assert (rates.draws[1][:, [0, -1]] == [0, 1]).all()


def test_a_large_sample_resolves_a_jump_in_the_likelihood_ratio():
    generator = np.random.default_rng(2)
    positive = np.arange(400_000) >= 200_000
    score = generator.random(len(positive)) + 0.5 * positive
    rates = fit_standalone(generator, score, positive, 500)
    near = np.flatnonzero(abs(rates.cuts - 0.5) < 0.03)
    draws = (rates.draws[0] + 4 * rates.draws[1])[:, near]
    truth = 1 - rates.cuts[near] + 4 * np.maximum(rates.cuts[near] - 0.5, 0)
    assert_within_error(draws.mean(axis=0), truth, draws.std(axis=0))


def test_thinned_cuts_keep_both_tails_and_a_heavy_tie():
    score = np.append(np.random.default_rng(3).normal(size=50_000), np.zeros(5_000))
    cuts, ordered = candidate_cuts(score, 256), np.sort(score)
    assert len(cuts) <= 256
    assert {*ordered[:3], *ordered[-3:], 0.0, score[score > 0].min()} <= set(cuts)


def test_design_effect_of_copies_is_their_number_and_of_single_cases_one():
    generator = np.random.default_rng(4)
    positive = np.arange(200) >= 100
    score, cluster = generator.normal(positive), np.arange(200)
    assert design_effects(score, positive, cluster) == pytest.approx([1, 1])
    copies = (np.repeat(each, 4) for each in (score, positive, cluster))
    assert design_effects(*copies) == pytest.approx([4, 4])
    assert design_effects(score, positive, np.zeros(200, int)) == pytest.approx([100, 100])


def clustered_misses(studies, use_clusters, patients=30):
    generator, misses = np.random.default_rng(5), []
    cluster = np.arange(240) % patients
    positive = np.arange(240) >= 120
    for _ in range(studies):
        hardness = generator.normal(size=patients)[cluster] * np.where(positive, -1, 1)
        score = 1.5 * positive + np.sqrt(0.5) * (hardness + generator.normal(size=240))
        effects = design_effects(score, positive, cluster) if use_clusters else None
        rates = fit_standalone(generator, score, positive, 400, effects)
        curve = RiskCurve(rates, make_costs(generator, 400, 1))
        point = operating_point(curve, curve.thresholds[curve.best], 0.95)
        risk = ndtr(-point.threshold) + ndtr(point.threshold - 1.5)
        misses.append(not point.risk.interval[0] <= risk <= point.risk.interval[1])
    return np.array(misses)


@pytest.mark.slow
@pytest.mark.parametrize("patients", [10, 30])
def test_clustered_intervals_cover_and_would_not_if_clusters_were_ignored(patients):
    misses = clustered_misses(300, True, patients)
    print(f"{patients} patients: covered {1 - misses.mean():.3f}")
    assert_rate_at_most(misses, 0.08)
    with pytest.raises(AssertionError):
        assert_rate_at_most(clustered_misses(100, False, patients), 0.08)


def test_regret_and_coverage_on_binormal_scores():
    generator, positive = np.random.default_rng(6), np.arange(200) >= 100
    regrets, misses = [], []
    for _ in range(80):
        score = generator.normal(1.5 * positive)
        curve = RiskCurve(
            fit_standalone(generator, score, positive, 400), make_costs(generator, 400, 1)
        )
        point = operating_point(curve, curve.thresholds[curve.best], 0.95)
        errors = ((score >= score[:, None]) != positive).sum(axis=1)
        thresholds = np.array([point.threshold, score[errors.argmin()]])
        risks = ndtr(-thresholds) + ndtr(thresholds - 1.5)
        regrets.append(risks - 2 * ndtr(-0.75))
        misses.append(not point.risk.interval[0] <= risks[0] <= point.risk.interval[1])
    ours, empirical = np.mean(regrets, axis=0)
    assert ours < 0.6 * empirical
    assert_rate_at_most(misses, 0.08)


@pytest.mark.slow
def test_the_extra_risk_of_youdens_threshold_is_covered_when_visible_lesions_stand_far_off():
    generator, positive, missed = np.random.default_rng(5), np.arange(200) >= 100, []

    def risk(at):
        return ndtr(-at) + (0.3 * ndtr(at) + 0.7 * ndtr(at - 3.5)) / 4

    for _ in range(1200):
        score = generator.normal(3.5 * positive * (generator.random(200) > 0.3))
        rates = fit_standalone(generator, score, positive, 1000)
        choice = choose(RiskCurve(rates, make_costs(generator, 1000, 0.25)), 0.95, 0.05)
        youden = choice.alternatives["youden"]
        low, high = youden.extra_risk.interval
        missed.append(not low <= risk(youden.threshold) - risk(choice.threshold) <= high)
    assert_rate_at_most(missed, 0.065)
