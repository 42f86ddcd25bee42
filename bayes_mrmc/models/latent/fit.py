"""Fit the latent Roe-Metz model to a study."""

import numpy as np

from bayes_mrmc.errors import InputError
from bayes_mrmc.models.latent.categories import categorise
from bayes_mrmc.models.latent.curves import LatentDraws, derive_draws
from bayes_mrmc.models.latent.limits import latent_refusal
from bayes_mrmc.models.latent.model import latent_data, latent_model
from bayes_mrmc.models.latent.packing import pack
from bayes_mrmc.models.latent.priors import LatentPriors
from bayes_mrmc.models.latent.result import LatentFit
from bayes_mrmc.models.sampler import Sites, sample
from bayes_mrmc.models.sampler_settings import SamplerSettings
from bayes_mrmc.study.contrasts import Direction, Pair
from bayes_mrmc.study.read import StudySource, read_study
from bayes_mrmc.study.study import Study


def fit_latent(
    study: StudySource,
    *,
    reference: str | None = None,
    priors: LatentPriors | None = None,
    settings: SamplerSettings | None = None,
    watch_cutpoints: bool = False,
    seed: int = 0,
    device: str | None = None,
    progress: bool = True,
) -> LatentFit:
    """The posterior of Roe-Metz variance components behind each reader's own cutpoints.

    The estimand is each modality's AUC, averaged over the populations of readers and cases; with
    one reader, it is that reader's. Sampling goes on, up to `settings.most_draws`, until every
    AUC, difference and modality's spread has converged; `diagnostics` says if they did. With
    `watch_cutpoints`, so must the error rates at every cutpoint, on which thresholds rest.
    """
    study = read_study(study)
    if reason := latent_refusal(study):
        raise InputError(reason)
    priors, settings = priors or LatentPriors(), settings or SamplerSettings()
    categories, pairs = categorise(study), Direction.of(study, reference).pairs
    latest: list[LatentDraws] = []

    def watch(sites: Sites) -> dict[str, np.ndarray]:
        chains, count = sites["auc"].shape[:2]
        bootstrap = np.random.default_rng(seed).exponential(
            size=(chains * count, len(study.readers))
        )
        latest[:] = [derive_draws(sites, categories, bootstrap)]
        named = _reported(study, categories.read, latest[0], pairs)
        named |= cutpoint_rates(study, latest[0]) if watch_cutpoints else {}
        return {name: values.reshape(chains, count) for name, values in named.items()}

    run = sample(
        latent_model,
        latent_data(pack(study, categories), priors),
        keep=LatentDraws._fields,
        watch=watch,
        settings=settings,
        seed=seed,
        device=device,
        progress=progress,
        description="Sampling the latent model",
    )
    acceptance, diverged, energy = run.acceptance.ravel(), run.diverged.ravel(), run.energy.ravel()
    return LatentFit(
        study,
        priors,
        settings,
        seed,
        latest[0],
        acceptance,
        diverged,
        run.diagnostics,
        pairs,
        energy,
    )


def cutpoint_rates(study: Study, draws: LatentDraws) -> dict[str, np.ndarray]:
    """Both rates at each reader's cutpoints, as probits, so that none rounds to 0 or 1.

    Their mean in a modality is there too, since a slow drift that all share hardly shows in one.
    """
    of_positives = (draws.cutpoint - draws.separation[..., None]) / draws.spread[..., None]
    named = {}
    for rate, probits in ("specificity", draws.cutpoint), ("miss rate", of_positives):
        for modality, label in enumerate(study.modalities):
            own = probits[:, modality]
            for reader, cut in np.argwhere(exists := ~np.isnan(own[0])):
                where = f"cutpoint {cut + 1} of reader {study.readers[reader]} in {label}"
                named[f"the {rate} at {where}"] = own[:, reader, cut]
            if exists.any():
                named[f"the mean {rate} at the cutpoints in {label}"] = own[:, exists].mean(axis=1)
    return named


def _reported(
    study: Study, read: np.ndarray, draws: LatentDraws, pairs: tuple[Pair, ...]
) -> dict[str, np.ndarray]:
    labels, named = study.modalities, {}
    for kind, aucs in ("AUC", draws.auc), ("tied AUC", draws.tied_auc):
        for modality, label in enumerate(labels):
            named[f"the {kind} of {label}"] = aucs[:, modality]
        for test, reference in pairs:
            name = f"the {kind} difference {labels[test]} - {labels[reference]}"
            named[name] = aucs[:, test] - aucs[:, reference]
    # The spread shapes the ROC curves, and so thresholds, and mixes more slowly than their areas.
    for modality, label in enumerate(labels):
        named[f"the spread of positives in {label}"] = draws.modality_spread[:, modality]
    for modality, reader in np.argwhere(read):
        name = f"the AUC of reader {study.readers[reader]} in {labels[modality]}"
        named[name] = draws.reader_auc[:, modality, reader]
    # A lone reader who gave one score has a tied AUC of one half in every draw.
    return {
        name: x for name, x in named.items() if not name.startswith("the tied") or np.ptp(x) > 1e-5
    }
