"""Refusing what looks wrong: a column unlike its guessed role, an unused one that could have a
role, and scores such as 999 and -1, which mean a missing score more often than a real one.
"""

import re
from collections.abc import Mapping

import numpy as np
import pandas as pd
from jaxtyping import Bool

from bayes_mrmc.errors import InputError
from bayes_mrmc.spelling import option
from bayes_mrmc.study.columns import DECISION, DESCRIPTIVE, PATIENT, could_hold_scores, plain
from bayes_mrmc.study.labels import is_among, natural_key, quoted
from bayes_mrmc.study.limits import LIMITS
from bayes_mrmc.study.options import ROLES, ReadOptions
from bayes_mrmc.study.scores import read_calls
from bayes_mrmc.study.study import Study
from bayes_mrmc.study.table import RawTable, distinct_texts

_ALGORITHM = re.compile(r"(ai|cad[ex]?|algo(rithm)?|model|cnn|dl|ml)(score|rating|confidence).*")
_NO_SCALE = re.compile(r".*(time|seconds|minutes|duration|order|session|date)|secs?|ms")
_USUAL = re.compile(r"-[12789]|[89]|-?(9+[7-9]|9+\.9+|77|88|(\d)\2{2,})|-100+")
_MOST_CODES = 4
_MOST_RATINGS = 11


def refuse_unrecognised(
    table: RawTable, columns: Mapping[str, pd.Series], extras: pd.DataFrame, options: ReadOptions
) -> None:
    """Before a role is taken as absent, make sure that no unused column could be it."""
    unused = [name for name in extras if not is_among(name, options.named_headers)]
    repeated = (columns[role] for role in ("reader", "modality", "replicate") if role in columns)
    if "case" in table.absent and any(column.nunique() > 1 for column in repeated):
        raise InputError(
            f"No case column was recognised (unused columns: {quoted(unused) or 'none'}). Name "
            f"it, or give {option('case_column', 'none')} if each row is its own case."
        )
    roles = [role for role in table.absent if any(_could_be(role, extras[n]) for n in unused)]
    if roles:
        suspects = [name for name in unused if any(_could_be(r, extras[name]) for r in roles)]
        names = [f"{role}_column" for role in roles]
        other_way = f" If the wide columns are modalities, use {option('wide_modalities')} instead."
        raise InputError(
            f"No {' or '.join(roles)} column was recognised, but it could be among "
            f"{quoted(suspects)}. Name it with {' or '.join(map(option, names))}, or say that "
            f"there is none: {' '.join(option(name, 'none') for name in names)}."
            + (other_way if options.wide and "modality" in roles else "")
        )


def _could_be(role: str, column: pd.Series) -> bool:
    """Whether the values tell rows apart and also repeat, as the labels of a role do."""
    name = plain(str(column.name))
    if DESCRIPTIVE.fullmatch(name) or (name in ROLES and name != role):
        return False
    most = LIMITS[{"reader": "reader-modality pairs", "modality": "modalities"}.get(role, "cases")]
    return 1 < column.nunique(dropna=False) <= min(most, len(column) - 1)


def refuse_pooling(extras: pd.DataFrame, options: ReadOptions) -> None:
    """Sub-studies need not share a reading, so no duplicate would show that they were pooled."""
    for header in (name for name in extras if plain(name) == "substudy"):
        values = sorted(distinct_texts(extras[header])[0], key=natural_key)
        if len(values) > 1 and not is_among(header, options.where):
            raise InputError(
                f"The table holds the sub-studies {quoted(values)}. Pick one with "
                f"{option('where', {header: 'VALUE'})}, or name each one that is to be pooled."
            )


def refuse_unlikely(study: Study, guessed: Mapping[str, str]) -> None:
    """`guessed` holds the header of each role whose column was only likely."""
    checks = {"score": _against_score, "cluster": _against_cluster, "modality": _against_modality}
    for role, header in guessed.items():
        if role in checks and (objection := checks[role](study, header)):
            raise InputError(f"Column {header!r} could be the {role} by its name, but {objection}")


def _against_score(study: Study, header: str) -> str | None:
    rivals = list(filter(could_hold_scores, study.extras))
    if _ALGORITHM.fullmatch(plain(header)) and len(study.readers) > 1:
        objection = "that name is an algorithm's, and the table has several readers"
    elif _same_for_all_readers(study, study.score):
        objection = "it never varies by reader, so it is no reader's score"
    elif DECISION.fullmatch(plain(header)):
        rivals = [name for name in rivals if _is_scale(study, name)]
        objection = rivals and "it holds only calls, and another column may hold the scores"
    else:
        rivals = [name for name in study.extras if _is_unrelated_decision(study, name)][:1]
        objection = rivals and f"it does not rise with {quoted(rivals)}"
    others = f" The other candidates are {quoted(rivals)}." if rivals else ""
    fix = f"Name the readers' scores with {option('score_column')}."
    return f"{objection}.{others} {fix}" if objection else None


def _same_for_all_readers(study: Study, values: np.ndarray) -> bool:
    """Whether no value varies by reader. It takes five cases with several readers to tell."""
    readings = pd.DataFrame({"reader": study.reader, "value": values})
    groups = readings.groupby(study.modality * len(study.cases) + study.case)
    differs = groups.max() > groups.min()
    return not differs["value"].any() and bool(differs["reader"].sum() >= 5)


def _is_scale(study: Study, name: str) -> bool:
    values = pd.to_numeric(study.extras[name], errors="coerce")
    if values.nunique() < 3 or _NO_SCALE.fullmatch(plain(name)):
        return False
    varies_by_case = bool(values.groupby(study.reader).nunique().max() > 1)
    return varies_by_case and not _same_for_all_readers(study, values.to_numpy())


def _is_unrelated_decision(study: Study, name: str) -> bool:
    """Confidence in a call, whichever the call was, does not measure suspicion of disease."""
    if not DECISION.fullmatch(plain(name)):
        return False
    ranks = pd.Series(study.score).rank(pct=True).groupby(read_calls(study.extras[name])).mean()
    return len(ranks) == 2 and bool(abs(ranks[1] - ranks[0]) < 0.25)


def _against_cluster(study: Study, header: str) -> str | None:
    count, size = len(study.clusters), len(study.cases) / len(study.clusters)
    words = count <= 20 and not any(re.search(r"\d", label) for label in study.clusters)
    crowded = count < 10 and size >= 10 and re.fullmatch(PATIENT, plain(header))
    if size < 3 or not (count <= 3 or words or crowded):
        return None
    return (
        f"it puts {len(study.cases):,} cases in only {count} groups, {quoted(study.clusters, 5)}, "
        f"as a type would. If cases are independent, give {option('cluster_column', 'none')}; if "
        f"these are the patients or slides, give {option('cluster_column', header)}."
    )


def _against_modality(study: Study, header: str) -> str | None:
    pairs = pd.unique(study.case * len(study.modalities) + study.modality)
    if len(study.modalities) == 1 or len(pairs) > len(study.cases):
        return None
    return (
        f"no case was read in two of {quoted(study.modalities, 5)}. If these only sort the cases, "
        f"give {option('modality_column', 'none')}; if not, {option('modality_column', header)}."
    )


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
