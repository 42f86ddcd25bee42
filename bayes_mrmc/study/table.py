"""Cells that remember where the user sees them, and columns of them as text and as labels.

Work on a column is done once for each distinct value, and never for each row.
"""

import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
import pandas as pd
from jaxtyping import Bool, Int

from bayes_mrmc.errors import InputError
from bayes_mrmc.study.labels import cell_text, folded_label, natural_key

type Labelled = tuple[tuple[str, ...], Int[np.ndarray, " row"]]
"""Distinct labels, and the index of each row's."""
type Wide = dict[str, dict[str, str]]
"""For each column of scores in a wide sheet, the labels that its header gives, by role."""

_MOST_PLACES = 6
_WHOLE_NUMBER = re.compile(r"0|[1-9][0-9]{0,17}")
_SUMMARIES = frozenset({"total", "total:", "grandtotal", "sum", "mean", "average"})


@dataclass
class RawTable:
    """What every file format yields. `find_roles` then fills in the last four fields."""

    cells: pd.DataFrame
    """Unchecked cells under the user's headers, indexed by (source, row)."""
    truth: pd.DataFrame | None = None
    """A column of cases, then one of truth, where truth is kept apart from the readings. A
    free-response workbook has its list of lesions here."""
    semicolons: bool = False
    """Semicolons separate the fields, as they do where the decimal mark is a comma."""
    low_modalities: tuple[str, ...] | None = None
    """Where the format gives the direction of scores, the modalities in which low means disease."""
    value_codes: pd.DataFrame | None = None
    """The same cells of a Stata or SPSS file, with numbers in place of their value labels."""
    lacking: dict[str, str] = field(default_factory=dict)
    """For each column that not all of several stacked files have, a file that lacks it."""
    files: Sequence[str] = ()
    notes: list[str] = field(default_factory=list)
    roles: dict[str, str] = field(default_factory=dict)
    """The header of each role that has a column."""
    guessed: dict[str, str] = field(default_factory=dict)
    """Those of the roles whose header was only likely."""
    wide: Wide = field(default_factory=dict)
    absent: Sequence[str] = ()
    """Of reader, modality and case, those that were neither found nor said to be absent."""


def located(cells: pd.DataFrame, source: str, rows: Sequence | pd.Index) -> pd.DataFrame:
    codes = [np.zeros(len(cells), np.int8), np.arange(len(cells))]
    return cells.set_axis(pd.MultiIndex([[source], rows], codes, verify_integrity=False))


def place(cells: pd.DataFrame | pd.Series, rows: Sequence[int] | np.ndarray) -> str:
    """Rows, by position or by mask, as a message names them: "study.csv, rows 3 and 9"."""
    index, by_source = cells.index[rows], dict[str, list[str]]()
    for source, row in index[:_MOST_PLACES].unique():
        by_source.setdefault(source, []).append(str(row))
    places = " and ".join(
        f"{source}, rows {', '.join(others)} and {last}" if others else f"{source}, row {last}"
        for source, (*others, last) in by_source.items()
    )
    rest = len(index) - _MOST_PLACES
    return places + (f" (and {rest:,} more)" if rest > 0 else "")


def refuse_rows(cells: pd.DataFrame | pd.Series, bad: Bool[np.ndarray, " row"], fault: str) -> None:
    if bad.any():
        raise InputError(f"{place(cells, bad)}: {fault}")


def distinct_texts(column: pd.Series) -> Labelled:
    """The texts of a column in the order of their first rows. A missing cell is empty text."""
    codes, values = pd.factorize(column, use_na_sentinel=False)
    if values.dtype == np.int64:
        return tuple(map(str, values.tolist())), codes
    cells = np.where(values.isna(), "", values.to_numpy(object))
    merged, texts = pd.factorize(np.array([cell_text(cell) for cell in cells], object))
    return tuple(texts), merged[codes]


def row_texts(column: pd.Series) -> np.ndarray:
    texts, codes = distinct_texts(column)
    return np.array(texts, object)[codes]


def first_rows(codes: Int[np.ndarray, " row"]) -> Int[np.ndarray, " code"]:
    return np.unique(codes, return_index=True)[1]


def code_labels(column: pd.Series, role: str) -> Labelled:
    """The column's labels in natural order, unless one is empty or is another's misspelling."""
    # Plain whole numbers have no slips to look for, and there may be millions of them.
    if column.dtype == np.int64 and (column >= 0).all():
        codes, numbers = pd.factorize(column, sort=True)
        return tuple(map(str, numbers.tolist())), codes
    texts, codes = distinct_texts(column)
    if all(map(_WHOLE_NUMBER.fullmatch, texts)):
        return code_labels(pd.Series(np.array(texts, np.int64)[codes]), role)
    texts = [unicodedata.normalize("NFC", text) for text in texts]
    folded = pd.Index([folded_label(text) for text in texts], object)
    refuse_rows(column, (folded == "")[codes], f"the {role} is empty.")
    if role == "case":
        totals = folded.isin(_SUMMARIES)[codes]
        refuse_rows(column, totals, "a total or mean is not a case. Remove it.")
    for code in np.flatnonzero(folded.duplicated()):
        if texts[other := np.argmax(folded == folded[code])] != texts[code]:
            raise InputError(
                f"{place(column, first_rows(codes)[[other, code]])}: the {role} labels "
                f"{texts[other]!r} and {texts[code]!r} differ only in letter case, spacing, "
                "punctuation or zeros. Spell them alike if they are one, or else rename one."
            )
    labels = sorted(dict.fromkeys(texts), key=natural_key)
    return tuple(labels), pd.Index(labels, object).get_indexer(texts)[codes]


def is_blank(column: pd.Series) -> Bool[np.ndarray, " row"]:
    if column.dtype != object:
        return np.zeros(len(column), bool)
    texts, codes = distinct_texts(column)
    return np.array([not text for text in texts], bool)[codes]


def without_blank_rows(cells: pd.DataFrame) -> pd.DataFrame:
    blank = np.ones(len(cells), bool)
    for _, column in cells.items():
        blank[blank] = is_blank(column[blank])
    return cells[~blank]
