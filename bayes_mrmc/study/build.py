"""From a table whose roles are known to a Study, with the checks that its rows must pass."""

import numpy as np
import pandas as pd
from jaxtyping import Bool, Float, Int

from bayes_mrmc.errors import InputError
from bayes_mrmc.spelling import option
from bayes_mrmc.study.columns import assign_roles, find_column, guess_notes
from bayes_mrmc.study.guesses import refuse_pooling, refuse_unrecognised
from bayes_mrmc.study.labels import folded_label, natural_key, quoted
from bayes_mrmc.study.limits import require_within_limit
from bayes_mrmc.study.options import ReadOptions
from bayes_mrmc.study.scores import labels_or_codes, read_scores
from bayes_mrmc.study.study import Study
from bayes_mrmc.study.table import Labelled, RawTable, code_labels, distinct_texts, place, row_texts
from bayes_mrmc.study.truth import CLASSES, join_truth, one_per_case, parse_truth
from bayes_mrmc.study.wide import lengthen

type Columns = dict[str, pd.Series]
"""The column of each role, a row per reading, under its header in the user's table."""


def build_study(table: RawTable, options: ReadOptions) -> Study:
    notes = table.notes
    if table.value_codes is not None and not options.score_order:
        for header in table.wide or [table.roles["score"]]:
            table.cells[header] = labels_or_codes(table.cells[header], table.value_codes[header])
    cells = _pick_rows(table.cells, options, notes)
    columns = {role: cells[header] for role, header in table.roles.items()}
    extras = cells.drop(columns=[*table.roles.values(), *table.wide])
    refuse_unrecognised(table, columns, extras, options)
    refuse_pooling(extras, options)
    if table.wide:
        columns, extras = lengthen(cells, table.wide, columns, extras)

    score = read_scores(columns.pop("score"), options, table.semicolons, notes)
    by_row, empty = score.reshape(len(cells), -1), np.isnan(score)
    if empty.all():
        raise InputError(f"Every score is empty. Is {option('score_column')} needed?")
    if empty.any():
        notes += _empty_score_notes(columns, empty)
        columns = {role: column[~empty] for role, column in columns.items()}
        score, extras = score[~empty], extras[~empty]

    if table.truth is not None:
        columns["truth"], joined = join_truth(columns["case"], table.truth, options, notes)
        if "cluster" not in columns:
            found, guessed = assign_roles(list(joined), options.named, ["cluster"])
            table.guessed |= guessed
            columns |= {role: joined.pop(header) for role, header in found.items()}
        refuse_unrecognised(table, columns, joined, options)
        extras = extras.assign(**{n: joined[n].to_numpy() for n in joined if n not in extras})
    elif "truth" in columns:
        columns["truth"] = parse_truth(columns["truth"], options, notes)
    elif options.positive_truth or options.low_is_positive:
        needy = option("positive_truth" if options.positive_truth else "low_is_positive")
        raise InputError(f"{needy} needs a study with truth.")
    if "cluster" in table.guessed and len(distinct_texts(columns["cluster"])[0]) == 1:
        # One value throughout describes the study, and says nothing of clusters.
        extras[table.guessed.pop("cluster")] = columns.pop("cluster").to_numpy()
    if "case" not in columns:
        columns["case"] = _number_cases(by_row, columns, extras)
    return _coded(columns, score, extras, (*guess_notes(table.guessed), *notes))


def _pick_rows(cells: pd.DataFrame, options: ReadOptions, notes: list[str]) -> pd.DataFrame:
    keep, conditions, where = np.ones(len(cells), bool), [], option("where")
    for name, values in options.where.items():
        header = find_column(name, list(cells), where)
        texts, codes = distinct_texts(cells[header])
        if absent := [value for value in values if value not in texts]:
            present = quoted(sorted(texts, key=natural_key))
            raise InputError(f"{where}: {header!r} never holds {absent[0]!r}, only {present}.")
        folded = set(map(folded_label, values))
        if near := [text for text in texts if text not in values and folded_label(text) in folded]:
            raise InputError(
                f"{place(cells, codes == texts.index(near[0]))}: {near[0]!r} differs from a value "
                f"of {where} only in letter case, spacing or zeros. Spell them alike."
            )
        keep &= np.isin(codes, [texts.index(value) for value in values])
        conditions.append(f"{header} is {' or '.join(map(repr, values))}")
    if not keep.any():
        only_truth = "The table has only rows of truth."
        raise InputError(f"No reading meets every {where}." if conditions else only_truth)
    if conditions:
        kept = f"{keep.sum():,} of {len(keep):,}"
        notes.append(f"Kept the {kept} rows where {' and '.join(conditions)}.")
    return cells[keep]


def _empty_score_notes(columns: Columns, empty: Bool[np.ndarray, " row"]) -> list[str]:
    """How many scores are empty, and what leaves the study with them."""
    notes = [f"Rows with an empty score were left out: {empty.sum():,} of {empty.size:,}."]
    for role, plural in ("modality", "Modalities"), ("reader", "Readers"), ("case", "Cases"):
        labels = row_texts(columns[role]) if role in columns else np.full(len(empty), "")
        if lost := sorted(set(labels[empty]).difference(labels[~empty], [""]), key=natural_key):
            notes.append(f"{plural} with no score at all were left out: {quoted(lost, 5)}.")
    return notes


