"""The statistics of one simulated study, from dense arrays on the device.

All that depends on the design alone is worked out in NumPy while tracing, and no matrix over cells
is formed.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float

from bayes_mrmc.arrays import inverse
from bayes_mrmc.decisions.statistics import Statistics, layout_of
from bayes_mrmc.errors import InputError
from bayes_mrmc.estimators.dense import ByCell, ByUnit, Frame, Measured, Summed, pair_sums
from bayes_mrmc.estimators.endpoints import Endpoint
from bayes_mrmc.estimators.obuchowski_rockette import ObuchowskiRockette
from bayes_mrmc.estimators.ustat import UStatistics, moment_totals, pair_terms
from bayes_mrmc.models.summary.layout import Weights

type _Terms = list[tuple[float, ByUnit, ByCell]]
"""The case covariance is a sum of factor x the Gram matrix of values x scale."""


@dataclass(eq=False)
class SimulatedStatistics(Statistics):
    measured: Measured
    frame: Frame
    endpoint: Endpoint

    def __post_init__(self) -> None:
        self.layout = layout_of(self.frame.design, self.endpoint)

    @property
    def estimates(self) -> ByUnit:
        return self.measured.estimate[..., None]

    @cached_property
    def shares(self) -> Sequence[ByUnit]:
        scaled = [
            values * self.frame.table(scale)[..., None]
            for values, scale in zip(self.measured.influence, self.layout.share, strict=True)
        ]
        return [sum(self.frame.by_patient(scaled))] if self.layout.clustered else scaled

    @property
    def influence_range(self) -> Array:
        # Influence values are centred, so the zeros of unread cases lie within their range.
        return jnp.max(jnp.stack([jnp.ptp(values) for values in self.measured.influence]))

    @property
    def has_one_sign(self) -> Array:
        return self.measured.estimate.min() * self.measured.estimate.max() >= 0

    def combine(self, weights: Weights, values: ByUnit) -> tuple[Float[Array, " unit"], Array]:
        reader = np.zeros(self.frame.used.shape)
        reader[:, : len(weights.reader)] = weights.reader.T
        if isinstance(values, Summed):
            return values.combine(weights.contrast, self.frame.table(self.layout.means.sum(axis=0)))
        means = [_weighted(self.frame.table(row), values).sum(axis=0) for row in self.layout.means]
        residuals = _weighted(reader, [own - mean for own, mean in zip(values, means, strict=True)])
        total = sum(each * mean for each, mean in zip(weights.contrast, means, strict=True) if each)
        return jnp.asarray(total), (residuals**2).sum()

    @cached_property
    def u_statistics(self) -> UStatistics | None:
        frame, counts = self.frame, self.measured.successes
        if counts is None or self.layout.clustered:
            return None
        sampled = self.frame.table(frame.cells.sampled).any(axis=0)
        everyone = np.ones(frame.used.shape)
        wins = counts.positive.sum(axis=-1)
        by_case = counts.positive, counts.negative, wins[..., None]
        within = [pair_sums(values, everyone * sampled)[0] for values in by_case]
        total = [pair_sums(values, everyone)[1] for values in by_case]
        products = [(counts.within * sampled).sum(axis=-1), *within, counts.total, *total]

        # A mean over one stratum takes the positives' place.
        masks = frame.design.masks if frame.ranked else frame.masks
        read = [mask[frame.used].astype(float) for mask in masks]
        shared = [None, *(each @ each.T for each in read)]
        terms = moment_totals(frame.cells, pair_terms(*shared[-2:]))
        return UStatistics(wins.sum(axis=1), jnp.stack(products, -1), terms)

    def obuchowski_rockette(self, covariance: str, fixed: str | None) -> ObuchowskiRockette:
        if covariance == "unbiased":
            raise InputError("Simulated studies take the jackknife or DeLong's covariance.")
        terms = self._jackknife() if covariance == "jackknife" else self._delong()

        def sums(used: Bool[np.ndarray, " cell"]) -> Any:
            chosen = self.frame.table(used)
            return sum(factor * pair_sums(each, scale * chosen) for factor, each, scale in terms)

        layout, estimate = self.layout, self.measured.estimate[self.frame.used]
        return ObuchowskiRockette(layout.cells, estimate, sums, fixed, layout.crossed_over)

    def _jackknife(self) -> _Terms:
        measured, frame = self.measured, self.frame
        cases = sum(mask.any(axis=(0, 1)).sum() for mask in frame.masks)
        factor, scales = (cases - 1) / cases, [1 / np.maximum(n - 1, 1) for n in frame.counts]
        if measured.drift is None:
            return [(factor, *each) for each in zip(measured.influence, scales, strict=True)]
        terms, total = [], jnp.zeros(())
        for values, drift, mask, scale in zip(
            measured.influence, measured.drift, frame.masks, scales, strict=True
        ):
            terms.append((factor, values + drift[..., None] * mask, scale))
            total += drift * mask.sum(axis=-1) * scale
        return [*terms, (-factor / cases, total[..., None], np.ones(total.shape))]

    def _delong(self) -> _Terms:
        """For clustered cases DeLong's covariance takes Obuchowski's (1997) form."""

        def bessel(read: Bool[np.ndarray, "modality reader unit"]) -> ByCell:
            return np.sqrt(read.sum(axis=-1) / np.maximum(read.sum(axis=-1) - 1, 1))

        frame = self.frame
        by_case = zip(self.measured.influence, frame.counts, strict=True)
        shares = frame.by_patient([values * inverse(n)[..., None] for values, n in by_case])
        terms = [(1.0, each, bessel(read)) for each, read in zip(shares, frame.units, strict=True)]
        if len(shares) == 2 and self.layout.clustered:
            # These are the products between classes, as a square less its two parts.
            either = bessel(frame.units[0] | frame.units[1])
            terms += [(1.0, sum(shares), either), *((-1.0, each, either) for each in shares)]
        return terms


def _weighted(
    table: Float[np.ndarray, "modality reader"], values: Any
) -> Float[Array, "reader unit"]:
    """Sum over the modalities. Those with no weight are never touched."""
    terms = [row[:, None] * own for row, own in zip(table, values, strict=True) if row.any()]
    return sum(terms, jnp.zeros((1, 1)))
