"""Users' labels stay text, and the page works in a browser."""

import base64
import html
import json
import os
import re
import shutil
import subprocess
import warnings
from xml.etree import ElementTree

import pandas as pd
import pytest

from bayes_mrmc import analyze
from bayes_mrmc.study.text import write_csv
from tests.support import study_file

MODALITIES = {
    "A": "<script>document.title='run'</script>",
    "B": r"$\frac{$ [/bold] _x",
    "C": "=1+1",
}
READERS = {"r1": '"><img src=x onerror=alert(1)>', "r2": "[red]r2", "r3": "@r3"}

# Runs beside the page, whose own policy forbids scripts.
INSPECTOR = """<body><iframe src="report.html" style="width: WIDTHpx; border: 0" onload="
const page = this.contentDocument;
document.body.textContent = JSON.stringify({
  title: page.title,
  text: page.body.textContent,
  images: [...page.images].map(image => image.naturalWidth),
  scripts: page.scripts.length,
  overflow: page.documentElement.scrollWidth - page.documentElement.clientWidth,
})"></iframe>"""


@pytest.fixture(scope="module")
def result():
    table = pd.read_csv(study_file("three_modalities"))
    table = table.replace({"modality": MODALITIES, "reader": READERS})
    site = table.case.str[-1].gt("4").map({True: "$east$", False: "<b>west"})
    options = {"subgroup": "site", "margin": 0.05, "reference": MODALITIES["A"]}
    return analyze(table.assign(site=site), model="summary", **options)


@pytest.fixture(scope="module")
def page(result, tmp_path_factory):
    path = tmp_path_factory.mktemp("page") / "report.html"
    result.write_report(path)
    return path


def test_labels_stay_text_in_the_terminal(result):
    for label in (*MODALITIES.values(), *READERS.values()):
        assert label in result.to_text(details=True)


def test_labels_stay_text_in_a_spreadsheet(result, tmp_path):
    write_csv(result.roc.to_frame(), tmp_path / "roc.csv")
    written = pd.read_csv(tmp_path / "roc.csv")
    assert written.modality.nunique() == 3
    assert not any(cell[0] in "=@" for cell in (*written.modality, *written.reader.dropna()))


def test_the_page_stands_alone_and_has_what_a_submission_needs(result, page):
    text = page.read_text(encoding="utf-8")
    for markup in text, result._repr_html_():
        assert not re.search("<script|<img src=x|<b>", markup)
    assert {source[:15] for source in re.findall(r'(?:src|href)="([^"#][^"]*)"', text)} == {
        "data:image/png;"
    }
    for part in "Methods", "Priors of the summary model", "Seed", result.study.data_hash("site"):
        assert part in text


def test_labels_in_any_script_are_left_for_the_browser_to_set(tmp_path):
    labels = {"A": "支援なし", "B": "सहायता <i>"}
    table = pd.read_csv(study_file("crossed_ratings")).replace({"modality": labels})
    result = analyze(table, model="summary", reference=labels["A"])
    with warnings.catch_warnings(action="error"):
        result.write_report(tmp_path / "report.html")
    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    images = [base64.b64decode(each) for each in re.findall(r'svg\+xml;base64,([^"]*)', page)]
    assert len(images) >= 2
    for image in images:
        text = "".join(ElementTree.fromstring(image).itertext())
        assert all(label in text for label in labels.values())


@pytest.mark.parametrize("width", [400, 1200])
def test_the_page_in_chromium(page, width, tmp_path):
    browser = shutil.which("chromium") or shutil.which("google-chrome")
    if browser is None:
        pytest.skip("needs Chromium on the PATH")
    inspector = page.with_name(f"inspect-{width}.html")
    inspector.write_text(INSPECTOR.replace("WIDTH", str(width)))
    flags = """--headless --disable-gpu --disable-quic --no-first-run --disable-sync --dump-dom
        --disable-background-networking --disable-component-update --allow-file-access-from-files"""
    command = [browser, *flags.split(), f"--user-data-dir={tmp_path}", inspector.as_uri()]
    if hasattr(os, "geteuid") and os.geteuid() == 0:
        command.append("--no-sandbox")
    dump = subprocess.run(command, capture_output=True, text=True, check=True, timeout=120).stdout
    seen = json.loads(html.unescape(re.search("<body>(.*)</body>", dump, re.DOTALL)[1]))
    assert (seen["title"], seen["scripts"], seen["overflow"]) == (
        "Reader study analysis: AUC",
        0,
        0,
    )
    assert len(seen["images"]) == page.read_text(encoding="utf-8").count("<figure ")
    assert min(seen["images"]) > 0
    for label in (*MODALITIES.values(), *READERS.values()):
        assert label in seen["text"]
