"""What a latent fit adds to a result: its warnings, and its part of the JSON."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import asdict
from typing import TYPE_CHECKING, Any

import numpy as np

from bayes_mrmc.errors import listing
from bayes_mrmc.estimators.ustat import COMPONENTS
from bayes_mrmc.models.draws import equal_tailed
from bayes_mrmc.study.contrasts import Pair

if TYPE_CHECKING:
    from bayes_mrmc.models.latent import LatentFit

MOST_RHAT, LEAST_ESS = 1.05, 100
"""Variance components mix more slowly than AUCs, and are held to this lighter standard."""


def latent_alerts(fit: LatentFit) -> list[str]:
    return [] if fit.diagnostics.converged else [f"Latent model: {fit.diagnostics.verdict}"]


def latent_warnings(fit: LatentFit) -> list[str]:
    study, categories, warnings = fit.study, fit.categories, []
    if len(study.readers) == 1:
        warnings.append(
            f"The latent model's answer holds for reader {study.readers[0]} alone: one reader "
            "says nothing of how readers vary."
        )
    for which, what in (
        (categories.read & ~categories.both_classes, "cases of one class only"),
        (categories.both_classes & (categories.used == 1), "one score only"),
    ):
        if which.any():
            warnings.append(
                f"There is no ROC point where there are {what} ({named_curves(fit, which)}). "
                "The latent model takes the smooth AUC there from the other readers and the prior."
            )
    if categories.used.max() == 2:
        warnings.append(
            "With two scores a reader has one ROC point, so the latent model's smooth AUC rests on "
            "the prior for the spread of positives. Prefer its tied AUC, or sensitivity and "
            "specificity."
        )
    summaries = {name: fit.summarise(draws) for name, draws in variance_draws(fit).items()}
    if rough := [k for k, x in summaries.items() if x.rhat > MOST_RHAT or x.ess < LEAST_ESS]:
        warnings.append(
            f"These latent variance components have R-hat over {MOST_RHAT} or fewer than "
            f"{LEAST_ESS} effective draws: {listing(rough)}. Ask for more draws to report them."
        )
    if not fit.predictive_check().passed:
        warnings.append(
            "The latent model fails its predictive check: it does not describe these readings "
            "well. Rely on the summary model and the classical results."
        )
    return warnings


def latent_content(fit: LatentFit, pairs: Sequence[Pair], level: float) -> dict[str, Any]:
    study, diagnostics, check = fit.study, fit.diagnostics, fit.predictive_check(level)
    labels = study.modalities
    verdict = {"converged": diagnostics.converged, "verdict": diagnostics.verdict}
    modalities = {label: auc_components(fit, level, index) for index, label in enumerate(labels)}
    contrasts = [
        {"test": labels[test], "reference": labels[reference]}
        | auc_components(fit, level, test, reference)
        for test, reference in pairs
    ]

    def brief(draws: np.ndarray) -> dict[str, Any]:
        return {"mean": draws.mean(), "interval": equal_tailed(draws, level)}

    return {
        "priors": fit.priors,
        "diagnostics": asdict(diagnostics) | verdict,
        "variance_components": {name: brief(draws) for name, draws in variance_draws(fit).items()},
        "auc_components": {"modalities": modalities, "contrasts": contrasts},
        "readers": [
            {
                "modality": labels[modality],
                "reader": study.readers[reader],
                "auc": brief(fit.draws.reader_auc[:, modality, reader]),
                "tied_auc": brief(fit.draws.reader_tied_auc[:, modality, reader]),
                "observed": check.auc.observed[modality, reader],
                "predicted": [check.auc.low[modality, reader], check.auc.high[modality, reader]],
            }
            for modality, reader in np.argwhere(fit.categories.read)
        ],
        "predictive_check": {"passed": check.passed}
        | {
            name: {"checked": each.checked, "outside": each.outside.sum()}
            for name, each in check.comparisons.items()
        },
    }


def variance_draws(fit: LatentFit) -> dict[str, np.ndarray]:
    """A series of draws for each row of the table of components."""
    rows = {}
    for key, draws in fit.latent_components().items():
        if draws.ndim == 1:
            rows[term_name(key)] = draws
        elif "+" not in key or len(fit.study.readers) * len(fit.study.modalities) > 1:
            rows[f"{term_name(key)}, negatives"] = draws[:, 0]
            rows[f"{term_name(key)}, positives"] = draws[:, 1]
    shares, correlation = fit.draws.cluster_shares, fit.draws.cluster_correlation
    if shares is not None and correlation is not None:
        rows["clusters' share of case"] = shares[:, 0]
        rows["clusters' share of modality x case"] = shares[:, 1]
        rows["correlation of a cluster's two classes"] = correlation
    return rows


def auc_components(fit: LatentFit, level: float, *modalities: Any) -> dict[str, dict[str, Any]]:
    """The AUC components of one modality, or of the difference of two."""
    means = fit.auc_components(*modalities).mean(axis=0)
    bounds = fit.auc_component_intervals(*modalities, level=level).tolist()
    return {name: {"mean": means[at], "interval": bounds[at]} for at, name in enumerate(COMPONENTS)}


def named_curves(fit: LatentFit, which: np.ndarray) -> str:
    modalities, readers = fit.study.modalities, fit.study.readers
    return listing([f"reader {readers[r]} in {modalities[m]}" for m, r in np.argwhere(which)])


def term_name(key: str) -> str:
    """A key of `LatentFit.latent_components` in words."""
    return key.replace("_", " x ")
