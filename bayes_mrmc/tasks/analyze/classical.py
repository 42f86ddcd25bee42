"""The classical part of an analysis, and what must be said of it."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, replace

import numpy as np

from bayes_mrmc.decisions.procedure import Answers, Procedure
from bayes_mrmc.decisions.statistics import StudyStatistics
from bayes_mrmc.estimators.cells import CellMatrix, Measurements
from bayes_mrmc.estimators.inference import Estimate, Inference, Question
from bayes_mrmc.estimators.obuchowski_rockette import compared_cells
from bayes_mrmc.estimators.ustat import COMPONENTS, UStatistics
from bayes_mrmc.report.document import listing
from bayes_mrmc.study import Study
from bayes_mrmc.study.contrasts import Direction, Pair, Target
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


def classical_findings(
    study: Study,
    statistics: StudyStatistics,
    procedure: Procedure,
    answers: Answers,
    settings: Settings,
) -> Findings:
    """The procedure's classical answers, with the components and tests that lie behind them."""
    measurements, labels = statistics.measurements, study.modalities
    endpoint, cells, ustat = measurements.endpoint, measurements.cells, statistics.u_statistics
    anova = procedure.obuchowski_rockette(statistics)
    by_anova = dict(zip(procedure.targets, answers.obuchowski_rockette or (), strict=True))
    by_ustat = dict(zip(procedure.targets, answers.ustat or (), strict=False))
    one = Question(settings.level, endpoint.chance, (0.0, endpoint.largest))
    two = Question(settings.level, 0.0, (-endpoint.largest, endpoint.largest))
    direction = Direction.of(study, settings.reference)
    pairs = tuple((a, b) for a, b in procedure.targets if b is not None)
    # One error term needs the same readers throughout, or different ones in each modality.
    modalities_read = set(np.bincount(cells.reader[compared_cells(cells, range(len(labels)))])) - {
        0
    }
    several = len(labels) > 2 and modalities_read in ({1}, {len(labels)})
    several &= cells.sampled.all() or not cells.sampled.any()
    several &= pairs == direction.pairs

    def contrast(test: int, reference: int) -> Contrast:
        difference = by_anova[test, reference]
        bonferroni = replace(two, level=1 - (1 - settings.level) / len(pairs))
        return Contrast(
            test=labels[test],
            reference=labels[reference],
            reference_basis=direction.basis((test, reference)),
            ustat=_u_statistic(ustat, by_ustat, test, reference, two),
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
                _u_statistic(ustat, by_ustat, index, None, one),
                one.answer(*by_anova[index, None]),
                None,
            )
            for index, label in enumerate(labels)
        },
        contrasts=tuple(contrast(*pair) for pair in pairs),
        per_reader=_per_reader(study, measurements, statistics.covariance(settings.covariance)),
        standalone=tuple(labels[index] for index in direction.standalone),
        warnings=(),
        global_test=anova.global_test() if several else None,
    )
    warnings = (
        *study.notes,
        *_about_readers(study, measurements, pairs),
        *_about_methods(study, measurements, findings, ustat is None),
        *_about_estimates(findings),
    )
    return replace(findings, warnings=warnings)


def _u_statistic(
    ustat: UStatistics | None,
    answers: Mapping[Target, Estimate],
    test: int,
    reference: int | None,
    question: Question,
) -> UStatistic | None:
    if ustat is None:
        return None
    unbiased, mle = (ustat.result(test, reference, kind) for kind in (False, True))
    parts, mle_parts = (
        ustat.covariance(test, test if reference is None else reference, kind)
        for kind in (False, True)
    )
    collapsed = bool(unbiased.variance > 0 and np.isnan(answers[test, reference].df))
    answer = question.answer(*unbiased)
    return UStatistic(
        **asdict(replace(answer, interval=None, p=None) if collapsed else answer),
        collapsed=collapsed,
        components=_named(ustat.components(test, reference)),
        component_weights=_named(parts.component_weights),
        moments=tuple(parts.moments.tolist()),
        moment_weights=tuple(parts.moment_weights.tolist()),
        mle=question.answer(*mle),
        mle_components=_named(ustat.components(test, reference, mle=True)),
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
