"""`size` and `operating` under a protocol, against whole studies and against each other."""

import re
import runpy
import shlex
import shutil

import numpy as np
import pytest
from scipy import stats

from bayes_mrmc import InputError, Mean, Paper, analyze, operating, read_protocol, size
from bayes_mrmc.decisions import sequence
from bayes_mrmc.simulation import make_design, preset, simulate_table
from tests.support import ROOT, assert_rate_at_most, assert_within_error, run_here

MODEL = preset("HL-1.5")._replace(separation=np.array([1.2, 1.9]))
SIZES = {"readers": 6, "negatives": 40, "positives": 30}
AUC, SENSITIVITY = {"endpoint": "auc"}, {"endpoint": "sensitivity", "positive_from": 0.8}
PROTOCOL = {"endpoints": [AUC | {"step": 1}, SENSITIVITY | {"step": 1}], **SIZES}
TIME = {"name": "Time", "endpoint": "mean", "score_column": "seconds", "lower_is_better": True}
COUNTS = {"readers": 10, "negatives": 30, "positives": 20}
OF_TIME = {"reference": 60, "test": 54, "standard_error": 2, "reader_share": 0.5}
STUDIES = 4000


def test_the_copula_equals_the_multivariate_normal():
    matrix = np.array([[1, 0.7, -0.3], [0.7, 1, 0.1], [-0.3, 0.1, 1]])
    chances = np.array([[0.9, 0.2], [0.8, 0.99], [0.95, 0.5]])
    due = stats.multivariate_normal(cov=matrix).cdf(stats.norm.ppf(chances.T))
    assert sequence.chance_of_all(chances, matrix) == pytest.approx(due, abs=5e-4)
    assert sequence.chance_of_all(chances, np.eye(3)) == pytest.approx(chances.prod(axis=0))


def test_a_false_claim_needs_that_endpoint_to_succeed_early_or_at_the_end():
    """This bounds the family-wise error, in every way that three endpoints can turn out."""
    final, early, futile = np.indices((2,) * 9).reshape(3, 3, -1).astype(bool)
    found = sequence.decide([1, 1, 2], final, early, futile & ~early)
    assert not (found.if_overruled & ~(final | early)).any()
    assert (found.claimed[2] <= found.claimed[0]).all()
    assert (found.claimed[0] == found.claimed[1]).all()
    assert not (found.claimed & found.for_futility).any()
    assert found.claimed[0][early[0] & early[1]].all()


@pytest.fixture(scope="module")
def simulated():
    return operating(MODEL, STUDIES, protocol=PROTOCOL)


def test_simulated_studies_are_decided_as_analyze_decides_them(simulated):
    tables = (simulate_table(MODEL, make_design(**SIZES), study=i) for i in range(12))
    found = [analyze(each, protocol=PROTOCOL, model="summary").to_frame() for each in tables]
    for index, (own, rates) in enumerate(
        zip(simulated.alone, simulated.plans[0].endpoints, strict=True)
    ):
        # The planned effect is rounded, which moves the simulator a little.
        chances = own.evidence[0][rates.effect].final[:12]
        assert chances == pytest.approx([each.probability[index] for each in found], abs=0.01)
    both = np.all([x.evidence[0][max(x.evidence[0])].final > 0.975 for x in simulated.alone], 0)
    assert simulated.plans[0].success.value == both.mean()


def test_the_family_wise_error_is_held(simulated):
    (plan,) = simulated.plans
    assert_rate_at_most(np.arange(STUDIES) < STUDIES * plan.family_wise_error.value, 0.03)
    assert plan.global_null_error <= min(each.wrong_claim for each in plan.endpoints)
    assert all(0 < each.wrong_claim.value <= each.type_one_error.value for each in plan.endpoints)
    assert read_protocol(PROTOCOL).sha256 in simulated.to_text(details=True)


@pytest.mark.slow
def test_sizing_agrees_with_simulation_where_independence_would_not(simulated):
    sized, (plan,) = size(MODEL, protocol=PROTOCOL, draws=1024), simulated.plans
    # The computed figure is calibrated on studies of its own, and so has as large an error.
    assert_within_error(sized.assurance.value, plan.success.value, 2**0.5 * plan.success.error)
    assert_within_error(sized.family_wise_error, *plan.family_wise_error)
    assert sized.assurance.value > np.prod([each.assurance for each in sized.endpoints]) + 0.04
    assert sized.to_dict()["protocol"]["sha256"] in sized.to_text(details=True)


@pytest.mark.slow
def test_an_aid_that_only_adds_sensitivity_has_a_type_one_error():
    protocol = {"endpoints": [SENSITIVITY], **SIZES}
    (plan,) = operating({"aided": {}}, STUDIES, protocol=protocol).plans
    assert 0 < plan.family_wise_error.value < plan.success.value


@pytest.mark.slow
@pytest.mark.parametrize("more", [{"endpoint": "specificity", "margin": 0.07}, {}])
def test_sizing_states_the_type_one_error_of_an_aid(more):
    """The power formula gives 6% for the specificity, and only a shift loses sensitivity."""
    endpoint = SENSITIVITY | {"positive_from": 0.6} | more
    protocol = {"endpoints": [endpoint], "readers": 8, "negatives": 100, "positives": 50}
    sized = size({"aided": {}}, protocol=protocol, draws=256)
    (own,), (plan,) = sized.endpoints, operating({"aided": {}}, 10_000, protocol=protocol).plans
    due, error = plan.family_wise_error
    assert_within_error(own.type_one_error, due, np.hypot(error, own.type_one_monte_carlo_error))
    assert not any("type I error" in each for each in sized.warnings)
    assert "% ± " in sized.to_text()


