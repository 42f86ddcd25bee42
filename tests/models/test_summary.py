"""The summary posterior against its definition, brute-force integration and closed forms."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import optimize, special, stats

from bayes_mrmc import Auc, DifferencePrior, Metric, Sensitivity, SummaryPriors, analyze, read_study
from bayes_mrmc.decisions.claims import joint_probability
from bayes_mrmc.decisions.statistics import StudyStatistics
from bayes_mrmc.estimators import case_covariance
from bayes_mrmc.estimators.cells import measure
from bayes_mrmc.models.summary.borrowing import VAGUE_SD
from bayes_mrmc.models.summary.evidence import Evidence
from bayes_mrmc.models.summary.layout import Estimand
from bayes_mrmc.models.summary.model import flat_posterior
from bayes_mrmc.models.summary.subgroups import shrink
from bayes_mrmc.simulation import make_aided_reading, make_design, preset, simulate_table
from tests.support import assert_within_error, study_file


def summary(source, **options):
    return analyze(source, model="summary", **options)


def source_of(name):
    if name == "aided":
        return simulate_table(make_aided_reading(), make_design(5, 50, 50))
    if name == "one way":
        aid = make_aided_reading(flag_separation=6.0, flag_cut=5.0, accept_reader=1.0)
        table = simulate_table(aid, make_design(5, 50, 50))
        return table.assign(score=(table["score"] > 1.3) * 1)
    if name == "unlike":
        model = preset("LH-1.5")._replace(separation=np.array([1.0, 3.0]))
        return simulate_table(model, make_design(5, 40, 30))
    if isinstance(name, int):
        return simulate_table(preset("LH-1.5"), make_design(name, 30, 25))
    return study_file(name)


def by_the_manual(table):
    """The distribution function of B - A in a crossed study, from all pairs of scores."""
    wide = table.pivot(index=["truth", "case"], columns=["modality", "reader"], values="score")
    negative, positive = (
        wide.loc[truth].to_numpy().T.reshape(2, -1, len(wide.loc[truth])) for truth in (0, 1)
    )
    wins = np.heaviside(positive[..., None, :] - negative[..., None], 0.5)
    gaps = wins[1] - wins[0]
    d, (readers, *sizes) = gaps.mean(axis=(1, 2)), gaps.shape
    shares = np.hstack(
        [
            (gaps.mean(axis) - d[:, None]) / np.sqrt(n * (n - 1))
            for axis, n in zip((2, 1), sizes, strict=True)
        ]
    )
    u, y, scatter = shares.mean(axis=0), d.mean(), d.var(ddof=1) / readers
    noise, total = shares.var(axis=0, ddof=1).sum() / readers, u @ u
    shared = max(total - noise, 0)

    error = np.sqrt(noise + shared / readers)
    a, b = 0.3 * error, 1.5 * error * np.sqrt(1 / sum(1 / n for n in sizes))
    tau = np.geomspace(1e-5 * a, 30 * b, 20_000)
    likelihood = stats.gamma.logpdf(
        scatter, (readers - 1) / 2, scale=2 * (tau**2 + noise) / (readers - 1)
    )
    weight = special.softmax(likelihood + np.log(tau / np.hypot(1, tau / a) / np.hypot(1, tau / b)))
    factor = (stats.t.ppf(0.975, sum(sizes) - 1) / stats.norm.ppf(0.975)) ** 2
    differing = total**2 / (u**4).sum()
    unseen = 3 * (0.5 / min(sizes)) ** 2 * np.exp(-differing)
    unseen += 3 * shared / differing * np.exp(-differing / 3)
    variance = tau**2 + noise + factor * shared + unseen

    skewness = (u**3).sum() / total**1.5
    z = stats.norm.ppf(wins.mean(axis=(1, 2, 3)))
    k = -np.diff(z * stats.norm.pdf(z) ** 3) / (stats.norm.pdf(z) ** 2).sum() ** 2
    h = np.clip(y * (u**3).sum() / total**2, 0, 1) * (1 - np.exp(-differing / 3))
    trust = np.minimum(tau**2, y**2 / (2 * readers))
    r = 2 * h**2 * trust * (2 - trust / variance) / y
    r = np.clip(
        np.where(abs(r) > abs(k * variance), r, k * variance),
        -np.sqrt(variance) / 2,
        np.sqrt(variance) / 2,
    )
    slope = r + (u**3).sum() / total * skewness**2 / (skewness**2 + 0.09)
    variance = (np.sqrt(variance) + abs(r) / 2) ** 2

    def cdf(value):
        gap = value - y + slope / 2
        return weight @ special.ndtr(gap / np.sqrt(np.maximum(variance + slope * gap, 1e-30)))

    return cdf


@pytest.mark.parametrize("name", ["crossed_ratings", "aided", "one way", "unlike", 2, 3, 300])
def test_a_difference_is_as_the_manual_defines_it(name):
    study = read_study(source_of(name))
    cdf, ours = by_the_manual(study.to_frame()), summary(study).contrasts[0].posterior
    expected = [optimize.brentq(lambda x, p=p: cdf(x) - p, -2, 2) for p in (0.025, 0.975)]
    assert_allclose(ours.interval, expected, atol=0.002 * np.ptp(expected))
    assert_allclose(ours.probability_greater, 1 - cdf(0), atol=5e-4)


@pytest.mark.parametrize(
    "name", ["crossed_continuous", "split_plot", "missing_at_random", "unpaired_readers"]
)
def test_the_inputs_are_obuchowski_and_rockettes(name):
    """Their variance is the readers' scatter plus the case variance that the readers share."""
    result = summary(study_file(name), covariance="delong")
    (contrast,), inputs = result.contrasts, result.findings.summary_inputs["B - A"]
    shared = max(inputs.case_variance - inputs.noise, 0)
    assert_allclose(inputs.readers_scatter + shared, contrast.obuchowski_rockette.variance)
    assert_allclose(contrast.posterior.mean, contrast.obuchowski_rockette.estimate)


