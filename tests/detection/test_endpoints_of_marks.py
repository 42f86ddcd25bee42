"""Endpoints of marks against counting every pair, and in each command."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from bayes_mrmc import InputError, agreement, analyze, interim, load_analysis, read_study, size
from bayes_mrmc.estimators.cells import measure
from bayes_mrmc.estimators.registry import make_endpoint
from tests.detection.tables import CASES, LESIONS, MARKS, counted, lesions_and_marks, one_table
from tests.support import study_file

AREAS = ["wafroc", "localised-auc", "auc"]
COUNTS = ["lesion-sensitivity", "location-corrected-sensitivity", "false-marks"]


@pytest.fixture(scope="module")
def example():
    return read_study(MARKS, truth_file=LESIONS)


@pytest.mark.parametrize(
    ("name", "least"), [*((each, None) for each in AREAS + COUNTS), *((each, 1) for each in COUNTS)]
)
def test_estimates_and_influence_values_are_those_of_counting(name, least):
    lesions, marks = lesions_and_marks()
    study = read_study(one_table(lesions, marks), missing_code="none")
    found = measure(study, make_endpoint(name, positive_from=least))
    cells = [each for _, each in marks.groupby(["modality", "reader"])]
    assert_allclose(found.estimate, [counted(name, lesions, x, least or -99) for x in cells])
    for stratum in found.strata:
        cases, influence = (stratum.by_cell(each)[-1] for each in (stratum.case, stratum.value))
        others = (lesions[lesions.case != case + 1] for case in cases)
        omitted = np.array([counted(name, each, cells[-1], least or -99) for each in others])
        assert_allclose(influence, (cases.size - 1) * (found.estimate[-1] - omitted), atol=1e-12)


def test_curves_enclose_the_area_and_end_at_the_last_mark():
    lesions, marks = lesions_and_marks()
    result = analyze(read_study(one_table(lesions, marks), missing_code="none"), model="summary")
    own = marks.query("reader == 2 and modality == 'B'")
    x, y = result.curves("wafroc").readers["B"]["2"]
    assert np.trapezoid(y, x) == pytest.approx(counted("wafroc", lesions, own))
    x, y = result.curves("wafroc").averages["B"]
    assert np.trapezoid(y, x) == pytest.approx(result.modalities["B"].obuchowski_rockette.estimate)
    levels = sorted(set(own.score), reverse=True)
    points = [[counted(n, lesions, own, at) for at in levels] for n in (COUNTS[2], COUNTS[0])]
    assert_allclose(result.curves("froc").readers["B"]["2"], np.pad(points, ((0, 0), (1, 0))))


@pytest.mark.parametrize("name", AREAS + COUNTS)
def test_missing_reads_are_filled_with_the_worst_and_the_best(name, example):
    """Reader 1 lacks a negative and a positive with two lesions, in the aided modality."""
    two = example.case[example.marks.lesions == 2][0]
    gone = (example.modality == 0) & (example.reader == 0) & np.isin(example.case, [0, two])
    result = analyze(example.subset(~gone), endpoint=name, model="summary")
    (effect,) = result.findings.missing_reads.effects
    whole = analyze(example, endpoint=name, model="summary").contrasts[0].posterior.mean
    ends = sorted([effect.worst_case.mean, effect.best_case.mean])
    assert ends[0] - 1e-12 <= whole <= ends[1] + 1e-12
    assert 0 < ends[1] - ends[0] <= 2 / 40 / 5 + 1e-12


def test_a_saved_analysis_keeps_its_marks(example, tmp_path):
    fresh = analyze(example, endpoint="lesion-sensitivity", positive_from=3, model="summary")
    fresh.save(tmp_path / "fit.nc")
    loaded = load_analysis(tmp_path / "fit.nc")
    assert (loaded.endpoint, loaded.to_json()) == (fresh.endpoint, fresh.to_json())
    assert loaded.curves("froc").to_frame().equals(fresh.curves("froc").to_frame())


def test_each_command_takes_the_wafroc_area_by_default(example):
    result = analyze(example, progress=False)
    assert (result.endpoint.name, result.latent) == ("wAFROC area", None)
    assert "WAFROC" not in result.to_text(details=True)
    assert interim(example, negatives=80, positives=80, draws=500).endpoint == "wAFROC area"
    sizing = size(example, readers=8, effect=0.08, draws=256)
    assert "wAFROC area" in sizing.to_text()
    assert "wrong place" in analyze(example, endpoint="auc", model="summary").warnings[-1]


def test_a_protocol_takes_endpoints_of_marks(example):
    own = [{"endpoint": "wafroc"}, {"endpoint": "false-marks", "positive_from": 3, "margin": 0.2}]
    found = analyze(MARKS, protocol={"truth_file": str(LESIONS), "endpoints": own})
    alone = analyze(example, endpoint="false-marks", positive_from=3, model="summary")
    assert found.endpoints[1].posterior.interval == pytest.approx(
        alone.contrasts[0].posterior.interval
    )
    assert found.endpoints[0].name == "wAFROC area"
    with pytest.raises(InputError, match="name the endpoint"):
        analyze(example, protocol={"endpoints": [{"margin": 0.05}]})


def test_subgroups_and_clusters_come_from_the_list_of_lesions():
    lesions, marks = lesions_and_marks()
    lesions = lesions.assign(site=lesions.case % 2, patient=(lesions.case - 1) % (CASES // 2))
    study = read_study(one_table(lesions, marks), missing_code="none")
    assert study.cluster.tolist() == [*range(CASES // 2)] * 2
    odd = analyze(study, subgroup="site", model="summary").findings.subgroups["B - A"][1]
    cells = marks.groupby(["modality", "reader"])
    values = [counted("wafroc", lesions.query("site == 1"), each) for _, each in cells]
    assert odd.raw.mean == pytest.approx(np.mean(values[3:]) - np.mean(values[:3]))


def test_what_makes_no_sense_is_refused(example):
    with pytest.raises(InputError, match="needs marks"):
        analyze(study_file("crossed_ratings"), endpoint="wafroc")
    with pytest.raises(InputError, match="latent model does not apply to the wAFROC"):
        analyze(example, model="latent")
    with pytest.raises(InputError, match="study has marks"):
        agreement(example)
    for name in "wafroc", "lesion-sensitivity":
        with pytest.raises(InputError, match="takes no sampling weights"):
            make_endpoint(name, weight_column="weight")
    with pytest.raises(InputError, match="applies only to"):
        make_endpoint("false-marks", decision_column="recall")
