"""The log density of the latent model's priors at each draw."""

import numpy as np

from bayes_mrmc.models.latent.categories import Categories
from bayes_mrmc.models.latent.curves import DrawSeries, LatentDraws
from bayes_mrmc.models.latent.priors import READER_SCALES, LatentPriors


def log_priors(
    draws: LatentDraws, prior: LatentPriors, categories: Categories
) -> dict[str, DrawSeries]:
    """The log priors, up to constants, on the scales on which `LatentPriors` states them.

    The reader and case effects are left out: their normal laws are the model, and scaling them
    would redefine the variance components.
    """
    sds = np.stack([draws.sd_reader, draws.sd_modality_reader, draws.sd_log_spread], axis=1)
    free = draws.shares - prior.least_residual_share * np.eye(4)[-1]
    anchor = np.maximum(categories.used - 1, 0)[None, ..., None] // 2
    middle = np.take_along_axis(draws.cutpoint, anchor, axis=-1)[..., 0]
    middle -= draws.separation / 2 + draws.cut_centre[..., None]
    scale = draws.cut_scale[:, None, None]
    gaps = _log(np.diff(draws.cutpoint) / scale[..., None]) - prior.log_gap_mean
    skill_sds = prior.skill_sd * np.sqrt([prior.skill_correlation, 1 - prior.skill_correlation])
    spread_sds = prior.spread_sd, prior.spread_modality_sd
    terms = {
        "skill": _exchangeable(draws.skill, prior.skill_mean, *skill_sds),
        "reader_sds": _normal(sds / [getattr(prior, name) for name in READER_SCALES]),
        "spread": _exchangeable(np.log(draws.modality_spread), prior.spread_mean, *spread_sds),
        "shares": (prior.share_concentration - 1) * _log(free).sum(axis=(1, 2)),
        "cutpoints": _normal(middle / scale / prior.middle_cut_sd)
        + _normal(gaps / prior.log_gap_sd),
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


def _exchangeable(values: np.ndarray, mean: float, shared_sd: float, own_sd: float) -> DrawSeries:
    covariance = shared_sd**2 + own_sd**2 * np.eye(values.shape[1])
    return _normal(np.linalg.solve(np.linalg.cholesky(covariance), (values - mean).T).T)


def _log(values: np.ndarray) -> np.ndarray:
    """The log of positive values that float32 may have rounded to zero."""
    return np.log(np.maximum(values, 1e-7))
