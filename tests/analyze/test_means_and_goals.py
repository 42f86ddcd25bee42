"""Means, endpoints on which lower is better, and performance goals."""

import json

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats

from bayes_mrmc import (
    DifferencePrior,
    InputError,
    Mean,
    SummaryPriors,
    analyze,
    interim,
    load_analysis,
    read_study,
)
from bayes_mrmc.decisions.procedure import Procedure
from tests.support import assert_rate_at_most, public_file, run_here, study_file

TIME = Mean("seconds", lower_is_better=True)
RATIO = Mean("seconds", lower_is_better=True, ratio=True)


def timed(modalities=("unaided", "aided"), readers=5, cases=40):
    random = np.random.default_rng(0)
    axes = {"modality": modalities, "reader": range(readers), "case": range(cases)}
    table = pd.MultiIndex.from_product(axes.values(), names=list(axes)).to_frame(index=False)
    log = 4 - 0.2 * np.arange(len(modalities))[:, None, None]
    for shape in (
        (readers, 1),
        (cases,),
        (len(modalities), 1, cases),
        (len(modalities), readers, cases),
    ):
        log = log + 0.3 * random.normal(size=shape)
    truth = table.case % 2
    return table.assign(
        truth=truth, score=truth + random.normal(size=truth.size), seconds=np.exp(log).ravel()
    )


def two_way_anova(table, values):
    """The mean difference, its variance and its df, from readers x cases mean squares (DBM)."""
    wide = table.assign(y=values).pivot_table("y", "reader", ["modality", "case"])
    test, reference = sorted(table.modality.unique())
    gaps = (wide[test] - wide[reference]).to_numpy()
    readers, cases = gaps.shape
    of_readers, of_cases = cases * gaps.mean(1).var(ddof=1), readers * gaps.mean(0).var(ddof=1)
    rest = gaps - gaps.mean(0) - gaps.mean(1)[:, None] + gaps.mean()
    square = of_readers + max(of_cases - (rest**2).sum() / (readers - 1) / (cases - 1), 0)
    return gaps.mean(), square / gaps.size, (readers - 1) * (square / of_readers) ** 2


@pytest.mark.parametrize("endpoint", [TIME, RATIO], ids=["difference", "ratio"])
@pytest.mark.parametrize("name", ["simulated", "aneurysm_mra.csv"])
def test_reading_time_is_the_two_way_analysis_of_variance(name, endpoint):
    table = timed() if name == "simulated" else pd.read_csv(public_file(name))
    (found,) = analyze(table, endpoint=endpoint, model="summary").contrasts
    values = np.log(table.seconds) if endpoint.ratio else table.seconds
    mean, variance, df = two_way_anova(table, values)
    own = found.obuchowski_rockette
    assert_allclose([own.estimate, own.variance, own.df], [mean, variance, df])
    assert_allclose([found.posterior.mean, found.ustat.estimate], mean)
    if endpoint.ratio:
        test, reference = (
            stats.gmean(table.seconds[table.modality == m]) for m in (found.test, found.reference)
        )
        assert found.ratio["posterior"].estimate == pytest.approx(test / reference)
        bounds = np.exp(stats.t.interval(0.95, df, mean, variance**0.5))
        assert_allclose(found.ratio["obuchowski_rockette"].interval, bounds)


def test_lower_being_better_is_the_mirror_image_of_higher():
    table = timed()

    def run(sign):
        study, endpoint = table.assign(seconds=sign * table.seconds), Mean("seconds", sign > 0)
        priors = SummaryPriors(difference=DifferencePrior(-5.0 * sign, 4.0))
        options = {"endpoint": endpoint, "margin": 1.0, "summary_priors": priors}
        result = analyze(study, model="summary", goal=75 * sign, prior_sensitivity=True, **options)
        (contrast,), goal = result.contrasts, result.modalities["aided"].goal
        sides = {"endpoint": endpoint, "negatives": 30, "positives": 30, "draws": 500}
        return [
            *(
                each
                for claims in contrast.margin.values()
                if claims
                for each in vars(claims).values()
            ),
            contrast.borrowing.prior_probability,
            sign * result.findings.prior_sensitivity.null,
            *(goal.probability, goal.p, goal.met),
            interim(study, margin=1.0, **sides).posterior_probability,
            interim(study, goal=75 * sign, **sides).posterior_probability,
        ]

    assert run(1) == pytest.approx(run(-1), abs=1e-6)


