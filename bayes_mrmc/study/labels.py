"""Users' words: how they are shown, compared and ordered, and which of them say yes or no."""

import re
import unicodedata
from collections.abc import Iterable
from numbers import Integral, Real

from bayes_mrmc.errors import listing

MISSING = frozenset({"", "na", "n/a", "#n/a", "nan", "null", "."})
"""How R, pandas, SAS, databases and spreadsheets write no value. As labels they are labels."""

_DIGITS = re.compile(r"[0-9]+")
# Zeros that pad a number or end a whole one, but not those of a decimal such as 1.01 or 1.10.
_ZEROS = re.compile(r"(?<!\d)(?<!\d[.,])0+(?=\d+[a-z]?(?![^\W_]))|(?<=\d)(?<![.,]\d)[.,]0+(?=/|$)")
_JOINERS = re.compile(r"[\u200b-\u200d\ufeff]|(?<=[^\W\d])[-_](?=\w)|(?<=\d)[-_](?=[^\W\d])")
_POSITIVE = (
    r"true|t|yes|y|positive|pos|\+|present|abnormal|diseased?|malignant|cancer|recall(ed)?"
    "|detected|suspicious|refer"
)
_NEGATIVE = f"false|f|no|n|negative|neg|-|absent|normal|healthy|benign|no[tn]?({_POSITIVE})"


def cell_text(cell: object) -> str:
    """A cell as the user sees it: the number 1.0 of a workbook or DataFrame is "1"."""
    if isinstance(cell, (str, Integral)) or not isinstance(cell, Real):
        return str(cell).strip()
    return str(cell + 0).removesuffix(".0")  # adding 0 turns -0 into 0


def quoted(texts: Iterable[str], most: int = 20) -> str:
    return listing([repr(text if len(text) <= 80 else f"{text[:77]}...") for text in texts], most)


def is_among(text: str, texts: Iterable[str]) -> bool:
    """Whether the text is one of these, in whatever letter case."""
    return text.casefold() in map(str.casefold, texts)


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
    if re.fullmatch(f"1|{_POSITIVE}", word):
        return True
    return False if re.fullmatch(f"0|{_NEGATIVE}", word) else None
