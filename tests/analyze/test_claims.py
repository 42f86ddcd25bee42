"""Endpoints other than the AUC, and the claims built on them."""

from dataclasses import replace
from functools import cache

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats

from bayes_mrmc import DifferencePrior, InputError, Metric, SummaryPriors, analyze, read_study
from bayes_mrmc.decisions.claims import joint_probability
from bayes_mrmc.estimators.cells import measure
from bayes_mrmc.estimators.correlation import _covariance, contributions, error_correlation
from bayes_mrmc.estimators.proportions import Sensitivity, Specificity
from bayes_mrmc.models.power_scaling import SENSITIVE
from tests.support import assert_unbiased, assert_within_error, reference, study_file


def summary(study, **options):
    return analyze(study, model="summary", **options)


@cache
def table(name="crossed_continuous"):
    return pd.read_csv(study_file(name))


def figures(result):
    return (
        result.to_frame().query("method != 'ustat'")[["estimate", "sd", "low", "high"]].to_numpy()
    )


def test_every_way_of_giving_decisions_agrees():
    called = (table().score >= 0.5).astype(int)
    expected = summary(table(), endpoint="sensitivity", positive_from=0.5)
    observed = called[table().truth == 1].groupby(table().modality).mean()
    assert_allclose([each.posterior.mean for each in expected.modalities.values()], observed)
    low = read_study(table().assign(score=-table().score), low_is_positive=True)
    for study, options in (
        (table().assign(score=called), {}),
        (table().assign(Decision=called.map({0: "no", 1: "Yes"})), {}),
        (table().assign(score=called).query("truth == 1"), {}),
        (low, {"positive_from": -0.5}),
    ):
        assert_allclose(
            figures(summary(study, endpoint="sensitivity", **options)), figures(expected)
        )
    agreement = table().assign(score=called).query("truth == 1").drop(columns="truth")
    assert_allclose(figures(summary(agreement, endpoint="accuracy")), figures(expected))


def test_decisions_in_another_code_are_refused():
    with pytest.raises(InputError, match="'recall' must hold 1 or 0"):
        summary(table().assign(recall=1 + (table().score < 0)), endpoint="specificity")


def test_where_a_method_does_not_apply_the_output_says_so():
    result = analyze(table(), endpoint="partial-auc")
    said = " ".join(result.warnings)
    assert "U-statistic variance does not apply" in said
    assert "latent model does not apply" in said
    assert result.contrasts[0].ustat is None
    assert result.contrasts[0].latent is None
    assert result.modalities["A"].posterior.interval[1] < 0.2


def test_a_users_metric_gets_what_a_built_in_endpoint_gets():
    def auc(truth, score):
        return np.heaviside(score[truth, None] - score[~truth], 0.5).mean()

    own, built_in = (summary(table(), endpoint=each, margin=0.1) for each in (Metric(auc), "auc"))
    assert_allclose(figures(own)[1::2], figures(built_in)[1::2])
    # The posterior knows the bound of the built-in endpoint alone.
    assert_allclose(figures(own), figures(built_in), atol=0.015)


def test_margin_claims_turn_where_the_interval_meets_the_margin():
    plain = summary(table(), margin=0.5).contrasts[0]
    for method in ("posterior", "obuchowski_rockette", "ustat"):
        low, high = getattr(plain, method).interval
        assert low < 0 < -low < high
        under, over, wide = (
            summary(table(), margin=margin).contrasts[0].margin[method]
            for margin in (-low - 1e-9, -low + 1e-9, high + 1e-9)
        )
        assert [(c.non_inferior, c.equivalent) for c in (under, over, wide)] == [
            (False, False),
            (True, False),
            (True, True),
        ]
        assert_allclose(over.p_non_inferior or 1 - over.probability_non_inferior, 0.025, atol=1e-6)


