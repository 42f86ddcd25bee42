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
    """One study in float32, with NaN where the design has no reading. Fit for `jit` and `vmap`."""
    if model.modalities != design.modalities:
        raise InputError(
            f"The simulator has {model.modalities} modalities and the design {design.modalities}."
        )
    scores = model.draw(key, design)
    if not model.tied:
        scores = Scores(_with_last_bit(scores.negative, 0), _with_last_bit(scores.positive, 1))
    return Scores(
        *(
            values if mask.all() else jnp.where(mask, values, jnp.nan)
            for values, mask in zip(scores, design.masks, strict=True)
        )
    )


def _with_last_bit(values: Float[Array, "..."], bit: int) -> Float[Array, "..."]:
    """Rounding would tie a negative with a positive in one small study in a few hundred."""
    bits = jax.lax.bitcast_convert_type(values, jnp.int32)
    moved = jax.lax.bitcast_convert_type(bits & -2 | bit, jnp.float32)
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
    return to_table(_compiled(study_key(seed, study), model, design), design)


_compiled = jax.jit(simulate_scores)
