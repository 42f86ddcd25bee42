"""The summary model's priors, in the endpoint's own units."""

import math
from dataclasses import dataclass

from bayes_mrmc.errors import InputError, require_positive


@dataclass(frozen=True)
class DifferencePrior:
    """A normal prior on test - reference, as from an earlier study, mixed with a vague one.

    When the new study conflicts with the normal part, the vague part takes over (a robust mixture).
    A `weight` of 1 gives the plain normal prior, and a mean of 0 a sceptical one.
    """

    mean: float
    sd: float
    weight: float = 0.8

    def __post_init__(self) -> None:
        if not (math.isfinite(self.mean) and abs(self.mean) < 1):
            raise InputError(f"The prior difference must lie between -1 and 1; got {self.mean}.")
        require_positive("The SD of the prior difference", self.sd)
        if not 0 < self.weight <= 1:
            raise InputError(f"The prior's weight must be above 0, up to 1; got {self.weight}.")


@dataclass(frozen=True)
class SummaryPriors:
    """The two SDs are half-t with 3 degrees of freedom, and the means flat.

    A scale left as None is 0.25 phi(Phi^-1(m)), or twice that for a proportion, with m about the
    mean estimate.
    """

    reader_scale: float | None = None
    modality_reader_scale: float | None = None
    difference: DifferencePrior | None = None

    def __post_init__(self) -> None:
        for name in ("reader_scale", "modality_reader_scale"):
            if (scale := getattr(self, name)) is not None:
                require_positive(name, scale)
