"""Text tables whose fields are separated by commas, semicolons, tabs, bars or spaces."""

import csv
import io
import re
import warnings
from collections.abc import Collection
from contextlib import suppress

import pandas as pd

from bayes_mrmc.errors import InputError
from bayes_mrmc.study import columns
from bayes_mrmc.study.limits import require_within_limit
from bayes_mrmc.study.options import ReadOptions
from bayes_mrmc.study.table import RawTable, located, place, without_blank_rows
from bayes_mrmc.study.text import ESCAPE

SEPARATORS = ",;\t|"
_LONGEST_TOP = 100_000  # characters; below the csv module's limit on one field
# The whole numbers 01, +1 and -0 are labels that parsing would change, but 1e-01 is none.
_UNUSUAL_INTEGERS = (r"0(?<![\w.]0)(?<![eE][-+]0)\d", r"\+(?<![eE]\+)\d", r"-0(?![.\d])")
# Before version 3.1, pandas' default may miss the nearest float.
_EXACT = {"float_precision": "round_trip"} if pd.__version__.startswith("3.0.") else {}


def read_delimited(text: str, name: str, options: ReadOptions) -> RawTable:
    def best_header(separator: str) -> tuple[int, int]:
        return max(columns.header_fit(row, options) for row in top_rows(text, separator))

    present = [each for each in SEPARATORS if each in text[:_LONGEST_TOP]]
    separator = max(present or [" "], key=best_header)
    parser = GridParser(text, separator, name)
    top = parser.parse(text, 1, rows=columns.HEADER_SEARCH_ROWS)
    start, headers = columns.find_header(top, options)
    # The rows below are parsed apart from the header, which may have line breaks in its cells.
    lines = start + 1 + "".join(top.iloc[: start + 1].to_numpy().flat).count("\n")
    below = [*text.split("\n", lines), ""][lines].rstrip("\n")

    kinds = _number_kinds(top.iloc[start + 1 :], headers, below, separator, options)
    body = parser.parse(below, start + 2, numeric=kinds)
    if failed := {index for index in kinds if body[index].dtype.kind not in kinds[index]}:
        body = parser.parse(below, start + 2, numeric=kinds.keys() - failed)
    named = max((index + 1 for index, header in enumerate(headers) if header), default=0)
    if len(surplus := without_blank_rows(body.iloc[:, named:])):
        raise InputError(
            f"{place(surplus, range(len(surplus)))}: more cells than the header (row {start + 1}) "
            "has names. A decimal comma, or a comma in a label, needs quotes between commas."
        )
    return RawTable(columns.under_headers(body, headers[:named]), semicolons=separator == ";")


def _number_kinds(
    top: pd.DataFrame, headers: list[str], text: str, separator: str, options: ReadOptions
) -> dict[int, str]:
    """The columns that pandas may parse, which is much quicker than keeping their text, each with
    the kinds of dtype that lose nothing: integers, and floats for the scores.
    """
    whole = [index for index in top if all(map(str.isdecimal, top[index]))]
    if whole and any(re.search(pattern, text) for pattern in _UNUSUAL_INTEGERS):
        whole = []
    kinds = dict.fromkeys(whole, "i")
    wide = options.wide or options.wide_modalities
    as_written = wide or options.where or options.missing_code or options.score_order
    if not (as_written or separator == ";" or options.decimal == "comma"):
        with suppress(InputError, KeyError, ValueError):  # no column of scores, or not all numbers
            score = headers.index(columns.assign_roles(headers, options.named)[0]["score"])
            top[score].astype(float)
            kinds[score] = "if"
    return kinds


class GridParser:
    """Parses parts of a text as cells, with rows numbered as a spreadsheet numbers them."""

    def __init__(self, text: str, separator: str, name: str) -> None:
        self.separator, self.name = separator, name
        self.spaced = separator == " " or f'{separator} "' in text
        # A spare column lets a row with a cell too many through, to be judged by what it holds.
        self.width = max(map(len, top_rows(text, separator))) + 1
        lines = text.count("\n")
        require_within_limit("rows", lines - 1, name)
        require_within_limit("cells", lines * (self.width - 1), name)

    def parse(
        self, text: str, first_row: int, rows: int | None = None, numeric: Collection[int] = ()
    ) -> pd.DataFrame:
        try:
            with warnings.catch_warnings(action="ignore", category=pd.errors.DtypeWarning):
                # A first row of our own sets the width, which a title would make too small.
                grid = pd.read_csv(
                    io.BytesIO(f"{self.separator.join('0' * self.width)}\n{text}".encode()),
                    sep=self.separator,
                    dtype={index: object for index in range(self.width) if index not in numeric},
                    nrows=rows and rows + 1,
                    na_filter=False,
                    skip_blank_lines=False,
                    header=None,
                    skipinitialspace=self.spaced,
                    **_EXACT,
                ).iloc[1:]
        except pd.errors.ParserError as error:
            raise InputError(_explained(str(error), self.name, first_row)) from error
        if re.search(r"'\s*[=+\-@]", text):
            for index in grid.columns[grid.dtypes == "object"]:
                grid[index] = grid[index].str.replace(ESCAPE, "", regex=True).astype(object)
        return located(grid, self.name, range(first_row, first_row + len(grid)))


def top_rows(text: str, separator: str) -> list[list[str]]:
    lines = text[:_LONGEST_TOP].split("\n")[: columns.HEADER_SEARCH_ROWS]
    return list(csv.reader(lines, delimiter=separator, skipinitialspace=True))


def _explained(message: str, name: str, first_row: int) -> str:
    if match := re.search(r"fields in line (\d+)", message):
        return f"{name}, row {int(match[1]) + first_row - 2}: more cells than the rows above it."
    if match := re.search(r"inside string starting at row (\d+)", message):
        return f"{name}, row {int(match[1]) + first_row - 1}: a quotation mark is never closed."
    return f"{name} cannot be read as a table: {message.strip()}"
