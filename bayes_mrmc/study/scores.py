"""Scores as numbers, from numerals, calls, BI-RADS categories or categories in a given order.

The decimal mark is settled for the whole column, or not guessed at all.
"""

import re
from collections.abc import Collection, Sequence
from contextlib import suppress

import numpy as np
import pandas as pd
from jaxtyping import Float, Int

from bayes_mrmc.errors import InputError
from bayes_mrmc.spelling import option
from bayes_mrmc.study.columns import plain
from bayes_mrmc.study.labels import MISSING, call_meaning, cell_text, folded_label, quoted
from bayes_mrmc.study.options import ReadOptions, listed
from bayes_mrmc.study.table import distinct_texts, first_rows, place, refuse_rows, row_texts

_NUMERAL = re.compile(r"[-+\N{MINUS SIGN}]?[\d.,\s]*\d\.?([eE][-+]?\d+)?\s*%?")
_COULD_BE_THOUSANDS = re.compile(r"[+-]?[1-9]\d{0,2}[.,]\d{3}")
_BI_RADS = re.compile(r"(?:bi-?rads|category|cat)?[:_]?([0-6]|4[abc])")
_PLAIN_CALLS = frozenset({"1", "yes", "y", "true", "0", "no", "n", "false"})


def read_scores(
    column: pd.Series, options: ReadOptions, semicolons: bool, notes: list[str]
) -> Float[np.ndarray, " row"]:
    """Each row's score, from numbers or categories; NaN where there is none or a code for none."""
    order = listed(options.score_order)
    if not order and getattr(column.dtype, "ordered", False):
        declared = [cell_text(each) for each in column.cat.categories]
        order = [] if all(map(_NUMERAL.fullmatch, declared)) else declared
    if missing := [code for code in listed(options.missing_code) if code.casefold() != "none"]:
        column = _without_codes(column, missing, notes)
    bi_rads = plain(str(column.name)).startswith("birads")
    if not order and not bi_rads:
        with suppress(InputError):  # they may be words
            return parse_scores(column, options.decimal, semicolons)

    written, codes = distinct_texts(column)
    # `NA` may be a category, if the order says so.
    keys = {t: folded_label(t) for t in written if t in order or t.casefold() not in MISSING}
    incomplete = [text for text, key in keys.items() if re.fullmatch(r"(bi-?rads)?0", key)]
    all_bi_rads = len(keys) > 2 and all(map(_BI_RADS.fullmatch, keys.values()))
    words = not all(map(_NUMERAL.fullmatch, keys))
    if not order and incomplete and all_bi_rads and (bi_rads or words):
        raise InputError(
            "BI-RADS 0 means incomplete, not least suspicious. Give its place with "
            f"{option('score_order')}, or drop it with {option('missing_code', incomplete[0])}."
        )
    if not (scale := _ordered(order) if order else words and _known_scale(keys.values())):
        return parse_scores(column, options.decimal, semicolons)
    if unknown := [text for text, key in keys.items() if key not in scale]:
        raise InputError(
            f"The order of scores lacks {quoted(unknown)}. Add it to {option('score_order')} or, "
            f"if it marks a reading that was not made, give it as {option('missing_code')}."
        )
    steps = sorted((scale[key], text) for text, key in keys.items())
    notes.append(f"Scores: read {', '.join(f'{text!r} as {step:g}' for step, text in steps)}.")
    return np.array([scale[keys[text]] if text in keys else np.nan for text in written])[codes]


def read_calls(column: pd.Series) -> Float[np.ndarray, " row"]:
    """1 for a positive call, 0 for a negative one, and NaN for anything else."""
    texts, codes = distinct_texts(column)
    return np.array(_meanings([folded_label(text) for text in texts]), float)[codes]


def labels_or_codes(labels: pd.Series, codes: pd.Series) -> pd.Series:
    """Of a Stata or SPSS column with value labels, the form that holds the scores."""
    if not isinstance(labels.dtype, pd.CategoricalDtype):
        return labels
    by_code = pd.Series(row_texts(labels), codes.to_numpy())[codes.notna().to_numpy()]
    texts = by_code.sort_index().unique().tolist()
    # Codes in the alphabetical order of their labels were made from text, and mean nothing.
    encoded = texts == sorted(texts) and not any(map(_NUMERAL.fullmatch, texts))
    meaningful = all(map(_NUMERAL.fullmatch, texts)) or _known_scale([*map(folded_label, texts)])
    return labels if encoded or meaningful else codes


def _meanings(keys: Collection[str]) -> list[bool | None]:
    """A lone dash is more often a blank than a no."""
    return [None if key == "-" and "+" not in keys else call_meaning(key) for key in keys]


def _known_scale(keys: Collection[str]) -> dict[str, float] | None:
    """The number of each folded category, where all are calls or all are BI-RADS."""
    keys = set(keys)
    meanings = _meanings(keys)
    # Normal, benign and malignant are three steps, though two of them mean no.
    if None in meanings or (len(set(meanings)) < len(keys) and not keys <= _PLAIN_CALLS):
        return _bi_rads(keys)
    return {key: float(bool(meaning)) for key, meaning in zip(keys, meanings, strict=True)}


def _bi_rads(keys: Collection[str]) -> dict[str, float] | None:
    found = {key: match[1] for key in keys if (match := _BI_RADS.fullmatch(key))}
    steps = set(found.values())
    # Category 0 means incomplete, and a bare 4 has no place among 4a, 4b and 4c.
    if len(found) < len(keys) or "0" in steps or ("4" in steps and steps & {"4a", "4b", "4c"}):
        return None
    return {key: int(step[0]) + " abc".index(step[1:] or " ") / 10 for key, step in found.items()}


