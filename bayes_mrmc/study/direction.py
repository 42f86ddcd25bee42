"""Which way the scores point: turning those that are said to be reversed, and finding others."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd
from jaxtyping import Bool, Float

from bayes_mrmc.errors import InputError
from bayes_mrmc.spelling import option
from bayes_mrmc.study.labels import quoted
from bayes_mrmc.study.marks import UNMARKED, Marks
from bayes_mrmc.study.options import ReadOptions, listed
from bayes_mrmc.study.study import Study

_BEYOND_CHANCE = 2.58  # standard errors, which guessing exceeds once in 200 studies
_WHOLE_SCALE = "*"


def oriented(study: Study, low_modalities: Sequence[str] | None, options: ReadOptions) -> Study:
    """The study with high scores meaning disease, as far as the file and the options say."""
    if options.low_is_positive and low_modalities is not None:
        raise InputError("An Iowa file says itself which scores mean disease: change its L to S.")
    study = _mirrored(study, listed(options.reversed, study.readers + study.modalities))
    low = [m for m in study.modalities if options.low_is_positive or m in (low_modalities or ())]
    if low:
        note = "Low scores mean disease, so the scores were negated."
        if partly := len(low) < len(study.modalities):
            note = f"Low scores mean disease only in {quoted(low)}, so those scores were negated."
        turn = np.isin(study.modalities, low)[study.modality]
        score = np.where(turn, 0 - study.score, study.score)
        study = study.noting(note, score=score, negated=not partly, partly_negated=partly)
    if not options.allow_below_chance:
        return replace(study, direction_settled=False)
    findings = _below_chance(study).values()
    return study.noting(*(f"{finding} They were kept as they are." for finding in findings))


def refuse_reversed_scores(study: Study) -> None:
    """Before accuracy is analysed, stop at scores that are clearly worse than guessing."""
    if study.marks is not None and not study.direction_settled:
        return _refuse_reversed_ratings(study.marks)
    if study.direction_settled or not (found := _below_chance(study)):
        return None
    fix = f"give {option('reversed', list(found))}"
    if _WHOLE_SCALE in found:
        fix = f"{'leave out' if study.negated else 'give'} {option('low_is_positive', True)}"
        fix += f"; if the truth codes are the other way round, give {option('positive_truth')}"
    raise InputError(
        f"{' '.join(found.values())} If those scores run the other way, {fix}. If they really are "
        f"worse than guessing, give {option('allow_below_chance', True)}."
    )


def _refuse_reversed_ratings(marks: Marks) -> None:
    """Readers' marks share cases, so the bar is twice that for independent ones."""
    false, true = (each[each > UNMARKED] for each in marks[:2])
    rank = centred_ranks(np.concatenate([false, true]))
    spread = np.sqrt(rank @ rank * false.size * true.size) / max(rank.size, 1)
    if rank[false.size :].sum() < -2 * _BEYOND_CHANCE * spread:
        raise InputError(
            "Marks on lesions are rated lower than false marks, beyond chance. If low ratings mean "
            f"disease, list them from the least suspicious with {option('score_order')}. If not, "
            f"give {option('allow_below_chance', True)}."
        )


def _mirrored(study: Study, names: Sequence[str]) -> Study:
    """Mirroring, unlike negation, leaves a reader on the scale that the others use."""
    if not names:
        return study
    turn = np.any([_named_readings(study, name) for name in names], axis=0)
    scale = pd.Series(study.score).groupby(study.modality)
    ends = (scale.min() + scale.max()).to_numpy()
    rules = dict.fromkeys(f"{ends[each]:g} - s" for each in np.unique(study.modality[turn]))
    note = f"The scores of {quoted(names)} were reversed: s became {' or '.join(rules)}."
    score = np.where(turn, ends[study.modality] - study.score, study.score)
    return study.noting(note, score=score)


