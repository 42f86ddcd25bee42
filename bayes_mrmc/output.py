"""Output files are written whole or not at all, and replace only an earlier output of their kind.

A study table has no kind, because nothing tells one that was written here from a user's own. Such
a file can be written again only with the very bytes that it holds.
"""

import filecmp
import os
import re
import shutil
from collections.abc import Generator
from contextlib import contextmanager
from pathlib import Path

from bayes_mrmc.errors import InputError

type PathLike = str | os.PathLike[str]

NETCDF_KIND = "bayes_mrmc_format"
"""The attribute in which a saved fit states its kind."""
CHECKPOINT_FORMAT = "bayes-mrmc simulation checkpoint"

_OPENINGS = {
    "report": rb"<!DOCTYPE html>.*content=\"default-src 'none'; img-src data:; style-src "
    rb"'unsafe-inline'\">\s+<title>",
    "checkpoint": b"PK.*" + CHECKPOINT_FORMAT.encode("utf-32-le"),
    "roc": rb"modality,curve,reader,fpr,tpr\b",
    "per_study": rb"study,(quantity,method,estimate|kind,test,reference,mean_difference),",
    "operating": rb"readers,[\w,]+,cutoff,effect,success,success_error\b",
}
"""How each kind of output starts, in every released version."""


def kind_of(path: Path) -> str | None:
    """The kind of output that a file is; None for every other file."""
    with path.open("rb") as file:
        opening = file.read(512).removeprefix(b"\xef\xbb\xbf")
    if opening.startswith(b"\x89HDF"):
        import h5py

        with h5py.File(path) as file:
            return file.attrs.get(NETCDF_KIND)
    return next((kind for kind, start in _OPENINGS.items() if re.match(start, opening, re.S)), None)


def check_destination(path: PathLike, *others: PathLike | None, kind: str | None = None) -> None:
    """Refuse, before any work is done, a path that cannot be written or that is in other use.

    Without a kind, a file that is already there is judged only by `whole_file`.
    """
    with _writing(path) as target:
        if target.exists() and not target.is_file():
            raise InputError(f"Cannot write {path}: it is a folder or a device.")
        if not target.parent.is_dir():
            raise InputError(f"Cannot write {path}: its folder does not exist.")
        # A checkpoint may only need to be read.
        written = () if kind == "checkpoint" else (target, target.parent)
        if not all(os.access(each, os.W_OK) for each in written if each.exists()):
            raise InputError(f"Cannot write {path}: it or its folder is read-only.")
        for other in (Path(other).resolve() for other in others if other is not None):
            if target == other or (target.exists() and other.exists() and target.samefile(other)):
                raise InputError(f"Will not write {path}: this command already uses that file.")
        if kind is not None and _has_content(target) and kind_of(target) != kind:
            raise InputError(
                f"Will not write {path}: it exists, and is no earlier {kind.replace('_', '-')} "
                "file of bayes-mrmc. Give the output a name of its own."
            )


@contextmanager
def whole_file(path: PathLike) -> Generator[Path]:
    """Yield a scratch path to write to, which becomes `path` only if nothing is lost by that."""
    check_destination(path)
    with _writing(path) as target:
        # A file that is made beside its target gets the access that is usual in that folder.
        scratch = target.with_name(f".writing-{os.urandom(6).hex()}{target.suffix}")
        try:
            yield scratch
            if _has_content(target):
                if kind := kind_of(scratch):
                    check_destination(path, kind=kind)
                elif not filecmp.cmp(scratch, target, shallow=False):
                    raise InputError(
                        f"Will not write {path}: it exists with other contents, which may be a "
                        "study or a key. Give the output a name of its own."
                    )
                shutil.copymode(target, scratch)
            scratch.replace(target)
        finally:
            scratch.unlink(missing_ok=True)


def _has_content(target: Path) -> bool:
    return target.exists() and target.stat().st_size > 0


@contextmanager
def _writing(path: PathLike) -> Generator[Path]:
    try:
        yield Path(path).resolve()
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror or error}.") from error
