"""The variance components of an aid's gain in AUC, by quadrature in NumPy."""

import numpy as np
from jaxtyping import Float
from scipy.interpolate import CubicSpline
from scipy.special import ndtr

from bayes_mrmc.simulation.aided import AidedReading
from bayes_mrmc.simulation.bivariate import indicator_covariance

_NODES, _WEIGHTS = zip(*map(np.polynomial.hermite_e.hermegauss, (7, 11, 13, 13)), strict=True)
"""The axes are a reader's skill and trust, a case's term, and the noise of one reading."""
_GRID = np.linspace(-8, 8, 65)


def gain_moments(model: AidedReading) -> tuple[float, Float[np.ndarray, "7"]]:
    """Return the gain, and its components N, D, ND, R, NR, DR and RND.

    Each comes from the variance of a comparison's mean change, given its reader or its cases.
    """
    own = AidedReading(*map(float, model))
    skill, trust, case, noise = np.ix_(*_NODES)
    accepts = ndtr((own.accept_reader**0.5 * trust - own.accept_cut) / own.accept_noise**0.5)
    case_term, sd = own.case**0.5 * case, (own.case + own.noise) ** 0.5
    flag_sd = (own.flag_case**2 * own.case + own.flag_noise) ** 0.5
    flags = own.flag_separation * np.arange(2) - own.flag_cut
    flagged = [ndtr((each + own.flag_case * case_term) / own.flag_noise**0.5) for each in flags]
    by_case, by_reading = [], []
    for truth in range(2):
        # A score is measured from the mean of the other class, whose cases it may overtake.
        score = (2 * truth - 1) * own.separation + (2 * own.reader) ** 0.5 * skill
        score = score + case_term + own.noise**0.5 * noise
        other, rho = flags[1 - truth] / flag_sd, own.flag_case * own.case / (sd * flag_sd)
        joint = ndtr(_GRID) * ndtr(other) + indicator_covariance(_GRID, other, -rho)
        steps = np.array([score - own.boost, score, score + own.boost]) / sd
        passed = np.diff(CubicSpline(_GRID, joint)(steps.clip(_GRID[0], _GRID[-1])), axis=0)
        left, lifted = -accepts * passed[0], ndtr(steps[2]) - ndtr(steps[1]) - accepts * passed[1]
        chance = flagged[truth] * accepts
        change = left + chance * (lifted - left)
        if_flagged, if_not = (
            _mean(each, (0, 1, 3)) for each in (left + accepts * (lifted - left), left)
        )
        by_case.append(_mean(flagged[truth] * if_flagged**2 + (1 - flagged[truth]) * if_not**2))
        by_reading.append(_mean(chance * lifted**2 + (1 - chance) * left**2))
    gain, changed = _mean(change), _mean(chance * abs(lifted) + (1 - chance) * abs(left))
    reader = _mean(_mean(change, (2, 3)) ** 2) - gain**2

    # Here the last axis is the negative's case term, and the one before it the positive's.
    gap = own.separation + case_term - case_term.swapaxes(2, 3)
    spread = (2 * (own.reader + own.noise)) ** 0.5
    lost, won = np.diff([ndtr((gap + own.boost * each) / spread) for each in (-1, 0, 1)], axis=0)
    one, both = _mean(accepts), _mean(accepts**2)
    negative, positive = flagged[0].swapaxes(2, 3), flagged[1]
    alone = positive * (1 - negative) * won**2 + negative * (1 - positive) * lost**2
    by_pair = _mean(one**2 * alone + positive * negative * ((one - both) * (won - lost)) ** 2)

    cases = np.ravel(by_case) - gain.item() ** 2
    readings = np.ravel(by_reading) - cases - (reader + gain**2).item()
    known = np.r_[cases, (by_pair - gain**2).item() - cases.sum(), reader.item(), readings]
    return gain.item(), np.r_[known, (changed - gain**2).item() - known.sum()]


def _mean(values: np.ndarray, axes: tuple[int, ...] = (0, 1, 2, 3)) -> np.ndarray:
    """Average over the normal terms on these axes, and keep the axes."""
    for axis in axes:
        if values.shape[axis] > 1:
            values = np.average(values, axis, _WEIGHTS[axis], keepdims=True)
    return values
