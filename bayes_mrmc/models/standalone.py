"""One algorithm's error rates at every threshold, from a smooth likelihood ratio over its ranks.

No one degree of stiffness is safe: a stiff curve misses the plateau that hidden lesions make, and
a supple one chases noise. So curves are fitted under several priors, and the evidence weighs them.
"""

from itertools import product
from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Float, Int
from scipy.special import betaln, expit, ndtri, softmax, stdtrit, xlog1py, xlogy

from bayes_mrmc.models.error_rates import ErrorRates, are_ratings, candidate_cuts, normal_scores
from bayes_mrmc.study.direction import centred_ranks

MOST_LEVELS, MOST_SEGMENTS, MOST_ITERATIONS = 512, 64, 300
KNEES = (-0.1, 0.1, 0.2, 0.3, 0.4, 0.5, 0.7)
"""A plateau ends so many normal scores past the boundary between the classes."""
KNEE_WIDTH = 0.05
KNEE_SD_FACTOR = 1.4
"""A knee is too sure of how fast the last negatives thin out. Simulation set this factor."""
FINE_RANGE = 0.35
"""Segments are shortest within this of the boundary, where the curve can turn most sharply."""
MISFIT_ODDS = 1e4
"""A level leaves the curve and keeps its own counts when the Bayes factor for that exceeds this."""
LEAST_GAIN = 2e-3
"""Iteration stops when a step gains less than this in the log evidence."""
_NODES, _WEIGHTS = np.polynomial.hermite_e.hermegauss(12)
_WEIGHTS = _WEIGHTS / _WEIGHTS.sum()

type LevelCounts = Float[np.ndarray, "truth level"]
type CurveBasis = Float[np.ndarray, "level term"]
"""It turns standard normal coefficients into log odds of being positive, so it carries a prior."""


class CurvePrior(NamedTuple):
    basis: CurveBasis
    odds: float
    sd_factor: float = 1.0
    """It multiplies the posterior SDs."""


class CurvePosterior(NamedTuple):
    mean: Float[np.ndarray, " term"]
    root: Float[np.ndarray, "term term"]
    """The covariance is root' root."""
    log_evidence: float
    next_sites: Float[np.ndarray, "2 level"]
    """A natural-gradient step leads to these sites."""


def fit_standalone(
    generator: np.random.Generator,
    score: Float[np.ndarray, " reading"],
    positive: Bool[np.ndarray, " reading"],
    draws: int,
    design_effects: Float[np.ndarray, " truth"] | None = None,
    keep: float = -np.inf,
) -> ErrorRates:
    """Both classes' distributions over the observed scores, from the scores' order alone.

    The pooled distribution has a Bayesian bootstrap posterior, and the log likelihood ratio, a
    curve over normal scores, splits it between the classes. The sample's share of positives goes
    into the curve's intercept and cancels. Each class also has one prior case, spread over the
    levels, so that no error rate is ever known to be 0: for binary scores this is Jeffreys' prior.
    The score `keep` stays a candidate where the scores are thinned.
    """
    classes = np.sort(score[~positive]), np.sort(score[positive])
    ordered, negatives = np.sort(score), len(classes[0])
    kept = ordered[negatives], np.clip(keep, ordered[0], ordered[-1])
    cuts = np.union1d(candidate_cuts(ordered, MOST_LEVELS), kept)
    highest, lowest = classes[0][-1], classes[1][0]
    if highest < lowest and not are_ratings(cuts, len(score)):
        # Either edge of a gap between the classes would leave new cases no margin.
        cuts[cuts == lowest] = max(highest / 2 + lowest / 2, np.nextafter(highest, lowest))
    counts = np.diff([np.searchsorted(each, np.append(cuts, np.inf)) for each in classes])

    mass = np.ones((2, draws, 1))
    if len(cuts) > 1:
        effective = counts / (1.0 if design_effects is None else design_effects[:, None])
        z, boundary = normal_scores(counts.sum(axis=0)), ndtri(negatives / len(score))
        mass = _class_masses(generator, curve_priors(z, effective, boundary), effective, draws)
    mass += generator.standard_gamma(1 / len(cuts), mass.shape)
    rates = np.cumulative_sum(mass, axis=-1, include_initial=True)
    rates /= rates[..., -1:].copy()
    rates[0] = 1 - rates[0]
    return ErrorRates(ordered, cuts, rates)


