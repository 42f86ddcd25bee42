"""A column that was guessed must look like what it is taken for, and so must an absent one."""

import re
from collections.abc import Mapping

import numpy as np
import pandas as pd

from bayes_mrmc.errors import InputError
from bayes_mrmc.study.categories import read_calls
from bayes_mrmc.study.columns import DECISION, PATIENT, could_be, could_hold_scores, plain
from bayes_mrmc.study.labels import natural_key
from bayes_mrmc.study.options import ReadOptions
from bayes_mrmc.study.study import Study
from bayes_mrmc.study.table import quoted, stripped_text

_ALGORITHM = re.compile(r"(ai|cad[ex]?|algo(rithm)?|model|cnn|dl|ml)(score|rating|confidence).*")
_NO_SCALE = re.compile(r".*(time|seconds|minutes|duration|order|session|date)|secs?|ms")


def refuse_unrecognised(
    columns: Mapping[str, pd.Series], extras: pd.DataFrame, options: ReadOptions
) -> None:
    """Before a role is taken as absent, make sure that no unused column could be it."""
    settled = {*columns, *options.named}
    repeated = (columns[role] for role in ("reader", "modality", "replicate") if role in columns)
    if "case" not in settled and any(column.nunique() > 1 for column in repeated):
        raise InputError(
            f"No case column was recognised (unused columns: {quoted(extras.columns) or 'none'}). "
            "Name it with --case-column, or give `--case-column none` if each row is its own case."
        )
    absent = [role for role in ("reader", "modality", "case") if role not in settled]
    suspects = {role: found for role in absent if (found := could_be(role, extras))}
    if suspects:
        headers = [name for name in extras if any(name in found for found in suspects.values())]
        other_way = (
            " If the --wide columns are modalities and not readers, use --wide-modalities instead."
            if options.wide and "modality" in suspects
            else ""
        )
        raise InputError(
            f"No {' or '.join(suspects)} column was recognised, but it could be among "
            f"{quoted(headers)}. Name it with {' or '.join(f'--{r}-column' for r in suspects)}, "
            f"or say that there is none: {' '.join(f'--{r}-column none' for r in suspects)}."
            + other_way
        )


def refuse_pooling(extras: pd.DataFrame, options: ReadOptions) -> None:
    """Sub-studies need not share a reading, so no duplicate would show that they were pooled."""
    picked = {str(name).strip().casefold() for name in options.where}
    for header in (name for name in extras.columns if plain(name) == "substudy"):
        values = sorted(set(stripped_text(extras[header])), key=natural_key)
        if len(values) > 1 and header.casefold() not in picked:
            raise InputError(
                f"The table holds the sub-studies {quoted(values)}. Pick one with --where "
                f"{header}=VALUE, or repeat that option for each one that is to be pooled."
            )


def refuse_unlikely(study: Study, guessed: Mapping[str, str]) -> None:
    """`guessed` holds the header of each role whose column was only likely."""
    doubts = {"score": _doubt_score, "cluster": _doubt_cluster, "modality": _doubt_modality}
    for role, header in guessed.items():
        if role in doubts and (doubt := doubts[role](study, header)):
            raise InputError(f"Column {header!r} could be the {role} by its name, but {doubt}")


def _doubt_score(study: Study, header: str) -> str | None:
    unused = [name for name in study.extras if could_hold_scores(name)]
    if _ALGORITHM.fullmatch(plain(header)) and len(study.readers) > 1:
        doubt = "that name is an algorithm's, and the table has several readers"
    elif _varies_by_reader(study, study.score) is False:
        doubt = "it never varies by reader, so it is no reader's score"
    elif DECISION.fullmatch(plain(header)):
        unused = [name for name in unused if _is_scale(study, name)]
        if not unused:
            return None
        doubt = "it holds only calls, and another column may hold the scores"
    elif decision := _decision_against(study):
        unused, doubt = [decision], f"it does not rise with {decision!r}"
    else:
        return None
    rivals = f" The other candidates are {quoted(unused)}." if unused else ""
    return f"{doubt}.{rivals} Name the readers' scores with --score-column."


def _varies_by_reader(study: Study, values: np.ndarray) -> bool | None:
    """None where too few cases have several readers to tell."""
    groups = pd.DataFrame({"reader": study.reader, "value": values}).groupby(
        study.modality.astype(np.int64) * len(study.cases) + study.case
    )
    differs = groups.max() > groups.min()
    if differs["value"].any():
        return True
    return False if differs["reader"].sum() >= 5 else None


def _is_scale(study: Study, name: str) -> bool:
    values = pd.to_numeric(study.extras[name], errors="coerce")
    if values.nunique() < 3 or _NO_SCALE.fullmatch(plain(name)):
        return False
    by_reader = values.groupby(study.reader).nunique().max() > 1
    return bool(by_reader) and _varies_by_reader(study, values.to_numpy()) is not False


def _decision_against(study: Study) -> str | None:
    """Confidence in a call, whichever the call was, does not measure suspicion of disease."""
    for name in (name for name in study.extras if DECISION.fullmatch(plain(name))):
        calls = read_calls(study.extras[name])
        ranks = pd.Series(study.score).rank(pct=True).groupby(calls).mean()
        if len(ranks) == 2 and abs(ranks[1] - ranks[0]) < 0.25:
            return str(name)
    return None


def _doubt_cluster(study: Study, header: str) -> str | None:
    count = len(study.clusters)
    size = len(study.cases) / count
    words = count <= 20 and not any(re.search(r"\d", label) for label in study.clusters)
    crowded = count < 10 and size >= 10 and re.fullmatch(PATIENT, plain(header))
    if size < 3 or not (count <= 3 or words or crowded):
        return None
    return (
        f"it puts {len(study.cases):,} cases in only {count} groups, {quoted(study.clusters, 5)}, "
        "as a type would. If cases are independent, give `--cluster-column none`; if these are the "
        f"patients or slides, give --cluster-column {header!r}."
    )


def _doubt_modality(study: Study, header: str) -> str | None:
    pairs = np.unique(study.case.astype(np.int64) * len(study.modalities) + study.modality)
    if len(study.modalities) == 1 or len(pairs) > len(study.cases):
        return None
    return (
        f"no case was read in two of {quoted(study.modalities, 5)}. If these only sort the cases, "
        f"give `--modality-column none`; if they are modalities, give --modality-column {header!r}."
    )
