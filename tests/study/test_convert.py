"""`convert`, the tables that it writes, and the reading options on the command line."""

import csv
import dataclasses
import inspect
import json
import subprocess
import sys

import pandas as pd
import pytest

from bayes_mrmc import InputError, read_study
from bayes_mrmc.cli.study_options import study_input
from bayes_mrmc.study.options import ReadOptions
from bayes_mrmc.study.text import write_csv
from bayes_mrmc.tasks.convert import convert
from tests.support import run_command, study_file

SMALL = pd.DataFrame({"reader": "r", "case": ["a", "b"], "score": [0.1, 1 / 3], "truth": [0, 1]})


@pytest.mark.parametrize(
    ("name", "out"),
    [("split_plot", "a.csv"), ("split_plot", "a.imrmc"), ("quantitative_replicates", "a.csv")],
)
def test_files_read_back_the_same(tmp_path, name, out):
    study = read_study(study_file(name))
    result = convert(study_file(name), tmp_path / out)
    back = read_study(tmp_path / out)
    assert back.to_frame().equals(study.to_frame()[back.to_frame().columns])
    assert back.notes == ()
    assert ("group" in back.extras or "group" in str(result.warnings)) == (name == "split_plot")


def test_formulas_are_written_as_text(tmp_path):
    labels = ["=1+1", "+A1", "-A1", "@SUM(1)", "'=x", "-1", "Ærø"]
    write_csv(pd.DataFrame({"case": labels, "score": -1.5, "=note": "=x"}), tmp_path / "a.csv")
    with open(tmp_path / "a.csv", encoding="utf-8-sig") as file:
        header, *rows = csv.reader(file)
    assert header == ["case", "score", "'=note"]
    assert [row[0] for row in rows] == ["'=1+1", "'+A1", "'-A1", "'@SUM(1)", "''=x", "-1", "Ærø"]
    assert rows[0][1:] == ["-1.5", "'=x"]
    study = read_study(tmp_path / "a.csv")
    assert set(study.cases) == set(labels)
    assert set(study.extras["=note"]) == {"=x"}


def test_columns_that_were_turned_off_stay_off(tmp_path):
    table = SMALL.assign(cluster="p", modality="A")
    convert(table, tmp_path / "a.csv", cluster_column=None, truth_column=None)
    back = read_study(tmp_path / "a.csv")
    assert (back.cluster, back.truth, back.extras.shape) == (None, None, (2, 2))


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"cluster": "p"}, "cannot hold clusters"),
        ({"replicate": 1}, "cannot hold replicates"),
        ({"reader": "a,b"}, "would misread"),
        ({"reader": "truth"}, "would misread"),
    ],
)
def test_what_imrmc_cannot_hold_is_refused(tmp_path, changes, message):
    with pytest.raises(InputError, match=message):
        convert(SMALL.assign(**changes), tmp_path / "a.imrmc")
    assert not list(tmp_path.iterdir())


def test_a_file_that_would_read_back_differently_is_not_written(tmp_path):
    wide = pd.DataFrame({"case": ["a", "b"], "r": [3, 4], "truth": [0, 1]})
    with pytest.raises(InputError, match="would not read back"):
        convert(wide, tmp_path / "a.csv", wide=["r", "truth"])
    assert not list(tmp_path.iterdir())


def test_an_input_is_never_overwritten(tmp_path):
    path = tmp_path / "a.csv"
    SMALL.to_csv(path, index=False)
    before = path.read_bytes()
    for source, options in (path, {}), (read_study(path), {}), (SMALL, {"truth_file": path}):
        with pytest.raises(InputError, match="Will not write"):
            convert(source, path, **options)
    assert path.read_bytes() == before


def test_the_command_line_has_every_reading_option():
    options = {field.name for field in dataclasses.fields(ReadOptions)}
    assert set(inspect.signature(study_input).parameters) == {"study", *options}


def test_the_command(tmp_path):
    (tmp_path / "in.csv").write_text("Fall;Anna;Bo;Teil\n1;0,5;2;x\n2;3;4;x\n2;9;9;y\n")
    (tmp_path / "truth.csv").write_text("Fall;truth\n1;2\n2;1\n")
    arguments = ["convert", tmp_path / "in.csv", "--truth-file", tmp_path / "truth.csv"]
    arguments += ["--case-column", "Fall", "--wide", "Anna", "--wide", "Bo", "--where", "Teil=x"]
    arguments += ["--positive-truth", "2", "--low-is-positive", "--json", "--out"]
    done = run_command(*arguments, tmp_path / "out.csv")
    assert json.loads(done.stdout)["study"]["readings"] == 4
    assert (tmp_path / "out.csv").read_text().splitlines()[:3] == [
        "reader,case,modality,score,truth,Teil",
        "Anna,1,1,-0.5,1,x",
        "Anna,2,1,-3.0,0,x",
    ]
    refused = run_command(*arguments, tmp_path / "truth.csv")
    assert (refused.returncode, refused.stdout) == (2, "")
    assert "Will not write" in refused.stderr


def test_the_options_load_no_pandas():
    check = "import sys, bayes_mrmc.cli.convert; sys.exit('numpy' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", check], check=False).returncode == 0
