"""The few numbers of a study that the posterior of one estimand depends on."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from functools import cached_property
from typing import Any, NamedTuple

from jaxtyping import Float

from bayes_mrmc.arrays import namespace
from bayes_mrmc.models.summary.distributions import TINY
from bayes_mrmc.models.summary.layout import Estimand, Layout, Weights
from bayes_mrmc.study.contrasts import Target


class Evidence(NamedTuple):
    """Variances are those of the estimate, not of one reader. Leading axes are free."""

    estimate: Float[Any, "*batch"]
    scatter: Float[Any, "*batch"]
    """The variance that the readers' scatter implies: s^2 / J in a crossed study."""
    noise: Float[Any, "*batch stratum"]
    """What the sample of cases is expected to add to that scatter."""
    variance: Float[Any, "*batch stratum"]
    """The variance over cases, for these readers: the sum of the cases' squared shares of error."""
    third: Float[Any, "*batch stratum"]
    fourth: Float[Any, "*batch stratum"]
    """The sums of their third and fourth powers."""
    span: Any = 1.0
    """The endpoint's range or, where it has no bound, twice that of its influence values."""
    level: Any = None
    """For a difference on a bounded scale, its modalities' mean as a share of the span."""
    relative_variance: Any = None
    """For a mean, the variance of its modalities' mean over that one's square. It is 0 unless all
    readers' estimates have one sign."""
    first_error: Any = 0.0
    """For one modality that made no error, what a first would take away, where that is imputed."""

    @property
    def total_variance(self) -> Float[Any, "*batch"]:
        """The readers' scatter and what they share, but at least the variance over cases."""
        of_cases, noise = self.variance.sum(axis=-1), self.noise.sum(axis=-1)
        return of_cases + namespace(noise).maximum(self.scatter - noise, 0.0) + TINY


class Influences(ABC):
    """A study's estimates and influence values, however they are held."""

    layout: Layout

    @property
    @abstractmethod
    def estimates(self) -> Any:
        """Each cell's estimate, laid out as the shares are, as if of a single unit."""

    @property
    @abstractmethod
    def shares(self) -> Sequence[Any]:
        """For each stratum, each unit's share of each cell's error. Clusters are one stratum."""

    @property
    @abstractmethod
    def influence_range(self) -> Any:
        """The largest gap between two influence values of a stratum."""

    @property
    @abstractmethod
    def has_one_sign(self) -> Any:
        """Whether all cells' estimates lie on one side of zero."""

    @abstractmethod
    def combine(self, weights: Weights, values: Any) -> tuple[Float[Any, " unit"], Any]:
        """Each unit's weighted sum over cells, and the sum of all readers' squared residuals.

        A reader's residual is the weighted sum of that reader's cells less their modalities' means.
        """

    def about(self, target: Target) -> tuple[Estimand, Evidence]:
        """All that the posterior of (test, reference), or of one modality, depends on."""
        if target not in self._known:
            weights = self.layout.weights(target)
            found, endpoint = self.evidence(weights), self.layout.endpoint
            if endpoint.varies_by_factors:
                level = self.evidence(self.layout.combination(abs(weights.contrast)))
                relative = level.total_variance / (level.estimate**2 + TINY)
                found = found._replace(relative_variance=self.has_one_sign * relative)
            if target[1] is None and endpoint.imputes_first_error:
                is_perfect, error = found.estimate > 1 - 1e-9, found.variance.sum() ** 0.5
                found = found._replace(first_error=namespace(error).where(is_perfect, error, 0.0))
            if target[1] is not None and endpoint.is_bounded:
                both = weights._replace(contrast=abs(weights.contrast) / 2)
                found = found._replace(level=self.combine(both, self.estimates)[0][0] / found.span)
            self._known[target] = weights.estimand, found
        return self._known[target]

    @cached_property
    def _known(self) -> dict[Target, tuple[Estimand, Evidence]]:
        return {}

    def evidence(self, weights: Weights) -> Evidence:
        estimate, scatter = self.combine(weights, self.estimates)
        xp, sums = namespace(estimate), []
        for shares in self.shares:
            error, noise = self.combine(weights, shares)
            powers = (error**2).sum(), (error**3).sum(), (error**4).sum()
            sums.append((weights.correction * noise, *powers))
        noise, variance, third, fourth = (xp.stack(each) for each in zip(*sums, strict=True))
        endpoint = self.layout.endpoint
        span = endpoint.largest if endpoint.is_bounded else 2 * self.influence_range
        return Evidence(
            estimate[0], weights.correction * scatter, noise, variance, third, fourth, span
        )
