"""From files or a DataFrame to a Study."""

import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd

from bayes_mrmc.errors import InputError
from bayes_mrmc.origin import recorded
from bayes_mrmc.output import PathLike
from bayes_mrmc.spelling import option
from bayes_mrmc.study.build import build_study
from bayes_mrmc.study.columns import plain, with_distinct_headers
from bayes_mrmc.study.detection import read_marks
from bayes_mrmc.study.direction import oriented
from bayes_mrmc.study.formats import delimited, frames, imrmc, iowa
from bayes_mrmc.study.guesses import refuse_missing_codes, refuse_unlikely
from bayes_mrmc.study.labels import is_among
from bayes_mrmc.study.lesions import take_listing
from bayes_mrmc.study.limits import require_within_limit
from bayes_mrmc.study.marks import UNMARKED, how_to_list
from bayes_mrmc.study.options import AUTO, ReadOptions, listed
from bayes_mrmc.study.roles import FILE_COLUMN, find_roles, use_truth_file
from bayes_mrmc.study.study import Study
from bayes_mrmc.study.table import RawTable
from bayes_mrmc.study.text import decode, read_bytes

_WORKBOOK_SIGNATURES = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")  # .xlsx, and the older .xls

type StudySource = PathLike | Sequence[PathLike] | pd.DataFrame | Study


@recorded
def read_study(source: StudySource, **options: Any) -> Study:
    """Read and check a reader study: a file, a file per reader, or a pandas or polars DataFrame.

    A table has a row per reading, with columns for reader, case, modality, score and truth, and
    optionally cluster and replicate. Whatever is left out or recoded is listed in the study's
    `notes`; whatever is ambiguous raises an InputError that names the rows. The options, such as
    `truth_column`, `wide` and `where`, are the fields of `bayes_mrmc.study.options.ReadOptions`.
    """
    settings = ReadOptions(**options)
    if isinstance(source, Study):
        if settings != ReadOptions():
            raise InputError("Reading options apply to a file or a DataFrame, not to a Study.")
        return source
    table = _load(source, settings)
    if table.cells.empty:
        raise InputError("The table has no readings.")
    scoreless = replace(settings, sheet=None, wide=(), wide_modalities=(), score_column=None)
    truth = None if (path := settings.truth_file) is None else _load_file(path, scoreless).cells
    if (listing := take_listing(table, truth, settings)) is not None:
        study = read_marks(table, listing, settings)
        if not is_among("none", listed(settings.missing_code)):
            refuse_missing_codes(study.subset(study.require_marks().highest() > UNMARKED))
        return replace(study, direction_settled=settings.allow_below_chance)
    if settings.unlisted or not is_among(settings.lesion_column or "none", (AUTO, "none")):
        raise InputError(how_to_list())
    find_roles(table, settings)
    if truth is not None:
        use_truth_file(table, truth, settings)
    try:
        study = build_study(table, settings)
    except InputError as error:
        # What looks like a fault in the data may be a wrong guess.
        hints = [
            f"Column {name!r} was taken as the {role}: if not, give {option(f'{role}_column')}."
            for role, name in table.guessed.items()
        ]
        hints += [how_to_list()] if "lesion" in map(plain, table.cells) else []
        raise InputError(" ".join([str(error), *hints])) from None
    refuse_unlikely(study, table.guessed)
    if not is_among("none", listed(settings.missing_code)):
        refuse_missing_codes(study)
    return oriented(study, table.low_modalities, settings)


def source_paths(source: StudySource) -> list[PathLike]:
    """The files that a study would be read from."""
    if isinstance(source, Study) or frames.is_frame(source):
        return []
    several = isinstance(source, Iterable) and not isinstance(source, str | Mapping)
    paths: list[Any] = list(source) if several else [source]
    if not all(isinstance(path, str | os.PathLike) for path in paths):
        raise InputError(f"A study is a path, paths or a DataFrame; got {type(source).__name__}.")
    return paths


def _load(source: StudySource, options: ReadOptions) -> RawTable:
    if frames.is_frame(source):
        if options.sheet is not None:
            raise InputError("A DataFrame has no sheets.")
        return frames.read_frame(source)
    if not (paths := source_paths(source)):
        raise InputError("No study file was given.")
    return _load_file(paths[0], options) if len(paths) == 1 else _stack(paths, options)


def _load_file(path: PathLike, options: ReadOptions) -> RawTable:
    name, content, suffix = str(path), read_bytes(path), Path(path).suffix.lower()
    if content.startswith(_WORKBOOK_SIGNATURES):
        from bayes_mrmc.study.formats.workbook import read_workbook

        return read_workbook(content, name, options)
    if options.sheet is not None:
        raise InputError(f"{option('sheet')} was given, but {name} is not a workbook.")
    if suffix in frames.READERS:
        return frames.read_typed_file(name, suffix)
    if content.startswith(b"\x89HDF"):
        raise InputError(
            f"{name} is a netCDF file, such as a saved fit, and this needs the study's own file. "
            "In Python, `load_analysis` and `load_agreement` open saved fits."
        )
    text = decode(content, name)
    if not text or text.isspace():
        raise InputError(f"{name} is empty.")
    if suffix == ".lrc":
        return iowa.read_iowa(text, name)
    if "begin data" in text.lower() and imrmc.BEGIN_DATA.search(text):  # the first is quicker
        return imrmc.read_imrmc(text, name)
    if suffix == ".imrmc":
        raise InputError(f"{name} lacks the line `BEGIN DATA:` of an iMRMC file.")
    return delimited.read_delimited(text, name, options)


def _stack(paths: Sequence[PathLike], options: ReadOptions) -> RawTable:
    """One table of several files, with each one's name, or else its folder's, in a new column."""
    names = [Path(p).stem for p in paths], [Path(p).resolve().parent.name for p in paths]
    # Labels reach the report, so they keep no more of a path than tells the files apart.
    parts = [Path(p).resolve().parts for p in paths]
    shared = sum(len({each[:depth] for each in parts}) == 1 for depth in range(1, len(parts[0])))
    apart = ["/".join(each[shared:]) for each in parts]
    labels = next((each for each in names if len(set(each)) == len(paths)), apart)
    tables, spelling = list[RawTable](), dict[str, str]()
    for path, label in zip(paths, labels, strict=True):
        tables.append(table := _load_file(path, options))
        if table.low_modalities is not None:
            raise InputError(f"{path}: an Iowa file has no case labels to match other files by.")
        headers = [spelling.setdefault(name.casefold(), name) for name in table.cells]
        headers = [f"{name} (own)" if name == FILE_COLUMN else name for name in headers]
        table.cells = with_distinct_headers(table.cells, dict(enumerate(headers)))
        table.cells = table.cells.assign(**{FILE_COLUMN: label})
        require_within_limit("rows", sum(len(each.cells) for each in tables))
        require_within_limit("cells", sum(each.cells.size for each in tables))
    truths = [table.truth for table in tables if table.truth is not None]
    cells = pd.concat([table.cells for table in tables])
    by_path = zip(map(str, paths), tables, strict=True)
    return RawTable(
        cells,
        files=labels,
        lacking={name: path for path, each in by_path for name in cells if name not in each.cells},
        truth=pd.concat(truths) if truths else None,
        semicolons=all(table.semicolons for table in tables),
        notes=sorted({note for table in tables for note in table.notes}),
    )
