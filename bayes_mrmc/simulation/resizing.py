"""A real study's design, carried to other sizes."""

import numpy as np

from bayes_mrmc.estimators.group_sums import linked_groups
from bayes_mrmc.simulation.design import Design, make_design

_GOLDEN = (5**0.5 - 1) / 2


def extended(design: Design, negatives: int, positives: int) -> Design:
    """Give a design this many cases, each read as one of its own is. Patients repeat whole."""
    sizes = negatives, positives
    classes = zip((np.flatnonzero(design.truth == truth) for truth in (0, 1)), sizes, strict=True)
    if design.cluster is None:
        chosen = [own[np.arange(size) * own.size // size] for own, size in classes]
        return design.of_cases(np.concatenate(chosen))
    # In this order, any leading part of the patients is spread over the design's groups.
    order = design.cluster * _GOLDEN % 1
    chosen, copies = [], []
    for own, size in classes:
        chosen.append(np.resize(own[np.argsort(order[own], kind="stable")], size))
        copies.append(np.arange(size) // own.size)
    cases = np.concatenate(chosen)
    cluster = design.cluster[cases] + np.concatenate(copies) * (design.cluster.max() + 1)
    return Design(design.reads[..., cases], design.truth[cases], cluster)


def with_own_patients(
    observed: Design, readers: int, negatives: int, positives: int, groups: int = 1
) -> Design:
    """Make a crossed or split-plot design whose patients hold cases as the observed ones do."""
    plain = make_design(readers, negatives, positives, groups, modalities=observed.modalities)
    cases = extended(observed, negatives, positives)
    assert cases.cluster is not None
    by_size = np.lexsort([np.bincount(cases.cluster), np.bincount(cases.cluster, cases.truth)])
    group = (np.argsort(by_size) % groups)[cases.cluster]
    one_negative_each = -(-np.arange(groups) * negatives // groups)
    return Design(plain.reads[..., one_negative_each[group]], cases.truth, cases.cluster)


def completed(design: Design) -> Design:
    """Let each reader of an unfinished study read all the cases that their group has begun.

    Cases that only an algorithm has scored belong to no group yet, and are left out.
    """
    people = design.cells & (design.cells.sum(axis=1, keepdims=True) > 1)
    people = people if people.any() else design.cells
    design = design.of_cases(design.reads[people].any(axis=0))
    reads = design.reads.copy()
    for own in (~design.truth, design.truth):
        read = design.reads[..., own]
        _, group = linked_groups(read[people])
        begun = read.astype(float) @ (group[:, None] == np.unique(group)) > 0
        reads[..., own] = begun[..., np.unique_inverse(group).inverse_indices]
    return Design(reads, design.truth, design.cluster)