def test_the_scatter_of_partly_paired_readers_has_the_stated_moments():
    table = simulate_table(preset("HH-1.5"), make_design(7, 12, 12))
    table = table[
        ~(
            (table.reader <= 2) & (table.modality == "A")
            | (table.reader == 3) & (table.modality == "B")
        )
    ]
    found = measure(read_study(table), Auc())
    statistics, cells = StudyStatistics(found), found.cells
    weights, means = statistics.layout.weights((1, 0)), statistics.layout.means
    residuals = np.eye(len(cells.reader)) - cells.membership @ means
    by_reader = (cells.reader == np.arange(7)[:, None]) * weights.cell @ residuals
    form, working = weights.correction * by_reader.T @ by_reader, np.eye(11) + 4 * cells.same_reader
    assert_allclose(np.trace(form @ working), weights.cell @ working @ weights.cell)
    expected_df = np.trace(form @ working) ** 2 / np.trace(form @ working @ form @ working)
    assert_allclose(weights.estimand.reader_df, expected_df)

    evidence, covariance = statistics.evidence(weights), case_covariance.delong(found)
    assert_allclose(evidence.scatter, found.estimate @ form @ found.estimate)
    assert_allclose(evidence.noise.sum(), np.trace(form @ covariance))
    assert_allclose(evidence.variance.sum(), weights.cell @ covariance @ weights.cell)


def test_a_reader_with_very_few_cases_counts_for_little():
    table = simulate_table(preset("HH-1.5"), make_design(6, 50, 50))
    table = table[(table.reader > 1) | table.case.isin([1, 2, 51, 52])]
    table.loc[table.reader == 1, "score"] = (table.truth == (table.modality == "A")) * 1.0
    whole, without = (
        summary(read_study(each, allow_below_chance=True)).contrasts[0]
        for each in (table, table[table.reader > 1])
    )
    assert whole.obuchowski_rockette.estimate < without.posterior.mean - 0.15
    assert abs(whole.posterior.mean - without.posterior.mean) < 0.02


def test_neither_a_margin_nor_the_level_changes_the_posterior():
    table = source_of("aided")
    plain, claimed = summary(table), summary(table, margin=0.01, level=0.8)
    assert claimed.summary.posterior(1, 0, 0.95) == plain.contrasts[0].posterior
    assert_allclose(claimed.summary.means, plain.summary.means)


