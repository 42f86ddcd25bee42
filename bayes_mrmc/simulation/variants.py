"""Departures from the Roe-Metz model: clustered regions, hidden lesions and ordinal ratings."""

from dataclasses import replace
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax.scipy.special import ndtr
from jaxtyping import Array, ArrayLike, Float, Key, PRNGKeyArray

from bayes_mrmc.errors import InputError
from bayes_mrmc.simulation.bivariate import bivariate_cdf
from bayes_mrmc.simulation.checks import LARGEST, Numbers, shares, variances, within
from bayes_mrmc.simulation.design import Design
from bayes_mrmc.simulation.formula import Formula, StandardDraws, standard_effects
from bayes_mrmc.simulation.generator import normals
from bayes_mrmc.simulation.roe_metz import RoeMetz
from bayes_mrmc.simulation.scores import Scores, Simulator, layers, of_wrapped
from bayes_mrmc.simulation.shifted import lowered

_FAR = 40.0
"""So many standard deviations stand in for an infinite cutpoint."""


class Clustered(NamedTuple):
    """Regions of one patient, of either truth, are correlated in every term that has a case.

    The design says which regions share a patient. The true AUC compares regions of different
    patients, so it is that of `base`.
    """

    base: RoeMetz
    correlation: Float[Array, ""]

    modalities = of_wrapped("modalities")
    tied = False
    auc = of_wrapped("auc")
    positive_rate = of_wrapped("positive_rate")

    def moved(self, modality: int, step: float, of_negatives: bool) -> Simulator:
        if of_negatives:
            return lowered(self, modality, step * self.base.gap_sd(modality))
        return _moved_inside(self, modality, step, of_negatives)

    def draw(self, key: PRNGKeyArray, design: Design) -> Scores:
        if design.cluster is None:
            raise InputError("Clustered regions need a design with patients.")
        region_key, patient_key = jax.random.split(key)
        shape = design.modalities, 1 + design.readers, int(design.cluster.max()) + 1
        patients = normals(patient_key, shape)
        correlation = jnp.asarray(self.correlation, jnp.float32)
        region_sd, patient_sd = jnp.sqrt(1 - correlation), jnp.sqrt(correlation)
        effects = []
        for truth, (reader, case, reading) in enumerate(standard_effects(region_key, design)):
            patient = patient_sd * patients[..., design.cluster[design.truth == truth]]
            case, reading = region_sd * case + patient[:, :1], region_sd * reading + patient[:, 1:]
            effects.append(StandardDraws(reader, case, reading))
        return self.base.formula(region_key, design).assemble(*effects)


class HiddenLesions(NamedTuple):
    """A share of the positives is scored, by every reader, as a negative would be.

    A lesion that is hidden from the modality with the smaller share is hidden from the others.
    """

    base: Simulator
    share: Float[Array, " modality"]

    modalities = of_wrapped("modalities")
    tied = of_wrapped("tied")

    def auc(self) -> Float[Array, " modality"]:
        return (1 - self.share) * self.base.auc() + self.share / 2

    def positive_rate(self, threshold: ArrayLike) -> Float[Array, "modality truth"]:
        rate = self.base.positive_rate(threshold)
        return rate + self.share[:, None] * (rate[:, :1] - rate)

    def moved(self, modality: int, step: float, of_negatives: bool) -> Simulator:
        return _moved_inside(self, modality, step, of_negatives)

    def draw(self, key: PRNGKeyArray, design: Design) -> Scores:
        base_key, hiding_key = jax.random.split(key)
        # Each positive gets a negative twin, placed after the real negatives.
        cases = np.concatenate([np.arange(design.truth.size), np.flatnonzero(design.truth)])
        twinned = replace(design.of_cases(cases), truth=np.pad(design.truth, (0, design.positives)))
        negative, positive = self.base.draw(base_key, twinned)
        negative, twin = jnp.split(negative, [design.negatives], axis=-1)
        visibility = jax.random.uniform(hiding_key, (design.positives,), jnp.float32)
        hidden = visibility < jnp.asarray(self.share, jnp.float32)[:, None, None]
        return Scores(negative, jnp.where(hidden, twin, positive))


type Latent = RoeMetz | Clustered | HiddenLesions


