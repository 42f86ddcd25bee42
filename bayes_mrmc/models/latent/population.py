"""The ROC curve of the reader population, with its uncertainty."""

from typing import NamedTuple

import numpy as np
from jaxtyping import Float
from scipy.special import ndtr

from bayes_mrmc.models.latent.curves import LatentDraws

type CurvePoints = Float[np.ndarray, " point"]


class Band(NamedTuple):
    fpr: CurvePoints
    mean: CurvePoints
    low: CurvePoints
    high: CurvePoints
    """A pointwise posterior interval for the sensitivity."""


def population_curve(draws: LatentDraws, modality: int, level: float = 0.95) -> Band:
    """The vertical average of readers with the median spread, whose area is the population AUC."""
    z = np.linspace(-5, 5, 201)
    spread = draws.modality_spread[:, modality, None]
    readers = (draws.sd_reader**2 + draws.own_reader_variance[:, modality])[:, None]
    separation = draws.skill[:, modality, None] * np.hypot(1, spread)
    tpr = ndtr((separation + z) / np.sqrt(spread**2 + readers * (1 + spread**2)))
    low, high = np.quantile(tpr, [(1 - level) / 2, (1 + level) / 2], axis=0)
    return Band(ndtr(z), tpr.mean(axis=0), low, high)
