"""The posterior of the modality means: a normal at each node of a grid over two reader SDs."""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax.scipy.linalg import solve_triangular
from jax.scipy.special import ndtri
from jax.scipy.stats import norm
from jaxtyping import Array, ArrayLike, Float

from bayes_mrmc.models.summary.layout import Layout

NODES = 20
"""Along each SD."""
PRIOR_DF = 3
VAST_SD = 10.0

type Nodes = Float[Array, " node"]
type Likelihood = Callable[[Nodes, Nodes], Float[Array, "reader_sd interaction_sd"]]
"""The log marginal likelihood at each (reader SD, modality x reader SD)."""


class Grid(NamedTuple):
    sd: Float[Array, "2 node"]
    """Of the reader effect, and of the modality x reader effect."""
    log_prior: Float[Array, "2 node"]
    """The mass that each node stands for, up to a constant."""
    unlikeness: Float[ArrayLike, ""]

    @property
    def tried(self) -> tuple[Nodes, Nodes]:
        """The SDs, and a last reader SD at which only each reader's differences say anything."""
        return jnp.append(self.sd[0], VAST_SD), self.sd[1]

    def weights(self, log_likelihood: Float[Array, "node+1 node"]) -> Float[Array, "node node"]:
        """From the likelihood at the SDs `tried`."""
        joint, of_differences = log_likelihood[:-1] + self.log_prior[0][:, None], log_likelihood[-1]
        peak = joint.max(axis=0)
        mass = jnp.exp(joint - peak)
        of_all = peak + jnp.log(total := mass.sum(axis=0))
        evidence = of_all + self.unlikeness * (of_differences - of_all)
        return mass * (jax.nn.softmax(evidence + self.log_prior[1]) / total)


class Mixture(NamedTuple):
    """The joint posterior of the modality means."""

    weight: Float[Array, " component"]
    mean: Float[Array, "component modality"]
    covariance: Float[Array, "component modality modality"]
    sd: Float[Array, "component 2"]
    """The reader SD and the modality x reader SD that each component stands for."""


def default_prior_scale(
    level: ArrayLike, factor: ArrayLike, edge: ArrayLike, given: Float[ArrayLike, "2"]
) -> Float[Array, "2"]:
    """For each given scale that is NaN, a fixed spread on the probit scale at this mean."""
    default = factor * norm.pdf(ndtri(jnp.clip(level, edge, 1 - edge)))
    return jnp.where(jnp.isnan(given), default, given)


def unlikeness(layout: Layout, estimate: Float[Array, " cell"]) -> Float[ArrayLike, ""]:
    """The share of their evidence on the modality x reader SD that readers' sums are to lose.

    Readers differ less in the modality that lies nearer a bound. Their sums then repeat their
    differences, and would count the same spread twice.
    """
    if layout.modality.shape[1] != 2:
        return 0.0
    paired = (layout.reader.sum(axis=0) == 2).mean()
    return paired * repeated_share(_levels(layout, estimate).clip(layout.edge, 1 - layout.edge))


def repeated_share(levels: Float[Array, "2 ..."]) -> Float[Array, "..."]:
    """The squared correlation of readers' sums and differences, if they vary alike as probits."""
    first, second = ndtri(levels) ** 2
    return jnp.tanh((first - second) / 2) ** 2


def joint_prior_scale(
    layout: Layout, estimate: Float[Array, " cell"], given: Float[ArrayLike, "2"]
) -> Float[Array, "2"]:
    level = prior_level(_levels(layout, estimate), estimate.mean(), unlikeness(layout, estimate))
    return default_prior_scale(level, layout.prior_factor, layout.edge, given)


def prior_level(levels: Float[Any, " modality"], mean: Any, unlike: Any) -> Any:
    """The mean estimate or, as two modalities grow unlike, the one further from a bound."""
    return mean + unlike * (levels[abs(levels - 0.5).argmin()] - mean)


def _levels(layout: Layout, estimate: Float[Array, " cell"]) -> Float[Array, " modality"]:
    return (estimate[:, None] * layout.modality).sum(axis=0) / layout.modality.sum(axis=0)


def sd_nodes(t: Array, unit: Array, scale: Array) -> tuple[Array, Array]:
    """The SDs at evenly spaced t, and the log of the prior mass that each stands for."""
    sd = unit * jnp.sinh(t)
    half_t = -(PRIOR_DF + 1) / 2 * jnp.log1p((sd / scale) ** 2 / PRIOR_DF)
    return sd, half_t + jnp.log(unit**2 + sd**2) / 2


