"""The sizes of a planned study, what they cost, and how they weigh the variance components."""

import math
from collections.abc import Callable
from dataclasses import astuple, dataclass, replace
from typing import Any, Self

import numpy as np
from jaxtyping import Float

from bayes_mrmc.errors import InputError, require_count
from bayes_mrmc.estimators.endpoints import Endpoint
from bayes_mrmc.estimators.ustat import HAS_NEGATIVE, HAS_POSITIVE, HAS_READER
from bayes_mrmc.models.summary.layout import Estimand

type Count = Any
"""A number, or an array of them for many designs at once."""

FEWEST_CASES_PER_READER = 20
FEWEST_READERS_PER_CASE = 3
"""These are Gallas' rules of thumb. The first holds for each class."""
MOST_READERS, MOST_CASES = 1_000, 1_000_000
SOURCES = ("readers", "negatives", "positives")


@dataclass(frozen=True)
class Sizes:
    """Totals over split-plot groups, and over the two modalities for what is unpaired."""

    readers: Count
    negatives: Count
    positives: Count
    groups: Count = 1
    unpaired: tuple[str, ...] = ()
    """Those of readers, negatives and positives of which each modality has its own half."""

    @property
    def cases(self) -> Count:
        return self.negatives + self.positives

    def arms(self, source: str) -> int:
        return 2 if source in self.unpaired else 1

    def per_modality(self, source: str) -> Count:
        return getattr(self, source) / self.arms(source)

    def per_reader(self, source: str) -> Count:
        """What one reader reads in one modality."""
        return self.per_modality(source) / self.groups

    @property
    def shape(self) -> tuple[int, ...]:
        return np.broadcast(self.readers, self.negatives, self.positives, self.groups).shape

    def mapped(self, change: Callable[[np.ndarray], Any]) -> Self:
        """The designs with each of the four counts changed, once they have one shape."""
        counts = np.broadcast_arrays(self.readers, self.negatives, self.positives, self.groups)
        readers, negatives, positives, groups = map(change, counts)
        return type(self)(readers, negatives, positives, groups, self.unpaired)

    def pick(self, index: Any) -> Self:
        """Index the designs; a single one comes back with plain numbers."""
        return self.mapped(lambda each: each[index] if each[index].ndim else each[index].item())

    @property
    def imbalance(self) -> Count:
        """What the case variance grows by when the groups cannot have equally many readers."""
        readers = self.per_modality("readers")
        spare = np.mod(readers, self.groups)
        return 1 + spare * (self.groups - spare) / readers**2


@dataclass(frozen=True)
class Costs:
    """The price of a reader, a case of each class and a read, in any one currency."""

    reader: float = 0.0
    negative: float = 0.0
    positive: float = 0.0
    read: float = 0.0

    def __post_init__(self) -> None:
        costs = astuple(self)
        if not all(math.isfinite(cost) and cost >= 0 for cost in costs) or not any(costs):
            raise InputError(f"Costs must be 0 or more, and not all 0; got {costs}.")

    def of(self, sizes: Sizes, sampling: "Sampling") -> Count:
        cases = self.negative * sizes.negatives + self.positive * sizes.positives
        return self.reader * sizes.readers + cases + self.read * sampling.reads(sizes)


