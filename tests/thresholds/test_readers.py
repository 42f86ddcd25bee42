from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from scipy.special import ndtr

from bayes_mrmc import InputError, SamplerSettings, read_study, threshold
from bayes_mrmc.decisions.thresholds.misfit import MISFIT_BANDWIDTH
from bayes_mrmc.decisions.thresholds.readers import (
    ReaderCurve,
    make_population,
    mean_and_deviation,
    observed_rates,
    reader_noise,
)
from bayes_mrmc.models.latent import fit_latent
from bayes_mrmc.simulation import make_design, make_ratings, preset, simulate_table
from tests.support import assert_rate_at_most, assert_within_error, study_file

CUTPOINTS = np.array([-0.3, 0.45, 1.05, 1.8])
SEPARATIONS = np.array([1.2, 2.2])


def exact_curve(score, positive, cutpoints, separation, draws=1):
    ones = np.ones((draws, 1))
    return ReaderCurve(
        score,
        positive,
        np.arange(len(score)),
        np.append(score.min(), cutpoints),
        separation * ones,
        ones,
        cutpoints * ones,
    )


def population_of_twins(curve):
    generator = np.random.default_rng(0)
    noise = reader_noise(generator, 2, len(curve.cutpoint))
    return make_population(generator, {0: curve, 1: curve}, noise)


def quantile_scores(separation, hidden=0.0, count=2000):
    def normal(size):
        return stats.norm.ppf((np.arange(size) + 0.5) / size)

    unseen = round(hidden * count)
    score = np.concatenate([normal(count), normal(unseen), separation + normal(count - unseen)])
    return score, np.arange(2 * count) >= count


def test_a_threshold_between_ratings_is_their_cutpoint():
    score, positive = np.array([1.0, 3, 3, 5, 1, 5]), np.array([0, 0, 1, 1, 0, 1], bool)
    one = np.ones((1, 1))
    curve = ReaderCurve(
        score, positive, np.arange(6), np.array([1.0, 3, 5]), 2 * one, 1.5 * one, one * [0.2, 1.1]
    )
    latent = np.array([-np.inf, -np.inf, 0.2, 0.2, 1.1, 1.1, np.inf, np.inf])
    rates = curve.rates(np.arange(7.0))[:, 0]
    np.testing.assert_allclose(rates, [ndtr(-latent), ndtr((latent - 2) / 1.5)])


def test_grouped_scores_are_interpolated_by_rank_alone():
    score, positive = quantile_scores(1.5)
    cutpoints, cuts = np.quantile(score, np.arange(1, 10) / 10), np.linspace(-2.5, 4, 27)
    curve = exact_curve(score, positive, cutpoints, 1.5)
    truth = [ndtr(-cuts), ndtr(cuts - 1.5)]
    np.testing.assert_allclose(curve.rates(cuts)[:, 0, :-1], truth, atol=0.01)
    bent = curve._replace(score=np.exp(score), lowest=np.exp(curve.lowest))
    np.testing.assert_array_equal(bent.rates(np.exp(cuts)), curve.rates(cuts))


