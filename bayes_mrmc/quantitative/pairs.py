"""The comparisons of a quantitative study, and the real pairs of readings behind each."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Int

from bayes_mrmc.errors import InputError
from bayes_mrmc.quantitative.anova import Codes, combine
from bayes_mrmc.study import Study
from bayes_mrmc.study.algorithms import set_apart
from bayes_mrmc.study.contrasts import Direction

WITHIN_READER = "within_reader_between_modality"
BETWEEN_READERS = "between_reader_within_modality"
BETWEEN_BOTH = "between_reader_between_modality"
REPEATED = "within_reader_within_modality"
KIND_TITLES = {
    WITHIN_READER: "Same reader, two modalities",
    BETWEEN_READERS: "Two readers, same modality",
    BETWEEN_BOTH: "Two readers, two modalities",
    REPEATED: "Same reader, same modality",
}
KINDS = tuple(KIND_TITLES)

FEWEST_CASES = 3
FEWEST_RESAMPLED_CLUSTERS = 20
MOST_LISTED_PAIRS = 500_000


class Comparison(NamedTuple):
    """Differences `test - reference` on one case. Within a modality the two are equal."""

    kind: str
    test: int
    reference: int

    def labelled(self, labels: Sequence[str]) -> tuple[str, str, str]:
        return self.kind, labels[self.test], labels[self.reference]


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
        return [each for each in self.comparisons() if not Pairs(self, each).shortfall()]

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
            *(Comparison(WITHIN_READER, *pair) for pair in pairs if human[list(pair)].all()),
            *(Comparison(BETWEEN_READERS, each, each) for each in np.flatnonzero(human).tolist()),
            *(Comparison(BETWEEN_BOTH, *pair) for pair in pairs),
            *(Comparison(REPEATED, each, each) for each in repeated),
        ]


def make_panel(study: Study, algorithm: str | Sequence[str] | None = None) -> Panel:
    """Set apart each reader or modality that `algorithm` names.

    Named or not, a modality counts as one if its only reader reads nothing else, while another
    modality has several readers.
    """
    study.require_one_direction()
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
    notes = tuple(
        f"{label} is treated as an algorithm, because its one reader reads nothing else."
        for label in lone
        if label not in named
    )
    study = replace(study, notes=study.notes + notes)
    return Panel(study, tuple(study.modalities.index(label) for label in lone))


def _lone_modalities(study: Study) -> list[str]:
    read = np.zeros((len(study.modalities), len(study.readers)), bool)
    read[study.modality, study.reader] = True
    lone = (read @ read.sum(axis=0) == 1) & (read.sum(axis=1).max() > 1)
    return [study.modalities[each] for each in np.flatnonzero(lone)]


class Pairs:
    """All pairs of readings of one case that a comparison is about, held without listing them.

    Within a modality each pair counts in both orders, which makes every summary symmetric.
    """

    def __init__(self, panel: Panel, comparison: Comparison) -> None:
        study = panel.study
        self.panel, self.comparison = panel, comparison
        self.rows = tuple(np.flatnonzero(study.modality == each) for each in comparison[1:])
        both = np.concatenate(self.rows)
        reader_case = combine(study.reader[both], study.case[both])
        shared, barred = {
            WITHIN_READER: (reader_case, np.arange(len(both))),
            REPEATED: (reader_case, combine(both)),
        }.get(comparison.kind, (combine(study.case[both]), reader_case))
        self._shared = np.split(shared, [len(self.rows[0])])
        self._barred = np.split(barred, [len(self.rows[0])])
        self.partners = tuple(
            self._sum_over_partners(side, np.ones(len(self.rows[1 - side]))) for side in (0, 1)
        )
        self._ordered = int(self.partners[0].sum())

    @property
    def count(self) -> int:
        """The number of distinct pairs."""
        return self._ordered // (2 if self.comparison.test == self.comparison.reference else 1)

    def involved(self, codes: Codes) -> int:
        """How many distinct readers, or cases, take part."""
        used = [rows[count > 0] for rows, count in zip(self.rows, self.partners, strict=True)]
        return len(np.unique(codes[np.concatenate(used)]))

    def shortfall(self) -> str | None:
        """Why these pairs cannot give limits for new readers and cases, if they cannot."""
        study, (kind, test, reference) = self.panel.study, self.comparison
        a, b = study.modalities[test], study.modalities[reference]
        act = {
            WITHIN_READER: f"scored the same case in both {a} and {b}",
            REPEATED: f"scored the same case twice in {a}",
            BETWEEN_READERS: f"scored by two readers in {a}",
            BETWEEN_BOTH: f"scored by one reader in {a} and by another in {b}",
        }[kind]
        same_reader = kind in (WITHIN_READER, REPEATED)
        cases = self.involved(study.case)
        human = self.panel.human[[test, reference]]
        readers = self.involved(study.reader) - int(not human.all())
        if not cases:
            cause = f"no reader {act}" if same_reader else f"no case was {act}"
        elif readers < 2 and human.any():
            cause = "all pairs come from one reader, which says nothing of how readers vary"
        elif cases < FEWEST_CASES:
            cause = f"all pairs come from {'one case' if cases == 1 else 'two cases'}"
        else:
            return None
        return f"The data cannot give this comparison: {cause}."

    def moments(self) -> tuple[float, float, float | None]:
        """The pairs' mean difference, mean squared difference and correlation."""
        test, reference = (self.panel.study.score[rows] for rows in self.rows)
        shares = [count / self._ordered for count in self.partners]
        mean = shares[0] @ test - shares[1] @ reference
        test, reference = test - shares[0] @ test, reference - shares[1] @ reference
        variances = np.array([shares[0] @ test**2, shares[1] @ reference**2])
        covariance = test @ self._sum_over_partners(0, reference) / self._ordered
        correlation = covariance / np.sqrt(variances.prod()) if variances.all() else None
        return float(mean), mean**2 + max(variances.sum() - 2 * covariance, 0), correlation

    def listed(self, most: int = MOST_LISTED_PAIRS) -> Int[np.ndarray, "2 pair"]:
        """The test and reference readings of all pairs, or of a fixed random sample if many."""
        order = np.argsort(self._shared[1], kind="stable")
        start, stop = (
            np.searchsorted(self._shared[1][order], self._shared[0], side)
            for side in ("left", "right")
        )
        ends = np.cumsum(stop - start)
        if ends[-1] <= most:
            chosen = np.arange(ends[-1])
        else:
            chosen = np.random.default_rng(0).integers(ends[-1], size=most)
        left = np.searchsorted(ends, chosen, "right")
        right = order[stop[left] - (ends[left] - chosen)]
        allowed = self._barred[0][left] != self._barred[1][right]
        return np.stack([self.rows[0][left[allowed]], self.rows[1][right[allowed]]])

    def _sum_over_partners(self, side: int, values: np.ndarray) -> np.ndarray:
        size = len(self.rows[0]) + len(self.rows[1])
        shared, barred = (
            np.bincount(codes[1 - side], values, size)[codes[side]]
            for codes in (self._shared, self._barred)
        )
        return shared - barred
