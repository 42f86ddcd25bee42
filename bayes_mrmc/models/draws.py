"""Intervals and summaries of posterior draws."""

from dataclasses import dataclass

import numpy as np
from jaxtyping import Float

from bayes_mrmc.errors import require_probability
from bayes_mrmc.models.diagnostics import bulk_ess, rank_rhat


@dataclass(frozen=True)
class DrawSummary:
    mean: float
    sd: float
    interval: tuple[float, float]
    """The interval is equal-tailed."""
    probability_greater: float
    ess: float
    rhat: float


def tails(level: float) -> Float[np.ndarray, " 2"]:
    """The probabilities below the two ends of a central interval."""
    return np.array([1 - level, 1 + level]) / 2


def equal_tailed(draws: Float[np.ndarray, "draw *shape"], level: float) -> np.ndarray:
    """The low and the high end of the central interval, along a new first axis."""
    return np.quantile(draws, tails(level), axis=0)


def simultaneous_level(draws: Float[np.ndarray, "draw quantity"], level: float) -> float:
    """The level at which the intervals of all the quantities hold together in `level` of draws."""
    shares = (draws.argsort(axis=0).argsort(axis=0) + 0.5) / len(draws)
    return max(level, float(np.quantile(np.abs(2 * shares - 1).max(axis=1), level)))


def summarise(
    draws: Float[np.ndarray, " draw"], chains: int, level: float = 0.95, than: float = 0.0
) -> DrawSummary:
    """Summarise draws that lie chain after chain, with their probability of exceeding `than`."""
    require_probability("level", level)
    low, high = equal_tailed(draws, level)
    by_chain = draws.reshape(chains, -1)
    return DrawSummary(
        mean=float(draws.mean()),
        sd=float(draws.std(ddof=1)),
        interval=(float(low), float(high)),
        probability_greater=float(np.heaviside(draws - than, 0).mean()),
        ess=float(bulk_ess(by_chain)),
        rhat=float(rank_rhat(by_chain)),
    )
