"""The options that `simulate` and `operating` share, and the steps around their runs."""

import os
import sys
from collections.abc import Generator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

import typer

from bayes_mrmc.cli.declared import option
from bayes_mrmc.cli.endpoint_options import endpoint_of_config
from bayes_mrmc.cli.model_options import model_priors
from bayes_mrmc.cli.output import Output
from bayes_mrmc.errors import InputError
from bayes_mrmc.models.sampler_settings import MappedSettings

Config = Annotated[
    str, typer.Argument(help="A preset such as HH-1.5, an .irm or .toml file, or a saved fit.")
]


@dataclass(frozen=True)
class Hosts:
    coordinator: Annotated[
        str | None, option("Several hosts", "Where host 0 listens.", "ADDRESS:PORT")
    ] = None
    hosts: Annotated[int | None, option("Several hosts", "The number of hosts.")] = None
    host: Annotated[int | None, option("Several hosts", "This host's number, from 0.")] = None

    @property
    def writes(self) -> bool:
        """All hosts print the same result, and may share a disk, so only the first writes."""
        return not self.host

    @contextmanager
    def running(self, checkpoint: Path | None) -> Generator[None]:
        """Join any other hosts, and on Ctrl-C say how to resume."""
        from bayes_mrmc.simulation import join_hosts

        with ExitStack() as stack:
            if self.coordinator is not None and self.hosts is not None and self.host is not None:
                join_hosts(self.coordinator, self.hosts, self.host)
                # JAX's transport reports its connections on standard output, which breaks JSON.
                output = os.dup(1)
                stack.callback(os.close, output)
                stack.callback(os.dup2, output, 1)
                os.dup2(2, 1)
            elif self != Hosts():
                raise InputError("--coordinator, --hosts and --host go together.")
            try:
                yield
            except KeyboardInterrupt:
                again, next_time = "The same command resumes", "With --checkpoint a run can resume"
                print(f"Stopped. {again if checkpoint else next_time}.", file=sys.stderr)
                raise


def _sampler(
    draws: Annotated[int | None, option("Computation", "The draws of each latent chain.")] = None,
) -> MappedSettings | None:
    return None if draws is None else MappedSettings(draws=draws)


GROUPS = {
    "endpoint": endpoint_of_config,
    "priors": model_priors,
    "sampler": _sampler,
    "hosts": Hosts,
    "output": Output,
}


def open_config(
    config: str, output: Output, checkpoint: Path | None, **outputs: Path | None
) -> Any:
    """Open the configuration or saved fit, and refuse any output that would overwrite it."""
    from bayes_mrmc.simulation.quantitative.configuration import load_quantitative
    from bayes_mrmc.tasks.simulate.setup import open_source

    loaded = load_quantitative(config) or open_source(config)
    inputs = getattr(loaded, "path", Path(config)), getattr(loaded, "like", None)
    output.check(inputs, **outputs, checkpoint=checkpoint)
    return loaded
