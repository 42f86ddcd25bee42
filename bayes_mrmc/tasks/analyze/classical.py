"""The classical part of an analysis, and what must be said of it."""

from collections.abc import Mapping
from dataclasses import asdict, replace

import numpy as np

from bayes_mrmc.decisions.procedure import Answers, Procedure
from bayes_mrmc.decisions.statistics import StudyStatistics
from bayes_mrmc.estimators.cells import CellMatrix, Measurements
from bayes_mrmc.estimators.inference import Estimate, Question
from bayes_mrmc.estimators.obuchowski_rockette import compared_cells
from bayes_mrmc.estimators.ustat import COMPONENTS, UStatistics
from bayes_mrmc.study import Study
from bayes_mrmc.study.contrasts import Direction, Target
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

    return Findings(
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
