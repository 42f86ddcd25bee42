"""What is known of the variance components, and the steps that turn estimates into draws."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from jaxtyping import Float
from scipy import special

from bayes_mrmc.arrays import namespace
from bayes_mrmc.decisions.sizing.sizes import Sampling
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
"""This kurtosis of influence values is assumed where the source does not show it."""
DESIGN_SCALES = 0.5, 0.25
"""The priors' scales for the reader SD and the modality x reader SD, in SDs that one case gives."""

_NODES = 200
_PRIMES = [n for n in range(2, 74) if all(n % divisor for divisor in range(2, n))]

type Series = Float[np.ndarray, " draw"]
type Components = Float[np.ndarray, "2 7"]
"""The components of test - reference, then those of test + reference."""


class Changes(NamedTuple):
    """What an aid changed in a pilot. Both are centred differences of test less reference."""

    gains: Float[np.ndarray, " reader"]
    influence: list[Float[np.ndarray, "reader _unit"]]


class Configured(NamedTuple):
    """What it takes to simulate a configuration's own studies, at the effect that is sized for."""

    simulator: "Simulator"
    pair: tuple[int, int | None]
    effects: Callable[..., "Effects"]
    """With `shift=True`, the test modality's scores are shifted whatever the simulator."""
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
    sd_slope: float | None = None
    """How the log of the standard error changes with the difference, if that was measured."""
    kurtosis: float = KURTOSIS
    configured: Configured | None = None
    changes: Changes | None = None
    changes_calls: bool = False
    """Whether an aid changes the calls of independent cases, which the components then count."""
    paper_weights: Float[np.ndarray, "7"] | None = None
    """The weights of a paper's design, whose variance is known while its split is not."""
    has_one_sign: bool = False
    """Whether all readers' values lie on one side of zero, as times do."""
    notes: tuple[str, ...] = ()

    @property
    def population(self) -> str:
        """What the source's own studies are drawn from, in words."""
        if self.changes_calls:
            return "a model of the calls that the aid changes"
        return "the configuration" if self.configured else "the pilot's readers and cases"

    @cached_property
    def typical(self) -> Components:
        return np.median(self.draws, axis=0)


class Uniforms(NamedTuple):
    """One scrambled Halton sequence, which all designs meet. Any leading part is balanced too."""

    study: Float[np.ndarray, "4 draw"]
    """These give the planned study's own estimates of its variance."""
    effect: Series
    components: Float[np.ndarray, "2 7 draw"]


@lru_cache(maxsize=4)
def uniforms(seed: int, count: int) -> Uniforms:
    random = np.random.default_rng(seed)
    rows = [_radical_inverse(base, count, random) for base in _PRIMES]
    # Small bases are the most even, so they go to what power depends on most.
    components = np.array(rows)[[[5, 6, 16, 0, 7, 8, 17], [11, 12, 18, 10, 13, 14, 15]]]
    return Uniforms(np.array([rows[at] for at in (1, 3, 4, 9)]), rows[2], components)


def _radical_inverse(base: int, count: int, random: np.random.Generator) -> Series:
    """Each index's digits, permuted place by place and mirrored about the point."""
    places = base ** np.arange(math.ceil(math.log(2**16, base)))
    digits = [
        random.permutation(base)[np.arange(count) // place % base] / place for place in places
    ]
    return (np.sum(digits, axis=0) + 0.5 / places[-1]) / base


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
) -> Float[np.ndarray, "draw 2"]:
    """The case and the reader x case variance of one stratum, neither ever negative.

    The mean squares estimate case + (reader x case) / readers, and reader x case.
    """
    reader_case = draw_variance(mean_squares[1], df[1], uniform[1])
    averaged = draw_variance(mean_squares[0], df[0], uniform[0], reader_case / readers)
    return np.transpose([np.maximum(averaged - reader_case / readers, 0), reader_case])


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


def own_variance(endpoint: Endpoint, *values: float) -> float | None:
    """What one case gives one reader's value in one modality, as a mean over these values.

    For the AUC it is that of exponential scores, as a mean over the two classes.
    """
    at = np.clip(values, 0, 1)
    if endpoint.is_auc:
        return float(np.mean(at * (1 - at) * ((1 - at) / (2 - at) + at / (1 + at)) / 2))
    return float(np.mean(at * (1 - at))) if endpoint.counts_calls else None


def growth(endpoint: Endpoint, shown: Sequence[float], planned: Sequence[float]) -> float:
    """What a variance grows by where the planned values lie further from a bound than a paper's.

    It never shrinks, since a paper cannot show that a better modality would vary less.
    """
    own, due = own_variance(endpoint, *shown), own_variance(endpoint, *planned)
    return max(due / own, 1) if own and due else 1


def plain_sampling(endpoint: Endpoint, positive_share: float) -> Sampling:
    """The sampling of independent cases, with readers in both modalities."""
    counted = tuple(f"{name}s" for name in endpoint.strata if name in ("negative", "positive"))
    pooled = len(endpoint.strata) == 1
    counted = counted or ("negatives", "positives")
    return Sampling(positive_share, counted, pooled, mix_is_locked=pooled and len(counted) == 2)


def difference_and_sum(covariance: Float[Any, "2 2 *rest"]) -> Float[Any, "2 *rest"]:
    """The variances of the difference and the sum, from the modalities' covariance matrix."""
    own, cross = covariance[0, 0] + covariance[1, 1], covariance[0, 1] + covariance[1, 0]
    return namespace(own).stack([own - cross, own + cross])
