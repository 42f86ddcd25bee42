"""What to simulate, from a preset's name, an iRoeMetz file or TOML."""

import os
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from bayes_mrmc.errors import InputError, naming
from bayes_mrmc.output import PathLike
from bayes_mrmc.simulation.aided import AidedReading, make_aided_reading
from bayes_mrmc.simulation.design import Design, make_design, modality_labels
from bayes_mrmc.simulation.irm import parse_irm
from bayes_mrmc.simulation.resizing import with_own_patients
from bayes_mrmc.simulation.roe_metz import PRESETS, RoeMetz, is_preset, make_roe_metz, preset
from bayes_mrmc.simulation.scores import Simulator
from bayes_mrmc.simulation.search import Search, make_search
from bayes_mrmc.simulation.variants import make_clustered, make_hidden_lesions, make_ratings
from bayes_mrmc.study import Study, read_study
from bayes_mrmc.study.contrasts import Direction
from bayes_mrmc.study.text import read_text, read_toml

type ConfigurationSource = PathLike | Mapping[str, Any] | Simulator | Configuration

DEFAULT_SIZES = {"readers": 5, "negatives": 50, "positives": 50}

_COUNTS = ("readers", "negatives", "positives", "groups", "patients")
_PAIRINGS = ("paired_readers", "paired_negatives", "paired_positives")
_TABLES = {
    "roe_metz": RoeMetz._fields,
    "aided": AidedReading._fields,
    "clusters": ("correlation",),
    "hidden_lesions": ("share",),
    "ratings": ("cutpoints", "shift"),
    "search": Search._fields[1:],
    "design": (*_COUNTS, *_PAIRINGS, "like"),
    "run": ("studies", "seed"),
}


@dataclass(frozen=True, eq=False)
class Configuration:
    model: Simulator
    name: str = "the given parameters"
    sizes: Mapping[str, Any] = field(default_factory=dict)
    """These are arguments of `make_design`."""
    like: Path | None = None
    """The design of this study is followed, in place of sizes."""
    studies: int | None = None
    seed: int | None = None
    path: Path | None = None
    notes: tuple[str, ...] = ()
    observed: Study | None = None
    """The model was fitted to this study, which gives the labels, and the default design."""
    reference: str | None = None
    """The reference of that fit holds unless another is named."""

    @property
    def labels(self) -> tuple[str, ...]:
        return self.observed.modalities if self.observed else modality_labels(self.model.modalities)

    def design(self, **sizes: int | None) -> Design:
        """Return the configured design, with those of these sizes that are not None.

        Patients keep their mean number of cases, and an observed study's their make-up.
        """
        given = {name: size for name, size in sizes.items() if size is not None}
        if self.like is not None:
            if given:
                raise InputError(f"{self.like} gives the design: {', '.join(given)} cannot be set.")
            design = Design.of(study := read_study(self.like, missing_code="none"))
            return replace(design, reads=design.reads[Direction.of(study).order])
        own: dict[str, Any] = {**DEFAULT_SIZES, **self.sizes}
        chosen: dict[str, Any] = own | given
        if self.observed is not None and (self.observed.clusters or not given):
            design = Design.of(self.observed)
            return with_own_patients(design, **chosen) if given else design
        cases, own_cases = (each["negatives"] + each["positives"] for each in (chosen, own))
        if "patients" in own.keys() - given.keys() and own_cases > 0:
            chosen["patients"] = round(own["patients"] * cases / own_cases)
        return make_design(**chosen, modalities=self.model.modalities)


