"""Any endpoint of the ROC curve or of the user's, measured on the host by `analyze`'s own code."""

from dataclasses import dataclass
from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, UInt32

from bayes_mrmc.arrays import inverse
from bayes_mrmc.errors import InputError
from bayes_mrmc.estimators.endpoints import Endpoint
from bayes_mrmc.simulation.measured import Frame, Measured
from bayes_mrmc.simulation.scores import Scores, Simulator


@dataclass(frozen=True)
class HostEndpoint:
    """Studies are still drawn on the device, and their variances and posteriors found there."""

    endpoint: Endpoint

    classes = (0, 1)

    def __post_init__(self) -> None:
        if type(self.endpoint).sample is not Endpoint.sample:
            raise InputError(
                f"The {self.endpoint.name} cannot be simulated: it is no function of one reader's "
                "scores and their truth."
            )

    def truth(self, model: Simulator) -> Float[Array, " modality"]:
        raise InputError(
            f"The true {self.endpoint.name} has no formula. Give the scenario the values that "
            "`population_values` finds."
        )

    def measure(self, scores: Scores, frame: Frame, tied: bool) -> Measured:
        # The callback's thread does not have float64 enabled, so numbers travel as their bits.
        table = jnp.concatenate(scores, axis=-1).astype(float)
        shape = jax.ShapeDtypeStruct((*table.shape[:2], table.shape[2] + 1, 2), jnp.uint32)
        bits = jax.pure_callback(
            partial(self._on_host, frame),
            shape,
            jax.lax.bitcast_convert_type(table, jnp.uint32),
            vmap_method="expand_dims",
        )
        found = jax.lax.bitcast_convert_type(bits, jnp.float64)
        *influence, estimate = jnp.split(found, [frame.design.negatives, table.shape[2]], axis=-1)
        drift = tuple(
            values.sum(axis=-1) * inverse(count)
            for values, count in zip(influence, frame.counts, strict=True)
        )
        centred = tuple(
            values - mean[..., None] * mask
            for values, mean, mask in zip(influence, drift, frame.masks, strict=True)
        )
        return Measured(estimate[..., 0], centred, None, drift)

    def _on_host(
        self, frame: Frame, bits: UInt32[Array, "*study modality reader case 2"]
    ) -> UInt32[np.ndarray, "*study modality reader case+1 2"]:
        """Each cell's influence values, and then its estimate."""
        table = np.asarray(bits).view(float)[..., 0]
        found = np.zeros((*table.shape[:-1], table.shape[-1] + 1))
        for *cell, sampled in zip(*np.nonzero(frame.used), frame.cells.sampled, strict=True):
            measure = self.endpoint.measure if sampled else self.endpoint.measure_alone
            negatives, positives = (np.flatnonzero(mask[*cell]) for mask in frame.masks)
            positives += frame.design.negatives
            for study in np.ndindex(table.shape[:-3]):
                scores, row = table[*study, *cell], found[*study, *cell]
                row[-1], (row[negatives], row[positives]) = measure(
                    (scores[negatives], scores[positives])
                )
        return found[..., None].view(np.uint32)
