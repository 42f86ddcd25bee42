"""The error rates of readers, and of their population, from the latent model's draws."""

from collections.abc import Collection, Iterable, Mapping
from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Float, Int
from scipy.special import gammaincinv, ndtr, ndtri

from bayes_mrmc.decisions.thresholds.misfit import (
    corrected_probits,
    count_below,
    density,
    moved,
    probit,
    smooth,
)
from bayes_mrmc.models.error_rates import ErrorRates, RateDraws, candidate_cuts

MOST_LEVELS = 256
DETAIL_BANDWIDTH = 0.1
"""Gaps down to this width are too noisy to correct, but widen a reader's own intervals."""
CORRECTION_SD = 0.5
"""This is the SD of the correction, as a share of it."""


class ReaderCurve(NamedTuple):
    """One reader in one modality. Negatives are standard normal on the latent scale."""

    score: Float[np.ndarray, " reading"]
    positive: Bool[np.ndarray, " reading"]
    cluster: Int[np.ndarray, " reading"]
    """Where cases are independent, each is its own cluster."""
    lowest: Float[np.ndarray, " category"]
    separation: Float[np.ndarray, "draw 1"]
    spread: Float[np.ndarray, "draw 1"]
    cutpoint: Float[np.ndarray, "draw cut"]

    def rates(self, cuts: Float[np.ndarray, " level"]) -> RateDraws:
        """The rates at any thresholds, and then for calling no one.

        A threshold between two categories is their cutpoint. One inside a category of grouped
        scores divides it as it divides the reader's own scores there, so only their order counts.
        """
        order = np.argsort(self.score, kind="stable")
        score, positive = self.score[order], self.positive[order].astype(int)
        below = np.cumulative_sum(1 / np.bincount(positive)[positive], include_initial=True)
        edges, wanted = below[count_below(score, self.lowest)], below[count_below(score, cuts)]
        place = np.interp(wanted, edges, np.arange(len(edges)))
        places, inverse = np.unique(place, return_inverse=True)
        latent = self._latent(places)
        return ndtr(np.stack([-latent, (latent - self.separation) / self.spread]))[..., inverse]

    def scattered(
        self, generator: np.random.Generator, cuts: Float[np.ndarray, " level"], rates: RateDraws
    ) -> RateDraws:
        """Rates at the reader's own `cuts`, allowing for where in its category each score lies.

        The latent model knows only the category. Within it the scores are order statistics, so
        the shares of the category between them are Dirichlet, not equal.
        """
        ranks, feet = count_below(self.score, cuts), count_below(self.score, self.lowest)
        if np.isin(ranks, feet).all():
            return rates
        marks = np.union1d(ranks, feet)
        shares = generator.standard_gamma(np.diff(marks), (rates.shape[1], len(marks) - 1))
        below = np.cumulative_sum(shares, axis=1, include_initial=True)
        category = np.searchsorted(feet[1:-1], ranks, side="right")
        foot, head = feet[category], feet[category + 1]
        start, within, end = (below[:, np.searchsorted(marks, x)] for x in (foot, ranks, head))
        drawn = foot + (head - foot) * (within - start) / (end - start)
        position = np.interp(drawn, ranks, np.arange(len(ranks)))[None]
        low = np.minimum(position.astype(int), len(ranks) - 2)
        share = position - low
        before, after = (np.take_along_axis(rates, low + step, axis=-1) for step in (0, 1))
        return (1 - share) * before + share * after

    def _latent(self, places: Float[np.ndarray, " place"]) -> Float[np.ndarray, "draw place"]:
        """Place k is the foot of category k. The open ends are divided by their main class."""
        cutpoint, top = self.cutpoint, len(self.lowest) - 1
        latent = np.tile(np.where(places > 0, np.inf, -np.inf), (len(cutpoint), 1))
        if not top:
            return latent
        first, last = places < 1, places > top
        latent[:, first] = ndtri(places[first] * ndtr(cutpoint[:, :1]))
        above = (top + 1 - places[last]) * ndtr((self.separation - cutpoint[:, -1:]) / self.spread)
        latent[:, last] = self.separation - self.spread * ndtri(above)
        inner = ~(first | last)
        shares = np.maximum(1 - np.abs(places[inner] - np.arange(1, top + 1)[:, None]), 0)
        latent[:, inner] = cutpoint @ shares
        return latent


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
        rates = moved(curve.rates(cuts), self.correction[..., at])
        return _ordered(curve.score, cuts, curve.scattered(generator, cuts, rates))


