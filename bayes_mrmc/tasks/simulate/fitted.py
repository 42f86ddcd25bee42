"""A simulator of studies like one that was analysed, from its latent posterior."""

import jax
import numpy as np
from jaxtyping import Float, Int
from scipy import special

from bayes_mrmc.errors import InputError
from bayes_mrmc.estimators.endpoints import Endpoint
from bayes_mrmc.models.latent import LatentFit, fit_latent, latent_refusal
from bayes_mrmc.models.latent.categories import MOST_CATEGORIES, curve_rows
from bayes_mrmc.simulation import Clustered, RoeMetz, make_clustered, make_ratings
from bayes_mrmc.simulation.configuration import Configuration
from bayes_mrmc.tasks.analyze import Analysis
from bayes_mrmc.tasks.latent_findings import latent_alerts

_POINTS = 2001


def from_analysis(
    analysis: Analysis, endpoint: Endpoint, device: str | None, progress: bool
) -> Configuration:
    """Parameters are posterior means. Scores are decisions, ratings or continuous, as needed."""
    study, fit = analysis.study, analysis.latent
    if fit is None:
        if analysis.findings.standalone and len(study.readers) > 1:
            raise InputError(
                "A fit with a standalone algorithm has no latent model to simulate from. Use a "
                "configuration with --standalone."
            )
        if reason := latent_refusal(study):
            raise InputError(f"Studies are simulated from the fit's latent model. {reason}")
        seed = analysis.findings.settings.seed
        fit = fit_latent(study, seed=seed, device=device, progress=progress)

    notes = [*latent_alerts(fit)]
    base = _roe_metz(fit)
    latent: RoeMetz | Clustered = base
    if fit.draws.cluster_shares is not None:
        latent = make_clustered(base, float(fit.draws.cluster_shares.mean()))
    values, rank = np.unique(study.score, return_inverse=True)
    if endpoint.counts_calls:
        model = make_ratings(latent, _cutpoints(fit, base, endpoint.decisions(study) * 1, 2))
    elif len(values) <= MOST_CATEGORIES:
        model = make_ratings(latent, _cutpoints(fit, base, rank, max(len(values), 2)))
    else:
        model = latent
    priors = analysis.findings.summary_priors
    if priors is not None and priors.difference is not None:
        notes.append("The fit's prior on the difference applies only if it is given again here.")

    counts = study.counts()
    sizes = {name: counts[name] for name in ("readers", "negatives", "positives")}
    return Configuration(model, "a fitted study", sizes, notes=tuple(notes), observed=study)


def _roe_metz(fit: LatentFit) -> RoeMetz:
    """Each modality has its posterior mean AUC. Readers differ in their positives alone, so that
    cutpoints on the scale of the negatives carry over.
    """
    model = jax.tree.map(lambda leaf: leaf.mean(axis=0), fit.roe_metz(slice(None)))
    model = model._replace(
        reader=model.reader.sum() * np.arange(2),
        modality_reader=model.modality_reader.sum(axis=-1, keepdims=True) * np.arange(2),
    )
    probit = special.ndtri(fit.draws.auc.mean(axis=0))
    return model._replace(separation=probit * np.sqrt(model.score_variance.sum(axis=-1)))


def _cutpoints(
    fit: LatentFit, model: RoeMetz, level: Int[np.ndarray, " reading"], levels: int
) -> Float[np.ndarray, "style modality cut"]:
    """A style for each reader: the cuts that give the reader's own shares of each level."""
    study = fit.study
    positive = study.require_truth()[study.case]
    cuts = np.full((len(study.readers), len(study.modalities), levels - 1), np.nan)
    for (modality, reader), rows in curve_rows(study):
        mean, sd = (
            each[:, modality, reader].mean() for each in (fit.draws.separation, fit.draws.spread)
        )
        reach, share = abs(mean) + 6 * max(sd, 1), positive[rows].mean()
        grid = np.linspace(-reach, reach, _POINTS)
        below = (1 - share) * special.ndtr(grid) + share * special.ndtr((grid - mean) / sd)
        seen = np.bincount(level[rows], minlength=levels).cumsum()[:-1] / rows.size
        cuts[reader, modality] = np.interp(seen, below, grid)
    # A reader who skipped a modality takes the usual cuts there.
    cuts = np.where(np.isnan(cuts), np.nanmedian(cuts, axis=0), cuts)
    return cuts * np.sqrt(model.score_variance[:, :1])
