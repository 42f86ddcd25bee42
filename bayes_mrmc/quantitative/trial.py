"""The classical limits of a simulated study, in closed form, and the truth that they estimate."""

from dataclasses import dataclass
from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, PRNGKeyArray
from scipy.special import ndtri

from bayes_mrmc.errors import InputError
from bayes_mrmc.quantitative.classical import DEVIATES
from bayes_mrmc.quantitative.pairs import FEWEST_CASES, Comparison, PairKind
from bayes_mrmc.simulation import Execution, run_studies
from bayes_mrmc.simulation.quantitative import Hierarchical, Measurer, Plan

COMPARISONS = (
    Comparison(PairKind.WITHIN_READER, 1, 0),
    Comparison(PairKind.BETWEEN_READERS, 0, 0),
    Comparison(PairKind.BETWEEN_READERS, 1, 1),
    Comparison(PairKind.BETWEEN_BOTH, 1, 0),
    Comparison(PairKind.REPEATED, 0, 0),
    Comparison(PairKind.REPEATED, 1, 1),
)
_HAS_MEAN = np.array([each.between_modalities for each in COMPARISONS])
PAIRS, _PAIRS_AT_ONCE = 2**20, 512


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
        (model, truth), (replicates, _, groups, readers, cases) = parameters, self.plan.shape
        a, b = jnp.unstack(model.draw(key, self.plan), axis=1)
        first, second, gap = _components(a), _components(b), _components(b - a)
        both = first.reader_in_group + first.error + second.reader_in_group + second.error
        between = [2 * (each.reader_in_group + each.error) for each in (first, second)]
        variances = [gap.total(), *between, both + gap.case]
        if replicates > 1:
            variances += [_components(jnp.diff(each, axis=0)).total() for each in (a, b)]
            gap = _components((b - a).mean(axis=0, keepdims=True))
        variance = jnp.stack(variances)
        of_mean = (gap.reader / readers + gap.case / cases + gap.error / (readers * cases)) / groups
        limits = gap.mean * _HAS_MEAN[: len(variance), None] + jnp.outer(variance**0.5, DEVIATES)
        half_width = ndtri((1 + self.level) / 2) * jnp.sqrt(of_mean)
        missed, rejected = ~(abs(gap.mean - truth) < half_width), abs(gap.mean) > half_width
        return ClassicalEstimates(gap.mean, of_mean, variance, limits, missed, rejected)


class _Components(NamedTuple):
    """The mean score and the variance components, each averaged over the replicates."""

    mean: Array
    reader: Array
    """As in iMRMC, the squares between groups count as the readers'."""
    reader_in_group: Array
    case: Array
    error: Array

    def total(self) -> Array:
        return self.reader + self.case + self.error


def _components(scores: Float[Array, "replicate group reader case"]) -> _Components:
    replicates, groups, readers, cases = scores.shape

    def squares(deviations: Array) -> Array:
        return jnp.sum(deviations**2).astype(float) / replicates

    by_case = scores.mean(axis=2, keepdims=True)
    by_reader, by_group = (x.mean(axis=3, keepdims=True) for x in (scores - by_case, by_case))
    mean, df = by_group.mean(axis=1, keepdims=True), groups * readers - 1
    error = squares(scores - by_case - by_reader) / (groups * (readers - 1) * (cases - 1))
    case = squares(by_case - by_group) / (groups * (cases - 1)) - error / readers
    between_groups = readers * (squares(by_group - mean) - (groups - 1) * case / cases)
    reader = (squares(by_reader) + between_groups) / df - error / cases
    reader_in_group = squares(by_reader) / (groups * (readers - 1)) - error / cases
    return _Components(mean.astype(float).mean(), reader, reader_in_group, case, error)


class Truth(NamedTuple):
    """The true distribution of each difference, in the order of `COMPARISONS`."""

    variance: Float[np.ndarray, " comparison"]
    limits: Float[np.ndarray, "comparison 2"]
    """The mean plus and minus 1.96 SD, which the classical limits estimate."""
    quantities: Float[np.ndarray, "comparison 3"]
    """The mean and the 2.5% and 97.5% points, by which the posterior's intervals are judged."""
    exact: bool
    """Otherwise the mean and variance come from `PAIRS` independent pairs, as the points do."""


def true_differences(model: Measurer, device: str | None = None) -> Truth:
    gaps = np.diff(population_pairs(model, device), axis=-1)[..., 0]
    exact = isinstance(model, Hierarchical)
    mean, variance = model.exact_differences() if exact else (gaps[:, 0].mean(), gaps.var(axis=0))
    means, points = mean * _HAS_MEAN[:, None], np.quantile(gaps, [0.025, 0.975], axis=0).T
    return Truth(variance, means + np.outer(variance**0.5, DEVIATES), np.c_[means, points], exact)


def population_pairs(model: Measurer, device: str | None = None) -> Float[np.ndarray, "pair 6 2"]:
    """Reference and test scores, each pair with readers, a case and a cluster of its own."""
    execution, studies = Execution(device=device, progress=False), PAIRS // _PAIRS_AT_ONCE
    run = run_studies(_pairs, model, studies, seed=2**32 - 1, keep=True, execution=execution)
    return np.asarray(run.per_study, float).reshape(PAIRS, len(COMPARISONS), 2)


def _pairs(key: PRNGKeyArray, model: Measurer) -> Float[Array, "pair comparison 2"]:
    plan = Plan(2 * _PAIRS_AT_ONCE, _PAIRS_AT_ONCE, groups=_PAIRS_AT_ONCE, replicates=2)
    scores, pairs = model.draw(key, plan)[..., 0], []
    for kind, test, reference in COMPARISONS:
        reader = int(kind in (PairKind.BETWEEN_READERS, PairKind.BETWEEN_BOTH))
        replicate = int(kind == PairKind.REPEATED)
        pairs.append((scores[0, reference, :, 0], scores[replicate, test, :, reader]))
    return jnp.array(pairs).transpose(2, 0, 1)
