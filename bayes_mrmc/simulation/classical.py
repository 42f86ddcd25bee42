"""The U-statistic and Obuchowski-Rockette analyses of one simulated study, on the device.

They give what `estimators.ustat` and `estimators.obuchowski_rockette` give for the study's table.
All that depends on the design alone is worked out in NumPy while tracing.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float
from scipy import special

from bayes_mrmc.estimators.obuchowski_rockette import ObuchowskiRockette
from bayes_mrmc.estimators.ustat import has_collapsed
from bayes_mrmc.simulation.counting import Counts
from bayes_mrmc.simulation.measured import ByCell, ByUnit, Frame, Measured, inverse, pair_sums
from bayes_mrmc.study.contrasts import Target

_EPSILON = float(np.finfo(float).eps)
_DEGREE = 40
_MAIN_EFFECTS = [6, 5, 3]
"""The moments that share only the negative, only the positive and only the reader."""


class Estimate(NamedTuple):
    estimate: Any
    variance: Any
    df: Any


def t_quantile(df: Float[Array, "..."], probability: float) -> Float[Array, "..."]:
    """For df from 1 to infinity, by a Chebyshev series in 1 / df; JAX has no such function."""
    angle = jnp.arccos(jnp.clip(2 / df - 1, -1, 1))
    terms = jnp.cos(angle[..., None] * np.arange(_DEGREE + 1)) * _log_t_series(probability)
    return jnp.exp(terms.sum(axis=-1))


def _log_t_series(probability: float) -> np.ndarray:
    return np.polynomial.chebyshev.chebinterpolate(
        lambda x: np.log(special.stdtrit(2 / (x + 1), probability)), _DEGREE
    )


def u_statistic(
    counts: Counts, frame: Frame, targets: Sequence[Target], anova: Sequence[Estimate]
) -> list[Estimate]:
    """The pooled estimate, its unbiased variance and the BDG degrees of freedom.

    The last are NaN where the variance has collapsed beside Obuchowski-Rockette's, in `anova`.
    """
    sampled = np.isin(np.arange(frame.design.readers), frame.cells.reader[frame.cells.sampled])
    products, terms = _moment_sums(counts, sampled), _moment_terms(frame, sampled)

    # By inclusion and exclusion, from pairs that share at least some indices to exactly those.
    one = np.array([[1, 0], [-1, 1]])
    exactly = np.kron(one, np.kron(one, one))
    exact_terms = terms @ exactly.T
    moments = (products[..., None, :] * exactly).sum(axis=-1) * inverse(exact_terms)
    weights = (exact_terms / terms[..., -1:])[..., :-1]
    covariance = (weights * (moments[..., :-1] - moments[..., -1:])).sum(axis=-1)
    covariance = jnp.where(exact_terms[..., -1] > 0, covariance, jnp.nan)

    biased = products * inverse(terms)
    mle = (weights * (biased[..., :-1] - biased[..., -1:])).sum(axis=-1)
    shared = terms[..., _MAIN_EFFECTS] / terms[..., -1:]
    squares = (biased[..., _MAIN_EFFECTS] - biased[..., -1:]) * (shared > 0)
    with np.errstate(divide="ignore"):
        effect_df = np.maximum(np.floor(1 / shared - 0.5), 1)
    means = counts.positive.sum(axis=(1, 2)) / np.sqrt(np.diag(terms[..., -1]))

    estimates = []
    for (a, b), other in zip(targets, anova, strict=True):
        estimate, variance, fewest = means[a], covariance[a, a], effect_df[a, a]
        spread, mle_variance = squares[a, a] ** 2 / fewest**3, mle[a, a]
        if b is not None:
            estimate -= means[b]
            variance += covariance[b, b] - 2 * covariance[a, b]
            mle_variance += mle[b, b] - 2 * mle[a, b]
            fewest = np.minimum(fewest, effect_df[b, b])
            paired = (squares[a, a] + squares[b, b] - 2 * squares[a, b]) ** 2 / fewest**3
            unpaired = spread + squares[b, b] ** 2 / effect_df[b, b] ** 3
            spread = jnp.where(shared[a, b] > 0, paired, unpaired)
        # Rounding must not give perfect readers an interval.
        variance = jnp.where(abs(variance) < 16 * _EPSILON * weights[a, a].sum(), 0.0, variance)
        df = variance**2 / jnp.where(spread.sum() > 0, spread.sum(), jnp.inf)
        collapsed = has_collapsed(variance, mle_variance, other.variance)
        df = jnp.where(collapsed, jnp.nan, jnp.maximum(df, fewest.min()))
        estimates.append(Estimate(estimate, variance, df))
    return estimates


def _moment_sums(
    counts: Counts, sampled: Bool[np.ndarray, " reader"]
) -> Float[Array, "modality modality 8"]:
    """Products of successes over pairs that share at least the indices of M1 to M8."""
    everyone = np.ones(counts.positive.shape[:2])
    by_case = counts.positive, counts.negative, counts.positive.sum(axis=-1, keepdims=True)
    within = [pair_sums(values, everyone * sampled)[0] for values in by_case]
    total = [pair_sums(values, everyone)[1] for values in by_case]
    return jnp.stack([(counts.within * sampled).sum(axis=-1), *within, counts.total, *total], -1)


def _moment_terms(
    frame: Frame, sampled: Bool[np.ndarray, " reader"]
) -> Float[np.ndarray, "modality modality 8"]:
    """How many products each of those sums has."""
    cells, member = frame.cells, frame.cells.membership

    def shared_and_all(mask: np.ndarray) -> list[Any]:
        read = mask[frame.used].astype(float)
        return [read @ read.T, np.outer(*[read.sum(axis=1)] * 2)]

    if frame.ranked:
        negative, positive = map(shared_and_all, frame.design.masks)
    else:  # the one stratum takes the positives' place, and no negative is ever shared
        negative, positive = [0, 1], shared_and_all(frame.masks[0])
    readers = cells.same_reader & sampled[cells.reader], 1
    sums = [member.T @ (r * p * n) @ member for r in readers for p in positive for n in negative]
    return np.stack(sums, axis=-1)


def obuchowski_rockette(
    measured: Measured, frame: Frame, targets: Sequence[Target]
) -> list[Estimate]:
    """With the jackknife covariance, or for clustered cases Obuchowski's (1997)."""
    terms = (_jackknife if frame.design.cluster is None else _clustered)(measured, frame)
    estimates = []
    for a, b in targets:
        used = frame.used if b is None else compared_cells(frame, a, b)
        sums = sum(factor * pair_sums(values, scale * used) for factor, values, scale in terms)
        table = _Table(measured.estimate, used, *jnp.asarray(sums))
        if b is None:
            estimate = table.single(a)
        elif (frame.used[[a, b]].sum(axis=1) == 1).any():
            estimate = table.against_one(a, b)
        else:
            estimate = table.difference(a, b)
        variance = jnp.where(abs(estimate.variance) < (16 * _EPSILON) ** 2, 0.0, estimate.variance)
        estimates.append(estimate._replace(variance=variance))
    return estimates


