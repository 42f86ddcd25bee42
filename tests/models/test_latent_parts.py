"""The latent model's pieces against brute force, with no sampling."""

import itertools

import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd
import pytest
from numpyro import handlers
from scipy import special, stats

from bayes_mrmc import runtime
from bayes_mrmc.errors import InputError
from bayes_mrmc.models.device_forms import for_few_kernels, look_up, look_up_ends
from bayes_mrmc.models.latent import LatentPriors, fit_latent, latent_refusal, limits
from bayes_mrmc.models.latent import fit as fit_module
from bayes_mrmc.models.latent.cases import MANY_READERS, case_effects
from bayes_mrmc.models.latent.categories import categorise
from bayes_mrmc.models.latent.components import corrected_tails
from bayes_mrmc.models.latent.curves import LatentDraws
from bayes_mrmc.models.latent.interval import log_interval_probability
from bayes_mrmc.models.latent.model import FAR, latent_data, latent_model
from bayes_mrmc.models.latent.packing import effect_layout, pack
from bayes_mrmc.models.sampler_target import flatten_model
from bayes_mrmc.simulation import make_design, preset, simulate_table
from bayes_mrmc.study import read_study
from tests.support import FALSE_ALARM, assert_unbiased, study_file


def table(name):
    return pd.read_csv(study_file(name))


def packed(readings):
    study = read_study(readings)
    return study, pack(study, categorise(study))


def test_interval_probability_and_its_gradient_are_accurate_in_float32():
    starts = np.linspace(-40, 40, 641)
    finite = [np.stack([starts, starts + width]) for width in (0.0625, 0.5, 3, 20)]
    open_ended = [np.stack([starts, 0 * starts + FAR]), np.stack([0 * starts - FAR, starts])]
    low, high = np.hstack([*finite, *open_ended, [[-FAR], [FAR]]])
    near, far = np.where(low + high > 0, [low, high], [-high, -low])
    tail = special.log_ndtr(-near)
    exact = tail + np.log1p(-np.exp(special.log_ndtr(-far) - tail))

    function = jax.jit(jax.vmap(jax.value_and_grad(log_interval_probability, argnums=(0, 1))))
    value, (at_low, at_high) = function(low.astype(np.float32), high.astype(np.float32))
    assert value.dtype == np.float32
    np.testing.assert_allclose(value, exact, rtol=1e-6, atol=2e-5)
    for slope, bound in (-at_low, low), (at_high, high):
        np.testing.assert_allclose(slope, np.exp(stats.norm.logpdf(bound) - exact), 3e-5, 1e-7)


@pytest.mark.parametrize(
    ("rows", "columns", "paired"),
    [(3, 4, True), (3, 4, False), (1, 4, False), (3, 1, True), (3, 1, False), (1, 1, False)],
)
def test_a_cases_effects_give_the_roe_metz_covariance(rows, columns, paired):
    shares = np.array([0.4, 0.3, 0.2, 0.1])
    incidence, pooling, rest = effect_layout(rows, columns, paired)
    implied = incidence * (pooling @ shares) @ incidence.T + (rest @ shares) * np.eye(
        rows * columns
    )
    slots = [(m, r if paired else (m, r)) for m in range(rows) for r in range(columns)]
    for (i, a), (j, b) in itertools.product(enumerate(slots), repeat=2):
        assert implied[i, j] == pytest.approx(shares @ [1, a[0] == b[0], a[1] == b[1], a == b])


def sparse_table():
    """Sixty readers, who all read two cases; each of the other cases has one to three readers."""
    generator = np.random.default_rng(0)
    rows = [
        (reader, case, modality, generator.normal(case % 2), case % 2)
        for case in range(600)
        for reader in generator.choice(60, 60 if case < 2 else 1 + case % 3, replace=False)
        for modality in "AB"
    ]
    return pd.DataFrame(rows, columns=["reader", "case", "modality", "score", "truth"])


