"""The posterior of the random-effects model, and what it says of an algorithm, draw by draw."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from jaxtyping import Float
from numpy.polynomial.hermite_e import hermegauss

from bayes_mrmc.quantitative.pairs import Comparison, PairKind, Pairs, Panel
from bayes_mrmc.quantitative.parameters import OF_POPULATION, Each, Parameters
from bayes_mrmc.quantitative.spread import Profile, Scale
from bayes_mrmc.simulation.quantitative.random_effects import RandomEffects

type Levels = Float[np.ndarray, "#draw #point"]


@dataclass(frozen=True, eq=False)
class Differences:
    """Differences between two scores, which are normal on the model's scale at each level."""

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

    @property
    def widens(self) -> bool:
        return bool(self.scale.bend or self.profile.log_factor.any())

    def moments(self) -> tuple[Each, Each]:
        """The mean difference and the mean squared difference, all levels taken together."""
        if not (self.widens or self.drifts):
            return self.mean, self.mean**2 + self.sd**2
        mean, sd = self.normal(self.levels)
        nodes, weights = hermegauss(8)
        values = self.scale.difference(mean + nodes[:, None, None] * sd, self.levels)
        first, second = (weights @ (x @ self.profile.shares) for x in (values, values**2))
        return first / weights.sum() * self.mean.any(), second / weights.sum()

    @property
    def drifts(self) -> bool:
        """Whether zero lies outside the 99% interval of the drift."""
        return bool(min(np.mean(self.drift >= 0), np.mean(self.drift <= 0)) < 0.005)

    def normal(self, levels: Levels) -> tuple[Levels, Levels]:
        """The mean and SD of a difference at these levels, on the model's scale."""
        profile, z = self.profile, self.scale.forward(levels)
        factor, mean, sd = profile.factor(z), self.mean[:, None], self.sd[:, None]
        if self.scale.bend:  # The profile then corrects the bend, which stretches a bias too.
            mean = mean * factor / (profile.factor(profile.levels[None]) @ profile.shares)[:, None]
        if self.drift.any():
            usual, shares = self.scale.forward(self.levels), profile.shares / profile.shares.sum()
            centre, drift = usual @ shares[:, None], self.drift[:, None]
            width = np.sqrt((usual - centre) ** 2 @ shares[:, None])
            mean = mean + drift * sd * (z - centre) / np.where(width > 0, width, np.inf)
            sd = sd * np.sqrt(1 - drift**2)
        return mean, sd * factor


@dataclass(frozen=True, eq=False, repr=False)
class QuantitativePosterior:
    panel: Panel
    spread: str
    scale: Scale
    profile: Profile
    draws: Parameters

    @property
    def cells(self) -> list[tuple[int, int]]:
        """The modality and the reader of each cell."""
        study = self.panel.study
        codes = np.unique(study.modality * len(study.readers) + study.reader)
        return [divmod(code, len(study.readers)) for code in codes.tolist()]

    def against_consensus(self, algorithm: int, modality: int) -> Differences:
        """An algorithm's score less the consensus: the mean, on the model's scale, of all possible
        readers. Unlike the mean of the panel at hand, it carries no reader's bias or noise."""
        draws, sides = self.draws, [algorithm, modality]
        noise = draws.noise[:, algorithm] ** 2
        mean = draws.mean[:, algorithm] - draws.mean[:, modality]
        sd = np.sqrt(noise + draws.consensus_gap_variance(*sides))
        variances = draws.consensus_variance()[:, sides] + np.outer(noise, [1, 0])
        return self.in_user_units(sides, mean, sd, variances)

    def slope_on_consensus(self, algorithm: int, modality: int) -> Each:
        """The algorithm's regression on the consensus, on the model's scale."""
        draws = self.draws
        covariance = draws.slope[:, algorithm] * draws.slope[:, modality] * draws.case_variance()
        return covariance / draws.consensus_variance()[:, modality]

    def disagreement_ratio(self, test: int, reference: int) -> Each:
        """The root mean squared difference between `test` and a reader of `reference`, over that
        between two readers of `reference`. It is on the model's scale, and counts bias."""
        human = self.panel.human
        readers = Comparison(PairKind.BETWEEN_READERS, reference, reference)
        mean, sd = self.draws.difference(Comparison(PairKind.BETWEEN_BOTH, test, reference), human)
        return np.hypot(mean, sd) / self.draws.difference(readers, human)[1]

    def simulator(self, test: int, reference: int, draw: int) -> RandomEffects:
        """One draw as a simulator, with the reference as modality A.

        On a bent scale, scores keep to the study's range.
        """
        score, scale = self.panel.study.score, self.scale
        own = (getattr(self.draws, name)[draw] for name in OF_POPULATION)
        span = (score.min(), score.max()) if scale.bend else (-np.inf, np.inf)
        fields = (value[[reference, test]] if value.ndim else value for value in own)
        return RandomEffects(*fields, *map(np.array, (scale.centre, scale.bend, span)))

    def in_user_units(
        self, sides: list[int], mean: Each, sd: Each, variances: Float[np.ndarray, "draw 2"]
    ) -> Differences:
        """The levels keep the shape of the real pairs', with each draw's location and spread."""
        profile, score, case = self.profile, self.panel.study.score, self.panel.study.case
        span, width = (float(score.min()), float(score.max())), _sd_of_level(variances, sd)
        centre = np.average(profile.levels, weights=profile.shares)
        mean_of_pairs = np.average(self.scale.forward(score), weights=np.bincount(case)[case] - 1)
        location = centre + self.draws.mean[:, sides].mean(axis=1) - mean_of_pairs
        z = location[:, None] + np.outer(width / self._width_of_pairs, profile.levels - centre)
        levels = self.scale.backward(np.clip(z, *self.scale.forward(np.array(span))))
        drift = np.clip((variances[:, 0] - variances[:, 1]) / (2 * width * sd), -0.999, 0.999)
        drift = drift if self.spread == "auto" else 0 * drift
        return Differences(mean, sd, drift, self.scale, profile, levels, span)

    @cached_property
    def _width_of_pairs(self) -> float:
        """The model's SD of the level, over the comparisons in the study's own proportions."""
        panel, variances = self.panel, self.draws.score_variance(self.panel.human)
        widths = [
            _sd_of_level(variances[:, list(each[1:])], self.draws.difference(each, panel.human)[1])
            for each in panel.supported
        ]
        counts = [Pairs(panel, each).partners[0].sum() for each in panel.supported]
        return float(np.average(np.median(widths, axis=1), weights=counts))


def _sd_of_level(variances: Float[np.ndarray, "draw 2"], sd_of_difference: Each) -> Each:
    return np.sqrt(variances.mean(axis=1) - sd_of_difference**2 / 4)
