"""The summary posterior of one study: every modality and difference, and their joint draws."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from itertools import combinations

import numpy as np
from jaxtyping import Float
from scipy import special

from bayes_mrmc.models.summary.distributions import Histogram, Marginal, Posterior, describe
from bayes_mrmc.models.summary.evidence import Influences
from bayes_mrmc.models.summary.joint import DEVIATES, joint_draws
from bayes_mrmc.models.summary.posterior import posterior_of
from bayes_mrmc.models.summary.priors import SummaryPriors
from bayes_mrmc.models.summary.reader_sds import reader_sds
from bayes_mrmc.study.contrasts import Target

DRAWS = 4000
DRAWS_OF_SEVERAL = 20_000
"""Three or more modalities have figures that only the draws give."""


@dataclass(frozen=True, eq=False)
class SummaryFit:
    """Modalities are named by their place in the study's `modalities`."""

    marginals: Mapping[Target, Marginal]
    """Of every modality, and of every pair in one of its two directions."""
    means: Float[np.ndarray, "draw modality"]
    """Draws of the joint posterior."""
    reader_sds: Mapping[str, Histogram]
    """A fit that was loaded has only their draws."""
    priors: SummaryPriors
    limits: tuple[float, float]
    """Of one modality's value."""
    saved_draws: Mapping[str, np.ndarray] = field(default_factory=dict)
    """Of a fit that was loaded, the draws to be exported again, by their names in the file."""

    def posterior(
        self, test: int, reference: int | None, level: float = 0.95, null: float | None = 0.0
    ) -> Posterior:
        """Of test - reference, or of the one modality where there is no reference."""
        if (test, reference) in self.marginals:
            limits = limits_of(self.limits, (test, reference))
            return describe(self.marginals[test, reference], level, null, limits)
        assert reference is not None
        other = self.posterior(reference, test, level, null and -null)
        chance = None if other.probability_greater is None else 1 - other.probability_greater
        interval = -other.interval[1], -other.interval[0]
        return replace(other, mean=-other.mean, interval=interval, probability_greater=chance)

    def probability_above(self, test: int, reference: int | None, value: float) -> float:
        probability = self.posterior(test, reference, null=value).probability_greater
        assert probability is not None
        return probability

    def draws(self, test: int, reference: int | None) -> Float[np.ndarray, " draw"]:
        return self.means[:, test] - (0 if reference is None else self.means[:, reference])


def fit_summary(
    study: Influences, priors: SummaryPriors, reported: Mapping[Target, Marginal], seed: int
) -> SummaryFit:
    """Add the posteriors that are not reported. Any prior on a difference is about the first."""
    modalities, limits = range(study.layout.cells.modalities), study.layout.endpoint.limits
    pairs = [(b, a) if (a, b) not in reported else (a, b) for a, b in combinations(modalities, 2)]
    marginals: dict[Target, Marginal] = {
        target: reported.get(target) or posterior_of(study, target, priors, next(iter(reported)))
        for target in (*pairs, *((modality, None) for modality in modalities))
    }
    quantiles = {
        at: quantile_table(each).clip(*limits_of(limits, at)) for at, each in marginals.items()
    }
    count = DRAWS if len(modalities) < 3 else DRAWS_OF_SEVERAL
    means = joint_draws(quantiles, limits, count, np.random.default_rng(seed))
    return SummaryFit(marginals, means, reader_sds(study, priors), priors, limits)


def limits_of(single: tuple[float, float], target: Target) -> tuple[float, float]:
    """The range of a modality or a difference, from that of one modality."""
    return single if target[1] is None else (single[0] - single[1], single[1] - single[0])


def quantile_table(marginal: Marginal) -> Float[np.ndarray, " deviate"]:
    """The quantiles at `DEVIATES`, between which draws are interpolated."""
    return marginal.quantile(special.ndtr(DEVIATES))
