"""The comparisons of a quantitative study, and the real pairs of readings behind each."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from enum import StrEnum
from functools import cached_property
from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Float, Int

from bayes_mrmc.errors import InputError
from bayes_mrmc.quantitative.anova import Codes, combine
from bayes_mrmc.study import Study
from bayes_mrmc.study.algorithms import set_apart
from bayes_mrmc.study.contrasts import Direction

type RowsBySide = Sequence[np.ndarray]
"""The test modality's readings and then the reference's, by their places in the study."""
type PairedScores = Float[np.ndarray, "2 pair"]
"""The test score comes first, as in `study.score[Pairs(panel, comparison).listed()]`."""

FEWEST_CASES, FEWEST_RESAMPLED_CLUSTERS = 3, 20
MOST_LISTED_PAIRS = 500_000


class PairKind(StrEnum):
    WITHIN_READER = "within_reader_between_modality"
    BETWEEN_READERS = "between_reader_within_modality"
    BETWEEN_BOTH = "between_reader_between_modality"
    REPEATED = "within_reader_within_modality"


KIND_TITLES: dict[str, str] = {
    PairKind.WITHIN_READER: "Same reader, two modalities",
    PairKind.BETWEEN_READERS: "Two readers, same modality",
    PairKind.BETWEEN_BOTH: "Two readers, two modalities",
    PairKind.REPEATED: "Same reader, same modality",
}


class Comparison(NamedTuple):
    """Differences `test - reference` on one case. Within a modality the two are equal."""

    kind: str
    test: int
    reference: int

    @property
    def between_modalities(self) -> bool:
        return self.test != self.reference

    def labelled(self, labels: Sequence[str]) -> tuple[str, str, str]:
        return str(self.kind), labels[self.test], labels[self.reference]


@dataclass(frozen=True, eq=False, repr=False)
class LabelledComparison:
    """What is reported of a comparison begins with these fields."""

    kind: str
    test: str
    reference: str

    @property
    def modalities(self) -> str:
        return self.test if self.test == self.reference else f"{self.test} - {self.reference}"

    @property
    def title(self) -> str:
        return f"{KIND_TITLES[self.kind]}: {self.modalities}"


@dataclass(frozen=True, eq=False)
class Panel:
    """A study in which each algorithm is a modality and a reader of its own."""

    study: Study
    algorithms: tuple[int, ...] = ()
    """Each of these modalities has one fixed reader, which stands for no population."""

    @property
    def human(self) -> Bool[np.ndarray, " modality"]:
        return ~np.isin(np.arange(len(self.study.modalities)), self.algorithms)

    @property
    def clustered(self) -> bool:
        """One cluster, or one for each case, leaves nothing to tell clusters by."""
        return 1 < len(self.study.clusters) < len(self.study.cases)

    @cached_property
    def repeat(self) -> Codes:
        """How often the reader had already scored this case in this modality."""
        cell = combine(self.study.modality, self.study.reader, self.study.case)
        return np.arange(len(cell)) - np.searchsorted(cell, cell)

    @cached_property
    def units(self) -> Int[np.ndarray, " case"]:
        """What is resampled to judge the spread's shape: clusters, unless they are too few."""
        study = self.study
        if study.cluster is not None and len(study.clusters) >= FEWEST_RESAMPLED_CLUSTERS:
            return study.cluster
        return np.arange(len(study.cases))

    @cached_property
    def supported(self) -> list[Comparison]:
        """The comparisons for which there are pairs of readings enough."""
        return [each for each in self.comparisons() if not Pairs(self, each).shortfall]

    def comparisons(self, reference: str | None = None) -> list[Comparison]:
        """Every comparison that the modalities allow, whether or not the readings do."""
        human = self.human
        pairs = [
            (test, other) if human[other] or reference is not None else (other, test)
            for test, other in Direction.of(self.study, reference).pairs
            if human[test] or human[other]
        ]
        repeated = np.unique(self.study.modality[self.repeat > 0]).tolist()
        return [
            *(Comparison(PairKind.WITHIN_READER, *x) for x in pairs if human[list(x)].all()),
            *(Comparison(PairKind.BETWEEN_READERS, x, x) for x in np.flatnonzero(human).tolist()),
            *(Comparison(PairKind.BETWEEN_BOTH, *pair) for pair in pairs),
            *(Comparison(PairKind.REPEATED, x, x) for x in repeated),
        ]


def make_panel(study: Study, algorithm: str | Sequence[str] | None = None) -> Panel:
    """Set apart each reader or modality that `algorithm` names.

    Named or not, a modality counts as one if its only reader reads nothing else, while another
    modality has several readers.
    """
    study.require_one_direction()
    if study.marks:
        raise InputError("Agreement takes a number for each reading, and this study has marks.")
    if study.negated:
        note = "Agreement has no direction, so the scores are analysed as written, not negated."
        study = replace(study, score=-study.score, negated=False, notes=(*study.notes, note))
    named = [algorithm] if isinstance(algorithm, str) else list(algorithm or ())
    for label in named:
        if label not in _lone_modalities(study):
            study = set_apart(study, label)
    lone = _lone_modalities(study)
    if lacking := [label for label in named if label not in lone]:
        raise InputError(f"Comparing {lacking[0]!r} with readers needs two readers in a modality.")
    note = "{} is treated as an algorithm, because its one reader reads nothing else."
    study = replace(study, notes=(*study.notes, *(note.format(x) for x in lone if x not in named)))
    return Panel(study, tuple(study.modalities.index(label) for label in lone))


