"""How much a pilot's cases vary, stratum by stratum, and how well the pilot knows that."""

from functools import reduce
from operator import add
from typing import NamedTuple

import numpy as np
from jaxtyping import Float
from scipy import sparse

from bayes_mrmc.decisions.sizing.variability import difference_and_sum
from bayes_mrmc.estimators.case_covariance import influence_shares
from bayes_mrmc.estimators.cells import Measurements, gram
from bayes_mrmc.study.contrasts import Pair

type Twice = Float[np.ndarray, "2"]
"""For the difference and for the sum."""

_FEWEST_DF = 2.0


class Stratum(NamedTuple):
    """One stratum's pooled variances of a unit's influence. A unit is a case or a cluster."""

    place: int
    """Among the components: 0 for N, 1 for D."""
    units: int
    cases: int
    readers: float
    """Per unit."""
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
    shares = [influence_shares(each) for each in measurements.strata]
    cases_read = units_read = [each.matrix() for each in measurements.strata]
    if measurements.cluster is not None:
        # A patient can hold both classes, so clusters cannot be split by class.
        shares, cases_read = [measurements.cluster_totals(*shares)], [reduce(add, cases_read)]
        units_read = [measurements.cluster_totals(*cases_read) > 0]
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
                place=index if len(shares) == 2 else 1,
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
    misjudged = endpoint.largest * np.minimum(endpoint.misjudgement / cases, 0.5)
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


def mean_squares(stratum: Stratum, kind: int) -> tuple[tuple[float, float], tuple[float, float]]:
    """Those that `draw_case_terms` takes, and the df that their spread over units implies."""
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
    return (averaged, reader_case), (
        df(averaged, errors @ errors + unseen**2, units),
        df(reader_case, own_errors @ own_errors, units * (stratum.readers - 1)),
    )
