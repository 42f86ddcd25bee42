"""iMRMC's layout: free text, `BEGIN DATA:`, then reader, case, modality, score with no header."""

import re

import numpy as np
import pandas as pd

from bayes_mrmc.errors import InputError
from bayes_mrmc.study.columns import under_headers
from bayes_mrmc.study.formats.delimited import SEPARATORS, GridParser, top_rows
from bayes_mrmc.study.labels import is_among
from bayes_mrmc.study.table import RawTable, distinct_texts, place, row_texts, without_blank_rows

BEGIN_DATA = re.compile(r'^[ \t"]*BEGIN DATA(?::.*|[ \t",;]*)$', re.IGNORECASE | re.MULTILINE)
IMRMC_COLUMNS = ["reader", "case", "modality", "score"]
TRUTH_READERS = ("truth", "-1")
_COUNT = re.compile(r'^[ "]*(N0|N1|NR|NM) *: *(\d{1,12})\b', re.IGNORECASE | re.MULTILINE)


def read_imrmc(text: str, name: str) -> RawTable:
    preamble, body = BEGIN_DATA.split(text, maxsplit=1)
    separator = max(SEPARATORS, key=lambda s: sum(len(row) > 3 for row in top_rows(body, s)))
    grid = GridParser(body, separator, name).parse(body, preamble.count("\n") + 1)
    if grid.shape[1] <= 4:
        raise InputError(f"{name}: BEGIN DATA must be followed by reader, case, modality, score.")
    table = RawTable(under_headers(grid, IMRMC_COLUMNS), semicolons=separator == ";")
    if count := len(surplus := without_blank_rows(grid.iloc[:, 4:])):
        if separator == "," and _split_at_decimal_commas(grid):
            raise InputError(
                f"{place(surplus, range(count))}: more cells than reader, case, modality, score, "
                "as if scores had decimal commas. Write them with points or, if the fifth cell is "
                "something else, remove it."
            )
        table.notes.append(f"Cells after the score were ignored, as by iMRMC, in {count:,} rows.")
    table.roles = {role: role for role in IMRMC_COLUMNS}
    split_truth_rows(table)
    readers, modalities = (distinct_texts(table.cells[role])[0] for role in ("reader", "modality"))
    found = {"NR": len(readers), "NM": len(modalities), "N0": 0, "N1": 0}
    if table.truth is not None:
        truth = pd.to_numeric(table.truth.drop_duplicates("case")["truth"], errors="coerce")
        found |= {"N0": (truth == 0).sum(), "N1": (truth == 1).sum()}
    for key, stated in _COUNT.findall(preamble):
        if int(stated) != (count := found[key.upper()]):
            table.notes.append(f"The file states {key}: {stated}, but its rows give {count}.")
    return table


def _split_at_decimal_commas(grid: pd.DataFrame) -> bool:
    """Whole scores, then digits that make sense only as decimals: -0,3 or 1,05 or always ,5."""
    whole, digits = (pd.Series(row_texts(grid[index])) for index in (3, 4))
    given = digits[digits != ""]
    if given.empty or not (whole.str.fullmatch(r"-?\d*").all() and given.str.isdigit().all()):
        return False
    return bool((whole == "-0").any() or given.str.match(r"0\d").any() or (given == "5").all())


def split_truth_rows(table: RawTable, expected: bool = True) -> None:
    """Set apart the rows that give truth as the score of a reader called `truth` or -1."""
    cells, roles = table.cells, table.roles
    labels, reader = distinct_texts(cells[roles["reader"]])
    is_truth = np.array([is_among(label, TRUTH_READERS) for label in labels], bool)[reader]
    if is_truth.any() and not expected:
        # Where no such rows are expected, that reader is real, unless it has a modality to itself.
        if "modality" not in roles or is_truth.all():
            return
        _, modality = distinct_texts(cells[roles["modality"]])
        is_truth &= not np.isin(modality[is_truth], modality[~is_truth]).any()
    if is_truth.any():
        truth = cells.loc[is_truth, [roles["case"], roles["score"]]]
        table.cells, table.truth = cells[~is_truth], truth.set_axis(["case", "truth"], axis=1)
