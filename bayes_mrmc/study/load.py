"""From one or several files to one RawTable."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import pandas as pd

from bayes_mrmc.errors import InputError
from bayes_mrmc.output import PathLike
from bayes_mrmc.study.formats import frames, imrmc, workbook
from bayes_mrmc.study.formats.delimited import read_delimited
from bayes_mrmc.study.formats.iowa import read_iowa
from bayes_mrmc.study.header import with_distinct_headers
from bayes_mrmc.study.limits import require_within_limit
from bayes_mrmc.study.options import ReadOptions
from bayes_mrmc.study.table import RawTable
from bayes_mrmc.study.text import decode, read_bytes

FILE_COLUMN = "file"


def load_file(path: PathLike, options: ReadOptions) -> RawTable:
    name, content = str(path), read_bytes(path)
    if content.startswith(workbook.SIGNATURES):
        return workbook.read_workbook(content, name, options)
    if options.sheet is not None:
        raise InputError(f"--sheet was given, but {name} is not a workbook.")
    if Path(path).suffix.lower() in frames.READERS:
        return frames.read_typed_file(name)
    text = decode(content, name)
    if not text.strip():
        raise InputError(f"{name} is empty.")
    if Path(path).suffix.lower() == ".lrc":
        return read_iowa(text, name)
    if imrmc.BEGIN.search(text):
        return imrmc.read_imrmc(text, name)
    if Path(path).suffix.lower() == ".imrmc":
        raise InputError(f"{name} lacks the line `BEGIN DATA:` of an iMRMC file.")
    return read_delimited(text, name, options)


def load_files(paths: Sequence[PathLike], options: ReadOptions) -> RawTable:
    """Several files are stacked, with each one's name in a further column."""
    if len(paths) == 1:
        return load_file(paths[0], options)
    if not paths:
        raise InputError("No study file was given.")
    tables: list[RawTable] = []
    labels, spelling = _file_labels(paths), dict[str, str]()
    for path, label in zip(paths, labels, strict=True):
        table = load_file(path, options)
        if table.low_modalities is not None:
            raise InputError(f"{path}: an Iowa file has no case labels to match other files by.")
        headers = [spelling.setdefault(name.casefold(), name) for name in table.cells]
        if FILE_COLUMN in headers:  # that name is for the files' own labels
            headers[headers.index(FILE_COLUMN)] = f"{FILE_COLUMN} (own)"
        cells = with_distinct_headers(table.cells, dict(enumerate(headers)))
        tables.append(replace(table, cells=cells.assign(**{FILE_COLUMN: label})))
        require_within_limit("rows", sum(len(each.cells) for each in tables))
        require_within_limit("cells", sum(each.cells.size for each in tables))
    truths = [table.truth for table in tables if table.truth is not None]
    cells = pd.concat([table.cells for table in tables])
    return RawTable(
        cells,
        files=tuple(labels),
        lacking={
            header: str(path)
            for path, table in zip(paths, tables, strict=True)
            for header in cells.columns.difference(table.cells.columns)
        },
        truth=pd.concat(truths) if truths else None,
        semicolons=all(table.semicolons for table in tables),
        notes=tuple(sorted({note for table in tables for note in table.notes})),
    )


def _file_labels(paths: Sequence[PathLike]) -> list[str]:
    """The files' names, or their folders' where those are what differs."""
    for labels in ([Path(p).stem for p in paths], [Path(p).resolve().parent.name for p in paths]):
        if len(set(labels)) == len(paths):
            return labels
    return [str(path) for path in paths]
