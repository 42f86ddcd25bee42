"""The log density of the latent model's priors at each draw."""

import numpy as np

from bayes_mrmc.models.latent.categories import Categories
from bayes_mrmc.models.latent.curves import DrawSeries, LatentDraws
from bayes_mrmc.models.latent.priors import LatentPriors


def log_priors(
    draws: LatentDraws, prior: LatentPriors, categories: Categories
) -> dict[str, DrawSeries]:
    """The log priors, up to constants, on the scales on which `LatentPriors` states them.

    The reader and case effects are left out: their normal laws are the model, and scaling them
    would redefine the variance components.
    """
    own_skill = prior.skill_sd**2 * (1 - prior.skill_correlation)
    scales = prior.reader_scale, prior.modality_reader_scale, prior.spread_reader_scale
    sds = np.stack([draws.sd_reader, draws.sd_modality_reader, draws.sd_log_spread], axis=1)
    free = draws.shares - prior.least_residual_share * np.eye(4)[-1]
    terms = {
        "skill": _exchangeable(
            draws.skill - prior.skill_mean, prior.skill_sd**2 - own_skill, own_skill
        ),
        "reader_sds": _normal(sds / scales),
        "spread": _exchangeable(
            np.log(draws.modality_spread) - prior.spread_mean,
            prior.spread_sd**2,
            prior.spread_modality_sd**2,
        ),
        "shares": (prior.share_concentration - 1) * _log(free).sum(axis=(1, 2)),
        "cutpoints": _cutpoints(draws, prior, categories),
    }
    for name, values, sd in (
        ("variety", np.log(draws.variety), prior.variety_modality_sd),
        ("noise", np.log(draws.noise), prior.noise_modality_sd),
        ("cut_scale", np.log(draws.cut_scale), prior.cut_scale_sd),
        ("cut_centre", draws.cut_centre, prior.cut_centre_sd),
    ):
        if sd:
            terms[name] = _normal(values / sd)
    if draws.cluster_shares is not None:
        sides = draws.cluster_shares * (1 - draws.cluster_shares)
        terms["cluster_shares"] = (prior.cluster_concentration - 1) * _log(sides).sum(axis=1)
    return terms


def _normal(z: np.ndarray) -> DrawSeries:
    """The log density of each draw's standard normals. Those that are NaN count for nothing."""
    return -np.nansum(z.reshape(len(z), -1) ** 2, axis=1) / 2


def _exchangeable(values: np.ndarray, common: float, own: float) -> DrawSeries:
    covariance = common + own * np.eye(values.shape[1])
    return _normal(np.linalg.solve(np.linalg.cholesky(covariance), values.T).T)


def _cutpoints(draws: LatentDraws, prior: LatentPriors, categories: Categories) -> DrawSeries:
    cuts = draws.cutpoint
    anchor = np.maximum(categories.used - 1, 0) // 2
    middle = np.take_along_axis(cuts, anchor[None, ..., None], axis=-1)[..., 0]
    scale = draws.cut_scale[:, None, None]
    centre = draws.separation / 2 + draws.cut_centre[..., None]
    gaps = (_log(np.diff(cuts) / scale[..., None]) - prior.log_gap_mean) / prior.log_gap_sd
    return _normal((middle - centre) / scale / prior.middle_cut_sd) + _normal(gaps)


def _log(values: np.ndarray) -> np.ndarray:
    """The log of positive values that float32 may have rounded to zero."""
    return np.log(np.maximum(values, 1e-7))
