"""The usual calculation, which takes the estimated components and one effect as known."""

from typing import NamedTuple

import numpy as np
from scipy import special

from bayes_mrmc.decisions.sizing.power import SizingProblem, on_every_side
from bayes_mrmc.decisions.sizing.sizes import Count, Sizes
from bayes_mrmc.estimators.inference import t_quantile
from bayes_mrmc.estimators.ustat import HAS_READER


class PlugIn(NamedTuple):
    variance: Count
    df: Count
    power: Count


def plug_in(scenario: SizingProblem, sizes: Sizes) -> PlugIn:
    """Hillis' noncentral t at the expected df, as RJafroc has it for a crossed study.

    As there, the power of a superiority test counts rejections in both directions. That of
    equivalence is the usual lower bound: one less the chances of failing on each side.
    """
    sizes, claim, point = sizes.broadcast(), scenario.claim, scenario.variability.point
    terms = scenario.variance_weights(sizes) * point
    variance = terms.sum(axis=(-2, -1))
    readers, groups = sizes.per_modality("readers"), sizes.groups
    tail = (1 + claim.level) / 2
    with np.errstate(divide="ignore", invalid="ignore"):
        # The readers' mean square holds the case variance by which their groups differ.
        case_terms = terms[..., ~HAS_READER]
        if "readers" in sizes.unpaired:
            weights = scenario.variance_weights(sizes).mean(axis=-2, keepdims=True)
            case_terms = (weights * point)[..., ~HAS_READER]
        between = case_terms.sum(axis=(-2, -1)) * (groups - 1) / (readers - 1)
        reader_term = terms[..., HAS_READER].sum(axis=(-2, -1)) + between
        df = sizes.arms("readers") * (readers - 1) * np.maximum(variance / reader_term, 1) ** 2
        if scenario.fixed == "readers":
            df = np.full_like(variance, np.inf)
        leads = scenario.leads(scenario.effect)
        shifts = [np.clip(lead / np.sqrt(variance), -1e3, 1e3) for lead in leads]
    power = on_every_side([_beyond(df, shift, tail) for shift in shifts])
    if claim.margin is None:
        power += _beyond(df, -shifts[0], tail)
    return PlugIn(variance[()], df[()], np.where(variance > 0, power, np.nan)[()])


def plug_in_power(scenario: SizingProblem, sizes: Sizes) -> Count:
    return plug_in(scenario, sizes).power


def _beyond(df: Count, shift: Count, tail: float) -> Count:
    """The chance that a noncentral t exceeds the central one's quantile."""
    finite = np.minimum(np.nan_to_num(df, nan=1.0), 1e7)
    # Far in a tail the library gives NaN for what is 0 or 1 to double precision.
    below = special.nctdtr(finite, shift, t_quantile(finite, tail))
    exact = np.where(np.isnan(below), shift > 0, 1 - below)
    return np.where(df < 1e7, exact, special.ndtr(shift - special.ndtri(tail)))


def u_statistic_variance(scenario: SizingProblem, sizes: Sizes) -> float | None:
    """From the unbiased components, as iMRMC sizes, so possibly negative."""
    components = scenario.variability.unbiased
    if components is None:
        return None
    weights = scenario.variance_weights(sizes)
    variance = float(weights[weights > 0] @ components[weights > 0])
    return None if np.isnan(variance) else variance