def test_a_skewed_time_seldom_meets_a_goal_that_it_only_equals():
    random, study = np.random.default_rng(0), read_study(timed(("only",), cases=20))
    procedure, claims = Procedure(Mean(lower_is_better=True), ((0, None),)), []
    for _ in range(1000):
        log = sum(0.3 * random.normal(size=shape) for shape in ((5, 1), (20,), (5, 20)))
        statistics = procedure.measure(study.noting(score=np.exp(log).ravel()))
        (posterior,) = procedure(statistics, ["posterior"]).posterior
        claims.append(posterior.cdf(np.exp(3 * 0.3**2 / 2)) > 0.975)
    assert_rate_at_most(claims, 0.025)


def test_the_fastest_of_three_is_the_best():
    result = analyze(timed(("A", "B", "C")), endpoint=TIME, model="summary")
    assert result.findings.probability_best["C"] > 0.9
    assert "C than A" in result.document().conclusion[0]


def test_the_command_averages_a_column_without_truth(tmp_path, capsys):
    table = timed()
    table.drop(columns="truth").to_csv(path := tmp_path / "times.csv", index=False)
    flags = "--endpoint=mean", "--score-column=seconds", "--lower-is-better", "--goal=90", "--json"
    assert run_here("analyze", path, *flags) == 0
    found, expected = json.loads(capsys.readouterr().out), analyze(table, endpoint=TIME, goal=90)
    assert found["endpoint"]["name"] == "mean seconds"
    assert found["modalities"]["aided"]["goal"] == pytest.approx(
        vars(expected.modalities["aided"].goal)
    )
    assert not any("truth" in each for each in found["warnings"])


def test_empty_cells_are_left_out_and_odd_ones_are_named():
    table = timed()
    table.loc[[3, 50], "seconds"] = np.nan
    table.loc[7, "seconds"] = 9999
    result = analyze(table, endpoint=TIME, model="summary")
    without = analyze(table.dropna(), endpoint=TIME, model="summary")
    assert result.contrasts[0].posterior == without.contrasts[0].posterior
    assert "left out: 2 of 400" in " ".join(result.warnings)
    assert "9999 for reader '0' and case '7' in 'unaided'" in " ".join(result.warnings)


def test_a_saved_mean_opens_whole(tmp_path):
    result = analyze(timed(), endpoint=RATIO, model="summary", margin=0.1)
    result.save(tmp_path / "fit.nc")
    loaded = load_analysis(tmp_path / "fit.nc")
    assert (loaded.endpoint, loaded.to_json()) == (RATIO, result.to_json())


def test_a_goal_is_met_where_the_interval_clears_it():
    study = read_study(study_file("crossed_continuous"))
    label = study.modalities[0]
    plain = analyze(study, model="summary").modalities[label]
    low, classical = plain.posterior.interval[0], plain.obuchowski_rockette
    for goal, met in (low - 1e-6, True), (low + 1e-6, False):
        found = analyze(study, model="summary", goal=goal).modalities[label].goal
        assert (found.met, found.probability) == (met, pytest.approx(0.975, abs=1e-4))
        t = (classical.estimate - goal) / classical.variance**0.5
        assert found.p == pytest.approx(stats.t.sf(t, classical.df))
    look = interim(study, goal=low, test=label, negatives=200, positives=200, draws=500)
    assert look.posterior_probability == pytest.approx(0.975)
    assert f"P({label} > {low:g})" in " ".join(repr(look).split())


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        ({}, {"endpoint": Mean("minutes")}, "no column beside the scores named 'minutes'"),
        ({"seconds": "1:30"}, {"endpoint": TIME}, "plain numbers, but has '1:30' for reader"),
        ({"seconds": 0}, {"endpoint": RATIO}, "needs values above 0"),
        ({"seconds": 60}, {"endpoint": TIME}, "one value for all cases"),
        ({}, {"endpoint": RATIO, "margin": 1.1}, "natural log"),
        ({}, {"endpoint": RATIO, "goal": 60}, "own units"),
        ({}, {"goal": 80}, "between 0 and 1"),
        ({}, {"goal": float("nan")}, "must be a number"),
    ],
)
def test_bad_input_is_explained(change, options, message):
    with pytest.raises(InputError, match=message):
        analyze(timed().assign(**change), model="summary", **options)
