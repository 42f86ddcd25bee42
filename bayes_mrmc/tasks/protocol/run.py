"""One command under a protocol: the options of each endpoint, and the base of the results."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from inspect import signature
from typing import Any, Self

from bayes_mrmc.errors import InputError, listing, naming
from bayes_mrmc.estimators.matched import refuse_unmatched
from bayes_mrmc.estimators.registry import record_of
from bayes_mrmc.spelling import option, speller
from bayes_mrmc.study import Study, read_study
from bayes_mrmc.tasks.protocol import keys
from bayes_mrmc.tasks.protocol.reading import (
    OF_SCORES,
    PlannedEndpoint,
    ProtocolSource,
    StudyProtocol,
    read_protocol,
)
from bayes_mrmc.tasks.result import Result

_OF_ANALYZE = ("model", "fixed")
"""Other commands have options of these names, with another meaning."""
_OF_THE_PLAN = {"test", "reference", "subgroup", *keys.INTERIM, *keys.of_reading()}
"""These belong in a protocol. Beside one that lacks them they are obeyed, with a warning."""
_TYPED_AS = {"summary_priors": "prior", "latent_priors": "prior"}
_IN_WORDS = {"summary_priors": "priors", "interim": "interim look"}


@dataclass(frozen=True, eq=False)
class ProtocolRun:
    protocol: StudyProtocol
    front: Callable[..., Any]
    """It does the command's work for one endpoint."""
    source: Any
    added: Mapping[str, Any]
    """The options that were given beside the protocol, and that it does not set."""
    _studies: dict[str, Study] = field(default_factory=dict)

    @classmethod
    def of(
        cls, plan: ProtocolSource, front: Callable[..., Any], source: Any, given: Mapping[str, Any]
    ) -> Self:
        """An option that contradicts the protocol is refused."""
        protocol, added = read_protocol(plan), {}
        known = {*signature(front).parameters, *keys.of_reading()}
        for name, value in given.items():
            if name not in known:
                raise TypeError(f"Unexpected keyword argument {name!r}")
            if value is None or (isinstance(value, list | tuple) and not value):
                continue
            is_open = [_is_open(each, name, value) for each in protocol.endpoints]
            added |= {name: value} if any(is_open) else {}
        if protocol.endpoints[1:] and (own := sorted(added.keys() & {"effect", "effect_sd"})):
            raise InputError(f"Under a protocol, {option(own[0])} is a key of each endpoint.")
        return cls(protocol, front, source, added)

    @property
    def command(self) -> str:
        return self.front.__name__  # ty: ignore[missing-attribute]

    def options(self, planned: PlannedEndpoint) -> dict[str, Any]:
        """What the front function takes of an endpoint's options."""
        taken = signature(self.front).parameters.keys() - keys.of_measurement() | {"endpoint"}
        if self.command != "analyze":
            taken -= {*_OF_ANALYZE} - self.added.keys()
        found = {**planned.options, **self.added}
        return {name: value for name, value in found.items() if name in taken}

    def setting(self, planned: PlannedEndpoint, name: str) -> Any:
        return planned.options.get(name, self.added.get(name))

    def reading(self, planned: PlannedEndpoint) -> dict[str, Any]:
        withheld = OF_SCORES if planned.own_column else ()
        found = {n: value for n, value in self.added.items() if n not in withheld}
        found |= planned.options
        return {name: found[name] for name in keys.of_reading() if name in found}

    def study(self, planned: PlannedEndpoint) -> Study:
        """The source as this endpoint reads it. Endpoints that read it alike share one reading."""
        options, source = self.reading(planned), self.source
        if isinstance(source, Study) and planned.own_column:
            source = source.to_frame()
        if (key := repr(options)) not in self._studies:
            self._studies[key] = read_study(source, **options)
        if not planned.sets_endpoint:
            if self._studies[key].marks:
                raise InputError('For a study of marks, name the endpoint: endpoint = "wafroc".')
            refuse_unmatched(self._studies[key], None, "a protocol")
        return self._studies[key]

    def each[T](self, work: Callable[[PlannedEndpoint], T]) -> tuple[T, ...]:
        """Do the work for every endpoint, and name the one that an error is about."""
        found, spelling = [], speller.set(partial(keys.spelled, speller.get()))
        try:
            for planned in self.protocol.endpoints:
                with naming(planned.name):
                    found.append(work(planned))
        finally:
            speller.reset(spelling)
        return tuple(found)

    def cautions(self, *wanted: str) -> Iterator[str]:
        """Say what was added to the plan, and which keys that matter the command cannot follow."""
        if names := [option(name) for name in self.added if name in _OF_THE_PLAN]:
            yield f"The protocol and its hash do not cover {listing(names)}, given beside it."
        matter = {*keys.deciding(), *wanted} - {*keys.of_measurement(), "level", "cutoff"}
        matter -= signature(self.front).parameters.keys()
        endpoints, said = self.protocol.endpoints, []
        for planned in endpoints if self.command != "analyze" else ():
            lost = [_IN_WORDS.get(name, f"`{name}`") for name in planned.options if name in matter]
            said.append([f"These figures leave out the protocol's {each}." for each in lost])
        yield from by_endpoint(endpoints, said) if said else ()


def _is_open(planned: PlannedEndpoint, name: str, value: Any) -> bool:
    """Whether the protocol leaves this option to the command. To contradict it is an error."""
    if planned.own_column and name in OF_SCORES:
        return False
    if name not in planned.options and name not in keys.deciding():
        return True
    fixed = planned.options.get(name, keys.deciding().get(name))
    if name == "endpoint" and isinstance(value, str):
        fixed = record_of(fixed)[0]
    if _comparable(value) == _comparable(fixed):
        return False
    is_plain = isinstance(value, str | int | float) and isinstance(fixed, str | int | float | None)
    has = f"no {name}" if fixed in (None, False) else f"{name} = {fixed!r}"
    raise InputError(
        f"{option(_TYPED_AS.get(name, name), value if is_plain else None)} contradicts the "
        f"protocol{f', in which {planned.name} has {has}' if is_plain else ''}. Leave the option "
        "out, or amend the protocol."
    )


def _comparable(value: Any) -> Any:
    """One value equals a list of it, and a number a label that is written alike."""
    if isinstance(value, Mapping):
        return {key: _comparable(each) for key, each in value.items()}
    if isinstance(value, list | tuple):
        return [part for each in value for part in _comparable(each)]
    if isinstance(value, int | float) and not isinstance(value, bool):
        return [f"{value:.12g}"]
    return [value]


@dataclass(frozen=True, eq=False, repr=False)
class ProtocolResult(Result):
    run: ProtocolRun

    @property
    def protocol(self) -> StudyProtocol:
        return self.run.protocol

    def _identity(self) -> dict[str, Any]:
        """The `protocol` block of JSON."""
        plan = self.protocol
        return {"title": plan.title, "sha256": plan.sha256, "content": plan.table}


def by_endpoint(endpoints: Sequence[PlannedEndpoint], texts: Sequence[Sequence[str]]) -> list[str]:
    """Each endpoint's warnings, once each, after the names of those that they concern."""
    names: dict[str, list[str]] = {}
    for planned, own in zip(endpoints, texts, strict=True):
        for text in dict.fromkeys(own):
            names.setdefault(text, []).append(planned.name)
    return [
        text if len(whose) == len(texts) else f"{', '.join(whose)}: {text}"
        for text, whose in names.items()
    ]