def make_grid(
    layout: Layout,
    estimate: Float[Array, " cell"],
    prior_scale: Float[Array, "2"],
    likelihood: Likelihood,
) -> Grid:
    """Midpoints of t, where SD = unit x sinh(t): linear near zero and geometric in the tail.

    The integrand is even in t, so the midpoint rule converges exponentially. Many readers make the
    posterior narrow; the grid then closes in on it.
    """
    unit = jnp.minimum(prior_scale / 2, 2 * layout.edge)[:, None]
    unlike, low = unlikeness(layout, estimate), jnp.zeros_like(unit)
    high = jnp.arcsinh((12 * prior_scale[:, None] + 4 * estimate.std()) / unit)

    def grid_between(low: Array, high: Array) -> tuple[Grid, Array]:
        t = low + (high - low) * (jnp.arange(NODES) + 0.5) / NODES
        return Grid(*sd_nodes(t, unit, prior_scale[:, None]), unlike), t

    cells, modalities = layout.modality.shape
    for _ in range((cells - modalities > 20) + (cells - modalities > 200)):
        grid, t = grid_between(low, high)
        weight = grid.weights(likelihood(*grid.tried))
        matters = jnp.stack([weight.sum(axis=1), weight.sum(axis=0)]) > 1e-7
        step = (high - low) / NODES
        low = jnp.maximum(jnp.where(matters, t, jnp.inf).min(axis=1, keepdims=True) - step, 0.0)
        high = jnp.where(matters, t, 0.0).max(axis=1, keepdims=True) + step
    return grid_between(low, high)[0]


def integrate(
    layout: Layout,
    estimate: Float[Array, " cell"],
    covariance: Float[Array, "cell cell"],
    prior_scale: Float[Array, "2"],
) -> Mixture:
    """For any design, with a flat prior on the means and half-t priors on the SDs."""
    centre = estimate.mean()

    def conditionals(sd_reader: Nodes, sd_interaction: Nodes) -> tuple[Array, Array, Array]:
        def column(sd: Array) -> tuple[Array, Array, Array]:
            return _given_interaction(layout, estimate - centre, covariance, sd_reader, sd)

        # One at a time: each holds a matrix over cells.
        return jax.tree.map(lambda each: each.swapaxes(0, 1), jax.lax.map(column, sd_interaction))

    grid = make_grid(layout, estimate, prior_scale, lambda *sd: conditionals(*sd)[0])
    log_likelihood, mean, spread = conditionals(*grid.tried)
    sd = jnp.stack(jnp.meshgrid(*grid.sd, indexing="ij"), axis=-1)
    on_grid = Mixture(grid.weights(log_likelihood), centre + mean[:-1], spread[:-1], sd)
    return jax.tree.map(lambda each: each.reshape(NODES**2, *each.shape[2:]), on_grid)


def _given_interaction(
    layout: Layout,
    estimate: Float[Array, " cell"],
    covariance: Float[Array, "cell cell"],
    sd_reader: Nodes,
    sd_interaction: Float[Array, ""],
) -> tuple[Nodes, Float[Array, "node modality"], Float[Array, "node modality modality"]]:
    """Generalized least squares at every reader SD, from one factorization."""
    modalities = layout.modality.shape[1]
    root = jnp.linalg.cholesky(covariance + sd_interaction**2 * jnp.diag(layout.reader.sum(axis=1)))
    columns = jnp.column_stack([layout.modality, estimate, layout.reader])
    fixed, readers = jnp.split(solve_triangular(root, columns, lower=True), [modalities + 1], 1)

    # Along the readers' singular vectors a reader SD only rescales. Splitting the rest off first
    # leaves sums of squares, with nothing to cancel however small the case variance is.
    basis, singular, _ = jnp.linalg.svd(readers, full_matrices=False)
    along = basis.T @ fixed
    across = fixed - basis @ along
    stretch = 1 + (sd_reader[:, None] * singular) ** 2
    moments = across.T @ across + jnp.einsum("ra,nr,rb->nab", along, 1 / stretch, along)

    information, score = moments[:, :-1, :-1], moments[:, :-1, -1]
    spread = jnp.linalg.inv(information)
    mean = jnp.einsum("nab,nb->na", spread, score)
    log_determinant = (
        2 * jnp.log(jnp.diag(root)).sum()
        + jnp.log(stretch).sum(axis=1)
        + jnp.linalg.slogdet(information).logabsdet
    )
    return -(log_determinant + moments[:, -1, -1] - (mean * score).sum(axis=1)) / 2, mean, spread
