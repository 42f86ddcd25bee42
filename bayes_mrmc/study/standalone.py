"""Set a standalone algorithm apart from the readers, however it was entered."""

from dataclasses import replace

import pandas as pd

from bayes_mrmc.errors import InputError
from bayes_mrmc.study.read import read_study
from bayes_mrmc.study.study import Study


def set_apart(study: Study, label: str) -> Study:
    """Make the reader or modality of this label a modality with one reader of its own.

    Other tools need the algorithm's scores copied into each modality or for each reader. Such
    copies are merged, and must agree.
    """
    table = study.to_frame()
    if label not in study.readers + study.modalities:
        raise InputError(f"The standalone algorithm {label!r} is neither a reader nor a modality.")
    as_reader, as_modality = table["reader"] == label, table["modality"] == label
    if (as_reader & ~as_modality).any() and (as_modality & ~as_reader).any():
        raise InputError(
            f"{label!r} is both a reader and a modality. Give the algorithm a label of its own."
        )
    own = as_reader | as_modality
    copies = table[own].assign(reader=label, modality=label)
    distinct = copies.drop_duplicates(["case", "score"])
    if (clash := distinct["case"].duplicated()).any():
        raise InputError(
            f"The standalone algorithm {label!r} has different scores for case "
            f"{distinct['case'][clash].iloc[0]!r}. Give each algorithm a label of its own."
        )
    notes = study.notes
    if merged := len(copies) - len(distinct):
        notes += (f"{merged:,} copies of the scores of {label!r} were merged.",)
    roles = "reader", "case", "modality", "score", "truth", "cluster", "replicate"
    columns = {f"{role}_column": role if role in table else "none" for role in roles}
    regrouped = read_study(pd.concat([table[~own], distinct]), **columns)
    declared = dict.fromkeys((*study.modality_order, label) if study.modality_order else ())
    return replace(
        regrouped,
        notes=notes,
        negated=study.negated,
        partly_negated=study.partly_negated,
        modality_order=tuple(each for each in declared if each in regrouped.modalities),
    )
