"""Computed power against the analyses that it stands for."""

import numpy as np
import pytest
from scipy import stats

from bayes_mrmc import Accuracy, Auc, OrComponents, Sensitivity, Sizes, read_study, size
from bayes_mrmc.decisions.claims import Claim
from bayes_mrmc.decisions.procedure import Procedure
from bayes_mrmc.decisions.sizing import success
from bayes_mrmc.decisions.sizing.pilot import sampling_of
from bayes_mrmc.decisions.sizing.variability import draw_variance, uniforms
from bayes_mrmc.decisions.statistics import StudyStatistics
from bayes_mrmc.estimators.cells import measure
from bayes_mrmc.models.summary.model import flat_posterior
from bayes_mrmc.simulation import make_design, preset, simulate_table
from bayes_mrmc.simulation.standalone import design_with_algorithms
from tests.support import assert_within_error

# At a level of one half nothing is skewed, and the test is a plain t test of the readers.
AT_ONE_HALF = OrComponents(
    var_modality_reader=4e-4,
    var_error=8e-4,
    cov1=3e-4,
    cov2=3e-4,
    cov3=2e-4,
    negatives=50,
    positives=50,
    reference_level=0.5,
)


@pytest.mark.parametrize("endpoint", [Auc(), Sensitivity(1.0), Accuracy(1.0)])
@pytest.mark.parametrize(
    ("sizes", "algorithms"),
    [
        (Sizes(5, 24, 12), []),
        (Sizes(5, 24, 12), [1]),
        (Sizes(6, 24, 12, 3), []),
        (Sizes(8, 24, 12, 2, ("readers",)), []),
        (Sizes(4, 24, 12, 1, ("negatives", "positives")), []),
    ],
)
def test_a_planned_estimand_is_that_of_a_study_with_those_sizes(sizes, algorithms, endpoint):
    paired = {f"paired_{name}": False for name in sizes.unpaired}
    design = make_design(sizes.readers, sizes.negatives, sizes.positives, sizes.groups, **paired)
    study = read_study(simulate_table(preset("HL-1.5"), design_with_algorithms(design, algorithms)))
    measured = measure(study, endpoint)
    planned = sampling_of(study, measured, (1, 0)).estimand(sizes, endpoint)
    expected, _ = StudyStatistics(measured).about((1, 0))
    np.testing.assert_allclose(np.hstack(planned[:6]), np.hstack(expected[:6]), atol=1e-12)


def test_with_fixed_cases_power_is_the_exact_noncentral_t():
    result = size(AT_ONE_HALF, readers=4, cases=100, effect=0, margin=0.05, fixed="cases")
    shift = 0.05 / np.sqrt(2 * (4e-4 + 8e-4 - 3e-4 - 1e-4) / 4)
    exact = stats.nct.sf(stats.t.isf(0.025, 3), 3, shift)
    assert result.assurance.value == pytest.approx(exact, abs=1e-3)
    assert result.plug_in.value == pytest.approx(exact, abs=1e-9)


def test_with_fixed_cases_the_power_of_equivalence_is_owens():
    result = size(
        AT_ONE_HALF, readers=4, cases=100, effect=0.01, margin=0.07, equivalence=True, fixed="cases"
    )
    error, critical = np.sqrt(2 * (4e-4 + 8e-4 - 3e-4 - 1e-4) / 4), stats.t.isf(0.025, 3)

    def inside(square):
        room = 0.07 - critical * error * np.sqrt(square / 3)
        return max(np.diff(stats.norm.cdf([-room, room], 0.01, error)).item(), 0)

    assert result.assurance.value == pytest.approx(stats.chi2(3).expect(inside), abs=2e-3)
    sides = stats.nct.sf(critical, 3, np.array([0.08, 0.06]) / error)
    assert result.plug_in.value == pytest.approx(sides.sum() - 1)


@pytest.mark.parametrize("level", [0.5, 0.95, 0.99])
@pytest.mark.parametrize("readers", [2, 6])
def test_each_rule_demands_what_its_analysis_does(fit, level, readers):
    study = fit.study.subset(fit.study.reader < readers)
    statistics, procedure = (
        StudyStatistics(measure(study, Auc())),
        Procedure(claim=Claim(level=level)),
    )
    estimand, evidence = about = statistics.about((1, 0))
    only_just = evidence._replace(estimate=success.posterior_distance(*about, procedure))
    lower = flat_posterior(estimand, only_just, procedure.priors).quantile((1 - level) / 2)
    assert abs(lower) < 0.01 * only_just.estimate
    (classical,) = procedure(statistics).obuchowski_rockette
    # The planned study has DeLong's covariance, which is close to the jackknife's.
    half_width = stats.t.isf((1 - level) / 2, classical.df) * classical.variance**0.5
    assert success.classical_distance(*about, procedure) == pytest.approx(half_width, rel=0.02)


def test_the_effect_is_the_pilots_posterior_or_the_prior_given(fit):
    posterior = fit.summary.posterior(1, 0)
    own = size(fit, readers=8, cases=200).to_dict()["effect"]
    assert (own["mean"], own["sd"]) == pytest.approx((posterior.mean, posterior.sd), abs=5e-4)
    result = size(fit, readers=100, effect=0.01, effect_sd=0.02)
    assert result.assurance.cases is None
    assert result.findings.cap.effect == pytest.approx(stats.norm.cdf(0.5), abs=1e-3)
    assert "Doubt about the effect" in repr(result)


def test_a_mean_squares_posterior_is_close_to_the_inverse_chi_square_above_a_bound():
    draws = draw_variance(2.0, 40, uniforms(0, 4096).effect, least=2.2)
    exact, tails = stats.invgamma(20, scale=40), np.array([0.1, 0.5, 0.9])
    assert draws.min() > 2.2
    np.testing.assert_allclose(
        np.quantile(draws, tails), exact.isf(exact.sf(2.2) * (1 - tails)), rtol=0.03
    )


@pytest.mark.slow
def test_a_large_pilot_recovers_the_exact_variance():
    model, sizes = preset("HL-1.5"), {"readers": 10, "negatives": 120, "positives": 80}
    pilot = simulate_table(model, make_design(40, 1500, 1500), seed=1)
    found = size(pilot, **sizes, effect=0.05).findings.design.standard_error
    exact = size(model, **sizes, effect=0).findings.design.standard_error.median
    low, high = found.interval
    assert high / low < 1.2
    assert_within_error(found.median, exact, (high - low) / (2 * 1.645))
