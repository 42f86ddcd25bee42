"""What draws of the latent model imply for ROC curves and their areas."""

import math
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Float

from bayes_mrmc.arrays import namespace, scipy_for
from bayes_mrmc.models.draws import equal_tailed
from bayes_mrmc.models.latent.categories import Categories

type CutRates = Float[Any, "... cut"]
type DrawSeries = Float[np.ndarray, " draw"]

CUTS_AT_ONCE = 2**20
"""Areas take several temporary copies of the cutpoints, so large fits go in blocks of draws."""


class LatentDraws(NamedTuple):
    """Draws lie chain after chain. On each curve negatives are standard normal.

    A reader's entries are NaN in a modality that the reader did not read. The sampler keeps the
    model's sites of these names, and none of them grows with the number of cases.
    """

    auc: Float[np.ndarray, "draw modality"]
    """The reader population's AUC under the smooth curve."""
    tied_auc: Float[np.ndarray, "draw modality"]
    """The population's AUC for scores as tied as the study's, which the empirical AUC estimates."""
    reader_auc: Float[np.ndarray, "draw modality reader"]
    reader_tied_auc: Float[np.ndarray, "draw modality reader"]
    skill: Float[np.ndarray, "draw modality"]
    sd_reader: Float[np.ndarray, " draw"]
    sd_modality_reader: Float[np.ndarray, " draw"]
    """These three are on the probit scale of AUC. With one reader both SDs are 0."""
    variety: Float[np.ndarray, "draw modality"]
    """The factor on `sd_modality_reader` in each modality."""
    shares: Float[np.ndarray, "draw truth term"]
    """Case, modality x case, reader x case and residual shares of a class's latent variance."""
    noise: Float[np.ndarray, "draw modality truth"]
    """The factor on the reader x case and residual SDs. The shares are those at a factor of 1."""
    modality_spread: Float[np.ndarray, "draw modality"]
    """The median reader's SD of positives."""
    separation: Float[np.ndarray, "draw modality reader"]
    spread: Float[np.ndarray, "draw modality reader"]
    """The mean and SD of positives."""
    cutpoint: Float[np.ndarray, "draw modality reader cut"]
    """Cut k lies between categories k and k + 1; NaN past a curve's last category."""
    cut_scale: Float[np.ndarray, " draw"]
    """The factor on the priors of all cutpoints."""
    cut_centre: Float[np.ndarray, "draw modality"]
    """How far readers' middle cutpoints tend to lie above half the separation."""
    sd_log_spread: Float[np.ndarray, " draw"]
    """The SD of the log spread between readers."""
    log_likelihood: Float[np.ndarray, " draw"]
    """The log likelihood of all readings, given the draw's case effects too."""
    cluster_shares: Float[np.ndarray, "draw cluster_term"] | None = None
    """How much of the case and of the modality x case variance lies between clusters."""
    cluster_correlation: Float[np.ndarray, " draw"] | None = None
    """The correlation of a cluster's effects on its negatives and on its positives."""

    @property
    def own_reader_variance(self) -> Float[np.ndarray, "draw modality"]:
        """The variance of the modality x reader effect."""
        return (self.sd_modality_reader[:, None] * self.variety) ** 2


class Band(NamedTuple):
    """An ROC curve, with a pointwise posterior interval for the sensitivity."""

    fpr: Float[np.ndarray, " point"]
    mean: Float[np.ndarray, " point"]
    low: Float[np.ndarray, " point"]
    high: Float[np.ndarray, " point"]


