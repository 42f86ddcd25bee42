"""Each reader's difference, interaction and missing reads, against calculations of their own."""

from dataclasses import replace
from itertools import product

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats

from bayes_mrmc import (
    Auc,
    DifferencePrior,
    Mean,
    RecallRate,
    SummaryPriors,
    analyze,
    load_analysis,
    read_study,
)
from bayes_mrmc.estimators.cells import measure
from bayes_mrmc.estimators.interaction import interaction_test
from bayes_mrmc.study.design import absent_readings
from tests.support import assert_rate_at_most, study_file

KEYS = ["modality", "reader", "case"]


def summary(table, **options):
    return analyze(table, model="summary", **options)


def table_of(name="crossed_ratings"):
    return pd.read_csv(study_file(name))


def wins(rows):
    """Positives by negatives, each in the order of their labels."""
    rows = rows.sort_values("case")
    positive, negative = (rows.score[rows.truth == each].to_numpy() for each in (1, 0))
    return np.heaviside(positive[:, None] - negative, 0.5)


def differences(table):
    """Each reader's wins in B less those in A."""
    return np.array(
        [
            wins(x[x.modality == "B"]) - wins(x[x.modality == "A"])
            for _, x in table.groupby("reader")
        ]
    )


def delong(gaps):
    return sum(np.cov(gaps.mean(axis=axis)) / gaps.shape[3 - axis] for axis in (1, 2))


def test_each_readers_difference_has_delongs_variance():
    gaps, result = differences(table_of()), summary(table_of(), covariance="delong")
    found, frame, means = (
        result.contrasts[0].readers,
        result.reader_differences(),
        gaps.mean((1, 2)),
    )
    assert_allclose(frame.estimate, means)
    assert_allclose(frame.variance, delong(gaps).diagonal())
    assert_allclose(
        frame.high, means + stats.t.ppf(0.975, min(gaps.shape[1:]) - 1) * frame.variance**0.5
    )
    assert (found.improved, found.worsened) == ((means > 0).sum(), (means < 0).sum())
    assert summary(table_of("unpaired_readers")).contrasts[0].readers is None


def test_subgroups_have_their_counts_and_each_modalitys_value():
    table = table_of()
    table = table.assign(site=table.case.str[-1] > "4", rank=table.reader > "r2")
    for group in summary(table, subgroup=["site", "rank"]).findings.subgroups["B - A"]:
        rows = table[table[group.column].astype(str).str.lower() == group.label.lower()]
        cases = rows.groupby("truth").case.nunique().tolist()
        assert [group.negatives, group.positives, group.readings] == [*cases, len(rows)]
        for label, own in rows.groupby("modality"):
            auc = np.mean([wins(each).mean() for _, each in own.groupby("reader")])
            assert group.modalities[label].mean == pytest.approx(auc)


