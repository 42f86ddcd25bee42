"""The findings that answer a reviewer's next questions: readers, subgroups and missing reads."""

from dataclasses import dataclass, field

from bayes_mrmc.models.summary import Posterior
from bayes_mrmc.models.summary.subgroups import SubgroupEstimate


@dataclass(frozen=True)
class ReaderDifference:
    """One reader's test minus reference. Its variance and interval are over cases."""

    reader: str
    estimate: float
    variance: float
    interval: tuple[float, float] | None


@dataclass(frozen=True)
class ReaderChanges:
    """The readers who read both modalities, counted by their observed differences."""

    improved: int
    worsened: int
    unchanged: int
    differences: tuple[ReaderDifference, ...]


@dataclass(frozen=True)
class Subgroup(SubgroupEstimate):
    """A fit that an earlier version saved has only the column."""

    column: str
    modalities: dict[str, Posterior] = field(default_factory=dict)
    negatives: int | None = None
    positives: int | None = None
    readings: int | None = None
    """The three counts are of what the endpoint uses in these modalities."""


@dataclass(frozen=True)
class MissingCount:
    modality: str
    truth: str | None
    """It is "negative" or "positive", or None in a study without truth."""
    due: int
    missing: int


@dataclass(frozen=True)
class MissingEffect:
    """What the missing reads could do to one contrast, or to the only modality."""

    quantity: str
    endpoint: str
    reads: int
    """This counts those that the endpoint would use, of readers who have an estimate there."""
    observed: Posterior
    worst_case: Posterior
    """Every one of these reads goes against the claim."""
    best_case: Posterior
    met: bool | None
    """It is the verdict on the reads that were made, or None where there is no claim."""
    tipping_point: int | None
    """So many reads at their worst, or at their best for a claim not met, change the verdict."""


@dataclass(frozen=True)
class MissingReads:
    counts: tuple[MissingCount, ...]
    effects: tuple[MissingEffect, ...]
