"""From files or a DataFrame to a Study."""

import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from jaxtyping import Bool, Float

from bayes_mrmc.errors import InputError
from bayes_mrmc.output import PathLike
from bayes_mrmc.study.build import build_study, empty_score_notes
from bayes_mrmc.study.columns import assign_roles, find_column, guess_notes
from bayes_mrmc.study.direction import oriented
from bayes_mrmc.study.formats.frames import is_frame, read_frame
from bayes_mrmc.study.guesses import refuse_pooling, refuse_unlikely, refuse_unrecognised
from bayes_mrmc.study.labels import folded_label, natural_key
from bayes_mrmc.study.load import load_files
from bayes_mrmc.study.missing import refuse_missing_codes
from bayes_mrmc.study.options import ReadOptions, listed
from bayes_mrmc.study.roles import ColumnRoles, find_layout
from bayes_mrmc.study.scores import labels_or_codes, read_scores
from bayes_mrmc.study.study import Study
from bayes_mrmc.study.table import RawTable, cell_text, place, quoted, stripped_text
from bayes_mrmc.study.truth import join_truth, parse_truth
from bayes_mrmc.study.wide import lengthen

type StudySource = PathLike | Sequence[PathLike] | pd.DataFrame | Study


def read_study(source: StudySource, **options: Any) -> Study:
    """Read and check a reader study: a file, a file per reader, or a pandas or polars DataFrame.

    A table has a row per reading, with columns for reader, case, modality, score and truth, and
    optionally cluster and replicate. Whatever is left out or recoded is listed in the study's
    `notes`; whatever is ambiguous raises an InputError that names the rows.

    The options are the fields of `ReadOptions`: `reader_column`, `case_column`, `modality_column`,
    `score_column`, `truth_column`, `cluster_column`, `replicate_column`, `wide`,
    `wide_modalities`, `where`, `truth_file`, `positive_truth`, `missing_code`, `score_order`,
    `low_is_positive`, `reversed`, `allow_below_chance`, `sheet` and `decimal`.
    """
    settings = ReadOptions(**options)
    if isinstance(source, Study):
        if settings != ReadOptions():
            raise InputError("Reading options apply to a file or a DataFrame, not to a Study.")
        return source
    if not is_frame(source):
        return _interpret(load_files(source_paths(source), settings), settings)
    if settings.sheet is not None:
        raise InputError("A DataFrame has no sheets.")
    return _interpret(read_frame(source), settings)


def source_paths(source: StudySource) -> list[PathLike]:
    """The files that a study would be read from."""
    if isinstance(source, Study) or is_frame(source):
        return []
    several = isinstance(source, Iterable) and not isinstance(source, str | Mapping)
    paths: list[Any] = list(source) if several else [source]
    if not all(isinstance(path, str | os.PathLike) for path in paths):
        raise InputError(f"A study is a path, paths or a DataFrame; got {type(source).__name__}.")
    return paths


def _interpret(table: RawTable, options: ReadOptions) -> Study:
    if table.cells.empty:
        raise InputError("The table has no readings.")
    notes = list(table.notes)
    table, layout = find_layout(table, options, notes)
    try:
        study = _assemble(table, layout, options, notes)
    except InputError as error:
        # What looks like a fault in the data may be a wrong guess.
        hints = [
            f"Column {header!r} was taken as the {role}: if it is not, give --{role}-column."
            for role, header in layout.guessed.items()
        ]
        raise InputError(" ".join([str(error), *hints])) from None
    refuse_unlikely(study, layout.guessed)
    if "none" not in map(str.casefold, listed(options.missing_code)):
        refuse_missing_codes(study)
    study = replace(study, notes=(*guess_notes(layout.guessed), *notes))
    return oriented(study, table.low_modalities, options)


