import json

import numpy as np
import pandas as pd
import pytest
import typer
from typer.testing import CliRunner

from bayes_mrmc import (
    DifferencePrior,
    InputError,
    Interim,
    MappedSettings,
    SummaryPriors,
    analyze,
    interim,
    operating,
    simulate,
)
from bayes_mrmc.cli.interim import interim as interim_command
from bayes_mrmc.cli.operating import operating as operating_command
from bayes_mrmc.decisions.claims import Claim
from bayes_mrmc.decisions.operating.study import RuledTrial, cases_seen
from bayes_mrmc.decisions.procedure import Procedure
from bayes_mrmc.decisions.trial import Trial
from bayes_mrmc.simulation import make_design, preset, run_studies, simulate_table
from tests.support import assert_within_error

SIZES = {"readers": 4, "negatives": 20, "positives": 16}
SCEPTIC = SummaryPriors(difference=DifferencePrior(0.0, 0.05, 1.0))


def run(command, *arguments):
    app = typer.Typer()
    app.command()(command)
    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)


@pytest.mark.slow
def test_borrowing_inflates_the_error_and_the_cutoff_that_is_found_holds_it(tmp_path):
    common = ["HH-1.5", "--studies=4000", "--margin=0.1", "--effects=0,0.05", "--json"]
    common += [*(f"--{name}={size}" for name, size in SIZES.items()), "--prior-difference", 0, 0.03]
    files = "--report", tmp_path / "page.html", "--table", tmp_path / "table.csv"
    plain = json.loads(run(operating_command, *common).stdout)
    held = json.loads(run(operating_command, *common, "--type-one-error=0.025", *files).stdout)

    assert plain["designs"][0]["type_one_error"]["value"] > 0.1
    assert "`type_one_error` finds a cut-off" in plain["warnings"][0]
    (design,) = held["designs"]
    assert design["cutoff"]["interval"][0] > 0.975
    assert_within_error(design["type_one_error"]["value"], 0.025, np.sqrt(2 * 0.025 / 4000))
    assert held["warnings"] == []
    table = pd.read_csv(tmp_path / "table.csv")
    assert table.effect.tolist() == [-0.1, 0, 0.05]
    assert table.success.diff().min() > 0.02
    assert "image/png" in (tmp_path / "page.html").read_text(encoding="utf-8")


def test_a_simulated_look_is_the_one_that_a_user_would_take(tmp_path):
    """Final evidence is `analyze`'s, and the median of its prediction is `interim`'s."""
    model, design = preset("HH-1.5"), make_design(**SIZES)
    rule = Interim(0.5, 0.9, 0.5)
    study = RuledTrial(Trial(design, Procedure(claim=Claim(0.1)), ("posterior",)), rule)
    evidence = run_studies(study, model, 4, keep=True).per_study
    for number, final in enumerate(evidence.final):
        table = simulate_table(model, design, 0, number)
        claims = analyze(table, model="summary", margin=0.1).contrasts[0].margin["posterior"]
        assert final == pytest.approx(claims.probability_non_inferior, abs=1e-8)

    number = int(evidence.futility_limit.argmax())
    table = simulate_table(model, design, 0, number)
    table[cases_seen(design, 0.5)[table["case"] - 1]].to_csv(tmp_path / "half.csv", index=False)
    options = "--negatives=20", "--positives=16", "--margin=0.1", "--stop-futility=0.8", "--json"
    output = run(
        interim_command,
        tmp_path / "half.csv",
        *options,
        "--cutoff",
        evidence.futility_limit[number],
    )
    look = json.loads(output.stdout)
    assert_within_error(look["predictive_probability"]["value"], 0.5, 0.5 / np.sqrt(rule.draws))
    assert look["decision"] == "futility"
    now = analyze(tmp_path / "half.csv", model="summary", margin=0.1).contrasts[0]
    expected = now.margin["posterior"].probability_non_inferior
    assert look["posterior_probability"] == pytest.approx(expected, abs=1e-8)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--equivalence"], "needs a margin"),
        (["--cutoff=97.5"], "cutoff must lie"),
        (["--cutoff=0.025"], "cutoff must lie"),
        (["--cutoff=0.9", "--type-one-error=0.05"], "either a cut-off"),
        (["--type-one-error=0.025", "--studies=100"], "at least 400 studies"),
        (["--type-one-error=2.5"], "between 0 and 0.5"),
        (["--stop-success=0.9"], "need --interim"),
        (["--interim=0.5", "--model=latent"], "need the summary model"),
        (["--interim=0.01", "--effects=0"], "two cases of each class"),
        (["--effects=5"], "between -1 and 1"),
        (["--effects=0,05"], "takes a list"),
        (["--effects=0.3"], "true differences between"),
        (["--negatives=1,000"], "takes a list"),
        (["--readers=3,4", "--negatives=20,30,40"], "side by side"),
        (["--test=C"], "`test` must be one of"),
    ],
)
def test_bad_options_are_refused(arguments, message):
    with pytest.raises(InputError, match=message):
        run(operating_command, "HH-1.5", *arguments)


@pytest.mark.slow
@pytest.mark.parametrize(
    "options",
    [
        {"summary_priors": SCEPTIC},
        {"endpoint": "specificity", "positive_from": 0.8},
        {"model": "latent", "sampler": MappedSettings(draws=100)},
    ],
    ids=["sceptic", "specificity", "latent"],
)
def test_rates_are_those_of_simulate(options):
    method = options.get("model", "posterior")
    options |= {"studies": 24 if method == "latent" else 3000, "margin": 0.15, **SIZES}
    expected = simulate("HH-1.5", **options).quantities[0].methods[method]
    found = operating("HH-1.5", effects=0, equivalence=True, **options).plans[0].outcomes[1]
    assert found.success == pytest.approx(expected["equivalence_rate"])
    if method == "latent":
        assert found.unconverged == pytest.approx(expected["unconverged_rate"])


@pytest.mark.slow
def test_a_cutoff_holds_the_overall_error_of_a_design_with_a_look(tmp_path):
    options = {"interim": Interim(0.5, 0.8, 0.1), "type_one_error": 0.05, "effects": 0, **SIZES}
    result = operating("HH-1.5", 3000, **options, checkpoint=tmp_path / "run")
    (null,) = result.plans[0].outcomes
    overruled = null.stopping.success_if_futility_overruled
    assert_within_error(overruled.value, 0.05, 2**0.5 * overruled.error)
    assert 0 < null.stopping.for_success.value < null.success.value < overruled.value
    again = operating("HH-1.5", 3000, **options, checkpoint=tmp_path / "run")
    assert again.to_dict() == result.to_dict()


@pytest.mark.slow
def test_readers_who_are_behind_are_expected_to_finish():
    table = simulate_table(preset("HH-1.5"), make_design(5, 100, 100))
    done = np.random.default_rng(0).random((5, 200)) < 0.5
    half = table[done[table["reader"] - 1, table["case"] - 1]]
    look = interim(half, negatives=100, positives=100, margin=0.06, draws=500)
    assert look.planned.readings == 2000
    assert look.rule.share == len(half) / 2000
    assert "still to come" in " ".join(look.warnings)


def test_a_look_needs_cases_that_are_still_to_be_read():
    table = simulate_table(preset("HH-1.5"), make_design(**SIZES))
    with pytest.raises(InputError, match="planned totals must be no smaller"):
        interim(table, negatives=10, positives=40)
    with pytest.raises(InputError, match="Every planned reading"):
        interim(table, negatives=20, positives=16)
