"""What the rule does in each design, at each true effect."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from bayes_mrmc.decisions.operating.rule import Cutoff, StudyProbabilities, mean_of
from bayes_mrmc.decisions.operating.study import RuledTrial
from bayes_mrmc.simulation import Design, MonteCarlo
from bayes_mrmc.simulation.resizing import case_groups


@dataclass(frozen=True)
class Stopping:
    for_success: MonteCarlo
    for_futility: MonteCarlo
    success_if_futility_overruled: MonteCarlo
    expected_cases: MonteCarlo
    expected_readings: MonteCarlo


@dataclass(frozen=True)
class Outcome:
    effect: float
    """The true test - reference."""
    claim_is_true: bool
    success: MonteCarlo
    """Early or at the end. Where the claim is false, it is a type I error."""
    stopping: Stopping | None
    unconverged: MonteCarlo | None
    """The share of latent fits that failed the gate. They are decided like the others."""


@dataclass(frozen=True)
class SampleSize:
    readers: int
    """Standalone algorithms apart."""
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
    """One design and its cut-off."""

    size: SampleSize
    interim_size: SampleSize | None
    cutoff: Cutoff
    type_one_error: MonteCarlo
    """The larger chance of success at a boundary of the claim, in studies that set no cut-off."""
    outcomes: Sequence[Outcome]


def make_plan(
    study: RuledTrial, algorithms: int, cutoff: Cutoff, evidence: Mapping[float, StudyProbabilities]
) -> EvaluatedDesign:
    size = _counts(study.trial.design, algorithms)
    look = None if study.interim is None else _counts(study.look, algorithms)
    outcomes = {
        effect: Outcome(
            effect,
            study.trial.procedure.claim.holds(effect),
            mean_of(each.overall > cutoff.value),
            None if look is None else _stopping(each, cutoff.value, look, size),
            None if each.unconverged is None else mean_of(each.unconverged),
        )
        for effect, each in evidence.items()
    }
    errors = (outcomes[boundary].success for boundary in study.trial.procedure.claim.boundaries)
    return EvaluatedDesign(size, look, cutoff, max(errors), tuple(outcomes.values()))


def _counts(design: Design, algorithms: int) -> SampleSize:
    readers = design.readers - algorithms
    read = design.reads.any(axis=0)[: readers or None]
    groups = np.unique(case_groups(read)[read.any(axis=0)]).size
    return SampleSize(readers, design.negatives, design.positives, groups, design.readings)


def _stopping(
    evidence: StudyProbabilities, cutoff: float, look: SampleSize, size: SampleSize
) -> Stopping:
    success, futility = evidence.efficacy_limit > cutoff, evidence.futility_limit <= cutoff
    stops = success | futility
    return Stopping(
        mean_of(success),
        mean_of(futility),
        mean_of(evidence.non_binding > cutoff),
        mean_of(np.where(stops, look.negatives + look.positives, size.negatives + size.positives)),
        mean_of(np.where(stops, look.readings, size.readings)),
    )
