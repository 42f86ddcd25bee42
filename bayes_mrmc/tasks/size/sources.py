"""Tell apart and read whatever a user starts with."""

import os
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from bayes_mrmc.decisions.sizing import published
from bayes_mrmc.errors import InputError
from bayes_mrmc.estimators.endpoints import Endpoint
from bayes_mrmc.models.netcdf import is_saved
from bayes_mrmc.simulation.configuration import (
    Configuration,
    ConfigurationSource,
    load_configuration,
    naming_file,
)
from bayes_mrmc.simulation.quantitative.configuration import (
    QuantitativeConfiguration,
    QuantitativeSource,
)
from bayes_mrmc.simulation.roe_metz import is_preset
from bayes_mrmc.study import Study, StudySource, read_study
from bayes_mrmc.study.text import read_text
from bayes_mrmc.tasks.agreement.analysis import Agreement
from bayes_mrmc.tasks.agreement.sources import open_quantitative
from bayes_mrmc.tasks.analyze import Analysis, load_analysis

type SizingSource = (
    Diagnostic | Quantitative | StudySource | ConfigurationSource | QuantitativeSource
)
type Diagnostic = Study | Analysis | Configuration | published.Published
type Quantitative = Agreement | QuantitativeConfiguration


def open_source(source: Any, **reading_options: Any) -> Diagnostic | Quantitative:
    """Tell a study from a saved fit, a configuration and published components, and read it."""
    opened = open_quantitative(source) or _open_unless_table(source)
    if opened is None:
        return read_study(source, **reading_options)
    if reading_options:
        raise InputError(f"{', '.join(reading_options)}: these apply only to a table of readings.")
    return opened


def is_quantitative(source: Diagnostic | Quantitative, endpoint: Endpoint | None) -> bool:
    """A table without truth is, unless an endpoint is named: accuracy needs none."""
    if isinstance(source, Study):
        return source.truth is None and endpoint is None
    return isinstance(source, Agreement | QuantitativeConfiguration)


def _open_unless_table(source: Any) -> Diagnostic | None:
    if isinstance(source, Analysis | published.Published):
        return source
    if isinstance(source, Mapping):
        return _published(source) or load_configuration(source)
    if isinstance(source, Configuration) or hasattr(type(source), "draw"):
        return load_configuration(source)
    return _open_file(Path(source)) if isinstance(source, str | os.PathLike) else None


def _open_file(path: Path) -> Diagnostic | None:
    if path.suffix.lower() == ".toml":
        text = read_text(path)
        with naming_file(path):
            given = _published(tomllib.loads(text))
        return given or load_configuration(path)
    if path.suffix.lower() == ".irm" or is_preset(str(path)):
        return load_configuration(path)
    return load_analysis(path) if is_saved(path) else None


def _published(tables: Mapping[str, Any]) -> published.Published | None:
    for name, kind in published.KINDS.items():
        if name in tables:
            if len(tables) > 1 or not isinstance(tables[name], Mapping):
                raise InputError(
                    f"Published components go in one table, [{name}], and nothing else."
                )
            return published.from_table(kind, tables[name])
    return None
