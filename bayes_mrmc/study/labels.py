"""Labels as text in natural order, and the words that say yes or no."""

import re
import unicodedata

import numpy as np
import pandas as pd
from jaxtyping import Int

from bayes_mrmc.errors import InputError
from bayes_mrmc.study.table import distinct_texts, first_rows, place

MISSING = frozenset({"", "na", "n/a", "#n/a", "nan", "null", "."})
"""How R, pandas, SAS, databases and spreadsheets write no value. As labels they are labels."""

_DIGITS = re.compile(r"[0-9]+")
_NUMBERS = re.compile(r"(?:(?:0|[1-9][0-9]{0,17})\n)++")
# Zeros that pad a number or end a whole one, but not those of a decimal such as 1.01 or 1.10.
_ZEROS = re.compile(r"(?<!\d)(?<!\d[.,])0+(?=\d+[a-z]?(?![^\W_]))|(?<=\d)(?<![.,]\d)[.,]0+(?=/|$)")
_JOINERS = re.compile(r"[\u200b-\u200d\ufeff]|(?<=[^\W\d])[-_](?=\w)|(?<=\d)[-_](?=[^\W\d])")
_NEGATION = re.compile("not|non|no")
_SUMMARIES = frozenset({"total", "total:", "grandtotal", "sum", "mean", "average"})
_POSITIVE_WORDS = frozenset(
    """true t yes y positive pos + present abnormal diseased disease malignant cancer recall
    recalled detected suspicious refer""".split()  # noqa: SIM905
)
_NEGATIVE_WORDS = frozenset(
    "false f no n negative neg - absent normal healthy benign".split()  # noqa: SIM905
)


def natural_key(label: str) -> str:
    """Orders runs of digits by value, so that r2 precedes r10. Different labels never tie."""
    return f"{_DIGITS.sub(_sortable_number, label.casefold())}\0{label}"


def _sortable_number(match: re.Match[str]) -> str:
    digits = match[0].lstrip("0")
    return f"0{chr(len(digits) % 0x10000 + 1)}{digits}"


def folded_label(label: str) -> str:
    """What is left of a label without the slips of typing."""
    if label.isdecimal() and label.isascii():
        return label.lstrip("0") or "0"
    folded = "".join(unicodedata.normalize("NFKC", label).casefold().split())
    return _JOINERS.sub("", _ZEROS.sub("", folded.rstrip(".") or folded))


def call_meaning(word: str) -> bool | None:
    """Whether a folded word says that disease is there, or is not; None if it says neither."""
    if word == "1" or word in _POSITIVE_WORDS:
        return True
    negation = _NEGATION.match(word)
    negated = negation is not None and word[negation.end() :] in _POSITIVE_WORDS
    return False if word == "0" or word in _NEGATIVE_WORDS or negated else None


def code_labels(column: pd.Series, role: str) -> tuple[tuple[str, ...], Int[np.ndarray, " row"]]:
    """The labels in natural order, and the index of each row's."""
    codes, texts = distinct_texts(column)
    # Plain whole numbers have no slips to look for, and there may be millions of them.
    if _NUMBERS.fullmatch(lines := "\n".join([*texts, ""])) and lines.count("\n") == len(texts):
        numbers, order = np.unique_inverse(np.array(texts, dtype=np.int64))
        return tuple(map(str, numbers.tolist())), order[codes]
    texts = [unicodedata.normalize("NFC", text).strip() for text in texts]
    folded = [folded_label(text) for text in texts]
    if "" in folded:
        empty = np.flatnonzero(np.array([not key for key in folded])[codes])
        raise InputError(f"{place(column, empty)}: the {role} is empty.")
    if role == "case" and not _SUMMARIES.isdisjoint(folded):
        summaries = np.flatnonzero(np.array([key in _SUMMARIES for key in folded])[codes])
        raise InputError(f"{place(column, summaries)}: a total or mean is not a case. Remove it.")
    if len(set(folded)) < len(folded):
        first: dict[str, int] = {}
        for code, key in enumerate(folded):
            if texts[other := first.setdefault(key, code)] != texts[code]:
                raise InputError(
                    f"{place(column, first_rows(codes, [other, code]))}: the {role} labels "
                    f"{texts[other]!r} and {texts[code]!r} differ only in letter case, spacing, "
                    "punctuation or zeros. Spell them alike if they are one, or else rename one."
                )
    merged, labels = pd.factorize(np.array(texts, dtype=object))
    keys = [natural_key(label) for label in labels]
    order = np.array(sorted(range(len(keys)), key=keys.__getitem__), dtype=int)
    return tuple(labels[order]), np.argsort(order)[merged][codes]
