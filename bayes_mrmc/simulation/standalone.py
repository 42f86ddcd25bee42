"""Studies in which a modality is a standalone algorithm."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Bool, Float, PRNGKeyArray

from bayes_mrmc.errors import InputError
from bayes_mrmc.simulation.design import Design
from bayes_mrmc.simulation.roe_metz import RoeMetz
from bayes_mrmc.simulation.scores import Scores, Simulator, of_wrapped
from bayes_mrmc.simulation.variants import Clustered, HiddenLesions, Ratings


class WithAlgorithms(NamedTuple):
    """Both simulators score the same cases. The second gives the standalone modalities."""

    readers: Simulator
    algorithms: Simulator
    alone: Bool[ArrayLike, " modality"]

    modalities = of_wrapped("modalities")
    tied = of_wrapped("tied")

    def auc(self) -> Float[Array, " modality"]:
        return self._choose(self.readers.auc(), self.algorithms.auc())

    def positive_rate(self, threshold: ArrayLike) -> Float[Array, "modality truth"]:
        return self._choose(*(m.positive_rate(threshold) for m in (self.readers, self.algorithms)))

    def moved(self, modality: int, step: float, of_negatives: bool) -> "WithAlgorithms":
        both: Any = self[:2]
        readers, algorithms = (each.moved(modality, step, of_negatives) for each in both)
        return WithAlgorithms(readers, algorithms, self.alone)

    def draw(self, key: PRNGKeyArray, design: Design) -> Scores:
        # With the key of the readers' latent scores, the algorithms meet the same case effects.
        latent_key = self.readers.keys(key)[0] if isinstance(self.readers, Ratings) else key
        drawn = self.readers.draw(key, design), self.algorithms.draw(latent_key, design)
        return jax.tree.map(self._choose, *drawn)

    def _choose(self, readers: Array, algorithms: Array) -> Array:
        return jnp.where(self.alone, algorithms.T, readers.T).T


def with_algorithms(model: Simulator, modalities: Sequence[int]) -> WithAlgorithms:
    """Give the named modalities continuous scores, distributed as all their readers' together.

    What was reader variance becomes noise from case to case, so their continuous AUC stays.
    """
    latent = model.latent if isinstance(model, Ratings) else model
    alone = np.isin(range(model.modalities), modalities)
    return WithAlgorithms(model, _without_readers(latent), alone)


def _without_readers(model: Any) -> Any:
    if isinstance(model, Clustered | HiddenLesions):
        return model._replace(base=_without_readers(model.base))
    if not isinstance(model, RoeMetz):
        raise InputError("A standalone algorithm needs Roe-Metz scores, not [aided] or [search].")
    return model._replace(
        reader=0 * model.reader,
        modality_reader=0 * model.modality_reader,
        modality_reader_case=model.modality_reader_case + model.modality_reader + model.reader,
    )


def design_with_algorithms(design: Design, modalities: Sequence[int]) -> Design:
    """Have each named modality read by one further reader alone, who reads all its cases."""
    own = np.eye(design.modalities, dtype=bool)[:, list(modalities), None]
    readers = design.reads & ~own.any(axis=1, keepdims=True)
    algorithms = own & design.reads.any(axis=1, keepdims=True)
    reads = np.concatenate([readers[:, readers.any(axis=(0, 2))], algorithms], axis=1)
    return Design(reads, design.truth, design.cluster)
