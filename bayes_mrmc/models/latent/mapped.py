"""`fit_latent` as one pure function of a study's scores, to be mapped over many studies."""

from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, Int, PRNGKeyArray

from bayes_mrmc import runtime
from bayes_mrmc.errors import InputError, require_positive, require_probability
from bayes_mrmc.models.diagnostics import TOLERATED_DIVERGENCES, bulk_ess, rank_rhat
from bayes_mrmc.models.latent.categories import MOST_CATEGORIES, Categories, categorise_on_device
from bayes_mrmc.models.latent.curves import LatentDraws, derive_weighted
from bayes_mrmc.models.latent.model import SITES, latent_data, latent_model
from bayes_mrmc.models.latent.packing import Packed, Readings, pack_readings
from bayes_mrmc.models.latent.priors import LatentPriors
from bayes_mrmc.models.sampler_core import LEAST_WARMUP, run_chain
from bayes_mrmc.models.sampler_target import flatten_model
from bayes_mrmc.simulation.design import Design
from bayes_mrmc.simulation.scores import Scores

LEAST_DRAWS = 25


@dataclass(frozen=True)
class MappedSettings:
    """A run of fixed length, with a lighter gate than a user's own fit. Counts are per chain."""

    chains: int = 2
    warmup: int = 100
    draws: int = 300
    trajectory: float = 3.5
    most_steps: float = 100.0
    """The cap on the mean leapfrog steps of a trajectory."""
    acceptance: float = 0.75
    most_rhat: float = 1.05
    least_ess: float = 100.0

    def __post_init__(self) -> None:
        for name, least in ("chains", 2), ("warmup", LEAST_WARMUP), ("draws", LEAST_DRAWS):
            count = getattr(self, name)
            if not (isinstance(count, int) and count >= least):
                raise InputError(f"{name} must be a whole number, {least} or more; got {count}.")
        if not self.most_rhat > 1:
            raise InputError(f"most_rhat must exceed 1; got {self.most_rhat}.")
        for name in "least_ess", "trajectory", "most_steps":
            require_positive(name, getattr(self, name))
        require_probability("acceptance", self.acceptance)


class Gate(NamedTuple):
    """Whether each quantity's draws can be trusted."""

    unconverged: Bool[Array, " quantity"]
    """R-hat or the effective sample size is past its limit, or too many trajectories diverged."""
    rhat: Float[Array, " quantity"]
    ess: Float[Array, " quantity"]
    divergences: Int[Array, ""]


class MappedFit(NamedTuple):
    draws: LatentDraws
    diverged: Bool[Array, "chain draw"]

    def gate(self, series: Float[Array, "draw quantity"], settings: MappedSettings) -> Gate:
        by_chain = series.reshape(*self.diverged.shape, -1)
        rhat, ess = rank_rhat(by_chain), bulk_ess(by_chain)
        passed = (rhat <= settings.most_rhat) & (ess >= settings.least_ess)
        passed &= self.diverged.mean() <= TOLERATED_DIVERGENCES
        return Gate(~passed, rhat, ess, self.diverged.sum())


def fit_scores(
    key: PRNGKeyArray,
    scores: Scores,
    design: Design,
    priors: LatentPriors,
    settings: MappedSettings,
    levels: int = MOST_CATEGORIES,
) -> MappedFit:
    """Needs float64. Where scores take at most `levels` values, saying so saves time."""
    chain_key, bootstrap_key = jax.random.split(key)
    categories, readings = pack_scores(scores, design, levels)
    data = latent_data(readings, priors)
    target = flatten_model(latent_model, data, SITES)
    chain = partial(
        run_chain,
        target,
        data=data,
        warmup=settings.warmup,
        draws=settings.draws,
        steps=settings.most_steps,
        trajectory=settings.trajectory,
        acceptance=settings.acceptance,
    )
    keys = jax.random.split(chain_key, settings.chains)
    run = jax.lax.map(chain, keys) if runtime.for_cpu() else jax.vmap(chain)(keys)
    bootstrap = jax.random.exponential(bootstrap_key, (run.diverged.size, design.readers))
    draws = derive_weighted(target.unpack(run.draws.astype(float)), categories, bootstrap)
    return MappedFit(draws, run.diverged)


def pack_scores(scores: Scores, design: Design, levels: int) -> tuple[Categories, Packed]:
    """What `categorise` and `pack` make of the study's table."""
    by_class = np.argsort(design.truth, kind="stable")
    table = jnp.concatenate(scores, axis=-1)[..., np.argsort(by_class)]
    table = jnp.where(design.reads, table, jnp.nan)
    categories = categorise_on_device(table, design.truth, min(levels, MOST_CATEGORIES))
    modality, reader, case = np.nonzero(design.reads)
    categories = categories._replace(category=categories.category[modality, reader, case])
    readings = Readings(modality, reader, case, design.truth, design.cluster)
    return categories, pack_readings(readings, categories)
