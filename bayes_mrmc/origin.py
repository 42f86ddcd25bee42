"""The input and the command that made a result. Files are named without their folders."""

import functools
import inspect
import os
import re
import shlex
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextvars import ContextVar
from dataclasses import fields, is_dataclass
from numbers import Number
from typing import Any, NamedTuple

_OTHER_INPUTS = "truth_file", "protocol", "fit"
"""The options that name a file to be read."""
_LONGEST_OBJECT = 240


class Origin(NamedTuple):
    inputs: tuple[str, ...]
    command: str

    @staticmethod
    def of_shell(words: Sequence[str], source: object, options: Mapping[str, Any]) -> "Origin":
        """`source` is the command's argument, and `options` are as they were parsed."""
        # An option can be joined to its value.
        parts = (
            re.split(r"(?<=^-\w)|(?<=\w=)", w, maxsplit=1) if w[:1] == "-" else [w] for w in words
        )
        shown = ("".join(map(without_folders, each)) for each in parts)
        return Origin(_inputs(source, options), shlex.join(shown))


typed: ContextVar[Origin | None] = ContextVar("typed", default=None)
"""The command line puts its own here while a command runs."""


def recorded[**P, R](front: Callable[P, R]) -> Callable[P, R]:
    """Make a function leave its call on what it returns, as the attribute `origin`."""

    @functools.wraps(front)
    def run(*arguments: P.args, **options: P.kwargs) -> R:
        result = front(*arguments, **options)
        given = dict(zip(inspect.signature(run).parameters, arguments, strict=False)) | options
        if result is not (source := next(iter(given.values()), None)):
            call = _call(vars(run)["__wrapped__"].__name__, arguments, options)
            vars(result)["origin"] = Origin(_inputs(source, {**given, **options}), call)
        return result

    return run


def _inputs(source: object, options: Mapping[str, Any]) -> tuple[str, ...]:
    sources = source if type(source) in (list, tuple) else [source]
    names: list[str] = []
    for each in (*sources, *map(options.get, _OTHER_INPUTS)):  # ty: ignore[not-iterable]
        if origin := vars(each).get("origin") if is_dataclass(each) else None:
            names += origin.inputs
        elif isinstance(each, str | os.PathLike):
            names.append(os.path.basename(each))
        elif each is not None:
            names.append(f"{type(each).__name__} in Python")
    return tuple(dict.fromkeys(names))


def without_folders(value: Any, option: str = "") -> Any:
    """A label may hold a slash too, so a path is a file's option or has a folder that exists."""
    if not isinstance(value, str | os.PathLike):
        return value
    folder, name = os.path.split(value)
    return name if name and (option in _OTHER_INPUTS or os.path.isdir(folder)) else str(value)


def _call(name: str, arguments: Iterable[object], options: Mapping[str, object]) -> str:
    named = (f"{key}={_spelled(value)}" for key, value in options.items())
    return f"{name}({', '.join([*map(_spelled, arguments), *named])})"


def _spelled(value: Any) -> str:
    """A value as Python code; or only its type where it is data, a function or too long."""
    kind, text = type(value).__name__, ""
    if isinstance(value, str | os.PathLike):
        return repr(without_folders(value))
    if value is None or isinstance(value, Number | range):
        return str(value)
    if isinstance(value, Mapping):
        return f"{{{', '.join(f'{_spelled(k)}: {_spelled(v)}' for k, v in value.items())}}}"
    if hasattr(value, "_asdict"):
        text = _call(kind, (), value._asdict())
    elif isinstance(value, list | tuple):
        return f"[{', '.join(map(_spelled, value))}]"
    elif is_dataclass(value) and (origin := vars(value).get("origin")):
        return origin.command
    elif is_dataclass(value) and vars(type(value))["__dataclass_params__"].repr:
        held = ((each, getattr(value, each.name)) for each in fields(value) if each.init)
        text = _call(kind, (), {each.name: own for each, own in held if own is not each.default})
    return text if 0 < len(text) <= _LONGEST_OBJECT else f"<{kind}>"
