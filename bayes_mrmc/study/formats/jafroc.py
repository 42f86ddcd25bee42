"""JAFROC workbooks of the ROC paradigm: a truth sheet and a sheet of ratings for each class."""

import re
from collections.abc import Sequence

import numpy as np
import pandas as pd

from bayes_mrmc.errors import InputError
from bayes_mrmc.study.columns import plain
from bayes_mrmc.study.header import under_header
from bayes_mrmc.study.options import ReadOptions
from bayes_mrmc.study.scores import parse_scores
from bayes_mrmc.study.table import RawTable, place, quoted, stripped_text

_SHEETS = (("TRUTH",), ("FP", "NL"), ("TP", "LL"))
_LABELS = ["reader", "modality", "case"]
_OUT_OF_SCOPE = "Only ROC workbooks can be read, and not free-response (FROC) or LROC ones."


def jafroc_sheets(sheets: Sequence[str]) -> list[str]:
    """The truth, negative and positive sheets; empty for another kind of workbook."""
    found = [[sheet for sheet in sheets if sheet.strip().upper() in names] for names in _SHEETS]
    return [each[0] for each in found] if all(len(each) == 1 for each in found) else []


def read_jafroc(grids: Sequence[pd.DataFrame], name: str) -> RawTable:
    if not all(grid.size for grid in grids):
        raise InputError(f"{name} has the sheets of a JAFROC workbook, but one of them is empty.")
    truth, negatives, positives = (under_header(grid, ReadOptions(), False) for grid in grids)
    paradigms = (truth[header] for header in truth.columns if plain(header) == "paradigm")
    stated = {text.upper() for column in paradigms for text in stripped_text(column)}
    if paradigm := sorted(stated & {"FROC", "LROC", "ROI"}):
        raise InputError(f"{name} states the {paradigm[0]} paradigm. {_OUT_OF_SCOPE}")
    truth = _pick(truth, ["case", "lesion"], name)
    lesions = parse_scores(truth["lesion"], None, semicolons=False)
    if (unknown := np.flatnonzero(~(lesions >= 0))).size:
        raise InputError(f"{place(truth, unknown)}: LesionID must be 0 or a lesion's number.")
    if (several := np.flatnonzero(lesions > 1)).size:
        raise InputError(f"{place(truth, several)}: a case has several lesions. {_OUT_OF_SCOPE}")

    sheets = [_pick(sheet, [*_LABELS, "score"], name) for sheet in (negatives, positives)]
    cases = pd.Index(stripped_text(truth["case"]))
    for sheet, other_class in zip(sheets, (lesions > 0, lesions == 0), strict=True):
        misplaced = pd.Index(stripped_text(sheet["case"])).isin(cases[other_class])
        if misplaced.any():
            raise InputError(
                f"{place(sheet, np.flatnonzero(misplaced))}: a rating of a case that the truth "
                f"sheet puts in the other class, as in FROC data. {_OUT_OF_SCOPE}"
            )
    if "ROC" not in stated:
        _require_every_negative_rated(sheets, set(cases[lesions == 0]), name)
    truth = truth[["case"]].assign(truth=(lesions > 0).astype(int))
    return RawTable(pd.concat(sheets), truth=truth)


def _require_every_negative_rated(
    sheets: Sequence[pd.DataFrame], negatives: set[str], name: str
) -> None:
    """RJafroc's rule for a workbook that does not name its paradigm."""
    marks, lesion_marks = (
        list(zip(*(stripped_text(sheet[role]) for role in _LABELS), strict=True))
        for sheet in sheets
    )
    expected = len({mark[:2] for mark in marks + lesion_marks}) * len(negatives)
    if len(set(marks)) < max(expected, len(marks)):
        raise InputError(
            f"{name} is a free-response (FROC) workbook, for its negatives are not each rated once "
            f"by every reader in every modality: {len(marks):,} ratings, where ROC data have "
            f"{expected:,}. {_OUT_OF_SCOPE} If the absent ratings are readings that were never "
            "made, and not cases left unmarked, write ROC in a Paradigm column of the truth sheet."
        )


def _pick(sheet: pd.DataFrame, roles: Sequence[str], name: str) -> pd.DataFrame:
    headers = []
    for role in roles:
        pattern = {"score": ".*(rating|score)s?", "modality": "modality|treatment"}.get(role, role)
        matches = [header for header in sheet.columns if re.fullmatch(pattern, plain(header))]
        if len(matches) != 1:
            raise InputError(
                f"{name}: a JAFROC sheet needs one {role} column, and has {quoted(sheet.columns)}."
            )
        headers += matches
    return sheet[headers].set_axis(roles, axis=1)
