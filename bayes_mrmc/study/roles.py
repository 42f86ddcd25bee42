"""The column of each role in a table, given what the user said and where the truth is kept."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

from bayes_mrmc.errors import InputError
from bayes_mrmc.study.columns import (
    assign_roles,
    could_hold_scores,
    find_column,
    plain,
    with_composite_case,
)
from bayes_mrmc.study.formats.imrmc import split_truth_rows
from bayes_mrmc.study.header import require_header
from bayes_mrmc.study.load import FILE_COLUMN
from bayes_mrmc.study.options import ReadOptions
from bayes_mrmc.study.table import RawTable, quoted
from bayes_mrmc.study.truth import load_truth_file
from bayes_mrmc.study.wide import Wide, proposed_template, wide_columns

_CONDITION = re.compile(r"(un)?(aided|assisted)|(with|without|no)?(ai|cad)|with(out)?|pre|post")


@dataclass(frozen=True)
class ColumnRoles:
    headers: dict[str, str]
    """The header of each role that has a column."""
    guessed: dict[str, str]
    """Those of them that were only likely."""
    wide: Wide


def find_layout(
    table: RawTable, options: ReadOptions, notes: list[str]
) -> tuple[RawTable, ColumnRoles]:
    """The layout, and the table with any separate truth set beside its readings."""
    require_header(table.cells, options)
    wide = wide_columns(table.cells, options, notes)
    table = replace(table, cells=with_composite_case(table.cells, options))
    named, available = options.named, [name for name in table.cells if name not in wide]
    no_truth = named.get("truth", "") is None
    for role in ("score", *next(iter(wide.values()))) if wide else ():
        if named.get(role):
            raise InputError(f"The wide columns take the place of --{role}-column.")
        if role not in ("score", *named):
            _refuse_second_source(role, available, wide, named)
        named[role] = None
    if options.truth_file is not None:
        if no_truth:
            raise InputError("--truth-file contradicts `--truth-column none`.")
        named["truth"] = None
        if (named.get("cluster") or "").casefold() not in ("", *map(str.casefold, available)):
            named["cluster"] = None  # it may be in the truth file
    headers, guessed = assign_roles(available, named)
    if "score" not in headers and not wide:
        raise InputError(_no_score(available, headers))
    if {"reader", "case", "score"} <= set(headers) and table.truth is None:
        table = split_truth_rows(table, headers, expected=not (no_truth or "truth" in headers))
    if table.truth is not None and (no_truth or "truth" in headers):
        notes.append(f"Rows of truth were left unused: {len(table.truth):,}.")
        table = replace(table, truth=None)
    one_modality = "modality" not in (*headers, *named)
    if table.files and "reader" not in (*headers, *named) and FILE_COLUMN not in headers.values():
        if one_modality:
            _refuse_modalities_as_files(table.files)
        headers["reader"] = FILE_COLUMN
        notes.append("Each file was taken as one reader.")
    if options.wide and one_modality:
        readers = [labels["reader"] for labels in wide.values() if set(labels) == {"reader"}]
        _refuse_modalities_as_readers(readers)
    if options.wide_modalities and "reader" not in (*headers, *named):
        _refuse_readers_as_modalities([labels.get("modality", "") for labels in wide.values()])

    picked = [find_column(name, list(table.cells), "--where") for name in options.where]
    for header in (*headers.values(), *wide, *picked, *options.named_headers):
        if header in table.lacking:
            raise InputError(
                f"The files must share the columns that are used, but {table.lacking[header]} "
                f"has no column {header!r}."
            )
    if options.truth_file is not None:
        if table.truth is not None or any(name.casefold() == "truth" for name in available):
            notes.append("The truth file was used, and not the truth among the readings.")
        table = replace(table, truth=load_truth_file(options.truth_file, options, notes))
        if "case" not in headers:
            raise InputError("A truth file is matched by case: name the --case-column.")
    return table, ColumnRoles(headers, guessed, wide)


def _refuse_second_source(
    role: str, available: Sequence[str], wide: Wide, named: dict[str, str | None]
) -> None:
    """A table with a column of readers has no column per reader, and likewise for modalities."""
    free = [name for name in available if name not in named.values()]
    found, guessed = assign_roles(free, {}, [role])
    if found and (role == "reader" or not guessed):
        option = {"reader": "--wide-modalities", "modality": "--wide"}.get(role)
        fix = f"If each is a {'modality' if role == 'reader' else 'reader'}, give {option} "
        raise InputError(
            f"Column {found[role]!r} already gives the {role}, so the columns {quoted([*wide], 5)} "
            f"cannot. {f'{fix}{",".join(wide)!r} instead. ' if option else ''}To leave "
            f"{found[role]!r} unused, give `--{role}-column none`."
        )


def _refuse_modalities_as_readers(readers: Sequence[str]) -> None:
    if proposal := proposed_template(readers):
        fix = f"Give {proposal}"
    elif _are_conditions(readers):
        fix = f"Give --wide-modalities {','.join(readers)!r}"
    else:
        return
    raise InputError(
        f"The names of the columns {quoted(readers, 5)} seem to tell modalities apart. {fix}. If "
        "each column really is another reader of one modality, add `--modality-column none`."
    )


def _refuse_readers_as_modalities(modalities: Sequence[str]) -> None:
    if proposal := proposed_template(modalities):
        raise InputError(
            f"The names of the columns {quoted(modalities, 5)} seem to tell readers apart. Give "
            f"{proposal}. If they really are one reader's modalities, add `--reader-column none`."
        )


def _refuse_modalities_as_files(files: Sequence[str]) -> None:
    if proposed_template(files):
        fix = "Give each file a reader and a modality column"
    elif _are_conditions(files):
        fix = "For one reader, give --modality-column file"
    else:
        return
    raise InputError(
        f"The names of the files {quoted(files, 5)} seem to tell modalities apart. {fix}. If each "
        "file really is another reader of one modality, give --reader-column file."
    )


def _are_conditions(names: Sequence[str]) -> bool:
    """A lone `AI` among readers is an algorithm, so it takes two such names."""
    return sum(bool(_CONDITION.fullmatch(plain(name))) for name in names) > 1


def _no_score(available: Sequence[str], headers: dict[str, str]) -> str:
    unused = [name for name in available if could_hold_scores(name)]
    if "reader" in headers:
        fix = "name a column per modality with --wide-modalities"
    elif proposal := "modality" not in headers and proposed_template(unused):
        fix = f"give {proposal}"
    else:
        fix = "name a column per reader with --wide, or per modality with --wide-modalities"
    return (
        f"No score column was recognised among {quoted(available)}. Name it with --score-column, "
        f"or {fix}."
    )
