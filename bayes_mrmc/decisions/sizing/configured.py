"""Variance components from a simulator's configuration, or from the latent model's draws."""

from dataclasses import replace

import jax
import numpy as np
from jaxtyping import Float

from bayes_mrmc.decisions.sizing import pilot
from bayes_mrmc.decisions.sizing.sizes import Sampling
from bayes_mrmc.decisions.sizing.strata import case_strata
from bayes_mrmc.decisions.sizing.variability import (
    DRAWS,
    Components,
    Shape,
    Variability,
    difference_and_sum,
    plain_sampling,
)
from bayes_mrmc.decisions.statistics import StudyStatistics
from bayes_mrmc.estimators.cells import measure
from bayes_mrmc.estimators.endpoints import Endpoint
from bayes_mrmc.models.latent import LatentFit
from bayes_mrmc.models.summary.evidence import Evidence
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
from bayes_mrmc.study.contrasts import Pair

_PILOTS, _READERS, _CASES = 40, 30, 250
"""What is simulated where no formula gives the components; the cases are per class."""
_CLEAR = 5
"""Monte Carlo errors by which a simulated difference must exceed zero to count as an effect."""


def from_latent(variability: Variability, fit: LatentFit, pair: Pair, seed: int = 0) -> Variability:
    """A pilot's variability with the latent posterior's draws, which are of the smooth AUC."""
    difference = fit.auc_components(*pair)
    total = 2 * sum(fit.auc_components(modality) for modality in pair) - difference
    chosen = np.resize(np.random.default_rng(seed).permutation(len(total)), len(variability.draws))
    return replace(
        variability,
        description="the pilot's posterior under the latent model",
        draws=np.maximum(np.stack([difference, total], axis=1), 0)[chosen],
        effect_draws=fit.difference(*pair)[chosen],
    )


def from_simulator(
    model: Simulator,
    endpoint: Endpoint,
    pair: Pair = (1, 0),
    like: Design | None = None,
    truth: Population | None = None,
    draws: int = DRAWS,
    seed: int = 0,
    device: str | None = None,
) -> Variability:
    """Exact for the AUC under Roe-Metz.

    For any other simulator or endpoint, the components are the mean estimates of simulated pilots,
    and the simulator has an effect of its own only if its `truth` is given. The mix of classes and
    the size of clusters are those of `like`.
    """
    like = like or make_design(2, 2, 2)
    exact = isinstance(model, RoeMetz) and endpoint.is_auc and like.cluster is None
    shape = None
    with computing(device):
        if exact:
            assert isinstance(model, RoeMetz)
            matrix = np.asarray(jax.jit(exact_components)(model))[np.ix_(pair, pair)]
            point, sampling = (
                difference_and_sum(matrix),
                plain_sampling(endpoint, like.truth.mean()),
            )
            truth = Population(np.asarray(model.auc()), np.zeros((model.modalities,) * 2))
        else:
            point, sampling, levels, shape = _from_pilots(model, endpoint, pair, like, seed)
    own = None
    if truth is not None:
        levels = truth.value[list(pair)]
        variance = difference_and_sum(truth.covariance[np.ix_(pair, pair)])[0]
        if (levels[0] - levels[1]) ** 2 > _CLEAR**2 * variance + 1e-18:
            own = float(levels[0] - levels[1])
    point = np.maximum(point, 0)
    known = "exact" if exact else f"from {_PILOTS} simulated studies of {_READERS} readers"
    return Variability(
        description=f"the configuration's ({known}), taken as known",
        endpoint=endpoint,
        draws=np.broadcast_to(point, (draws, 2, 7)),
        point=point,
        sampling=sampling,
        reference_level=float(levels[1]),
        uncertain=False,
        unbiased=point if exact else None,
        effect=own,
        shape=shape,
    )


def with_own_algorithms(design: Design, model: Simulator) -> Design:
    if not isinstance(model, WithAlgorithms):
        return design
    return design_with_algorithms(design, np.flatnonzero(model.alone).tolist())


def _from_pilots(
    model: Simulator, endpoint: Endpoint, pair: Pair, like: Design, seed: int
) -> tuple[Components, Sampling, Float[np.ndarray, "2"], Shape | None]:
    """The mean components, how the studies were sampled, each modality's mean, and the shape."""
    counts = np.maximum(
        2 * _CASES * np.array([like.negatives, like.positives]) / like.truth.size, 20
    )
    negatives, positives = np.rint(counts).astype(int).tolist()
    patients = None
    if like.cluster is not None:
        patients = round(counts.sum() * (int(like.cluster.max()) + 1) / like.truth.size)
    design = make_design(
        _READERS, negatives, positives, modalities=model.modalities, patients=patients
    )
    design = with_own_algorithms(design, model)
    estimates, means, found = [], [], []
    for index in range(_PILOTS):
        study = read_study(simulate_table(model, design, seed, index), missing_code="none")
        measured = measure(study, endpoint)
        strata = case_strata(measured, pair)
        estimates.append(pilot.estimate_components(measured, pair, strata, plug_in=False))
        means.append(pilot.modality_means(measured, pair))
        found.append(StudyStatistics(measured).about(pair)[1][:6])
    evidence = Evidence(*(np.mean(each, axis=0) for each in zip(*found, strict=True)))
    shape = Shape.of(evidence, np.array([each.units for each in strata]))
    sampling = pilot.sampling_of(study, measured, pair)
    return np.mean(estimates, axis=0), sampling, np.mean(means, axis=0), shape
