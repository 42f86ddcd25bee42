"""The scale on which readers' errors add up: the scores' own, or a shifted logarithm of them."""

from dataclasses import dataclass, replace
from functools import cache

import numpy as np
import pandas as pd
import scipy
from jaxtyping import Float
from scipy.special import ndtri

from bayes_mrmc.quantitative.anova import ByReading, centred, group_mean, reader_effects
from bayes_mrmc.quantitative.pairs import Panel

FALSE_ALARM = 0.01
"""How often each of the two tests of the spread calls a constant one level-dependent."""
FEWEST_PILED = 10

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

    def gap(self, difference: AnyShape, level: AnyShape) -> AnyShape:
        """The inverse of `difference`; infinite where no two scores differ by so much."""
        if not self.bend:
            return difference + 0 * level
        ratio = np.clip(difference / (2 * (1 / self.bend + level - self.centre)), -1, 1)
        with np.errstate(divide="ignore"):
            return 2 / self.bend * np.arctanh(ratio)

    def describe(self) -> str:
        if not self.bend:
            return "the scores as they are"
        origin = self.centre - 1 / self.bend
        if self.bend < 0:
            return f"log({origin:.3g} - score)"
        return f"log(score {'+' if origin < 0 else '-'} {abs(origin):.3g})"


def choose_scale(panel: Panel, may_bend: bool = True) -> Scale:
    """The bend at which the spread of a case's readings is uncorrelated with their mean.

    Only disagreement within cases counts, so skewed cases with a constant spread get no bend, which
    a likelihood for the scores themselves would give them. Nor does a trend within chance.
    """
    score = panel.study.score
    straight = _measured(panel, Scale(float(np.median(score)), 0.0, 1.0, 1.0))
    trend = _trend(panel, straight) if may_bend else 0.0
    if abs(trend) < ndtri(1 - FALSE_ALARM / 2):
        return straight
    sign = float(np.sign(trend))
    reach = sign * straight.centre - _lowest_origin(sign * score)

    def bent(closeness: float) -> Scale:
        return replace(straight, bend=float(sign * -np.expm1(-closeness) / reach))

    @cache
    def excess(closeness: float) -> float:
        return sign * _trend(panel, bent(closeness))

    most = 12.0
    root = most if excess(most) > 0 else scipy.optimize.brentq(excess, 0, most, xtol=1e-3)
    return _measured(panel, bent(root))


def possible_scores(score: ByReading) -> tuple[float, float]:
    """A study's extremes are no floor or ceiling, unless scores pile up there. Zero is one."""
    values, counts = np.unique(score, return_counts=True)
    low, high = (0.0 if values[0] >= 0 else -np.inf), (0.0 if values[-1] <= 0 else np.inf)
    piled = counts[[0, -1]] > np.maximum(counts[[1, -2]], FEWEST_PILED)
    return float(values[0] if piled[0] else low), float(values[-1] if piled[1] else high)


def _lowest_origin(score: ByReading) -> float:
    """Scores piled at the floor stand for a range; a logarithm must not fling them further off."""
    ordered = np.sort(score)
    piled = int(np.searchsorted(ordered, ordered[0], "right"))
    return float(ordered[0] - (ordered[min(2 * piled, len(ordered)) - 1] - ordered[0]) / 2)


def _adjusted(panel: Panel, scale: Scale) -> ByReading:
    study = panel.study
    z = scale.forward(study.score)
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
