"""Quantitative sources through `simulate` and `size`."""

import subprocess
import sys

import numpy as np
import pytest
from scipy import stats

from bayes_mrmc import read_study, simulate, size
from bayes_mrmc.errors import InputError
from bayes_mrmc.quantitative import mapped, sizing
from bayes_mrmc.quantitative.limits import fit_limits
from bayes_mrmc.quantitative.pairs import PairKind, Pairs, make_panel
from bayes_mrmc.quantitative.sizing import Precision, first_rung
from bayes_mrmc.quantitative.trial import COMPARISONS
from bayes_mrmc.simulation import Execution
from bayes_mrmc.simulation.quantitative import (
    Plan,
    make_bounded,
    make_random_effects,
)
from bayes_mrmc.tasks.agreement.sources import open_quantitative
from tests.support import assert_rate_at_most, assert_within_error, study_file

TOML = """
preset = "wen-gallas"
[quantitative]
mean = [0, 0.5]
[design]
readers = 3
cases = 20
[run]
seed = 4
"""


@pytest.fixture(scope="module")
def fitted(tmp_path_factory):
    path = tmp_path_factory.mktemp("configuration") / "plan.toml"
    path.write_text(TOML)
    return path, simulate(path, 10, model="quantitative", per_study=True)


def test_a_file_is_simulated_and_judged_by_its_exact_truth(fitted):
    content = fitted[1].to_dict()
    assert (content["design"]["readers"], content["seed"]) == (3, 4)
    difference = content["difference"]
    assert difference["truth"] == 0.5
    assert difference["exact_variance"] == pytest.approx((2 + 2 / 9 / 3) / 20)
    assert_within_error(difference["mean"], 0.5, (difference["exact_variance"] / 10) ** 0.5)
    assert content["comparisons"][0]["upper_limit"]["truth"] == pytest.approx(3.4218, abs=1e-3)
    assert_rate_at_most(fitted[1].fits.misses(fitted[1].truth)[:, 0, 2], 0.05)
    upper = fitted[1].per_study()["posterior_upper_limit_high"]
    assert upper.tolist() == fitted[1].fits.intervals[:, :, 2, 1].ravel().tolist()
    assert "Posterior limits" in repr(fitted[1])


def test_the_engine_fits_a_study_as_a_users_table_is_fitted(fitted):
    simulation = fitted[1]
    panel = make_panel(read_study(simulation.study(3)))
    for comparison, found in zip(COMPARISONS, simulation.fits.intervals[3], strict=False):
        upper = fit_limits(Pairs(panel, comparison)).limits()[1]
        error = np.sqrt(2 * 0.025 * 0.975 / len(upper))
        assert_within_error(np.mean(upper[:, None] < found[2], axis=0), [0.025, 0.975], error)


def test_the_fitted_studies_are_those_that_the_simulator_tabulates(clustered_table):
    (panel,) = mapped.simulate_panels([make_random_effects()], Plan(6, 24, 2, 3, 2), 0)
    assert panel.study.data_hash() == read_study(clustered_table).data_hash()


def test_simulated_studies_without_disagreement_are_refused():
    always_zero = mapped.simulate_panels([make_bounded(mean=-30)], Plan(3, 10), 0)
    with pytest.raises(InputError, match="no disagreement"):
        mapped.fit_panels(always_zero, 1, COMPARISONS[:1], 0.95, 0, Execution(progress=False))


def test_sizing_promises_the_width_that_fitted_studies_have(fitted):
    path, simulation = fitted
    result = size(path, precision=3.0, draws=10)
    assert (result.assurance.cases, result.plan) == (20, Plan(3, 20))
    assert "smallest size" in repr(result)
    others = np.diff(simulation.fits.intervals[:, 0, 1:]).max(axis=(1, 2)) / 2
    sides = np.log([result.curve.half_widths[0], others])
    assert_within_error(*sides.mean(axis=1), np.hypot(*stats.sem(sides, axis=1)))


def test_widths_are_linear_in_one_over_cases_between_and_past_the_rungs():
    floors, cases = np.array([1.0, 2.0, 3.0, 9.0]), np.array([20, 60, 180])
    curve = Precision(cases, np.sqrt(floors + 300 / cases[:, None]), 5)
    for wanted in 35, 1000, np.inf:
        assert curve.half_width(wanted) == pytest.approx(np.sqrt(floors + 300 / wanted))
    assert curve.cases_for(4.01**0.5, 0.5, 1000) == 150
    assert curve.cases_for(4.01**0.5, 0.75, 1000) == 300
    assert curve.cases_for(4.01**0.5, 0.75, 295) is None
    assert curve.cases_for(4.01**0.5, 0.8, 10**4) is None


