"""Set standalone algorithms apart from the readers: those that are named, and those copied."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd
from jaxtyping import Bool, Int

from bayes_mrmc.errors import InputError
from bayes_mrmc.study.labels import natural_key
from bayes_mrmc.study.study import Study
from bayes_mrmc.study.table import Labelled, first_rows

_FEWEST_CASES = 10  # on fewer, people could well agree on every rating


def with_algorithms_apart(study: Study, named: str | Sequence[str]) -> Study:
    """Copies of an algorithm's scores would otherwise count as a population of readers."""
    for label in [named] if isinstance(named, str) else named:
        study = set_apart(study, label)
    for label in study.modalities:
        if label not in study.readers and _is_copied(study, study.modalities.index(label)):
            note = f"All readers of {label!r} gave each case the same score, as an algorithm does."
            study = set_apart(study.noting(note), label)
    return study


def _is_copied(study: Study, modality: int) -> bool:
    """Calls do not count, since on easy cases people agree on all of those."""
    rows = study.modality == modality
    if np.ptp(study.reader[rows]) == 0 or _clashes(study, rows).size:
        return False
    copies = pd.Series(study.case[rows]).value_counts()
    unanimous = copies.min() > 1 and len(copies) >= _FEWEST_CASES
    return bool(unanimous and len(np.unique(study.score[rows])) > 2)


def set_apart(study: Study, label: str) -> Study:
    """Make the reader or modality of this label a modality with one reader of its own.

    Other tools need the algorithm's scores copied into each modality or for each reader. Such
    copies are merged, and must agree. Where the readers also use the label, as for their only
    modality, the algorithm's is "standalone LABEL".
    """
    own = _own_readings(study, label := str(label))
    rows = np.r_[np.flatnonzero(~own), np.flatnonzero(own)[first_rows(study.case[own])]]
    if merged := len(own) - len(rows):
        study = study.noting(f"{merged:,} copies of the scores of {label!r} were merged.")
    readers, reader = _relabelled((study.readers, study.reader), own, label)
    modalities, modality = _relabelled((study.modalities, study.modality), own, label)
    declared = study.modality_order and tuple(dict.fromkeys(study.modality_order + modalities))
    study = replace(study, readers=readers, reader=reader, modality_order=declared)
    study = replace(study, modalities=modalities, modality=modality)
    return study.take(rows[np.lexsort((study.case[rows], reader[rows], modality[rows]))])


def _own_readings(study: Study, label: str) -> Bool[np.ndarray, " reading"]:
    """Where the label is a reader's and a modality's, the algorithm is the one that can be one."""
    as_reader = (np.array(study.readers) == label)[study.reader]
    as_modality = (np.array(study.modalities) == label)[study.modality]
    candidates = [as_reader | as_modality]
    if not candidates[0].any():
        raise InputError(f"The standalone algorithm {label!r} is neither a reader nor a modality.")
    if as_reader.any() and as_modality.all():
        candidates = [as_reader]
    elif (as_reader & ~as_modality).any() and (as_modality & ~as_reader).any():
        candidates = [each for each in (as_reader, as_modality) if not _clashes(study, each).size]
    fix = "Give the algorithm a label of its own."
    if len(candidates) != 1:
        raise InputError(f"{label!r} is both a reader and a modality. {fix}")
    if (clashes := _clashes(study, candidates[0])).size:
        fault = f"has different scores for case {study.cases[clashes[0]]!r}"
        raise InputError(f"The standalone algorithm {label!r} {fault}. {fix}")
    return candidates[0]


def _clashes(study: Study, own: Bool[np.ndarray, " reading"]) -> Int[np.ndarray, " clash"]:
    """The cases to which these readings give more than one score."""
    case, score = study.case[own], study.score[own]
    by_case = np.empty(len(study.cases))
    by_case[case] = score
    return case[by_case[case] != score]


def _relabelled(old: Labelled, own: Bool[np.ndarray, " reading"], label: str) -> Labelled:
    labels, codes = old
    others = [labels[code] for code in np.unique(codes[~own])]
    while label in others:
        label = f"standalone {label}"
    new = sorted([*others, label], key=natural_key)
    return tuple(new), np.where(own, new.index(label), pd.Index(new).get_indexer(labels)[codes])
