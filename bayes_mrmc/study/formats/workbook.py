"""Excel workbooks: a table on one sheet, or JAFROC's sheets of truth and of ratings or marks."""

import io
import re
import zipfile
import zlib

import pandas as pd
from python_calamine import CalamineError, CalamineWorkbook, CellError, SheetTypeEnum

from bayes_mrmc.errors import InputError
from bayes_mrmc.spelling import option
from bayes_mrmc.study import columns
from bayes_mrmc.study.labels import quoted
from bayes_mrmc.study.limits import require_within_limit
from bayes_mrmc.study.options import ReadOptions
from bayes_mrmc.study.scores import parse_scores
from bayes_mrmc.study.table import RawTable, located, refuse_rows, row_texts

_ZIP = b"PK\x03\x04"
_FILLED_CELL = re.compile(rb"""<(?:\w+:)?c\s[^<>]*?\br=["']([A-Z]{1,3})(\d{1,9})["'][^<>/]*>""")
_CHUNK = 1 << 22
_JAFROC_SHEETS = (("TRUTH",), ("FP", "NL"), ("TP", "LL"))
_TAKEN_AS_FREE = "The workbook has no Paradigm column, and was read as free-response, not as ROC."
_ALIKE = 0.75
"""Missing reads fall on both classes alike, but marks fall on negatives far less often."""


def read_workbook(content: bytes, name: str, options: ReadOptions) -> RawTable:
    try:
        if content.startswith(_ZIP):
            _check_unpacked_size(content, name)
        book = CalamineWorkbook.from_filelike(io.BytesIO(content))
        sheets = [each.name for each in book.sheets_metadata if each.typ == SheetTypeEnum.WorkSheet]
        if options.sheet is not None:
            sheets = [columns.find_column(options.sheet, sheets, option("sheet"), "sheet")]
        found = [[each for each in sheets if each.strip().upper() in n] for n in _JAFROC_SHEETS]
        jafroc = [each[0] for each in found] if all(len(each) == 1 for each in found) else []
        grids = {sheet: _grid(book, sheet, name) for sheet in jafroc or sheets}
    except (CalamineError, zipfile.BadZipFile, zlib.error, EOFError, RuntimeError) as error:
        raise InputError(f"{name} cannot be opened as a workbook: {error}") from error
    if jafroc:
        return _read_jafroc(list(grids.values()), name)
    filled = [sheet for sheet, grid in grids.items() if grid.size]
    tables = [sheet for sheet in filled if _has_header(grids[sheet], options)] or filled
    if not tables:
        raise InputError(f"{name} is empty.")
    if len(tables) > 1:
        raise InputError(
            f"{name} has tables on {quoted(tables)}. Choose one with {option('sheet')}."
        )
    others = [sheet for sheet in filled if sheet != tables[0]]
    notes = [f"Sheet {tables[0]!r} was read, and not {quoted(others)}."] if others else []
    return RawTable(_table(grids[tables[0]], options), notes=notes)


def _grid(book: CalamineWorkbook, sheet: str, name: str) -> pd.DataFrame:
    content = book.get_sheet_by_name(sheet, load_merged_cells=True)
    rows = content.to_python(skip_empty_area=False, preserve_errors=True)
    # Left as they are, TRUE would pass for the label 1, and #DIV/0! for an empty cell.
    cells = [[_spelled(c) if type(c) in (bool, CellError) else c for c in row] for row in rows]
    # A cell merged downwards labels each row that it spans. One merged sideways is a title.
    filled = [any(cell != "" for cell in row) for row in cells]
    for (top, column), (bottom, _) in content.merged_cell_ranges or ():
        for row in range(top + 1, min(bottom + 1, len(cells))):
            if filled[row] and column < len(cells[row]):
                cells[row][column] = cells[top][column]
    source = f"{name}, sheet {sheet}"
    return located(pd.DataFrame(cells, dtype=object), source, range(1, len(cells) + 1))


def _spelled(cell: object) -> str:
    return cell.value if isinstance(cell, CellError) else str(cell).upper()


def _has_header(grid: pd.DataFrame, options: ReadOptions) -> bool:
    top = grid.iloc[: columns.HEADER_SEARCH_ROWS].to_numpy()
    return any(columns.header_fit(row, options)[0] for row in top)


def _table(grid: pd.DataFrame, options: ReadOptions) -> pd.DataFrame:
    start, headers = columns.find_header(grid, options)
    return columns.under_headers(grid.iloc[start + 1 :], headers)


