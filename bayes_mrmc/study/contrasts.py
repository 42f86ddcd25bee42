"""Which modalities are compared. A contrast is always test minus reference."""

from collections.abc import Sequence
from itertools import combinations

from bayes_mrmc.errors import InputError

type Target = tuple[int, int | None]
"""(test, reference) for their difference, or (modality, None) for one modality."""


def contrast_pairs(
    modalities: Sequence[str], reference: str | None = None
) -> tuple[tuple[int, int], ...]:
    """The (test, reference) index pairs.

    By default there is one for each pair of modalities, the earlier being the reference. With a
    reference label, each other modality is compared with that one.
    """
    indices = range(len(modalities))
    if reference is None:
        return tuple((later, earlier) for earlier, later in combinations(indices, 2))
    if str(reference) not in modalities:
        raise InputError(
            f"The reference {reference!r} is not a modality of this study, which has "
            f"{', '.join(map(repr, modalities))}."
        )
    chosen = modalities.index(str(reference))
    return tuple((test, chosen) for test in indices if test != chosen)


def one_contrast(
    modalities: Sequence[str], test: str | None, reference: str | None
) -> tuple[int, int]:
    """The one (test, reference) pair that the labels leave."""
    if len(modalities) < 2:
        raise InputError("This compares two modalities, and the source has one.")
    pairs = contrast_pairs(modalities, reference)
    if test is not None:
        if reference is None:
            pairs += tuple((second, first) for first, second in pairs)
        allowed = dict.fromkeys(modalities[first] for first, _ in pairs)
        if str(test) not in allowed:
            others = ", ".join(map(repr, allowed))
            raise InputError(f"--test must be one of {others}; got {test!r}.")
        pairs = tuple((first, second) for first, second in pairs if modalities[first] == str(test))
    if len(pairs) > 1:
        raise InputError(
            "Name the two modalities to be compared with --test and --reference, out of "
            f"{', '.join(map(repr, modalities))}."
        )
    return pairs[0]