def _ordered(order: Sequence[str]) -> dict[str, float]:
    keys = [folded_label(each) for each in order]
    if len(set(keys)) < max(len(keys), 2):
        raise InputError(f"An order of scores needs two or more, each once; got {quoted(order)}.")
    # BI-RADS keeps its own numbers, so that a threshold of 5 means category 5.
    if (own := _bi_rads(keys)) and list(own.values()) == sorted(own.values()) and len(keys) > 2:
        return own
    return {key: float(rank) for rank, key in enumerate(keys, start=int(len(keys) > 2))}


def _without_codes(column: pd.Series, missing: list[str], notes: list[str]) -> pd.Series:
    texts, codes = distinct_texts(column.astype(str) if column.dtype == np.float32 else column)
    keys = np.array([_code_key(text) for text in texts], object)
    coded = [(keys == _code_key(code))[codes] for code in missing]
    for code, rows in zip(missing, coded, strict=True):
        notes.append(f"Scores of {code} were taken as missing: {rows.sum():,}.")
    return column.mask(np.any(coded, axis=0))


def _code_key(text: str) -> str:
    """A key that is the same for 999, 999.0 and 999,00, and for 99.9 and 99,90."""
    key = text.casefold().replace("\N{MINUS SIGN}", "-").replace(",", ".").rstrip("%")
    return key.rstrip("0").rstrip(".") if re.fullmatch(r"-?\d+\.\d*", key) else key


def parse_scores(
    column: pd.Series, decimal: str | None = None, semicolons: bool = False, noun: str = "score"
) -> Float[np.ndarray, " row"]:
    """Each row's number; NaN where there is none."""
    if pd.api.types.is_any_real_numeric_dtype(column):
        scores = column.to_numpy(float, na_value=np.nan)
    else:
        scores = _from_text(column, decimal, semicolons, noun)
    refuse_rows(column, np.isinf(scores), f"the {noun} is infinite.")
    return scores + 0.0  # -0 is 0


def _from_text(
    column: pd.Series, decimal: str | None, semicolons: bool, noun: str
) -> Float[np.ndarray, " row"]:
    cells = column.to_numpy(object)
    if decimal != "comma" and not semicolons:
        with suppress(TypeError, ValueError):  # plain numbers, the usual case, are read at once
            if "_" not in "".join(cells):  # Python would take 1_0 for 10
                missing = column.isin([*MISSING, *map(str.upper, MISSING)])
                return np.where(missing, "nan", cells).astype(float)
    # A workbook's numbers are not spelled in any way, so only its text has a decimal mark.
    numeric = np.fromiter((isinstance(cell, float) for cell in cells), bool)
    scores, column = np.where(numeric, cells, np.nan).astype(float), column[~numeric]
    written, codes = distinct_texts(column)
    texts = [text.lower().replace("\N{MINUS SIGN}", "-") for text in written]
    texts = ["" if text in MISSING else text for text in texts]
    if np.isnan(scores).all() and all(text.endswith("%") for text in texts if text):
        texts = [text[:-1].rstrip() or text for text in texts]

    comma = decimal == "comma" if decimal else _has_decimal_comma(column, codes, texts, semicolons)
    mark, group = ",." if comma else ".,"
    whole = rf"[1-9]\d{{0,2}}([{group}\s]\d{{3}})+|\d+"
    number = re.compile(rf"([+-]?(({whole})([{mark}]\d*)?|[{mark}]\d+)(e[+-]?\d+)?)?")
    if bad := [code for code, text in enumerate(texts) if not number.fullmatch(text)]:
        found = sorted(each for each, text in zip(written, texts, strict=True) if text)
        order = f"list them from the least to the most suspicious with {option('score_order')}"
        fix = f" or, if it marks a reading that was not made, give it as {option('missing_code')}."
        fix += f" If {quoted(found)} are categories, {order}." if len(found) <= 20 else ""
        raise InputError(
            f"{place(column, codes == bad[0])}: the {noun} {quoted([written[bad[0]]])} is not a "
            f"number{f' with a decimal {decimal}' if decimal else ''}. Correct it"
            + (fix if noun == "score" else ".")
        )
    bare = ["".join(text.split()).replace(group, "").replace(mark, ".") for text in texts]
    scores[~numeric] = np.array([float(text or "nan") for text in bare])[codes]
    return scores


def _has_decimal_comma(
    column: pd.Series, codes: Int[np.ndarray, " row"], texts: list[str], semicolons: bool
) -> bool:
    def shown(code: int) -> str:
        return f"{place(column, first_rows(codes)[[code]])}: the score {quoted([texts[code]])}"

    commas, points = ([code for code, text in enumerate(texts) if mark in text] for mark in ",.")
    if not commas and not semicolons:
        return False
    if both := [texts[code] for code in commas if "." in texts[code]]:  # as in 1,234.5
        return both[0].rindex(",") > both[0].rindex(".")
    fix = f"which is the decimal mark: {option('decimal', 'point')} or {option('decimal', 'comma')}"
    if commas and points:
        raise InputError(
            f"{shown(commas[0])} has a comma, but {shown(points[0])} has a point. Write them "
            f"alike, or say {fix}."
        )
    marked = commas or points
    three_decimals = commas and semicolons and len(commas) == sum(map(bool, texts))
    if (
        marked
        and not three_decimals
        and all(_COULD_BE_THOUSANDS.fullmatch(texts[c]) for c in marked)
    ):
        raise InputError(
            f"{shown(marked[0])} is ambiguous: its {'comma' if commas else 'point'} may mark "
            f"decimals or thousands. Say {fix}."
        )
    return bool(commas)
