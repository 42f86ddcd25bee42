"""Truth codes as booleans, and truth that is kept apart from the readings."""

import re
from collections.abc import Sequence
from difflib import get_close_matches

import numpy as np
import pandas as pd
from jaxtyping import Int

from bayes_mrmc.errors import InputError
from bayes_mrmc.spelling import option
from bayes_mrmc.study.labels import MISSING, call_meaning, folded_label, quoted
from bayes_mrmc.study.options import ReadOptions, listed
from bayes_mrmc.study.table import Labelled, code_labels, distinct_texts, first_rows, place

CLASSES = ("negative", "positive")
_MOST_CODES = 20
_UNKNOWN = re.compile(
    r"-\d+|9+|8{2,}|[?-]+|unk(nown)?|missing|pending|indeterminate|equivocal|uncertain|unclear|"
    r"inconclusive|unverified|nd|tbd|lost.*|not(done|known|available|assessed)|no(followup|data)"
)


def parse_truth(column: pd.Series, options: ReadOptions, notes: list[str]) -> pd.Series:
    """Whether each row's case is positive. Codes other than 0 and 1 are noted."""
    texts, codes = distinct_texts(column)
    names, merged = np.unique([_truth_code(text) for text in texts], return_inverse=True)
    codes, values, positive = merged[codes], names.tolist(), option("positive_truth")

    def rows_of(some: Sequence[str]) -> str:
        return place(column, np.isin(names, some)[codes])

    if empty := [value for value in values if value in MISSING]:
        raise InputError(f"{rows_of(empty)}: the truth is missing. Fill it in, or remove the rows.")
    wanted = [_truth_code(each) for each in listed(options.positive_truth, texts)]
    if len(values) > (_MOST_CODES if wanted else 2):
        one, other, third = names[np.argsort(-np.bincount(codes), kind="stable")[:3]].tolist()
        raise InputError(
            f"{rows_of([third])}: column {column.name!r} has a third truth code, {third!r}, beside "
            f"{one!r} and {other!r}. Correct it, or list the positive codes with {positive}; if "
            f"the scores are measurements, give {option('truth_column', 'none')}."
        )
    meanings = [call_meaning(folded_label(value)) for value in values]
    if wanted:
        only_negatives = meanings == [False] and all(map(call_meaning, wanted))
        if (absent := [each for each in wanted if each not in values]) and not only_negatives:
            raise InputError(
                f"{positive} is {absent[0]!r}, but the truth is coded {quoted(values)}."
            )
        others = [value for value in values if value not in wanted]
        unknown = [_truth_code(each) for each in listed(options.missing_code)]
        unsafe = [each for each in others if each in unknown or _not_negative(each, wanted)]
        if len(others) > 1 and unsafe:
            raise InputError(
                f"{rows_of(unsafe)}: the truth {quoted(unsafe)} would count as negative. If it is "
                f"positive, add it to {positive}; if it is negative, recode it as such; if it is "
                f"unknown, keep each other code with {option('where', {column.name: 'CODE'})}."
            )
        meanings = [value in wanted for value in values]
    elif None in meanings or len(set(meanings)) < len(meanings) or _swaps_codes(str(column.name)):
        raise InputError(
            f"{place(column, first_rows(codes))}: column {column.name!r} codes the truth as "
            f"{quoted(values)}. Say which code is positive with {positive}."
        )
    pairs = list(zip(values, map(bool, meanings), strict=True))
    if not set(pairs) <= {("0", False), ("1", True), ("false", False), ("true", True)}:
        said = [f"{value!r} as {CLASSES[meaning]}" for value, meaning in pairs]
        notes.append(f"Truth: read {', '.join(said)}.")
    return pd.Series(np.array(meanings, bool)[codes], column.index, name=column.name)


def _truth_code(text: str) -> str:
    return re.sub(r"^(-?\d+)[.,]0+$", r"\1", " ".join(text.casefold().split()))


def _swaps_codes(header: str) -> bool:
    """A header such as "truth (1=normal)" overrules the convention."""
    legend = re.findall(r"([01])\s*[=:]\s*([a-z-]+)", header.casefold())
    return any(call_meaning(folded_label(word)) is (code == "0") for code, word in legend)


def _not_negative(code: str, positives: Sequence[str]) -> bool:
    """A code for an unknown truth, or another word or spelling for a positive one."""
    word = folded_label(code)
    if word.isdigit() or _UNKNOWN.fullmatch(word):
        return bool(_UNKNOWN.fullmatch(word))
    if (meaning := call_meaning(word)) is not None:
        return meaning and any(map(call_meaning, positives))
    misspelled = get_close_matches(code, positives, cutoff=0.85)
    return any(re.findall(r"\d", each) == re.findall(r"\d", code) for each in misspelled)


def join_truth(
    case: pd.Series, truth: pd.DataFrame, options: ReadOptions, notes: list[str]
) -> tuple[pd.Series, pd.DataFrame]:
    """For each reading, whether its case is positive and the truth table's other columns."""
    cases, codes = code_labels(case, "case")
    known, known_codes = code_labels(truth.iloc[:, 0], "case")
    match = pd.Index(known).get_indexer(cases)
    if (match < 0).any():
        raise InputError(
            f"{place(case, match[codes] < 0)}: no truth is given for the cases "
            f"{quoted(np.array(cases, object)[match < 0], 5)}. Labels are matched as text; those "
            f"with a truth are {quoted(known, 5)}."
        )
    used = np.isin(known_codes, match)  # an unread case needs no valid truth
    truth, known_codes = truth[used], known_codes[used]
    is_positive = parse_truth(truth.iloc[:, 1], options, notes)
    classes = CLASSES, is_positive.to_numpy(int)
    one_per_case(is_positive, classes, (known, known_codes), "has two truths")
    if unread := len(known) - len(cases):
        notes.append(f"Cases with a truth but no reading were left out: {unread:,}.")
    row_of_case = np.zeros(len(known), int)
    row_of_case[known_codes] = np.arange(len(truth))
    rows = row_of_case[match][codes]
    return is_positive.iloc[rows], truth.iloc[rows, 2:]


def one_per_case(
    column: pd.Series, values: Labelled, cases: Labelled, fault: str
) -> Int[np.ndarray, " case"]:
    """The one value of a column that each case has on all its rows."""
    (labels, value), (names, case) = values, cases
    by_case = np.zeros(len(names), int)
    by_case[case] = value
    if (differing := np.flatnonzero(by_case[case] != value)).size:
        rows = np.flatnonzero(case == case[differing[0]])
        _, first, counts = np.unique(value[rows], return_index=True, return_counts=True)
        pair = np.sort(rows[first[np.argsort(counts, kind="stable")[[0, -1]]]])  # the odd one out
        raise InputError(
            f"{place(column, pair)}: case {names[case[pair[0]]]!r} {fault}: "
            f"{quoted(labels[each] for each in value[pair])}. Correct it or, for two cases, "
            f"name each column that differs, as in {option('case_column', 'patient,lesion')}."
        )
    return by_case
