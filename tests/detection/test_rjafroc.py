"""Values and tests against RJafroc's, on the example and on its real free-response studies.

Those studies may not be shipped. They need a clone of RJafroc in BAYES_MRMC_DATA, and `rdata`.
"""

import warnings

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from bayes_mrmc import analyze, read_study
from bayes_mrmc.estimators.cells import measure
from bayes_mrmc.estimators.registry import make_endpoint
from tests.detection.tables import LESIONS, MARKS, one_table
from tests.support import public_file, reference

ENDPOINTS = {"wAFROC": "wafroc", "HrAuc": "auc"}
ENDPOINTS |= {"MaxLLF": "lesion-sensitivity", "MaxNLFAllCases": "false-marks"}
WANTED = reference("free_response")


def of_rjafroc(name):
    if not (path := public_file(f"RJafroc/{name}")).exists():
        pytest.skip(f"needs the public file RJafroc/{name}")
    return path


def dataset(name):
    """Its arrays run over modality, reader, case and mark, with the negatives first."""
    path, rdata = of_rjafroc(f"data/{name}.RData"), pytest.importorskip("rdata")
    with warnings.catch_warnings(action="ignore"):
        data = rdata.read_rda(path)[name]
    ratings, weights = data["ratings"], data["lesions"]["weights"]
    negatives = ratings["NL"].shape[2] - len(weights)
    case, slot = np.nonzero(np.arange(weights.shape[1]) < data["lesions"]["perCase"][:, None])
    lesions = {"case": negatives + case, "lesion": slot + 1, "weight": weights[case, slot]}
    lesions = pd.concat(map(pd.DataFrame, ({"case": range(negatives), "lesion": 0}, lesions)))
    marks = []
    for kind, values in ratings.items():
        if np.ndim(values) == 4:
            modality, reader, case, slot = at = np.nonzero(np.isfinite(values))
            own = {"modality": modality, "reader": reader, "score": values[at]}
            own |= {
                "case": case + negatives * (kind != "NL"),
                "lesion": (slot + 1) * (kind == "LL"),
            }
            marks.append(pd.DataFrame(own))
    return one_table(lesions, pd.concat(marks))


def assert_as_rjafroc(study, name):
    for theirs, wanted in WANTED[name].items():
        found = analyze(study, endpoint=ENDPOINTS[theirs], model="summary").findings
        assert_allclose([each.estimate for each in found.per_reader], np.ravel(wanted["foms"]))
        if (test := found.global_test) is None:
            own = found.contrasts[0].obuchowski_rockette
            figures = own.estimate**2 / own.variance, own.df, own.p
        else:
            figures = test.F, test.df2, test.p
        assert_allclose(figures, [wanted[each] for each in ("F", "df2", "p")], 1e-8, 1e-15)


def test_the_example():
    assert_as_rjafroc(read_study(MARKS, truth_file=LESIONS), "example")


@pytest.mark.parametrize("name", [f"dataset0{each}" for each in "14567"])
def test_real_studies(name):
    assert_as_rjafroc(read_study(dataset(name)), name)


def test_the_older_workbook_is_dataset05():
    assert_as_rjafroc(read_study(of_rjafroc("inst/extdata/JT.xlsx")), "dataset05")


def test_the_newer_workbook_holds_two_modalities_of_dataset04():
    found = measure(read_study(of_rjafroc("inst/extdata/Froc.xlsx")), make_endpoint("wafroc"))
    assert_allclose(found.estimate, np.ravel(WANTED["dataset04"]["wAFROC"]["foms"][3:]))


def test_an_algorithm_against_readers_on_the_localised_auc():
    """The first reader is the algorithm, and a rating of 0 stands for no mark."""
    study, wanted = read_study(dataset("datasetCadLroc"), missing_code=0), WANTED["datasetCadLroc"]
    (values,) = wanted["ALROC"]["foms"]
    assert_allclose(measure(study, make_endpoint("localised-auc")).estimate, values)
    result = analyze(study, endpoint="localised-auc", standalone="0", model="summary")
    own = result.contrasts[0].obuchowski_rockette
    figures = abs(own.estimate) / own.variance**0.5, own.df, own.p
    assert_allclose(figures, [wanted["ALROC"][each] for each in ("t", "df", "p")])
