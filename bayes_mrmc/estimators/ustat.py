"""The U-statistic variance of a reader-averaged AUC or proportion, for any design.

After Gallas and colleagues, and equal to iMRMC's. The average pools all pairs of cases, so a reader
weighs negatives x positives read. Moments M1 to M4 share the reader and M5 to M8 do not; within
each four, both cases are shared, the positive only, the negative only, or neither.
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Float

from bayes_mrmc.arrays import namespace
from bayes_mrmc.estimators.cell_index import Cells
from bayes_mrmc.estimators.cells import CellMatrix, Readings, arrange, gram, values_by_cell
from bayes_mrmc.estimators.concordance import joint_successes
from bayes_mrmc.estimators.endpoints import Endpoint
from bayes_mrmc.estimators.inference import Estimate
from bayes_mrmc.estimators.ranks import wins
from bayes_mrmc.study import Study

type Moments = Float[Any, "8"]

COMPONENTS = ("N", "D", "ND", "R", "NR", "DR", "RND")
"""N is the negative case, D the positive (diseased) case and R the reader."""
HAS_NEGATIVE, HAS_POSITIVE, HAS_READER = (
    np.array([letter in name for name in COMPONENTS]) for letter in "NDR"
)
_ONE_SHARED = [6, 5, 3]
"""The moments that share only the negative, only the positive and only the reader."""
_ROUNDING = 16 * np.finfo(float).eps

# Inclusion and exclusion: from sums over pairs that share at least some indices to sums over pairs
# that share exactly those. Counted down from M7, the indices spell the components in binary.
_ONE_INDEX = np.array([[1, 0], [-1, 1]])
_EXACT_CASES = np.kron(_ONE_INDEX, _ONE_INDEX)
_EXACT = np.kron(_ONE_INDEX, _EXACT_CASES)
TO_COMPONENTS = _EXACT.T[6::-1]
"""Each row gives a component from the eight moments."""
_TO_COMPONENT_WEIGHTS = np.abs(_EXACT)[6::-1]


class Covariance(NamedTuple):
    """The covariance of two modalities' averages, or the variance of one."""

    value: Any
    moments: Moments
    """A moment is NaN where the design has no such pairs."""
    moment_weights: Float[np.ndarray, "8"]
    """The last has 1 taken off, so that the weighted sum is the covariance."""

    @property
    def component_weights(self) -> Float[np.ndarray, "7"]:
        return _TO_COMPONENT_WEIGHTS @ self.moment_weights

    @property
    def components(self) -> Float[Any, "7"]:
        """A source that is not shared gives zero, and one that cannot be set apart gives NaN."""
        xp = namespace(self.moments)
        terms = xp.where(TO_COMPONENTS != 0, TO_COMPONENTS * self.moments, 0.0)
        return xp.where(self.component_weights > 0, terms.sum(axis=1), 0.0)


@dataclass(frozen=True, eq=False)
class UStatistics:
    """The algebra, for one study and for the engine; only the counting of the sums differs."""

    successes: Float[Any, " modality"]
    products: Float[Any, "modality modality 8"]
    """Sums of products of successes, over pairs that share at least the indices of M1 to M8."""
    terms: Float[np.ndarray, "modality modality 8"]
    """How many products each of those sums has."""

    def estimate(self, modality: int) -> Any:
        return self.successes[modality] / np.sqrt(self.terms[modality, modality, -1])

    def covariance(self, first: int, second: int, mle: bool = False) -> Covariance:
        return Covariance(*(each[first, second] for each in self._covariances[mle]))

    def components(self, test: int, reference: int | None, mle: bool = False) -> Float[Any, "7"]:
        """The components of the variance of test - reference, or of one modality."""
        return _of_difference(lambda a, b: self.covariance(a, b, mle).components, test, reference)

    def result(self, test: int, reference: int | None, mle: bool = False) -> Estimate:
        """The degrees of freedom are Brown and Gallas' (BDG), but at least the smallest count."""
        xp, own = namespace(self.products), self.covariance(test, test, mle)
        variance = _of_difference(lambda a, b: self.covariance(a, b, mle).value, test, reference)
        # Rounding must not give perfect readers an interval.
        rounding = _ROUNDING * own.moment_weights[:-1].sum()
        variance = xp.where(abs(variance) < rounding, 0.0, variance)

        # These are the MLE's components N, D and R, and the pairs that have each in common.
        moments, shared = self._covariances[True][1], self.terms[..., _ONE_SHARED]
        squares = xp.where(shared > 0, moments[..., _ONE_SHARED] - moments[..., -1:], 0.0)
        with np.errstate(divide="ignore"):
            counts = np.maximum(np.floor(1 / (shared / self.terms[..., -1:]) - 0.5), 1)
        estimate, fewest = self.estimate(test), counts[test, test]
        spread = squares[test, test] ** 2 / fewest**3
        if (other := reference) is not None:
            estimate -= self.estimate(other)
            fewest = np.minimum(fewest, counts[other, other])
            paired = _of_difference(lambda a, b: squares[a, b], test, other) ** 2 / fewest**3
            # A source that the modalities do not share adds two independent mean squares.
            unpaired = spread + squares[other, other] ** 2 / counts[other, other] ** 3
            spread = xp.where(shared[test, other] > 0, paired, unpaired)
        df = variance**2 / xp.where(spread.sum() > 0, spread.sum(), np.inf)
        df = xp.where(variance > 0, xp.maximum(df, fewest.min()), np.nan)
        return Estimate(estimate, variance, df)

    @cached_property
    def _covariances(self) -> list[tuple[Any, Any, np.ndarray]]:
        """The fields of a `Covariance` for every two modalities: unbiased, and then the MLE."""
        xp, exact_terms = namespace(self.products), self.terms @ _EXACT.T
        weights = exact_terms / self.terms[..., -1:] - np.eye(8)[-1]
        exact = _ratio((self.products[..., None, :] * _EXACT).sum(axis=-1), exact_terms)
        # Centred, so that equal moments give exactly zero.
        return [
            (xp.where(weights != 0, weights * (m - m[..., -1:]), 0.0).sum(axis=-1), m, weights)
            for m in (exact, _ratio(self.products, self.terms))
        ]


