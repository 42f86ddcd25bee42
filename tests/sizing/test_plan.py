"""The reading plan."""

import numpy as np
import pandas as pd
import pytest

from bayes_mrmc import InputError, Sizes, read_study, size
from bayes_mrmc.decisions.sizing.plan import reading_plan
from bayes_mrmc.decisions.sizing.sizes import Sampling
from bayes_mrmc.simulation import Design, design_weights


@pytest.mark.parametrize(
    "sizes",
    [
        Sizes(8, 61, 43),
        Sizes(12, 90, 63, 3),
        Sizes(16, 80, 60, 2, ("readers",)),
        Sizes(4, 80, 60, 1, ("negatives", "positives")),
    ],
)
def test_the_plan_is_the_design_balanced_and_blind(sizes):
    readings, key = reading_plan(sizes, Sampling(), ("aided", "unaided"), seed=3, secret=1)
    assert list(readings) == ["reader", "session", "order", "modality", "case"]
    assert len(readings) == Sampling().reads(sizes)
    assert key["truth"].value_counts().to_dict() == {0: sizes.negatives, 1: sizes.positives}
    assert not readings.duplicated(["reader", "modality", "case"]).any()
    assert not readings.duplicated(["reader", "session", "case"]).any()
    table = readings.merge(key)
    assert (table.groupby("reader")["group"].nunique() == 1).all()
    assert (table.groupby("reader")["modality"].nunique() == 2 // sizes.arms("readers")).all()
    assert (table.groupby("case")["modality"].nunique() == 2 // sizes.arms("positives")).all()
    assert (table.groupby(["case", "modality"]).size() == sizes.per_reader("readers")).all()
    blocks = table.groupby(["reader", "session", "modality", "truth"]).size().unstack()
    assert (blocks.max() - blocks.min()).max() <= 1
    first = table[table["session"] == 1]
    assert (first["modality"] == "aided").mean() == pytest.approx(0.5, abs=0.02)
    assert (first[first["order"] == 1]["modality"] == "aided").mean() == 0.5

    # Neither a case's number nor its place in the order says anything of its truth.
    for clue, rows in (("case", key), ("order", table)):
        assert abs(rows[clue].corr(rows["truth"])) < 4 / np.sqrt(len(rows))


def test_the_seed_gives_the_plan_again_but_tells_nothing_of_the_key():
    design = Sizes(12, 600, 400, 2), Sampling(), ("B", "A")
    first, second = (reading_plan(*design, seed=3) for _ in range(2))
    assert first.readings.equals(second.readings)
    assert not first.readings.equals(reading_plan(*design, seed=4).readings)
    guessed = first.key["truth"].corr(second.key["truth"])
    assert abs(guessed) < 6 / np.sqrt(len(first.key))


@pytest.mark.parametrize("unpaired", [("negatives",), ("positives",), ("readers", "negatives")])
def test_with_one_class_unpaired_a_number_is_in_one_modality_whatever_its_truth(unpaired):
    sizes = Sizes(12, 144, 96, 2, unpaired)
    readings, key = reading_plan(sizes, Sampling(), ("B", "A"))
    table = readings.merge(key)
    assert len(table) == Sampling().reads(sizes)
    assert (table.groupby("case")["modality"].nunique() == 1).all()
    assert table.groupby("case").size().nunique() == 1
    subjects = table.groupby(["truth", "subject"])["modality"].nunique()
    for truth, source in enumerate(("negatives", "positives")):
        assert subjects[truth].tolist() == [2 // sizes.arms(source)] * getattr(sizes, source)
    assert not table.duplicated(["reader", "session", "subject"]).any()


@pytest.mark.parametrize(
    "sizes", [Sizes(7, 24, 12, 3), Sizes(8, 24, 16, 2, ("readers", "positives"))]
)
def test_a_study_read_to_plan_has_the_variance_that_was_sized(sizes):
    readings, key = reading_plan(sizes, Sampling(), ("B", "A"))
    table = readings.merge(key).assign(case=lambda rows: rows.get("subject", rows["case"]))
    table = table[["reader", "modality", "case", "truth"]]
    study = read_study(table.assign(score=table["case"]))
    (own, cross), (_, other) = design_weights(Design.of(study), pooled=False)
    mean = (own + other) / 2
    expected = [(mean + cross) / 2, (mean - cross) / 2]
    np.testing.assert_allclose(Sampling().variance_weights(sizes), expected, atol=1e-12)


def test_no_plan_is_written_for_a_target_out_of_reach_or_past_the_limit(fit, tmp_path):
    with pytest.raises(InputError, match="out of reach"):
        size(fit, readers=4, effect=0.05).write_plan(tmp_path / "plan.csv", tmp_path / "key.csv")
    assert not list(tmp_path.iterdir())
    with pytest.raises(InputError, match="at most 5,000,000 rows"):
        reading_plan(Sizes(1000, 10**5, 10**5), Sampling(), ("B", "A"))


@pytest.mark.parametrize(
    ("endpoint", "counted", "other"),
    [("sensitivity", "positives", "negatives"), ("specificity", "negatives", "positives")],
)
def test_a_plan_of_one_class_is_refused(fit, endpoint, counted, other):
    options = {"endpoint": endpoint, "positive_from": 3, "readers": 8, "effect": 0.1, counted: 90}
    with pytest.raises(InputError, match=f"Give `{other}` too"):
        size(fit, **options).reading_plan()
    assert len(size(fit, **options, **{other: 30}).reading_plan().key) == 120


def test_the_key_written_is_the_results_own_and_is_never_replaced(fit, tmp_path):
    result = size(fit, readers=6, cases=80, effect=0.05)
    plan, key, other = (tmp_path / name for name in ("plan.csv", "key.csv", "other.csv"))
    result.write_plan(plan, key)
    for paths in (plan, key), (other, key), (key, other):
        with pytest.raises(InputError, match="Will not replace"):
            size(fit, readers=6, cases=80, effect=0.05).write_plan(*paths)
    assert pd.read_csv(key).equals(result.reading_plan().key)
    assert not other.exists()


@pytest.mark.parametrize("endpoint", ["sensitivity", "specificity"])
def test_clusters_hold_the_class_that_is_not_counted_too(fit, endpoint):
    table = fit.study.to_frame().assign(cluster=lambda rows: rows["case"])
    twos = pd.concat([table.assign(case=table["case"] + f"-{copy}") for copy in range(2)])
    options = {"endpoint": endpoint, "positive_from": 3, "readers": 8, "cases": 400, "effect": 0.1}
    result = size(twos, **options)
    readings, key = result.reading_plan()
    assert result.findings.design.clusters == len(key) == 200
    assert "in 200 clusters" in result.document().conclusion[0]
    assert 2 * len(readings) == result.findings.design.reads
    with pytest.raises(InputError, match="A cluster can hold both"):
        size(twos, **options, unpaired="positives")


def test_a_sequential_plan_has_each_case_unaided_and_then_at_once_aided(fit):
    options = {"readers": 6, "negatives": 90, "positives": 60, "groups": 2, "effect": 0.05}
    result = size(fit, **options, sequential=True)
    (readings, key), (test, reference) = result.reading_plan(), result.start.labels
    first, second = readings[::2].reset_index(), readings[1::2].reset_index()
    assert (set(first["modality"]), set(second["modality"])) == ({reference}, {test})
    assert first[["reader", "case"]].equals(second[["reader", "case"]])
    assert set(readings["session"]) == {1}
    assert readings["order"].tolist() == [*range(1, 151)] * 6
    table = first.merge(key)
    assert table.groupby("case")["reader"].nunique().tolist() == [3] * 150
    assert table.groupby("reader")["truth"].sum().tolist() == [30] * 6
    assert table.groupby("reader")["case"].agg(tuple).nunique() == 6
    assert abs(table["order"].corr(table["truth"])) < 4 / np.sqrt(len(table))
    with pytest.raises(InputError, match="In sequential reading"):
        size(fit, **options, sequential=True, unpaired="cases")
