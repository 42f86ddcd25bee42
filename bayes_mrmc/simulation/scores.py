"""One simulated study: its scores as arrays, and as a table that `analyze` reads."""

from typing import NamedTuple, Protocol

import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd
from jax.typing import ArrayLike
from jaxtyping import Array, Float, PRNGKeyArray

from bayes_mrmc.errors import InputError
from bayes_mrmc.simulation.design import Design
from bayes_mrmc.simulation.streams import study_key

jax.tree_util.register_static(Design)


class Scores(NamedTuple):
    negative: Float[Array, "modality reader negative"]
    positive: Float[Array, "modality reader positive"]


class Simulator(Protocol):
    """Parameters that know how to make a study. Each is a NamedTuple of arrays.

    One may also have `moved(modality, step, of_negatives)`, which says how its effect is changed:
    see `effects.effect_path`.
    """

    @property
    def modalities(self) -> int: ...

    @property
    def tied(self) -> bool:
        """Whether scores take few values."""

    def draw(self, key: PRNGKeyArray, design: Design) -> Scores:
        """What every reader would give every case, read or not."""

    def auc(self) -> Float[Array, " modality"]:
        """The empirical AUC, ties counting half, over the populations of readers and cases."""

    def positive_rate(self, threshold: ArrayLike) -> Float[Array, "modality truth"]:
        """The chance that a score is at least `threshold`, over the same populations."""


def simulate_scores(key: PRNGKeyArray, model: Simulator, design: Design) -> Scores:
    """Draw one study, with NaN where the design has no reading. It can be traced and mapped."""
    if model.modalities != design.modalities:
        raise InputError(
            f"The simulator has {model.modalities} modalities and the design {design.modalities}."
        )
    scores = [
        each if jnp.issubdtype(each.dtype, jnp.floating) else each.astype(jnp.float32)
        for each in model.draw(key, design)
    ]
    dtype = jnp.result_type(*scores)
    scores = [each.astype(dtype) for each in scores]
    # Shorter floats have no bit to spare, and the analyses count their ties instead.
    if not model.tied and dtype.itemsize >= 4:
        scores = [_with_last_bit(each, truth) for truth, each in enumerate(scores)]
    return Scores(
        *(
            values if mask.all() else jnp.where(mask, values, jnp.nan)
            for values, mask in zip(scores, design.masks, strict=True)
        )
    )


def _with_last_bit(values: Float[Array, "..."], bit: int) -> Float[Array, "..."]:
    """Rounding would tie a negative with a positive in one small study in a few hundred."""
    bits = jax.lax.bitcast_convert_type(values, f"int{8 * values.dtype.itemsize}")
    moved = jax.lax.bitcast_convert_type(bits & -2 | bit, values.dtype)
    return values + jax.lax.stop_gradient(moved - values)


def to_table(scores: Scores, design: Design) -> pd.DataFrame:
    """A row per reading. Modalities are A, B, ...; readers, cases and clusters count from 1."""
    values = np.empty(design.reads.shape)
    values[..., ~design.truth], values[..., design.truth] = scores
    modality, reader, case = np.nonzero(design.reads)
    table = {
        "reader": reader + 1,
        "case": case + 1,
        "modality": np.array(design.labels)[modality],
        "score": values[design.reads],
        "truth": design.truth[case].astype(int),
    }
    if design.cluster is not None:
        table["cluster"] = design.cluster[case] + 1
    return pd.DataFrame(table)


def simulate_table(model: Simulator, design: Design, seed: int = 0, study: int = 0) -> pd.DataFrame:
    """The very study that the engine analyses under this seed and number."""
    with jax.enable_x64(True):
        return to_table(_compiled(study_key(seed, study), model, design), design)


_compiled = jax.jit(simulate_scores)
