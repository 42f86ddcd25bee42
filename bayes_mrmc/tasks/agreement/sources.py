"""What `simulate` and `size` need to hand quantitative scores over to their counterparts here."""

import os
from pathlib import Path

from bayes_mrmc.errors import InputError
from bayes_mrmc.models.netcdf import is_saved
from bayes_mrmc.quantitative import storage
from bayes_mrmc.simulation.quantitative.configuration import (
    QuantitativeConfiguration,
    load_quantitative,
)
from bayes_mrmc.tasks.agreement.front import load_agreement
from bayes_mrmc.tasks.agreement.result import Agreement


def open_quantitative(source: object) -> QuantitativeConfiguration | Agreement | None:
    """A quantitative configuration or a fit of agreement, saved or not; None for anything else."""
    if isinstance(source, Agreement):
        return source
    if isinstance(source, str | os.PathLike) and is_saved(Path(source), storage.KIND):
        return load_agreement(source)
    return load_quantitative(source)


def refuse_for_quantitative(**options: object) -> None:
    """Refuse those that were set: all but None, False and an empty list."""
    given = [
        name
        for name, value in options.items()
        if not (value is None or value is False or (isinstance(value, list | tuple) and not value))
    ]
    if given:
        raise InputError(f"{', '.join(given)}: not for quantitative scores, which have no truth.")
