"""The model that `agreement` fits, as a simulator; and bounded, rounded scores built on it."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, PRNGKeyArray

from bayes_mrmc.errors import InputError
from bayes_mrmc.simulation.checks import Numbers, numbers, shares, variances
from bayes_mrmc.simulation.quantitative.plan import (
    Measurer,
    Plan,
    SimulatedScores,
    in_float32,
    standard_terms,
)

type One = Float[Array | np.ndarray, ""]
type EachModality = Float[Array | np.ndarray, " modality"]
type Sd = EachModality | One


class RandomEffects(NamedTuple):
    """z is the mean plus normal terms with these SDs, plus the reader's noise.

    A modality's `slope` multiplies the cluster and case terms that all modalities share.
    Log noise varies by reader and by reader in a modality. The share `carried` of a reader's error
    on a case recurs in both modalities, and of the rest the share `fresh` is new in each replicate.
    The score is centre + (exp(bend z) - 1) / bend, or centre + z with no bend, kept within `span`.
    """

    mean: EachModality = np.array([0.0, 0.2])
    slope: EachModality = np.array([1.0, 1.0])
    sd_cluster: One = np.array(1.5)
    sd_case: One = np.array(1.5)
    sd_reader: EachModality = np.array([0.4, 0.4])
    sd_reader_cluster: One = np.array(0.3)
    sd_modality_reader_cluster: One = np.array(0.2)
    sd_modality_reader: EachModality = np.array([0.2, 0.2])
    sd_modality_case: EachModality = np.array([0.3, 0.3])
    sd_modality_cluster: EachModality = np.array([0.3, 0.3])
    noise: EachModality = np.array([0.8, 0.8])
    log_noise_sd_reader: One = np.array(0.2)
    log_noise_sd_modality_reader: One = np.array(0.1)
    carried: EachModality = np.array([0.3, 0.3])
    fresh: EachModality = np.array([0.8, 0.8])
    centre: One = np.array(0.0)
    bend: One = np.array(0.0)
    span: Float[Array | np.ndarray, " 2"] = np.array([-1e12, 1e12])

    def draw(self, key: PRNGKeyArray, plan: Plan) -> SimulatedScores:
        model = in_float32(self)
        z, bend = model.additive(key, plan), model.bend
        bent = jnp.where(bend == 0, z, jnp.expm1(bend * z) / jnp.where(bend == 0, 1, bend))
        return jnp.clip(model.centre + bent, *model.span)

    def additive(self, key: PRNGKeyArray, plan: Plan) -> SimulatedScores:
        replicates, _, groups, readers, cases = plan.shape
        size = plan.cases_per_cluster
        clusters = cases // size
        terms = standard_terms(
            key,
            case=(3, groups, 1, cases),
            cluster=(3, groups, 1, clusters),
            reader=(3, groups, readers, 1),
            visit=(3, groups, readers, clusters),
            log_noise=(3, groups, readers, 1),
            error=(3, groups, readers, cases),
            fresh=(replicates if replicates > 1 else 0, *plan.shape[1:]),
        )

        def term(name: str, shared: Sd, own: Sd) -> Float[Array, "modality group _ _"]:
            return _by_modality(shared) * terms[name][0] + _by_modality(own) * terms[name][1:]

        by_cluster = term("cluster", self.slope * self.sd_cluster, self.sd_modality_cluster)
        by_cluster += term("visit", self.sd_reader_cluster, self.sd_modality_reader_cluster)
        z = _by_modality(self.mean) + jnp.repeat(by_cluster, size, axis=-1)
        z += term("case", self.slope * self.sd_case, self.sd_modality_case)
        z += term("reader", self.sd_reader, self.sd_modality_reader)

        fresh = (1 - self.carried) * self.fresh if replicates > 1 else 0.0
        own = jnp.sqrt(jnp.maximum(1 - self.carried - fresh, 0))
        error = term("error", jnp.sqrt(self.carried), own)[None]
        if replicates > 1:
            error += _by_modality(jnp.sqrt(fresh)) * terms["fresh"]
        log_noise = term("log_noise", self.log_noise_sd_reader, self.log_noise_sd_modality_reader)
        return z + _by_modality(self.noise) * jnp.exp(log_noise) * error


class Bounded(NamedTuple):
    """Scores from 0 to `ceiling`, such as a density in percent.

    The logistic function takes the latent score to the range from -`faint` to `ceiling`, and what
    falls below zero is reported as zero. A score is rounded to the nearest favourite value with
    probability `favouring`, and otherwise to a whole number.
    """

    latent: RandomEffects
    ceiling: One
    faint: One
    favouring: One
    favourites: Float[Array | np.ndarray, " favourite"]

    def draw(self, key: PRNGKeyArray, plan: Plan) -> SimulatedScores:
        model = in_float32(self)
        latent_key, habit_key = jax.random.split(key)
        share = jax.nn.sigmoid(model.latent.additive(latent_key, plan))
        exact = jnp.maximum((model.ceiling + model.faint) * share - model.faint, 0)
        favourite = jnp.full_like(exact, model.favourites[0])
        for below, above in zip(model.favourites[:-1], model.favourites[1:], strict=True):
            favourite = jnp.where(2 * exact > below + above, above, favourite)
        habit = jax.random.uniform(habit_key, (exact.size,), jnp.float32).reshape(exact.shape)
        whole = jnp.minimum(jnp.round(exact), model.ceiling)
        return jnp.where(habit < model.favouring, favourite, whole)


class Copied(NamedTuple):
    """Each score of modality B is the reader's own score of A, with probability `share`."""

    model: Measurer
    share: float

    def draw(self, key: PRNGKeyArray, plan: Plan) -> SimulatedScores:
        scores_key, copy_key = jax.random.split(key)
        scores = self.model.draw(scores_key, plan)
        copied = jax.random.uniform(copy_key, scores[:, :1].shape, jnp.float32) < self.share
        return jnp.where(copied, scores[:, :1], scores)


