"""How far a smooth model's error rates lie from the observed ones, on the probit scale."""

import numpy as np
from jaxtyping import Bool, Float
from scipy.special import ndtr, ndtri

from bayes_mrmc.models.error_rates import ErrorRates

MISFIT_BANDWIDTH = 0.25
"""Gaps between observed and fitted rates that span fewer normal scores count as noise."""
_NEGLIGIBLE = 1e-12

type Rates = Float[np.ndarray, "truth candidate"]
type NormalScores = Float[np.ndarray, " candidate"]


def smooth(values: Rates, z: NormalScores, bandwidth: float = MISFIT_BANDWIDTH) -> Rates:
    kernel = density((z[:, None] - z) / bandwidth)
    return values @ (kernel / kernel.sum(axis=0))


def corrected_probits(
    fitted: Rates, observed: Rates, z: NormalScores, bandwidth: float = MISFIT_BANDWIDTH
) -> Rates:
    """The clip is there because seeing no error does not show that there are none."""
    rates = fitted + smooth(observed - fitted, z, bandwidth)
    return probit(np.clip(rates, fitted / 2, (1 + fitted) / 2))


def standalone_misfit(
    rates: ErrorRates, score: Float[np.ndarray, " reading"], positive: Bool[np.ndarray, " reading"]
) -> Rates:
    """The shift that would take the bias of smoothing out of one algorithm's rates."""
    classes = score[~positive], score[positive], score
    cleared, missed, pooled = (count_below(each, rates.cuts) / len(each) for each in classes)
    fitted, observed = rates.draws.mean(axis=1), np.stack([1 - cleared, missed])
    return corrected_probits(fitted, observed, probit(pooled)) - probit(fitted)


def count_below(scores: np.ndarray, cuts: np.ndarray) -> np.ndarray:
    """How many scores lie below each cut, and then how many there are in all."""
    return np.searchsorted(np.sort(scores), np.append(cuts, np.inf))


def moved(rates: np.ndarray, shift: np.ndarray) -> np.ndarray:
    inside = (rates > _NEGLIGIBLE) & (rates < 1 - _NEGLIGIBLE)
    return np.where(inside, ndtr(probit(rates) + shift), rates.round())


def probit(rates: np.ndarray) -> np.ndarray:
    return ndtri(np.clip(rates, _NEGLIGIBLE, 1 - _NEGLIGIBLE))


def density(z: np.ndarray) -> np.ndarray:
    return np.exp(-(z**2) / 2) / np.sqrt(2 * np.pi)
