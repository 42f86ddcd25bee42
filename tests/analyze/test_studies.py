"""`analyze` on real studies, and on those that break other tools."""

import json
from functools import cache

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from bayes_mrmc import InputError, analyze, read_study
from tests.support import STUDIES_WITH_TRUTH, reference, study_file


def summary(study, **options):
    return analyze(study, model="summary", **options)


@cache
def crossed():
    return pd.read_csv(study_file("crossed_continuous"))


def assert_usable(posterior, low=-1):
    assert low <= posterior.interval[0] <= posterior.mean <= posterior.interval[1] <= 1
    assert np.diff(posterior.interval) > 0.005


@pytest.mark.parametrize("name", STUDIES_WITH_TRUTH)
def test_every_study_gets_an_interval_for_every_contrast(name):
    result = summary(study_file(name))
    count = len(result.modalities)
    assert len(result.contrasts) == count * (count - 1) // 2
    for contrast in result.contrasts:
        assert_usable(contrast.posterior)
        classical = contrast.obuchowski_rockette
        assert abs(contrast.posterior.mean - classical.estimate) < contrast.posterior.sd
    for modality in result.modalities.values():
        assert_usable(modality.posterior, low=0)
    assert json.loads(result.to_json())["study"]["readings"] == reference(name)["sizes"]["n_rows"]


def test_a_contrast_is_test_minus_reference():
    expected = reference("crossed_continuous")
    imrmc = expected["imrmc"]["differences"]["A - B"]
    jackknife = expected["mrmcaov"]["auc"]["jackknife"]["random_readers_random_cases"]
    for label, sign in (None, -1), ("B", 1):
        (contrast,) = summary(crossed(), reference=label).contrasts
        assert contrast.reference == (label or "A")
        estimates = (
            contrast.ustat.estimate,
            contrast.obuchowski_rockette.estimate,
            contrast.posterior.mean,
        )
        assert_allclose(estimates, sign * imrmc["difference"])
        assert_allclose(contrast.ustat.variance, imrmc["unbiased"]["variance"])
        assert_allclose(contrast.ustat.mle.variance, imrmc["mle"]["variance"])
        assert_allclose(contrast.obuchowski_rockette.p, jackknife["differences"]["A - B"]["p"])


@pytest.mark.parametrize(
    ("covariance", "fixed"), [("delong", "readers"), ("unbiased", None), (None, "cases")]
)
def test_options_reach_obuchowski_rockette(covariance, fixed):
    runs = reference("crossed_continuous")["mrmcaov"]["auc"]
    effects = "fixed_readers" if fixed else "random_readers_random_cases"
    run = runs["fixed_cases"] if fixed == "cases" else runs[covariance][effects]
    result = summary(crossed(), covariance=covariance, fixed=fixed)
    assert_allclose(result.contrasts[0].obuchowski_rockette.p, run["differences"]["A - B"]["p"])
    assert any("as fixed" in warning for warning in result.warnings) == bool(fixed)


def test_a_negative_variance_is_said_plainly():
    result = summary(study_file("franken"))
    assert result.to_dict()["contrasts"][0]["ustat"]["interval"] is None
    assert result.contrasts[0].ustat.variance < 0
    assert "variance estimate of 2 - 1 is negative" in " ".join(result.warnings)


def test_row_order_and_monotone_rescoring_change_nothing():
    table = pd.read_csv(study_file("missing_at_random"))
    changed = table.sample(frac=1, random_state=0).assign(score=lambda rows: np.exp(rows.score))
    assert summary(changed).findings.modalities == summary(table).findings.modalities
    assert summary(changed).contrasts == summary(table).contrasts


def test_contrasts_among_three_modalities_add_up():
    table = pd.read_csv(study_file("three_modalities")).sample(frac=0.8, random_state=0)
    result = summary(table)
    means = {contrast.label: contrast.posterior.mean for contrast in result.contrasts}
    assert_allclose(means["B - A"] + means["C - B"], means["C - A"])
    singles = result.modalities
    assert_allclose(singles["C"].posterior.mean - singles["A"].posterior.mean, means["C - A"])


