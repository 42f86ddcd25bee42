"""How the variance of a difference splits between readers and cases, and a prior on that."""

from typing import NamedTuple

import numpy as np
from jaxtyping import Float

from bayes_mrmc.decisions.sizing.variability import IS_READER, READER, READER_CASE
from bayes_mrmc.estimators.ustat import HAS_READER

type Terms = Float[np.ndarray, "*draw 7"]
type Share = Float[np.ndarray, "..."] | float

READER_DF, RATIO_DF = 4, 7
"""These are the degrees of freedom of the priors' t distributions. Eight studies give seven."""

_PARTS = np.array([IS_READER, HAS_READER & ~IS_READER, ~HAS_READER]) * 1.0


class SplitPrior(NamedTuple):
    """Each pair is the centre and the scale of a t distribution on the log of a ratio.

    The ratios are of components per case, so they do not depend on a study's size.
    """

    reader: float
    """The readers' true differences have an SD that is half-t with this scale, in units of the SD
    that one case gives one reader's difference."""
    shared: tuple[float, float]
    """This is the case component over the reader x case component."""
    positives: tuple[float, float]
    """This is the variance that a positive gives over that of a negative."""
    sum_reader: tuple[float, float]
    """In the sum of the modalities, this is the reader component over the other components."""
    sum_shared: tuple[float, float]

    def draw(
        self, places: tuple[int, ...], count: int, random: np.random.Generator
    ) -> Float[np.ndarray, "draw 2 7"]:
        """The components of the difference and of the sum. A case gives each a variance of 1."""
        shared, positives, sum_reader, sum_shared = (
            np.exp(centre + scale * random.standard_t(RATIO_DF, count))
            for centre, scale in (self.shared, self.positives, self.sum_reader, self.sum_shared)
        )
        by_class = np.array([np.ones(count), positives])[list(places)]
        ratio, drawn = np.array([shared, sum_shared]), np.zeros((2, 7, count))
        for place, variance in zip(places, by_class / by_class.mean(axis=0), strict=True):
            drawn[:, place + READER_CASE] = variance / (1 + ratio)
            drawn[:, place] = variance * ratio / (1 + ratio)
        drawn[:, READER] = (self.reader * random.standard_t(READER_DF, count)) ** 2, sum_reader
        return np.moveaxis(drawn, -1, 0)


# `python benchmarks sizing_paper` derives both from the public studies.
OF_CURVES = SplitPrior(0.09, (-1.7, 0.7), (0.6, 0.7), (-3.6, 1.1), (-0.2, 0.4))
OF_CALLS = SplitPrior(0.12, (-2.0, 0.6), (0.0, 0.0), (-2.5, 0.7), (-0.8, 0.6))


def shares_of(terms: Terms) -> Float[np.ndarray, "*draw 3"]:
    """The shares of a variance that come from readers, from readers x cases and from cases."""
    return terms @ _PARTS.T / terms.sum(axis=-1, keepdims=True)


def split_of(terms: Terms) -> Float[np.ndarray, "2 *draw"]:
    """The readers' share of a variance, and how much of the rest all readers have in common."""
    reader, reader_case, case = np.moveaxis(shares_of(terms), -1, 0)
    return np.array([reader, case / (case + reader_case)])


def with_split(
    components: Float[np.ndarray, "*draw 2 7"],
    weights: Float[np.ndarray, "7"],
    reader: Share,
    common: Share,
) -> Float[np.ndarray, "*draw 2 7"]:
    """Split the difference's variance anew in the design that has these weights, and keep it."""
    wanted = np.broadcast_arrays(reader, (1 - reader) * (1 - common), (1 - reader) * common)
    difference, total = np.moveaxis(components, -2, 0)
    factors = np.stack(wanted, axis=-1) / shares_of(difference * weights)
    difference = difference * (factors @ _PARTS)
    return np.stack([difference, np.maximum(total, difference * IS_READER)], axis=-2)