def _class_masses(
    generator: np.random.Generator, priors: list[CurvePrior], counts: LevelCounts, draws: int
) -> Float[np.ndarray, "truth draw level"]:
    fits = [fit_logistic(prior.basis, counts) for prior in priors]
    weights = softmax(np.log([prior.odds for prior in priors]) + [fit.log_evidence for fit in fits])
    chosen = generator.choice(len(priors), draws, p=weights)
    noise = generator.standard_normal((draws, max(len(fit.mean) for fit in fits)))
    chance = np.empty((draws, counts.shape[1]))
    for index, (prior, fit) in enumerate(zip(priors, fits, strict=True)):
        own = prior.sd_factor * noise[chosen == index, : len(fit.mean)]
        chance[chosen == index] = expit((fit.mean + own @ fit.root) @ prior.basis.T)
    mass = np.stack([1 - chance, chance])
    mass *= generator.standard_gamma(counts.sum(axis=0), chance.shape)

    # Very large samples resolve jumps that are too sharp for any of the curves.
    mean = chance.mean(axis=0)
    on_curve = xlog1py(counts[0], -mean) + xlogy(counts[1], mean)
    misfit = betaln(*counts + 0.5) - betaln(0.5, 0.5) - on_curve > np.log(MISFIT_ODDS)
    mass[..., misfit] = generator.standard_gamma(counts[:, None, misfit], (2, draws, misfit.sum()))
    return mass


def curve_priors(
    z: Float[np.ndarray, " level"], counts: LevelCounts, boundary: float
) -> list[CurvePrior]:
    """Priors on the curve over normal scores z. Each multiplier of a term is its prior SD.

    `boundary` is the normal score at which the classes would part if they did not overlap. More
    odds on the stiff curves would lower the regret for binormal scores, but cost coverage.
    """
    total = counts.sum(axis=0)
    segments = int(np.clip(3.5 * np.cbrt(total.sum()), 8, MOST_SEGMENTS))
    ends = np.arcsinh((z[[0, -1]] - boundary) / FINE_RANGE)
    knots = boundary + FINE_RANGE * np.sinh(np.linspace(*ends, segments + 1))
    past, root_width = np.maximum(z[:, None] - knots, 0), np.sqrt(np.diff(knots))
    line, weight = np.c_[np.full_like(z, 6), 3 * z], np.sqrt(total)[:, None]

    # The slope, or the curve itself, is a random walk that moves by its SD over one unit of z.
    slope_walk, walk = -np.diff(past**2) / (2 * root_width), -np.diff(past) / root_width
    slope_walk -= line @ np.linalg.lstsq(weight * line, weight * slope_walk)[0]
    walk -= np.average(walk, axis=0, weights=total)
    odds_by_sd = {0.5: 2, 1.5: 2, 4: 1, 12: 1}
    priors = [CurvePrior(np.c_[line, sd * slope_walk], odds) for sd, odds in odds_by_sd.items()]
    priors += [CurvePrior(np.c_[line, sd * walk], odds=1) for sd in (2, 6, 20)]
    # One jump at the boundary serves classes that are separate.
    priors.append(CurvePrior(np.c_[line[:, 0], 10 * np.sign(z - boundary), walk], odds=1))
    # Where one class hides among the other, a calm walk ends in a steep rise.
    for side, knee in product((1, -1), KNEES):
        rise = KNEE_WIDTH * np.logaddexp(0, (side * (z - boundary) - knee) / KNEE_WIDTH)
        priors.append(CurvePrior(np.c_[line[:, 0], 15 * rise, walk], 0.05, KNEE_SD_FACTOR))
    # The stiffest curve is a cubic in orthonormal Hermite polynomials.
    cubic = np.c_[line, 0.7 * (z**2 - 1) / np.sqrt(2), 0.5 * (z**3 - 3 * z) / np.sqrt(6)]
    return [*priors, CurvePrior(cubic, odds=3)]


