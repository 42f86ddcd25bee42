"""Who reads which case in which modality."""

import hashlib
import string
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from jaxtyping import Bool, Int

from bayes_mrmc.errors import InputError, require_count
from bayes_mrmc.study.study import Study

MOST_READINGS = 50_000_000
"""This limits modalities x readers x cases of one simulated study, read or not."""


@dataclass(frozen=True, eq=False, repr=False)
class Design:
    """A design is a mask of readings. `make_design` builds the usual ones.

    It is static under `jit`: equal designs share one compilation.
    """

    reads: Bool[np.ndarray, "modality reader case"]
    truth: Bool[np.ndarray, " case"]
    cluster: Int[np.ndarray, " case"] | None = None
    """It numbers each case's patient from 0, or is None where cases are independent."""

    def __post_init__(self) -> None:
        reads, truth = np.array(self.reads, bool), np.array(self.truth, bool)
        if reads.ndim != 3 or truth.shape != reads.shape[2:]:
            raise InputError(
                "A design needs `reads` shaped (modality, reader, case) and one truth per case; "
                f"got shapes {reads.shape} and {truth.shape}."
            )
        arrays = {"reads": reads, "truth": truth}
        if self.cluster is not None:
            if np.shape(self.cluster) != truth.shape:
                raise InputError(f"A design needs one cluster for each of its {truth.size} cases.")
            arrays["cluster"] = np.unique(self.cluster, return_inverse=True)[1]
        for name, array in arrays.items():
            array.flags.writeable = False
            object.__setattr__(self, name, array)
        if not (used := self.cells.any(axis=1)).all():
            raise InputError(
                f"In modality {used.argmin() + 1} of the design, no reader reads both a negative "
                "and a positive case."
            )

    @classmethod
    def of(cls, study: Study) -> Self:
        """Return the design that a real study followed, with its missing readings and clusters."""
        if study.truth is None:
            raise InputError("A design needs the truth of each case, and this study has none.")
        reads = np.zeros((len(study.modalities), len(study.readers), len(study.cases)), bool)
        reads[study.modality, study.reader, study.case] = True
        return cls(reads, study.truth, study.cluster)

    def of_cases(self, cases: np.ndarray) -> "Design":
        """Take the cases that a mask or a list of their numbers picks."""
        cluster = None if self.cluster is None else self.cluster[cases]
        return Design(self.reads[..., cases], self.truth[cases], cluster)

    def require_modalities(self, count: int) -> None:
        if count != self.modalities:
            raise InputError(f"The simulator has {count} modalities, the design {self.modalities}.")

    @property
    def modalities(self) -> int:
        return self.reads.shape[0]

    @property
    def labels(self) -> tuple[str, ...]:
        return modality_labels(self.modalities)

    @property
    def readers(self) -> int:
        return self.reads.shape[1]

    @property
    def negatives(self) -> int:
        return int((~self.truth).sum())

    @property
    def positives(self) -> int:
        return int(self.truth.sum())

    @property
    def readings(self) -> int:
        return int(self.reads.sum())

    @cached_property
    def masks(self) -> tuple[Bool[np.ndarray, "modality reader _case"], ...]:
        """The readings of the negatives, and those of the positives."""
        return self.reads[..., ~self.truth], self.reads[..., self.truth]

    @cached_property
    def cells(self) -> Bool[np.ndarray, "modality reader"]:
        """Whether a reader has an AUC in a modality or, with cases of one class, any reading."""
        masks = self.masks if self.negatives and self.positives else [self.reads]
        return np.all([mask.any(axis=-1) for mask in masks], axis=0)

    @cached_property
    def digest(self) -> str:
        parts = [np.array(self.reads.shape), np.packbits(self.reads), self.truth]
        parts += [] if self.cluster is None else [self.cluster]
        return hashlib.sha256(b"".join(part.tobytes() for part in parts)).hexdigest()

    def __hash__(self) -> int:
        return hash(self.digest)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Design) and self.digest == other.digest

    def __repr__(self) -> str:
        return (
            f"Design({self.modalities} modalities, {self.readers} readers, "
            f"{self.negatives}+{self.positives} cases, {self.readings} readings)"
        )


def modality_labels(count: int) -> tuple[str, ...]:
    letters = string.ascii_uppercase
    return tuple(letters[:count] if count <= len(letters) else map(str, range(1, count + 1)))


def make_design(
    readers: int,
    negatives: int,
    positives: int,
    groups: int = 1,
    *,
    modalities: int = 2,
    paired_readers: bool = True,
    paired_negatives: bool = True,
    paired_positives: bool = True,
    patients: int | None = None,
) -> Design:
    """Make a crossed design, or with `groups` a split-plot in which each has its own cases.

    Sizes are totals. What is not paired is first shared out among the modalities, and each share
    among the groups, as evenly as the numbers allow. With `patients`, each group's cases are
    regions dealt in turn to its own patients, so that truth varies within a patient.
    """
    sizes = {"readers": readers, "negatives": negatives, "positives": positives}
    for name, size in (sizes | {"groups": groups, "modalities": modalities}).items():
        require_count(name, size, 1, MOST_READINGS)
    if modalities * readers * (negatives + positives) > MOST_READINGS:
        raise InputError(f"Modalities x readers x cases may be at most {MOST_READINGS:,}.")
    paired = paired_readers, paired_negatives, paired_positives
    reader, negative, positive = (
        _share_out(name, size, groups, modalities, is_paired)
        for (name, size), is_paired in zip(sizes.items(), paired, strict=True)
    )
    case = np.concatenate([negative, positive], axis=1)
    reads = (reader[:, :, None] == case[:, None, :]) & (case[:, None, :] >= 0)
    truth = np.arange(negatives + positives) >= negatives
    return Design(reads, truth, None if patients is None else _patients(case, patients))


def _share_out(
    name: str, size: int, groups: int, modalities: int, paired: bool
) -> Int[np.ndarray, "modality member"]:
    """Return each member's group in each modality, or -1 where it takes no part."""
    shares = 1 if paired else modalities
    if size < groups * shares:
        among = f"{groups} groups" if paired else f"{modalities} modalities x {groups} groups"
        raise InputError(f"{size} {name} are too few to share among {among}; sizes are totals.")
    group = np.full((shares, size), -1)
    for share, members in enumerate(np.array_split(np.arange(size), shares)):
        group[share, members] = np.arange(members.size) * groups // members.size
    return np.broadcast_to(group, (modalities, size))


def _patients(group: Int[np.ndarray, "modality case"], patients: int) -> Int[np.ndarray, " case"]:
    """Cases that are read together share patients, in proportion to their number."""
    _, block, sizes = np.unique(group, axis=1, return_inverse=True, return_counts=True)
    require_count("patients", patients, sizes.size, block.size)
    spare = np.cumsum(sizes - 1) * (patients - sizes.size) // max(block.size - sizes.size, 1)
    counts = 1 + np.diff(spare, prepend=0)
    patient = np.empty(block.size, int)
    for index, (size, count) in enumerate(zip(sizes, counts, strict=True)):
        patient[block == index] = counts[:index].sum() + np.arange(size) % count
    return patient
