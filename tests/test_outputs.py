"""No output costs the user a file, and nothing that goes wrong in printing costs an output."""

import io
import os
import subprocess
import sys

import pandas as pd
import pytest

from bayes_mrmc import InputError, analyze, convert
from bayes_mrmc.cli.main import COMMANDS
from bayes_mrmc.output import kind_of, whole_file
from tests.support import run_here, study_file

KEY = "case,truth,group\n1,0,1\n2,1,1\n"
OUTPUTS = """
    analyze STUDY --report, analyze STUDY --save, analyze STUDY --roc, agreement STUDY --report,
    agreement STUDY --save, threshold STUDY --cost-ratio 2 --report, size STUDY --report,
    size STUDY --plan-key new.csv --plan, size STUDY --plan new.csv --plan-key,
    interim STUDY --negatives 99 --positives 99 --report, convert STUDY --out new.csv --report,
    simulate HH-1.5 --report, simulate HH-1.5 --per-study, simulate HH-1.5 --checkpoint,
    operating HH-1.5 --report, operating HH-1.5 --table, operating HH-1.5 --checkpoint
""".split(",")  # noqa: SIM905


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "key.csv").write_text(KEY)
    return tmp_path


@pytest.fixture(scope="module")
def table():
    return pd.read_csv(study_file("crossed_ratings")).replace({"reader": {"r1": "Łukasz"}})


@pytest.fixture(scope="module")
def result(table):
    return analyze(table, model="summary")


@pytest.mark.parametrize("command", [each.strip() for each in OUTPUTS])
def test_another_file_is_refused_before_the_study_is_even_read(command, folder, capsys):
    assert run_here(*command.split(), "key.csv") == 2
    assert "Will not" in capsys.readouterr().err
    assert [each.read_text() for each in folder.iterdir()] == [KEY]


def test_a_result_replaces_only_its_own_kind(result, folder):
    (folder / "own.html").write_text('<!DOCTYPE html>\n<html lang="en">\n<title>Notes</title>')
    (folder / "page.html").touch()
    for _ in range(2):
        result.write_report("page.html")
        result.save("fit.nc")
    before = {each: each.read_bytes() for each in folder.iterdir()}
    for write, other in (result.write_report, "fit.nc"), (result.save, "page.html"):
        for name in other, "key.csv", "own.html":
            with pytest.raises(InputError, match="Will not write"):
                write(name)
    assert {each: each.read_bytes() for each in folder.iterdir()} == before


def test_a_study_is_replaced_only_by_itself(table, folder):
    for _ in range(2):
        convert(table, "tidy.csv")
    before = (folder / "tidy.csv").read_bytes()
    with pytest.raises(InputError, match="Will not write"):
        convert(table.assign(score=table.score + 1), "tidy.csv")
    assert (folder / "tidy.csv").read_bytes() == before


@pytest.mark.parametrize("preset", ["HH-1.5", "wen-gallas"])
def test_a_simulation_runs_again_over_its_own_files(preset, folder):
    command = f"simulate {preset} --studies 2 --write-study one.csv --per-study all.csv".split()
    assert run_here(*command) == run_here(*command) == 0
    assert run_here(*command, "--seed", 1, "--checkpoint", "run") == 2
    assert not (folder / "run").exists()


@pytest.mark.skipif(os.name != "posix", reason="needs modes")
def test_an_output_is_made_in_its_folder_and_keeps_the_access_that_was_set(result, folder):
    with whole_file("new.txt") as scratch:
        assert scratch.parent == folder.resolve()
        scratch.write_text("new")
    assert os.stat("new.txt").st_mode == os.stat("key.csv").st_mode
    result.save("fit.nc")
    os.chmod("fit.nc", 0o600)
    result.save("fit.nc")
    assert os.stat("fit.nc").st_mode & 0o777 == 0o600


@pytest.mark.skipif(os.name != "posix", reason="needs SIGPIPE's error")
@pytest.mark.parametrize("option", ["--details", "--json"])
def test_a_closed_pipe_loses_no_file_and_no_warning(table, option, folder):
    table.assign(site="x").to_csv("study.csv", index=False)
    command = f"-m bayes_mrmc convert study.csv --out a.imrmc --report a.html {option}"
    reading, writing = os.pipe()
    os.close(reading)
    with open(writing, "wb") as closed:
        done = subprocess.run(
            [sys.executable, *command.split()], stdout=closed, stderr=subprocess.PIPE, text=True
        )
    assert (done.returncode, kind_of(folder / "a.html")) == (0, "report")
    assert "has no place for" in done.stderr
    assert "BrokenPipe" not in done.stderr


def test_a_label_that_the_terminal_lacks_is_escaped(table, result, folder, monkeypatch):
    table.to_csv("study.csv", index=False)
    stream = io.TextIOWrapper(io.BytesIO(), "cp1252", write_through=True)
    monkeypatch.setattr(sys, "stdout", stream)
    print(result.to_text(details=True))
    printed = stream.buffer.getvalue().count(rb"\u0141ukasz")
    options = "--model", "summary", "--roc", "roc.csv", "--details"
    assert run_here("analyze", "study.csv", *options) == 0
    assert stream.buffer.getvalue().count(rb"\u0141ukasz") == 2 * printed > 0
    assert kind_of(folder / "roc.csv") == "roc"


@pytest.mark.parametrize("command", COMMANDS)
def test_an_option_of_one_value_is_refused_twice(command, capsys):
    assert run_here(command, "STUDY", "--seed", 1, "--seed=2") == 2
    assert "--seed is given more than once" in capsys.readouterr().err


def test_two_spellings_of_an_option_count_as_twice_but_lists_and_flags_may_repeat(table, capsys):
    table.to_csv("study.csv", index=False)
    command = "convert study.csv --json --json --where reader=r2 --where reader=r3 --out a.csv"
    assert run_here(*command.split()) == 0
    assert run_here(*command.split(), "-o", "b.csv") == 2
    assert "--out/-o is given more than once" in capsys.readouterr().err
