"""A latent fit as an ArviZ DataTree, and back."""

import json
from typing import TYPE_CHECKING

import numpy as np

from bayes_mrmc.estimators.ustat import COMPONENTS
from bayes_mrmc.models.diagnostics import Diagnostics
from bayes_mrmc.models.latent.components import SHARES
from bayes_mrmc.models.latent.curves import LatentDraws
from bayes_mrmc.models.latent.priors import LatentPriors
from bayes_mrmc.models.latent.result import LatentFit
from bayes_mrmc.models.latent.sensitivity import log_priors
from bayes_mrmc.models.netcdf import draws_dataset, json_attributes, read_draws, study_dataset
from bayes_mrmc.models.sampler_settings import SamplerSettings
from bayes_mrmc.study.contrasts import Pair
from bayes_mrmc.study.study import Study

if TYPE_CHECKING:
    from xarray import DataTree

CURVE = ("modality", "reader")
DIMENSIONS = {
    "auc": ("modality",),
    "tied_auc": ("modality",),
    "reader_auc": CURVE,
    "reader_tied_auc": CURVE,
    "skill": ("modality",),
    "sd_reader": (),
    "sd_modality_reader": (),
    "variety": ("modality",),
    "shares": ("truth", "term"),
    "noise": ("modality", "truth"),
    "modality_spread": ("modality",),
    "separation": CURVE,
    "spread": CURVE,
    "cutpoint": (*CURVE, "cut"),
    "cut_scale": (),
    "cut_centre": ("modality",),
    "sd_log_spread": (),
    "cluster_shares": ("cluster_term",),
    "cluster_correlation": (),
}


def as_tree(fit: LatentFit) -> "DataTree":
    from xarray import Dataset, DataTree

    study, chains = fit.study, fit.diagnostics.chains
    names, pairs = study.modalities, fit.pairs
    posterior = {
        name: (DIMENSIONS[name], draws)
        for name, draws in fit.draws._asdict().items()
        if draws is not None and name in DIMENSIONS
    }
    components = np.stack([fit.auc_components(name) for name in names], axis=1)
    posterior["auc_components"] = ("modality", "component"), components
    sampled = fit.priors.draw(len(fit.diverged), len(names), len(study.readers), fit.seed)
    prior = {name: (DIMENSIONS[name], draws) for name, draws in sampled.items()}
    if pairs:
        tests, references = np.transpose(pairs)
        prior["difference"] = (
            ("contrast",),
            sampled["auc"][:, tests] - sampled["auc"][:, references],
        )
        for name, tied in ("difference", False), ("tied_difference", True):
            posterior[name] = ("contrast",), np.stack([fit.difference(*p, tied) for p in pairs], 1)
        components = np.stack([fit.auc_components(*pair) for pair in pairs], axis=1)
        posterior["difference_components"] = ("contrast", "component"), components
    check, curves = fit.predictive_check(), fit.categories.both_classes
    predictive = {"empirical_auc": (("curve",), check.replicated_auc[:, curves])}
    labels = {
        "curve": [f"{study.readers[r]} in {names[m]}" for m, r in np.argwhere(curves)],
        "modality": names,
        "reader": study.readers,
        "contrast": [f"{names[test]} - {names[reference]}" for test, reference in pairs],
        "truth": ("negative", "positive"),
        "term": SHARES,
        "cluster_term": SHARES[:2],
        "component": COMPONENTS,
    }
    statistics = {"acceptance_rate": ((), fit.acceptance), "diverging": ((), fit.diverged)}
    if fit.energy is not None:
        statistics["energy"] = (), fit.energy
    observed = Dataset(
        {"empirical_auc": ("curve", check.auc.observed[curves])}, {"curve": labels["curve"]}
    )
    around_cuts = {
        "score_below": ((*CURVE, "cut"), fit.categories.highest[..., :-1]),
        "score_above": ((*CURVE, "cut"), fit.categories.lowest[..., 1:]),
    }
    log_prior = {name: ((), x) for name, x in log_priors(fit).items()}
    groups = {
        "posterior": draws_dataset(posterior, chains, labels),
        "prior": draws_dataset(prior, chains, labels),
        "posterior_predictive": draws_dataset(predictive, 1, labels),
        "sample_stats": draws_dataset(statistics, chains, labels),
        "log_prior": draws_dataset(log_prior, chains, labels),
        "log_likelihood": draws_dataset({"total": ((), fit.draws.log_likelihood)}, chains, labels),
        "observed_data": study_dataset(study).merge(observed),
        "constant_data": Dataset(around_cuts, {name: list(labels[name]) for name in CURVE}),
    }
    tree = DataTree.from_dict(groups)
    records = json_attributes(priors=fit.priors, settings=fit.settings, diagnostics=fit.diagnostics)
    tree.attrs = {"seed": fit.seed, **records}
    return tree


def from_tree(tree: "DataTree", study: Study, pairs: tuple[Pair, ...]) -> LatentFit:
    """The inverse of `as_tree`. A part that is lost raises KeyError, TypeError or ValueError."""
    posterior = read_draws(tree["posterior"], DIMENSIONS)
    stored = {name: draws for name, draws in posterior.items() if name in DIMENSIONS}
    statistics = read_draws(tree["sample_stats"])
    return LatentFit(
        study=study,
        priors=LatentPriors(**json.loads(tree.attrs["priors"])),
        settings=SamplerSettings(**json.loads(tree.attrs["settings"])),
        seed=int(tree.attrs["seed"]),
        draws=LatentDraws(**stored, log_likelihood=read_draws(tree["log_likelihood"])["total"]),
        acceptance=statistics["acceptance_rate"],
        diverged=statistics["diverging"],
        diagnostics=Diagnostics(**json.loads(tree.attrs["diagnostics"])),
        pairs=pairs,
        energy=statistics.get("energy"),
    )
