import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import typer
from matplotlib.figure import Figure
from typer.testing import CliRunner

from bayes_mrmc.cli.agreement import agreement as command
from bayes_mrmc.errors import InputError
from bayes_mrmc.quantitative import fit as fitting
from bayes_mrmc.quantitative.findings import against_readers
from bayes_mrmc.quantitative.pairs import PairKind, make_panel
from bayes_mrmc.report.plots.agreement import plot_pairs
from bayes_mrmc.simulation.quantitative import Plan, make_random_effects, simulate_measurements
from bayes_mrmc.tasks.agreement.analysis import agreement, load_agreement
from bayes_mrmc.tasks.agreement.cautions import about_algorithms
from tests.agreement.conftest import LIGHT
from tests.support import assert_within_error, run_command, study_file

TABLE = study_file("quantitative_replicates")


@pytest.mark.slow
def test_a_constant_spread_gives_constant_limits_near_the_classical_ones(replicated):
    assert replicated.fit.diagnostics.converged
    assert not replicated.fit.follows_level
    assert {each.kind for each in replicated.comparisons} == set(PairKind)
    for each in replicated.comparisons:
        posterior = each.posterior
        assert (posterior.widens, posterior.drifts) == (False, False)
        limits = posterior.lower_limit, posterior.upper_limit
        for limit, classical in zip(limits, each.anova.limits, strict=True):
            assert limit.interval[0] < classical < limit.interval[1]
    first = replicated.comparisons[0]
    error = first.anova.variance_of_mean_difference**0.5 / replicated.fit.diagnostics.worst_ess**0.5
    assert_within_error(
        first.posterior.mean_difference.mean, first.anova.mean_difference, 2 * error
    )


@pytest.mark.slow
def test_ten_times_the_readers_take_about_as_many_leapfrog_steps():
    small, large = (
        agreement(simulate_measurements(make_random_effects(), Plan(readers)), sampler=LIGHT).fit
        for readers in (10, 100)
    )
    assert large.diagnostics.converged
    assert large.diagnostics.steps < 1.4 * small.diagnostics.steps  # unshortened, 10^(1/4) = 1.8


def test_the_probability_within_a_tolerance_follows_the_limits(replicated):
    chances = {
        each.kind: each.posterior.probability_within_tolerance for each in replicated.comparisons
    }
    assert chances["within_reader_within_modality"] > 0.99  # limits near 8, against 15
    assert 0.2 < chances["within_reader_between_modality"] < 0.8  # near 15
    assert chances["between_reader_between_modality"] < 0.01  # near 22


def test_negative_scores_in_other_units_give_the_same_limits(replicated):
    table = pd.read_csv(TABLE)
    moved = agreement(table.assign(score=table["score"] / 1000 - 500), sampler=LIGHT).fit
    for comparison in moved.panel.supported:
        ours, theirs = (
            np.log(fit.differences(comparison).limits()[1]) for fit in (moved, replicated.fit)
        )
        error = np.sqrt(2 * theirs.var() / moved.diagnostics.least_ess)
        assert_within_error(ours.mean() + np.log(1000), theirs.mean(), error)


def test_limits_follow_the_level_in_the_users_units(densities):
    result, truth = densities
    assert result.fit.diagnostics.converged
    assert result.fit.draws.sd_cluster.min() > 0
    levels = np.array([3.0, 8.0, 25.0])
    limits = result.fit.differences(result.panel.supported[0]).limits_at(levels)[2]
    expected = 2 * levels * np.tanh(1.96 * np.sqrt(2) * truth["reader"] / 2)
    assert_within_error(limits.mean(axis=0), expected, limits.std(axis=0))
    assert (limits.std(axis=0) < 0.15 * expected).all()
    frame = result.limits_at(levels, "<slide>")
    assert frame["upper_limit"].to_numpy() == pytest.approx(np.median(limits, axis=0))


def test_the_algorithm_is_judged_against_a_consensus_without_noise(densities):
    result, truth = densities
    (found,), fit = result.algorithms, result.fit
    sides = fit.panel.algorithms[0], int(fit.panel.human.argmax())
    ratio = fit.disagreement_ratio(*sides)
    squares = truth["bias"] ** 2 + truth["error"] ** 2 + truth["reader"] ** 2
    assert_within_error(ratio.mean(), np.sqrt(squares / 2) / truth["reader"], ratio.std())
    assert found.probability_within_margin > 0.95
    error = fit.against_consensus(*sides)
    in_logs = error.sd * fit.scale.bend
    assert_within_error(
        in_logs.mean(), truth["error"], np.hypot(in_logs.std(), 0.1 * truth["error"])
    )
    assert in_logs.mean() < np.hypot(truth["error"], 0.35 / np.sqrt(8))


