"""Exact moments of the empirical AUC under the Roe-Metz model (Gallas and Hillis 2014).

A comparison is one reader's scores of one negative and one positive. Two comparisons may share
the negative, the positive and the reader; the seven ways to share something are its components.
The covariance of two modalities' reader-averaged AUCs is `(components * weights).sum(-1)`, where
the components belong to the model alone and the weights to the design alone.

Everything is pure JAX and follows its precision; enable float64 for more than four digits.
"""

from typing import Any

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from bayes_mrmc.estimators import ustat
from bayes_mrmc.simulation.bivariate import indicator_covariance
from bayes_mrmc.simulation.design import Design
from bayes_mrmc.simulation.roe_metz import RoeMetz


def exact_moments(model: RoeMetz) -> Float[Array, "modality modality 8"]:
    """Return M1 to M8 in iMRMC's order, each the chance that two comparisons both succeed.

    M1 to M4 share the reader and M5 to M8 do not. Within each four they share both cases, the
    positive, the negative, neither.
    """
    auc = model.auc()
    return _comparison_covariances(model) + jnp.outer(auc, auc)[..., None]


def exact_components(model: RoeMetz) -> Float[Array, "modality modality 7"]:
    """Return the variance components of one comparison, and off the diagonal the covariances."""
    return (_comparison_covariances(model)[..., None, :] * ustat.TO_COMPONENTS).sum(axis=-1)


def _comparison_covariances(model: RoeMetz) -> Float[Array, "modality modality 8"]:
    """Return the covariance of two comparisons' successes, in the order of the moments."""
    same = jnp.eye(model.modalities)[..., None]
    reader = model.reader + same * model.modality_reader
    case = model.case + same * model.modality_case
    reader_case = model.reader_case + same * model.modality_reader_case
    shares_case = np.stack([ustat.HAS_NEGATIVE, ustat.HAS_POSITIVE], axis=-1)
    shares_reader = ustat.HAS_READER[:, None]
    shares_reading = shares_case & shares_reader
    terms = (shares_reader, reader), (shares_case, case), (shares_reading, reader_case)
    shared = sum((shares * each[..., None, :]).sum(axis=-1) for shares, each in terms)
    apart = sum((~shares * each[..., None, :]).sum(axis=-1) for shares, each in terms)
    sd = jnp.sqrt(model.score_variance.sum(axis=-1))
    probit = model.separation / sd
    # A covariance has an infinite slope at a correlation of 1, so rounding must not decide that.
    identical = (same == 1) & (apart == 0)
    rho = jnp.where(identical, 1, shared / jnp.outer(sd, sd)[..., None])
    covariances = indicator_covariance(probit[:, None, None], probit[None, :, None], rho)
    return jnp.pad(covariances[..., ::-1], ((0, 0), (0, 0), (0, 1)))


def design_weights(design: Design, pooled: bool = True) -> Float[np.ndarray, "modality modality 7"]:
    """Return the chance that comparisons from two modalities share what each component does.

    With `pooled`, every comparison counts equally, as in the U-statistic. Otherwise every reader
    does, as in Obuchowski-Rockette. The two agree where readers read equally many cases.
    """
    counts = [mask.sum(axis=-1) for mask in design.masks]
    share = counts[0] * counts[1] if pooled else design.cells
    share = share / share.sum(axis=1, keepdims=True)
    picked = [mask / np.maximum(mask.sum(axis=-1, keepdims=True), 1) for mask in design.masks]
    overlaps = [np.tensordot(chance, chance, (2, 2)) for chance in picked]
    weights = []
    for name in ustat.COMPONENTS:
        chance = np.multiply.outer(share, share)
        for letter, overlap in zip("ND", overlaps, strict=True):
            chance = chance * overlap if letter in name else chance
        weights.append(np.einsum("arbr->ab" if "R" in name else "arbs->ab", chance))
    return np.stack(weights, axis=-1)


def exact_covariance(
    model: RoeMetz, design: Design, pooled: bool = True
) -> Float[Array, "modality modality"]:
    """Return the covariance of the reader-averaged empirical AUCs, over studies of this design."""
    return (exact_components(model) * design_weights(design, pooled)).sum(axis=-1)


def of_difference(
    covariance: Float[Any, "... modality modality"], test: int = 1, reference: int = 0
) -> Float[Any, "..."]:
    """Return the variance of test - reference."""
    own = covariance[..., test, test] + covariance[..., reference, reference]
    return own - 2 * covariance[..., test, reference]
