"""The summary model: the primary posterior, from each reader's estimate, with no sampling.

For a difference of two modalities, or for one modality, reader j's estimate is

    d_j = theta + r_j + e_j

with r_j normal with an unknown SD, and e_j the error that the sample of cases brings.
"""

from bayes_mrmc.models.summary.distributions import Posterior
from bayes_mrmc.models.summary.fit import SummaryFit
from bayes_mrmc.models.summary.priors import DifferencePrior, SummaryPriors

__all__ = ["DifferencePrior", "Posterior", "SummaryFit", "SummaryPriors"]
