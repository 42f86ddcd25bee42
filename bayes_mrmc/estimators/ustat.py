"""The U-statistic variance of a reader-averaged AUC or proportion, for any design.

After Gallas and colleagues, and equal to iMRMC's. The average pools all pairs of cases, so a reader
weighs negatives x positives read. Moments M1 to M4 share the reader and M5 to M8 do not; within
each four, both cases are shared, the positive only, the negative only, or neither.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Float

from bayes_mrmc.estimators.cells import Cells, Readings, arrange, gram, values_by_cell
from bayes_mrmc.estimators.concordance import joint_successes
from bayes_mrmc.estimators.endpoints import Endpoint, wins
from bayes_mrmc.study import Study

type Moments = Float[np.ndarray, "8"]
type Components = Float[np.ndarray, "7"]
type PairSums = Float[np.ndarray, "4 cell cell"]

COMPONENTS = ("N", "D", "ND", "R", "NR", "DR", "RND")
"""N is the negative case, D the positive (diseased) case and R the reader."""
_MAIN_EFFECTS = [0, 1, 3]

# Inclusion and exclusion: from sums over pairs that share at least some indices to sums over pairs
# that share exactly those. Counted down from M7, the indices spell the components in binary.
_ONE_INDEX = np.array([[1, 0], [-1, 1]])
_EXACT_CASES = np.kron(_ONE_INDEX, _ONE_INDEX)
_EXACT = np.kron(_ONE_INDEX, _EXACT_CASES)
_TO_COMPONENTS = _EXACT.T[6::-1]
_TO_COMPONENT_WEIGHTS = np.abs(_EXACT)[6::-1]


@dataclass(frozen=True, eq=False)
class Covariance:
    """Of two modalities' averages; a variance where they are the same modality."""

    moments: Moments
    """NaN where the design has no such pairs."""
    moment_weights: Moments
    """The last has 1 taken off, so that the weighted sum is the covariance."""

    @property
    def value(self) -> float:
        # Centred, so that equal moments give exactly zero.
        used = self.moment_weights != 0
        return float(self.moment_weights[used] @ (self.moments[used] - self.moments[-1]))

    @property
    def component_weights(self) -> Components:
        return _TO_COMPONENT_WEIGHTS @ self.moment_weights

    @property
    def components(self) -> Components:
        """Zero for a source that is not shared, NaN for one that the design cannot set apart."""
        terms = np.where(_TO_COMPONENTS != 0, _TO_COMPONENTS * self.moments, 0.0)
        return np.where(self.component_weights > 0, terms.sum(axis=1), 0.0)


class Decomposition(NamedTuple):
    estimate: float
    variance: float
    df: float
    components: Components


@dataclass(frozen=True, eq=False)
class UStatistics:
    """Sums of products of successes for each two cells, and the numbers of their terms."""

    cells: Cells
    successes: Float[np.ndarray, " cell"]
    trials: Float[np.ndarray, " cell"]
    products: PairSums
    terms: PairSums

    def estimate(self, modality: int) -> float:
        own = self.cells.modality == modality
        return float(self.successes[own].sum() / self.trials[own].sum())

    def covariance(self, first: int, second: int, mle: bool = False) -> Covariance:
        products, terms = self._totals[:, :, first, second]
        weights = _EXACT @ terms / terms[-1] - np.eye(8)[-1]
        if not mle:
            products, terms = _EXACT @ products, _EXACT @ terms
        return Covariance(_ratio(products, terms), weights)

    def cell_covariance(self) -> Float[np.ndarray, "cell cell"]:
        """The unbiased covariance of the readers' own estimates, over cases alone."""
        products, terms = (
            np.tensordot(_EXACT_CASES[-1], s, 1) for s in (self.products, self.terms)
        )
        means = self.successes / self.trials
        covariance = np.outer(means, means) - _ratio(products, terms)
        return np.where(self.terms[1] + self.terms[2] > 0, covariance, 0.0)

    def single(self, modality: int, mle: bool = False) -> Decomposition:
        own, biased = (self.covariance(modality, modality, kind) for kind in (mle, True))
        counts = _effect_df(own)
        spread = biased.components[_MAIN_EFFECTS] ** 2 / counts**3
        df = _satterthwaite(own.value, spread, counts)
        return Decomposition(self.estimate(modality), own.value, df, own.components)

    def difference(self, test: int, reference: int, mle: bool = False) -> Decomposition:
        pairs = (test, test), (reference, reference), (test, reference)
        first, second, cross = (self.covariance(*pair, mle) for pair in pairs)
        squares = [self.covariance(*pair, True).components[_MAIN_EFFECTS] for pair in pairs]
        counts = _effect_df(first), _effect_df(second)
        fewest = np.minimum(*counts)
        # A source that the modalities do not share adds two independent mean squares.
        spread = np.where(
            cross.component_weights[_MAIN_EFFECTS] > 0,
            (squares[0] + squares[1] - 2 * squares[2]) ** 2 / fewest**3,
            squares[0] ** 2 / counts[0] ** 3 + squares[1] ** 2 / counts[1] ** 3,
        )
        variance = first.value + second.value - 2 * cross.value
        return Decomposition(
            self.estimate(test) - self.estimate(reference),
            variance,
            _satterthwaite(variance, spread, fewest),
            first.components + second.components - 2 * cross.components,
        )

    @cached_property
    def _totals(self) -> Float[np.ndarray, "2 8 modality modality"]:
        """Products and terms over pairs that share the reader, then over all pairs."""
        member = self.cells.membership
        shares_reader = self.cells.same_reader & self.cells.sampled
        return np.array(
            [
                [
                    member.T @ (pairs * mask) @ member
                    for mask in (shares_reader, 1)
                    for pairs in sums
                ]
                for sums in (self.products, self.terms)
            ]
        )


