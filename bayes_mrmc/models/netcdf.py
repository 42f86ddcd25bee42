"""Saved fits: draws, records and readings as an ArviZ DataTree, and the tree as a netCDF file."""

import json
import os
from collections.abc import Mapping, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from bayes_mrmc.errors import InputError
from bayes_mrmc.installation import version_of
from bayes_mrmc.output import NETCDF_KIND, PathLike, kind_of, whole_file
from bayes_mrmc.study.marks import Marks
from bayes_mrmc.study.study import Study

if TYPE_CHECKING:
    from xarray import Dataset, DataTree

VERSION_ATTRIBUTE = "bayes_mrmc_format_version"


def draws_dataset(
    variables: Mapping[str, tuple[Sequence[str], np.ndarray]],
    chains: int,
    labels: Mapping[str, Sequence[Any]],
) -> "Dataset":
    """One group of a tree, from each variable's own axes and its draws, chain after chain."""
    from xarray import Dataset

    dataset = Dataset(
        {
            name: (("chain", "draw", *dimensions), draws.reshape(chains, -1, *draws.shape[1:]))
            for name, (dimensions, draws) in variables.items()
        }
    )
    return dataset.assign_coords(
        {name: list(labels.get(str(name), range(size))) for name, size in dataset.sizes.items()}
    )


def read_draws(
    group: "DataTree", axes: Mapping[str, Sequence[str]] | None = None
) -> dict[str, np.ndarray]:
    """The inverse of `draws_dataset`. A variable that is named in `axes` must have those axes."""
    found = {}
    for name in map(str, group.data_vars):
        own: Sequence[Any] = (axes or {}).get(name, [...])
        values = group[name].transpose("chain", "draw", *own).to_numpy()
        found[name] = values.reshape(-1, *values.shape[2:])
    return found


def json_attributes(**records: Any) -> dict[str, str]:
    """Each record as JSON text, since an attribute cannot nest. A dataclass becomes an object."""
    return {name: json.dumps(record, default=asdict) for name, record in records.items()}


def make_tree(
    groups: Mapping[str, "Dataset"], kind: str, format_version: int, **attributes: Any
) -> "DataTree":
    """An ArviZ DataTree that says what it is, so that `load_tree` can tell it from others."""
    from xarray import DataTree

    tree = DataTree.from_dict(dict(groups))
    tree.attrs = attributes | {
        NETCDF_KIND: kind,
        VERSION_ATTRIBUTE: format_version,
        "bayes_mrmc_version": version_of("bayes-mrmc") or "unknown",
    }
    return tree


def save_tree(tree: "DataTree", path: PathLike) -> None:
    with whole_file(path) as scratch:
        tree.to_netcdf(scratch, engine="h5netcdf")


def is_saved(path: Path, kind: str | None = None) -> bool:
    """Whether the file holds a tree of this kind; with no kind, whether it is netCDF at all.

    A file that is only named as netCDF counts too, so that `load_tree` can say what is wrong.
    """
    # A pipe can be read only once, so only plain files are looked into.
    if not (os.access(path, os.R_OK) and path.is_file() and _is_hdf5(path)):
        return kind is None and path.suffix.lower() == ".nc"
    try:
        return kind is None or kind_of(path) == kind
    except OSError:
        return False


def _is_hdf5(path: Path) -> bool:
    import h5py

    return h5py.is_hdf5(path)


def load_tree(path: PathLike, kind: str, format_version: int) -> "DataTree":
    """A whole saved tree of this kind and of this version or an earlier one, in memory."""
    import xarray as xr

    try:
        with open(path, "rb") as file, xr.open_datatree(file, engine="h5netcdf") as tree:
            found = tree.attrs.get(NETCDF_KIND), tree.attrs.get(VERSION_ATTRIBUTE)
            if found[0] == kind and found[1] in range(1, format_version + 1):
                return tree.load()
    except (OSError, ValueError) as error:
        reason = getattr(error, "strerror", None) or "it is not a whole netCDF file"
        raise InputError(f"Cannot read {path} as a saved {kind}: {reason}.") from error
    if found[0] != kind:
        raise InputError(f"{path} is a netCDF file, but holds no {kind} saved by bayes-mrmc.")
    raise InputError(
        f"{path} has format version {found[1]}, and this bayes-mrmc reads up to version "
        f"{format_version}. Upgrade bayes-mrmc, or fit the study again."
    )


def study_dataset(study: Study, columns: Sequence[str] = ()) -> "Dataset":
    """The readings. The table's other columns may be private, so only those named are kept."""
    from xarray import Dataset

    variables: dict[str, Any] = {
        "score": ("reading", study.score),
        "modality_index": ("reading", study.modality),
        "reader_index": ("reading", study.reader),
        "case_index": ("reading", study.case),
    }
    labels = {"modality": study.modalities, "reader": study.readers, "case": study.cases}
    if study.truth is not None:
        variables["positive"] = ("case", study.truth)
    if study.cluster is not None:
        variables["cluster_index"] = ("case", study.cluster)
        labels["cluster"] = study.clusters
    if study.replicate is not None:
        variables["replicate"] = ("reading", study.replicate)
    for name, each in study.marks._asdict().items() if study.marks else ():
        place = "false_mark" if name == "false" else "lesion"
        variables[f"marks_{name}"] = ((place, "reading"), each)
    if columns:
        labels["column"] = tuple(dict.fromkeys(columns))
        variables["extras"] = (
            ("reading", "column"),
            study.extras[list(labels["column"])].to_numpy(object),
        )
    attributes = json_attributes(notes=study.notes, modality_order=study.modality_order) | {
        "negated": int(study.negated),
        "partly_negated": int(study.partly_negated),
    }
    return Dataset(variables, {name: list(each) for name, each in labels.items()}, attributes)


def study_from_dataset(readings: "Dataset") -> Study:
    arrays = {name: variable.to_numpy() for name, variable in readings.variables.items()}
    marks = [arrays[f"marks_{name}"] for name in Marks._fields if "marks_false" in arrays]
    return Study(
        modalities=tuple(map(str, arrays["modality"])),
        readers=tuple(map(str, arrays["reader"])),
        cases=tuple(map(str, arrays["case"])),
        modality=arrays["modality_index"],
        reader=arrays["reader_index"],
        case=arrays["case_index"],
        score=arrays["score"],
        truth=arrays.get("positive"),
        clusters=tuple(map(str, arrays.get("cluster", ()))),
        cluster=arrays.get("cluster_index"),
        replicate=arrays.get("replicate"),
        extras=pd.DataFrame(arrays.get("extras"), columns=arrays.get("column"), dtype=str),
        notes=tuple(json.loads(readings.attrs["notes"])),
        modality_order=tuple(json.loads(readings.attrs.get("modality_order", "[]"))),
        negated=bool(readings.attrs["negated"]),
        partly_negated=bool(readings.attrs["partly_negated"]),
        marks=Marks(*marks) if marks else None,
    )