def _assemble(
    table: RawTable, layout: ColumnRoles, options: ReadOptions, notes: list[str]
) -> Study:
    cells, headers, wide = table.cells, layout.headers, layout.wide
    if table.value_codes is not None:
        for header in wide or [headers["score"]]:
            cells[header] = labels_or_codes(cells[header], table.value_codes[header], options)
    cells = _pick_rows(cells, options.where, notes)
    if cells.empty:
        raise InputError(
            "No reading meets every --where."
            if options.where
            else "The table has only rows of truth."
        )

    columns = {role: cells[header] for role, header in headers.items()}
    extras = cells.drop(columns=[*headers.values(), *wide])
    # The labels that wide headers give are settled, and the parts of a case's label are in use.
    labelled = {f"{role}_column": None for labels in wide.values() for role in labels}
    settled = replace(options, **labelled)
    parts = {name.casefold() for name in options.named_headers}
    refuse_unrecognised(columns, extras[[n for n in extras if n.casefold() not in parts]], settled)
    refuse_pooling(extras, options)
    if wide:
        columns, extras = lengthen(cells, wide, columns, extras)

    score = read_scores(columns.pop("score"), options, table.semicolons, notes)
    by_row, empty = score.reshape(len(cells), -1), np.isnan(score)
    if empty.all():
        raise InputError("Every score is empty. Is --score-column needed?")
    if empty.any():
        notes += empty_score_notes(columns, empty)
        columns = {role: column[~empty] for role, column in columns.items()}
        score, extras = score[~empty], extras[~empty]

    if table.truth is not None:
        columns["truth"], joined, truth_notes = join_truth(columns["case"], table.truth, options)
        notes += truth_notes
        extras = _add_case_columns(joined, columns, extras, settled, layout)
    elif "truth" in columns:
        columns["truth"], truth_notes = parse_truth(columns["truth"], options)
        notes += truth_notes
    elif options.positive_truth is not None or options.low_is_positive:
        raise InputError("--positive-truth and --low-is-positive need a study with truth.")
    if "cluster" in layout.guessed and len(set(stripped_text(columns["cluster"]))) == 1:
        # One value throughout describes the study, and says nothing of clusters.
        extras = extras.assign(**{layout.guessed.pop("cluster"): columns.pop("cluster").to_numpy()})
    if "case" not in columns:
        columns["case"] = _number_cases(by_row, ~empty, columns, extras)
    return build_study(columns, score, extras)


def _pick_rows(cells: pd.DataFrame, where: Mapping[str, object], notes: list[str]) -> pd.DataFrame:
    keep, conditions = np.ones(len(cells), bool), []
    for name, wanted in where.items():
        header = find_column(name, list(cells.columns), "--where")
        several = isinstance(wanted, Iterable) and not isinstance(wanted, str)
        values = [cell_text(each).strip() for each in (wanted if several else [wanted])]
        texts = pd.Series(stripped_text(cells[header]))
        present = sorted(texts.unique(), key=natural_key)
        if absent := [value for value in values if value not in present]:
            raise InputError(
                f"--where: column {header!r} never holds {absent[0]!r}, only {quoted(present)}."
            )
        folded = set(map(folded_label, values))
        near = [text for text in present if folded_label(text) in folded]
        if near := [text for text in near if text not in values]:
            raise InputError(
                f"{place(cells, np.flatnonzero(texts == near[0]))}: {near[0]!r} differs from a "
                "--where value only in letter case, spacing or zeros. Spell them alike."
            )
        keep &= texts.isin(values).to_numpy()
        conditions.append(f"{header} is {' or '.join(map(repr, values))}")
    if conditions:
        notes.append(
            f"Kept the {keep.sum():,} of {len(keep):,} rows where {' and '.join(conditions)}."
        )
        return cells[keep]
    return cells


def _number_cases(
    scores: Float[np.ndarray, "row reader"],
    scored: Bool[np.ndarray, " cell"],
    columns: Mapping[str, pd.Series],
    extras: pd.DataFrame,
) -> pd.Series:
    """Each row as a case of its own, numbered by content so that row order does not matter."""
    row = np.flatnonzero(scored) // scores.shape[1]
    rows, first, row = np.unique(row, return_index=True, return_inverse=True)
    labels = [column for role, column in columns.items() if role != "truth"]
    keys = [columns["truth"].to_numpy()[first]] if "truth" in columns else []
    keys += list(scores[rows].T)
    for column in (*labels, *(extras[name] for name in sorted(extras))):
        keys.append(pd.factorize(stripped_text(column), sort=True)[0][first])
    return pd.Series(np.argsort(np.lexsort(keys[::-1]))[row] + 1, extras.index)


def _add_case_columns(
    joined: pd.DataFrame,
    columns: dict[str, pd.Series],
    extras: pd.DataFrame,
    options: ReadOptions,
    layout: ColumnRoles,
) -> pd.DataFrame:
    """Give a truth file's cluster column its role, and make extras of its other columns."""
    if "cluster" not in columns:
        headers, guessed = assign_roles(list(joined.columns), options.named, ["cluster"])
        layout.guessed.update(guessed)
        if headers:
            columns["cluster"] = joined.pop(headers["cluster"])
    refuse_unrecognised(
        columns, joined.drop(columns=listed(options.named.get("case")), errors="ignore"), options
    )
    return extras.assign(**{name: joined[name].to_numpy() for name in joined if name not in extras})
