"""What the differences of a simulated population really are."""

from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, PRNGKeyArray

from bayes_mrmc.quantitative.classical import multiplier
from bayes_mrmc.quantitative.trial import COMPARISONS
from bayes_mrmc.simulation.engine import Execution, run_studies
from bayes_mrmc.simulation.quantitative.hierarchical import Hierarchical
from bayes_mrmc.simulation.quantitative.plan import Measurer, Plan

_AT_ONCE, _BATCHES = 512, 2048
PAIRS = _AT_ONCE * _BATCHES
_SEED = 2**32 - 1


class Truth(NamedTuple):
    """The true distribution of each difference, in the order of `COMPARISONS`."""

    mean: Float[np.ndarray, " comparison"]
    variance: Float[np.ndarray, " comparison"]
    exact: bool
    """Otherwise the mean and variance come from `PAIRS` independent pairs, as the range does."""
    central_range: Float[np.ndarray, "comparison 2"]
    """The 2.5% and 97.5% points, which the posterior's limits estimate."""

    @property
    def quantities(self) -> Float[np.ndarray, "comparison 3"]:
        """The mean and the central range, which the posterior's intervals are judged by."""
        return np.column_stack([self.mean, self.central_range])

    @property
    def limits(self) -> Float[np.ndarray, "comparison 2"]:
        """The mean plus and minus 1.96 SD, which the classical limits estimate."""
        return self.mean[:, None] + multiplier(0.95) * np.outer(np.sqrt(self.variance), [-1, 1])


def true_differences(model: Measurer, device: str | None = None) -> Truth:
    gaps = np.diff(population_pairs(model, device), axis=-1)[..., 0]
    between = np.array([each.test != each.reference for each in COMPARISONS])
    exact = isinstance(model, Hierarchical)
    mean, variance = between * gaps[:, 0].mean(), gaps.var(axis=0)
    if isinstance(model, Hierarchical):
        mean, variance = model.exact_differences()
    return Truth(mean, variance, exact, np.quantile(gaps, [0.025, 0.975], axis=0).T)


def population_pairs(
    model: Measurer, device: str | None = None
) -> Float[np.ndarray, "pair comparison 2"]:
    """Reference and test scores, each pair with readers, a case and a cluster of its own."""
    execution = Execution(device=device, progress=False)
    run = run_studies(_pairs, model, _BATCHES, seed=_SEED, keep=True, execution=execution)
    return np.asarray(run.per_study, float).reshape(PAIRS, len(COMPARISONS), 2)


def _pairs(key: PRNGKeyArray, model: Measurer) -> Float[Array, "pair comparison 2"]:
    plan = Plan(readers=2 * _AT_ONCE, cases=_AT_ONCE, groups=_AT_ONCE, replicates=2)
    (a, b), (a_again, b_again) = model.draw(key, plan)[..., 0]
    pairs = [
        (a[:, 0], b[:, 0]),
        (a[:, 0], a[:, 1]),
        (b[:, 0], b[:, 1]),
        (a[:, 0], b[:, 1]),
        (a[:, 0], a_again[:, 0]),
        (b[:, 0], b_again[:, 0]),
    ]
    return jnp.array(pairs).transpose(2, 0, 1)
