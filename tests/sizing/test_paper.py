"""Sizing and simulating from what a paper prints."""

import json
import re

import jax
import numpy as np
import pytest
import sizing_paper
from scipy import stats

from bayes_mrmc import (
    Auc,
    InputError,
    Mean,
    Paper,
    PartialAuc,
    Sensitivity,
    Specificity,
    operating,
    simulate,
    size,
)
from bayes_mrmc.decisions.sizing import split
from bayes_mrmc.decisions.sizing.paper import from_paper
from bayes_mrmc.decisions.sizing.paper_simulator import calibrated_to
from bayes_mrmc.simulation import make_design
from bayes_mrmc.simulation.aided import AidedReading
from bayes_mrmc.simulation.aided_moments import gain_moments
from bayes_mrmc.simulation.population import draw_studies
from tests.support import (
    assert_rate_at_most,
    assert_unbiased,
    assert_within_error,
    public_file,
    run_here,
)

COUNTS = {"readers": 24, "negatives": 195, "positives": 65}
VALUES = COUNTS | {"reference": 0.795, "test": 0.852}
PAPER = VALUES | {"interval": [0.028, 0.087]}
SMALL = {"readers": 6, "negatives": 30, "positives": 20, "reference": 0.8, "test": 0.85}


def shares(found):
    return split.shares_of(found.draws[:, 0] * found.paper_weights)


def test_a_file_is_sized_and_the_answer_is_shown_for_each_split(tmp_path, capsys):
    path = tmp_path / "paper.toml"
    path.write_text("[published]\n" + "\n".join(f"{key} = {at}" for key, at in PAPER.items()))
    assert run_here("size", path, "--readers", 12, "--effect", 0.04, "--json") == 0
    found = json.loads(capsys.readouterr().out)
    typical, alike, unequal, apart, together = found["splits"]
    assert alike["shares"]["reader"] < typical["shares"]["reader"] < unequal["shares"]["reader"]
    assert unequal["assurance"] < found["assurance"]["value"] < alike["assurance"]
    # With half the paper's readers, what each reader's own errors add counts double.
    assert together["needs"]["cases"] < typical["needs"]["cases"] < apart["needs"]["cases"]
    assert typical["needs"]["cases"] < found["assurance"]["cases"]


def test_at_the_papers_own_size_the_split_hardly_matters_and_power_is_that_of_its_error():
    result = size(Paper(**VALUES, standard_error=0.015), **COUNTS, effect=0.04, draws=512)
    assert result.findings.design.standard_error.plug_in == pytest.approx(0.015)
    assert result.plug_in.value == pytest.approx(stats.norm.cdf(0.04 / 0.015 - 1.96), abs=0.005)
    assert np.ptp([each.assurance for each in result.findings.splits]) < 0.05
    assert "how the paper's variance splits" in " ".join(result.document().conclusion)


def test_an_interval_and_a_p_are_read_with_the_degrees_of_freedom_of_the_split():
    # Where all the variance is the readers', Hillis' degrees of freedom are theirs.
    paper, t = SMALL | {"reader_share": 0.9999}, stats.t(5)
    given = {"interval": 0.05 + 0.02 * np.array(t.interval(0.9)), "level": 0.9}
    for printed in given, {"p": 2 * t.sf(0.05 / 0.02)}:
        found = from_paper(Paper(**paper, **printed), Auc(), 256)
        assert found.point[0] @ found.paper_weights == pytest.approx(0.02**2, rel=1e-3)


def test_the_readers_own_differences_narrow_the_split():
    alike, unknown, unequal = (
        np.quantile(shares(from_paper(Paper(**PAPER, reader_sd=sd), Auc()))[:, 0], [0.05, 0.95])
        for sd in (0.02, None, 0.065)
    )
    assert alike[1] < unknown[1] / 2
    assert unequal[0] > alike[1]


