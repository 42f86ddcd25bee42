"""The warnings of an analysis, which are saved with it."""

from collections.abc import Sequence

import numpy as np

from bayes_mrmc.errors import listing
from bayes_mrmc.estimators.cells import Measurements
from bayes_mrmc.estimators.inference import Inference
from bayes_mrmc.estimators.obuchowski_rockette import compared_cells
from bayes_mrmc.models.summary import SummaryPriors
from bayes_mrmc.study import Study
from bayes_mrmc.study.contrasts import Pair
from bayes_mrmc.tasks.analyze.findings import Contrast, Estimates, Findings

FEW_CLUSTERS = 10


def cautions(
    study: Study, measurements: Measurements, findings: Findings, priors: SummaryPriors
) -> list[str]:
    settings, no_ustat = findings.settings, not any(m.ustat for m in findings.modalities.values())
    said = [
        *study.notes,
        *_about_readers(study, measurements, findings.pairs),
        *_about_methods(study, measurements, findings, no_ustat),
        *_about_estimates(findings),
        *measurements.endpoint.cautions(study),
    ]
    if settings.margin or settings.co_primary_margin or priors.difference:
        said += _about_direction(findings.contrasts)
    if priors.difference is not None:
        said.append("The prior on the difference enters the summary model's overall result only.")
    return said


def _about_readers(study: Study, measurements: Measurements, pairs: Sequence[Pair]) -> list[str]:
    cells, left_out, endpoint = measurements.cells, measurements.left_out, measurements.endpoint
    said = []
    if left_out.reader.size:
        names = [
            f"{study.readers[reader]} in {study.modalities[modality]}"
            for reader, modality in zip(left_out.reader, left_out.modality, strict=True)
        ]
        said.append(
            f"Readers who saw one class only have no {endpoint.name}, and are left out of the "
            f"reader averages: {listing(names, 20)}."
        )
    for index in np.flatnonzero(np.bincount(cells.modality) == 1):
        cell = cells.modality.searchsorted(index)
        scope = (
            "its result holds"
            if not cells.sampled[cell]
            else "its Obuchowski-Rockette result holds"
        )
        said.append(
            f"Modality {study.modalities[index]} has one reader, "
            f"{study.readers[cells.reader[cell]]}, so {scope} for that reader alone, "
            "over new cases."
        )
    unused = {
        study.readers[reader]
        for pair in pairs
        for reader in cells.reader[np.isin(cells.modality, pair) & ~compared_cells(cells, pair)]
    }
    if unused:
        said.append(
            "Obuchowski-Rockette compares two modalities on the readers who read both, which "
            f"leaves these out of some contrasts: {listing(sorted(unused), 20)}. The other methods "
            "use them."
        )
    return said


def _about_methods(
    study: Study, measurements: Measurements, findings: Findings, no_ustat: bool
) -> list[str]:
    said = []
    if no_ustat:
        subject = "clustered cases" if study.clusters else f"the {findings.endpoint.name}"
        said.append(f"The U-statistic variance does not apply to {subject}.")
    for name, read in zip(measurements.endpoint.strata, measurements.units_read, strict=True):
        if study.clusters and (count := (read.sum(axis=0) > 0).sum()) < FEW_CLUSTERS:
            said.append(
                f"The {name} cases lie in only {count} clusters. The summary model widens its "
                "intervals for that; Obuchowski-Rockette's may be too narrow."
            )
    if study.truth is None:
        said.append("The study has no truth, so 1 is taken to mark a right or agreeing reading.")
    if fixed := findings.settings.fixed:
        said.append(
            f"Only Obuchowski-Rockette takes the {fixed} as fixed. The posteriors and the "
            "U-statistic hold for new readers and new cases."
        )
    if len(study.modalities) > 2 and findings.global_test is None:
        said.append(
            "There is no global F test for this mix of readers; use the simultaneous intervals."
        )
    return said


def _about_estimates(findings: Findings) -> list[str]:
    quantities: dict[str, Estimates] = findings.modalities | {
        c.label: c for c in findings.contrasts
    }
    trouble: dict[tuple[str, str], list[str]] = {}
    for label, estimates in quantities.items():
        methods = {
            "U-statistic": estimates.ustat,
            "Obuchowski-Rockette": estimates.obuchowski_rockette,
        }
        for method, inference in methods.items():
            if inference is not None and inference.interval is None:
                trouble.setdefault((method, _state(inference)), []).append(label)
    said = [
        f"The {method} variance estimate of {listing(labels)} is {state}, so that method gives no "
        "interval or p there. The posterior is not affected."
        for (method, state), labels in trouble.items()
    ]
    chance = findings.endpoint.chance
    for label, estimates in findings.modalities.items():
        classical = estimates.obuchowski_rockette
        if chance is not None and (classical.interval or [classical.estimate])[-1] < chance:
            said.append(
                f"Modality {label} does worse than guessing. If low scores mean disease, say so "
                "with --low-is-positive; nothing was flipped."
            )
    return said


def _state(inference: Inference) -> str:
    if np.isnan(inference.variance):
        return "undefined"
    if inference.variance > 0:
        return "implausibly small (under half of the other estimates)"
    return "negative" if inference.variance < 0 else "zero"


def _about_direction(contrasts: Sequence[Contrast]) -> list[str]:
    """What is to be said where a one-sided claim is made."""
    if undirected := [contrast.label for contrast in contrasts if not contrast.directed]:
        return [
            f"The labels do not say which is the control in {listing(undirected)}, so no margin "
            "is applied there. For that, name the control with --reference."
        ]
    if [contrast.reference_basis for contrast in contrasts] == ["plain order"]:
        test, other = contrasts[0].test, contrasts[0].reference
        return [
            f"No reference was named, so by the order of the labels {test} is the test and {other} "
            f"the reference. If {other} is the device under test, give --reference '{test}'."
        ]
    return []
