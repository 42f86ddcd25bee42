"""How a mean over pairs of readings would vary with other cases and other readers.

Pairs share cases and readers, so they are not independent. The cases' part comes from sums by case
and by cluster. The readers' part is a normal random effect, whose SD has a posterior of its own,
since the scatter of a few readers says little by itself.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from jaxtyping import Float, Int

from bayes_mrmc.quantitative.anova import combine
from bayes_mrmc.quantitative.pairs import Panel
from bayes_mrmc.quantitative.parameters import Each

type ByPair = Float[np.ndarray, " pair"]

DRAWS = 2001
"""With this many, the usual quantiles are draws themselves, so whole numbers stay whole."""
MOST_PAIRS = 50_000
"""A comparison with more pairs is fitted to a random sample of them."""
MOST_UNITS = 2_000
"""More clusters or cases than this are merged before each reader's sums over them are taken."""
PRIOR_DF = 4
"""The prior of each SD is half-t with so many degrees of freedom."""
CLUSTER_SCALE = 0.5
"""The scale of the prior on the SD of clusters, as a share of the SD of cases."""
_SD_GRID, _EVEN_SHARES = np.geomspace(1e-3, 20, 200), (np.arange(DRAWS) + 0.5) / DRAWS


class ReaderEffects(NamedTuple):
    fitted: ByPair
    shift: Each
    """The mean of all possible readers, less that of the readers at hand."""
    excess: Each
    """The variance that new readers give a pair, less what the readers at hand give."""


