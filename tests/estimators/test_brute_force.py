"""The estimators against their definitions, on studies small enough to spell those out."""

import itertools
import tracemalloc

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats

from bayes_mrmc.estimators import case_covariance, concordance
from bayes_mrmc.estimators.cell_index import Cells
from bayes_mrmc.estimators.cells import arrange, measure
from bayes_mrmc.estimators.curve_endpoints import Metric, PartialAuc, SensitivityAtSpecificity
from bayes_mrmc.estimators.endpoints import Auc
from bayes_mrmc.estimators.obuchowski_rockette import ObuchowskiRockette
from bayes_mrmc.estimators.proportions import Sensitivity
from bayes_mrmc.estimators.roc import AVERAGES, average_curve, empirical_curve
from bayes_mrmc.estimators.ustat import u_statistics
from bayes_mrmc.study import read_study


def random_table(seed, readers=3, negatives=6, positives=5, levels=4, kept=0.8):
    random = np.random.default_rng(seed)
    axes = {"modality": ["A", "B"], "reader": range(readers), "case": range(negatives + positives)}
    table = pd.MultiIndex.from_product(axes.values(), names=list(axes)).to_frame(index=False)
    table["truth"] = (table.case >= negatives).astype(int)
    table["score"] = random.integers(levels, size=len(table)) + table.truth * (levels // 3)
    return table[random.random(len(table)) < kept]


def successes(table, modality):
    """A row of reader, negative, positive and success for each pair of cases."""
    own = table[table.modality == modality]
    pairs = own[own.truth == 0].merge(own[own.truth == 1], on="reader")
    success = np.heaviside(pairs.score_y - pairs.score_x, 0.5)
    return np.column_stack([pairs.reader, pairs.case_x, pairs.case_y, success])


@pytest.mark.parametrize("pair", [(0, 0), (0, 1)])
def test_moments_are_means_over_pairs_of_successes(pair):
    table = random_table(0)
    first, second = (successes(table, "AB"[index]) for index in pair)
    shared = first[:, None, :3] == second[None, :, :3]
    products = np.outer(first[:, 3], second[:, 3])
    kinds = itertools.product([True, False], repeat=3)
    expected = [products[(shared == (r, n, p)).all(axis=2)].mean() for r, p, n in kinds]
    ours = u_statistics(read_study(table), Auc()).covariance(*pair)
    assert_allclose(ours.moments, expected)
    assert_allclose(ours.value, products.mean() - expected[-1])
    assert_allclose(ours.value, ours.components @ ours.component_weights)


def assert_both_ways_agree(study):
    cells, strata, _ = arrange(study, Auc().sample(study), Auc.strata)
    expected, apart = concordance.by_sorting(*strata), np.arange(cells.reader.size)
    assert np.array_equal(concordance.by_comparing(*strata, cells), cells.totals(expected))
    assert np.array_equal(concordance.by_comparing(*strata, Cells(apart, 0 * apart))[1], expected)


def test_joint_successes_are_counted_in_slices_and_beside_an_algorithm(monkeypatch):
    monkeypatch.setattr(concordance, "_CHUNK", 500)
    table = random_table(9, readers=4, negatives=40, positives=30, kept=0.7)
    algorithm = table.query("modality == 'B' and reader == 0").assign(modality="C", reader=9)
    assert_both_ways_agree(read_study(pd.concat([table, algorithm])))


@pytest.mark.parametrize("levels", [2, 5, 10_000])
def test_both_ways_of_counting_joint_successes_agree(levels):
    study = read_study(random_table(1, negatives=40, positives=30, levels=levels, kept=0.6))
    assert_both_ways_agree(study)


@pytest.mark.parametrize(("levels", "kept"), [(5, 1), (300, 0.7), (10**9, 0.9), (10**9, 1)])
def test_sorting_counts_rightly_across_words_and_halves(monkeypatch, levels, kept):
    monkeypatch.setattr(concordance, "_MOST_IN_WORDS", 200)
    study = read_study(random_table(4, 2, negatives=640, positives=90, levels=levels, kept=kept))
    assert_both_ways_agree(study)


def test_memory_stays_linear_in_the_readings():
    study = read_study(random_table(2, 2, 30_000, 30_000, levels=10**6, kept=1))
    tracemalloc.start()
    u_statistics(study, Auc()).result(1, 0)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 400 * study.score.size  # one success matrix would be 3,750 bytes a reading


def test_positives_alone_give_the_textbook_variance_of_a_two_way_mean():
    table = random_table(3, readers=4, negatives=0, positives=9, kept=1).query("modality == 'A'")
    right = (table.score >= 3).to_numpy(float).reshape(4, 9)
    by_reader, by_case = right.mean(axis=1), right.mean(axis=0)
    residual = ((right - by_reader[:, None] - by_case + right.mean()) ** 2).sum() / (3 * 8)
    expected = by_reader.var(ddof=1) / 4 + by_case.var(ddof=1) / 9 - residual / 36
    assert_allclose(
        u_statistics(read_study(table), Sensitivity(3)).result(0, None).variance, expected
    )


def test_one_reader_has_that_readers_own_variance():
    table = random_table(4, readers=1, kept=1)
    first, second = (successes(table, label) for label in "AB")
    gap = second[:, 3] - first[:, 3]
    disjoint = (first[:, None, 1:3] != first[None, :, 1:3]).all(axis=2)
    expected = gap.mean() ** 2 - np.outer(gap, gap)[disjoint].mean()
    study = read_study(table)
    ustat, measured = u_statistics(study, Auc()), measure(study, Auc())
    anova = ObuchowskiRockette.of(measured.cells, measured.estimate, ustat.cell_covariance())
    assert_allclose([ustat.result(1, 0).variance, anova.difference(1, 0).variance], expected)


def test_an_algorithm_entered_once_equals_one_copied_for_each_reader():
    table = random_table(5, readers=4, negatives=20, positives=15, kept=1)
    readers, algorithm = (
        table.query("modality == 'A'"),
        table.query("modality == 'B' and reader == 0"),
    )
    readers = readers.assign(score=readers.score + readers.case % 3)  # cases that readers share

    def variances(rows):
        study = read_study(pd.concat([readers, *rows]))
        measured = measure(study, Auc())
        anova = ObuchowskiRockette.of(
            measured.cells, measured.estimate, case_covariance.jackknife(measured)
        )
        return [*anova.difference(1, 0), u_statistics(study, Auc()).result(1, 0).variance]

    copies = [algorithm.assign(reader=reader) for reader in range(4)]
    assert_allclose(variances([algorithm.assign(reader=9)]), variances(copies))


def roc_height(truth, score, fpr):
    thresholds = np.append(np.inf, np.unique(score)[::-1])
    x, y = ((score[truth == each, None] >= thresholds).mean(axis=0) for each in (False, True))
    return np.interp(fpr, x, y)


def area(low, high, mirrored=False):
    """By midpoints of a grid that holds every corner of the curve, so exactly."""

    def function(truth, score):
        truth, score = (~truth, -score) if mirrored else (truth, score)
        corners = np.linspace(0, 1, (~truth).sum() + 1)
        edges = np.unique(np.append(corners, [1 - high, 1 - low]).clip(1 - high, 1 - low))
        return np.diff(edges) @ roc_height(truth, score, (edges[1:] + edges[:-1]) / 2)

    return function


@pytest.mark.parametrize("levels", [3, 8, 10_000])
@pytest.mark.parametrize(
    ("endpoint", "function"),
    [
        (Auc(), lambda t, s: stats.mannwhitneyu(s[t], s[~t]).statistic / t.sum() / (~t).sum()),
        (PartialAuc(0.8, 1), area(0.8, 1)),
        (PartialAuc(0, 0.75), area(0, 0.75)),
        (PartialAuc(0.6, 0.9, "sensitivity"), area(0.6, 0.9, mirrored=True)),
        (SensitivityAtSpecificity(0.8), lambda t, s: roc_height(t, s, 0.2 + 1e-12)),
    ],
    ids=lambda each: getattr(each, "name", ""),
)
def test_influence_values_are_what_leaving_a_case_out_gives(endpoint, function, levels):
    study = read_study(random_table(6, negatives=23, positives=14, levels=levels, kept=0.9))
    fast, slow = measure(study, endpoint), measure(study, Metric(function))
    assert_allclose(fast.estimate, slow.estimate, atol=1e-9)
    for ours, theirs in zip(fast.strata, slow.strata, strict=True):
        assert_allclose(ours.value, theirs.value, atol=1e-8)


def test_clusters_of_identical_cases_are_worth_one_case():
    table = random_table(7, negatives=9, positives=8, kept=1)
    tripled = pd.concat(
        table.assign(cluster=table.case, case=table.case + 100 * i) for i in range(3)
    )
    plain, clustered = (
        case_covariance.delong(measure(read_study(t), Auc())) for t in (table, tripled)
    )
    assert_allclose(clustered, plain)


@pytest.mark.parametrize("direction", AVERAGES)
def test_an_averaged_curve_has_the_mean_auc(direction):
    random = np.random.default_rng(8)
    scores = [
        (random.normal(0, 1, 20).round(d), random.normal(1, 2, 15).round(d)) for d in (0, 1, 5)
    ]
    curve = average_curve([empirical_curve(*each) for each in scores], direction)
    assert_allclose(
        np.trapezoid(curve.tpr, curve.fpr), np.mean([Auc().measure(s)[0] for s in scores])
    )
    assert np.all(np.diff(curve) >= -1e-12)
    assert_allclose(np.array(curve)[:, [0, -1]], [[0, 1], [0, 1]])
