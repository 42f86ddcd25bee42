"""The summary posterior against brute-force integration and closed forms."""

from dataclasses import replace

import jax
import numpy as np
import pandas as pd
import pytest
from bayes_mrmc.models.summary.covariance import positive_part
from numpy.testing import assert_allclose
from scipy import optimize, special, stats

from bayes_mrmc.estimators import case_covariance
from bayes_mrmc.estimators.cells import measure
from bayes_mrmc.estimators.endpoints import Auc
from bayes_mrmc.estimators.proportions import Sensitivity
from bayes_mrmc.models.summary import DifferencePrior, SummaryPriors, fit_summary
from bayes_mrmc.models.summary.borrowing import VAGUE_SD, borrow, describe_borrowing
from bayes_mrmc.models.summary.subgroups import shrink
from bayes_mrmc.simulation import make_design, preset, simulate_table
from bayes_mrmc.study import read_study
from tests.support import assert_within_error, study_file


def by_cells(measured, fit):
    cells, covariance = measured.cells, 0
    for stratum, common, personal in zip(measured.strata, *fit.pooled, strict=True):
        read = stratum.matrix().toarray()
        read /= read.sum(axis=1, keepdims=True)
        if len(personal) == 2:
            personal = np.where(np.eye(2), np.trace(personal) / 2, personal)
        pair = np.ix_(cells.modality, cells.modality)
        covariance += read @ read.T * (common[pair] + personal[pair] * cells.same_reader)
    return covariance


