import itertools

import jax
import numpy as np
import pytest
from jax.flatten_util import ravel_pytree
from scipy import integrate, special, stats

from bayes_mrmc.decisions.sizing.matching import roe_metz_with
from bayes_mrmc.estimators import ustat
from bayes_mrmc.simulation import (
    PRESETS,
    Design,
    design_weights,
    exact_components,
    exact_covariance,
    exact_moments,
    make_design,
    make_roe_metz,
    of_difference,
    preset,
)
from bayes_mrmc.simulation.bivariate import bivariate_cdf
from tests.support import reference

REFERENCE = reference("roe_metz")
SETTINGS = REFERENCE["roe_metz_1997"] | REFERENCE["generalized"] | REFERENCE["with_effect"]
moments, components = jax.jit(exact_moments), jax.jit(exact_components)


@pytest.fixture(autouse=True)
def _float64():
    with jax.enable_x64(True):
        yield


def model_of(setting):
    variances = setting["variances"]
    terms = {"reader": "R", "case": "C", "reader_case": "RC"}
    shared = {name: [variances[f"{code}{t}"] for t in "01"] for name, code in terms.items()}
    own = {
        f"modality_{name}": [[variances[f"{m}{code}{t}"] for t in "01"] for m in "AB"]
        for name, code in terms.items()
    }
    return make_roe_metz([setting["separation_a"], setting["separation_b"]], **shared, **own)


def sizes_of(entry):
    sizes = [entry[key] for key in ("n_readers", "n_negative", "n_positive", "split_plot_groups")]
    return sizes, {key: value for key, value in entry.items() if key.startswith("paired")}


@pytest.mark.parametrize("name", SETTINGS)
def test_moments_and_variances_equal_the_closed_form(name):
    model, expected = model_of(SETTINGS[name]), SETTINGS[name]["closed_form"]
    np.testing.assert_allclose(model.auc(), [expected["auc_a"], expected["auc_b"]], rtol=1e-12)
    for key, pair in {"a": (0, 0), "b": (1, 1), "cross": (0, 1)}.items():
        np.testing.assert_allclose(moments(model)[pair], expected[f"moments_{key}"], rtol=1e-12)
    for entry in SETTINGS[name]["designs"]:
        sizes, pairing = sizes_of(entry)
        covariance = np.sum(components(model) * design_weights(make_design(*sizes, **pairing)), -1)
        found = [*np.diag(covariance), of_difference(covariance)]
        np.testing.assert_allclose(found, list(entry["closed_form"].values()), rtol=1e-10)


def test_the_validation_grid_is_reproduced():
    settings = SETTINGS | REFERENCE["validation_grid_variants"]
    grid = REFERENCE["validation_grid"]
    models = [model_of(settings[entry["configuration"]]) for entry in grid]
    mapped = jax.jit(jax.vmap(exact_components))(jax.tree.map(lambda *x: np.stack(x), *models))
    weights = np.array([design_weights(make_design(*sizes_of(entry)[0])) for entry in grid])
    found = of_difference((mapped * weights).sum(-1))

    def column(key):
        return np.array([entry[key] for entry in grid])

    assert len(grid) == 216
    np.testing.assert_allclose(found, column("closed_form_variance_difference"), rtol=1e-10)
    # iRoeMetz's own quadrature is off by up to 0.2%, and its results are rounded.
    np.testing.assert_allclose(found, column("published_numerical_variance_difference"), rtol=3e-3)


@pytest.mark.parametrize("name", REFERENCE["roe_metz_1997"])
def test_presets_are_the_published_configurations(name):
    jax.tree.map(np.testing.assert_array_equal, preset(name), model_of(SETTINGS[name]))


@pytest.mark.parametrize("name", [name for name in PRESETS if name.endswith("unequal")])
def test_unequal_variance_presets_keep_the_auc_and_a_mean_to_sigma_ratio_of_4_5(name):
    model = preset(name)
    np.testing.assert_allclose(model.auc(), preset(name[:-8]).auc(), atol=1e-4)
    within = model.case + model.reader_case + model.modality_case + model.modality_reader_case
    sd = np.sqrt(within[0])
    assert model.separation[0] / (sd[1] - sd[0]) == pytest.approx(4.5, abs=0.005)


def test_with_one_class_the_components_sum_to_a_proportions_variance_without_noise():
    # Noise of 1e-9 here ruins the numerical slopes by which a simulator is fitted to a paper.
    rates = np.array([0.8, 0.78])
    for log_variances in np.random.default_rng(0).normal(-2, 1, (40, 10)):
        model = roe_metz_with(log_variances, rates, one_class=True)
        own = np.asarray(components(model))[[0, 1], [0, 1]]
        assert own.sum(axis=1) == pytest.approx(rates * (1 - rates), abs=1e-12)
        assert own[:, ustat.HAS_NEGATIVE] == pytest.approx(0, abs=1e-14)


def test_bivariate_probabilities_hold_up_to_perfect_correlation():
    limits = [(0.3, 0.3), (1.2, 1.201), (1.0, 1.1), (-2.0, 0.7), (3.0, 2.0), (0.0, 0.01)]
    for (a, b), rho in itertools.product(limits, [-0.95, 0.0, 0.5, 0.99, 0.9999]):
        width = np.sqrt(1 - rho**2)
        expected, _ = integrate.quad(
            lambda x, b=b, rho=rho, width=width: (
                np.exp(-x * x / 2) / np.sqrt(2 * np.pi) * special.ndtr((b - rho * x) / width)
            ),
            -9,
            a,
            points=[a - 0.1],
            epsabs=1e-13,
        )
        assert bivariate_cdf(a, b, rho) == pytest.approx(expected, abs=1e-10)
    for a, b in limits:
        assert bivariate_cdf(a, b, 1.0) == pytest.approx(stats.norm.cdf(min(a, b)), abs=1e-8)


@pytest.mark.parametrize("pooled", [True, False])
def test_weights_of_any_mask_equal_a_count_over_all_pairs_of_comparisons(pooled):
    reads = np.random.default_rng(0).random((2, 3, 9)) < 0.75
    truth = np.arange(9) % 2 == 1
    rows = []
    for modality, reader in np.ndindex(2, 3):
        cases = [np.flatnonzero(reads[modality, reader] & (truth == t)) for t in (0, 1)]
        pairs = list(itertools.product(*cases))
        rows += [(modality, *pair, reader, 1.0 if pooled else 1 / len(pairs)) for pair in pairs]
    modality, *members, weight = np.transpose(rows)
    weight = (modality == np.c_[:2]) * weight
    weight /= weight.sum(axis=1, keepdims=True)
    found = design_weights(Design(reads, truth), pooled)
    for index in range(7):
        same = [each[:, None] == each for bit, each in enumerate(members) if (index + 1) >> bit & 1]
        np.testing.assert_allclose(found[..., index], weight @ np.all(same, axis=0) @ weight.T)


def test_the_variance_has_the_right_gradient_in_every_parameter():
    model, design = model_of(SETTINGS["L1_0.75_vs_1.10"]), make_design(6, 30, 20, 2)
    flat, rebuild = ravel_pytree(model)

    def variance(flat):
        return of_difference(exact_covariance(rebuild(flat), design))

    steps = 1e-6 * np.eye(flat.size)
    mapped = jax.jit(jax.vmap(variance))
    expected = (mapped(flat + steps) - mapped(flat - steps)) / 2e-6
    np.testing.assert_allclose(jax.jit(jax.grad(variance))(flat), expected, rtol=1e-5, atol=1e-10)