def test_an_algorithm_that_flattens_scores_does_not_pass_for_the_truth(flattened):
    fit, reader, error = flattened.fit, 0.15**2 + 0.8**2, 0.7**2 * 0.85 + 0.1**2
    sides = fit.panel.algorithms[0], int(fit.panel.human.argmax())
    assert fit.diagnostics.converged
    draws = np.array(
        [
            fit.disagreement_ratio(*sides),
            np.sqrt(fit.against_consensus(*sides).moments()[1]),
            fit.slope_on_consensus(*sides),
        ]
    )
    truth = np.array([np.sqrt((error + reader) / (2 * reader)), np.sqrt(error), 0.3])
    assert_within_error(draws.mean(axis=1), truth, draws.std(axis=1))
    assert (draws.std(axis=1) < 0.15 * truth).all()


def test_limits_at_a_level_follow_a_proportional_bias(flattened):
    readers, against = flattened.comparisons
    assert (readers.posterior.drifts, against.posterior.drifts) == (False, True)
    assert "drifts with the level for $net$ - <slide>" in " ".join(flattened.document().conclusion)
    variances, covariance = np.array([0.09 * 0.85 + 0.01, 0.85 + 0.15**2 + 0.8**2]), 0.3 * 0.85
    slope = (variances[0] - variances[1]) / 2 / (variances.sum() / 4 + covariance / 2)
    differences = flattened.fit.differences(flattened.panel.supported[1])
    found = np.diff(differences.limits_at(np.array([-0.5, 0.5]))[1])[:, 0]
    assert_within_error(found.mean(), slope, found.std())
    assert min(against.posterior.held_by_third) > 0.9


def test_limits_keep_their_width_at_the_highest_score(densities):
    result, _ = densities
    top = result.panel.study.score.max()
    assert result.limits_at([top], "<slide>")["upper_limit_low"].item() > 0.3 * top


def test_constant_limits_on_a_growing_spread_are_warned_of(densities):
    table = densities[0].panel.study.to_frame()
    result = agreement(table, spread="constant", sampler=LIGHT)
    assert not result.fit.follows_level
    assert not any(each.posterior.drifts for each in result.comparisons)
    assert any("in one third of the levels" in each for each in result.warnings)


@pytest.mark.slow
def test_an_odd_modality_is_not_pooled_with_two_that_are_alike():
    generator, loading = np.random.default_rng(0), np.array([0.95, 0.95, 0.2])[:, None, None]
    recurring, own = generator.normal(size=(5, 80)), generator.normal(size=(3, 5, 80))
    z = 3 * generator.normal(size=80) + loading * recurring + np.sqrt(1 - loading**2) * own
    modality, reader, case = np.indices(z.shape).reshape(3, -1)
    table = pd.DataFrame({"modality": modality, "reader": reader, "case": case, "score": z.ravel()})
    fit = agreement(table, sampler=LIGHT).fit
    sds = np.array([fit.draws.difference(x, fit.panel.human)[1] for x in fit.panel.supported[:3]])
    truth = np.sqrt(2 - 2 * np.array([0.95**2, 0.19, 0.19]))
    assert_within_error(sds.mean(axis=1), truth, sds.std(axis=1))
    assert (sds.std(axis=1) < 0.1 * truth).all()


def test_no_ratio_is_given_without_pairs_of_readers(densities):
    result, study = densities[0], densities[0].panel.study
    own = ~result.panel.human[study.modality] | (study.reader == 1 + study.case % 8)
    panel = make_panel(study.subset(own))
    assert len(panel.supported) == 1
    assert not against_readers(replace(result.fit, panel=panel), result.question)
    assert "needs cases that two readers" in about_algorithms(panel, (), 0.1)[0]


def test_the_verdict_names_its_scale_and_is_checked_in_the_scores_units(densities):
    result = densities[0]
    (found,), said = result.algorithms, result.document().conclusion
    assert "on the scale of log(" in said[0]
    assert "$net$ - <slide>" in said[1]
    squares = [each.observed.mean_squared_difference for each in result.comparisons]
    assert found.observed_ratio == pytest.approx(np.sqrt(squares[1] / squares[0]))
    assert not about_algorithms(result.panel, (found,), 0.1)
    (warning,) = about_algorithms(result.panel, (replace(found, observed_ratio=1.14),), 0.1)
    assert "1.14 times" in warning


def test_several_algorithms_are_all_set_apart(densities):
    panel = make_panel(densities[0].panel.study, ["a", "b"])
    assert {panel.study.modalities[each] for each in panel.algorithms} == {"a", "b", "$net$"}


def test_a_saved_fit_gives_the_same_result(densities, tmp_path):
    result, _ = densities
    result.save(tmp_path / "fit.nc")
    assert load_agreement(tmp_path / "fit.nc").to_dict() == result.to_dict()
    tree = result.to_datatree()
    assert tree["posterior"]["difference_sd"].dims == ("chain", "draw", "comparison")
    upper = tree["limits"]["upper_limit"].median("draw").to_numpy().ravel()
    assert upper == pytest.approx(result.to_frame()["upper_limit"].to_numpy())
    tree.attrs["bayes_mrmc_format_version"] += 1
    tree.to_netcdf(tmp_path / "later.nc", engine="h5netcdf")
    with pytest.raises(InputError, match="format version 4"):
        load_agreement(tmp_path / "later.nc")


def test_the_report_keeps_labels_as_text(densities, tmp_path):
    densities[0].write_report(tmp_path / "page.html")
    page = (tmp_path / "page.html").read_text()
    assert "&lt;slide&gt;" in page
    assert "<slide>" not in page
    assert "Algorithm against readers" in page


