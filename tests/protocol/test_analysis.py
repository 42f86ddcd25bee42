"""`analyze` and `interim` under a protocol."""

import json
import re

import numpy as np
import pytest

from bayes_mrmc import InputError, analyze, interim, read_protocol, read_study, size
from bayes_mrmc.simulation import make_design, preset, simulate_table
from tests.support import ROOT, run_here

PROTOCOL = ROOT / "examples" / "protocol.toml"
CALLS = {"endpoint": "specificity", "positive_from": 3}
TIME = {"endpoint": "mean", "score_column": "seconds", "lower_is_better": True}
SINGLES = [
    ["--endpoint", "auc"],
    ["--endpoint", "specificity", "--positive-from", 3, "--margin", 0.05],
    ["--endpoint", "mean", "--score-column", "seconds", "--lower-is-better"],
]


@pytest.fixture(scope="module")
def table():
    """The aid clearly raises the AUC and saves time, and leaves the specificity as it is."""
    model = preset("HL-1.5")._replace(separation=np.array([1.0, 2.2]))
    found = simulate_table(model, make_design(6, 60, 40))
    found["score"] = np.digitize(found["score"], [-0.5, 0.4, 1.1, 2.0]) + 1
    found["seconds"] = np.random.default_rng(0).normal(60 - 9 * (found.modality == "B"), 8)
    found["modality"] = found["modality"].map({"A": "unaided", "B": "aided"})
    return found.assign(site=found["case"] % 2, experience=found["reader"] % 2)


@pytest.fixture
def study(table, tmp_path):
    table.to_csv(tmp_path / "study.csv", index=False)
    return tmp_path / "study.csv"


def printed(capsys, *arguments):
    assert run_here(*arguments, "--json") == 0
    return json.loads(capsys.readouterr().out)


def test_each_endpoint_equals_its_own_analysis(study, capsys):
    whole = printed(capsys, "analyze", study, "--protocol", PROTOCOL, "--model=summary")
    shared = "--model=summary", "--reference=unaided", "--subgroup=site", "--subgroup=experience"
    assert whole["protocol"]["sha256"] == read_protocol(PROTOCOL).sha256
    for found, options in zip(whole["endpoints"], SINGLES, strict=True):
        single = printed(capsys, "analyze", study, *shared, *options)
        assert found["analysis"] == single
        assert found["contrast"] == single["contrasts"][0]


def test_each_endpoint_equals_its_own_look(study, capsys):
    plan = "--negatives=120", "--positives=80", "--draws=500"
    whole = printed(capsys, "interim", study, "--protocol", PROTOCOL, *plan)
    for found, options in zip(whole["endpoints"], SINGLES, strict=True):
        alone = printed(capsys, "interim", study, *plan, *options, "--stop-success=1")
        assert alone.items() <= found.items()
    assert "plans no interim look" in whole["warnings"][0]


def planned(margin, steps, **shared):
    own = [{}, CALLS | {"margin": margin}, TIME]
    return shared | {"endpoints": [x | {"step": n} for x, n in zip(own, steps, strict=True)]}


@pytest.mark.parametrize(
    ("margin", "steps", "verdicts"),
    [
        (0.4, (1, 1, 2), ["tested met claimed"] * 3),
        (1e-4, (1, 1, 2), ["tested met", "tested", ""]),
        (1e-4, (1, 2, 3), ["tested met claimed", "tested", ""]),
        (1e-4, (2, 3, 1), ["tested met claimed", "tested met claimed", "tested"]),
    ],
)
def test_a_step_is_tested_only_after_all_before_it_were_met(table, margin, steps, verdicts):
    result = analyze(read_study(table), protocol=planned(margin, steps), model="summary")
    names = "tested", "met", "claimed"
    assert [" ".join(n for n in names if getattr(x, n)) for x in result.endpoints] == verdicts
    assert result.met == (margin == 0.4)
    assert ("Not tested" in str(result)) == ("" in verdicts)


@pytest.mark.parametrize(
    ("margin", "steps", "decision", "claimed"),
    [
        (0.4, (1, 1, 2), "success", [True, True, True]),
        (1e-4, (1, 1, 2), "futility", [False, False, False]),
        (1e-4, (1, 2, 3), "success", [True, False, False]),
    ],
)
def test_the_first_step_decides_a_look(table, margin, steps, decision, claimed):
    plan = planned(margin, steps, interim=0.9, stop_futility=0.3, negatives=66, positives=44)
    look = interim(table, protocol=plan, draws=500)
    assert (look.decision, look.claimed) == (decision, claimed)
    assert f"stop for {decision}" in str(look)
    assert read_protocol(plan).sha256 in str(look)


def test_a_look_that_was_not_planned_makes_no_claim(table):
    plan = planned(0.4, (1, 1, 1), negatives=66, positives=44)
    assert interim(table, protocol=plan | {"interim": 0.9}, draws=500).decision == "success"
    look = interim(table, protocol=plan, draws=500)
    assert (look.decision, any(look.claimed)) == ("continue", False)


