"""The parts of a report that every analysis of a study shares."""

import platform
from collections.abc import Sequence
from functools import partial
from pathlib import Path

import numpy as np

from bayes_mrmc.errors import listing
from bayes_mrmc.installation import version_of
from bayes_mrmc.report.document import Document, Figure, Section, Table
from bayes_mrmc.report.plots.design import plot_design
from bayes_mrmc.study import Study
from bayes_mrmc.study.design import detect_design
from bayes_mrmc.study.table import first_rows
from bayes_mrmc.tasks.convert import Conversion

_PACKAGES = ("bayes-mrmc", "jax", "numpyro", "arviz", "numpy", "scipy", "pandas")


def conversion(result: Conversion) -> Document:
    kind = "a tidy table" if result.format == "tidy" else "an iMRMC file"
    return Document(
        "Converted study",
        [f"Wrote {len(result.study.score):,} readings to {Path(result.path).name} as {kind}."],
        [study_section(result.study), provenance_section(result.study)],
        warnings=result.warnings,
    )


def study_section(study: Study) -> Section:
    """The study's size and detected design, in words, by modality and as a picture."""
    others = f" Other columns: {listing(list(study.extras))}." if study.extras.size else ""
    if len(study.readers) == len(study.modalities) == 1:
        return Section("Study", [_size(study) + others])
    classes = ["Cases"] if study.truth is None else ["Negatives", "Positives"]
    rows, cells = [], 0
    for index, label in enumerate(study.modalities):
        readings = study.modality == index
        readers = np.count_nonzero(np.bincount(study.reader[readings]))
        cases = np.flatnonzero(np.bincount(study.case[readings]))
        by_class = [len(cases)] if study.truth is None else np.bincount(study.truth[cases], None, 2)
        rows.append([label, *(f"{count:,}" for count in (readers, *by_class, readings.sum()))])
        cells += readers
    picture = Figure(
        partial(plot_design, study),
        "The design. A filled cell is a reading; readers and cases are ordered by group.",
        inches=(6.4, min(1.4 + 0.12 * cells, 8.0)),
    )
    table = Table(["Modality", "Readers", *classes, "Readings"], rows)
    return Section("Study", [study_in_words(study) + others, table, picture])


def study_in_words(study: Study) -> str:
    return f"{_size(study)} {detect_design(study).sentence}"


def provenance_section(
    study: Study | None,
    seed: int | None = None,
    device: str | None = None,
    extra_columns: Sequence[str] = (),
) -> Section:
    """What it takes to repeat a result. `extra_columns` are those that the analysis used."""
    facts = {
        "Data (SHA-256)": None if study is None else study.data_hash(*extra_columns),
        "Seed": seed,
        "Device": device,
        "Python": platform.python_version(),
        **{package: version_of(package) or "not installed" for package in _PACKAGES},
    }
    rows = [[name, str(value)] for name, value in facts.items() if value is not None]
    return Section("Provenance", [Table(["Item", "Value"], rows, label_columns=2)], detail=True)


def _size(study: Study) -> str:
    counts = study.counts()
    cases = _counted(counts["cases"], "case", "cases")
    if study.truth is not None:
        cases += f" ({counts['negatives']:,} negative, {counts['positives']:,} positive)"
    if study.marks:
        lesions = study.marks.lesions[first_rows(study.case)].sum()
        cases += f", {_counted(lesions, 'lesion', 'lesions')}"
    return (
        f"{_counted(counts['readers'], 'reader', 'readers')}, "
        f"{_counted(len(study.modalities), 'modality', 'modalities')}, {cases}, "
        f"{_counted(counts['readings'], 'reading', 'readings')}."
    )


def _counted(count: int, one: str, many: str) -> str:
    return f"{count:,} {one if count == 1 else many}"
