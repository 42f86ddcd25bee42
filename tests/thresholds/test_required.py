"""Thresholds at a required sensitivity or specificity, and net benefit."""

import json

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from scipy.special import ndtr

from bayes_mrmc import InputError, read_study, threshold
from bayes_mrmc.decisions.thresholds.requirement import OrderStatistics, Requirement
from tests.support import assert_rate_at_most, assert_within_error, run_here
from tests.thresholds.tables import binormal_table, scores_table

RATES = "sensitivity", "specificity"


def order_of(required, negatives, positives):
    own = positives if required.truth else negatives
    return OrderStatistics(required, np.sort(np.append(negatives, positives)), np.sort(own))


@pytest.mark.parametrize("rate", RATES)
def test_at_a_score_of_the_class_the_probability_is_that_of_a_tolerance_limit(rate):
    negatives, positives = np.random.default_rng(0).normal([[0], [1]], size=(2, 60))
    order = order_of(Requirement(rate, 0.9, 0.95), negatives, positives)
    outermost = order.own[:10] if rate == "sensitivity" else order.own[::-1][:10]
    exact = stats.binom.sf(np.arange(10), 60, 0.1)
    # The least score of all stands for calling everyone.
    exact[outermost == order.scores[0]] = 1
    np.testing.assert_allclose(order.probability_met(outermost), exact)


@pytest.mark.parametrize("rate", RATES)
def test_for_ratings_the_probability_is_that_of_the_exact_binomial_test(rate):
    ratings = np.arange(1.0, 6)
    table = scores_table(ratings.repeat([50, 25, 15, 7, 3]), ratings.repeat([3, 7, 15, 25, 50]))
    found = threshold(table, **{f"min_{rate}": 0.8}).modalities["1"]
    right = [97, 90, 75, 50] if rate == "sensitivity" else [50, 75, 90, 97]
    exact = [1 - stats.binomtest(each, 100, 0.8, "greater").pvalue for each in right]
    assert [each.probability_met for each in found.categories[1:-1]] == pytest.approx(exact)
    assert found.threshold == (3 if rate == "sensitivity" else 4)


@pytest.mark.parametrize(("rate", "hidden"), [(RATES[0], 0), (RATES[0], 0.3), (RATES[1], 0.3)])
def test_a_requirement_is_met_as_often_as_stated(rate, hidden):
    generator, excess = np.random.default_rng(1), []
    for _ in range(800):
        negatives, positives = generator.normal(size=(2, 100))
        positives += 1.5 * (generator.random(100) >= hidden)
        order = order_of(Requirement(rate, 0.9, 0.9), negatives, positives)
        at = order.limit
        sensitivity = hidden * ndtr(-at) + (1 - hidden) * ndtr(1.5 - at)
        true = sensitivity if rate == "sensitivity" else ndtr(at)
        excess.append([true < 0.9, 1 - order.probability_met(np.array(at))])
    failed, stated = np.transpose(excess)
    assert_rate_at_most(failed, 0.1)
    assert_within_error(failed.mean(), stated.mean(), np.sqrt(stated.mean() / len(failed)))


@pytest.mark.parametrize("rate", RATES)
def test_a_large_sample_gets_the_exact_limit_although_its_scores_are_thinned(rate):
    table = binormal_table(20_000, 20_000)
    result = threshold(table, **{f"min_{rate}": 0.9})
    found, decision = result.modalities["1"], result.decisions["1"]
    assert 0.95 <= found.probability_met < 0.953
    assert decision.observed[rate] == pytest.approx(0.9 + 1.645 * 0.3 / 20_000**0.5, abs=1e-4)
    assert decision.in_sample[rate] == 0.9
    assert found.interval[0] <= found.threshold <= found.interval[1]


def test_a_bound_moves_the_optimum_only_where_it_fails_the_requirement():
    table = binormal_table()
    free, alone = threshold(table, 1), threshold(table, min_sensitivity=0.9)
    loose, tight = (threshold(table, 1, min_sensitivity=x).modalities["1"] for x in (0.5, 0.9))
    assert loose.threshold == free.modalities["1"].threshold
    assert tight.threshold == alone.modalities["1"].threshold < loose.threshold
    assert tight.near_optimal[1] == tight.threshold
    unbounded = tight.alternatives["unbounded"]
    assert (unbounded.threshold, unbounded.risk) == (loose.threshold, loose.risk)
    assert unbounded.extra_risk.mean == pytest.approx(loose.risk.mean - tight.risk.mean)
    assert unbounded.probability_met < 0.95 <= tight.probability_met
    surer = threshold(table, min_sensitivity=0.9, level=0.999).modalities["1"]
    assert surer.threshold < tight.threshold


