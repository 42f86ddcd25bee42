"""A number that is recorded with each reading whatever the case's truth, such as its duration."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax.scipy.special import ndtr
from jaxtyping import Array, ArrayLike, Float, PRNGKeyArray

from bayes_mrmc.simulation.design import Design
from bayes_mrmc.simulation.generator import normals
from bayes_mrmc.simulation.scores import Scores


class Timings(NamedTuple):
    """A value is its modality's mean plus normal terms for the reader, the case and the reading."""

    mean: Float[ArrayLike, " modality"]
    shared: Float[ArrayLike, "3"]
    """These are the variances of the three terms that all modalities share."""
    own: Float[ArrayLike, "3"]
    """Each modality adds three terms of its own, with these variances."""

    tied = False

    @property
    def modalities(self) -> int:
        return np.shape(self.mean)[-1]

    def auc(self) -> Float[Array, " modality"]:
        return jnp.full(self.modalities, 0.5)

    def positive_rate(self, threshold: ArrayLike) -> Float[Array, "modality truth"]:
        sd = jnp.sqrt(jnp.sum(self.shared) + jnp.sum(self.own))
        return jnp.stack([ndtr((jnp.asarray(self.mean) - threshold) / sd)] * 2, axis=1)

    def moved(self, modality: int, step: float, of_negatives: bool) -> "Timings":
        change = step * np.sqrt(np.sum(self.shared) + np.sum(self.own))
        return self._replace(mean=self.mean + change * np.eye(self.modalities)[modality])

    def draw(self, key: PRNGKeyArray, design: Design) -> Scores:
        readers, cases = design.reads.shape[1:]
        values = jnp.asarray(self.mean)[:, None, None]
        shapes = (readers, 1), (1, cases), (readers, cases)
        for term, (own_key, shape) in enumerate(zip(jax.random.split(key, 3), shapes, strict=True)):
            z = normals(own_key, (1 + self.modalities, *shape))
            values += jnp.sqrt(self.shared)[term] * z[0] + jnp.sqrt(self.own)[term] * z[1:]
        return Scores(values[..., ~design.truth], values[..., design.truth])
