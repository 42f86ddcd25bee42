"""Variance components of the latent model: on its own scale, of the AUC, and for the simulator."""

from collections import defaultdict

import numpy as np
import pandas as pd
from jaxtyping import Float

from bayes_mrmc.arrays import namespace, scipy_for
from bayes_mrmc.models.latent.curves import LatentDraws, total_variance
from bayes_mrmc.simulation.bivariate import indicator_covariance
from bayes_mrmc.simulation.roe_metz import RoeMetz
from bayes_mrmc.study.study import Study

type Index = int | slice | np.ndarray

SHARES = ("case", "modality_case", "reader_case", "residual")
NODES = 20
"""The floor on the residual keeps correlations from 1, so few quadrature nodes are needed."""


def latent_components(study: Study, draws: LatentDraws) -> dict[str, np.ndarray]:
    """The variance of each term, or of each sum of terms that group the readings alike."""
    terms = {"reader": draws.sd_reader**2, "modality_reader": draws.sd_modality_reader**2}
    terms |= dict(zip(SHARES, np.moveaxis(draws.shares, -1, 0), strict=True))
    table = pd.DataFrame({"modality": study.modality, "reader": study.reader, "case": study.case})
    confounded = defaultdict(list)
    for name in SHARES if len(study.readers) == 1 else terms:
        factors = list(table) if name == "residual" else name.split("_")
        groups = table.groupby(factors, sort=False).ngroup().to_numpy()
        confounded[name in SHARES, groups.tobytes()].append(name)
    return {
        " + ".join(each): np.sum([terms[x] for x in each], axis=0) for each in confounded.values()
    }


def auc_covariances(draws: LatentDraws, first: int, second: int) -> Float[np.ndarray, "draw 7"]:
    """The seven components of the covariance of two modalities' successes.

    A success is a positive outscoring a negative on the smooth scale. Two successes that share a
    set of N, D and R are two correlated normals exceeding zero, and inclusion-exclusion over those
    sets gives the components. Every reader is given the modality's median spread.
    """
    xp, same = namespace(draws.skill), first == second
    case, modality_case, reader_case, residual = xp.moveaxis(draws.shares, -1, 0)
    loadings = _loadings(draws, slice(None))
    both = loadings[:, first] * loadings[:, second]
    by_case = both * (case + same * modality_case)
    noise = draws.noise[:, first] * draws.noise[:, second]
    by_reading = by_case + both * noise * (reader_case + same * residual)
    own = draws.own_reader_variance[:, [first, second]].T
    reader, sds = draws.sd_reader**2 + same * own[0], xp.sqrt(1 + draws.sd_reader**2 + own)
    levels, total = draws.skill[:, [first, second]].T / sds, sds[0] * sds[1]
    by_cases = [*by_case.T, by_case.sum(axis=1)]
    by_readings = [0, *by_reading.T, by_reading.sum(axis=1)]
    shared = xp.stack(by_cases + [reader + each for each in by_readings])
    n, d, nd, r, nr, dr, ndr = indicator_covariance(levels[0], levels[1], shared / total, NODES)
    three_way = ndr - nd - nr - dr + n + d + r
    return xp.stack([n, d, nd - n - d, r, nr - n - r, dr - d - r, three_way], axis=-1)


def central_draw(draws: LatentDraws) -> LatentDraws:
    """One draw, in the middle of the posterior of every parameter of `auc_covariances`."""
    xp = namespace(draws.skill)
    names = "skill", "sd_reader", "sd_modality_reader", "variety", "noise", "modality_spread"
    medians = {name: xp.median(getattr(draws, name), axis=0, keepdims=True) for name in names}
    return draws._replace(shares=draws.shares.mean(axis=0, keepdims=True), **medians)


def corrected_tails(
    values: Float[np.ndarray, "draw *quantity"],
    central: Float[np.ndarray, "1 *quantity"],
    level: float,
) -> Float[np.ndarray, "2 *quantity"]:
    """The probabilities at which to cut the draws of a curved function of the parameters.

    Near a peak of the function, uncertainty in the parameters puts draws below the truth, whatever
    the prior. The share of draws below the `central` draw's value measures that bias, as in the
    bias-corrected bootstrap. Only the end that falls short is moved, so the interval holds the
    equal-tailed one.
    """
    xp, special = namespace(values), scipy_for(values, "special")
    shift = 2 * special.ndtri(xp.heaviside(central - values, 0.5).mean(axis=0))
    z = special.ndtri((1 + level) / 2)
    return special.ndtr(xp.stack([xp.minimum(shift, 0) - z, xp.maximum(shift, 0) + z]))


def as_roe_metz(draws: LatentDraws, index: Index) -> RoeMetz:
    """Draws as the simulator's parameters, in units of the SD of a positive less a negative.

    Population AUCs and reader variances carry over exactly, with each reader given the modality's
    median spread. So do two modalities' case terms, unless their scales differ so much that a
    modality's own variance would be negative: the shared variance is then capped.
    """
    loadings, shares = _loadings(draws, index), np.moveaxis(draws.shares[index], -1, 0)
    modalities = loadings.shape[-2]

    def split(loadings: np.ndarray, shared: np.ndarray, own: np.ndarray) -> list[np.ndarray]:
        products = np.mean(loadings**2, axis=-2)
        if modalities > 1:
            products = (loadings.sum(axis=-2) ** 2 / modalities - products) / (modalities - 1)
        total = loadings**2 * (shared + own)[..., None, :]
        capped = np.minimum(products * shared, total.min(axis=-2))
        return [capped, total - capped[..., None, :]]

    case, modality_case = split(loadings, *shares[:2])
    reader_case, residual = split(loadings * draws.noise[index], *shares[2:])
    reader = np.multiply.outer(draws.sd_reader[index] ** 2, np.full(2, 0.5))
    own = np.multiply.outer(draws.own_reader_variance[index], np.full(2, 0.5))
    fields: tuple = draws.skill[index], reader, case, reader_case, own, modality_case, residual
    return RoeMetz(*fields)


def _loadings(draws: LatentDraws, index: Index) -> Float[np.ndarray, "... modality truth"]:
    """The factors that put each class's terms in SDs of a positive less a negative."""
    xp, spread = namespace(draws.skill), draws.modality_spread[index]
    variance = total_variance(draws.shares[index], draws.noise[index])
    sds = xp.stack([xp.ones_like(spread), spread], axis=-1)
    return sds / xp.sqrt(variance * (1 + spread[..., None] ** 2))