def has_collapsed(variance: Any, mle: Any, obuchowski_rockette: Any) -> Any:
    """Whether an unbiased variance estimate is positive, but under half of both other estimates.

    It is a difference of large moments. Where a design does not make them cancel case by case, as
    in a cross-over, it is far noisier than its degrees of freedom say, and falls near zero for the
    same reason that it falls below. The other two cannot cancel, but each can be too large: the
    MLE by its bias, and Obuchowski-Rockette's where some readers read few cases.
    """
    return (variance > 0) & (2 * variance < mle) & (2 * variance < obuchowski_rockette)


def u_statistics(study: Study, endpoint: Endpoint) -> UStatistics | None:
    """None where they do not apply: to clustered cases, or to an endpoint that is no mean."""
    sample = endpoint.ranking(study)
    if sample is None or study.cluster is not None:
        return None
    names = ("negative", "positive") if sample.stratum.max() > 0 else endpoint.strata
    cells, strata, _ = arrange(study, sample, names)
    return _two_sample(cells, strata) if len(strata) == 2 else _one_sample(cells, *strata)


def _two_sample(cells: Cells, strata: Sequence[Readings]) -> UStatistics:
    negative, positive = strata
    by_class = zip(*(wins(*values) for values in values_by_cell(strata)), strict=True)
    negative_wins, positive_wins = (
        each.matrix(np.concatenate(won)) for each, won in zip(strata, by_class, strict=True)
    )
    successes = positive_wins.sum(axis=1)
    negatives, positives = negative.counts.astype(float), positive.counts.astype(float)
    shared_negatives, shared_positives = gram(negative.matrix()), gram(positive.matrix())
    products = [
        joint_successes(negative, positive),
        gram(positive_wins),
        gram(negative_wins),
        np.outer(successes, successes),
    ]
    terms = [
        shared_negatives * shared_positives,
        shared_positives * np.outer(negatives, negatives),
        shared_negatives * np.outer(positives, positives),
        np.outer(negatives * positives, negatives * positives),
    ]
    return UStatistics(cells, successes, negatives * positives, np.array(products), np.array(terms))


def _one_sample(cells: Cells, readings: Readings) -> UStatistics:
    """A mean over one kind of case, which takes the positives' place."""

    def sums(entries: Float[np.ndarray, " reading"] | float) -> tuple[np.ndarray, PairSums]:
        matrix = readings.matrix(entries)
        totals, shared = matrix.sum(axis=1), gram(matrix)
        return totals, np.array([0 * shared, shared, 0 * shared, np.outer(totals, totals)])

    (successes, products), (trials, terms) = sums(readings.value), sums(1.0)
    return UStatistics(cells, successes, trials, products, terms)


def _ratio(sums: np.ndarray, terms: np.ndarray) -> np.ndarray:
    return sums / np.where(terms > 0, terms, np.nan)


def _effect_df(own: Covariance) -> Float[np.ndarray, "3"]:
    """Effective negatives, positives and readers, less one; infinite for a fixed source."""
    with np.errstate(divide="ignore"):
        return np.maximum(np.floor(1 / own.component_weights[_MAIN_EFFECTS] - 0.5), 1)


def _satterthwaite(
    variance: float, spread: Float[np.ndarray, "3"], counts: Float[np.ndarray, "3"]
) -> float:
    """Brown, Gallas and others' (BDG) degrees of freedom, held at or above the smallest count."""
    if not variance > 0:
        return np.nan
    return max(variance**2 / spread.sum(), counts.min()) if spread.sum() > 0 else counts.min()