def reader_noise(generator: np.random.Generator, readers: int, draws: int) -> ReaderNoise:
    return ReaderNoise(
        generator.standard_normal((readers, draws)),
        generator.permutation((np.arange(draws) + 0.5) / draws),
        generator.normal(1, CORRECTION_SD, (draws, 1)),
    )


def make_population(
    generator: np.random.Generator, curves: Mapping[int, ReaderCurve], noise: ReaderNoise
) -> ReaderPopulation:
    """The mean rates of the population from which the readers came, all using one threshold.

    `curves` is keyed by each reader's row in the noise. The generator is this modality's own.
    """
    scores = np.concatenate([curve.score for curve in curves.values()])
    cuts = candidate_cuts(scores, MOST_LEVELS)
    each = (curve.rates(cuts) for curve in curves.values())
    mean, deviation = mean_and_deviation(each, noise.weight[list(curves)], noise.spread_quantile)
    observed, variance = observed_rates(curves.values(), cuts)
    z, fitted = probit(count_below(scores, cuts) / len(scores)), mean.mean(axis=1)

    # Binormal curves are stiff: with hidden lesions they understate the misses at low scores.
    target = corrected_probits(fitted, observed, z)
    correction = (target - probit(fitted))[:, None] * noise.correction_factor
    # They are also too sure, so the correction brings whatever sampling variance they lack.
    lacking = np.maximum(smooth(variance - mean.var(axis=1), z), 0)
    normal = generator.standard_normal((2, *mean.shape[:2], 1))
    correction += np.sqrt(lacking / smooth(density(target) ** 2, z))[:, None] * normal[0]
    finer = corrected_probits(fitted, observed, z, DETAIL_BANDWIDTH)
    detail = (finer - target)[:, None] * normal[1]
    rates = _ordered(scores, cuts, moved(mean, deviation + correction))
    return ReaderPopulation(rates, correction + detail)


def mean_and_deviation(
    readers: Iterable[RateDraws],
    weight: Float[np.ndarray, "reader draw"],
    spread_quantile: Float[np.ndarray, " draw"],
) -> tuple[RateDraws, RateDraws]:
    """The mean of J readers, and how far the population's lies from it on the probit scale.

    Readers' probits are normal, so their centre follows Student's t on J - 1 degrees of freedom,
    jointly for all rates. Dirichlet weights over the readers would be simpler, but they take the
    readers' variance as known and shrink it by (J - 1) / (J + 1), which is far too sure for five.

    With a variance v, the probit of the mean rate is that centre over sqrt(1 + v). This skews a
    small rate upwards, since a panel is likely to lack the few readers who make most errors.
    """
    count = len(weight)
    mean, squares, deviation = np.zeros((3, 1, 1, 1))
    for seen, (rates, own) in enumerate(zip(readers, weight - weight.mean(axis=0), strict=True)):
        step = rates - mean
        mean, squares = mean + step / (seen + 1), squares + step**2 * (seen / (seen + 1))
        deviation = deviation + own[:, None] * rates
    chi_square = 2 * gammaincinv((count - 1) / 2, spread_quantile)[:, None]
    slope = density(mean_probit := probit(mean))
    centre = mean_probit + deviation / np.sqrt(count * chi_square) / slope
    squares = squares / slope**2
    return mean, centre * np.sqrt((1 + squares / count) / (1 + squares / chi_square)) - mean_probit


def observed_rates(
    curves: Collection[ReaderCurve], cuts: Float[np.ndarray, " level"]
) -> Float[np.ndarray, "2 truth candidate"]:
    """These readers' mean observed error rates, and their sandwich variance over new cases."""
    score = np.concatenate([curve.score for curve in curves])
    cell = np.concatenate([2 * number + curve.positive for number, curve in enumerate(curves)])
    unit = np.concatenate([2 * curve.cluster + curve.positive for curve in curves])
    sizes, units, found = np.bincount(cell), 2 * (unit.max() // 2 + 1), []
    for cut in np.append(cuts, np.inf):
        wrong = (score >= cut) != cell % 2
        rates = np.bincount(cell, wrong) / sizes
        influence = np.bincount(unit, (wrong - rates[cell]) / sizes[cell], units) / len(curves)
        found.append([rates.reshape(-1, 2).mean(0), (influence.reshape(-1, 2) ** 2).sum(0)])
    return np.stack(found, axis=-1)


def _ordered(scores: np.ndarray, cuts: np.ndarray, rates: RateDraws) -> ErrorRates:
    """A large shift can turn a draw the wrong way, which sorting undoes."""
    return ErrorRates(np.sort(scores), cuts, np.stack([-np.sort(-rates[0]), np.sort(rates[1])]))
