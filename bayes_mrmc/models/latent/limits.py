"""The studies to which the latent model cannot be fitted."""

import numpy as np

from bayes_mrmc.study import Study

MOST_READINGS = 200_000
MOST_CURVES = 600
"""This bounds readers x modalities. Each has up to nine cutpoints, all of whose draws are kept."""


def latent_refusal(study: Study) -> str | None:
    """Why the latent model cannot be fitted to this study; None if it can."""
    positive = study.require_truth()[study.case]
    shape = len(study.modalities), len(study.readers)
    if reason := size_refusal(len(study.score), shape[0] * shape[1]):
        return reason
    if np.any(np.all(np.diff([study.modality, study.reader, study.case]) == 0, axis=0)):
        return (
            "The latent model takes one reading of a case by a reader in a modality, and this "
            "study has replicates. Choose one replicate."
        )
    seen = np.zeros((*shape, 2), bool)
    seen[study.modality, study.reader, positive.astype(int)] = True
    if (informed := seen.all(axis=2).any(axis=1)).all():
        return None
    return (
        "No reader scored both a negative and a positive case in modality "
        f"{study.modalities[informed.argmin()]}, so the latent model has no ROC curve to fit there."
    )


def size_refusal(readings: int, curves: int) -> str | None:
    advice = (
        "The latent model takes at most {:,} {}, and this study has {:,}. Use the summary model."
    )
    if readings > MOST_READINGS:
        return advice.format(MOST_READINGS, "readings", readings)
    if curves > MOST_CURVES:
        return advice.format(MOST_CURVES, "readers x modalities", curves)
    return None
