"""Check a design's assurance by brute force: simulate whole studies and analyse each one."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import jax
import numpy as np

from bayes_mrmc.decisions import trial
from bayes_mrmc.decisions.sizing.configured import with_own_algorithms
from bayes_mrmc.decisions.sizing.matching import match_simulators
from bayes_mrmc.decisions.sizing.power import SizingProblem
from bayes_mrmc.decisions.sizing.rules import RULES
from bayes_mrmc.decisions.sizing.sizes import Sampling, Sizes
from bayes_mrmc.decisions.sizing.variability import IS_READER
from bayes_mrmc.errors import InputError
from bayes_mrmc.estimators.endpoints import Auc, Endpoint
from bayes_mrmc.estimators.proportions import Sensitivity
from bayes_mrmc.runtime import computing
from bayes_mrmc.simulation import Design, Execution, RoeMetz, Simulator, make_design, run_studies
from bayes_mrmc.simulation.engine import Run
from bayes_mrmc.simulation.standalone import design_with_algorithms

_DRAWS = 256
_STAND_IN_LEVEL = 0.7
_STAND_IN_VARIANCE = {False: 0.14, True: 0.21}
"""Of one reading's influence at that level, summed over the strata: of an AUC, of a proportion."""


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
    """That computed from the simulators' own components, which a Roe-Metz model cannot always
    make those of the draws."""
    simulators: str
    stand_in: bool
    """Whether another endpoint, of independent cases, was simulated in this one's place."""


class Studies(NamedTuple):
    """Planned studies as the engine runs them. Study i takes row i of the simulators, in turn."""

    design: Design
    simulators: Simulator
    measured_by: Endpoint

    def run(
        self, scenario: SizingProblem, count: int, seed: int, progress: bool, keep: bool = False
    ) -> Run:
        """Analyse them by the scenario's procedure: classically, and by its own rule."""
        methods = tuple(dict.fromkeys([RULES["classical"], RULES[scenario.rule]]))
        study = trial.Trial(self.design, scenario.procedure, methods, measured_by=self.measured_by)
        # Only success is counted, which does not depend on the truth that a trial is told.
        truth = np.zeros((len(jax.tree.leaves(self.simulators)[0]), 1))
        execution = Execution(device=scenario.device, progress=progress)
        rows = trial.Scenario(self.simulators, truth=truth)
        return run_studies(
            study, rows, count, seed=seed, keep=keep, cycle=True, execution=execution
        )


def share_of_successes(scenario: SizingProblem, run: Run) -> tuple[float, float]:
    """The share of the studies that made the claim, and its Monte Carlo error."""
    verdicts = run.tally[RULES[scenario.rule]]
    made = verdicts.equivalent if scenario.claim.equivalence else verdicts.succeeds
    share, error = made[0].mean
    return float(share), float(error)


def confirm(
    scenario: SizingProblem, sizes: Sizes, studies: int = 10_000, progress: bool = True
) -> Confirmation:
    """Each study has new readers and cases, and its own draw of the components and the effect."""
    require_confirmable(scenario)
    computed, variability = float(scenario.assurance(sizes)), scenario.variability
    stand_in, matched, words = False, computed, "the configuration"
    if variability.configured is not None:
        planned = own_studies(scenario, sizes)
    else:
        words = "Roe-Metz simulators matched to the draws"
        is_clustered = variability.sampling.cluster_size is not None
        endpoint = variability.endpoint
        if stand_in := is_clustered or not (endpoint.is_auc or endpoint.counts_calls):
            scenario, sizes = _stand_in(scenario, sizes)
            words = (
                f"stand-ins: {words}, with the {scenario.variability.endpoint.name} of "
                "independent cases rescaled to this endpoint's variance components"
            )
        planned, matched = _matched(scenario, sizes)
    run = planned.run(scenario, studies, scenario.seed, progress)
    simulated, error = share_of_successes(scenario, run)
    return Confirmation(studies, simulated, error, computed, matched, words, stand_in)


def own_studies(scenario: SizingProblem, sizes: Sizes) -> Studies:
    """Those of a configuration, at the effect or at quantiles of its prior."""
    configured = scenario.variability.configured
    assert configured is not None
    models = [configured.simulator]
    if scenario.effect_source == "prior":
        effects = np.quantile(scenario.effect_draws, (np.arange(_DRAWS) + 0.5) / _DRAWS)
        models = list(map(configured.effects().near, effects))
    two = _design(sizes, scenario.variability.sampling, one_class=False)
    # Any further modality is read as the reference is, and is not analysed.
    is_test = np.arange(configured.simulator.modalities) == configured.pair[0]
    design = Design(two.reads[is_test * 1], two.truth, two.cluster)
    design = with_own_algorithms(design, configured.simulator)
    stacked = jax.tree.map(lambda *leaves: np.stack(leaves), *models)
    return Studies(design, stacked, configured.measure(design))


