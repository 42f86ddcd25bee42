"""The covariance, over cases, of the readers' estimates."""

import numpy as np
from jaxtyping import Float
from scipy import sparse

from bayes_mrmc.estimators.cells import CellMatrix, Measurements, Readings, gram


def jackknife(measurements: Measurements) -> CellMatrix:
    """Leave out one case at a time, over all the cases that the endpoint uses."""
    strata, cases = measurements.strata, measurements.cases
    first, *more = (s.matrix(s.value / np.maximum(s.counts - 1, 1)[s.cell]) for s in strata)
    changes = sum(more, first)
    totals = changes.sum(axis=1)
    return (cases - 1) / cases * (gram(changes) - np.outer(totals, totals) / cases)


def delong(measurements: Measurements) -> CellMatrix:
    """DeLong's for independent cases, and Obuchowski's (1997) extension for clustered ones.

    Each reader's own counts scale that reader's influence values, so any design will do.
    """
    shares = [measurements.cluster_totals(influence_shares(each)) for each in measurements.strata]
    units = measurements.units_read
    covariance = sum(gram(share) * _bessel(read) for share, read in zip(shares, units, strict=True))
    if len(shares) == 2 and measurements.cluster is not None:
        between_classes = gram(*shares) * _bessel(units[0] + units[1])
        covariance += between_classes + between_classes.T
    return np.asarray(covariance)


def influence_shares(stratum: Readings) -> sparse.csr_array:
    """What each case adds to the error of each cell's estimate."""
    return stratum.matrix(centred(stratum) / stratum.counts[stratum.cell])


def centred(stratum: Readings) -> Float[np.ndarray, " reading"]:
    """The influence values less their cell's mean, which those of a jackknife can have."""
    return stratum.value - (np.bincount(stratum.cell, stratum.value) / stratum.counts)[stratum.cell]


def _bessel(read: sparse.csr_array) -> CellMatrix:
    units = read.sum(axis=1)
    root = np.sqrt(units / np.maximum(units - 1, 1))
    return np.outer(root, root)
