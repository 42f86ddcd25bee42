"""Which row of a grid is the header, and what a header says of the role of its column."""

import re
import unicodedata
from collections.abc import Collection, Iterable, Mapping, Sequence
from fnmatch import fnmatchcase
from functools import lru_cache

import numpy as np
import pandas as pd

from bayes_mrmc.errors import InputError
from bayes_mrmc.spelling import option
from bayes_mrmc.study.labels import MISSING, cell_text, is_among, quoted
from bayes_mrmc.study.options import ROLES, ReadOptions, listed
from bayes_mrmc.study.table import is_blank, place, row_texts, without_blank_rows

HEADER_SEARCH_ROWS = 100
REPEATED = re.compile(r" \(column \d+\)$")
"""The ending that tells columns of one name apart."""
DECISION = re.compile("decision|recall|call")
PATIENT = "patients?|pat|pt|mrn|subjects?|participant|person"
DESCRIPTIVE = re.compile(
    "decision|recall|subgroup|age|agegroup|sex|gender|race|ethnicity|site|density|notes?|comments?"
)
"""Columns that describe a case or a reading, and so cannot be a reader or modality in disguise."""
# Patterns for plain headers, from certain to likely. A likely match is used only where there is
# no better one, and is reported.
_HEADERS = {
    "score": (
        "(confidence)?(score|rating)s?",
        ".+(score|rating)|confidence|value|measurement|probability|prediction",
        "birads(category|assessment)?",
        DECISION.pattern,
    ),
    "truth": (
        "truth|groundtruth|goldstandard|referencestandard",
        "truth.+|.+truth|(disease|cancer|true)(status|state).*|status|disease|label|y?true"
        "|1positive0negative|0negative1positive",
    ),
    "reader": ("readers?|observer|rater", "radiologist|pathologist"),
    "modality": ("modality|modalities|treatment", "test|arm|readingmode|readingcondition"),
    "case": ("cases?", "roi|lesion|image|exam", "slide|wsi", PATIENT),
    "cluster": ("clusters?", PATIENT, "slide|wsi"),
    "replicate": ("replicate|replication|repeat|repetition",),
}
_ROW_NUMBERS = re.compile(r"|id|no|nr|n|number|index|row|(column|unnamed)\d+")
_NUMBER = re.compile(r"[-+]?[\d.,]*\d([eE][-+]?\d+)?%?")


def plain(header: str) -> str:
    """A header without letter case, punctuation, a bracketed remark or an ending like "ID"."""
    text = unicodedata.normalize("NFKC", header).casefold()
    text = re.sub(r"\([^()]*\)|\[[^\[\]]*\]|[\W_]", "", text)
    return re.sub(r"(?<=.)(id|no|nr|num|number|name|label|code)$", "", text)


@lru_cache(maxsize=4096)
def roles_of(header: str) -> list[str]:
    name = plain(header)
    return [role for role in ROLES if re.fullmatch("|".join(_HEADERS[role]), name)]


def could_hold_scores(header: str) -> bool:
    name, other_role = plain(header), set(roles_of(header)) - {"score", "reader"}
    return not (other_role or DESCRIPTIVE.fullmatch(name) or _ROW_NUMBERS.fullmatch(name))


def fits(header: str, pattern: str) -> bool:
    header, pattern = header.casefold(), pattern.casefold()
    wildcards = re.sub(r"\{\w*\}", "?*", pattern.replace("[", "[[]")) if "{" in pattern else pattern
    return header == pattern or fnmatchcase(header, wildcards)


def find_column(name: object, headers: Collection[str], asker: str, kind: str = "column") -> str:
    """The header that the user means, in whatever letter case. `asker` is the option as spelled."""
    text = str(name).strip()
    matches = [text] if text in headers else [each for each in headers if is_among(text, [each])]
    if len(matches) != 1:
        raise InputError(f"{asker}: there is no {kind} {text!r}, only {quoted(headers)}.")
    return matches[0]


def assign_roles(
    headers: Collection[str], named: Mapping[str, str | None], roles: Sequence[str] = ROLES
) -> tuple[dict[str, str], dict[str, str]]:
    """The header of each role that has one, and of each whose header was only likely."""
    found, guessed = dict[str, str](), dict[str, str]()
    for role in filter(named.get, roles):
        header = find_column(named[role], headers, option(f"{role}_column"))
        # Clustering by case is harmless, and means that cases are independent.
        if rivals := [other for other in found if found[other] == header and role != "cluster"]:
            raise InputError(f"Column {header!r} cannot be both the {rivals[0]} and the {role}.")
        found[role] = header
    for role in (role for role in roles if role not in named):
        free = [header for header in headers if header not in found.values()]
        for rank, pattern in enumerate(_HEADERS[role]):
            matches = [header for header in free if re.fullmatch(pattern, plain(header))]
            exact = [header for header in matches if header.casefold() == role]
            if len(exact) == 1 and role not in ("score", "truth"):
                matches = exact  # beside it, `modality_name` only describes
            if len(matches) > 1:
                wide = f", or read them all with {option('wide')} or {option('wide_modalities')}"
                raise InputError(
                    f"More than one column could be the {role}: {quoted(matches)}. Choose one "
                    f"with {option(f'{role}_column')}{wide if role == 'score' else ''}."
                )
            if matches:
                found[role] = matches[0]
                if rank > 0:
                    guessed[role] = matches[0]
                break
    return found, guessed


