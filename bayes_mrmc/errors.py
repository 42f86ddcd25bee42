"""The one exception that users' input can raise, and checks shared by every front function."""

import math
from collections.abc import Collection, Generator, Sequence
from contextlib import contextmanager
from numbers import Integral


class InputError(ValueError):
    """A file, table or option that cannot be used. The message names the cause and the fix."""


def require_choice(name: str, value: str, choices: Collection[str]) -> None:
    if value not in choices:
        raise InputError(f"{name} must be one of {', '.join(choices)}; got {value!r}.")


def require_count(name: str, value: object, least: int, most: int) -> None:
    if not isinstance(value, Integral) or not least <= int(value) <= most:
        raise InputError(f"{name} must be a whole number from {least} to {most:,}; got {value}.")


def require_positive(name: str, value: float) -> None:
    if not (math.isfinite(value) and value > 0):
        raise InputError(f"{name} must be a positive number; got {value}.")


def require_probability(name: str, value: float) -> None:
    if not 0 < value < 1:
        raise InputError(f"{name} must lie strictly between 0 and 1; got {value}.")


def listing(items: Sequence[str], most: int = 8) -> str:
    """The first few of many names, for a message."""
    rest = len(items) - most
    return ", ".join(items[:most]) + (f" and {rest:,} more" if rest > 0 else "")


@contextmanager
def naming(subject: object) -> Generator[None]:
    """Put the name of a file, or of a part of one, before any complaint about it."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{subject}: {error}") from error
