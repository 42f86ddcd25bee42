"""How far a run has come, on disk, with what was asked and what computed it."""

import dataclasses
import hashlib
import json
import os
import zipfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import jax
import numpy as np
from jaxtyping import Float, PyTree

from bayes_mrmc.errors import InputError
from bayes_mrmc.output import CHECKPOINT_FORMAT, PathLike, whole_file
from bayes_mrmc.simulation.kernel import Kernel

VERSION = 2
"""This is the version of the file's layout."""
COMPUTATION = 2
"""Raise this whenever the same request comes to give other figures, as under a new model."""


class Progress(NamedTuple):
    """This is the state of one job."""

    done: int
    seconds: float
    sums: Float[np.ndarray, "part 5 output"]
    """There is one part, but older checkpoints hold one for each device."""
    rows: Float[np.ndarray, "study output"]
    """Rows are empty unless they are kept, and only the first `done` are filled."""


class Identity(NamedTuple):
    trace: str
    """This digest of the traced functions and their inputs is all that format 1 holds."""
    software: str | None = None
    request: dict[str, str] | None = None
    """Each choice of the user's has a digest, which no software or device changes."""


def identify(
    kernels: Sequence[Kernel],
    key_data: np.ndarray,
    settings: Sequence[PyTree],
    request: Mapping[str, object] | None,
) -> Identity:
    trace = hashlib.sha256(key_data.tobytes())
    for kernel, setting in zip(kernels, settings, strict=True):
        trace.update(f"{kernel.fingerprint} {kernel.keep} {jax.__version__}".encode())
        for leaf in jax.tree.leaves(setting):
            trace.update(leaf.tobytes())
    software = f"computation {COMPUTATION}, JAX {jax.__version__}, {kernels[0].devices[0].platform}"
    # Choices that were not made are left out, so that a new option changes no old request.
    asked = None if request is None else _digests(request, ("null", "false", "[]", "{}"))
    return Identity(trace.hexdigest(), software, asked)


def _digests(choices: Mapping[str, object], left_out: Sequence[str]) -> dict[str, str]:
    plain = json.loads(json.dumps(choices, default=_stable), parse_int=float)
    return {
        name: hashlib.sha256(text.encode()).hexdigest()[:16]
        for name in sorted(plain)
        if (text := json.dumps(plain[name])) not in left_out
    }


def _stable(value: Any) -> object:
    """Describe an object without its class, its defaults, or the last digits of its arrays."""
    if dataclasses.is_dataclass(value):
        fields: list[Any] = [(f, getattr(value, f.name)) for f in dataclasses.fields(value)]
        return _digests({f.name: v for f, v in fields if not np.array_equal(v, f.default)}, ["{}"])
    if callable(value):
        return getattr(value, "__name__", None)
    array = np.asarray(value, "<f4")
    return (
        array.item()
        if array.ndim == 0
        else [array.shape, hashlib.sha256(array.tobytes()).hexdigest()]
    )


def save(path: PathLike, identity: Identity, states: Sequence[Progress]) -> None:
    arrays = {
        f"{name}_{index}": value
        for index, state in enumerate(states)
        for name, value in state._replace(rows=state.rows[: state.done])._asdict().items()
    }
    stated = json.dumps(identity._asdict())
    with whole_file(path) as scratch, scratch.open("wb") as file:
        np.savez(file, format=CHECKPOINT_FORMAT, version=VERSION, identity=stated, **arrays)
        # The previous checkpoint goes only once this one would survive a power cut.
        file.flush()
        os.fsync(file.fileno())


def load(path: PathLike) -> tuple[Identity, list[Progress]] | None:
    """Return None where there is no file yet."""
    if not Path(path).exists():
        return None
    try:
        with open(path, "rb") as file, np.lib.npyio.NpzFile(file) as saved:
            kind, version, stated = (
                saved[name].item() for name in ("format", "version", "identity")
            )
            if kind == CHECKPOINT_FORMAT and version <= VERSION:
                identity = Identity(stated) if version == 1 else Identity(**json.loads(stated))
                return identity, [
                    Progress(*(saved[f"{name}_{index}"][()] for name in Progress._fields))
                    for index in range(sum(name.startswith("done_") for name in saved))
                ]
    except (OSError, KeyError, TypeError, ValueError, zipfile.BadZipFile) as error:
        raise InputError(f"{path} is not a readable checkpoint. Give a new file name.") from error
    raise InputError(f"{path} is a checkpoint of format {version}. Upgrade bayes-mrmc to open it.")
