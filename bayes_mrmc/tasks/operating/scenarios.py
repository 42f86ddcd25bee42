"""The designs to compare, and a simulator for each true effect."""

import math
from collections.abc import Sequence
from functools import partial

import numpy as np

from bayes_mrmc.decisions.claims import Claim
from bayes_mrmc.errors import InputError
from bayes_mrmc.simulation import Design, Simulator
from bayes_mrmc.simulation.effects import Effects, effect_path
from bayes_mrmc.simulation.population import READERS
from bayes_mrmc.tasks.simulate.setup import Setup

type Totals = int | Sequence[int] | None

MOST_DESIGNS = 20
MOST_EFFECTS = 50

_STEP = 0.02
"""Between default effects, as a share of the endpoint's range."""
_ROUGH_READERS = 96


def designs(setup: Setup, given: Design | Sequence[Design] | None, **sizes: Totals) -> list[Design]:
    """Lists of sizes are read side by side, and a single size holds for every design."""
    lists = {name: np.atleast_1d(size).tolist() for name, size in sizes.items() if size is not None}
    chosen = [given] if given is None or isinstance(given, Design) else list(given)
    lengths = {len(each) for each in (chosen, *lists.values())}
    if 0 in lengths or len(lengths - {1}) > 1:
        raise InputError(
            "Lists of sizes are read side by side, so each needs one entry or as many as the rest."
        )
    if (count := max(lengths)) > MOST_DESIGNS:
        raise InputError(f"At most {MOST_DESIGNS} designs can be compared; got {count}.")
    return [
        setup.design(chosen[at % len(chosen)], **{k: v[at % len(v)] for k, v in lists.items()})
        for at in range(count)
    ]


def effects_of(setup: Setup, design: Design, pair: tuple[int, int]) -> Effects:
    """The setup's simulator at any true test - reference. Only the test modality changes."""
    test, reference = pair

    def difference(simulator: Simulator, readers: int = READERS) -> float:
        values = setup.truth(simulator, design, readers).value
        return float(values[test] - values[reference])

    path = effect_path(setup.simulator, test, setup.endpoint.strata == ("negative",))
    rough = None if setup.has_formula else partial(difference, readers=_ROUGH_READERS)
    return Effects(path, difference, rough)


def simulators(
    setup: Setup,
    design: Design,
    pair: tuple[int, int],
    claim: Claim,
    wanted: Sequence[float] | None,
) -> dict[float, Simulator]:
    """By ascending true effect, the claim's boundaries included."""
    effects = effects_of(setup, design, pair)
    if wanted is None:
        own = round(effects.difference(setup.simulator), 3) + 0.0
        usual = _defaults(claim, setup.endpoint.largest)
        wanted = [each for each in (own, *usual) if effects.reaches(each)]
    return {each: effects.at(each) for each in sorted({*claim.boundaries, *wanted})}


def checked_effects(effects: float | Sequence[float] | None, largest: float) -> list[float] | None:
    if effects is None:
        return None
    values = [float(each) + 0.0 for each in np.atleast_1d(effects)]
    if len(values) > MOST_EFFECTS:
        raise InputError(f"At most {MOST_EFFECTS} true effects can be compared; got {len(values)}.")
    for each in values:
        if not (math.isfinite(each) and abs(each) < largest):
            raise InputError(
                f"A true effect is a difference between {-largest:g} and {largest:g}, such as "
                f"{0.05 * largest:g}; got {each:g}."
            )
    return values


def _defaults(claim: Claim, largest: float) -> list[float]:
    if claim.margin is None:
        values = _STEP * largest * np.arange(6)
    else:
        values = claim.margin / 2 * np.arange(-1, 2 if claim.equivalence else 4)
    return values.round(12).tolist()