def test_simultaneous_intervals_hold_together():
    result = summary(table("three_modalities"))
    run = reference("three_modalities")["mrmcaov"]["auc"]["jackknife"][
        "random_readers_random_cases"
    ]
    assert_allclose(result.findings.global_test.p, run["global_test"]["p"])
    means = result.summary.means
    inside = np.ones(len(means), bool)
    for contrast in result.contrasts:
        difference = result.summary.draws(*map("ABC".index, contrast.label[::4]))
        low, high = contrast.simultaneous.posterior
        inside &= (low < difference) & (difference < high)
    assert_within_error(inside.mean(), 0.95, np.sqrt(2 * 0.95 * 0.05 / len(means)))


def test_the_conclusion_on_several_modalities_allows_for_their_number():
    rows = table("three_modalities")
    rows = rows.assign(score=rows.score + 2 * rows.truth * (rows.modality == "B"))
    assert (
        "these are better: B than A, C than A, B than C." in summary(rows).document().conclusion[0]
    )


def test_joint_probability_has_the_known_special_cases():
    assert_allclose(joint_probability(0.9, 0.6, 0.0), 0.54, atol=1e-5)
    assert_allclose(
        joint_probability(0.5, 0.5, -0.5), 0.25 + np.arcsin(-0.5) / (2 * np.pi), atol=1e-5
    )


def test_readers_who_trade_specificity_for_sensitivity_make_both_claims_less_likely():
    shift = table().reader.str[1].astype(int).sub(3) * 0.8 * (table().modality == "B")
    study = read_study(table().assign(score=table().score + shift))
    parts = [
        contributions(measure(study, each(0.5)), 1, 0, 5) for each in (Sensitivity, Specificity)
    ]
    claim = summary(study, endpoint="sensitivity", positive_from=0.5, co_primary_margin=0.1)
    claim = claim.contrasts[0].co_primary
    assert claim.correlation == error_correlation(*parts) < 0
    assert claim.probability_both < claim.probability_primary * claim.probability_counterpart
    alone = summary(study, endpoint="specificity", positive_from=0.5, margin=0.1).contrasts[0]
    assert_allclose(
        claim.probability_counterpart, alone.margin["posterior"].probability_non_inferior
    )


def test_the_covariance_of_co_primary_estimates_is_that_seen_over_studies():
    random, rows = np.random.default_rng(0), read_study(table())
    estimates, covariances = [], []
    for _ in range(1000):
        leniency, case = random.normal(0, 0.5, (2, 5)), random.normal(size=len(rows.cases))
        score = 1.0 * rows.truth[rows.case] + leniency[rows.modality, rows.reader] + case[rows.case]
        study = replace(rows, score=score + random.normal(size=score.size))
        measured = [measure(study, each(0.5)) for each in (Sensitivity, Specificity)]
        estimates.append(
            [np.diff(each.estimate.reshape(2, 5).mean(axis=1))[0] for each in measured]
        )
        covariances.append(_covariance(*(contributions(each, 1, 0, 5) for each in measured)))
    assert np.corrcoef(np.transpose(estimates))[0, 1] < -0.5
    assert_unbiased(np.prod(estimates, axis=1) - covariances, 0.0)


def test_an_algorithm_gives_one_result_however_it_is_entered():
    readers = table().query("modality == 'A'")
    own = table().query("modality == 'B' and reader == 'r1'")
    own = own.assign(score=stats.norm.cdf(own.score), reader="AI", modality="AI")
    expected = analyze(pd.concat([readers, own]))
    for rows in [own.assign(modality="A")], [own.assign(reader=r) for r in readers.reader.unique()]:
        assert_allclose(
            figures(summary(pd.concat([readers, *rows]), standalone="AI")), figures(expected)
        )

    (contrast,) = expected.contrasts
    assert "standalone" in " ".join(expected.warnings)
    observed = expected.reader_frame().set_index("reader").estimate
    assert contrast.standalone.readers_beaten == (observed < observed["AI"]).sum()
    # Beating most readers is beating their mean.
    chance = contrast.posterior.probability_greater
    error = np.sqrt(chance * (1 - chance) / 40_000)
    assert_within_error(contrast.standalone.share_beaten.probability_greater, chance, error)

    with pytest.raises(InputError, match="its own threshold"):
        summary(expected.study, endpoint="sensitivity", positive_from=1)
    result = summary(expected.study, endpoint="sensitivity", positive_from={None: 1, "AI": 0.5})
    assert_allclose(
        result.modalities["AI"].posterior.mean, (own.query("truth == 1").score >= 0.5).mean()
    )