@dataclass(frozen=True, eq=False)
class PairDesign:
    """The readers, case and cluster of each pair, counted from 0, and a source of random draws."""

    readers: Int[np.ndarray, "2 pair"]
    human: Float[np.ndarray, " 2"]
    case: Int[np.ndarray, " pair"]
    cluster: Int[np.ndarray, " pair"]
    """Without clusters, each case is its own."""
    generator: np.random.Generator

    @classmethod
    def of(cls, panel: Panel, rows: Int[np.ndarray, "2 pair"], seed: int) -> "PairDesign":
        study, case = panel.study, panel.study.case[rows[0]]
        cluster = combine(case if study.cluster is None else study.cluster[case])
        readers = combine(study.reader[rows].ravel()).reshape(2, -1)
        human, case = panel.human[study.modality[rows[:, 0]]].astype(float), combine(case)
        generator = np.random.default_rng(seed)
        return cls(readers, human, case, cluster if cluster.any() else case, generator)

    def variance_of_sum(self, terms: ByPair) -> tuple[float, float]:
        """The variance of a sum of centred terms, if cases are independent and if clusters are."""
        sums = np.bincount(self.case, terms), np.bincount(self.cluster, terms)
        by_case, by_cluster = (x @ x * len(x) / (len(x) - 1) for x in sums)
        return by_case, by_cluster

    def case_variance(self, values: ByPair) -> Each:
        """Draws of the variance that the sample of cases gives the mean of these values."""
        by_case, by_cluster = self.variance_of_sum((values - values.mean()) / len(values))
        cases, clusters = self._effective_counts
        variance = by_case * (cases - 1) / self.generator.chisquare(cases - 1, DRAWS)
        if cases <= clusters or not by_case:
            return variance
        scale = CLUSTER_SCALE * np.sqrt(by_case * (cases / clusters - 1))
        return variance + self._variance_draws(by_cluster, by_case, 1, clusters - 1, scale)

    def normals_like(self, terms: Float[np.ndarray, "2 pair"]) -> Float[np.ndarray, "2 draw"]:
        """Standard normal draws with the correlation of the two sums of these centred terms."""
        sums = np.array([np.bincount(self.cluster, each) for each in terms])
        correlation = sums[0] @ sums[1] / (np.linalg.norm(sums, axis=1).prod() or 1)
        first, second = self.generator.normal(size=(2, DRAWS))
        return np.array([first, correlation * first + np.sqrt(abs(1 - correlation**2)) * second])

    def reader_effects(
        self, values: ByPair, scale: float, weight: ByPair | None = None, opposed: bool = False
    ) -> ReaderEffects:
        """Regress values on the sum of their two readers' effects, or if `opposed` the difference.

        `scale` is that of the prior on the SD which those effects give a pair.
        """
        size, count = len(values), self.readers.max() + 1
        weight = np.full(size, 1 / size) if weight is None else weight / weight.sum()
        signs = self.human * [1, -1 if opposed else 1]
        same = np.array_equal(*self.readers)
        entries = np.r_[signs / (2 if same else np.linalg.norm(signs)), 1.0][:, None]
        # The last column of the design is the intercept.
        columns = np.vstack([self.readers, np.full(size, count)])
        cells = (columns[:, None] * (count + 1) + columns).ravel()
        gram = np.bincount(cells, (entries[:, None] * entries * weight).ravel(), (count + 1) ** 2)
        gram = gram.reshape(count + 1, -1)
        roots, axes = np.linalg.eigh(gram)
        inverse = axes[:, roots > 1e-10] / roots[roots > 1e-10] @ axes[:, roots > 1e-10].T
        effects = inverse @ np.bincount(columns.ravel(), (entries * weight * values).ravel())
        fitted = np.sum(entries * effects[columns], axis=0)

        terms = (entries * weight * (values - fitted)).ravel()
        units = min(self.cluster.max() + 1, MOST_UNITS)
        places = (columns * units + self.cluster % units).ravel()
        sums = np.bincount(places, terms, (count + 1) * units).reshape(count + 1, units)
        products, visits = sums @ sums.T, np.count_nonzero(np.bincount(places[: 2 * size])) / count
        noise = max(np.sum(inverse * products) - products[-1, -1], 0) * visits / max(visits - 1, 1)

        shares, fitted = gram[-1, :-1], fitted - weight @ fitted
        about_mean = gram[:-1, :-1] - np.outer(shares, shares)
        load, scatter = max(np.trace(about_mean), 0), weight @ fitted**2
        df = load**2 / np.sum(about_mean**2) if load > 1e-9 else 0
        variance = self._variance_draws(scatter, noise, load, df, scale)
        trust = load * variance / np.maximum(load * variance + noise, 1e-300)
        shift = np.sqrt(variance * (shares @ shares)) * self.generator.normal(size=DRAWS)
        return ReaderEffects(fitted, shift, variance - trust * (trust * scatter + noise))

    def mean_draws(self, values: ByPair, scale: float) -> Each:
        """The mean of these values over all possible readers and cases."""
        if not np.ptp(values):
            return np.full(DRAWS, values[0])
        of_cases = np.sqrt(self.case_variance(values)) * self.generator.normal(size=DRAWS)
        return values.mean() + of_cases + self.reader_effects(values, scale * values.std()).shift

    @cached_property
    def _effective_counts(self) -> list[float]:
        """Kish's numbers of cases and of clusters, which are smaller if their sizes differ."""
        sizes = np.bincount(self.case), np.bincount(self.cluster)
        return [max(len(self.case) ** 2 / (x @ x), 2) for x in sizes]

    def _variance_draws(
        self, scatter: float, noise: float, load: float, df: float, scale: float
    ) -> Each:
        """Draw v, given that scatter is (load v + noise) times a chi-square variate over its df."""
        sd = _SD_GRID * max(scale, np.sqrt(scatter))
        log_density = np.log(sd) - (PRIOR_DF + 1) / 2 * np.log1p((sd / scale) ** 2 / PRIOR_DF)
        if df:
            expected = load * sd**2 + noise
            log_density -= df / 2 * (np.log(expected) + scatter / expected)
        mass = np.exp(log_density - log_density.max())
        passed = (np.cumsum(mass) - mass / 2) / mass.sum()
        return self.generator.permutation(np.interp(_EVEN_SHARES, passed, sd)) ** 2
