"""How far a run has come, on disk, and whether this computation may go on with it.

Format 1 did not record what was asked. Its run is recognised by simulating its first studies
again, and comparing the outputs that no release has changed.
"""

import dataclasses
import json
import os
import re
import zipfile
from collections.abc import Mapping, Sequence
from hashlib import sha256
from pathlib import Path
from typing import Any, NamedTuple

import jax
import numpy as np

from bayes_mrmc.errors import InputError
from bayes_mrmc.output import CHECKPOINT_FORMAT, PathLike, whole_file
from bayes_mrmc.simulation.kernel import Progress, Worker
from bayes_mrmc.simulation.tally import merge, sums_of

VERSION = 2
"""This is the version of the file's layout."""
COMPUTATION = 3
"""Raise this whenever the same request comes to give other figures, as under a new model."""

_UNCHANGED = re.compile("obuchowski_rockette|mean_difference|missed|rejected")
_SECONDS_TO_RECOGNISE = 10.0
_FEWEST_REPEATED = 10
_ROUNDING = 0.1
"""Another device's rounding moves a mean by less than this share of its Monte Carlo error."""
_CHANCE = 6
"""The mean of some of the studies lies within this many standard errors of the mean of all."""
_OTHER_POSTERIOR = 0.1
"""Two models' probabilities differ by less on average; two null studies' differ by a third."""


class Identity(NamedTuple):
    trace: str
    """This digest of the traced functions and their inputs is all that format 1 holds."""
    software: str | None = None
    request: dict[str, str] | None = None
    """Each choice of the user's has a digest, which no software or device changes."""


def identify(workers: Sequence[Worker], request: Mapping[str, object] | None) -> Identity:
    kernels = dict.fromkeys(each.kernel for each in workers)
    code = {each: sha256(each.traced.lower().as_text().encode()).hexdigest() for each in kernels}
    trace = sha256(b"".join(each.key_data.tobytes() for each in workers))
    for worker in workers:
        trace.update(f"{code[worker.kernel]} {worker.job.keep} {jax.__version__}".encode())
        trace.update(b"".join(leaf.tobytes() for leaf in jax.tree.leaves(worker.parameters)))
    software = f"computation {COMPUTATION}, JAX {jax.__version__}, {workers[0].kernel.platform}"
    own = {"seed": [int(each.job.seed) for each in workers], "per_study": workers[0].job.keep}
    # Choices that were not made are left out, so that a new option changes no old request.
    asked = None if request is None else _digests({**request, **own}, ("null", "false", "[]", "{}"))
    return Identity(trace.hexdigest(), software, asked)


def _digests(choices: Mapping[str, object], left_out: Sequence[str]) -> dict[str, str]:
    plain = json.loads(json.dumps(choices, default=_stable), parse_int=float)
    texts = {name: json.dumps(plain[name]).encode() for name in sorted(plain)}
    return {k: sha256(v).hexdigest()[:16] for k, v in texts.items() if v.decode() not in left_out}


def _stable(value: Any) -> object:
    """Describe an object without its class, its defaults, or the last digits of its arrays."""
    if dataclasses.is_dataclass(value):
        fields: list[Any] = [(f, getattr(value, f.name)) for f in dataclasses.fields(value)]
        return _digests({f.name: v for f, v in fields if not np.array_equal(v, f.default)}, ["{}"])
    if callable(value):
        return getattr(value, "__name__", None)
    array = np.asarray(value, "<f4")
    return [array.shape, sha256(array.tobytes()).hexdigest()] if array.ndim else array.item()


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


