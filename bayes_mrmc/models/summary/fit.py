"""The summary model fitted to one study's measurements."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float
from scipy import special

from bayes_mrmc.estimators.case_covariance import influence_shares
from bayes_mrmc.estimators.cells import Measurements, gram
from bayes_mrmc.estimators.endpoints import Auc
from bayes_mrmc.models.summary import marginals
from bayes_mrmc.models.summary.covariance import Pooled, case_covariance, evened, pool, sum_products
from bayes_mrmc.models.summary.layout import Bounds, Layout, make_layout
from bayes_mrmc.models.summary.marginals import Linear, Marginal, Skew
from bayes_mrmc.models.summary.own_readers import fit_own, pick
from bayes_mrmc.models.summary.priors import SummaryPriors
from bayes_mrmc.models.summary.quadrature import Mixture, integrate, joint_prior_scale
from bayes_mrmc.models.summary.reader_sds import describe_sds
from bayes_mrmc.runtime import computing
from bayes_mrmc.study.contrasts import Target


@dataclass(frozen=True)
class Posterior:
    mean: float
    sd: float
    interval: tuple[float, float]
    probability_greater: float | None
    """Than zero for a difference, and than chance for one modality's AUC."""


@dataclass(frozen=True, eq=False)
class SummaryFit:
    """Arrays are NumPy, on a scale where the endpoint runs from 0 to 1; methods undo that."""

    mixture: Mixture
    pooled: Pooled
    priors: SummaryPriors
    """With the default scales filled in."""
    bounds: Bounds
    largest: float
    skew: Skew | None
    """See `marginals.is_skewed`."""
    own: Mapping[Target, Linear]
    """Where a spread comes from `own_readers`; a contrast's test is the later modality."""

    def linear(self, test: int, reference: int | None) -> Linear:
        """On the model's unbounded scale."""
        if reference is not None and reference > test:
            weight, means, sds = self.linear(reference, test)
            return Linear(weight, -means, sds)
        joint, own = self._joint(test, reference), self.own.get((test, reference))
        return joint if own is None else joint.spread_like(own)

    def posterior(
        self, test: int, reference: int | None, level: float = 0.95, null: float | None = 0.0
    ) -> Posterior:
        """Of test - reference, or of the one modality where there is no reference."""
        return describe(self._marginal(test, reference), level, null, self.largest)

    def probability_above(self, test: int, reference: int | None, value: float) -> float:
        probability = self.posterior(test, reference, null=value).probability_greater
        assert probability is not None
        return probability

    def reader_sds(self, level: float = 0.95) -> dict[str, Posterior]:
        """The SDs of the reader and modality x reader effects, and of their sum, "total"."""
        with computing("cpu"):
            found = jax.device_get(describe_sds(self.mixture, self.bounds, level))
        scaled = {name: (self.largest * each).tolist() for name, each in found.items()}
        return {
            name: Posterior(mean, sd, (low, high), None)
            for name, (mean, sd, low, high) in scaled.items()
        }

    def draws(
        self, seed: int, count: int
    ) -> tuple[Float[np.ndarray, "draw modality"], Float[np.ndarray, "draw 2"]]:
        """Independent draws of the means, on the model's unbounded scale, and of the two SDs."""
        random = np.random.default_rng(seed)
        weight, mean, covariance, sd = map(np.asarray, self.mixture)
        component = random.choice(weight.size, count, p=weight)
        noise = random.standard_normal((count, mean.shape[1], 1))
        means = mean[component] + (np.linalg.cholesky(covariance[component]) @ noise)[..., 0]
        return self.largest * means, self.largest * sd[component]

    def carry(
        self, means: Float[np.ndarray, "draw modality"], test: int, reference: int | None
    ) -> Float[np.ndarray, " draw"]:
        """Draws of one mean or difference on its bounded scale, as `posterior` reports it."""
        values = means[:, test] - (0 if reference is None else means[:, reference])
        with computing("cpu"):
            before, after = (
                _quantiles(each)
                for each in (self._joint(test, reference), self._marginal(test, reference))
            )
        return self.largest * np.interp(values / self.largest, before, after)

    def _joint(self, test: int, reference: int | None) -> Linear:
        order = np.arange(self.mixture.mean.shape[1])
        return marginals.combination(self.mixture, (order == test) * 1.0 - (order == reference))

    def _marginal(self, test: int, reference: int | None) -> Marginal:
        return marginals.select(self.linear, (test, reference), self.bounds, self.skew)