def random_table(seed, readers=6, cases=48):
    random = np.random.default_rng(seed)
    modality, reader, case = np.indices((2, readers, cases)).reshape(3, -1)
    skill = 1.2 + 0.2 * random.normal(size=(2, readers))[modality, reader]
    of_case = random.normal(size=(2, cases))[modality, case]
    score = skill * (case % 2) + 0.8 * of_case + 0.6 * random.normal(size=case.size)
    columns = {"modality": np.array(["A", "B"])[modality], "reader": reader, "case": case}
    return pd.DataFrame(columns | {"score": score, "truth": case % 2, "site": case // 2 % 2})


def test_interaction_is_obuchowski_rockettes_f_with_subgroups_as_modalities():
    table = random_table(0)
    gaps = np.array([differences(rows) for _, rows in table.groupby("site")])
    means, readers = gaps.mean(axis=(2, 3)), gaps.shape[1]
    between = readers * means.mean(axis=1).var(ddof=1)
    within = np.var(means[0] - means[1], ddof=1) / 2
    cov2 = np.mean([delong(each)[~np.eye(readers, dtype=bool)] for each in gaps])
    found = summary(table, subgroup="site").findings.interactions["B - A"]["site"]
    assert cov2 > 0
    assert pytest.approx(between / (within + readers * cov2)) == found.F
    assert found.df1 == 1
    assert found.df2 < (within + readers * cov2) ** 2 / within**2 * (readers - 1)


@pytest.mark.parametrize("trait", ["case", "reader"])
def test_the_test_of_interaction_has_its_size_and_finds_a_large_one(trait):
    study = read_study(random_table(0))
    first = getattr(study, trait) // 2 % 2 == 0

    def rejects(seed, loss):
        score = random_table(seed).score.to_numpy()
        drawn = replace(
            study, score=score - loss * first * study.modality * study.truth[study.case]
        )
        parts = [measure(drawn, Auc(), each) for each in (first, ~first)]
        return interaction_test(parts, (1, 0), len(study.readers)).p < 0.05

    assert_rate_at_most([rejects(seed, 0) for seed in range(80)], 0.05)
    assert_rate_at_most([not rejects(seed, 3) for seed in range(10)], 0.1)


@pytest.mark.parametrize(
    "name", ["crossed_ratings", "split_plot", "unpaired_readers", "unpaired_cases"]
)
def test_the_reads_that_were_taken_out_are_the_missing_ones(name):
    table = table_of(name)
    assert summary(table).findings.missing_reads is None
    lost = table.sample(25, random_state=0)
    study = read_study(table.drop(lost.index))
    labels = study.modalities, study.readers, study.cases
    found = {
        tuple(x[at] for x, at in zip(labels, row, strict=True)) for row in absent_readings(study).T
    }
    assert found == set(lost[KEYS].astype(str).itertuples(index=False, name=None))
    for each in summary(study).findings.missing_reads.counts:
        rows = f"modality == '{each.modality}' and truth == {int(each.truth == 'positive')}"
        assert (each.due, each.missing) == (len(table.query(rows)), len(lost.query(rows)))


def test_the_worst_and_the_best_case_are_the_ends_of_all_possible_scores():
    table = random_table(1, readers=2, cases=12)
    table["score"] = np.digitize(table.score, [0, 1]) * 1.0
    lost = [0, 3, 27, 28]  # a negative and a positive of one reader, in each modality
    shape, means = (2, 2, 6, 2), []
    for scores in product([0, 1, 2], repeat=len(lost)):
        filled = table.score.to_numpy().copy()
        filled[lost] = scores
        negative, positive = np.moveaxis(filled.reshape(shape), -1, 0)
        auc = np.heaviside(positive[..., None] - negative[..., None, :], 0.5).mean(axis=(1, 2, 3))
        means.append(auc[1] - auc[0])
    (found,) = summary(table.drop(lost)).findings.missing_reads.effects
    assert_allclose([found.worst_case.mean, found.best_case.mean], [min(means), max(means)])


@pytest.mark.parametrize("met", [True, False])
def test_the_tipping_point_is_where_a_table_filled_read_by_read_changes_its_verdict(met):
    """Every choice of reads gives the same table, since one reader lacks cases that are alike."""
    table = random_table(2, cases=120).query("truth == 1")
    table["score"] = 1.0 * ((table.score > 1) | (table.case < 24))
    lost = table.query("case < 24 and modality == 'B' and reader == 0").index
    options, filled, fits = {"endpoint": "sensitivity", "reference": "A"}, table.copy(), []
    filled.loc[lost, "score"] = np.nan
    for count in range(len(lost) + 1):
        filled.loc[lost[:count], "score"] = 1.0 - met
        fits.append(summary(filled, **options).contrasts[0].posterior)
    margin = -(fits[0].interval[0] + fits[-1].interval[0]) / 2
    verdicts = [each.interval[0] > -margin for each in fits]
    (found,) = summary(table.drop(lost), margin=margin, **options).findings.missing_reads.effects
    assert (found.met, found.tipping_point) == (met, verdicts.index(not met))
    assert_allclose((found.worst_case if met else found.best_case).interval, fits[-1].interval)


@pytest.mark.parametrize(
    ("options", "worst"),
    [
        ({"endpoint": Mean("seconds", lower_is_better=True)}, {"seconds": 9}),
        ({"endpoint": RecallRate(3, prevalence=0.1)}, {"score": 5}),
        ({"endpoint": "sensitivity", "positive_from": 3, "goal": 0.5}, {"score": 1}),
    ],
)
def test_the_worst_case_goes_against_whichever_way_is_better(options, worst):
    table = table_of().assign(seconds=lambda rows: rows.index % 10.0)
    lost = table.query("modality == 'B'").sample(30, random_state=0).index
    blank, filled = table.copy(), table.copy()
    for column, value in worst.items():
        blank[column], filled[column] = (
            table[column].drop(lost),
            table[column].mask(table.index.isin(lost), value),
        )
    found, whole = (
        summary(blank, **options).findings.missing_reads.effects[0],
        summary(filled, **options),
    )
    assert_allclose(
        found.worst_case.interval, whole.findings.quantities[found.quantity].posterior.interval
    )
    gaps, sign = whole.reader_differences().estimate, whole.findings.endpoint.sign
    assert whole.contrasts[0].readers.improved == (sign * gaps > 0).sum()


def test_blanking_missed_cancers_in_viper_makes_a_claim_that_the_first_page_doubts(tmp_path):
    table = table_of("viper_screening_med")
    whole = summary(table, reference="SFM").contrasts[0].posterior
    missed = table.query("modality == 'FFDM' and truth == 1 and recall == 0").index
    table.loc[missed[::2], "score"] = np.nan
    result = summary(table, reference="SFM")
    counts, (effect,) = vars(result.findings.missing_reads).values()
    assert (round(whole.mean, 2), round(effect.observed.mean, 2)) == (-0.01, 0.06)
    assert [each.missing for each in counts if each.truth == "positive"] == [82, 0]
    assert effect.worst_case.mean < whole.mean < effect.best_case.mean
    assert effect.met
    assert effect.tipping_point < effect.reads / 4
    assert "could rest on missing reads" in repr(result)
    result.save(tmp_path / "fit.nc")
    assert load_analysis(tmp_path / "fit.nc").to_dict() == result.to_dict()


def test_missing_reads_are_judged_by_the_posterior_that_decides_each_claim():
    priors = SummaryPriors(difference=DifferencePrior(0.1, 0.01, 1.0))
    table = table_of().query("modality in ('A', 'B')").iloc[3:-3]
    result = summary(table, goal=0.7, margin=0.05, summary_priors=priors)
    *goals, contrast = result.findings.missing_reads.effects
    assert [(x.observed, x.met) for x in goals] == [
        (x.posterior, x.goal.met) for x in result.modalities.values()
    ]
    assert contrast.met is result.contrasts[0].margin["posterior"].non_inferior
