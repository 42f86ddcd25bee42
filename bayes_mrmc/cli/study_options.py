"""The study argument and the options for reading it, shared by every command that takes one."""

from collections.abc import Mapping
from dataclasses import dataclass
from inspect import Parameter
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from bayes_mrmc.cli.declared import option, parameter, with_parameters
from bayes_mrmc.errors import InputError

if TYPE_CHECKING:
    from bayes_mrmc.study import Study


def _option(kind: Any, text: str, *names: str, metavar: str | None = None) -> Any:
    return Annotated[kind, option("Reading the study", text, metavar, *names)]


def _column(text: str) -> Any:
    return _option(str | None, text, metavar="NAME")


def _several(text: str, metavar: str) -> Any:
    """Values may be parted by commas, or the option repeated."""
    return _option(list[str] | None, text, metavar=metavar)


_OPTIONS = {
    "reader_column": _column("Column of readers; 'none' for a single reader."),
    "case_column": _several(
        "Column of cases, or several such as patient,lesion; 'none' if each row is a case.", "NAME"
    ),
    "modality_column": _column("Column of modalities; 'none' for a single modality."),
    "score_column": _column("Column of scores."),
    "truth_column": _column("Column of truth; 'none' for a quantitative study."),
    "cluster_column": _column("Column of patients or slides; 'none' for independent cases."),
    "replicate_column": _column("Column that tells repeated readings apart, or 'none'."),
    "wide": _several(
        "Columns that each hold one reader's scores: names, or a pattern such as 'observer*' or "
        "'{reader}_{modality}'.",
        "COLUMNS",
    ),
    "wide_modalities": _several("Columns that each hold the scores in one modality.", "COLUMNS"),
    "where": _option(
        list[str] | None,
        "Keep only these rows. Repeat it for further values or columns.",
        metavar="COLUMN=VALUE",
    ),
    "truth_file": _option(Path | None, "A second table with the truth of each case."),
    "positive_truth": _several("The truth codes of positive cases; others are negative.", "CODE"),
    "missing_code": _several(
        "Scores that mark a reading that was not made, such as 999; 'none' if all are real.", "CODE"
    ),
    "score_order": _several("Categories of scores, from least to most suspicious.", "A,B,C"),
    "low_is_positive": _option(bool | None, "Low scores mean disease.", "--low-is-positive"),
    "reversed": _several(
        "A reader, modality or READER:MODALITY whose scores run the other way.", "LABEL"
    ),
    "allow_below_chance": _option(
        bool | None,
        "Analyse scores that are worse than guessing as they are.",
        "--allow-below-chance",
    ),
    "sheet": _option(str | None, "The sheet of a workbook.", metavar="NAME"),
    "decimal": _option(Literal["point", "comma"] | None, "The decimal mark of scores."),
}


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


def _study_input(study: list[Path], **values: Any) -> StudyInput:
    given = {name: value for name, value in values.items() if value is not None}
    if "where" in given:
        given["where"] = _conditions(given["where"])
    return StudyInput(tuple(study), given)


_FILES = typer.Argument(
    metavar="STUDY",
    help="A table (text, Excel, Parquet, SAS, Stata or SPSS), an iMRMC or Iowa file; or several "
    "files, one per reader.",
)
study_input = with_parameters(
    _study_input,
    [
        parameter("study", Annotated[list[Path], _FILES], Parameter.empty),
        *(parameter(name, annotation) for name, annotation in _OPTIONS.items()),
    ],
)


def _conditions(texts: list[str]) -> dict[str, list[str]]:
    conditions: dict[str, list[str]] = {}
    for text in texts:
        column, equals, value = text.partition("=")
        if not equals:
            raise InputError(f"--where takes COLUMN=VALUE; got {text!r}.")
        conditions.setdefault(column.strip(), []).append(value)
    return conditions
