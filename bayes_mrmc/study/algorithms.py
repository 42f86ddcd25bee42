"""Find a study's standalone algorithms: those that the user names, and those that were copied."""

from collections.abc import Sequence
from dataclasses import replace

import pandas as pd

from bayes_mrmc.study.standalone import set_apart
from bayes_mrmc.study.study import Study

FEWEST_CASES = 10
"""On fewer cases, people could well agree on every rating."""


def with_algorithms_apart(study: Study, named: str | Sequence[str]) -> Study:
    """Copies of an algorithm's scores would otherwise count as a population of readers."""
    for label in [named] if isinstance(named, str) else named:
        study = set_apart(study, str(label))
    for label in study.modalities:
        if label not in study.readers and _is_copied(study, study.modalities.index(label)):
            note = f"All readers of {label!r} gave each case the same score, as an algorithm does."
            study = set_apart(replace(study, notes=(*study.notes, note)), label)
    return study


def _is_copied(study: Study, modality: int) -> bool:
    """Calls do not count, since on easy cases people agree on all of those."""
    rows = study.modality == modality
    if study.reader[rows].min() == study.reader[rows].max():
        return False
    scores = pd.Series(study.score[rows]).groupby(study.case[rows])
    unanimous = scores.size().min() > 1 and scores.nunique().max() == 1
    return bool(unanimous and len(scores) >= FEWEST_CASES and scores.first().nunique() > 2)
