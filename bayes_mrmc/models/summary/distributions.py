"""The two forms that the posterior of one estimand takes. Leading axes are free in both."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Float

from bayes_mrmc.arrays import iterate, namespace, scipy_for

TINY = 1e-60
"""Keeps a division by a variance of zero finite, even when that variance is squared."""

_HALVINGS = 40

type Scalar = Float[Any, "*batch"]
type ByComponent = Float[Any, "*batch component"]


class Mixture(NamedTuple):
    """A mixture of distributions of Wilson's form.

    In each, d / sqrt(variance + slope d + curvature d^2) is standard normal, where d is the true
    value less the centre. So the error's variance is that at the true value, not at the estimate.
    """

    mean: Scalar
    sd: Scalar
    weight: ByComponent
    centre: ByComponent
    variance: ByComponent
    slope: ByComponent
    curvature: ByComponent

    def cdf(self, value: Scalar | float) -> Scalar:
        gap, variance = self._at(value)
        below = scipy_for(gap, "special").ndtr(gap / variance**0.5)
        return (self.weight * below).sum(axis=-1)

    def log_densities(self, value: Scalar) -> ByComponent:
        """Of each component, times its weight, up to a constant."""
        gap, variance = self._at(value)
        xp = namespace(gap)
        rise = xp.maximum(self.weight * (self.variance + self.slope * gap / 2), TINY)
        return xp.log(rise / (variance * xp.sqrt(variance))) - gap**2 / (2 * variance)

    def values(self, z: Any) -> ByComponent:
        """Each component's quantile at a standard normal deviate."""
        shift, shrink = z**2 * self.slope / 2, 1 - z**2 * self.curvature
        root = namespace(shift).sqrt(shift * self.slope / 2 + self.variance * shrink)
        return self.centre + (shift + z * root) / shrink

    def quantile(self, probability: Any) -> Scalar:
        # The components' own quantiles bracket the mixture's.
        z = scipy_for(probability, "special").ndtri(probability)
        own = self.values(namespace(z).asarray(z)[..., None])
        return _bisect(self, probability, own.min(axis=-1), own.max(axis=-1))

    def _at(self, value: Scalar | float) -> tuple[ByComponent, ByComponent]:
        xp = namespace(self.weight)
        gap = xp.asarray(value)[..., None] - self.centre
        return gap, xp.maximum(self.variance + gap * (self.slope + gap * self.curvature), TINY)


class Histogram(NamedTuple):
    """A posterior that is tabulated: one under a borrowed prior, or one that was saved."""

    mean: Scalar
    sd: Scalar
    edges: Float[Any, "*batch bin+1"]
    mass: Float[Any, "*batch bin"]

    def cdf(self, value: Scalar | float) -> Scalar:
        xp = namespace(self.mass)
        width = xp.maximum(xp.diff(self.edges), TINY)
        passed = (xp.asarray(value)[..., None] - self.edges[..., :-1]) / width
        return (self.mass * xp.clip(passed, 0, 1)).sum(axis=-1)

    def quantile(self, probability: Any) -> Scalar:
        zero = 0 * (self.mean + probability)
        return _bisect(self, probability, zero + self.edges[..., 0], zero + self.edges[..., -1])


type Marginal = Mixture | Histogram


@dataclass(frozen=True)
class Posterior:
    """What is reported of a posterior."""

    mean: float
    sd: float
    interval: tuple[float, float]
    probability_greater: float | None
    """That a difference exceeds zero, or that one modality does better than chance."""


def equal_tails(marginal: Any, level: float, limits: tuple[float, float]) -> Float[Any, "2"]:
    """The interval of one posterior, within the limits of what is possible."""
    bounds = marginal.quantile((1 + np.array([-level, level])) / 2)
    return namespace(bounds).clip(bounds, *limits)


def describe(
    marginal: Marginal, level: float, null: float | None, limits: tuple[float, float]
) -> Posterior:
    low, high = equal_tails(marginal, level, limits).tolist()
    chance = None if null is None else float(np.clip(1 - marginal.cdf(null), 0, 1))
    return Posterior(float(marginal.mean), float(marginal.sd), (low, high), chance)


def normal_mixture(weight: ByComponent, centre: ByComponent, variance: ByComponent) -> Mixture:
    mean = weight @ centre
    sd = (weight @ (variance + (centre - mean) ** 2)) ** 0.5
    return Mixture(mean, sd, weight, centre, variance, 0 * centre, 0 * centre)


def normalised(log_weight: ByComponent) -> ByComponent:
    weight = namespace(log_weight).exp(log_weight - log_weight.max(axis=-1, keepdims=True))
    return weight / weight.sum(axis=-1, keepdims=True)


def normal_quadrature(nodes: int) -> tuple[Float[np.ndarray, " node"], Float[np.ndarray, " node"]]:
    """Gauss-Hermite points and weights for a mean over a standard normal."""
    z, weight = np.polynomial.hermite_e.hermegauss(nodes)
    return z, weight / weight.sum()


def _bisect(marginal: Marginal, probability: Any, low: Scalar, high: Scalar) -> Scalar:
    xp = namespace(low)

    def halve(bounds: tuple[Scalar, Scalar]) -> tuple[Scalar, Scalar]:
        middle = (bounds[0] + bounds[1]) / 2
        below = marginal.cdf(middle) < probability
        return xp.where(below, middle, bounds[0]), xp.where(below, bounds[1], middle)

    low, high = iterate(halve, (low, high), _HALVINGS, like=low)
    return (low + high) / 2
