"""The column of each role in a table, given what the user said and where the truth is kept."""

import re
from collections.abc import Sequence

import pandas as pd

from bayes_mrmc.errors import InputError
from bayes_mrmc.spelling import option
from bayes_mrmc.study import columns
from bayes_mrmc.study.columns import assign_roles, find_column
from bayes_mrmc.study.formats.imrmc import split_truth_rows
from bayes_mrmc.study.labels import is_among, quoted
from bayes_mrmc.study.options import ReadOptions, listed
from bayes_mrmc.study.table import RawTable, row_texts
from bayes_mrmc.study.wide import proposed_template, wide_columns

FILE_COLUMN = "file"
_CONDITION = re.compile(r"(un)?(aided|assisted)|(with|without|no)?(ai|cad)|with(out)?|pre|post")


def find_roles(table: RawTable, options: ReadOptions) -> None:
    """Fill in the table's roles, and set any rows of truth apart from its readings."""
    columns.require_header(table.cells, options)
    table.wide = wide = wide_columns(table.cells, options, table.notes)
    table.cells = with_composite_case(table.cells, options)
    named, available = dict(options.named), [name for name in table.cells if name not in wide]
    no_truth = named.get("truth", "") is None
    for role in ("score", *next(iter(wide.values()))) if wide else ():
        if named.get(role):
            raise InputError(f"The wide columns take the place of {option(f'{role}_column')}.")
        if role not in ("score", *named):
            _refuse_second_source(role, [n for n in available if n not in named.values()], [*wide])
        named[role] = None
    if options.truth_file is not None:
        if no_truth:
            raise InputError(
                f"{option('truth_file')} contradicts {option('truth_column', 'none')}."
            )
        named["truth"] = None
        if not is_among(named.get("cluster") or "", ["", *available]):
            named["cluster"] = None  # it may be in the truth file
    roles, table.guessed = assign_roles(available, named)
    if "score" not in roles and not wide:
        raise InputError(_no_score(available, roles))
    table.roles, rows_unwanted = roles, no_truth or "truth" in roles
    if {"reader", "case", "score"} <= set(roles) and table.truth is None:
        split_truth_rows(table, expected=not rows_unwanted)
    if table.truth is not None and rows_unwanted:
        table.notes.append(f"Rows of truth were left unused: {len(table.truth):,}.")
        table.truth = None
    table.absent = [role for role in ("reader", "modality", "case") if role not in roles | named]
    if table.files and "reader" in table.absent and FILE_COLUMN not in roles.values():
        _take_files_as_readers(table)
    _refuse_hidden_role(
        table, *(("reader", "modality") if options.wide else ("modality", "reader"))
    )
    picked = [find_column(name, list(table.cells), option("where")) for name in options.where]
    used = *roles.values(), *wide, *picked, *options.named_headers
    if unshared := [header for header in used if header in table.lacking]:
        lack = f"{table.lacking[unshared[0]]} has no column {unshared[0]!r}"
        raise InputError(f"The files must share the columns that are used, but {lack}.")


def use_truth_file(table: RawTable, cells: pd.DataFrame, options: ReadOptions) -> None:
    """Give the table the file's columns of cases and of truth, then others that describe cases."""
    if table.truth is not None or is_among("truth", table.cells.columns.drop([*table.wide])):
        table.notes.append("The truth file was used, and not the truth among the readings.")
    cells, named = with_composite_case(cells, options), dict(options.named)
    if not is_among(named.get("case") or "", cells):
        named.pop("case", None)  # the two files may head this column differently
    try:
        roles, guessed = assign_roles(list(cells), named, ("truth", "case"))
    except InputError as error:
        raise InputError(f"{options.truth_file}: {error}") from error
    if lacking := [role for role in ("case", "truth") if role not in roles]:
        raise InputError(
            f"{options.truth_file}: no {lacking[0]} column was recognised among {quoted(cells)}. "
            f"Name it with {option(f'{lacking[0]}_column')}."
        )
    if "case" not in table.roles:
        raise InputError(f"A truth file is matched by case: give {option('case_column')}.")
    table.notes += columns.guess_notes(guessed)
    leading = [roles["case"], roles["truth"]]
    values = cells.drop(columns=leading).groupby(row_texts(cells[roles["case"]])).nunique().max()
    table.truth = cells[[*leading, *values.index[values <= 1]]]


