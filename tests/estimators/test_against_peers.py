"""The classical results against iMRMC 2.1.2 (R), 4.0.3 (Java) and MRMCaov 0.3.0."""

from dataclasses import asdict
from functools import cache

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from bayes_mrmc.estimators import case_covariance
from bayes_mrmc.estimators.cells import measure
from bayes_mrmc.estimators.curve_endpoints import PartialAuc, SensitivityAtSpecificity
from bayes_mrmc.estimators.endpoints import Auc
from bayes_mrmc.estimators.inference import infer
from bayes_mrmc.estimators.obuchowski_rockette import ObuchowskiRockette
from bayes_mrmc.estimators.proportions import Sensitivity, Specificity
from bayes_mrmc.estimators.ustat import COMPONENTS, u_statistics
from bayes_mrmc.study import read_study
from tests.support import STUDIES_WITH_TRUTH, reference, study_file

STUDIES = [name for name in STUDIES_WITH_TRUTH if name != "nestmrmc_demo"]


def close(ours, theirs):
    assert_allclose(ours, theirs, rtol=1e-9, atol=1e-14)


@cache
def analysed(name, without=()):
    """The peers ignore clusters, so only the five plain columns are read."""
    table = pd.read_csv(study_file(name), dtype={"reader": str})
    table = table.loc[~table.reader.isin(without), ["reader", "case", "modality", "score", "truth"]]
    study = read_study(table)
    return study, measure(study, Auc()), u_statistics(study, Auc())


def indices(study, difference):
    return [study.modalities.index(label) for label in difference.split(" - ")]


@pytest.mark.parametrize("kind", ["unbiased", "mle"])
@pytest.mark.parametrize("name", STUDIES)
def test_u_statistic_of_each_modality(name, kind):
    study, _, ustat = analysed(name)
    for label, expected in reference(name)["imrmc"]["modalities"].items():
        index = study.modalities.index(label)
        ours, parts = (
            ustat.result(index, None, kind == "mle"),
            ustat.covariance(index, index, kind == "mle"),
        )
        close(ours.estimate, expected["auc"])
        close(ours.variance, expected[kind]["variance"])
        close(ours.df, expected[kind]["df_bdg"] or np.nan)
        close(parts.moments, expected[kind]["moments"])
        close(parts.moment_weights, expected["moment_coefficients"])
        close(
            ustat.components(index, None, kind == "mle"),
            [expected[kind]["bck"][each] for each in COMPONENTS],
        )
        close(parts.component_weights, [expected["bck_coefficients"][c] for c in COMPONENTS])


@pytest.mark.parametrize("kind", ["unbiased", "mle"])
@pytest.mark.parametrize("name", STUDIES)
def test_u_statistic_of_each_difference(name, kind):
    study, _, ustat = analysed(name)
    peers = reference(name)
    for key, expected in peers["imrmc"]["differences"].items():
        pair = indices(study, key)
        ours, cross = ustat.result(*pair, kind == "mle"), ustat.covariance(*pair, kind == "mle")
        close(ours.estimate, expected["difference"])
        close(ours.variance, expected[kind]["variance"])
        close(cross.components, [expected[kind]["cross_bck"][each] for each in COMPONENTS])
        # Only the Java program sums the two modalities' terms where they are unpaired.
        peer = peers["imrmc_java"]["differences"][key] if 0 in cross.component_weights else expected
        close(ours.df, peer[kind]["df_bdg"] or np.nan)


@pytest.mark.parametrize("name", STUDIES)
def test_each_readers_auc_and_variance(name):
    study, measurements, ustat = analysed(name)
    expected = reference(name)["imrmc"]["modalities"]
    cells = zip(measurements.cells.modality, measurements.cells.reader, strict=True)
    rows = [expected[study.modalities[m]]["per_reader"][study.readers[r]] for m, r in cells]
    close(measurements.estimate, [row["auc"] for row in rows])
    close(np.diag(ustat.cell_covariance()), [row["variance"] for row in rows])


def mrmcaov_runs():
    for name in STUDIES:
        blocks = reference(name)["mrmcaov"]
        runs = blocks["auc_without_Low1_Low6" if name == "cardio_ct" else "auc"]
        yield pytest.param(
            name, "jackknife", "fixed_cases", runs["fixed_cases"], id=f"{name}-cases"
        )
        for method in ("jackknife", "delong", "unbiased"):
            for effects, run in runs.get(method, {}).items():
                if "error" not in run:
                    yield pytest.param(name, method, effects, run, id=f"{name}-{method}-{effects}")