def load(path: PathLike | None) -> tuple[Identity | None, list[Progress]]:
    """Return what made the file and the state of each job, or nothing if there is no file yet."""
    if path is None or not Path(path).exists():
        return None, []
    try:
        with open(path, "rb") as file, np.lib.npyio.NpzFile(file) as saved:
            kind, version, stated = (saved[key].item() for key in ("format", "version", "identity"))
            if kind == CHECKPOINT_FORMAT and version <= VERSION:
                identity = Identity(stated) if version == 1 else Identity(**json.loads(stated))
                return identity, [
                    Progress(*(saved[f"{name}_{index}"][()] for name in Progress._fields))
                    for index in range(sum(name.startswith("done_") for name in saved))
                ]
    except (OSError, KeyError, TypeError, ValueError, zipfile.BadZipFile) as error:
        raise InputError(f"{path} is not a readable checkpoint. Give a new file name.") from error
    raise InputError(f"{path} is a checkpoint of format {version}. Upgrade bayes-mrmc to open it.")


def recognise(
    path: PathLike, saved: Identity, held: list[Progress], own: Identity, workers: Sequence[Worker]
) -> str | None:
    """Refuse another run. Return None if this one can go on, or else a warning for its figures."""

    def refusal(reason: str) -> InputError:
        return InputError(
            f"{path} is the checkpoint of a different run: {reason}. It is left as it is. Repeat "
            "the command that made it, or give a new file name."
        )

    if saved.request and own.request and saved.request != own.request:
        unlike = {name for name, _ in saved.request.items() ^ own.request.items()}
        raise refusal(f"it differs in {', '.join(sorted(unlike)).replace('_', ' ')}")
    if saved.trace == own.trace and saved.software in (None, own.software):
        return None
    if own.request is None or (saved.request is None and saved.software is not None):
        raise refusal("the function, parameters, seed, software or kind of device differ")
    if not all(state.done for state in held):
        raise InputError(
            f"{path} was saved by another computation before it had figures to show, and cannot "
            "be extended. Give a new file name."
        )
    shapes = [(state.sums.shape[-1], len(state.rows) == state.done) for state in held]
    if shapes != [(each.kernel.width, each.job.keep) for each in workers]:
        raise refusal("it holds other results than those asked for")

    warning = (
        f"These are the figures of the {min(state.done for state in held):,} studies in "
        f"{Path(path).name}, as they were saved by {saved.software or 'bayes-mrmc 0.1.0'}. They "
        f"may differ from those of {own.software}, so the checkpoint is not extended. Give a new "
        "file name to simulate afresh."
    )
    if saved.request is not None:
        return warning
    unconfirmed = {"priors"}
    for state, worker in zip(held, workers, strict=True):
        worker.start(int(state.done))
        for again in worker.work():
            if again.seconds * len(held) > _SECONDS_TO_RECOGNISE and again.done >= _FEWEST_REPEATED:
                break
        unchanged = np.array([bool(_UNCHANGED.search(name)) for name in worker.kernel.columns])
        if unchanged.any():
            agrees = _means_agree(state, again)[unchanged].all()
        else:
            # `operating` kept only posterior probabilities, the final one first.
            gaps = abs(state.rows[: again.done, 0] - again.rows[: again.done, 0])
            agrees = np.nanmean(gaps) < _OTHER_POSTERIOR
            unconfirmed |= {"exact configuration", "effects", "rule"}
        if not agrees:
            raise refusal("its studies come from another configuration, design, seed or option")
        if again.done < state.done and not worker.job.keep:
            unconfirmed |= {"exact configuration", "seed"}
    return (
        f"{warning} The file does not record its command. Simulating its first studies again gave "
        f"matching results, but that cannot confirm its {', '.join(sorted(unconfirmed))}."
    )


def _means_agree(held: Progress, again: Progress) -> np.ndarray:
    """The means must be equal if the same studies are compared, and else within chance."""
    whole, part = merge(held.sums), merge(again.sums)
    if len(held.rows):
        whole = sums_of(held.rows[: again.done], np.ones(again.done, bool))
    many, few = np.maximum(whole[0], 1), np.maximum(part[0], 1)
    sd = np.sqrt(np.maximum(whole[2] / many, part[2] / few))
    room = sd * (_CHANCE * np.sqrt(abs(1 / few - 1 / many)) + _ROUNDING / np.sqrt(many))
    return np.isclose(part[1], whole[1], atol=room + 1e-12, rtol=1e-9)
