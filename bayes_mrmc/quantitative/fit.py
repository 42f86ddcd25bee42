"""Fit the quantitative model."""

import numpy as np

from bayes_mrmc.errors import InputError, require_choice
from bayes_mrmc.models.sampler import Sites, sample
from bayes_mrmc.models.sampler_settings import SamplerSettings
from bayes_mrmc.quantitative.model import quantitative_model
from bayes_mrmc.quantitative.packing import pack
from bayes_mrmc.quantitative.pairs import Comparison, Panel
from bayes_mrmc.quantitative.parameters import UNITLESS, Parameters
from bayes_mrmc.quantitative.posterior import QuantitativeFit
from bayes_mrmc.quantitative.priors import QuantitativePriors
from bayes_mrmc.quantitative.profile import fit_profile
from bayes_mrmc.quantitative.scale import Scale, choose_scale

SPREADS = ("auto", "constant")
MOST_READINGS = 200_000
SETTINGS = SamplerSettings(draws=500, acceptance=0.8, trajectory=5.0)


def quantitative_refusal(panel: Panel) -> str | None:
    """Why the model does not apply to this study, if it does not."""
    score = panel.study.score
    if len(score) > MOST_READINGS:
        return f"The study has {len(score):,} readings; the model's limit is {MOST_READINGS:,}."
    if not panel.supported:
        return "The model needs two readers, and three cases that were each scored twice or more."
    if choose_scale(panel, may_bend=False).disagreement <= 1e-9 * np.abs(score).max():
        return (
            "The readings of each case are all the same, apart from a constant for each modality, "
            "so there is no disagreement to model."
        )
    return None


def fit_quantitative(
    panel: Panel,
    *,
    spread: str = "auto",
    scale: Scale | None = None,
    priors: QuantitativePriors | None = None,
    settings: SamplerSettings = SETTINGS,
    seed: int = 0,
    device: str | None = None,
    progress: bool = True,
) -> QuantitativeFit:
    """The posterior of the random-effects model, for readers and cases beyond the study's.

    With `spread="auto"` the limits follow the level if the differences do. A `scale` fixed in
    advance replaces the one that the data would choose, and makes the priors independent of them.
    """
    require_choice("spread", spread, SPREADS)
    priors = priors or QuantitativePriors()
    if refusal := quantitative_refusal(panel):
        raise InputError(refusal)
    comparisons = panel.supported
    scale = scale or choose_scale(panel, may_bend=spread == "auto")
    unit = scale.disagreement

    def parameters(sites: Sites) -> Parameters:
        return Parameters(
            **{
                name: draws.reshape(-1, *draws.shape[2:]) * (1 if name in UNITLESS else unit)
                for name, draws in sites.items()
            }
        )

    def watch(sites: Sites) -> dict[str, np.ndarray]:
        draws = parameters(sites)
        watched = {"the cases' variance": draws.case_variance()}
        for comparison in comparisons:
            mean, sd = draws.difference(comparison, panel.human)
            watched[f"the SD of {_name(panel, comparison)}"] = sd
            if comparison.test != comparison.reference:
                watched[f"the mean of {_name(panel, comparison)}"] = mean
        return {name: values.reshape(settings.chains, -1) for name, values in watched.items()}

    samples = sample(
        quantitative_model,
        pack(panel, scale, priors),
        keep=Parameters._fields,
        watch=watch,
        settings=settings,
        seed=seed,
        # A GPU adds this model's group totals in any order, so its draws do not repeat.
        device=device or "cpu",
        progress=progress,
    )
    draws = parameters(samples.sites)
    profile = fit_profile(panel, comparisons, scale, len(draws.mean), seed, vary=spread == "auto")
    diverged = samples.diverged.ravel()
    return QuantitativeFit(
        panel, spread, scale, profile, draws, diverged, priors, samples.diagnostics, seed
    )


def _name(panel: Panel, comparison: Comparison) -> str:
    kind, test, reference = comparison
    labels = panel.study.modalities
    return f"differences between {labels[test]} and {labels[reference]} ({kind.replace('_', ' ')})"
