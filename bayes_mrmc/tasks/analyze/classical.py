"""The classical part of an analysis, and what must be said of it."""

from collections.abc import Sequence
from dataclasses import asdict, replace

import numpy as np

from bayes_mrmc.errors import InputError
from bayes_mrmc.estimators import case_covariance
from bayes_mrmc.estimators.cells import CellMatrix, Measurements
from bayes_mrmc.estimators.inference import Inference, Question
from bayes_mrmc.estimators.matched import MatchedSensitivity
from bayes_mrmc.estimators.obuchowski_rockette import ObuchowskiRockette
from bayes_mrmc.estimators.ustat import COMPONENTS, UStatistics, has_collapsed, u_statistics
from bayes_mrmc.report.document import listing
from bayes_mrmc.study import Study
from bayes_mrmc.study.contrasts import Direction, Pair
from bayes_mrmc.tasks.analyze.findings import (
    Contrast,
    EndpointFacts,
    Estimates,
    Findings,
    ReaderEstimate,
    Settings,
    Simultaneous,
    UStatistic,
)

FEW_CLUSTERS = 10


def classical_findings(study: Study, measurements: Measurements, settings: Settings) -> Findings:
    endpoint, cells, labels = measurements.endpoint, measurements.cells, study.modalities
    ustat = u_statistics(study, endpoint)
    covariance = _covariance(measurements, ustat, settings.covariance)
    if settings.fixed == "cases" and not cells.sampled.any():
        raise InputError("With one reader and fixed cases, nothing is left to vary.")
    anova = ObuchowskiRockette(
        cells,
        measurements.estimate,
        covariance,
        settings.fixed == "readers",
        settings.fixed == "cases",
    )
    # Whether a U-statistic has collapsed must not depend on the options of another method.
    usual = anova
    if ustat is not None and (settings.fixed or settings.covariance != "jackknife"):
        usual = ObuchowskiRockette(
            cells, measurements.estimate, case_covariance.jackknife(measurements)
        )
    one = Question(settings.level, endpoint.chance, (0.0, endpoint.largest))
    two = Question(settings.level, 0.0, (-endpoint.largest, endpoint.largest))
    direction = Direction.of(study, settings.reference)
    pairs = direction.pairs
    if isinstance(endpoint, MatchedSensitivity):
        pairs = tuple(pair for pair in pairs if endpoint.is_fair(study, pair))
    # One error term needs the same readers throughout, or different ones in each modality.
    modalities_read = set(np.bincount(cells.reader[anova.cells_used(range(len(labels)))])) - {0}
    several = len(labels) > 2 and modalities_read in ({1}, {len(labels)})
    several &= cells.sampled.all() or not cells.sampled.any()
    several &= pairs == direction.pairs

    def contrast(test: int, reference: int) -> Contrast:
        difference = anova.difference(test, reference)
        bonferroni = replace(two, level=1 - (1 - settings.level) / len(pairs))
        return Contrast(
            test=labels[test],
            reference=labels[reference],
            reference_basis=direction.basis((test, reference)),
            ustat=_u_statistic(ustat, usual, test, reference, two),
            obuchowski_rockette=two.answer(*difference),
            posterior=None,
            obuchowski_rockette_components=anova.components([test, reference]),
            obuchowski_rockette_pooled=(
                two.answer(*anova.difference(test, reference, pooled=True)) if several else None
            ),
            simultaneous=(
                Simultaneous(None, bonferroni.answer(*difference).interval) if pairs[1:] else None
            ),
        )

    findings = Findings(
        endpoint=EndpointFacts(
            endpoint.name,
            endpoint.largest,
            endpoint.chance,
            endpoint.rule(study),
        ),
        settings=settings,
        modalities={
            label: Estimates(
                _u_statistic(ustat, usual, index, None, one),
                one.answer(*anova.single(index)),
                None,
            )
            for index, label in enumerate(labels)
        },
        contrasts=tuple(contrast(*pair) for pair in pairs),
        per_reader=_per_reader(study, measurements, covariance),
        standalone=tuple(labels[index] for index in direction.standalone),
        warnings=(),
        global_test=anova.global_test() if several else None,
    )
    warnings = (
        *study.notes,
        *_about_readers(study, measurements, anova, pairs),
        *_about_methods(study, measurements, findings, ustat is None),
        *_about_estimates(findings),
    )
    return replace(findings, warnings=warnings)


def _covariance(measurements: Measurements, ustat: UStatistics | None, method: str) -> CellMatrix:
    if method == "delong":
        return case_covariance.delong(measurements)
    if measurements.cluster is not None:
        raise InputError(
            f"The {method} covariance takes cases as independent, and these are clustered. Leave "
            "the covariance at its default, Obuchowski's extension of DeLong's."
        )
    if method == "jackknife":
        return case_covariance.jackknife(measurements)
    if ustat is None:
        raise InputError(f"The {measurements.endpoint.name} has no unbiased covariance.")
    return ustat.cell_covariance()


def _u_statistic(
    ustat: UStatistics | None,
    anova: ObuchowskiRockette,
    test: int,
    reference: int | None,
    question: Question,
) -> UStatistic | None:
    if ustat is None:
        return None
    unbiased, mle = (
        ustat.single(test, kind) if reference is None else ustat.difference(test, reference, kind)
        for kind in (False, True)
    )
    parts, mle_parts = (
        ustat.covariance(test, test if reference is None else reference, kind)
        for kind in (False, True)
    )
    other = anova.single(test) if reference is None else anova.difference(test, reference)
    collapsed = bool(has_collapsed(unbiased.variance, mle.variance, other.variance))
    answer = question.answer(*unbiased[:3])
    return UStatistic(
        **asdict(replace(answer, interval=None, p=None) if collapsed else answer),
        collapsed=collapsed,
        components=_named(unbiased.components),
        component_weights=_named(parts.component_weights),
        moments=tuple(parts.moments.tolist()),
        moment_weights=tuple(parts.moment_weights.tolist()),
        mle=question.answer(*mle[:3]),
        mle_components=_named(mle.components),
        mle_moments=tuple(mle_parts.moments.tolist()),
    )


def _named(components: np.ndarray) -> dict[str, float]:
    return dict(zip(COMPONENTS, components.tolist(), strict=True))


def _per_reader(
    study: Study, measurements: Measurements, covariance: CellMatrix
) -> tuple[ReaderEstimate, ...]:
    cells, counts = measurements.cells, np.array([each.counts for each in measurements.strata])
    return tuple(
        ReaderEstimate(
            study.readers[cells.reader[cell]],
            study.modalities[cells.modality[cell]],
            float(estimate),
            float(covariance[cell, cell]) if counts[:, cell].min() > 1 else np.nan,
            dict(zip(measurements.endpoint.strata, counts[:, cell].tolist(), strict=True)),
        )
        for cell, estimate in enumerate(measurements.estimate)
    )


def _about_readers(
    study: Study, measurements: Measurements, anova: ObuchowskiRockette, pairs: Sequence[Pair]
) -> list[str]:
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
        for reader in cells.reader[np.isin(cells.modality, pair) & ~anova.cells_used(pair)]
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
