import itertools
from dataclasses import astuple

import numpy as np
import pandas as pd
import pytest

from bayes_mrmc.quantitative.anova import three_way
from bayes_mrmc.quantitative.classical import classical_limits
from bayes_mrmc.quantitative.pairs import (
    Comparison,
    PairKind,
    Pairs,
    make_panel,
)
from bayes_mrmc.study import read_study
from tests.support import reference, study_file


def limits_of(panel, comparison, as_imrmc=False):
    return classical_limits(Pairs(panel, comparison), as_imrmc=as_imrmc)


def peer_blocks(panel, blocks):
    """iMRMC's difference is the first label less the second."""
    for kind, entries in blocks.items():
        for key, expected in entries.items():
            labels = key.split(" - ")
            sides = (panel.study.modalities.index(label) for label in (labels[0], labels[-1]))
            yield Comparison(kind, *sides), expected


def assert_equals_peer(found, expected):
    for name in "mean_difference", "variance_of_one_difference", "limits":
        assert getattr(found, name) == pytest.approx(expected[name], rel=1e-9, abs=1e-12)
    if expected["variance_of_mean_difference"]:
        assert found.variance_of_mean_difference == pytest.approx(
            expected["variance_of_mean_difference"], rel=1e-9
        )
        assert found.mean_difference_interval == pytest.approx(expected["ci_mean_difference"])
    assert found.table.keys() == expected["anova"].keys() - {"modality"}
    for source, line in found.table.items():
        assert line._asdict() == pytest.approx(expected["anova"][source], rel=1e-8)


def test_mitotic_counts_equal_imrmc():
    panel = make_panel(read_study(study_file("mitotic_counts_roi")))
    blocks = list(peer_blocks(panel, reference("mitotic_counts_roi")["imrmc_agreement"]))
    assert len(blocks) == 25
    for comparison, expected in blocks:
        assert_equals_peer(limits_of(panel, comparison), expected)


@pytest.mark.parametrize("replicate", [1, 2])
def test_each_replicate_equals_imrmc(replicate):
    study = read_study(study_file("quantitative_replicates"))
    whole, alone = make_panel(study), make_panel(study.subset(study.replicate == replicate - 1))
    blocks = reference("quantitative_replicates")["imrmc_agreement"][f"replicate_{replicate}"]
    for comparison, expected in peer_blocks(alone, blocks):
        assert_equals_peer(limits_of(alone, comparison), expected)
        assert_equals_peer(limits_of(whole, comparison).by_replicate[replicate - 1], expected)


def test_repeatability_equals_imrmc():
    panel = make_panel(read_study(study_file("quantitative_replicates")))
    blocks = {
        PairKind.REPEATED: reference("quantitative_replicates")["imrmc_agreement"][
            PairKind.REPEATED
        ]
    }
    for comparison, expected in peer_blocks(panel, blocks):
        assert_equals_peer(limits_of(panel, comparison), expected)


def test_sparse_study_equals_imrmc_where_that_is_right_and_never_gives_zeros():
    panel = make_panel(read_study(study_file("htt_pilot")))
    compared = 0
    for comparison, expected in peer_blocks(panel, reference("htt_pilot")["imrmc_agreement"]):
        if not expected.keys() & {"error", "do_not_match"}:
            assert_equals_peer(limits_of(panel, comparison, as_imrmc=True), expected)
            compared += 1
    assert compared == 5
    found = [limits_of(panel, each) for each in panel.comparisons()]
    sentences = [each for each in found if isinstance(each, str)]
    assert len(found) == 16
    assert len(sentences) == 4
    assert all(np.ptp(each.limits) > 10 for each in found if each not in sentences)


def ragged(keep):
    """Every kept combination of two modalities, five readers and six cases."""
    codes = np.indices((2, 5, 6)).reshape(3, -1)
    modality, reader, case = codes[:, keep(*codes)]
    return pd.DataFrame({"modality": modality, "reader": reader, "case": case})


DESIGNS = {
    "missing": lambda m, r, c: (7 * m + 3 * r + r * c + c) % 5 > 0,
    "unpaired readers": lambda m, r, c: (r < 2) == m,
    "split-plot": lambda m, r, c: (r < 2) == (c < 3),
}


