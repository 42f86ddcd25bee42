"""The marks of a detection study, each on a lesion or false, and their form as a table."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from jaxtyping import Float, Real

from bayes_mrmc.arrays import namespace
from bayes_mrmc.spelling import option

UNMARKED = -np.inf
LISTED = "truth"
"""In a table of marks, the rows of this reader list the cases and their lesions."""

type PerReading = Real[Any, "..."]


class Marks(NamedTuple):
    """Ratings, or UNMARKED. A real study has one axis of readings, and a simulated one three."""

    false: Float[Any, "mark *reading"]
    lesion: Float[Any, "lesion *reading"]
    weight: Float[Any, "lesion *#reading"]
    """It is NaN beyond the case's own lesions, whose weights add up to 1."""

    @property
    def lesions(self) -> PerReading:
        """How many lesions each reading's case has."""
        return (self.weight >= 0).sum(axis=0)

    @property
    def counted(self) -> PerReading:
        """The highest rating on a lesion or, in a negative case, anywhere."""
        best, false = self.lesion.max(axis=0), self.false.max(axis=0)
        return namespace(best).where(self.lesions > 0, best, false)

    def highest(self, unmarked: float = UNMARKED) -> PerReading:
        xp = namespace(self.false)
        return xp.maximum(xp.maximum(self.false.max(axis=0), self.lesion.max(axis=0)), unmarked)

    def take(self, readings: np.ndarray) -> "Marks":
        return Marks(*(each[..., readings] for each in self))


def how_to_list() -> str:
    return (
        "A table of marks has a column of lesions, and needs a list of every case and its lesions: "
        f"in a file ({option('truth_file')}), or in rows of the reader {LISTED!r} with no score."
    )


def marks_table(readings: pd.DataFrame, marks: Marks) -> pd.DataFrame:
    """From a tidy table, one with the list of lesions and then a row per mark.

    A reading without marks has a row without a score. Lesions count from 1 in each case.
    """
    readings, none = readings.drop(columns="truth"), np.arange(len(marks.weight))[:, None] == 0
    is_listed = ((marks.weight >= 0) | none) & ~readings["case"].duplicated().to_numpy()
    row, slot = np.nonzero(is_listed.T)
    listing = readings.iloc[row][["case"]].assign(reader=LISTED, weight=marks.weight[slot, row])
    listing["lesion"] = np.where(marks.lesions[row], slot + 1, 0)

    blank = np.where(marks.highest() == UNMARKED, np.nan, UNMARKED)
    ratings = np.vstack([marks.lesion, marks.false, blank])
    row, slot = np.nonzero(ratings.T != UNMARKED)
    lesion = np.where(slot < len(marks.lesion), slot + 1, 0)
    table = pd.concat([listing, readings.iloc[row].assign(lesion=lesion, score=ratings[slot, row])])
    leading = ["reader", "case", "modality", "lesion", "score", "weight"]
    return table[[*leading, *table.columns.drop(leading)]].reset_index(drop=True)
