"""An endpoint without a dense form, measured on the host by the code that `analyze` runs."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import UInt32

from bayes_mrmc.estimators.dense import ByUnit, Frame, Measured


def measure_on_host(endpoint: Any, scores: Sequence[ByUnit], frame: Frame) -> Measured:
    """Studies are still drawn on the device, and their variances and posteriors found there."""
    # The callback's thread does not have float64 enabled, so numbers travel as their bits.
    table = jnp.concatenate(scores, axis=-1).astype(float)
    bits = jax.pure_callback(
        partial(_each_cell, endpoint, frame),
        jax.ShapeDtypeStruct((*table.shape[:2], table.shape[2] + 1, 2), jnp.uint32),
        jax.lax.bitcast_convert_type(table, jnp.uint32),
        vmap_method="expand_dims",
    )
    found = jax.lax.bitcast_convert_type(bits, jnp.float64)
    *influence, estimate = jnp.split(found, [scores[0].shape[2], table.shape[2]], axis=-1)
    return frame.measured(estimate[..., 0], influence)


def _each_cell(
    endpoint: Any, frame: Frame, bits: UInt32[Any, "*study modality reader case 2"]
) -> UInt32[np.ndarray, "*study modality reader case+1 2"]:
    """Return each cell's influence values, followed by its estimate."""
    table = np.asarray(bits).view(float)[..., 0]
    found = np.zeros((*table.shape[:-1], table.shape[-1] + 1))
    for *cell, sampled in zip(*np.nonzero(frame.used), frame.cells.sampled, strict=True):
        measure = endpoint.measure if sampled else endpoint.measure_alone
        negatives, positives = (np.flatnonzero(mask[*cell]) for mask in frame.masks)
        positives += frame.masks[0].shape[2]
        for study in np.ndindex(table.shape[:-3]):
            scores, row = table[*study, *cell], found[*study, *cell]
            row[-1], (row[negatives], row[positives]) = measure(
                (scores[negatives], scores[positives])
            )
    return found[..., None].view(np.uint32)
