"""Plug-in figures against RJafroc and iMRMC, and design weights against brute-force counts."""

import numpy as np
import pytest

from bayes_mrmc import Auc, OrComponents, Sizes, UStatComponents, analyze, size
from bayes_mrmc.decisions.procedure import Procedure
from bayes_mrmc.decisions.sizing.configured import from_simulator
from bayes_mrmc.decisions.sizing.plug_in import plug_in_power, plug_in_variance
from bayes_mrmc.decisions.sizing.power import make_problem
from bayes_mrmc.decisions.sizing.sizes import SOURCES, Sampling, with_cases
from bayes_mrmc.simulation import design_weights, make_design, make_roe_metz
from bayes_mrmc.tasks.size.findings import solve_by_plug_in
from tests.support import reference, study_file

RJAFROC = reference("vandyke")["rjafroc"]
FIXED = {"random_readers_random_cases": None, "fixed_readers": "readers", "fixed_cases": "cases"}


@pytest.fixture(scope="module")
def vandyke():
    return analyze(study_file("vandyke"), model="summary")


@pytest.fixture(scope="module", params=["components", "pilot"])
def sized(request):
    components = RJAFROC["or_jackknife"]["variance_components"]
    source = OrComponents(**components, negatives=69, positives=45)
    if request.param == "pilot":
        source = request.getfixturevalue("vandyke")
    return size(source, readers=5, cases=114, effect=0.05)


def problem_for(sized, row):
    procedure = Procedure(fixed=FIXED[row["analysis"]])
    return make_problem(sized.scenario.variability, procedure, effect=row["effect_size"])


def test_plug_in_power_is_rjafrocs(sized):
    for row in RJAFROC["power"]:
        sizes = with_cases(Sizes(row["n_readers"], 0, 0), row["n_cases"], 45 / 114, whole=False)
        problem = problem_for(sized, row)
        assert plug_in_power(problem, sizes) == pytest.approx(row["power"], abs=1e-8)
        assert plug_in_variance(problem, sizes)[1] == pytest.approx(row["df2"] or np.inf)


def test_plug_in_case_counts_are_rjafrocs(sized):
    for row in RJAFROC["cases_needed"]:
        request = sized.request.for_cases(Sizes(row["n_readers"], 0, 0), 45 / 114)
        (found,) = solve_by_plug_in(problem_for(sized, row), request)
        assert found.sizes.cases == row["n_cases_needed"]


def test_van_dyke_needs_163_cases_by_plug_in_and_more_by_assurance(vandyke):
    observed = size(vandyke, readers=10).to_dict()
    assert observed["plug_in"]["cases"] == 163
    assert observed["plug_in"]["value"] == pytest.approx(0.8015624944955362)
    fixed = size(vandyke, readers=10, effect=0.05).to_dict()
    assert fixed["plug_in"]["cases"] == 119 < fixed["assurance"]["cases"]
    assert fixed["assurance"]["cases"] < observed["assurance"]["cases"]


@pytest.mark.parametrize("name", ["vandyke", "viper_screening_med", "crossed_ratings"])
def test_u_statistic_variances_are_imrmcs(name):
    control = "SFM" if name.startswith("viper") else None
    rows = [row for row in reference(name)["imrmc_java_sizing"] if row["moments"] == "unbiased"]
    assert rows
    designs = [
        Sizes(
            *(row[key] for key in ("n_readers", "n_negative", "n_positive", "split_plot_groups")),
            tuple(each for each in SOURCES if not row[f"paired_{each}"]),
        )
        for row in rows
    ]
    options = {"effect": 0.05, "reference": control, "compare": designs}
    result = size(study_file(name), readers=8, cases=200, **options)
    for row, design in zip(rows, result.findings.comparison, strict=True):
        assert design.standard_error.ustat**2 == pytest.approx(row["variance"], rel=1e-9)


def test_published_u_statistic_components_give_imrmcs_standard_error():
    imrmc = reference("vandyke")["imrmc"]
    own = [imrmc["modalities"][label]["unbiased"]["bck"] for label in "21"]
    cross = imrmc["differences"]["1 - 2"]["unbiased"]["cross_bck"]
    difference = {key: own[0][key] + own[1][key] - 2 * cross[key] for key in cross}
    given = UStatComponents(difference=difference, test=own[0], reference=own[1])
    result = size(given, readers=12, negatives=120, positives=120, unpaired="readers", effect=0.05)
    assert result.findings.design.standard_error.ustat**2 == pytest.approx(0.0007226604923111224)


@pytest.mark.parametrize(
    "sizes",
    [
        Sizes(6, 24, 12, 3),
        Sizes(7, 24, 12, 3),
        Sizes(12, 24, 12, 2, ("readers",)),
        Sizes(6, 24, 12, 2, ("negatives",)),
        Sizes(8, 24, 12, 1, SOURCES),
    ],
)
def test_weights_are_those_counted_from_the_reading_mask(sizes):
    paired = {f"paired_{name}": name not in sizes.unpaired for name in SOURCES}
    design = make_design(sizes.readers, sizes.negatives, sizes.positives, sizes.groups, **paired)
    (own, cross), _ = design_weights(design, pooled=False)
    expected = [(own + cross) / 2, (own - cross) / 2]
    np.testing.assert_allclose(Sampling().variance_weights(sizes), expected, atol=1e-12)
    assert Sampling().reads(sizes) == design.readings


def test_efficiencies_are_those_of_obuchowski_gallas_and_hillis():
    variances = {"reader": 0.011, "modality_reader": 0.03, "case": 0.1, "modality_case": 0.1}
    model = make_roe_metz(1.53, **variances, reader_case=0.2, modality_reader_case=0.2)
    others = [
        Sizes(9, 60, 60, 3),
        Sizes(12, 60, 60, 4),
        Sizes(6, 30, 30),
        Sizes(6, 60, 60),
        Sizes(12, 60, 60, 1, ("readers",)),
    ]
    result = size(model, readers=6, negatives=60, positives=60, groups=2, effect=0, compare=others)
    table = result.to_frame()
    np.testing.assert_allclose(table["efficiency"], [1, 1.2, 1.33, 0.83, 1.16, 0.90], atol=0.006)
    assert table["reads"].tolist() == [720, 720, 720, 720, 1440, 1440]
    assert table["cautions"].map(len).tolist() == [0, 0, 2, 0, 0, 0]
    exact = from_simulator(model, Auc()).point
    parts = table.filter(like="variance_").sum(axis=1)
    assert parts[4] == pytest.approx((Sampling().variance_weights(others[3]) * exact).sum())
