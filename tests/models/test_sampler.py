import subprocess
import sys
from dataclasses import replace

import jax
import numpy as np
import numpyro
import numpyro.distributions as dist
import pytest
from numpyro.infer.util import potential_energy
from scipy import stats

from bayes_mrmc.errors import InputError
from bayes_mrmc.models import sampler
from bayes_mrmc.models.diagnostics import bulk_ess, gate
from bayes_mrmc.models.sampler import sample
from bayes_mrmc.models.sampler_core import run_chains
from bayes_mrmc.models.sampler_settings import MappedSettings, SamplerSettings
from bayes_mrmc.models.sampler_target import flatten_model
from bayes_mrmc.simulation import Execution, run_studies
from tests.support import assert_within_error

SCALES = np.array([0.01, 1.0, 30.0])
COUNTS = np.array([3.0, 0.0, 5.0, 2.0])
KEEP = ("wide", "rate", "shares", "standard")


def conjugate(counts):
    """Scales far apart, two constraints and a likelihood, all with known posteriors."""
    numpyro.sample("wide", dist.Normal(0.5, SCALES))
    numpyro.sample("standard", dist.Normal(0, 1).expand([2]).to_event(1))
    numpyro.sample("shares", dist.Dirichlet(np.array([2.0, 3.0, 5.0])))
    rate = numpyro.sample("rate", dist.Gamma(2.0, 1.0))
    with numpyro.plate("counts", 4):
        numpyro.sample("count", dist.Poisson(rate), obs=counts)


def funnel(_):
    numpyro.sample("x", dist.Normal(0, numpyro.sample("rate", dist.LogNormal(0, 6.0))).expand([9]))


def draw(model=conjugate, seed=0, **settings):
    def watch(sites):
        return {"the rate": sites["rate"]}

    settings = SamplerSettings(**settings)
    return sample(model, COUNTS, keep=KEEP, watch=watch, settings=settings, seed=seed)


def assert_follows(draws, distribution):
    """The share of draws below each of five true quantiles is right."""
    shares = np.array([0.025, 0.25, 0.5, 0.75, 0.975])
    below = draws[..., None] < distribution.ppf(shares)
    error = np.sqrt(shares * (1 - shares) / bulk_ess(below))
    assert_within_error(below.mean(axis=(0, 1)), shares, error)


def assert_right_posterior(sites):
    assert_follows(sites["rate"], stats.gamma(2 + COUNTS.sum(), scale=1 / 5))
    assert_follows(sites["shares"][..., 0], stats.beta(2, 8))
    assert_follows(sites["standard"][..., 1], stats.norm())
    for index, scale in enumerate(SCALES):
        assert_follows(sites["wide"][..., index], stats.norm(0.5, scale))


def test_draws_follow_the_known_posterior():
    samples = draw(draws=5000)
    assert samples.diagnostics.converged
    assert samples.diagnostics.divergences == 0
    assert samples.diagnostics.worst_ess > 5000
    assert_right_posterior(samples.sites)
    with pytest.raises(AssertionError):  # what a missing Jacobian would give
        assert_follows(samples.sites["rate"], stats.gamma(1 + COUNTS.sum(), scale=1 / 5))


def test_the_energy_is_the_hamiltonian():
    """For a standard normal it is half a chi-square with two degrees of freedom a coordinate."""
    energy = draw(lambda _: [numpyro.sample(name, dist.Normal()) for name in KEEP]).energy
    assert_follows(energy, stats.gamma(len(KEEP)))


def test_chains_mapped_as_on_a_gpu_follow_it_too(monkeypatch):
    monkeypatch.setattr(sampler, "_in_threads", sampler._mapped)
    assert_right_posterior(draw(draws=2000).sites)


def test_the_density_is_numpyros():
    def model(counts):
        conjugate(counts)
        with numpyro.handlers.scale(scale=3.0):
            numpyro.sample("scaled", dist.Normal())
        numpyro.sample("shifted", dist.Normal(1.0, 1.0))
        numpyro.factor("extra", -(numpyro.sample("several", dist.Normal(), sample_shape=(2,)) ** 4))

    target = flatten_model(model, COUNTS, ("rate",))

    @jax.jit
    def gap(position):
        free = replace(target, keep=target.sites).unpack(position)
        return target.evaluate(position, COUNTS)[0] + potential_energy(model, (COUNTS,), {}, free)

    positions = np.random.default_rng(0).normal(0.5, 0.02, (4, target.size))
    positions[:, 3:] *= np.arange(4)[:, None]
    assert np.ptp([gap(position) for position in positions]) < 1e-4


def test_a_model_of_ones_own_maps_over_simulated_studies():
    settings = MappedSettings(warmup=300, draws=1500)

    def one_study(key, rate):
        data_key, sampler_key = jax.random.split(key)
        counts = jax.numpy.round(rate * jax.random.exponential(data_key, (4,)))
        run = run_chains(sampler_key, conjugate, counts, ("rate",), settings)
        return counts, run.sites["rate"], gate(run.sites["rate"], run.diverged, settings)

    run = run_studies(one_study, 10.0, 3, keep=True, execution=Execution(batch=3))
    studies, rates, checks = run.per_study
    assert not checks.unconverged.any()
    for counts, draws in zip(studies, rates, strict=True):
        assert_follows(draws, stats.gamma(2 + counts.sum(), scale=1 / 5))


def test_a_run_extends_itself_until_it_has_enough():
    run = draw(draws=50, least_ess=1500).diagnostics
    assert run.converged
    assert 50 < run.draws < 8000


def test_a_run_stops_at_its_cap_and_says_so():
    samples = draw(draws=50, most_draws=150, least_ess=1e5)
    assert samples.sites["rate"].shape == (4, 150)
    assert not samples.diagnostics.converged
    assert "for the rate" in samples.diagnostics.verdict


def test_a_funnel_is_not_passed_as_converged():
    run = draw(funnel, draws=250, most_draws=500).diagnostics
    assert run.divergences > 0
    assert not run.converged


def test_draws_depend_on_the_seed_and_not_on_the_cores(monkeypatch):
    first = draw().sites["rate"]
    monkeypatch.setattr("bayes_mrmc.models.sampler.usable_cores", lambda: 1)
    np.testing.assert_array_equal(draw().sites["rate"], first)
    assert not np.array_equal(draw(seed=1).sites["rate"], first)
    assert len(np.unique(first[:, -1])) == 4


@pytest.mark.parametrize(
    "settings",
    [{"chains": 1}, {"draws": 0}, {"warmup": 25}, {"most_draws": 250}, {"acceptance": 1.0}],
)
def test_bad_settings_are_refused(settings):
    with pytest.raises(InputError, match=next(iter(settings))):
        SamplerSettings(**settings)


@pytest.mark.parametrize(
    ("modules", "heavy"),
    [
        ("latent.fit", "scipy.stats arviz arviz_stats xarray matplotlib"),
        ("draws netcdf sampler_settings latent.priors", "jax scipy.stats xarray"),
    ],
)
def test_imports_are_light(modules, heavy):
    imports = ", ".join(f"bayes_mrmc.models.{name}" for name in modules.split())
    code = f"import sys, {imports}; print(*set({heavy.split()}) & set(sys.modules))"
    run = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True)
    assert run.stdout.strip() == ""
