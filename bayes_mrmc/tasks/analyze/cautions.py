"""The warnings of an analysis, which are saved with it."""

from collections import defaultdict
from collections.abc import Iterator

import numpy as np

from bayes_mrmc.errors import listing
from bayes_mrmc.estimators.cells import Measurements
from bayes_mrmc.estimators.obuchowski_rockette import compared_cells
from bayes_mrmc.spelling import option
from bayes_mrmc.study import Study
from bayes_mrmc.tasks.analyze.findings import METHOD_NAMES, Findings

FEW_CLUSTERS = 10


def cautions(study: Study, measured: Measurements, findings: Findings) -> Iterator[str]:
    yield from study.notes
    yield from _about_readers(study, measured, findings)
    yield from _about_methods(study, measured, findings)
    yield from _about_estimates(findings)
    yield from measured.endpoint.cautions(study)
    if study.marks and measured.endpoint.measures_accuracy and not measured.endpoint.of_marks:
        yield (
            f"The {findings.endpoint.name} is that of each reading's highest rating, and so gives "
            "credit for a mark in the wrong place."
        )
    yield from _about_claims(findings)


def _about_readers(study: Study, measured: Measurements, findings: Findings) -> Iterator[str]:
    cells = measured.cells
    left_out = zip(measured.left_out.reader, measured.left_out.modality, strict=True)
    if names := [f"{study.readers[r]} in {study.modalities[m]}" for r, m in left_out]:
        who = "who saw one class only" if findings.endpoint.largest < np.inf else "with no values"
        yield (
            f"Readers {who} have no {findings.endpoint.name}, and are left out of the reader "
            f"averages: {listing(names, 20)}."
        )
    for cell in np.flatnonzero(np.bincount(cells.modality)[cells.modality] == 1):
        modality, reader = study.modalities[cells.modality[cell]], study.readers[cells.reader[cell]]
        result = "Obuchowski-Rockette result" if cells.sampled[cell] else "result"
        yield (
            f"Modality {modality} has one reader, {reader}, so its {result} holds for that reader "
            "alone, over new cases."
        )
    if unused := {
        study.readers[reader]
        for pair in findings.pairs
        for reader in cells.reader[np.isin(cells.modality, pair) & ~compared_cells(cells, pair)]
    }:
        yield (
            "Obuchowski-Rockette compares two modalities on the readers who read both, which "
            f"leaves these out of some contrasts: {listing(sorted(unused), 20)}. The other methods "
            "use them."
        )


def _about_methods(study: Study, measured: Measurements, findings: Findings) -> Iterator[str]:
    if not any(each.ustat for each in findings.modalities.values()):
        subject = "clustered cases" if study.clusters else f"the {findings.endpoint.name}"
        yield f"The U-statistic variance does not apply to {subject}."
    for name, read in zip(measured.endpoint.strata, measured.units_read, strict=True):
        if study.clusters and (count := (read.sum(axis=0) > 0).sum()) < FEW_CLUSTERS:
            yield (
                f"The {name} cases lie in only {count} clusters. The summary model widens its "
                "intervals for that; Obuchowski-Rockette's may be too narrow."
            )
    if fixed := findings.settings.fixed:
        yield (
            f"Only Obuchowski-Rockette takes the {fixed} as fixed. The posteriors and the "
            "U-statistic hold for new readers and new cases."
        )
    if len(study.modalities) > 2 and findings.global_test is None:
        yield "There is no global F test for this mix of readers; use the simultaneous intervals."


def _about_estimates(findings: Findings) -> Iterator[str]:
    states = {1: "implausibly small (under half of the other estimates)", 0: "zero", -1: "negative"}
    trouble = defaultdict(list)
    for label, estimates in findings.quantities.items():
        for method in "ustat", "obuchowski_rockette":
            if (found := getattr(estimates, method)) and found.interval is None:
                trouble[method, states.get(np.sign(found.variance), "undefined")].append(label)
    for (method, state), labels in trouble.items():
        yield (
            f"The {METHOD_NAMES[method]} variance estimate of {listing(labels)} is {state}, so "
            "that method gives no interval or p there. The posterior is not affected."
        )
    for label, estimates in findings.modalities.items():
        classical, chance = estimates.obuchowski_rockette, findings.endpoint.chance
        if chance is not None and (classical.interval or [classical.estimate])[-1] < chance:
            yield (
                f"Modality {label} does worse than guessing. If low scores mean disease, say so "
                f"with {option('low_is_positive', True)}; nothing was flipped."
            )


def _about_claims(findings: Findings) -> Iterator[str]:
    contrasts, settings = findings.contrasts, findings.settings
    borrows = any(contrast.borrowing for contrast in contrasts)
    if not (settings.margin or settings.co_primary_margin or borrows):
        return
    if undirected := [contrast.label for contrast in contrasts if not contrast.directed]:
        yield (
            f"The labels do not say which is the control in {listing(undirected)}, so no margin "
            f"is applied there. For that, name the control with {option('reference')}."
        )
    elif [contrast.reference_basis for contrast in contrasts] == ["plain order"]:
        test, other = contrasts[0].test, contrasts[0].reference
        yield (
            f"No reference was named, so by the order of the labels {test} is the test and {other} "
            f"the reference. If {other} is the device under test, give {option('reference', test)}."
        )
    if borrows:
        yield "The prior on the difference enters the summary model's overall result only."
