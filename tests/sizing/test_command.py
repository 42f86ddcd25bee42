"""The command, its files and its plots."""

import json
from functools import wraps

import numpy as np
import pandas as pd
import pytest
import typer
from matplotlib.figure import Figure
from typer.testing import CliRunner

from bayes_mrmc import InputError, PartialAuc, analyze, size
from bayes_mrmc.cli.size import size as command
from bayes_mrmc.tasks.size import front
from tests.support import run_here, study_file

SEVEN = [0.001, 0.009, 0.001, 0.0004, 0.01, 0.024, 0.02]
PILOT, MEASUREMENTS = study_file("crossed_ratings"), study_file("quantitative_replicates")


def run(*arguments):
    app = typer.Typer()
    app.command()(command)
    return CliRunner().invoke(app, [*map(str, arguments)], catch_exceptions=False).stdout


def test_the_command_sizes_a_saved_fit_and_writes_plan_and_report(fit, tmp_path):
    saved, plan, key, page = (
        tmp_path / name for name in ("fit.nc", "plan.csv", "key.csv", "r.html")
    )
    fit.save(saved)
    options = "--readers", 12, "--effect", 0.08, "--groups", 2, "--compare", "12:60+60:readers"
    content = json.loads(
        run(saved, *options, "--json", "--plan", plan, "--plan-key", key, "--report", page)
    )
    direct = size(fit, readers=12, effect=0.08, groups=2)
    assert content["assurance"] == direct.to_dict()["assurance"]
    assert content["comparison"][0]["sizes"]["unpaired"] == ["readers"]
    assert len(pd.read_csv(plan)) == content["design"]["reads"]
    assert len(pd.read_csv(key)) == content["assurance"]["cases"]
    assert page.read_text().count("<figure") == 3
    for arguments, message in (
        (("--plan", plan), "go together"),
        (("--plan", plan, "--plan-key", plan), "already uses"),
        (("--plan", plan, "--plan-key", key), "Will not replace"),
        (("--report", saved), "already uses"),
        (("--score-column", "x"), "only to a table"),
    ):
        with pytest.raises(InputError, match=message):
            run(saved, *options, *arguments)


def test_the_command_reads_published_components(tmp_path):
    path = tmp_path / "components.toml"
    path.write_text(f"[ustat]\ndifference = {SEVEN}\n")
    content = json.loads(run(path, "--readers", 10, "--cases", 200, "--effect", 0.05, "--json"))
    variance = np.dot(SEVEN, [1e-2, 1e-2, 1e-4, 1e-1, 1e-3, 1e-3, 1e-5])
    assert content["design"]["standard_error"]["ustat"] ** 2 == pytest.approx(variance)


def test_json_has_the_promised_keys_and_equals_the_functions():
    options = "--readers 12 --effect 0 --margin 0.03 --equivalence --target 0.7 --seed 2 --json"
    printed = run(
        PILOT, *options.split(), "--endpoint", "partial-auc", "--specificity-range", 0.7, 1
    )
    content = json.loads(printed, parse_constant=pytest.fail)
    claim = {"effect": 0.0, "margin": 0.03, "equivalence": True, "target": 0.7}
    assert content == size(PILOT, readers=12, endpoint=PartialAuc(0.7), seed=2, **claim).to_dict()
    for name in "assurance", "plug_in":
        assert isinstance(content[name]["cases"], int)
        assert 0.7 <= content[name]["value"] < 0.71


def test_bad_input_exits_2_without_a_traceback(capsys):
    assert run_here("size", PILOT, "--readers", 6, "--compare", "9x60", "--json") == 2
    printed = capsys.readouterr()
    assert not printed.out
    assert printed.err.startswith("Error: --compare takes")


def test_a_saved_fit_keeps_its_endpoint_and_its_reference(fit, tmp_path):
    options = {"endpoint": "sensitivity", "positive_from": 3, "reference": "B"}
    analyze(fit.study, model="summary", **options).save(tmp_path / "fit.nc")
    content = json.loads(run(tmp_path / "fit.nc", "--readers", 8, "--margin", 0.2, "--json"))
    assert content == size(fit.study, readers=8, margin=0.2, **options).to_dict()
    assert content["claim"]["text"].startswith("'A' is not worse than 'B'")


@pytest.mark.parametrize("source", [MEASUREMENTS, "wen-gallas"])
def test_quantitative_sources_get_all_their_options_and_refuse_the_others(source, monkeypatch):
    options = {"readers": 6, "precision": 2.0, "kind": "k", "test": "B", "reference": "A"}
    options |= {"groups": 2, "cases_per_cluster": 3, "replicates": 4, "target": 0.7, "level": 0.9}
    options |= {"max_cases": 500, "draws": 20, "seed": 1, "device": "cpu"}

    @wraps(front.size_agreement)
    def handed_over(_, progress, **given):
        assert given == options
        raise InputError("handed over")

    monkeypatch.setattr(front, "size_agreement", handed_over)
    typed = [
        word for name, value in options.items() for word in (f"--{name}".replace("_", "-"), value)
    ]
    with pytest.raises(InputError, match="handed over"):
        run(source, *typed)
    for other in "--effect 0", "--cases 50", "--read-cost 1", "--plan a.csv --plan-key b.csv":
        with pytest.raises(InputError, match="not for quantitative scores"):
            run(source, *typed, *other.split())


@pytest.mark.slow
def test_a_quantitative_source_is_sized_from_end_to_end(capsys):
    options = "--readers 5 --precision 0.5 --draws 10 --json"
    assert run_here("size", "wen-gallas", *options.split()) == 0
    content = json.loads(capsys.readouterr().out)
    assert content["assurance"]["cases"] > 0
    assert content["assurance"]["value"] >= 0.8


def test_the_plots_show_the_results_own_figures(fit):
    result = size(fit, readers=12, effect=0.08)
    axes = result.plot("assurance", Figure().add_subplot())
    assert axes.lines[0].get_xydata().tolist() == [[result.assurance.cases, 12]]
    contour = np.concatenate([path.vertices for path in axes.collections[1].get_paths()])
    cases, readers = contour[contour[:, 1].argsort()].T
    assert np.interp(12, readers, cases) == pytest.approx(result.assurance.cases, rel=0.03)

    axes = result.plot("power", Figure().add_subplot())
    mean = sum(bar.get_center()[0] * bar.get_height() for bar in axes.patches)
    assert mean == pytest.approx(result.assurance.value, abs=0.01)
    with pytest.raises(InputError, match="one of power, assurance"):
        result.plot("frontier")
