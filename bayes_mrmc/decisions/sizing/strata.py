"""How much a pilot's cases vary, stratum by stratum, and how well the pilot knows that."""

from typing import NamedTuple

import numpy as np
from jaxtyping import Float
from scipy import sparse

from bayes_mrmc.decisions.sizing.variability import (
    READER_CASE,
    Changes,
    difference_and_sum,
    draw_case_terms,
)
from bayes_mrmc.estimators.case_covariance import influence_shares
from bayes_mrmc.estimators.cells import Measurements, gram
from bayes_mrmc.study.contrasts import Pair

type Twice = Float[np.ndarray, "2"]
"""It holds one number for the difference and one for the sum."""

_FEWEST_DF = 2.0


class Stratum(NamedTuple):
    """One stratum's pooled variances of a unit's influence. A unit is a case or a cluster."""

    places: slice
    """Where its case term and its reader x case term lie among the components."""
    units: int
    cases: int
    readers: float
    """The readers of one unit."""
    between: Twice
    within: Twice
    between_errors: Float[np.ndarray, "2 unit"]
    within_errors: Float[np.ndarray, "2 unit"]
    """What each unit adds to the error of `between` and of `within`."""
    own_overlap: float
    other_overlap: float
    """What a unit's variance adds to one reader's variance, and to two readers' covariance."""
    floor: float
    paired: bool


def case_strata(measurements: Measurements, pair: Pair) -> list[Stratum]:
    cells, member = measurements.cells, measurements.cells.membership
    shares, cases_read, units_read = _by_unit(measurements)
    floors = _least_variances(measurements)

    by_reader = cells.reader == np.unique(cells.reader)[:, None]
    pickers = [sparse.csr_array(by_reader * (cells.modality == m) * 1.0) for m in pair]
    inside = np.isin(cells.modality, pair)
    sampled = inside & cells.sampled if cells.sampled[inside].any() else inside
    others = (cells.modality[:, None] == cells.modality) & sampled & ~cells.same_reader
    strata = []
    for index, (share, read) in enumerate(zip(shares, units_read, strict=True)):
        influence = sparse.diags_array(read.sum(axis=1) * 1.0) @ share
        sums, counts = (_products(each, pickers) for each in (influence, read * 1.0))
        shared = gram(read * 1.0)
        units = np.diag(shared)
        overlap = shared / np.outer(units, units)
        # Centring each cell's influence values takes this much from a sum of their products.
        by_cells = overlap * (np.outer(units - 1, units - 1) + shared - 1)
        kinds = ~cells.same_reader, cells.same_reader
        df = np.array([member[:, pair].T @ (by_cells * each) @ member[:, pair] for each in kinds])
        known = df > 0
        divisor = np.where(known, df, np.inf)[..., None]
        pairs = counts.sum(axis=-1, keepdims=True)
        errors = (sums - sums.sum(axis=-1, keepdims=True) * counts / np.maximum(pairs, 1)) / divisor
        estimates = sums.sum(axis=-1, keepdims=True) / divisor
        # Where the design gives only one of the two, it stands in for the other.
        both = np.concatenate([estimates, errors], axis=-1)
        between, within = map(difference_and_sum, np.where(known[..., None], both, both[::-1]))
        strata.append(
            Stratum(
                places=np.s_[index if len(shares) == 2 else 1 :: READER_CASE],
                units=int((inside @ read > 0).sum()),
                cases=int((inside @ cases_read[index] > 0).sum()),
                readers=1 + float(max(np.diag(df[0]) / np.diag(df[1]))),
                between=between[:, 0],
                within=within[:, 0],
                between_errors=between[:, 1:],
                within_errors=within[:, 1:],
                own_overlap=np.diag(overlap)[sampled].mean(),
                other_overlap=overlap[others].mean() if others.any() else 0.0,
                floor=floors[index] * units.mean(),
                paired=bool(known[:, 0, 1].any()),
            )
        )
    return strata


