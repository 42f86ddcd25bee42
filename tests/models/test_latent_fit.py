"""Whole fits. Most studies here have the shape of `crossed_ratings`, and share its compilation."""

import json
import subprocess
import sys
from dataclasses import replace

import jax
import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure as Canvas
from scipy import stats

from bayes_mrmc import analyze
from bayes_mrmc.errors import InputError
from bayes_mrmc.models.latent import LatentPriors, fit_latent, power_scaling
from bayes_mrmc.models.latent.check import empirical_aucs
from bayes_mrmc.models.latent.result import from_tree
from bayes_mrmc.models.netcdf import (
    load_tree,
    make_tree,
    save_tree,
    study_dataset,
    study_from_dataset,
)
from bayes_mrmc.models.power_scaling import SENSITIVE
from bayes_mrmc.models.sampler_settings import SamplerSettings
from bayes_mrmc.report.document import Figure
from bayes_mrmc.report.documents.latent import latent_methods, latent_sections
from bayes_mrmc.simulation import (
    exact_components,
    make_clustered,
    make_design,
    make_ratings,
    make_roe_metz,
    preset,
    simulate_table,
)
from bayes_mrmc.study import read_study
from bayes_mrmc.tasks import latent_findings
from tests.support import FALSE_ALARM, ROOT, STUDIES_WITH_TRUTH, assert_within_error, study_file

LIGHT = SamplerSettings(chains=2, warmup=150, draws=300, most_rhat=1.05, least_ess=100)
BASELINE = {"mean": 0.087826, "sd": 0.039564, "ess": 3417}
"""From `benchmarks/baselines/plain_latent_fit.py crossed_ratings.csv 4`."""
PLAIN = LatentPriors(
    skill_mean=0.7,
    skill_sd=1.0,
    modality_reader_scale=0.15,
    variety_modality_sd=0,
    noise_modality_sd=0,
    cut_scale_sd=0,
    cut_centre_sd=0,
)
"""That script's priors."""


@pytest.fixture(scope="module")
def ratings():
    return pd.read_csv(study_file("crossed_ratings"), dtype={"reader": str})


@pytest.fixture(scope="module")
def fit(ratings):
    return fit_latent(ratings)


def light_fit(readings, **options):
    fit = fit_latent(readings, settings=LIGHT, **options)
    assert fit.diagnostics.converged, fit.diagnostics.verdict
    return fit


def describe(fit):
    """Builds all that a report shows, and returns the warnings."""
    pairs = fit.pairs
    for section in latent_sections(fit, pairs, 0.9):
        for block in section.blocks:
            if isinstance(block, Figure):
                assert block.draw(Canvas().subplots()).has_data()
    content = latent_findings.latent_content(fit, pairs, 0.9)
    assert len(content["readers"]) == fit.categories.read.sum()
    assert len(content["auc_components"]["contrasts"]) == len(pairs)
    return " ".join(latent_findings.latent_warnings(fit))


def assert_agrees(fit, baseline):
    ours = fit.summarise(fit.difference(1, 0))
    error = ours.sd * np.sqrt(1 / ours.ess + 1 / baseline["ess"])
    # An SD's error is 0.71 of a mean's for normal draws; heavier tails and HMC's poorer mixing of
    # squares are allowed twice that.
    estimates, truth = [ours.mean, ours.sd], [baseline["mean"], baseline["sd"]]
    assert_within_error(estimates, truth, error * np.array([1, 1.41]))


def test_it_agrees_with_the_plain_fit(ratings):
    assert_agrees(fit_latent(ratings, priors=PLAIN), BASELINE)


def test_it_converges(fit):
    assert fit.diagnostics.worst_rhat <= 1.01
    assert fit.diagnostics.worst_ess >= 400
    assert len(fit.diagnostics.rhat) == 2 * 3 + 2 + 2 * 6
    assert describe(fit) == ""
    assert latent_findings.latent_alerts(fit) == []
    assert max(x[0].size for x in fit.draws if x is not None) < len(fit.study.cases)


def test_rescoring_and_row_order_change_nothing(ratings):
    power = 1 + pd.factorize(ratings.reader + ratings.modality)[0] / 7
    changed = ratings.assign(score=ratings.score**power - 50).sample(frac=1, random_state=0)
    np.testing.assert_equal(light_fit(changed).draws, light_fit(ratings).draws)


