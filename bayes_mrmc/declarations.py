"""Options, from the arguments of a function or the fields of a class, and from its docstring.

An option is thus declared once, for Python, the shell and a protocol. The declaration is read from
the source, since importing it would make the help wait for the numerical libraries.
"""

import ast
import re
from collections.abc import Iterator
from functools import cache
from inspect import Parameter
from pathlib import Path
from typing import Any, Literal, NamedTuple

_TYPES: dict[str, Any] = {"Sequence[str]": list[str], "Sequence[float]": list[float]}
_TYPES |= {"PathLike": Path, "ProtocolSource": Path}
_TYPES |= {kind.__name__: kind for kind in (bool, int, float, str)}
_TYPES |= {"tuple[float, float]": tuple[float, float]}
"""The first that an annotation allows is taken, so an option that may have several values can."""
_HEADING_OR_ENTRY = re.compile(r"^(\w[\w -]*):$|^    (\w+(?:, \w+)*): (.*(?:\n {8}.*)*)", re.M)


class Declaration(NamedTuple):
    name: str
    kind: Any
    default: Any
    """None leaves the choice to the front function."""
    text: str
    heading: str | None


def declarations(
    file: str, function: str = "", heading: str | None = None
) -> Iterator[Declaration]:
    """The options of a function in this file of the package, or else of the file's classes.

    They are those that a docstring describes and that can be written as text. Each has the
    heading that it stands under, unless that is "Args".
    """
    body = _statements(file)
    nodes = [each for each in body if isinstance(each, ast.FunctionDef) and each.name == function]
    nodes = nodes or [each for each in body if isinstance(each, ast.ClassDef)]
    known = {name: rest for node in nodes for name, *rest in _members(node)}
    docstrings = "\n".join(ast.get_docstring(node) or "" for node in nodes)
    for title, names, text in _HEADING_OR_ENTRY.findall(docstrings):
        heading = heading if title in ("", "Args") else title
        for each in (name for name in names.split(", ") if name in known):
            annotation, default = known[each]
            kind, value = _kind(ast.unparse(annotation)), _default(default)
            # A switch that is on already, as `progress` is, cannot be turned on.
            if kind is not None and value is not True:
                yield Declaration(each, kind, value, " ".join(text.split()), heading)


@cache
def _statements(file: str) -> list[ast.stmt]:
    return ast.parse((Path(__file__).parent / file).read_text(encoding="utf-8")).body


def _members(node: ast.FunctionDef | ast.ClassDef) -> list[tuple[str, Any, Any]]:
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
    if default is None:
        return Parameter.empty
    return default.value if isinstance(default, ast.Constant) else None
