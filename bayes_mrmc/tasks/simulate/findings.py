"""How each method did, on each quantity."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import jax
import numpy as np

from bayes_mrmc.decisions.trial import ALL_METHODS, Trial
from bayes_mrmc.estimators.dense import Frame
from bayes_mrmc.estimators.obuchowski_rockette import compared_cells
from bayes_mrmc.runtime import computing
from bayes_mrmc.simulation import (
    Design,
    MonteCarlo,
    RoeMetz,
    Run,
    design_weights,
    exact_components,
    of_difference,
)
from bayes_mrmc.simulation.population import Population
from bayes_mrmc.study.contrasts import Target
from bayes_mrmc.tasks.simulate.setup import Setup

_ABSENT = MonteCarlo(np.nan, np.nan)


@dataclass(frozen=True)
class Performance:
    """Of one method. Every rate is a share of all the studies."""

    mean: MonteCarlo
    bias: MonteCarlo
    variance: MonteCarlo
    """Of the estimate, over studies."""
    exact_variance: float | None
    """The same in closed form, where there is one."""
    mean_estimated_variance: MonteCarlo
    """Negative estimates included."""
    miss_rate: MonteCarlo
    """The interval misses the truth, or there is none."""
    rejection_rate: MonteCarlo
    """The interval excludes zero, or for one modality chance. NaN where there is no such value."""
    success_rate: MonteCarlo
    """The interval lies above that value, or above minus the margin."""
    equivalence_rate: MonteCarlo
    """The interval lies within the margin either way. NaN without a margin."""
    negative_variance_rate: MonteCarlo
    no_interval_rate: MonteCarlo
    """The variance estimate is negative or zero."""
    unconverged_rate: MonteCarlo
    """The sampler failed its gate. NaN for a method that does not sample."""
    mean_ess: MonteCarlo


@dataclass(frozen=True)
class Quantity:
    """Test minus reference, or without a reference one modality."""

    test: str
    reference: str | None
    truth: float
    truth_error: float
    """Zero, unless the endpoint has no formula and its true value was itself simulated."""
    methods: Mapping[str, Performance]
    """Those that apply, the U-statistic first."""

    @property
    def label(self) -> str:
        return self.test if self.reference is None else f"{self.test} - {self.reference}"


def true_values(population: Population, targets: Sequence[Target]) -> MonteCarlo:
    identity = np.eye(population.value.size)
    weights = np.array([identity[a] - (0 if b is None else identity[b]) for a, b in targets])
    variance = np.einsum("ta,ab,tb->t", weights, population.covariance, weights)
    return MonteCarlo(weights @ population.value, np.sqrt(np.maximum(variance, 0)))


def quantities(setup: Setup, trial: Trial, truths: MonteCarlo, run: Run) -> tuple[Quantity, ...]:
    labels, components, found = setup.labels, None, []
    if isinstance(setup.simulator, RoeMetz) and setup.endpoint.is_auc:
        with computing("cpu"):
            components = np.asarray(jax.jit(exact_components)(setup.simulator))
    for index, (a, b) in enumerate(trial.targets):
        truth = MonteCarlo(*(float(each[index]) for each in truths))
        methods = {
            method: _performance(
                jax.tree.map(lambda tally, at=index: tally[at], run.tally[method]),
                truth,
                _exact_variance(components, trial, method, a, b),
                has_null=b is not None or setup.endpoint.chance is not None,
                has_margin=b is not None and setup.margin is not None,
            )
            for method in ALL_METHODS
            if method in run.tally
        }
        found.append(Quantity(labels[a], None if b is None else labels[b], *truth, methods))
    return tuple(found)


def _exact_variance(
    components: np.ndarray | None, trial: Trial, method: str, a: int, b: int | None
) -> float | None:
    """Only the classical estimates have one."""
    if components is None or method in ("posterior", "latent"):
        return None
    design = trial.design
    if method == "obuchowski_rockette" and b is not None:
        frame = Frame(design, trial.endpoint.strata)
        used = frame.used.copy()
        used[frame.used] = compared_cells(frame.cells, (a, b))
        used[np.setdiff1d(range(design.modalities), [a, b])] = True
        design = Design(design.reads & used[..., None], design.truth)
    covariance = (components * design_weights(design, pooled=method == "ustat")).sum(axis=-1)
    return float(covariance[a, a] if b is None else of_difference(covariance, a, b))


def _performance(
    tallies: Any, truth: MonteCarlo, exact: float | None, has_null: bool, has_margin: bool
) -> Performance:
    """`tallies` is a `Verdict` of them."""
    mean, sampled = tallies.estimate.mean, tallies.unconverged is not None
    return Performance(
        mean=mean,
        bias=MonteCarlo(mean.value - truth.value, np.hypot(mean.error, truth.error)),
        variance=tallies.estimate.variance,
        exact_variance=exact,
        mean_estimated_variance=tallies.variance.mean,
        miss_rate=tallies.misses.mean,
        rejection_rate=tallies.rejects.mean if has_null else _ABSENT,
        success_rate=tallies.succeeds.mean if has_null else _ABSENT,
        equivalence_rate=tallies.equivalent.mean if has_margin else _ABSENT,
        negative_variance_rate=tallies.negative_variance.mean,
        no_interval_rate=tallies.no_interval.mean,
        unconverged_rate=tallies.unconverged.mean if sampled else _ABSENT,
        mean_ess=tallies.ess.mean if sampled else _ABSENT,
    )
