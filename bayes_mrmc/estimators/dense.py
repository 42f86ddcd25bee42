"""The cells of a simulated study as dense arrays, which can be mapped over studies.

This is the counterpart of `cells`. All that depends on the design alone is worked out in NumPy.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal, NamedTuple, Protocol

import numpy as np
from jaxtyping import Bool, Float, Int, Real

from bayes_mrmc.arrays import inverse, namespace, once
from bayes_mrmc.errors import InputError
from bayes_mrmc.estimators.cell_index import Cells
from bayes_mrmc.estimators.ranks import Ranks
from bayes_mrmc.study.limits import require_within_limit

type ByCell = Float[Any, "modality reader"]
type ByUnit = Float[Any, "modality reader _unit"]
type Mask = Bool[np.ndarray, "modality reader _unit"]

BOTH = 2
"""The class of a stratum that holds the negatives and then the positives."""


class Successes(NamedTuple):
    """A success is a comparison of a negative with a positive that a reader gets right."""

    negative: Real[Any, "modality reader _negative"]
    positive: Real[Any, "modality reader _positive"]
    """The successes that each case is part of."""
    within: Real[Any, "modality modality reader"]
    """The product of a reader's successes in two modalities, summed over pairs of cases."""
    total: Real[Any, "modality modality"]
    """The same sum over every two readers."""


class Measured(NamedTuple):
    """An endpoint in every cell. It is zero wherever there is no reading or no estimate."""

    estimate: ByCell
    influence: tuple[ByUnit, ...]
    """For each stratum, (n - 1) times what omitting a case takes away. They sum to zero."""
    successes: Successes | None
    """The U-statistic needs these, with a win worth 1. They are None where it does not apply."""
    drift: tuple[ByCell, ...] | None = None
    """For each stratum, the mean that was taken off the influence values, if they had one."""


class DenseDesign(Protocol):
    """What is needed here of `simulation.Design`."""

    @property
    def reads(self) -> Mask: ...
    @property
    def truth(self) -> Bool[np.ndarray, " case"]: ...
    @property
    def cluster(self) -> Int[np.ndarray, " case"] | None: ...
    @property
    def masks(self) -> tuple[Mask, ...]: ...
    @property
    def labels(self) -> tuple[str, ...]: ...


@dataclass(frozen=True, eq=False)
class Frame:
    """The readings of a design that an endpoint with these strata uses."""

    design: DenseDesign
    strata: tuple[str, ...]

    def __post_init__(self) -> None:
        require_within_limit("reader-modality pairs", int(self.used.sum()), "The design")
        unit = "cases" if self.design.cluster is None else "cases of different patients"
        for truth, units in zip(self.classes, self.units, strict=True):
            lacking = np.flatnonzero(units.sum(axis=-1).max(axis=-1) < 2)
            if lacking.size:
                raise InputError(
                    f"No reader of modality {self.design.labels[lacking[0]]} reads two "
                    f"{('negative ', 'positive ', '')[truth]}{unit}, so no variance can be "
                    "estimated."
                )

    @cached_property
    def classes(self) -> list[int]:
        """The truth of each stratum, or BOTH."""
        return [{"negative": 0, "positive": 1}.get(name, BOTH) for name in self.strata]

    @cached_property
    def used(self) -> Bool[np.ndarray, "modality reader"]:
        return np.all([self._reads(truth).any(axis=-1) for truth in self.classes], axis=0)

    @cached_property
    def ranked(self) -> bool:
        """Whether the U-statistic compares two classes, or else is a mean over one stratum."""
        both = np.all([mask.any(axis=-1) for mask in self.design.masks], axis=0)
        return BOTH not in self.classes and bool((self.used == both).all())

    @cached_property
    def cells(self) -> Cells:
        return Cells(*np.nonzero(self.used))

    @cached_property
    def masks(self) -> list[Mask]:
        return [self._reads(truth) & self.used[..., None] for truth in self.classes]

    @cached_property
    def counts(self) -> list[ByCell]:
        return [mask.sum(axis=-1).astype(float) for mask in self.masks]

    @cached_property
    def units(self) -> list[Mask]:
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

    @property
    def positive_share(self) -> Float[np.ndarray, " modality"]:
        """The share of positives among a reader's cases in a single stratum, on average."""
        positives = (self.masks[0] & self.design.truth[self._cases(self.classes[0])]).sum(axis=-1)
        return (positives / np.maximum(self.counts[0], 1)).mean(axis=1, where=self.used)

    def table(self, by_cell: np.ndarray) -> Float[np.ndarray, "modality reader"]:
        table = np.zeros(self.used.shape)
        table[self.used] = by_cell
        return table

    def ranks(self, scores: Sequence[ByUnit], tied: bool) -> Ranks:
        alone = self.table(~self.cells.sampled)[..., None] > 0
        return Ranks(*scores, *(count[..., None] for count in self.counts), alone, tied)

    def measured(self, estimate: ByCell, influence: Sequence[ByUnit]) -> Measured:
        """Take estimates and influence values that may hold anything where nothing was read."""
        xp, centred, drift = namespace(estimate), [], []
        estimate, influence = once((estimate, influence), like=estimate)
        for values, mask, count in zip(influence, self.masks, self.counts, strict=True):
            drift.append(xp.where(mask, values, 0.0).sum(axis=-1) * inverse(count))
            centred.append(xp.where(mask, values - drift[-1][..., None], 0.0))
        return Measured(xp.where(self.used, estimate, 0.0), tuple(centred), None, tuple(drift))

    def share_right(self, *right_by_class: Bool[Any, "modality reader _case"]) -> Measured:
        """The share of right decisions in the single stratum."""
        (truth,), (mask,), (count,) = self.classes, self.masks, self.counts
        xp = namespace(right_by_class[0])
        decided = xp.concat(right_by_class, axis=-1) if truth == BOTH else right_by_class[truth]
        right = xp.where(mask, decided, 0.0)
        estimate = right.sum(axis=-1) * inverse(count)
        influence = (xp.where(mask, right - estimate[..., None], 0.0),)
        if not self.ranked:
            unshared = xp.zeros((len(right), *count.shape))
            counts = Successes(0 * right[..., :1], right, unshared, unshared[..., 0])
            return Measured(estimate, influence, counts)

        # The U-statistic is that of an AUC in which a right decision beats the whole other class.
        others = self.design.masks[1 - truth].astype(float)
        wins = [right * others.sum(axis=-1)[..., None], right.sum(axis=-1)[..., None] * others]
        products = xp.tensordot(right, right, (2, 2)) * np.tensordot(others, others, (2, 2))
        within, total = xp.einsum("arbr->abr", products), products.sum(axis=(1, 3))
        return Measured(estimate, influence, Successes(wins[truth], wins[1 - truth], within, total))

    def by_patient(self, by_case: Sequence[ByUnit]) -> list[ByUnit]:
        """Each stratum's values, summed within patients where there are any."""
        if self.design.cluster is None:
            return list(by_case)
        return [
            namespace(values).zeros(units.shape).at[..., self._patients(truth)].add(values)
            for truth, values, units in zip(self.classes, by_case, self.units, strict=True)
        ]

    def _cases(self, truth: int) -> np.ndarray:
        order = np.argsort(self.design.truth, kind="stable")
        return order if truth == BOTH else order[self.design.truth[order] == truth]

    def _reads(self, truth: int) -> np.ndarray:
        return self.design.reads[..., self._cases(truth)]

    def _patients(self, truth: int) -> np.ndarray:
        return np.asarray(self.design.cluster)[self._cases(truth)]


