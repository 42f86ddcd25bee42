"""Which pilots count as aided reading, and the studies that are resampled from them."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import sizing_aided

from bayes_mrmc import Sensitivity, Sizes, SummaryPriors, read_study, size
from bayes_mrmc.decisions.sizing.pilot import from_pilot
from bayes_mrmc.decisions.sizing.power import make_problem
from bayes_mrmc.decisions.sizing.resampling import resampled_studies
from bayes_mrmc.simulation import make_aided_reading, make_design, simulate_table
from tests.support import assert_unbiased, study_file

DESIGN = {"readers": 8, "cases": 120, "draws": 256}


@pytest.fixture(scope="module")
def pilot():
    return simulate_table(make_aided_reading(), make_design(6, 45, 35))


@pytest.fixture(scope="module")
def calls(pilot):
    return from_pilot(read_study(pilot), Sensitivity(0.5), SummaryPriors(), (1, 0), 256)


def is_aided(source, **options):
    result = size(source, **DESIGN, effect=0.02, **options)
    warned = any("aided reading" in each for each in result.warnings)
    assert warned == bool(result.scenario.calibrations)
    return warned


def test_unchanged_scores_mark_an_aid_and_calls_do_so_only_with_a_label(pilot, fit):
    calls = pilot.assign(score=(pilot["score"] > 0.5) * 1)
    labelled = calls.assign(modality=calls["modality"].map({"A": "unaided", "B": "aided"}))
    assert is_aided(pilot)
    assert not is_aided(fit)
    assert not is_aided(calls, endpoint="sensitivity")
    assert is_aided(labelled, endpoint="sensitivity")


@pytest.mark.parametrize(
    ("name", "aided"), [("aneurysm_mra", True), ("vertebral_fracture", True), ("vandyke", False)]
)
def test_real_aided_studies_are_recognised(name, aided):
    assert is_aided(study_file(name)) == aided


def test_an_aid_that_changed_nothing_and_an_unpaired_design_keep_the_formula(pilot):
    unaided = pilot.query("modality == 'A'")
    idle = pd.concat([unaided, unaided.assign(modality="B")])
    assert not size(idle, **DESIGN, effect=0.02).scenario.calibrations
    assert not size(pilot, **DESIGN, effect=0.02, unpaired="readers").scenario.calibrations
    problem, apart = size(pilot, **DESIGN, effect=0.05).scenario, Sizes(8, 60, 60, 1, ("readers",))
    assert problem.assurance(apart) == replace(problem, calibrations=()).assurance(apart)


@pytest.mark.parametrize(
    ("kind", "sizes"),
    [
        ("crossed", Sizes(9, 50, 40)),
        ("crossed", Sizes(9, 60, 45, 3)),
        ("split-plot", Sizes(9, 50, 40)),
        ("missing", Sizes(9, 50, 40)),
        ("clusters", Sizes(9, 90, 70)),
    ],
)
def test_resampled_studies_have_the_effect_and_the_variance_of_their_draws(pilot, kind, sizes):
    table = {
        "crossed": pilot,
        "split-plot": pilot.query("reader % 2 == case % 2"),
        "missing": pilot.sample(frac=0.9, random_state=0),
        "clusters": pilot.assign(cluster=pilot["case"] % 40),
    }[kind]
    problem = size(table, **DESIGN, effect=0.02).scenario
    _, estimate, variance = np.hstack(list(resampled_studies(problem, sizes, 40 * 256, seed=0)))
    true_variance = np.tile(problem.variance(sizes), 40)
    assert_unbiased(estimate, 0.02)
    assert_unbiased((estimate - 0.02) ** 2 / true_variance, 1)
    # Obuchowski-Rockette's estimate holds the shared case variance at zero or above.
    assert np.mean(variance / true_variance) == pytest.approx(1, abs=0.05)


@pytest.mark.parametrize("sizes", [Sizes(9, 0, 40), Sizes(9, 0, 60, 3)])
def test_simulated_calls_have_the_effect_and_the_variance_of_their_draws(calls, sizes):
    problem = make_problem(calls, effect=0.06)
    _, estimate, _ = np.hstack(list(resampled_studies(problem, sizes, 40 * 256, seed=0)))
    assert_unbiased(estimate, 0.06)
    assert_unbiased((estimate - 0.06) ** 2 / np.tile(problem.variance(sizes), 40), 1)


@pytest.mark.parametrize(("up", "down"), [(0.08, 0.0), (0.08, 0.03)])
@pytest.mark.parametrize("effect", [0.0, 0.045, 0.15, -0.02])
def test_an_aid_changes_the_likeliest_share_of_calls_that_has_the_effect(calls, up, down, effect):
    draws = np.zeros_like(calls.draws)
    draws[..., 5] = up + down - (up - down) ** 2
    problem = make_problem(replace(calls, draws=draws, effect=up - down), effect=effect)
    downs = np.linspace(0, 0.2, 20_001)[1:] + max(-effect, 0)
    poisson = up * np.log(downs + effect) + down * np.log(downs) - 2 * downs
    changed = problem.variability.draws[0, 0].sum() + effect**2
    assert changed == pytest.approx(2 * downs[poisson.argmax()] + effect, abs=3e-5)


@pytest.mark.slow
@pytest.mark.parametrize("setting", sizing_aided.CALLS[1:], ids=lambda each: each[0])
def test_simulated_calls_have_the_power_of_an_aid_under_the_real_analysis(pilot, setting):
    result = size(setting[1], **setting[2], confirm=20_000)
    assert sizing_aided.power(result, pilot) == pytest.approx(
        result.confirmation.simulated, abs=0.03
    )


@pytest.mark.parametrize(
    "options",
    [
        {"effect": 0.03, "rule": "posterior"},
        {"effect": -0.03, "reference": "B"},
        {"effect": 0.01, "margin": 0.045, "equivalence": True},
        {},
    ],
)
def test_an_aided_pilot_is_confirmed_on_its_own_readers_and_cases(pilot, options):
    check = size(pilot, **DESIGN, **options, confirm=10_000).confirmation
    assert check.simulators == "the pilot's readers and cases"
    assert 0.2 < check.simulated < 0.9
    assert check.simulated == pytest.approx(check.computed, abs=0.02)
