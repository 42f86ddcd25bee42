"""Set a standalone algorithm apart from the readers, however it was entered."""

from dataclasses import replace

import numpy as np
from jaxtyping import Bool, Int

from bayes_mrmc.errors import InputError
from bayes_mrmc.study.labels import natural_key
from bayes_mrmc.study.study import Study


def set_apart(study: Study, label: str) -> Study:
    """Make the reader or modality of this label a modality with one reader of its own.

    Other tools need the algorithm's scores copied into each modality or for each reader. Such
    copies are merged, and must agree. Where the readers also use the label, as for their only
    modality, the algorithm's is "standalone LABEL".
    """
    label = str(label)
    own = _own_readings(study, label)
    keep = ~own
    keep[np.flatnonzero(own)[np.unique(study.case[own], return_index=True)[1]]] = True
    notes = study.notes
    if merged := np.count_nonzero(~keep):
        notes += (f"{merged:,} copies of the scores of {label!r} were merged.",)
    study, own = study.subset(keep), own[keep]
    readers, reader = _relabelled(study.readers, study.reader, own, label)
    modalities, modality = _relabelled(study.modalities, study.modality, own, label)
    declared = dict.fromkeys(study.modality_order and (*study.modality_order, *modalities))
    order = np.lexsort((study.case, reader, modality))
    return replace(
        study,
        readers=readers,
        modalities=modalities,
        modality_order=tuple(each for each in declared if each in modalities),
        reader=reader[order],
        modality=modality[order],
        case=study.case[order],
        score=study.score[order],
        replicate=None if study.replicate is None else study.replicate[order],
        extras=study.extras.iloc[order].reset_index(drop=True)
        if study.extras.size
        else study.extras,
        notes=notes,
    )


def _own_readings(study: Study, label: str) -> Bool[np.ndarray, " reading"]:
    """Where the label is a reader's and a modality's, the algorithm is the one that can be one."""
    as_reader = (np.array(study.readers) == label)[study.reader]
    as_modality = (np.array(study.modalities) == label)[study.modality]
    if not (as_reader | as_modality).any():
        raise InputError(f"The standalone algorithm {label!r} is neither a reader nor a modality.")
    if as_reader.any() and as_modality.all():
        candidates = [as_reader]
    elif (as_reader & ~as_modality).any() and (as_modality & ~as_reader).any():
        candidates = [each for each in (as_reader, as_modality) if not _clashes(study, each).size]
    else:
        candidates = [as_reader | as_modality]
    if len(candidates) != 1:
        raise InputError(
            f"{label!r} is both a reader and a modality. Give the algorithm a label of its own."
        )
    if (clashes := _clashes(study, candidates[0])).size:
        raise InputError(
            f"The standalone algorithm {label!r} has different scores for case "
            f"{study.cases[clashes[0]]!r}. Give each algorithm a label of its own."
        )
    return candidates[0]


def _clashes(study: Study, own: Bool[np.ndarray, " reading"]) -> Int[np.ndarray, " clash"]:
    """The cases to which these readings give more than one score."""
    case, score = study.case[own], study.score[own]
    by_case = np.empty(len(study.cases))
    by_case[case] = score
    return case[by_case[case] != score]


def _relabelled(
    labels: tuple[str, ...],
    codes: Int[np.ndarray, " reading"],
    own: Bool[np.ndarray, " reading"],
    label: str,
) -> tuple[tuple[str, ...], Int[np.ndarray, " reading"]]:
    others = [labels[code] for code in np.unique(codes[~own])]
    while label in others:
        label = f"standalone {label}"
    new = sorted([*others, label], key=natural_key)
    position = {each: index for index, each in enumerate(new)}
    recoded = np.array([position.get(each, -1) for each in labels])[codes]
    return tuple(new), np.where(own, position[label], recoded)
