"""The mean error rates of the population from which the readers came, all using one threshold."""

from collections.abc import Collection, Iterable, Mapping
from typing import NamedTuple

import numpy as np
from jaxtyping import Float
from scipy.special import gammaincinv, ndtr, ndtri

from bayes_mrmc.decisions.thresholds.readers import RateDraws, ReaderCurve
from bayes_mrmc.models.error_rates import ErrorRates, candidate_cuts

MOST_LEVELS = 256
MISFIT_BANDWIDTH = 0.25
"""Gaps between observed and fitted rates that span fewer normal scores count as noise."""
DETAIL_BANDWIDTH = 0.1
"""Gaps down to this width are too noisy to correct, but widen a reader's own intervals."""
CORRECTION_SD = 0.5
"""The SD of the correction, as a share of it."""
_NEGLIGIBLE = 1e-12


class ReaderNoise(NamedTuple):
    """What the latent draws leave unknown. Modalities share it, which keeps them paired."""

    weight: Float[np.ndarray, "reader draw"]
    spread_quantile: Float[np.ndarray, " draw"]
    correction_factor: Float[np.ndarray, "draw 1"]


class ReaderPopulation(NamedTuple):
    rates: ErrorRates
    correction: RateDraws
    """It moves the latent model's rates towards the observed ones, on the probit scale."""

    def member(self, generator: np.random.Generator, curve: ReaderCurve) -> ErrorRates:
        """One reader's rates at that reader's own scores, with the population's correction."""
        cuts = candidate_cuts(curve.score, MOST_LEVELS)
        at = np.append(np.searchsorted(self.rates.cuts, cuts, side="right") - 1, -1)
        rates = _moved(curve.rates(cuts), self.correction[..., at])
        return _ordered(np.sort(curve.score), cuts, curve.scattered(generator, cuts, rates))


def reader_noise(generator: np.random.Generator, readers: int, draws: int) -> ReaderNoise:
    return ReaderNoise(
        generator.standard_normal((readers, draws)),
        generator.permutation((np.arange(draws) + 0.5) / draws),
        generator.normal(1, CORRECTION_SD, (draws, 1)),
    )


def make_population(
    generator: np.random.Generator, curves: Mapping[int, ReaderCurve], noise: ReaderNoise
) -> ReaderPopulation:
    """`curves` is keyed by each reader's row in the noise. The generator is this modality's own."""
    scores = np.sort(np.concatenate([curve.score for curve in curves.values()]))
    cuts = candidate_cuts(scores, MOST_LEVELS)
    each = (curve.rates(cuts) for curve in curves.values())
    mean, deviation = mean_and_deviation(each, noise.weight[list(curves)], noise.spread_quantile)

    observed = np.mean([curve.observed(cuts) for curve in curves.values()], axis=0)
    z = _probit(np.append(np.searchsorted(scores, cuts) / len(scores), 1))
    smoother, fitted = _smoother(z, MISFIT_BANDWIDTH), mean.mean(axis=1)
    # Binormal curves are stiff: with hidden lesions they understate the misses at low scores.
    target = _towards(observed, fitted, smoother)
    misfit = _probit(target) - _probit(fitted)
    # They are also too sure, so the correction brings whatever sampling variance they lack.
    lacking = np.maximum((case_variance(curves.values(), cuts) - mean.var(axis=1)) @ smoother, 0)
    slope = _density(_probit(target))
    error = np.sqrt(lacking / (slope**2 @ smoother))[:, None]
    error = error * generator.standard_normal((*mean.shape[:2], 1))
    correction = misfit[:, None] * noise.correction_factor + error
    rates = _ordered(scores, cuts, _moved(mean, deviation + correction))
    detail = _probit(_towards(observed, fitted, _smoother(z, DETAIL_BANDWIDTH))) - _probit(target)
    detail = detail[:, None] * generator.standard_normal((*mean.shape[:2], 1))
    return ReaderPopulation(rates, correction + detail)


def mean_and_deviation(
    readers: Iterable[RateDraws],
    weight: Float[np.ndarray, "reader draw"],
    spread_quantile: Float[np.ndarray, " draw"],
) -> tuple[RateDraws, RateDraws]:
    """The mean of J readers, and how far the population's lies from it on the probit scale.

    That distance is Student's t on J - 1 degrees of freedom, jointly for all rates. Dirichlet
    weights over the readers would be simpler, but they take the readers' variance as known and
    shrink it by (J - 1) / (J + 1), which is far too sure for the usual five.
    """
    count = len(weight)
    mean, deviation = np.zeros((2, 1, 1, 1))
    for rates, own in zip(readers, weight - weight.mean(axis=0), strict=True):
        mean = mean + rates / count
        deviation = deviation + own[:, None] * rates
    chi_square = 2 * gammaincinv((count - 1) / 2, spread_quantile)[:, None]
    return mean, deviation / np.sqrt(count * chi_square) / _density(_probit(mean))


def case_variance(
    curves: Collection[ReaderCurve], cuts: Float[np.ndarray, " level"]
) -> Float[np.ndarray, "truth candidate"]:
    """The sandwich variance of these readers' mean observed rates over new cases."""
    score = np.concatenate([curve.score for curve in curves])
    cell = np.concatenate([2 * number + curve.positive for number, curve in enumerate(curves)])
    unit = np.concatenate([2 * curve.cluster + curve.positive for curve in curves])
    size, units = np.bincount(cell)[cell], 2 * (unit.max() // 2 + 1)
    variance = np.zeros((2, len(cuts) + 1))
    for index, cut in enumerate(cuts):
        called = score >= cut
        influence = (called - np.bincount(cell, called)[cell] / size) / (size * len(curves))
        variance[:, index] = (np.bincount(unit, influence, units).reshape(-1, 2) ** 2).sum(axis=0)
    return variance


def _smoother(
    z: Float[np.ndarray, " candidate"], bandwidth: float
) -> Float[np.ndarray, "candidate candidate"]:
    kernel = _density((z[:, None] - z) / bandwidth)
    return kernel / kernel.sum(axis=0)


def _towards(
    observed: Float[np.ndarray, "truth candidate"],
    fitted: Float[np.ndarray, "truth candidate"],
    smoother: Float[np.ndarray, "candidate candidate"],
) -> Float[np.ndarray, "truth candidate"]:
    """The clip is there because seeing no error does not show that there are none."""
    return np.clip(fitted + (observed - fitted) @ smoother, fitted / 2, (1 + fitted) / 2)


def _moved(rates: RateDraws, shift: RateDraws) -> RateDraws:
    inside = (rates > _NEGLIGIBLE) & (rates < 1 - _NEGLIGIBLE)
    return np.where(inside, ndtr(_probit(rates) + shift), rates.round())


def _ordered(scores: np.ndarray, cuts: np.ndarray, rates: RateDraws) -> ErrorRates:
    """A large shift can bend a draw the wrong way, which sorting undoes."""
    return ErrorRates(scores, cuts, -np.sort(-rates[0]), np.sort(rates[1]))


def _probit(rates: np.ndarray) -> np.ndarray:
    return ndtri(np.clip(rates, _NEGLIGIBLE, 1 - _NEGLIGIBLE))


def _density(z: np.ndarray) -> np.ndarray:
    return np.exp(-(z**2) / 2) / np.sqrt(2 * np.pi)