def test_a_cluster_column_is_used_by_default():
    copies = pd.concat(table().assign(cluster=table().case, case=table().case + c) for c in "abcd")
    plain, clustered, ignored = (
        summary(study).modalities["A"]
        for study in (table(), copies, read_study(copies, cluster_column=None))
    )
    assert_allclose(clustered.posterior.sd, plain.posterior.sd, rtol=0.03)
    assert ignored.posterior.sd < 0.9 * plain.posterior.sd
    assert clustered.ustat is None


def test_subgroups_are_fitted_alone_and_drawn_together():
    site = np.where(table().case.str[-1].astype(int) % 2, "east", "west")
    east, west = summary(table().assign(site=site), subgroup="site").findings.subgroups["B - A"]
    assert east.raw == summary(table()[site == "east"]).contrasts[0].posterior
    assert abs(east.pooled.mean - west.pooled.mean) < abs(east.raw.mean - west.raw.mean)
    assert east.pooled.sd < east.raw.sd


def test_subgroups_of_readers_and_of_positives_alone():
    rows = table().assign(
        rank=np.where(table().reader < "r3", "junior", "senior"),
        lesion=np.select(
            [table().truth == 0, table().case < "p016"], ["", "mass"], "calcification"
        ),
        mixed=np.arange(len(table())) % 3,
    )
    assert [g.readers for g in summary(rows, subgroup="rank").findings.subgroups["B - A"]] == [2, 3]
    assert [g.cases for g in summary(rows, subgroup="lesion").findings.subgroups["B - A"]] == [
        55,
        55,
    ]
    with pytest.raises(InputError, match="trait of each case or of each reader"):
        summary(rows, subgroup="mixed")


def test_a_prior_on_the_difference_follows_the_contrasts_direction():
    def borrowed(mean, reference):
        priors = SummaryPriors(difference=DifferencePrior(mean, 0.02))
        return summary(table(), summary_priors=priors, reference=reference).contrasts[0]

    forward, backward = borrowed(0.1, "A"), borrowed(-0.1, "B")
    assert_allclose(forward.posterior.mean, -backward.posterior.mean)
    assert forward.borrowing.without == summary(table()).contrasts[0].posterior
    assert abs(forward.posterior.mean - 0.1) < abs(forward.borrowing.without.mean - 0.1)


def test_the_sceptic_doubts_the_claim_that_is_made():
    def under(**options):
        found = summary(table(), prior_sensitivity=True, **options).findings.prior_sensitivity
        return found, {row.prior: row for row in found.results}

    for margin in None, 0.03:
        found, rows = under(margin=margin)
        assert found.sceptical.mean == found.null == -(margin or 0)
        assert_allclose(stats.norm.sf(margin or 0.05, 0, found.sceptical.sd), 0.05)
        priors = SummaryPriors(difference=found.sceptical)
        direct = summary(table(), summary_priors=priors, margin=margin).contrasts[0]
        # The two differ only in how the modalities' own means, which set the skew, are moved.
        assert_allclose(rows["sceptical"].interval, direct.posterior.interval, atol=1e-3)
        assert_allclose(rows["default"].interval, direct.borrowing.without.interval)
        assert np.diff(rows["diffuse"].interval) > np.diff(rows["default"].interval)


def test_a_verdict_that_rests_on_borrowing_is_said_to():
    priors = SummaryPriors(difference=DifferencePrior(0.1, 0.02, 1.0))
    result = summary(table(), summary_priors=priors, prior_sensitivity=True)
    assert "changes for B - A under the sceptical prior" in " ".join(result.document().conclusion)
    plain = summary(table(), prior_sensitivity=True)
    assert "excludes 0 is the same" in " ".join(plain.document().conclusion)
    weak, strong = (each.findings.prior_sensitivity.power_scaling for each in (plain, result))
    assert weak["summary"]["B - A"] < SENSITIVE < strong["summary"]["B - A"]


