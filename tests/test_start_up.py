"""What the command loads, and what it keeps between runs."""

import os
import subprocess
import sys

import pandas as pd
import pytest

from bayes_mrmc.cli.cache import MOST_BYTES, keep_compilations
from tests.support import run_command, study_file

STUDY = study_file("crossed_continuous")
SHORT = "--draws", 25, "--most-draws", 25, "--json"
posix_only = pytest.mark.skipif(sys.platform != "linux", reason="uses XDG_CACHE_HOME")


@pytest.mark.parametrize(
    "arguments",
    [
        ("analyze", "--model=summary"),
        ("analyze", "--model=summary", "--protocol=plan.toml"),
        ("interim", "--negatives=200", "--positives=200"),
    ],
)
def test_the_summary_model_loads_no_compiler(arguments, tmp_path):
    (plan := tmp_path / "plan.toml").write_text("readers = 5\nread_cost = 1\n[[endpoints]]")
    arguments = [each.replace("plan.toml", str(plan)) for each in arguments]
    command = [sys.executable, "-X", "importtime", "-m", "bayes_mrmc", *arguments, str(STUDY)]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    loaded = {line.split("|")[-1].strip().split(".")[0] for line in done.stderr.splitlines()}
    assert "pandas" in loaded
    assert not loaded & {"jax", "numpyro", "matplotlib", "xarray"}


@pytest.fixture
def cache(tmp_path, monkeypatch):
    """The command's folder, in an environment that has no cache of its own."""
    plain = {name: value for name, value in os.environ.items() if "CACHE" not in name}
    monkeypatch.setattr(os, "environ", plain | {"XDG_CACHE_HOME": str(tmp_path)})
    return tmp_path / "bayes-mrmc"


@posix_only
def test_the_cache_is_private_and_bounded(cache):
    keep_compilations()
    assert cache.stat().st_mode & 0o777 == 0o700
    assert os.environ["JAX_COMPILATION_CACHE_DIR"] == str(cache)
    assert os.environ["JAX_COMPILATION_CACHE_MAX_SIZE"] == str(MOST_BYTES)


@posix_only
@pytest.mark.parametrize("obstacle", ["a file", "a shared folder"])
def test_a_folder_that_is_not_safe_is_not_used(cache, obstacle):
    cache.touch() if obstacle == "a file" else cache.mkdir()
    cache.chmod(0o777)
    keep_compilations()
    assert "JAX_COMPILATION_CACHE_DIR" not in os.environ


@posix_only
@pytest.mark.slow
def test_the_cache_holds_no_readings_and_damage_to_it_is_harmless(tmp_path, monkeypatch):
    for name in [name for name in os.environ if "CACHE" in name]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))

    def entries():
        return set((tmp_path / "bayes-mrmc").glob("*-cache"))

    first = run_command("analyze", STUDY, *SHORT)
    kept = entries()
    assert first.returncode == 0
    assert kept

    # An entry is named by a hash of its program, so readings in a program would make a new one.
    table = pd.read_csv(STUDY)
    curves = table.groupby(["reader", "modality", "truth"])["score"]
    table["score"] = curves.transform(lambda scores: 2 * scores.to_numpy()[::-1])
    table["reader"] = "Dr " + table["reader"].astype(str)
    table.to_csv(tmp_path / "other.csv", index=False)
    assert run_command("analyze", tmp_path / "other.csv", *SHORT).returncode == 0
    assert entries() == kept

    for entry in kept:
        entry.write_bytes(entry.read_bytes()[:100])
    again = run_command("analyze", STUDY, *SHORT)
    assert (again.returncode, again.stdout, again.stderr) == (0, first.stdout, first.stderr)