def test_a_standard_error_too_large_for_the_cases_is_put_down_to_the_readers():
    # Unrelated readings of these cases give at most 0.042, which is half the variance of 0.06.
    papers = (Paper(**VALUES, standard_error=each) for each in (0.015, 0.06))
    usual, large = (shares(from_paper(each, Auc()))[:, 0].mean() for each in papers)
    assert large > 2 * usual


def test_a_mean_has_any_split_and_a_ratio_is_sized_on_the_log_scale():
    times = COUNTS | {"reference": 60, "test": 48, "interval": [0.7, 0.9]}
    endpoint = Mean(lower_is_better=True, ratio=True)
    result = size(
        Paper(**times), endpoint=endpoint, readers=24, cases=260, rule="posterior", draws=256
    )
    assert result.scenario.effect == pytest.approx(np.log(0.8))
    assert result.findings.design.standard_error.plug_in == pytest.approx(0.063, rel=0.03)
    assert stats.kstest(shares(result.scenario.variability)[:, 0], "uniform").statistic < 0.05


def test_the_components_of_aided_reading_are_those_of_simulated_comparisons():
    model = AidedReading(reader=0.3, boost=2.0, accept_reader=1.5)
    keys = jax.random.split(jax.random.key(0), 40_000)
    negative, positive = map(np.asarray, draw_studies(keys, model, make_design(2, 2, 2)))
    wins = (positive[..., None, :] > negative[..., None]) * 1.0
    change, (gain, (n, d, nd, r, nr, dr, rnd)) = wins[:, 1] - wins[:, 0], gain_moments(model)
    assert gain == pytest.approx(float(np.diff(model.auc())[0]), abs=1e-4)
    # The axes are the reader, the negative and the positive. A flip leaves the others shared.
    shared = {(1, 3): n, (1, 2): d, (2, 3): r, (1,): n + d + nd, (3,): n + r + nr, (2,): d + r + dr}
    for axes, covariance in (shared | {(): n + d + nd + r + nr + dr + rnd}).items():
        products = (change - gain) * np.flip(change - gain, axes)
        assert_unbiased(products.mean(axis=(1, 2, 3)), covariance)


@pytest.mark.parametrize(
    ("endpoint", "more"),
    [
        (Auc(), {"standard_error": 0.03}),
        (Auc(), {"standard_error": 0.02, "aided": True}),
        (Sensitivity(), {"standard_error": 0.05}),
        (Specificity(), {"standard_error": 0.04, "test": 0.78}),
    ],
)
def test_the_simulator_has_the_papers_values_and_standard_error(endpoint, more):
    paper = Paper(**SMALL | more)
    configuration = calibrated_to(paper, endpoint)
    keys = jax.random.split(jax.random.key(1), 8000)
    scores = draw_studies(keys, configuration.model, configuration.design())
    negative, positive = map(np.asarray, scores)
    right = positive if endpoint == Sensitivity() else 1 - negative
    if endpoint.is_auc:
        right = np.mean([positive > negative[..., [at]] for at in range(30)], axis=0)
    values = right.mean(axis=(2, 3), dtype=float)
    assert_unbiased(values, [paper.reference, paper.test])
    assert_unbiased((np.diff(values) - paper.test + paper.reference) ** 2, paper.standard_error**2)
    assert (scores.positive[:, 0] == scores.positive[:, 1]).mean() > 0.3 or not paper.aided


