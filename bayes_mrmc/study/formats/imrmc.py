"""iMRMC's layout: free text, `BEGIN DATA:`, then reader, case, modality, score with no header."""

import re
from dataclasses import replace

import numpy as np
import pandas as pd

from bayes_mrmc.errors import InputError
from bayes_mrmc.study.formats.delimited import SEPARATORS, parse_grid, top_rows
from bayes_mrmc.study.header import without_blank_rows
from bayes_mrmc.study.study import Study
from bayes_mrmc.study.table import RawTable, distinct_texts, place, quoted, stripped_text
from bayes_mrmc.study.text import as_csv

BEGIN = re.compile(r'^[ \t"]*BEGIN DATA(?::.*|[ \t",;]*)$', re.IGNORECASE | re.MULTILINE)
_COUNT = re.compile(r'^[ "]*(N0|N1|NR|NM) *: *(\d{1,12})\b', re.IGNORECASE | re.MULTILINE)
_COLUMNS = ["reader", "case", "modality", "score"]
_TRUTH_READERS = ("truth", "-1")


def read_imrmc(text: str, name: str) -> RawTable:
    preamble, body = BEGIN.split(text, maxsplit=1)
    separator = max(SEPARATORS, key=lambda each: sum(len(row) > 3 for row in top_rows(body, each)))
    grid = without_blank_rows(parse_grid(body, separator, name, preamble.count("\n") + 1))
    if grid.shape[1] <= len(_COLUMNS):
        raise InputError(f"{name}: BEGIN DATA must be followed by reader, case, modality, score.")
    cells = without_blank_rows(grid.iloc[:, : len(_COLUMNS)].set_axis(_COLUMNS, axis=1))
    notes = []
    if len(surplus := without_blank_rows(grid.iloc[:, len(_COLUMNS) :])):
        if separator == "," and _split_at_decimal_commas(grid):
            raise InputError(
                f"{place(surplus, range(len(surplus)))}: more cells than reader, case, modality, "
                "score, as if scores had decimal commas. Write them with points or, if the fifth "
                "cell is something else, remove it."
            )
        notes.append(f"Cells after the score were ignored, as by iMRMC, in {len(surplus):,} rows.")
    table = RawTable(cells, semicolons=separator == ";")
    table = split_truth_rows(table, dict(zip(_COLUMNS, _COLUMNS, strict=True)))
    return replace(table, notes=(*notes, *_wrong_counts(table, preamble)))


def split_truth_rows(table: RawTable, headers: dict[str, str], expected: bool = True) -> RawTable:
    """Set apart the rows that give truth as the score of a reader called `truth` or -1."""
    codes, labels = distinct_texts(table.cells[headers["reader"]])
    is_truth = np.array([label.strip().casefold() in _TRUTH_READERS for label in labels], bool)[
        codes
    ]
    if is_truth.any() and not expected:
        # Where no such rows are expected, that reader is real, unless it has a modality to itself.
        if "modality" not in headers:
            return table
        modality = stripped_text(table.cells[headers["modality"]])
        is_truth &= set(modality[is_truth]).isdisjoint(modality[~is_truth]) and not is_truth.all()
    if not is_truth.any():
        return table
    truth = table.cells.loc[is_truth, [headers["case"], headers["score"]]]
    return replace(
        table, cells=table.cells[~is_truth], truth=truth.set_axis(["case", "truth"], axis=1)
    )


def as_imrmc(study: Study) -> str:
    """The study as iMRMC reads it. The format has no place for extra columns."""
    if study.cluster is not None:
        raise InputError(
            "An iMRMC file cannot hold clusters. Write a tidy table, or give `--cluster-column "
            "none` to write the cases as independent."
        )
    if study.replicate is not None:
        raise InputError(
            "An iMRMC file cannot hold replicates. Write a tidy table, or keep one replicate with "
            "--where and give `--replicate-column none`."
        )
    labels = (*study.readers, *study.cases, *study.modalities)
    unfit = [label for label in labels if re.search('[,"\n]', label)]
    unfit += [reader for reader in study.readers if reader.casefold() in _TRUTH_READERS]
    if unfit:
        raise InputError(
            f"iMRMC would misread the labels {quoted(unfit)}: it knows no quoting, and takes the "
            "readers 'truth' and '-1' for the truth. Rename them."
        )
    counts = study.counts()
    stated = {"NR": counts["readers"], "NM": len(study.modalities)}
    truth_rows = ""
    if study.truth is not None:
        stated = {"N0": counts["negatives"], "N1": counts["positives"], **stated}
        truth = ["truth", study.cases, "truth", study.truth.astype(int)]
        truth_rows = as_csv(pd.DataFrame(dict(zip(_COLUMNS, truth, strict=True))), header=False)
    preamble = "".join(f"{key}: {count}\n" for key, count in stated.items())
    readings = as_csv(study.to_frame()[_COLUMNS], header=False)
    return f"Written by bayes-mrmc\n{preamble}BEGIN DATA:\n{truth_rows}{readings}"


def _split_at_decimal_commas(grid: pd.DataFrame) -> bool:
    """Whole scores, then digits that make sense only as decimals: -0,3 or 1,05 or always ,5."""
    whole, digits = (pd.Series(stripped_text(grid.iloc[:, index])) for index in (3, 4))
    given = digits[digits != ""]
    if given.empty or not (whole.str.fullmatch(r"-?\d*").all() and given.str.isdigit().all()):
        return False
    return bool((whole == "-0").any() or given.str.match(r"0\d").any() or (given == "5").all())


def _wrong_counts(table: RawTable, preamble: str) -> list[str]:
    found = {
        "NR": len(set(stripped_text(table.cells["reader"]))),
        "NM": len(set(stripped_text(table.cells["modality"]))),
    }
    if table.truth is not None:
        truth = pd.to_numeric(table.truth.drop_duplicates("case")["truth"], errors="coerce")
        found |= {"N0": int((truth == 0).sum()), "N1": int((truth == 1).sum())}
    return [
        f"The file states {key}: {count}, but its rows give {found.get(key.upper(), 0)}."
        for key, count in _COUNT.findall(preamble)
        if int(count) != found.get(key.upper(), 0)
    ]