def test_a_truth_file_is_shown_without_its_folders(table, tmp_path):
    table[["case", "truth"]].drop_duplicates().to_csv(truth := tmp_path / "key.csv", index=False)
    plan = {"truth_file": str(truth), "model": "summary", "endpoints": [{}]}
    text = analyze(table.drop(columns="truth"), protocol=plan).to_text(details=True)
    assert "key.csv" in text
    assert tmp_path.name[:12] not in text


def test_a_goal_a_ratio_and_equivalence_are_claims_too(table):
    own = {"goal": 0.7}, TIME | {"ratio": True}, CALLS | {"margin": 0.4, "equivalence": True}
    result = analyze(table, protocol={"model": "summary", "endpoints": own, "readers": 7})
    goal, ratio, _ = result.to_dict()["endpoints"]
    assert goal["goal"] == goal["analysis"]["modalities"]["aided"]["goal"]
    assert goal["probability"] == pytest.approx(goal["goal"]["probability"])
    assert f"{ratio['contrast']['ratio']['posterior']['estimate']:.4f}" in str(result)
    assert result.met
    assert "6 readers where 7 were planned" in result.warnings[0]


@pytest.mark.parametrize("equivalence", [False, True])
def test_missing_reads_give_no_one_sided_verdict_on_equivalence(table, equivalence):
    plan = {"model": "summary", "endpoints": [{"margin": 0.05, "equivalence": equivalence}]}
    result = analyze(table.iloc[3:], protocol=plan)
    said = " ".join(result.document().conclusion)
    assert result.met != equivalence
    assert "With those reads, the difference in AUC could be from" in said
    assert ("leaves the verdict as it is" in said) != equivalence


@pytest.mark.parametrize(
    ("command", "option"),
    [
        ("analyze", "--margin=0.05"),
        ("analyze", "--reference=aided"),
        ("analyze", "--level=0.9"),
        ("analyze", "--goal=0.8"),
        ("analyze", "--endpoint=auc"),
        ("analyze", "--subgroup=site"),
        ("analyze", "--prior=summary.widening=2"),
        ("interim", "--cutoff=0.95"),
        ("interim", "--stop-success=0.9"),
        ("size", "--equivalence"),
        ("operating", "--test=unaided"),
    ],
)
def test_an_option_that_contradicts_is_an_error(study, capsys, command, option):
    assert run_here(command, study, "--protocol", PROTOCOL, option) == 2
    assert re.match(f"Error: {option.split('=')[0]}.* contradicts", capsys.readouterr().err)


def test_a_default_contradicts_only_if_it_is_given(study, tmp_path):
    (path := tmp_path / "strict.toml").write_text("cutoff = 0.99\n[[endpoints]]")
    command = "analyze", study, "--protocol", path, "--model=summary"
    assert [run_here(*command, *x) for x in ([], ["--level=0.98"], ["--level=0.95"])] == [0, 0, 2]
    with pytest.raises(InputError, match="contradicts"):
        analyze(study, protocol=path, level=0.95)


def test_what_is_added_to_the_plan_is_obeyed_and_pointed_out(table):
    result = analyze(table, protocol={"endpoints": [{}]}, model="summary", where={"site": 0})
    assert len(result.study.cases) == 50
    assert "do not cover `where`" in result.warnings[0]


@pytest.mark.parametrize("option", [{"cluster_column": "none"}, {"truth_column": "truth"}])
def test_so_is_an_option_that_sets_the_clusters_or_the_truth(table, option):
    result = analyze(table, protocol={"endpoints": [{}]}, model="summary", **option)
    assert f"do not cover `{next(iter(option))}`" in result.warnings[0]


@pytest.mark.parametrize("front", [analyze, interim, size])
def test_the_auc_of_calls_is_not_set_against_that_of_scores_unasked(table, front):
    mixed = table.assign(score=table.score.where(table.modality == "aided", 1 * (table.score > 2)))
    with pytest.raises(InputError, match="their AUCs do not compare"):
        front(mixed, protocol={"negatives": 120, "positives": 80, "endpoints": [{}]})


def test_the_report_opens_with_what_the_terminal_shows(study, tmp_path, capsys):
    plan, page = tmp_path / "plan.toml", tmp_path / "page.html"
    plan.write_text("title = '<b>Aid</b>'\n[[endpoints]]\nname = '[red]$x_$'")
    assert run_here("analyze", study, "--protocol", plan, "--model=summary", "--report", page) == 0
    shown, (first, rest) = capsys.readouterr().out, page.read_text().split("</header>")
    assert len(shown.splitlines()) < 25
    for text in "[red]$x_$", "Every claim", read_protocol(plan).sha256:
        assert text in shown
        assert text in first
    assert "&lt;b&gt;Aid" in first
    assert "bayes-mrmc analyze study.csv --protocol plan.toml" in re.sub("<.*?>", "", first)
    assert re.findall('href="#(.*?)"', rest) == re.findall('<section id="(.*?)"', rest) != []