def brute_force(measured, fit, contrast, nodes):
    """The model's definition on a fine even grid, with a wide normal for the flat prior."""
    cells, covariance = measured.cells, by_cells(measured, fit)
    prior = 100 * cells.membership @ cells.membership.T
    link = 100 * cells.membership @ contrast
    residual = measured.estimate - 0.8

    def at(reader, interaction):
        total = prior + covariance + reader**2 * cells.same_reader
        total += interaction**2 * np.eye(len(link))
        solved = np.linalg.solve(total, np.column_stack([residual, link]))
        log_weight = -(np.linalg.slogdet(total)[1] + residual @ solved[:, 0]) / 2
        log_weight -= 2 * np.log1p((reader / fit.priors.reader_scale) ** 2 / 3)
        log_weight -= 2 * np.log1p((interaction / fit.priors.modality_reader_scale) ** 2 / 3)
        return log_weight, link @ solved[:, 0], 100 * contrast @ contrast - link @ solved[:, 1]

    log_weight, mean, variance = np.vectorize(at)(nodes[0][:, None], nodes[1])
    if cells.modalities == 2 and len(link) == 2 * len(set(cells.reader)):
        by_modality = measured.estimate.reshape(2, -1)
        first, second = stats.norm.pdf(stats.norm.ppf(by_modality.mean(axis=1))) ** 2
        gaps = np.kron([-1, 1], np.eye(len(link) // 2))
        alone = [
            stats.multivariate_normal(
                cov=gaps @ (prior + covariance) @ gaps.T + 2 * sd**2 * np.eye(len(gaps))
            ).logpdf(gaps @ residual)
            - 2 * np.log1p((sd / fit.priors.modality_reader_scale) ** 2 / 3)
            for sd in nodes[1]
        ]
        lost = ((first - second) / (first + second)) ** 2
        log_weight += lost * (alone - special.logsumexp(log_weight, axis=0))
    weight = special.softmax(log_weight)
    return lambda x: np.sum(weight * special.ndtr((x - mean) / np.sqrt(variance)))


def midpoints(top, count):
    return top * (np.arange(count) + 0.5) / count


@pytest.mark.parametrize(
    "name", ["missing_at_random", "unpaired_readers", "three_modalities", "many", "unlike"]
)
def test_the_quadrature_is_the_models_posterior(name):
    if name == "many":
        source, nodes = (
            simulate_table(preset("LH-1.5"), make_design(60, 30, 25)),
            [midpoints(0.1, 40)] * 2,
        )
    elif name == "unlike":
        model = preset("LH-1.5")._replace(separation=np.array([1.0, 3.0]))
        source, nodes = simulate_table(model, make_design(5, 40, 30)), [midpoints(0.6, 70)] * 2
    else:
        source, nodes = study_file(name), [midpoints(0.6, 70)] * 2
    study = read_study(source)
    measured = measure(study, Auc())
    fit = fit_summary(measured, SummaryPriors(reader_scale=0.1))
    contrast = np.eye(len(study.modalities))[1] - np.eye(len(study.modalities))[0]
    cdf = brute_force(measured, fit, contrast, nodes)
    ours = replace(fit, own={}).posterior(1, 0)
    expected = [optimize.brentq(lambda x, p=p: cdf(x) - p, -1, 1) for p in (0.025, 0.975)]
    assert_allclose(ours.interval, expected, atol=0.002 * ours.sd)
    assert_allclose(ours.probability_greater, 1 - cdf(0), atol=5e-4)


@pytest.mark.parametrize(("test", "reference"), [(1, None), (2, 0)])
def test_own_readers_posterior_is_that_of_their_values_alone(test, reference):
    study = read_study(pd.read_csv(study_file("three_modalities")).sample(frac=0.8, random_state=0))
    measured = measure(study, Auc())
    fit = fit_summary(measured, SummaryPriors(0.03, 0.04))
    picker = np.eye(15)[5 * test :][:5] - (0 if reference is None else np.eye(15)[:5])
    values, of_cases = picker @ measured.estimate, picker @ by_cells(measured, fit) @ picker.T
    scale = np.hypot(0.03 if reference is None else 0.04, 0.04)
    means, sds = values.mean() + np.linspace(-0.6, 0.6, 1201), midpoints(0.8, 200)
    density = sum(
        stats.t.pdf(sd / scale, 3)
        * stats.multivariate_normal(values, of_cases + sd**2 * np.eye(5)).pdf(
            np.outer(means, [1] * 5)
        )
        for sd in sds
    )
    ours = fit.own[test, reference]
    expected = (density.cumsum() - density / 2) / density.sum()
    for at in 500, 600, 700:
        assert_allclose(ours.cdf(means[at]), expected[at], atol=5e-4)


def test_the_pooled_covariance_of_a_crossed_study_is_the_mean_of_delongs():
    measured = measure(read_study(study_file("crossed_continuous")), Auc())
    delong, pooled = case_covariance.delong(measured), fit_summary(measured).pooled
    cases = np.array([40, 30])[:, None, None]
    scale = (stats.norm.ppf(0.975) / stats.t.ppf(0.975, cases - 1)) ** 2 / cases
    common, personal = ((scale * part).sum(axis=0) for part in pooled)
    blocks = delong.reshape(2, 5, 2, 5).transpose(0, 2, 1, 3)
    within = np.trace(blocks, axis1=2, axis2=3)
    assert_allclose(common + personal, within / 5)
    assert_allclose(common, (blocks.sum(axis=(2, 3)) - within) / 20)


def test_the_closed_form_projection_is_the_eigenvalue_one():
    random = np.random.default_rng(0).normal(size=(200, 2, 2))
    matrices = np.concatenate([random + random.mT, [np.eye(2), -np.eye(2), np.zeros((2, 2))]])
    values, vectors = np.linalg.eigh(matrices)
    with jax.enable_x64(True):
        ours = positive_part(jax.numpy.asarray(matrices))
    assert_allclose(ours, (vectors * values.clip(0)[:, None]) @ vectors.mT, atol=1e-12)


def one_reader(*right, cases=60):
    """Sensitivities of separate sets of positives, one in each modality."""
    rows = [
        {
            "reader": "r",
            "modality": m,
            "case": f"{m}-{case}",
            "truth": 1,
            "score": int(case < count),
        }
        for m, count in enumerate(right)
        for case in range(cases)
    ]
    return fit_summary(measure(read_study(pd.DataFrame(rows)), Sensitivity()))


def wilson(right, cases=60):
    """With Student's t and n - 1, as the model has them."""
    level = 2 * stats.norm.cdf(stats.t.ppf(0.975, cases - 1) * np.sqrt(cases / (cases - 1))) - 1
    return np.array(stats.binomtest(right, cases).proportion_ci(level, "wilson"))


def test_plain_proportions_get_wilsons_and_newcombes_intervals():
    fit = one_reader(45, 57)
    (low0, high0), (low1, high1) = wilson(45), wilson(57)
    assert_allclose(fit.posterior(1, None).interval, [low1, high1])
    below, above = np.hypot(0.95 - low1, high0 - 0.75), np.hypot(high1 - 0.95, 0.75 - low0)
    assert_allclose(fit.posterior(1, 0).interval, [0.2 - below, 0.2 + above])
    for pair in (1, None), (1, 0):
        low = fit.posterior(*pair).interval[0]
        assert_allclose(fit.probability_above(*pair, low), 0.975)


def test_a_perfect_proportion_gets_wilsons_interval():
    assert_allclose(one_reader(45, 60).posterior(1, None).interval, wilson(60), atol=2e-3)


@pytest.fixture(scope="module")
def flat():
    return fit_summary(measure(read_study(study_file("missing_at_random")), Auc()))


@pytest.mark.parametrize("weight", [1.0, 0.6])
def test_borrowing_is_reweighting_by_the_prior(flat, weight):
    borrowed = borrow(flat, DifferencePrior(0.1, 0.03, weight), 1, 0)
    means, _ = flat.draws(0, 400_000)
    difference = means[:, 1] - means[:, 0]
    informative = weight * stats.norm.pdf(difference, 0.1, 0.03)
    density = informative + (1 - weight) * stats.norm.pdf(difference, 0, VAGUE_SD)
    found = describe_borrowing(borrowed, flat.posterior(1, 0), 80, 0.0)
    for values, ours in (
        (difference, borrowed.posterior(1, 0).mean),
        (means[:, 0], borrowed.posterior(0, None).mean),
        (informative / density, found.posterior_weight),
    ):
        mean = np.average(values, weights=density)
        error = np.linalg.norm(density * (values - mean)) / density.sum()
        assert_within_error(ours, mean, error + 1e-12)
    expected = weight * stats.norm.sf(0, 0.1, 0.03) + (1 - weight) / 2
    assert_allclose(found.prior_probability, expected)


def test_a_prior_as_sharp_as_the_study_is_worth_its_cases(flat):
    without = flat.posterior(1, 0)
    borrowed = borrow(flat, DifferencePrior(0.0, without.sd, 1.0), 1, 0)
    assert_allclose(describe_borrowing(borrowed, without, 80, 0.0).effective_cases, 80, rtol=1e-4)


def test_a_robust_prior_gives_way_to_a_study_that_contradicts_it(flat):
    without = flat.posterior(1, 0)
    robust, plain = (borrow(flat, DifferencePrior(0.4, 0.02, w), 1, 0) for w in (0.8, 1.0))
    assert abs(robust.posterior(1, 0).mean - without.mean) < 0.2 * without.sd
    assert plain.posterior(1, 0).mean > without.interval[1]


def test_partial_pooling_is_the_hierarchical_posterior():
    estimate, sd = np.array([0.0, 0.05, 0.16]), np.array([0.03, 0.05, 0.06])
    covariance = np.outer(sd, sd) * (0.3 + 0.7 * np.eye(3))
    random = np.random.default_rng(1)
    count = 1_000_000
    spread = 0.06 * np.abs(random.standard_t(3, (count, 1)))
    truths = random.uniform(-0.5, 0.6, (count, 1)) + spread * random.normal(size=(count, 3))
    likelihood = stats.multivariate_normal.pdf(truths, estimate, covariance)
    weight, means, sds = shrink(estimate, covariance, 0.06)
    for values, ours in (truths, weight @ means), (truths**2, weight @ (means**2 + sds**2)):
        mean = np.average(values, axis=0, weights=likelihood)
        error = np.linalg.norm(likelihood[:, None] * (values - mean), axis=0) / likelihood.sum()
        assert_within_error(ours, mean, error)
