"""The heaps that favourite scores leave in the differences of all levels taken together.

As in Heitjan and Rubin's coarse data, each difference is rounded to one of several units, and it
is not known to which. The kernel estimate smooths these heaps away, so each kernel is rounded again
to the units that its own difference may have had.
"""

import numpy as np
from jaxtyping import Float, Int

from bayes_mrmc.quantitative.quantiles import QuantileTable, Residuals
from bayes_mrmc.quantitative.uncertainty import ByPair

MOST_HEAPS, LEAST_EXCESS = 6, 4
"""A heap is a size of difference that exceeds its smooth frequency by so many standard errors."""
_EM_STEPS = 50


def heaped(
    limits: Float[np.ndarray, "2 draw"], gap: ByPair, residuals: Residuals, step: float
) -> Float[np.ndarray, "2 draw"]:
    """Move each smooth limit to the heaped difference that has the same share below it."""
    curves, steps = residuals.curves, np.rint(gap / step).astype(int)
    centre, width = (x / step for x in residuals.kernels(curves.pair_mean, curves.pair_sd))
    smooth = QuantileTable.of(curves.free, centre, width)
    units = _units(steps[steps != 0], smooth, curves.free.sum())
    if len(units) == 1:
        return limits
    weights = curves.free * _unit_probabilities(steps, units[:, None], smooth)
    values = np.arange(np.floor(smooth.quantiles[0]), smooth.quantiles[-1] + 1)
    below = sum(
        weight.sum() * QuantileTable.of(weight, centre, width).below((values // unit + 0.5) * unit)
        for unit, weight in zip(units, weights, strict=True)
    )
    places = np.searchsorted(below / weights.sum(), smooth.below(limits / step))
    moved = step * values[places.clip(max=len(values) - 1)]
    # Outright ties, and draws beyond every kernel, are not part of these distributions.
    tabled = (limits != 0) & (values[0] < limits / step) & (limits / step < values[-1])
    return np.where(tabled, np.where(moved * limits > 0, moved, 0), limits)


def _units(
    steps: Int[np.ndarray, " pair"], smooth: QuantileTable, pairs: float
) -> Int[np.ndarray, " unit"]:
    """One step, and the largest heaps. On the counts' square roots a lone outlier is no heap."""
    sizes, counts = np.unique(abs(steps), return_counts=True)
    expected = pairs * (_mass(smooth, sizes, 1) + _mass(smooth, -sizes, 1))
    excess = 2 * (np.sqrt(counts) - np.sqrt(expected))
    largest = np.argsort(-excess)[:MOST_HEAPS]
    return np.union1d(1, sizes[largest[excess[largest] > LEAST_EXCESS]])


def _unit_probabilities(
    steps: Int[np.ndarray, " pair"], units: Int[np.ndarray, "unit 1"], smooth: QuantileTable
) -> Float[np.ndarray, "unit pair"]:
    """EM for the units' shares. Ties are left out, since a copied score is no sign of rounding."""
    values, place, counts = np.unique(steps, return_inverse=True, return_counts=True)
    possible = np.where(values, values % units == 0, units == 1)
    untied = np.maximum(1 - _mass(smooth, np.zeros(1), units), 1e-3)
    likelihood, shares = possible * _mass(smooth, values, units) / untied, np.ones(len(units))
    for _ in range(_EM_STEPS):
        probabilities = shares[:, None] * likelihood / (shares @ likelihood)
        shares = probabilities @ np.where(values, counts, 0) + 1e-12
    return probabilities[:, place]


def _mass(smooth: QuantileTable, values: np.ndarray, unit: np.ndarray | int) -> np.ndarray:
    return np.maximum(smooth.below(values + unit / 2) - smooth.below(values - unit / 2), 1e-12)
