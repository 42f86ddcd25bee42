"""The summary posterior where few cases differ, or there are few clusters or readings."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from bayes_mrmc import DifferencePrior, InputError, Metric, SummaryPriors, analyze, interim
from bayes_mrmc.simulation import make_design, preset, simulate_table

CALLS = {"endpoint": "sensitivity", "reference": "A"}


def summary(table, **options):
    return analyze(table, model="summary", **options)


def calls(gained, lost, positives, readers=5):
    """Every reader gains and loses the same lesions. Twenty negatives are all called rightly."""
    truth = np.arange(positives + 20) < positives
    before = (np.random.default_rng(0).random((readers, truth.size)) < 0.8) * truth * 1
    before[:, :gained], before[:, gained : gained + lost] = 0, 1
    after = before.copy()
    after[:, : gained + lost] ^= 1
    modality, reader, case = np.indices((2, *before.shape)).reshape(3, -1)
    columns = {"reader": reader, "case": case, "truth": truth[case] * 1}
    return pd.DataFrame(columns).assign(
        modality=np.array(["A", "B"])[modality], score=np.ravel([before, after])
    )


@pytest.fixture(scope="module")
def table():
    found = simulate_table(preset("HH-1.5"), make_design(5, 40, 40))
    return found.assign(case=pd.factorize(found["case"])[0])


def test_equal_modalities_that_differ_on_few_lesions_are_rarely_called_better():
    """Exactly, over every count of lesions gained and lost that has any probability."""
    counts = [(gained, lost) for gained in range(1, 10) for lost in range(min(gained, 4))]
    claimed = [
        (*each, 200 - sum(each))
        for each in counts
        if summary(calls(*each, 200), **CALLS).contrasts[0].posterior.interval[0] > 0
    ]
    assert (6, 0, 194) in claimed
    for share in 0.005, 0.01, 0.015:
        assert stats.multinomial.pmf(claimed, 200, [share, share, 1 - 2 * share]).sum() < 0.035


def test_an_interim_look_is_no_surer_than_the_posterior_allows():
    """The final probability averages to today's, which bounds its chance of passing 0.975."""
    look = interim(calls(0, 1, 100), negatives=20, positives=5000, margin=0.05, **CALLS)
    chance, error = look.predictive_probability
    assert 0.9 < chance < look.posterior_probability / 0.975 + 4 * error
    assert look.decision == "continue"


def test_two_clusters_give_a_very_wide_interval(table):
    alone, paired = (
        summary(each).contrasts[0].posterior.interval
        for each in (table, table.assign(cluster=table["case"] % 2))
    )
    assert paired[0] < alone[0] < alone[1] < paired[1]


def test_a_metric_that_no_case_changes_is_refused(table):
    ratings = table.assign(score=(table["score"] > -5) + (table["score"] > 3) * 1)
    median = Metric(lambda truth, score: np.median(score[truth]), "median")
    with pytest.raises(InputError, match="never changes the median"):
        summary(ratings, endpoint=median)


def test_modalities_add_up_under_a_prior_that_the_study_contradicts(table):
    for mean in -0.3, 0.3:
        priors = SummaryPriors(difference=DifferencePrior(mean, 0.005, 1.0))
        result = summary(table, summary_priors=priors)
        first, second = (each.posterior.mean for each in result.modalities.values())
        assert second - first == pytest.approx(result.contrasts[0].posterior.mean)


def test_a_reader_with_few_cases_weighs_in_proportion(table):
    few = table["case"].isin(table.groupby("truth")["case"].first())
    result = summary(table[(table["reader"] != table["reader"].iloc[0]) | few])
    own = result.reader_frame().query("modality == 'A'")["estimate"]
    expected = np.average(own, weights=[1 / 20, 1, 1, 1, 1])
    assert result.modalities["A"].posterior.mean == pytest.approx(expected)
