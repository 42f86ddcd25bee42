"""What is known of the variance components, and the steps that turn estimates into draws."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from jaxtyping import Float, Int
from scipy import special

from bayes_mrmc.decisions.sizing.sizes import Sampling
from bayes_mrmc.decisions.sizing.uniforms import Series, Uniforms
from bayes_mrmc.estimators.endpoints import Endpoint
from bayes_mrmc.models.summary.quadrature import prior_level, repeated_share
from bayes_mrmc.runtime import computing
from bayes_mrmc.simulation import Design, Simulator
from bayes_mrmc.simulation.measured import DeviceEndpoint

DRAWS = 4096
READER = 3
"""The place of R among the components N, D, ND, R, NR, DR and RND."""
PERSONAL = 4
"""NR and DR lie this far after N and D."""
CASE_INFORMATION = 0.5
"""Degrees of freedom per case in a case variance. Influence values have heavy tails, so a case
tells about half of what a normal one would."""

type Components = Float[np.ndarray, "2 7"]
"""Of test - reference, then of test + reference. Both are variances, so neither is negative."""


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
    prior_scales: tuple[float, float]
    """Of the reader and modality x reader SDs, in the posterior that will decide the new study."""
    uncertain: bool = True
    has_sum: bool = True
    """False where only the difference's components are known."""
    unbiased: Components | None = None
    """The U-statistic estimates, which may be negative, or NaN where the design hides one."""
    effect: float | None = None
    """The source's own test - reference."""
    effect_draws: Series | None = None
    simulator: Simulator | None = None
    """The configuration, where these are its components and its effect."""
    measurer: Callable[[Design], DeviceEndpoint] | None = None
    """How the engine measures the endpoint in that simulator's studies."""
    notes: tuple[str, ...] = ()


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
    personal = draw_variance(mean_squares[1], df[1], uniform[1])
    averaged = draw_variance(mean_squares[0], df[0], uniform[0], personal / readers)
    return np.maximum(averaged - personal / readers, 0), personal


def draw_reader_sds(
    weight: Float[np.ndarray, " node"], sd: Float[np.ndarray, "node 2"], source: Uniforms
) -> tuple[Int[np.ndarray, " draw"], Series, Series]:
    """From a product grid: each draw's node, its reader SD and its modality x reader SD."""
    readers, interactions = (np.unique(column) for column in sd.T)
    order = np.lexsort(sd.T).reshape(interactions.size, readers.size)
    mass = np.asarray(weight, float)[order] + 1e-300
    row, interaction = _between_nodes(interactions, mass.sum(axis=1)[None], source.modality_reader)
    column, reader = _between_nodes(readers, mass[row], source.reader)
    return order[row, column], reader, interaction


def _between_nodes(
    nodes: Float[np.ndarray, " node"], mass: Float[np.ndarray, "#draw node"], uniform: Series
) -> tuple[Int[np.ndarray, " draw"], Series]:
    """Each node's mass is spread over the stretch that it stands for."""
    mass = np.broadcast_to(mass / mass.sum(axis=1, keepdims=True), (uniform.size, nodes.size))
    total = mass.cumsum(axis=1)
    index = np.minimum((total < uniform[:, None]).sum(axis=1), nodes.size - 1)
    at = np.arange(uniform.size), index
    position = index + 0.5 - (total[at] - uniform) / mass[at]
    mirrored = np.concatenate([[-nodes[0] if 2 * nodes[0] < nodes[1] else nodes[0]], nodes])
    return index, np.abs(np.interp(position, np.arange(-1, nodes.size), mirrored))


def default_prior_scales(endpoint: Endpoint, *levels: float) -> tuple[float, float]:
    """The summary model's, for an endpoint at this level, or at two modalities' levels."""
    pair = np.clip(np.resize(levels, 2) / endpoint.largest, 0.005, 0.995)
    with computing("cpu"):
        probit = special.ndtri(prior_level(pair, pair.mean(), float(repeated_share(pair))))
    density = np.exp(-(probit**2) / 2) / np.sqrt(2 * np.pi)
    scale = float(endpoint.largest * (0.5 if endpoint.is_proportion else 0.25) * density)
    return scale, scale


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
