"""`bayes-mrmc convert`."""

from pathlib import Path
from typing import Annotated, Literal

from bayes_mrmc.cli.declared import command, option
from bayes_mrmc.cli.output import Output
from bayes_mrmc.cli.study_options import StudyInput, study_input
from bayes_mrmc.runtime import host_device_name

_UNUSED = option("Computation", "Nothing is drawn or computed, so it does not change the file.")


@command(None, study=study_input, output=Output)
def convert(
    study: StudyInput,
    output: Output,
    out: Annotated[Path, option(None, "The file to write.", None, "--out", "-o")],
    to: Annotated[
        Literal["tidy", "imrmc"] | None,
        option(None, "Default: imrmc for a name that ends in .imrmc, otherwise tidy."),
    ] = None,
    seed: Annotated[int, _UNUSED] = 0,
    device: Annotated[Literal["cpu", "cuda"] | None, _UNUSED] = None,
) -> None:
    """Write a study as a tidy table or an iMRMC file."""
    from bayes_mrmc.tasks.convert import convert

    output.check(study.paths, study=out)
    host_device_name(device)  # the same error as from every other command
    output.present(convert(study.files, out, to=to, **study.options))
