"""`bayes-mrmc agreement`."""

from typing import Annotated, Any

from bayes_mrmc.cli.declared import command, option
from bayes_mrmc.cli.model_options import DrawOptions
from bayes_mrmc.cli.output import Output, Save
from bayes_mrmc.cli.study_options import StudyInput, study_input
from bayes_mrmc.tasks.priors import prior_settings


@command("agreement/analysis.py", study=study_input, draws=DrawOptions, output=Output)
def agreement(
    study: StudyInput,
    draws: DrawOptions,
    output: Output,
    prior: Annotated[
        list[str] | None, option("Model", "Set a prior, as in reader_scale=0.5.", "NAME=VALUE")
    ] = None,
    save: Save = None,
    **options: Any,
) -> None:
    """Limits of agreement for quantitative scores, and an algorithm against readers."""
    output.check(study.paths, agreement=save)
    read = study.read()

    from bayes_mrmc.quantitative.fit import SETTINGS
    from bayes_mrmc.quantitative.parameters import QuantitativePriors
    from bayes_mrmc.tasks.agreement.analysis import agreement

    priors = QuantitativePriors(**prior_settings(prior, [*vars(QuantitativePriors())]))
    result = agreement(read, priors=priors, sampler=draws.applied_to(SETTINGS), **options)
    if save is not None:
        result.save(save)
    output.present(result)
