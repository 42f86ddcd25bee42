"""Sizing against a performance goal, and for a mean on which lower is better."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from bayes_mrmc import (
    InputError,
    Mean,
    OrComponents,
    Paper,
    analyze,
    interim,
    operating,
    read_study,
    size,
)
from bayes_mrmc.decisions.claims import Claim
from bayes_mrmc.decisions.procedure import Procedure
from tests.analyze.test_means_and_goals import TIME, timed
from tests.support import assert_within_error, study_file

QUICK = {"draws": 256, "progress": False}


@pytest.mark.parametrize("lower", [False, True])
def test_at_the_pilots_own_size_power_against_a_goal_is_its_noncentral_t(lower):
    table = timed(("only",))
    endpoint = Mean("seconds", lower)
    pilot = analyze(table, endpoint=endpoint).modalities["only"].obuchowski_rockette
    goal = pilot.estimate + (20 if lower else -20)
    result = size(table, endpoint=endpoint, goal=goal, readers=5, cases=40, **QUICK)
    design = result.findings.design
    assert design.standard_error.plug_in == pytest.approx(pilot.variance**0.5)
    power = stats.nct.sf(stats.t.isf(0.025, pilot.df), pilot.df, 20 / pilot.variance**0.5)
    assert (design.plug_in_power, design.reads) == (pytest.approx(power), 200)
    assert set(result.reading_plan().readings.modality) == {"only"}
    assert result.to_dict()["reference"] is None


def test_a_goal_near_a_bound_gets_the_cases_that_its_analysis_needs():
    pilot = pd.DataFrame({"reader": np.arange(64) % 4, "case": range(64), "score": 1})
    pilot.loc[:1, "score"] = 0
    options = {"endpoint": "accuracy", "goal": 0.85}
    planned = size(pilot, **options, readers=8, effect=62 / 64 - 0.85, **QUICK)
    cases = planned.assurance.cases
    # Readers who all miss the same cases count as one, so the binomial gives the exact power.
    most_wrong = int(stats.binom.ppf(0.8, cases, 2 / 64))
    assert stats.binom.cdf(most_wrong, cases, 0.15) < 0.025
    reader, case = np.indices((8, cases)).reshape(2, -1)
    study = pd.DataFrame({"reader": reader, "case": case, "score": 1 * (case >= most_wrong)})
    (own,) = analyze(study, **options, model="summary").modalities.values()
    assert own.goal.met
    classical = size(pilot, **options, readers=8, rule="classical", **QUICK)
    assert any("meets a goal too often" in each for each in classical.warnings)


def test_a_goal_takes_one_modality_of_a_pilot():
    study = read_study(study_file("crossed_continuous"))
    counts, label = study.counts(), study.modalities[0]
    sizes = {name: counts[name] for name in ("readers", "negatives", "positives")}
    result = size(study, goal=0.7, test=label, fixed="readers", **sizes, **QUICK)
    own = analyze(study, model="summary", fixed="readers").modalities[label]
    assert result.findings.design.standard_error.plug_in**2 == pytest.approx(
        own.obuchowski_rockette.variance
    )
    assert result.scenario.effect_draws.mean() == pytest.approx(own.posterior.mean - 0.7, abs=1e-3)


@pytest.mark.parametrize(
    "claim", [{"effect": -8.0}, {"effect": 1.0, "margin": 9.0}, {"effect": 8.0}]
)
def test_a_time_that_should_fall_is_sized_as_its_negative_would_be(claim):
    table, options = timed(), {"readers": 6, "cases": 60, **QUICK}
    falling = size(table, endpoint=TIME, **claim, **options)
    mirrored = claim | {"effect": -claim["effect"]}
    rising = size(
        table.assign(seconds=-table.seconds), endpoint=Mean("seconds"), **mirrored, **options
    )
    assert 0.1 < falling.assurance.value < 0.9
    assert falling.assurance.value == pytest.approx(rising.assurance.value)
    assert falling.claim_text == rising.claim_text


@pytest.mark.slow
def test_power_against_a_goal_is_that_of_simulated_studies():
    sizes = {"readers": 6, "negatives": 30, "positives": 30}
    found = operating("HH-1.5", 2000, goal=0.75, effects=0.1, **sizes, progress=False)
    null, gain = found.plans[0].outcomes
    assert (null.effect, null.claim_is_true, gain.claim_is_true) == (0, False, True)
    assert null.success.value < 0.025 + 4 * null.success.error
    planned = size("HH-1.5", goal=0.75, effect=0.1, rule="posterior", **sizes, **QUICK)
    # Sizing is calibrated on 20,000 studies of its own.
    error = gain.success.error * np.sqrt(1 + 2000 / 20_000)
    assert_within_error(planned.assurance.value, gain.success.value, error)


def test_a_time_is_sized_for_the_skewed_posterior_that_will_judge_its_goal():
    random, endpoint = np.random.default_rng(0), Mean(lower_is_better=True)

    def drawn(study, readers, cases):
        """Each reader and case stands at a quantile in a pilot, and is drawn in a small study."""
        parts = [stats.norm.ppf((np.arange(n) + 0.5) / n) for n in (readers, cases)]
        parts = parts if readers > 10 else [random.normal(size=n) for n in (readers, cases)]
        log = parts[0][:, None] + parts[1] + random.normal(size=(readers, cases))
        return study.noting(score=np.exp(0.3 * log).ravel())

    pilot, study = (read_study(timed(("only",), *sizes)) for sizes in ((100, 100), (10, 60)))
    goal = np.exp(3 * 0.3**2 / 2) + 0.38
    procedure, claims = Procedure(endpoint, ((0, None),), Claim(goal=goal)), []
    for _ in range(300):
        (posterior,) = procedure(procedure.measure(drawn(study, 10, 60)), ["posterior"]).posterior
        claims.append(posterior.cdf(goal) > 0.975)
    options = {"goal": goal, "effect": -0.38, "readers": 10, "cases": 60, "rule": "posterior"}
    planned = size(drawn(pilot, 100, 100), endpoint=endpoint, **options, **QUICK)
    assert_within_error(planned.assurance.value, np.mean(claims), stats.sem(claims))


def test_every_report_hashes_the_column_that_is_measured():
    table = timed()
    whole = analyze(table, endpoint=TIME, model="summary").to_dict()["data_sha256"]
    look = interim(table, endpoint=TIME, negatives=30, positives=30, draws=500)
    for result in look, size(table, endpoint=TIME, readers=5, cases=60, **QUICK):
        assert whole in result.to_text(details=True)


def test_a_papers_value_is_uncertain_against_a_goal_too():
    sizes = {"readers": 10, "negatives": 60, "positives": 60}
    paper = Paper(reference=0.8, test=0.85, interval=(0.01, 0.09), **sizes)
    result = size(paper, goal=0.8, **sizes, **QUICK)
    effects, variances = result.scenario.effect_draws, result.scenario.variance(paper.sizes)
    standardised = (effects - 0.05) / variances**0.5
    assert (standardised.mean(), standardised.std()) == pytest.approx((0, 1), abs=0.03)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"margin": 0.05}, "Give one of them"),
        ({"effect": 0.85}, "would put the AUC at 1.65"),
        ({"unpaired": "cases"}, "nothing is unpaired"),
        ({"test": "other"}, "Name the modality"),
    ],
)
def test_bad_input_is_explained(options, message):
    with pytest.raises(InputError, match=message):
        size(study_file("crossed_continuous"), goal=0.8, readers=6, **options, **QUICK)


def test_published_components_give_one_arm_their_mean_variance():
    parts = {"var_reader": 0.0015, "var_modality_reader": 0.0002, "var_error": 0.0008}
    given = OrComponents(
        negatives=60, positives=40, cov1=0.00035, cov2=0.00034, cov3=0.00024, **parts
    )
    found = size(given, goal=0.8, effect=0.08, readers=5, cases=100, **QUICK).findings.design
    variance = sum(parts.values()) / 5 + 4 / 5 * 0.00034
    assert found.standard_error.plug_in**2 == pytest.approx(variance)