@dataclass(frozen=True)
class Sampling:
    """How the endpoint draws on cases and readers. The planned study keeps this from its source."""

    positive_share: float = 0.5
    """The mix of the source, which is the default. Cases without truth count as positive."""
    counted: tuple[str, ...] = ("negatives", "positives")
    pooled: bool = False
    """The counted cases form one stratum, which takes the positives' place in the components."""
    cluster_size: float | None = None
    """Counted cases per cluster that has any."""
    cases_per_cluster: float | None = None
    """The cases of both classes per cluster."""
    standalone: tuple[bool, bool] = (False, False)
    """Whether the test and the reference modality are each one algorithm or one fixed reader."""
    has_truth: bool = True
    mix_is_locked: bool = False
    """The source does not tell what each class contributes, so no other mix can be sized."""

    @property
    def places(self) -> tuple[int, ...]:
        """Where each stratum's case term lies among the components."""
        return (1,) if self.pooled else (0, 1)

    def strata(self, sizes: Sizes) -> tuple[Count, Count]:
        """A reader's cases in one modality, in the negatives' and in the positives' place."""
        if self.pooled:
            return np.inf, sum(sizes.per_reader(source) for source in self.counted)
        return sizes.per_reader("negatives"), sizes.per_reader("positives")

    def clusters(self, sizes: Sizes) -> int | None:
        """How many clusters like the source's hold the cases; None for independent cases."""
        if self.cases_per_cluster is None:
            return None
        return math.ceil(sizes.cases / self.cases_per_cluster - 1e-9)

    def reads(self, sizes: Sizes) -> Count:
        """All the reads of the study, apart from an algorithm's."""
        per_reader = sizes.per_reader("negatives") + sizes.per_reader("positives")
        return (2 - sum(self.standalone)) * sizes.per_modality("readers") * per_reader

    def most_reads(self, sizes: Sizes) -> Count:
        """The reads of the busiest reader."""
        cases = np.ceil(sizes.per_reader("negatives")) + np.ceil(sizes.per_reader("positives"))
        return cases * (2 - sum(self.standalone)) / sizes.arms("readers")

    def variance_weights(self, sizes: Sizes) -> Float[np.ndarray, "*design 2 7"]:
        """The weights that turn the components into the variance of the estimated difference.

        Where a source is unpaired the modalities' covariance drops out of every component that
        involves it, which leaves the mean of the difference's and the sum's.
        """
        negatives, positives = (np.asarray(n, float)[..., None] for n in self.strata(sizes))
        weight = np.where(HAS_NEGATIVE, 1 / negatives, 1) * np.where(HAS_POSITIVE, 1 / positives, 1)
        last = self.counted[0] if self.pooled else "positives"
        involved = {"readers": HAS_READER, "negatives": HAS_NEGATIVE & ~np.bool(self.pooled)}
        involved[last] = HAS_POSITIVE
        apart = np.zeros(7, bool)
        for source in sizes.unpaired:
            apart |= involved.get(source, False)
        weights = weight[..., None, :] * np.array([1 - apart / 2, apart / 2])
        by_reader = np.asarray(1 / sizes.per_modality("readers"))[..., None, None]
        by_group = np.asarray(sizes.imbalance / sizes.groups)[..., None, None]
        return weights * np.where(HAS_READER, by_reader, by_group)

    def estimand(self, sizes: Sizes, endpoint: Endpoint) -> Estimand:
        """What the summary model's `Layout` gives for the difference, for any array of designs."""
        readers, arms = sizes.per_modality("readers"), sizes.arms("readers")
        with_readers = 2 - sum(self.standalone)
        # The reader effect cancels only where the same readers read both modalities.
        unshared = 2 if arms == 2 else with_readers % 2
        counts = [sizes.per_modality(name) for name in self.counted]
        cases = np.array([sum(counts)] if len(endpoint.strata) == 1 else counts)
        units = cases
        if self.cluster_size is not None:
            units = np.minimum(cases, cases.sum(axis=0) / self.cluster_size)
        known = units.sum(axis=0) if self.cluster_size is None else units.min(axis=0)
        misjudged = (endpoint.misjudgement / np.sqrt(cases * units).T).T
        return Estimand(
            readers=readers,
            reader_df=arms * (readers - 1),
            effects=(unshared / readers, with_readers / readers),
            cases=1 / (sizes.groups / cases).sum(axis=0),
            case_df=np.maximum(known - 1, 1).astype(int),
            misjudged=np.minimum(misjudged, 0.5).max(axis=0),
        )

    def cautions(self, sizes: Sizes) -> list[str]:
        """Where one design breaks the rules of thumb."""
        cautions = []
        for source in self.counted if self.has_truth else ("positives",):
            if (count := math.floor(sizes.per_reader(source))) < FEWEST_CASES_PER_READER:
                kind = source if self.has_truth else "cases"
                cautions.append(f"{count} {kind} per reader, under {FEWEST_CASES_PER_READER}")
        count = math.floor(sizes.per_reader("readers"))
        if count < FEWEST_READERS_PER_CASE and not all(self.standalone):
            noun = "reader" if count == 1 else "readers"
            cautions.append(f"{count} {noun} per case, under {FEWEST_READERS_PER_CASE}")
        return cautions


@dataclass(frozen=True)
class Limits:
    """How far a search goes. The reads are one reader's, over both modalities."""

    readers: int = 100
    cases: int = 10_000
    reads: int | None = None

    def __post_init__(self) -> None:
        require_count("The most readers", self.readers, 1, MOST_READERS)
        require_count("The most cases", self.cases, 1, MOST_CASES)
        if self.reads is not None:
            require_count("The most reads per reader", self.reads, 1, 2 * MOST_CASES)

    def allow(self, sizes: Sizes, sampling: Sampling) -> Count:
        reads = sampling.most_reads(sizes) <= (self.reads or np.inf)
        return (sizes.readers <= self.readers) & (sizes.cases <= self.cases) & reads


def with_cases(sizes: Sizes, cases: Count, positive_share: Count, whole: bool = True) -> Sizes:
    """The design with this many cases in all. Neither class shrinks as the total grows."""
    positives = cases * np.asarray(positive_share)
    if whole:
        positives = np.floor(positives + 0.5).astype(int)
    return replace(sizes, negatives=cases - positives, positives=positives)
