"""`bayes-mrmc convert`."""

from pathlib import Path
from typing import Annotated, Literal

import typer

from bayes_mrmc.cli.common import Details, Device, Json, Report, Seed, check_outputs, present
from bayes_mrmc.cli.study_options import StudyInput, takes_study


@takes_study
def convert(
    study: StudyInput,
    out: Annotated[Path, typer.Option("--out", "-o", help="The file to write.")],
    to: Annotated[
        Literal["tidy", "imrmc"] | None,
        typer.Option(help="Default: imrmc for a name that ends in .imrmc, otherwise tidy."),
    ] = None,
    as_json: Json = False,
    details: Details = False,
    report: Report = None,
    seed: Seed = 0,
    device: Device = None,
) -> None:
    """Write a study as a tidy table or an iMRMC file.

    Nothing is drawn or computed, so the seed and the device do not change the file.
    """
    from bayes_mrmc.tasks.convert import convert

    check_outputs(report, study=out, inputs=study.paths)
    if device == "cuda":
        from bayes_mrmc.runtime import local_devices

        local_devices(device)  # the same error as from every other command
    present(convert(study.files, out, to=to, **study.options), as_json, details, report)
