"""The latent posterior of one simulated study, on the device."""

from collections.abc import Sequence
from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Float, PRNGKeyArray

from bayes_mrmc.errors import InputError
from bayes_mrmc.models.latent.categories import MOST_CATEGORIES
from bayes_mrmc.models.latent.fit import size_refusal
from bayes_mrmc.models.latent.mapped import Gate as Gate
from bayes_mrmc.models.latent.mapped import MappedSettings as MappedSettings
from bayes_mrmc.models.latent.mapped import fit_scores
from bayes_mrmc.models.latent.priors import LatentPriors
from bayes_mrmc.simulation import Design, Ratings, Scores, Simulator
from bayes_mrmc.study.contrasts import Target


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


def of_targets(
    aucs: Float[Array, "... modality"], targets: Sequence[Target]
) -> Float[Array, "... target"]:
    each = [aucs[..., a] if b is None else aucs[..., a] - aucs[..., b] for a, b in targets]
    return jnp.stack(each, axis=-1)
