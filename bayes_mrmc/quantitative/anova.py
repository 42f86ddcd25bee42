"""Variance components from sums of squares, for any pattern of readings.

Each residual sum of squares is set equal to its expectation (Henderson's third method). The factor
with many levels is swept out by its means, so the only dense matrix is square in the readers.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from jaxtyping import Float, Int
from scipy import sparse

type Codes = Int[np.ndarray, " reading"]
type ByReading = Float[np.ndarray, " reading"]

_NEGLIGIBLE = 1e-9


class AnovaRow(NamedTuple):
    """A line of the table. The variance may be negative, and is None where it is confounded."""

    df: int
    ss: float
    variance: float | None


@dataclass(frozen=True)
class Anova:
    """A sum of squares for each source, and its expectation in the variances of all of them."""

    sources: tuple[str, ...]
    squares: Float[np.ndarray, " source"]
    expectation: Float[np.ndarray, "source source"]
    """The last source is the error, so the last column holds the degrees of freedom."""

    def variance(self, weights: Mapping[str, float]) -> float | None:
        """The unbiased estimate of a weighted sum of variances, if the design identifies it."""
        wanted = np.array([weights.get(source, 0.0) for source in self.sources])
        df = self.expectation[:, -1]
        rows = self.expectation[df > 0.5] / df[df > 0.5, None]
        mix = np.linalg.lstsq(rows.T, wanted, rcond=_NEGLIGIBLE)[0]
        if np.abs(mix @ rows - wanted).max() > 1e-6 * np.abs(wanted).max():
            return None
        return float(mix @ (self.squares[df > 0.5] / df[df > 0.5]))

    def table(self) -> dict[str, AnovaRow]:
        return {
            source: AnovaRow(round(row[-1]), max(float(squares), 0.0), self.variance({source: 1}))
            for source, squares, row in zip(
                self.sources, self.squares, self.expectation, strict=True
            )
        }


def combine(*factors: Codes) -> Codes:
    """One code, counted from 0, for each combination of levels that occurs."""
    code = np.zeros(len(factors[0]), np.int64)
    for factor in factors:
        code = code * (int(factor.max(initial=0)) + 1) + factor
    return np.unique(code, return_inverse=True)[1]


def two_way(score: ByReading, reader: Codes, case: Codes) -> Anova:
    """The sequential sums of squares that iMRMC takes: reader, then case, then error."""
    reader, case = combine(reader), combine(case)
    random = [reader, case]
    about_mean = _residual(score, np.zeros_like(reader), None, random)
    about_readers = _residual(score, reader, None, random)
    error = _residual(score, case, reader, random)
    return _anova(reader=about_mean - about_readers, case=about_readers - error, error=error)


def three_way(score: ByReading, modality: Codes, reader: Codes, case: Codes) -> Anova:
    """Two fixed modalities, 0 and 1, crossed with random readers and cases.

    Every sum of squares is taken after the modalities, so that their difference cannot pass for
    reader or case variance in an unbalanced study. In a crossed one it is the usual table.
    """
    reader, case = combine(reader), combine(case)
    reader_case = combine(reader, case)
    cell, view = combine(modality, reader), combine(modality, case)
    random = [reader, case, reader_case, cell, view]
    views, cells = (_residual(score, swept, None, random) for swept in (view, cell))
    views_readers = _residual(score, view, reader, random)
    views_cells = _residual(score, view, cell, random)
    cases_cells = _residual(score, case, cell, random)

    error = np.zeros_like(views)
    _, first, second = np.intersect1d(
        reader_case[modality == 0], reader_case[modality == 1], return_indices=True
    )
    if first.size:
        left, right = np.flatnonzero(modality == 0)[first], np.flatnonzero(modality == 1)[second]
        gap = (score[left] - score[right]) / np.sqrt(2)
        error[[0, -1]] = _residual(gap, combine(case[left]), combine(reader[left]), [])
    lines = {
        "reader": views - views_readers,
        "case": cells - cases_cells,
        "reader_case": views_cells - error,
        "reader_modality": views_readers - views_cells,
        "case_modality": cases_cells - views_cells,
        "error": error,
    }
    if not error[-1]:
        # Too few readers saw cases in both modalities to split reader x case from the error.
        lines["error"] = lines.pop("reader_case")
        lines = {name: np.delete(line, 3) for name, line in lines.items()}
    return _anova(**lines)


def reader_effects(score: ByReading, swept: Codes, reader: Codes) -> Float[np.ndarray, " reader"]:
    """Least-squares effects of `reader` beside those of `swept`; the solution of least norm."""
    fit = _Fit(_indicator(swept), _indicator(reader))
    return fit.inverse @ np.bincount(reader, centred(score, swept))


def group_mean(score: ByReading, group: Codes) -> Float[np.ndarray, " group"]:
    return np.bincount(group, score) / np.maximum(np.bincount(group), 1)


def centred(score: ByReading, group: Codes) -> ByReading:
    return score - group_mean(score, group)[group]


def _anova(**lines: np.ndarray) -> Anova:
    table = np.array(list(lines.values()))
    return Anova(tuple(lines), table[:, 0], table[:, 1:])


class _Fit:
    """The normal equations of a small factor, once a large one is swept out."""

    def __init__(self, swept: sparse.csr_array, small: sparse.csr_array) -> None:
        counts = small.T @ swept
        self.shares = counts @ sparse.diags_array(1 / np.maximum(swept.sum(axis=0), 1))
        values, vectors = np.linalg.eigh((small.T @ small - self.shares @ counts.T).toarray())
        kept = values > _NEGLIGIBLE * small.sum(axis=0).max()
        self.rank = int(kept.sum())
        self.inverse = vectors[:, kept] / values[kept] @ vectors[:, kept].T


def _residual(
    score: ByReading, swept: Codes, small: Codes | None, random: list[Codes]
) -> np.ndarray:
    """The residual sum of squares, its coefficient for each random factor, and its df."""
    left, size = centred(score, swept), len(score)
    groups, factors = _indicator(swept), [_indicator(codes) for codes in random]
    overlaps = [groups.T @ factor for factor in factors]
    traces = [size - (each**2).sum(axis=1) @ (1 / np.bincount(swept)) for each in overlaps]
    df = size - groups.shape[1]
    if small is not None:
        columns = _indicator(small)
        fit = _Fit(groups, columns)
        left = centred(left - (fit.inverse @ np.bincount(small, left))[small], swept)
        df -= fit.rank
        for index, (factor, overlap) in enumerate(zip(factors, overlaps, strict=True)):
            gram = _gram(columns.T @ factor, fit.shares, overlap)
            traces[index] -= np.sum(fit.inverse * gram.toarray())
    return np.array([left @ left, *traces, df])


def _gram(
    direct: sparse.csr_array, shares: sparse.csr_array, overlap: sparse.csr_array
) -> sparse.csr_array:
    """B B' for B = direct - shares @ overlap, in the order that keeps every product sparse."""
    if np.bincount(overlap.tocoo().col).max() > 2:  # a reader's factor: few levels, in many cases
        whole = direct - shares @ overlap
        return whole @ whole.T
    cross = direct @ overlap.T @ shares.T
    return direct @ direct.T - cross - cross.T + shares @ (overlap @ overlap.T) @ shares.T


def _indicator(codes: Codes) -> sparse.csr_array:
    return sparse.csr_array((np.ones(len(codes)), codes, np.arange(len(codes) + 1)))
