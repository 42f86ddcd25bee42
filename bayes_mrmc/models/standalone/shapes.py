"""Priors on the log likelihood ratio as a curve over normal scores.

No one degree of stiffness is safe: a stiff curve misses the plateau that hidden lesions make, and
a supple one chases noise. The evidence weighs them.
"""

from itertools import product
from typing import NamedTuple

import numpy as np
from jaxtyping import Float

INTERCEPT_SD, SLOPE_SD = 6.0, 3.0
CUBIC = (0.7, 0.5)
"""SDs of the second and third orthonormal Hermite terms."""
BENDING = (0.5, 1.5, 4.0, 12.0)
"""The slope is a random walk, which moves by this SD over one unit of normal score."""
WANDERING = (2.0, 6.0, 20.0)
"""The curve itself is a random walk about a line."""
PLATEAU = 1.0
"""A calm walk, where one class hides among the other."""
KNEES = (-0.1, 0.1, 0.2, 0.3, 0.4, 0.5, 0.7)
"""Where a plateau ends, in normal scores past the parting."""
KNEE_WIDTH, RISE_SD = 0.05, 15.0
"""Past a knee the slope is steep, for few ranks lie between hidden and clearly visible lesions."""
KNEE_DOUBT = 1.4
"""A knee's rigid form is too sure of how fast the last negatives thin out. Set by simulation."""
JUMP_SD = 20.0
"""Of one step at the parting, for classes that are separate."""
CUBIC_ODDS, BENDING_ODDS, KNEES_ODDS = 3.0, (2.0, 2.0, 1.0, 1.0), 0.7
"""Against one wandering curve. Stiff curves lower regret on binormal scores, but cost coverage."""
MOST_SEGMENTS = 64
FINE_REACH = 0.35
"""Segments are shortest within this of the parting, where the curve can turn most sharply."""


class Shapes(NamedTuple):
    designs: Float[np.ndarray, "prior level term"]
    """Each matrix turns standard normal coefficients into the log odds of being positive."""
    probability: Float[np.ndarray, " prior"]
    doubt: Float[np.ndarray, " prior"]
    """A factor on the posterior SDs."""


def prior_shapes(
    z: Float[np.ndarray, " level"], counts: Float[np.ndarray, "truth level"], parting: float
) -> Shapes:
    """`parting` is the normal score at which the classes would part if they did not overlap."""
    total = counts.sum(axis=0)
    segments = int(np.clip(3.5 * np.cbrt(total.sum()), 8, MOST_SEGMENTS))
    ends = np.arcsinh((z[[0, -1]] - parting) / FINE_REACH)
    knots = parting + FINE_REACH * np.sinh(np.linspace(*ends, segments + 1))
    width = np.diff(knots)
    past = np.maximum(z[:, None] - knots, 0)
    rises = -np.diff(past) / np.sqrt(width)
    bends = -np.diff(past**2) / (2 * np.sqrt(width))

    line = np.column_stack([np.full_like(z, INTERCEPT_SD), SLOPE_SD * z])
    weight = np.sqrt(total)[:, None]
    bends -= line @ np.linalg.lstsq(weight * line, weight * bends)[0]
    wanders = rises - np.average(rises, axis=0, weights=total)
    designs = [np.hstack([line, sd * bends]) for sd in BENDING]
    designs += [np.hstack([line, sd * wanders]) for sd in WANDERING]
    jump = JUMP_SD * np.sign(z - parting) / 2
    designs.append(np.column_stack([line[:, 0], jump, PLATEAU * wanders]))
    odds = [*BENDING_ODDS, *np.ones(len(WANDERING) + 1)]
    doubt = [1.0] * len(designs)

    for side, knee in product((1, -1), KNEES):
        rise = KNEE_WIDTH * np.logaddexp(0, (side * (z - parting) - knee) / KNEE_WIDTH)
        designs.append(np.column_stack([line[:, 0], RISE_SD * rise, PLATEAU * wanders]))
        odds.append(KNEES_ODDS / (2 * len(KNEES)))
        doubt.append(KNEE_DOUBT)

    hermite = np.column_stack([(z**2 - 1) / np.sqrt(2), (z**3 - 3 * z) / np.sqrt(6)])
    cubic = np.hstack([line, hermite * CUBIC, np.zeros((len(z), segments - 2))])
    odds.append(CUBIC_ODDS)
    return Shapes(np.array([*designs, cubic]), np.divide(odds, sum(odds)), np.array([*doubt, 1.0]))
