"""Simulate whole studies of a design, to calibrate the power formula, confirm it or replace it."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import jax
import numpy as np
from scipy import optimize

from bayes_mrmc.decisions import trial
from bayes_mrmc.decisions.sizing.configured import with_own_algorithms
from bayes_mrmc.decisions.sizing.matching import SIMULATORS, matched, stand_in
from bayes_mrmc.decisions.sizing.power import RULES, Calibration, SizingProblem, make_problem
from bayes_mrmc.decisions.sizing.resampling import resampled_size, resampled_studies
from bayes_mrmc.decisions.sizing.search import Request, choose
from bayes_mrmc.decisions.sizing.sizes import SOURCES, Sampling, Sizes
from bayes_mrmc.decisions.sizing.variability import Series
from bayes_mrmc.estimators.endpoints import Auc, Endpoint
from bayes_mrmc.estimators.proportions import Sensitivity
from bayes_mrmc.runtime import progress_bar
from bayes_mrmc.simulation import Design, Execution, RoeMetz, Simulator, make_design, run_studies
from bayes_mrmc.simulation.standalone import design_with_algorithms

_ROUNDS, _RESAMPLED_ROUNDS = 4, 2
_SIMILAR = 0.04
"""A design whose variance is within this share of a calibrated one's is not simulated."""
_FACTORS = 0.25, 4.0
_FEWEST, _FEWEST_RESAMPLED, _MOST = 1500, 4096, 20_000
_AT_BOUNDARY = 10_000
_WORK, _RESAMPLING_WORK = 3e8, 2e6
"""What one round may cost, in simulated readings or in numbers drawn from a pilot."""
_PAIRS_PER_READING, _READINGS_PER_CALL, _CURVE_OVER_AUC = 100, 5000, 1.4
"""The relative costs of an AUC's comparisons, a call of a user's function, and a curve endpoint."""


@dataclass(frozen=True)
class Confirmation:
    studies: int
    simulated: float
    """The share of studies that made the claim."""
    error: float
    """Its Monte Carlo standard error."""
    computed: float
    """The assurance that it is to be compared with."""
    matched: float
    """The assurance at the simulators' own components, which cannot always be the draws'."""
    simulators: str
    stand_in: bool
    """Whether another endpoint, of independent cases, was simulated in this one's place."""


class _Batch(NamedTuple):
    """The studies that are to be simulated."""

    count: int
    seed: int
    progress: bool
    keep: bool = False


type _Outcome = tuple[float, tuple[Series, Series] | None]
"""The share of studies that made the claim and, if kept, each one's estimate and its variance."""


def confirm(
    problem: SizingProblem, sizes: Sizes, studies: int = 10_000, progress: bool = True
) -> Confirmation:
    """Each study has new readers and cases, and its own draw of the components and the effect."""
    variability, batch = problem.variability, _Batch(studies, problem.seed, progress)
    computed = of_simulators = float(problem.assurance(sizes))
    is_stand_in = False
    if _has_own_studies(problem, sizes):
        words, (share, _) = variability.population, _own_studies(problem, sizes, batch)
    else:
        words, endpoint = "Roe-Metz simulators matched to the draws", variability.endpoint
        can_match = endpoint.is_auc or endpoint.counts_calls
        if is_stand_in := bool(variability.sampling.cluster_size) or not can_match:
            problem, sizes = stand_in(problem, sizes)
            words = (
                f"stand-ins: {words}, with the {problem.variability.endpoint.name} of "
                "independent cases rescaled to this endpoint's variance components"
            )
        models, of_simulators = matched(problem, sizes)
        sampling = problem.variability.sampling
        algorithms = np.flatnonzero(sampling.standalone[::-1]).tolist()
        design = design_with_algorithms(_design(sizes, sampling, sampling.pooled), algorithms)
        measured_by = Sensitivity(0.0) if sampling.pooled else Auc()
        share, _ = _on_engine(problem, design, models, measured_by, batch)
    error = _error(share, studies)
    return Confirmation(studies, share, error, computed, of_simulators, words, is_stand_in)


