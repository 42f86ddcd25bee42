import json

import numpy as np
import pandas as pd
import pytest
from scipy import integrate, stats
from scipy.special import ndtr

from bayes_mrmc import InputError, read_study, threshold
from tests.support import assert_rate_at_most, assert_within_error
from tests.thresholds.tables import binormal_table, scores_table


def choice(table, *arguments, **options):
    return threshold(table, *arguments, **options).modalities["1"]


def assert_near(estimate, truth):
    assert_within_error(estimate.mean, truth, np.ptp(estimate.interval) / 3.92)


def width(estimate):
    return np.ptp(estimate.interval)


@pytest.fixture(scope="module")
def large():
    """Enriched to two thirds positive."""
    return read_study(binormal_table(10_000, 20_000))


def test_every_figure_matches_the_binormal_truth_at_the_users_prevalence(large):
    found = choice(large, 6, 0.05, current=0.123456)

    def risk(at):
        return 0.95 * ndtr(-at) + 0.05 * 6 * ndtr(at - 1.5)

    def best(odds):
        return 0.75 - np.log(odds) / 1.5

    error = np.ptp(found.interval) / 3.92
    assert error < 0.04
    assert_within_error(found.threshold, best(6 / 19), error)
    sensitivity, specificity = ndtr(1.5 - found.threshold), ndtr(found.threshold)
    called = 0.05 * sensitivity + 0.95 * (1 - specificity)
    assert_near(found.risk, risk(found.threshold))
    assert_near(found.sensitivity, sensitivity)
    assert_near(found.specificity, specificity)
    assert_near(found.positive_predictive_value, 0.05 * sensitivity / called)
    assert_near(found.negative_predictive_value, 0.95 * specificity / (1 - called))
    for name, at in ("youden", best(1)), ("equal_costs", best(1 / 19)), ("current", 0.123456):
        other = found.alternatives[name]
        assert other.threshold == pytest.approx(at, abs=0.15)
        assert_near(other.extra_risk, risk(other.threshold) - risk(found.threshold))
        assert other.relative_extra_risk == pytest.approx(other.risk.mean / found.risk.mean - 1)
    assert risk(np.array(found.near_optimal)) / risk(best(6 / 19)) == pytest.approx(1.05, abs=0.02)


def test_costs_that_vary_with_the_score_match_their_integrals(large):
    found = choice(large, 2, miss_cost=np.exp, false_alarm_cost=lambda score: np.exp(-0.5 * score))
    # The optimum solves exp(-s / 2) = 2 exp(s) exp(1.5 s - 1.125).
    assert_within_error(found.threshold, (1.125 - np.log(2)) / 3, np.ptp(found.interval) / 3.92)
    alarms = integrate.quad(lambda s: np.exp(-s / 2) * stats.norm.pdf(s), found.threshold, 9)[0]
    misses = integrate.quad(lambda s: np.exp(s) * stats.norm.pdf(s, 1.5), -9, found.threshold)[0]
    assert_near(found.risk, alarms + 2 * misses)


@pytest.mark.parametrize("cost", [lambda s: -s, lambda s: s[:3], lambda s: 1 if s > 0 else 2, 3])
def test_bad_score_cost_is_refused(cost):
    with pytest.raises(InputError, match="miss_cost"):
        threshold(binormal_table(), 1, miss_cost=cost)


def test_doubt_about_costs_widens_the_intervals_and_leaves_the_choice():
    table = binormal_table()
    fixed = choice(table, 2, 0.3)
    for vague in choice(table, "uniform(0.2, 3.8)", 0.3), choice(table, 2, (0.05, 0.55)):
        assert vague.threshold == fixed.threshold
        assert vague.risk.mean == pytest.approx(fixed.risk.mean)
        assert width(vague.risk) > 1.5 * width(fixed.risk)
        assert np.ptp(vague.interval) > 1.5 * np.ptp(fixed.interval)


def test_no_predictive_values_without_a_prevalence():
    found = choice(binormal_table(), 4)
    assert found.positive_predictive_value is found.negative_predictive_value is None