def _check_unpacked_size(content: bytes, name: str) -> None:
    """A small file can unpack to gigabytes, and a sheet is loaded as far as its furthest cell."""
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        members = archive.infolist()
        require_within_limit("bytes", sum(each.file_size for each in members), f"{name}, unpacked,")
        if "xl/workbook.xml" not in archive.namelist():
            raise InputError(f"{name} is not an .xlsx workbook. Save it as .xlsx or as CSV.")
        cells = 0
        for member in members:
            width, height, tail = 0, 0, b""
            with archive.open(member) as stream:
                while chunk := stream.read(_CHUNK):
                    if found := _FILLED_CELL.findall(tail + chunk):
                        width = max(width, *map(_column_number, {each[0] for each in found}))
                        height = max(height, *map(int, {each[1] for each in found}))
                    tail = chunk[-200:]
            cells += width * height
            require_within_limit("cells", cells, f"{name}, up to its furthest filled cell,")


def _column_number(letters: bytes) -> int:
    return sum((letter - ord("A") + 1) * 26**power for power, letter in enumerate(letters[::-1]))


def _read_jafroc(grids: list[pd.DataFrame], name: str) -> RawTable:
    if not all(grid.size for grid in grids):
        raise InputError(f"{name} has the sheets of a JAFROC workbook, but one of them is empty.")
    truth, *sheets = (_table(grid, ReadOptions()) for grid in grids)
    paradigms = [header for header in truth if columns.plain(header) == "paradigm"]
    stated = {text.upper() for header in paradigms for text in row_texts(truth[header])}
    if "ROI" in stated:
        raise InputError(f"{name} states the ROI paradigm. Give its regions as clustered cases.")
    listing, truth = truth.drop(columns=paradigms), _pick(truth, ["case", "lesion"], name)
    cases, lesions = row_texts(truth["case"]), parse_scores(truth["lesion"], noun="LesionID")
    refuse_rows(truth, ~(lesions >= 0), "LesionID must be 0 or a lesion's number.")
    roles = ["reader", "modality", "case", "score"]
    false, true = (_pick(sheet, roles, name) for sheet in sheets)
    marks = [pd.DataFrame({role: row_texts(each[role]) for role in each}) for each in (false, true)]
    classes = set(cases[lesions == 0]), set(cases[lesions > 0])
    misplaced = marks[0]["case"].isin(classes[1]), marks[1]["case"].isin(classes[0])
    cells = pd.concat(marks).groupby(roles[:2]).ngroups
    due = [cells * len(each) for each in classes]
    rated = [each.groupby(roles[:3]).ngroups for each in marks]
    # This is RJafroc's rule for a workbook that does not name its paradigm.
    unrated = rated[0] < max(due[0], len(false))
    has_places = misplaced[0].any() or (lesions > 1).any()
    notes = [] if stated & {"ROC", "FROC", "LROC"} else [_TAKEN_AS_FREE]
    if notes and unrated and not has_places and rated[0] * due[1] > _ALIKE * rated[1] * due[0]:
        raise InputError(
            f"{name} rates {rated[0]:,} of {due[0]:,} readings of negatives, and the others could "
            "be unmarked or missing. Write FROC or ROC in a Paradigm column of its truth sheet."
        )
    if stated & {"FROC", "LROC"} or (notes and (unrated or has_places)):
        true = _pick(sheets[1], [*roles, "lesion"], name)
        numbers = parse_scores(true["lesion"], noun="LesionID")
        refuse_rows(true, ~(numbers > 0), "LesionID must be 1 or more.")
        return RawTable(pd.concat([false.assign(lesion=0), true]), listing, notes=notes)
    refuse_rows(truth, lesions > 1, "a case has several lesions, but the paradigm is ROC.")
    for sheet, rows in zip((false, true), misplaced, strict=True):
        refuse_rows(sheet, rows.to_numpy(), "the truth sheet puts this case in the other class.")
    truth = truth[["case"]].assign(truth=(lesions > 0).astype(int))
    return RawTable(pd.concat([false, true]), truth)


def _pick(sheet: pd.DataFrame, roles: list[str], name: str) -> pd.DataFrame:
    headers = []
    for role in roles:
        pattern = {"score": ".*(rating|score)s?", "modality": "modality|treatment"}.get(role, role)
        matches = [header for header in sheet if re.fullmatch(pattern, columns.plain(header))]
        if len(matches) != 1:
            raise InputError(f"{name}: a JAFROC sheet needs one {role} column: {quoted(sheet)}.")
        headers += matches
    return sheet[headers].set_axis(roles, axis=1)
