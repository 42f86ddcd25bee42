"""The quantitative model's priors."""

from dataclasses import asdict, dataclass

from bayes_mrmc.errors import InputError, require_positive


@dataclass(frozen=True)
class QuantitativePriors:
    """They are free of units, being multiples of two SDs of the study on the model's scale.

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
        return {
            "mean of a modality": f"Normal(median score, {self.mean_sd:g} T)",
            "case SD, cluster SD": f"HalfNormal({self.case_scale:g} T)",
            "reader SD": f"HalfNormal({self.reader_scale:g} D)",
            "SD of each interaction": f"HalfNormal({self.interaction_scale:g} D)",
            "slope of a modality": f"Normal(1, {self.slope_scale:g} D / T), with a mean of 1",
            "a modality's factor on its terms": f"LogNormal(0, {self.modality_sd:g})",
            "noise of the median reader": (
                f"LogNormal(log({self.noise_median:g} D), {self.noise_sd:g})"
            ),
            "reader SD, modality x reader SD of log noise": (
                f"HalfNormal({self.reader_noise_scale:g})"
            ),
            "shares of noise that recur across modalities and replicates": "Uniform(0, 1)",
        }
