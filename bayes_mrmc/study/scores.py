"""Scores as numbers. The decimal mark is settled for the whole column, or not guessed at all."""

import re
from contextlib import suppress

import numpy as np
import pandas as pd
from jaxtyping import Float, Int

from bayes_mrmc.errors import InputError
from bayes_mrmc.study.categories import BI_RADS, category_scores
from bayes_mrmc.study.columns import plain
from bayes_mrmc.study.labels import MISSING, folded_label
from bayes_mrmc.study.options import ReadOptions, listed
from bayes_mrmc.study.table import (
    cell_text,
    distinct_texts,
    first_rows,
    place,
    quoted,
    stripped_text,
)

_MARKS = {"point": ".", "comma": ","}
_NUMBER = {
    mark: re.compile(
        rf"[+-]?(([1-9]\d{{0,2}}([{group}\s]\d{{3}})+|\d+)([{mark}]\d*)?|[{mark}]\d+)(e[+-]?\d+)?"
    )
    for mark, group in (".,", ",.")
}
_NUMERAL = re.compile(r"[-+\N{MINUS SIGN}]?[\d.,\s]*\d\.?([eE][-+]?\d+)?\s*%?")
_GLANCE = 100
_COULD_BE_THOUSANDS = re.compile(r"[+-]?[1-9]\d{0,2}[.,]\d{3}")


def read_scores(
    column: pd.Series, options: ReadOptions, semicolons: bool, notes: list[str]
) -> Float[np.ndarray, " row"]:
    """Each row's score, from numbers or categories; NaN where there is none or a code for none."""
    codes = [code for code in listed(options.missing_code) if code.casefold() != "none"]
    order = listed(options.score_order)
    if not order and getattr(column.dtype, "ordered", False):
        declared = [cell_text(each).strip() for each in column.cat.categories]
        order = [] if all(map(_is_number, declared)) else declared
    if codes:
        column = _without_codes(column, codes, notes)
    bi_rads = plain(str(column.name)).startswith("birads")
    top = {text for text in stripped_text(column.iloc[:_GLANCE]) if text.casefold() not in MISSING}
    if not order and not bi_rads and all(map(_is_number, top)):
        with suppress(InputError):  # there may be words further down
            return parse_scores(column, options.decimal, semicolons)

    index, written = distinct_texts(column)
    written = [text.strip() for text in written]
    # `NA` may be a category, if the order says so.
    texts = {text for text in written if text in order or text.casefold() not in MISSING}
    incomplete = [text for text in texts if re.fullmatch(r"(bi-?rads)?0", folded_label(text))]
    all_bi_rads = all(BI_RADS.fullmatch(folded_label(text)) for text in texts)
    numbers = all(map(_is_number, texts))
    if not order and incomplete and all_bi_rads and len(texts) > 2 and (bi_rads or not numbers):
        raise InputError(
            "BI-RADS 0 means incomplete, not least suspicious. Give its place with --score-order, "
            f"or leave those readings out with --missing-code {incomplete[0]!r}."
        )
    scale = category_scores(texts, order) if order or not numbers else None
    if not scale:
        return parse_scores(column, options.decimal, semicolons)
    steps = [f"{text!r} as {scale[text]:g}" for text in sorted(scale, key=lambda t: (scale[t], t))]
    notes.append(f"Scores: read {', '.join(steps)}.")
    return np.array([scale.get(text, np.nan) for text in written])[index]


def labels_or_codes(labels: pd.Series, codes: pd.Series, options: ReadOptions) -> pd.Series:
    """Of a Stata or SPSS column with value labels, the form that holds the scores."""
    if not isinstance(labels.dtype, pd.CategoricalDtype) or listed(options.score_order):
        return labels
    by_code = pd.Series(stripped_text(labels), codes.to_numpy())[codes.notna().to_numpy()]
    texts = by_code.sort_index().unique().tolist()
    # Codes in the alphabetical order of their labels were made from text, and mean nothing.
    encoded = texts == sorted(texts) and not any(map(_is_number, texts))
    speaking = all(map(_is_number, texts)) or category_scores(texts, ())
    return labels if encoded or speaking else codes


def _without_codes(column: pd.Series, codes: list[str], notes: list[str]) -> pd.Series:
    index, texts = distinct_texts(column.astype(str) if column.dtype == np.float32 else column)
    keys = np.array([_code_key(text) for text in texts], dtype=object)
    for code in codes:
        count = np.count_nonzero((keys == _code_key(code))[index])
        notes.append(f"Scores of {code} were taken as missing: {count:,}.")
    return column.mask(np.isin(keys, [_code_key(code) for code in codes])[index])


