"""Variance components from a simulator's configuration."""

from dataclasses import replace

import jax
import numpy as np

from bayes_mrmc.decisions.sizing import pilot
from bayes_mrmc.decisions.sizing.goal import as_pair
from bayes_mrmc.decisions.sizing.strata import case_strata
from bayes_mrmc.decisions.sizing.variability import (
    DRAWS,
    Variability,
    difference_and_sum,
    plain_sampling,
)
from bayes_mrmc.decisions.statistics import StudyStatistics
from bayes_mrmc.estimators.cells import measure
from bayes_mrmc.estimators.endpoints import Endpoint
from bayes_mrmc.runtime import computing
from bayes_mrmc.simulation import (
    Design,
    RoeMetz,
    Simulator,
    exact_components,
    make_design,
    simulate_table,
)
from bayes_mrmc.simulation.population import Population
from bayes_mrmc.simulation.standalone import WithAlgorithms, design_with_algorithms
from bayes_mrmc.study import read_study
from bayes_mrmc.study.contrasts import Target

_PILOTS, _READERS, _CASES = 40, 30, 250
"""What is simulated where no formula gives the components; the cases are per class."""
_CLEAR = 5
"""Monte Carlo errors by which a simulated difference must exceed zero to count as an effect."""


def from_simulator(
    model: Simulator,
    endpoint: Endpoint,
    target: Target = (1, 0),
    like: Design | None = None,
    truth: Population | None = None,
    draws: int = DRAWS,
    seed: int = 0,
    device: str | None = None,
    goal: float | None = None,
) -> Variability:
    """The components are exact for the AUC under Roe-Metz, and otherwise simulated.

    Simulated ones come with an effect only if the simulator's `truth` is given. The mix of classes
    and the size of clusters are those of `like`.
    """
    like = like or make_design(2, 2, 2)
    # A goal comes after the modalities, and has no variance.
    pair = target[0], model.modalities if target[1] is None else target[1]
    with computing(device):
        if isinstance(model, RoeMetz) and endpoint.is_auc and like.cluster is None:
            matrix = np.pad(jax.jit(exact_components)(model), [(0, 1), (0, 1), (0, 0)])[
                np.ix_(pair, pair)
            ]
            truth = Population(np.asarray(model.auc()), np.zeros((model.modalities,) * 2))
            point = np.maximum(difference_and_sum(matrix), 0)
            sampling = plain_sampling(endpoint, like.truth.mean())
            sampling = replace(sampling, standalone=(False, goal is not None))
            found = Variability("exact", endpoint, point[None], point, sampling, 0, unbiased=point)
        else:
            found = _from_pilots(model, endpoint, target, like, seed, goal)
    if truth is not None:
        test, reference = np.append(truth.value, goal or 0.0)[list(pair)].tolist()
        variance = difference_and_sum(np.pad(truth.covariance, (0, 1))[np.ix_(pair, pair)])[0]
        is_clear = (test - reference) ** 2 > _CLEAR**2 * variance + 1e-18
        effect = test - reference if is_clear else None
        found = replace(found, reference_level=reference, effect=effect)
    words = f"the configuration's ({found.description}), taken as known"
    return replace(found, description=words, draws=found.draws.repeat(draws, 0), uncertain=False)


def with_own_algorithms(design: Design, model: Simulator) -> Design:
    if not isinstance(model, WithAlgorithms):
        return design
    return design_with_algorithms(design, np.flatnonzero(model.alone).tolist())


def _from_pilots(
    model: Simulator,
    endpoint: Endpoint,
    target: Target,
    like: Design,
    seed: int,
    goal: float | None,
) -> Variability:
    """Average the estimates of many simulated pilots, and the shape of their influence values."""
    classes = np.array([like.negatives, like.positives])
    counts = np.maximum(2 * _CASES * classes / like.truth.size, 20)
    negatives, positives = np.rint(counts).astype(int).tolist()
    patients = None
    if like.cluster is not None:
        patients = round(counts.sum() * (int(like.cluster.max()) + 1) / like.truth.size)
    design = make_design(
        _READERS, negatives, positives, modalities=model.modalities, patients=patients
    )
    design = with_own_algorithms(design, model)
    estimates, means, moments = [], [], []
    for index in range(_PILOTS):
        study = read_study(simulate_table(model, design, seed, index), missing_code="none")
        measured, pair = as_pair(measure(study, endpoint), target, goal)
        strata = case_strata(measured, pair)
        estimates.append(pilot.estimate_components(measured, pair, strata, plug_in=False))
        means.append(pilot.modality_means(measured, pair))
        evidence = StudyStatistics(measured).about(pair)[1]
        moments.append([evidence.variance, evidence.third, evidence.fourth])
    point, level = np.maximum(np.mean(estimates, axis=0), 0), float(np.mean(means, axis=0)[1])
    sampling = pilot.sampling_of(study, measured, pair)
    words = f"from {_PILOTS} simulated studies of {_READERS} readers"
    found = Variability(words, endpoint, point[None], point, sampling, level)
    second, third, fourth = np.mean(moments, axis=0)
    if not fourth.any():  # No case tells the modalities apart.
        return found
    kurtosis = fourth.sum() / (second**2 / [each.units for each in strata]).sum()
    return replace(found, sd_slope=third.sum() / (second**2).sum() / 2, kurtosis=kurtosis)
