"""The classical limits of one simulated study: what `classical` gives, in closed form."""

from dataclasses import dataclass
from typing import NamedTuple

import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, PRNGKeyArray

from bayes_mrmc.errors import InputError
from bayes_mrmc.quantitative.classical import multiplier
from bayes_mrmc.quantitative.pairs import (
    BETWEEN_BOTH,
    BETWEEN_READERS,
    FEWEST_CASES,
    REPEATED,
    WITHIN_READER,
    Comparison,
)
from bayes_mrmc.simulation.quantitative.plan import Measurer, Plan, SimulatedScores

COMPARISONS = (
    Comparison(WITHIN_READER, 1, 0),
    Comparison(BETWEEN_READERS, 0, 0),
    Comparison(BETWEEN_READERS, 1, 1),
    Comparison(BETWEEN_BOTH, 1, 0),
    Comparison(REPEATED, 0, 0),
    Comparison(REPEATED, 1, 1),
)


class ClassicalEstimates(NamedTuple):
    mean_difference: Float[Array, ""]
    variance_of_mean_difference: Float[Array, ""]
    """It comes from the same readers' differences."""
    variance_of_one_difference: Float[Array, " comparison"]
    limits: Float[Array, "comparison 2"]
    missed: Bool[Array, ""]
    """The interval of the mean difference misses the truth, or does not exist."""
    rejected: Bool[Array, ""]
    """That interval excludes zero."""


@dataclass(frozen=True)
class AgreementTrial:
    """A study function for the engine. Its parameters are a model and the true mean difference."""

    plan: Plan
    level: float = 0.95

    def __post_init__(self) -> None:
        if self.plan.shape[-1] < FEWEST_CASES:
            raise InputError(f"Limits of agreement need {FEWEST_CASES} cases in each group.")

    @property
    def comparisons(self) -> tuple[Comparison, ...]:
        return COMPARISONS if self.plan.replicates > 1 else COMPARISONS[:4]

    def __call__(self, key: PRNGKeyArray, parameters: tuple[Measurer, Array]) -> ClassicalEstimates:
        model, truth = parameters
        mean, of_mean, variance = analyse(model.draw(key, self.plan))
        between = jnp.array([each.test != each.reference for each in self.comparisons])
        limits = (between * mean)[:, None] + multiplier(0.95) * jnp.outer(
            jnp.sqrt(variance), jnp.array([-1, 1])
        )
        half_width = multiplier(self.level) * jnp.sqrt(of_mean)
        missed, rejected = ~(abs(mean - truth) < half_width), abs(mean) > half_width
        return ClassicalEstimates(mean, of_mean, variance, limits, missed, rejected)


def analyse(
    scores: SimulatedScores,
) -> tuple[Float[Array, ""], Float[Array, ""], Float[Array, " comparison"]]:
    """The mean difference, its variance, and the variance of one difference of each kind."""
    replicates, _, groups, readers, cases = scores.shape
    a, b = scores[:, 0], scores[:, 1]
    first, second, gap = _squares(a), _squares(b), _squares(b - a)
    between = [reader + error for reader, _, error in map(_components, (first, second))]
    both = (first.of_readers() + second.of_readers()) + gap.of_cases()
    variance = [_components(gap).sum(axis=0), 2 * between[0], 2 * between[1], both]
    variance = [each.mean() for each in variance]
    if replicates > 1:
        variance += [_components(_squares(jnp.diff(x, axis=0))).sum(axis=0).mean() for x in (a, b)]
        gap = _squares((b - a).mean(axis=0, keepdims=True))
    reader, case, error = _components(gap)
    of_mean = (reader / readers + case / cases + error / (readers * cases)) / groups
    return gap.mean[0], of_mean[0], jnp.stack(variance)


class _Squares(NamedTuple):
    """Mean squares within groups, and the sum of squares between them."""

    shape: tuple[int, ...]
    mean: Float[Array, " replicate"]
    group: Float[Array, " replicate"]
    reader: Float[Array, " replicate"]
    case: Float[Array, " replicate"]
    error: Float[Array, " replicate"]

    def of_readers(self) -> Float[Array, " replicate"]:
        """Reader and error variance together, from within the groups."""
        return (self.reader - self.error) / self.shape[2] + self.error

    def of_cases(self) -> Float[Array, " replicate"]:
        return (self.case - self.error) / self.shape[1]


def _squares(scores: Float[Array, "replicate group reader case"]) -> _Squares:
    _, groups, readers, cases = scores.shape
    by_case = scores.mean(axis=2)
    left = scores - by_case[:, :, None]
    by_reader = left.mean(axis=3)
    by_group = by_case.mean(axis=2)
    mean = by_group.mean(axis=1)

    def total(deviations: Array) -> Float[Array, " replicate"]:
        return jnp.sum(deviations.reshape(len(scores), -1) ** 2, axis=1).astype(float)

    return _Squares(
        (groups, readers, cases),
        mean.astype(float),
        total(by_group - mean[:, None]) * readers * cases,
        total(by_reader) * cases / (groups * (readers - 1)),
        total(by_case - by_group[..., None]) * readers / (groups * (cases - 1)),
        total(left - by_reader[..., None]) / (groups * (readers - 1) * (cases - 1)),
    )


def _components(squares: _Squares) -> Float[Array, "3 replicate"]:
    """Reader, case and error variance. As in iMRMC, squares between groups count as readers'."""
    groups, readers, cases = squares.shape
    case, df = squares.of_cases(), groups * readers - 1
    among_readers = squares.group + squares.reader * groups * (readers - 1)
    reader = (among_readers - (groups - 1) * readers * case - df * squares.error) / (cases * df)
    return jnp.stack([reader, case, squares.error])