@pytest.mark.parametrize("cases", [60, 600])
def test_monotone_rescoring_changes_no_call(cases):
    table = binormal_table(cases, cases)
    plain, bent = choice(table, 3), choice(table.assign(score=np.exp(3 * table.score)), 3)
    assert bent.threshold == pytest.approx(np.exp(3 * plain.threshold))
    assert bent.risk == plain.risk


def test_low_is_positive_reports_on_the_users_scale():
    table = binormal_table()
    plain = choice(table, 3, current=0.2, miss_cost=np.exp)
    study = read_study(table.assign(score=-table.score), low_is_positive=True)
    result = threshold(study, 3, current=-0.2, miss_cost=lambda score: np.exp(-score))
    found = result.modalities["1"]
    assert (found.threshold, found.risk) == (-plain.threshold, plain.risk)
    assert found.interval == (-plain.interval[1], -plain.interval[0])
    assert found.alternatives["current"].risk == plain.alternatives["current"].risk
    assert result.to_dict()["positive_when"] == "score <= threshold"
    assert "when score <= " in repr(result)


def test_everyone_and_no_one_in_json_and_words():
    table = binormal_table(separation=0.5)
    everyone, no_one = threshold(table, 1000), threshold(table, 1, 0.001)
    block = json.loads(everyone.to_json())["modalities"]["1"]
    assert (block["calls"], block["threshold"]) == ("everyone", table.score.min())
    assert block["risk"] == {"mean": 1, "interval": [1, 1]}
    assert "Call everyone positive" in repr(everyone)
    block = json.loads(no_one.to_json())["modalities"]["1"]
    assert (block["calls"], block["threshold"]) == ("no one", None)
    assert block["positive_predictive_value"] is None
    assert block["negative_predictive_value"]["mean"] == pytest.approx(0.999)
    assert "Call no one positive" in repr(no_one)
    assert "fewer than 1 in 1,000 positive cases, and the study has 100" in everyone.warnings[0]
    assert "fewer than 1 in 999 negative cases" in no_one.warnings[0]


def test_ratings_give_a_category_and_the_chance_that_each_is_best():
    ratings = np.arange(1.0, 6)
    table = scores_table(ratings.repeat([50, 25, 15, 7, 3]), ratings.repeat([3, 7, 15, 25, 50]))
    found = choice(table, 1)
    assert [each.threshold for each in found.categories] == [1, 2, 3, 4, 5, np.inf]
    chances = [each.probability_best for each in found.categories]
    assert sum(chances) == pytest.approx(1)
    assert found.threshold in (3, 4)
    assert chances[2:4] == pytest.approx([0.5, 0.5], abs=0.05)  # by symmetry


@pytest.mark.parametrize(("cases", "ratio"), [(10, 1), (100, 4), (100, 0.25), (2000, 4)])
def test_separate_classes_are_cut_in_the_gap_but_not_called_perfect(cases, ratio):
    result = threshold(binormal_table(cases, cases, separation=40), ratio)
    found = result.modalities["1"]
    assert 15 < found.threshold < 25
    assert 1.5 < (1 - found.sensitivity.interval[0]) * cases < 4
    assert "do not overlap" in result.warnings[-1]


@pytest.mark.parametrize(
    ("negatives", "positives", "warning"),
    [
        ([0.0], [1.0], "largely on the prior"),
        ([2.0] * 20, [2.0] * 20, "All scores are equal"),
        (np.arange(20.0, 60), np.arange(40.0), "give `low_is_positive=True`"),
    ],
)
def test_odd_tables_are_answered_with_a_warning(negatives, positives, warning):
    result = threshold(
        read_study(scores_table(negatives, positives), allow_below_chance=True), 2, 0.3, current=99
    )
    assert warning in " ".join(result.warnings)
    assert "outside the scores" in result.warnings[-1]
    assert result.to_dict()["warnings"] == list(result.document().warnings)


def test_equal_scores_can_be_plotted(tmp_path):
    threshold(scores_table([2.0] * 20, [2.0] * 20), 2).write_report(tmp_path / "page.html")
    assert (tmp_path / "page.html").read_text().count("data:image/png") == 5


