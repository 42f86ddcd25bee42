"""Priors as the command line and a protocol write them. No library loads until one is given."""

from collections.abc import Sequence
from typing import Any

from bayes_mrmc.errors import InputError
from bayes_mrmc.spelling import option


def named_priors(
    prior: Sequence[str] | None = None,
    prior_difference: tuple[float, float] | None = None,
    prior_weight: float | None = None,
) -> dict[str, Any]:
    """A front function's `summary_priors` and `latent_priors`, where the options change them."""
    if prior_difference is None and prior_weight is not None:
        raise InputError(f"{option('prior_weight')} needs {option('prior_difference')}.")
    if prior is None and prior_difference is None:
        return {}

    from bayes_mrmc.models.latent import LatentPriors
    from bayes_mrmc.models.summary import DifferencePrior, SummaryPriors

    kinds = {"summary": SummaryPriors, "latent": LatentPriors}
    names = [f"{model}.{name}" for model, kind in kinds.items() for name in vars(kind())]
    names.remove("summary.difference")
    given: dict[str, dict[str, Any]] = {model: {} for model in kinds}
    for name, value in prior_settings(prior, names).items():
        model, setting = name.split(".")
        given[model][setting] = value
    if prior_difference is not None:
        weight = DifferencePrior.weight if prior_weight is None else prior_weight
        given["summary"]["difference"] = DifferencePrior(*prior_difference, weight)
    return {f"{model}_priors": kinds[model](**own) for model, own in given.items() if own}


def prior_settings(texts: Sequence[str] | None, names: list[str]) -> dict[str, float]:
    """Parse the values of `prior`, each of which must set one of `names` once."""
    found = {}
    for text in texts or ():
        name, _, value = text.partition("=")
        if name not in names:
            raise InputError(f"There is no prior setting {name!r}. Choose from {', '.join(names)}.")
        if name in found:
            raise InputError(f"{option('prior')} sets {name} twice.")
        try:
            found[name] = float(value)
        except ValueError as error:
            raise InputError(f"{option('prior')} takes NAME=NUMBER; got {text!r}.") from error
    return found
