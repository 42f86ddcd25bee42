import re

import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd
import pytest
from calibration_report import calibrate
from numpyro import handlers
from scipy import stats

from bayes_mrmc import runtime
from bayes_mrmc.errors import InputError
from bayes_mrmc.models.sampler_target import flatten_model
from bayes_mrmc.quantitative.anova import combine
from bayes_mrmc.quantitative.effects import collapse, contrasts, standard
from bayes_mrmc.quantitative.model import quantitative_model
from bayes_mrmc.quantitative.packing import Groups, pack
from bayes_mrmc.quantitative.pairs import make_panel
from bayes_mrmc.quantitative.parameters import Parameters, QuantitativePriors
from bayes_mrmc.quantitative.released import ReleasedLimits
from bayes_mrmc.quantitative.spread import Profile, Scale, choose_scale
from bayes_mrmc.quantitative.units import possible_scores
from bayes_mrmc.study import read_study
from tests.support import assert_rate_at_most, assert_unbiased, assert_within_error

GROUPS = Groups(np.array([0, 0, 0, 1, 2, 2]), np.array([3.0, 1.0, 2.0]))
PEERS = GROUPS.of[:, None] == GROUPS.of


def test_the_samplers_coordinates_leave_effects_standard_normal():
    estimate, precision, coordinates = np.random.default_rng(0).exponential(size=(3, 6))

    def moved(free):
        with handlers.trace() as trace, handlers.substitute(data={"x": free}):
            effects = standard("x", -1.7, estimate, 9 * precision, GROUPS, np.array([1, 0.2, 0.5]))
        return effects, (effects, trace["x_prior"]["fn"].log_factor)

    jacobian, (effects, density) = jax.jit(jax.jacfwd(moved, has_aux=True))(coordinates)
    expected = np.linalg.slogdet(np.asarray(jacobian))[1] - np.sum(np.square(effects)) / 2
    assert float(density) == pytest.approx(expected, abs=1e-4)


def test_the_samplers_coordinates_are_standard_normal_given_a_right_estimate():
    sd, estimate, precision = 3 * np.random.default_rng(0).exponential(size=(3, 6))
    weights = np.diag(precision)
    weights -= np.outer(precision, precision / GROUPS.spread(GROUPS.total(precision))) * PEERS

    def density(free):
        with handlers.trace() as trace, handlers.substitute(data={"x": free}):
            misfit = estimate - sd * standard("x", sd, estimate, precision, GROUPS)
        return trace["x_prior"]["fn"].log_factor - misfit @ weights @ misfit / 2

    point = np.arange(-2.0, 4)
    assert np.asarray(jax.jit(jax.grad(density))(point)) == pytest.approx(-point, abs=1e-3)


def test_contrasts_have_the_covariance_of_standard_normals_less_their_mean():
    root = [handlers.substitute(contrasts, {"x": unit})("x", 3) for unit in np.eye(2)]
    assert np.transpose(root) @ root == pytest.approx(np.eye(3) - 1 / 3, abs=1e-6)


def test_collapsing_integrates_a_shared_effect_out():
    value, variance, loading = np.random.default_rng(0).exponential(size=(3, 6))

    @jax.jit
    def density(value, variance):
        with handlers.trace() as trace:
            mean, spread = collapse("x", GROUPS, value, variance, loading)
        rest = jnp.sum(mean**2 / (spread + 2) + jnp.log(spread + 2))
        return trace["x"]["fn"].log_factor - rest / 2 - 3 * np.log(2 * np.pi)

    covariance = np.diag(variance) + 2 * np.outer(loading, loading) * PEERS
    expected = stats.multivariate_normal(cov=covariance).logpdf(value)
    assert float(density(value, variance)) == pytest.approx(expected, abs=1e-4)


def covariance_of_readings(study, p):
    """The model as its module states it, with nothing integrated out or merged."""
    m, cluster = study.modality, study.cluster[study.case]
    modality, reader, case, cluster = (
        x[:, None] == x for x in (m, study.reader, study.case, cluster)
    )
    noise = p.reader_noise[combine(m, study.reader)]
    rest = noise * np.sqrt(1 - p.carried[m])
    terms = [
        (p.slope[m] * p.sd_cluster, cluster),
        (p.slope[m] * p.sd_case, case),
        (p.sd_reader[m], reader),
        (p.sd_modality_reader[m], modality & reader),
        (p.sd_modality_case[m], modality & case),
        (p.sd_modality_cluster[m], modality & cluster),
        (p.sd_reader_cluster, reader & cluster),
        (p.sd_modality_reader_cluster, modality & reader & cluster),
        (noise * np.sqrt(p.carried[m]), reader & case),
        (rest * np.sqrt(1 - p.fresh[m]), modality & reader & case),
        (rest * np.sqrt(p.fresh[m]), np.eye(len(m))),
    ]
    return sum(np.outer(sd, sd) * same for sd, same in terms)


