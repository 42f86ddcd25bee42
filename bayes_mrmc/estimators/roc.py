"""The empirical ROC curve: straight lines through one reader's operating points."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Float

from bayes_mrmc.errors import require_choice
from bayes_mrmc.estimators.ranks import Values
from bayes_mrmc.study.marks import UNMARKED, Marks

type Points = Float[np.ndarray, " point"]

AVERAGES = ("vertical", "horizontal", "diagonal")


class RocCurve(NamedTuple):
    fpr: Points
    tpr: Points


def empirical_curve(negative: Values, positive: Values, weight: Values | None = None) -> RocCurve:
    """The operating points as the threshold falls through each score, from no calls to all."""
    scores, step = np.unique_inverse(-np.concatenate([negative, positive]))
    by_class = zip(np.split(step + 1, [negative.size]), (None, weight), strict=True)
    called = (np.bincount(steps, own, scores.size + 1).cumsum() for steps, own in by_class)
    return RocCurve(*(each / each[-1] for each in called))


def curve_of_marks(marks: Marks, truth: Bool[np.ndarray, " case"], kind: str) -> RocCurve:
    """One reader's "wafroc" curve, or the "froc" curve, which ends at the last mark."""
    lesion, weight = (each[marks.weight >= 0] for each in marks[1:])
    if kind == "wafroc":
        return empirical_curve(marks.false.max(axis=0)[~truth], lesion, weight)
    # A place without a mark makes a last step, which is dropped.
    false, true = empirical_curve(np.append(marks.false, UNMARKED), lesion)
    return RocCurve(false[:-1] * (marks.false.size + 1) / truth.size, true[:-1])


def average_curve(curves: Sequence[RocCurve], direction: str = "diagonal") -> RocCurve:
    """Average readers at equal FPR (vertical), equal TPR (horizontal) or equal FPR + TPR.

    Each is exact, so its area is the mean of the readers' AUCs.
    """
    require_choice("The direction of averaging", direction, AVERAGES)
    along = {"vertical": (1, 0), "horizontal": (0, 1), "diagonal": (1, 1)}[direction]
    positions = [along @ np.array(curve) for curve in curves]
    grid = np.unique(np.concatenate(positions))
    total = np.zeros((2, grid.size, 2))
    for curve, position in zip(curves, positions, strict=True):
        points = np.array(curve)
        # A curve can jump at a position, so take where it arrives and where it leaves.
        for side, name in enumerate(("left", "right")):
            after = position.searchsorted(grid, name)
            low, high = (after - 1).clip(0, position.size - 1), after.clip(0, position.size - 1)
            span = position[high] - position[low]
            share = (grid - position[low]) / np.where(span > 0, span, np.inf)
            total[:, :, side] += points[:, low] + share * (points[:, high] - points[:, low])
    return RocCurve(*total.reshape(2, -1) / len(curves))
