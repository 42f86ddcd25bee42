"""Fit the quantitative model."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np
from jaxtyping import Float

from bayes_mrmc.errors import InputError, require_choice
from bayes_mrmc.models.sampler_settings import MappedSettings, SamplerSettings
from bayes_mrmc.quantitative.packing import pack
from bayes_mrmc.quantitative.pairs import Panel
from bayes_mrmc.quantitative.parameters import UNITLESS, Parameters
from bayes_mrmc.quantitative.posterior import QuantitativeFit, QuantitativePosterior
from bayes_mrmc.quantitative.priors import QuantitativePriors
from bayes_mrmc.quantitative.profile import fit_profile
from bayes_mrmc.quantitative.scale import Scale, choose_scale

SPREADS = ("auto", "constant")
MOST_READINGS = 200_000
SETTINGS = SamplerSettings(draws=500, acceptance=0.8, trajectory=5.0)
FULL_TRAJECTORY_READINGS = 2_000

type SiteDraws = Mapping[str, Float[np.ndarray, "chain draw ..."]]


def quantitative_refusal(panel: Panel) -> str | None:
    """Why the model does not apply to this study, if it does not."""
    if (readings := len(panel.study.score)) > MOST_READINGS:
        return f"The study has {readings:,} readings; the model's limit is {MOST_READINGS:,}."
    if not panel.supported:
        return "The model needs two readers, and three cases that were each scored twice or more."
    if choose_scale(panel, may_bend=False).disagreement <= 1e-9 * np.abs(panel.study.score).max():
        return (
            "The readings of each case are all the same, apart from a constant for each modality, "
            "so there is no disagreement to model."
        )
    return None


def fit_quantitative(
    panel: Panel,
    *,
    spread: str = "auto",
    priors: QuantitativePriors | None = None,
    settings: SamplerSettings = SETTINGS,
    seed: int = 0,
    device: str | None = None,
    progress: bool = True,
) -> QuantitativeFit:
    """The posterior of the random-effects model, for readers and cases beyond the study's.

    With `spread="auto"` the limits follow the level if the differences do.
    """
    # NumPyro is loaded only here, since `simulate` and `size` import this module for any source.
    from bayes_mrmc.models.sampler import sample
    from bayes_mrmc.quantitative.model import quantitative_model

    require_choice("spread", spread, SPREADS)
    if refusal := quantitative_refusal(panel):
        raise InputError(refusal)
    priors, scale = priors or QuantitativePriors(), choose_scale(panel, may_bend=spread == "auto")
    samples = sample(
        quantitative_model,
        pack(panel, scale, priors),
        keep=Parameters._fields,
        watch=lambda sites: watched(panel, sites),
        settings=shortened(settings, panel),
        seed=seed,
        # A GPU adds this model's group totals in any order, so its draws do not repeat.
        device=device or "cpu",
        progress=progress,
    )
    return QuantitativeFit(
        **vars(posterior_from(samples.sites, panel, spread, scale, seed)),
        diverged=samples.diverged.ravel(),
        priors=priors,
        diagnostics=samples.diagnostics,
        seed=seed,
    )


def shortened[Settings: (SamplerSettings, MappedSettings)](
    settings: Settings, panel: Panel
) -> Settings:
    """Shorten a large study's trajectories as its leapfrog steps shorten, so that it takes no more.

    The step size falls as the fourth root of the number of effects. The posterior meanwhile nears
    a normal one, which the quarter turn that is left at the largest size crosses best.
    """
    share = min(FULL_TRAJECTORY_READINGS / len(panel.study.score), 1) ** 0.25
    return replace(settings, trajectory=share * settings.trajectory)


def watched(panel: Panel, sites: SiteDraws) -> dict[str, Float[np.ndarray, "chain draw"]]:
    """The quantities that must converge, by their names in a report."""
    draws, labels = _parameters(sites, 1.0), panel.study.modalities
    found = {"the cases' variance": draws.case_variance()}
    for comparison in panel.supported:
        kind, test, reference = comparison
        name = f"between {labels[test]} and {labels[reference]} ({kind.replace('_', ' ')})"
        mean, found[f"the SD of differences {name}"] = draws.difference(comparison, panel.human)
        if test != reference:
            found[f"the mean of differences {name}"] = mean
    return {name: values.reshape(len(sites["mean"]), -1) for name, values in found.items()}


def posterior_from(
    sites: SiteDraws, panel: Panel, spread: str, scale: Scale, seed: int
) -> QuantitativePosterior:
    """Put the sampler's draws on the model's scale, and add the profile of the spread."""
    draws = _parameters(sites, scale.disagreement)
    profile = fit_profile(panel, scale, len(draws.mean), seed, vary=spread == "auto")
    return QuantitativePosterior(panel, spread, scale, profile, draws)


def _parameters(sites: SiteDraws, unit: float) -> Parameters:
    joined = {name: draws.reshape(-1, *draws.shape[2:]) for name, draws in sites.items()}
    return Parameters(**{name: x if name in UNITLESS else x * unit for name, x in joined.items()})
