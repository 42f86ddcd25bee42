"""A simulator of studies like one that was analysed, from its latent posterior."""

from dataclasses import replace

import jax
import numpy as np
from jaxtyping import Float, Int
from scipy import special

from bayes_mrmc.decisions.claims import Claim
from bayes_mrmc.errors import InputError
from bayes_mrmc.estimators.endpoints import Endpoint
from bayes_mrmc.estimators.matched import refuse_unmatched
from bayes_mrmc.models.latent import LatentFit, fit_latent, latent_refusal
from bayes_mrmc.models.latent.categories import MOST_CATEGORIES, curve_rows
from bayes_mrmc.simulation import Execution, RoeMetz, make_clustered, make_ratings
from bayes_mrmc.simulation.configuration import DEFAULT_SIZES, Configuration
from bayes_mrmc.spelling import option
from bayes_mrmc.tasks.analyze import Analysis
from bayes_mrmc.tasks.latent_findings import latent_alerts

_POINTS = 2001


def from_analysis(
    analysis: Analysis, endpoint: Endpoint, claim: Claim, execution: Execution
) -> Configuration:
    """Parameters are posterior means. Scores are decisions, ratings or continuous, as needed."""
    study, fit, settings = analysis.study, analysis.latent, analysis.findings.settings
    refuse_unmatched(study, endpoint, "a simulation")
    if not endpoint.measures_accuracy:
        raise InputError(f"A fit's latent model has no {endpoint.name}. Size from the pilot.")
    is_of_calls = endpoint.of_calls().rests_on_calls
    if fit is None:
        if analysis.findings.standalone and len(study.readers) > 1:
            raise InputError(
                "A fit with a standalone algorithm has no latent model to simulate from. Use a "
                f"configuration with {option('standalone')}."
            )
        if reason := latent_refusal(study):
            raise InputError(f"Studies are simulated from the fit's latent model. {reason}")
        device, progress = execution.device, execution.progress
        fit = fit_latent(study, seed=settings.seed, device=device, progress=progress)

    base, shares = _roe_metz(fit), fit.draws.cluster_shares
    model = base if shares is None else make_clustered(base, float(shares.mean()))
    values, rank = np.unique(study.score, return_inverse=True)
    if is_of_calls or endpoint.counts_calls:
        model = make_ratings(model, _cutpoints(fit, base, endpoint.decisions(study).astype(int), 2))
    elif len(values) <= MOST_CATEGORIES:
        model = make_ratings(model, _cutpoints(fit, base, rank, max(len(values), 2)))

    left_out, priors = [], analysis.findings.summary_priors
    if priors is not None and priors.difference is not None:
        left_out.append("prior on the difference")
    for name in "margin", "goal":
        if (value := getattr(settings, name)) is not None and getattr(claim, name) is None:
            left_out.append(f"{name} of {value:g}")
    notes = [f"The fit's {each} applies only if it is given again here." for each in left_out]
    sizes = {name: count for name, count in study.counts().items() if name in DEFAULT_SIZES}
    fitted = Configuration(model, "a fitted study", sizes, notes=(*latent_alerts(fit), *notes))
    return replace(fitted, observed=study, reference=settings.reference)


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
    """Make a style for each reader, whose cuts give the reader's own shares of each level."""
    study = fit.study
    positive = study.require_truth()[study.case]
    cuts = np.full((len(study.readers), len(study.modalities), levels - 1), np.nan)
    for (modality, reader), rows in curve_rows(study):
        mean = fit.draws.separation[:, modality, reader].mean()
        sd = fit.draws.spread[:, modality, reader].mean()
        end, share = abs(mean) + 6 * max(sd, 1), positive[rows].mean()
        grid = np.linspace(-end, end, _POINTS)
        below = (1 - share) * special.ndtr(grid) + share * special.ndtr((grid - mean) / sd)
        seen = np.bincount(level[rows], minlength=levels).cumsum()[:-1] / rows.size
        cuts[reader, modality] = np.interp(seen, below, grid)
    # A reader who skipped a modality takes the usual cuts there.
    cuts = np.where(np.isnan(cuts), np.nanmedian(cuts, axis=0), cuts)
    return cuts * np.sqrt(model.score_variance[:, :1])