def with_composite_case(cells: pd.DataFrame, options: ReadOptions) -> pd.DataFrame:
    """Where several columns make the case, the table with their joined label as one more."""
    name, headers = options.named.get("case"), list(cells)
    if len(parts := listed(name, headers)) < 2:
        return cells
    texts = [row_texts(cells[find_column(part, headers, option("case_column"))]) for part in parts]
    # A slash within a part is doubled, so that different cases never share a label.
    labels = [
        "/".join(part.replace("/", "//") for part in row) if all(row) else ""
        for row in zip(*texts, strict=True)
    ]
    return cells.assign(**{str(name): labels})


def _refuse_second_source(role: str, free: Sequence[str], wide: Sequence[str]) -> None:
    """A table with a column of readers has no column per reader, and likewise for modalities."""
    found, guessed = assign_roles(free, {}, [role])
    if found and (role == "reader" or not guessed):
        instead = {
            "reader": f" If each is a modality, give {option('wide_modalities', wide)} instead.",
            "modality": f" If each is a reader, give {option('wide', wide)} instead.",
        }
        raise InputError(
            f"Column {found[role]!r} already gives the {role}, so the columns {quoted(wide, 5)} "
            f"cannot.{instead.get(role, '')} To leave {found[role]!r} unused, give "
            f"{option(f'{role}_column', 'none')}."
        )


def _take_files_as_readers(table: RawTable) -> None:
    if "modality" in table.absent and (proposed_template(table.files) or _conditions(table.files)):
        raise InputError(
            f"The names of the files {quoted(table.files, 5)} seem to tell modalities apart. Give "
            "each file a reader and a modality column or, for one reader, give "
            f"{option('modality_column', FILE_COLUMN)}. If each file really is another reader of "
            f"one modality, give {option('reader_column', FILE_COLUMN)}."
        )
    table.roles["reader"] = FILE_COLUMN
    table.absent = [role for role in table.absent if role != "reader"]
    table.notes.append("Each file was taken as one reader.")


def _refuse_hidden_role(table: RawTable, role: str, other: str) -> None:
    """The names of wide columns that were given one role must not hold the other as well."""
    names = list(dict.fromkeys(labels[role] for labels in table.wide.values() if role in labels))
    fix = proposed_template(names)
    if role == "reader" and not fix and _conditions(names):
        fix = option("wide_modalities", names)
    if fix and other in table.absent:
        raise InputError(
            f"The names of the columns {quoted(names, 5)} seem to tell "
            f"{'readers' if other == 'reader' else 'modalities'} apart. Give {fix}. If there "
            f"really is only one {other}, add {option(f'{other}_column', 'none')}."
        )


def _conditions(names: Sequence[str]) -> bool:
    """Whether the names are those of modalities. A lone `AI` among readers is an algorithm."""
    return sum(bool(_CONDITION.fullmatch(columns.plain(name))) for name in names) > 1


def _no_score(available: Sequence[str], roles: dict[str, str]) -> str:
    fix = f"name a column per modality with {option('wide_modalities')}"
    if "reader" not in roles:
        unused = list(filter(columns.could_hold_scores, available))
        proposal = "modality" not in roles and proposed_template(unused)
        fix = f"give {proposal}" if proposal else f"{fix}, or per reader with {option('wide')}"
    return (
        f"No score column was recognised among {quoted(available)}. Name it with "
        f"{option('score_column')}, or {fix}."
    )
