"""An endpoint on the device: per-reader estimates and per-case influence values.

This is `estimators.cells.Measurements` as dense arrays that can be mapped over studies.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple, Protocol

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float

from bayes_mrmc.errors import InputError
from bayes_mrmc.estimators.cells import Cells
from bayes_mrmc.simulation.counting import Counts
from bayes_mrmc.simulation.design import Design
from bayes_mrmc.simulation.scores import Scores, Simulator, modality_labels
from bayes_mrmc.study.limits import require_within_limit

type ByCell = Float[Any, "modality reader"]
type ByUnit = Float[Any, "modality reader unit"]

BOTH = 2
"""The class of a stratum that holds the negatives and then the positives."""


class Measured(NamedTuple):
    """Zero wherever there is no reading or no estimate."""

    estimate: ByCell
    influence: tuple[ByUnit, ...]
    """For each stratum, (n - 1) times what omitting a case takes away. They sum to zero."""
    successes: Counts | None
    """For the U-statistic, with a win worth 1; None where it does not apply."""
    drift: tuple[ByCell, ...] | None = None
    """For each stratum, the mean that was taken off the influence values, if they had one."""


class DeviceEndpoint(Protocol):
    """How the engine measures an endpoint. It is hashable, as a frozen dataclass is."""

    @property
    def classes(self) -> tuple[int, ...]:
        """The truth of each stratum, or BOTH."""

    def truth(self, model: Simulator) -> Float[Array, " modality"]: ...

    def measure(self, scores: Scores, frame: "Frame", tied: bool) -> Measured: ...


@dataclass(frozen=True, eq=False)
class Frame:
    """The readings of a design that an endpoint with these strata uses."""

    design: Design
    classes: tuple[int, ...]

    def __post_init__(self) -> None:
        require_within_limit("reader-modality pairs", int(self.used.sum()), "The design")
        unit = "cases" if self.design.cluster is None else "cases of different patients"
        for truth, units in zip(self.classes, self.units, strict=True):
            lacking = np.flatnonzero(units.sum(axis=-1).max(axis=-1) < 2)
            if lacking.size:
                raise InputError(
                    f"No reader of modality {modality_labels(len(units))[lacking[0]]} reads two "
                    f"{('negative ', 'positive ', '')[truth]}{unit}, so no variance can be "
                    "estimated."
                )

    @cached_property
    def used(self) -> Bool[np.ndarray, "modality reader"]:
        return np.all([self._reads(truth).any(axis=-1) for truth in self.classes], axis=0)

    @cached_property
    def ranked(self) -> bool:
        """Whether the U-statistic compares two classes, or else is a mean over one stratum."""
        return BOTH not in self.classes and bool((self.used == self.design.cells).all())

    @cached_property
    def cells(self) -> Cells:
        return Cells(*np.nonzero(self.used))

    @cached_property
    def masks(self) -> list[Bool[np.ndarray, "modality reader _case"]]:
        return [self._reads(truth) & self.used[..., None] for truth in self.classes]

    @cached_property
    def counts(self) -> list[ByCell]:
        return [mask.sum(axis=-1).astype(float) for mask in self.masks]

    @cached_property
    def units(self) -> list[Bool[np.ndarray, "modality reader _unit"]]:
        """For each stratum, the patients that a cell read, or where there are none the cases."""
        if self.design.cluster is None:
            return self.masks
        units = []
        for truth, mask in zip(self.classes, self.masks, strict=True):
            read = np.zeros((*mask.shape[:2], self.design.cluster.max() + 1), bool)
            modality, reader, case = np.nonzero(mask)
            read[modality, reader, self._patients(truth)[case]] = True
            units.append(read)
        return units

    def by_patient(self, by_case: Sequence[ByUnit]) -> list[ByUnit]:
        """Each stratum's values, summed within patients where there are any."""
        if self.design.cluster is None:
            return list(by_case)
        return [
            jnp.zeros(units.shape).at[..., self._patients(truth)].add(values)
            for truth, values, units in zip(self.classes, by_case, self.units, strict=True)
        ]

    def _cases(self, truth: int) -> np.ndarray:
        order = np.argsort(self.design.truth, kind="stable")
        return order if truth == BOTH else order[self.design.truth[order] == truth]

    def _reads(self, truth: int) -> np.ndarray:
        return self.design.reads[..., self._cases(truth)]

    def _patients(self, truth: int) -> np.ndarray:
        return np.asarray(self.design.cluster)[self._cases(truth)]


def pair_sums(values: ByUnit, scale: ByCell) -> Float[Array, "2 modality modality"]:
    """Products of two cells' scaled values over units, summed within readers and over all pairs.

    Every covariance that the analyses need is made of these, so no matrix over cells is formed.
    """
    if (scale == scale[:, :1]).all():
        # The analyses then differ by a factor alone, and the compiler forms their sums once.
        factor = np.outer(scale[:, 0], scale[:, 0])
    else:
        values, factor = values * scale[..., None], np.ones(())
    totals = values.sum(axis=1)
    within = (values[:, None] * values).sum(axis=(2, 3))
    return jnp.stack([within, (totals[:, None] * totals).sum(axis=2)]) * factor
