"""Aided reading: a second score that differs from the first only where a flag is accepted."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax.scipy.special import ndtr
from jax.scipy.stats import norm
from jaxtyping import Array, ArrayLike, Float, PRNGKeyArray

from bayes_mrmc.errors import InputError
from bayes_mrmc.simulation.bivariate import bivariate_cdf, unit_quadrature
from bayes_mrmc.simulation.checks import numbers, variances
from bayes_mrmc.simulation.design import Design
from bayes_mrmc.simulation.formula import CaseDraws, Formula
from bayes_mrmc.simulation.scores import Scores

type Parameter = Float[Array, ""] | float

_NODES = 200
_FAR = 9.0
"""Standard deviations beyond which the gap between two scores has no mass to speak of."""
_VARIANCES = ("reader", "case", "noise", "flag_noise", "accept_reader", "accept_noise")


class AidedReading(NamedTuple):
    """Modality A is unaided and B aided. Each name in brackets is a normal term's variance:

        unaided  = separation x truth + (reader) + (case) + (noise)
        flagged  = flag_separation x truth + flag_case x the case term + (flag_noise) > flag_cut
        accepted = (accept_reader) + (accept_noise) > accept_cut
        aided    = unaided + boost, if the case is flagged and the reader accepts

    The reader term is drawn for each truth class. All readers see the same flags.
    """

    separation: Parameter = 1.3
    reader: Parameter = 0.03
    case: Parameter = 0.5
    noise: Parameter = 0.5
    flag_separation: Parameter = 1.8
    flag_case: Parameter = 0.6
    flag_noise: Parameter = 0.8
    flag_cut: Parameter = 1.2
    accept_reader: Parameter = 0.3
    accept_noise: Parameter = 1.0
    accept_cut: Parameter = 0.3
    boost: Parameter = 1.2

    modalities = 2
    tied = False

    def auc(self) -> Float[Array, " modality"]:
        """The aid changes a comparison only if it lifts one of the two scores past the other."""
        gap_sd = jnp.sqrt(2 * (self.reader + self.case + self.noise))
        unaided = ndtr(self.separation / gap_sd)
        gain = self._reversals(gap_sd, lifted=1) - self._reversals(gap_sd, lifted=0)
        return jnp.stack([unaided, unaided + gain])

    def positive_rate(self, threshold: ArrayLike) -> Float[Array, "modality truth"]:
        truth = jnp.arange(2)
        sd = jnp.sqrt(self.reader + self.case + self.noise)
        flag_sd = jnp.sqrt(self.flag_case**2 * self.case + self.flag_noise)
        unaided = (self.separation * truth - threshold) / sd
        flag = (self.flag_separation * truth - self.flag_cut) / flag_sd
        rho = self.flag_case * self.case / (sd * flag_sd)
        before, after = (bivariate_cdf(unaided + lift / sd, flag, rho) for lift in (0, self.boost))
        accepted = ndtr(-self.accept_cut / jnp.sqrt(self.accept_reader + self.accept_noise))
        return ndtr(unaided) + jnp.stack([0 * unaided, accepted * (after - before)])

    def moved(self, modality: int, step: float, of_negatives: bool) -> "AidedReading":
        """Change the algorithm by this step, whichever modality is named."""
        amount = step * (self.flag_case**2 * self.case + self.flag_noise) ** 0.5
        if of_negatives:
            return self._replace(flag_cut=self.flag_cut + amount)
        return self._replace(flag_separation=self.flag_separation + amount)

    def _reversals(self, gap_sd: Array, lifted: int) -> Array:
        """Return the chance that only the case of this truth is lifted, and overtakes the other."""
        towards = 1 - 2 * lifted
        ends = (jnp.stack([0 * self.boost, towards * self.boost]) - self.separation) / gap_sd
        start, stop = jnp.clip(ends, -_FAR, _FAR)
        points, weights = unit_quadrature(_NODES)
        gap = start + (stop - start) * points
        mass = towards * (stop - start) * weights * norm.pdf(gap)

        # Given the standardized gap, the two cases' flag scores are bivariate normal.
        slope = self.flag_case * self.case / gap_sd
        flag_variance = self.flag_case**2 * self.case + self.flag_noise - slope**2
        negative = (-slope * gap - self.flag_cut) / jnp.sqrt(flag_variance)
        positive = (self.flag_separation + slope * gap - self.flag_cut) / jnp.sqrt(flag_variance)
        flagged = ndtr(positive if lifted else negative)
        both_flagged = bivariate_cdf(negative, positive, slope**2 / flag_variance)

        accept_variance = self.accept_reader + self.accept_noise
        accept = -self.accept_cut / jnp.sqrt(accept_variance)
        both_accepted = bivariate_cdf(accept, accept, self.accept_reader / accept_variance)
        return (mass * (ndtr(accept) * flagged - both_accepted * both_flagged)).sum()

    def draw(self, key: PRNGKeyArray, design: Design) -> Scores:
        return self.formula(key, design).draw(design)

    def formula(self, key: PRNGKeyArray, design: Design) -> Formula:
        """The first modality's draws make the scores, and the second's flag and accept."""
        model = jax.tree.map(lambda leaf: jnp.asarray(leaf, jnp.float32), self)
        second = np.arange(2, dtype=np.float32)
        model = model._replace(
            **{name: jnp.sqrt(getattr(model, name)) for name in _VARIANCES},
            flag_separation=model.flag_separation * second,
            boost=model.boost * second[:, None, None],
        )

        def terms(reader: Float[Array, "2 reader truth"]) -> Any:
            skill = model.separation * second + model.reader * reader[0]
            return model._replace(
                reader=skill, accept_reader=model.accept_reader * reader[1, :, :1]
            )

        def score(own: Any, case: CaseDraws, reading: CaseDraws) -> Array:
            case_term = own.case * case[0]
            unaided = own.reader + case_term + own.noise * reading[0]
            flag = own.flag_separation + own.flag_case * case_term + own.flag_noise * case[1]
            accepted = own.accept_reader + own.accept_noise * reading[1] > own.accept_cut
            return unaided + own.boost * ((flag > own.flag_cut) & accepted)

        return Formula(key, terms, score)


def make_aided_reading(**changes: float) -> AidedReading:
    """Check some changes to the defaults of `AidedReading`, whose true gain in AUC is 0.023."""
    values = {
        name: (variances if name in _VARIANCES else numbers)(name, value)
        for name, value in AidedReading(**changes)._asdict().items()
    }
    for name in ("noise", "flag_noise", "accept_noise"):
        if not values[name]:
            raise InputError(f"{name} must be a variance above 0.")
    return AidedReading(**values)
