"""Differences between two scores in the user's units, draw by draw."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from jaxtyping import Float
from numpy.polynomial.hermite_e import hermegauss
from scipy import special

from bayes_mrmc.quantitative.classical import multiplier
from bayes_mrmc.quantitative.parameters import Each
from bayes_mrmc.quantitative.profile import Profile
from bayes_mrmc.quantitative.scale import FALSE_ALARM, Scale

type Levels = Float[np.ndarray, "#draw #point"]


@dataclass(frozen=True, eq=False)
class Differences:
    """They are normal on the model's scale at each level, which is the mean of the two scores."""

    mean: Each
    sd: Each
    drift: Each
    """The correlation of the difference with the level. Zero within a modality."""
    scale: Scale
    profile: Profile
    levels: Float[np.ndarray, "draw bin"]
    """The population's levels, in the user's units, with the profile's shares."""
    span: tuple[float, float]
    """The lowest and highest score of the study."""
    bounds: tuple[float, float]
    """The lowest and highest score that is possible, as far as the study shows."""

    @property
    def drifts(self) -> bool:
        """Whether the drift is credibly not zero. Limits at a level allow for it in any case."""
        return bool(min(np.mean(self.drift >= 0), np.mean(self.drift <= 0)) < FALSE_ALARM / 2)

    @property
    def follow_level(self) -> bool:
        return bool(self.scale.bend or self.profile.log_factor.any() or self.drifts)

    def limits_at(
        self, levels: Float[np.ndarray, " point"], content: float = 0.95
    ) -> Float[np.ndarray, "3 draw point"]:
        """The lower limit, median and upper limit. Levels are held within the study's range."""
        levels = np.clip(levels, *self.span)
        mean, sd = self._normal(levels[None])
        deviates = multiplier(content) * np.array([-1, 0, 1])[:, None, None]
        limits = self.scale.difference(mean + deviates * sd, levels)
        if not self.scale.bend:
            return limits
        # Near a floor or a ceiling, two scores with this mean have only so much room.
        room = 2 * np.minimum(levels - self.bounds[0], self.bounds[1] - levels)
        return np.clip(limits, -room, room)

    def limits(self, content: float = 0.95) -> Float[np.ndarray, "2 draw"]:
        """The central range that holds `content` of the differences, all levels taken together."""
        deviates = multiplier(content) * np.array([[-1], [1]])
        if not self.follow_level:
            return self.mean + deviates * self.sd
        (mean, sd), shares = self._population, self.profile.shares
        by_level = self.scale.difference(mean + deviates[..., None] * sd, self.levels)
        low, high = by_level.min(axis=-1, initial=0), by_level.max(axis=-1, initial=0)
        for _ in range(14):
            middle = (low + high) / 2
            gap = self.scale.gap(middle[..., None], self.levels)
            below = special.ndtr((gap - mean) / sd) @ shares + (1 - shares.sum()) * (middle >= 0)
            short = below < special.ndtr(deviates)
            low, high = np.where(short, middle, low), np.where(short, high, middle)
        return (low + high) / 2

    def moments(self) -> tuple[Each, Each]:
        """The mean difference and the mean squared difference, all levels taken together."""
        if not self.follow_level:
            return self.mean, self.mean**2 + self.sd**2
        mean, sd = self._population
        nodes, weights = hermegauss(8)
        values = self.scale.difference(mean + nodes[:, None, None] * sd, self.levels)
        first, second = (weights @ (x @ self.profile.shares) for x in (values, values**2))
        return first / weights.sum() * self.mean.any(), second / weights.sum()

    def intervals(self, level: float) -> Float[np.ndarray, "3 2"]:
        """The posterior intervals of the mean difference, the lower limit and the upper limit."""
        draws = self.moments()[0], *self.limits()
        return np.quantile(draws, [(1 - level) / 2, (1 + level) / 2], axis=1).T

    @cached_property
    def _population(self) -> tuple[Levels, Levels]:
        return self._normal(self.levels)

    def _normal(self, levels: Levels) -> tuple[Levels, Levels]:
        profile, z = self.profile, self.scale.forward(levels)
        factor, mean, sd = profile.factor(z), self.mean[:, None], self.sd[:, None]
        if self.scale.bend:  # the profile then corrects the bend, which stretches a bias too
            mean = mean * factor / (profile.factor(profile.levels[None]) @ profile.shares)[:, None]
        if self.drift.any():
            usual, shares = self.scale.forward(self.levels), profile.shares / profile.shares.sum()
            centre, drift = usual @ shares[:, None], self.drift[:, None]
            width = np.sqrt((usual - centre) ** 2 @ shares[:, None])
            mean = mean + drift * sd * (z - centre) / np.where(width > 0, width, np.inf)
            sd = sd * np.sqrt(1 - drift**2)
        return mean, sd * factor
