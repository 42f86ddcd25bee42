"""What the quantitative simulators share: a study's design, its normal draws and its table."""

import math
from dataclasses import asdict, dataclass
from typing import Protocol

import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd
from jax.extend.random import threefry2x32_p
from jaxtyping import Array, Float, PRNGKeyArray

from bayes_mrmc.errors import InputError
from bayes_mrmc.simulation.design import MOST_READINGS
from bayes_mrmc.simulation.scores import study_key

MODALITIES = ("A", "B")

type SimulatedScores = Float[Array, "replicate modality group reader case"]
"""Readers and cases are counted within their group."""


@jax.tree_util.register_static
@dataclass(frozen=True)
class Plan:
    """Each group of readers scores its own cases in both modalities. Sizes are totals."""

    readers: int = 5
    cases: int = 100
    groups: int = 1
    cases_per_cluster: int = 1
    """The cases of a cluster may be regions of one slide, for instance."""
    replicates: int = 1

    def __post_init__(self) -> None:
        for name, size in asdict(self).items():
            if isinstance(size, bool) or not isinstance(size, int | np.integer) or size < 1:
                raise InputError(f"{name} must be a whole number, at least 1; got {size!r}.")
        if self.readers < 2:
            raise InputError("Agreement needs two readers or more.")
        if self.readers % self.groups or self.readers < 2 * self.groups:
            raise InputError(
                f"Each of {self.groups} groups needs the same number of readers, two or more; "
                f"got {self.readers} in all."
            )
        if self.cases % (self.groups * self.cases_per_cluster):
            raise InputError(
                f"{self.cases} cases do not make equal groups of whole clusters (groups = "
                f"{self.groups}, cases_per_cluster = {self.cases_per_cluster}); give a multiple of "
                f"{self.groups * self.cases_per_cluster}."
            )
        if 2 * self.replicates * self.readers * self.cases > MOST_READINGS:
            raise InputError(
                f"A simulated study may have at most {MOST_READINGS:,} replicates x modalities x "
                "readers x cases."
            )

    @property
    def shape(self) -> tuple[int, int, int, int, int]:
        groups = self.groups
        return self.replicates, 2, groups, self.readers // groups, self.cases // groups

    def describe(self) -> str:
        parts = [f"{self.readers:,} readers", f"{self.cases:,} cases"]
        if self.cases_per_cluster > 1:
            parts[1] += f" in {self.cases // self.cases_per_cluster:,} clusters"
        counts = {"groups": self.groups, "replicates": self.replicates}
        return ", ".join(parts + [f"{size} {name}" for name, size in counts.items() if size > 1])


class Measurer(Protocol):
    """A pytree of parameters that draws one study's scores, in float32."""

    def draw(self, key: PRNGKeyArray, plan: Plan) -> SimulatedScores: ...


def simulate_measurements(
    model: Measurer, plan: Plan, seed: int = 0, study: int = 0
) -> pd.DataFrame:
    """The tidy table of the study that the engine gives this number."""
    return to_table(simulate_scores(model, plan, seed, study), plan)


def simulate_scores(model: Measurer, plan: Plan, seed: int = 0, study: int = 0) -> np.ndarray:
    return np.asarray(_draw(model, study_key(seed, study), plan))


def to_table(scores: np.ndarray, plan: Plan) -> pd.DataFrame:
    replicate, modality, group, reader, case = np.indices(plan.shape).reshape(5, -1)
    case = group * plan.shape[4] + case
    columns = {
        "reader": np.char.add("r", (group * plan.shape[3] + reader + 1).astype(str)),
        "case": np.char.add("c", (case + 1).astype(str)),
        "modality": np.array(MODALITIES)[modality],
        "score": scores.ravel().astype(float),
    }
    if plan.cases_per_cluster > 1:
        columns["cluster"] = np.char.add("s", (case // plan.cases_per_cluster + 1).astype(str))
    if plan.replicates > 1:
        columns["replicate"] = replicate + 1
    return pd.DataFrame(columns)


def standard_terms(key: PRNGKeyArray, **shapes: tuple[int, ...]) -> dict[str, Array]:
    """Standard normal draws of these shapes, from a single call to the generator."""
    sizes = [math.prod(shape) for shape in shapes.values()]
    pieces = jnp.split(_normals(key, sum(sizes)), np.cumsum(sizes)[:-1])
    return {name: piece.reshape(shapes[name]) for name, piece in zip(shapes, pieces, strict=True)}


def in_float32[Model](model: Model) -> Model:
    return jax.tree.map(lambda leaf: jnp.asarray(leaf, jnp.float32), model)


def _normals(key: PRNGKeyArray, size: int) -> Float[Array, " size"]:
    """Drawing is most of a study's cost. Box and Muller's transform uses both words of each block
    of the generator, which `jax.random.normal` folds into one, and is cheaper than its inverse."""
    counter = jnp.arange((size + 1) // 2, dtype=jnp.uint32)
    first, second = threefry2x32_p.bind(*jax.random.key_data(key), 0 * counter, counter)
    uniform = ((first >> 8).astype(jnp.int32).astype(jnp.float32) + 0.5) / 2**24
    half_angle = second.astype(jnp.int32).astype(jnp.float32) * (math.pi / 2**32)
    # The barriers stop each use of the draws from computing them again.
    radius, half_angle = jax.lax.optimization_barrier((jnp.sqrt(-2 * jnp.log(uniform)), half_angle))
    sine, cosine = half_angle * _series(half_angle**2, 1), _series(half_angle**2, 0)
    both = jnp.concatenate([radius * 2 * sine * cosine, radius * (cosine**2 - sine**2)])
    return jax.lax.optimization_barrier(both[:size])


def _series(square: Array, first_power: int) -> Array:
    """Taylor's, for cos x or sin x / x. To float32 within a quarter turn, and faster on a CPU."""
    total = jnp.zeros_like(square)
    for term in reversed(range(7)):
        total = total * square + (-1) ** term / math.factorial(2 * term + first_power)
    return total


@jax.jit
def _draw(model: Measurer, key: PRNGKeyArray, plan: Plan) -> SimulatedScores:
    return model.draw(key, plan)
