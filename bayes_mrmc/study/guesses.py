"""A column that was guessed must look like what it is taken for, and so must an absent one."""

import re
from collections.abc import Mapping

import numpy as np
import pandas as pd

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
    """It takes five cases with several readers to tell."""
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
