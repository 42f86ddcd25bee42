"""Options, from the arguments of a function or the fields of a class, and from its docstring.

An option is thus declared once, for Python and for the shell. The declaration is read from the
source, since importing it would make `--help` wait for the numerical libraries.
"""

import ast
import functools
import re
from collections.abc import Callable, Iterator
from inspect import Parameter, Signature, signature
from pathlib import Path
from typing import Annotated, Any, Literal

import typer

type Command = Callable[..., None]

_TYPES: dict[str, Any] = {"Sequence[str]": list[str], "Sequence[float]": list[float]}
_TYPES |= {"PathLike": Path} | {kind.__name__: kind for kind in (bool, int, float, str)}
_TYPES |= {"tuple[float, float]": tuple[float, float]}
"""The first that an annotation allows is taken, so an option that may have several values can."""
_HEADING_OR_ENTRY = re.compile(r"^(\w[\w -]*):$|^    (\w+(?:, \w+)*): (.*(?:\n {8}.*)*)", re.M)


def command(front: str | None, **groups: Callable[..., Any]) -> Callable[[Command], Command]:
    """Give a command the plain options that the file `tasks/{front}` declares for it.

    They reach it as `**options`, unless it names them itself. Each of `groups` adds the options
    of a function, and the command receives what that function returns under the group's name.
    """

    def decorate(run: Command) -> Command:
        members = {name: _parameters(group) for name, group in groups.items()}
        own = {n: p for n, p in _parameters(run).items() if p.kind is not p.VAR_KEYWORD}
        direct = {name: each for name, each in own.items() if name not in groups}
        written = {n: p for group in members.values() for n, p in group.items()} | direct
        file = Path(__file__).parents[1] / "tasks" / str(front)
        found = declared(file, run.__name__) if front else ()  # ty: ignore[missing-attribute]
        plain = {each.name: each for each in found if each.name not in groups | written}
        parameters = [p.replace(kind=p.KEYWORD_ONLY) for p in (plain | written).values()]

        @functools.wraps(run)
        def with_options(**values: Any) -> None:
            built = {n: groups[n](**{each: values[each] for each in members[n]}) for n in groups}
            given = {name: values[name] for name in plain if values[name] is not None}
            run(**{name: values[name] for name in direct}, **built, **given)

        return with_parameters(with_options, parameters)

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


def declared(file: Path, function: str = "", panel: str | None = None) -> Iterator[Parameter]:
    """The options of this function, or of the file's classes where there is no such function.

    They are those that a docstring describes and that can be typed in a shell. Each heading but
    "Args" names a panel of the help.
    """
    body = ast.parse(file.read_text(encoding="utf-8")).body
    nodes = [each for each in body if isinstance(each, ast.FunctionDef) and each.name == function]
    nodes = nodes or [each for each in body if isinstance(each, ast.ClassDef)]
    declarations = {name: rest for node in nodes for name, *rest in _declarations(node)}
    docstrings = "\n".join(ast.get_docstring(node) or "" for node in nodes)
    for heading, names, text in _HEADING_OR_ENTRY.findall(docstrings):
        panel = panel if heading in ("", "Args") else heading
        for each in (name for name in names.split(", ") if name in declarations):
            annotation, default = declarations[each]
            kind, value = _kind(ast.unparse(annotation)), _default(default)
            # A switch that is on already, as `progress` is, cannot be turned on.
            if kind is not None and value is not True:
                flag = option(panel, " ".join(text.split()), None, f"--{each.replace('_', '-')}")
                yield parameter(each, Annotated[kind | None, flag], value)


def _declarations(node: ast.FunctionDef | ast.ClassDef) -> list[tuple[str, Any, Any]]:
    """The name, the annotation and the default of each field or argument."""
    if isinstance(node, ast.ClassDef):
        fields = (each for each in node.body if isinstance(each, ast.AnnAssign))
        return [(ast.unparse(each.target), each.annotation, each.value) for each in fields]
    # The first argument is the study or the configuration, which the command opens itself.
    optional = node.args.args[len(node.args.args) - len(node.args.defaults) :]
    defaults = node.args.defaults + node.args.kw_defaults
    arguments = zip(optional + node.args.kwonlyargs, defaults, strict=True)
    return [(each.arg, each.annotation, default) for each, default in arguments]


def _kind(annotation: str) -> Any:
    alternatives = re.sub(r"^InitVar\[(.*)]$", r"\1", annotation).split(" | ")
    if alternatives[0].startswith("Literal["):
        return Literal[tuple(ast.literal_eval(alternatives[0].removeprefix("Literal")))]  # ty: ignore[invalid-type-form]
    return next((kind for name, kind in _TYPES.items() if name in alternatives), None)


def _default(default: ast.expr | None) -> Any:
    """None leaves the choice to the front function."""
    if default is None:
        return Parameter.empty
    return default.value if isinstance(default, ast.Constant) else None
