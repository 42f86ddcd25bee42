"""What `simulate` and `size` need to hand quantitative scores over to their counterparts here."""

import inspect
import os
from collections.abc import Callable, Mapping
from dataclasses import fields
from pathlib import Path
from typing import Any

from bayes_mrmc.errors import InputError
from bayes_mrmc.models.netcdf import is_saved
from bayes_mrmc.quantitative.storage import SAVED_KIND
from bayes_mrmc.simulation.quantitative import Plan, configuration
from bayes_mrmc.tasks.agreement.analysis import Agreement, load_agreement


def open_quantitative(source: object) -> configuration.QuantitativeConfiguration | Agreement | None:
    """A quantitative configuration or a fit of agreement, saved or not; None for anything else."""
    if isinstance(source, Agreement):
        return source
    if isinstance(source, str | os.PathLike) and is_saved(Path(source), SAVED_KIND):
        return load_agreement(source)
    return configuration.load_quantitative(source)


def hand_over[Found](
    front: Callable[..., Any],
    arguments: Mapping[str, Any],
    counterpart: Callable[..., Found],
    source: object,
    fixed: tuple[str, ...] = (),
) -> Found:
    """Call a front function's counterpart with the options that it names, and the sizes of a plan.

    Any other option must be at its default, as must the sizes that are `fixed`.
    """
    sizes = {each.name for each in fields(Plan)} - set(fixed)
    taken = sizes | inspect.signature(counterpart).parameters.keys()
    _, *options = inspect.signature(front).parameters.values()
    refuse_for_quantitative(
        **{x.name: True for x in options if x.name not in taken and _is_set(arguments[x.name], x)}
    )
    return counterpart(source, **{x.name: arguments[x.name] for x in options if x.name in taken})


def refuse_for_quantitative(**options: object) -> None:
    if given := [name for name, value in options.items() if value is not None]:
        raise InputError(f"{', '.join(given)}: not for quantitative scores, which have no truth.")


def _is_set(value: object, option: inspect.Parameter) -> bool:
    if isinstance(value, list | tuple):
        return bool(value)
    return value != option.default if isinstance(value, str | bool) else value is not None