def test_one_perfect_reader():
    table = crossed().assign(
        score=lambda rows: rows.score + 99 * rows.truth * (rows.reader == "r1")
    )
    assert_usable(summary(table).contrasts[0].posterior)


def test_perfect_readers_leave_doubt():
    result = summary(crossed().assign(score=lambda rows: rows.truth))
    assert_usable(result.contrasts[0].posterior)
    # One positive in ten could be invisible, and 30 of them would not show it 4% of the time.
    assert 0.8 < result.modalities["A"].posterior.interval[0] < 0.95
    assert result.contrasts[0].obuchowski_rockette.interval is None


def test_identical_modalities():
    first = crossed().query("modality == 'A'")
    result = summary(pd.concat([first, first.assign(modality="B")]))
    (contrast,) = result.contrasts
    assert_usable(contrast.posterior)
    assert_allclose(contrast.posterior.probability_greater, 0.5)
    assert contrast.ustat.interval is None
    assert contrast.obuchowski_rockette.interval is None


def test_two_readers_give_a_wider_interval_than_five():
    two, five = (
        summary(t).contrasts[0].posterior for t in (crossed().query("reader < 'r3'"), crossed())
    )
    assert_usable(two)
    assert two.sd > five.sd


def test_one_reader_holds_for_that_reader_alone():
    result = summary(crossed().query("reader == 'r2'"), covariance="delong")
    (contrast,) = result.contrasts
    assert "that reader alone" in " ".join(result.warnings)
    assert "alone" in result.document().conclusion[-1]
    # DeLong's standard error, but for Student's t.
    assert 1 < contrast.posterior.sd / contrast.obuchowski_rockette.variance**0.5 < 1.05


def test_a_reader_who_saw_one_class_is_named_and_changes_nothing():
    extra = crossed().query("reader == 'r1' and truth == 0").assign(reader="late")
    result = summary(pd.concat([crossed(), extra]))
    assert "late in A, late in B" in " ".join(result.warnings)
    assert_allclose(result.to_frame().estimate, summary(crossed()).to_frame().estimate)
    assert_allclose(result.to_frame().sd, summary(crossed()).to_frame().sd)


def test_reversed_scores_are_pointed_out_and_not_flipped():
    result = summary(read_study(crossed().assign(score=-crossed().score), allow_below_chance=True))
    assert result.modalities["A"].posterior.mean < 0.5
    assert "worse than guessing" in " ".join(result.warnings)


@pytest.mark.parametrize(
    ("rows", "options", "message"),
    [
        ("truth == 1", {}, "negative and positive"),
        ("truth == 0 or case == 'p001'", {}, "two positive cases"),
        ("modality == 'A'", {"margin": 0.05}, "needs two modalities"),
        ("reader == 'r1'", {"fixed": "cases"}, "nothing is left"),
        (None, {"margin": -0.05}, "positive number"),
        (None, {"margin": 5}, "write 0.05"),
        (None, {"margin": 0.3, "endpoint": "partial-auc"}, "under 0.2"),
        (None, {"level": 95}, "between 0 and 1"),
        (None, {"reference": "Z"}, "not a modality"),
        (None, {"positive_from": 1}, "applies only"),
        (None, {"endpoint": "sensitivity"}, "needs decisions"),
        (None, {"endpoint": "partial-auc", "covariance": "unbiased"}, "no unbiased"),
        (None, {"endpoint": "partial-auc", "model": "latent"}, "does not apply"),
        (None, {"co_primary_margin": 0.1, "model": "summary"}, "sensitivity or specificity"),
        (None, {"subgroup": "site"}, "site"),
        (None, {"standalone": "AI"}, "neither a reader nor a modality"),
        (None, {"seed": -1}, "seed"),
    ],
)
def test_a_request_that_cannot_be_met_is_refused(rows, options, message):
    with pytest.raises(InputError, match=message):
        analyze(crossed().query(rows) if rows else crossed(), **options)
