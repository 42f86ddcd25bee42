"""The few sums of successes that the analyses need of a crossed or split-plot study."""

from typing import Any, NamedTuple, Self

import numpy as np
from jaxtyping import Bool, Float, Int
from scipy import sparse

from bayes_mrmc.arrays import inverse, namespace
from bayes_mrmc.estimators.dense import DenseDesign, Frame, Measured, Successes, Summed


class ReaderGroups(NamedTuple):
    """Each group's readers read all of its cases and no others, in every modality.

    Cases are numbered within their class. A group with fewer members is filled up with -1.
    """

    readers: Int[np.ndarray, "group reader"]
    cases: tuple[Int[np.ndarray, "group _case"], ...]

    @classmethod
    def of(cls, design: DenseDesign) -> Self | None:
        """Return None for a design of another kind, or of one reader."""
        read = design.reads[0]
        if design.cluster is not None or len(read) < 2 or (design.reads != read).any():
            return None
        _, first, group = np.unique(read, axis=0, return_index=True, return_inverse=True)
        cases = [mask[0, first] for mask in design.masks]
        if not all((each.sum(axis=0) == 1).all() and each.any(axis=1).all() for each in cases):
            return None
        return cls(members(group == np.arange(first.size)[:, None]), tuple(map(members, cases)))


class GroupSums(NamedTuple):
    """Where scores can tie, a tie counts one and a win two. Otherwise a win counts one."""

    wins: Float[Any, "modality group reader"]
    by_case: tuple[Float[Any, "modality group _case"], ...]
    """For each class, the successes that a case is part of, over all its readers."""
    squares: tuple[Float[Any, "modality modality group"], ...]
    """For each class, the products of one reader's successes with one case, summed over both."""
    within: Float[Any, "modality modality"]
    total: Float[Any, "modality modality"]
    """These two are as in `Successes`, over all readers."""

    @classmethod
    def of(cls, counts: Successes, groups: ReaderGroups) -> Self:
        xp, readers = namespace(counts.total), groups.readers[:, :, None]
        by_class = [
            xp.where((readers >= 0) & (cases[:, None] >= 0), each[:, readers, cases[:, None]], 0)
            for each, cases in zip(counts[:2], groups.cases, strict=True)
        ]
        return cls(
            by_class[0].sum(axis=3),
            tuple(each.sum(axis=2) for each in by_class),
            tuple((each[:, None] * each).sum(axis=(3, 4)) for each in by_class),
            counts.within.sum(axis=2),
            counts.total,
        )

    def measured(self, frame: Frame, tied: bool) -> Measured:
        """Give the AUC as `counting.measure_auc` does, with `Summed` for the values by case."""
        xp, groups, win = namespace(self.wins), ReaderGroups.of(frame.design), 2 if tied else 1
        assert groups is not None
        first, (group, place) = groups.readers[:, 0], np.nonzero(groups.readers >= 0)
        order = np.argsort(groups.readers[group, place])
        wins, of_group = self.wins[:, group[order], place[order]], self.wins.sum(axis=2)
        of_wins = (self.wins[:, None] * self.wins).sum(axis=3), of_group[:, None] * of_group
        pairs, counts, influence = frame.counts[0] * frame.counts[1], [], []
        for by_case, squares, cases in zip(self.by_case, self.squares, groups.cases, strict=True):
            by_case, size = by_case.astype(float), (cases >= 0).sum(axis=1)
            products = xp.stack([squares, (by_case[:, None] * by_case).sum(axis=3)])
            counts.append(
                Summed(first, wins, products, by_case) * np.full((*pairs.shape, 1), 1 / win)
            )
            # Centred as whole numbers, they lose no digits.
            centred = xp.where(cases >= 0, size[:, None] * by_case - of_group[..., None], 0.0)
            products = size * (size * products - xp.stack(of_wins))
            influence.append(
                Summed(first, 0 * wins, products, centred) * (1 / (win * pairs))[..., None]
            )
        # Only their sum over readers is used, so the first reader is credited with all.
        within = self.within[..., None] * (np.arange(order.size) == 0)
        successes = Successes(counts[0], counts[1], within / win**2, self.total / win**2)
        return Measured(wins / win * inverse(pairs), tuple(influence), successes)


def members(belongs: np.ndarray) -> Int[np.ndarray, "group place"]:
    """List the members of each group, from a row of booleans for each, and fill up with -1."""
    order = np.argsort(~belongs, axis=1, kind="stable")[:, : belongs.sum(axis=1).max()]
    return np.where(np.take_along_axis(belongs, order, axis=1), order, -1)


def linked_groups(
    read: Bool[np.ndarray, "reader case"],
) -> tuple[Int[np.ndarray, " reader"], Int[np.ndarray, " case"]]:
    """Number the groups of readers and cases that a chain of readings links."""
    links = sparse.csr_array(read)
    _, group = sparse.csgraph.connected_components(
        sparse.block_array([[None, links], [links.T, None]])
    )
    return group[: len(read)], group[len(read) :]
