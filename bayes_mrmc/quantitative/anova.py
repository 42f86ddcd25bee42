"""Variance components from sums of squares, for any pattern of readings.

Each residual sum of squares is set equal to its expectation (Henderson's third method). The factor
with many levels is swept out by its means, so the only dense matrix is square in the readers.
"""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
from jaxtyping import Float, Int
from scipy import sparse

type Codes = Int[np.ndarray, " reading"]
type ByReading = Float[np.ndarray, " reading"]
type AnovaLine = Float[np.ndarray, " column"]
"""A sum of squares, then each variance's coefficient in its expectation. The error's is the df."""

_NEGLIGIBLE = 1e-9


class AnovaRow(NamedTuple):
    """A row of the table. The variance may be negative, and is None where it is confounded."""

    df: int
    ss: float
    variance: float | None


class Anova(dict[str, AnovaLine]):
    """The line of each source of variance, with the error last."""

    def variance(self, weights: Mapping[str, float]) -> float | None:
        """The unbiased estimate of a weighted sum of variances, if the design identifies it."""
        wanted = np.array([weights.get(source, 0.0) for source in self])
        means = np.reshape([x / x[-1] for x in self.values() if x[-1] > 0.5], (-1, len(self) + 1))
        mix = np.linalg.lstsq(means[:, 1:].T, wanted, rcond=_NEGLIGIBLE)[0]
        identified = np.abs(mix @ means[:, 1:] - wanted).max() <= 1e-6 * np.abs(wanted).max()
        return float(mix @ means[:, 0]) if identified else None

    def table(self) -> dict[str, AnovaRow]:
        return {
            source: AnovaRow(round(line[-1]), max(float(line[0]), 0.0), self.variance({source: 1}))
            for source, line in self.items()
        }


def combine(*factors: Codes) -> Codes:
    """One code, counted from 0, for each combination of levels that occurs."""
    code = np.ravel_multi_index(factors, [each.max(initial=0) + 1 for each in factors])
    return np.unique(code, return_inverse=True)[1]


def two_way(score: ByReading, reader: Codes, case: Codes, sequential: bool = True) -> Anova:
    """The sequential sums of squares that iMRMC takes: reader, then case, then error.

    Otherwise the readers' is taken after the cases. That is the same in a complete design, and in
    an incomplete one it keeps the differences between readers' cases out of their variance.
    """
    reader, case = random = [combine(reader), combine(case)]
    about_readers, error = _residual(score, random, reader), _residual(score, random, case, reader)
    if sequential:
        of_readers = _residual(score, random, 0 * reader) - about_readers
    else:
        of_readers = _residual(score, random, case) - error
    return Anova(reader=of_readers, case=about_readers - error, error=error)


def three_way(score: ByReading, modality: Codes, reader: Codes, case: Codes) -> Anova:
    """Two fixed modalities, 0 and 1, crossed with random readers and cases.

    Every sum of squares is taken after the modalities, so that their difference cannot pass for
    reader or case variance in an unbalanced study. In a crossed one it is the usual table.
    """
    reader, case = combine(reader), combine(case)
    cell, view = combine(modality, reader), combine(modality, case)
    random = [reader, case, reader_case := combine(reader, case), cell, view]
    left, right = np.flatnonzero(modality == 0), np.flatnonzero(modality == 1)
    _, first, second = np.intersect1d(reader_case[left], reader_case[right], return_indices=True)
    left, right, error = left[first], right[second], np.zeros(len(random) + 2)
    if left.size:
        gap = (score[left] - score[right]) / np.sqrt(2)
        error[[0, -1]] = _residual(gap, [], combine(case[left]), combine(reader[left]))
    if not error[-1]:  # Too few readers saw cases in both modalities to split off reader x case.
        del random[2]
    views_readers = _residual(score, random, view, reader)
    views_cells, cases_cells = (_residual(score, random, swept, cell) for swept in (view, case))
    return Anova(
        reader=_residual(score, random, view) - views_readers,
        case=_residual(score, random, cell) - cases_cells,
        **{"reader_case": views_cells - error} if error[-1] else {},
        reader_modality=views_readers - views_cells,
        case_modality=cases_cells - views_cells,
        error=error if error[-1] else views_cells,
    )


def reader_effects(score: ByReading, swept: Codes, reader: Codes) -> Float[np.ndarray, " reader"]:
    """Least-squares effects of `reader` beside those of `swept`, as the solution of least norm."""
    return _normal_equations(swept, reader)[0] @ np.bincount(reader, centred(score, swept))


def group_mean(score: ByReading, group: Codes) -> Float[np.ndarray, " group"]:
    return np.bincount(group, score) / np.maximum(np.bincount(group), 1)


def centred(score: ByReading, group: Codes) -> ByReading:
    return score - group_mean(score, group)[group]


def _normal_equations(swept: Codes, small: Codes) -> tuple[np.ndarray, int, sparse.csr_array]:
    """Their pseudo-inverse and rank for a small factor, and its shares of each swept level."""
    counts, sizes = _crosstab(small, swept), np.bincount(small)
    shares = counts @ sparse.diags_array(1 / np.maximum(np.bincount(swept), 1))
    values, vectors = np.linalg.eigh(np.diag(sizes) - (shares @ counts.T).toarray())
    kept = values > _NEGLIGIBLE * sizes.max()
    return vectors[:, kept] / values[kept] @ vectors[:, kept].T, int(kept.sum()), shares


def _residual(
    score: ByReading, random: list[Codes], swept: Codes, small: Codes | None = None
) -> AnovaLine:
    """What is left of the scores after the effects of one factor, or of two, are fitted."""
    left, size, counts = centred(score, swept), len(score), np.bincount(swept)
    overlaps = [_crosstab(swept, factor) for factor in random]
    traces = [size - (each**2).sum(axis=1) @ (1 / counts) for each in overlaps]
    if small is None:
        return np.array([left @ left, *traces, size - len(counts)])
    inverse, rank, shares = _normal_equations(swept, small)
    left = centred(left - (inverse @ np.bincount(small, left))[small], swept)
    for index, overlap in enumerate(overlaps):
        gram = _gram(_crosstab(small, random[index]), shares, overlap)
        traces[index] -= np.sum(inverse * gram.toarray())
    return np.array([left @ left, *traces, size - len(counts) - rank])


def _gram(
    direct: sparse.csr_array, shares: sparse.csr_array, overlap: sparse.csr_array
) -> sparse.csr_array:
    """B B' for B = direct - shares @ overlap, in the order that keeps every product sparse."""
    if np.bincount(overlap.indices).max() > 2:  # A reader's factor has few levels, in many cases.
        whole = direct - shares @ overlap
        return whole @ whole.T
    cross = direct @ overlap.T @ shares.T
    return direct @ direct.T - cross - cross.T + shares @ (overlap @ overlap.T) @ shares.T


def _crosstab(rows: Codes, columns: Codes) -> sparse.csr_array:
    return sparse.csr_array((np.ones(len(rows)), (rows, columns)))
