"""The keys of a protocol, which are the options that the commands declare, and their values."""

import math
from collections.abc import Callable, Mapping
from difflib import get_close_matches
from functools import cache
from pathlib import Path
from typing import Any, Literal, get_args, get_origin

from bayes_mrmc.declarations import Declaration, declarations
from bayes_mrmc.errors import InputError
from bayes_mrmc.estimators.registry import ENDPOINTS, endpoint_settings

_FRONTS = {
    "analyze": "tasks/analyze/request.py",
    "size": "tasks/size/front.py",
    "operating": "tasks/operating/front.py",
    "interim": "tasks/interim.py",
}
PRIORS = {"prior": list[str], "prior_difference": tuple[float, float], "prior_weight": float}
INTERIM = {"interim": float, "stop_success": float, "stop_futility": float}
COSTS = {f"{name}_cost": float for name in ("reader", "negative", "positive", "read")}
_OF_ONE_RUN = {"protocol", "device", "checkpoint", "studies", "draws", "confirm", "rule", "effects"}
_OF_ONE_RUN |= {"type_one_error", "precision", "kind", "cases_per_cluster", "replicates"}
"""These say how one command works, and nothing of the study."""
_BESIDE_THE_CLAIM = {"model", "seed", "device", "progress", "sampler", "roc_average", "subgroup"}
_BESIDE_THE_CLAIM |= {"prior_sensitivity", "covariance", "fixed", "reference", "test", "protocol"}
"""These options of `analyze` may be added to a protocol that does not set them."""
_WANTED = {bool: "true or false", int: "a whole number", float: "a number", str: "text in quotes"}


@cache
def of_command(command: str) -> dict[str, Declaration]:
    return {each.name: each for each in declarations(_FRONTS[command], command)}


@cache
def of_reading() -> dict[str, Any]:
    return {each.name: each.kind for each in declarations("study/options.py")} | {"where": dict}


@cache
def of_measurement() -> dict[str, Any]:
    """The keys that say what is measured, with their types."""
    found = {each.name: each.kind for each in endpoint_settings()}
    return found | {"endpoint": Literal[tuple(ENDPOINTS)], "positive_from": float}  # ty: ignore[invalid-type-form]


@cache
def deciding() -> dict[str, Any]:
    """The options that decide a claim, with their defaults. A protocol's silence fixes them too."""
    found = {name: each.default for name, each in of_command("analyze").items()}
    found |= dict.fromkeys([*of_measurement(), "summary_priors", "cutoff"]) | {"equivalence": False}
    return {name: value for name, value in found.items() if name not in _BESIDE_THE_CLAIM}


@cache
def of_study() -> dict[str, Any]:
    """The keys that may stand above the endpoints, with their types."""
    found = {n: each.kind for front in reversed(_FRONTS) for n, each in of_command(front).items()}
    found |= of_reading() | of_measurement() | PRIORS | INTERIM | COSTS
    found |= {"title": str, "subgroups": list[str], "model": Literal["summary", "both"]}
    return {name: kind for name, kind in found.items() if name not in _OF_ONE_RUN}


@cache
def of_endpoint() -> dict[str, Any]:
    """The design and the interim rule are the whole study's, so an endpoint cannot have its own."""
    own = {*of_command("analyze"), *deciding(), *of_reading(), *PRIORS}
    own |= {"test", "effect", "effect_sd", "subgroups"}
    found = {name: kind for name, kind in of_study().items() if name in own and name != "seed"}
    return found | {"name": str, "step": int}


def spelled(otherwise: Callable[[str, Any], str], name: str, value: Any) -> str:
    """How a message names an option. One that only the protocol can set is named as its key."""
    if name not in (*deciding(), "effect"):
        return otherwise(name, value)
    written = f'"{value}"' if isinstance(value, str) else str(value).lower()
    if isinstance(value, Mapping):
        written = "{" + ", ".join(f'"{label}" = {each}' for label, each in value.items()) + "}"
    return f"`{name if value is None else f'{name} = {written}'}` in the protocol"


def checked(table: Any, kinds: Mapping[str, Any], folder: Path) -> dict[str, Any]:
    """A table's values as the options take them. Files are found from the protocol's folder."""
    if not isinstance(table, Mapping):
        raise InputError("Each endpoint must be a table, headed [[endpoints]].")
    found = {}
    for key, value in table.items():
        if key not in kinds:
            raise InputError(_unknown(str(key), kinds))
        if key == "co_primary_margin":
            raise InputError("In a protocol, co-primary claims are endpoints with the same step.")
        if key == "prior" and isinstance(value, Mapping):
            value = _dotted(value)
        if key == "positive_from" and isinstance(value, Mapping):
            value = {label: _typed(key, each, float) for label, each in value.items()}
        elif key == "where" and isinstance(value, Mapping):
            value = {column: _typed(key, each, list[str]) for column, each in value.items()}
        elif kinds[key] is Path:
            value = folder / _typed(key, value, str)
        else:
            value = _typed(key, value, kinds[key])
        if (name := "subgroup" if key == "subgroups" else key) in found:
            raise InputError("Give subgroups or subgroup, not both.")
        found[name] = value
    return found


def _unknown(key: str, kinds: Mapping[str, Any]) -> str:
    if key in of_study():
        return f"{key} holds for the whole study, so it goes above the first [[endpoints]]."
    if key in of_endpoint():
        return f"{key} goes under an [[endpoints]] heading."
    if key in _OF_ONE_RUN:
        return f"{key} is an option of one run, so give it to the command."
    close = get_close_matches(key.replace("-", "_"), [*kinds, "endpoints"], 1)
    hint = f"Did you mean {close[0]}?" if close else "The keys are the options' names."
    return f"Unknown key {key!r}. {hint}"


def _dotted(table: Mapping[str, Any], prefix: str = "") -> list[str]:
    """TOML makes nested tables of `summary.reader_scale = 0.05`."""
    found = []
    for key, each in table.items():
        name = f"{prefix}{key}"
        found += _dotted(each, f"{name}.") if isinstance(each, Mapping) else [f"{name}={each}"]
    return found


def _typed(key: str, value: Any, kind: Any) -> Any:
    origin, parts, several = get_origin(kind), get_args(kind), isinstance(value, list | tuple)
    if origin is list:
        return [_typed(key, each, parts[0]) for each in (value if several else [value])]
    if origin is tuple and several and len(value) == len(parts):
        return tuple(_typed(key, each, part) for each, part in zip(value, parts, strict=True))
    if origin is Literal and isinstance(value, str) and value in parts:
        return value
    # A label may be written as a number.
    allowed = {float: (int, float), str: (str, int, float)}.get(kind, (kind,))
    if kind in _WANTED and type(value) in allowed and (kind is not float or math.isfinite(value)):
        return kind(value)
    wanted = {tuple: "a list of two numbers", Literal: f"one of {', '.join(map(str, parts))}"}
    wanted = _WANTED.get(kind) or wanted.get(origin, "a table, as in {site = 'A'}")
    raise InputError(f"{key} must be {wanted}; got {value!r}.")
