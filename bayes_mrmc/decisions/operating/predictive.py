"""What the final posterior may say, given the cases read so far, under the summary model.

The readers stay, so only the case error shrinks. The interim estimates are then the final ones plus
independent noise, whose variance is what the further cases will take away.
"""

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
from bayes_mrmc.models.summary.model import flat_posterior, one_way, reader_error, variance_slope
from bayes_mrmc.models.summary.posterior import difference_posterior

NORMALS = 5
"""The standard normal variates that one draw of the rest of a study takes."""

type Draws = Float[Any, " draw"]


class InterimPrediction:
    """Predicts the procedure's first target in the `final` layout, from the cases read so far."""

    def __init__(self, procedure: Procedure, study: Influences, final: Layout) -> None:
        target, priors, seen = procedure.targets[0], procedure.priors, study.layout
        if seen.cases.shape != final.cases.shape:
            raise InputError("At the interim look, some reader has too few cases for an estimate.")
        self.procedure, self.final_estimand = procedure, final.weights(target).estimand
        self.estimand, self.now = estimand, now = study.about(target)

        # This is the variance over cases at the end over that of now. Clusters are one stratum.
        cell = abs(seen.weights(target).cell)
        ratio = (1 / final.units @ cell) / (1 / seen.units @ cell)
        self.ratio = np.minimum(ratio.mean(keepdims=True) if seen.clustered else ratio, 1.0)

        # The present posterior is a mixture. Each component has a mean, and the share of the flat
        # posterior's variance that a prior on the difference leaves.
        # What a bound adds to the interval is no error that further cases could take away.
        unbounded = now._replace(level=None, relative_variance=None)
        self.flat = flat = flat_posterior(estimand, unbounded, priors)
        self.of_readers = reader_error(estimand, now, priors).sd ** 2
        xp, weight, variance = namespace(flat.weight), flat.weight, flat.variance
        self.mean, self.kept = now.estimate + 0 * variance, xp.ones_like(variance)
        if priors.difference is not None:
            # Each normal of the prior meets each normal of the error, in closed form.
            share, centre, sd = (each[:, None] for each in prior_parts(priors.difference, now.span))
            total, surprise = variance + sd**2, centre - now.estimate
            fit = xp.log(share * weight + TINY) - (xp.log(total) + surprise**2 / total) / 2
            weight, self.kept = normalised(fit.ravel()), (sd**2 / total).ravel()
            self.mean = (now.estimate + surprise * variance / total).ravel()
        self.cumulative = xp.cumsum(weight)[:-1]

    def final_probability(self, normals: Float[Any, "5 draw"]) -> Draws:
        """Draws of the claim's posterior probability at the end."""
        evidence, priors = self.final_evidence(normals), self.procedure.priors
        posterior = difference_posterior(self.final_estimand, evidence, priors)
        return self.procedure.claim.probability(posterior)

    def final_evidence(self, normals: Float[Any, "5 draw"]) -> Evidence:
        """Draws of the estimate and of the readers' scatter, with the cases' sums to match."""
        xp, now, ratio, df = namespace(normals), self.now, self.ratio, self.estimand.reader_df
        truth, of_readers, variance = self._parameters(*normals[:2])

        shares = now.variance + TINY
        left = of_readers + (variance - of_readers) * (ratio * shares).sum() / shares.sum()
        estimate = _regressed(now.estimate - truth, variance, left, normals[2]) + truth

        # The readers' residuals regress alike: along their present direction, and across it.
        before, after = (of_readers + (each * now.noise).sum() + TINY for each in (1, ratio))
        along = _regressed(xp.sqrt(df * now.scatter), before, after, normals[3])
        across = after * (1 - after / before) * _chi_square(max(df - 1, 0), normals[4])
        # Where changes run one way, the cases' effect multiplies each reader's trust.
        relative = (estimate - now.estimate) * now.estimate / (now.estimate**2 + TINY)
        along = along * (1 + one_way(self.estimand, now) * relative)
        scatter = (along**2 + across) / (df or np.inf)

        # Where the cases are skewed, the estimate moves because more of the rare ones turn up.
        growth = 1 + variance_slope(now) * (estimate - now.estimate) / shares.sum()
        growth = xp.maximum(growth[:, None], ratio)
        by_draw = (x * growth * ratio**n for x, n in zip(now[2:6], (1, 1, 2, 3), strict=True))
        return Evidence(estimate, scatter, *by_draw, now.span, now.level, now.relative_variance)

    def _parameters(self, choice: Draws, z: Draws) -> tuple[Draws, ...]:
        """Draws of the true difference, and of the readers' and all of its estimate's variance."""
        chosen = (self.cumulative < scipy_for(z, "special").ndtr(choice)[:, None]).sum(axis=1)
        by_component = self.mean, self.kept, self.of_readers, self.flat.variance, self.flat.slope
        mean, kept, of_readers, variance, slope = (x[chosen % x.size] for x in by_component)
        skew, spread = kept * slope, kept * variance
        drawn = self.flat._replace(centre=mean - skew / 2, variance=spread, slope=skew)
        truth = drawn._replace(curvature=0.0).values(z)
        at_truth = variance + slope * (truth - self.now.estimate + slope / 2)
        return truth, of_readers, namespace(z).maximum(at_truth, of_readers + TINY)


def _regressed(error: Any, variance: Draws, later: Draws, z: Draws) -> Draws:
    """A later error, given an earlier one that is the later one plus independent noise."""
    share = later / variance
    return share * error + namespace(z).sqrt(abs(later * (1 - share))) * z


def _chi_square(df: float, z: Draws) -> Draws:
    """Chi-square variates from normal ones, by Wilson and Hilferty's cube root."""
    spread = 2 / (9 * df) if df else 0.0
    return df * namespace(z).maximum(1 - spread + z * spread**0.5, 0.0) ** 3
