"""The entry point, and the only place that sets anything for the whole process."""

import atexit
import gc
import io
import os
import sys
from collections.abc import Sequence
from importlib import import_module
from typing import Any

import typer
from typer.core import TyperCommand, TyperOption

from bayes_mrmc.cli.cache import keep_compilations
from bayes_mrmc.cli.flags import as_flag
from bayes_mrmc.errors import InputError
from bayes_mrmc.origin import Origin, typed
from bayes_mrmc.runtime import usable_cores
from bayes_mrmc.spelling import speller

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


class _Command(TyperCommand):
    """Refuses a second value for an option that takes one, where Typer would keep the last."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        given = self.make_parser(ctx).parse_args(list(args))[2]
        for each in given:
            if not isinstance(each, TyperOption) or each.multiple or given.count(each) == 1:
                continue
            if not each.is_flag or each.secondary_opts:
                names = "/".join([*each.opts, *each.secondary_opts])
                raise InputError(f"{names} is given more than once, but takes one value.")
        ctx.meta["words"] = [*ctx.command_path.split(), *args]
        return super().parse_args(ctx, args)

    def invoke(self, ctx: Any) -> Any:
        """Reports that are made meanwhile show the command as it was typed."""
        arguments = (each for each in self.params if not isinstance(each, TyperOption))
        source = next((ctx.params[each.name] for each in arguments), None)
        token = typed.set(Origin.of_shell(ctx.meta["words"], source, ctx.params))
        try:
            return super().invoke(ctx)
        finally:
            typed.reset(token)


def main(arguments: Sequence[str] | None = None) -> None:
    # A CPU device per core lets chains and batches run side by side. JAX reads this on import.
    os.environ.setdefault("JAX_NUM_CPU_DEVICES", str(usable_cores()))
    # Or JAX would take three quarters of a GPU at once, and a second command would find no room.
    os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
    keep_compilations()
    # Imports make many lasting objects, which the collector would visit again and again.
    gc.set_threshold(50_000, 100)
    atexit.register(gc.freeze)
    if isinstance(sys.stdout, io.TextIOWrapper):
        # A label that the terminal's encoding lacks is then escaped, as on standard error.
        sys.stdout.reconfigure(errors="backslashreplace")
    app = typer.Typer(
        help="Bayesian analysis, simulation and sizing of multi-reader multi-case (MRMC) studies.",
        add_completion=False,
        no_args_is_help=True,
        pretty_exceptions_enable=False,
    )
    app.callback()(lambda: None)  # so that a lone command is still named
    first = (sys.argv[1:] if arguments is None else arguments)[:1]
    for name in [each for each in COMMANDS if each in first] or COMMANDS:
        app.command(cls=_Command)(getattr(import_module(f"bayes_mrmc.cli.{name}"), name))
    spelling = speller.set(as_flag)
    try:
        app(arguments, prog_name="bayes-mrmc")
    except InputError as error:
        from bayes_mrmc.report.terminal import Terminal, inert

        Terminal(stderr=True).print(inert(f"Error: {error}"), soft_wrap=True)
        sys.exit(2)
    finally:
        speller.reset(spelling)
