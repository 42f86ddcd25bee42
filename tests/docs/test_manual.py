"""Every documented command and block of Python runs, and so does every example."""

import re
import runpy
import shlex
import shutil
import sys

import matplotlib.pyplot as plt
import pytest

import bayes_mrmc
from bayes_mrmc import simulation as sim
from bayes_mrmc.study.text import write_csv
from tests.support import ROOT, public_file, run_here, slow_but_for

PAGES = sorted([ROOT / "README.md", *(ROOT / "docs").glob("*.md")])
BLOCKS = re.compile(r"^```(sh|python)\n(.*?)^```", re.MULTILINE | re.DOTALL)


class Public(str):
    """The name of a public file."""


EXAMPLES = {
    "bounded_scores.py": [Public("htt_pilot.csv")],
    "demo.py": [],
    "guides.py": [],
    "haimerl.py": ["out"],
    "project.py": ["out"],
    "split_plot_efficiency.py": ["200"],
    "viper.py": [Public("as_published/viperObs.csv")],
}
SCRIPTS = {path.name: path.name for path in sorted((ROOT / "examples").glob("*.py"))}
LONG = {"project.py", "split_plot_efficiency.py"}


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    """Those that the pages take for granted."""
    folder = tmp_path_factory.mktemp("manual")
    shutil.copytree(ROOT / "examples", folder / "examples")
    model = sim.make_ratings(sim.preset("HH-1.5"), [-0.5, 0.4, 1.1, 2.0], 0.05)
    study = sim.simulate_table(model, sim.make_design(5, 50, 50))
    scores = sim.simulate_table(sim.preset("HH-1.5"), sim.make_design(1, 100, 100))
    write_csv(study, folder / "study.csv")
    write_csv(study, folder / "pilot.csv")
    write_csv(scores.query("modality == 'A'")[["score", "truth"]], folder / "scores.csv")
    return folder


@pytest.fixture
def workplace(files, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(files, tmp_path / "work"))
    yield
    plt.close("all")


@pytest.mark.usefixtures("workplace")
@pytest.mark.parametrize(
    "page", [each for each in PAGES if BLOCKS.search(each.read_text("utf-8"))], ids=lambda p: p.name
)
def test_the_pages_run(page):
    names = {}
    for language, block in BLOCKS.findall(page.read_text("utf-8")):
        if language == "python":
            exec(compile(block, page.name, "exec"), names)
            continue
        for line in block.replace("\\\n", " ").splitlines():
            program, *arguments = shlex.split(line.removeprefix("uv run "), comments=True) or [""]
            if program == "bayes-mrmc":
                assert run_here(*arguments) == 0, line


@pytest.mark.usefixtures("workplace")
@pytest.mark.parametrize("name", slow_but_for(SCRIPTS.keys() - LONG, SCRIPTS))
def test_the_examples_run(name, monkeypatch, capsys):
    arguments = [str(public_file(a)) if isinstance(a, Public) else a for a in EXAMPLES[name]]
    monkeypatch.setattr(sys, "argv", [name, *arguments])
    runpy.run_path(f"examples/{name}", run_name="__main__")
    assert re.search(r"\d\.\d", capsys.readouterr().out)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    prose = re.sub(r"```.*?```|`[^`]*`", "", page.read_text("utf-8"), flags=re.DOTALL)
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", prose):
        path = page.parent / target if target else page
        assert path.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", path.read_text("utf-8").lower(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", each).replace(" ", "-") for each in headings]


def test_the_reference_names_every_export():
    text = (ROOT / "docs" / "python.md").read_text("utf-8")
    assert [name for name in bayes_mrmc.__all__ if not re.search(rf"`{name}\b", text)] == []
