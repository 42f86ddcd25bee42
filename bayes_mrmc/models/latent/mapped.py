"""`fit_latent` as one pure function of a study's scores, to be mapped over many studies."""

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Bool, Float, PRNGKeyArray

from bayes_mrmc.errors import InputError
from bayes_mrmc.models.diagnostics import Gate, gate
from bayes_mrmc.models.latent.categories import MOST_CATEGORIES, Categories, categorise_curve
from bayes_mrmc.models.latent.curves import LatentDraws, derive_draws
from bayes_mrmc.models.latent.limits import size_refusal
from bayes_mrmc.models.latent.model import latent_data, latent_model
from bayes_mrmc.models.latent.packing import Packed, ReadingIndex, pack
from bayes_mrmc.models.latent.priors import LatentPriors
from bayes_mrmc.models.sampler_core import run_chains
from bayes_mrmc.models.sampler_settings import MappedSettings
from bayes_mrmc.simulation import Design, Ratings, Scores, Simulator
from bayes_mrmc.study.contrasts import Target, of_targets


class MappedFit(NamedTuple):
    draws: LatentDraws
    diverged: Bool[Array, "chain draw"]

    def gate(self, series: Float[Array, "_ quantity"], settings: MappedSettings) -> Gate:
        """Judge quantities whose draws lie chain after chain."""
        return gate(series.reshape(*self.diverged.shape, -1), self.diverged, settings)


def fit_scores(
    key: PRNGKeyArray,
    scores: Scores,
    design: Design,
    priors: LatentPriors,
    settings: MappedSettings,
    levels: int = MOST_CATEGORIES,
) -> MappedFit:
    """Fit one study, under float64. A bound on the number of distinct scores saves time."""
    chain_key, bootstrap_key = jax.random.split(key)
    categories, readings = pack_scores(scores, design, levels)
    data = latent_data(readings, priors)
    run = run_chains(chain_key, latent_model, data, LatentDraws._fields, settings)
    bootstrap = jax.random.exponential(bootstrap_key, (run.diverged.size, design.readers))
    return MappedFit(derive_draws(run.sites, categories, bootstrap), run.diverged)


def pack_scores(scores: Scores, design: Design, levels: int) -> tuple[Categories, Packed]:
    """Categorise and pack simulated scores, just as a user's fit does with their table."""
    by_class = np.argsort(design.truth, kind="stable")
    table = jnp.concatenate(scores, axis=-1)[..., np.argsort(by_class)]
    table = jnp.where(design.reads, table, jnp.nan)
    one = partial(categorise_curve, truth=design.truth, most=min(levels, MOST_CATEGORIES))
    categories = jax.vmap(jax.vmap(one))(table)
    modality, reader, case = np.nonzero(design.reads)
    categories = categories._replace(category=categories.category[modality, reader, case])
    readings = ReadingIndex(modality, reader, case, design.truth, design.cluster)
    return categories, pack(readings, categories)


class Sampled(NamedTuple):
    """A posterior that is known by its draws."""

    draws: Float[Array, " draw"]

    @property
    def mean(self) -> Array:
        return self.draws.mean()

    @property
    def sd(self) -> Array:
        return self.draws.std(ddof=1)

    def cdf(self, value: ArrayLike) -> Array:
        return jnp.mean(self.draws <= jnp.asarray(value)[..., None], axis=-1, dtype=float)

    def quantile(self, probability: np.ndarray) -> Array:
        # At these plotting positions one more draw falls below the quantile with just that chance.
        size = len(self.draws)
        return jnp.quantile(self.draws, jnp.clip((probability * (size + 1) - 1) / (size - 1), 0, 1))


def require_fittable(design: Design) -> None:
    if reason := size_refusal(design.readings, design.modalities * design.readers):
        raise InputError(reason)


def levels_of(model: Simulator) -> int:
    """How many categories the latent model can need for this simulator's scores."""
    return model.cutpoints.shape[-1] + 1 if isinstance(model, Ratings) else MOST_CATEGORIES


def latent_marginals(
    key: PRNGKeyArray,
    scores: Scores,
    model: Simulator,
    design: Design,
    targets: Sequence[Target],
    priors: LatentPriors | None = None,
    settings: MappedSettings | None = None,
) -> tuple[list[Sampled], Gate]:
    """The posteriors that `fit_latent` gives for the study's table, and the gate of each.

    They are of the AUC of scores as tied as the study's, on which `analyze` decides too. Without
    ties that is the smooth AUC.
    """
    settings = settings or MappedSettings()
    fit = fit_scores(key, scores, design, priors or LatentPriors(), settings, levels_of(model))
    series = of_targets(fit.draws.tied_auc if model.tied else fit.draws.auc, targets)
    return [Sampled(draws) for draws in series.T], fit.gate(series, settings)
