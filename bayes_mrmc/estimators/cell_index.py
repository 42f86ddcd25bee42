"""Which readers read in which modalities, in a real study or a simulated one."""

from dataclasses import dataclass

import numpy as np
from jaxtyping import Bool, Float, Int

from bayes_mrmc.study.design import stands_for_population


@dataclass(frozen=True, eq=False)
class Cells:
    """The reader and modality of each cell, sorted by modality and then reader."""

    modality: Int[np.ndarray, " cell"]
    reader: Int[np.ndarray, " cell"]

    @property
    def modalities(self) -> int:
        return int(self.modality.max()) + 1

    @property
    def membership(self) -> Float[np.ndarray, "cell modality"]:
        return np.eye(self.modalities)[self.modality]

    @property
    def same_reader(self) -> Bool[np.ndarray, "cell cell"]:
        return self.reader[:, None] == self.reader

    @property
    def sampled(self) -> Bool[np.ndarray, " cell"]:
        """Whether the cell's reader stands for a population, as an algorithm does not."""
        return stands_for_population(self.modality, self.reader)

    def totals(
        self, pairs: Float[np.ndarray, "cell cell"]
    ) -> Float[np.ndarray, "2 modality modality"]:
        """Sums over the pairs of cells that share a sampled reader, and over all pairs."""
        member, within = self.membership, pairs * (self.same_reader & self.sampled)
        return np.array([member.T @ each @ member for each in (within, pairs)])
