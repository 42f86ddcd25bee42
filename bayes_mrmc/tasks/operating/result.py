"""What the rule does in each design, at each true effect."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from bayes_mrmc.decisions.operating.rule import Cutoff, Interim, StudyProbabilities, mean_of
from bayes_mrmc.decisions.operating.study import RuledTrial
from bayes_mrmc.estimators.group_sums import linked_groups
from bayes_mrmc.simulation import Design, MonteCarlo
from bayes_mrmc.tasks.result import Result, in_report, pick
from bayes_mrmc.tasks.simulate.setup import Setup

if TYPE_CHECKING:
    from matplotlib.axes import Axes


@dataclass(frozen=True)
class Stopping:
    for_success: MonteCarlo
    for_futility: MonteCarlo
    success_if_futility_overruled: MonteCarlo
    expected_cases: MonteCarlo
    expected_readings: MonteCarlo

    @staticmethod
    def of(
        early: Any, futile: Any, overruled: Any, look: "SampleSize", size: "SampleSize"
    ) -> "Stopping":
        """Average the events `early`, `futile` and `overruled`, and the sizes, over studies."""
        at_look, at_end = ([x.negatives + x.positives, x.readings] for x in (look, size))
        cases, readings = np.where((early | futile)[:, None], at_look, at_end).T
        return Stopping(*map(mean_of, (early, futile, overruled, cases, readings)))


@dataclass(frozen=True)
class Outcome:
    effect: float
    """This is the true test - reference, or the test less the goal."""
    claim_is_true: bool
    success: MonteCarlo
    """It may come early or at the end. Where the claim is false, it is a type I error."""
    stopping: Stopping | None
    unconverged: MonteCarlo | None
    """This share of latent fits failed the gate. They are decided like the others."""


@dataclass(frozen=True)
class SampleSize:
    readers: int
    """Standalone algorithms are not counted."""
    negatives: int
    positives: int
    groups: int
    readings: int

    @property
    def label(self) -> str:
        groups = f" in {self.groups} groups" if self.groups > 1 else ""
        return f"{self.readers} x {self.negatives:,}+{self.positives:,}{groups}"


@dataclass(frozen=True)
class EvaluatedDesign:
    size: SampleSize
    interim_size: SampleSize | None
    cutoff: Cutoff
    type_one_error: MonteCarlo
    """It is the larger rate of success at a claim's boundary, in studies that set no cut-off."""
    outcomes: Sequence[Outcome]


@dataclass(frozen=True, repr=False, eq=False)
class OperatingCharacteristics(Result):
    setup: Setup
    test: str
    reference: str | None
    reference_value: float
    """This is the endpoint's true value in the reference modality or, for a goal, the test."""
    wanted_type_one_error: float | None
    interim: Interim | None
    plans: tuple[EvaluatedDesign, ...]
    studies: int
    """The number of studies for each design and effect."""
    notes: tuple[str, ...]
    evidence: Sequence[Mapping[float, StudyProbabilities]]
    """For each design and true effect, it holds every study's posterior probabilities."""
    path: str
    """It is "fused" if a GPU's fused kernel ran any of the studies, and else "portable"."""

    described_by = "operating:document"

    @property
    def warnings(self) -> tuple[str, ...]:
        return tuple(self.document().warnings)

    def to_frame(self) -> pd.DataFrame:
        """Give a row for each design and effect. An `_error` is a Monte Carlo standard error."""
        rows = []
        for plan in self.plans:
            for outcome in plan.outcomes:
                row = asdict(plan.size) | {"cutoff": plan.cutoff.value, "effect": outcome.effect}
                stopping = vars(outcome.stopping) if outcome.stopping else {}
                for name, figure in (pick(outcome, "success", "unconverged") | stopping).items():
                    if figure is not None:
                        row[name], row[f"{name}_error"] = figure
                rows.append(row)
        return pd.DataFrame(rows)

    def plot(self, axes: "Axes") -> "Axes":
        """Draw the probability of success over true effects, with a curve for each design."""
        return in_report("documents.operating:plot")(self, axes)

    def _content(self) -> Mapping[str, Any]:
        return {
            "claim": self.setup.analyses.claim.name,
            "goal": self.setup.analyses.claim.goal,
            **pick(self, "test", "reference", "reference_value", "wanted_type_one_error"),
            "designs": self.plans,
            **self.setup.content(),
            **pick(self, "interim", "studies", "path", "warnings"),
        }


def evaluate(
    study: RuledTrial, algorithms: int, cutoff: Cutoff, evidence: Mapping[float, StudyProbabilities]
) -> EvaluatedDesign:
    """Apply the cut-off to the studies of each true effect."""
    claim, size = study.trial.procedure.claim, _size(study.trial.design, algorithms)
    look = None if study.interim is None else _size(study.look, algorithms)
    outcomes = {}
    for effect, studies in evidence.items():
        success, stopping = mean_of(studies.overall > cutoff.value), None
        if look is not None:
            final, early, futile = studies.at(cutoff.value)
            stopping = Stopping.of(early, futile, early | final, look, size)
        unconverged = None if studies.unconverged is None else mean_of(studies.unconverged)
        outcomes[effect] = Outcome(effect, claim.holds(effect), success, stopping, unconverged)
    error = max(outcomes[boundary].success for boundary in claim.boundaries)
    return EvaluatedDesign(size, look, cutoff, error, tuple(outcomes.values()))


def _size(design: Design, algorithms: int) -> SampleSize:
    readers = design.readers - algorithms
    read = design.reads.any(axis=0)[: readers or None]
    groups = np.unique(linked_groups(read)[1][read.any(axis=0)]).size
    return SampleSize(readers, design.negatives, design.positives, groups, design.readings)
