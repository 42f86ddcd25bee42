"""The Obuchowski-Rockette analysis of variance with Hillis' degrees of freedom.

Readers weigh equally. Each comparison uses only the modalities in it: pooling one error term over
three or more is wrong when some pairs are more alike, or share more cases, than others. Only sums
of the case covariance are needed, so the same code serves one study and the engine.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np
from jaxtyping import Bool, Float
from scipy import special

from bayes_mrmc.arrays import namespace
from bayes_mrmc.estimators.cell_index import Cells
from bayes_mrmc.estimators.cells import CellMatrix
from bayes_mrmc.estimators.inference import Estimate

type CovarianceSums = Callable[[Bool[np.ndarray, " cell"]], Float[Any, "2 modality modality"]]
"""Sums of the covariances of the chosen cells: of one reader's cells, and of any two."""

_ROUNDING = (16 * np.finfo(float).eps) ** 2


@dataclass(frozen=True)
class VarianceComponents:
    """The components are unbiased, so may be negative, and NaN where the design gives none."""

    var_reader: float
    var_modality_reader: float
    var_error: float
    cov1: float
    """The covariance of one reader's errors in different modalities."""
    cov2: float
    """The covariance of different readers' errors in one modality."""
    cov3: float
    """The covariance of different readers' errors in different modalities."""


@dataclass(frozen=True)
class GlobalTest:
    """The test that all modalities are equal. With fixed readers F is chi-square / df1."""

    F: float
    df1: int
    df2: float
    p: float


class _Anova(NamedTuple):
    means: Float[Any, " modality"]
    readers: Float[np.ndarray, " modality"]
    modality_square: Any
    denominator: Any
    df: Any
    components: tuple[Any, ...]


