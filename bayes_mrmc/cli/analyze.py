"""`bayes-mrmc analyze`."""

from pathlib import Path
from typing import Annotated, Any

from bayes_mrmc.cli.declared import command, option
from bayes_mrmc.cli.endpoint_options import endpoint_of_study
from bayes_mrmc.cli.model_options import DrawOptions, model_priors
from bayes_mrmc.cli.output import Output, Save
from bayes_mrmc.cli.study_options import StudyInput, study_input
from bayes_mrmc.errors import InputError
from bayes_mrmc.models.sampler_settings import SamplerSettings


@command(
    "analyze/request.py",
    study=study_input,
    endpoint=endpoint_of_study,
    priors=model_priors,
    draws=DrawOptions,
    output=Output,
)
def analyze(
    study: StudyInput,
    priors: dict[str, Any],
    draws: DrawOptions,
    output: Output,
    save: Save = None,
    roc: Annotated[Path | None, option("Output", "Write the ROC curves as CSV.")] = None,
    **options: Any,
) -> None:
    """Compare modalities: posteriors, classical results and variance components."""
    output.check(study.paths, analysis=save, roc=roc)
    read, reading = study.for_front(options.get("protocol"))
    if "protocol" in options and (save or roc):
        raise InputError(
            "--save and --roc are for one endpoint. Analyse it without --protocol, or in Python "
            "take its analysis from the result's endpoints."
        )

    from bayes_mrmc.study.text import write_csv
    from bayes_mrmc.tasks.analyze import analyze
    from bayes_mrmc.tasks.analyze.curves import reader_curves

    if roc is not None:
        reader_curves(read)  # refuses now if there are no curves to write
    sampler = None if draws == DrawOptions() else draws.applied_to(SamplerSettings())
    result = analyze(read, sampler=sampler, **priors, **reading, **options)
    if save is not None:
        result.save(save)
    if roc is not None:
        write_csv(result.roc.to_frame(), roc)
    output.present(result)
