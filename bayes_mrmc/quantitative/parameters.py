"""The model's parameters, and the distribution of differences that they imply."""

from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Float

from bayes_mrmc.quantitative.pairs import REPEATED, WITHIN_READER, Comparison

type Each = Float[np.ndarray, " draw"]
type ByModality = Float[np.ndarray, "draw modality"]
type Human = Bool[np.ndarray, " modality"]

UNITLESS = ("slope", "log_noise_sd_reader", "log_noise_sd_modality_reader", "carried", "fresh")


class Parameters(NamedTuple):
    """Posterior draws, chain after chain, on the model's scale. `model` gives their meaning."""

    mean: ByModality
    slope: ByModality
    sd_cluster: Each
    sd_case: Each
    sd_reader: ByModality
    sd_reader_cluster: Each
    sd_modality_reader_cluster: Each
    sd_modality_reader: ByModality
    sd_modality_case: ByModality
    sd_modality_cluster: ByModality
    noise: ByModality
    """The SD of the median reader's errors."""
    log_noise_sd_reader: Each
    log_noise_sd_modality_reader: Each
    carried: ByModality
    fresh: ByModality
    reader_bias: Float[np.ndarray, "draw cell"] = np.empty((0, 0))
    reader_noise: Float[np.ndarray, "draw cell"] = np.empty((0, 0))
    """Cells are the readers of the first modality, then those of the second, and so on."""

    def noise_variance(self, human: Human) -> ByModality:
        """The variance of the errors, averaged over the population of readers."""
        log_variance = self.log_noise_sd_reader**2 + self.log_noise_sd_modality_reader**2
        return self.noise**2 * np.exp(2 * human * log_variance[:, None])

    def reader_variance(self, human: Human) -> ByModality:
        """The variance of a reading about the consensus, the mean score of all possible readers."""
        by_cluster = self.sd_reader_cluster**2 + self.sd_modality_reader_cluster**2
        bias = self.sd_reader**2 + self.sd_modality_reader**2 + by_cluster[:, None]
        return human * bias + self.noise_variance(human)

    def view_variance(self) -> ByModality:
        """The variance of a modality's consensus about the case's own level."""
        return self.sd_modality_case**2 + self.sd_modality_cluster**2

    def case_variance(self) -> Each:
        return self.sd_case**2 + self.sd_cluster**2

    def consensus_variance(self) -> ByModality:
        """The variance of the consensus over cases. An algorithm's leaves out its noise."""
        return self.slope**2 * self.case_variance()[:, None] + self.view_variance()

    def score_variance(self, human: Human) -> ByModality:
        """The variance of a score over cases and readers."""
        return self.consensus_variance() + self.reader_variance(human)

    def consensus_gap_variance(self, test: int, reference: int) -> Each:
        """The variance of the difference between two modalities' consensus on a case."""
        stretch = self.slope[:, test] - self.slope[:, reference]
        own = self.view_variance()[:, [test, reference]].sum(axis=1)
        return stretch**2 * self.case_variance() + own

    def difference(self, comparison: Comparison, human: Human) -> tuple[Each, Each]:
        """The mean and SD of one difference, for new readers on a new case of a new cluster."""
        kind, test, reference = comparison
        sides = [test, reference]
        variance = self.reader_variance(human)[:, sides].sum(axis=1)
        if kind == REPEATED:
            share = (1 - self.carried[:, test] * human[test]) * self.fresh[:, test]
            variance = 2 * share * self.noise_variance(human)[:, test]
        if test != reference:
            variance += self.consensus_gap_variance(test, reference)
        if kind == WITHIN_READER:
            logs = 2 * self.log_noise_sd_reader**2 + self.log_noise_sd_modality_reader**2
            recurring = self.carried[:, sides] ** 0.5 * self.noise[:, sides]
            shared_noise = recurring.prod(axis=1) * np.exp(logs)
            shared_bias = self.sd_reader[:, sides].prod(axis=1) + self.sd_reader_cluster**2
            variance -= 2 * (shared_bias + shared_noise)
        return self.mean[:, test] - self.mean[:, reference], variance**0.5

    def intraclass_correlation(self, comparison: Comparison, human: Human) -> Each:
        """One less the mean squared difference on one case over that on two (absolute ICC)."""
        mean, sd = self.difference(comparison, human)
        apart = self.score_variance(human)[:, list(comparison[1:])].sum(axis=1)
        return 1 - (mean**2 + sd**2) / (mean**2 + apart)


OF_POPULATION = Parameters._fields[:-2]
"""These parameters say nothing of the readers at hand, and the simulator has them too."""
