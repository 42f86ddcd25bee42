"""A posterior of both error rates at every threshold: all that a choice of threshold needs."""

from typing import NamedTuple

import numpy as np
from jaxtyping import Float, Int
from scipy.special import ndtri

MOST_RATINGS = 25
type RateDraws = Float[np.ndarray, "truth draw candidate"]
"""False positive rates come first, and false negative rates second."""


class ErrorRates(NamedTuple):
    """Candidate k calls `score >= cuts[k]` positive; the first calls everyone, the last no one.

    The scores from one cut up to the next make a level, so there is one more candidate than levels.
    """

    scores: Float[np.ndarray, " reading"]
    """These are the observed scores in ascending order."""
    cuts: Float[np.ndarray, " level"]
    draws: RateDraws


def are_ratings(cuts: Float[np.ndarray, " level"], readings: int) -> bool:
    """Whether the scores are a few categories, and not just few."""
    repeated_or_whole = 2 * len(cuts) <= readings or not np.any(cuts % 1)
    return len(cuts) <= MOST_RATINGS and repeated_or_whole


def normal_scores(counts: Int[np.ndarray, " level"]) -> Float[np.ndarray, " level"]:
    """Each level's mid-rank as a normal quantile."""
    return ndtri((counts.cumsum() - counts / 2) / counts.sum())


def candidate_cuts(scores: Float[np.ndarray, " reading"], most: int) -> Float[np.ndarray, " level"]:
    """Every distinct score or, of more than `most`, some at even steps of their normal scores.

    That keeps the tails, where extreme costs put the threshold, and depends on the order alone.
    """
    values, counts = np.unique(scores, return_counts=True)
    if len(values) <= most:
        return values
    z = normal_scores(counts)
    step = np.floor((z - z[0]) / (z[-1] - z[0]) * (most - 1))
    return values[np.unique(step, return_index=True)[1]]