@pytest.mark.parametrize("rate", RATES)
def test_low_is_positive_mirrors_a_requirement(rate):
    table, options = binormal_table(), {f"min_{rate}": 0.85}
    plain = threshold(table, **options).decisions["1"]
    study = read_study(table.assign(score=-table.score), low_is_positive=True)
    mirrored = threshold(study, **options).decisions["1"]
    assert mirrored.choice.threshold == -plain.choice.threshold
    assert mirrored.choice.probability_met == plain.choice.probability_met
    assert mirrored.in_sample == plain.in_sample | {"threshold": -plain.in_sample["threshold"]}


@pytest.mark.parametrize(("rate", "calls"), [(RATES[0], "everyone"), (RATES[1], "no one")])
def test_too_few_cases_show_no_requirement_however_far_apart_the_classes(rate, calls):
    few, enough = (
        threshold(binormal_table(n, n, separation=40), **{f"min_{rate}": 0.95}) for n in (58, 59)
    )
    assert (few.modalities["1"].calls, enough.modalities["1"].calls) == (calls, "by score")
    assert "takes 59 independent" in few.warnings[0]
    assert "no threshold is shown to meet" in few.document().conclusion[0]


def test_copies_of_a_case_make_a_requirement_no_surer():
    table = binormal_table().assign(case=np.arange(200))
    copies = pd.concat([table.assign(replicate=copy) for copy in range(4)])
    once, often = (
        threshold(each, min_sensitivity=0.9, current=0.1).modalities["1"].alternatives["current"]
        for each in (table, copies)
    )
    assert often.probability_met == pytest.approx(once.probability_met, abs=0.05)


def test_net_benefit_and_its_difference_match_counts_and_the_truth():
    tables = [
        binormal_table(3000, 3000, x, seed).assign(modality=seed) for seed, x in enumerate((1, 2))
    ]
    result, true = threshold(pd.concat(tables).assign(case=np.arange(12_000)), 9, 0.05), []
    for table, separation, block in zip(
        tables, (1, 2), result.to_dict()["modalities"].values(), strict=True
    ):
        at, benefit = block["threshold"], block["net_benefit"]
        called = (table.score >= at).groupby(table.truth).mean()
        counted = 0.05 * called[1] - 0.95 * called[0] / 9
        assert block["observed"]["net_benefit"] == pytest.approx(counted)
        true.append(0.05 * ndtr(separation - at) - 0.95 * ndtr(-at) / 9)
        assert_within_error(benefit["mean"], true[-1], np.ptp(benefit["interval"]) / 3.92)
    gain, risk = result.contrasts[0].net_benefit_difference, result.contrasts[0].risk_difference
    assert_within_error(gain.mean, true[1] - true[0], np.ptp(gain.interval) / 3.92)
    assert gain.interval == pytest.approx(-np.array(risk.interval[::-1]) / 9)


@pytest.mark.parametrize(
    "options",
    [
        {"cost_ratio": 9},
        {"prevalence": 0.1, "min_sensitivity": 0.8},
        {"cost_ratio": 9, "prevalence": 0.1, "miss_cost": np.exp},
    ],
)
def test_net_benefit_needs_a_prevalence_and_one_rate_of_exchange(options):
    assert threshold(binormal_table(), **options).modalities["1"].net_benefit is None


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "give `cost_ratio`, `min_sensitivity` or `min_specificity`"),
        ({"min_sensitivity": 0.9, "min_specificity": 0.9}, "not both"),
        ({"min_sensitivity": 95}, "between 0 and 1"),
        ({"min_specificity": np.nan}, "between 0 and 1"),
        ({"min_specificity": 0.9, "miss_cost": np.exp}, "needs `cost_ratio`"),
    ],
)
def test_bad_requirements_are_refused(options, message):
    with pytest.raises(InputError, match=message):
        threshold(binormal_table(), **options)


def test_the_command_needs_no_costs_for_a_requirement(tmp_path, capsys):
    binormal_table().to_csv(path := tmp_path / "scores.csv", index=False)
    options = "--min-specificity", 0.9, "--json", "--report", tmp_path / "page.html"
    assert not run_here("threshold", path, *options)
    printed = json.loads(capsys.readouterr().out, parse_constant=pytest.fail)
    assert printed["requirement"] == {"rate": "specificity", "least": 0.9, "probability": 0.95}
    assert (printed["risk"], printed["cost_ratio"]) == ("false negative rate", None)
    block = printed["modalities"]["1"]
    assert block["risk"]["mean"] == pytest.approx(1 - block["sensitivity"]["mean"])
    assert (tmp_path / "page.html").read_text().count("data:image/png") == 2
    with pytest.raises(InputError, match="needs `cost_ratio`"):
        threshold(path, min_specificity=0.9).plot("decision")