@pytest.mark.parametrize(
    ("name", "fill"),
    [
        ("split_plot", 1),
        ("unpaired_readers", 1),
        ("unpaired_cases", 1),
        ("three_modalities", 1),
        ("missing_at_random", 0.84),
        ("sparse", 0.5),
    ],
)
def test_packing_is_tight_and_keeps_who_read_what(name, fill):
    study, readings = packed(sparse_table() if name == "sparse" else table(name))
    categories = categorise(study)
    assert len(study.score) >= fill * sum(block.cell.size for block in readings.blocks)
    unpacked, ends = [], np.add(categories.counts.shape, [0, 0, 0, 1])
    for block in readings.blocks:
        for cells, positive in zip(np.moveaxis(block.cell, -1, 0), block.positive, strict=True):
            row, column = np.nonzero(cells < ends.prod())
            index = np.unravel_index(cells[row, column], ends)
            modality, reader, truth, category = index
            assert np.all(truth == positive)
            assert np.array_equal(row[:, None] == row, modality[:, None] == modality)
            if readings.paired:
                assert np.array_equal(column[:, None] == column, reader[:, None] == reader)
            unpacked.append(sorted(zip(modality, reader, category, strict=True)))
    triples = np.stack([study.modality, study.reader, categories.category], axis=1)
    by_case = [sorted(map(tuple, triples[study.case == case])) for case in range(len(study.cases))]
    assert sorted(unpacked) == sorted(by_case)


def test_the_likelihood_is_that_of_a_sum_over_readings():
    readings = table("missing_at_random")
    study, layout = packed(readings.assign(score=readings.score.round()))
    model = handlers.seed(latent_model, 3)
    priors = LatentPriors(middle_cut_sd=0.5, cut_centre_sd=0.2)

    @jax.jit
    def run(data):
        trace = handlers.trace(model).get_trace(data)
        return {name: site["value"] for name, site in trace.items()}, trace["readings"]["fn"]

    values, factor = jax.device_get(run(latent_data(layout, priors)))
    categories, total = categorise(study), 0.0
    assert len(np.unique(categories.used)) > 1
    effects = values["z_case_0"].astype(float)
    for truth in 0, 1:
        mirror = (study.truth == truth) / np.sqrt(np.sum(study.truth == truth))
        mirror[np.argmax(mirror)] += 1
        reflected = 2 * np.outer(effects @ mirror, mirror) / (mirror @ mirror) - effects
        effects = np.where(study.truth == truth, reflected, effects)
    rows, columns, _ = layout.blocks[0].cell.shape
    incidence, pooling, _ = effect_layout(rows, columns, paired=True)
    for m, r, c, k in zip(
        study.modality, study.reader, study.case, categories.category, strict=True
    ):
        truth, own = int(study.truth[c]), study.case == c
        row, column = (
            np.sum(np.unique(study.modality[own]) < m),
            np.sum(np.unique(study.reader[own]) < r),
        )
        sd = np.sqrt(values["shares"][truth]) * values["noise"][m, truth] ** np.array([0, 0, 1, 1])
        shared = incidence[row * columns + column] @ (np.sqrt(pooling @ sd**2) * effects[:, c])
        cuts = np.r_[-np.inf, values["cutpoint"][m, r, : categories.used[m, r] - 1], np.inf]
        if truth:
            cuts = (cuts - values["separation"][m, r]) / values["spread"][m, r]
        low, high = (cuts[k : k + 2] * np.linalg.norm(sd) - shared) / sd[3]
        near, far = special.log_ndtr([-low, -high] if low + high > 0 else [high, low])
        total += near + np.log1p(-np.exp(far - near))
    assert factor.log_factor == pytest.approx(total, rel=1e-5)


