"""How a message names an option: as an argument in Python, and as a flag on the command line."""

from collections.abc import Callable
from contextvars import ContextVar


def _as_argument(name: str, value: object) -> str:
    return f"`{name}`" if value is None else f"`{name}={value!r}`"


speller: ContextVar[Callable[[str, object], str]] = ContextVar("speller", default=_as_argument)
"""The command line puts its own here while a command runs."""


def option(name: str, value: object = None) -> str:
    """An option as its user would write it, from its Python name and, if any, its Python value."""
    return speller.get()(name, value)