def test_rates_inside_a_category_cover_the_truth_when_only_the_ranks_are_unknown():
    generator, positive = np.random.default_rng(0), np.arange(200) >= 100
    cutpoints, misses = np.linspace(-0.75, 2.25, 9), []
    for _ in range(300):
        score = generator.normal(1.5 * positive)
        curve, cuts = exact_curve(score, positive, cutpoints, 1.5), np.sort(score)
        inside = np.flatnonzero((cuts > cutpoints[3]) & (cuts < cutpoints[4]))
        at = inside[len(inside) // 2]
        rates = curve.scattered(generator, cuts, curve.rates(cuts).repeat(200, axis=1))
        low, high = np.quantile(rates[0, :, at], [0.025, 0.975])
        misses.append(not low <= ndtr(-cuts[at]) <= high)
    assert_rate_at_most(misses, 0.065)
    assert any(misses)


def test_a_readers_steps_in_risk_allow_for_misfit_too_narrow_to_correct(monkeypatch):
    score, positive = quantile_scores(1.5, count=10_000)
    score[positive & (abs(score - 0.5) < 0.25) & (np.arange(len(score)) % 2 == 0)] += 0.5
    curve = exact_curve(score, positive, np.quantile(score, np.arange(1, 10) / 10), 1.5, 1000)

    def covers_step():
        rates = population_of_twins(curve).member(np.random.default_rng(0), curve)
        at = np.searchsorted(rates.cuts, [0.25, 0.75])
        low, high = np.quantile(np.diff(rates.draws[1][:, at]), [0.025, 0.975])
        return low <= np.ptp((score[positive, None] < rates.cuts[at]).mean(axis=0)) <= high

    assert covers_step()
    monkeypatch.setattr(
        "bayes_mrmc.decisions.thresholds.readers.DETAIL_BANDWIDTH", MISFIT_BANDWIDTH
    )
    assert not covers_step()


@pytest.mark.parametrize("readers", [3, 5])
def test_population_mean_follows_students_t_where_readers_are_alike(readers):
    generator = np.random.default_rng(0)
    values, noise = generator.uniform(0.3, 0.301, readers), reader_noise(generator, readers, 20_000)
    each = (np.full((1, 20_000, 1), value) for value in values)
    mean, deviation = mean_and_deviation(each, noise.weight, noise.spread_quantile)
    np.testing.assert_allclose(mean, values.mean())
    t = deviation.ravel() * stats.norm.pdf(stats.norm.ppf(values.mean())) / stats.sem(values)
    assert stats.kstest(t, stats.t(readers - 1).cdf).pvalue > 1e-4


@pytest.mark.parametrize("readers", [3, 5])
def test_a_small_error_rate_is_not_understated_when_readers_differ_widely(readers):
    generator, variance = np.random.default_rng(0), 0.3
    centre = stats.norm.ppf(0.05) * np.sqrt(1 + variance)
    panels = ndtr(generator.normal(centre, np.sqrt(variance), (readers, 1, 1, 600)))
    noise = reader_noise(generator, readers, 2000)
    mean, deviation = mean_and_deviation(panels, noise.weight, noise.spread_quantile)
    low, high = np.quantile(ndtr(stats.norm.ppf(mean) + deviation)[0], [0.05, 0.95], axis=0)
    # Student's t alone, without the skew, has its upper end too low in 14% of panels.
    assert_rate_at_most(high < 0.05, 0.05)
    assert_rate_at_most(low > 0.05, 0.08)


def test_misfit_of_a_binormal_curve_to_hidden_lesions_is_corrected():
    score, positive = quantile_scores(2.5, hidden=0.3)
    curve = exact_curve(score, positive, np.quantile(score, np.arange(1, 10) / 10), 1.75, 2000)
    twins = population_of_twins(curve)
    for rates in twins.rates, twins.member(np.random.default_rng(0), curve):
        at = np.searchsorted(rates.cuts, 0.5)
        truth = 0.3 * ndtr(0.5) + 0.7 * ndtr(-2)
        assert abs(curve.rates(rates.cuts)[1, 0, at] - truth) > 0.1
        assert np.median(rates.draws[1][:, at]) == pytest.approx(truth, abs=0.02)


@pytest.mark.parametrize("size", [1, 4])
def test_case_variance_of_identical_readers_is_binomial_in_the_clusters(size):
    score, positive = quantile_scores(1.5, count=50)
    curve = exact_curve(score.repeat(size), positive.repeat(size), CUTPOINTS, 1.5)
    curve = curve._replace(cluster=curve.cluster // size)
    called = score[:, None] >= np.append(CUTPOINTS, np.inf)
    rates = np.array([called[~positive].mean(axis=0), 1 - called[positive].mean(axis=0)])
    expected = rates, rates * (1 - rates) / 50
    np.testing.assert_allclose(observed_rates([curve] * 3, CUTPOINTS), expected, atol=1e-15)


def test_population_is_no_surer_than_its_cases_allow():
    score, positive = quantile_scores(1.5, count=200)
    certain = exact_curve(score, positive, np.quantile(score, np.arange(1, 10) / 10), 1.5, 4000)
    rates = population_of_twins(certain).rates
    at = np.searchsorted(rates.cuts, 0.75)
    binomial = np.sqrt(ndtr(0.75) * ndtr(-0.75) / 200)
    for draws in rates.draws[..., at]:
        assert draws.std() == pytest.approx(binomial, rel=0.1)


@pytest.fixture(scope="module")
def table():
    model = make_ratings(preset("HH-1.5")._replace(separation=SEPARATIONS), CUTPOINTS, shift=0.1)
    return simulate_table(model, make_design(5, 60, 50))


@pytest.fixture(scope="module")
def fit(table):
    settings = SamplerSettings(chains=2, warmup=200, draws=300, most_draws=300, least_ess=1e6)
    return fit_latent(table, settings=settings)


@pytest.fixture(scope="module")
def result(table, fit):
    return threshold(table, 2, 0.3, current={"A": 4}, fit=fit)


def test_population_rates_match_the_truth_in_every_category(result):
    sd = np.sqrt(1.06 + 0.1)
    for found, separation in zip(result.modalities.values(), SEPARATIONS, strict=True):
        assert found.threshold == min(found.categories, key=lambda each: each.risk.mean).threshold
        assert sum(each.probability_best for each in found.categories) == pytest.approx(1)
        for each, cut in zip(found.categories[1:-1], CUTPOINTS, strict=True):
            pairs = (each.sensitivity, separation - cut), (each.specificity, cut)
            for estimate, distance in pairs:
                assert_within_error(
                    estimate.mean, ndtr(distance / sd), np.ptp(estimate.interval) / 3.92
                )
    assert result.contrasts[0].probability_safer > 0.9
    assert ["current" in each.alternatives for each in result.modalities.values()] == [True, False]


def test_observed_rates_are_the_readers_mean(result, table):
    for label, block in result.to_dict()["modalities"].items():
        rows = table[table.modality == label]
        called = (rows.score >= block["threshold"]).groupby(rows.truth).mean()
        assert block["observed"] == pytest.approx(
            {
                "sensitivity": called[1],
                "specificity": 1 - called[0],
                "net_benefit": 0.3 * called[1] - 0.7 * called[0] / 2,
            }
        )


def test_each_reader_has_an_optimum_no_worse_than_the_common_one(result):
    assert len(result.reader_frame()) == 10
    for decision in result.decisions.values():
        for own in decision.readers.values():
            assert own.alternatives["common"].threshold == decision.choice.threshold
            assert own.alternatives["common"].extra_risk.mean >= 0


def test_an_unconverged_fit_is_an_alert(result):
    assert result.to_dict()["alerts"]
    assert repr(result).startswith("Latent model:")


def test_a_fit_that_passed_without_its_cutpoints_is_judged_on_them(table, fit):
    lenient = replace(fit, diagnostics=replace(fit.diagnostics, most_rhat=1.2, least_ess=10))
    assert not threshold(table, 2, fit=lenient).alerts
    cutpoint = fit.draws.cutpoint.copy()
    cutpoint[:300, 1, 2, 0] -= 1  # One chain disagrees with the other.
    (alert,) = threshold(
        table, 2, fit=replace(lenient, draws=fit.draws._replace(cutpoint=cutpoint))
    ).alerts
    assert f"at cutpoint 1 of reader {fit.study.readers[2]} in B" in alert


def test_a_fit_for_thresholds_watches_every_cutpoint(table, fit):
    watched = threshold(table, 2, progress=False).latent.diagnostics
    cutpoints = (fit.categories.used - 1).sum()
    assert sum("at cutpoint" in name for name in watched.rhat) == 2 * cutpoints
    assert watched.converged


def test_the_population_and_each_reader_meet_a_requirement(table, fit):
    result = threshold(table, min_sensitivity=0.75, level=0.9, fit=fit)
    for label, decision in result.decisions.items():
        draws = decision.curve.rates.draws[1]
        chances = (draws <= 0.25).mean(axis=0)
        assert decision.choice.threshold == decision.curve.thresholds[chances >= 0.9].max()
        assert [each.probability_met for each in decision.choice.categories] == pytest.approx(
            chances
        )
        for reader, own in decision.readers.items():
            scores = table[
                (table.modality == label)
                & (table.reader.astype(str) == reader)
                & (table.truth == 1)
            ].score
            found = int((scores >= own.threshold).sum())
            assert stats.binomtest(found, len(scores), 0.75, "greater").pvalue <= 0.1
    first, second = (each.specificity.mean for each in result.modalities.values())
    assert result.contrasts[0].risk_difference.mean == pytest.approx(first - second)
    assert "has a higher specificity than" in result.document().conclusion[-1]


def test_an_algorithm_beside_readers_gets_its_own_model(result, table, fit):
    mean = table.groupby(["case", "truth"], as_index=False).score.mean()
    algorithm = mean.assign(score=mean.score / 5 + np.linspace(0, 1e-3, len(mean)), reader="$AI")
    copies = pd.concat([table, algorithm.assign(modality="A"), algorithm.assign(modality="B")])
    both = threshold(copies, 2, 0.3, standalone="$AI", reference="A", fit=fit)
    alone = threshold(algorithm, 2, 0.3).modalities["1"]
    assert both.decisions["$AI"].model == "standalone"
    assert (both.modalities["$AI"].threshold, both.modalities["$AI"].risk) == (
        alone.threshold,
        alone.risk,
    )
    assert both.modalities["A"].risk == result.modalities["A"].risk
    (contrast,) = (each for each in both.contrasts if each.test == "$AI")
    widths = [np.ptp(both.modalities[label].risk.interval) for label in ("$AI", "A")]
    assert np.ptp(contrast.risk_difference.interval) < np.hypot(*widths)
    assert contrast.probability_safer > 0.9


def test_report_holds_every_plot(result, tmp_path):
    result.write_report(tmp_path / "page.html")
    assert (tmp_path / "page.html").read_text().count("data:image/png") == 2 * 2 + 3 + 1
    assert len(result.curve_frame()) == 12
    assert result.to_frame().threshold.tolist() == [
        each.threshold for each in result.modalities.values()
    ]


def test_a_fit_of_other_readings_and_replicates_are_refused(table, fit):
    with pytest.raises(InputError, match="other readings"):
        threshold(table.iloc[1:], 2, fit=fit)
    with pytest.raises(InputError, match="has replicates"):
        threshold(pd.concat([table.assign(replicate=1), table.assign(replicate=2)]), 2)


@pytest.mark.slow
@pytest.mark.parametrize("name", ["vandyke", "viper_screening_med", "mitotic_classify"])
def test_public_studies(name):
    study = read_study(study_file(name))
    result = threshold(study, 4)
    print(result)
    assert not result.to_dict()["alerts"]
    for decision in result.decisions.values():
        found = decision.choice
        assert found.threshold in study.score
        assert found.interval[0] <= found.threshold <= found.interval[1]
        risk = 1 - decision.observed["specificity"] + 4 * (1 - decision.observed["sensitivity"])
        assert found.risk.interval[0] <= risk <= found.risk.interval[1]
