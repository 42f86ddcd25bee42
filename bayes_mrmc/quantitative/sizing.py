"""How many cases pin the limits of agreement down to a wanted precision.

Precision is half the width of the interval that `agreement` will print, for the worse of the two
limits. That interval is often twice as wide as the classical limit's standard error suggests, since
a few readers say little of how much readers vary. So simulated studies are really fitted, at a
short ladder of sizes. Between the rungs and past the last, squared width is linear in 1 / cases.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from jaxtyping import ArrayLike, Float, Int

from bayes_mrmc.errors import InputError
from bayes_mrmc.quantitative.fit import MOST_READINGS
from bayes_mrmc.quantitative.mapped import fit_panels, simulate_panels
from bayes_mrmc.quantitative.pairs import FEWEST_CASES, Comparison
from bayes_mrmc.simulation import Execution
from bayes_mrmc.simulation.quantitative import Measurer, Plan

FIRST_CASES, FIRST_CLUSTERS, GROWTH, RUNGS = 20, 5, 3, 3


@dataclass(frozen=True, eq=False)
class Precision:
    cases: Int[np.ndarray, " rung"]
    half_widths: Float[np.ndarray, "rung study"]
    """They are sorted at each rung, so that a column follows one quantile."""
    step: int
    """Numbers of cases are multiples of this."""

    def half_width(self, cases: ArrayLike) -> Float[np.ndarray, "... study"]:
        """It holds from the first rung on. Infinity gives the width that readers alone leave."""
        squares, inverse = self.half_widths**2, 1 / self.cases
        floor = squares[-1]
        if len(inverse) > 1:
            slope = np.maximum((squares[-2] - floor) / (inverse[-2] - inverse[-1]), 0)
            floor = np.maximum(floor - slope * inverse[-1], 0)
        places, wanted = np.r_[0, inverse[::-1]], 1 / np.asarray(cases, float)
        columns = np.vstack([floor, squares[::-1]]).T
        return np.sqrt(np.stack([np.interp(wanted, places, each) for each in columns], axis=-1))

    def assurance(self, cases: ArrayLike, half_width: float) -> Float[np.ndarray, "..."]:
        return np.mean(self.half_width(cases) <= half_width, axis=-1)

    def cases_for(self, half_width: float, share: float, most: int) -> int | None:
        """The fewest cases with which this share of the studies reach the half-width."""
        candidates = np.arange(self.cases[0], most + 1, self.step)
        enough = candidates[self.assurance(candidates, half_width) >= share]
        return int(enough[0]) if enough.size else None


def first_rung(plan: Plan) -> int:
    clusters = max(-(-FIRST_CASES // plan.cases_per_cluster), FIRST_CLUSTERS)
    in_each_group = max(-(-clusters // plan.groups), -(-FEWEST_CASES // plan.cases_per_cluster))
    return in_each_group * plan.groups * plan.cases_per_cluster


def simulate_precision(
    models: Sequence[Measurer],
    plan: Plan,
    comparison: Comparison,
    half_width: float,
    share: float,
    level: float,
    seed: int,
    execution: Execution,
) -> Precision:
    """Fit a study of each model, and let it grow until `share` of them reach the half-width.

    A study keeps its readers and cases as it grows, which makes the rungs' differences precise. A
    comparison within a modality is sized for a study of that modality alone.
    """
    ladder, modalities = first_rung(plan) * GROWTH ** np.arange(RUNGS), sorted(set(comparison[1:]))
    fitted = comparison._replace(test=len(modalities) - 1, reference=0)
    readings = len(modalities) * plan.replicates * plan.readers // plan.groups * ladder[-1]
    if readings > MOST_READINGS:
        raise InputError(
            f"Sizing would fit studies of {readings:,} readings; the model's limit is "
            f"{MOST_READINGS:,}. Give fewer readers or replicates, or smaller clusters."
        )
    largest, widths = replace(plan, cases=int(ladder[-1])), []
    for cases in ladder.tolist():
        panels = simulate_panels(models, largest, seed, cases, modalities)
        fits = fit_panels(panels, len(models), [fitted], level, seed, execution)
        widths.append(np.ptp(fits.intervals[:, 0, 1:], axis=-1).max(axis=-1) / 2)
        if np.mean(widths[-1] <= half_width) >= max(share, 0.5):
            break
    step = plan.groups * plan.cases_per_cluster
    return Precision(ladder[: len(widths)], np.sort(widths), step)
