"""Excel workbooks: a table on one sheet, or JAFROC's three sheets."""

import io
import re
import zipfile
import zlib

import numpy as np
import pandas as pd
from python_calamine import CalamineError, CalamineWorkbook, CellError, SheetTypeEnum

from bayes_mrmc.errors import InputError
from bayes_mrmc.study.columns import find_column
from bayes_mrmc.study.formats.jafroc import jafroc_sheets, read_jafroc
from bayes_mrmc.study.header import HEADER_SEARCH_ROWS, header_fit, under_header
from bayes_mrmc.study.limits import require_within_limit
from bayes_mrmc.study.options import ReadOptions
from bayes_mrmc.study.table import RawTable, located, quoted

_ZIP = b"PK\x03\x04"
SIGNATURES = (_ZIP, b"\xd0\xcf\x11\xe0")  # .xlsx, and the older .xls
_FILLED_CELL = re.compile(rb"""<(?:\w+:)?c\s[^<>]*?\br=["']([A-Z]{1,3})(\d{1,9})["'][^<>/]*>""")
_CHUNK = 1 << 22


def read_workbook(content: bytes, name: str, options: ReadOptions) -> RawTable:
    try:
        if content.startswith(_ZIP):
            _check_unpacked_size(content, name)
        book = CalamineWorkbook.from_filelike(io.BytesIO(content))
        sheets = [each.name for each in book.sheets_metadata if each.typ == SheetTypeEnum.WorkSheet]
        if options.sheet is not None:
            sheets = [find_column(options.sheet, sheets, "--sheet", "sheet")]
        jafroc = jafroc_sheets(sheets)
        grids = {sheet: _grid(book, sheet, name) for sheet in jafroc or sheets}
    except (CalamineError, zipfile.BadZipFile, zlib.error, EOFError, RuntimeError) as error:
        raise InputError(f"{name} cannot be opened as a workbook: {error}") from error
    if jafroc:
        return read_jafroc(list(grids.values()), name)
    filled = [sheet for sheet, grid in grids.items() if grid.size]
    tables = [sheet for sheet in filled if _has_header(grids[sheet], options)] or filled
    if not tables:
        raise InputError(f"{name} is empty.")
    if len(tables) > 1:
        raise InputError(f"{name} has tables on {quoted(tables)}. Choose a sheet with --sheet.")
    notes: tuple[str, ...] = ()
    if others := [sheet for sheet in filled if sheet != tables[0]]:
        notes = (f"Sheet {tables[0]!r} was read, and not {quoted(others)}.",)
    return RawTable(under_header(grids[tables[0]], options, delimited=False), notes=notes)


def _grid(book: CalamineWorkbook, sheet: str, name: str) -> pd.DataFrame:
    content = book.get_sheet_by_name(sheet, load_merged_cells=True)
    rows = content.to_python(skip_empty_area=False, preserve_errors=True)
    # Left as they are, TRUE would pass for the label 1, and #DIV/0! for an empty cell.
    cells = [
        [_spelled(cell) if type(cell) in (bool, CellError) else cell for cell in row]
        for row in rows
    ]
    # A cell merged downwards labels each row that it spans. One merged sideways is a title.
    filled = [any(cell != "" for cell in row) for row in cells]
    for (top, column), (bottom, _) in content.merged_cell_ranges or ():
        for row in range(top + 1, min(bottom + 1, len(cells))):
            if filled[row] and column < len(cells[row]):
                cells[row][column] = cells[top][column]
    grid = pd.DataFrame(cells, dtype=object)
    return located(grid, f"{name}, sheet {sheet}", np.arange(len(grid)) + 1)


def _spelled(cell: object) -> str:
    return cell.value if isinstance(cell, CellError) else str(cell).upper()


def _has_header(grid: pd.DataFrame, options: ReadOptions) -> bool:
    return any(header_fit(row, options)[0] for row in grid.iloc[:HEADER_SEARCH_ROWS].to_numpy())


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
