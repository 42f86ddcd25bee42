"""A cross-over, where the U-statistic variance estimate can collapse."""

import jax
import numpy as np
import pytest

from bayes_mrmc import analyze
from bayes_mrmc.decisions.trial import METHODS, Scenario, Trial
from bayes_mrmc.simulation import Design, make_roe_metz, run_studies, simulate_table
from tests.support import assert_rate_at_most, study_file

MODALITY, READER, CASE = np.ogrid[:2, :12, :48]
CROSS_OVER = Design((MODALITY + READER + CASE) % 2 == 0, CASE.ravel() >= 24)
# The estimate collapses where cases differ much, but alike in both modalities.
NULL = make_roe_metz(
    1.5,
    reader=0.03,
    case=0.6,
    reader_case=0.1,
    modality_reader=0.005,
    modality_case=0.02,
    modality_reader_case=0.28,
)


@pytest.fixture(scope="module")
def verdicts():
    run = run_studies(Trial(CROSS_OVER), Scenario(NULL), 6000, seed=0, keep=True)
    return jax.tree.map(np.ravel, run.per_study)


@pytest.mark.parametrize("method", METHODS)
def test_few_null_studies_are_significant(verdicts, method):
    """With an interval from every positive estimate, the U-statistic rejects in about 9%."""
    assert_rate_at_most(verdicts[method].rejects, 0.05)


def test_few_null_studies_are_significant_by_any_method(verdicts):
    assert_rate_at_most(np.any([each.rejects for each in verdicts.values()], axis=0), 0.065)


def test_few_are_significant_where_readers_gain_alike_and_cases_do_not():
    """Without the floor on its variance, Obuchowski-Rockette rejects 6% of these."""
    model = NULL._replace(
        modality_reader=0 * NULL.modality_reader, modality_case=5 * NULL.modality_case
    )
    found = run_studies(Trial(CROSS_OVER), Scenario(model), 6000, seed=0, keep=True).per_study
    assert_rate_at_most(np.any([each.rejects for each in found.values()], axis=0), 0.05)


def test_analyze_withholds_the_intervals_that_the_engine_does(verdicts):
    ustat = verdicts["ustat"]
    collapsed = ustat.no_interval & (ustat.variance > 0)
    for study in (*np.flatnonzero(collapsed)[:3], *np.flatnonzero(~ustat.no_interval)[:3]):
        table = simulate_table(NULL, CROSS_OVER, 0, int(study))
        result = analyze(table, model="summary", fixed="readers" if study % 2 else None)
        content, row = result.to_dict(), result.to_frame().query("method == 'ustat'").iloc[0]
        block = content["contrasts"][0]["ustat"]
        assert block["variance"] == pytest.approx(ustat.variance[study])
        withheld = (
            block["collapsed"],
            block["interval"] is None,
            block["p"] is None,
            np.isnan(row.sd),
        )
        assert {*withheld, "implausibly small" in " ".join(result.warnings)} == {collapsed[study]}
        assert content["design"]["kind"] == "cross-over"
        assert "Missing" not in content["design"]["description"]


def test_only_rainbow_has_collapsed_in_the_colour_scale_study():
    result = analyze(study_file("cardio_ct"), model="summary")
    found = {label: each.ustat for label, each in result.modalities.items()}
    assert [label for label, each in found.items() if each.collapsed] == ["Rainbow"]
    assert found["Rainbow"].variance ** 0.5 == pytest.approx(0.0058, abs=5e-5)
    assert not any(each.ustat.collapsed for each in result.contrasts)