def test_a_fit_that_did_not_converge_says_so_first(replicated):
    diagnostics = replace(replicated.fit.diagnostics, least_ess=1e9)
    result = replace(replicated, fit=replace(replicated.fit, diagnostics=diagnostics))
    assert "did not converge" in result.document().alerts[0]
    assert "did not converge" in result.to_dict()["warnings"][0]


def test_marker_areas_are_counts():
    scores = np.repeat([[0, 5, 10], [0, 10, 5]], [20, 4, 8], axis=1).astype(float)
    axes = plot_pairs(scores, ("a", "a"), Figure().subplots(), log=True)
    sizes = axes.collections[0].get_sizes()
    assert sizes / sizes.sum() == pytest.approx(np.array([20, 8, 4]) / 32)
    assert [each.get_text() for each in axes.get_legend().get_texts()] == ["1", "10"]
    many = plot_pairs(np.tile(scores, 20), ("a", "a"), Figure().subplots())
    assert [each.get_text() for each in many.get_legend().get_texts()] == ["10", "100", "400"]
    with pytest.raises(InputError, match="Log axes"):
        plot_pairs(scores - 1, ("a", "a"), Figure().subplots(), log=True)


def test_plots_show_the_limits_that_are_reported(densities):
    result, _ = densities
    axes = result.plot_bland_altman("<slide>", axes=Figure().subplots())
    levels, upper = axes.lines[2].get_data()
    assert upper == pytest.approx(result.limits_at(levels, "<slide>")["upper_limit"].to_numpy())
    assert axes.lines[4].get_ydata()[0] == result.comparisons[0].anova.limits[1]
    scales = [
        result.plot_pairs(log=log, axes=Figure().subplots()).get_xscale() for log in (None, False)
    ]
    assert scales == ["symlog", "linear"]


@pytest.mark.parametrize(
    ("named", "words"),
    [
        (("C",), "must be one of A, B"),
        (("A", "B", "between_reader_within_modality"), "no such comparison"),
        (("A", None, "any"), "kind must be"),
    ],
)
def test_a_comparison_that_the_study_lacks_is_refused(replicated, named, words):
    with pytest.raises(InputError, match=words):
        replicated.limits_at([50], *named)


def test_the_command_prints_the_keys_that_scripts_rely_on(replicated):
    app = typer.Typer()
    app.command()(command)
    done = CliRunner().invoke(app, [str(TABLE), "--json", "--reference", "B", "--at", "50"])
    first = json.loads(done.stdout)["comparisons"][0]
    assert (first["kind"], first["test"], first["reference"]) == (PairKind.WITHIN_READER, "A", "B")
    assert first["anova"].keys() >= {"mean_difference", "variance_of_one_difference", "limits"}
    forward = replicated.comparisons[0].posterior
    assert first["posterior"]["lower_limit"]["mean"] == pytest.approx(-forward.upper_limit.mean)
    assert first["posterior"]["mean_difference"].keys() >= {"mean", "interval"}
    assert [each["level"] for each in first["posterior"]["by_level"]] == [50]


def test_a_study_with_nothing_to_compare_is_refused():
    table = pd.DataFrame({"reader": [1, 2, 3], "case": [1, 2, 3], "score": [1.0, 2.0, 4.0]})
    with pytest.raises(InputError, match="no case was scored by two readers"):
        agreement(table)


def test_without_a_model_the_classical_limits_remain(monkeypatch):
    monkeypatch.setattr(fitting, "MOST_READINGS", 100)
    result = agreement(TABLE)
    assert all(each.anova and not each.posterior for each in result.comparisons)
    assert "limit is 100" in result.warnings[0]
    assert "95% of differences lie between" in repr(result)


def test_a_stray_score_is_named_and_clean_scores_are_not(monkeypatch, replicated, densities):
    assert not any("very far" in each for each in replicated.warnings + densities[0].warnings)
    monkeypatch.setattr(fitting, "MOST_READINGS", 100)
    table = pd.read_csv(TABLE)
    table.loc[77, "score"] = -573
    reader, case = table.loc[77, ["reader", "case"]]
    expected = f"1, such as -573 from reader {reader} on case {case}"
    assert expected in agreement(table).warnings[-1]


def test_readers_who_never_differ_get_a_sentence():
    reader, case = np.indices((3, 8)).reshape(2, -1)
    (found,) = agreement(
        pd.DataFrame({"reader": reader, "case": case, "score": case / 7})
    ).comparisons
    assert (found.anova, found.posterior) == (None, None)
    assert "hardly vary" in found.note


@pytest.mark.slow
def test_the_sparse_pilot_converges_and_answers_each_comparison(tmp_path):
    done = run_command(
        "agreement", study_file("htt_pilot"), "--json", "--report", tmp_path / "page.html"
    )
    content = json.loads(done.stdout)
    assert content["model"]["converged"]
    assert all(bool(each["note"]) != bool(each["posterior"]) for each in content["comparisons"])
    assert (tmp_path / "page.html").read_text().count("<img") == 17
