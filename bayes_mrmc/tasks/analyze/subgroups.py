"""An analysis's subgroups: their counts, each modality's value, and the test of interaction."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from bayes_mrmc.decisions.statistics import StudyStatistics
from bayes_mrmc.errors import InputError
from bayes_mrmc.estimators.cells import measure
from bayes_mrmc.estimators.interaction import interaction_test
from bayes_mrmc.models.summary.model import flat_posterior
from bayes_mrmc.models.summary.subgroups import pool_subgroups, split_readings
from bayes_mrmc.study.contrasts import Target
from bayes_mrmc.tasks.analyze.estimates import Analyser
from bayes_mrmc.tasks.analyze.findings import Findings
from bayes_mrmc.tasks.analyze.review_findings import Subgroup


def with_subgroups(findings: Findings, analyser: Analyser) -> Findings:
    readers, priors, level = len(analyser.study.readers), analyser.priors, findings.settings.level
    groups, tests, warnings = {}, {}, list(findings.warnings)
    for column in findings.settings.subgroup_columns:
        split = _split(analyser, column, warnings)
        parts = {name: (each.measurements, each) for name, each in split.items()}
        for label, target in findings.targets.items():
            pooled = pool_subgroups(parts, readers, target, priors, level, analyser.null(target))
            groups[label] = groups.get(label, ()) + tuple(
                Subgroup(**vars(each), column=column, **_facts(analyser, split[each.label], target))
                for each in pooled
            )
            measured = [each.measurements for each in split.values()]
            tests.setdefault(label, {})[column] = interaction_test(measured, target, readers)
    return replace(findings, subgroups=groups, interactions=tests, warnings=tuple(warnings))


def _facts(analyser: Analyser, part: StudyStatistics, target: Target) -> Mapping:
    study, measured = analyser.study, part.measurements
    singles = [(each, None) for each in target[::-1] if each is not None]
    modalities = {
        study.modalities[at[0]]: analyser.describe(
            flat_posterior(*part.about(at), analyser.priors), at, analyser.null(at)
        )
        for at in singles
    }
    arms = np.isin(measured.cells.modality, [modality for modality, _ in singles])
    read = np.concatenate([each.case[arms[each.cell]] for each in measured.strata])
    facts = {"modalities": modalities, "readings": read.size}
    if study.truth is not None:
        classes = np.bincount(study.truth[np.unique(read)], minlength=2).tolist()
        facts |= dict(zip(("negatives", "positives"), classes, strict=True))
    return facts


def _split(analyser: Analyser, column: str, warnings: list[str]) -> dict[str, StudyStatistics]:
    study, cells, parts, said = analyser.study, analyser.measured.cells, {}, []
    algorithms = np.unique(study.reader[np.isin(study.modality, [*analyser.direction.standalone])])
    for name, readings in split_readings(study, column, algorithms).items():
        try:
            parts[name] = StudyStatistics(measure(study, analyser.endpoint, readings))
        except InputError as error:
            said.append(f"Subgroup {name} of {column} is left out. {error}")
            continue
        own = parts[name].measurements.cells
        if own.sampled.sum() < np.isin(own.reader, cells.reader[cells.sampled]).sum():
            said.append(
                f"Subgroup {name} of {column} has one reader, and holds for that reader alone."
            )
    if len(parts) < 2:
        raise InputError(f"Fewer than two subgroups of {column} can be analysed. {' '.join(said)}")
    warnings += said
    return parts
