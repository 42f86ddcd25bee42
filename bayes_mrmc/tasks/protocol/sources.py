"""What each endpoint of a protocol is planned from, for `size` and `operating`."""

import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from bayes_mrmc.decisions.sizing.published import Published
from bayes_mrmc.errors import InputError, listing, naming
from bayes_mrmc.estimators.registry import name_of
from bayes_mrmc.simulation.configuration import Configuration, load_configuration
from bayes_mrmc.study import Study
from bayes_mrmc.study.labels import is_among, quoted
from bayes_mrmc.study.text import read_toml
from bayes_mrmc.tasks.protocol.keys import of_reading
from bayes_mrmc.tasks.protocol.reading import PlannedEndpoint
from bayes_mrmc.tasks.protocol.run import ProtocolResult, ProtocolRun
from bayes_mrmc.tasks.size.sources import open_unless_table

_OF_THE_PAPER = "readers", "negatives", "positives", "groups", "aided", "level"
"""An endpoint's own table takes these from [published], unless it has its own."""


class Sourced(NamedTuple):
    planned: PlannedEndpoint
    opened: Any
    number: int
    """Endpoints with one number have one source, which shows how they go together."""
    options: Mapping[str, Any]
    """These take the place of the protocol's, where the source has no labels or no scores."""


@dataclass(frozen=True, eq=False, repr=False)
class PlanningResult(ProtocolResult):
    sources: Mapping[str, Sourced]
    """The keys are the names of the endpoints that have a source."""

    @property
    def planned(self) -> list[PlannedEndpoint]:
        return [each.planned for each in self.sources.values()]

    @property
    def left_out(self) -> list[str]:
        """The source says nothing of these endpoints."""
        return [each.name for each in self.protocol.endpoints if each.name not in self.sources]

    def gaps(self, levels: Sequence[float]) -> Iterator[str]:
        """Say where the source does not fit. `levels` are each endpoint's in the reference."""
        if self.left_out:
            is_pilot = any(isinstance(each.opened, Study) for each in self.sources.values())
            fix = f'Add a table to it for each, headed as in [published."{self.left_out[0]}"].'
            yield (
                f"The source says nothing of {listing(self.left_out)}, which the figures count as "
                "sure to be met. So the chance of all claims is an upper bound. "
                f"{'The pilot lacks the column.' if is_pilot else fix}"
            )
        for (planned, source, *_), level in zip(self.sources.values(), levels, strict=True):
            is_cut = isinstance(source, Configuration) and "positive_from" in planned.options
            if is_cut and planned.endpoint.counts_calls and not 0.02 < level < 0.98:
                yield (
                    f"{planned.name} is {level:.3f} in the simulator, so `positive_from` may not "
                    "suit its scores. Give the simulator [ratings] on the study's scale."
                )

    def _sources(self) -> dict[str, Any]:
        return {"protocol": self._identity(), "left_out": self.left_out}

    def _each(self, figures: Sequence[Mapping[str, Any]]) -> list[dict[str, Any]]:
        pairs = zip(self.planned, figures, strict=True)
        return [{"name": each.name, "step": each.step, **own} for each, own in pairs]


def endpoint_sources(run: ProtocolRun) -> dict[str, Sourced]:
    """An endpoint has its table [published.NAME] if there is one, and else the rest of the source.

    That rest may be a study or a simulator, which serves every endpoint whose column it has. Or it
    may be published figures, which serve the first endpoint without a table.
    """
    general, own = _parted(run.source)
    if unknown := sorted(own.keys() - {each.name for each in run.protocol.endpoints}):
        names = quoted([each.name for each in run.protocol.endpoints])
        raise InputError(f"The source has a table for {unknown[0]!r}; the endpoints are {names}.")
    opened, found = None if general is None else open_unless_table(general), {}
    is_table = general is not None and opened is None
    if is_table and run.command == "operating":
        load_configuration(general)  # This refuses it, and says what can be simulated.
    if not is_table and (reading := [name for name in run.added if name in of_reading()]):
        raise InputError(f"{listing(reading)}: these apply only to a table of readings.")
    for number, planned in enumerate(run.protocol.endpoints, 1):
        with naming(planned.name):
            if planned.name in own:
                source = open_unless_table({"published": own[planned.name]})
            elif is_table:
                source, number = _study(run, planned), 0
            elif isinstance(opened, Published):
                is_its = getattr(opened, "endpoint", None) in (None, name_of(planned.endpoint))
                source, opened = (opened, None) if is_its else (None, opened)
            else:
                source, number = None if planned.own_column else opened, 0
        if source is not None:
            found[planned.name] = Sourced(planned, source, number, _adapted(run, planned, source))
    if not found:
        raise InputError("The source says nothing of any of the protocol's endpoints.")
    return found


def _parted(source: Any) -> tuple[Any, dict[str, Any]]:
    """The source without the tables of single endpoints, and those tables by name."""
    is_toml = isinstance(source, str | os.PathLike) and Path(source).suffix.lower() == ".toml"
    tables = read_toml(source) if is_toml else source
    if not isinstance(tables, Mapping) or not isinstance(paper := tables.get("published"), Mapping):
        return source, {}
    counts = {name: paper[name] for name in _OF_THE_PAPER if name in paper}
    own = {name: counts | dict(each) for name, each in paper.items() if isinstance(each, Mapping)}
    if not own:
        return source, {}
    rest = {name: each for name, each in tables.items() if name != "published"}
    if paper.keys() - own.keys() - counts.keys():
        rest["published"] = {name: each for name, each in paper.items() if name not in own}
    if is_toml and isinstance(design := rest.get("design"), dict) and "like" in design:
        design["like"] = str(Path(source).parent / str(design["like"]))
    return rest or None, own


def _study(run: ProtocolRun, planned: PlannedEndpoint) -> Study | None:
    """A pilot may lack an endpoint's own column, as one without reading times does."""
    plain = next((each for each in run.protocol.endpoints if not each.own_column), None)
    if plain and planned.own_column and not is_among(planned.own_column, run.study(plain).extras):
        return None
    return run.study(planned)


def _adapted(run: ProtocolRun, planned: PlannedEndpoint, source: Any) -> dict[str, Any]:
    # A simulator's modalities are A, the reference, and B, whatever the protocol calls them.
    simulated = {"reference": "A", "test": "B"}
    if isinstance(source, Published):
        labels = simulated if run.command == "operating" else {}
        return {"endpoint": planned.endpoint.of_calls(), **labels}
    if not isinstance(source, Configuration) or source.labels != ("A", "B"):
        return {}
    named = {run.setting(planned, name) for name in simulated}
    return {} if named <= {"A", "B", None} else simulated
