"""The scale of the random-effects model, on which the spread of a case's readings is steady.

It serves the variance components and the algorithms. The limits of agreement do not rest on it.
"""

from dataclasses import dataclass, replace
from functools import cache

import numpy as np
import pandas as pd
import scipy
from jaxtyping import Float

from bayes_mrmc.quantitative.anova import ByReading, centred, combine, group_mean, reader_effects
from bayes_mrmc.quantitative.curves import interpolation
from bayes_mrmc.quantitative.pairs import MOST_LISTED_PAIRS, Pairs, Panel

FALSE_ALARM = 0.01
"""How often the test of the spread calls a constant one level-dependent."""
BINS = 32

type AnyShape = Float[np.ndarray, "*#shape"]


@dataclass(frozen=True)
class Scale:
    """z = log(1 + bend (score - centre)) / bend, which steadies a spread linear in the level.

    Near the centre z is in the user's units. With no bend it is the score less the centre.
    """

    centre: float
    bend: float
    disagreement: float
    """The SD of z among readings of one case: the yardstick of the priors on readers."""
    total: float
    """The SD of z over the study: the yardstick of the priors on cases."""

    def forward(self, score: AnyShape) -> AnyShape:
        offset = score - self.centre
        return np.log1p(self.bend * offset) / self.bend if self.bend else offset

    def backward(self, z: AnyShape) -> AnyShape:
        return self.centre + (np.expm1(self.bend * z) / self.bend if self.bend else z)

    def difference(self, gap: AnyShape, level: AnyShape) -> AnyShape:
        """The difference of two scores whose mean is `level` and whose z differ by `gap`."""
        if not self.bend:
            return gap + 0 * level
        return 2 * (1 / self.bend + level - self.centre) * np.tanh(self.bend * gap / 2)

    def describe(self) -> str:
        if not self.bend:
            return "the scores as they are"
        origin = self.centre - 1 / self.bend
        if self.bend < 0:
            return f"log({origin:.3g} - score)"
        return f"log(score {'+' if origin < 0 else '-'} {abs(origin):.3g})"


@dataclass(frozen=True, eq=False)
class Profile:
    """The spread at each level, which is a pair's mean score put on the model's scale."""

    knots: Float[np.ndarray, " knot"]
    log_factor: Float[np.ndarray, "draw knot"]
    """The SD of differences at a level, over their SD at all levels, as a logarithm. It is zero
    except in fits that were saved in format 1 or 2."""
    levels: Float[np.ndarray, " bin"]
    shares: Float[np.ndarray, " bin"]
    """The distribution of the real pairs' levels. What is left of 1 is pairs tied at an end."""

    def factor(self, level: Float[np.ndarray, "#draw point"]) -> Float[np.ndarray, "draw point"]:
        return np.exp(np.sum(interpolation(level, self.knots) * self.log_factor[:, None], axis=-1))


def choose_scale(panel: Panel, may_bend: bool = True) -> Scale:
    """The bend at which the spread of a case's readings is uncorrelated with their mean.

    Only disagreement within cases counts, so skewed cases with a constant spread get no bend, which
    a likelihood for the scores themselves would give them. Nor does a trend within chance.
    """
    score = panel.study.score
    straight = _measured(panel, Scale(float(np.median(score)), 0.0, 1.0, 1.0))
    trend = _trend(panel, straight) if may_bend else 0.0
    if abs(trend) < scipy.special.ndtri(1 - FALSE_ALARM / 2):
        return straight
    # Scores piled at the floor stand for a range, so the logarithm's origin keeps clear of them.
    sign = float(np.sign(trend))
    ordered = np.sort(sign * score)
    above_pile = ordered[min(2 * np.sum(ordered == ordered[0]), len(ordered)) - 1]
    to_origin = sign * straight.centre - (ordered[0] - (above_pile - ordered[0]) / 2)

    def bent(closeness: float) -> Scale:
        return replace(straight, bend=float(sign * -np.expm1(-closeness) / to_origin))

    @cache
    def excess(closeness: float) -> float:
        return sign * _trend(panel, bent(closeness))

    most = 12.0
    root = most if excess(most) > 0 else scipy.optimize.brentq(excess, 0, most, xtol=1e-3)
    return _measured(panel, bent(root))


def level_profile(panel: Panel, scale: Scale, draws: int) -> Profile:
    """The levels of the study's pairs, in bins. Two scores tied at an end are left out."""
    score, comparisons = panel.study.score, panel.supported
    rows = [Pairs(panel, x).listed(MOST_LISTED_PAIRS // len(comparisons)) for x in comparisons]
    level = score[np.hstack(rows)].mean(axis=0)
    inside = (level > score.min()) & (level < score.max())
    level = scale.forward(level[inside] if inside.any() else level)
    place = combine(
        np.searchsorted(np.linspace(*np.quantile(level, [0.01, 0.99]), BINS - 1), level)
    )
    shares = np.bincount(place) / len(inside)
    return Profile(np.arange(2.0), np.zeros((draws, 2)), group_mean(level, place), shares)


def _adjusted(panel: Panel, scale: Scale) -> ByReading:
    """The scores on this scale, less the effects of the modalities."""
    study, z = panel.study, scale.forward(panel.study.score)
    return z - reader_effects(z, study.case, study.modality)[study.modality]


def _measured(panel: Panel, scale: Scale) -> Scale:
    study = panel.study
    within = centred(_adjusted(panel, scale), study.case)
    disagreement = float(np.sqrt(within @ within / max(len(within) - len(study.cases), 1)))
    total = float(scale.forward(study.score).std())
    return replace(scale, disagreement=disagreement, total=max(total, disagreement))


def _trend(panel: Panel, scale: Scale) -> float:
    """A z statistic for the covariance of the cases' SDs with the ranks of their means."""
    case, z = panel.study.case, _adjusted(panel, scale)
    weight = np.bincount(case) - 1
    sd = np.sqrt(np.bincount(case, centred(z, case) ** 2) / np.maximum(weight, 1))
    rank = pd.Series(group_mean(z, case)).rank().to_numpy()
    terms = weight * np.prod([x - np.average(x, weights=weight) for x in (sd, rank)], axis=0)
    terms = np.bincount(panel.units, terms)
    return float(terms.sum() / np.sqrt(terms @ terms)) if terms.any() else 0.0
