"""What every file format yields: cells that remember where the user sees them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np
import pandas as pd
from jaxtyping import Int

_MOST_PLACES = 6


@dataclass(frozen=True)
class RawTable:
    cells: pd.DataFrame
    """Unchecked cells under the user's headers, indexed by (source, row)."""
    truth: pd.DataFrame | None = None
    """A column of cases, then one of truth, where truth is kept apart from the readings."""
    semicolons: bool = False
    """Semicolons separate the fields, as they do where the decimal mark is a comma."""
    low_modalities: tuple[str, ...] | None = None
    """Where the format gives the direction of scores, the modalities in which low means disease."""
    notes: tuple[str, ...] = ()
    value_codes: pd.DataFrame | None = None
    """The same cells of a Stata or SPSS file, with numbers in place of their value labels."""
    files: tuple[str, ...] = ()
    """The labels of the files, where several were stacked."""
    lacking: Mapping[str, str] = field(default_factory=dict)
    """For each column that not all of those files have, one that lacks it."""


def located(
    cells: pd.DataFrame, source: str, rows: Sequence | np.ndarray | pd.Index
) -> pd.DataFrame:
    codes = [np.zeros(len(cells), int), np.arange(len(cells))]
    index = pd.MultiIndex(levels=[[source], rows], codes=codes, verify_integrity=False)
    return cells.set_axis(index)


def place(cells: pd.DataFrame | pd.Series, positions: Sequence[int] | np.ndarray) -> str:
    """Rows as a message names them, such as "study.csv, rows 3 and 9"."""
    by_source: dict[str, list[str]] = {}
    for source, row in cells.index[np.asarray(positions[:_MOST_PLACES])].unique():
        by_source.setdefault(source, []).append(str(row))
    places = (
        f"{source}, row {rows[0]}"
        if len(rows) == 1
        else f"{source}, rows {', '.join(rows[:-1])} and {rows[-1]}"
        for source, rows in by_source.items()
    )
    rest = len(positions) - _MOST_PLACES
    return " and ".join(places) + (f" (and {rest:,} more)" if rest > 0 else "")


def quoted(texts: Sequence[str] | pd.Index, most: int = 20) -> str:
    shown = [repr(text if len(text) <= 80 else f"{text[:77]}...") for text in texts[:most]]
    rest = len(texts) - most
    return ", ".join(shown) + (f" and {rest:,} more" if rest > 0 else "")


def cell_text(cell: object) -> str:
    """A cell as the user sees it: the number 1.0 of a workbook or DataFrame is "1"."""
    if isinstance(cell, str):
        return str(cell)
    if (
        isinstance(cell, float | np.floating)
        and float(cell).is_integer()
        and abs(float(cell)) < 1e16
    ):
        return str(int(cell))
    return str(cell)


def distinct_texts(column: pd.Series) -> tuple[Int[np.ndarray, " row"], list[str]]:
    """The code of each row and the text of each code. Missing cells are empty text."""
    codes, values = pd.factorize(column)
    texts = [cell_text(value) for value in values.to_numpy(object)]
    if (codes < 0).any():
        codes, texts = np.where(codes < 0, len(texts), codes), [*texts, ""]
    return codes, texts


def stripped_text(column: pd.Series) -> np.ndarray:
    codes, texts = distinct_texts(column)
    return np.array([text.strip() for text in texts], dtype=object)[codes]


def first_rows(codes: Int[np.ndarray, " row"], wanted: Sequence[int]) -> list[int]:
    """Where each of some codes first occurs."""
    return [int(np.argmax(codes == code)) for code in wanted]
