"""Any simulator with a constant added to some of its scores."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Float, PRNGKeyArray

from bayes_mrmc.simulation.design import Design
from bayes_mrmc.simulation.scores import Scores, Simulator, of_wrapped


class Shifted(NamedTuple):
    """Tied scores stay on their scale: each moves by whole spacings, rounded at random."""

    base: Simulator
    shift: Float[ArrayLike, "modality truth"]
    auc_gain: Float[ArrayLike, " modality"]
    """The shift adds this to the AUC of `base`, for which there is no general formula."""
    spacing: float = 1.0

    modalities = of_wrapped("modalities")
    tied = of_wrapped("tied")

    def auc(self) -> Float[Array, " modality"]:
        return self.base.auc() + self.auc_gain

    def positive_rate(self, threshold: ArrayLike) -> Float[Array, "modality truth"]:
        def rate(shift: ArrayLike) -> Array:
            rates = jax.vmap(jax.vmap(self.base.positive_rate))(threshold - jnp.asarray(shift))
            return jnp.einsum("mtmt->mt", rates)

        if not self.tied:
            return rate(self.shift)
        whole, part = jnp.divmod(jnp.asarray(self.shift) / self.spacing, 1)
        return (1 - part) * rate(whole * self.spacing) + part * rate((whole + 1) * self.spacing)

    def draw(self, key: PRNGKeyArray, design: Design) -> Scores:
        base_key, *rounding_keys = jax.random.split(key, 3) if self.tied else (key,)
        classes = []
        for truth, scores in enumerate(self.base.draw(base_key, design)):
            shift = jnp.asarray(self.shift)[:, truth, None, None]
            if self.tied:
                uniform = jax.random.uniform(rounding_keys[truth], scores.shape, jnp.float32)
                shift = self.spacing * jnp.floor(shift / self.spacing + uniform)
            classes.append(scores + shift.astype(jnp.float32 if self.tied else scores.dtype))
        return Scores(*classes)


def lowered(model: Simulator, modality: int, amount: float, spacing: float = 1.0) -> Shifted:
    """Move all scores of one modality down, which raises its threshold and keeps its AUC."""
    own = np.arange(model.modalities) == modality
    return Shifted(model, np.outer(own, [-amount, -amount]), np.zeros(own.size), spacing)
