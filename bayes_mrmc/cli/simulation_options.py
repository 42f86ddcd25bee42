"""The options that `simulate` and `operating` share, and the steps around their runs."""

import os
import sys
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from bayes_mrmc.cli import common, endpoint_options
from bayes_mrmc.cli.common import option
from bayes_mrmc.errors import InputError
from bayes_mrmc.estimators.registry import usual_name

if TYPE_CHECKING:
    from bayes_mrmc.models.sampler_settings import MappedSettings


Config = Annotated[
    str, typer.Argument(help="A preset such as HH-1.5, an .irm or .toml file, or a saved fit.")
]
Standalone = Annotated[
    list[str] | None, option("Analysis", "A modality that is an algorithm.", "LABEL")
]
Margin = Annotated[float | None, option("Analysis", "The largest acceptable loss, such as 0.05.")]
Draws = Annotated[int | None, option("Computation", "Per chain of each latent fit.")]
Seed = Annotated[int | None, option("Computation", "Default: the file's, or 0.")]
Checkpoint = Annotated[
    Path | None, option("Computation", "Save progress here, and resume from here.")
]
Coordinator = Annotated[
    str | None, option("Several hosts", "Where host 0 listens.", "ADDRESS:PORT")
]
Hosts = Annotated[int | None, option("Several hosts", "How many there are.")]
Host = Annotated[int | None, option("Several hosts", "Which this is, from 0.")]


def _fitted_endpoint(values: Mapping[str, Any]) -> str:
    """Settings that come without a name are about a saved fit's own endpoint."""
    from bayes_mrmc.models.netcdf import is_saved
    from bayes_mrmc.tasks.analyze import load_analysis

    path = Path(values["config"])
    return usual_name(load_analysis(path).endpoint) if is_saved(path) else "auc"


takes_endpoint = partial(endpoint_options.takes_endpoint, usual=_fitted_endpoint)


def sampler(draws: int | None) -> "MappedSettings | None":
    from bayes_mrmc.models.sampler_settings import MappedSettings

    return None if draws is None else MappedSettings(draws=draws)


def open_config(config: str, report: Path | None, **outputs: Path | None) -> Any:
    """The configuration or saved fit, once it is known that no output would overwrite it."""
    from bayes_mrmc.simulation.quantitative.configuration import load_quantitative
    from bayes_mrmc.tasks.simulate.setup import open_source

    loaded = load_quantitative(config) or open_source(config)
    inputs = getattr(loaded, "path", Path(config)), getattr(loaded, "like", None)
    common.check_outputs(report, inputs, **outputs)
    return loaded


@contextmanager
def running(
    checkpoint: Path | None, coordinator: str | None, hosts: int | None, host: int | None
) -> Iterator[None]:
    """Join any other hosts, and on Ctrl-C say how to resume."""
    from bayes_mrmc.simulation import join_hosts

    with ExitStack() as stack:
        if coordinator is not None and hosts is not None and host is not None:
            join_hosts(coordinator, hosts, host)
            # JAX's transport reports its connections on standard output, which would break JSON.
            output = os.dup(1)
            stack.callback(os.close, output)
            stack.callback(os.dup2, output, 1)
            os.dup2(2, 1)
        elif (coordinator, hosts, host) != (None, None, None):
            raise InputError("--coordinator, --hosts and --host go together.")
        try:
            yield
        except KeyboardInterrupt:
            advice = (
                "The same command resumes." if checkpoint else "With --checkpoint a run can resume."
            )
            print(f"Stopped. {advice}", file=sys.stderr)
            raise
