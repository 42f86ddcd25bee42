"""One study, simulated and reduced to its evidence: the function that the engine maps."""

from dataclasses import dataclass, replace
from operator import itemgetter

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Bool, PRNGKeyArray

from bayes_mrmc.decisions.operating.predictive import NORMALS, InterimPrediction
from bayes_mrmc.decisions.operating.rule import Interim, StudyProbabilities
from bayes_mrmc.decisions.statistics import layout_of
from bayes_mrmc.decisions.trial import Scenario, Trial, analysis_key
from bayes_mrmc.errors import InputError
from bayes_mrmc.simulation import Design, Scores, Simulator
from bayes_mrmc.simulation.paths import Fusion


@dataclass(frozen=True)
class RuledTrial:
    """Study i is study i of `trial`, which has one posterior as its method and one contrast."""

    trial: Trial
    interim: Interim | None = None

    @property
    def look(self) -> Design:
        """The part of the design that has been read at the interim look."""
        assert self.interim is not None
        design = self.trial.design
        seen = cases_seen(design, self.interim.share)
        if seen.all() or min(design.truth[seen].sum(), (~design.truth[seen]).sum()) < 2:
            raise InputError(
                f"An interim look at {self.interim.share:g} of {design.truth.size} cases "
                "must have two cases of each class, and leave some unread."
            )
        return design.of_cases(seen)

    def fusion(self, model: Simulator) -> Fusion | None:
        """An interim look needs the scores, which the fused kernel does not write."""
        found = None if self.interim else self.trial.fusion(Scenario(model))
        return found and found._replace(study=replace(self, trial=found.study))

    def __call__(self, key: PRNGKeyArray, model: Simulator) -> StudyProbabilities:
        trial, procedure = self.trial, self.trial.procedure
        scenario = Scenario(model, truth=jnp.full(1, jnp.nan))
        scores = trial.draw(key, scenario)
        found = trial(key, scenario) if trial.fused else trial.analyse(scores, scenario, key)
        (verdict,) = found.values()
        final = procedure.claim.evidence(verdict.probability_greater, verdict.probability_less)[0]
        final = jnp.nan_to_num(final)  # A fit that broke down shows nothing.
        if self.interim is None:
            return StudyProbabilities(final, unconverged=verdict.unconverged)

        seen, truth = cases_seen(trial.design, self.interim.share), trial.design.truth
        cases = (itemgetter((..., seen[own])) for own in (~truth, truth))
        read = Scores(*map(jax.tree.map, cases, scores))
        planned = layout_of(trial.design, procedure.endpoint)
        look = trial.statistics(read, self.look, model.tied)
        normals = jax.random.normal(analysis_key(key), (NORMALS, self.interim.draws))
        draws = InterimPrediction(procedure, look, planned).final_probability(normals)
        return StudyProbabilities(final, *self.interim.limits(jnp.sort(draws)))


def cases_seen(design: Design, share: float) -> Bool[np.ndarray, " case"]:
    """Pick this share of each class, or of the patients, evenly over the design's groups."""
    if design.cluster is not None:
        rank = design.cluster
    else:
        rank = np.where(design.truth, design.truth.cumsum(), (~design.truth).cumsum()) - 1
    return np.floor((rank + 1) * share + 0.5) > np.floor(rank * share + 0.5)