def test_priors_take_effect(ratings):
    pinned = light_fit(ratings, priors=LatentPriors(skill_mean=0.5, skill_sd=0.01))
    np.testing.assert_allclose(pinned.draws.skill.mean(axis=0), 0.5, atol=0.01)


def test_a_sceptical_prior_shrinks_the_difference_as_normal_theory_says(fit, ratings):
    priors = LatentPriors().sceptical(difference_sd=0.03, auc=0.8)
    doubting = light_fit(ratings, priors=priors)
    prior_sd = 0.03 / stats.norm.pdf(stats.norm.ppf(0.8))
    before, after = (np.diff(each.draws.skill)[:, 0] for each in (fit, doubting))
    # The default posterior, reweighted by the ratio of the two priors of the difference.
    weights = stats.norm.pdf(before, 0, prior_sd) / stats.norm.pdf(
        before, 0, 2**0.5 * priors.skill_sd
    )
    reweighted_size = weights.sum() ** 2 / np.sum(weights**2)
    error = after.std() * np.sqrt(1 / doubting.summarise(after).ess + 2 / reweighted_size)
    assert_within_error(after.mean(), np.average(before, weights=weights), error)
    default, sceptical = (
        power_scaling(each, {"B - A": each.difference("B", "A")})["B - A"]
        for each in (fit, doubting)
    )
    assert default < SENSITIVE < sceptical


@pytest.mark.filterwarnings("ignore:DataTree.ds is deprecated")
def test_power_scaling_is_arvizs_on_the_tree(fit):
    import arviz_stats

    theirs = arviz_stats.psense_summary(fit.to_datatree(), var_names="difference", round_to=12)
    ours = power_scaling(fit, {"A/B": fit.difference("B", "A")})
    assert ours["A/B"] == pytest.approx(theirs.prior.item())


def test_it_recovers_simulated_parameters():
    # Negatives have case variance 1 and positives 1.96, so a difference has variance 2.96.
    shares = np.array([[0.4, 0.1, 0.2, 0.3], [0.15, 0.4, 0.1, 0.35]])
    case, modality_case, reader_case, residual = shares.T * [1, 1.96]
    skill, sd_reader, sd_interaction = np.array([0.8, 1.2]), 0.25, 0.12
    truth = make_roe_metz(
        skill * np.sqrt(2.96),
        reader=2.96 * sd_reader**2 / 2,
        modality_reader=2.96 * sd_interaction**2 / 2,
        case=case,
        modality_case=modality_case,
        reader_case=reader_case,
        modality_reader_case=residual,
    )
    fit = light_fit(simulate_table(truth, make_design(16, 300, 300, groups=4)))
    for draws, value, widest in (
        (fit.draws.auc, np.asarray(truth.auc()), 0.03),
        (fit.draws.shares, shares, 0.06),
        (fit.draws.modality_spread, 1.4, 0.15),
        (fit.draws.sd_reader, sd_reader, 0.1),
        (fit.draws.sd_modality_reader, sd_interaction, 0.06),
    ):
        assert np.max(draws.std(axis=0)) < widest
        assert_within_error(draws.mean(axis=0), value, draws.std(axis=0))
    # Grouping continuous scores makes no real ties.
    assert np.abs(fit.draws.tied_auc - fit.draws.auc).max() < 1e-3
    assert fit.predictive_check().passed


@pytest.mark.slow
def test_a_modality_in_which_readers_only_agree_better_is_not_found_better():
    terms = {"reader": 0, "modality_reader": 0, "case": 0.3, "reader_case": 0.1}
    truth = make_roe_metz(
        1.3,
        **terms,
        modality_case=[[0.1, 0.1], [0.45, 0.45]],
        modality_reader_case=[[0.5, 0.5], [0.15, 0.15]],
    )
    table = simulate_table(truth, make_design(16, 300, 300, groups=4))
    fit, rigid = light_fit(table), light_fit(table, priors=LatentPriors(noise_modality_sd=0))
    difference = fit.difference("B", "A")
    assert_within_error(difference.mean(), 0, difference.std())
    assert rigid.difference("B", "A").mean() > difference.mean() + 2 * difference.std()
    log_ratio = np.log(fit.draws.noise[:, 1] / fit.draws.noise[:, 0])
    assert_within_error(log_ratio.mean(0), np.log(0.25 / 0.75 * 0.4 / 0.6) / 2, log_ratio.std(0))


