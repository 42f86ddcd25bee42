"""The options that set the models' priors and the length of sampling."""

from dataclasses import dataclass, replace
from typing import Annotated, Any

from bayes_mrmc.cli.declared import option
from bayes_mrmc.errors import InputError
from bayes_mrmc.models.sampler_settings import SamplerSettings


@dataclass(frozen=True)
class DrawOptions:
    draws: Annotated[int | None, option("Computation", "Per chain, to begin with.")] = None
    most_draws: Annotated[
        int | None, option("Computation", "Per chain, at which sampling gives up.")
    ] = None

    def applied_to(self, usual: SamplerSettings) -> SamplerSettings:
        cap = max(self.draws or 0, usual.most_draws) if self.most_draws is None else self.most_draws
        first = min(usual.draws, cap) if self.draws is None else self.draws
        return replace(usual, draws=first, most_draws=cap)


def model_priors(
    prior: Annotated[
        list[str] | None,
        option("Priors", "Such as summary.reader_scale=0.05 or latent.skill_sd=2.", "NAME=VALUE"),
    ] = None,
    prior_difference: Annotated[
        tuple[float, float] | None, option("Priors", "From an earlier study.", "MEAN SD")
    ] = None,
    prior_weight: Annotated[
        float | None, option("Priors", "Of that prior, against a vague one. Default: 0.8.")
    ] = None,
) -> dict[str, Any]:
    """A front function's `summary_priors` and `latent_priors`, where the options change them."""
    if prior_difference is None and prior_weight is not None:
        raise InputError("--prior-weight needs --prior-difference.")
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


def prior_settings(texts: list[str] | None, names: list[str]) -> dict[str, float]:
    """Parse the values of --prior, each of which must set one of `names` once."""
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
