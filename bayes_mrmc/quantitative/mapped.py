"""The posterior limits of simulated studies, by the very code that serves a user's own study."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from time import perf_counter
from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Float

from bayes_mrmc.errors import InputError
from bayes_mrmc.quantitative.fit import quantitative_refusal
from bayes_mrmc.quantitative.limits import fit_limits
from bayes_mrmc.quantitative.pairs import Comparison, Pairs, Panel, make_panel
from bayes_mrmc.quantitative.trial import Truth
from bayes_mrmc.runtime import progress_bar
from bayes_mrmc.simulation import Execution
from bayes_mrmc.simulation.quantitative.plan import Measurer, Plan, simulate_scores, to_table
from bayes_mrmc.study import read_study

QUANTITIES = ("mean_difference", "lower_limit", "upper_limit")


class Fits(NamedTuple):
    """The posterior intervals of every study."""

    intervals: Float[np.ndarray, "study comparison quantity 2"]
    seconds: float

    def misses(self, truth: Truth) -> Bool[np.ndarray, "study comparison quantity"]:
        values = truth.quantities[: self.intervals.shape[1]]
        return (values < self.intervals[..., 0]) | (values > self.intervals[..., 1])


def simulate_panels(
    models: Sequence[Measurer],
    plan: Plan,
    seed: int,
    cases: int | None = None,
    modalities: Sequence[int] = (0, 1),
) -> Iterator[Panel]:
    """Study i of the engine, from model i. It may be cut to its first cases or to one modality."""
    cut = replace(plan, cases=cases or plan.cases)
    places = np.arange(np.prod(plan.shape)).reshape(plan.shape)[..., : cut.shape[4]]
    table = to_table(places, cut)[np.isin(np.indices(cut.shape)[1].ravel(), modalities)]
    # The design is read once, with the place of each reading among the drawn scores as its score.
    design = make_panel(read_study(table, missing_code="none")).study
    for number, model in enumerate(models):
        scores = simulate_scores(model, plan, seed, number).ravel().astype(float)
        yield Panel(replace(design, score=scores[design.score.astype(int)]))


def fit_panels(
    panels: Iterator[Panel],
    count: int,
    comparisons: Sequence[Comparison],
    level: float,
    seed: int,
    execution: Execution,
) -> Fits:
    """Fit the limits as `agreement` would. They need no sampler, and are found on the host."""
    seeds, intervals, start = np.random.default_rng(seed).integers(2**32, size=count), [], None
    with progress_bar("Fitting simulated studies", execution.progress) as advance:
        for own_seed, panel in zip(seeds.tolist(), panels, strict=True):
            start = start or perf_counter()  # The first study's simulation is compiled.
            if refusal := quantitative_refusal(panel):
                raise InputError(refusal)
            found = (fit_limits(Pairs(panel, x), own_seed, favourites=False) for x in comparisons)
            intervals.append([each.intervals(level) for each in found])
            advance(len(intervals), count)
    return Fits(np.array(intervals), perf_counter() - (start or 0))
