"""The usual calculation, which takes the estimated components and one effect as known."""

import numpy as np
from scipy import special

from bayes_mrmc.decisions.sizing.power import SizingProblem, on_every_side
from bayes_mrmc.decisions.sizing.sizes import Count, Sizes
from bayes_mrmc.decisions.sizing.success import TINY
from bayes_mrmc.estimators.inference import t_quantile
from bayes_mrmc.estimators.ustat import HAS_READER


def plug_in_power(problem: SizingProblem, sizes: Sizes) -> Count:
    """Hillis' noncentral t at the expected df; NaN where the components give no variance.

    As in RJafroc, the power of a superiority test counts rejections in both directions. That of
    equivalence is the usual lower bound: one less the chances of failing on each side.
    """
    claim, leads = problem.claim, problem.leads(problem.effect)
    variance, df = plug_in_variance(problem, sizes)
    shifts = [np.clip(lead / np.sqrt(variance + TINY), -1e3, 1e3) for lead in leads]
    power = on_every_side([_beyond(df, shift, claim.level) for shift in shifts])
    if claim.margin is None and claim.goal is None:
        power += _beyond(df, -shifts[0], claim.level)
    return np.where(variance > 0, power, np.nan)[()]


def plug_in_variance(problem: SizingProblem, sizes: Sizes) -> tuple[Count, Count]:
    """The variance of the estimate, and the degrees of freedom that its estimate is to have."""
    point, weights = problem.variability.point, problem.variance_weights(sizes)
    terms, readers = (weights * point).sum(axis=-2), sizes.per_modality("readers")
    variance = terms.sum(axis=-1)
    if problem.fixed == "readers":
        return variance, np.inf
    # The readers' mean square holds the case variance by which their groups differ.
    if "readers" in sizes.unpaired:
        weights = weights.mean(axis=-2, keepdims=True)
    between = (weights * point).sum(axis=-2) @ ~HAS_READER * (sizes.groups - 1) / (readers - 1)
    ratio = np.maximum(variance / (terms @ HAS_READER + between + TINY), 1)
    return variance, sizes.arms("readers") * (readers - 1) * ratio**2


def _beyond(df: Count, shift: Count, level: float) -> Count:
    """The chance that a noncentral t exceeds the upper end of the central one's interval."""
    finite, tail = np.minimum(df, 1e7), (1 + level) / 2
    # Far in a tail the library gives NaN for what is 0 or 1 to double precision.
    below = special.nctdtr(finite, shift, t_quantile(finite, tail))
    exact = np.where(np.isnan(below), shift > 0, 1 - below)
    return np.where(df < 1e7, exact, special.ndtr(shift - special.ndtri(tail)))
