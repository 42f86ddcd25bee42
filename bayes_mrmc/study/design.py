"""Who read what, in a word and a sentence. No estimate depends on this classification."""

from dataclasses import dataclass
from weakref import WeakKeyDictionary

import numpy as np
import pandas as pd
from jaxtyping import Bool, Int

from bayes_mrmc.study.study import Study

_MOST_GROUPS = 100
_SHARED_TO_JOIN_GROUP = 0.75


@dataclass(frozen=True)
class DetectedDesign:
    kind: str
    sentence: str
    reader_group: tuple[int, ...]
    """The split-plot group of each reader; all 0 in other designs."""
    has_gaps: bool
    """Whether readings were due that are absent, each in a known modality."""


_KNOWN: WeakKeyDictionary[Study, DetectedDesign] = WeakKeyDictionary()


def detect_design(study: Study) -> DetectedDesign:
    """The simplest design that the readings mostly fill, in time and memory linear in them."""
    return _KNOWN.get(study) or _KNOWN.setdefault(study, _detect(study))


def absent_readings(study: Study) -> Int[np.ndarray, "3 absent"]:
    """The modality, reader and case of each reading that the design lacks, in that order.

    In an irregular design, a reader is due to read a case if the reader did so in any modality,
    provided that most were read in all.
    """
    design, found = detect_design(study), []
    if not design.has_gaps:
        return np.zeros((3, 0), int)
    shape = len(study.modalities), len(study.readers), len(study.cases)
    readers_due, _ = _due(study, study.reader, shape[1])
    cases_due, _ = _due(study, study.case, shape[2])
    group = np.arange(shape[1]) if design.kind == "irregular" else np.array(design.reader_group)
    in_block = np.zeros((group.max() + 1, shape[2]), bool)
    in_block[group[study.reader], study.case] = True
    cells = study.modality * shape[1] + study.reader
    starts = cells.searchsorted(np.arange(readers_due.size + 1))
    for cell in np.flatnonzero(readers_due):
        modality, reader = divmod(cell, shape[1])
        lacking = in_block[group[reader]] & cases_due[modality]
        lacking[study.case[starts[cell] : starts[cell + 1]]] = False
        found.append(cell * shape[2] + np.flatnonzero(lacking))
    return np.array(np.unravel_index(np.concatenate(found), shape))


def _detect(study: Study) -> DetectedDesign:
    n_readers, n_cases = len(study.readers), len(study.cases)
    readers_due, paired_readers = _due(study, study.reader, n_readers)
    cases_due, paired_cases = _due(study, study.case, n_cases)
    pairing = study.reader * np.int64(n_cases) + study.case
    made = len(pd.unique(pairing * len(study.modalities) + study.modality))  # replicates count once
    reader, case = np.divmod(pd.unique(pairing), n_cases)
    paired = len(study.modalities) > 1 and paired_readers and paired_cases
    crossing_over = paired and made == len(case)
    if crossing_over:  # a reader is due to read a case in one modality only
        readers_due, cases_due = readers_due[:1], cases_due[:1]

    group, overlap = np.zeros(n_readers, int), 0.0
    planned = int(readers_due.sum(axis=1) @ cases_due.sum(axis=1))
    if made < 0.8 * planned and (found := _reader_groups(reader, case)) is not None:
        in_blocks, block_cases = 0, 0
        for index in range(found.max() + 1):
            block = pd.unique(case[found[reader] == index])
            members = readers_due[:, found == index]
            in_blocks += int(members.sum(axis=1) @ cases_due[:, block].sum(axis=1))
            block_cases += len(block)
        # Overlapping groups can be fitted to any pattern, so they must explain it well.
        overlapping = block_cases > n_cases
        convincing = made >= 0.75 * in_blocks and 2 * (found.max() + 1) <= n_readers
        if convincing if overlapping else made >= 0.5 * in_blocks:
            group, overlap, planned = found, block_cases / n_cases - 1, in_blocks

    kinds = {  # the first that applies
        "irregular": made < 0.5 * planned,
        "split-plot": group.any(),
        "cross-over": crossing_over,
        "unpaired readers": not paired_readers,
        "unpaired cases": not paired_cases,
        "missing reads": made != planned,
        "fully crossed": True,
    }
    kind, *others = (each for each, applies in kinds.items() if applies)
    sentences = [_opening(kind, study, group, overlap)]
    if crossing_over and kind == "split-plot":
        sentences.append("It is a cross-over: a reader scored a case in one modality only.")
    for units in (each for each in ("readers", "cases") if f"unpaired {each}" in others):
        sentences.append(f"Some modalities share no {units}.")
    if made < planned and kind != "irregular":
        sentences.append(f"Missing: {planned - made:,} of {planned:,} readings.")
    if made < len(study.score):
        sentences.append(f"Repeated readings: {len(study.score) - made:,}.")
    if clusters := len(study.clusters):
        sentences.append(f"The cases lie in {clusters:,} cluster{'s' if clusters > 1 else ''}.")
    has_gaps = made < planned and not crossing_over
    if kind == "irregular":
        has_gaps = paired and 0.75 <= made / (len(case) * len(study.modalities)) < 1
    return DetectedDesign(kind, " ".join(sentences), tuple(group.tolist()), has_gaps)