@pytest.mark.parametrize(("name", "method", "effects", "expected"), list(mrmcaov_runs()))
def test_obuchowski_rockette(name, method, effects, expected):
    study, measurements, ustat = analysed(name, ("Low1", "Low6"))
    covariance = (
        ustat.cell_covariance()
        if method == "unbiased"
        else getattr(case_covariance, method)(measurements)
    )
    ours = ObuchowskiRockette.of(
        measurements.cells,
        measurements.estimate,
        covariance,
        {"fixed_readers": "readers", "fixed_cases": "cases"}.get(effects),
    )
    for label, row in expected.get("modalities", {}).items():
        answer = infer(ours.single(study.modalities.index(label)), limits=(0, 1))
        close([answer.estimate, answer.variance], [row["estimate"], row["se"] ** 2])
        close([answer.df, *answer.interval], [row.get("df", np.inf), *row["ci"]])
    components = asdict(ours.components(range(len(study.modalities))))
    for key, value in expected.get("variance_components", {}).items():
        close(components[key], np.nan if value is None else value)
    if "do_not_match" in expected:
        return
    for key, row in expected["differences"].items():
        answer = infer(ours.difference(*indices(study, key), pooled=True))
        close([answer.estimate, answer.variance], [row["estimate"], row["se"] ** 2])
        close(
            [answer.df, answer.p, *answer.interval], [row.get("df", np.inf), row["p"], *row["ci"]]
        )
    close(ours.global_test().p, expected["global_test"]["p"])


@pytest.mark.parametrize("name", ["unpaired_readers", "three_modalities", "vandyke"])
def test_unbiased_obuchowski_rockette_is_imrmcs_variance(name):
    """Also where MRMCaov has a wrong multiplier, and pair by pair where it pools."""
    study, measurements, ustat = analysed(name)
    ours = ObuchowskiRockette.of(measurements.cells, measurements.estimate, ustat.cell_covariance())
    for key, expected in reference(name)["imrmc"]["differences"].items():
        close(ours.difference(*indices(study, key)).variance, expected["unbiased"]["variance"])


@pytest.mark.parametrize(("key", "column"), [("by_roi", "cluster"), ("by_slide", "slide")])
def test_clustered_obuchowski_rockette(key, column):
    table = pd.read_csv(study_file("mitotic_classify"))
    study = read_study(table, cluster_column=column)
    measurements = measure(study, Auc())
    covariance = case_covariance.delong(measurements)
    ours = ObuchowskiRockette.of(measurements.cells, measurements.estimate, covariance)
    for pair, expected in reference("mitotic_classify")["clustered_or"][key].items():
        answer = infer(ours.difference(*indices(study, pair)))
        close([answer.estimate, answer.variance], [expected["difference"], expected["se"] ** 2])
        close([answer.df, answer.p], [expected["df2"], expected["p"]])


@pytest.mark.parametrize(
    ("key", "endpoint"),
    [
        ("sensitivity_score_ge_3", Sensitivity(3)),
        ("specificity_score_lt_3", Specificity(3)),
        ("partial_auc_specificity_0.8_to_1", PartialAuc(0.8, 1)),
        ("sensitivity_at_specificity_0.9", SensitivityAtSpecificity(0.9)),
    ],
)
def test_other_endpoints(key, endpoint):
    expected = reference("vandyke")["mrmcaov"][key]["jackknife"]["random_readers_random_cases"]
    measurements = measure(analysed("vandyke")[0], endpoint)
    covariance = case_covariance.jackknife(measurements)
    close(covariance, expected["covariance_matrix"]["values"])
    ours = ObuchowskiRockette.of(measurements.cells, measurements.estimate, covariance)
    row = expected["differences"]["1 - 2"]
    close(ours.difference(0, 1), [row["estimate"], row["se"] ** 2, row["df"]])


def test_partial_auc_over_sensitivity_where_mrmcaov_keeps_to_the_curve():
    """MRMCaov cuts the corner at which a curve reaches a sensitivity of 1 before its end."""
    study, whole, _ = analysed("vandyke")
    run = reference("vandyke")["mrmcaov"]["partial_auc_sensitivity_0.8_to_1"]["jackknife"]
    rows = run["random_readers_random_cases"]["per_reader"].values()
    theirs = np.array([value for row in rows for value in row.values()])
    ours = measure(study, PartialAuc(0.8, 1, over="sensitivity")).estimate
    positives = study.to_frame().query("truth == 1").groupby(["modality", "reader"]).score
    negatives = study.to_frame().query("truth == 0").groupby(["modality", "reader"]).score
    has_corner = (positives.min() > negatives.min()).to_numpy()
    assert has_corner.sum() == 3
    close(ours[~has_corner], theirs[~has_corner])
    # A part of the curve cannot lack more area than all of it does.
    assert np.all(0.2 - ours <= 1 - whole.estimate + 1e-12)
    assert np.any(0.2 - theirs > 1 - whole.estimate + 0.01)


@pytest.mark.parametrize("endpoint", [Sensitivity(), Specificity()], ids=lambda each: each.name)
@pytest.mark.parametrize("name", [name for name in STUDIES if name.startswith("viper")])
def test_recall_decisions(name, endpoint):
    study = read_study(study_file(name))
    ustat, expected = u_statistics(study, endpoint), reference(name)["imrmc_recall"][endpoint.name]
    rows = [*expected["modalities"].values(), expected["differences"]["FFDM - SFM"]]
    for ours, row in zip(
        [ustat.result(0, None), ustat.result(1, None), ustat.result(0, 1)], rows, strict=True
    ):
        estimate, unbiased = row.get("estimate", row.get("difference")), row["unbiased"]
        close(ours[:3], [estimate, unbiased["variance"], unbiased["df_bdg"] or np.nan])
