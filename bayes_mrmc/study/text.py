"""Users' text files in, and tables that are safe to open in a spreadsheet out."""

import re
import tomllib
from pathlib import Path
from typing import Any

import pandas as pd

from bayes_mrmc.errors import InputError
from bayes_mrmc.output import PathLike, whole_file
from bayes_mrmc.study.limits import LIMITS, require_within_limit

_ENCODINGS = ["utf_8", "utf_16", "cp1252", "utf_16_le"]
# A spreadsheet runs a cell that starts like this, unless it is a plain negative number. Text that
# already has apostrophes before such a start gets one more, so that escaping can be undone.
_FORMULA = r"'*\s*[=+\-@]"
_NEEDS_ESCAPE = re.compile(rf"^(?!-\d+(\.\d+)?(e[+-]?\d+)?\Z)(?={_FORMULA})")
ESCAPE = re.compile(rf"^'(?={_FORMULA})")


def read_bytes(path: PathLike) -> bytes:
    try:
        require_within_limit("bytes", Path(path).stat().st_size, str(path))
        with open(path, "rb") as file:
            content = file.read(LIMITS["bytes"] + 1)  # a pipe has no size to ask for
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror or error}.") from error
    require_within_limit("bytes", len(content), str(path))
    return content


def read_text(path: PathLike) -> str:
    """A UTF-8, UTF-16 or Windows file as text, with plain line ends and no byte-order mark."""
    return decode(read_bytes(path), str(path))


def read_toml(path: PathLike) -> dict[str, Any]:
    try:
        return tomllib.loads(text := read_text(path))
    except tomllib.TOMLDecodeError as error:
        # Quoted, a line shows what the eye misses, such as a no-break space.
        place = re.search(r"at line (\d+)", str(error))
        line = f": {text.split('\n')[int(place[1]) - 1][:80]!r}" if place else ""
        raise InputError(f"{path} is not valid TOML. {error}{line}") from error


def decode(content: bytes, name: str) -> str:
    import charset_normalizer

    # The library's `best` reads a UTF-8 minus sign as Windows text, so the order above decides.
    matches = charset_normalizer.from_bytes(content, cp_isolation=_ENCODINGS, threshold=100)
    texts = {match.encoding: str(match) for match in matches if "\0" not in str(match)}
    if not texts:
        raise InputError(f"{name} is not text in UTF-8, UTF-16 or the Windows encoding.")
    return texts[min(texts, key=_ENCODINGS.index)].replace("\r\n", "\n").replace("\r", "\n")


def as_csv(table: pd.DataFrame, header: bool = True) -> str:
    """CSV in which an apostrophe keeps text from running as a formula. `read_study` removes it."""
    safe = table.rename(columns=_escape)
    for position, dtype in enumerate(table.dtypes):
        if not pd.api.types.is_numeric_dtype(dtype):
            column = table.iloc[:, position].astype(object)
            safe.isetitem(position, column.map({cell: _escape(cell) for cell in column.unique()}))
    return safe.to_csv(index=False, header=header, lineterminator="\n")


def write_csv(table: pd.DataFrame, path: PathLike) -> None:
    """Write a table without its index, whole or not at all."""
    write_text(as_csv(table), path)


def write_text(text: str, path: PathLike) -> None:
    # Without a byte-order mark, Excel garbles letters outside ASCII.
    with whole_file(path) as scratch:
        scratch.write_text(text, encoding="utf-8" if text.isascii() else "utf-8-sig", newline="")


def _escape(cell: object) -> object:
    return _NEEDS_ESCAPE.sub("'", cell) if isinstance(cell, str) else cell
