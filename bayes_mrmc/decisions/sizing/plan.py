"""The reading plan: who reads which case in which modality, and in what order."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd
from jaxtyping import Int

from bayes_mrmc.decisions.sizing.sizes import Sampling, Sizes
from bayes_mrmc.errors import InputError
from bayes_mrmc.spelling import option

MOST_ROWS = 5_000_000
_BOTH = -1

type Members = Int[np.ndarray, " member"]


class ReadingPlan(NamedTuple):
    readings: pd.DataFrame
    """Reader, session, order, modality and case. Nothing in it tells a case's truth."""
    key: pd.DataFrame
    """Each case's truth and group, for the coordinator alone. Where one class is unpaired, a
    case has a number for each modality, and `subject` says which numbers are the same case."""


def reading_plan(
    sizes: Sizes,
    sampling: Sampling,
    modalities: tuple[str, str],
    seed: int = 0,
    secret: int | None = None,
    sequential: bool = False,
) -> ReadingPlan:
    """A crossover in two sessions; `modalities` are the test's label and the reference's.

    Each group's cases are split into two halves, balanced by truth. In a session a reader reads one
    half in one modality and the other half in the other, each in a fresh random order; in the next
    session the halves swap. Which half and which modality come first rotates over the readers.
    With clusters, a case here is a whole cluster.

    A `sequential` plan has one session. A reader reads all of the group's cases in a fresh random
    order, each in the reference modality and then at once in the test. All must be paired.

    `seed` sets all of the readings, and may be published. Which case of a half stands behind which
    number is drawn from `secret`, by default the operating system's, and is in the key only.
    """
    if all(sampling.standalone):
        raise InputError("Both modalities stand alone, so there are no readers to plan for.")
    if sampling.reads(sizes) > MOST_ROWS:
        raise InputError(f"A reading plan may have at most {MOST_ROWS:,} rows.")
    random = np.random.default_rng(seed)
    dealt = [
        [np.full(count, label), *_deal(count, sizes.groups, sizes.arms(source), label)]
        for label, (source, count) in enumerate(_classes(sizes, sampling))
    ]
    truth, only, group, half = np.concatenate(dealt, axis=1)
    subject, twice = np.arange(truth.size), np.flatnonzero(only == _BOTH)
    renumbered = 0 < twice.size < truth.size
    if renumbered:
        # One class is unpaired, so a number that came up in both modalities would tell its truth.
        subject = np.concatenate([subject, twice])
        only = np.concatenate([np.maximum(only, 0), np.ones_like(twice)])
        group, half = group[subject], half[subject]
    number = random.permutation(subject.size) + 1
    reader_only, reader_group, _ = _deal(sizes.readers, sizes.groups, sizes.arms("readers"))
    reader_number = random.permutation(sizes.readers) + 1

    def blocks(reader: int, turn: int, session: int) -> Iterator[tuple[Members, Members]]:
        """Runs of readings: the modality of each, and its case."""
        if sequential:
            cases = random.permutation(np.flatnonzero(group == reader_group[reader]))
            yield np.tile([1, 0], cases.size), cases.repeat(2)
            return
        for modality in (0, 1) if (turn // 2 + turn + session) % 2 else (1, 0):
            if not sampling.standalone[modality] and reader_only[reader] in (_BOTH, modality):
                due = (group == reader_group[reader]) & np.isin(only, (_BOTH, modality))
                due &= half == (turn + session + modality) % 2
                yield np.full(due.sum(), modality), random.permutation(np.flatnonzero(due))

    parts = []
    for turn, reader in enumerate(np.lexsort((reader_group, reader_only))):
        for session in range(1 if sequential else 2):
            modality, cases = np.hstack([*blocks(reader, turn, session)])
            columns = reader_number[reader], session + 1, np.arange(cases.size) + 1, modality
            parts.append(np.stack(np.broadcast_arrays(*columns, number[cases]), axis=1))
    readings = pd.DataFrame(
        np.concatenate(parts), columns=["reader", "session", "order", "modality", "case"]
    ).sort_values(["reader", "session", "order"], ignore_index=True)
    readings["modality"] = np.array(modalities, object)[readings["modality"]]

    hidden = np.random.default_rng(secret)
    subject = subject[_shuffled_within((only * sizes.groups + group) * 2 + half, hidden)]
    key = pd.DataFrame({"case": number, "truth": truth[subject], "group": group + 1})
    if renumbered:
        key["subject"] = hidden.permutation(truth.size)[subject] + 1
    if sampling.cluster_size is not None or not sampling.has_truth:
        key = key.drop(columns="truth")
    return ReadingPlan(readings, key.sort_values("case", ignore_index=True))


def _classes(sizes: Sizes, sampling: Sampling) -> list[tuple[str, int]]:
    """What is dealt out, in the order of truth. Clusters and cases without truth are one class."""
    if (clusters := sampling.clusters(sizes)) is not None:
        return [("positives", clusters)]
    if not sampling.has_truth:
        return [("positives", sizes.cases)]
    for source in "negatives", "positives":
        if sizes.per_reader(source) < 2:
            raise InputError(
                f"A reading plan needs at least 2 {source} per reader, though the endpoint does "
                f"not count them: readers would know the rest's truth. Give {option(source)} too."
            )
    return [("negatives", sizes.negatives), ("positives", sizes.positives)]


def _shuffled_within(block: Members, random: np.random.Generator) -> Members:
    """A permutation that keeps each member in its block."""
    shuffled = np.empty(block.size, int)
    shuffled[np.argsort(block, kind="stable")] = np.lexsort((random.random(block.size), block))
    return shuffled


def _deal(count: int, groups: int, arms: int, odd_half: int = 0) -> tuple[Members, ...]:
    """Each member's modality if it has only one, its group and its half, dealt like cards."""
    turn, arm = np.divmod(np.arange(count), arms)
    half = (turn // groups + odd_half) % 2
    return arm if arms == 2 else np.full(count, _BOTH), turn % groups, half
