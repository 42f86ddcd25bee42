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
        if not math.isfinite(self.mean):
            raise InputError(f"The prior difference must be a number; got {self.mean}.")
        require_positive("The SD of the prior difference", self.sd)
        if not 0 < self.weight <= 1:
            raise InputError(f"The prior's weight must be above 0, up to 1; got {self.weight}.")

    def formula(self, vague_sd: str) -> str:
        normal = f"Normal({self.mean:g}, {self.sd:g})"
        if self.weight == 1:
            return normal
        return f"{self.weight:g} {normal} + {1 - self.weight:g} Normal(0, {vague_sd})"


@dataclass(frozen=True)
class SummaryPriors:
    """The priors of the reader SD and the modality x reader SD. Those of the means are flat.

    A scale that is given makes that SD half-Cauchy. One left as None follows the study's own
    units: the prior is then even on the log scale between a multiple of a reader's standard error
    and one of the SD that one case gives.
    """

    reader_scale: float | None = None
    modality_reader_scale: float | None = None
    difference: DifferencePrior | None = None
    widening: float = 1.0
    """A factor on the scales of both SDs, whether given or not."""

    def __post_init__(self) -> None:
        for name in ("reader_scale", "modality_reader_scale", "widening"):
            if (scale := getattr(self, name)) is not None:
                require_positive(name, scale)
