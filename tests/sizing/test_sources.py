"""Every kind of source and endpoint, and bad input."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from bayes_mrmc import (
    Auc,
    Costs,
    InputError,
    Metric,
    OrComponents,
    PartialAuc,
    Sizes,
    UStatComponents,
    analyze,
    read_study,
    size,
)
from bayes_mrmc.decisions.sizing.pilot import estimate_components
from bayes_mrmc.decisions.sizing.sizes import Sampling
from bayes_mrmc.decisions.sizing.strata import case_strata
from bayes_mrmc.estimators.case_covariance import delong
from bayes_mrmc.estimators.cells import measure
from bayes_mrmc.estimators.obuchowski_rockette import ObuchowskiRockette
from tests.support import reference, study_file

SEVEN = [0.001, 0.009, 0.001, 0.0004, 0.01, 0.024, 0.02]


def assert_reproduces_the_pilot(analysis, rel=1e-9, **sizes):
    """At the pilot's own size, the plug-in variance is that of its classical analysis."""
    result = size(analysis, **sizes, effect=0.02)
    variance = analysis.contrasts[0].obuchowski_rockette.variance
    error = result.findings.design.standard_error
    assert error.plug_in**2 == pytest.approx(variance, rel=rel)
    assert error.interval[0] < error.plug_in < error.interval[1]
    assert result.scenario.variability.draws.min() >= 0
    return result


@pytest.mark.parametrize(
    ("endpoint", "rel"),
    [
        ({}, 1e-9),
        ({"endpoint": "sensitivity", "positive_from": 3}, 1e-9),
        ({"endpoint": "specificity", "positive_from": 3}, 1e-9),
        ({"endpoint": "accuracy", "positive_from": 3}, 1e-9),
        # Here the jackknife's values do not sum to zero within a class.
        ({"endpoint": PartialAuc(0.6, 1)}, 0.01),
        ({"endpoint": "sensitivity-at-specificity"}, 0.05),
        ({"endpoint": Metric(lambda truth, score: score[truth].mean() / 5)}, 1e-9),
    ],
)
def test_any_endpoint_is_sized(fit, endpoint, rel):
    analysis = analyze(fit.study, model="summary", **endpoint)
    result = size(analysis, readers=6, cases=80, effect=0.02)
    variance = analysis.contrasts[0].obuchowski_rockette.variance
    if result.scenario.variability.point[0, 3] > 0:
        assert result.findings.design.standard_error.plug_in**2 == pytest.approx(variance, rel=rel)
    else:  # a negative reader variance was set to zero
        assert result.findings.design.standard_error.plug_in**2 > variance
    if (ustat := analysis.contrasts[0].ustat) is not None:
        assert result.findings.design.standard_error.ustat**2 == pytest.approx(ustat.variance)


def test_negatives_add_nothing_to_sensitivity(fit):
    options = {"endpoint": "sensitivity", "positive_from": 3, "readers": 8, "effect": 0.1}
    alone, mixed = (size(fit, **options, positives=90, negatives=count) for count in (0, 500))
    assert alone.assurance.value == mixed.assurance.value
    assert [gain.source for gain in mixed.findings.gains] == ["positives", "readers"]


def test_an_assumed_effect_on_decisions_brings_the_variance_that_it_must(fit):
    # The aid changes one decision in the pilot. A gain of 0.1 takes a tenth of them to change.
    unaided = fit.study.to_frame().query("modality == 'A'")
    aided = unaided.assign(modality="B")
    aided.loc[aided.query("truth == 1 and score < 3").index[0], "score"] = 5
    options = {"endpoint": "sensitivity", "positive_from": 3, "readers": 6, "positives": 50}
    scenario = size(pd.concat([unaided, aided]), **options, effect=0.1).scenario
    assert scenario.variability.point[0].sum() < 0.01
    assert scenario.variability.draws[:, 0].sum(axis=1).min() == pytest.approx(0.1 * 0.9)


