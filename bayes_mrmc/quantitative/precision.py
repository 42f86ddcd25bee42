"""How many cases pin the limits of agreement down to a wanted precision.

Precision is half the width of the interval that `agreement` will print, for the worse of the two
limits. That interval is often twice as wide as the classical limit's standard error suggests, since
a few readers say little of how much readers vary. So simulated studies are really fitted, at a
short ladder of sizes. Between the rungs and past the last, squared width is linear in 1 / cases.
"""

from dataclasses import dataclass, replace

import jax
import numpy as np
import pandas as pd
from jaxtyping import ArrayLike, Float, Int

from bayes_mrmc.errors import InputError
from bayes_mrmc.quantitative.fit import MOST_READINGS
from bayes_mrmc.quantitative.pairs import FEWEST_CASES, Comparison
from bayes_mrmc.quantitative.simulated import fit_lightly, posterior_intervals
from bayes_mrmc.runtime import progress_bar
from bayes_mrmc.simulation.quantitative import Measurer, Plan
from bayes_mrmc.simulation.quantitative.plan import simulate_scores, to_table

FIRST_CASES, FIRST_CLUSTERS = 20, 5
GROWTH, RUNGS = 3, 3


@dataclass(frozen=True, eq=False)
class Precision:
    cases: Int[np.ndarray, " rung"]
    half_widths: Float[np.ndarray, "rung study"]
    """Sorted at each rung, so that a column follows one quantile."""
    step: int
    """Numbers of cases are multiples of this."""
    unconverged: int = 0

    def half_width(self, cases: ArrayLike) -> Float[np.ndarray, "... study"]:
        """For no fewer cases than the first rung has. Infinity gives what readers alone leave."""
        squares, inverse = self.half_widths**2, 1 / self.cases
        floor = squares[-1]
        if len(inverse) > 1:
            slope = np.maximum((squares[-2] - floor) / (inverse[-2] - inverse[-1]), 0)
            floor = np.maximum(floor - slope * inverse[-1], 0)
        places, wanted = np.append(0, inverse[::-1]), 1 / np.asarray(cases, float)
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
    models: Measurer,
    plan: Plan,
    comparison: Comparison,
    half_width: float,
    share: float,
    *,
    level: float = 0.95,
    seed: int = 0,
    device: str | None = None,
    progress: bool = True,
) -> Precision:
    """Fit a study of each model, and let it grow until `share` of them reach the half-width.

    `models` lie along a leading axis. The plan's number of cases is not used.
    """
    ladder = first_rung(plan) * GROWTH ** np.arange(RUNGS)
    modalities, count = len(set(comparison[1:])), len(jax.tree.leaves(models)[0])
    if (readings := modalities * plan.replicates * plan.readers // plan.groups * ladder[-1]) > (
        MOST_READINGS
    ):
        raise InputError(
            f"Sizing would fit studies of {readings:,} readings; the model's limit is "
            f"{MOST_READINGS:,}. Give fewer readers or replicates, or smaller clusters."
        )
    largest = replace(plan, cases=int(ladder[-1]))
    fitted = comparison._replace(test=modalities - 1, reference=0)
    widths, unconverged = np.empty((RUNGS, count)), 0
    with progress_bar("Fitting simulated studies", progress) as advance:
        for rung, cases in enumerate(ladder.tolist()):
            for study in range(count):
                model = jax.tree.map(lambda leaf, study=study: leaf[study], models)
                table = _first_cases(model, largest, cases, comparison, seed, study)
                fit = fit_lightly(table, study, device)
                widths[rung, study] = np.diff(posterior_intervals(fit, fitted, level)[1:]).max() / 2
                unconverged += not fit.diagnostics.converged
                advance(count * ladder[:rung].sum() + (study + 1) * cases, count * ladder.sum())
            if np.mean(widths[rung] <= half_width) >= max(share, 0.5):
                break
    step = plan.groups * plan.cases_per_cluster
    return Precision(ladder[: rung + 1], np.sort(widths[: rung + 1]), step, unconverged)


def _first_cases(
    model: Measurer, largest: Plan, cases: int, comparison: Comparison, seed: int, study: int
) -> pd.DataFrame:
    """A study keeps its readers and cases as it grows, which makes the rungs' differences precise.

    A comparison within a modality is sized for a study of that modality alone.
    """
    scores = simulate_scores(model, largest, seed, study)[..., : cases // largest.groups]
    table = to_table(scores, replace(largest, cases=cases))
    return table[np.isin(np.indices(scores.shape)[1].ravel(), comparison[1:])]