@pytest.mark.slow
def test_an_irregular_study_has_the_means_of_generalised_least_squares():
    """Readers meet a case or a cluster in one, two or three modalities, and some use only one."""
    generator, names = np.random.default_rng(0), ["modality", "reader", "case", "replicate"]
    table = pd.DataFrame(np.indices((3, 5, 8, 2)).reshape(4, -1).T, columns=names)
    table = table.assign(cluster=table.case // 2, score=generator.normal(table.case))
    table = table.query("reader > 1 or reader == modality").sample(frac=0.5, random_state=0)
    panel = make_panel(read_study(table))
    scale, priors = choose_scale(panel, may_bend=False), QuantitativePriors()
    data = pack(panel, scale, priors)
    target = flatten_model(quantitative_model, data, Parameters._fields)
    normal = r"(modality_)?(reader|reader_cluster)|modality_cluster|reader_case|means"
    moved = [[bool(re.fullmatch(normal, name))] * int(np.prod(size)) for name, size in target.sites]
    moved, point = np.concatenate(moved), generator.uniform(-1, 1, target.size)
    with jax.enable_x64():
        step = jax.jit(jax.grad(lambda x: target.evaluate(x, data), has_aux=True))
        # Given the rest, these coordinates are normal, so one Newton step finds their mean.
        slope = np.asarray(step(point)[0])
        curvature = np.array([slope - step(point + x)[0] for x in np.eye(target.size)[moved]])
        point[moved] += np.linalg.solve(curvature[:, moved], slope[moved])
        found = Parameters(**target.unpack(np.asarray(step(point)[1])))

    design = np.eye(3)[panel.study.modality]
    weights = np.linalg.solve(covariance_of_readings(panel.study, found), design).T
    precision = weights @ design + np.eye(3) / (priors.mean_sd * data.total) ** 2
    total = weights @ scale.forward(panel.study.score) / scale.disagreement
    assert found.mean == pytest.approx(np.linalg.solve(precision, total), abs=1e-5)


def panel_of(scores):
    reader, case = np.indices(scores.shape).reshape(2, -1)
    return make_panel(
        read_study(pd.DataFrame({"reader": reader, "case": case, "score": scores.ravel()}))
    )


@pytest.mark.parametrize("cases", ["skewed", "negative"])
def test_a_constant_spread_is_left_alone(cases):
    generator, changed = np.random.default_rng(0), []
    for _ in range(40):
        level = (
            10 * generator.exponential(size=80)
            if cases == "skewed"
            else generator.normal(-50, 9, 80)
        )
        changed.append(bool(choose_scale(panel_of(level + generator.normal(size=(4, 80)))).bend))
    assert_rate_at_most(changed, 0.02)


@pytest.mark.parametrize("sign", [1, -1])
def test_a_spread_in_proportion_to_the_level_finds_the_logarithm(sign):
    generator, origins = np.random.default_rng(0), []
    for _ in range(12):
        z = 0.6 * generator.normal(size=300) + 0.2 * generator.normal(size=(5, 300))
        scale = choose_scale(panel_of(sign * (np.exp(z) - 7)))
        assert sign * scale.bend > 0
        origins.append(scale.centre - 1 / scale.bend)
    assert_unbiased(origins, -7 * sign)


def traced_gradient(table, monkeypatch, for_cpu):
    """The density of a design with every term, and its gradient, with the inputs to call it on."""
    panel = make_panel(read_study(table.sample(frac=0.8, random_state=0)))
    data = jax.device_put(pack(panel, choose_scale(panel), QuantitativePriors()))
    monkeypatch.setattr(runtime, "for_cpu", lambda: for_cpu)
    target = flatten_model(quantitative_model, data, ("mean",))
    positions = np.random.default_rng(0).uniform(-1, 1, (2, target.size)).astype(np.float32)
    one = jax.value_and_grad(lambda position, data: target.evaluate(position, data)[0])
    return jax.jit(jax.vmap(one, (0, None))).trace(positions, data), (positions, data)


def test_a_gpu_adds_no_floats_in_any_order(clustered_table, monkeypatch):
    program = str(traced_gradient(clustered_table, monkeypatch, for_cpu=False)[0].jaxpr)
    assert set(re.findall(r":(\w+)\[[\d,]*\] = scatter-add", program)) == {"i32"}


@pytest.mark.slow
def test_a_gpus_form_has_the_same_density_and_gradient(clustered_table, monkeypatch):
    forms = [traced_gradient(clustered_table, monkeypatch, x) for x in (False, True)]
    for found, expected in zip(*(x.lower().compile()(*inputs) for x, inputs in forms), strict=True):
        np.testing.assert_allclose(found, expected, atol=1e-5 * abs(expected).max())


def test_a_gpus_totals_are_precise_in_groups_of_any_size_of_value(monkeypatch):
    monkeypatch.setattr(runtime, "for_cpu", lambda: False)
    values = np.float32([1e6, 2e6, -5e5, 0, 3e-7, 4e-7])
    assert GROUPS.total(values).tolist() == pytest.approx([2.5e6, 0, 7e-7], rel=1e-6, abs=0)


@pytest.mark.parametrize(
    ("values", "counts", "expected"),
    [
        ([0.5, 3, 9], [1, 1, 1], (0, np.inf)),
        ([-2, 3, 9], [2, 1, 2], (-np.inf, np.inf)),
        ([1, 2, 99, 100], [40, 5, 3, 20], (1, 100)),
        ([-9, -8, -2, -1], [15, 30, 30, 15], (-np.inf, 0)),
    ],
)
def test_only_zero_and_piles_are_taken_for_bounds(values, counts, expected):
    assert possible_scores(np.repeat(values, counts)) == expected


def test_limits_in_the_users_units_equal_brute_force():
    scale, levels, shares = (
        Scale(4.0, 0.2, 1.0, 1.0),
        np.array([0.5, 4, 30]),
        np.array([0.5, 0.3, 0.2]),
    )
    flat = Profile(np.array([0.0, 1.0]), np.zeros((1, 2)), scale.forward(levels), shares)
    found = ReleasedLimits(
        np.array([0.5]),
        np.array([2.0]),
        np.zeros(1),
        scale,
        flat,
        levels[None],
        (-1, 1e3),
        (-1, np.inf),
        np.zeros(1),
    )
    generator = np.random.default_rng(0)
    level, z = generator.choice(levels, 200_000, p=shares), generator.normal(0.5, 2, 200_000)
    ratio = np.exp(0.2 * z)  # of the two scores, each plus 1
    gap = 2 * (level + 1) * (ratio - 1) / (ratio + 1)
    assert_unbiased(np.column_stack([gap, gap**2]), np.ravel(found.moments()))
    for limits, own in (found.limits(), gap), (found.limits_at(levels[2:])[::2], gap[level == 30]):
        below = np.mean(own[:, None] < limits.ravel(), axis=0)
        assert_within_error(below, np.array([0.025, 0.975]), np.sqrt(0.025 / len(own)))


def test_a_sparse_study_is_packed_in_proportion_to_its_readings():
    case = np.repeat(np.arange(3000), 2)
    generator = np.random.default_rng(0)
    reader = (case + np.tile([0, 7], 3000)) % 300
    table = pd.DataFrame({"reader": reader, "case": case, "cluster": case // 3})
    panel = make_panel(read_study(table.assign(score=generator.normal(size=6000))))
    data = pack(panel, choose_scale(panel), QuantitativePriors())
    assert max(leaf.size for leaf in jax.tree.leaves(data)) == 6000


def normal_posteriors(generator, studies, shift=0.0, stretch=1.0):
    truths = generator.normal(size=(studies, 2))
    mean = (truths + generator.normal(size=truths.shape)) / 2
    noise = np.sqrt(0.5) * generator.normal(size=(studies, 60, 2))
    return truths, mean[:, None] + noise * [1, stretch] + [0, shift]


def test_the_rank_test_passes_a_right_sampler_at_its_stated_rate():
    generator = np.random.default_rng(0)
    results = [
        calibrate("ab", *normal_posteriors(generator, 70), false_alarm=0.05) for _ in range(200)
    ]
    assert_rate_at_most([bool(each.failed) for each in results], 0.05)


@pytest.mark.parametrize("fault", [{"shift": 0.3}, {"stretch": 0.7}, {"stretch": 1.4}])
def test_the_rank_test_names_what_a_wrong_sampler_gets_wrong(fault):
    result = calibrate(
        "ab", *normal_posteriors(np.random.default_rng(0), 600, **fault), false_alarm=1e-4
    )
    assert result.failed == ("b",)
    assert "not uniform for b" in result.verdict


def test_the_rank_test_takes_ties_and_refuses_what_has_no_rank():
    assert not calibrate("a", np.zeros((200, 1)), np.zeros((200, 60, 1)), false_alarm=1e-4).failed
    with pytest.raises(InputError, match="not finite"):
        calibrate("a", np.zeros((200, 1)), np.full((200, 60, 1), np.nan))