def test_an_effect_with_no_room_is_pointed_out(fit):
    assert "no room for an effect of 0.3" in size(fit, readers=6, cases=80, effect=0.3).warnings[0]


def test_accuracy_needs_no_truth(fit):
    table = fit.study.to_frame()
    right = table.assign(score=((table["score"] >= 3) == table["truth"]) * 1).drop(columns="truth")
    design = {"endpoint": "accuracy", "readers": 8, "cases": 200, "effect": 0.05}
    expected = size(fit, **design, positive_from=3).assurance.value
    assert size(right, **design).assurance.value == pytest.approx(expected)
    with pytest.raises(InputError, match="as that of a positive"):
        size(right, **design, costs=Costs(negative=1))


def test_a_standalone_algorithm_has_no_reader_terms_and_no_reads(fit):
    study = fit.study.subset((fit.study.modality == 0) | (fit.study.reader == 0))
    analysis = analyze(study, model="summary", standalone="B")
    result = assert_reproduces_the_pilot(analysis, readers=6, cases=80)
    assert result.findings.design.reads == 6 * 80
    assert set(result.reading_plan().readings["modality"]) == {"A"}
    with pytest.raises(InputError, match="nothing is unpaired"):
        size(analysis, readers=6, unpaired="readers")


def test_copies_within_a_cluster_add_nothing(fit):
    table = fit.study.to_frame().assign(cluster=lambda rows: rows["case"])
    copies = pd.concat([table.assign(case=table["case"] + f"-{copy}") for copy in range(3)])
    analysis = analyze(copies, model="summary")
    result = assert_reproduces_the_pilot(analysis, rel=0.03, readers=6, cases=240)
    assert result.findings.design.clusters == 80
    single = size(fit, readers=6, cases=80, effect=0.02)
    assert result.assurance.value == pytest.approx(single.assurance.value, abs=0.005)
    assert len(result.reading_plan().key) == 80
    with pytest.raises(InputError, match="keeps its mix"):
        size(analysis, readers=6, positive_share=0.2)


def test_a_split_plot_pilot_reproduces_its_own_variance():
    # DeLong's, since the jackknife's small-sample bias depends on the size of a group.
    study = read_study(study_file("split_plot"))
    measured = measure(study, Auc())
    anova = ObuchowskiRockette.of(measured.cells, measured.estimate, delong(measured))
    components = estimate_components(measured, (1, 0), case_strata(measured, (1, 0)), plug_in=False)
    variance = (Sampling().variance_weights(Sizes(9, 60, 45, 3)) * components).sum()
    assert variance == pytest.approx(anova.difference(1, 0).variance, rel=1e-9)


@pytest.mark.parametrize("name", ["franken", "viper_screening_med"])
def test_pilots_that_trouble_other_tools(name):
    control = "SFM" if name.startswith("viper") else None
    result = size(study_file(name), readers=16, effect=0.05, reference=control)
    assert result.scenario.variability.draws.min() >= 0
    assert 50 < result.assurance.cases < 1000
    assert 0.8 <= result.assurance.value < 0.81


def test_readers_who_never_err_leave_a_wide_posterior(fit):
    perfect = replace(fit.study, score=fit.study.truth[fit.study.case] * 1.0)
    result = size(perfect, readers=6, cases=80, effect=0, margin=0.02)
    low, high = result.findings.design.standard_error.interval
    assert 0 < 2 * low < high
    assert result.to_dict()["plug_in"]["value"] is None
    assert "is a guess" in result.warnings[0]


def test_a_negative_effect_turns_the_claim_round_but_not_with_a_margin(fit):
    design = {"readers": 8, "cases": 200}
    forward = size(fit, **design)
    backward = size(fit, **design, reference="B")
    assert backward.assurance.value == pytest.approx(forward.assurance.value, abs=0.005)
    assert backward.to_dict()["claim"]["text"] == forward.to_dict()["claim"]["text"]
    at_the_margin = size(fit, **design, effect=-0.05, margin=0.05)
    assert at_the_margin.assurance.value == pytest.approx(0.025, abs=0.012)


