"""The `analyze` command with both models, and the files that it writes."""

import inspect
import json
import subprocess
import sys

import pandas as pd
import pytest
from numpy.testing import assert_allclose

from bayes_mrmc import InputError, Metric, SamplerSettings, analyze, load_analysis, read_study
from tests.support import run_command, run_here, study_file

STUDY = study_file("crossed_ratings")


def refuse(constant):
    raise AssertionError(f"{constant} is not JSON")


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("analyze")
    outputs = (
        "--save",
        folder / "fit.nc",
        "--roc",
        folder / "roc.csv",
        "--report",
        folder / "r.html",
    )
    done = run_command("analyze", STUDY, "--json", "--prior-sensitivity", *outputs)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout, parse_constant=refuse), done.stderr, folder


def test_json_has_the_keys_that_scripts_rely_on(run):
    found, *_ = run
    assert {"readers", "negatives", "positives", "readings", "modalities"} <= set(found["study"])
    assert [(c["test"], c["reference"]) for c in found["contrasts"]] == [("B", "A")]
    posterior = {"mean", "sd", "interval", "probability_greater"}
    for blocks in (*found["contrasts"], *found["modalities"].values()):
        for method in "ustat", "obuchowski_rockette":
            assert {"estimate", "variance", "df", "interval", "p"} <= set(blocks[method])
        assert posterior <= set(blocks["posterior"])
        assert blocks["latent"]["ess"] >= 400
        assert blocks["latent"]["rhat"] <= 1.01
        assert (
            abs(blocks["latent_tied"]["mean"] - blocks["posterior"]["mean"])
            < (blocks["posterior"]["sd"])
        )
    assert (found["primary"], found["alerts"]) == ("summary", [])


def test_the_summary_result_comes_before_sampling(run):
    found, said, _ = run
    assert f"{found['contrasts'][0]['posterior']['mean']:.4f}" in said


def test_both_models_are_repeated_under_other_priors(run):
    found = run[0]["prior_sensitivity"]
    means = {(row["model"], row["prior"]): row["mean"] for row in found["results"]}
    assert len(means) == 6
    for model in "summary", "latent":
        assert abs(means[model, "sceptical"]) < abs(means[model, "default"])
        assert found["power_scaling"][model]["B - A"] > 0


def test_a_saved_analysis_comes_back_whole(run):
    found, _, folder = run
    loaded = load_analysis(folder / "fit.nc")
    assert loaded.to_dict() == found
    assert loaded.summary.posterior(1, 0) == loaded.contrasts[0].posterior
    assert loaded.to_datatree()["posterior"]["difference"].dims == ("chain", "draw", "contrast")
    assert_allclose(loaded.roc.to_frame().tpr, pd.read_csv(folder / "roc.csv").tpr)


def test_saving_keeps_the_columns_used_and_no_others(tmp_path):
    table = pd.read_csv(STUDY)
    table = table.assign(Site=table.case.str[-1] > "4", recall=1 * (table.score > 2), note="secret")
    results = (
        analyze(table, endpoint="sensitivity", subgroup="site", co_primary_margin=0.1),
        analyze(table, endpoint=Metric(lambda truth, score: (score[truth] > 2).mean())),
    )
    for result, columns in zip(results, (["recall", "Site"], []), strict=True):
        result.save(tmp_path / "fit.nc")
        loaded = load_analysis(tmp_path / "fit.nc")
        assert loaded.to_dict() == result.to_dict()
        assert list(loaded.study.extras) == columns
        assert b"secret" not in (tmp_path / "fit.nc").read_bytes()


def test_a_cut_or_foreign_file_is_no_saved_analysis(run, tmp_path):
    (tmp_path / "cut.nc").write_bytes((run[2] / "fit.nc").read_bytes()[:20_000])
    for path in tmp_path / "cut.nc", STUDY, tmp_path / "absent.nc":
        with pytest.raises(InputError, match=path.name):
            load_analysis(path)


@pytest.mark.parametrize(("old", "new"), [('"level": 0.95', '"level": "x"'), ("per_reader", "x")])
def test_a_saved_analysis_with_altered_findings_is_refused(old, new, tmp_path):
    tree = analyze(STUDY, model="summary").to_datatree()
    tree.attrs["findings"] = tree.attrs["findings"].replace(old, new)
    tree.to_netcdf(tmp_path / "fit.nc", engine="h5netcdf")
    with pytest.raises(InputError, match="lost or altered"):
        load_analysis(tmp_path / "fit.nc")


def test_the_function_shows_and_describes_every_option():
    parameters = inspect.signature(analyze).parameters
    assert list(parameters)[:2] == ["study", "model"]
    assert [name for name in parameters if f"  {name}: " not in analyze.__doc__] == []


def test_a_failure_to_converge_is_said_first():
    result = analyze(STUDY, sampler=SamplerSettings(draws=25, most_draws=25), progress=False)
    assert repr(result).startswith("Latent model:")
    assert result.to_dict()["warnings"][0] == result.alerts[0]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--report", "study.csv"], "already uses that file"),
        (["--save", "a.nc", "--roc", "a.nc"], "already uses that file"),
        (["--report", "absent/r.html"], "folder does not exist"),
        (["--prior", "reader=1"], "no prior setting"),
        (["--prior-weight", "0.5"], "needs --prior-difference"),
        (
            ["--where", "truth=1", "--endpoint", "accuracy", "--roc", "a.csv"],
            "negative and positive",
        ),
    ],
)
def test_bad_input_exits_2_and_writes_nothing(options, message, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "study.csv").write_bytes(STUDY.read_bytes())
    assert run_here("analyze", "study.csv", "--json", *options) == 2
    output, said = capsys.readouterr()
    assert (output, message in said) == ("", True)
    assert [path.name for path in tmp_path.iterdir()] == ["study.csv"]
    assert read_study("study.csv").data_hash() == read_study(STUDY).data_hash()


def test_cuda_without_a_gpu_is_a_clear_error(monkeypatch):
    monkeypatch.setenv("JAX_PLATFORMS", "cpu")
    done = run_command("analyze", STUDY, "--device", "cuda")
    assert (done.returncode, done.stdout) == (2, "")
    assert done.stderr.startswith("Error: JAX finds no cuda device")


def test_help_loads_no_numerical_library():
    command = [sys.executable, "-X", "importtime", "-m", "bayes_mrmc", "analyze", "--help"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    loaded = {line.split("|")[-1].strip() for line in done.stderr.splitlines()}
    assert "typer" in loaded
    assert not loaded & {"jax", "numpy", "pandas", "matplotlib"}
