"""Whether a difference, or one modality's value, is the same in all subgroups.

This is Obuchowski and Rockette's F test with the subgroups in place of modalities. It is written
with covariances, so that subgroups may share any of their readers and cases.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations_with_replacement

import numpy as np
from jaxtyping import Bool, Float
from scipy import special

from bayes_mrmc.estimators.cells import Measurements
from bayes_mrmc.estimators.correlation import Contributions, contributions
from bayes_mrmc.study.contrasts import Target


@dataclass(frozen=True)
class InteractionTest:
    F: float
    df1: float
    df2: float
    p: float | None
    """It is None where nothing varies within the subgroups."""


def interaction_test(
    parts: Sequence[Measurements], target: Target, readers: int
) -> InteractionTest:
    """`readers` counts the whole study's."""
    arms = [each for each in target if each is not None]
    means = [(part, arm, part.cells.modality == arm) for part in parts for arm in arms]
    errors = [contributions(part, arm, None, readers) for part, arm, _ in means]
    members = np.array(
        [
            np.isin(range(readers), part.cells.reader[own & part.cells.sampled])
            for part, _, own in means
        ]
    )
    combine = np.kron(np.eye(len(parts)), [1, -1][: len(arms)])
    estimate = combine @ [part.estimate[own].mean() for part, _, own in means]
    deviations = combine @ np.array([each.reader for each in errors])

    # Weights from the counts alone, since estimated variances would favour a lucky subgroup.
    weight = np.array([1 / sum(1 / each.case.size for each in part.strata) for part in parts])
    form = np.diag(weight) - np.outer(weight, weight) / weight.sum()
    case_df = np.array([_fewest_units(part) - 1 for part in parts])
    bessel = np.sqrt(1 + 1 / case_df)[:, None] * combine
    scatter, shared = deviations @ deviations.T, bessel @ _shared(errors, members) @ bessel.T
    shared *= np.trace(form @ shared) > 0
    of_readers, of_cases = np.trace(form @ scatter), np.trace(form @ shared)
    if not (expected := of_readers + of_cases) > 1e-20 * weight.sum():
        return InteractionTest(np.nan, np.nan, np.nan, None)

    # Box's degrees of freedom allow for unequal variances, and Satterthwaite's for their error.
    product = form @ (scatter + shared)
    df1 = np.clip(expected**2 / np.trace(product @ product), 1, len(parts) - 1)
    readers_of = abs(combine) @ members > 0
    reader_df = np.maximum(readers_of.sum(axis=1) - 1, 1)
    if readers_of.sum(axis=0).max() > 1:  # Readers' own levels are then estimated too.
        reader_df = reader_df * (1 - 1 / len(parts))
    df2 = expected**2 / (
        of_readers**2 / _pooled_df(np.diag(form * scatter), reader_df)
        + of_cases**2 / _pooled_df(abs(np.diag(form * shared)), case_df)
    )
    ratio = estimate @ form @ estimate / expected
    return InteractionTest(*map(float, (ratio, df1, df2, special.fdtrc(df1, df2, max(ratio, 0)))))


def _shared(
    errors: Sequence[Contributions], members: Bool[np.ndarray, "mean reader"]
) -> Float[np.ndarray, "mean mean"]:
    """The covariance of reader averages over cases, less what the readers' scatter holds of it."""
    totals = [each.case.sum(axis=0) for each in errors]
    found = np.zeros((len(errors), len(errors)))
    for a, b in combinations_with_replacement(range(len(errors)), 2):
        first, second, both = errors[a].case, errors[b].case, 1.0 * (members[a] & members[b])
        found[a, b] = totals[a] @ totals[b]
        if (count := both.sum()) > 1:
            own = both @ (first * second).sum(axis=1) - (both @ first) @ (both @ second) / count
            found[a, b] -= own * count / (count - 1)
        found[b, a] = found[a, b]
    return found


def _fewest_units(part: Measurements) -> int:
    return min(int((read.sum(axis=0) > 0).sum()) for read in part.units_read)


def _pooled_df(variance: Float[np.ndarray, " subgroup"], df: np.ndarray) -> float:
    return variance.sum() ** 2 / (variance**2 / df).sum() if variance.any() else df.sum()
