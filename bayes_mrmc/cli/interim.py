"""`bayes-mrmc interim`."""

from typing import Any

from bayes_mrmc.cli.declared import command
from bayes_mrmc.cli.endpoint_options import endpoint_of_study
from bayes_mrmc.cli.model_options import model_priors
from bayes_mrmc.cli.output import Output
from bayes_mrmc.cli.study_options import StudyInput, study_input
from bayes_mrmc.errors import InputError


@command(
    "interim.py", study=study_input, endpoint=endpoint_of_study, priors=model_priors, output=Output
)
def interim(study: StudyInput, priors: dict[str, Any], output: Output, **options: Any) -> None:
    """Look at an unfinished study: the predictive probability of its final success."""
    output.check(study.paths)
    if "latent_priors" in priors:
        raise InputError("An interim look uses the summary model, so latent priors do not apply.")
    read, reading = study.for_front(options.get("protocol"))

    from bayes_mrmc.tasks.interim import interim

    output.present(interim(read, **priors, **reading, **options))