def test_printed_thresholds_make_the_same_calls():
    table = binormal_table()
    score = 1 - 1e-7 * np.exp(-table.score)
    curve = threshold(table.assign(score=score), 1).decisions["1"].curve
    for each in curve.thresholds[1:-1]:
        assert (score >= float(curve.spell(each))).equals(score >= each)


@pytest.mark.parametrize("column", ["cluster", "replicate"])
def test_copies_of_a_case_add_no_information(column):
    table = binormal_table().assign(case=np.arange(200))
    copies = pd.concat([table.assign(replicate=copy) for copy in range(4)])
    if column == "cluster":
        copies = copies.assign(cluster=copies.case, case=np.arange(800)).drop(columns="replicate")
    assert width(choice(copies, 1).risk) == pytest.approx(width(choice(table, 1).risk), rel=0.1)


def two_algorithms(generator, correlation, paired=True, separations=(1.5, 1.8)):
    truth = np.arange(200) // 100
    shared = np.sqrt(correlation) * generator.normal(size=200)
    return pd.concat(
        pd.DataFrame(
            {
                "modality": label,
                "case": np.arange(200) + (0 if paired else 200 * number),
                "score": generator.normal(shared + separation * truth, np.sqrt(1 - correlation)),
                "truth": truth,
            }
        )
        for number, (label, separation) in enumerate(zip("AB", separations, strict=True))
    )


def test_algorithms_on_the_same_cases_are_paired():
    paired, apart = (
        threshold(two_algorithms(np.random.default_rng(0), 0.98, paired), 1)
        for paired in (True, False)
    )
    risks = [each.risk for each in apart.modalities.values()]
    (difference,), (independent,) = paired.contrasts, apart.contrasts
    assert (difference.test, difference.reference) == ("B", "A")
    assert difference.risk_difference.mean == pytest.approx(risks[1].mean - risks[0].mean)
    assert width(independent.risk_difference) == pytest.approx(
        np.hypot(*map(width, risks)), rel=0.08
    )
    assert width(difference.risk_difference) < 0.7 * width(independent.risk_difference)
    assert difference.probability_safer > independent.probability_safer > 0.5


def test_identical_algorithms_are_equally_safe_but_not_surely_equal():
    table = two_algorithms(np.random.default_rng(0), 1, separations=(1.5, 1.5))
    (difference,) = threshold(table, "1..4", reference="B").contrasts
    assert (difference.test, difference.risk_difference.mean) == ("A", 0)
    assert difference.probability_safer == pytest.approx(0.5, abs=0.04)
    assert width(difference.risk_difference) > 0.02


@pytest.mark.slow
@pytest.mark.parametrize(("correlation", "ratio"), [(0.6, 1), (0.95, 4)])
def test_paired_difference_covers(correlation, ratio, monkeypatch):
    monkeypatch.setattr("bayes_mrmc.tasks.threshold.DRAWS", 500)
    generator, misses = np.random.default_rng(1), []
    for seed in range(250):
        result = threshold(two_algorithms(generator, correlation), ratio, seed=seed)
        at = np.array([each.threshold for each in result.modalities.values()])
        risks = ndtr(-at) + ratio * ndtr(at - [1.5, 1.8])
        low, high = result.contrasts[0].risk_difference.interval
        misses.append(not low <= risks[1] - risks[0] <= high)
    print(f"correlation {correlation}: covered {1 - np.mean(misses):.3f}")
    assert_rate_at_most(misses, 0.08)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"level": 1}, "level"),
        ({"tolerance": -1}, "tolerance"),
        ({"seed": -1}, "seed"),
        ({"current": np.nan}, "finite"),
        ({"current": {"C": 1}}, "names 'C'"),
        ({"reference": "C"}, "reference"),
        ({"standalone": "C"}, "neither a reader nor a modality"),
    ],
)
def test_bad_options_are_refused(options, message):
    with pytest.raises(InputError, match=message):
        threshold(binormal_table(), 1, **options)


def test_one_class_is_refused():
    with pytest.raises(InputError, match="no case is positive"):
        threshold(scores_table([1.0, 2.0], []), 1)
    table = two_algorithms(np.random.default_rng(0), 0.5).query("modality == 'A' or truth == 1")
    with pytest.raises(InputError, match="modality 'B' has one class only: no case is negative"):
        threshold(table, 1)