_DENSITY: dict[str, Any] = {
    "mean": (-2.65, -2.55),
    "sd_cluster": 0.95,
    "sd_case": 0.55,
    "sd_reader": 0.6,
    "sd_reader_cluster": 0.3,
    "sd_modality_reader_cluster": 0.1,
    "sd_modality_reader": 0.15,
    "sd_modality_case": 0.1,
    "sd_modality_cluster": 0.1,
    "noise": 0.45,
}
_FAVOURITES = (0, 1, 5, 10, 15, 20, 25, 30, 40, 50, 60, 70, 75, 80, 90, 100)


def make_random_effects(**changes: Numbers) -> RandomEffects:
    """Clustered normal scores. What belongs to a modality is one number, or one for each."""
    values = RandomEffects()._asdict()
    if unknown := sorted(changes.keys() - values.keys()):
        raise InputError(f"The model has no parameter {unknown[0]!r}; it has {', '.join(values)}.")
    checks = dict.fromkeys(("mean", "slope", "centre", "bend", "span"), numbers)
    checks |= dict.fromkeys(("carried", "fresh"), shares)
    for name, value in changes.items():
        values[name] = checks.get(name, variances)(name, value, np.shape(values[name]))
    model = RandomEffects(**values)
    if not model.span[0] < model.span[1]:
        raise InputError(f"span must be a lower and a higher score; got {changes['span']!r}.")
    return model


def make_bounded(
    *,
    ceiling: float = 100.0,
    faint: float = 0.5,
    favouring: float = 0.65,
    favourites: Numbers | None = None,
    **latent: Numbers,
) -> Bounded:
    """By default like pathologists' densities of lymphocytes. `latent` is on the logit scale."""
    if unused := sorted(latent.keys() & {"centre", "bend", "span"}):
        raise InputError(f"{unused[0]} does not apply to bounded scores.")
    top = variances("ceiling", ceiling)
    usual = [each for each in _FAVOURITES if each < top] + [top]
    chosen = np.unique(numbers("favourites", usual if favourites is None else favourites, None))
    if not (chosen.size and chosen[0] >= 0 and chosen[-1] <= top and top > 0):
        raise InputError(f"favourites must lie from 0 to a positive ceiling; got {favourites!r}.")
    model = make_random_effects(**(_DENSITY | latent))
    return Bounded(model, top, variances("faint", faint), shares("favouring", favouring), chosen)


def _by_modality(values: Sd) -> Float[Array, "#modality 1 1 1"]:
    return jnp.reshape(values, (-1, 1, 1, 1))
