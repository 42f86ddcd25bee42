"""The parametric scores of Haimerl (2022), "Risk-based Assessment of ML-based Medical Devices"."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, PRNGKeyArray
from numpy.typing import ArrayLike

from bayes_mrmc.arrays import namespace
from bayes_mrmc.errors import InputError, require_positive
from bayes_mrmc.simulation.checks import numbers
from bayes_mrmc.simulation.design import Design
from bayes_mrmc.simulation.scores import Scores

_HALVINGS = 26


class Haimerl(NamedTuple):
    """Scores in [0, 1] with FPR(s) = (1 - s) exp(-s^2 / sigma) and FNR(s) = FPR(1 - s).

    The model is of one algorithm, so every reading is drawn independently of the others.
    """

    sigma: Float[Array, " modality"]

    @property
    def modalities(self) -> int:
        return self.sigma.shape[-1]

    @property
    def tied(self) -> bool:
        return False

    def error_rates(self, threshold: ArrayLike) -> Float[np.ndarray, "2 modality *threshold"]:
        """The exact false positive and false negative rates."""
        inside = np.clip(np.asarray(threshold, float), 0, 1)
        sigma = np.asarray(self.sigma).reshape(-1, *[1] * inside.ndim)
        return np.array([_survival(inside, sigma), _survival(1 - inside, sigma)])

    def risk(
        self, threshold: ArrayLike, cost_ratio: float
    ) -> Float[np.ndarray, "modality *threshold"]:
        """The exact individual risk, FPR + cost_ratio x FNR."""
        require_positive("The cost ratio", cost_ratio)
        false_positive, false_negative = self.error_rates(threshold)
        return false_positive + cost_ratio * false_negative

    def best_threshold(self, cost_ratio: float) -> Float[np.ndarray, " modality"]:
        """Search to five decimals, since the risk can have several minima, at the ends too."""
        grid = np.linspace(0, 1, 100_001)
        return grid[self.risk(grid, cost_ratio).argmin(axis=-1)]

    def auc(self) -> Float[Array, " modality"]:
        score = jnp.linspace(0, 1, 4001)
        false_positive = _survival(score, jnp.asarray(self.sigma)[:, None])
        return -jnp.trapezoid(1 - false_positive[:, ::-1], false_positive)

    def positive_rate(self, threshold: ArrayLike) -> Float[Array, "modality truth"]:
        sigma, inside = jnp.asarray(self.sigma)[:, None], jnp.clip(jnp.asarray(threshold), 0, 1)
        return jnp.hstack([_survival(inside, sigma), 1 - _survival(1 - inside, sigma)])

    def draw(self, key: PRNGKeyArray, design: Design) -> Scores:
        sigma = jnp.asarray(self.sigma, jnp.float32)[:, None, None]
        rate = jax.random.uniform(key, (design.reads.size,), jnp.float32)
        rate = rate.reshape(design.reads.shape)

        def halve(turn: Array, score: Array) -> Array:
            step = jnp.ldexp(jnp.float32(0.25), -turn)
            return score + jnp.where(_survival(score, sigma) > rate, step, -step)

        score = jax.lax.fori_loop(0, _HALVINGS, halve, jnp.full_like(rate, 0.5))
        return Scores(score[..., : design.negatives], 1 - score[..., design.negatives :])


def _survival(score: Any, sigma: Any) -> Any:
    return (1 - score) * namespace(sigma).exp(-(score**2) / sigma)


def make_haimerl(sigma: ArrayLike) -> Haimerl:
    """One sigma for each modality; the paper's run from 0.2 to 0.4, and smaller is better."""
    sigmas = np.atleast_1d(numbers("sigma", sigma, None))
    if sigmas.ndim != 1 or not sigmas.size or (sigmas <= 0).any():
        raise InputError(f"sigma must be a positive number, or a list of them; got {sigma!r}.")
    return Haimerl(sigmas)
