"""The design of a simulated quantitative study, and what a simulator of one must offer."""

from dataclasses import asdict, dataclass
from typing import Protocol

import jax
import numpy as np
import pandas as pd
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
        parts += [f"{self.groups} groups"] * (self.groups > 1)
        parts += [f"{self.replicates} replicates"] * (self.replicates > 1)
        return ", ".join(parts)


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


@jax.jit
def _draw(model: Measurer, key: PRNGKeyArray, plan: Plan) -> SimulatedScores:
    return model.draw(key, plan)