@dataclass(frozen=True, eq=False)
class CellUStatistics(UStatistics):
    """The U-statistics of a real study, whose sums are known for every two cells."""

    strata: Sequence[Readings]
    cell_products: Sequence[CellMatrix]
    """They lack the products that share both cases, which are slow to count for every two cells."""
    cell_terms: Sequence[CellMatrix]

    def cell_covariance(self) -> CellMatrix:
        """The unbiased covariance of the readers' own estimates, over cases alone."""
        products, terms = [*self.cell_products], self.cell_terms
        if len(self.strata) == 2:
            each_apart = Cells(np.arange(len(terms[0])), np.zeros(len(terms[0]), int))
            products[0] = joint_successes(self.strata[0], self.strata[1], each_apart)[1]
        disjoint = _ratio(*(np.tensordot(_EXACT_CASES[-1], each, 1) for each in (products, terms)))
        return np.where(terms[1] + terms[2] > 0, products[3] / terms[3] - disjoint, 0.0)


def moment_totals(cells: Cells, sums: Iterable[Any]) -> Float[np.ndarray, "modality modality 8"]:
    """Total the sums of every two cells, over pairs that share the reader and then over all."""
    return np.concatenate(np.stack([cells.totals(each) for each in sums], axis=-1), axis=-1)


def pair_terms(negative: Any | None, positive: Any) -> list[Any]:
    """How many products two cells have that share both cases, the positive, the negative or any.

    Each argument holds the cases of a class that every two cells share. A mean over one kind of
    case has no negatives.
    """
    negatives = [0, 1] if negative is None else [negative, np.outer(*[np.diag(negative)] * 2)]
    return [p * n for p in (positive, np.outer(*[np.diag(positive)] * 2)) for n in negatives]


def u_statistics(study: Study, endpoint: Endpoint) -> CellUStatistics | None:
    """Return None for clustered cases, and for an endpoint that is no mean."""
    sample = endpoint.ranking(study)
    if sample is None or study.cluster is not None:
        return None
    names = ("negative", "positive") if sample.stratum.max() > 0 else endpoint.strata
    cells, strata, _ = arrange(study, sample, names)
    shared = [None, *(gram(each.matrix()) for each in strata)]
    if len(strata) == 2:
        by_class = zip(*(wins(*values) for values in values_by_cell(strata)), strict=True)
        won = [each.matrix(np.concatenate(x)) for each, x in zip(strata, by_class, strict=True)]
    else:  # A mean over one kind of case takes the positives' place.
        won = [strata[0].matrix(0.0), strata[0].matrix(strata[0].value)]
    successes, terms = won[1].sum(axis=1), pair_terms(*shared[-2:])
    products = [0 * terms[0], gram(won[1]), gram(won[0]), np.outer(successes, successes)]
    totals = moment_totals(cells, products)
    if len(strata) == 2:
        totals[..., 0], totals[..., 4] = joint_successes(strata[0], strata[1], cells)
    return CellUStatistics(
        successes @ cells.membership, totals, moment_totals(cells, terms), strata, products, terms
    )


def _ratio(sums: Any, terms: np.ndarray) -> Any:
    return sums / np.where(terms > 0, terms, np.nan)


def _of_difference(entry: Callable[[int, int], Any], a: int, b: int | None) -> Any:
    """A variance from the entries of a covariance matrix: of a - b, or of a alone."""
    return entry(a, a) if b is None else entry(a, a) + entry(b, b) - 2 * entry(a, b)
