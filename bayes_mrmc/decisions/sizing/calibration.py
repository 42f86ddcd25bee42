"""Tie the power formula to a configuration's own studies, at the design that it chooses.

Variance components do not say how an estimate goes with its own estimated variance, nor on how
few cases the modalities differ. Both matter in aided reading and in small studies.
"""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
from scipy import optimize

from bayes_mrmc.decisions.sizing.confirm import own_studies, share_of_successes
from bayes_mrmc.decisions.sizing.power import Calibration, SizingProblem
from bayes_mrmc.decisions.sizing.sizes import Sizes

_ROUNDS = 4
_SIMILAR = 0.04
"""A design whose variance is within this share of a simulated one's is not simulated."""
_FEWEST, _MOST = 1500, 20_000
_WORK = 3e8
"""What the studies of one round may cost, in simulated readings: a few seconds on one core."""
_PAIRS_PER_READING, _READINGS_PER_CALL = 100, 5000
"""What else costs as much: comparisons for an AUC, and one measurement of another endpoint."""
_FACTORS = 0.25, 4.0


def calibrated(
    scenario: SizingProblem, choose: Callable[[SizingProblem], Sizes], progress: bool
) -> SizingProblem:
    """`choose` solves for the design. Other sources, and very large designs, keep the formula."""
    if scenario.variability.configured is None or scenario.procedure.fixed is not None:
        return scenario
    for _ in range(_ROUNDS):
        sizes = choose(scenario)
        studies, variance = _affordable(scenario, sizes), scenario.variance(sizes)[0]
        gaps = (abs(each.variance - variance) for each in scenario.calibrations)
        if studies < _FEWEST or any(gap <= _SIMILAR * variance for gap in gaps):
            break
        scenario = _tied(scenario, sizes, studies, progress)
    return scenario


def _affordable(scenario: SizingProblem, sizes: Sizes) -> int:
    endpoint, cost = scenario.procedure.endpoint, sizes.cases
    if endpoint.is_auc:
        cost += sizes.negatives * sizes.positives / _PAIRS_PER_READING
    elif not endpoint.counts_calls:
        # The influence values of a user's function take a call for each case.
        cost += _READINGS_PER_CALL * (1 if endpoint.has_dense_form else sizes.cases)
    return min(int(_WORK / (2 * sizes.readers * cost)), _MOST)


def _tied(scenario: SizingProblem, sizes: Sizes, studies: int, progress: bool) -> SizingProblem:
    # These random numbers are not those of a confirmation, which is thus a fair check.
    seed = (scenario.seed + 2**31) % 2**32
    run = own_studies(scenario, sizes).run(scenario, studies, seed, progress, keep=True)
    simulated, error = share_of_successes(scenario, run)
    assert run.per_study is not None
    classical, slope = run.per_study["obuchowski_rockette"], np.nan
    covariance = np.cov(classical.estimate[:, 0], classical.variance[:, 0])
    if scenario.effect_source == "fixed" and covariance[0, 1]:
        slope = float(covariance[0, 1] / covariance[0, 0] / classical.variance.mean() / 2)
        slope *= scenario.sides[0]

    def with_factor(factor: float) -> SizingProblem:
        new = Calibration(float(scenario.variance(sizes)[0]), factor, slope)
        return replace(scenario, calibrations=(*scenario.calibrations, new))

    def excess(factor: float) -> float:
        return float(with_factor(factor).assurance(sizes)) - simulated

    # A power near 0 or 1 says little about the factor, so only a clear gap moves it.
    is_clear = abs(excess(1.0)) > error + 1 / studies
    if not is_clear or np.prod([excess(each) for each in _FACTORS]) >= 0:
        return with_factor(1.0)
    return with_factor(optimize.brentq(excess, *_FACTORS, xtol=1e-4))
