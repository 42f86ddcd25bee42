"""The checks that a long table must pass to become a Study."""

from collections.abc import Callable, Mapping, Sequence

import numpy as np
import pandas as pd
from jaxtyping import Float, Int, Shaped

from bayes_mrmc.errors import InputError
from bayes_mrmc.study.labels import code_labels, natural_key
from bayes_mrmc.study.limits import require_within_limit
from bayes_mrmc.study.study import Study
from bayes_mrmc.study.table import place, quoted, stripped_text

_ONLY_LABEL = "1"


def build_study(
    columns: Mapping[str, pd.Series], score: Float[np.ndarray, " row"], extras: pd.DataFrame
) -> Study:
    """`columns` holds labels by role, and truth as booleans. Rows with a NaN score are gone."""

    def labelled(role: str) -> tuple[tuple[str, ...], Int[np.ndarray, " row"]]:
        if role not in columns:
            return (_ONLY_LABEL,), np.zeros(len(score), int)
        return code_labels(columns[role], role)

    modalities, modality = labelled("modality")
    require_within_limit("modalities", len(modalities))
    readers, reader = labelled("reader")
    holder = f"With {len(readers):,} readers, the study"
    require_within_limit("reader-modality pairs", len(readers) * len(modalities), holder)
    require_within_limit("cases", columns["case"].nunique())
    cases, case = labelled("case")
    replicate = labelled("replicate")[1]

    order = np.lexsort((replicate, case, reader, modality))
    keys = np.stack([modality, reader, case, replicate])[:, order]
    if (repeats := np.flatnonzero((keys[:, 1:] == keys[:, :-1]).all(axis=0))).size:
        rows = order[(keys == keys[:, repeats[:1]]).all(axis=0)]
        who = f"reader {readers[reader[rows[0]]]!r}" if "reader" in columns else "the one reader"
        where = f" in modality {modalities[modality[rows[0]]]!r}" if "modality" in columns else ""
        raise InputError(
            f"{place(columns['case'], rows)}: {who} scored case {cases[case[rows[0]]]!r} more than "
            f"once{where} (duplicate readings in all: {repeats.size:,}). Remove the duplicates, "
            "pick one sub-study with --where, or name a --replicate-column."
            + _telling(extras, rows)
        )

    truth = truth_by_case(columns["truth"], cases, case) if "truth" in columns else None
    clusters, cluster = (
        _clusters(columns["cluster"], cases, case) if "cluster" in columns else ((), None)
    )
    notes = [
        f"The {role} labels {label[:-2]!r} and {label!r} were taken as two: labels are text."
        for role, labels in (("modality", modalities), ("reader", readers), ("case", cases))
        for label in _whole_numbers_spelled_twice(labels)[:1]
    ]
    return Study(
        notes=tuple(notes),
        modalities=modalities,
        modality_order=_declared_order(columns.get("modality"), modalities, modality),
        readers=readers,
        cases=cases,
        modality=modality[order],
        reader=reader[order],
        case=case[order],
        score=score[order],
        truth=truth,
        clusters=clusters,
        cluster=cluster,
        replicate=replicate[order] if "replicate" in columns else None,
        extras=pd.DataFrame(
            {name: stripped_text(extras[name])[order] for name in extras}, dtype=str
        ),
    )


def truth_by_case(
    truth: pd.Series, cases: Sequence[str], case: Int[np.ndarray, " row"]
) -> Shaped[np.ndarray, " case"]:
    conflict = "has two truths, negative and positive"
    return _by_case(truth, truth.to_numpy(bool), cases, case, lambda *_: conflict)


def empty_score_notes(columns: Mapping[str, pd.Series], empty: np.ndarray) -> list[str]:
    """How many scores are empty, and what leaves the study with them."""
    if not empty.any():
        return []
    notes = [f"Rows with an empty score were left out: {empty.sum():,} of {empty.size:,}."]
    for role, plural in ("modality", "Modalities"), ("reader", "Readers"), ("case", "Cases"):
        if role in columns:
            labels = stripped_text(columns[role])
            if lost := sorted(set(labels[empty]) - set(labels[~empty]) - {""}, key=natural_key):
                notes.append(f"{plural} with no score at all were left out: {quoted(lost, 5)}.")
    return notes


def _declared_order(
    column: pd.Series | None, labels: Sequence[str], codes: Int[np.ndarray, " row"]
) -> tuple[str, ...]:
    if column is None or not getattr(column.dtype, "ordered", False):
        return ()
    first = np.unique(column.cat.codes, return_index=True)[1]
    return tuple(dict.fromkeys(labels[code] for code in codes[first]))


def _clusters(
    column: pd.Series, cases: Sequence[str], case: Int[np.ndarray, " row"]
) -> tuple[tuple[str, ...], Int[np.ndarray, " case"]]:
    labels, codes = code_labels(column, "cluster")

    def conflict(one: int, other: int) -> str:
        return f"is in two clusters, {labels[one]!r} and {labels[other]!r} (see --cluster-column)"

    return labels, _by_case(column, codes, cases, case, conflict)


def _by_case(
    column: pd.Series,
    values: Shaped[np.ndarray, " row"],
    cases: Sequence[str],
    case: Int[np.ndarray, " row"],
    conflict: Callable[[int, int], str],
) -> Shaped[np.ndarray, " case"]:
    """The one value that each case has on all its rows."""
    by_case = np.empty(len(cases), values.dtype)
    by_case[case] = values
    if (differing := np.flatnonzero(by_case[case] != values)).size:
        rows = np.flatnonzero(case == case[differing[0]])
        _, first, counts = np.unique(values[rows], return_index=True, return_counts=True)
        pair = np.sort(rows[first[np.argsort(counts, kind="stable")[[0, -1]]]])  # the odd one out
        raise InputError(
            f"{place(column, pair)}: case {cases[case[pair[0]]]!r} {conflict(*values[pair])}. "
            "Correct it or, if these are two cases, give each its own label."
        )
    return by_case


def _whole_numbers_spelled_twice(labels: Sequence[str]) -> list[str]:
    with_point = {label[:-2] for label in labels if label.endswith(".0")}
    return [f"{label}.0" for label in labels if label in with_point]


def _telling(extras: pd.DataFrame, rows: Int[np.ndarray, " duplicate"]) -> str:
    differing = [name for name in extras if extras[name].iloc[rows].nunique() > 1]
    return f" These rows differ in {quoted(differing)}." if differing else ""