def _lone_modalities(study: Study) -> list[str]:
    read = np.zeros((len(study.modalities), len(study.readers)), bool)
    read[study.modality, study.reader] = True
    lone = (read @ read.sum(axis=0) == 1) & (read.sum(axis=1).max() > 1)
    return [study.modalities[each] for each in np.flatnonzero(lone)]


@dataclass(frozen=True)
class Observed:
    """Plain averages over the study's pairs."""

    mean_difference: float
    mean_squared_difference: float
    correlation: float | None


class Pairs:
    """All pairs of readings of one case that a comparison is about, held without listing them.

    Within a modality each pair counts in both orders, which makes every summary symmetric.
    """

    def __init__(self, panel: Panel, comparison: Comparison, rows: RowsBySide = ()) -> None:
        study, (kind, *sides) = panel.study, comparison
        self.panel, self.comparison, self.human = panel, comparison, panel.human[sides]
        self.rows = rows or [np.flatnonzero(study.modality == each) for each in sides]
        both = np.concatenate(self.rows)
        reader_case = combine(study.reader[both], study.case[both])
        # Two readings pair up if they have the same shared code, but not the same barred one.
        codes = combine(study.case[both]), reader_case
        if kind in (PairKind.WITHIN_READER, PairKind.REPEATED):
            codes = reader_case, combine(both)
        self._shared, self._barred = (np.split(each, [len(self.rows[0])]) for each in codes)
        self.partners = [self._sum_over_partners(side) for side in (0, 1)]
        self.count = int(self.partners[0].sum()) // (1 if comparison.between_modalities else 2)

    def involved(self, codes: Codes) -> int:
        """How many distinct readers, or cases, take part."""
        used = [rows[count > 0] for rows, count in zip(self.rows, self.partners, strict=True)]
        return len(np.unique(codes[np.concatenate(used)]))

    @cached_property
    def shortfall(self) -> str | None:
        """Why these pairs cannot give limits for new readers and cases, if they cannot."""
        study = self.panel.study
        kind, *labels = self.comparison.labelled(study.modalities)
        if not (cases := self.involved(study.case)):
            cause = {
                PairKind.WITHIN_READER: "no reader scored the same case in both {} and {}",
                PairKind.REPEATED: "no reader scored the same case twice in {}",
                PairKind.BETWEEN_READERS: "no case was scored by two readers in {}",
                PairKind.BETWEEN_BOTH: "no case was scored by one reader in {} and another in {}",
            }[PairKind(kind)].format(*labels)
        elif self.human.any() and self.involved(study.reader) < (2 if self.human.all() else 3):
            cause = "all pairs come from one reader, which says nothing of how readers vary"
        elif cases < FEWEST_CASES:
            cause = f"all pairs come from {'one case' if cases == 1 else 'two cases'}"
        else:
            return None
        return f"The data cannot give this comparison: {cause}."

    def observed(self) -> Observed:
        test, reference = (self.panel.study.score[rows] for rows in self.rows)
        shares = [count / count.sum() for count in self.partners]
        mean = float(shares[0] @ test - shares[1] @ reference)
        test, reference = test - shares[0] @ test, reference - shares[1] @ reference
        variances = np.array([shares[0] @ test**2, shares[1] @ reference**2])
        covariance = test @ self._sum_over_partners(0, reference) / self.partners[0].sum()
        correlation = covariance / np.sqrt(variances.prod()) if variances.all() else None
        return Observed(mean, mean**2 + max(variances.sum() - 2 * covariance, 0), correlation)

    def listed(self, most: int = MOST_LISTED_PAIRS) -> Int[np.ndarray, "2 pair"]:
        """The test and reference readings of all pairs, or of a fixed random sample if many."""
        order = np.argsort(self._shared[1], kind="stable")
        stop = np.searchsorted(self._shared[1][order], self._shared[0], "right")
        ends = np.cumsum(stop - np.searchsorted(self._shared[1][order], self._shared[0]))
        generator = np.random.default_rng(0)
        chosen = np.arange(ends[-1]) if ends[-1] <= most else generator.integers(0, ends[-1], most)
        left = np.searchsorted(ends, chosen, "right")
        right = order[stop[left] - (ends[left] - chosen)]
        allowed = self._barred[0][left] != self._barred[1][right]
        return np.stack([self.rows[0][left[allowed]], self.rows[1][right[allowed]]])

    def _sum_over_partners(self, side: int, values: np.ndarray | None = None) -> np.ndarray:
        size = len(self.rows[0]) + len(self.rows[1])
        shared, barred = (
            np.bincount(codes[1 - side], values, size)[codes[side]]
            for codes in (self._shared, self._barred)
        )
        return shared - barred
