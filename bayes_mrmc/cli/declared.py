"""Commands and their flags, from what the front functions declare."""

import functools
from collections.abc import Callable, Iterable, Iterator
from inspect import Parameter, Signature, signature
from typing import Annotated, Any

import typer

from bayes_mrmc.declarations import Declaration, declarations

type Command = Callable[..., None]


def command(front: str | None, **groups: Callable[..., Any]) -> Callable[[Command], Command]:
    """Give a command the plain options that the file `tasks/{front}` declares for it.

    Those that were typed reach it as `**options`, unless it names them itself. Each of `groups`
    adds the options of a function, and the command receives its result under the group's name.
    """

    def decorate(run: Command) -> Command:
        members = {name: _parameters(group) for name, group in groups.items()}
        own = {n: p for n, p in _parameters(run).items() if p.kind is not p.VAR_KEYWORD}
        direct = {name: each for name, each in own.items() if name not in groups}
        written = {n: p for group in members.values() for n, p in group.items()} | direct
        found = declared(declarations(f"tasks/{front}", run.__name__)) if front else ()  # ty: ignore[missing-attribute]
        plain = {each.name: each for each in found if each.name not in groups | written}
        parameters = [p.replace(kind=p.KEYWORD_ONLY) for p in (plain | written).values()]

        @functools.wraps(run)
        def with_options(context: typer.Context, **values: Any) -> None:
            built = {n: groups[n](**{each: values[each] for each in members[n]}) for n in groups}
            sources: dict[str, Any] = {name: context.get_parameter_source(name) for name in plain}
            given = {name: values[name] for name in plain if sources[name].name != "DEFAULT"}
            run(**{name: values[name] for name in direct}, **built, **given)

        return with_parameters(with_options, [parameter("context", typer.Context), *parameters])

    return decorate


def with_parameters[F: Callable[..., Any]](function: F, parameters: list[Parameter]) -> F:
    """Make a function of `**values` show these parameters to Typer."""
    function.__annotations__ = {each.name: each.annotation for each in parameters}
    vars(function)["__signature__"] = Signature(parameters)
    return function


def parameter(name: str, annotation: Any, default: Any = None) -> Parameter:
    return Parameter(name, Parameter.KEYWORD_ONLY, default=default, annotation=annotation)


def option(panel: str | None, text: str, metavar: str | None = None, *names: str) -> Any:
    return typer.Option(*names, help=text, metavar=metavar, rich_help_panel=panel)


def _parameters(function: Callable[..., Any]) -> dict[str, Parameter]:
    return dict(signature(function).parameters)


def declared(found: Iterable[Declaration]) -> Iterator[Parameter]:
    for name, kind, default, text, panel in found:
        flag = option(panel, text, None, f"--{name.replace('_', '-')}")
        yield parameter(name, Annotated[kind | None, flag], default)
