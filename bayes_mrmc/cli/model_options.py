"""The options that set the models' priors and the length of sampling."""

from dataclasses import dataclass, replace
from typing import Annotated, Any

from bayes_mrmc.cli.declared import option
from bayes_mrmc.models.sampler_settings import SamplerSettings
from bayes_mrmc.tasks.priors import named_priors


@dataclass(frozen=True)
class DrawOptions:
    draws: Annotated[int | None, option("Computation", "Each chain's draws at first.")] = None
    most_draws: Annotated[
        int | None, option("Computation", "Give up after so many draws of each chain.")
    ] = None

    def applied_to(self, usual: SamplerSettings) -> SamplerSettings:
        cap = max(self.draws or 0, usual.most_draws) if self.most_draws is None else self.most_draws
        first = min(usual.draws, cap) if self.draws is None else self.draws
        return replace(usual, draws=first, most_draws=cap)


def model_priors(
    prior: Annotated[
        list[str] | None,
        option(
            "Priors", "Set one, as in summary.reader_scale=0.05 or latent.skill_sd=2.", "NAME=VALUE"
        ),
    ] = None,
    prior_difference: Annotated[
        tuple[float, float] | None, option("Priors", "Borrow from an earlier study.", "MEAN SD")
    ] = None,
    prior_weight: Annotated[
        float | None, option("Priors", "That prior's weight against a vague one. Default: 0.8.")
    ] = None,
) -> dict[str, Any]:
    return named_priors(prior, prior_difference, prior_weight)
