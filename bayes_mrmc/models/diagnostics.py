"""Whether draws can be trusted: rank-normalised split R-hat and bulk effective sample size.

Both follow Vehtari, Gelman, Simpson, Carpenter and Buerkner (2021, arXiv:1903.08008), equal
ArviZ's, and take any number of quantities at once, as NumPy's arrays or JAX's.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from itertools import batched
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Bool, Float, Int

from bayes_mrmc.arrays import namespace, scipy_for
from bayes_mrmc.models.sampler_settings import MappedSettings, SamplerSettings

type Chains = Float[Any, "chain draw *quantity"]

TOLERATED_DIVERGENCES = 0.01
"""The share of draws that may diverge before a fit is in doubt."""
QUANTITIES_AT_ONCE = 256
"""Ranks and spectra take many copies of the draws, and a fit can have thousands of cutpoints."""


class Gate(NamedTuple):
    """Whether each quantity's draws can be trusted, in NumPy's arrays or JAX's."""

    unconverged: Bool[Any, "*quantity"]
    """R-hat or the effective sample size is past its limit, or too many trajectories diverged."""
    rhat: Float[Any, "*quantity"]
    ess: Float[Any, "*quantity"]
    divergences: Int[Any, ""]


def gate(
    draws: Chains, diverged: Bool[Any, "chain draw"], limits: SamplerSettings | MappedSettings
) -> Gate:
    """Judge the draws of some quantities. A figure that is NaN fails."""
    rhat, ess = rank_rhat(draws), bulk_ess(draws)
    passed = (rhat <= limits.most_rhat) & (ess >= limits.least_ess)
    return Gate(~passed | (diverged.mean() > TOLERATED_DIVERGENCES), rhat, ess, diverged.sum())


@dataclass(frozen=True)
class Diagnostics:
    """The verdict on a run, and the numbers behind it."""

    chains: int
    warmup: int
    draws: int
    """Warm-up and draws are counted per chain."""
    divergences: int
    steps: float
    """The mean number of leapfrog steps in an iteration, at the end of the run."""
    rhat: Mapping[str, float]
    ess: Mapping[str, float]
    """Both are keyed by the name of each quantity that had to converge."""
    most_rhat: float
    least_ess: float

    def watching(self, named: Mapping[str, Float[np.ndarray, "..."]]) -> "Diagnostics":
        """The verdict once these quantities count too. Their draws lie chain after chain."""
        rhat, ess = dict(self.rhat), dict(self.ess)
        for names in batched((name for name in named if name not in rhat), QUANTITIES_AT_ONCE):
            series = np.stack([named[name].reshape(self.chains, -1) for name in names], axis=-1)
            rhat.update(zip(names, rank_rhat(series).tolist(), strict=True))
            ess.update(zip(names, bulk_ess(series).tolist(), strict=True))
        return replace(self, rhat=rhat, ess=ess)

    @property
    def worst_rhat(self) -> float:
        return float(np.max(list(self.rhat.values())))

    @property
    def worst_ess(self) -> float:
        return float(np.min(list(self.ess.values())))

    @property
    def too_divergent(self) -> bool:
        return self.divergences > TOLERATED_DIVERGENCES * self.chains * self.draws

    @property
    def converged(self) -> bool:
        return not self.problems

    @property
    def problems(self) -> tuple[str, ...]:
        """A clause for each check that failed. A figure that is NaN fails."""
        found = []
        if not self.worst_rhat <= self.most_rhat:
            name = list(self.rhat)[np.argmax(list(self.rhat.values()))]
            found.append(f"R-hat is {self.worst_rhat:.3f} for {name} (limit {self.most_rhat:g})")
        if not self.worst_ess >= self.least_ess:
            name = list(self.ess)[np.argmin(list(self.ess.values()))]
            found.append(
                f"the effective sample size is {self.worst_ess:.0f} for {name} "
                f"({self.least_ess:g} needed)"
            )
        if self.too_divergent:
            found.append(f"{self.divergences:,} trajectories diverged")
        return tuple(found)

    @property
    def verdict(self) -> str:
        """The outcome in a sentence, followed by advice if it is bad."""
        run = f"{self.chains} chains of {self.draws:,} draws"
        if self.converged:
            return (
                f"The sampler converged: {run}, R-hat at most {self.worst_rhat:.3f}, effective "
                f"sample size at least {self.worst_ess:,.0f}, {self.divergences:,} divergences."
            )
        advice = (
            "Tighter priors, or a higher acceptance rate in the sampler's settings, may help."
            if self.too_divergent
            else "Allow more warm-up and draws in the sampler's settings, or tighten the priors."
        )
        return (
            f"The sampler did not converge in {run}: {'; '.join(self.problems)}. "
            f"Do not rely on its intervals. {advice}"
        )


