"""A study as cells, each one reader in one modality, with an endpoint measured in each."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from jaxtyping import Bool, Float, Int, Shaped
from scipy import sparse

from bayes_mrmc.errors import InputError
from bayes_mrmc.estimators.cell_index import Cells
from bayes_mrmc.estimators.endpoints import Cell, Endpoint, Sample
from bayes_mrmc.estimators.ranks import Values
from bayes_mrmc.study import Study

type CellMatrix = Float[np.ndarray, "cell cell"]


@dataclass(frozen=True, eq=False)
class Readings:
    """One stratum's readings, sorted by cell."""

    cell: Int[np.ndarray, " reading"]
    case: Int[np.ndarray, " reading"]
    value: Float[np.ndarray, " reading"]
    shape: tuple[int, int]
    """Cells and cases in the study."""

    def matrix(self, entries: Float[np.ndarray, " reading"] | float = 1.0) -> sparse.csr_array:
        """A (cell, case) matrix that holds nothing where no reading was made."""
        entries = np.broadcast_to(entries, self.cell.shape)
        return sparse.csr_array((entries, (self.cell, self.case)), shape=self.shape)

    @property
    def counts(self) -> Int[np.ndarray, " cell"]:
        return np.bincount(self.cell, minlength=self.shape[0])

    def by_cell(self, entries: Shaped[np.ndarray, " reading"]) -> list[np.ndarray]:
        return np.split(entries, self.counts.cumsum()[:-1])


@dataclass(frozen=True, eq=False)
class Measurements:
    """Per-reader estimates and per-case influence values: all that the variances need."""

    endpoint: Endpoint
    cells: Cells
    estimate: Float[np.ndarray, " cell"]
    strata: Sequence[Readings]
    """Their `value` is the influence value."""
    cluster: Int[np.ndarray, " case"] | None
    left_out: Cells
    """Cells that lack a stratum, such as a reader who saw one class only."""
    efficiency: Float[np.ndarray, " stratum"]
    """What a case is worth, against one of a study without sampling weights."""

    def cluster_totals(self, first: sparse.csr_array, *more: sparse.csr_array) -> sparse.csr_array:
        """Sum (cell, case) matrices within clusters; a case without one is its own."""
        matrix = sum(more, first)
        if self.cluster is None:
            return matrix
        cases = np.arange(self.cluster.size)
        return matrix @ sparse.csr_array((np.ones(cases.size), (cases, self.cluster)))

    @property
    def cases(self) -> int:
        """How many cases the endpoint used."""
        return sum(np.unique(each.case).size for each in self.strata)

    @property
    def units_read(self) -> list[sparse.csr_array]:
        """For each stratum, whether a cell read a cluster, or where there are none a case."""
        return [self.cluster_totals(each.matrix()) > 0 for each in self.strata]


def measure(
    study: Study,
    endpoint: Endpoint,
    keep: Bool[np.ndarray, " reading"] | bool = True,
    sample: Sample | None = None,
) -> Measurements:
    """`keep` picks a subgroup's readings, with the whole study's readers and cases as indices.

    A `sample` takes the place of the endpoint's own.
    """
    codes = [study.modality, study.reader, study.case]
    if study.replicate is not None and not np.diff(codes).any(axis=0).all():
        raise InputError(
            f"The {endpoint.name} takes one reading of a case by a reader in a modality, and this "
            "study has replicates. Pick one replicate's rows."
        )
    sample = sample or endpoint.sample(study)
    cells, strata, left_out = arrange(study, sample, endpoint.strata, keep)
    cases = zip(*(each.by_cell(each.case) for each in strata), strict=True)
    read = map(Cell, cells.modality, cells.reader, cells.sampled, cases, values_by_cell(strata))
    if (weight := sample.weight) is not None:
        read = (cell._replace(weights=[weight[each] for each in cell.cases]) for cell in read)
    measured, estimates, influences = zip(*endpoint.measure_cells(study, [*read]), strict=True)
    cells = Cells(*np.array([(cell.modality, cell.reader) for cell in measured]).T)
    influence = [
        Readings(
            np.repeat(np.arange(len(measured)), [cell.cases[index].size for cell in measured]),
            np.concatenate([cell.cases[index] for cell in measured]),
            np.concatenate([values[index] for values in influences]),
            (len(measured), len(study.cases)),
        )
        for index in range(len(strata))
    ]
    efficiency = sample.efficiency(len(strata))
    found = Measurements(
        endpoint, cells, np.array(estimates, float), influence, study.cluster, left_out, efficiency
    )
    unit = "cases" if study.cluster is None else "cases in different clusters"
    for name, units in zip(endpoint.strata, found.units_read, strict=True):
        if lacking := set(cells.modality) - set(cells.modality[units.sum(axis=1) >= 2]):
            raise InputError(
                f"No reader of modality {study.modalities[min(lacking)]!r} read two {name} {unit}, "
                "so nothing shows how much cases vary."
            )
    return found


def arrange(
    study: Study,
    sample: Sample,
    names: Sequence[str],
    keep: Bool[np.ndarray, " reading"] | bool = True,
) -> tuple[Cells, list[Readings], Cells]:
    """The cells that have every stratum, their readings by stratum, and the other cells."""
    code = study.modality * len(study.readers) + study.reader
    keep, stratum = keep & ~np.isnan(sample.value), sample.stratum[study.case]
    members = [np.flatnonzero(keep & (stratum == index)) for index in range(len(names))]
    # Readings are sorted by cell, so each cell's lie between two bounds.
    bounds = code.searchsorted(np.arange(code[-1] + 2))
    counts = np.diff([rows.searchsorted(bounds) for rows in members])
    complete = counts.all(axis=0)
    kept, left_out = (
        Cells(*divmod(np.flatnonzero(on), len(study.readers)))
        for on in (complete, ~complete & (np.diff(bounds) > 0))
    )
    for index, label in enumerate(study.modalities):
        if index not in kept.modality:
            raise InputError(f"No reader of modality {label!r} read {' and '.join(names)} cases.")

    shape, strata = (kept.reader.size, len(study.cases)), []
    for rows, count in zip(members, counts, strict=True):
        at, cell = rows[complete.repeat(count)], np.arange(shape[0]).repeat(count[complete])
        strata.append(Readings(cell, study.case[at], sample.value[at], shape))
    return kept, strata, left_out


def values_by_cell(strata: Sequence[Readings]) -> Iterator[tuple[Values, ...]]:
    return zip(*(each.by_cell(each.value) for each in strata), strict=True)


def gram(left: sparse.csr_array, right: sparse.csr_array | None = None) -> CellMatrix:
    """For each pair of cells, the sum over cases of their entries' products."""
    right = left if right is None else right
    # Dense multiplication is far faster, and within a constant of the same memory here.
    if 8 * left.nnz >= left.shape[0] * left.shape[1]:
        return left.toarray() @ right.toarray().T
    return (left @ right.T).toarray()
