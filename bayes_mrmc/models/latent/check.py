"""A posterior predictive check: could the fitted curves have given the readings?"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Float
from scipy.special import bdtrc

from bayes_mrmc.errors import require_probability
from bayes_mrmc.estimators.ranks import wins
from bayes_mrmc.models.draws import equal_tailed
from bayes_mrmc.models.latent import curves
from bayes_mrmc.models.latent.categories import Categories, curve_rows
from bayes_mrmc.study.study import Study

REPLICATES = 1000
FALSE_ALARM = 0.01


class Prediction(NamedTuple):
    """All four have one shape, and are NaN where there is nothing to compare."""

    observed: Float[np.ndarray, "modality reader ..."]
    fitted: Float[np.ndarray, "modality reader ..."]
    low: Float[np.ndarray, "modality reader ..."]
    high: Float[np.ndarray, "modality reader ..."]
    """The range predicted for the same reader on as many new, independent cases."""

    @property
    def checked(self) -> int:
        return int(np.isfinite(self.observed).sum())

    @property
    def outside(self) -> Bool[np.ndarray, "modality reader ..."]:
        return (self.observed < self.low - 1e-9) | (self.observed > self.high + 1e-9)


@dataclass(frozen=True, eq=False)
class PredictiveCheck:
    level: float
    auc: Prediction
    false_positive_rate: Prediction
    true_positive_rate: Prediction
    """The ROC points have a last axis for the cut."""
    replicated_auc: Float[np.ndarray, "replicate modality reader"]
    """Each reader's empirical AUC on as many new cases."""

    @property
    def comparisons(self) -> dict[str, Prediction]:
        return {name: each for name, each in vars(self).items() if isinstance(each, Prediction)}

    @property
    def passed(self) -> bool:
        """No more values lie outside their ranges than chance would put there.

        The readings are used twice, to fit and to check, so only a clear misfit fails.
        """
        return all(
            bdtrc(each.outside.sum() - 1, each.checked, 1 - self.level) > FALSE_ALARM
            for each in self.comparisons.values()
        )


def predictive_check(
    study: Study, categories: Categories, draws: curves.LatentDraws, level: float, seed: int
) -> PredictiveCheck:
    require_probability("level", level)
    some = slice(None, None, max(len(draws.auc) // REPLICATES, 1))
    fitted = curves.operating_points(
        draws.separation[some], draws.spread[some], draws.cutpoint[some]
    )
    generator = np.random.default_rng(seed)
    replicated, points = [], []
    for truth, rates in enumerate(fitted):
        counts = categories.counts[:, :, truth]
        chances = np.maximum(-np.diff(curves.with_corners(rates)), 0)
        replicated.append(_rates(generator.multinomial(counts.sum(axis=-1), chances)))
        observed = np.where(np.isnan(rates[0]), np.nan, _rates(counts))
        points.append(_compare(observed, rates, replicated[-1], level))

    # Sampling moves the AUC of the raw scores about as much as that of their categories.
    auc, of_categories = draws.reader_tied_auc[some], curves.trapezoid_area(*replicated)
    new_auc = auc + of_categories - curves.trapezoid_area(*fitted)
    aucs = _compare(empirical_aucs(study), auc, new_auc, level)
    # Ties within a grouped category could otherwise keep a perfect reader out of range.
    perfect = equal_tailed(of_categories, level)[1] > 1 - 1e-9
    aucs = aucs._replace(
        high=np.where(perfect & categories.both_classes, 1, np.minimum(aucs.high, 1))
    )
    return PredictiveCheck(level, aucs, points[0], points[1], np.clip(new_auc, 0, 1))


def empirical_aucs(study: Study) -> Float[np.ndarray, "modality reader"]:
    """The AUC of each curve's scores is NaN where the reader did not see both classes."""
    aucs = np.full((len(study.modalities), len(study.readers)), np.nan)
    for curve, rows in curve_rows(study):
        scores, positive = study.score[rows], study.require_truth()[study.case[rows]]
        if 0 < positive.sum() < len(positive):
            aucs[curve] = wins(scores[~positive], scores[positive])[1].mean() / (~positive).sum()
    return aucs


def _rates(counts: np.ndarray) -> np.ndarray:
    """The share of readings above each cut."""
    total = counts.sum(axis=-1, keepdims=True)
    return (total - counts.cumsum(axis=-1)[..., :-1]) / np.where(total, total, np.nan)


def _compare(
    observed: np.ndarray, fitted: np.ndarray, replicated: np.ndarray, level: float
) -> Prediction:
    figures = fitted.mean(axis=0), *equal_tailed(replicated, level)
    return Prediction(observed, *np.where(np.isnan(observed), np.nan, figures))
