"""The checks of a procedure against a real study, which `analyze` and `interim` share."""

import numpy as np

from bayes_mrmc.decisions.procedure import Procedure
from bayes_mrmc.decisions.statistics import StudyStatistics
from bayes_mrmc.errors import InputError
from bayes_mrmc.estimators.cells import Measurements, measure
from bayes_mrmc.estimators.proportions import Proportion
from bayes_mrmc.study import Study


def statistics_for(study: Study, procedure: Procedure) -> StudyStatistics:
    """Measure a study, unless the procedure cannot be run on it."""
    measurements = measure(study, procedure.endpoint)
    procedure.require_modalities(len(study.modalities))
    if isinstance(procedure.endpoint, Proportion):
        _check_thresholds(study, measurements, procedure.endpoint)
    return StudyStatistics(measurements, study)


def _check_thresholds(study: Study, measurements: Measurements, endpoint: Proportion) -> None:
    cells, own = measurements.cells, dict(endpoint.own_thresholds)
    called = endpoint.decisions(study)
    for index, label in enumerate(study.modalities):
        threshold, rows = own.get(label, endpoint.positive_from), study.modality == index
        if threshold is None:
            continue
        advice = f"add --positive-from '{label}=SCORE'"
        if label not in own and cells.sampled.any() > cells.sampled[cells.modality == index].any():
            raise InputError(
                f"The standalone {label!r} has its own score scale, so it needs its own "
                f"threshold: {advice}."
            )
        both_classes = np.unique(study.require_truth()[study.case[rows]]).size == 2
        if both_classes and np.unique(called[rows]).size == 1:
            raise InputError(
                f"At a threshold of {threshold:g}, modality {label!r} gives every case the same "
                f"call. Check the threshold or, if that modality has its own scale, {advice}."
            )