def test_a_metrics_bound_changes_nothing():
    table = simulate_table(preset("HH-1.5"), make_design(5, 12, 12))
    table["score"] = 60 + 10 * table.score - 20 * (table.modality == "B")
    narrow, wide = (
        summary(
            table,
            endpoint=Metric(lambda _, score: score.mean(), largest=largest),
            summary_priors=SummaryPriors(difference=DifferencePrior(-15, 5)),
        )
        for largest in (120, 3600)
    )
    assert narrow.contrasts[0].posterior == wide.contrasts[0].posterior
    assert narrow.modalities["A"].posterior == wide.modalities["A"].posterior
    classical = narrow.contrasts[0].obuchowski_rockette.interval
    assert_allclose(
        narrow.contrasts[0].borrowing.without.interval, classical, atol=0.2 * np.ptp(classical)
    )


@pytest.mark.parametrize("name", ["three_modalities", "aided", "unlike", "unpaired_readers"])
def test_the_exported_draws_are_of_the_reported_posteriors(name):
    result = summary(source_of(name))
    draws, labels = result.to_datatree()["posterior"], result.study.modalities
    quantities = [(draws["mean"].sel(modality=m), result.modalities[m].posterior) for m in labels]
    for each in result.contrasts:
        test, reference = (draws["mean"].sel(modality=m) for m in (each.test, each.reference))
        assert_allclose(draws["difference"].sel(contrast=each.label), test - reference, atol=1e-15)
        test, reference = (result.modalities[m].posterior.mean for m in (each.test, each.reference))
        assert_allclose(each.posterior.mean, test - reference, atol=1e-12)
        quantities.append((draws["difference"].sel(contrast=each.label), each.posterior))
    for values, posterior in quantities:
        below = [(values < end).mean() for end in posterior.interval]
        assert_within_error(below, [0.025, 0.975], np.sqrt(0.025 * 0.975 / values.size))
        assert_within_error(values.mean(), posterior.mean, posterior.sd / np.sqrt(values.size))


def test_contrasts_do_not_depend_on_the_reference_or_on_a_third_modality():
    table = pd.read_csv(study_file("three_modalities"))
    every, named = summary(table), summary(table, reference="B")
    pair = summary(table[table.modality != "C"]).contrasts[0].posterior
    assert_allclose(every.contrasts[0].posterior.interval, pair.interval)
    assert_allclose(named.contrasts[0].posterior.interval, -np.array(pair.interval[::-1]))
    best = np.bincount(every.summary.means.argmax(axis=1)) / len(every.summary.means)
    assert_allclose([*every.findings.probability_best.values()], best)


def calls(*right, readers=1, cases=60):
    """Positives of which every reader finds so many in each modality."""
    rows = [
        {"reader": reader, "modality": m, "case": case, "truth": 1, "score": int(case < count)}
        for m, count in enumerate(right)
        for reader in range(readers)
        for case in range(cases)
    ]
    return summary(pd.DataFrame(rows), endpoint=Sensitivity())


@pytest.mark.parametrize("right", [20, 45, 57, 60])
def test_one_readers_proportion_gets_nearly_jeffreys_interval(right):
    found = np.array(calls(right).modalities["0"].posterior.interval)
    jeffreys = stats.beta.ppf([0.025, 0.975], right + 0.5, 60 - right + 0.5)
    assert_allclose(found, jeffreys, atol=1.5 / 60)


@pytest.mark.parametrize("cases", [20, 50, 200])
def test_no_side_of_one_readers_proportion_misses_too_often_by_the_binomial(cases):
    right, truth = np.arange(cases + 1), np.arange(0.5, 0.996, 0.0025)[:, None]
    share = right / cases
    variance = (share * (1 - share) / (cases - 1))[:, None]
    evidence = Evidence(share, 0 * share, 0 * variance, variance, 0 * variance, 0 * variance)
    estimand = Estimand(1, 0, (0.0, 0.0), cases, cases - 1, 1 / cases, 1.0)
    posterior = flat_posterior(estimand, evidence, SummaryPriors())
    for missed in posterior.quantile(0.025) > truth, posterior.quantile(0.975) < truth:
        assert (stats.binom.pmf(right, cases, truth) * missed).sum(axis=1).max() < 0.035


def test_modalities_that_never_differ_leave_the_doubt_of_the_rule_of_three():
    low, high = calls(45, 45, readers=8).contrasts[0].posterior.interval
    assert_allclose(low, -high)
    assert 3 / 60 < high < 3.7 / 60


