"""How the variance of a difference splits between readers and cases, and a prior on that."""

from typing import NamedTuple

import numpy as np
from jaxtyping import Float

from bayes_mrmc.decisions.sizing.variability import IS_READER, READER, READER_CASE, Series
from bayes_mrmc.estimators.ustat import HAS_READER

type Terms = Float[np.ndarray, "*draw 7"]
type Share = Float[np.ndarray, "..."] | float

READER_DF, RATIO_DF = 4, 7
"""These are the degrees of freedom of the priors' t distributions. Eight studies give seven."""

_MOST_SHARED = 5.0
"""The case component is at most so many times the reader x case component. The limit only
makes its prior proper, since a paper's two values bound it too."""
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
    noise: tuple[float, float]
    """In separate sessions, this is the reader x case component over the variance of the difference
    of two unrelated readings."""

    def plausibility(self, noise: Series) -> Series:
        """The density of its log, up to a factor."""
        centre, scale = self.noise
        return (1 + ((np.log(noise) - centre) / scale) ** 2 / RATIO_DF) ** (-(RATIO_DF + 1) / 2)

    def draw(
        self, places: tuple[int, ...], count: int, random: np.random.Generator, panel: float | None
    ) -> Float[np.ndarray, "draw 2 7"]:
        """The components of the difference and of the sum. A case gives each a variance of 1.

        With the `panel` of readers that a case had, the case component gets a pilot's prior, which
        is flat on the log of the cases' mean square.
        """
        shared, positives, sum_reader, sum_shared = (
            np.exp(centre + scale * random.standard_t(RATIO_DF, count))
            for centre, scale in (self.shared, self.positives, self.sum_reader, self.sum_shared)
        )
        if panel:
            shared = np.expm1(random.random(count) * np.log1p(panel * _MOST_SHARED)) / panel
        by_class = np.array([np.ones(count), positives])[list(places)]
        ratio, drawn = np.array([shared, sum_shared]), np.zeros((2, 7, count))
        for place, variance in zip(places, by_class / by_class.mean(axis=0), strict=True):
            drawn[:, place + READER_CASE] = variance / (1 + ratio)
            drawn[:, place] = variance * ratio / (1 + ratio)
        drawn[:, READER] = (self.reader * random.standard_t(READER_DF, count)) ** 2, sum_reader
        return np.moveaxis(drawn, -1, 0)


# `python benchmarks sizing_paper` derives both from the public studies.
OF_CURVES = SplitPrior(
    0.084, (-1.74, 0.72), (0.58, 0.72), (-3.37, 1.13), (-0.25, 0.55), (-0.65, 0.25)
)
OF_CALLS = SplitPrior(0.11, (-2.05, 0.77), (0, 0), (-2.66, 1.13), (-0.87, 0.86), (-0.5, 0.23))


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
