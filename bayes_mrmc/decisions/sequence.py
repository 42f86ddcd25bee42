"""A fixed testing order: endpoints of one step are co-primary, and a step waits for all before it.

No endpoint pays for the others. A wrong claim needs the first endpoint whose claim is false to
succeed, so the family-wise type I error is at most that endpoint's own.
"""

from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Float
from scipy import special

type ByEndpoint = Bool[np.ndarray, "endpoint *study"]
type ByStudy = Bool[np.ndarray, "*study"] | np.bool

_POINTS = 512


def tested(steps: Sequence[int], succeeds: ByEndpoint) -> ByEndpoint:
    """Whether every endpoint of the earlier steps succeeded."""
    return np.array([succeeds[np.less(steps, step)].all(axis=0) for step in steps])


def claimed(steps: Sequence[int], succeeds: ByEndpoint) -> ByEndpoint:
    """Whether those of its own step did too, so that the endpoint's claim is made."""
    return np.array([succeeds[np.less_equal(steps, step)].all(axis=0) for step in steps])


def stops(steps: Sequence[int], early: ByEndpoint, futile: ByEndpoint) -> tuple[ByStudy, ByStudy]:
    """A look stops for success if all of the first step would, and for futility if any would."""
    first = np.equal(steps, min(steps))
    return early[first].all(axis=0), futile[first].any(axis=0)


class Decided(NamedTuple):
    claimed: ByEndpoint
    if_overruled: ByEndpoint
    """These claims are made if a stop for futility is not obeyed."""
    for_success: ByStudy
    for_futility: ByStudy


def decide(
    steps: Sequence[int], final: ByEndpoint, early: ByEndpoint, futile: ByEndpoint
) -> Decided:
    """The fate of studies, from what each endpoint alone would say at the end and at the look.

    After a stop for success, the later steps too are judged at the look and by its rule.
    """
    for_success, for_futility = stops(steps, early, futile)
    made = claimed(steps, np.where(for_success, early, final))
    return Decided(made & ~for_futility, made, for_success, for_futility)


def chance_of_all(
    chances: Float[np.ndarray, "endpoint *design"],
    correlation: Float[np.ndarray, "endpoint endpoint"],
) -> Float[np.ndarray, "*design"] | float:
    """The chance that all endpoints succeed, by a normal copula and Genz's (1992) integration."""
    limits = special.ndtri(np.clip(chances, 1e-12, 1 - 1e-12))[..., None]
    total, earlier = np.ones(1), []
    rows = zip(limits, np.linalg.cholesky(correlation), _lattice(len(limits)), strict=True)
    for index, (limit, factors, uniform) in enumerate(rows):
        mean = sum(factor * z for factor, z in zip(factors, earlier, strict=False) if factor)
        share = special.ndtr((limit - mean) / factors[index])
        total = total * share
        earlier.append(special.ndtri((share * uniform).clip(1e-300)))
    return total.mean(axis=-1)


@cache
def _lattice(dimensions: int) -> Float[np.ndarray, "dimension point"]:
    """Korobov's lattice, folded so that the integrand is periodic."""
    steps = [pow(149, each, _POINTS) for each in range(dimensions)]
    return abs(2 * ((np.outer(steps, np.arange(_POINTS)) + 0.25) / _POINTS % 1) - 1)