def load_configuration(source: ConfigurationSource) -> Configuration:
    """Load a preset's name, an .irm or .toml file, a dict laid out as TOML is, or a simulator."""
    if isinstance(source, Configuration):
        return source
    if isinstance(source, Mapping):
        return _from_tables(source, Path())
    if not isinstance(source, str | os.PathLike):
        if not hasattr(source, "draw"):
            raise InputError(f"Give a preset, file, dict or simulator to simulate; got {source!r}.")
        return Configuration(source)
    if is_preset(str(source)):
        return Configuration(preset(str(source)), f"preset {source}")
    path = Path(source)
    if (suffix := path.suffix.lower()) not in (".irm", ".toml"):
        raise InputError(
            f"{str(source)!r} is neither a preset nor an .irm or .toml file. The presets are "
            f"{', '.join(PRESETS[:12])}, each of those with -unequal added, and for quantitative "
            "scores wen-gallas, wen-gallas-beta, random-effects and bounded."
        )
    content = read_text(path) if suffix == ".irm" else read_toml(path)
    with naming(path):
        tables, notes = parse_irm(content) if isinstance(content, str) else (content, ())
        return replace(_from_tables(tables, path.parent), name=path.name, path=path, notes=notes)


def require_tables(tables: Mapping[str, Any], known: Mapping[str, Collection[str]]) -> None:
    """Refuse unknown tables and keys, and wrong types in [design] and [run]."""
    _require_known(tables, ("preset", *known), "at the top level")
    for name in tables.keys() & known:
        if not isinstance(tables[name], Mapping):
            raise InputError(f"{name} must be a table, headed [{name}].")
        _require_known(tables[name], known[name], f"in [{name}]")
    for name, value in {**tables.get("design", {}), **tables.get("run", {})}.items():
        kind = bool if name in _PAIRINGS else str if name == "like" else int
        if type(value) is not kind:
            wanted = {bool: "true or false", str: "a file name in quotes", int: "a whole number"}
            raise InputError(f"{name} must be {wanted[kind]}; got {value!r}.")


def _from_tables(tables: Mapping[str, Any], folder: Path) -> Configuration:
    require_tables(tables, _TABLES)
    sizes = dict(tables.get("design", {}))
    like = folder / sizes.pop("like") if "like" in sizes else None
    if like is not None and sizes:
        raise InputError(f"like gives the whole design, so {', '.join(sizes)} cannot be set.")
    return Configuration(_model(tables), sizes=sizes, like=like, **tables.get("run", {}))


def _model(tables: Mapping[str, Any]) -> Simulator:
    if "aided" in tables:
        if others := sorted(tables.keys() & {"preset", "roe_metz", "clusters", "ratings"}):
            raise InputError(f"[aided] cannot be combined with {' or '.join(others)}.")
        model: Any = make_aided_reading(**tables["aided"])
    elif tables.keys() & {"preset", "roe_metz"}:
        named = preset(str(tables["preset"]))._asdict() if "preset" in tables else {}
        # A preset's modalities are alike, so its first stands for any number of them.
        shared = ("reader", "case", "reader_case")
        defaults = {name: value if name in shared else value[0] for name, value in named.items()}
        model = make_roe_metz(**_complete(tables, "roe_metz", defaults))
    else:
        raise InputError('Give a preset, as in preset = "HH-1.5", or [roe_metz] or [aided].')
    if "search" in tables:
        if others := sorted(tables.keys() & {"aided", "clusters", "hidden_lesions", "ratings"}):
            raise InputError(f"[search] cannot be combined with {' or '.join(others)}.")
        return make_search(model, **tables["search"])
    if "clusters" in tables:
        model = make_clustered(model, **_complete(tables, "clusters", {}))
    if "hidden_lesions" in tables:
        model = make_hidden_lesions(model, **_complete(tables, "hidden_lesions", {}))
    if "ratings" in tables:
        model = make_ratings(model, **_complete(tables, "ratings", {"shift": 0.0}))
    return model


def _complete(tables: Mapping[str, Any], name: str, defaults: dict[str, Any]) -> dict[str, Any]:
    values = defaults | dict(tables.get(name, {}))
    if missing := [key for key in _TABLES[name] if key not in values]:
        raise InputError(f"[{name}] lacks {', '.join(missing)}.")
    return values


def _require_known(table: Mapping[str, Any], known: Collection[str], where: str) -> None:
    for key in table:
        if key not in known:
            raise InputError(f"Unknown key {key!r} {where}. The keys there are {', '.join(known)}.")