def _named_readings(study: Study, name: str) -> Bool[np.ndarray, " reading"]:
    """The readings of READER:MODALITY, in which either may be * or, if clear, left out."""
    as_reader = (np.array(study.readers) == name)[study.reader]
    as_modality = (np.array(study.modalities) == name)[study.modality]
    forms = [[(f"{r}:{m}", f"{r}:*", f"*:{m}") for r in study.readers] for m in study.modalities]
    spelled = (np.array(forms) == name).any(axis=2)
    rows = as_reader | as_modality | spelled[study.modality, study.reader]
    if not rows.any():
        raise InputError(
            f"{option('reversed', name)} is no READER, MODALITY or READER:MODALITY of this study, "
            f"which has readers {quoted(study.readers)} and modalities {quoted(study.modalities)}."
        )
    if as_reader.any() and as_modality.any() and (as_reader != as_modality).any():
        fix = f"write '{name}:*' for the reader {name!r}, or '*:{name}' for the modality"
        raise InputError(f"{option('reversed')}: {fix}.")
    return rows


def centred_ranks(scores: Float[np.ndarray, " reading"]) -> Float[np.ndarray, " reading"]:
    """Each score's mid-rank, less the mean of all ranks."""
    _, value, ties = np.unique(scores, return_inverse=True, return_counts=True)
    return (np.cumsum(ties) - ties / 2 - len(scores) / 2)[value]


def _below_chance(study: Study) -> dict[str, str]:
    """The widest sets of scores that rank negatives above positives: the name by which each can
    be reversed, and a sentence on it. A cell is one reader's readings in one modality.
    """
    if (truth := study.truth) is None:
        return {}
    codes, size = np.unique(study.modality * len(study.readers) + study.reader, return_counts=True)
    modality, reader = np.divmod(codes, len(study.readers))
    cell, positive = np.repeat(np.arange(len(size)), size), truth[study.case]
    pairs = np.bincount(cell, positive) * np.bincount(cell, ~positive)
    rank = np.concatenate([*map(centred_ranks, np.split(study.score, np.cumsum(size)[:-1]))])
    excess = np.bincount(cell, rank * positive)  # Mann-Whitney's U less its mean
    auc, rated = 0.5 + excess / np.maximum(pairs, 1), pairs > 0
    spread = np.sqrt(np.bincount(cell, rank**2) * pairs / np.maximum(size * (size - 1), 1))
    alone = excess / np.maximum(spread, 1e-9)

    def z(cells: Bool[np.ndarray, " cell"]) -> float:
        """Against permutations of the truth, which allows for readings that share a case."""
        rows = cells[cell]
        total = np.bincount(study.case[rows], rank[rows], len(truth))
        share = truth[pd.unique(study.case[rows])].mean()
        return float(total @ truth / max(np.sqrt(total @ total * share * (1 - share)), 1e-9))

    def is_reversed(cells: Bool[np.ndarray, " cell"], limit: float) -> bool:
        if not cells.any() or auc[cells].mean() > 0.45 or np.mean(auc[cells] < 0.5) < 0.75:
            return False
        together = alone[cells][0] if cells.sum() == 1 else z(cells)
        return alone[cells].max() < 2 and together < -limit

    if is_reversed(rated, _BEYOND_CHANCE):
        return {_WHOLE_SCALE: _finding("the whole scale", auc[rated])}
    if not (auc[rated] <= 0.45).any():
        return {}
    # Where a modality shows no skill, any of its readers may be guessing, so the bar is higher.
    strict = np.sqrt(_BEYOND_CHANCE**2 + 2 * np.log(rated.sum()))
    skilled = [z(modality == each) > _BEYOND_CHANCE for each in range(len(study.modalities))]
    limits = np.where(skilled, _BEYOND_CHANCE, strict)[modality]
    sets = [
        *((f"modality {m!r}", f"*:{m}", modality == i) for i, m in enumerate(study.modalities)),
        *((f"reader {r!r}", f"{r}:*", reader == i) for i, r in enumerate(study.readers)),
    ]
    for index in np.flatnonzero(auc <= 0.45):
        r, m = study.readers[reader[index]], study.modalities[modality[index]]
        sets.append((f"reader {r!r} in modality {m!r}", f"{r}:{m}", codes == codes[index]))
    found, left = {}, rated.copy()
    for who, name, members in sets:
        cells = members & rated
        limit = _BEYOND_CHANCE if name.startswith("*:") else limits[members].max()
        if left[cells].all() and is_reversed(cells, limit):
            left &= ~cells
            found[name] = _finding(who, auc[cells])
    return found


def _finding(who: str, aucs: Float[np.ndarray, " cell"]) -> str:
    auc = aucs.mean()
    return f"The scores of {who} rank negatives above positives, beyond chance (AUC {auc:.3f})."
