"""How well simulated studies estimate the limits. These classes are blocks of the JSON."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Bool

from bayes_mrmc.quantitative.mapped import QUANTITIES, Fits
from bayes_mrmc.quantitative.pairs import LabelledComparison
from bayes_mrmc.quantitative.trial import COMPARISONS
from bayes_mrmc.quantitative.truth import Truth
from bayes_mrmc.simulation import Run
from bayes_mrmc.simulation.quantitative.plan import MODALITIES
from bayes_mrmc.simulation.tally import Tally


class SamplingDistribution(NamedTuple):
    """The true value of a classical estimate, and its mean and SD over the studies."""

    truth: float
    mean: float
    mean_error: float
    sd: float


class IntervalCoverage(NamedTuple):
    truth: float
    miss_rate: float
    miss_rate_error: float
    mean_width: float


@dataclass(frozen=True)
class ComparisonPerformance(LabelledComparison):
    variance_of_one_difference: SamplingDistribution
    lower_limit: SamplingDistribution
    upper_limit: SamplingDistribution
    posterior: dict[str, IntervalCoverage] | None
    """It has each of `QUANTITIES`, if the model was fitted."""


def performance(place: int, truth: Truth, run: Run, fits: Fits | None) -> ComparisonPerformance:
    """Judge the comparison at this place in `COMPARISONS`."""
    tally, posterior = run.tally, None
    if fits is not None:
        rates = misses(fits, truth)[:, place].mean(axis=0)
        widths = np.ptp(fits.intervals[:, place], axis=-1).mean(axis=0)
        figures = truth.quantities[place], rates, rate_error(rates, run.studies), widths
        posterior = dict(zip(QUANTITIES, map(IntervalCoverage, *figures), strict=True))
    return ComparisonPerformance(
        *COMPARISONS[place].labelled(MODALITIES),
        _distribution(tally.variance_of_one_difference[place], truth.variance[place]),
        _distribution(tally.limits[place, 0], truth.limits[place, 0]),
        _distribution(tally.limits[place, 1], truth.limits[place, 1]),
        posterior,
    )


def misses(fits: Fits, truth: Truth) -> Bool[np.ndarray, "study comparison quantity"]:
    values = truth.quantities[: fits.intervals.shape[1]]
    return (values < fits.intervals[..., 0]) | (values > fits.intervals[..., 1])


def rate_error(rate: Any, studies: int) -> Any:
    """The Monte Carlo standard error of a share of the studies."""
    return (rate * (1 - rate) / studies) ** 0.5


def _distribution(tally: Tally, truth: float) -> SamplingDistribution:
    return SamplingDistribution(truth, *tally.mean, tally.variance.value**0.5)
