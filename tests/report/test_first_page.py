"""A report says where it came from, and an analysis opens with a page of its claims."""

import html
import re
import shutil

import pandas as pd
import pytest

from bayes_mrmc import Mean, PartialAuc, analyze, convert, read_study
from bayes_mrmc.report.documents.analyze.first_page import claim_lines
from tests.support import run_here, study_file

STUDY = study_file("crossed_ratings")


@pytest.fixture
def folder(tmp_path):
    (folder := tmp_path / "private folder").mkdir()
    shutil.copyfile(STUDY, folder / "my study.csv")
    return folder


def words(path):
    return html.unescape(re.sub("<[^>]*>", "", path.read_text(encoding="utf-8")))


def test_a_report_has_its_input_command_and_contents_and_no_folder(folder, capsys):
    options = "--model", "summary", f"--report={folder}/r.html"
    assert run_here("analyze", folder / "my study.csv", *options) == 0
    text, page = words(folder / "r.html"), (folder / "r.html").read_text(encoding="utf-8")
    assert "Inputmy study.csvCommand" in text
    assert "bayes-mrmc analyze 'my study.csv' --model summary --report=r.html" in text
    assert "private" not in text
    titles = re.findall(r'<section id="(.*)">\s*<h2>\d+\. (.*)</h2>', page)
    assert re.findall('<a href="#(.*)">(.*)</a>', page) == titles
    assert titles[0][1] == "ROC curves"
    assert text.index("Met") < text.index("Contents") < text.index("Unbiased moments")

    printed = capsys.readouterr().out
    assert len(printed.splitlines()) < 25
    assert "--details" in printed
    assert "Obuchowski" not in printed


@pytest.mark.parametrize("flag", ["--out={}", "-o{}"])
def test_no_other_report_names_a_folder(folder, flag):
    options = flag.format(folder / "tidy.csv"), "--report", folder / "r.html"
    assert run_here("convert", folder / "my study.csv", *options) == 0
    assert flag.format("tidy.csv") in words(folder / "r.html")
    assert "private" not in words(folder / "r.html")


def test_python_records_its_call(folder):
    study = read_study(folder / "my study.csv", where={"modality": ["A", "B"]})
    result = analyze(study, model="summary", endpoint=PartialAuc(0.7, 1.0))
    inputs, command = result.document().origin
    assert inputs == ("my study.csv",)
    assert command.startswith("analyze(read_study('my study.csv', where={'modality': ['A', 'B']})")
    assert re.search(r"model='summary', endpoint=PartialAuc\(\w+=0.7", command)
    assert command.split("(")[0] in result.to_text(details=True)
    assert "Obuchowski" in result.to_text(details=True)
    assert "Obuchowski" not in result.to_text()

    table = pd.read_csv(STUDY).replace({"modality": {"A": "w/o AI"}})
    origin = analyze(table, model="summary", reference="w/o AI").document().origin
    assert origin.command == "analyze(<DataFrame>, model='summary', reference='w/o AI')"
    assert "private" not in convert(study, str(folder / "tidy.csv")).to_text(details=True)


def test_files_that_only_their_folders_tell_apart_keep_no_more_of_them(folder):
    paths = []
    for reader, rows in pd.read_csv(STUDY).groupby("reader"):
        (folder / reader / "final").mkdir(parents=True)
        paths.append(folder / reader / "final" / "scores.csv")
        rows.drop(columns="reader").to_csv(paths[-1], index=False)
    assert read_study(paths).readers[0] == "r1/final/scores.csv"


@pytest.mark.parametrize(
    ("options", "outcomes"),
    [
        ({}, ["Met"]),
        ({"reference": "B"}, ["Not met"]),
        ({"goal": 0.75}, ["Not met", "Met"]),
        ({"endpoint": Mean(lower_is_better=True, ratio=True), "margin": 0.5}, ["Met"]),
        ({"endpoint": Mean(lower_is_better=True)}, ["Not met"]),
        ({"reference": "B", "margin": 0.3}, ["Met"]),
        ({"reference": "B", "margin": 0.1}, ["Not met"]),
        (
            {
                "endpoint": "sensitivity",
                "positive_from": 3,
                "margin": 0.3,
                "co_primary_margin": 0.01,
            },
            ["Met only alone", "Not met"],
        ),
    ],
)
def test_each_claim_is_met_or_not_as_its_probability_says(options, outcomes):
    lines = claim_lines(analyze(STUDY, model="summary", **options).findings)
    assert [each.outcome for each in lines] == outcomes
    assert [each.probability > 0.975 for each in lines] == [x != "Not met" for x in outcomes]


def test_the_first_page_says_where_other_methods_disagree():
    contrast = analyze(STUDY, model="summary", reference="B").contrasts[0]
    lows = contrast.posterior.interval[0], contrast.obuchowski_rockette.interval[0]
    for margin, differs in (-sum(lows) / 2, True), (0.5, False):
        said = analyze(STUDY, model="summary", reference="B", margin=margin).document().conclusion
        assert any("Obuchowski-Rockette" in each for each in said) == differs


def test_operating_points_are_the_rates_of_each_readers_calls():
    table = pd.read_csv(STUDY)
    rates = table.assign(call=table.score >= 3).groupby(["modality", "reader", "truth"]).call.mean()
    for result in (
        analyze(table, endpoint="specificity", positive_from=3),
        analyze(table.assign(recall=1 * (table.score >= 3)), model="summary"),
    ):
        points = result.roc.operating_points
        found = [rate for each in points.values() for point in each.values() for rate in point]
        assert found == pytest.approx(rates.tolist())
        assert result.document().sections[0].title == "ROC curves"


@pytest.mark.parametrize(
    ("margins", "outcomes"),
    [
        ((0.5, 0.5), ["Met", "Met"]),
        ((0.5, 1e-6), ["Met only alone", "Not met"]),
        ((1e-6, 0.5), ["Not met", "Met only alone"]),
    ],
)
def test_co_primary_claims_stand_or_fall_together_and_a_goal_hides_neither(margins, outcomes):
    table = pd.read_csv(STUDY).query("modality == 'A'")
    twice = pd.concat([table, table.assign(modality="B")])
    options = {"endpoint": "sensitivity", "positive_from": 3, "model": "summary", "goal": 0.01}
    result = analyze(twice, margin=margins[0], co_primary_margin=margins[1], **options)
    assert [each.outcome for each in claim_lines(result.findings)] == ["Met", "Met", *outcomes]
