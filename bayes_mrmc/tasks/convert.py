"""Write a study as a tidy table or an iMRMC file."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Literal

import pandas as pd

from bayes_mrmc.errors import InputError, require_choice
from bayes_mrmc.output import PathLike, check_destination, whole_file
from bayes_mrmc.study import Study, StudySource, read_study
from bayes_mrmc.study.columns import assign_roles
from bayes_mrmc.study.design import detect_design
from bayes_mrmc.study.formats.imrmc import as_imrmc
from bayes_mrmc.study.missing import refuse_missing_codes
from bayes_mrmc.study.read import source_paths
from bayes_mrmc.study.table import quoted
from bayes_mrmc.study.text import as_csv, write_text
from bayes_mrmc.tasks.result import Result

type Format = Literal["tidy", "imrmc"]


@dataclass(frozen=True, repr=False)
class Conversion(Result):
    study: Study
    path: Path
    format: Format
    warnings: tuple[str, ...]

    described_by = "study:conversion"

    def to_frame(self) -> pd.DataFrame:
        return self.study.to_frame()

    def _content(self) -> Mapping[str, Any]:
        return {
            "path": str(self.path),
            "format": self.format,
            "study": self.study.counts(),
            "design": detect_design(self.study).kind,
            "data_hash": self.study.data_hash(),
            "warnings": self.warnings,
        }


def convert(
    study: StudySource, out: PathLike, *, to: Format | None = None, **options: Any
) -> Conversion:
    """Write a study so that it reads back the same with no options.

    The format is iMRMC if `out` ends in `.imrmc`, and otherwise a tidy CSV table. The options are
    those of `read_study`.
    """
    suffix = Path(out).suffix.lower()
    to = to or ("imrmc" if suffix == ".imrmc" else "tidy")
    require_choice("to", to, ("tidy", "imrmc"))
    if suffix not in (endings := (".csv", ".txt", *([".imrmc"] if to == "imrmc" else []))):
        raise InputError(f"Cannot write {out}: the name must end in {' or '.join(endings)}.")
    check_destination(out, *source_paths(study), options.get("truth_file"))
    study = read_study(study, **options)

    warnings = list(study.notes)
    if study.negated:
        warnings.append("The written scores are the negated ones: in them, high means disease.")
    if study.modality_order not in ((), study.modalities):
        order = quoted(study.modality_order)
        warnings.append(
            f"The file cannot hold the order {order}: name the --reference in analyses."
        )
    try:
        refuse_missing_codes(study)
    except InputError:
        warnings.append("The file has a score that looks like a code: give `--missing-code none`.")
    if to == "imrmc":
        text = as_imrmc(study)
        if len(study.extras.columns):
            warnings.append(f"An iMRMC file has no place for {quoted(study.extras.columns)}.")
    else:
        text = as_csv(_tidy(study, warnings))
    with whole_file(out) as scratch:
        write_text(text, scratch)
        if not _reads_back(scratch, study):
            raise InputError(
                f"Will not write {out}: it would not read back as the same study. Rename any "
                "reader called 'truth' or '-1', which marks rows of truth."
            )
    return Conversion(study, Path(out), to, tuple(warnings))


def _tidy(study: Study, warnings: list[str]) -> pd.DataFrame:
    """The table, with new names for extra columns that would be given a role when read back."""
    table = replace(study, extras=pd.DataFrame()).to_frame()
    roles = {role: role for role in table.columns}
    for header in study.extras.columns:
        name = header
        while name in table or _changes_roles([*roles, name], roles):
            name = f"unused_{name}_column"
        if name != header:
            warnings.append(f"Column {header!r} was written as {name!r}.")
        table[name] = study.extras[header]
    return table


def _reads_back(path: Path, study: Study) -> bool:
    try:
        return read_study(path, missing_code="none").data_hash() == study.data_hash()
    except InputError:
        return False


def _changes_roles(headers: Sequence[str], roles: Mapping[str, str]) -> bool:
    try:
        return assign_roles(headers, {})[0] != roles
    except InputError:
        return True
