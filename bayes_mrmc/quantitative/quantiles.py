"""Draws of the 2.5% and 97.5% points of differences, whatever the shape of their distribution.

About its curves, a difference is its readers' biases, which are normal, plus a residual of any
shape. That shape is a kernel estimate which keeps the residuals' variance. The cases' uncertainty
goes into the share at which a quantile is taken, as in Woodruff's intervals for survey medians, so
that it holds for ties and counts too. The readers' goes into a shift and a factor on the spread.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from jaxtyping import ArrayLike, Bool, Float
from scipy.special import expit, ndtr, ndtri

from bayes_mrmc.quantitative.curves import HUBER, Curves
from bayes_mrmc.quantitative.heaps import Heaps
from bayes_mrmc.quantitative.pairs import PairKind
from bayes_mrmc.quantitative.parameters import Each, QuantitativePriors
from bayes_mrmc.quantitative.uncertainty import DRAWS, ByPair, PairDesign

TAIL = 0.025
BANDWIDTH = 2.0
"""Times the number of cases to the power -1/3, this is the kernel's SD over the residuals'."""
TAKEN_OUT = 0.8
"""The rest of a heap stays in the smooth shape, so that its popularity has a mass to multiply."""
_SIDES = np.array([[-1], [1]])
_GRID_SHARES = ndtr(np.linspace(-3, 3, 25))


class _QuantileTable(NamedTuple):
    """Quantiles of the differences that are not tied outright, by their normal scores."""

    normal_scores: Float[np.ndarray, " point"]
    quantiles: Float[np.ndarray, " point"]

    @classmethod
    def of(cls, weight: ByPair, centre: ByPair, sd: ByPair) -> "_QuantileTable":
        """From a normal kernel for each pair."""
        weight, centre, sd = (each[weight > 0] for each in (weight, centre, sd))
        inner = np.quantile([centre - sd, centre + sd], _GRID_SHARES)
        ends = (centre - 4 * sd).min(), (centre + 4 * sd).max()
        grid = np.r_[np.linspace(ends[0], inner[0], 6), inner, np.linspace(inner[-1], ends[1], 6)]
        below = ndtr((grid[:, None] - centre) / sd) @ weight / weight.sum()
        return cls(ndtri(np.clip(below, 1e-12, 1 - 1e-12)), grid)

    def below(self, values: np.ndarray) -> np.ndarray:
        """The distribution function."""
        return ndtr(np.interp(values, self.quantiles, self.normal_scores))

    def point(
        self,
        side: np.ndarray,
        tail: np.ndarray,
        free: np.ndarray,
        shift: ArrayLike,
        factor: ArrayLike,
    ) -> np.ndarray:
        """The point with the share `tail` beyond it, below for a side of -1 and above for 1.

        The share `free` of the differences are `shift` plus `factor` times the table's, and the
        rest are zero.
        """

        def outwards(share: np.ndarray) -> np.ndarray:
            return side * (shift + factor * np.interp(-side * ndtri(np.clip(share, 0, 1)), *self))

        if np.all(free == 1):
            return side * outwards(tail)
        before_zero = np.where(tail < free, outwards(tail / free), -np.inf)
        after_zero = np.where(tail > 1 - free, outwards((tail - 1 + free) / free), np.inf)
        return side * np.minimum(np.maximum(before_zero, 0), after_zero)


class SmoothDifferences(NamedTuple):
    """Draws of the distribution at each knot, before rounding. See `_QuantileTable.point`."""

    normal_scores: Float[np.ndarray, " point"]
    quantiles: Float[np.ndarray, " point"]
    fitted: Float[np.ndarray, "3 knot"]
    """The estimates of `curves` for the readers at hand."""
    tails: Float[np.ndarray, "2 draw"]
    """The shares below the lower limit and above the upper one."""
    curves: Float[np.ndarray, "3 draw knot"]
    """The share that is not tied outright, its shift and its factor."""

    def points(self) -> Float[np.ndarray, "3 draw knot"]:
        """The lower limit, median and upper limit."""
        table, sides = _QuantileTable(*self[:2]), np.reshape([-1, 1, 1], (3, 1, 1))
        return table.point(sides, np.insert(self.tails, 1, 0.5, axis=0)[..., None], *self.curves)

    def below(self, standard: np.ndarray) -> np.ndarray:
        """The distribution function of the differences that are not tied, in their own SDs."""
        return _QuantileTable(*self[:2]).below(standard)


@dataclass(frozen=True, eq=False)
class Residuals:
    """Differences less their mean and their readers' biases, in SDs at their level."""

    curves: Curves
    design: PairDesign
    priors: QuantitativePriors
    bounded: ByPair
    beyond: ByPair
    """What Huber's bound took off a residual. The kernel estimate leaves this part as it is."""
    kept: float
    """The kernels' centres are shrunk by this factor, to make room for their own variance."""
    bias: Each
    """The mean bias of all possible readers, less that of the readers at hand."""
    bias_factor: Each
    """The SD of differences for new readers, over that for the readers at hand."""

    @classmethod
    def of(
        cls, gap: ByPair, curves: Curves, design: PairDesign, kind: str, priors: QuantitativePriors
    ) -> "Residuals":
        standard = (gap - curves.pair_mean) / curves.pair_sd
        bounded, bias, variance = np.clip(standard, -HUBER, HUBER), np.zeros(DRAWS), np.ones(DRAWS)
        beyond, terms = standard - bounded, []
        if kind in (PairKind.WITHIN_READER, PairKind.BETWEEN_BOTH):
            terms.append((priors.interaction_scale, False))
        if (design.readers[0] != design.readers[1]).any() and np.isin(*design.readers).any():
            terms.append((priors.reader_scale, True))
        for scale, opposed in terms:
            effects = design.reader_effects(bounded, scale, curves.free, opposed)
            bounded = bounded - effects.fitted
            bias, variance = bias + effects.shift, variance + effects.excess
        bandwidth = BANDWIDTH / np.cbrt(len(np.unique(design.case[gap != 0])))
        kept = np.sqrt(max(1 - bandwidth**2, 0))
        return cls(curves, design, priors, bounded, beyond, kept, bias, variance.clip(0.01) ** 0.5)

    def overall(self, heaps: Heaps) -> Float[np.ndarray, "2 draw"]:
        """Each pair's kernel lies at its own level, so these hardly rest on the curves."""
        free, mean, sd = self.curves.free, self.curves.pair_mean, self.curves.pair_sd
        table, tails, factor = self._tails(mean, sd, 0.0, np.ones(len(free), bool), heaps)
        centre, square = (np.average(x, weights=free) for x in (mean, sd**2))
        at_a_level = square / (square + np.average((mean - centre) ** 2, weights=free))
        factor = np.sqrt(1 + at_a_level * (factor**2 - 1))
        shift = centre * (1 - factor) + self.bias * np.sqrt(square)
        smooth = table.point(_SIDES, tails, free.mean(), shift, factor)
        if not heaps.share.any():
            return smooth
        # Readers' biases change a heap's size and not its place, so a draw keeps only its share.
        weight, span = free * (1 - heaps.share) + 1e-12, table.quantiles[[0, -1]]
        others = _QuantileTable.of(weight, *self._kernels(mean, sd))
        pairs = free.sum() * table.below(smooth)
        moved = heaps.quantiles(pairs, lambda x: weight.sum() * others.below(x), span)
        tabled = (smooth != 0) & (span[0] < smooth) & (smooth < span[1])
        return np.where(tabled, np.where(moved * smooth > 0, moved, 0), smooth)

    def at_knots(self, inside: Bool[np.ndarray, " pair"]) -> SmoothDifferences:
        """The residuals have one shape at all levels."""
        curves, generator, ones = self.curves, self.design.generator, np.ones(len(inside))
        zero = -np.average(curves.pair_mean / curves.pair_sd, weights=curves.free)
        table, tails, factor = self._tails(0 * ones, ones, zero, inside)
        # The tails' shares already hold the error of each curve's average over the pairs.
        average, sd = curves.free @ curves.hats / curves.free.sum(), np.exp(curves.log_sd.values)
        in_sds = curves.mean._replace(covariance=curves.mean.covariance / np.outer(sd, sd))
        shift = curves.mean.values + sd * (self.bias[:, None] + in_sds.errors(average, generator))
        factor = sd * factor[:, None] * np.exp(curves.log_sd.errors(average, generator))
        free, fitted = np.ones_like(shift), np.array([np.ones_like(sd), curves.mean.values, sd])
        if (curves.free < inside).any():
            free = expit(curves.log_odds.values + curves.log_odds.errors(average, generator))
            fitted[0] = expit(curves.log_odds.values)
        return SmoothDifferences(*table, fitted, tails, np.array([free, shift, factor]))

    def without_heaps(self, smooth: SmoothDifferences, heaps: Heaps) -> SmoothDifferences:
        """For a model that gives each heap a popularity of its own, which puts it back."""
        weight, ones = self.curves.free * (1 - TAKEN_OUT * heaps.share), np.ones(len(heaps.share))
        return smooth._replace(
            **_QuantileTable.of(weight, *self._kernels(0 * ones, ones))._asdict()
        )

    def _kernels(self, mean: ByPair, sd: ByPair) -> tuple[ByPair, ByPair]:
        """The centre and SD of each pair's kernel, for residuals with this mean and SD."""
        variance = np.average(self.bounded**2, weights=self.curves.free)
        centre = mean + sd * (self.kept * self.bounded + self.beyond)
        return centre, sd * np.sqrt(1 - self.kept**2 * min(variance, 1))

    def _tails(
        self,
        mean: ByPair,
        sd: ByPair,
        zero: float,
        counted: Bool[np.ndarray, " pair"],
        heaps: Heaps | None = None,
    ) -> tuple[_QuantileTable, Float[np.ndarray, "2 draw"], Each]:
        """For residuals with this mean and SD, and ties at `zero`: their table, the study's share
        beyond each true limit, and the readers' factor on the spread."""
        free, design, residual, kept = self.curves.free, self.design, self.bounded, self.kept
        variance = np.average(residual**2, weights=free)
        centre, width = self._kernels(mean, sd)
        table = _QuantileTable.of(free, centre, width)
        limits = table.point(_SIDES, np.array(TAIL), free.sum() / counted.sum(), -zero, 1) + zero

        # A pair counts by its own kernel, and by its part in the mean and variance of all kernels.
        outside, z = free * ndtr(_SIDES * (centre - limits) / width), _SIDES * (limits - mean) / sd
        moments = (1 - kept) * _SIDES * residual + (1 - kept**2) * z * (residual**2 - variance) / 2
        if heaps is not None:
            outside += heaps.share * ((_SIDES * (heaps.gap - limits) > 0) - outside)
            moments *= 1 - heaps.share
        found = np.maximum(outside.sum(axis=1, keepdims=True) / counted.sum(), 1e-12)
        influence = outside + free * moments * np.exp(-(z**2) / 2) / np.sqrt(2 * np.pi) - found
        influence *= counted / counted.mean()
        # The shares are gamma variates, by Wilson and Hilferty's cube, with this squared CV.
        squared_cv = np.array([design.case_variance(x) for x in influence]) / (TAIL * found)
        squared_cv /= 1 - min(self.curves.parameters / (design.case.max() + 1), 0.5)
        cube_root = 1 - squared_cv / 9 + np.sqrt(squared_cv) * design.normals_like(influence) / 3

        size = free * sd * abs(residual)
        noise = design.reader_effects(size / (size.mean() or 1), self.priors.reader_noise_scale)
        return table, TAIL * cube_root.clip(0) ** 3, np.exp(noise.shift) * self.bias_factor