def guess_notes(guessed: Mapping[str, str]) -> list[str]:
    return [f"Column {header!r} was taken as the {role}." for role, header in guessed.items()]


def header_fit(row: Iterable[object], options: ReadOptions) -> tuple[int, int]:
    """How much a row looks like the header: the roles that it names, then its filled cells."""
    texts = list(filter(None, map(cell_text, row)))
    roles = {role for text in texts for role in roles_of(text)[:1]}
    for role, name in options.named.items():
        if any(is_among(each, texts) for each in listed(name, texts)):
            roles.add(role)
    patterns = listed(options.wide or options.wide_modalities, texts)
    if len(texts) > 1 and any(fits(text, pattern) for text in texts for pattern in patterns):
        roles.add("score")
    # A line like "Reader,Smith" above the table must not beat a header of unknown words.
    return (len(roles) + ("score" in roles) if len(roles) > 1 else 0), len(texts)


def find_header(grid: pd.DataFrame, options: ReadOptions) -> tuple[int, list[str]]:
    """The position of the header among the first rows of a grid, and its texts."""
    rows = [list(map(cell_text, row)) for row in grid.iloc[:HEADER_SEARCH_ROWS].to_numpy()]
    roles, filled = np.array([header_fit(row, options) for row in rows]).T
    # Failing roles, it is the first full row, or an earlier one that is one cell short and has a
    # known name or leaves the column of row numbers unnamed.
    known = np.array([any(map(roles_of, row)) or not row[0] for row in rows])
    full = (filled == filled.max()) | known & (filled >= max(filled.max() - 1, 2))
    start = int(np.argmax(roles if roles.any() else full))

    # Sorting a file can move its header down, and the readings above it must not pass for a title.
    scores = [index for index, header in enumerate(rows[start]) if "score" in roles_of(header)]
    for index, row in enumerate(rows[:start]):
        numbers = [bool(_NUMBER.fullmatch(cell)) for cell in row]
        scored = any(numbers[each] for each in scores or range(len(row)))
        if scored and filled[index] >= filled[start] and (filled[start] > 2 or sum(numbers) > 1):
            raise InputError(
                f"{place(grid, [index])} looks like a reading, but stands above the header (row "
                f"{grid.index[start][1]}). Move the header above it."
            )
    return start, rows[start]


def under_headers(body: pd.DataFrame, headers: Sequence[str]) -> pd.DataFrame:
    """The rows of a grid below its header, without empty rows and unnamed empty columns."""
    kept = {
        index: header or f"column {index + 1}"
        for index, header in enumerate(headers)
        if header or not is_blank(body[index]).all()
    }
    return without_blank_rows(with_distinct_headers(body, kept))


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
    headers = [REPEATED.sub("", header) for header in cells]
    given = [*options.named_headers, *listed(options.wide or options.wide_modalities, headers)]
    if any(roles_of(header) or is_among(header, given) for header in headers):
        return
    below = [set(row_texts(cells[name].iloc[:HEADER_SEARCH_ROWS])) for name in cells]
    kinds = set(map(_kind, headers, below))
    numbers = list(filter(_NUMBER.fullmatch, headers))
    # Readers may well be called 1, 2 and 3, unless those are also scores.
    numbered = counts_upwards(numbers) and (len(numbers) > 3 or set(numbers).difference(*below))
    if "value" in kinds and "name" not in kinds and not numbered:
        raise InputError(
            f"The header is missing: the first row, {quoted(headers, 5)}, looks like a reading. "
            f"Add a row of column names above it or, if it is one, list them with {option('wide')}."
        )


def counts_upwards(texts: Sequence[str]) -> bool:
    return any(all(text == str(n) for n, text in enumerate(texts, first)) for first in (0, 1))


def _kind(header: str, column: set[str]) -> str | None:
    """Whether a cell at the top is one more value of its column or a name; None if unclear."""
    if _NUMBER.fullmatch(header) or header in column:
        return "value"
    empty = header.casefold() in MISSING or re.fullmatch(r"(column|Unnamed:) \d+", header)
    numeric = all(_NUMBER.fullmatch(cell) or cell.casefold() in MISSING for cell in column)
    return "name" if numeric and not empty else None
