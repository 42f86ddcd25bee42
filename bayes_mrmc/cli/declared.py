"""A command's options, from the signature and the docstring of its front function.

An option is thus declared once, for Python and for the shell. The declaration is read from the
source, since importing the function would make `--help` wait for the numerical libraries.
"""

import ast
import functools
import inspect
import re
from collections.abc import Callable, Iterator
from importlib.resources import files
from pathlib import Path
from typing import Annotated, Any, Literal

import typer

type Command = Callable[..., None]

_TYPES: dict[str, Any] = {"Sequence[str]": list[str], "Sequence[float]": list[float]}
_TYPES |= {"PathLike": Path} | {kind.__name__: kind for kind in (bool, int, float, str)}
"""The first that an annotation allows is taken, so an option that may have several values can."""
_HEADING_OR_ENTRY = re.compile(r"^(\w[\w -]*):$|^    (\w+(?:, \w+)*): (.*(?:\n {8}.*)*)", re.M)


def command(front: str | None, **groups: Callable[..., Any]) -> Callable[[Command], Command]:
    """Give a command the plain options of the function of its name in the file `tasks/{front}`.

    They reach it as `**options`, unless it names them itself. Each of `groups` adds the options
    of a function, and the command receives what that function returns under the group's name.
    """

    def decorate(run: Command) -> Command:
        members = {name: _parameters(group) for name, group in groups.items()}
        own = {n: p for n, p in _parameters(run).items() if p.kind is not p.VAR_KEYWORD}
        direct = {name: each for name, each in own.items() if name not in groups}
        written = {n: p for group in members.values() for n, p in group.items()} | direct
        declared = _declared(front, run.__name__) if front else ()  # ty: ignore[missing-attribute]
        plain = {each.name: each for each in declared if each.name not in groups | written}
        parameters = [p.replace(kind=p.KEYWORD_ONLY) for p in (plain | written).values()]

        @functools.wraps(run)
        def with_options(**values: Any) -> None:
            built = {n: groups[n](**{each: values[each] for each in members[n]}) for n in groups}
            given = {name: values[name] for name in plain if values[name] is not None}
            run(**{name: values[name] for name in direct}, **built, **given)

        return with_parameters(with_options, parameters)

    return decorate


def with_parameters[F: Callable[..., Any]](function: F, parameters: list[inspect.Parameter]) -> F:
    """Make a function of `**values` show these parameters to Typer."""
    annotations = {each.name: each.annotation for each in parameters}
    function.__annotations__ = annotations
    vars(function)["__signature__"] = inspect.Signature(parameters)
    return function


def parameter(name: str, annotation: Any, default: Any = None) -> inspect.Parameter:
    keyword = inspect.Parameter.KEYWORD_ONLY
    return inspect.Parameter(name, keyword, default=default, annotation=annotation)


def option(panel: str | None, text: str, metavar: str | None = None, *names: str) -> Any:
    return typer.Option(*names, help=text, metavar=metavar, rich_help_panel=panel)


def _parameters(function: Callable[..., Any]) -> dict[str, inspect.Parameter]:
    return dict(inspect.signature(function).parameters)


def _declared(front: str, name: str) -> Iterator[inspect.Parameter]:
    """The arguments that the docstring describes and that can be typed in a shell."""
    source = (files("bayes_mrmc") / "tasks" / front).read_text(encoding="utf-8")
    body = ast.parse(source).body
    (function,) = (each for each in body if isinstance(each, ast.FunctionDef) and each.name == name)
    signature = function.args
    # The first argument is the study or the configuration, which the command opens itself.
    optional = signature.args[len(signature.args) - len(signature.defaults) :]
    defaults = [*signature.defaults, *signature.kw_defaults]
    arguments = zip([*optional, *signature.kwonlyargs], defaults, strict=True)
    declarations = {each.arg: (each.annotation, default) for each, default in arguments}
    panel = None
    for heading, names, text in _HEADING_OR_ENTRY.findall(ast.get_docstring(function) or ""):
        panel = (None if heading == "Args" else heading) if heading else panel
        for each in (name for name in names.split(", ") if name in declarations):
            annotation, default = declarations[each]
            kind, value = _kind(annotation), _default(default)
            # A switch that is on already, as `progress` is, cannot be turned on.
            if kind is not None and value is not True:
                flag = option(panel, " ".join(text.split()), None, f"--{each.replace('_', '-')}")
                yield parameter(each, Annotated[kind | None, flag], value)


def _kind(annotation: ast.expr | None) -> Any:
    alternatives = ast.unparse(annotation).split(" | ") if annotation else [""]
    if alternatives[0].startswith("Literal["):
        return Literal[tuple(ast.literal_eval(alternatives[0].removeprefix("Literal")))]  # ty: ignore[invalid-type-form]
    return next((kind for name, kind in _TYPES.items() if name in alternatives), None)


def _default(default: ast.expr | None) -> Any:
    """None leaves the choice to the front function."""
    if default is None:
        return inspect.Parameter.empty
    return default.value if isinstance(default, ast.Constant) else None