def test_a_papers_mean_is_simulated_with_its_standard_error():
    source = {"published": COUNTS | {"Time": OF_TIME}}
    result = operating(source, STUDIES, protocol={"endpoints": [AUC, TIME]})
    ((rates,),) = (each.endpoints for each in result.plans)
    assert (result.left_out, rates.effect) == (["AUC"], -6)
    assert "upper bound" in result.warnings[0]
    assert_rate_at_most(np.arange(STUDIES) < STUDIES * rates.type_one_error.value, 0.03)
    model, design = result.alone[0].setup.simulator, make_design(**COUNTS)
    means = [
        simulate_table(model, design, study=i).groupby("modality").score.mean() for i in range(150)
    ]
    gaps = np.diff(means).ravel()
    assert_within_error([gaps.mean(), gaps.std()], [-6, 2], 2 / np.sqrt([150, 300]))


@pytest.mark.parametrize(
    ("source", "options", "message"),
    [
        ({"published": COUNTS | {"Tme": OF_TIME}}, {}, "table for 'Tme'"),
        ({"published": COUNTS | {"Time": {"test": 1}}}, {}, "Time: .* lack reference"),
        ({"published": COUNTS | {"Time": OF_TIME}}, {"effect": 0.05}, "key of each endpoint"),
        ({"published": COUNTS | {"Time": OF_TIME}}, {"sheet": "a"}, "only to a table"),
    ],
)
def test_a_source_or_an_option_that_does_not_fit_is_refused(source, options, message):
    with pytest.raises(InputError, match=message):
        size(source, protocol={"endpoints": [AUC, TIME]}, readers=10, **options)


@pytest.mark.parametrize("positives", [30, 90])
def test_a_pilot_sizes_a_reading_time_beside_the_totals_of_both_classes(positives):
    pilot = simulate_table(MODEL, make_design(**SIZES))
    random, is_test = np.random.default_rng(0), pilot.modality == "B"
    saved = random.normal(5, 4, 7)[pilot.reader] + random.normal(0, 6, 71)[pilot.case]
    pilot["seconds"] = random.normal(60 - is_test * saved, 8)
    plan, options = SIZES | {"positives": positives}, {"rule": "classical", "draws": 256}
    result = size(pilot, protocol=plan | {"endpoints": [AUC, TIME]}, **options)
    assert result.reading_plan().key["truth"].value_counts().to_dict() == {0: 40, 1: positives}
    assert any("alike in both classes" in each for each in result.warnings) == (positives == 90)

    # The analysis of variance of each reader's change in time on each case gives the error.
    change = pilot.pivot_table("seconds", ["reader", "case"], "modality").eval("B - A").unstack()
    of_readers, of_cases = change.mean(axis=1).var(), change.mean().var()
    residual = (change - change.mean()).var(axis=1).sum() / 5
    variance = (of_readers - residual / 70) / 6 + of_cases / (40 + positives)
    assert result.alone[1].findings.design.standard_error.plug_in ** 2 == pytest.approx(variance)


def test_totals_must_have_the_mix_of_a_source_that_can_size_no_other():
    pilot = simulate_table(MODEL, make_design(**SIZES))
    plan = {"endpoints": [{"endpoint": "accuracy", "positive_from": 0.8}], "readers": 6}
    options = {"rule": "classical", "draws": 256}
    totals = size(pilot, protocol=plan | {"negatives": 80, "positives": 60}, **options)
    assert totals.assurance == size(pilot, protocol=plan | {"cases": 140}, **options).assurance
    with pytest.raises(InputError, match="is 80 negatives and 60 positives"):
        size(pilot, protocol=plan | {"negatives": 70, "positives": 70}, **options)


def test_an_error_names_as_a_key_what_only_the_protocol_can_set(tmp_path, capsys):
    (path := tmp_path / "plan.toml").write_text("[[endpoints]]")
    assert run_here("size", "HL-1.5", "--protocol", path, "--readers", 6) == 2
    assert re.match("Error: AUC: .* give `effect` in the protocol", capsys.readouterr().err)
    assert run_here("size", "HL-1.5", "--protocol", path, "--effect", 0.05) == 2
    assert "Give --readers" in capsys.readouterr().err


def test_an_effect_against_the_claim_is_not_sized_as_the_opposite_claim():
    slower = Paper(**COUNTS, **OF_TIME | {"test": 66})
    with pytest.raises(InputError, match="against the claim"):
        size(slower, protocol={"endpoints": [TIME]}, readers=10, rule="classical", draws=256)
    with pytest.raises(InputError, match="need their `protocol`"):
        size({"published": COUNTS | {"Time": OF_TIME}}, endpoint=Mean(), readers=10)


@pytest.mark.slow
def test_the_guide_shows_what_its_commands_print(tmp_path, monkeypatch, capsys):
    """`make test` runs the demo, which sizes and analyses the same study from Python."""
    monkeypatch.chdir(shutil.copytree(ROOT / "examples", tmp_path / "examples").parent)
    monkeypatch.setenv("COLUMNS", "100")
    runpy.run_path("examples/demo.py")["main"](tmp_path / "out")
    blocks = (ROOT / "docs" / "protocol.md").read_text("utf-8").split("```console\n$ ")[1:]
    assert len(blocks) == 3
    for block in blocks:
        command, *shown = block.split("```")[0].splitlines()
        capsys.readouterr()
        assert run_here(*shlex.split(command)[1:]) == 0
        due, found = (
            re.findall(r"\d[\d.]*\d", x) for x in (" ".join(shown), capsys.readouterr().out)
        )
        # Rounding differs between compilations, which can turn one or two of 4,000 studies.
        slack = 0.051 if "--studies" in command else 0
        assert [*map(float, found[: len(due)])] == pytest.approx([*map(float, due)], abs=slack)