@pytest.mark.slow
@pytest.mark.parametrize("cases", [100, 5000])
def test_float32_keeps_energy_differences(cases):
    """The Metropolis test sees only differences of the density, so only their error counts."""
    design = make_design(20, cases // 2, cases // 2)
    data = latent_data(packed(simulate_table(preset("HH-1.5"), design))[1], LatentPriors())
    target = flatten_model(latent_model, data, ("auc",))
    generator = np.random.default_rng(0)
    positions = generator.normal(0, 0.3, target.size) + generator.normal(0, 0.01, (30, target.size))
    densities = []
    for dtype in np.float32, np.float64:
        with jax.enable_x64(dtype is np.float64):
            density = jax.jit(target.evaluate)
            values = [density(x.astype(np.float32).astype(dtype), data)[0] for x in positions]
            assert values[0].dtype == dtype
            densities.append(np.array(values, float))
    error = np.std(densities[0] - densities[1])
    print(f"{40 * cases} readings: density {densities[1].mean():.0f}, error {error:.4f}")
    assert error < 0.1


@pytest.mark.slow
def test_the_model_draws_from_its_stated_priors_in_the_coordinates_for_many_readers():
    priors = LatentPriors(
        skill_mean=0.2, skill_sd=0.3, skill_correlation=0.4, reader_scale=0.9, share_concentration=3
    )
    # So few cases put their mean and SD far from the population's.
    truth, cases = np.arange(5) > 2, np.arange(5)
    rows = itertools.product("AB", range(MANY_READERS), cases)
    readings = pd.DataFrame(rows, columns=["modality", "reader", "case"])
    readings = readings.assign(truth=truth[readings.case], score=readings.case // 2)
    data = latent_data(packed(readings)[1], priors)

    def draw(key):
        trace = handlers.trace(handlers.seed(latent_model, key)).get_trace(data)
        return {name: trace[name]["value"] for name in LatentDraws._fields if name in trace}

    keys = jax.random.split(jax.random.key(0), 10_000)
    sites = jax.device_get(jax.jit(jax.vmap(draw))(keys))
    cuts, scale = sites["cutpoint"][:, :, 0], sites["cut_scale"][:, None]
    centre = sites["separation"][..., 0] / 2 + sites["cut_centre"]

    def assert_exchangeable(values, mean, variance, covariance):
        moments = [values, (values - mean) ** 2, np.prod(values - mean, axis=1)]
        assert_unbiased(np.column_stack(moments), [mean, mean, variance, variance, covariance])

    # The middle cutpoint of three categories is the upper one.
    assert_exchangeable((cuts[..., 1] - centre) / scale, 0, 2**2, 0)
    assert_exchangeable(np.log(np.diff(cuts)[..., 0] / scale), -0.7, 1, 0)
    direct = priors.draw(len(keys), 2, MANY_READERS, seed=0)
    for each in sites, direct:
        assert_exchangeable(each["skill"], 0.2, 0.3**2, 0.4 * 0.3**2)
        assert_exchangeable(np.log(each["modality_spread"]), 0.2, 0.5**2 + 0.15**2, 0.5**2)
        assert_exchangeable(np.log(each["noise"][..., 1]), 0, 0.5**2 / 2, -(0.5**2) / 2)
        assert_unbiased(each["sd_reader"] ** 2, 0.9**2)
        free = (each["shares"] - [0, 0, 0, 0.005]) / 0.995
        assert_unbiased(free**2, stats.beta(3, 9).moment(2))
    for name, values in direct.items():
        assert_unbiased(values**2 - sites[name] ** 2, 0)
    assert "Normal(0.2, 0.3)" in str(priors)


def test_the_effects_of_many_readers_have_the_models_covariance():
    """Each reading's shared part is linear in normal coordinates, so its covariance is exact."""
    rows, cases, shares = 2, 5, np.array([[0.4, 0.1, 0.2, 0.3], [0.1, 0.3, 0.5, 0.1]])
    table = simulate_table(preset("HH-1.5"), make_design(MANY_READERS, 2, 3))
    (block,) = packed(table)[1].blocks

    def shared(z):
        model = handlers.substitute(case_effects, {"z_case_0": z})
        with handlers.trace() as trace:
            effects = model(0, block, True, jnp.asarray(shares), jnp.ones((rows, 2)), None)
        return effects.shared.ravel(), trace["z_case_0"]["fn"].scale

    slopes, sds = jax.jit(jax.jacfwd(shared, has_aux=True))(np.zeros((MANY_READERS + 2, cases)))
    loadings = np.reshape(slopes * sds, (len(slopes), -1))
    modality, reader, case = (x[:, None] == x for x in np.indices(block.cell.shape).reshape(3, -1))
    own = np.tile(shares[block.positive.astype(int)], (rows * MANY_READERS, 1)).T
    expected = case * (own[0] + modality * own[1] + reader * own[2]) / own[3]
    np.testing.assert_allclose(loadings @ loadings.T, expected, atol=1e-4)


def test_categories_weigh_the_classes_equally_and_keep_the_scores_at_their_ends():
    scores = np.r_[np.arange(50.0), 100 + np.arange(10.0)]
    study = read_study(pd.DataFrame({"case": range(60), "score": scores, "truth": scores >= 100}))
    categories = categorise(study)
    np.testing.assert_array_equal(categories.counts[0, 0], [[10] * 5 + [0] * 5, [0] * 5 + [2] * 5])
    np.testing.assert_array_equal(categories.lowest[0, 0, 4:7], [40, 100, 102])
    np.testing.assert_array_equal(categories.highest[0, 0, 4:7], [49, 101, 103])


@pytest.mark.parametrize(
    "setting",
    [
        {"skill_sd": 0},
        {"skill_mean": np.nan},
        {"reader_scale": "1"},
        {"least_residual_share": 1},
        {"skill_correlation": 1},
        {"noise_modality_sd": -1},
    ],
)
def test_bad_priors_are_refused(setting):
    with pytest.raises(InputError, match=next(iter(setting))):
        LatentPriors(**setting)


def test_studies_that_cannot_be_fitted_are_refused_before_sampling(monkeypatch):
    monkeypatch.delattr(fit_module, "sample")
    readings = table("crossed_ratings")
    assert latent_refusal(read_study(readings)) is None
    replicated = pd.concat([readings.assign(replicate=each) for each in (1, 2)])
    many = pd.DataFrame({"reader": np.arange(1202) // 2, "case": np.arange(1202) % 2})
    for bad, reason in (
        (readings.drop(columns="truth"), "truth"),
        (readings.query("modality == 'A' or truth == 1"), "in modality B"),
        (replicated, "replicates"),
        (many.assign(truth=many.case, score=many.case), "at most 600"),
    ):
        with pytest.raises(InputError, match=reason):
            fit_latent(bad)
    monkeypatch.setattr(limits, "MOST_READINGS", len(readings) - 1)
    with pytest.raises(InputError, match="readings"):
        fit_latent(readings)


@pytest.mark.parametrize("sign", [1, -1])
def test_corrected_intervals_cover_near_a_peak_where_equal_tailed_ones_do_not(sign):
    """Three normal means under flat priors, of which two are at the peak of the function."""
    studies, generator = 4000, np.random.default_rng(0)
    estimate = generator.normal(size=(3, 1, studies))
    draws = estimate + generator.normal(size=(3, 1000, studies))
    values, central = (sign * (x[0] - 0.3 * (x[1] ** 2 + x[2] ** 2)) for x in (draws, estimate))
    low, high = corrected_tails(values, central, 0.95)
    below_truth = (values < 0).mean(axis=0)
    most = stats.binom.isf(FALSE_ALARM, studies, 0.05)
    assert np.sum(abs(below_truth - 0.5) > 0.475) > most
    assert np.sum((below_truth < low) | (below_truth > high)) <= most


@pytest.mark.parametrize(("name", "cluster"), [("missing_at_random", 1), ("unpaired_readers", 3)])
def test_the_gpus_forms_give_the_cpus_density_and_gradient(name, cluster, monkeypatch):
    readings = table(name)
    readings["cluster"] = pd.factorize(readings.case)[0] // cluster
    data = latent_data(packed(readings)[1], LatentPriors())
    target = flatten_model(latent_model, data, ())
    positions = np.random.default_rng(0).uniform(-1, 1, (3, 2, target.size)).astype(np.float32)

    def evaluate(for_cpu):
        monkeypatch.setattr(runtime, "for_cpu", lambda: for_cpu)

        def density(position):
            return target.evaluate(position, data)[0]

        def one(position):
            gradient = jax.grad(density)
            gradient = gradient if for_cpu else for_few_kernels(gradient, position)
            return density(position), gradient(position)

        return jax.jit(jax.vmap(jax.vmap(one)))(positions)

    for found, expected in zip(evaluate(False), evaluate(True), strict=True):
        np.testing.assert_allclose(found, expected, atol=1e-5 * abs(expected).max())


def test_a_gpus_gradient_of_a_look_up_sums_each_studys_own_slopes(monkeypatch):
    monkeypatch.setattr(runtime, "for_cpu", lambda: False)
    generator = np.random.default_rng(0)
    index, slopes = generator.integers(40, size=(2, 5000)), generator.normal(size=5000)
    gradient = jax.jit(jax.vmap(jax.grad(lambda x, at: look_up(x, at) @ slopes)))
    found = gradient(np.zeros((2, 40), np.float32), index)
    expected = [np.bincount(each, slopes) for each in index]
    np.testing.assert_allclose(found, expected, atol=1e-4)


@pytest.mark.parametrize("listed", [True, False], ids=["even", "lopsided"])
def test_a_gpus_gradient_of_the_ends_counts_each_reading_once(listed, monkeypatch):
    monkeypatch.setattr(runtime, "for_cpu", lambda: False)
    readings = table("missing_at_random")
    if not listed:  # One reader keeps every reading, and many share the rest.
        others = readings.reader != readings.reader[0]
        readings["reader"] = np.where(others, 1 + readings.index % 97, 0)
    layout = packed(readings)[1]
    block, size = layout.blocks[0], 2 * layout.used.size * (layout.categories + 1)
    assert (block.by_class is not None) == listed
    cell = block.cell.ravel()
    slopes = np.random.default_rng(0).normal(size=(2, cell.size))

    def total(ends):
        return jnp.sum(jnp.stack(look_up_ends(ends, cell, block.by_class)) * slopes)

    found = jax.jit(jax.grad(total))(np.zeros(size + 2, np.float32))
    expected = np.bincount(np.r_[cell, cell + 1], slopes.ravel(), size + 2)
    np.testing.assert_allclose(found[:size], expected[:size], atol=1e-4)
