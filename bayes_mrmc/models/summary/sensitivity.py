"""How much the summary posterior owes to its priors."""

import numpy as np

from bayes_mrmc.models.power_scaling import prior_sensitivity
from bayes_mrmc.models.summary.borrowing import log_prior_parts, log_sum
from bayes_mrmc.models.summary.evidence import Influences
from bayes_mrmc.models.summary.fit import SummaryFit
from bayes_mrmc.models.summary.model import draw_reader_error
from bayes_mrmc.models.summary.reader_variance import reader_prior
from bayes_mrmc.study.contrasts import Target

_REPEATS = 5
"""Reader SDs drawn for each draw of the estimand."""


def power_scaling(study: Influences, fit: SummaryFit, target: Target, seed: int) -> float:
    """Of a single modality, or of the difference that any prior on the difference is about."""
    (estimand, evidence), priors = study.about(target), fit.priors
    values = np.tile(fit.draws(*target), _REPEATS)
    log_prior = np.zeros(values.size)
    if estimand.reader_df:
        sds = draw_reader_error(estimand, evidence, priors, values, np.random.default_rng(seed))
        log_prior += reader_prior(estimand, evidence, priors).log_density(sds)
    if priors.difference is not None:
        log_prior += log_sum(log_prior_parts(priors.difference, evidence.span, values))
    return prior_sensitivity(log_prior[None], {"": values}, smooth=False)[""]
