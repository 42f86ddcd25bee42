"""The checks of a procedure against a real study, which `analyze` and `interim` share."""

from bayes_mrmc.decisions.procedure import Procedure
from bayes_mrmc.decisions.statistics import StudyStatistics
from bayes_mrmc.errors import InputError
from bayes_mrmc.estimators.cells import measure
from bayes_mrmc.study import Study


def statistics_for(study: Study, procedure: Procedure) -> StudyStatistics:
    """Measure a study, unless the procedure cannot be run on it."""
    measurements = measure(study, procedure.endpoint)
    procedure.require_modalities(len(study.modalities))
    cells = measurements.cells
    alone = set(cells.modality) - set(cells.modality[cells.sampled]) if cells.sampled.any() else ()
    procedure.endpoint.check(study, [study.modalities[each] for each in alone])
    statistics, largest = StudyStatistics(measurements, study), abs(measurements.estimate).max()
    if not procedure.endpoint.is_bounded and statistics.influence_range <= 1e-9 * largest:
        raise InputError(
            f"Leaving out a case never changes the {procedure.endpoint.name}, so the study shows "
            "nothing of how it varies over cases. That happens with perfect readers, and with a "
            "metric that moves in steps, such as a median. Use a built-in endpoint, or a mean."
        )
    return statistics
