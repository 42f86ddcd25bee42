"""What a released version saved still opens. The files in reference/saved are never rewritten."""

import json
import shutil

import jax
import pandas as pd
import pytest
import xarray as xr
from numpy.testing import assert_allclose

from bayes_mrmc import analyze, load_agreement, load_analysis, read_study
from bayes_mrmc.output import kind_of
from bayes_mrmc.simulation import checkpoint, kernel
from tests.support import REFERENCE, run_here, study_file

SAVED = REFERENCE / "saved"


def test_an_analysis_saved_in_format_1_opens():
    """Saved by `analyze crossed_ratings.csv --margin 0.05 --draws 25 --most-draws 25`."""
    loaded = load_analysis(SAVED / "analysis-1.nc")
    fresh = analyze(study_file("crossed_ratings"), model="summary", margin=0.05)
    assert loaded.study.data_hash() == fresh.study.data_hash()
    assert_allclose(loaded.contrasts[0].ustat.interval, fresh.contrasts[0].ustat.interval)
    assert_allclose(loaded.summary.posterior(1, 0).interval, loaded.contrasts[0].posterior.interval)
    assert_allclose(loaded.latent.difference("B", "A").mean(), loaded.contrasts[0].latent.mean)
    assert_allclose(loaded.contrasts[0].posterior.interval, [0.01788333, 0.19157233], atol=1e-8)
    assert "Non-inferiority" in repr(loaded)


def test_an_analysis_saved_in_format_2_opens_without_the_findings_that_came_later():
    """Its study lacked three reads, and had subgroups by site."""
    loaded = load_analysis(SAVED / "analysis-2.nc")
    found, (east, _) = loaded.findings, loaded.findings.subgroups["B - A"]
    assert (found.interactions, found.missing_reads, found.contrasts[0].readers) == ({}, None, None)
    assert (east.cases, east.positives, round(east.raw.mean, 4)) == (37, None, 0.1161)
    assert "Subgroups by site" in loaded.to_text(details=True)


def assert_holds(found, saved, where="findings"):
    """Every saved value comes back. Fields that were added since may stand beside them."""
    if isinstance(saved, list):
        assert len(found) == len(saved), where
        found, saved = dict(enumerate(found)), dict(enumerate(saved))
    if not isinstance(saved, dict):
        assert found == (pytest.approx(saved, 1e-9) if isinstance(saved, float) else saved), where
        return
    for key, value in saved.items():
        assert_holds(found[key], value, f"{where}.{key}")


def test_an_analysis_saved_in_format_3_opens_whole():
    """It has both models, claims, borrowing, other priors, subgroups and missing reads."""
    loaded = load_analysis(SAVED / "analysis-3.nc")
    again = loaded.to_datatree()
    with xr.open_datatree(SAVED / "analysis-3.nc", engine="h5netcdf") as saved:
        assert saved.attrs["bayes_mrmc_format_version"] == 3
        assert_holds(*(json.loads(each.attrs["findings"]) for each in (again, saved)))
        for group in "observed_data", "posterior", "sample_stats", "summary_posterior":
            for name, values in saved[group].data_vars.items():
                xr.testing.assert_equal(again[group][name], values)
    (contrast,) = loaded.contrasts
    assert loaded.summary.posterior(1, 0) == contrast.posterior
    assert_allclose(loaded.latent.difference("B", "A").mean(), contrast.latent.mean)
    assert sum(each.missing for each in loaded.findings.missing_reads.counts) == 3
    assert "Subgroups by site" in loaded.to_text(details=True)


def test_an_agreement_saved_in_format_1_opens():
    loaded = load_agreement(SAVED / "agreement-1.nc")
    study = read_study(study_file("quantitative_replicates"))
    assert loaded.panel.study.data_hash() == study.data_hash()
    between = loaded.to_frame().query("test != reference")
    held = between.iloc[0][["lower_limit", "upper_limit", "anova_upper"]].astype(float)
    assert_allclose(held, [-9.136881, 15.422584, 14.068929], atol=1e-6)
    assert ((between.lower_limit < 2) & (between.upper_limit > 2)).all()  # B is higher by 2


def test_an_agreement_saved_in_format_3_opens_whole():
    """It has copies, favourite scores, a tolerance, levels and a prior, and few draws."""
    loaded = load_agreement(SAVED / "agreement-3.nc")
    assert_holds(loaded.to_dict(), json.loads((SAVED / "agreement-3.json").read_text()))
    again = loaded.to_datatree()
    with xr.open_datatree(SAVED / "agreement-3.nc", engine="h5netcdf") as saved:
        assert saved.attrs["bayes_mrmc_format_version"] == 3
        for group in saved.children:
            for name, values in saved[group].data_vars.items():
                xr.testing.assert_allclose(again[group][name], values, rtol=1e-9)
    assert "48 scores of B repeat" in " ".join(loaded.to_text(details=True).split())


