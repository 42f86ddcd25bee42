"""A fitted quantitative model, and the posterior of what is reported from it."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from jaxtyping import Bool, Float, Int

from bayes_mrmc.models.diagnostics import Diagnostics
from bayes_mrmc.quantitative.differences import Differences
from bayes_mrmc.quantitative.pairs import (
    BETWEEN_BOTH,
    BETWEEN_READERS,
    Comparison,
    Pairs,
    Panel,
)
from bayes_mrmc.quantitative.parameters import OF_POPULATION, Each, Parameters
from bayes_mrmc.quantitative.priors import QuantitativePriors
from bayes_mrmc.quantitative.profile import Profile
from bayes_mrmc.quantitative.scale import Scale, possible_scores
from bayes_mrmc.simulation.quantitative import RandomEffects


@dataclass(frozen=True, eq=False, repr=False)
class QuantitativePosterior:
    panel: Panel
    spread: str
    scale: Scale
    profile: Profile
    draws: Parameters

    @cached_property
    def cells(self) -> Int[np.ndarray, "2 cell"]:
        """The modality and the reader of each cell."""
        study = self.panel.study
        size = len(study.readers)
        return np.array(np.divmod(np.unique(study.modality * size + study.reader), size))

    @property
    def follows_level(self) -> bool:
        """Whether the spread follows the level. A drift of the mean belongs to one comparison."""
        return bool(self.scale.bend or self.profile.log_factor.any())

    def differences(self, comparison: Comparison) -> Differences:
        """The differences for new readers on new cases, mixed as the study's cases are."""
        human, sides = self.panel.human, list(comparison[1:])
        mean, sd = self.draws.difference(comparison, human)
        return self._in_user_units(sides, mean, sd, self.draws.score_variance(human)[:, sides])

    def against_consensus(self, algorithm: int, modality: int) -> Differences:
        """An algorithm's score less the consensus: the mean, on the model's scale, of all possible
        readers. Unlike the mean of the panel at hand, it carries no reader's bias or noise."""
        draws, sides = self.draws, [algorithm, modality]
        noise = draws.noise[:, algorithm] ** 2
        mean = draws.mean[:, algorithm] - draws.mean[:, modality]
        sd = np.sqrt(noise + draws.consensus_gap_variance(*sides))
        variances = draws.consensus_variance()[:, sides] + np.outer(noise, [1, 0])
        return self._in_user_units(sides, mean, sd, variances)

    def slope_on_consensus(self, algorithm: int, modality: int) -> Each:
        """The algorithm's regression on the consensus, on the model's scale."""
        draws = self.draws
        covariance = draws.slope[:, algorithm] * draws.slope[:, modality] * draws.case_variance()
        return covariance / draws.consensus_variance()[:, modality]

    def disagreement_ratio(self, test: int, reference: int) -> Each:
        """The root mean squared difference between `test` and a reader of `reference`, over that
        between two readers of `reference`. It is on the model's scale, and counts bias."""
        human = self.panel.human
        mean, sd = self.draws.difference(Comparison(BETWEEN_BOTH, test, reference), human)
        _, readers = self.draws.difference(Comparison(BETWEEN_READERS, reference, reference), human)
        return np.hypot(mean, sd) / readers

    def simulator(self, test: int, reference: int, draw: int) -> RandomEffects:
        """One draw as a simulator, with the reference as modality A.

        It follows the scale, not the profile. On a bent scale, scores keep to the study's range.
        """
        score, scale = self.panel.study.score, self.scale
        own = (getattr(self.draws, name)[draw] for name in OF_POPULATION)
        span = (score.min(), score.max()) if scale.bend else (-np.inf, np.inf)
        fields = (value[[reference, test]] if value.ndim else value for value in own)
        return RandomEffects(*fields, *map(np.array, (scale.centre, scale.bend, span)))

    def _in_user_units(
        self, sides: list[int], mean: Each, sd: Each, variances: Float[np.ndarray, "draw 2"]
    ) -> Differences:
        """The levels keep the shape of the real pairs', with each draw's location and spread."""
        profile, score = self.profile, self.panel.study.score
        span, width = (float(score.min()), float(score.max())), _sd_of_level(variances, sd)
        centre = np.average(profile.levels, weights=profile.shares)
        location = centre + self.draws.mean[:, sides].mean(axis=1) - self._mean_of_pairs
        z = location[:, None] + np.outer(width / self._width_of_pairs, profile.levels - centre)
        levels = self.scale.backward(np.clip(z, *self.scale.forward(np.array(span))))
        drift = np.clip((variances[:, 0] - variances[:, 1]) / (2 * width * sd), -0.999, 0.999)
        drift *= self.spread == "auto"
        bounds = possible_scores(score)
        return Differences(mean, sd, drift, self.scale, profile, levels, span, bounds)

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

    @cached_property
    def _mean_of_pairs(self) -> float:
        """The mean of z over readings, each weighed by the number of pairs that it is in."""
        study = self.panel.study
        partners = np.bincount(study.case)[study.case] - 1
        return float(np.average(self.scale.forward(study.score), weights=partners))


@dataclass(frozen=True, eq=False, repr=False)
class QuantitativeFit(QuantitativePosterior):
    diverged: Bool[np.ndarray, " draw"]
    priors: QuantitativePriors
    diagnostics: Diagnostics
    seed: int

    @property
    def alerts(self) -> tuple[str, ...]:
        return () if self.diagnostics.converged else (self.diagnostics.verdict,)

    def __repr__(self) -> str:
        return f"QuantitativeFit on {self.scale.describe()}. {self.diagnostics.verdict}"


def _sd_of_level(variances: Float[np.ndarray, "draw 2"], sd_of_difference: Each) -> Each:
    return np.sqrt(variances.mean(axis=1) - sd_of_difference**2 / 4)