def derive_draws(
    sites: Mapping[str, Any], categories: Categories, bootstrap: Float[Any, "draw reader"]
) -> LatentDraws:
    """Everything reported, from the sampler's sites and exponential weights for the readers."""
    xp = namespace(bootstrap)
    flat = {name: values.reshape(-1, *values.shape[2:]) for name, values in sites.items()}
    flat["shares"] = flat["shares"] / flat["shares"].sum(axis=-1, keepdims=True)
    read = categories.read
    separation, spread = (xp.where(read, flat[name], np.nan) for name in ("separation", "spread"))
    cuts = np.arange(1, categories.counts.shape[-1]) < categories.used[..., None]
    cutpoint = xp.where(cuts, flat["cutpoint"], np.nan)

    smooth = scipy_for(bootstrap, "special").ndtr(separation / xp.hypot(1, spread))
    blocks = math.ceil(cutpoint.size / CUTS_AT_ONCE)
    parts = zip(*(xp.array_split(x, blocks) for x in (separation, spread, cutpoint)), strict=True)
    loss = smooth - xp.concatenate([trapezoid_area(*operating_points(*part)) for part in parts])
    loss *= _tied_share(categories, *(x.mean(axis=0) for x in (separation, spread, cutpoint)))
    # The population's loss to ties is the readers' mean, under Bayesian bootstrap weights.
    counted = categories.both_classes
    weights = bootstrap[:, None] * counted
    mean_loss = xp.sum(weights * loss, axis=-1, where=counted) / weights.sum(axis=-1)
    return LatentDraws(
        **flat | {"separation": separation, "spread": spread, "cutpoint": cutpoint},
        tied_auc=xp.clip(flat["auc"] - mean_loss, 0, 1),
        reader_auc=smooth,
        reader_tied_auc=smooth - loss,
    )


def population_curve(draws: LatentDraws, modality: int, level: float = 0.95) -> Band:
    """The vertical average of readers with the median spread, whose area is the population AUC."""
    spread = draws.modality_spread[:, modality]
    between_readers = (draws.sd_reader**2 + draws.own_reader_variance[:, modality]) * (
        1 + spread**2
    )
    separation = draws.skill[:, modality] * np.hypot(1, spread)
    cuts = np.linspace(5, -5, 201)
    fpr, tpr = operating_points(separation, np.sqrt(spread**2 + between_readers), cuts)
    return Band(fpr, tpr.mean(axis=0), *equal_tailed(tpr, level))


def total_variance(
    shares: Float[Any, "... truth 4"], noise: Float[Any, "... modality truth"]
) -> Float[Any, "... modality truth"]:
    """The variance of the sum of the four terms, by whose root that sum is divided."""
    return 1 + (shares[..., 2] + shares[..., 3])[..., None, :] * (noise**2 - 1)


def operating_points(
    separation: Float[Any, "..."], spread: Float[Any, "..."], cutpoint: CutRates
) -> tuple[CutRates, CutRates]:
    """The false and true positive rates of calling all above each cutpoint positive."""
    ndtr = scipy_for(cutpoint, "special").ndtr
    return ndtr(-cutpoint), ndtr((separation[..., None] - cutpoint) / spread[..., None])


def with_corners(rates: CutRates) -> Float[Any, "... cut+2"]:
    """The rates from 1 down to 0, with unused cuts at 0."""
    xp = namespace(rates)
    ones = xp.ones((*rates.shape[:-1], 1))
    return xp.concatenate([ones, xp.fmax(rates, 0), 0 * ones], axis=-1)


def trapezoid_area(false_rate: CutRates, true_rate: CutRates) -> Float[Any, "..."]:
    """The AUC of the categories, ties counting half."""
    return -namespace(true_rate).trapezoid(with_corners(true_rate), with_corners(false_rate))


def _tied_share(
    categories: Categories, separation: Any, spread: Any, cutpoint: Any
) -> Float[Any, "modality reader"]:
    """How much of the area above the chords the raw scores lose too.

    All of it for ratings, and next to none for continuous scores, whose ties are only those of
    the grouping. Between the two, categories count by their bulge on the mean curve.
    """
    xp = namespace(cutpoint)
    limit = (6 + abs(separation) + 6 * spread)[..., None]
    edges = xp.concatenate([-limit, xp.fmin(cutpoint, limit), limit], axis=-1)
    fine = xp.linspace(edges[..., :-1], edges[..., 1:], 33, axis=-1)
    false_rate, true_rate = operating_points(separation[..., None], spread[..., None], fine)
    chord = xp.trapezoid(true_rate[..., ::32], false_rate[..., ::32])
    bulge = abs(xp.trapezoid(true_rate, false_rate) - chord)
    bulge = xp.where(xp.isnan(categories.tied), np.nan, bulge + 1e-12)
    return xp.nansum(bulge * categories.tied, axis=-1) / xp.fmax(xp.nansum(bulge, axis=-1), 1e-12)
