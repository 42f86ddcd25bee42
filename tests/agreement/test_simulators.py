import jax
import numpy as np
import pytest
from scipy import stats

from bayes_mrmc.errors import InputError
from bayes_mrmc.quantitative.classical import classical_limits
from bayes_mrmc.quantitative.pairs import Pairs, make_panel
from bayes_mrmc.quantitative.parameters import Parameters
from bayes_mrmc.quantitative.trial import COMPARISONS, AgreementTrial, population_pairs
from bayes_mrmc.simulation import run_studies
from bayes_mrmc.simulation.quantitative import (
    Plan,
    make_bounded,
    make_hierarchical,
    make_random_effects,
    simulate_measurements,
)
from bayes_mrmc.simulation.quantitative.configuration import load_quantitative
from bayes_mrmc.simulation.quantitative.plan import standard_terms
from bayes_mrmc.study import read_study
from tests.support import FALSE_ALARM, assert_unbiased, assert_within_error


def test_draws_are_independent_standard_normals():
    draws = np.asarray(
        jax.jit(lambda key: standard_terms(key, x=(2, 100_000))["x"])(jax.random.key(0))
    ).T  # a row holds the two draws of one block of the generator
    assert stats.kstest(draws.ravel(), "norm").pvalue > FALSE_ALARM
    assert_unbiased(np.column_stack([draws.prod(axis=1), (draws**2 - 1).prod(axis=1)]), 0)


def test_wen_and_gallas_defaults_have_their_published_variances():
    variance = make_hierarchical().exact_differences()[1]
    assert variance[[0, 3]] == pytest.approx([2 + 2 / 9, 2 + 4 / 9])


@pytest.mark.parametrize("plan", [Plan(6, 20, groups=2), Plan(3, 10, replicates=3)])
def test_estimates_are_unbiased_for_the_exact_values(plan):
    uneven = {"mean": (1, 2), "modality_reader_scale": (1, 3), "modality_case_sd": (1, 2)}
    for model in make_hierarchical(), make_hierarchical(cases="beta", reader_shape=5, **uneven):
        mean, variance = model.exact_differences()
        tally = run_studies(AgreementTrial(plan), (model, mean), 20_000).tally
        found = tally.variance_of_one_difference.mean
        assert_within_error(found.value, variance[: len(found.value)], found.error)
        assert_within_error(
            tally.mean_difference.mean.value, mean, tally.mean_difference.mean.error
        )
        for value, error in tally.mean_difference.variance, tally.variance_of_mean_difference.mean:
            assert_within_error(value, model.exact_variance_of_mean(plan), error)


def test_the_engine_analyses_a_study_as_a_users_file_is_analysed(clustered_table):
    trial = AgreementTrial(Plan(6, 24, 2, 3, 2))
    kept = run_studies(trial, (make_random_effects(), 0.0), 2, keep=True).per_study
    panel = make_panel(read_study(clustered_table))
    found = [classical_limits(Pairs(panel, each)) for each in trial.comparisons]
    assert kept.limits[0] == pytest.approx(np.array([each.limits for each in found]), rel=1e-4)
    assert kept.variance_of_mean_difference[0] == pytest.approx(
        found[0].variance_of_mean_difference, rel=1e-4
    )


def test_the_fitted_formulas_describe_the_simulated_differences():
    model = make_random_effects(
        slope=(1.2, 0.8),
        sd_reader=(0.3, 0.8),
        noise=(0.6, 1.0),
        fresh=(0.5, 0.9),
        log_noise_sd_reader=0.4,
        carried=(0.8, 0.4),
    )
    pairs = population_pairs(model)
    draws = Parameters(
        *(getattr(model, name)[None] for name in Parameters._fields[:-2]), None, None
    )
    human = np.ones(2, bool)
    mean, sd = np.array([draws.difference(each, human) for each in COMPARISONS])[..., 0].T
    gaps = np.diff(pairs)[..., 0]
    assert_unbiased(np.hstack([gaps - mean, (gaps - mean) ** 2 - sd**2]), 0)
    for place in 1, 2:
        correlation = np.corrcoef(pairs[:, place].T)[0, 1]
        error = 2 * (1 - correlation**2) / np.sqrt(len(pairs))  # twice the normal one, for tails
        expected = (draws.consensus_variance() / draws.score_variance(human))[:, place - 1]
        assert_within_error(correlation, expected, error)


def test_bounded_scores_are_skewed_and_rounded_with_zeros_and_alike_within_a_slide():
    table = simulate_measurements(make_bounded(), Plan(40, 1000, 10, 5))
    score = table["score"]
    assert score.between(0, 100).all()
    assert (score == score.round()).all()
    assert 0.02 < (score == 0).mean() < 0.15
    assert score.mean() > 1.5 * score.median()
    assert (score == 10).sum() > 4 * (score == 9).sum()
    cases = table.groupby(["cluster", "case"])["score"].agg(["mean", "std"])
    assert cases.corr(method="spearman").iloc[0, 1] > 0.7
    assert cases["mean"].groupby("cluster").var().mean() < 0.5 * cases["mean"].var()


@pytest.mark.parametrize(
    ("tables", "words"),
    [
        ({"preset": "bounded", "quantitative": {"sd_raeder": 1}}, "Unknown key 'sd_raeder'"),
        ({"preset": "bounded", "quantitative": {"bend": 1}}, "does not apply"),
        ({"preset": "bounded", "quantitative": {"favourites": [0, 200]}}, "favourites"),
        ({"preset": "bounded", "design": {"negatives": 5}}, "Unknown key 'negatives'"),
        ({"preset": "bounded", "design": {"cases": 12}}, "multiple of 5"),
        ({"preset": "bounded", "design": {"readers": 5, "groups": 2}}, "same number of readers"),
        ({"preset": "wen-gallas", "quantitative": {"reader_shape": 1}}, "exceed 1"),
        ({"preset": "wen-gallas", "quantitative": {"case_shapes": [1, 2]}}, "beta"),
        ({"preset": "wen-gallas", "design": {"cases_per_cluster": 2}}, "no clusters"),
        ({"quantitative": {}}, "needs a preset"),
    ],
)
def test_bad_configurations_are_refused(tables, words):
    with pytest.raises(InputError, match=words):
        load_quantitative(tables).plan()
