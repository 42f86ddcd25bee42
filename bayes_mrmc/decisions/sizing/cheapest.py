"""The cheapest design for a target, and the frontier of cost against assurance."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from jaxtyping import Float, Int

from bayes_mrmc.decisions.sizing import solve
from bayes_mrmc.decisions.sizing.power import SizingProblem
from bayes_mrmc.decisions.sizing.sizes import (
    FEWEST_CASES_PER_READER,
    FEWEST_READERS_PER_CASE,
    Costs,
    Sizes,
)
from bayes_mrmc.errors import InputError

_SCREENING_DRAWS = 256
_EVERY_PANEL = 100
"""Beyond this many readers per modality the search goes in steps of twelve, which divides well."""
_SHARES = np.array([0.05, 0.1, 0.17, 0.25, 0.33, 0.42, 0.5, 0.58, 0.67, 0.75, 0.85])
_FINER = np.array([-0.04, -0.02, 0.0, 0.02, 0.04])


@dataclass(frozen=True, eq=False)
class Search:
    """Over readers, groups, the mix and cases; those that are given stay as given.

    Every candidate is screened on a few draws, and the best are solved on all. Groups that the
    search chooses are equal and keep to the rules of thumb.
    """

    scenario: SizingProblem
    costs: Costs
    limits: solve.Limits
    unpaired: tuple[str, ...] = ()
    readers: int | None = None
    groups: int | None = None
    positive_share: float | None = None

    def cheapest(self, target: float, finalists: int = 8) -> Sizes | None:
        cost = self._screened_costs(target)
        best = np.argsort(cost.min(axis=1), kind="stable")[:finalists]
        shares = self._shares[cost[best].argmin(axis=1), None]
        if self._shares.size > 1:
            shares = shares + _FINER
        designs = self._family(self._panels[best], shares)
        found = solve.solve(self.scenario.assurance, designs, target)
        if not found.reached.any():
            return None
        sizes = designs.design(found.count[:, None])
        price = self.costs.of(sizes, self.scenario.variability.sampling)[:, 0]
        return sizes.pick((np.lexsort((-found.value, price, ~found.reached))[0], 0))

    def frontier(self, targets: Sequence[float]) -> list[Sizes]:
        """The cheapest design for each target that is in reach."""
        most = np.nanmax(self._screening[1])
        found = (self.cheapest(target, finalists=3) for target in targets if target <= most)
        return [sizes for sizes in found if sizes is not None]

    def strongest(self) -> Sizes:
        """The design with the most assurance within the limits."""
        counts, values, designs = self._screening
        return designs.design(counts).pick(np.unravel_index(np.nanargmax(values), values.shape))

    @cached_property
    def _panels(self) -> Int[np.ndarray, "panel 2"]:
        """Each pair of readers and groups."""
        arms = 2 if "readers" in self.unpaired else 1
        fewest = max(solve.FEWEST_READERS, self.groups or 1)
        most = self.limits.readers // arms
        counts = [
            n for n in range(fewest, most + 1) if n <= _EVERY_PANEL or not n % 12 or n == most
        ]
        panels = [
            (arms * readers, groups)
            for readers in ([self.readers // arms] if self.readers else counts)
            for groups in ([self.groups] if self.groups else range(1, readers + 1))
            if self.groups
            or groups == 1
            or (readers % groups == 0 and readers >= groups * FEWEST_READERS_PER_CASE)
        ]
        if not panels:
            raise InputError(f"--max-readers must be at least {arms * fewest} for this design.")
        return np.array(panels)

    @cached_property
    def _shares(self) -> Float[np.ndarray, " share"]:
        return _SHARES if self.positive_share is None else np.array([self.positive_share])

    def _family(
        self, panels: Int[np.ndarray, "panel 2"], shares: Float[np.ndarray, "#panel share"]
    ) -> solve.Family:
        readers, groups, share = (
            each.reshape(-1, 1)
            for each in np.broadcast_arrays(panels[:, :1], panels[:, 1:], shares)
        )
        chosen = (groups > 1) & (self.groups is None)
        return solve.family(
            Sizes(readers, 0, 0, groups, self.unpaired),
            "cases",
            share,
            self.scenario.variability.sampling,
            self.limits,
            fewest_cases=np.where(chosen, FEWEST_CASES_PER_READER, solve.FEWEST_CASES),
        )

    @cached_property
    def _screening(self) -> tuple[solve.Counts, Float[np.ndarray, "family point"], solve.Family]:
        designs = self._family(self._panels, self._shares[None])
        counts, values = solve.scan(self.scenario.thinned(_SCREENING_DRAWS).assurance, designs)
        if np.isnan(values).all():
            raise InputError(solve.NO_ROOM)
        return counts, values, designs

    def _screened_costs(self, target: float) -> Float[np.ndarray, "panel share"]:
        """Roughly, by interpolation. Those that fall short come last, the nearest of them first."""
        counts, values, designs = self._screening
        values, rows = np.nan_to_num(values), np.arange(len(counts))
        after = (values >= target).argmax(axis=1)
        before = np.maximum(after - 1, 0)
        low, high = values[rows, before], values[rows, after]
        along = np.clip((target - low) / np.maximum(high - low, 1e-12), 0, 1)
        count = counts[rows, before] ** (1 - along) * counts[rows, after] ** along
        cost = self.costs.of(designs.design(count[:, None]), self.scenario.variability.sampling)
        shortfall = target - values.max(axis=1)
        cost = np.where(shortfall > 0, cost.max() * (2 + shortfall), cost[:, 0])
        return cost.reshape(len(self._panels), -1)
