"""The study argument and the options for reading it, shared by every command that takes one."""

from collections.abc import Mapping
from dataclasses import dataclass
from inspect import Parameter
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from bayes_mrmc.cli.declared import declared, option, parameter, with_parameters
from bayes_mrmc.declarations import declarations
from bayes_mrmc.errors import InputError

if TYPE_CHECKING:
    from bayes_mrmc.study import Study

_KEEP = "Keep only these rows. Repeat it for further values or columns."
_WHERE = option("Reading the study", _KEEP, "COLUMN=VALUE")
_FILES = typer.Argument(
    metavar="STUDY",
    help="A table (text, Excel, Parquet, SAS, Stata or SPSS), an iMRMC or Iowa file; or several "
    "files, one per reader.",
)


@dataclass(frozen=True)
class StudyInput:
    """A study as the command line names it, not yet read."""

    files: tuple[Path, ...]
    options: Mapping[str, Any]

    @property
    def paths(self) -> tuple[Path | None, ...]:
        """Every file that is read, for `Output.check`."""
        return (*self.files, self.options.get("truth_file"))

    def read(self) -> "Study":
        from bayes_mrmc.study import read_study

        return read_study(self.files, **self.options)

    def unread(self) -> tuple[Any, Mapping[str, Any]]:
        """The file or files, and their reading options, as a front function takes them."""
        return self.files if self.files[1:] else self.files[0], self.options

    def for_front(self, protocol: Path | None) -> tuple[Any, Mapping[str, Any]]:
        """The study; or the files and their options, since a protocol says how to read them."""
        return (self.read(), {}) if protocol is None else self.unread()


def _study_input(study: list[Path], where: list[str] | None, **values: Any) -> StudyInput:
    given = {name: value for name, value in values.items() if value not in (None, False)}
    for text in where or ():
        column, equals, value = text.partition("=")
        if not equals:
            raise InputError(f"--where takes COLUMN=VALUE; got {text!r}.")
        given.setdefault("where", {}).setdefault(column.strip(), []).append(value)
    return StudyInput(tuple(study), given)


study_input = with_parameters(
    _study_input,
    [
        parameter("study", Annotated[list[Path], _FILES], Parameter.empty),
        *declared(declarations("study/options.py")),
        parameter("where", Annotated[list[str] | None, _WHERE]),
    ],
)