def compared_cells(frame: Frame, a: int, b: int) -> Bool[np.ndarray, "modality reader"]:
    """The cells on which Obuchowski-Rockette compares two modalities."""
    used = frame.used.copy()
    rules = ObuchowskiRockette(frame.cells, np.empty(0), np.empty((0, 0)))
    used[frame.used] = rules.cells_used([a, b])
    return used


type _Terms = list[tuple[float, ByUnit, ByCell]]
"""The case covariance as a sum of factor x the Gram matrix of values x scale."""


def _jackknife(measured: Measured, frame: Frame) -> _Terms:
    cases = sum(mask.any(axis=(0, 1)).sum() for mask in frame.masks)
    factor, scales = (cases - 1) / cases, [1 / np.maximum(count - 1, 1) for count in frame.counts]
    if measured.drift is None:
        return [(factor, *each) for each in zip(measured.influence, scales, strict=True)]
    terms, total = [], jnp.zeros(())
    for values, drift, mask, scale in zip(
        measured.influence, measured.drift, frame.masks, scales, strict=True
    ):
        terms.append((factor, values + drift[..., None] * mask, scale))
        total += drift * mask.sum(axis=-1) * scale
    return [*terms, (-factor / cases, total[..., None], np.ones(total.shape))]


def _clustered(measured: Measured, frame: Frame) -> _Terms:
    def bessel(read: Bool[np.ndarray, "modality reader patient"]) -> ByCell:
        return np.sqrt(read.sum(axis=-1) / np.maximum(read.sum(axis=-1) - 1, 1))

    shares = frame.patient_shares(measured)
    terms = [(1.0, share, bessel(read)) for share, read in zip(shares, frame.units, strict=True)]
    if len(shares) == 2:  # the products between classes, as a square less its two parts
        either = bessel(frame.units[0] | frame.units[1])
        terms += [(1.0, shares[0] + shares[1], either), *((-1.0, each, either) for each in shares)]
    return terms


class _Table(NamedTuple):
    """The estimates of the cells in use, and sums of their covariances over cases."""

    estimate: ByCell
    used: Bool[np.ndarray, "modality reader"]
    within: Float[Array, "modality modality"]
    total: Float[Array, "modality modality"]

    def own(self, modality: int) -> Float[Array, " reader"]:
        return self.estimate[modality][self.used[modality]]

    def single(self, a: int) -> Estimate:
        return _one_sample(self.own(a), self.within[a, a], self.total[a, a])

    def against_one(self, a: int, b: int) -> Estimate:
        """One modality, or each, has a single reader: an algorithm, say."""
        differences = self.own(a) - self.own(b)
        times_a, times_b = (differences.size // self.own(each).size for each in (a, b))
        within = times_a * self.within[a, a] + times_b * self.within[b, b] - 2 * self.total[a, b]
        total = times_a**2 * self.total[a, a] + times_b**2 * self.total[b, b]
        return _one_sample(differences, within, total - 2 * times_a * times_b * self.total[a, b])

    def difference(self, a: int, b: int) -> Estimate:
        first, second = self.own(a), self.own(b)
        m, n, both = first.size, second.size, (self.used[a] & self.used[b]).sum()
        between = self.total - self.within
        cov2 = (between[a, a] + between[b, b]) / (m * (m - 1) + n * (n - 1))
        cov3 = between[a, b] / (m * n - both)
        if both == m == n:
            df = n - 1
            square = (first - second).var(ddof=1) / 2
        else:  # readers within modalities (Hillis 2014)
            df = m + n - 2
            square = (m * first.var() + n * second.var()) / df
        return _hillis(
            first.mean() - second.mean(), square * (1 / m + 1 / n), 2 * (cov2 - cov3), df
        )


def _one_sample(estimates: Float[Array, " reader"], within: Array, total: Array) -> Estimate:
    n = estimates.size
    if n == 1:
        return Estimate(estimates[0], total, jnp.inf)
    return _hillis(
        estimates.mean(), estimates.var(ddof=1) / n, (total - within) / (n * n - n), n - 1
    )


def _hillis(estimate: Array, reader_part: Array, case_part: Array, df: int) -> Estimate:
    variance = reader_part + jnp.maximum(case_part, 0.0)
    return Estimate(
        estimate, variance, jnp.where(reader_part > 0, df * (variance / reader_part) ** 2, jnp.inf)
    )