class Ratings(NamedTuple):
    """Latent scores are cut into ratings 1, 2, ..., or by one cutpoint into decisions 0 and 1.

    Each reader takes one style at random, and moves all its cutpoints by a normal shift.
    """

    latent: Latent
    cutpoints: Float[Array, "style modality cut"]
    """They ascend. Infinite ones stand for ratings that a style never uses."""
    shift: Float[Array, ""]
    """This is the variance of a reader's shift."""

    modalities = of_wrapped("modalities")
    tied = True

    def auc(self) -> Float[Array, " modality"]:
        # Measured from the reader's cutpoints, two scores are normal and share only the shift.
        cuts, sd, hidden = self._standardized()
        negative, positive = cuts[..., 0], cuts[..., 1]
        rho = (self.shift / sd.prod(axis=-1))[:, None]
        # P(positive rated higher) - P(lower) telescopes into a sum over neighbouring cutpoints.
        lead = bivariate_cdf(negative[..., :-1], positive[..., 1:], rho)
        lag = bivariate_cdf(negative[..., 1:], positive[..., :-1], rho)
        return 0.5 + (1 - hidden) * (lead - lag).sum(axis=-1).mean(axis=0) / 2

    def positive_rate(self, threshold: ArrayLike) -> Float[Array, "modality truth"]:
        cuts, _, hidden = self._standardized()
        below = (self.lowest + np.arange(cuts.shape[2] - 1) < jnp.asarray(threshold)).sum()
        rate = ndtr(-cuts[:, :, below]).mean(axis=0)
        return rate + hidden[:, None] * (rate[:, :1] - rate)

    def moved(self, modality: int, step: float, of_negatives: bool) -> Simulator:
        if not of_negatives:
            return _moved_inside(self, modality, step, of_negatives)
        amount = step * layers(self)[-1].gap_sd(modality) * (np.arange(self.modalities) == modality)
        return self._replace(cutpoints=self.cutpoints + amount[:, None])

    @property
    def lowest(self) -> int:
        """The lowest score is 0 for decisions, and 1 for ratings."""
        return 0 if self.cutpoints.shape[-1] == 1 else 1

    def _standardized(self) -> tuple[Float[Array, "style modality cut truth"], Array, Array]:
        """Return the cutpoints from -inf to inf as z-scores, their SDs, and the share hidden."""
        _, *wrappers, latent = layers(self)
        if not isinstance(latent, RoeMetz) or {*map(type, wrappers)} - {Clustered, HiddenLesions}:
            raise InputError("Ratings need Roe-Metz scores, with or without clusters or hiding.")
        visible = jnp.ones(self.modalities)
        for wrapper in wrappers:
            visible *= 1 - wrapper.share if isinstance(wrapper, HiddenLesions) else 1
        sd = jnp.sqrt(latent.score_variance + self.shift)
        cuts = jnp.pad(self.cutpoints, ((0, 0), (0, 0), (1, 1)), constant_values=(-np.inf, np.inf))
        cuts = jnp.clip(cuts, -LARGEST, LARGEST)[..., None] - latent.means[:, None]
        return jnp.clip(cuts / sd[:, None], -_FAR, _FAR), sd, 1 - visible

    @staticmethod
    def keys(key: PRNGKeyArray) -> Key[Array, "3"]:
        """Return the keys of the latent scores, the styles and the shifts."""
        return jax.random.split(key, 3)

    def draw(self, key: PRNGKeyArray, design: Design) -> Scores:
        cuts, latent = self._cuts(key, design), self.latent.draw(self.keys(key)[0], design)
        return Scores(*(self._rating(each, cuts) for each in latent))

    def formula(self, key: PRNGKeyArray, design: Design) -> Formula:
        """There is one only for ratings of plain Roe-Metz scores."""
        assert isinstance(self.latent, RoeMetz)
        cuts, latent = self._cuts(key, design), self.latent.formula(self.keys(key)[0], design)
        return latent._replace(
            terms=lambda reader: (latent.terms(reader), cuts),
            score=lambda terms, *draws: self._rating(latent.score(terms[0], *draws), terms[1]),
        )

    def _cuts(self, key: PRNGKeyArray, design: Design) -> list[Float[Array, "modality reader 1"]]:
        _, style_key, shift_key = self.keys(key)
        styles = jnp.asarray(self.cutpoints, jnp.float32)
        style = jax.random.randint(style_key, (design.readers,), 0, len(styles), jnp.int32)
        shift = jnp.sqrt(jnp.asarray(self.shift, jnp.float32)) * normals(shift_key, style.shape)
        return list((styles[style] + shift[:, None, None]).T[..., None])

    def _rating(self, latent: Array, cuts: list[Array]) -> Array:
        return jnp.asarray(sum((latent > cut for cut in cuts), np.float32(self.lowest)))


def _moved_inside(model: Any, modality: int, step: float, of_negatives: bool) -> Simulator:
    """Move the simulator that this one wraps."""
    return type(model)(model[0].moved(modality, step, of_negatives), *model[1:])


def make_clustered(base: RoeMetz, correlation: float) -> Clustered:
    return Clustered(base, shares("correlation", correlation))


def make_hidden_lesions(base: Simulator, share: Numbers) -> HiddenLesions:
    return HiddenLesions(base, shares("share", share, (base.modalities,)))


def make_ratings(latent: Latent, cutpoints: Numbers, shift: float = 0.0) -> Ratings:
    """`cutpoints` is one number, a list, a list for each modality, or such lists for each style."""
    cuts = np.atleast_1d(within("cutpoints", cutpoints, None, -np.inf, np.inf))
    shape = len(cuts) if cuts.ndim == 3 else 1, latent.modalities, cuts.shape[-1]
    cuts = within("cutpoints", cutpoints, shape, -np.inf, np.inf)
    if cuts.size == 0 or (cuts[..., 1:] < cuts[..., :-1]).any():
        raise InputError(f"cutpoints must be at least one number, ascending; got {cutpoints!r}.")
    return Ratings(latent, cuts, variances("shift", shift))
