"""The true value of an endpoint that has no formula, from many readers with many cases each."""

from typing import NamedTuple

import jax
import numpy as np
from jaxtyping import Float

from bayes_mrmc.estimators.endpoints import Endpoint
from bayes_mrmc.estimators.ranks import count_below
from bayes_mrmc.runtime import computing
from bayes_mrmc.simulation.design import make_design
from bayes_mrmc.simulation.scores import Scores, Simulator, simulate_scores
from bayes_mrmc.simulation.tally import MonteCarlo
from bayes_mrmc.simulation.timings import Timings
from bayes_mrmc.study.contrasts import Target, of_targets

READERS = 1024
CASES = 4000

_QUANTILES = np.array([0.2, 0.5, 0.8, 0.9, 0.97])
draw_studies = jax.jit(jax.vmap(simulate_scores, (0, None, None)))
_known = jax.jit(lambda model, at: (model.auc(), jax.vmap(model.positive_rate)(at)))


class Population(NamedTuple):
    value: Float[np.ndarray, " modality"]
    covariance: Float[np.ndarray, "modality modality"]
    """This is the covariance of the values' Monte Carlo errors."""

    def of(self, target: Target) -> MonteCarlo:
        """Return the true value of a difference, or of one modality."""
        weights = of_targets(np.eye(self.value.size), [target])[:, 0]
        variance = max(weights @ self.covariance @ weights, 0)
        return MonteCarlo(float(weights @ self.value), float(np.sqrt(variance)))


def lone_readers(model: Simulator, readers: int, negatives: int, positives: int) -> Scores:
    """Draw readers who each have cases of their own. Every call meets the same random numbers."""
    cases = negatives + positives
    design = make_design(1, negatives, positives, modalities=model.modalities, patients=cases)
    with computing("cpu"):
        return draw_studies(jax.random.split(jax.random.key(0), readers), model, design)


def population_values(
    model: Simulator, endpoint: Endpoint, positive_share: float = 0.5, readers: int = READERS
) -> Population:
    """Average the endpoint over simulated readers.

    A reader's AUC and rates of positive calls have known means and explain nearly all of how the
    endpoint varies. Regression on them takes that much out of the error (control variates).
    """
    if isinstance(model, Timings) and endpoint.is_mean:
        return Population(np.asarray(model.mean), np.zeros((model.modalities,) * 2))
    positives = int(np.clip(round(CASES * positive_share), 2, CASES - 2))
    scores = lone_readers(model, readers, CASES - positives, positives)
    dtype = np.promote_types(scores.negative.dtype, np.float32)
    negative, positive = (np.asarray(each, dtype)[:, :, 0] for each in scores)
    thresholds = np.quantile(negative[:8], _QUANTILES, axis=(0, 2)).astype(float).ravel()
    with computing("cpu"):
        auc, rates = jax.device_get(_known(model, thresholds))

    values, controls = np.empty((readers, model.modalities)), []
    for modality in range(model.modalities):
        own = slice(modality, None, model.modalities)
        pairs = list(zip(negative[:, modality], positive[:, modality], strict=True))
        values[:, modality] = [endpoint.estimate([x.astype(float) for x in pair]) for pair in pairs]
        wins = np.array([count_below(np.sort(high), low).mean() for low, high in pairs])
        controls.append(wins / (CASES - positives) - auc[modality])
        for threshold, known in zip(thresholds[own], rates[own, modality], strict=True):
            for each, rate in zip((negative, positive), known, strict=True):
                controls.append((each[:, modality] >= threshold).mean(axis=1) - rate)

    excess = np.transpose(controls)
    slopes, _, rank, _ = np.linalg.lstsq(excess - excess.mean(0), values - values.mean(0), 1e-6)
    adjusted = values - excess @ slopes
    covariance = np.atleast_2d(np.cov(adjusted.T, ddof=1 + int(rank))) / readers
    return Population(adjusted.mean(axis=0), covariance)
