"""One reader's error rates at any score, from the latent model's draws."""

from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Float, Int
from scipy.special import ndtr, ndtri

type RateDraws = Float[np.ndarray, "truth draw candidate"]
"""False positive and false negative rates."""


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
        edges, wanted = (
            below[np.searchsorted(score, np.append(each, np.inf))] for each in (self.lowest, cuts)
        )
        places, inverse = np.unique(
            np.interp(wanted, edges, np.arange(len(edges))), return_inverse=True
        )
        latent = self._latent(places)
        return ndtr(np.stack([-latent, (latent - self.separation) / self.spread]))[..., inverse]

    def scattered(
        self, generator: np.random.Generator, cuts: Float[np.ndarray, " level"], rates: RateDraws
    ) -> RateDraws:
        """Rates at the reader's own `cuts`, allowing for where in its category each score lies.

        The latent model knows only the category. Within it the scores are order statistics, so
        the shares of the category between them are Dirichlet, not equal.
        """
        score = np.sort(self.score)
        ranks, feet = (np.searchsorted(score, np.append(x, np.inf)) for x in (cuts, self.lowest))
        if np.isin(ranks, feet).all():
            return rates
        marks = np.union1d(ranks, feet)
        shares = generator.standard_gamma(np.diff(marks), (rates.shape[1], len(marks) - 1))
        below = np.pad(shares.cumsum(axis=1), ((0, 0), (1, 0)))
        category = np.searchsorted(feet[1:-1], ranks, side="right")
        foot, head = feet[category], feet[category + 1]
        start, reached, end = (below[:, np.searchsorted(marks, x)] for x in (foot, ranks, head))
        drawn = foot + (head - foot) * (reached - start) / (end - start)
        position = np.interp(drawn, ranks, np.arange(len(ranks)))[None]
        low = np.minimum(position.astype(int), len(ranks) - 2)
        share = position - low
        before, after = (np.take_along_axis(rates, low + step, axis=-1) for step in (0, 1))
        return (1 - share) * before + share * after

    def observed(self, cuts: Float[np.ndarray, " level"]) -> Float[np.ndarray, "truth candidate"]:
        negatives, positives = (
            np.searchsorted(np.sort(self.score[member]), np.append(cuts, np.inf)) / member.sum()
            for member in (~self.positive, self.positive)
        )
        return np.stack([1 - negatives, positives])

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