@pytest.fixture
def opened(tmp_path, monkeypatch, capsys):
    """Run a command on a copy of a stored checkpoint, under a JAX version that did not save it."""
    monkeypatch.setattr(jax, "__version__", "99.0")

    def run(name, arguments):
        copy = shutil.copyfile(SAVED / f"{name}.npz", tmp_path / "run")
        status = run_here(*arguments.split(), "--checkpoint", copy, "--json")
        assert copy.read_bytes() == (SAVED / f"{name}.npz").read_bytes()
        printed = capsys.readouterr()
        return json.loads(printed.out) if status == 0 else printed.err

    return run


@pytest.mark.parametrize("studies", [100, 120])
def test_a_checkpoint_of_format_1_shows_its_figures_and_is_not_extended(opened, studies):
    """`simulate HH-1.5 --studies 100` saved it, and the figures are read from its sums."""
    found = opened("checkpoint-1", f"simulate HH-1.5 --studies {studies}")
    assert found["studies"] == 100
    assert found["miss_rate"]["posterior"] == pytest.approx(0.08)
    held = found["contrasts"][0]["methods"]["posterior"]["mean_estimated_variance"]["value"]
    assert held == pytest.approx(0.0019852995548866477, rel=1e-9)
    assert "saved by bayes-mrmc 0.1.0" in found["warnings"][0]
    assert found["warnings"][0].endswith("cannot confirm its priors.")


@pytest.mark.parametrize("other", ["HH-1.5 --seed 1", "HL-1.5", "HH-1.5 --margin 0.05"])
def test_a_checkpoint_of_format_1_is_not_shown_as_another_run(opened, other):
    assert "different run" in opened("checkpoint-1", f"simulate {other} --studies 100")


def test_a_long_checkpoint_of_format_1_is_recognised_by_its_first_studies(opened, monkeypatch):
    monkeypatch.setattr(checkpoint, "_SECONDS_TO_RECOGNISE", 0)
    monkeypatch.setattr(kernel, "_largest_batch", lambda *_: 16)
    found = opened("checkpoint-1", "simulate HH-1.5 --studies 100")
    assert found["warnings"][0].endswith("cannot confirm its exact configuration, priors, seed.")
    assert "different run" in opened("checkpoint-1", "simulate HH-1.5 --studies 100 --negatives 9")


def test_an_operating_checkpoint_of_format_1_shows_its_figures(opened, tmp_path):
    """0.1.0 saved the checkpoint and the table by this command, with 100 studies."""
    table = shutil.copyfile(SAVED / "operating-1.csv", tmp_path / "table.csv")
    command = f"operating HH-1.5 --studies 120 --effects 0.05 --table {table}"
    found = opened("checkpoint-1-operating", command)
    assert found["studies"] == 100
    assert "saved by bayes-mrmc 0.1.0" in found["warnings"][0]
    assert pd.read_csv(table).success.tolist() == [0.02, 0.21]
    assert "different run" in opened("checkpoint-1-operating", f"{command} --seed 1")


def test_an_agreement_checkpoint_of_format_1_shows_its_figures(opened):
    found = opened("checkpoint-1-agreement", "simulate wen-gallas --studies 100")
    assert found["miss_rate"]["anova"] == pytest.approx(0.06)
    assert "saved by bayes-mrmc 0.1.0" in found["warnings"][0]


def test_a_checkpoint_of_format_2_is_known_by_its_request(opened):
    """The same command saved it, so this fails if a request comes to be spelled otherwise."""
    command = "simulate HH-1.5 --studies 100 --margin 0.05 --prior-difference 0.02 0.05"
    found = opened("checkpoint-2", command)
    assert "saved by computation 1" in found["warnings"][0]
    assert "differs in summary priors." in opened("checkpoint-2", f"{command} --prior-weight 1")


@pytest.mark.parametrize(
    ("name", "kind"),
    [
        ("analysis-1.nc", "analysis"),
        ("analysis-3.nc", "analysis"),
        ("agreement-1.nc", "fit of agreement"),
        ("agreement-3.nc", "fit of agreement"),
        ("checkpoint-1.npz", "checkpoint"),
        ("operating-1.csv", "operating"),
        ("report-1.html", "report"),
    ],
)
def test_a_released_output_may_be_replaced_by_its_kind(name, kind):
    assert kind_of(SAVED / name) == kind
