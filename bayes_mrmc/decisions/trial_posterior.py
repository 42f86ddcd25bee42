"""The summary posterior of one simulated study, on the device."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.scipy.special import ndtri
from jax.scipy.stats import norm
from jaxtyping import Array
from scipy import sparse

from bayes_mrmc.models.summary import borrowing
from bayes_mrmc.models.summary.covariance import ByModality, Pooled, case_covariance, evened, pool
from bayes_mrmc.models.summary.layout import Layout, make_layout
from bayes_mrmc.models.summary.marginals import (
    Linear,
    Marginal,
    Scalar,
    Skew,
    is_skewed,
    select,
)
from bayes_mrmc.models.summary.own_readers import fit_own, pick
from bayes_mrmc.models.summary.priors import SummaryPriors
from bayes_mrmc.models.summary.quadrature import NODES, Mixture, integrate, joint_prior_scale
from bayes_mrmc.models.summary_balanced import Groups, find_groups, integrate_groups
from bayes_mrmc.simulation.design import Design
from bayes_mrmc.simulation.endpoints import DeviceAuc
from bayes_mrmc.simulation.measured import ByCell, DeviceEndpoint, Frame, Measured, pair_sums
from bayes_mrmc.study.contrasts import Target

_TOLERANCE = 1e-11
_MOST_STEPS = 60


class _QuickLinear(Linear):
    """The same quantiles as bisection finds, in a tenth of the steps."""

    def quantile(self, probability: Scalar) -> Array:
        goal, odds = ndtri(probability), jnp.sqrt(probability / (1 - probability))

        def step(state: tuple[Array, ...]) -> tuple[Array, ...]:
            # Newton's method on the probit scale, where the distribution is nearly a line.
            steps, _, value, low, high = state
            probit = ndtri(self.cdf(value))
            density = self.weight @ norm.pdf(value, self.means, self.sds)
            low, high = jnp.where(probit < goal, value, low), jnp.where(probit < goal, high, value)
            proposal = value + (goal - probit) * norm.pdf(probit) / density
            proposal = jnp.where((low <= proposal) & (proposal <= high), proposal, (low + high) / 2)
            return steps + 1, abs(proposal - value), proposal, low, high

        mean, sd = self.mean, self.sd
        start: Any = jnp.array(0), sd, mean + goal * sd, mean - sd / odds, mean + sd * odds
        return jax.lax.while_loop(
            lambda state: (state[0] < _MOST_STEPS) & (state[1] > _TOLERANCE), step, start
        )[2]


@dataclass(frozen=True, eq=False)
class SummaryModel:
    """`models.summary.fit_summary` for one design, in shares of the endpoint's largest value."""

    design: Design
    endpoint: DeviceEndpoint
    priors: SummaryPriors
    targets: Sequence[Target]
    """A prior on the difference is about the first."""
    margin: bool = False
    """Whether differences will be set against one."""

    @cached_property
    def frame(self) -> Frame:
        return Frame(self.design, self.endpoint.classes)

    @cached_property
    def layout(self) -> Layout:
        frame = self.frame
        return make_layout(
            frame.cells,
            [sparse.csr_array(read[frame.used]) for read in frame.units],
            [count[frame.used].mean() for count in frame.counts],
            self.endpoint,
            self.design.cluster is not None,
        )

    @property
    def _skewed(self) -> bool:
        return is_skewed(
            isinstance(self.endpoint, DeviceAuc),
            self.design.cluster is not None,
            not self.frame.cells.sampled.all(),
            self.margin,
        )

    @cached_property
    def _groups(self) -> Groups | None:
        return find_groups(self.layout, self.frame.used)

    def products(self, measured: Measured) -> tuple[ByModality, ByModality]:
        """Of influence values, summed over pairs of different readers and over single readers."""
        values = measured.influence
        scales = [np.ones(self.frame.used.shape)] * len(values)
        if self.design.cluster is not None:
            values = (jnp.asarray(sum(self.frame.patient_shares(measured))),)
            scales = [np.any(self.frame.units, axis=0).sum(axis=-1)]
        within, total = jnp.stack(list(map(pair_sums, values, scales)), axis=1)
        return total - within, within

    def mixture(self, estimate: ByCell, pooled: Pooled) -> Mixture:
        return self._borrow(self._flat(estimate, pooled))[0]

    def marginals(self, estimate: ByCell, pooled: Pooled) -> list[Marginal]:
        layout, flat = self.layout, self._flat(estimate, pooled)
        mixture, bend = self._borrow(flat)
        skew = Skew.of(flat)._replace(bend=bend) if self._skewed else None

        @cache
        def linear_of(test: int, reference: int | None) -> Linear:
            linear = _linear(mixture, test, reference)
            if (picker := pick(layout, test, reference)) is not None:
                cells, covariance = estimate[self.frame.used], case_covariance(layout, pooled)
                return linear.spread_like(fit_own(layout, picker, cells, covariance, self._given))
            if reference is not None and self._groups and self._groups.contrasts_ignore_readers:
                weight, means, sds = (each.reshape(-1, NODES, NODES) for each in linear)
                parts = weight.sum(axis=1), means[:, 0], sds[:, 0]
                return _QuickLinear(*(each.ravel() for each in parts))
            return linear

        return [select(linear_of, each, layout.bounds, skew) for each in self.targets]

    def posteriors(self, measured: Measured) -> list[Marginal]:
        return self.marginals(measured.estimate, pool(self.layout, *self.products(measured)))

    @property
    def _given(self) -> np.ndarray:
        scales = self.priors.reader_scale, self.priors.modality_reader_scale
        return np.array(scales, float) / self.endpoint.largest

    def _flat(self, estimate: ByCell, pooled: Pooled) -> Mixture:
        layout, cells, pooled = self.layout, estimate[self.frame.used], evened(self.layout, pooled)
        scale = joint_prior_scale(layout, cells, self._given)
        if self._groups is None:
            return integrate(layout, cells, case_covariance(layout, pooled), scale)
        return integrate_groups(layout, self._groups, estimate, pooled, scale)

    def _borrow(self, flat: Mixture) -> tuple[Mixture, Scalar]:
        prior, (test, reference) = self.priors.difference, self.targets[0]
        if prior is None or reference is None:
            return flat, 1.0
        mixture = borrowing.with_prior(flat, prior, test, reference, self.endpoint.largest)
        return mixture, borrowing.study_share(flat, mixture, test, reference)


def _linear(mixture: Mixture, a: int, b: int | None) -> _QuickLinear:
    """As `marginals.combination`, by slices that the compiler can trace back to their sources."""
    mean, variance = mixture.mean[:, a], mixture.covariance[:, a, a]
    if b is not None:
        mean -= mixture.mean[:, b]
        variance += mixture.covariance[:, b, b] - 2 * mixture.covariance[:, a, b]
    return _QuickLinear(mixture.weight, mean, jnp.sqrt(variance))