def rank_rhat(draws: Chains) -> Float[Any, "*quantity"]:
    """The larger of the split R-hats of the ranks and of the ranks' distance from the median."""
    xp, halves = namespace(draws), _split(draws)
    folded = abs(halves - xp.median(halves, axis=(-2, -1), keepdims=True))
    return xp.fmax(*_rhat(_normal_scores(xp.stack([halves, folded]))))


def bulk_ess(draws: Chains) -> Float[Any, "*quantity"]:
    """The effective sample size, by Geyer's monotone sequence. It is NaN if nothing moved."""
    xp, scores = namespace(draws), _normal_scores(_split(draws))
    chains, length = scores.shape[-2:]
    means = scores.mean(axis=-1)
    padded = 2 * length
    power = abs(xp.fft.rfft(scores - means[..., None], padded)) ** 2
    covariance = xp.fft.irfft(power.mean(axis=-2), padded)[..., :length] / length
    within = covariance[..., :1] * length / (length - 1)
    total = covariance[..., :1] + means.var(axis=-1, ddof=1, keepdims=True)
    with np.errstate(invalid="ignore", divide="ignore"):
        correlation = xp.where(np.arange(length) == 0, 1, 1 - (within - covariance) / total)

    count = (length - 1) // 2
    even = correlation[..., : 2 * count : 2]
    pairs = even + correlation[..., 1 : 2 * count : 2]
    counted = (xp.cumsum(~(pairs > 0), axis=-1) == 0) & (np.arange(count) < count - 1)
    stop = counted.sum(axis=-1, keepdims=True)
    last_even, last_pair = (xp.take_along_axis(x, stop, axis=-1)[..., 0] for x in (even, pairs))
    time = 2 * xp.sum(xp.minimum.accumulate(pairs, axis=-1), axis=-1, where=counted) - 1
    time += xp.where(last_pair >= 0, last_even, xp.maximum(last_even, 0))
    size = chains * length
    return xp.where(xp.isnan(pairs[..., 0]), np.nan, size / xp.maximum(time, 1 / np.log10(size)))


def _split(draws: Chains) -> Float[Any, "*quantity 2*chain draw//2"]:
    xp, half = namespace(draws), draws.shape[1] // 2
    ends = [xp.moveaxis(end, (0, 1), (-2, -1)) for end in (draws[:, :half], draws[:, -half:])]
    return xp.concatenate(ends, axis=-2, dtype=float)


def _normal_scores(halves: Any) -> Any:
    """The ranks among all halves as normal quantiles. Ties share their mean rank."""
    xp = namespace(halves)

    def shares(values: Any) -> Any:
        order = xp.sort(values)
        ends = xp.searchsorted(order, values) + xp.searchsorted(order, values, side="right")
        ranks = xp.where(xp.isnan(values), np.nan, (ends.astype(float) + 1) / 2)
        return (ranks - 3 / 8) / (len(values) + 1 / 4)

    pooled = xp.apply_along_axis(shares, -1, halves.reshape(*halves.shape[:-2], -1))
    return scipy_for(halves, "special").ndtri(pooled).reshape(halves.shape)


def _rhat(halves: Any) -> Any:
    length = halves.shape[-1]
    between = halves.mean(axis=-1).var(axis=-1, ddof=1)
    within = halves.var(axis=-1, ddof=1).mean(axis=-1)
    with np.errstate(invalid="ignore", divide="ignore"):
        return (between / within + (length - 1) / length) ** 0.5