def test_few_clusters_give_students_t_at_every_level():
    design = make_design(1, 40, 40, patients=6)
    table = simulate_table(preset("HH-1.5"), design).assign(cluster=np.tile(design.cluster, 2))
    estimand, evidence = StudyStatistics(measure(read_study(table), Auc())).about((1, 0))
    evidence = evidence._replace(third=0 * evidence.third, fourth=0 * evidence.fourth, level=None)
    levels = np.array([0.9, 0.975, 0.995])
    found = flat_posterior(estimand, evidence, SummaryPriors()).quantile(levels)
    expected = np.sqrt(evidence.variance.sum()) * stats.t.ppf(levels, 5)
    assert_allclose(found - evidence.estimate, expected, rtol=0.01)


@pytest.fixture(scope="module")
def flat():
    return summary(study_file("missing_at_random"))


def borrowed(flat, *prior):
    return summary(flat.study, summary_priors=SummaryPriors(difference=DifferencePrior(*prior)))


@pytest.mark.parametrize("weight", [1.0, 0.6])
def test_borrowing_is_reweighting_by_the_prior(flat, weight):
    result = borrowed(flat, 0.1, 0.03, weight)
    (contrast,), difference = result.contrasts, flat.summary.draws(1, 0)
    informative = weight * stats.norm.pdf(difference, 0.1, 0.03)
    density = informative + (1 - weight) * stats.norm.pdf(difference, 0, VAGUE_SD)
    for values, ours in (
        (difference, contrast.posterior.mean),
        (difference < contrast.posterior.interval[0], 0.025),
        (flat.summary.draws(0, None), result.modalities["A"].posterior.mean),
        (informative / density, contrast.borrowing.posterior_weight),
    ):
        mean = np.average(values, weights=density)
        error = np.linalg.norm(density * (values - mean)) / density.sum()
        assert_within_error(ours, mean, error + 1e-12)
    expected = weight * stats.norm.sf(0, 0.1, 0.03) + (1 - weight) / 2
    assert_allclose(contrast.borrowing.prior_probability, expected)
    means = [result.modalities[label].posterior.mean for label in "BA"]
    assert_allclose(np.subtract(*means), contrast.posterior.mean)


def test_a_prior_as_sharp_as_the_study_is_worth_its_cases(flat):
    found = borrowed(flat, 0.0, flat.contrasts[0].posterior.sd, 1.0).contrasts[0].borrowing
    assert_allclose(found.effective_cases, len(flat.study.cases), rtol=1e-4)


def test_a_very_sharp_prior_is_the_posterior(flat):
    found = borrowed(flat, 0.02, 1e-5, 1.0).contrasts[0].posterior
    assert_allclose(found.interval, 0.02 + 1.96e-5 * np.array([-1, 1]), atol=1e-7)


def test_a_robust_prior_gives_way_to_a_study_that_contradicts_it(flat):
    without = flat.contrasts[0].posterior
    robust, plain = (borrowed(flat, 0.5, 0.02, w).contrasts[0].posterior for w in (0.8, 1.0))
    assert abs(robust.mean - without.mean) < 0.2 * without.sd
    assert plain.mean > without.interval[1]


@pytest.mark.parametrize("correlation", [-0.99, -0.4, 0.0, 0.9])
def test_two_claims_are_joined_by_the_bivariate_normal(correlation):
    covariance = [[1, correlation], [correlation, 1]]
    expected = stats.multivariate_normal.cdf(special.ndtri([0.9, 0.3]), cov=covariance)
    assert_allclose(joint_probability(0.9, 0.3, correlation), expected, atol=1e-5)


def test_partial_pooling_is_the_hierarchical_posterior():
    estimate, sd = np.array([0.0, 0.05, 0.16]), np.array([0.03, 0.05, 0.06])
    covariance = np.outer(sd, sd) * (0.3 + 0.7 * np.eye(3))
    random = np.random.default_rng(1)
    count = 1_000_000
    spread = 0.06 * np.abs(random.standard_cauchy((count, 1)))
    truths = random.uniform(-0.5, 0.6, (count, 1)) + spread * random.normal(size=(count, 3))
    likelihood = stats.multivariate_normal.pdf(truths, estimate, covariance)
    weight, means, sds = shrink(estimate, covariance, 0.06)
    for values, ours in (truths, weight @ means), (truths**2, weight @ (means**2 + sds**2)):
        mean = np.average(values, axis=0, weights=likelihood)
        error = np.linalg.norm(likelihood[:, None] * (values - mean), axis=0) / likelihood.sum()
        assert_within_error(ours, mean, error)
