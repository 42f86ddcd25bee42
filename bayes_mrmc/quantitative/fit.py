"""A fit of the quantitative model: sampled, or read back from its ArviZ DataTree."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np
from jaxtyping import Bool, Float

from bayes_mrmc.errors import InputError
from bayes_mrmc.models import netcdf
from bayes_mrmc.models.diagnostics import Diagnostics
from bayes_mrmc.models.sampler_settings import MappedSettings, SamplerSettings
from bayes_mrmc.quantitative.packing import pack
from bayes_mrmc.quantitative.pairs import Comparison, Panel
from bayes_mrmc.quantitative.parameters import UNITLESS, Parameters, QuantitativePriors
from bayes_mrmc.quantitative.posterior import QuantitativePosterior
from bayes_mrmc.quantitative.spread import Profile, Scale, choose_scale, fit_profile

if TYPE_CHECKING:
    from xarray import DataTree

MOST_READINGS, FULL_TRAJECTORY_READINGS = 200_000, 2_000
SETTINGS = SamplerSettings(warmup=300, draws=500, acceptance=0.8, trajectory=5.0)
SAVED_KIND, FORMAT_VERSION = "fit of agreement", 2

type SiteDraws = Mapping[str, Float[np.ndarray, "chain draw ..."]]


@dataclass(frozen=True, eq=False, repr=False)
class QuantitativeFit(QuantitativePosterior):
    diverged: Bool[np.ndarray, " draw"]
    priors: QuantitativePriors
    diagnostics: Diagnostics
    seed: int

    @property
    def alerts(self) -> tuple[str, ...]:
        return () if self.diagnostics.converged else (self.diagnostics.verdict,)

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
) -> QuantitativeFit:
    """The posterior of the random-effects model, for readers and cases beyond the study's."""
    # NumPyro is loaded only here, since `simulate` and `size` import this module for any source.
    from bayes_mrmc.models.sampler import sample
    from bayes_mrmc.quantitative.model import quantitative_model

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
    posterior = vars(posterior_from(samples.sites, panel, spread, scale, seed)).values()
    return QuantitativeFit(*posterior, samples.diverged.ravel(), priors, samples.diagnostics, seed)


def shortened[T: (SamplerSettings, MappedSettings)](settings: T, panel: Panel) -> T:
    """Shorten a large study's trajectories as its leapfrog steps shorten, so that it takes no more.

    The step size falls as the fourth root of the number of effects. The posterior meanwhile nears
    a normal one, which the quarter turn that is left at the largest size crosses best.
    """
    share = min(FULL_TRAJECTORY_READINGS / len(panel.study.score), 1) ** 0.25
    return replace(settings, trajectory=share * settings.trajectory)


def watched(panel: Panel, sites: SiteDraws) -> dict[str, Float[np.ndarray, "chain draw"]]:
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


def posterior_from(
    sites: SiteDraws, panel: Panel, spread: str, scale: Scale, seed: int
) -> QuantitativePosterior:
    """Put the sampler's draws on the model's scale, and add the profile of the spread."""
    draws = _parameters(sites, scale.disagreement)
    profile = fit_profile(panel, scale, len(draws.mean), seed, vary=spread == "auto")
    return QuantitativePosterior(panel, spread, scale, profile, draws)


def as_tree(fit: QuantitativeFit, reference: str | None, **records: Any) -> "DataTree":
    """The readings, and on the model's scale the parameters and each comparison's differences."""
    from xarray import Dataset

    panel, chains, profile, posterior = fit.panel, fit.diagnostics.chains, fit.profile, {}
    names, readers = panel.study.modalities, panel.study.readers
    for name, draws in fit.draws._asdict().items():
        axis = "cell" if name.startswith("reader_") else "modality"
        posterior[name] = (axis,) if draws.ndim > 1 else (), draws
    comparisons = [
        Comparison(kind, b, a) if names[a] == str(reference) else Comparison(kind, a, b)
        for kind, a, b in panel.supported
    ]
    means, sds = np.stack([fit.draws.difference(x, panel.human) for x in comparisons], axis=-1)
    posterior["difference_mean"] = ("comparison",), means
    posterior["difference_sd"] = ("comparison",), sds
    posterior["log_spread_factor"] = ("knot",), profile.log_factor
    labels = {
        "modality": names,
        "cell": [f"{readers[reader]} in {names[modality]}" for modality, reader in fit.cells],
        "comparison": [f"{names[a]} - {names[b]}, {kind}" for kind, a, b in comparisons],
        "knot": profile.knots.tolist(),
    }
    groups = {
        "posterior": netcdf.draws_dataset(posterior, chains, labels),
        "sample_stats": netcdf.draws_dataset({"diverging": ((), fit.diverged)}, chains, labels),
        "observed_data": netcdf.study_dataset(panel.study),
        "constant_data": Dataset({"share": ("level", profile.shares)}, {"level": profile.levels}),
    }
    own = {x: getattr(fit, x) for x in ("spread", "scale", "priors", "diagnostics", "seed")}
    attributes = netcdf.json_attributes(algorithms=panel.algorithms, **own, **records)
    return netcdf.make_tree(groups, SAVED_KIND, FORMAT_VERSION, **attributes)


def from_tree(tree: "DataTree") -> QuantitativeFit:
    """The inverse of `as_tree`. A part that is lost raises KeyError, TypeError or ValueError."""

    def fact(name: str) -> Any:
        return json.loads(tree.attrs[name])

    draws, knots = netcdf.read_draws(tree["posterior"]), tree["posterior/knot"].to_numpy()
    levels, shares = (tree["constant_data"][name].to_numpy() for name in ("level", "share"))
    study = netcdf.study_from_dataset(tree["observed_data"].dataset)
    if tree.attrs[netcdf.VERSION_ATTRIBUTE] == 1:
        # Its differences took the earlier label as the reference, whatever the labels meant.
        study = replace(study, modality_order=study.modalities)
    return QuantitativeFit(
        Panel(study, tuple(fact("algorithms"))),
        fact("spread"),
        Scale(**fact("scale")),
        Profile(knots, draws["log_spread_factor"], levels, shares),
        Parameters(*(draws[name] for name in Parameters._fields)),
        netcdf.read_draws(tree["sample_stats"])["diverging"],
        QuantitativePriors(**fact("priors")),
        Diagnostics(**fact("diagnostics")),
        fact("seed"),
    )


def _parameters(sites: SiteDraws, unit: float) -> Parameters:
    joined = {name: draws.reshape(-1, *draws.shape[2:]) for name, draws in sites.items()}
    return Parameters(**{name: x if name in UNITLESS else x * unit for name, x in joined.items()})
