"""Draws of all the modalities' means at once, in which every difference has its own posterior.

Each modality and each difference is fitted from its own readers. The joint posterior is the
distribution of the means that has all those marginals, reached from the normal one that has their
widths. It is found by alternating projections: each estimand's draws are moved, rank by rank, onto
its quantiles, and the means are then refitted to those values by least squares.
"""

from collections.abc import Mapping

import numpy as np
from jaxtyping import Float
from scipy import special

from bayes_mrmc.study.contrasts import Target

DEVIATES = np.linspace(-5, 5, 201)
"""The standard normal deviates at which a posterior's quantiles are tabulated."""

_SWEEPS = 25
_PRECEDENCE = 1e3
"""Of a difference over a single modality, where their posteriors cannot quite be reconciled."""


def joint_draws(
    quantiles: Mapping[Target, Float[np.ndarray, " deviate"]],
    limits: tuple[float, float],
    count: int,
    random: np.random.Generator,
) -> Float[np.ndarray, "draw modality"]:
    """`quantiles` are of every modality and every pair, and `limits` are those of one modality."""
    order = np.arange(1 + max(test for test, _ in quantiles))
    contrasts = np.array([(order == test) * 1.0 - (order == other) for test, other in quantiles])
    deviates = special.ndtri((np.arange(count) + 0.5) / count)
    wanted = np.array([np.interp(deviates, DEVIATES, each) for each in quantiles.values()])
    width = np.subtract(*np.quantile(wanted, [0.9, 0.1], axis=1)) / 2.56
    width = np.maximum(width, 1e-6 * width.max() + 1e-30)

    # There are as many estimands as a covariance matrix has entries.
    products = (contrasts[:, :, None] * contrasts[:, None]).reshape(len(contrasts), -1)
    covariance = np.linalg.lstsq(products, width**2)[0].reshape(order.size, -1)
    values, vectors = np.linalg.eigh(covariance)
    means = vectors * np.sqrt(abs(values)) @ random.standard_normal((order.size, count))

    weight = np.where([other is None for _, other in quantiles], 1.0, _PRECEDENCE) / width
    refit, moved = np.linalg.pinv(contrasts * weight[:, None]) * weight, np.empty_like(wanted)
    for _ in range(_SWEEPS):
        np.put_along_axis(moved, (contrasts @ means).argsort(axis=1), wanted, axis=1)
        means = refit @ moved

    # A draw that strays past a limit is moved back as a whole, which keeps its differences.
    means -= np.maximum(means.max(axis=0) - limits[1], 0)
    means += np.maximum(limits[0] - means.min(axis=0), 0)
    return means.clip(*limits).T
