"""A simulator as a formula for one score, which whole arrays and the fused kernel both evaluate.

A study's standard normal draws are one table, shaped (modality, 1 + reader, 2 + case). Its first
row is the cases', and its first two columns are the readers', one for each truth class.
"""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, PRNGKeyArray, PyTree

from bayes_mrmc.simulation.design import Design
from bayes_mrmc.simulation.generator import normals
from bayes_mrmc.simulation.scores import Scores

type CaseDraws = Sequence[Array] | Array
"""A case, or a reader's reading of it, has as many standard normal draws as modalities."""


class StandardDraws(NamedTuple):
    """The standard normal draws behind one truth class."""

    reader: Float[Array, "modality reader 1"]
    case: Float[Array, "modality 1 case"]
    reader_case: Float[Array, "modality reader case"]


class Formula(NamedTuple):
    key: PRNGKeyArray
    """The table is drawn with this key."""
    terms: Callable[[Float[Array, "modality reader truth"]], PyTree]
    """From the readers' draws, it makes all that is the same for every case of a class.

    Each leaf is float32, and broadcasts to (modality, reader, truth).
    """
    score: Callable[[Any, CaseDraws, CaseDraws], Array]
    """It takes the terms and the draws of the case and the reading, and works elementwise."""

    def draw(self, design: Design) -> Scores:
        return self.assemble(*standard_effects(self.key, design))

    def assemble(self, negative: StandardDraws, positive: StandardDraws) -> Scores:
        terms = self.terms(jnp.concatenate([negative.reader, positive.reader], axis=-1))

        def scores(truth: int, draws: StandardDraws) -> Array:
            own = jax.tree.map(lambda x: x[..., truth, None] if x.shape[-1:] == (2,) else x, terms)
            return self.score(own, draws.case, draws.reader_case)

        return Scores(scores(0, negative), scores(1, positive))


def table_shape(design: Design) -> tuple[int, int, int]:
    return design.modalities, 1 + design.readers, 2 + design.truth.size


def standard_effects(key: PRNGKeyArray, design: Design) -> tuple[StandardDraws, StandardDraws]:
    table, middle = normals(key, table_shape(design)), 2 + design.negatives
    return (
        StandardDraws(table[:, 1:, 0:1], table[:, :1, 2:middle], table[:, 1:, 2:middle]),
        StandardDraws(table[:, 1:, 1:2], table[:, :1, middle:], table[:, 1:, middle:]),
    )
