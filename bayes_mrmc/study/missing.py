"""Numbers such as 999 and -1, which stand for a missing score more often than for a real one."""

import re

import numpy as np
import pandas as pd
from jaxtyping import Bool

from bayes_mrmc.errors import InputError
from bayes_mrmc.spelling import option
from bayes_mrmc.study.study import Study

_USUAL = re.compile(r"-[12789]|[89]|-?(9+[7-9]|9+\.9+|77|88|(\d)\2{2,})|-100+")
_MOST_CODES = 4
_MOST_RATINGS = 11


def refuse_missing_codes(study: Study) -> None:
    """Stop at extreme scores that stand apart from the scale of the study or of one modality."""
    everything = np.ones(len(study.score), bool)
    count = len(study.modalities)
    for rows in everything, *(study.modality == index for index in range(count) if count > 1):
        if not (codes := sorted(_suspects(study, rows, 1) + _suspects(study, rows, -1))):
            continue
        coded = np.isin(study.score, codes)
        first, rest = np.argmax(coded & rows), study.score[rows & ~coded]
        texts = [f"{code:.7g}" for code in codes]
        fix, others = f"give {option('missing_code', texts)}", study.score[~rows & ~coded]
        if (coded & ~rows).any() and (others < codes[0]).any() and (others > codes[0]).any():
            fix = "empty those cells, for another modality has it as a real score"
        raise InputError(
            f"The score {' or '.join(texts)} looks like a code for a missing reading: the other "
            f"scores run from {rest.min():g} to {rest.max():g}. Readings with it: "
            f"{(coded & rows).sum():,}, such as reader {study.readers[study.reader[first]]!r} on "
            f"case {study.cases[study.case[first]]!r} in modality "
            f"{study.modalities[study.modality[first]]!r}. If they were not made, {fix}. If it is "
            f"a real score, give {option('missing_code', 'none')}."
        )


def _suspects(study: Study, rows: Bool[np.ndarray, " reading"], side: int) -> list[float]:
    """The codes at the top of the scale, or at its bottom where `side` is -1."""
    scores = side * study.score
    values, counts = np.unique(scores[rows], return_counts=True)
    # A code at the other end would make the scale look wide.
    while len(values) > 2 and values[0] <= -9 * max(np.abs(values[1:-1]).max(), 1):
        values, counts = values[1:], counts[1:]
    for kept in range(max(len(values) - _MOST_CODES, 1), len(values)):
        codes, rest = values[kept:], values[:kept]
        gap, span = codes[0] - rest[-1], rest[-1] - rest[0]
        if span == 0 and abs(codes[0]) < 99:
            continue
        step = np.diff(rest).max(initial=0)
        # The fewer the other scores, the less their range says of the scale.
        distance = gap / ((span or 1) * max(1, 20 / counts[:kept].sum()))
        usual = all(_USUAL.fullmatch(f"{side * code:.7g}") for code in codes)
        if not usual and (distance < 5 or len(codes) > 1):
            continue
        coded = rows & (scores >= codes[0])
        if not usual:
            certain, likely = len(np.unique(study.case[coded])) > 1, False
        elif counts[:kept].sum() < 20:
            certain, likely = distance >= 2, False
        elif side < 0 and codes[0] > 0 >= rest[-1]:  # the only negative scores
            certain, likely = gap >= 2 * step and distance > 0.2, len(codes) == 1
        else:
            certain = distance >= (1 if len(rest) <= _MOST_RATINGS else 2)
            heap = codes[0] >= 99 and counts[-1] > max(7, 3 * counts[:kept].max())
            likely = heap or (gap >= 2 * step and (distance > 0.5 or coded.sum() > 2))
        if certain or (likely and not _borne_out(study, coded, side)):
            return (side * codes).tolist()
    return []


def _borne_out(study: Study, coded: Bool[np.ndarray, " reading"], side: int) -> bool:
    """A real top score falls on cases that other readings, or else the truth, also rank high."""
    real = ~np.isin(study.score, np.unique(study.score[coded]))
    scores = pd.Series(side * study.score[real])
    counts = np.bincount(study.case[coded], minlength=len(study.cases))
    standing = scores.groupby(study.case[real]).mean().rank(pct=True)
    if not counts[standing.index].any() and study.truth is not None:
        by_class = scores.groupby(study.truth[study.case[real]]).mean()
        standing = pd.Series(study.truth == by_class.idxmax(), dtype=float)
    if not (weights := counts[standing.index]).any():
        return False
    # Over permutations of the cases, the covariance of a code's count with their rank is zero.
    error = weights.std() * standing.std(ddof=0) / np.sqrt(len(weights))
    covariance = np.mean(weights * (standing - standing.mean()))
    # A single reading of 999 may well be real, but hardly a single negative one.
    return bool(covariance > 2 * error or (side > 0 and np.average(standing, None, weights) > 0.8))
