"""Truth codes as booleans, and truth that is kept in rows, on a sheet or in a file of its own."""

import re
from collections.abc import Sequence
from dataclasses import replace
from difflib import get_close_matches

import numpy as np
import pandas as pd

from bayes_mrmc.errors import InputError
from bayes_mrmc.output import PathLike
from bayes_mrmc.study.build import truth_by_case
from bayes_mrmc.study.columns import assign_roles, guess_notes, with_composite_case
from bayes_mrmc.study.labels import MISSING, call_meaning, code_labels, folded_label
from bayes_mrmc.study.load import load_file
from bayes_mrmc.study.options import AUTO, ReadOptions, listed
from bayes_mrmc.study.table import distinct_texts, first_rows, place, quoted, stripped_text

_MOST_CODES = 20
_UNKNOWN = re.compile(
    r"-\d+|9+|8{2,}|[?-]+|unk(nown)?|missing|pending|indeterminate|equivocal|uncertain|unclear|"
    r"inconclusive|unverified|nd|tbd|lost.*|not(done|known|available|assessed)|no(followup|data)"
)


def parse_truth(column: pd.Series, options: ReadOptions) -> tuple[pd.Series, list[str]]:
    """Whether each row's case is positive, and a note where the codes are not 0 and 1."""
    codes, texts = distinct_texts(column)
    names, merged = np.unique([_truth_code(text) for text in texts], return_inverse=True)
    codes, values = merged[codes], names.tolist()

    def rows_of(some: Sequence[str]) -> str:
        return place(column, np.flatnonzero(np.isin(names, some)[codes]))

    if empty := [value for value in values if value in MISSING]:
        raise InputError(
            f"{rows_of(empty)}: the truth is missing. Fill it in, or remove those rows."
        )
    wanted = [_truth_code(each) for each in listed(options.positive_truth, texts)]
    meanings = [call_meaning(folded_label(value)) for value in values]
    if len(values) > (_MOST_CODES if wanted else 2):
        one, other, third = names[np.argsort(-np.bincount(codes), kind="stable")[:3]].tolist()
        raise InputError(
            f"{rows_of([third])}: column {column.name!r} has a third truth code, {third!r}, beside "
            f"{one!r} and {other!r}. Correct it, or list the positive codes with --positive-truth; "
            "if the scores are measurements, give `--truth-column none`."
        )
    if not wanted:
        # A header such as "truth (1=normal)" overrules the convention.
        legend = re.findall(r"([01])\s*[=:]\s*([a-z-]+)", str(column.name).casefold())
        swapped = any(call_meaning(folded_label(word)) is (code == "0") for code, word in legend)
        if None in meanings or len(set(meanings)) < len(meanings) or swapped:
            raise InputError(
                f"{place(column, first_rows(codes, range(len(values))))}: column "
                f"{column.name!r} codes the truth as {quoted(values)}. Say which code is "
                "positive with --positive-truth."
            )
    else:
        only_negatives = meanings == [False] and all(map(call_meaning, wanted))
        if (absent := [each for each in wanted if each not in values]) and not only_negatives:
            raise InputError(
                f"--positive-truth is {absent[0]!r}, but the truth is coded {quoted(values)}."
            )
        others = [value for value in values if value not in wanted]
        unknown = map(_truth_code, listed(options.missing_code))
        unsafe = sorted(
            {each for each in others if _not_negative(each, wanted)} | {*unknown} & {*others}
        )
        if len(others) > 1 and unsafe:
            raise InputError(
                f"{rows_of(unsafe)}: the truth {quoted(unsafe)} would count as negative. If it is "
                "positive, add it to --positive-truth; if it is negative, recode it as such; if it "
                f"is unknown, keep the other cases with --where '{column.name}=CODE' for each code."
            )
        meanings = [value in wanted for value in values]
    pairs = list(zip(values, meanings, strict=True))
    said = [f"{value!r} as {'positive' if meaning else 'negative'}" for value, meaning in pairs]
    obvious = set(pairs) <= {("0", False), ("1", True), ("false", False), ("true", True)}
    is_positive = pd.Series(np.array(meanings, bool)[codes], column.index, name=column.name)
    return is_positive, [] if obvious else [f"Truth: read {', '.join(said)}."]


def _truth_code(text: str) -> str:
    return re.sub(r"^(-?\d+)[.,]0+$", r"\1", " ".join(text.casefold().split()))


def _not_negative(code: str, positives: Sequence[str]) -> bool:
    """A code for an unknown truth, or another word or spelling for a positive one."""
    word = folded_label(code)
    if word.isdigit() or _UNKNOWN.fullmatch(word):
        return bool(_UNKNOWN.fullmatch(word))
    if (meaning := call_meaning(word)) is not None:
        return meaning and any(map(call_meaning, positives))
    misspelled = get_close_matches(code, positives, cutoff=0.85)
    return any(re.findall(r"\d", each) == re.findall(r"\d", code) for each in misspelled)


def load_truth_file(path: PathLike, options: ReadOptions, notes: list[str]) -> pd.DataFrame:
    """The file's columns of cases and of truth, then its others that describe cases."""
    cells = load_file(path, replace(options, sheet=None, wide=(), wide_modalities=())).cells
    cells, named = with_composite_case(cells, options), options.named
    if (named.get("case") or AUTO).casefold() not in map(str.casefold, cells.columns):
        named.pop("case", None)  # the two files may head this column differently
    try:
        headers, guessed = assign_roles(list(cells.columns), named, ("truth", "case"))
    except InputError as error:
        raise InputError(f"{path}: {error}") from error
    for role in ("case", "truth"):
        if role not in headers:
            raise InputError(
                f"{path}: no {role} column was recognised among {quoted(cells.columns)}. "
                f"Name it with --{role}-column."
            )
    notes += guess_notes(guessed)
    leading = [headers["case"], headers["truth"]]
    by_case = cells.drop(columns=leading).groupby(stripped_text(cells[headers["case"]]))
    return cells[leading + [name for name, most in by_case.nunique().max().items() if most <= 1]]


def join_truth(
    case: pd.Series, truth: pd.DataFrame, options: ReadOptions
) -> tuple[pd.Series, pd.DataFrame, list[str]]:
    """For each reading, whether its case is positive and the truth table's other columns."""
    cases, codes = code_labels(case, "case")
    known, known_codes = code_labels(truth.iloc[:, 0], "case")
    match = pd.Index(known).get_indexer(pd.Index(cases))
    if (unknown := np.flatnonzero(match < 0)).size:
        raise InputError(
            f"{place(case, np.flatnonzero(match[codes] < 0))}: no truth is given for the cases "
            f"{quoted([cases[index] for index in unknown], 5)}. Labels are matched as text; "
            f"those with a truth are {quoted(known, 5)}."
        )
    used = np.isin(known_codes, match)  # an unread case needs no valid truth
    truth, known_codes = truth[used], known_codes[used]
    is_positive, notes = parse_truth(truth.iloc[:, 1], options)
    truth_by_case(is_positive, known, known_codes)
    if unread := len(known) - len(cases):
        notes.append(f"Cases with a truth but no reading were left out: {unread:,}.")
    row_of_case = np.zeros(len(known), int)
    row_of_case[known_codes] = np.arange(len(truth))
    rows = row_of_case[match][codes]
    return is_positive.iloc[rows], truth.iloc[rows, 2:], notes
