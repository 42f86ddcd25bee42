"""Typed tables: pandas and polars DataFrames, and Parquet, Stata, SPSS and SAS files."""

from collections.abc import Callable
from dataclasses import replace
from importlib import import_module
from typing import Any

import pandas as pd

from bayes_mrmc.errors import InputError
from bayes_mrmc.study.columns import with_distinct_headers
from bayes_mrmc.study.labels import cell_text
from bayes_mrmc.study.limits import require_within_limit
from bayes_mrmc.study.table import RawTable, located

READERS: dict[str, Callable[..., Any]] = {
    ".parquet": pd.read_parquet,
    # Stata's `encode` numbers labels alphabetically, so their order declares nothing.
    ".dta": lambda path, **options: pd.read_stata(path, order_categoricals=False, **options),
    ".sav": pd.read_spss,
    ".sas7bdat": lambda path: pd.read_sas(path, format="sas7bdat", encoding="infer"),
    # pandas reads the 0 of a transport file as 5.4e-79.
    ".xpt": lambda path: import_module("pyreadstat").read_xport(path)[0],
}


def is_frame(source: object) -> bool:
    return isinstance(source, pd.DataFrame) or hasattr(type(source), "to_pandas")


def read_frame(frame: Any, name: str = "the DataFrame") -> RawTable:
    """Rows are named by the DataFrame's index, whose named levels also count as columns."""
    require_within_limit("rows", len(frame), "The table")
    if not isinstance(frame, pd.DataFrame):
        try:
            frame = frame.to_pandas()
        except ImportError as error:
            raise _needs("A polars DataFrame", "pyarrow", "parquet") from error
    rows = frame.index.to_flat_index()
    if levels := [name for name in frame.index.names if name is not None and name not in frame]:
        frame = frame.reset_index(levels)
    parts = (each if isinstance(each, tuple) else [each] for each in frame.columns)
    headers = ["_".join(filter(None, map(cell_text, each))) for each in parts]
    cells = located(with_distinct_headers(frame, dict(enumerate(headers))), name, rows)
    for header in cells:
        if pd.api.types.infer_dtype(cells[header]) in ("mixed", "unknown-array"):
            cells[header] = cells[header].map(cell_text, na_action="ignore")  # lists, as text
    return RawTable(cells.dropna(how="all"))


def read_typed_file(name: str, suffix: str) -> RawTable:
    try:
        frames = [READERS[suffix](name)]
        if suffix in (".dta", ".sav"):
            frames.append(READERS[suffix](name, convert_categoricals=False))
    except ImportError as error:
        needed = ("pyarrow", "parquet") if suffix == ".parquet" else ("pyreadstat", "spss")
        raise _needs(name, *needed) from error
    except Exception as error:  # the libraries raise errors of many kinds for a damaged file
        raise InputError(f"{name} cannot be opened as a {suffix} file: {error}") from error
    for frame in frames:
        # Stata's usual 0.7 has single precision, and as a double would fall short of 0.7.
        singles = frame.select_dtypes("float32")
        frame[singles.columns] = singles.astype(str).astype(float)
        if frame.index.names == [None]:
            frame.index = range(1, len(frame) + 1)
    table, *coded = (read_frame(frame, name) for frame in frames)
    return replace(table, value_codes=coded[0].cells) if coded else table


def _needs(what: str, library: str, extra: str) -> InputError:
    return InputError(f"{what} needs {library}. Install it with: pip install 'bayes-mrmc[{extra}]'")