@pytest.mark.slow
def test_readers_who_are_all_strict_are_not_made_more_sensitive():
    table = simulate_table(preset("HH-1.5"), make_design(12, 60, 60))
    fit = fit_latent(table.assign(score=1 * (table.score > 1.6)), settings=LIGHT)
    gap = fit.draws.tied_auc.mean(axis=0) - np.nanmean(empirical_aucs(fit.study), axis=1)
    assert np.all(np.abs(gap) < fit.draws.tied_auc.std(axis=0))


@pytest.mark.slow
def test_the_priors_of_many_cutpoints_do_not_set_the_shares():
    table = simulate_table(preset("HL-0.75"), make_design(25, 50, 50))
    fit, rigid = (
        fit_latent(table, priors=LatentPriors(cut_scale_sd=sd), settings=LIGHT) for sd in (1, 0)
    )
    ours, biased = (each.draws.shares[..., 2:].sum(axis=-1).mean(axis=-1) for each in (fit, rigid))
    assert_within_error(ours.mean(), 0.4, ours.std())
    assert biased.mean() > ours.mean() + ours.std()


def test_a_readers_tied_auc_is_that_of_ratings_drawn_from_the_curve(fit):
    draws, generator, cases = fit.draws, np.random.default_rng(0), 400_000
    at = 7, 1, 2
    latent = generator.normal([0, draws.separation[at]], [1, draws.spread[at]], (cases, 2))
    for scores, auc in (
        (latent, draws.reader_auc),
        (np.searchsorted(draws.cutpoint[at], latent), draws.reader_tied_auc),
    ):
        success = np.heaviside(scores[:, 1] - scores[:, 0], 0.5)
        assert_within_error(success.mean(), auc[at], stats.sem(success))


def test_components_equal_the_simulators_exact_ones(fit):
    some = np.arange(0, 2000, 100)
    with jax.enable_x64(True):
        models = fit.roe_metz(some)
        exact = np.asarray(jax.jit(jax.vmap(exact_components))(models))
        np.testing.assert_allclose(fit.roe_metz(200).auc(), fit.draws.auc[200], atol=1e-6)
    np.testing.assert_allclose(fit.auc_components("B")[some], exact[:, 1, 1], atol=1e-6)
    uncapped = (np.minimum(models.modality_case, models.modality_reader_case) > 0).all(axis=(1, 2))
    assert uncapped.mean() > 0.5
    difference = exact[:, 0, 0] + exact[:, 1, 1] - 2 * exact[:, 0, 1]
    ours = fit.auc_components("B", "A")[some]
    np.testing.assert_allclose(ours[uncapped], difference[uncapped], atol=1e-6)
    assert min(np.min(field) for field in models[1:]) >= 0


def test_the_report_gives_component_intervals_that_hold_the_equal_tailed_ones(fit):
    bounds = fit.auc_component_intervals("B", "A", level=0.9)
    plain = np.quantile(fit.auc_components("B", "A"), [0.05, 0.95], axis=0).T
    extension = (bounds - plain) * [-1, 1]
    np.testing.assert_allclose(extension.min(axis=1), 0, atol=1e-12)
    (contrast,) = latent_findings.latent_content(fit, [(1, 0)], 0.9)["auc_components"]["contrasts"]
    assert contrast["ND"]["interval"] == bounds[2].tolist()
    assert bounds[2, 1] > plain[2, 1]


def test_the_predictive_check_fails_for_other_readings(fit, ratings):
    assert fit.predictive_check().passed
    wrong = replace(fit, study=read_study(ratings.assign(score=6 - ratings.score)))
    assert not wrong.predictive_check().passed
    assert "fails its predictive check" in describe(wrong)


def test_identical_modalities_get_an_interval_around_zero(ratings):
    first = ratings.query("modality == 'A'")
    fit = light_fit(pd.concat([first, first.assign(modality="B")]))
    difference = fit.summarise(fit.difference("B", "A"))
    assert_within_error(difference.mean, 0, difference.sd / np.sqrt(difference.ess))
    assert 0 < difference.sd < 0.02


def test_perfect_constant_and_one_class_readers(ratings):
    perfect, constant, one_class = sorted(ratings.reader.unique())[:3]
    score = ratings.score.mask(ratings.reader == perfect, 1 + 4 * ratings.truth)
    readings = ratings.assign(score=score.mask(ratings.reader == constant, 3))
    fit = light_fit(readings[(readings.reader != one_class) | (readings.truth == 1)])
    assert np.isfinite(fit.draws.reader_auc).all()
    assert fit.draws.reader_auc.mean(axis=(0, 1)).argmax() == 0
    np.testing.assert_allclose(fit.draws.reader_tied_auc[:, :, 1], 0.5)
    warnings = describe(fit)
    assert f"one score only (reader {constant} in A" in warnings
    assert f"one class only (reader {one_class} in A" in warnings


