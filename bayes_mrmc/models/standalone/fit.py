"""The posterior of one algorithm's error rates at every threshold."""

import numpy as np
from jaxtyping import Bool, Float
from scipy.special import betaln, expit, ndtri, softmax, xlog1py, xlogy

from bayes_mrmc.models.error_rates import ErrorRates, are_ratings, candidate_cuts, normal_scores
from bayes_mrmc.models.standalone.shapes import Shapes, prior_shapes
from bayes_mrmc.models.standalone.variational import fit_logistic

MOST_LEVELS = 512
MISFIT_ODDS = 1e4
"""The Bayes factor at which a level leaves the curve and speaks for itself."""


def fit_standalone(
    generator: np.random.Generator,
    score: Float[np.ndarray, " reading"],
    positive: Bool[np.ndarray, " reading"],
    draws: int,
    design_effects: Float[np.ndarray, " truth"] | None = None,
) -> ErrorRates:
    """Both classes' distributions over the observed scores, from the scores' order alone.

    The pooled distribution has a Bayesian bootstrap posterior, and the log likelihood ratio, a
    curve over normal scores, splits it between the classes. The sample's share of positives goes
    into the curve's intercept and cancels. Each class also has one prior case, spread over the
    levels, so that no error rate is ever known to be 0: for binary scores this is Jeffreys' prior.
    """
    ordered, negatives = np.sort(score), np.count_nonzero(~positive)
    cuts = np.union1d(candidate_cuts(score, MOST_LEVELS), ordered[negatives])
    top, foot = score[~positive].max(), score[positive].min()
    if top < foot and not are_ratings(cuts, len(score)):
        # Either edge of a gap between the classes would leave new cases no margin.
        cuts[cuts == foot] = max(top / 2 + foot / 2, np.nextafter(top, foot))
    level = np.searchsorted(cuts, score, side="right") - 1
    counts = np.bincount(level + len(cuts) * positive, minlength=2 * len(cuts)).reshape(2, -1)

    mass = np.ones((2, draws, 1))
    if len(cuts) > 1:
        effective = counts / (1.0 if design_effects is None else design_effects[:, None])
        z, boundary = normal_scores(counts.sum(axis=0)), ndtri(negatives / len(score))
        mass = _class_masses(generator, prior_shapes(z, effective, boundary), effective, draws)
    mass += generator.standard_gamma(1 / len(cuts), mass.shape)
    below = np.pad(mass.cumsum(axis=-1), ((0, 0), (0, 0), (1, 0)))
    below /= below[..., -1:]
    return ErrorRates(ordered, cuts, 1 - below[0], below[1].copy())


def _class_masses(
    generator: np.random.Generator,
    shapes: Shapes,
    counts: Float[np.ndarray, "truth level"],
    draws: int,
) -> Float[np.ndarray, "truth draw level"]:
    designs = shapes.designs
    fits = fit_logistic(designs, counts)
    posterior = softmax(fits.log_evidence + np.log(shapes.probability))
    chosen = generator.choice(len(designs), draws, p=posterior)
    noise = generator.standard_normal((draws, designs.shape[-1])) * shapes.sd_factor[chosen, None]
    log_odds = np.empty((draws, counts.shape[1]))
    for prior in np.unique(chosen):
        coefficients = fits.mean[prior] + noise[chosen == prior] @ fits.root[prior]
        log_odds[chosen == prior] = coefficients @ designs[prior].T
    chance = expit(log_odds)
    pooled = generator.standard_gamma(counts.sum(axis=0), chance.shape)
    mass = pooled * np.stack([1 - chance, chance])

    # Very large samples resolve jumps that are too sharp for any of the curves.
    mean = chance.mean(axis=0)
    on_curve = xlog1py(counts[0], -mean) + xlogy(counts[1], mean)
    misfit = betaln(*counts + 0.5) - betaln(0.5, 0.5) - on_curve > np.log(MISFIT_ODDS)
    mass[..., misfit] = generator.standard_gamma(counts[:, None, misfit], (2, draws, misfit.sum()))
    return mass