def stands_for_population(
    modality: Int[np.ndarray, " cell"], reader: Int[np.ndarray, " cell"]
) -> Bool[np.ndarray, " cell"]:
    """A reader who never shares a modality with another, such as a standalone algorithm, stands
    for that reader alone and has no reader variance.
    """
    return np.isin(reader, reader[np.bincount(modality)[modality] > 1])


def _due(
    study: Study, unit: Int[np.ndarray, " reading"], count: int
) -> tuple[Bool[np.ndarray, "modality unit"], bool]:
    """Which readers or cases each modality should have, and whether modalities are paired."""
    seen = np.zeros((len(study.modalities), count), bool)
    seen[study.modality, unit] = True
    paired = all((seen & row).any(axis=1).all() for row in seen)
    return seen | paired, paired


def _reader_groups(
    reader: Int[np.ndarray, " pair"], case: Int[np.ndarray, " pair"]
) -> Int[np.ndarray, " reader"] | None:
    """Group readers around the busiest one left, by the share of their cases that this one read."""
    workload = np.bincount(reader)
    first_member = np.full(len(workload), -1)
    for _ in range(_MOST_GROUPS):
        left = first_member < 0
        leader_read = np.isin(case, case[reader == np.argmax(workload * left)], kind="table")
        shared = np.bincount(reader, leader_read)
        members = left & (shared >= _SHARED_TO_JOIN_GROUP * workload)
        first_member[members] = np.argmax(members)
        if (first_member >= 0).all():
            return np.unique(first_member, return_inverse=True)[1]
    return None


def _opening(kind: str, study: Study, group: Int[np.ndarray, " reader"], overlap: float) -> str:
    who = "one reader" if len(study.readers) == 1 else "every reader"
    where = "one modality" if len(study.modalities) == 1 else "every modality"
    which = "the" if len(study.modalities) == 2 else "some"
    sizes = np.bincount(group)
    size = f"{sizes.min()} to {sizes.max()}" if np.ptp(sizes) else sizes[0]
    groups = f"{len(sizes)} groups of {size} reader{'s' if sizes.max() > 1 else ''}"
    cases = "their own cases" + (", with a few in common" if overlap else "")
    cases = "overlapping sets of cases" if overlap > 0.05 else cases
    return {
        "fully crossed": f"Fully crossed: {who} scored every case in {where}.",
        "missing reads": "Crossed, with missing reads.",
        "cross-over": "Cross-over: readers scored each case once, some in each modality.",
        "split-plot": f"Split-plot: {groups} scored {cases}.",
        "unpaired readers": f"Unpaired readers: {which} modalities share no readers.",
        "unpaired cases": f"Unpaired cases: {which} modalities share no cases.",
        "irregular": "Irregular: the readers scored different sets of cases, in no regular groups.",
    }[kind]