def require_confirmable(scenario: SizingProblem) -> None:
    if scenario.procedure.fixed is not None:
        raise InputError(
            "Simulated studies draw new readers and cases, so --confirm does not go with --fixed."
        )


def _matched(scenario: SizingProblem, sizes: Sizes) -> tuple[Studies, float]:
    """Studies from the leading draws, and the assurance that their simulators' components imply."""
    variability, sampling = scenario.variability, scenario.variability.sampling
    with computing(scenario.device):
        models, components = jax.device_get(
            match_simulators(
                variability.draws[:_DRAWS],
                scenario.levels[::-1, :_DRAWS].T,
                scenario.variance_weights(sizes),
                sampling.pooled,
                sampling.standalone[::-1],
            )
        )
        reference_level = np.asarray(jax.vmap(RoeMetz.auc)(models))[:, 0].mean()
    cycle = np.arange(len(variability.draws)) % _DRAWS
    theirs = replace(
        scenario,
        variability=replace(variability, draws=components[cycle], reference_level=reference_level),
        effect_draws=scenario.effect_draws[cycle],
    )
    design = _design(sizes, sampling, sampling.pooled)
    design = design_with_algorithms(design, np.flatnonzero(sampling.standalone[::-1]).tolist())
    measured_by = Sensitivity(0.0) if sampling.pooled else Auc()
    return Studies(design, models, measured_by), float(theirs.assurance(sizes))


def _stand_in(scenario: SizingProblem, sizes: Sizes) -> tuple[SizingProblem, Sizes]:
    """The same problem on the scale of an endpoint whose simulators can be matched.

    A cluster becomes one case, and the margin and any given priors are rescaled with the rest.
    """
    variability, sampling = scenario.variability, scenario.variability.sampling
    per_unit = np.where(IS_READER, 1, 1 / (sampling.cluster_size or 1))
    draws = variability.draws * per_unit
    own = np.median(draws.sum(axis=1) / 4, axis=0)
    scale = np.sqrt(_STAND_IN_VARIANCE[sampling.pooled] / own.sum())
    if sampling.cluster_size is not None:
        unpaired = {*sizes.unpaired} & {"readers"} | (
            {"negatives", "positives"} if sampling.counted[0] in sizes.unpaired else set()
        )
        sizes = replace(
            sizes, negatives=0, positives=sampling.counted_clusters(sizes), unpaired=(*unpaired,)
        )
        sampling = replace(
            sampling, counted=("positives",), cluster_size=None, cases_per_cluster=None
        )
    endpoint = Sensitivity() if sampling.pooled else Auc()
    claim, priors = scenario.claim, scenario.procedure.priors
    margin, reader, interaction = (
        each and each * scale
        for each in (claim.margin, priors.reader_scale, priors.modality_reader_scale)
    )
    priors = replace(priors, reader_scale=reader, modality_reader_scale=interaction)
    claim = replace(claim, margin=margin)
    procedure = replace(scenario.procedure, endpoint=endpoint, claim=claim, priors=priors)
    rescaled = replace(
        variability,
        endpoint=endpoint,
        draws=draws * scale**2,
        sampling=sampling,
        reference_level=_STAND_IN_LEVEL,
    )
    return replace(
        scenario,
        variability=rescaled,
        procedure=procedure,
        effect_draws=scenario.effect_draws * scale,
    ), sizes


def _design(sizes: Sizes, sampling: Sampling, one_class: bool) -> Design:
    """Modality 1 is the test. One stratum is simulated as positives, beside token negatives."""
    paired = {
        f"paired_{name}": name not in sizes.unpaired
        for name in ("readers", "negatives", "positives")
    }
    negatives, positives = (max(n, 2 * sizes.groups) for n in (sizes.negatives, sizes.positives))
    if one_class:
        negatives, positives = sizes.groups, sum(getattr(sizes, name) for name in sampling.counted)
        paired |= {"paired_positives": paired[f"paired_{sampling.counted[0]}"]}
        paired |= {"paired_negatives": True}
    patients = sampling.counted_clusters(sizes) if one_class else sampling.clusters(sizes)
    return make_design(
        sizes.readers, negatives, positives, sizes.groups, patients=patients, **paired
    )
