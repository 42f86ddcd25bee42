"""What sizing for agreement starts from: simulators, a plan, and the one comparison to be sized."""

from dataclasses import asdict
from typing import NamedTuple

import numpy as np

from bayes_mrmc.errors import InputError
from bayes_mrmc.quantitative.fit import fit_quantitative
from bayes_mrmc.quantitative.pairs import (
    BETWEEN_READERS,
    REPEATED,
    WITHIN_READER,
    Comparison,
    Pairs,
    Panel,
)
from bayes_mrmc.quantitative.posterior import QuantitativeFit
from bayes_mrmc.quantitative.priors import QuantitativePriors
from bayes_mrmc.quantitative.trial import COMPARISONS
from bayes_mrmc.simulation.quantitative.configuration import QuantitativeConfiguration
from bayes_mrmc.simulation.quantitative.plan import MODALITIES, Measurer, Plan


class PlannedStudy(NamedTuple):
    source: str
    models: list[Measurer]
    """There is one for each study that is to be fitted."""
    plan: Plan
    """It has one cluster in each group, since sizing sets the cases."""
    comparison: Comparison
    labels: tuple[str, ...]
    """They name the simulator's two modalities."""
    alerts: tuple[str, ...] = ()
    warnings: tuple[str, ...] = ()


class PlanRequest(NamedTuple):
    kind: str | None
    named: set[str]
    """The comparison must involve these modalities."""
    sizes: dict[str, int]
    """These are the arguments of `Plan` that the user gave."""
    draws: int

    def from_configuration(self, source: QuantitativeConfiguration) -> PlannedStudy:
        kind, named = self.kind or WITHIN_READER, self.named or {MODALITIES[0]}
        plan = source.plan(**asdict(self._plan(asdict(Plan()) | dict(source.sizes))))
        models = [source.model] * self.draws
        comparison = _choose(list(COMPARISONS), MODALITIES, kind, named)
        unused = "Sizing does not use the configuration's [run] table."
        notes = () if source.studies is source.seed is None else (unused,)
        return PlannedStudy(source.name, models, plan, comparison, MODALITIES, warnings=notes)

    def from_pilot(
        self,
        panel: Panel,
        fit: QuantitativeFit | None,
        seed: int,
        device: str | None,
        progress: bool,
    ) -> PlannedStudy:
        """The pilot is fitted, unless it has been, once the request is known to be sound."""
        study, clustered = panel.study, panel.clustered
        kind = self.kind or (WITHIN_READER if panel.human.sum() > 1 else BETWEEN_READERS)
        of_readers = [each for each in panel.supported if panel.human[list(each[1:])].all()]
        _, test, reference = comparison = _choose(of_readers, study.modalities, kind, self.named)
        pairs = Pairs(panel, comparison)
        own = {"readers": pairs.involved(study.reader), "groups": 1}
        own["replicates"] = int(panel.repeat[np.concatenate(pairs.rows)].max()) + 1
        own["cases_per_cluster"] = round(len(study.cases) / len(study.clusters)) if clustered else 1
        plan = self._plan(own)
        if plan.cases_per_cluster > 1 and not clustered:
            raise InputError(
                "The pilot has no clusters, so it cannot say how alike their cases are."
            )
        if plan.replicates > 1 and own["replicates"] == 1:
            raise InputError(
                "The pilot has no replicates, so it cannot say how much they would help."
            )

        fit = fit or fit_quantitative(panel, seed=seed, device=device, progress=progress)
        notes = study.notes
        if (fit.spread, fit.priors) != ("auto", QuantitativePriors()):
            notes += (
                "The simulated studies are fitted with the default priors and spread, not the "
                "pilot's.",
            )
        draws = np.linspace(0, len(fit.draws.mean) - 1, self.draws).astype(int)
        return PlannedStudy(
            "the pilot's posterior",
            [fit.simulator(test, reference, draw) for draw in draws],
            plan,
            Comparison(kind, 1, int(test == reference)),
            (study.modalities[reference], study.modalities[test]),
            fit.alerts,
            notes,
        )

    def _plan(self, own: dict[str, int]) -> Plan:
        if self.kind == REPEATED:
            own = own | {"replicates": max(own["replicates"], 2)}
        sizes = own | self.sizes
        if self.kind == REPEATED and sizes["replicates"] < 2:
            raise InputError("A reader's agreement with themself needs two replicates or more.")
        return Plan(**sizes | {"cases": max(sizes["groups"] * sizes["cases_per_cluster"], 1)})


def _choose(
    choices: list[Comparison], labels: tuple[str, ...], kind: str, named: set[str]
) -> Comparison:
    """The order of two modalities does not change the precision."""
    own = [each for each in choices if each.kind == kind]
    found = [each for each in own if named <= {labels[each.test], labels[each.reference]}]
    if len(found) != 1:
        offered = "; ".join(" and ".join(dict.fromkeys((labels[a], labels[b]))) for _, a, b in own)
        raise InputError(
            f"Name one comparison of the kind {kind} with --test and --reference, or give another "
            f"--kind. This source has: {offered or 'none'}."
        )
    return found[0]