def fit_logistic(basis: CurveBasis, counts: LevelCounts) -> CurvePosterior:
    """The Gaussian posterior that maximises the variational bound. Counts may be fractions.

    Laplace's approximation would not do: where a stretch of scores holds one class only, it spreads
    across the wall that the data put up.
    """
    negatives, positives = counts
    # A site is a normal stand-in for a level's likelihood: a precision, and precision x mean.
    precision = (negatives + 0.5) * (positives + 0.5) / (negatives + positives + 1)
    sites = np.stack([precision, precision * np.log((positives + 0.5) / (negatives + 0.5))])
    best, step = _posterior(basis, counts, sites), 1.0
    for _ in range(MOST_ITERATIONS):
        moved = sites + step * (best.next_sites - sites)
        trial = _posterior(basis, counts, moved)
        if (gain := trial.log_evidence - best.log_evidence) > 0:
            best, sites = trial, moved
        if abs(gain) < LEAST_GAIN * step or step < 1e-6:
            break
        step = min(1.5 * step, 1) if gain > 0 else step / 3
    return best


def _posterior(
    basis: CurveBasis, counts: LevelCounts, sites: Float[np.ndarray, "2 level"]
) -> CurvePosterior:
    terms, total = basis.shape[1], counts.sum(axis=0)
    root = np.linalg.inv(np.linalg.cholesky(np.eye(terms) + (basis.T * sites[0]) @ basis))
    spread = basis @ root.T
    mean = sites[1] @ spread @ root
    centre, sd = basis @ mean, np.sqrt(np.vecdot(spread, spread))
    logit = centre[:, None] + sd[:, None] * _NODES
    chance = 1 / (1 + np.exp(-logit.clip(-700, 700)))
    softplus = logit.clip(min=-700) - np.log(chance)
    likelihood = centre @ counts[1] - softplus @ _WEIGHTS @ total
    divergence = (np.vdot(root, root) + mean @ mean - terms) / 2 - np.log(root.diagonal()).sum()

    # By Stein's lemma this is the mean curvature; in this form it is the bound's exact gradient.
    precision = np.maximum(total * (chance @ (_WEIGHTS * _NODES)) / sd, 0)
    shift = counts[1] - total * (chance @ _WEIGHTS) + precision * centre
    return CurvePosterior(mean, root, likelihood - divergence, np.stack([precision, shift]))


def design_effects(
    score: Float[np.ndarray, " reading"],
    positive: Bool[np.ndarray, " reading"],
    cluster: Int[np.ndarray, " reading"],
) -> Float[np.ndarray, " truth"]:
    """In each class, the variance of the mean rank over what independent cases would give.

    Ranks stand for the calls at all thresholds, and are usually more correlated than any of them.
    The ratio is raised as Student's t would widen a 95% interval for so few clusters, and again if
    clusters that are hard in one class are hard in the other. It lies between 1 and its value for
    clusters of identical cases.
    """
    clusters, effects, ceilings, totals = cluster.max() + 1, [], [], []
    for member in ~positive, positive:
        rank = centred_ranks(score[member])
        sizes = np.bincount(cluster[member], minlength=clusters)
        totals.append(np.bincount(cluster[member], rank, clusters))
        ceilings.append(sizes @ sizes / sizes.sum())
        # Unequal clusters count as fewer, and the mean takes up the share of one of them.
        effective = sizes.sum() / ceilings[-1]
        if effective < 1.5 or not rank.any():
            effects.append(ceilings[-1])
            continue
        widening = (stdtrit(effective - 1, 0.975) / ndtri(0.975)) ** 2
        ratio = totals[-1] @ totals[-1] / (rank @ rank)
        effects.append(ratio * effective / (effective - 1) * widening)
    # A hard cluster has high negatives and low positives.
    norms = np.linalg.norm(totals, axis=1).prod()
    correlation = max(-totals[0] @ totals[1] / norms, 0) if norms else 0
    return np.clip(effects, 1, ceilings) * (1 + correlation)