@pytest.mark.parametrize(
    ("plan", "cases"), [(Plan(), 20), (Plan(4, 9, 1, 9), 45), (Plan(20, 10, 10), 30)]
)
def test_the_first_rung_fills_groups_and_clusters(plan, cases):
    assert first_rung(plan) == cases


@pytest.fixture
def tables(monkeypatch):
    """What sizing would fit. Each table gets the half-width sqrt(1 + 100 / cases)."""
    seen = []

    def fit_panels(panels, count, *_):
        seen.extend(panel.study.to_frame() for panel in panels)
        width = np.sqrt(1 + 100 / seen[-1]["case"].nunique())
        return mapped.Fits(np.tile([-width, width], (count, 1, 3, 1)), 1)

    monkeypatch.setattr(sizing, "fit_panels", fit_panels)
    return seen


def test_studies_like_the_pilot_grow_until_they_are_precise_enough(densities, tables, tmp_path):
    pilot, truth = densities
    pilot.save(tmp_path / "fit.nc")
    result = size(tmp_path / "fit.nc", precision=1.8, draws=10)
    assert (result.kind, result.plan) == (
        PairKind.BETWEEN_READERS,
        Plan(8, 48, cases_per_cluster=4),
    )
    assert [table["case"].nunique() for table in tables] == [20] * 10 + [60] * 10
    assert len(tables[0].merge(tables[10])) == len(tables[0]) == 8 * 20
    logs = [np.log(table["score"]).groupby(table["case"]).var().mean() for table in tables[10:]]
    assert_within_error(np.mean(logs), truth["reader"] ** 2, np.std(logs))
    result.write_report(tmp_path / "size.html")
    assert "8 readers, 48 cases in 12 clusters" in (tmp_path / "size.html").read_text()


def test_sizing_says_when_it_extrapolates_and_when_readers_are_too_few(replicated, tables):
    far = size(replicated, kind=PairKind.REPEATED, test="B", precision=1.1, draws=10)
    assert (far.assurance.cases, far.plan.replicates, far.test) == (477, 2, "B")
    assert "extrapolated" in far.warnings[-1]
    beyond = size(replicated, precision=0.9, draws=10)
    assert beyond.to_dict()["assurance"] == {"cases": None, "value": 0}
    assert "half-width of about 1 at best" in " ".join(beyond.document().conclusion)


@pytest.mark.parametrize(
    ("source", "options", "words"),
    [
        ("bounded", {"precision": None}, "as `precision`"),
        ("bounded", {"effect": 0.05}, "effect: not for quantitative"),
        ("bounded", {"kind": PairKind.REPEATED, "replicates": 1}, "two replicates"),
        ("bounded", {"readers": 10**4}, "the model's limit"),
        ("bounded", {"max_cases": 10}, "max_cases"),
        ("wen-gallas", {"cases_per_cluster": 2}, "no clusters"),
        ("quantitative_replicates", {"kind": PairKind.BETWEEN_READERS}, "This source has: A; B"),
        ("quantitative_replicates", {"cases_per_cluster": 4}, "pilot has no clusters"),
    ],
)
def test_what_cannot_be_sized_is_refused_before_any_fit(source, options, words, monkeypatch):
    monkeypatch.delattr("bayes_mrmc.tasks.agreement.sizing.fit_quantitative")
    with pytest.raises(InputError, match=words):
        size(open_quantitative(source) or study_file(source), **{"precision": 1} | options)


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"negatives": 5}, "negatives: not for quantitative"),
        ({"model": "latent"}, "summary, quantitative"),
        ({"model": "quantitative", "checkpoint": "run.npz"}, "cannot resume"),
        ({"cases": 2}, "3 cases in each group"),
    ],
)
def test_what_cannot_be_simulated_is_refused(options, words):
    with pytest.raises(InputError, match=words):
        simulate("wen-gallas", 10, **options)


def test_simulate_and_size_can_import_agreement_without_numpyro():
    modules = ", ".join(f"bayes_mrmc.tasks.agreement.{x}" for x in ("simulation", "sizing"))
    program = f"import sys, {modules}; sys.exit('numpyro' in sys.modules)"
    subprocess.run([sys.executable, "-c", program], check=True)
