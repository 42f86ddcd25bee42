"""The options that set the priors of the summary and latent models."""

from dataclasses import fields
from typing import TYPE_CHECKING, Annotated, Any

from bayes_mrmc.cli.common import option
from bayes_mrmc.errors import InputError

if TYPE_CHECKING:
    from bayes_mrmc.models.latent import LatentPriors
    from bayes_mrmc.models.summary import SummaryPriors


Prior = Annotated[
    list[str] | None,
    option("Priors", "Such as summary.reader_scale=0.05 or latent.skill_sd=2.", "NAME=VALUE"),
]
PriorDifference = Annotated[
    tuple[float, float] | None, option("Priors", "From an earlier study.", "MEAN SD")
]
PriorWeight = Annotated[
    float | None, option("Priors", "Of that prior, against a vague one. Default: 0.8.")
]


def priors(
    texts: list[str] | None, difference: tuple[float, float] | None, weight: float | None
) -> tuple["SummaryPriors | None", "LatentPriors | None"]:
    """From the values of the three options; None for a model that they leave as it is."""
    from bayes_mrmc.models.latent import LatentPriors
    from bayes_mrmc.models.summary import DifferencePrior, SummaryPriors

    names = [f"summary.{name}" for name in ("reader_scale", "modality_reader_scale", "widening")]
    names += [f"latent.{each.name}" for each in fields(LatentPriors)]
    models: dict[str, dict[str, Any]] = {"summary": {}, "latent": {}}
    for name, value in settings(texts, names).items():
        model, setting = name.split(".")
        models[model][setting] = value
    summary, latent = models.values()
    if difference is not None:
        weight = DifferencePrior.weight if weight is None else weight
        summary["difference"] = DifferencePrior(*difference, weight)
    elif weight is not None:
        raise InputError("--prior-weight needs --prior-difference.")
    return SummaryPriors(**summary) if summary else None, LatentPriors(**latent) if latent else None


def settings(texts: list[str] | None, names: list[str]) -> dict[str, float]:
    """From the values of --prior."""
    found = {}
    for text in texts or ():
        name, _, value = text.partition("=")
        if name not in names:
            raise InputError(f"There is no prior setting {name!r}. Choose from {', '.join(names)}.")
        if name in found:
            raise InputError(f"--prior sets {name} twice.")
        try:
            found[name] = float(value)
        except ValueError as error:
            raise InputError(f"--prior takes NAME=NUMBER; got {text!r}.") from error
    return found