def describe(marginal: Marginal, level: float, null: float | None, unit: float = 1.0) -> Posterior:
    """`unit` is what 1 on the marginal's scale stands for."""
    with computing("cpu"):
        mean, sd, low, high, above = map(float, _describe(marginal, level, (null or 0.0) / unit))
    interval = unit * max(low, -1.0), unit * min(high, 1.0)
    chance = None if null is None else min(max(above, 0.0), 1.0)
    return Posterior(unit * mean, unit * sd, interval, chance)


def fit_summary(
    measurements: Measurements,
    priors: SummaryPriors | None = None,
    device: str | None = None,
    margin: bool = False,
) -> SummaryFit:
    """The posterior under a flat prior on the means; `borrowing` applies one on a difference.

    `margin` says that differences will be set against a margin.
    """
    priors = replace(priors or SummaryPriors(), difference=None)
    endpoint = measurements.endpoint
    layout, products = layout_of(measurements), _unit_products(measurements)
    given = np.array([priors.reader_scale, priors.modality_reader_scale], float) / endpoint.largest
    estimate, modalities = measurements.estimate / endpoint.largest, measurements.cells.modalities
    with computing(device):
        mixture, pooled, covariance, scales = jax.device_get(
            _fit(layout, estimate, products / endpoint.largest**2, given)
        )
        own = {
            (test, reference): jax.device_get(fit_own(layout, picker, estimate, covariance, given))
            for test in range(modalities)
            for reference in (None, *range(test))
            if (picker := pick(layout, test, reference)) is not None
        }
    priors = SummaryPriors(*(endpoint.largest * scales).tolist())
    skewed = marginals.is_skewed(
        isinstance(endpoint, Auc),
        measurements.cluster is not None,
        not measurements.cells.sampled.all(),
        margin,
    )
    skew = Skew.of(mixture) if skewed else None
    return SummaryFit(mixture, pooled, priors, layout.bounds, endpoint.largest, skew, own)


def layout_of(measurements: Measurements) -> Layout:
    return make_layout(
        measurements.cells,
        measurements.units_read,
        [each.counts.mean() for each in measurements.strata],
        measurements.endpoint,
        measurements.cluster is not None,
    )


def _unit_products(measurements: Measurements) -> Float[np.ndarray, "stratum cell cell"]:
    shares, read = list(map(influence_shares, measurements.strata)), measurements.units_read
    if measurements.cluster is not None:
        shares, read = [measurements.cluster_totals(sum(shares))], [sum(read) > 0]
    units = [each.sum(axis=1) for each in read]
    return np.array([gram(s) * np.outer(n, n) for s, n in zip(shares, units, strict=True)])


@jax.jit
def _fit(
    layout: Layout,
    estimate: Float[Array, " cell"],
    products: Float[Array, "stratum cell cell"],
    given_scale: Float[Array, "2"],
) -> tuple[Mixture, Pooled, Float[Array, "cell cell"], Float[Array, "2"]]:
    scale = joint_prior_scale(layout, estimate, given_scale)
    pooled = pool(layout, *sum_products(layout, products))
    mixture = integrate(layout, estimate, case_covariance(layout, evened(layout, pooled)), scale)
    return mixture, pooled, case_covariance(layout, pooled), scale


@jax.jit
def _describe(marginal: Marginal, level: float, null: float) -> tuple[Array, ...]:
    low, high = jax.vmap(marginal.quantile)((1 + jnp.array([-level, level])) / 2)
    return marginal.mean, marginal.sd, low, high, 1 - marginal.cdf(null)


@jax.jit
def _quantiles(marginal: Marginal) -> Float[Array, " point"]:
    return jax.vmap(marginal.quantile)(special.ndtr(np.linspace(-5, 5, 101)))