def test_simulate_and_operating_take_a_paper_at_its_own_size():
    tables = {"published": SMALL | {"standard_error": 0.05, "endpoint": "sensitivity"}}
    found = simulate(tables, 1000).to_dict()
    assert found["difference"]["truth"] == pytest.approx(0.05)
    assert_within_error(found["difference"]["variance"], 0.05**2, 0.05**2 * (3 / 1000) ** 0.5)
    assert "reader_share" in " ".join(found["warnings"])
    assert operating(tables, 100, effects=0.1).reference_value == pytest.approx(0.8)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"interval": None}, "exactly one of"),
        ({"p": 0.01}, "exactly one of"),
        ({"interval": 0.03}, "must be [low, high]"),
        ({"interval": [-0.087, -0.028]}, "that of test - reference, which is 0.057"),
        ({"interval": [0.82, 0.88]}, "that of test - reference"),
        ({"reference": 79.5, "test": 85.2, "interval": [2.8, 8.7]}, "not be a percentage"),
        ({"interval": None, "p": "<0.001"}, "`p` must be a number"),
        ({"interval": None, "p": 0.5, "test": 0.795}, "With equal values"),
        ({"interval": None, "standard_error": 1.5}, "does not fit"),
        ({"reader_sd": 0.03, "reader_share": 0.2}, "not both"),
        ({"readers": 1}, "`readers` must be"),
        ({"positives": 0}, "at least 2 negatives and 2 positives"),
        ({"aided": "yes"}, "true or false"),
        ({"endpoint": "sensitivity"}, "endpoint is 'sensitivity', not the AUC"),
        ({"Time": {"p": 0.01}}, "need their `protocol`"),
        ({"auc": 0.8}, "Unknown key 'auc'"),
    ],
)
def test_figures_that_cannot_be_right_are_refused(change, message):
    with pytest.raises(InputError, match=re.escape(message)):
        size({"published": PAPER | change}, readers=12, endpoint="auc")


def test_what_a_paper_cannot_give_is_refused():
    with pytest.raises(InputError, match="keeps its mix"):
        size(Paper(**PAPER), endpoint=PartialAuc(0.1), readers=9, positive_share=0.5)
    with pytest.raises(InputError, match="can only be sized"):
        simulate(Paper(**PAPER), endpoint="accuracy")
    with pytest.raises(InputError, match="no scores to which a threshold applies"):
        simulate(Paper(**PAPER), endpoint="sensitivity", positive_from=3)
    with pytest.raises(InputError, match="give no simulator"):
        simulate({"ustat": {"difference": [0.01] * 7}})


def test_a_small_error_is_doubted_unless_the_reading_was_sequential():
    figures = SMALL | {"standard_error": 0.01}
    separate, aided = (from_paper(Paper(**figures, aided=each), Auc()) for each in (False, True))
    assert separate.draws[:, 0].mean() > 1.2 * aided.draws[:, 0].mean()
    assert ["aided = true" in " ".join(each.notes) for each in (separate, aided)] == [True, False]


def test_the_prior_is_that_of_the_public_studies_and_holds_each_one_left_out():
    public_file("vandyke.csv")
    everything = [*sizing_paper.comparisons(calls=False)]
    assert sizing_paper.fit_prior(everything) == split.OF_CURVES
    rows = [sizing_paper.left_out(each, everything) for each in everything]
    for check in "reader", "common", "scatter":
        assert_rate_at_most([not row[check] for row in rows], 0.1)
    # Franken's standard error is by chance a third of what its readings imply.
    (franken,) = (row for row in rows if row["study"] == "Franken")
    assert franken["paper"] > franken["full"] / 2


def test_a_smaller_gain_than_the_papers_leaves_the_test_further_from_its_bound():
    paper = Paper(**COUNTS, reference=0.8, test=0.95, standard_error=0.02)
    own, smaller, larger = (
        from_paper(paper, Sensitivity(), 256, effect=each).draws for each in (None, 0.05, 0.18)
    )
    assert smaller == pytest.approx(own * (0.8 * 0.2 + 0.85 * 0.15) / (0.8 * 0.2 + 0.95 * 0.05))
    assert larger == pytest.approx(own)


@pytest.mark.slow
def test_papers_whose_readers_share_their_cases_errors_buy_nearly_the_power_promised():
    truth, papers = sizing_paper.papers_of(sizing_paper.DEVELOPMENT[1], 200)
    designs = (size(each, readers=20, effect=0.05, draws=512).sizes for each in papers)
    powers = [truth.scenario.assurance(each) for each in designs if each]
    # Assurance is a mean over populations, so one of them may fall 5 points short.
    assert np.mean(powers) > 0.75 - 2 * stats.sem(powers)