@dataclass(frozen=True, eq=False)
class Summed:
    """This stands in for values by unit, where only sums of them left the fused kernel.

    Readers lie in groups that share no case. Every scale must be the same within a group.
    """

    first: Int[np.ndarray, " group"]
    """One reader of each group."""
    totals: ByCell
    products: Float[Any, "2 modality modality group"]
    """They are summed over units, within readers and over all pairs of readers."""
    by_unit: Float[Any, "modality group _unit"]
    """The values, summed over readers."""

    def __mul__(self, scale: Float[np.ndarray, "modality reader 1"]) -> "Summed":
        own = scale[:, self.first]
        products = self.products * (own[:, None] * own)[..., 0]
        return Summed(self.first, self.totals * scale[..., 0], products, self.by_unit * own)

    def sum(self, axis: Literal[-1]) -> ByCell:
        return self.totals

    def combine(self, contrast: Float[np.ndarray, " modality"], share: ByCell) -> tuple[Any, Any]:
        """This is `Influences.combine`, where a modality's mean gives each reader this share."""
        weight, own = contrast[:, None] * share, share[0, self.first]
        error = sum(
            row[self.first, None] * each for row, each in zip(weight, self.by_unit, strict=True)
        )
        # The squared residuals, expanded. Every reader has one for the other groups' cases too.
        factors = np.stack([own**2, own**2 * ((share[0] ** 2).sum() - 2 * own)])[:, None, None]
        noise = (self.products * (factors * np.outer(contrast, contrast)[..., None])).sum()
        return namespace(error).ravel(error), namespace(noise).maximum(noise, 0.0)


def pair_sums(values: ByUnit | Summed, scale: ByCell) -> Float[Any, "2 modality modality"]:
    """Products of two cells' scaled values over units, summed within readers and over all pairs.

    Every covariance that the analyses need is made of these, so no matrix over cells is formed.
    """
    if isinstance(values, Summed):
        return (values * scale[..., None]).products.sum(axis=-1)
    if (scale == scale[:, :1]).all():
        # The analyses then differ by a factor alone, and the compiler forms their sums once.
        factor = np.outer(scale[:, 0], scale[:, 0])
    else:
        values, factor = values * scale[..., None], np.ones(())
    rows = values.reshape(len(values), -1), values.sum(axis=1)
    return namespace(values).stack([(each[:, None] * each).sum(axis=2) for each in rows]) * factor
