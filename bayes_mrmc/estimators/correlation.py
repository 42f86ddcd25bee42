"""How the errors of two reader averages from one study go together."""

from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Float
from scipy import sparse

from bayes_mrmc.estimators.case_covariance import influence_shares
from bayes_mrmc.estimators.cells import Measurements


class Contributions(NamedTuple):
    """What each reader, and each reader's cases, add to the error of a reader average."""

    reader: Float[np.ndarray, " reader"]
    case: sparse.csr_array
    """Rows are readers, and columns are cases or clusters."""
    sampled: Bool[np.ndarray, " reader"]


def contributions(
    measurements: Measurements, test: int, reference: int | None, readers: int
) -> Contributions:
    """The average is test - reference, or one modality. `readers` counts the whole study's."""
    cells = measurements.cells
    counts = np.bincount(cells.modality)[cells.modality]
    weight = ((cells.modality == test) * 1.0 - (cells.modality == reference)) / counts
    means = np.bincount(cells.modality, measurements.estimate / counts)[cells.modality]
    by_reader = sparse.csr_array(
        (weight, (cells.reader, np.arange(weight.size))), shape=(readers, weight.size)
    )
    shares = measurements.cluster_totals(*map(influence_shares, measurements.strata))
    deviation = (measurements.estimate - means) * np.sqrt(counts / np.maximum(counts - 1, 1))
    alone = np.isin(np.arange(readers), cells.reader[~cells.sampled])
    return Contributions(by_reader @ deviation, by_reader @ shares, ~alone)


def error_correlation(first: Contributions, second: Contributions) -> float:
    """As in Obuchowski-Rockette, it adds the spread of readers and the cases that they share."""
    product = _covariance(first, first) * _covariance(second, second)
    if not product > 0:
        return 0.0
    return float(np.clip(_covariance(first, second) / np.sqrt(product), -0.99, 0.99))


def _covariance(first: Contributions, second: Contributions) -> float:
    # The spread of readers already holds the case error that is each reader's own.
    counted = (first.case * second.case).sum(axis=1) @ (first.sampled & second.sampled)
    shared = first.case.sum(axis=0) @ second.case.sum(axis=0) - counted
    return float(first.reader @ second.reader + (max(shared, 0) if first is second else shared))
