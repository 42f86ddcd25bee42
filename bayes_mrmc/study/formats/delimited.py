"""Text tables whose fields are separated by commas, semicolons, tabs, bars or spaces."""

import csv
import io
import re

import numpy as np
import pandas as pd

from bayes_mrmc.errors import InputError
from bayes_mrmc.study.header import HEADER_SEARCH_ROWS, header_fit, under_header
from bayes_mrmc.study.limits import require_within_limit
from bayes_mrmc.study.options import ReadOptions
from bayes_mrmc.study.table import RawTable, located
from bayes_mrmc.study.text import ESCAPE

SEPARATORS = ",;\t|"
_LONGEST_TOP = 100_000  # characters; below the csv module's limit on one field


def read_delimited(text: str, name: str, options: ReadOptions) -> RawTable:
    def best_header(separator: str) -> tuple[int, int]:
        return max(header_fit(row, options) for row in top_rows(text, separator))

    top = text[:_LONGEST_TOP]
    separator = max([each for each in SEPARATORS if each in top] or [" "], key=best_header)
    cells = under_header(parse_grid(text, separator, name), options, delimited=True)
    return RawTable(cells, semicolons=separator == ";")


def top_rows(text: str, separator: str) -> list[list[str]]:
    lines = text[:_LONGEST_TOP].split("\n")[:HEADER_SEARCH_ROWS]
    return list(csv.reader(lines, delimiter=separator, skipinitialspace=True))


def parse_grid(text: str, separator: str, name: str, first_row: int = 1) -> pd.DataFrame:
    """Every cell as text, with rows numbered as a spreadsheet numbers them."""
    # Spare columns let a row with a cell too many through, to be judged by what it holds.
    width = max(map(len, top_rows(text, separator))) + 1
    lines = text.count("\n")
    require_within_limit("rows", lines - first_row, name)
    require_within_limit("cells", lines * (width - 1), name)
    try:
        # A first row of our own sets the width, which a title would make too small.
        grid = pd.read_csv(
            io.BytesIO((separator.join("x" * width) + "\n" + text).encode()),
            sep=separator,
            dtype=object,
            na_filter=False,
            skip_blank_lines=False,
            header=None,
            skipinitialspace=separator == " " or f'{separator} "' in text,
        ).iloc[1:]
    except pd.errors.ParserError as error:
        raise InputError(_explained(str(error), name, first_row)) from error
    if re.search(r"'\s*[=+\-@]", text):
        grid = grid.map(lambda cell: ESCAPE.sub("", cell)).astype(object)
    return located(grid, name, np.arange(len(grid)) + first_row)


def _explained(message: str, name: str, first_row: int) -> str:
    if match := re.search(r"fields in line (\d+)", message):
        return f"{name}, row {int(match[1]) + first_row - 2}: more cells than the rows above it."
    if match := re.search(r"inside string starting at row (\d+)", message):
        return f"{name}, row {int(match[1]) + first_row - 1}: a quotation mark is never closed."
    return f"{name} cannot be read as a table: {message.strip()}"
