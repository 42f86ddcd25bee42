"""Priors on the log likelihood ratio as a curve over normal scores.

No one degree of stiffness is safe: a stiff curve misses the plateau that hidden lesions make, and
a supple one chases noise. The evidence weighs them.
"""

from itertools import product
from typing import NamedTuple

import numpy as np
from jaxtyping import Float

INTERCEPT_SD, SLOPE_SD = 6.0, 3.0
CUBIC_SDS = (0.7, 0.5)
"""These are the SDs of the second and third orthonormal Hermite terms."""
SLOPE_WALK_SDS = (0.5, 1.5, 4.0, 12.0)
"""The slope is a random walk, which moves by this SD over one unit of normal score."""
LEVEL_WALK_SDS = (2.0, 6.0, 20.0)
"""The curve itself is a random walk about a line."""
PLATEAU_SD = 1.0
"""The walk is calm where one class hides among the other."""
KNEES = (-0.1, 0.1, 0.2, 0.3, 0.4, 0.5, 0.7)
"""A plateau ends so many normal scores past the boundary between the classes."""
KNEE_WIDTH, RISE_SD = 0.05, 15.0
"""Past a knee the slope is steep, for few ranks lie between hidden and clearly visible lesions."""
KNEE_SD_FACTOR = 1.4
"""A knee is too sure of how fast the last negatives thin out. Simulation set this factor."""
JUMP_SD = 20.0
"""One step at the boundary serves classes that are separate."""
CUBIC_ODDS, SLOPE_WALK_ODDS, KNEES_ODDS = 3.0, (2.0, 2.0, 1.0, 1.0), 0.7
"""Each level walk has odds of 1. Stiff curves lower binormal regret, but cost coverage."""
MOST_SEGMENTS = 64
FINE_REACH = 0.35
"""Segments are shortest within this of the boundary, where the curve can turn most sharply."""


class Shapes(NamedTuple):
    designs: Float[np.ndarray, "prior level term"]
    """Each matrix turns standard normal coefficients into the log odds of being positive."""
    probability: Float[np.ndarray, " prior"]
    sd_factor: Float[np.ndarray, " prior"]
    """It multiplies the posterior SDs."""


def prior_shapes(
    z: Float[np.ndarray, " level"], counts: Float[np.ndarray, "truth level"], boundary: float
) -> Shapes:
    """`boundary` is the normal score at which the classes would part if they did not overlap."""
    total = counts.sum(axis=0)
    segments = int(np.clip(3.5 * np.cbrt(total.sum()), 8, MOST_SEGMENTS))
    ends = np.arcsinh((z[[0, -1]] - boundary) / FINE_REACH)
    knots = boundary + FINE_REACH * np.sinh(np.linspace(*ends, segments + 1))
    width = np.diff(knots)
    past = np.maximum(z[:, None] - knots, 0)
    rises = -np.diff(past) / np.sqrt(width)
    slope_walk = -np.diff(past**2) / (2 * np.sqrt(width))

    line = np.column_stack([np.full_like(z, INTERCEPT_SD), SLOPE_SD * z])
    weight = np.sqrt(total)[:, None]
    slope_walk -= line @ np.linalg.lstsq(weight * line, weight * slope_walk)[0]
    level_walk = rises - np.average(rises, axis=0, weights=total)
    designs = [np.hstack([line, sd * slope_walk]) for sd in SLOPE_WALK_SDS]
    designs += [np.hstack([line, sd * level_walk]) for sd in LEVEL_WALK_SDS]
    jump = JUMP_SD * np.sign(z - boundary) / 2
    designs.append(np.column_stack([line[:, 0], jump, PLATEAU_SD * level_walk]))
    odds = [*SLOPE_WALK_ODDS, *np.ones(len(LEVEL_WALK_SDS) + 1)]
    sd_factor = [1.0] * len(designs)

    for side, knee in product((1, -1), KNEES):
        rise = KNEE_WIDTH * np.logaddexp(0, (side * (z - boundary) - knee) / KNEE_WIDTH)
        designs.append(np.column_stack([line[:, 0], RISE_SD * rise, PLATEAU_SD * level_walk]))
        odds.append(KNEES_ODDS / (2 * len(KNEES)))
        sd_factor.append(KNEE_SD_FACTOR)

    hermite = np.column_stack([(z**2 - 1) / np.sqrt(2), (z**3 - 3 * z) / np.sqrt(6)])
    cubic = np.hstack([line, hermite * CUBIC_SDS, np.zeros((len(z), segments - 2))])
    odds.append(CUBIC_ODDS)
    sd_factor.append(1.0)
    return Shapes(np.array([*designs, cubic]), np.divide(odds, sum(odds)), np.array(sd_factor))