def test_published_components_with_their_studys_size_act_as_that_pilot(fit):
    components = reference("crossed_ratings")["rjafroc"]["or_jackknife"]["variance_components"]
    known = OrComponents(**components, negatives=45, positives=35, reference_level=0.8)
    design = {"readers": 12, "cases": 300, "effect": 0.07}
    pilot, certain, stated, vague = (
        size(source, **design)
        for source in (fit, known, replace(known, readers=6), replace(known, relative_sd=0.5))
    )
    assert certain.plug_in.value == pytest.approx(pilot.plug_in.value)
    assert stated.assurance.value == pytest.approx(pilot.assurance.value, abs=0.03)
    assert np.ptp(certain.findings.design.power.interval) == 0
    assert "taken as known" in certain.warnings[0]
    reader = vague.scenario.variability.draws[:, 0, 3]
    assert reader.std() / reader.mean() == pytest.approx(0.5, abs=0.01)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "Give `readers`"),
        ({"readers": 1}, "at least 2 readers"),
        ({"readers": 2.5}, "whole number"),
        ({"readers": 10**6}, "whole number from 1 to 1,000"),
        ({"readers": 4, "groups": 5}, "one for each group"),
        ({"readers": 5, "unpaired": "readers"}, "even number"),
        ({"readers": 6, "unpaired": "modalities"}, "unpaired must be"),
        ({"readers": 6, "cases": 100, "positives": 30}, "neither `cases`"),
        ({"readers": 6, "cases": 3}, "at least 2 cases"),
        ({"readers": 6, "positive_share": 1}, "share of positives"),
        ({"readers": 6, "target": 80}, "between 0 and 1"),
        ({"readers": 6, "effect": 5}, "endpoint's units"),
        ({"readers": 6, "effect": float("nan")}, "endpoint's units"),
        ({"readers": 6, "margin": -0.05}, "positive number"),
        ({"readers": 6, "equivalence": True}, "needs a margin"),
        ({"readers": 6, "precision": 2}, "quantitative scores"),
        ({"readers": 6, "max_reads": 4}, "leave no design"),
        ({"readers": 6, "cases": 500, "max_reads": 100}, "beyond"),
        ({"readers": 6, "fixed": "readers", "rule": "posterior"}, "always takes"),
        ({"readers": 6, "fixed": "readers", "confirm": 1000}, "does not go with"),
        ({"readers": 6, "test": "C"}, "`test` must be"),
        ({"readers": 6, "compare": [Sizes(6, 0, 40)]}, "at least 2 cases"),
        ({"costs": Costs(read=1), "max_readers": 2}, "at least 3"),
    ],
)
def test_bad_requests_are_refused(fit, options, message):
    with pytest.raises(InputError, match=message):
        size(fit, **options)


@pytest.mark.parametrize(
    ("source", "options", "message"),
    [
        ("HH-1.5", {"effect": None}, "give `effect`"),
        ("HH-1.5", {"effect": 0.2}, "only, not 0.2"),
        ({"aided": {}}, {"effect": 0.2}, "only, not 0.2"),
        ("HH-1.5", {"model": "latent"}, "needs a pilot"),
        (study_file("three_modalities"), {}, "`test` and `reference`"),
        (UStatComponents(difference=SEVEN[:6]), {}, "seven components"),
        (UStatComponents(difference=SEVEN), {"unpaired": "cases"}, "each modality's"),
        (UStatComponents(difference=SEVEN, readers=5), {}, "`negatives`"),
        (
            {"ustat": {"difference": SEVEN}},
            {"endpoint": "accuracy", "positive_from": 3},
            "no scores",
        ),
        ({"ustat": {"diference": SEVEN}}, {}, "Unknown key"),
        ({"obuchowski_rockette": {"cov1": 0.1}}, {}, "lack var_modality_reader"),
    ],
)
def test_bad_sources_are_refused(source, options, message):
    with pytest.raises(InputError, match=message):
        size(source, **{"readers": 6, "effect": 0.05} | options)
