"""Computed power against the analyses that it stands for."""

import jax.numpy as jnp
import numpy as np
import pytest
from bayes_mrmc.models.summary.quadrature import repeated_share
from scipy import stats

from bayes_mrmc import OrComponents, size
from bayes_mrmc.decisions.sizing import rules
from bayes_mrmc.decisions.sizing.uniforms import uniforms
from bayes_mrmc.decisions.sizing.variability import draw_variance
from bayes_mrmc.estimators.cells import measure
from bayes_mrmc.simulation import make_design, preset, simulate_table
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


@pytest.mark.parametrize("level", [0.5, 0.95, 0.9999])
def test_students_quantile(level):
    df = np.array([1, 1.5, 2, 4, 9.3, 50, 1e6])
    found = rules.student(rules.critical_values(level), jnp.asarray(1 / df))
    np.testing.assert_allclose(found, stats.t.isf((1 - level) / 2, df), rtol=2e-3)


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


def test_the_posterior_rule_demands_what_the_summary_model_does(fit):
    table = measure(fit.study, fit.endpoint).estimate.reshape(2, -1)
    common, personal = (
        np.tensordot([1 / 45, 1 / 35], np.asarray(part), 1) for part in fit.summary.pooled
    )
    minus, plus = np.array([-1, 1]), np.array([1, 1])
    study = rules.Observed(
        readers=6,
        within_df=5,
        between_df=0,
        within=(minus @ table).var(ddof=1),
        between=1,
        personal=minus @ personal @ minus,
        group_effect=0,
        case_term=minus @ common @ minus,
        sum_within=(plus @ table).var(ddof=1),
        sum_personal=plus @ personal @ plus,
    )
    scales = jnp.full(2, fit.summary.priors.reader_scale)
    study = rules.Observed(*map(jnp.float32, study))
    unlikeness = repeated_share(table.mean(axis=1))
    distance = rules.posterior(study, rules.critical_values(0.95), 1.0, scales, 0, unlikeness)
    posterior = fit.summary.posterior(1, 0)
    # The model also uses the correlation of differences with sums, which the rule leaves out.
    assert distance == pytest.approx(posterior.mean - posterior.interval[0], rel=0.02)


def test_the_effect_is_the_pilots_posterior_or_the_prior_given(fit):
    posterior = fit.summary.posterior(1, 0)
    own = size(fit, readers=8, cases=200).to_dict()["effect"]
    assert (own["mean"], own["sd"]) == pytest.approx((posterior.mean, posterior.sd), abs=5e-4)
    result = size(fit, readers=100, effect=0.01, effect_sd=0.02)
    assert result.assurance.cases is None
    assert result.findings.cap.effect == pytest.approx(stats.norm.cdf(0.5), abs=1e-3)
    assert "Doubt about the effect" in repr(result)


def test_a_mean_squares_posterior_is_close_to_the_inverse_chi_square_above_a_bound():
    draws = draw_variance(2.0, 40, uniforms(0, 4096).reader, least=2.2)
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
