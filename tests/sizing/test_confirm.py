"""Computed assurance against whole simulated studies."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import stats

from bayes_mrmc import PartialAuc, Sizes, SummaryPriors, analyze, operating, read_study, size
from bayes_mrmc.decisions.sizing.confirm import calibrated, confirm
from bayes_mrmc.decisions.sizing.strata import aided_changes
from bayes_mrmc.decisions.sizing.variability import KURTOSIS
from bayes_mrmc.estimators.cells import measure
from bayes_mrmc.simulation import make_design, simulate_table
from tests.support import FALSE_ALARM, study_file

EFFECT = {"preset": "HL-1.5", "roe_metz": {"separation": [1.5, 1.95]}}
PROMISE = 0.02


def assert_confirmed(check):
    allowed = PROMISE + stats.norm.isf(FALSE_ALARM / 2) * check.error
    assert abs(check.simulated - check.computed) < allowed


def powers_from_pilots(result):
    """Power by the formula alone and then with each of six pilots of the result's configuration.

    All take the configuration's components, so that a pilot's error in those does not enter.
    """
    known = result.scenario.variability
    bare = replace(known, configured=None, sd_slope=None, kurtosis=KURTOSIS)
    problem = replace(result.scenario, variability=bare, calibrations=())
    yield problem.assurance(result.sizes)
    for index in range(6):
        table = simulate_table(known.configured.simulator, make_design(20, 200, 200), study=index)
        changes = aided_changes(measure(read_study(table), known.endpoint), (1, 0))
        from_pilot = replace(problem, variability=replace(bare, changes=changes))
        yield calibrated(from_pilot, result.request, progress=False).assurance(result.sizes)


def test_assurance_is_the_mean_of_power_and_that_of_simulated_studies(fit):
    result = size(fit, readers=5, negatives=40, positives=30, effect=0.12, confirm=10_000)
    assert_confirmed(result.confirmation)
    assert result.confirmation.matched == pytest.approx(result.assurance.value, abs=PROMISE / 2)
    assert result.plug_in.value - result.confirmation.simulated > 4 * result.confirmation.error
    power = result.scenario.power(result.sizes)
    assert power.mean() == pytest.approx(result.assurance.value, abs=0.003)

    assert not result.warnings
    apart = replace(result.confirmation, simulated=result.assurance.value - 0.05)
    assert "disagree" in replace(result, confirmation=apart).warnings[0]


@pytest.mark.slow
def test_a_fits_priors_reach_the_computed_power_and_the_simulated_studies(fit):
    wide = analyze(fit.study, model="summary", summary_priors=SummaryPriors(0.3, 0.3))
    result = size(wide, readers=3, cases=200, effect=0.12, rule="posterior", confirm=5000)
    assert_confirmed(result.confirmation)
    usual = replace(result.scenario, procedure=fit.procedure).assurance(result.sizes)
    assert usual - result.confirmation.simulated > 0.1


@pytest.mark.slow
@pytest.mark.parametrize(
    ("source", "options"),
    [
        ("HH-1.5", {"readers": 20, "cases": 300, "effect": 0.05}),
        ("LL-1.5", {"readers": 6, "cases": 160, "groups": 2, "effect": 0.07, "rule": "posterior"}),
        (EFFECT, {"readers": 6, "cases": 160, "endpoint": PartialAuc()}),
        (EFFECT, {"readers": 6, "cases": 160, "standalone": "B"}),
        (EFFECT, {"readers": 8, "positives": 90, "endpoint": "sensitivity", "positive_from": 0.8}),
        (
            {"preset": "HL-1.5", "clusters": {"correlation": 0.5}, "design": {"patients": 25}},
            {"readers": 6, "cases": 240, "effect": 0, "margin": 0.08},
        ),
    ],
)
def test_power_of_a_configuration_is_that_of_its_own_studies(source, options):
    result = size(source, **options, confirm=10_000)
    assert result.confirmation.simulators == "the configuration"
    assert_confirmed(result.confirmation)


@pytest.mark.slow
def test_a_standalone_algorithm_a_stand_in_and_the_latent_posterior_are_confirmed(fit):
    alone = size(
        fit.study.subset((fit.study.modality == 0) | (fit.study.reader == 0)),
        standalone="B",
        readers=6,
        cases=200,
        effect=0.1,
    )
    assert_confirmed(confirm(alone.scenario, alone.sizes))
    partial = size(fit, endpoint=PartialAuc(), readers=8, cases=200, effect=0.03, confirm=10_000)
    assert "stand-in studies" in partial.document().conclusion[-1]
    assert_confirmed(partial.confirmation)
    latent = size(study_file("crossed_ratings"), model="latent", readers=8, cases=200, effect=0.07)
    assert latent.scenario.variability.draws[..., 6].min() > 0
    assert_confirmed(confirm(latent.scenario, Sizes(8, 112, 88)))


@pytest.mark.slow
@pytest.mark.parametrize(
    "options",
    [
        {"readers": 8, "cases": 240, "effect": 0.01, "margin": 0.08, "equivalence": True},
        {"readers": 8, "cases": 300, "effect": 0.12, "unpaired": "cases"},
        {"readers": 8, "cases": 240, "effect": -0.07, "rule": "posterior"},
        {"readers": 8, "cases": 240, "effect": 0.08, "endpoint": "sensitivity", "positive_from": 3},
    ],
)
def test_other_claims_and_designs_are_confirmed(fit, options):
    assert_confirmed(size(fit, **options, confirm=10_000).confirmation)


@pytest.mark.parametrize(
    ("source", "options"),
    [
        ({"aided": {}}, {"readers": 12, "negatives": 34, "positives": 12, "effect": 0.04}),
        *(
            pytest.param(*each, marks=pytest.mark.slow)
            for each in (
                ({"aided": {}}, {"readers": 8, "cases": 200}),
                ("HL-2.5", {"readers": 8, "cases": 30, "effect": 0, "margin": 0.06}),
            )
        ),
    ],
)
def test_the_posterior_rule_has_the_power_that_operating_finds(source, options):
    result = size(source, **options, rule="posterior")
    sizes, effect = vars(result.sizes), result.scenario.effect
    design = {name: sizes[name] for name in ("readers", "negatives", "positives")}
    table = operating(source, 40_000, effects=[effect], margin=options.get("margin"), **design)
    simulated = table.to_frame()["success"].max()
    assert result.assurance.value == pytest.approx(simulated, abs=PROMISE)
    if "aided" in source:
        formula, *resampled = powers_from_pilots(result)
        assert abs(formula - simulated) > 2 * PROMISE
        assert np.mean(resampled) == pytest.approx(simulated, abs=PROMISE)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("source", "options"),
    [
        # Its power rises twice as fast with the cases as its components imply.
        (
            {"aided": {"boost": 2.0, "accept_reader": 0.8, "flag_cut": 1.5}},
            {"readers": 7, "endpoint": "sensitivity", "positive_from": 0.5},
        ),
        ({"aided": {}}, {"readers": 8, "cases": 200, "effect": 0.025, "effect_sd": 0.008}),
        ("HL-1.5", {"readers": 6, "cases": 60, "effect": -0.1}),
        (
            {"preset": "HL-1.5", "roe_metz": {"separation": [1.9, 1.0, 1.5]}},
            {"readers": 6, "cases": 200, "test": "A", "reference": "C", "unpaired": "cases"},
        ),
    ],
)
def test_a_configuration_is_confirmed_on_itself_whatever_is_asked(source, options):
    check = size(source, **options, rule="posterior", confirm=20_000).confirmation
    assert check.simulators == "the configuration"
    assert 0.2 < check.simulated < 0.9
    assert check.simulated == pytest.approx(check.computed, abs=PROMISE)
