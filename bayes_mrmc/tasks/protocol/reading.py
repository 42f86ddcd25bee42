"""From a TOML file, or a dict laid out like one, to a checked protocol."""

import hashlib
import json
import os
from collections.abc import Mapping
from dataclasses import dataclass
from inspect import signature
from pathlib import Path
from typing import Any

from bayes_mrmc.decisions.claims import Claim
from bayes_mrmc.decisions.operating.rule import DEFAULT_CUTOFF, Interim, require_cutoff
from bayes_mrmc.decisions.procedure import Procedure
from bayes_mrmc.errors import InputError, naming, require_count
from bayes_mrmc.estimators.endpoints import Endpoint
from bayes_mrmc.estimators.registry import endpoint_classes, make_endpoint
from bayes_mrmc.output import PathLike
from bayes_mrmc.report.document import capital
from bayes_mrmc.study.options import ReadOptions
from bayes_mrmc.study.text import read_toml
from bayes_mrmc.tasks.priors import named_priors
from bayes_mrmc.tasks.protocol import keys

type ProtocolSource = PathLike | Mapping[str, Any] | StudyProtocol

MOST_ENDPOINTS = 20
OF_SCORES = ("score_column", "score_order", "missing_code", "low_is_positive", "reversed")
"""These reading options are about one column, so an endpoint with another does not inherit them."""


@dataclass(frozen=True)
class PlannedEndpoint:
    name: str
    step: int
    options: Mapping[str, Any]
    """Its own keys and those that it inherits, as Python's functions take them."""
    own_column: str | None
    """The column that it measures, if that is not the study's scores."""
    sets_cutoff: bool
    """Whether the protocol states its cut-off, and does not leave it at the default."""
    sets_endpoint: bool
    """The same for what is measured."""

    @property
    def endpoint(self) -> Endpoint:
        return self.options["endpoint"]

    @property
    def cutoff(self) -> float:
        return self.options["cutoff"]

    @property
    def claim(self) -> Claim:
        given = self.options.keys() & {"margin", "equivalence", "level", "goal"}
        return Procedure(self.endpoint, claim=Claim(**{n: self.options[n] for n in given})).claim


@dataclass(frozen=True)
class StudyProtocol:
    """The plan of a study, with its endpoints in their testing order. `read_protocol` makes one."""

    title: str
    endpoints: tuple[PlannedEndpoint, ...]
    table: Mapping[str, Any]
    """The protocol as it was written."""
    path: Path | None = None

    @property
    def sha256(self) -> str:
        """A hash of the keys and values. Comments, layout and the order of keys do not enter it."""
        values = json.loads(json.dumps(self.table), parse_int=float)
        return hashlib.sha256(json.dumps(values, sort_keys=True).encode()).hexdigest()

    @property
    def steps(self) -> list[int]:
        return [each.step for each in self.endpoints]


def read_protocol(source: ProtocolSource) -> StudyProtocol:
    """Read and check a protocol: a TOML file, or a dict with the same keys and plain values."""
    if isinstance(source, StudyProtocol):
        return source
    if isinstance(source, Mapping):
        return _from_table(source, None)
    if not isinstance(source, str | os.PathLike):
        raise InputError(f"A protocol is a TOML file or a dict; got {type(source).__name__}.")
    table = read_toml(source)
    with naming(source):
        return _from_table(table, Path(source))


