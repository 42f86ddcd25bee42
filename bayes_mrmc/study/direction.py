"""Which way the scores point: turning those that are said to be reversed, and finding others."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd
from jaxtyping import Bool

from bayes_mrmc.errors import InputError
from bayes_mrmc.study.options import ReadOptions, listed
from bayes_mrmc.study.study import Study
from bayes_mrmc.study.table import quoted

_BEYOND_CHANCE = 2.58  # standard errors, which guessing exceeds once in 200 studies


def oriented(study: Study, low_modalities: Sequence[str] | None, options: ReadOptions) -> Study:
    """The study with high scores meaning disease, as far as the file and the options say."""
    if options.low_is_positive and low_modalities is not None:
        raise InputError("An Iowa file says itself which scores mean disease: change its L to S.")
    study = _mirrored(study, listed(options.reversed, study.readers + study.modalities))
    low = np.array(
        [options.low_is_positive or m in (low_modalities or ()) for m in study.modalities]
    )
    if low.any():
        note = "Low scores mean disease, so the scores were negated."
        if not low.all():
            which = quoted(np.array(study.modalities)[low].tolist())
            note = f"Low scores mean disease only in {which}, so those scores were negated."
        study = replace(
            study,
            score=np.where(low[study.modality], 0.0 - study.score, study.score),
            negated=bool(low.all()),
            partly_negated=not low.all(),
            notes=(*study.notes, note),
        )
    if not options.allow_below_chance:
        return replace(study, direction_settled=False)
    kept = [f"{found} They were kept as they are." for found, _ in _below_chance(study)]
    return replace(study, notes=(*study.notes, *kept))


def refuse_reversed_scores(study: Study) -> None:
    """Before accuracy is analysed, stop at scores that are clearly worse than guessing."""
    if not study.direction_settled and (found := list(_below_chance(study))):
        findings, fixes = zip(*found, strict=True)
        fix = f"give {' '.join(fixes)}"
        if fixes == ("--low-is-positive",):
            fix = "leave out --low-is-positive" if study.negated else fix
            fix += "; if the truth codes are the other way round, give --positive-truth"
        raise InputError(
            f"{' '.join(findings)} If those scores run the other way, {fix}. If they really are "
            "worse than guessing, give --allow-below-chance."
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
    return replace(study, score=score, notes=(*study.notes, note))


def _named_readings(study: Study, name: str) -> Bool[np.ndarray, " reading"]:
    """Those of READER:MODALITY, in which either may be * or, where it is clear, left out."""
    cells = np.array(
        [
            [
                [name in (f"{r}:{m}", f"{r}:*"), name == f"*:{m}", name == r, name == m]
                for r in study.readers
            ]
            for m in study.modalities
        ]
    )[study.modality, study.reader]
    if not cells.any():
        raise InputError(
            f"--reversed: {name!r} is no READER, MODALITY or READER:MODALITY of this study, which "
            f"has readers {quoted(study.readers)} and modalities {quoted(study.modalities)}."
        )
    if name in study.readers and name in study.modalities and (cells[:, 2] != cells[:, 3]).any():
        raise InputError(
            f"--reversed: write '{name}:*' for the reader {name!r}, or '*:{name}' for the modality."
        )
    return cells.any(axis=1)


def _below_chance(study: Study) -> Iterator[tuple[str, str]]:
    """The widest sets of scores that rank negatives above positives, each with its option."""
    if study.truth is None:
        return
    truth, width = study.truth, len(study.readers)
    codes, cell = np.unique(study.modality * width + study.reader, return_inverse=True)
    modality, reader = np.divmod(codes, width)
    size, positives = np.bincount(cell), np.bincount(cell, truth[study.case])
    pairs = positives * (size - positives)
    rank = pd.Series(study.score).groupby(cell).rank().to_numpy() - (size[cell] + 1) / 2
    excess = np.bincount(cell, rank * truth[study.case])  # Mann-Whitney's U less its mean
    auc, rated = 0.5 + excess / np.maximum(pairs, 1), pairs > 0
    spread = np.sqrt(np.bincount(cell, rank**2) * pairs / np.maximum(size * (size - 1), 1))
    alone = excess / np.maximum(spread, 1e-9)

    def z(cells: Bool[np.ndarray, " cell"]) -> float:
        """Against permutations of the truth, which allows for readings that share a case."""
        rows = cells[cell]
        total = np.bincount(study.case[rows], rank[rows], len(truth))
        share = truth[np.unique(study.case[rows])].mean()
        return float(total @ truth / max(np.sqrt(total @ total * share * (1 - share)), 1e-9))

    def is_reversed(cells: Bool[np.ndarray, " cell"], limit: float) -> bool:
        if not cells.any() or auc[cells].mean() > 0.45 or np.mean(auc[cells] < 0.5) < 0.75:
            return False
        return (
            alone[cells].max() < 2 and (alone[cells][0] if cells.sum() == 1 else z(cells)) < -limit
        )

    if is_reversed(rated, _BEYOND_CHANCE):
        yield _finding("The scores of the whole scale", auc[rated]), "--low-is-positive"
        return
    if not (auc[rated] <= 0.45).any():
        return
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
    left = rated.copy()
    for who, name, members in sets:
        cells = members & rated
        limit = _BEYOND_CHANCE if name.startswith("*:") else limits[members].max()
        if left[cells].all() and is_reversed(cells, limit):
            left &= ~cells
            yield _finding(f"The scores of {who}", auc[cells]), f"--reversed '{name}'"


def _finding(subject: str, aucs: np.ndarray) -> str:
    return f"{subject} rank negatives above positives, beyond chance (AUC {aucs.mean():.3f})."
