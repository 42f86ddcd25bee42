"""Write a study as a tidy table or an iMRMC file."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Literal

import pandas as pd

from bayes_mrmc.errors import InputError, require_choice
from bayes_mrmc.origin import recorded
from bayes_mrmc.output import PathLike, check_destination, whole_file
from bayes_mrmc.spelling import option
from bayes_mrmc.study import Study, StudySource, read_study
from bayes_mrmc.study.columns import assign_roles
from bayes_mrmc.study.design import detect_design
from bayes_mrmc.study.formats.imrmc import IMRMC_COLUMNS, TRUTH_READERS
from bayes_mrmc.study.guesses import refuse_missing_codes
from bayes_mrmc.study.labels import is_among, quoted
from bayes_mrmc.study.marks import marks_table
from bayes_mrmc.study.read import source_paths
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


@recorded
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
        order, fix = quoted(study.modality_order), option("reference")
        warnings.append(f"The file cannot hold the order {order}: give {fix} in analyses.")
    try:
        refuse_missing_codes(study)
    except InputError:
        fix = option("missing_code", "none")
        warnings.append(f"The file has a score that looks like a code: give {fix}.")
    if study.marks and to == "imrmc":
        warnings.append("An iMRMC file has no place for marks, and gets the highest ratings.")
        study = replace(study, marks=None)
    text = _as_imrmc(study, warnings) if to == "imrmc" else as_csv(_tidy(study, warnings))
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
    return marks_table(table, study.marks) if study.marks else table


def _as_imrmc(study: Study, warnings: list[str]) -> str:
    if study.cluster is not None:
        raise InputError(
            "An iMRMC file cannot hold clusters. Write a tidy table, or give "
            f"{option('cluster_column', 'none')} to write the cases as independent."
        )
    if study.replicate is not None:
        raise InputError(
            "An iMRMC file cannot hold replicates. Write a tidy table, or keep one replicate with "
            f"{option('where')} and give {option('replicate_column', 'none')}."
        )
    labels = study.readers + study.cases + study.modalities
    unfit = [label for label in labels if re.search('[,"\n]', label)]
    if unfit := unfit + [reader for reader in study.readers if is_among(reader, TRUTH_READERS)]:
        raise InputError(
            f"iMRMC would misread the labels {quoted(unfit)}: it knows no quoting, and takes the "
            "readers 'truth' and '-1' for the truth. Rename them."
        )
    if study.extras.size:
        warnings.append(f"An iMRMC file has no place for {quoted(study.extras)}.")
    counts, rows = f"NR: {len(study.readers)}\nNM: {len(study.modalities)}", ""
    if study.truth is not None:
        counts = f"N0: {(~study.truth).sum()}\nN1: {study.truth.sum()}\n{counts}"
        truth = {"reader": "truth", "case": study.cases, "modality": "truth"}
        rows = as_csv(pd.DataFrame(truth | {"score": study.truth.astype(int)}), header=False)
    rows += as_csv(study.to_frame()[IMRMC_COLUMNS], header=False)
    return f"Written by bayes-mrmc\n{counts}\nBEGIN DATA:\n{rows}"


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
