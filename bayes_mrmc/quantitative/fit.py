"""A fit of agreement: each comparison's limits, and the random-effects model of all readings."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np
from jaxtyping import Bool, Float

from bayes_mrmc.errors import InputError
from bayes_mrmc.models.diagnostics import Diagnostics
from bayes_mrmc.models.sampler_settings import SamplerSettings
from bayes_mrmc.quantitative.limits import LimitDraws, fit_limits
from bayes_mrmc.quantitative.packing import pack
from bayes_mrmc.quantitative.pairs import Comparison, PairKind, Pairs, Panel
from bayes_mrmc.quantitative.parameters import UNITLESS, Parameters, QuantitativePriors
from bayes_mrmc.quantitative.posterior import QuantitativePosterior
from bayes_mrmc.quantitative.released import ReleasedLimits
from bayes_mrmc.quantitative.spread import choose_scale, level_profile
from bayes_mrmc.quantitative.units import Units

MOST_READINGS, FULL_TRAJECTORY_READINGS = 200_000, 2_000
SETTINGS = SamplerSettings(warmup=300, draws=500, acceptance=0.8, trajectory=5.0)

type SiteDraws = Mapping[str, Float[np.ndarray, "chain draw ..."]]


@dataclass(frozen=True, eq=False, repr=False)
class QuantitativeFit(QuantitativePosterior):
    """Its `panel` has the readings that are `modelled`, out of those of the `whole` one."""

    whole: Panel
    modelled: Bool[np.ndarray, " reading"]
    limits: dict[Comparison, LimitDraws] | None
    """It is None for a fit that was saved in format 1 or 2."""
    diverged: Bool[np.ndarray, " draw"]
    priors: QuantitativePriors
    diagnostics: Diagnostics
    seed: int

    @property
    def alerts(self) -> tuple[str, ...]:
        scope = " The limits of agreement do not rest on the sampler." if self.limits else ""
        return () if self.diagnostics.converged else (self.diagnostics.verdict + scope,)

    @property
    def follows_level(self) -> bool:
        """Whether the spread of any comparison credibly changes with the level."""
        return any(self.differences(each).widens for each in self.whole.supported)

    def differences(self, comparison: Comparison) -> LimitDraws | ReleasedLimits:
        """The differences for new readers on new cases, mixed as the study's cases are."""
        if self.limits is None:
            return ReleasedLimits.of(self, comparison)
        if comparison in self.limits:
            return self.limits[comparison]
        return self.limits[Comparison(comparison.kind, *comparison[:0:-1])].reversed()

    def __repr__(self) -> str:
        return f"QuantitativeFit on {self.scale.describe()}. {self.diagnostics.verdict}"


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
    seed: int = 0,
    device: str | None = None,
    progress: bool = True,
    spread: str = "auto",
    priors: QuantitativePriors | None = None,
    settings: SamplerSettings = SETTINGS,
    units: Units = Units.SCORES,
) -> QuantitativeFit:
    """The posterior for readers and cases beyond the study's."""
    # NumPyro is loaded only here, since `simulate` and `size` import this module for any source.
    from bayes_mrmc.models.sampler import sample
    from bayes_mrmc.quantitative.model import quantitative_model

    if refusal := quantitative_refusal(panel):
        raise InputError(refusal)
    whole, priors, modelled = panel, priors or QuantitativePriors(), not_copied(panel)
    limits = {x: fit_limits(Pairs(whole, x), seed, units, spread, priors) for x in whole.supported}
    panel = replace(whole, study=whole.study.subset(modelled))
    if quantitative_refusal(panel):
        panel, modelled = whole, np.ones_like(modelled)
    scale = choose_scale(panel, may_bend=spread == "auto")
    samples = sample(
        quantitative_model,
        pack(panel, scale, priors),
        keep=Parameters._fields,
        watch=lambda sites: _watched(panel, sites),
        settings=_shortened(settings, panel),
        seed=seed,
        device=device,
        progress=progress,
    )
    draws = _parameters(samples.sites, scale.disagreement)
    model = panel, spread, scale, level_profile(panel, scale, len(draws.mean)), draws
    record = samples.diverged.ravel(), priors, samples.diagnostics, seed
    return QuantitativeFit(*model, whole, modelled, limits, *record)


def not_copied(panel: Panel) -> Bool[np.ndarray, " reading"]:
    """Leave out the repeated scores of a modality that mostly repeats another, beyond chance.

    They say nothing new, and no normal model holds them. One reading stays, to keep the modality.
    """
    study, kept = panel.study, np.ones(len(panel.study.score), bool)
    for each in (x for x in panel.supported if x.kind == PairKind.WITHIN_READER):
        rows = Pairs(panel, each).listed()
        rows = rows[:, np.equal(*panel.repeat[rows])]
        others = Pairs(panel, each._replace(kind=PairKind.BETWEEN_BOTH)).listed()
        tied, by_chance = (np.equal(*study.score[x]) for x in (rows, others))
        if tied.mean() > (1 + by_chance.sum() / max(len(by_chance), 1)) / 2:
            kept[rows[0, tied]] = False
            kept[rows[0, 0]] |= not kept[study.modality == each.test].any()
    return kept


def _shortened(settings: SamplerSettings, panel: Panel) -> SamplerSettings:
    """Shorten a large study's trajectories as its leapfrog steps shorten, so that it takes no more.

    The step size falls as the fourth root of the number of effects. The posterior meanwhile nears
    a normal one, which the quarter turn that is left at the largest size crosses best.
    """
    share = min(FULL_TRAJECTORY_READINGS / len(panel.study.score), 1) ** 0.25
    return replace(settings, trajectory=share * settings.trajectory)


def _watched(panel: Panel, sites: SiteDraws) -> dict[str, Float[np.ndarray, "chain draw"]]:
    """The quantities that must converge, by their names in a report."""
    draws = _parameters(sites, 1.0)
    found = {"the cases' variance": draws.case_variance()}
    for comparison in panel.supported:
        kind, test, reference = comparison.labelled(panel.study.modalities)
        name = f"between {test} and {reference} ({kind.replace('_', ' ')})"
        mean, found[f"the SD of differences {name}"] = draws.difference(comparison, panel.human)
        if test != reference:
            found[f"the mean of differences {name}"] = mean
    return {name: values.reshape(len(sites["mean"]), -1) for name, values in found.items()}


def _parameters(sites: SiteDraws, unit: float) -> Parameters:
    joined = {name: draws.reshape(-1, *draws.shape[2:]) for name, draws in sites.items()}
    return Parameters(**{name: x if name in UNITLESS else x * unit for name, x in joined.items()})
