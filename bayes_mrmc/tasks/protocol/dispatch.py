"""The way from a front function that is given a protocol to the one that follows it."""

import functools
import inspect
from collections.abc import Callable
from pkgutil import resolve_name
from typing import Any, Protocol, overload


class Front[**P, T](Protocol):
    @overload
    def __call__(self, source: Any, /, *more: Any, protocol: Any, **options: Any) -> Any: ...
    @overload
    def __call__(self, *arguments: P.args, **options: P.kwargs) -> T: ...


def following_protocol[**P, T](front: Callable[P, T]) -> Front[P, T]:
    """With a `protocol`, call the module of the front's name in this package.

    That calls the front once for each endpoint. It sees which options were really given, and takes
    those for reading a study too.
    """
    names = [*inspect.signature(front).parameters]

    @functools.wraps(front)
    def either(*arguments: Any, **options: Any) -> Any:
        if (protocol := options.pop("protocol", None)) is None:
            return front(*arguments, **options)
        given = dict(zip(names, arguments, strict=False), **options)
        if names[0] not in given:
            raise TypeError(f"{command}() needs its argument {names[0]!r}")
        run = resolve_name(f"{__package__}.run:ProtocolRun.of")
        follow = resolve_name(f"{__package__}.{command}:follow")
        return follow(run(protocol, front, given.pop(names[0]), given))

    command = front.__name__  # ty: ignore[missing-attribute]
    return either
