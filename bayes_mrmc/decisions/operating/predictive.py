"""What the final posterior may say, given the cases read so far, under the summary model.

The readers stay, so only the case error shrinks. The interim estimates are then the final ones plus
independent noise, whose variance is what the further cases will take away.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from jaxtyping import Float

from bayes_mrmc.arrays import namespace, scipy_for
from bayes_mrmc.decisions.procedure import Procedure
from bayes_mrmc.errors import InputError
from bayes_mrmc.models.summary.borrowing import prior_parts
from bayes_mrmc.models.summary.distributions import TINY, normalised
from bayes_mrmc.models.summary.evidence import Evidence, Influences
from bayes_mrmc.models.summary.layout import Layout
from bayes_mrmc.models.summary.model import flat_posterior, reader_error, variance_slope
from bayes_mrmc.models.summary.posterior import difference_posterior

NORMALS = 5
"""The standard normal variates that one draw of the rest of a study takes."""

type Draws = Float[Any, " draw"]


@dataclass(frozen=True)
class InterimPrediction:
    """From the cases read so far to the whole study, for the procedure's first target."""

    procedure: Procedure
    final: Layout

    def final_probability(self, study: Influences, normals: Float[Any, "5 draw"]) -> Draws:
        """Draws of the claim's posterior probability at the end."""
        estimand = self.final.weights(self.procedure.targets[0]).estimand
        evidence = self.final_evidence(study, normals)
        return self.procedure.claim.probability(
            difference_posterior(estimand, evidence, self.procedure.priors)
        )

    def final_evidence(self, study: Influences, normals: Float[Any, "5 draw"]) -> Evidence:
        """Draws of the estimate and of the readers' scatter, with the cases' sums to match."""
        estimand, now = study.about(self.procedure.targets[0])
        xp, ratio, df = namespace(normals), self._variance_ratio(study.layout), estimand.reader_df
        truth, of_readers, variance = self._parameters(study, *normals[:2])

        shares = now.variance + TINY
        left = of_readers + (variance - of_readers) * (ratio * shares).sum() / shares.sum()
        estimate = _regressed(now.estimate - truth, variance, left, normals[2]) + truth

        # The readers' residuals regress alike: along their present direction, and across it.
        before, after = (of_readers + (each * now.noise).sum() + TINY for each in (1, ratio))
        along = _regressed(xp.sqrt(df * now.scatter), before, after, normals[3])
        across = after * (1 - after / before) * _chi_square(max(df - 1, 0), normals[4])
        scatter = (along**2 + across) / (df or np.inf)

        # Where the cases are skewed, the estimate moves because more of the rare ones turn up.
        growth = 1 + variance_slope(now) * (estimate - now.estimate) / shares.sum()
        growth = xp.maximum(growth[:, None], ratio)
        by_draw = (x * growth * ratio**n for x, n in zip(now[2:6], (1, 1, 2, 3), strict=True))
        return Evidence(estimate, scatter, *by_draw, now.span, now.level)

    def _parameters(self, study: Influences, choice: Draws, z: Draws) -> tuple[Draws, ...]:
        """Draws of the true difference, and of the readers' and all of its estimate's variance."""
        xp, priors = namespace(z), self.procedure.priors
        estimand, now = study.about(self.procedure.targets[0])
        flat = flat_posterior(estimand, now, priors)
        weight, variance = flat.weight, flat.variance
        mean, kept = now.estimate + 0 * variance, xp.ones_like(variance)
        if priors.difference is not None:
            # Each normal of the prior meets each normal of the error, in closed form.
            share, centre, sd = (each[:, None] for each in prior_parts(priors.difference, now.span))
            total, surprise = variance + sd**2, centre - now.estimate
            fit = xp.log(share * weight + TINY) - (xp.log(total) + surprise**2 / total) / 2
            weight, kept = normalised(fit.ravel()), (sd**2 / total).ravel()
            mean = (now.estimate + surprise * variance / total).ravel()

        passed = xp.cumsum(weight)[:-1] < scipy_for(z, "special").ndtr(choice)[:, None]
        chosen = passed.sum(axis=1)
        of_readers, variance, slope = (
            each[chosen % each.size]
            for each in (reader_error(estimand, now, priors).sd ** 2, variance, flat.slope)
        )
        skew, spread = kept[chosen] * slope, kept[chosen] * variance
        drawn = flat._replace(centre=mean[chosen] - skew / 2, variance=spread, slope=skew)
        truth = drawn._replace(curvature=0.0).values(z)
        at_truth = variance + slope * (truth - now.estimate + slope / 2)
        return truth, of_readers, xp.maximum(at_truth, of_readers + TINY)

    def _variance_ratio(self, now: Layout) -> Float[np.ndarray, " stratum"]:
        """Of the variance over cases at the end to that of now. Clusters are one stratum."""
        if now.cases.shape != self.final.cases.shape:
            raise InputError("At the interim look, some reader has too few cases for an estimate.")
        weight = abs(now.weights(self.procedure.targets[0]).cell)
        ratio = (1 / self.final.units @ weight) / (1 / now.units @ weight)
        return np.minimum(ratio.mean(keepdims=True) if now.clustered else ratio, 1.0)


def _regressed(error: Any, variance: Draws, later: Draws, z: Draws) -> Draws:
    """A later error, given an earlier one that is the later one plus independent noise."""
    share = later / variance
    return share * error + namespace(z).sqrt(abs(later * (1 - share))) * z


def _chi_square(df: float, z: Draws) -> Draws:
    """By Wilson and Hilferty's cube root."""
    spread = 2 / (9 * df) if df else 0.0
    return df * namespace(z).maximum(1 - spread + z * spread**0.5, 0.0) ** 3
