"""The checks of a procedure against a real study, which `analyze` and `interim` share."""

from bayes_mrmc.decisions.procedure import Procedure
from bayes_mrmc.decisions.statistics import StudyStatistics
from bayes_mrmc.estimators.cells import measure
from bayes_mrmc.study import Study


def statistics_for(study: Study, procedure: Procedure) -> StudyStatistics:
    """Measure a study, unless the procedure cannot be run on it."""
    measurements = measure(study, procedure.endpoint)
    procedure.require_modalities(len(study.modalities))
    cells = measurements.cells
    alone = set(cells.modality) - set(cells.modality[cells.sampled]) if cells.sampled.any() else ()
    procedure.endpoint.check(study, [study.modalities[each] for each in alone])
    return StudyStatistics(measurements, study)