def _least_variances(measurements: Measurements) -> Float[np.ndarray, " stratum"]:
    """What half a misjudged unit of each stratum adds to the variance of a reader's estimate."""
    endpoint = measurements.endpoint
    cases = np.array([each.counts.mean() for each in measurements.strata])
    units = np.array([read.sum(axis=1).mean() for read in measurements.units_read])
    misjudged = endpoint.known_range * np.minimum(endpoint.misjudgement / cases, 0.5)
    least = misjudged**2 * cases / units / 2
    return least if measurements.cluster is None else least.sum(keepdims=True)


def _products(
    matrix: sparse.csr_array, pickers: list[sparse.csr_array]
) -> Float[np.ndarray, "2 modality modality unit"]:
    """In each unit, the sums of products over pairs of different readers and over single ones."""
    tables = [picker @ matrix for picker in pickers]
    totals = np.array([table.sum(axis=0) for table in tables])
    within = np.array([[(a * b).sum(axis=0) for b in tables] for a in tables])
    return np.array([totals[:, None] * totals - within, within])


def draw_terms(
    stratum: Stratum, kind: int, uniform: Float[np.ndarray, "2 draw"]
) -> Float[np.ndarray, "draw 2"]:
    """Draw the two terms of the difference (kind 0) or the sum, per case.

    The degrees of freedom of their mean squares follow from how much the units' parts vary.
    """
    between, within = stratum.between[kind], stratum.within[kind]
    reader_case = max(within - between, 0.0)
    own_errors = stratum.within_errors[kind] - stratum.between_errors[kind]
    errors = stratum.between_errors[kind] + own_errors / stratum.readers
    # Readers who never err show no variance. The floor is a rough guess at it.
    unseen = max(stratum.floor - within, 0.0)
    averaged = max(between + reader_case / stratum.readers, 0.0) + unseen

    def df(estimate: float, variance: float, if_normal: float) -> float:
        implied = 2 * estimate**2 / variance if variance > 0 else if_normal
        return max(min(implied, if_normal), _FEWEST_DF)

    units = stratum.units - 1
    dfs = (
        df(averaged, errors @ errors + unseen**2, units),
        df(reader_case, own_errors @ own_errors, units * (stratum.readers - 1)),
    )
    terms = draw_case_terms((averaged, reader_case), dfs, stratum.readers, uniform)
    return terms * stratum.cases / stratum.units


def aided_changes(measurements: Measurements, pair: Pair) -> Changes | None:
    """The changes of the busiest reader's group, or None if they show no spread to resample.

    A reading that is missing in either modality counts as unchanged.
    """
    cells, (shares, _, reads) = measurements.cells, _by_unit(measurements)
    test, reference = (np.flatnonzero(cells.modality == modality) for modality in pair)
    first, second = np.nonzero(cells.reader[test, None] == cells.reader[reference])
    test, reference = test[first], reference[second]
    if test.size < 2:
        return None
    both = [((read[test] * 1.0) * read[reference]).toarray() for read in reads]
    busiest = np.hstack(both).sum(axis=1).argmax()
    shared = sum(each @ each[busiest] for each in both)
    group, tables = 2 * shared >= np.max(shared), []
    for share, read in zip(shares, both, strict=True):
        table = ((share[test] - share[reference]).toarray() * read)[group][:, read[busiest] > 0]
        if min(table.shape) < 2 or not np.ptp(table, axis=1).any():
            return None
        tables.append(table - table.mean(axis=1, keepdims=True))
    gains = (measurements.estimate[test] - measurements.estimate[reference])[group]
    return Changes(gains - gains.mean(), tables)


def _by_unit(measurements: Measurements) -> tuple[list[sparse.csr_array], ...]:
    """For each stratum, the units' shares of error, the cases read and the units read."""
    shares = [influence_shares(each) for each in measurements.strata]
    read = [each.matrix() for each in measurements.strata]
    if measurements.cluster is None:
        return shares, read, read
    # A patient can hold both classes, so clusters cannot be split by class.
    totals = measurements.cluster_totals
    return [totals(*shares)], [sum(read[1:], read[0])], [totals(*read) > 0]