@pytest.mark.parametrize("name", DESIGNS)
def test_between_both_is_unbiased_in_any_design(name):
    """A quadratic form's expectation is its sum over the columns of a root of the covariance."""
    table = ragged(DESIGNS[name])
    modality, reader, case = table.to_numpy().T
    terms = {
        "reader": reader,
        "case": case,
        "reader_case": 6 * reader + case,
        "reader_modality": 2 * reader + modality,
        "case_modality": 2 * case + modality,
        "error": np.arange(len(table)),
    }
    variances = dict(zip(terms, [1.0, 9.0, 0.5, 0.7, 0.3, 2.0], strict=True))
    covariance = sum(variances[term] * (codes[:, None] == codes) for term, codes in terms.items())
    weights = dict.fromkeys(terms.keys() - {"case"}, 2)
    columns = np.linalg.cholesky(covariance).T + 5.0 * modality
    total = sum(three_way(each, modality, reader, case).variance(weights) for each in columns)
    assert total == pytest.approx(2 * (sum(variances.values()) - variances["case"]))


def test_a_split_plots_limits_between_readers_hold_none_of_the_cases_variance():
    table, generator = (
        ragged(DESIGNS["split-plot"]).query("modality == 0"),
        np.random.default_rng(0),
    )
    errors = generator.normal(size=len(table))
    for case_sd in 0, 1, 100:
        table["score"] = errors + case_sd * generator.normal(size=6)[table["case"]]
        cases = table.groupby("case")["score"]
        expected = 2 * np.average(cases.var(), weights=cases.size() - 1)
        found = limits_of(make_panel(read_study(table)), Comparison(PairKind.BETWEEN_READERS, 0, 0))
        assert found.variance_of_one_difference == pytest.approx(expected)


def test_pairs_equal_brute_force(clustered_table):
    table = clustered_table.sample(frac=0.4, random_state=0)
    panel = make_panel(read_study(table))
    study = panel.study
    for comparison in panel.comparisons():
        kind, test, other = comparison
        expected = np.array(
            [
                (study.score[a], study.score[b])
                for a, b in itertools.product(
                    *(np.flatnonzero(study.modality == m) for m in (test, other))
                )
                if a != b
                and study.case[a] == study.case[b]
                and (study.reader[a] == study.reader[b]) == kind.startswith("within_reader")
            ]
        ).T
        pairs, gap = Pairs(panel, comparison), expected[0] - expected[1]
        assert sorted(map(tuple, study.score[pairs.listed()].T)) == sorted(map(tuple, expected.T))
        assert pairs.count == len(gap) // (1 + (test == other))
        assert astuple(pairs.observed()) == pytest.approx(
            (gap.mean(), np.mean(gap**2), np.corrcoef(expected)[0, 1])
        )


@pytest.mark.parametrize(
    ("keep", "kind", "words"),
    [
        (
            DESIGNS["unpaired readers"],
            PairKind.WITHIN_READER,
            "no reader scored the same case in both",
        ),
        (lambda m, r, c: (r == 0) | ((r < 3) == m), PairKind.WITHIN_READER, "one reader"),
        (lambda m, r, c: (c < 3) == m, PairKind.BETWEEN_BOTH, "no case was scored by one reader"),
        (lambda m, r, c: (c < 2) | (m == 0), PairKind.BETWEEN_BOTH, "two cases"),
    ],
)
def test_what_the_data_cannot_give_gets_a_sentence(keep, kind, words):
    table = ragged(keep)
    table["score"] = np.random.default_rng(0).normal(size=len(table))
    assert words in limits_of(make_panel(read_study(table)), Comparison(kind, 1, 0))


def test_a_constant_difference_gets_no_limits_of_no_width():
    table = ragged(lambda m, r, c: m >= 0)
    table["score"] = 0.1 * table["modality"] + np.sin(table["reader"] + 7 * table["case"])
    panel = make_panel(read_study(table))
    assert "not positive" in limits_of(panel, Comparison(PairKind.WITHIN_READER, 1, 0))
    assert np.ptp(limits_of(panel, Comparison(PairKind.BETWEEN_READERS, 0, 0)).limits) > 1


def test_an_algorithm_is_the_same_however_it_is_entered():
    table = ragged(lambda m, r, c: m >= 0)
    generator = np.random.default_rng(0)
    algorithm = generator.normal(size=6)[table["case"]]
    table["score"] = np.where(table["modality"], algorithm, generator.normal(size=len(table)))
    table["reader"] += 10
    copied = make_panel(read_study(table))
    expected = limits_of(copied, Comparison(PairKind.WITHIN_READER, 1, 0))
    once = table[(table["modality"] == 0) | (table["reader"] == 10)].copy()
    once["reader"] = np.where(once["modality"], 9, once["reader"])
    for source, label in (table, "1"), (once, None), (once.assign(modality=0), "9"):
        panel = make_panel(read_study(source), label)
        assert panel.algorithms == (1,)
        assert [each.kind for each in panel.comparisons()] == [
            PairKind.BETWEEN_READERS,
            PairKind.BETWEEN_BOTH,
        ]
        assert limits_of(panel, panel.comparisons()[1]).limits == pytest.approx(expected.limits)
