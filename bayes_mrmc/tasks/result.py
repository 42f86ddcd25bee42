"""What every front function returns: one object behind terminal, JSON and HTML."""

import dataclasses
import functools
import inspect
import json
import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from itertools import cycle
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any, ClassVar, get_args, get_origin, get_type_hints

import numpy as np
import pandas as pd

from bayes_mrmc.origin import typed
from bayes_mrmc.output import PathLike, whole_file

if TYPE_CHECKING:
    from bayes_mrmc.report.document import Document


class Result(ABC):
    """Subclasses are `dataclass(frozen=True, repr=False)`, so that this printing stands."""

    described_by: ClassVar[str]
    """The function in `report.documents` that gives this result's document, as "module:name"."""

    def document(self) -> "Document":
        """The result in words, tables and figures."""
        document = in_report(f"documents.{self.described_by}")(self)
        return dataclasses.replace(document, origin=typed.get() or vars(self).get("origin"))

    @abstractmethod
    def to_frame(self) -> pd.DataFrame:
        """The main table."""

    @abstractmethod
    def _content(self) -> Mapping[str, Any]:
        """What goes into JSON. It may hold dataclasses, named tuples and arrays."""

    def to_dict(self) -> dict[str, Any]:
        """Plain Python values, as in the command's JSON: None stands for NaN and infinity."""
        return _plain(self._content())

    def to_json(self) -> str:
        return json.dumps(self.to_dict(), allow_nan=False, indent=1)

    def to_text(self, details: bool = False) -> str:
        """What printing the result shows or, with `details`, every table of the report."""
        return in_report("terminal:as_text")(self.document(), details)

    def write_report(self, path: PathLike) -> None:
        """Write one self-contained HTML page."""
        page = in_report("html:as_page")(self.document())
        with whole_file(path) as scratch:
            scratch.write_text(page, encoding="utf-8", errors="backslashreplace")

    def __repr__(self) -> str:
        return self.to_text()

    def _repr_html_(self) -> str:
        return in_report("html:as_fragment")(self.document())


def taking[**P, R, T](record: Callable[P, R]) -> Callable[[Callable[[R], T]], Callable[P, T]]:
    """Give a function of one record the signature and the docstring of that record's class."""

    def decorate(run: Callable[[R], T]) -> Callable[P, T]:
        @functools.wraps(run, ("__module__", "__name__", "__qualname__"))
        def front(*arguments: P.args, **options: P.kwargs) -> T:
            return run(record(*arguments, **options))

        result = inspect.signature(run).return_annotation
        vars(front)["__signature__"] = inspect.signature(record).replace(return_annotation=result)
        front.__doc__ = record.__doc__
        return front

    return decorate


def pick(record: object, *names: str) -> dict[str, Any]:
    """The named attributes of a record as a dict, for JSON or for a row of a table."""
    return {name: getattr(record, name) for name in names}


def in_report(name: str) -> Callable[..., Any]:
    """A function of `bayes_mrmc.report`, named as "module:name".

    The report imports the results, and not the other way round. This is the one way up to it.
    """
    return resolve_name(f"bayes_mrmc.report.{name}")


def _plain(value: Any) -> Any:
    if dataclasses.is_dataclass(value):
        return {each.name: _plain(getattr(value, each.name)) for each in dataclasses.fields(value)}
    if hasattr(value, "_asdict"):
        return _plain(value._asdict())
    if isinstance(value, Mapping):
        return {str(key): _plain(item) for key, item in value.items()}
    if isinstance(value, np.ndarray | np.generic):
        return _plain(value.tolist())
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value


def from_plain(kind: Any, value: Any) -> Any:
    """The value of this type that JSON holds. A number or a text of another type is a TypeError."""
    parts = [each for each in get_args(kind) if each is not ...]
    if type(None) in parts:
        return None if value is None else from_plain(parts[0], value)
    if dataclasses.is_dataclass(kind):
        hints = get_type_hints(kind)
        return kind(**{name: from_plain(hints[name], value[name]) for name in hints.keys() & value})
    if get_origin(kind) is dict:
        return {name: from_plain(parts[1], each) for name, each in value.items()}
    if get_origin(kind) is tuple:
        return tuple(map(from_plain, cycle(parts), value))
    if kind in (str, int, float) and not isinstance(value, str if kind is str else int | float):
        raise TypeError(f"{value!r} is no {kind.__name__}")
    return value
