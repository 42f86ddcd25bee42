"""Recall rate, predictive values and sampling weights: the endpoints of a stated mix of cases."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from bayes_mrmc import (
    Accuracy,
    Auc,
    InputError,
    Mean,
    NegativePredictiveValue,
    PartialAuc,
    PositivePredictiveValue,
    RecallRate,
    Sensitivity,
    SensitivityAtSpecificity,
    Weighted,
    analyze,
    load_analysis,
    read_study,
    simulate,
)
from bayes_mrmc.estimators.case_covariance import delong
from bayes_mrmc.estimators.cells import measure
from bayes_mrmc.estimators.dense import Frame
from bayes_mrmc.estimators.registry import like_fitted
from bayes_mrmc.simulation import Design
from tests.estimators.test_brute_force import random_table
from tests.support import run_here

PREVALENCE = 0.07
PPV, NPV, RECALL = (
    kind(3, prevalence=PREVALENCE)
    for kind in (PositivePredictiveValue, NegativePredictiveValue, RecallRate)
)
TABLE = random_table(1, readers=4, negatives=30, positives=20, levels=6, kept=0.9)
TABLE["weight"] = 1 + TABLE.case**2 % 7
WEIGHABLE = [Auc(), PartialAuc(0.6, 0.9), PartialAuc(0.5, 1, "sensitivity"), Sensitivity(3)]
WEIGHABLE += [Accuracy(3), Mean(), RecallRate(3), RECALL, PPV, NPV]


def by_bayes(endpoint, false_positive, sensitivity):
    """From the four cells of the population's table."""
    hit, miss = PREVALENCE * sensitivity, PREVALENCE * (1 - sensitivity)
    alarm, clear = (1 - PREVALENCE) * false_positive, (1 - PREVALENCE) * (1 - false_positive)
    return {PPV: hit / (hit + alarm), NPV: clear / (clear + miss), RECALL: hit + alarm}[endpoint]


@pytest.mark.parametrize("endpoint", [PPV, NPV, RECALL], ids=lambda each: each.title)
def test_values_at_a_prevalence_follow_bayes_rule_and_the_delta_method(endpoint):
    table = random_table(2, readers=4, negatives=30, positives=20, levels=6, kept=1)
    table = table[table.modality == "A"]
    calls = [
        (of.pivot_table("score", "reader", "case") >= 3).to_numpy()
        for _, of in table.groupby("truth")
    ]
    rates = np.array([each.mean() for each in calls])
    steps = 1e-6 * np.eye(2)
    slopes = [
        (by_bayes(endpoint, *rates + h) - by_bayes(endpoint, *rates - h)) / 2e-6 for h in steps
    ]
    variance = np.square(slopes) @ [each.mean(axis=0).var(ddof=1) / each.shape[1] for each in calls]
    found = analyze(table, endpoint=endpoint, fixed="cases").modalities["A"]
    assert found.posterior.mean == pytest.approx(by_bayes(endpoint, *rates))
    assert_allclose(delong(measure(read_study(table), endpoint)).mean(), variance, rtol=1e-6)
    by_reader = np.dot(slopes, [each.mean(axis=1) for each in calls])
    assert found.obuchowski_rockette.variance == pytest.approx(by_reader.var(ddof=1) / 4, rel=1e-6)


def test_each_reader_is_shown_with_their_own_predictive_value():
    table = TABLE.assign(score=TABLE.score.where(TABLE.reader > 0, 0))
    rates = (table.score >= 3).groupby([table.modality, table.reader, table.truth]).mean().unstack()
    result = analyze(table, endpoint=PPV, model="summary")
    assert_allclose(result.reader_frame().estimate, by_bayes(PPV, rates[0], rates[1]))
    assert result.to_dict()["per_reader"][0]["estimate"] is None
    assert "Reader study" in repr(result)


def faultless(endpoint):
    """No reader makes a call that would count against the endpoint."""
    table = random_table(2, readers=4, negatives=30, positives=20, levels=6, kept=1)
    return table.assign(score=table.score.where(table.truth == endpoint.call, 5 * table.truth))


@pytest.mark.parametrize(
    "endpoint",
    [PositivePredictiveValue(3, prevalence=0.002), NegativePredictiveValue(3, prevalence=0.998)],
    ids=lambda each: each.title,
)
def test_a_predictive_value_without_a_wrong_call_is_not_taken_as_sure(endpoint):
    table = faultless(endpoint)
    result = analyze(table, endpoint=endpoint, model="summary", goal=0.5, margin=0.3)
    own = table[table.modality == "A"]
    right = ((own.score >= 3) == endpoint.call)[own.truth == endpoint.call].mean()
    # Clopper and Pearson's limit on the wrong calls, even if all readings were independent.
    wrong = 1 - 0.025 ** (1 / (own.truth != endpoint.call).sum())
    exact = 0.002 * right / (0.002 * right + 0.998 * wrong)
    found = result.modalities["A"]
    assert found.posterior.mean == pytest.approx(1)
    assert exact / 4 < found.posterior.interval[0] < exact < 0.5
    assert not found.goal.met
    assert not result.contrasts[0].margin["posterior"].non_inferior

    study = read_study(table)
    scores = study.score.reshape(len(study.modalities), 4, -1)
    frame = Frame(Design.of(study), endpoint.strata)
    dense = endpoint.measure_dense([scores[..., study.truth == x] for x in (0, 1)], frame, True)
    for simulated, real in zip(dense.influence, measure(study, endpoint).strata, strict=True):
        assert_allclose(simulated.ravel(), real.value, atol=1e-9)