@pytest.mark.slow
def test_two_readers_get_a_wider_interval_than_six(fit, ratings):
    two = fit_latent(ratings[ratings.reader.isin(ratings.reader.unique()[:2])])
    assert two.diagnostics.converged, two.diagnostics.verdict
    assert fit.difference(1, 0).std() < two.difference(1, 0).std() < 0.15
    assert describe(two) == ""


def test_one_reader_of_binary_scores_is_spoken_of_alone(ratings):
    readings = ratings[ratings.reader == ratings.reader[0]]
    fit = light_fit(readings.assign(score=(readings.score > 2) * 1))
    np.testing.assert_allclose(fit.draws.auc, fit.draws.reader_auc[..., 0], atol=1e-6)
    gap = fit.draws.tied_auc.mean(axis=0) - empirical_aucs(fit.study)[:, 0]
    assert np.all(np.abs(gap) < fit.draws.tied_auc.std(axis=0))
    assert list(fit.latent_components()) == ["case + reader_case", "modality_case + residual"]
    warnings = describe(fit)
    assert f"reader {ratings.reader[0]} alone" in warnings
    assert "two scores" in warnings


def clustered_table(seed, readers=3):
    """Thirty patients of one truth each, with six regions that are scored much alike."""
    base = make_roe_metz(
        [1.2, 1.5],
        reader=0.005,
        modality_reader=0.005,
        case=0.4,
        modality_case=0.3,
        reader_case=0.1,
        modality_reader_case=0.2,
    )
    design = make_design(readers, 90, 90)
    design = type(design)(design.reads, design.truth, np.arange(180) // 6)
    model = make_ratings(make_clustered(base, 0.7), [-0.5, 0.3, 1.0, 1.8])
    return simulate_table(model, design, seed=seed), np.asarray(base.auc())


@pytest.mark.slow
def test_clusters_widen_the_interval_to_what_the_patients_support(tmp_path):
    readings, _ = clustered_table(0)
    fit = light_fit(readings)
    assert fit.draws.cluster_shares.mean(axis=0).min() > 0.5
    # Independent cases would give an AUC near 0.8 a standard error under 0.033 (180 readings).
    readers_mean = fit.draws.reader_auc.mean(axis=-1)
    for each in map(fit.summarise, readers_mean.T):
        assert each.sd > 0.033 * (1 + stats.norm.isf(FALSE_ALARM) / np.sqrt(2 * each.ess))
    assert "within clusters" in latent_methods(fit)
    describe(fit)
    assert_survives_saving(fit, tmp_path / "fit.nc")


def assert_survives_saving(fit, path):
    tree = fit.to_datatree()
    groups = {name: group.to_dataset() for name, group in tree.children.items()}
    save_tree(make_tree(groups, "fit", 1, **tree.attrs), path)
    loaded = load_tree(path, "fit", 1)
    again = from_tree(loaded, study_from_dataset(loaded["observed_data"].to_dataset()), fit.pairs)
    np.testing.assert_equal(again.draws, fit.draws)
    np.testing.assert_equal((again.diverged, again.energy), (fit.diverged, fit.energy))
    assert again.study.data_hash() == fit.study.data_hash()
    for name in "priors", "settings", "seed", "diagnostics":
        assert getattr(again, name) == getattr(fit, name)


def test_the_tree_is_labelled_for_arviz_and_survives_saving(fit, tmp_path):
    import arviz_stats

    tree = fit.to_datatree()
    assert tree.posterior.cutpoint.dims == ("chain", "draw", "modality", "reader", "cut")
    difference = tree.posterior.difference.sel(contrast="B - A")
    np.testing.assert_array_equal(difference.to_numpy().ravel(), fit.difference("B", "A"))
    ess = arviz_stats.ess(tree, var_names="difference").difference.item()
    assert ess == pytest.approx(fit.diagnostics.ess["the AUC difference B - A"])
    assert_survives_saving(fit, tmp_path / "fit.nc")


def test_arvizs_energy_prior_and_predictive_plots_take_an_analysis(ratings):
    import arviz
    from matplotlib import pyplot

    analysis = analyze(ratings, sampler=LIGHT, progress=False)
    tree = analysis.to_datatree()
    observed = tree.observed_data.empirical_auc.to_numpy()
    np.testing.assert_allclose(observed, empirical_aucs(analysis.study).ravel())
    replicated = tree.posterior_predictive.empirical_auc.to_numpy()[0]
    assert_within_error(replicated.mean(axis=0), observed, replicated.std(axis=0))
    for plots in (
        arviz.plot_energy(tree),
        arviz.plot_prior_posterior(tree, var_names=["difference", "sd_reader"]),
        arviz.plot_ppc_dist(tree, var_names="empirical_auc"),
    ):
        assert all(axes.has_data() for axes in plots.viz["figure"].item().axes)
    pyplot.close("all")
    earlier = replace(analysis.latent, energy=None).to_datatree()
    assert from_tree(earlier, analysis.study, analysis.latent.pairs).energy is None


def test_saved_readings_keep_labels_and_only_the_columns_named(ratings, tmp_path):
    readings = ratings.assign(reader="é/" + ratings.reader, site="001", name="private")
    study = read_study(readings, low_is_positive=True)
    save_tree(make_tree({"x": study_dataset(study, ["site"])}, "fit", 1), tmp_path / "x.nc")
    again = study_from_dataset(load_tree(tmp_path / "x.nc", "fit", 1)["x"].to_dataset())
    assert again.data_hash("site") == study.data_hash("site")
    assert (again.negated, again.notes) == (True, study.notes)
    assert b"private" not in (tmp_path / "x.nc").read_bytes()


def test_files_of_another_kind_or_version_are_refused(tmp_path):
    path = tmp_path / "x.nc"
    with pytest.raises(InputError, match="No such file"):
        load_tree(path, "fit", 1)
    save_tree(make_tree({}, "fit", 2), path)
    with pytest.raises(InputError, match="format version 2"):
        load_tree(path, "fit", 1)
    with pytest.raises(InputError, match="holds no analysis"):
        load_tree(path, "analysis", 2)
    for content in path.read_bytes()[:200], b"reader,case\n", b"":
        path.write_bytes(content)
        with pytest.raises(InputError, match="not a whole netCDF file"):
            load_tree(path, "fit", 2)


def test_a_fit_that_did_not_converge_raises_an_alert(ratings):
    fit = fit_latent(ratings, settings=SamplerSettings(2, warmup=50, draws=25, most_draws=25))
    assert "did not converge" in latent_findings.latent_alerts(fit)[0]
    assert "Ask for more draws" in describe(fit)
    with pytest.raises(InputError, match="not among"):
        fit.auc("C")


@pytest.mark.slow
@pytest.mark.parametrize("name", STUDIES_WITH_TRUTH)
def test_every_study_converges_to_finite_intervals(name):
    fit = fit_latent(study_file(name))
    print(fit.diagnostics.verdict)
    assert fit.diagnostics.converged, fit.diagnostics.verdict
    for pair in fit.pairs:
        low, high = fit.summarise(fit.difference(*pair)).interval
        assert -1 < low < high < 1
    gap = fit.draws.tied_auc.mean(axis=0) - np.nanmean(empirical_aucs(fit.study), axis=1)
    assert np.all(np.abs(gap) < fit.draws.tied_auc.std(axis=0))
    describe(fit)


@pytest.mark.slow
@pytest.mark.parametrize("name", ["vandyke", "unpaired_readers"])
def test_it_agrees_with_a_fresh_plain_fit(name):
    script = ROOT / "benchmarks" / "baselines" / "plain_latent_fit.py"
    run = subprocess.run(
        [sys.executable, script, study_file(name)], capture_output=True, check=True
    )
    assert_agrees(fit_latent(study_file(name), priors=PLAIN), json.loads(run.stdout))


@pytest.mark.slow
def test_clustered_intervals_cover():
    errors = []
    for seed in range(40):
        readings, truth = clustered_table(seed)
        fit = fit_latent(readings, settings=LIGHT, seed=seed)
        draws = np.stack([fit.auc(0), fit.difference(1, 0)])
        errors.append((draws.mean(axis=1) - [truth[0], truth[1] - truth[0]]) / draws.std(axis=1))
    print("root mean square z:", np.sqrt(np.square(errors).mean(axis=0)))
    assert np.square(errors).sum(axis=0).max() < stats.chi2.isf(FALSE_ALARM, len(errors))