def _from_table(table: Mapping[str, Any], path: Path | None) -> StudyProtocol:
    folder, tables = path.parent if path else Path(), table.get("endpoints")
    shared = {key: value for key, value in table.items() if key != "endpoints"}
    shared = keys.checked(shared, keys.of_study(), folder)
    if not isinstance(tables, list | tuple) or not 0 < len(tables) <= MOST_ENDPOINTS:
        raise InputError(
            f"A protocol has 1 to {MOST_ENDPOINTS} endpoints, each headed [[endpoints]]."
        )
    title, endpoints = shared.pop("title", "Reader study"), list[PlannedEndpoint]()
    shared = _with_objects(shared)
    for number, each in enumerate(tables, 1):
        with naming(f"Endpoint {number}"):
            own = keys.checked(each, keys.of_endpoint(), folder)
            endpoints.append(_planned({"step": number} | own, shared))
    if len({"step" in each for each in tables}) > 1:
        raise InputError("Give every endpoint a step, or none for a step each in their order.")
    names = [each.name for each in endpoints]
    if twice := [name for name in names if names.count(name) > 1]:
        raise InputError(f"Two endpoints are called {twice[0]!r}. Give each a name of its own.")
    for key in shared.keys() & keys.of_measurement().keys() - {"endpoint"}:
        if not any(key in each.options for each in endpoints):
            raise InputError(f"{key} applies to none of the endpoints.")
    endpoints.sort(key=lambda each: each.step)
    # The copy keeps a later change to the caller's dict out of the hash.
    return StudyProtocol(title, tuple(endpoints), json.loads(json.dumps(table, default=dict)), path)


def _with_objects(shared: dict[str, Any]) -> dict[str, Any]:
    """Make the interim rule and the costs from their keys."""
    stops = {key.removeprefix("stop_"): shared[key] for key in keys.INTERIM if key in shared}
    if "interim" in stops:
        rule = Interim(stops.pop("interim"), **stops)
        shared |= {"interim": rule, "stop_success": rule.success, "stop_futility": rule.futility}
    elif stops:
        raise InputError("stop_success and stop_futility need interim, the share of cases read.")
    if costs := {key.removesuffix("_cost"): shared.pop(key) for key in keys.COSTS if key in shared}:
        from bayes_mrmc.decisions.sizing.sizes import Costs

        shared["costs"] = Costs(**costs)
    return shared


def _planned(own: dict[str, Any], shared: Mapping[str, Any]) -> PlannedEndpoint:
    kind = own.get("endpoint", shared.get("endpoint", "auc"))
    column = (
        own.get("score_column") if own.get("score_column") != shared.get("score_column") else None
    )
    taken = {"endpoint", "weight_column", *signature(endpoint_classes()[kind]).parameters}
    withheld = keys.of_measurement().keys() - taken | set(OF_SCORES if column else ())
    if own.keys() & {"level", "cutoff"}:
        withheld |= {"level", "cutoff"}
    options = {key: value for key, value in shared.items() if key not in withheld} | own
    if "where" in own:
        options["where"] = shared.get("where", {}) | own["where"]
    ReadOptions(**{key: options[key] for key in options.keys() & keys.of_reading()})

    settings = {key: options[key] for key in options.keys() & keys.of_measurement()}
    if "label" in taken:
        settings["label"] = options.get("score_column")
    options["endpoint"] = endpoint = make_endpoint(**settings)
    options |= named_priors(**{key: options.pop(key, None) for key in keys.PRIORS})
    if "goal" in options and getattr(options.get("summary_priors"), "difference", None):
        raise InputError(
            "A goal is for one modality, which has no difference to borrow for. Put "
            "prior_difference under the endpoints that compare two."
        )
    level, sets_cutoff = options.get("level"), bool(options.keys() & {"level", "cutoff"})
    cutoff = options.get("cutoff", DEFAULT_CUTOFF if level is None else round((1 + level) / 2, 12))
    require_cutoff(cutoff)
    options |= {"cutoff": cutoff, "level": round(2 * cutoff - 1, 12)}
    if level is not None and abs(level - options["level"]) > 1e-9:
        raise InputError(f"A cutoff of {cutoff:g} means a level of {options['level']:g}. Give one.")
    require_count("step", step := options.pop("step"), 1, 1000)
    name = options.pop("name", capital(endpoint.name))
    planned = PlannedEndpoint(name, step, options, column, sets_cutoff, "endpoint" in settings)
    _ = planned.claim  # This checks it.
    return planned
