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
            f"once{where} (duplicate readings in all: {repeats.size:,}). "
            + _advice_on_duplicates(columns, score, extras, order, keys)
        )

    truth = truth_by_case(columns["truth"], cases, case) if "truth" in columns else None
    clusters, cluster = (
        _clusters(columns["cluster"], cases, case) if "cluster" in columns else ((), None)
    )
    return Study(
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
            "Correct it or, if these are two cases, name the columns that together tell them "
            "apart, as in --case-column patient,lesion."
        )
    return by_case


def _advice_on_duplicates(
    columns: Mapping[str, pd.Series],
    score: Float[np.ndarray, " row"],
    extras: pd.DataFrame,
    order: Int[np.ndarray, " row"],
    keys: Int[np.ndarray, "role row"],
) -> str:
    """Rows that differ are different readings, so the advice is never to remove them."""
    same = (keys[:, 1:] == keys[:, :-1]).all(axis=0)
    reading = np.cumsum(np.r_[True, ~same])
    roles = [columns[role] for role in ("truth", "cluster") if role in columns]
    others = {str(column.name): column for column in (*roles, *(extras[name] for name in extras))}
    left = {
        name: pd.DataFrame({"a": reading, "b": stripped_text(column)[order]}).duplicated().sum()
        for name, column in others.items()
    }
    differing = [name for name in left if left[name] < same.sum()]
    differing.sort(key=lambda name: (left[name], others[name].nunique()))
    if not differing:
        if (np.diff(score[order])[same] == 0).all():
            return "The rows are exact copies. If they were entered twice, remove the copies."
        return (
            "Only their scores differ. Correct the labels, or add a column that tells the rows "
            "apart: a modality, a replicate, or a second part of the case's label."
        )
    best = differing[0]
    advice = f"These rows differ in {quoted(differing)}. "
    if "modality" not in columns and best in extras:
        advice += f"If {best!r} is the modality, give --modality-column {best!r}. "
    parts = [best, str(columns["case"].name)]
    advice += f"If they are different cases, give --case-column {','.join(parts)}."
    if best in extras:
        advice += (
            f" If they are repeated readings, give --replicate-column {best!r}; if they belong to "
            "different sub-studies, pick one with --where."
        )
    return advice