def test_recall_rate_needs_no_truth():
    result = analyze(TABLE.drop(columns="truth"), endpoint=RecallRate(3), model="summary")
    expected = (TABLE.score >= 3).groupby([TABLE.modality, TABLE.reader]).mean()
    assert_allclose(result.reader_frame().estimate, expected)
    assert result.findings.endpoint.lower_is_better


@pytest.mark.parametrize("endpoint", WEIGHABLE, ids=lambda each: each.name)
def test_a_weighted_study_is_the_one_with_its_cases_repeated(endpoint):
    repeated = TABLE.loc[TABLE.index.repeat(TABLE.weight)]
    repeated = repeated.assign(case=10 * repeated.case + repeated.groupby(level=0).cumcount())
    study = read_study(TABLE.assign(weight=TABLE.weight / 9))
    found = measure(study, Weighted(endpoint, "weight"))
    assert_allclose(found.estimate, measure(read_study(repeated), endpoint).estimate)


@pytest.mark.parametrize("endpoint", WEIGHABLE[:-2], ids=lambda each: each.name)
def test_weighted_influence_values_are_what_omitting_a_case_changes(endpoint):
    study = read_study(TABLE.query("modality == 'A' and reader == 0"))
    found = measure(study, weighted := Weighted(endpoint, "weight"))
    for stratum in found.strata:
        omitted = [measure(study, weighted, study.case != at).estimate[0] for at in stratum.case]
        expected = (stratum.case.size - 1) * (found.estimate[0] - np.array(omitted))
        assert_allclose(stratum.value, expected, atol=1e-9)


@pytest.mark.parametrize("endpoint", [Auc(), Sensitivity(3), PPV], ids=lambda each: each.name)
def test_equal_weights_change_nothing(endpoint):
    plain, weighted = (
        analyze(TABLE.assign(weight=2.5), endpoint=each, model="summary").to_frame()
        for each in (endpoint, Weighted(endpoint, "weight"))
    )
    pd.testing.assert_frame_equal(weighted, plain.query("method != 'ustat'").reset_index(drop=True))


def test_the_command_saves_weights_and_a_prevalence(tmp_path):
    TABLE.to_csv(path := tmp_path / "study.csv", index=False)
    flags = "--endpoint=ppv --prevalence=0.07 --positive-from=3 --weight-column=weight --goal=0.05"
    flags += " --co-primary-margin=0.02"
    assert run_here("analyze", path, *flags.split(), "--save", tmp_path / "fit.nc") == 0
    loaded, endpoint = load_analysis(tmp_path / "fit.nc"), Weighted(PPV, "weight")
    assert loaded.endpoint == endpoint
    again = analyze(loaded.study, endpoint=endpoint, goal=0.05, co_primary_margin=0.02)
    assert again.modalities == loaded.modalities
    assert loaded.contrasts[0].co_primary.endpoint == "weighted NPV at prevalence 0.07"


def test_a_fit_keeps_its_mix_of_cases_when_only_its_threshold_is_changed():
    found = like_fitted(Weighted(RECALL, "weight"), positive_from=4, prevalence=None)
    assert found == Weighted(RecallRate(4, prevalence=PREVALENCE), "weight")
    fit = analyze(TABLE, endpoint=Weighted(Sensitivity(3), "weight"), model="summary")
    with pytest.raises(InputError, match="Only a table"):
        simulate(fit, positive_from=4)


@pytest.mark.parametrize(
    ("run", "message"),
    [
        (lambda: PositivePredictiveValue(3), "Give `prevalence`"),
        (lambda: RecallRate(prevalence=5), "a share such as 0.05"),
        (lambda: Weighted(SensitivityAtSpecificity(), "weight"), "takes no sampling weights"),
        (lambda: with_weights(TABLE.reader + 1), "one weight per case"),
        (lambda: with_weights(TABLE.case), "above 0 for every reading, but has '0'"),
        (lambda: with_weights(TABLE.weight.where(TABLE.case > 0)), "above 0 for every reading"),
        (
            lambda: with_weights(
                1, TABLE.score.where(TABLE.modality == "A", 1 * (TABLE.score > 2))
            ),
            "calls",
        ),
        (lambda: simulate("HH-1.5", endpoint=Weighted(Auc(), "weight")), "Only a table"),
        (
            lambda: analyze(
                TABLE.assign(recall=0), endpoint=PositivePredictiveValue(prevalence=0.1)
            ),
            "every case the same call",
        ),
    ],
)
def test_bad_input_is_explained(run, message):
    with pytest.raises(InputError, match=message):
        run()


def with_weights(weights, scores=TABLE.score):
    return analyze(TABLE.assign(weight=weights, score=scores), endpoint=Weighted(Auc(), "weight"))