@dataclass(frozen=True, eq=False)
class ObuchowskiRockette:
    cells: Cells
    estimate: Float[Any, " cell"]
    covariance_sums: CovarianceSums
    fixed: str | None = None
    """Which of "readers" and "cases" stand for themselves alone, if either does."""
    crossed_over: bool = False
    """Whether readers scored each case in one modality only."""

    @classmethod
    def of(
        cls,
        cells: Cells,
        estimate: Float[np.ndarray, " cell"],
        covariance: CellMatrix,
        fixed: str | None = None,
        crossed_over: bool = False,
    ) -> Self:
        matrices = covariance * cells.same_reader, covariance

        def sums(used: Bool[np.ndarray, " cell"]) -> np.ndarray:
            member = cells.membership[used]
            return np.array([member.T @ each[np.ix_(used, used)] @ member for each in matrices])

        return cls(cells, estimate, sums, fixed, crossed_over)

    def single(self, modality: int) -> Estimate:
        own = self.cells.modality == modality
        within, total = self._sums(np.ones_like(own))[:, modality, modality]
        return self._one_sample(self.estimate[own], within, total)

    def difference(self, test: int, reference: int, pooled: bool = False) -> Estimate:
        """`pooled` takes the error term from all modalities, as MRMCaov does."""
        alone = np.bincount(self.cells.modality) == 1
        if alone[test] != alone[reference]:
            return self._against_one(test, reference)
        among = range(self.cells.modalities) if pooled else sorted((test, reference))
        anova, first, second = self._anova(among), among.index(test), among.index(reference)
        variance = anova.denominator * (1 / anova.readers[[first, second]]).sum()
        return _estimate(anova.means[first] - anova.means[second], variance, anova.df)

    def global_test(self) -> GlobalTest:
        df1 = self.cells.modalities - 1
        anova = self._anova(range(df1 + 1))
        if not anova.denominator > 0:
            return GlobalTest(math.nan, df1, math.nan, math.nan)
        ratio, df2 = float(anova.modality_square / anova.denominator), float(anova.df)
        if math.isinf(df2):
            return GlobalTest(ratio, df1, df2, special.chdtrc(df1, df1 * ratio))
        return GlobalTest(ratio, df1, df2, special.fdtrc(df1, df2, ratio))

    def components(self, modalities: Sequence[int]) -> VarianceComponents:
        return VarianceComponents(*map(float, self._anova(sorted(modalities)).components))

    def _sums(self, used: Bool[np.ndarray, " cell"]) -> Float[Any, "2 modality modality"]:
        return self.covariance_sums(used) * (self.fixed != "cases")

    def _one_sample(self, estimates: Float[Any, " reader"], within: Any, total: Any) -> Estimate:
        readers = estimates.size
        case_term = _positive((total - within) / max(readers * (readers - 1), 1))
        if self.fixed == "readers" or readers == 1:
            variance = (within / readers + (readers - 1) * case_term) / readers
            return _estimate(estimates.mean(), variance, math.inf)
        reader_term = estimates.var(ddof=1) / readers
        variance = reader_term + case_term
        return _estimate(estimates.mean(), variance, _hillis_df(variance, reader_term, readers - 1))

    def _against_one(self, a: int, b: int) -> Estimate:
        """Readers against a standalone algorithm: one modality made of each reader's difference."""
        first, second = (self.estimate[self.cells.modality == each] for each in (a, b))
        differences = first - second
        within, total = self._sums(np.ones(self.estimate.size, bool))
        times_a, times_b = differences.size // first.size, differences.size // second.size
        own = times_a * within[a, a] + times_b * within[b, b] - 2 * total[a, b]
        every = times_a**2 * total[a, a] + times_b**2 * total[b, b]
        return self._one_sample(differences, own, every - 2 * times_a * times_b * total[a, b])

    def _anova(self, modalities: Sequence[int]) -> _Anova:
        """`modalities` must ascend."""
        xp, cells = namespace(self.estimate), self.cells
        used = compared_cells(cells, modalities)
        rows = [self.estimate[used & (cells.modality == each)] for each in modalities]
        readers, means = np.array([row.size for row in rows]), xp.stack([x.mean() for x in rows])
        count, total = readers.size, readers.sum()
        grand = (readers * means).sum() / total
        modality_square = (readers * (means - grand) ** 2).sum() / (count - 1)

        chosen = np.ix_(modalities, modalities)
        within, every = (each[chosen] for each in self._sums(used))
        same, reader_pairs = np.eye(count), (np.bincount(cells.reader[used]) ** 2).sum() - total
        other_pairs = total**2 - readers @ readers
        error = (within * same).sum() / total
        cov1 = (within * (1 - same)).sum() / max(reader_pairs, 1)
        cov2 = ((every - within) * same).sum() / max(readers @ readers - total, 1)
        cov3 = ((every - within) * (1 - same)).sum() / max(other_pairs - reader_pairs, 1)

        if total == count:  # one reader in each, so only cases vary
            denominator = error - (every * (1 - same)).sum() / other_pairs
            components = math.nan, math.nan, error, cov1, math.nan, math.nan
            return _Anova(means, readers, modality_square, denominator, math.inf, components)

        if np.unique(cells.reader[used]).size * count == total:
            table, per_modality = xp.stack(rows), readers[0]
            df = (count - 1) * (per_modality - 1)
            square = per_modality * (table - table.mean(axis=0)).var(axis=1).sum() / df
            reader_square = count * table.mean(axis=0).var(ddof=1)
            reader_variances = (
                (reader_square - square) / count - cov1 + cov3,
                square - error + cov1 + cov2 - cov3,
            )
            fixed = error - cov1 + (per_modality - 1) * (cov2 - cov3)
        else:  # readers within modalities (Hillis 2014)
            per_modality, df = other_pairs / (total * (count - 1)), total - count
            square = sum(row.size * row.var() for row in rows) / df
            reader_variances = (math.nan, math.nan)
            fixed = error - cov2 + per_modality * _positive(cov2 - cov3)

        components = *reader_variances, error, cov1, cov2, cov3
        if self.fixed == "readers":
            return _Anova(means, readers, modality_square, fixed, math.inf, components)
        denominator = square + per_modality * _positive(cov2 - cov3)
        if self.crossed_over:
            # The mean square is then mostly one contrast, of the sequences' cases, and can be
            # far too small. New readers cannot vary less than these same ones would.
            denominator = xp.maximum(denominator, fixed)
        hillis = _hillis_df(denominator, square, df)
        return _Anova(means, readers, modality_square, denominator, hillis, components)


def compared_cells(cells: Cells, modalities: Sequence[int]) -> Bool[np.ndarray, " cell"]:
    """The cells of the readers who read every one of the modalities, if two did, or else all."""
    inside = np.isin(cells.modality, modalities)
    complete = np.bincount(cells.reader, inside) == len(modalities)
    return inside & complete[cells.reader] if complete.sum() >= 2 else inside


def _estimate(estimate: Any, variance: Any, df: Any) -> Estimate:
    """Rounding must not give an interval to readers who do not vary."""
    return Estimate(estimate, variance * (abs(variance) >= _ROUNDING), df)


def _positive(value: Any) -> Any:
    return namespace(value).maximum(value, 0.0)


def _hillis_df(total: Any, reader_part: Any, df: float) -> Any:
    xp, varies = namespace(total), reader_part > 0
    return xp.where(varies, df * (total / xp.where(varies, reader_part, 1.0)) ** 2, math.inf)
