"""What a simulator is, and how one study is drawn from it, as arrays or as a table."""

from typing import Any, NamedTuple, Protocol

import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd
from jaxtyping import Array, ArrayLike, Float, PRNGKeyArray

from bayes_mrmc.errors import require_count
from bayes_mrmc.runtime import key_from_seed
from bayes_mrmc.simulation.design import Design
from bayes_mrmc.study.marks import Marks, marks_table

jax.tree_util.register_static(Design)

MOST_STUDIES = 2**32
"""A study's number goes into its key as 32 bits."""


class Scores(NamedTuple):
    negative: Float[Array, "modality reader negative"]
    positive: Float[Array, "modality reader positive"]


class Simulator(Protocol):
    """Parameters that know how to make a study. Each is a NamedTuple of arrays.

    A simulator that wraps another has it as its first field. One may also have
    `moved(modality, step, of_negatives)`, which changes its effect: see `effects.effect_path`.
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


def of_wrapped(name: str) -> Any:
    """Make a member that a simulator takes over unchanged from the one that it wraps."""
    return property(lambda self: getattr(self[0], name))


def layers(model: Any) -> list[Any]:
    """List a simulator, the one that it wraps, and so on to the innermost."""
    wraps = isinstance(model, tuple) and len(model) > 0 and hasattr(model[0], "draw")
    return [model, *layers(model[0])] if wraps else [model]


def makes_marks(model: Any) -> bool:
    """Such a simulator has `draw_marks`, and its scores are the highest ratings."""
    return hasattr(model, "draw_marks")


def study_key(seed: int, study: int = 0) -> PRNGKeyArray:
    """Return the key that the engine gives to this study, whatever the batches and devices."""
    require_count("The study's number", study, 0, MOST_STUDIES - 1)
    return jax.random.fold_in(key_from_seed(seed), study)


def simulate_scores(key: PRNGKeyArray, model: Simulator, design: Design) -> Scores:
    """Draw one study, with NaN where the design has no reading. It can be traced and mapped."""
    design.require_modalities(model.modalities)
    scores = [
        each if jnp.issubdtype(each.dtype, jnp.floating) else each.astype(jnp.float32)
        for each in model.draw(key, design)
    ]
    dtype = jnp.result_type(*scores)
    scores = [each.astype(dtype) for each in scores]
    # Shorter floats have no bit to spare, and the analyses count their ties instead.
    if not model.tied and dtype.itemsize >= 4:
        scores = [_untied(each, truth) for truth, each in enumerate(scores)]
    pairs = zip(scores, design.masks, strict=True)
    return Scores(*(each if mask.all() else jnp.where(mask, each, jnp.nan) for each, mask in pairs))


def with_last_bit(values: Float[Array, "*shape"], bit: ArrayLike) -> Float[Array, "*shape"]:
    """Rounding would tie a negative with a positive in one small study in a few hundred."""
    bits = jax.lax.bitcast_convert_type(values, f"int{8 * values.dtype.itemsize}")
    return jax.lax.bitcast_convert_type(bits & -2 | bit, values.dtype)


def _untied(values: Float[Array, "*shape"], truth: int) -> Float[Array, "*shape"]:
    """Mark the scores with their truth, and keep their gradient."""
    return values + jax.lax.stop_gradient(with_last_bit(values, truth) - values)


def to_table(scores: Scores, design: Design) -> pd.DataFrame:
    """Give each reading a row. Modalities are A, B, ...; all other labels count from 1."""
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


def simulate_table(model: Any, design: Design, seed: int = 0, study: int = 0) -> pd.DataFrame:
    """Draw the very study that the engine analyses under this seed and number."""
    with jax.enable_x64(True):
        key = study_key(seed, study)
        table = to_table(jax.jit(simulate_scores)(key, model, design), design)
        if not makes_marks(model):
            return table
        classes, parts = jax.jit(type(model).draw_marks)(model, key, design), []
    for negative, positive in zip(*classes, strict=True):
        parts.append(values := np.empty((len(positive), *design.reads.shape)))
        values[..., ~design.truth], values[..., design.truth] = negative, positive
    return marks_table(table, Marks(*(each[:, design.reads] for each in parts)))
