"""The latent fit behind readers' thresholds. Only this part of a threshold analysis needs JAX."""

import numpy as np

from bayes_mrmc.decisions.thresholds.modalities import has_population
from bayes_mrmc.decisions.thresholds.readers import ReaderCurve
from bayes_mrmc.errors import InputError
from bayes_mrmc.models.latent import LatentFit, fit_latent, latent_refusal
from bayes_mrmc.models.latent.categories import Categories, curve_rows
from bayes_mrmc.models.latent.curves import LatentDraws
from bayes_mrmc.study.study import Study


def fit_readers(
    study: Study,
    fit: LatentFit | None,
    reference: str | None,
    seed: int,
    device: str | None,
    progress: bool,
) -> LatentFit:
    """Check a given fit, or make one. It leaves out algorithms, which need not be binormal."""
    several = has_population(study)
    readers = study if several.all() else study.subset(several[study.modality])
    if fit is not None:
        if not isinstance(fit, LatentFit):
            raise InputError("fit takes a latent fit: the `latent` of an earlier result.")
        if fit.study.data_hash() not in (study.data_hash(), readers.data_hash()):
            raise InputError("The fit was made from other readings than this study's.")
        return fit
    if reason := latent_refusal(readers):
        raise InputError(
            f"Readers' thresholds come from the latent model. {reason.partition('. ')[0]}. "
            "Choose fewer rows with --where."
        )
    reference = reference if str(reference) in readers.modalities else None
    return fit_latent(readers, reference=reference, seed=seed, device=device, progress=progress)


def reader_curves(
    study: Study, categories: Categories, latent: LatentDraws, draws: int
) -> list[dict[int, ReaderCurve]]:
    """In each modality, the readers who scored both classes, with `draws` draws evenly spaced."""
    kept = np.arange(draws) * len(latent.separation) // draws
    positive = study.require_truth()[study.case]
    both, used = categories.both_classes, categories.used
    cluster = study.case if study.cluster is None else study.cluster[study.case]
    curves: list[dict[int, ReaderCurve]] = [{} for _ in study.modalities]
    for (modality, reader), rows in curve_rows(study):
        if both[modality, reader]:
            curves[modality][int(reader)] = ReaderCurve(
                study.score[rows],
                positive[rows],
                cluster[rows],
                categories.lowest[modality, reader, : used[modality, reader]],
                latent.separation[kept, modality, reader, None],
                latent.spread[kept, modality, reader, None],
                latent.cutpoint[kept, modality, reader, : used[modality, reader] - 1],
            )
    return curves