def _code_key(text: str) -> str:
    """The same for 999, 999.0 and 999,00, and for 99.9 and 99,90."""
    key = text.strip().casefold().replace("\N{MINUS SIGN}", "-").replace(",", ".").rstrip("%")
    return key.rstrip("0").rstrip(".") if re.fullmatch(r"-?\d+\.\d*", key) else key


def _is_number(text: str) -> bool:
    return bool(_NUMERAL.fullmatch(text))


def parse_scores(
    column: pd.Series, decimal: str | None, semicolons: bool
) -> Float[np.ndarray, " row"]:
    """Each row's number; NaN where there is none."""
    if pd.api.types.is_any_real_numeric_dtype(column) or pd.api.types.is_bool_dtype(column):
        scores = column.to_numpy(float, na_value=np.nan)
    else:
        scores = _from_text(column, decimal, semicolons)
    if (infinite := np.flatnonzero(np.isinf(scores))).size:
        raise InputError(f"{place(column, infinite)}: the score is infinite.")
    return scores + 0.0  # -0 is 0


def _from_text(
    column: pd.Series, decimal: str | None, semicolons: bool
) -> Float[np.ndarray, " row"]:
    cells = column.to_numpy(object)
    if decimal != "comma" and not semicolons:
        with suppress(TypeError, ValueError):  # plain numbers, the usual case, are read at once
            if "_" not in "".join(cells):  # Python would take 1_0 for 10
                return np.where(cells == "", "nan", cells).astype(float)
    scores = np.full(len(cells), np.nan)
    # A workbook's numbers are not spelled in any way, so only its text has a decimal mark.
    numeric = np.fromiter((isinstance(cell, float) for cell in cells), bool)
    scores[numeric] = cells[numeric]
    column = column[~numeric]
    codes, written = distinct_texts(column)
    texts = [text.strip().lower().replace("\N{MINUS SIGN}", "-") for text in written]
    texts = ["" if text in MISSING else text for text in texts]
    if np.isnan(scores).all() and all(text.endswith("%") for text in texts if text):
        texts = [text[:-1].rstrip() or text for text in texts]

    mark = _MARKS[decimal] if decimal else _decimal_mark(column, codes, texts, semicolons)
    number = _NUMBER[mark].fullmatch
    if bad := [code for code, text in enumerate(texts) if text and not number(text)]:
        found = sorted({each.strip() for each, text in zip(written, texts, strict=True) if text})
        categories = (
            f" If {quoted(found)} are categories, list them from the least to the most suspicious "
            "with --score-order."
        )
        raise InputError(
            f"{place(column, np.flatnonzero(codes == bad[0]))}: the score "
            f"{quoted([written[bad[0]]])} is not a number"
            + (f" with a decimal {decimal}" if decimal else "")
            + ". Correct it or, if it marks a reading that was not made, give it as --missing-code."
            + (categories if len(found) <= 20 else "")
        )
    group = "," if mark == "." else "."
    values = [
        float("".join(text.split()).replace(group, "").replace(mark, ".") or "nan")
        for text in texts
    ]
    scores[~numeric] = np.array(values, float)[codes]
    return scores


def _decimal_mark(
    column: pd.Series, codes: Int[np.ndarray, " row"], texts: list[str], semicolons: bool
) -> str:
    def row_and_text(code: int) -> str:
        return f"{place(column, first_rows(codes, [code]))}: the score {quoted([texts[code]])}"

    commas = [code for code, text in enumerate(texts) if "," in text]
    if not commas and not semicolons:
        return "."
    points = [code for code, text in enumerate(texts) if "." in text]
    if commas and points:
        both = (texts[code] for code in commas if "." in texts[code])
        if (text := next(both, None)) is not None:  # as in 1,234.5
            return "." if text.rindex(".") > text.rindex(",") else ","
        raise InputError(
            f"{row_and_text(commas[0])} has a comma, but {row_and_text(points[0])} has a point. "
            "Write them alike, or say which is the decimal mark with --decimal point|comma."
        )
    marked = commas or points
    if marked and all(_COULD_BE_THOUSANDS.fullmatch(texts[code]) for code in marked):
        three_decimals_throughout = len(marked) == sum(map(bool, texts))
        if not (commas and semicolons and three_decimals_throughout):
            raise InputError(
                f"{row_and_text(marked[0])} is ambiguous: its {'comma' if commas else 'point'} "
                "may mark decimals or thousands. Say which is the decimal mark with "
                "--decimal point|comma."
            )
    return "," if commas else "."
