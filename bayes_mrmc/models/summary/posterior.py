"""The posterior of any modality or difference of a study, with what is borrowed."""

from bayes_mrmc.arrays import namespace
from bayes_mrmc.models.summary.borrowing import borrow, passed_on
from bayes_mrmc.models.summary.distributions import Marginal
from bayes_mrmc.models.summary.evidence import Evidence, Influences
from bayes_mrmc.models.summary.layout import Estimand
from bayes_mrmc.models.summary.model import flat_posterior
from bayes_mrmc.models.summary.priors import SummaryPriors
from bayes_mrmc.study.contrasts import Target


def difference_posterior(estimand: Estimand, evidence: Evidence, priors: SummaryPriors) -> Marginal:
    """Of the difference that a prior on the difference is about, if there is such a prior."""
    flat = flat_posterior(estimand, evidence, priors)
    return flat if priors.difference is None else borrow(flat, priors.difference, evidence.span)


def posterior_of(
    study: Influences, target: Target, priors: SummaryPriors, borrowed_for: Target
) -> Marginal:
    """A prior on the difference is about `borrowed_for`, and needs a study of two modalities."""
    estimand, evidence = study.about(target)
    if target == borrowed_for or priors.difference is None:
        return difference_posterior(estimand, evidence, priors)
    modality, reference = target
    assert reference is None
    about_difference = study.about(borrowed_for)
    borrowed = difference_posterior(*about_difference, priors)
    shift, inflation = passed_on(
        flat_posterior(*about_difference, priors),
        borrowed,
        about_difference[1],
        evidence,
        study.about((1 - modality, None))[1],
    )
    moved = evidence.estimate + (shift if modality == borrowed_for[0] else -shift)
    if estimand.bound is not None:
        # What would carry the other modality past a bound falls to this one, so that they add up.
        gap = borrowed.mean if modality == borrowed_for[0] else -borrowed.mean
        xp = namespace(gap)
        moved = xp.clip(moved, xp.maximum(gap, 0.0), estimand.bound + xp.minimum(gap, 0.0))
    return flat_posterior(estimand, evidence._replace(estimate=moved), priors, inflation)
