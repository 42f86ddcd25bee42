"""The `.lrc` layout of Iowa's OR-DBM MRMC program, in which cases are matched by position."""

import re
from collections.abc import Iterator

import pandas as pd

from bayes_mrmc.errors import InputError
from bayes_mrmc.study.limits import require_within_limit
from bayes_mrmc.study.table import RawTable, located

type Lines = Iterator[tuple[int, str]]


def read_iowa(text: str, name: str) -> RawTable:
    """A title; a reader; quoted modalities; L or S for each; then that reader's negative and
    positive cases, each list closed by `*`; each further reader with two lists; and `#`.
    """
    require_within_limit("rows", text.count("\n"), name)
    filled = [(row, line.strip()) for row, line in enumerate(text.split("\n"), 1) if line.strip()]
    start = next((i for i in range(1, len(filled) - 1) if _directions(filled[i + 1][1])), None)
    if start is None or not (modalities := re.findall(r'"([^"]*)"', filled[start][1])):
        raise InputError(
            f"{name} is not an Iowa file: it needs a title, a reader, the modalities in quotes, "
            "and a line with L or S for each modality."
        )
    row, line = filled[start + 1]
    directions = _directions(line)
    if len(directions) != len(modalities):
        raise InputError(f"{name}, row {row}: expected L or S for {len(modalities)} modalities.")
    require_within_limit("readings", len(filled) * len(modalities), name)

    lines = iter(filled[start + 2 :])
    reader, sizes, rows, readings = filled[start - 1][1], None, [], []
    while not reader.startswith("#"):
        negatives, positives = (_block(lines, len(modalities), name) for _ in range(2))
        sizes = sizes or (len(negatives), len(positives))
        if sizes != (len(negatives), len(positives)):
            raise InputError(
                f"{name}: reader {reader!r} has {len(negatives)} negative and {len(positives)} "
                f"positive cases, but the first has {sizes[0]} and {sizes[1]}. Cases are matched "
                "by position, so every reader needs a line for each."
            )
        for case, (row, scores) in enumerate(negatives + positives, start=1):
            for modality, score in zip(modalities, scores, strict=True):
                rows.append(row)
                readings.append((reader, case, modality, score, int(case > len(negatives))))
        reader = _next_line(lines, name)[1]
    if (after := next(lines, None)) is not None:
        raise InputError(f"{name}, row {after[0]}: there is more after the closing #.")
    cells = pd.DataFrame(readings, columns=["reader", "case", "modality", "score", "truth"])
    low = (each.strip() for each, way in zip(modalities, directions, strict=True) if way == "S")
    return RawTable(located(cells, name, rows), low_modalities=tuple(low))


def _directions(line: str) -> list[str]:
    words = line.upper().split()
    return [word[0] for word in words] if set(words) <= {"L", "S", "LARGE", "SMALL"} else []


def _block(lines: Lines, count: int, name: str) -> list[tuple[int, list[str]]]:
    block = []
    while not (entry := _next_line(lines, name))[1].startswith("*"):
        row, words = entry[0], entry[1].split()
        if len(words) < count:
            raise InputError(f"{name}, row {row}: expected {count} scores, or * to end a list.")
        block.append((row, words[:count]))  # the rest of the line is a comment
    return block


def _next_line(lines: Lines, name: str) -> tuple[int, str]:
    if (entry := next(lines, None)) is None:
        raise InputError(f"{name} ends early: each list of cases ends with *, and the file with #.")
    return entry
