"""What is known of the variance components, and the steps that turn estimates into draws."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from jaxtyping import Float
from scipy import special

from bayes_mrmc.decisions.sizing.sizes import Sampling
from bayes_mrmc.decisions.sizing.uniforms import Series
from bayes_mrmc.estimators.endpoints import Endpoint
from bayes_mrmc.models.summary.evidence import Evidence
from bayes_mrmc.models.summary.layout import Estimand
from bayes_mrmc.models.summary.model import reader_error
from bayes_mrmc.models.summary.priors import SummaryPriors
from bayes_mrmc.models.summary.reader_variance import case_sd

if TYPE_CHECKING:
    from bayes_mrmc.simulation import Design, Simulator
    from bayes_mrmc.simulation.effects import Effects

DRAWS = 4096
READER = 3
"""The place of R among the components N, D, ND, R, NR, DR and RND."""
IS_READER = np.arange(7) == READER
READER_CASE = 4
"""NR and DR lie this far after N and D."""
KURTOSIS = 5.0
"""Of influence values, where the source does not show it. A case then tells half as much of a
variance as a normal one would."""
DESIGN_SCALES = 0.5, 0.25
"""Of the reader SD and the modality x reader SD, in SDs that one case gives a reader's estimate."""

_NODES = 200

type Components = Float[np.ndarray, "2 7"]
"""Of test - reference, then of test + reference. Both are variances, so neither is negative."""


class Shape(NamedTuple):
    """What the cases' influence on the difference shows beyond its variance."""

    sd_slope: float
    """How the log of the standard error changes with the difference, as far as cases show."""
    kurtosis: float

    @classmethod
    def of(cls, evidence: Evidence, units: Float[np.ndarray, " stratum"]) -> "Shape | None":
        """None if no case tells the modalities apart."""
        if not evidence.fourth.any():
            return None
        return cls(
            float(evidence.third.sum() / (evidence.variance**2).sum() / 2),
            float(evidence.fourth.sum() / (evidence.variance**2 / units).sum()),
        )


class Configured(NamedTuple):
    """What it takes to simulate a configuration's own studies."""

    simulator: "Simulator"
    """At the effect that is sized for."""
    pair: tuple[int, int]
    effects: Callable[[], "Effects"]
    measure: Callable[["Design"], Endpoint]


@dataclass(frozen=True, eq=False)
class Variability:
    """The variance components of two modalities, in the endpoint's own units."""

    description: str
    endpoint: Endpoint
    draws: Float[np.ndarray, "draw 2 7"]
    point: Components
    """What a plug-in calculation takes as known: estimates, with negative ones set to zero."""
    sampling: Sampling
    reference_level: float
    """The endpoint's value in the reference modality."""
    uncertain: bool = True
    has_sum: bool = True
    """False where only the difference's components are known."""
    unbiased: Components | None = None
    """The U-statistic estimates, which may be negative, or NaN where the design hides one."""
    effect: float | None = None
    """The source's own test - reference."""
    effect_draws: Series | None = None
    shape: Shape | None = None
    """Where it was measured. Otherwise each modality is taken to be normal as a probit."""
    configured: Configured | None = None
    """The configuration, where these are its components."""
    notes: tuple[str, ...] = ()

    @property
    def kurtosis(self) -> float:
        return KURTOSIS if self.shape is None else self.shape.kurtosis

    @cached_property
    def typical(self) -> Components:
        return np.median(self.draws, axis=0)


def draw_variance(estimate: float, df: float, uniform: Series, least: Series | float = 0) -> Series:
    """The posterior of a mean square's expectation under a flat prior on its log, above `least`.

    The log of the inverse chi-square is taken as normal, since the df is itself an estimate.
    """
    if estimate <= 0:
        return least + 0 * uniform
    centre = np.log(estimate * df / 2) - special.digamma(df / 2)
    spread = np.sqrt(special.polygamma(1, df / 2))
    with np.errstate(divide="ignore"):
        above = special.log_ndtr((centre - np.log(least)) / spread)
    return np.exp(centre - spread * special.ndtri_exp(np.log(uniform) + above))


def draw_case_terms(
    mean_squares: tuple[float, float],
    df: tuple[float, float],
    readers: float,
    uniform: Float[np.ndarray, "2 draw"],
) -> tuple[Series, Series]:
    """The case and the reader x case variance of one stratum, neither ever negative.

    The mean squares estimate case + (reader x case) / readers, and reader x case.
    """
    reader_case = draw_variance(mean_squares[1], df[1], uniform[1])
    averaged = draw_variance(mean_squares[0], df[0], uniform[0], reader_case / readers)
    return np.maximum(averaged - reader_case / readers, 0), reader_case


def draw_reader_variance(
    estimand: Estimand, evidence: Evidence, priors: SummaryPriors, uniform: Series
) -> Series:
    """The posterior of the component R of a difference or a sum, under the design prior.

    The analysis's default prior favours small SDs, which gives a test its power. A plan made under
    it would count on what few readers cannot show, so an SD without a given scale is half-Cauchy.
    """
    if not estimand.reader_df:
        return 0 * uniform
    # A difference or a sum has the variance of two estimates.
    reader, interaction = np.multiply(DESIGN_SCALES, case_sd(estimand, evidence) / 2**0.5)
    priors = replace(
        priors,
        reader_scale=priors.reader_scale or reader,
        modality_reader_scale=priors.modality_reader_scale or interaction,
    )
    sd, weight = reader_error(estimand, evidence, priors, _NODES)
    return estimand.readers * np.interp(uniform, weight.cumsum() - weight / 2, sd) ** 2


def plain_sampling(endpoint: Endpoint, positive_share: float) -> Sampling:
    """Of independent cases, with readers in both modalities."""
    counted = tuple(f"{name}s" for name in endpoint.strata if name in ("negative", "positive"))
    pooled = len(endpoint.strata) == 1
    counted = counted or ("negatives", "positives")
    return Sampling(positive_share, counted, pooled, mix_is_locked=pooled and len(counted) == 2)


def difference_and_sum(covariance: Float[np.ndarray, "2 2 *rest"]) -> Float[np.ndarray, "2 *rest"]:
    """From the two modalities' covariance matrix."""
    own, cross = covariance[0, 0] + covariance[1, 1], covariance[0, 1] + covariance[1, 0]
    return np.array([own - cross, own + cross])
