"""The posterior limits of simulated studies, whose chains are mapped on the engine.

The choice of scale, the sampler's rough estimates and the spread's profile branch on the data, and
change their sizes with it. So they run on the host before and after the chains, in the very code
that serves a user's own study.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import batched
from time import perf_counter
from typing import Any, NamedTuple

import jax
import numpy as np
from jaxtyping import Array, Bool, Float, PRNGKeyArray, UInt32

from bayes_mrmc.errors import InputError
from bayes_mrmc.models.diagnostics import gate
from bayes_mrmc.models.sampler_settings import MappedSettings
from bayes_mrmc.quantitative import fit
from bayes_mrmc.quantitative.packing import Data, pack
from bayes_mrmc.quantitative.pairs import Comparison, Panel, make_panel
from bayes_mrmc.quantitative.parameters import OF_POPULATION, QuantitativePriors
from bayes_mrmc.quantitative.spread import choose_scale
from bayes_mrmc.quantitative.trial import Truth
from bayes_mrmc.runtime import local_devices, progress_bar
from bayes_mrmc.simulation import Execution, run_studies
from bayes_mrmc.simulation.quantitative.plan import Measurer, Plan, simulate_scores, to_table
from bayes_mrmc.study import read_study

SETTINGS = MappedSettings(warmup=150, trajectory=5.0, acceptance=0.8)
QUANTITIES = ("mean_difference", "lower_limit", "upper_limit")
STUDIES_PER_CALL = {"cpu": 4, "cuda": 256}
"""Each device gets so many studies between two returns to the host."""


class Fits(NamedTuple):
    """The posterior intervals of every study. Those that did not converge count like the others."""

    intervals: Float[np.ndarray, "study comparison quantity 2"]
    converged: Bool[np.ndarray, " study"]
    seconds: float
    """Compilation is left out."""

    @property
    def unconverged(self) -> int:
        return int((~self.converged).sum())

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
    """Fit studies of one design as `agreement` would, but with short chains of a fixed length."""
    # A GPU's draws would not repeat, and on a CPU a batch would wait for its slowest chain.
    device = execution.device or "cpu"
    size = STUDIES_PER_CALL[device] * len(local_devices(device))
    quiet = Execution(device, progress=False, batch=None if device == "cuda" else 1)
    keys = np.random.default_rng(seed).integers(2**32, size=(count, 2), dtype=np.uint32)
    intervals, converged, start, compiling = [], [], perf_counter(), 0.0
    with progress_bar("Fitting simulated studies", execution.progress) as advance:
        for batch in batched(zip(keys, panels, strict=True), size):
            scales, inputs = [], []
            for key, panel in batch:
                if refusal := fit.quantitative_refusal(panel):
                    raise InputError(refusal)
                scales.append(choose_scale(panel))
                inputs.append((key, pack(panel, scales[-1], QuantitativePriors())))
            # The last call is padded, so that every call runs the same compiled program.
            padded = inputs + inputs[:1] * (size - len(batch))
            stacked = jax.tree.map(lambda *leaves: np.stack(leaves), *padded)
            chains, called = _Chains(fit.shortened(SETTINGS, panel)), perf_counter()
            run = run_studies(chains, stacked, len(batch), keep=True, cycle=True, execution=quiet)
            compiling += perf_counter() - called - run.seconds
            kept: Any = run.per_study
            for row, ((key, panel), scale) in enumerate(zip(batch, scales, strict=True)):
                sites = {name: draws[row] for name, draws in kept.sites.items()}
                posterior = fit.posterior_from(sites, panel, "auto", scale, int(key[0]))
                intervals.append([posterior.differences(x).intervals(level) for x in comparisons])
                watched = np.stack(list(fit.watched(panel, sites).values()), axis=-1)
                converged.append(not gate(watched, kept.diverged[row], SETTINGS).unconverged.any())
            advance(len(converged), count)
    return Fits(np.array(intervals), np.array(converged), perf_counter() - start - compiling)


def unconverged_warnings(failed: int, fits: int) -> list[str]:
    text = (
        f"{failed:,} of {fits:,} fits missed R-hat {SETTINGS.most_rhat} or an effective sample "
        f"size of {SETTINGS.least_ess:g}, or diverged. They are counted like the rest."
    )
    return [text] if failed else []


@dataclass(frozen=True)
class _Chains:
    """A study function for the engine. Each study brings its key, so calls may be of any size."""

    settings: MappedSettings

    def __call__(self, _: PRNGKeyArray, study: tuple[UInt32[Array, " 2"], Data]) -> Any:
        from bayes_mrmc.models.sampler_core import run_chains
        from bayes_mrmc.quantitative.model import quantitative_model

        key = jax.random.wrap_key_data(study[0])
        return run_chains(key, quantitative_model, study[1], OF_POPULATION, self.settings)
