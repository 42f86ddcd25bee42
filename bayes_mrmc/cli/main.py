"""The entry point, and the only place that sets anything for the whole process."""

import os
import sys
from collections.abc import Sequence
from importlib import import_module

import typer

from bayes_mrmc.errors import InputError

COMMANDS = (
    "analyze",
    "simulate",
    "threshold",
    "size",
    "operating",
    "interim",
    "agreement",
    "convert",
)


def main(arguments: Sequence[str] | None = None) -> None:
    # A CPU device per core lets chains and batches run side by side. JAX reads this on import.
    os.environ.setdefault("JAX_NUM_CPU_DEVICES", str(_usable_cores()))
    # Or JAX would take three quarters of a GPU at once, and a second command would find no room.
    os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
    app = typer.Typer(
        help="Bayesian analysis, simulation and sizing of multi-reader multi-case (MRMC) studies.",
        add_completion=False,
        no_args_is_help=True,
        pretty_exceptions_enable=False,
    )
    for name in COMMANDS:
        app.command()(getattr(import_module(f"bayes_mrmc.cli.{name}"), name))
    try:
        app(arguments, prog_name="bayes-mrmc")
    except InputError as error:
        from rich.console import Console

        from bayes_mrmc.report.terminal import inert

        Console(stderr=True).print(inert(f"Error: {error}"), soft_wrap=True)
        sys.exit(2)


def _usable_cores() -> int:
    if sys.platform == "linux":
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1