def type_one_error(problem: SizingProblem, sizes: Sizes, progress: bool) -> tuple[float, float]:
    """The chance of success at the claim's boundary, and its Monte Carlo error if it is simulated.

    The formula serves Roe-Metz scores. It lacks the posterior's term for readers' unequal trust in
    an aid, so other configurations simulate their own studies where that is affordable.
    """
    source, studies = problem.variability, 0
    if (own := source.configured) and not isinstance(own.simulator, RoeMetz):
        studies = 0 if problem.procedure.fixed else min(_affordable(problem, sizes), _AT_BOUNDARY)

    def at(boundary: float) -> tuple[float, float]:
        null = make_problem(source, problem.procedure, problem.rule, boundary, seed=problem.seed)
        if own is not None and studies >= _FEWEST:
            # An aid that only lifts scores cannot lose sensitivity, so a shift takes it there.
            for shift in False, True:
                if (effects := own.effects(shift=shift)).reaches(boundary):
                    moved = replace(source, configured=own._replace(simulator=effects.at(boundary)))
                    null = replace(null, variability=moved, device=problem.device)
                    share, _ = _own_studies(null, sizes, _calibrating(problem, studies, progress))
                    return share, _error(share, studies)
        return float(null.assurance(sizes)), 0.0

    return max(map(at, problem.claim.boundaries))


def calibrated(problem: SizingProblem, request: Request, progress: bool) -> SizingProblem:
    """Tie the formula to the source's own studies, if it has any, at the design that it chooses.

    Variance components do not say how an estimate goes with its own estimated variance, nor on how
    few cases the modalities differ. Both matter in aided reading and in small studies.
    """
    if not _has_own_studies(problem, request.base) or problem.procedure.fixed is not None:
        return problem
    for _ in range(_ROUNDS if problem.variability.configured else _RESAMPLED_ROUNDS):
        sizes = choose(problem, request)[0].sizes
        studies, variance = min(_affordable(problem, sizes), _MOST), problem.typical_variance(sizes)
        gaps = (abs(each.variance - variance) for each in problem.calibrations)
        if studies < _FEWEST or any(gap <= _SIMILAR * variance for gap in gaps):
            break
        problem = _calibrated_at(problem, sizes, _calibrating(problem, studies, progress))
    return problem


def _calibrating(problem: SizingProblem, studies: int, progress: bool) -> _Batch:
    """Its random numbers are not those of a confirmation or of `operating`, which thus check it."""
    return _Batch(studies, (problem.seed + 2**31) % 2**32, progress, keep=True)


def _calibrated_at(problem: SizingProblem, sizes: Sizes, batch: _Batch) -> SizingProblem:
    simulated, kept = _own_studies(problem, sizes, batch)
    assert kept is not None
    covariance, slope = np.cov(*kept), np.nan
    if problem.effect_source == "fixed" and covariance[0, 1]:
        slope = float(problem.sides[0] * covariance[0, 1] / covariance[0, 0] / kept[1].mean() / 2)

    def with_factor(factor: float) -> SizingProblem:
        new = Calibration(float(problem.typical_variance(sizes)), factor, slope)
        return replace(problem, calibrations=(*problem.calibrations, new))

    def excess(factor: float) -> float:
        return float(with_factor(factor).assurance(sizes)) - simulated

    # A power near 0 or 1 says little about the factor, so only a clear gap moves it.
    is_clear = abs(excess(1.0)) > _error(simulated, batch.count) + 1 / batch.count
    if not is_clear or np.prod([excess(each) for each in _FACTORS]) >= 0:
        return with_factor(1.0)
    return with_factor(optimize.brentq(excess, *_FACTORS, xtol=1e-4))


def _affordable(problem: SizingProblem, sizes: Sizes) -> int:
    if problem.variability.configured is None:
        # Resampling costs the same for any number of cases, and simulated calls do not.
        fewest = 0 if problem.variability.changes_calls else _FEWEST_RESAMPLED
        return max(int(_RESAMPLING_WORK / resampled_size(problem, sizes)), fewest)
    endpoint, cost = problem.procedure.endpoint, sizes.cases
    if not endpoint.has_dense_form:
        # The influence values of a user's function take a call for each case.
        cost += _READINGS_PER_CALL * sizes.cases
    elif not endpoint.counts_calls:
        cost += sizes.negatives * sizes.positives / _PAIRS_PER_READING
        cost *= 1 if endpoint.is_auc else _CURVE_OVER_AUC
    return int(_WORK / (2 * sizes.readers * cost))


