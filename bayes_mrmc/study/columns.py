"""What a header says of the role that its column plays."""

import re
import unicodedata
from collections.abc import Collection, Mapping, Sequence
from fnmatch import fnmatchcase
from functools import lru_cache

import numpy as np
import pandas as pd

from bayes_mrmc.errors import InputError
from bayes_mrmc.study.limits import LIMITS
from bayes_mrmc.study.options import ROLES, ReadOptions, listed
from bayes_mrmc.study.table import quoted, stripped_text

REPEATED = re.compile(r" \(column \d+\)$")
"""The ending that tells columns of one name apart."""
DECISION = re.compile("decision|recall|call")
PATIENT = "patients?|pat|pt|mrn|subjects?|participant|person"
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
# Columns that describe a case or a reading, and so cannot be a reader or modality in disguise.
_DESCRIPTIVE = re.compile(
    "decision|recall|subgroup|age|agegroup|sex|gender|race|ethnicity|site|density|notes?|comments?"
)
_OR_WIDE = ", or read them all as readers (--wide) or as modalities (--wide-modalities)"
_ROW_NUMBERS = re.compile(r"|id|no|nr|n|number|index|row|(column|unnamed)\d+")


def plain(header: str) -> str:
    """A header without letter case, punctuation, a bracketed remark or an ending like "ID"."""
    text = unicodedata.normalize("NFKC", header).casefold()
    text = re.sub(r"\([^()]*\)|\[[^\[\]]*\]|[\W_]", "", text)
    return re.sub(r"(?<=.)(id|no|nr|num|number|name|label|code)$", "", text)


def find_column(name: object, headers: Collection[str], option: str, kind: str = "column") -> str:
    """The header that the user means, in whatever letter case."""
    text = str(name).strip()
    matches = [header for header in headers if header.casefold() == text.casefold()]
    if text in matches:
        return text
    if len(matches) != 1:
        raise InputError(f"{option}: there is no {kind} {text!r}, only {quoted([*headers])}.")
    return matches[0]


def assign_roles(
    headers: Sequence[str], named: Mapping[str, str | None], roles: Sequence[str] = ROLES
) -> tuple[dict[str, str], dict[str, str]]:
    """The header of each role that has one, and of each whose header was only likely."""
    found: dict[str, str] = {}
    for role in roles:
        if (name := named.get(role)) is not None:
            header = find_column(name, headers, f"--{role}-column")
            # Clustering by case is harmless, and means that cases are independent.
            if rivals := [other for other in found if found[other] == header and role != "cluster"]:
                raise InputError(
                    f"Column {header!r} cannot be both the {rivals[0]} and the {role}."
                )
            found[role] = header
    guessed = {}
    for role in (role for role in roles if role not in named):
        free = [header for header in headers if header not in found.values()]
        for rank, pattern in enumerate(_HEADERS[role]):
            matches = [header for header in free if re.fullmatch(pattern, plain(header))]
            exact = [header for header in matches if header.casefold() == role]
            if len(exact) == 1 and role not in ("score", "truth"):
                matches = exact  # beside it, `modality_name` only describes
            if len(matches) > 1:
                raise InputError(
                    f"More than one column could be the {role}: {quoted(matches)}. "
                    f"Choose one with --{role}-column{_OR_WIDE if role == 'score' else ''}."
                )
            if matches:
                found[role] = matches[0]
                if rank > 0:
                    guessed[role] = matches[0]
                break
    return found, guessed


def guess_notes(guessed: Mapping[str, str]) -> list[str]:
    return [f"Column {header!r} was taken as the {role}." for role, header in guessed.items()]


def with_composite_case(cells: pd.DataFrame, options: ReadOptions) -> pd.DataFrame:
    """Where several columns make the case, the table with their joined label as one more."""
    name = options.named.get("case")
    if len(parts := listed(name, list(cells.columns))) < 2:
        return cells
    texts = [
        stripped_text(cells[find_column(part, list(cells), "--case-column")]) for part in parts
    ]
    # A slash within a part is doubled, so that different cases never share a label.
    labels = [
        "/".join(part.replace("/", "//") for part in row) if all(row) else ""
        for row in zip(*texts, strict=True)
    ]
    return cells.assign(**{str(name): np.array(labels, dtype=object)})


def could_hold_scores(header: str) -> bool:
    name = plain(header)
    other_role = not set(roles_of(header)) <= {"score", "reader"}
    return not (other_role or _DESCRIPTIVE.fullmatch(name) or _ROW_NUMBERS.fullmatch(name))


def could_be(role: str, unused: pd.DataFrame) -> list[str]:
    """The columns whose values tell rows apart and also repeat, as the labels of a role do."""
    most = LIMITS[{"reader": "reader-modality pairs", "modality": "modalities"}.get(role, "cases")]
    return [
        header
        for header in unused.columns
        if not _DESCRIPTIVE.fullmatch(plain(header))
        and not (plain(header) in ROLES and plain(header) != role)
        and 1 < unused[header].nunique(dropna=False) <= min(most, len(unused) - 1)
    ]


@lru_cache(maxsize=4096)
def roles_of(header: str) -> list[str]:
    name = plain(header)
    return [role for role in ROLES if any(re.fullmatch(each, name) for each in _HEADERS[role])]


def fits(header: str, pattern: str) -> bool:
    header, pattern = header.casefold(), pattern.strip().casefold()
    wildcards = re.sub(r"\{\w*\}", "?*", pattern.replace("[", "[[]")) if "{" in pattern else pattern
    return header == pattern or fnmatchcase(header, wildcards)
