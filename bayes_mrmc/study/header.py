"""Which row of a grid of cells is the header, and what its columns are called."""

import re
from collections.abc import Iterable, Mapping

import numpy as np
import pandas as pd

from bayes_mrmc.errors import InputError
from bayes_mrmc.study.columns import REPEATED, fits, roles_of
from bayes_mrmc.study.labels import MISSING
from bayes_mrmc.study.options import ReadOptions, listed
from bayes_mrmc.study.table import cell_text, place, quoted, stripped_text

HEADER_SEARCH_ROWS = 100
_NUMBER = re.compile(r"[-+]?[\d.,]*\d([eE][-+]?\d+)?%?")


def header_fit(row: Iterable[object], options: ReadOptions) -> tuple[int, int]:
    """How much a row looks like the header: the roles that it names, then its filled cells."""
    texts = [text for cell in row if (text := cell_text(cell).strip())]
    roles = {role for text in texts for role in roles_of(text)[:1]}
    for role, name in options.named.items():
        if {each.casefold() for each in listed(name, texts)} & set(map(str.casefold, texts)):
            roles.add(role)
    patterns = listed(options.wide or options.wide_modalities, texts)
    if len(texts) > 1 and any(fits(text, pattern) for text in texts for pattern in patterns):
        roles.add("score")
    # A line like "Reader,Smith" above the table must not beat a header of unknown words.
    return (len(roles) + ("score" in roles) if len(roles) > 1 else 0), len(texts)


def under_header(grid: pd.DataFrame, options: ReadOptions, delimited: bool) -> pd.DataFrame:
    """The rows below the header of a grid of cells, without title and empty rows and columns."""
    start = _header_row(grid.iloc[:HEADER_SEARCH_ROWS], options)
    headers = [cell_text(cell).strip() for cell in grid.iloc[start]]
    body = grid.iloc[start + 1 :]
    last_named = max((index for index, header in enumerate(headers) if header), default=-1)
    kept = {}
    for index, header in enumerate(headers):
        if not header:
            filled = np.flatnonzero(~_blank(body.iloc[:, index]))
            if not filled.size:
                continue
            if delimited and index > last_named:
                raise InputError(
                    f"{place(body, filled)}: more cells than the header (row "
                    f"{grid.index[start][1]}) has names. A decimal comma, or a comma in a label, "
                    "needs quotes in a file that commas separate."
                )
        kept[index] = header or f"column {index + 1}"
    return without_blank_rows(with_distinct_headers(body, kept))


def _header_row(top: pd.DataFrame, options: ReadOptions) -> int:
    rows = [[cell_text(cell).strip() for cell in row] for row in top.to_numpy()]
    roles, filled = np.array([header_fit(row, options) for row in rows]).T
    if roles.any():
        start = int(np.argmax(roles))
    else:
        # The first full row, or an earlier one that is one cell short: it has a known name, or
        # leaves the column of row numbers unnamed.
        known = np.array([any(map(roles_of, row)) or not row[0] for row in rows])
        start = int(
            np.argmax((filled == filled.max()) | known & (filled >= max(filled.max() - 1, 2)))
        )

    # Sorting a file can move its header down, and the readings above it must not pass for a title.
    scores = [index for index, header in enumerate(rows[start]) if "score" in roles_of(header)]
    for index, row in enumerate(rows[:start]):
        numbers = [bool(_NUMBER.fullmatch(cell)) for cell in row]
        scored = any(numbers[each] for each in scores or range(len(row)))
        if scored and filled[index] >= filled[start] and (filled[start] > 2 or sum(numbers) > 1):
            raise InputError(
                f"{place(top, [index])} looks like a reading, but stands above the header (row "
                f"{top.index[start][1]}). Move the header above it."
            )
    return start


def with_distinct_headers(cells: pd.DataFrame, headers: Mapping[int, str]) -> pd.DataFrame:
    """The columns at these positions. A repeated name matters only if it is used, so exact copies
    are dropped and the others are told apart by position.
    """
    by_name: dict[str, list[int]] = {}
    for index, header in headers.items():
        same_name = by_name.setdefault(header, [])
        if not any(cells.iloc[:, index].equals(cells.iloc[:, other]) for other in same_name):
            same_name.append(index)
    names = {
        index: header if len(by_name[header]) == 1 else f"{header} (column {index + 1})"
        for index, header in headers.items()
        if index in by_name[header]
    }
    return cells.iloc[:, list(names)].set_axis(list(names.values()), axis=1)


def require_header(cells: pd.DataFrame, options: ReadOptions) -> None:
    """Without a header, the first reading would be lost and would give the columns their names."""
    headers = [REPEATED.sub("", header) for header in cells.columns]
    given = {*options.named_headers, *listed(options.wide or options.wide_modalities, headers)}
    if any(map(roles_of, headers)) or {*map(str.casefold, given)} & {*map(str.casefold, headers)}:
        return
    below = [set(stripped_text(cells[name].iloc[:HEADER_SEARCH_ROWS])) for name in cells]
    kinds = [_kind(header, column) for header, column in zip(headers, below, strict=True)]
    numbers = [header for header in headers if _NUMBER.fullmatch(header)]
    # Readers may well be called 1, 2 and 3, unless those are also scores.
    counted = any(numbers == [str(k + i) for i in range(len(numbers))] for k in (0, 1))
    numbered = numbers and counted and (len(numbers) > 3 or not set(numbers) <= set().union(*below))
    if "value" in kinds and "name" not in kinds and not numbered:
        raise InputError(
            f"The header is missing: the first row, {quoted(headers, 5)}, looks like a reading. "
            "Add a row of column names above it or, if these are the names, list them with --wide."
        )


def _kind(header: str, column: set[str]) -> str | None:
    """Whether a cell at the top is one more value of its column or a name; None if unclear."""
    if _NUMBER.fullmatch(header) or header in column:
        return "value"
    empty = header.casefold() in MISSING or re.fullmatch(r"(column|Unnamed:) \d+", header)
    numeric = all(_NUMBER.fullmatch(cell) or cell.casefold() in MISSING for cell in column)
    return "name" if numeric and not empty else None


def without_blank_rows(cells: pd.DataFrame) -> pd.DataFrame:
    blank = np.arange(len(cells))
    for index in range(cells.shape[1]):
        blank = blank[_blank(cells.iloc[blank, index])]
    return cells.iloc[np.delete(np.arange(len(cells)), blank)] if blank.size else cells


def _blank(column: pd.Series) -> np.ndarray:
    codes, values = pd.factorize(column.to_numpy(object), use_na_sentinel=False)
    return np.array([isinstance(cell, str) and not cell.strip() for cell in values], bool)[codes]