def _has_own_studies(problem: SizingProblem, sizes: Sizes) -> bool:
    """A configuration has them, and so has an aid where all is paired."""
    source = problem.variability
    is_aid = source.changes_calls or source.changes is not None
    return (is_aid and not sizes.unpaired) or source.configured is not None


def _own_studies(problem: SizingProblem, sizes: Sizes, batch: _Batch) -> _Outcome:
    """Resample a pilot, or simulate a configuration at the effect or at quantiles of its prior."""
    if (configured := problem.variability.configured) is None:
        successes, done, kept = 0, 0, []
        with progress_bar("Simulating the aid", batch.progress) as advance:
            for made, *estimates in resampled_studies(problem, sizes, batch.count, batch.seed):
                successes, done = successes + int(made.sum()), done + made.size
                kept += [estimates] if batch.keep else []
                advance(done, batch.count)
        return successes / done, tuple(np.hstack(kept)) if kept else None
    models = [configured.simulator]
    if problem.effect_source == "prior":
        effects = np.quantile(problem.effect_draws, (np.arange(SIMULATORS) + 0.5) / SIMULATORS)
        models = list(map(configured.effects().near, effects))
    two = _design(sizes, problem.variability.sampling, one_class=False)
    # Any further modality is read as the reference is, and is not analysed.
    is_test = np.arange(configured.simulator.modalities) == configured.pair[0]
    design = Design(two.reads[is_test.astype(int)], two.truth, two.cluster)
    design = with_own_algorithms(design, configured.simulator)
    stacked = jax.tree.map(lambda *leaves: np.stack(leaves), *models)
    return _on_engine(problem, design, stacked, configured.measure(design), batch)


def _on_engine(
    problem: SizingProblem, design: Design, models: Simulator, measured_by: Endpoint, batch: _Batch
) -> _Outcome:
    """The studies take the rows of `models` in turn, and are analysed as planned."""
    methods = tuple(dict.fromkeys([RULES["classical"], RULES[problem.rule]]))
    study = trial.Trial(design, problem.procedure, methods, measured_by=measured_by)
    # Only success is counted, which does not depend on the truth that a trial is told.
    rows = trial.Scenario(models, truth=np.zeros((len(jax.tree.leaves(models)[0]), 1)))
    # These runs are too short to repay compiling and checking a GPU's fused kernel.
    execution = Execution(device=problem.device, progress=batch.progress, fused=False)
    run = run_studies(
        study, rows, batch.count, seed=batch.seed, keep=batch.keep, cycle=True, execution=execution
    )
    verdicts = run.tally[methods[-1]]
    made = verdicts.equivalent if problem.claim.equivalence else verdicts.succeeds
    kept = run.per_study and run.per_study[methods[0]]
    return float(made[0].mean.value), kept and (
        problem.claim.sign * kept.estimate[:, 0],
        kept.variance[:, 0],
    )


def _design(sizes: Sizes, sampling: Sampling, one_class: bool) -> Design:
    """Modality 1 is the test. One stratum is simulated as positives, beside token negatives."""
    paired = {f"paired_{name}": name not in sizes.unpaired for name in SOURCES}
    negatives, positives = (max(n, 2 * sizes.groups) for n in (sizes.negatives, sizes.positives))
    if one_class:
        negatives, positives = sizes.groups, sum(getattr(sizes, name) for name in sampling.counted)
        paired["paired_positives"] = paired[f"paired_{sampling.counted[0]}"]
        paired["paired_negatives"] = True
    patients = sampling.clusters(sizes)
    return make_design(
        sizes.readers, negatives, positives, sizes.groups, patients=patients, **paired
    )


def _error(share: float, studies: int) -> float:
    return (share * (1 - share) / (studies - 1)) ** 0.5