@pytest.mark.parametrize(("rows", "quantities"), [("modality < 'Z'", 3), ("modality == 'A'", 1)])
def test_prior_sensitivity_takes_any_number_of_modalities(rows, quantities):
    result = summary(table("three_modalities").query(rows), prior_sensitivity=True)
    assert len({row.quantity for row in result.findings.prior_sensitivity.results}) == quantities
    assert "Sensitivity to the priors" in result.to_text(details=True)


def test_a_perfect_modality_keeps_a_narrow_interval_beside_a_poor_one():
    widths = []
    for cases in 50, 500:
        rows = pd.MultiIndex.from_product(
            [["A", "B"], range(5), range(cases)], names=["modality", "reader", "case"]
        ).to_frame(index=False)
        found = (rows.case + 7 * rows.reader) % 50 < 30 + 4 * rows.reader
        rows = rows.assign(truth=1, score=1 * (found | (rows.modality == "B")))
        result = summary(rows, endpoint="sensitivity")
        assert result.contrasts[0].posterior.interval[0] > 0
        widths.append(1 - result.modalities["B"].posterior.interval[0])
        # No narrower than Wilson's for one reader, and within twice Clopper and Pearson's.
        assert 3.84 / (cases + 3.84) < widths[-1] < 2 * 3.69 / cases


def test_a_third_modality_does_not_lend_its_reader_variance():
    rows = table("three_modalities")
    erratic = rows.truth * (rows.modality == "C") * (rows.reader.str[1].astype(int) - 3)
    before, after = (
        {c.label: c.posterior.sd for c in summary(each).contrasts}
        for each in (rows, rows.assign(score=rows.score + erratic))
    )
    assert_allclose(after["B - A"], before["B - A"], rtol=0.02)
    assert after["C - A"] > 1.5 * before["C - A"]


def test_a_firm_prior_is_not_bent_by_a_margin():
    priors = SummaryPriors(difference=DifferencePrior(0.02, 0.002, 1.0))
    found = summary(table(), summary_priors=priors, margin=0.05).contrasts[0].posterior
    assert_allclose(np.diff(found.interval), 2 * 1.96 * 0.002, rtol=0.03)


def test_an_unnamed_reference_gets_both_directions():
    rows = table().assign(score=table().score + 2 * table().truth * (table().modality == "B"))
    result = summary(rows, margin=0.05)
    assert "Non-inferiority of A to B is not shown" in result.document().conclusion[0]
    assert "No reference was named" in " ".join(result.warnings)
    assert not summary(rows, margin=0.05, reference="A").warnings


def test_calls_are_not_taken_for_right_readings_when_truth_is_missing():
    rows = table().drop(columns="truth")
    for study, options in (rows, {"positive_from": 0.8}), (rows.assign(recall=1), {}):
        with pytest.raises(InputError, match="needs the truth"):
            summary(study, endpoint="accuracy", **options)


def test_a_threshold_on_another_scale_is_refused():
    with pytest.raises(InputError, match="every case the same call"):
        summary(table(), endpoint="sensitivity", positive_from=30)


def test_an_algorithm_serves_in_every_subgroup_of_readers():
    rows = table().query("modality == 'A' or reader == 'r1'")
    rows = rows.assign(rating=0, rank=np.where(rows.reader < "r3", "junior", "senior"))
    study = read_study(rows, score_column="score")
    result = summary(study, standalone="B", subgroup="rank")
    assert [group.readers for group in result.findings.subgroups["B - A"]] == [3, 4]
    assert list(result.findings.reader_sds) == ["total"]


def test_a_copied_algorithm_is_set_apart():
    own = table().query("modality == 'B' and reader == 'r1'")
    rows = pd.concat(
        [table().query("modality == 'A'"), *(own.assign(reader=r) for r in ("r1", "r2"))]
    )
    result = summary(rows)
    assert result.to_dict()["contrasts"] == summary(rows, standalone="B").to_dict()["contrasts"]
    assert "as an algorithm does" in " ".join(result.warnings)
