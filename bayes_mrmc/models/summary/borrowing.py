"""A prior on the difference of two modalities, as from an earlier study."""

from dataclasses import dataclass, replace

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float
from scipy import special, stats

from bayes_mrmc.errors import InputError
from bayes_mrmc.models.summary.fit import Posterior, SummaryFit
from bayes_mrmc.models.summary.marginals import Linear, Skew, combination
from bayes_mrmc.models.summary.priors import DifferencePrior
from bayes_mrmc.models.summary.quadrature import Mixture
from bayes_mrmc.runtime import computing
from bayes_mrmc.study.contrasts import Target

VAGUE_SD = 0.25
"""Of the robust part, which is centred on no difference; as a share of the endpoint's range."""

type Parts = Float[np.ndarray, " part"]


@dataclass(frozen=True)
class Borrowing:
    """What a prior on the difference brings, and what became of it."""

    prior_probability: float
    """Of the claim, before the study: superiority, or non-inferiority where there is a margin."""
    effective_cases: float
    """The prior's Fisher information, in cases of a study like this one."""
    posterior_weight: float
    """Left on the informative part; near 0 when the study contradicts it."""
    without: Posterior
    """Under the flat prior."""


def borrow(fit: SummaryFit, prior: DifferencePrior, test: int, reference: int) -> SummaryFit:
    if (modalities := fit.mixture.mean.shape[1]) != 2:
        raise InputError(
            f"A prior on the difference needs two modalities, and this study has {modalities}. "
            "Pick two with --where."
        )
    with computing("cpu"):
        mixture = with_prior(fit.mixture, prior, test, reference, fit.largest)
        bend = float(study_share(fit.mixture, mixture, test, reference))
    priors, skew = replace(fit.priors, difference=prior), fit.skew and fit.skew._replace(bend=bend)
    return replace(fit, mixture=jax.device_get(mixture), priors=priors, skew=skew)


def study_share(flat: Mixture, borrowed: Mixture, test: int, reference: int) -> Array:
    """Of the difference's precision."""
    contrast = np.eye(2)[test] - np.eye(2)[reference]
    return jnp.minimum(
        (combination(borrowed, contrast).sd / combination(flat, contrast).sd) ** 2, 1
    )


def pair_alone(fit: SummaryFit, test: int, reference: int) -> SummaryFit:
    """Of any number of modalities, a fit whose modality 1 less its 0 is this difference."""
    weight, means, sds = map(np.asarray, fit.linear(test, reference))
    singles: dict[Target, Linear] = {
        (new, None): fit.linear(old, None) for new, old in enumerate((reference, test))
    }
    middle = sum(each.mean for each in singles.values()) / 2
    halves = np.array([-0.5, 0.5])
    mixture = Mixture(
        weight,
        middle + means[:, None] * halves,
        sds[:, None, None] ** 2 * np.outer(halves, halves),
        np.zeros((weight.size, 2)),
    )
    bounds = fit.bounds._replace(readers=fit.bounds.readers[[reference, test]])
    skew = fit.skew and Skew(fit.skew.correlation[np.ix_([reference, test], [reference, test])])
    return replace(fit, mixture=mixture, own=singles, bounds=bounds, skew=skew)


def with_prior(
    mixture: Mixture, prior: DifferencePrior, test: int, reference: int, largest: float
) -> Mixture:
    """Each normal of the prior meets each normal of the mixture, in closed form."""
    weight, mean, covariance, sd = map(jnp.asarray, mixture)
    modalities = mean.shape[1]
    contrast = np.eye(modalities)[test] - np.eye(modalities)[reference]
    share, centre, spread = (each[:, None] for each in _parts(prior, largest))
    link = covariance @ contrast
    variance = link @ contrast + (spread / largest) ** 2
    surprise = centre / largest - mean @ contrast
    log_weight = jnp.log(share * weight) - (jnp.log(variance) + surprise**2 / variance) / 2
    gain = link / variance[..., None]
    return Mixture(
        jax.nn.softmax(log_weight.ravel()),
        (mean + gain * surprise[..., None]).reshape(-1, modalities),
        (covariance - gain[..., :, None] * link[:, None, :]).reshape(-1, modalities, modalities),
        jnp.tile(sd, (len(share), 1)),
    )


def describe_borrowing(
    borrowed: SummaryFit, without: Posterior, cases: int, claim: float
) -> Borrowing:
    """`claim` is the value that the difference is to exceed."""
    assert borrowed.priors.difference is not None
    share, centre, spread = _parts(borrowed.priors.difference, borrowed.largest)
    return Borrowing(
        prior_probability=float(share @ special.ndtr((centre - claim) / spread)),
        effective_cases=_information(share, centre, spread) * without.sd**2 * cases,
        posterior_weight=float(np.reshape(borrowed.mixture.weight, (share.size, -1))[0].sum()),
        without=without,
    )


def log_density(prior: DifferencePrior, difference: np.ndarray, largest: float) -> np.ndarray:
    share, centre, spread = _parts(prior, largest)
    return special.logsumexp(stats.norm.logpdf(difference[:, None], centre, spread), 1, share)


def _parts(prior: DifferencePrior, largest: float) -> tuple[Parts, Parts, Parts]:
    parts = [(prior.weight, prior.mean, prior.sd), (1 - prior.weight, 0.0, VAGUE_SD * largest)]
    share, centre, spread = np.array([part for part in parts if part[0] > 0]).T
    return share, centre, spread


def _information(share: Parts, centre: Parts, spread: Parts) -> float:
    """The mean squared score, on a grid that resolves the narrow part and the wide one."""
    grid = np.unique(centre + spread * np.linspace(-8, 8, 2001)[:, None])
    z = (grid[:, None] - centre) / spread
    density = share * np.exp(-(z**2) / 2) / (spread * np.sqrt(2 * np.pi))
    slope = (density * z / spread).sum(axis=1)
    return float(np.trapezoid(slope**2 / density.sum(axis=1), grid))
