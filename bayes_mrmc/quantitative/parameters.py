"""The model's parameters: their priors, and the distribution of differences that they imply."""

from dataclasses import asdict, dataclass
from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Float

from bayes_mrmc.errors import InputError, require_positive
from bayes_mrmc.quantitative.pairs import Comparison, PairKind

type Each = Float[np.ndarray, " draw"]
type ByModality = Float[np.ndarray, "draw modality"]
type Human = Bool[np.ndarray, " modality"]

UNITLESS = ("slope", "log_noise_sd_reader", "log_noise_sd_modality_reader", "carried", "fresh")


@dataclass(frozen=True)
class QuantitativePriors:
    """The priors are free of units, being multiples of two SDs on the model's scale.

    D is the SD among readings of one case, and T the SD of all readings.
    """

    mean_sd: float = 3.0
    case_scale: float = 1.5
    reader_scale: float = 1.0
    interaction_scale: float = 0.7
    slope_scale: float = 1.0
    modality_sd: float = 0.4
    noise_median: float = 0.6
    noise_sd: float = 1.5
    reader_noise_scale: float = 0.3

    def __post_init__(self) -> None:
        for name, value in asdict(self).items():
            if isinstance(value, bool) or not isinstance(value, int | float):
                raise InputError(f"The prior setting {name} must be a number; got {value!r}.")
            require_positive(f"The prior setting {name}", value)

    def describe(self) -> dict[str, str]:
        """The prior of each parameter. A normal is given by its mean and SD."""
        median, log_noise = self.noise_median, self.reader_noise_scale
        return {
            "mean of a modality": f"Normal(median score, {self.mean_sd:g} T)",
            "case SD, cluster SD": f"HalfNormal({self.case_scale:g} T)",
            "reader SD": f"HalfNormal({self.reader_scale:g} D)",
            "SD of each interaction": f"HalfNormal({self.interaction_scale:g} D)",
            "slope of a modality": f"Normal(1, {self.slope_scale:g} D / T), with a mean of 1",
            "a modality's factor on its terms": f"LogNormal(0, {self.modality_sd:g})",
            "noise of the median reader": f"LogNormal(log({median:g} D), {self.noise_sd:g})",
            "reader SD, modality x reader SD of log noise": f"HalfNormal({log_noise:g})",
            "shares of noise that recur across modalities and replicates": "Uniform(0, 1)",
        }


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

    def case_variance(self) -> Each:
        return self.sd_case**2 + self.sd_cluster**2

    def consensus_variance(self) -> ByModality:
        """The variance of the consensus over cases. An algorithm's leaves out its noise."""
        own = self.sd_modality_case**2 + self.sd_modality_cluster**2
        return self.slope**2 * self.case_variance()[:, None] + own

    def score_variance(self, human: Human) -> ByModality:
        """The variance of a score over cases and readers."""
        return self.consensus_variance() + self.reader_variance(human)

    def consensus_gap_variance(self, test: int, reference: int) -> Each:
        """The variance of the difference between two modalities' consensus on a case."""
        stretch = self.slope[:, test] - self.slope[:, reference]
        own = self.sd_modality_case**2 + self.sd_modality_cluster**2
        return stretch**2 * self.case_variance() + own[:, [test, reference]].sum(axis=1)

    def difference(self, comparison: Comparison, human: Human) -> tuple[Each, Each]:
        """The mean and SD of one difference, for new readers on a new case of a new cluster."""
        (kind, test, reference), sides = comparison, list(comparison[1:])
        variance = self.reader_variance(human)[:, sides].sum(axis=1)
        if kind == PairKind.REPEATED:
            share = (1 - self.carried[:, test] * human[test]) * self.fresh[:, test]
            variance = 2 * share * self.noise_variance(human)[:, test]
        if test != reference:
            variance += self.consensus_gap_variance(test, reference)
        if kind == PairKind.WITHIN_READER:
            logs = 2 * self.log_noise_sd_reader**2 + self.log_noise_sd_modality_reader**2
            recurring = self.carried[:, sides] ** 0.5 * self.noise[:, sides]
            shared_noise = recurring.prod(axis=1) * np.exp(logs)
            shared_bias = self.sd_reader[:, sides].prod(axis=1) + self.sd_reader_cluster**2
            variance -= 2 * (shared_bias + shared_noise)
        return self.mean[:, test] - self.mean[:, reference], variance**0.5


OF_POPULATION = Parameters._fields[:-2]
"""These parameters say nothing of the readers at hand, and the simulator has them too."""
