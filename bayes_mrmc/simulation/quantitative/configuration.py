"""What to simulate, from a quantitative preset's name or TOML."""

import inspect
import os
from collections.abc import Callable, Mapping
from dataclasses import asdict, dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any

from bayes_mrmc.errors import InputError, naming
from bayes_mrmc.output import PathLike
from bayes_mrmc.simulation.configuration import require_tables
from bayes_mrmc.simulation.quantitative import random_effects
from bayes_mrmc.simulation.quantitative.hierarchical import Hierarchical, make_hierarchical
from bayes_mrmc.simulation.quantitative.plan import Measurer, Plan
from bayes_mrmc.simulation.quantitative.random_effects import Bounded, RandomEffects
from bayes_mrmc.study.text import read_toml

type QuantitativeSource = PathLike | Mapping[str, Any] | Measurer | QuantitativeConfiguration

QUANTITATIVE_PRESETS: dict[str, tuple[Callable[..., Measurer], Plan]] = {
    "wen-gallas": (make_hierarchical, Plan()),
    "wen-gallas-beta": (partial(make_hierarchical, cases="beta"), Plan()),
    "random-effects": (random_effects.make_random_effects, Plan(cases_per_cluster=5)),
    "bounded": (random_effects.make_bounded, Plan(cases_per_cluster=5)),
}
"""What makes each model, with any parameter changed by name, and its default plan."""


@dataclass(frozen=True, eq=False)
class QuantitativeConfiguration:
    model: Measurer
    name: str = "the given parameters"
    sizes: Mapping[str, int] = field(default_factory=dict)
    """Arguments of `Plan`."""
    studies: int | None = None
    seed: int | None = None
    path: Path | None = None

    def plan(self, **sizes: int | None) -> Plan:
        """The configured plan, with these sizes in place of its own where they are not None."""
        plan = Plan(**{**self.sizes, **{k: size for k, size in sizes.items() if size is not None}})
        if isinstance(self.model, Hierarchical) and plan.cases_per_cluster > 1:
            raise InputError(
                "Wen and Gallas' model has no clusters. Use the preset random-effects or bounded."
            )
        return plan


def load_quantitative(source: object) -> QuantitativeConfiguration | None:
    """From a preset's name, a .toml file, a dict laid out as TOML is, or a simulator.

    None if the source is not quantitative, which leaves it to the loaders of other kinds.
    """
    if isinstance(source, QuantitativeConfiguration):
        return source
    if isinstance(source, Hierarchical | RandomEffects | Bounded):
        return QuantitativeConfiguration(source)
    if isinstance(source, Mapping):
        return _from_tables(source)
    if not isinstance(source, str | os.PathLike):
        return None
    if (named := _from_tables({"preset": str(source)})) is not None:
        return replace(named, name=f"preset {source}")
    path = Path(source)
    if path.suffix.lower() != ".toml":
        return None
    tables = read_toml(path)
    with naming(path):
        loaded = _from_tables(tables)
    return loaded and replace(loaded, name=path.name, path=path)


def _from_tables(tables: Mapping[str, Any]) -> QuantitativeConfiguration | None:
    preset = str(tables.get("preset"))
    if preset not in QUANTITATIVE_PRESETS:
        if "quantitative" in tables:
            given = f"; got {tables['preset']!r}" if "preset" in tables else ", above all tables"
            choices = ", ".join(QUANTITATIVE_PRESETS)
            raise InputError(f"[quantitative] needs a preset ({choices}){given}.")
        return None
    make, plan = QUANTITATIVE_PRESETS[preset]
    known = {"quantitative": _parameters(make), "design": asdict(plan), "run": ("studies", "seed")}
    require_tables(tables, known)
    sizes, run = tables.get("design", {}), tables.get("run", {})
    model = make(**tables.get("quantitative", {}))
    return QuantitativeConfiguration(model, sizes={**asdict(plan), **sizes}, **run)


def _parameters(make: Callable[..., Measurer]) -> list[str]:
    own = inspect.signature(make).parameters.values()
    named = [each.name for each in own if each.kind != each.VAR_KEYWORD]
    return named if len(named) == len(own) else [*named, *RandomEffects._fields]
