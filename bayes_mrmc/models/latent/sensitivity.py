"""How much a latent fit owes to its priors, by ArviZ's power-scaling check."""

from collections.abc import Mapping

import numpy as np

from bayes_mrmc.models.latent.curves import DrawSeries
from bayes_mrmc.models.latent.log_priors import log_priors
from bayes_mrmc.models.latent.result import LatentFit
from bayes_mrmc.models.power_scaling import prior_sensitivity


def power_scaling(fit: LatentFit, quantities: Mapping[str, DrawSeries]) -> dict[str, float]:
    """How far each posterior moves when the priors are raised to a power near 1. It refits nothing.

    This is `arviz.psense` for any draws of the fit, such as `{"B - A": fit.difference("B", "A")}`.
    Its counterpart for the likelihood is left out. Given the case effects, the log likelihood
    varies so much that draws of pure noise score 0.1 on it.
    """
    total = np.sum(list(log_priors(fit.draws, fit.priors, fit.categories).values()), axis=0)
    return prior_sensitivity(total.reshape(fit.diagnostics.chains, -1), quantities)