def _number_cases(
    scores: Float[np.ndarray, "row reader"], columns: Columns, extras: pd.DataFrame
) -> pd.Series:
    """Each row as a case of its own, numbered by content so that row order does not matter."""
    row = np.nonzero(~np.isnan(scores))[0]
    rows, first, row = np.unique(row, return_index=True, return_inverse=True)
    labels = [column for role, column in columns.items() if role != "truth"]
    keys = [columns["truth"].to_numpy()[first]] if "truth" in columns else []
    keys += list(scores[rows].T)
    for column in (*labels, *(extras[name] for name in sorted(extras))):
        keys.append(pd.factorize(row_texts(column), sort=True)[0][first])
    return pd.Series(np.argsort(np.lexsort(keys[::-1]))[row] + 1, extras.index)


def _coded(
    columns: Columns, score: Float[np.ndarray, " row"], extras: pd.DataFrame, notes: tuple[str, ...]
) -> Study:
    def labelled(role: str) -> Labelled:
        one_label = ("1",), np.zeros(len(score), int)
        return code_labels(columns[role], role) if role in columns else one_label

    roles = "modality", "reader", "case", "replicate"
    labels, codes = zip(*map(labelled, roles), strict=True)
    modalities, readers, cases, _ = labels
    require_within_limit("modalities", len(modalities))
    holder = f"With {len(readers):,} readers, the study"
    require_within_limit("reader-modality pairs", len(readers) * len(modalities), holder)
    require_within_limit("cases", len(cases))
    reading = np.ravel_multi_index(codes, [len(each) for each in labels])
    order = np.argsort(reading, kind="stable")
    if not np.diff(reading[order]).all():
        raise InputError(_duplicates(reading, columns, score, extras))

    clusters, truth, cluster, declared = (), None, None, ()
    if "truth" in columns:
        classes = CLASSES, columns["truth"].to_numpy(int)
        truth = one_per_case(columns["truth"], classes, (cases, codes[2]), "has two truths") == 1
    if "cluster" in columns:
        clusters, _ = groups = labelled("cluster")
        fault = f"is in two clusters (see {option('cluster_column')})"
        cluster = one_per_case(columns["cluster"], groups, (cases, codes[2]), fault)
    if "modality" in columns and getattr(columns["modality"].dtype, "ordered", False):
        by_category = codes[0][np.argsort(columns["modality"].cat.codes.to_numpy())]
        declared = tuple(modalities[code] for code in pd.unique(by_category))
    return Study(
        modalities,
        readers,
        cases,
        *(each[order] for each in codes[:3]),
        score=score[order],
        truth=truth,
        clusters=clusters,
        cluster=cluster,
        replicate=codes[3][order] if "replicate" in columns else None,
        extras=pd.DataFrame({name: row_texts(extras[name])[order] for name in extras}, dtype=str),
        notes=notes,
        modality_order=declared,
    )


def _duplicates(
    reading: Int[np.ndarray, " row"],
    columns: Columns,
    score: Float[np.ndarray, " row"],
    extras: pd.DataFrame,
) -> str:
    """The message for readings that occur twice. It advises removing only exact copies."""

    def duplicated(values: object) -> Bool[np.ndarray, " row"]:
        return pd.DataFrame({"reading": reading, "value": values}).duplicated().to_numpy()

    repeats = duplicated(0)
    rows = reading == reading[repeats].min()
    label = {role: row_texts(column[rows])[0] for role, column in columns.items()}
    who = f"reader {label['reader']!r}" if "reader" in label else "the one reader"
    where = f" in modality {label['modality']!r}" if "modality" in label else ""
    found = (
        f"{place(columns['case'], rows)}: {who} scored case {label['case']!r} more than "
        f"once{where} (duplicate readings in all: {repeats.sum():,})."
    )
    others = {columns[role].name: columns[role] for role in ("truth", "cluster") if role in columns}
    others |= dict(extras.items())
    left = {name: duplicated(row_texts(column)).sum() for name, column in others.items()}
    differing = [name for name in left if left[name] < repeats.sum()]
    if not differing and duplicated(score).sum() == repeats.sum():
        return f"{found} The rows are exact copies. If they were entered twice, remove the copies."
    if not differing:
        return (
            f"{found} Only their scores differ. Correct the labels, or add a column that tells the "
            "rows apart: a modality, a replicate, or a second part of the case's label."
        )
    differing.sort(key=lambda name: (left[name], others[name].nunique()))
    best, advice = differing[0], f"{found} These rows differ in {quoted(differing)}."
    if "modality" not in columns and best in extras:
        advice += f" If {best!r} is the modality, give {option('modality_column', best)}."
    parts = [best, str(columns["case"].name)]
    advice += f" If they are different cases, give {option('case_column', parts)}."
    if best in extras:
        advice += (
            f" If they are repeated readings, give {option('replicate_column', best)}; if they "
            f"belong to different sub-studies, pick one with {option('where')}."
        )
    return advice
