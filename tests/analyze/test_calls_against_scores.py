"""Readers' calls against an algorithm's scores, at each reader's own specificity."""

import json

import numpy as np
import pandas as pd
import pytest
from matched_coverage import intervals, studies, table, true_difference
from numpy.testing import assert_allclose
from scipy import stats

import bayes_mrmc
from bayes_mrmc import InputError, load_analysis
from bayes_mrmc.estimators.case_covariance import jackknife
from bayes_mrmc.estimators.cells import measure
from bayes_mrmc.estimators.inference import infer
from bayes_mrmc.estimators.matched import MatchedSensitivity
from bayes_mrmc.estimators.obuchowski_rockette import ObuchowskiRockette
from tests.support import assert_rate_at_most, assert_unbiased, run_here


def obuchowski_rockette(study):
    found = measure(study, MatchedSensitivity("readers"))
    anova = ObuchowskiRockette.of(found.cells, found.estimate, jackknife(found))
    return infer(anova.difference(0, 1))


def summary(study, **options):
    return bayes_mrmc.analyze(study, model="summary", **options)


@pytest.mark.parametrize("settings", [{}, {"gain": 0.5, "negatives": 50, "positives": 200}])
def test_the_interval_covers_the_true_difference(settings):
    """In the second setting, most of the error is that of the matched thresholds."""
    answers = [obuchowski_rockette(study) for study in studies(600, **settings)]
    low, high = np.array([each.interval for each in answers]).T
    truth = true_difference(**settings)
    assert_rate_at_most((truth < low) | (high < truth), 0.05)


def test_calls_cut_from_the_algorithms_own_scores_are_as_good_as_it():
    answers = map(obuchowski_rockette, studies(300, alike=1, skill_sd=0, cut=0.5))
    assert_unbiased([each.estimate for each in answers], 0)


def test_each_reader_is_matched_on_their_own_cases():
    rows = table().query("reader == 0 or (case + reader) % 3 > 0")
    found = summary(rows).reader_frame().query("modality == 'net'")
    scores = rows.query("reader == 0").set_index("case").score
    for reader, estimate in zip(found.reader, found.estimate, strict=True):
        negative, positive = (rows.query(f"reader == {reader} and truth == {t}") for t in (0, 1))
        false_calls = int(negative.score.sum())
        around = scores[negative.case].nlargest(false_calls + 1).to_numpy()[-2:]
        assert estimate == pytest.approx(
            (scores[positive.case].to_numpy()[:, None] > around).mean()
        )


def test_the_command_compares_fairly_by_default_and_saves(tmp_path, capsys):
    table(alike=1, skill_sd=0).to_csv(path := tmp_path / "study.csv", index=False)
    assert run_here("analyze", path, "--json", "--save", tmp_path / "fit.nc") == 0
    content = json.loads(capsys.readouterr().out)
    (contrast,) = content["contrasts"]
    assert (contrast["test"], contrast["standalone"]) == ("net", None)
    # The AUCs of the same calls and scores differ by about 0.1.
    assert abs(contrast["posterior"]["mean"]) < 0.05
    loaded = load_analysis(tmp_path / "fit.nc")
    assert loaded.endpoint == MatchedSensitivity("readers")
    assert loaded.to_dict() == content


def test_the_auc_of_calls_comes_with_a_warning_and_ranks_no_one():
    result = summary(table(), endpoint="auc")
    assert "favours a modality that has scores" in " ".join(result.warnings)
    assert "beats" not in repr(result)


def test_a_reader_with_no_false_call_is_matched_without_favour():
    """The lowest threshold above all negatives would favour the algorithm by 0.034."""
    settings = {"readers": 12, "negatives": 50, "cut": 2.0}
    estimates = [obuchowski_rockette(study).estimate for study in studies(400, **settings)]
    assert_unbiased(estimates, true_difference(**settings))
    assert "too few to place" in " ".join(summary(table(negatives=40, cut=2.3)).warnings)


def test_one_false_call_a_reader_does_not_favour_the_algorithm():
    """A slope from the top few negatives gave 9% of intervals wholly above the truth."""
    settings, count = {"negatives": 50, "cut": 2.1}, 400
    ((low, _), _), _ = intervals(count, **settings)
    assert (low > true_difference(**settings)).sum() <= stats.binom.isf(0.005, count, 0.03)


def test_other_layouts_and_codes_give_the_same_result():
    rows = table()
    expected = summary(rows).contrasts[0].obuchowski_rockette.interval
    net, calls = rows.query("reader == 0"), rows.query("reader > 0")
    copied = pd.concat([calls, *(net.assign(reader=reader) for reader in range(1, 7))])
    for result in (
        summary(rows.assign(modality="readers"), standalone="0"),
        summary(pd.concat([net, calls.assign(score=calls.score + 1)])),
        summary(copied),
    ):
        assert_allclose(result.contrasts[0].obuchowski_rockette.interval, expected)


def test_an_algorithm_is_compared_only_with_the_calls_that_it_is_matched_to():
    aided = table(1).query("reader > 0").assign(modality="aided")
    rows = pd.concat([table().replace({"modality": {"readers": "unaided"}}), aided])
    assert [c.label for c in summary(rows).contrasts] == ["aided - unaided", "net - unaided"]
    assert summary(rows, reference="aided").endpoint == MatchedSensitivity("aided")


def test_planning_does_not_fall_back_on_the_auc():
    for plan in (
        lambda: bayes_mrmc.size(table(), readers=8),
        lambda: bayes_mrmc.size(summary(table()), readers=8),
        lambda: bayes_mrmc.interim(table(), negatives=200, positives=200),
        lambda: bayes_mrmc.operating(summary(table())),
    ):
        with pytest.raises(InputError, match="AUCs do not compare"):
            plan()
