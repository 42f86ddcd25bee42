"""Run chains side by side until the reported quantities have converged, or a cap is reached."""

import math
from collections.abc import Callable, Generator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from operator import itemgetter
from typing import Any, NamedTuple

import jax
import numpy as np
from jaxtyping import Bool, Float

from bayes_mrmc.models.diagnostics import Diagnostics, gate
from bayes_mrmc.models.sampler_core import (
    FIRST_STEPS,
    START_RADIUS,
    Chain,
    Schedule,
    Transitions,
    advance,
    schedule,
    start_chain,
)
from bayes_mrmc.models.sampler_settings import CHUNK, SamplerSettings
from bayes_mrmc.models.sampler_target import FlatModel, Model, flatten_model
from bayes_mrmc.runtime import REPEATABLE, local_devices, progress_bar, require_seed, usable_cores

FEWEST_STEPS, MOST_STEPS = 8.0, 400.0
WIDE_VECTORS: dict[str, Any] = {"xla_cpu_prefer_vector_width": 512}
"""XLA stops at 256 bits by default, even on a CPU that has wider registers."""

type Sites = Mapping[str, Float[np.ndarray, "chain draw *shape"]]
type Watch = Callable[[Sites], Mapping[str, Float[np.ndarray, "chain draw"]]]
"""It takes the kept sites to the quantities that must converge, by their names in a report."""
type Step = Callable[[Chain, Schedule, float], tuple[Chain, Transitions]]


class Samples(NamedTuple):
    sites: dict[str, Float[np.ndarray, "chain draw *shape"]]
    acceptance: Float[np.ndarray, "chain draw"]
    diverged: Bool[np.ndarray, "chain draw"]
    diagnostics: Diagnostics
    energy: Float[np.ndarray, "chain draw"]


def sample(
    model: Model,
    data: Any,
    *,
    keep: tuple[str, ...],
    watch: Watch,
    settings: SamplerSettings | None = None,
    seed: int = 0,
    device: str | None = None,
    progress: bool = True,
    description: str = "Sampling",
) -> Samples:
    """Draw from the posterior of `model(data)`, in float32; the draws come back as float64.

    Only the sites in `keep` are stored, so leave out those that grow with the data. A run that
    reaches the cap returns all the same: read `diagnostics.converged`. The draws for a seed do
    not depend on the number of cores.
    """
    require_seed(seed)
    settings = settings or SamplerSettings()
    chosen = local_devices(device)[0]
    with (
        jax.enable_x64(False),
        jax.default_device(chosen),
        progress_bar(description, progress) as report,
    ):
        # A child stream leaves `default_rng(seed)` to the caller.
        generator = np.random.default_rng(seed).spawn(1)[0]
        data = jax.device_put(data, chosen)
        target = flatten_model(model, data, keep)
        keys = generator.integers(2**32, size=(settings.chains, 2), dtype=np.uint32)
        starts = generator.uniform(-START_RADIUS, START_RADIUS, (settings.chains, target.size))
        chains = _stack([start_chain(target, start) for start in starts.astype(np.float32)])
        side_by_side = _in_threads if chosen.platform == "cpu" else _mapped
        with side_by_side(target, keys, data, settings.acceptance) as step:
            return _run(target, step, chains, watch, settings, report)


def _run(
    target: FlatModel,
    step: Step,
    chains: Any,
    watch: Watch,
    settings: SamplerSettings,
    report: Callable[[float, float], None],
) -> Samples:
    warmup, draws, trajectory = settings.warmup, settings.draws, settings.trajectory
    done, steps, chunks = 0, FIRST_STEPS, []
    while True:
        while done < warmup + draws:
            chains, transitions = step(chains, schedule(warmup, done, done + CHUNK), steps)
            done += CHUNK
            if done > warmup:
                chunks.append(transitions)
            else:
                steps = min(_steps(chains, trajectory), 2 * steps)
            if done == warmup:
                steps = _steps(chains, trajectory)
            report(done, warmup + draws)
        samples = _judge(target, chunks, watch, settings, steps)
        if samples.diagnostics.converged or draws == settings.most_draws:
            return samples
        if samples.diagnostics.too_divergent:
            # Draws that missed a stiff region are biased: start afresh with shorter steps.
            chains = chains._replace(log_steps=chains.log_steps - np.float32(math.log(2)))
            chunks, warmup = [], done
        elif samples.diagnostics.worst_ess < 0.1 * settings.chains * draws:
            trajectory *= 2
        draws, steps = min(2 * draws, settings.most_draws), _steps(chains, trajectory)


def _steps(chains: Any, trajectory: float) -> float:
    step_size = math.exp(np.median(chains.log_steps[:, 1]))
    return min(max(trajectory / step_size, FEWEST_STEPS), MOST_STEPS)


def _judge(
    target: FlatModel,
    chunks: list[Transitions],
    watch: Watch,
    settings: SamplerSettings,
    steps: float,
) -> Samples:
    run = jax.tree.map(lambda *parts: np.concatenate(parts, axis=1), *chunks)
    chunks[:] = [run]  # The draws are then held once.
    sites = target.unpack(run.draws.astype(float))
    watched = watch(sites)
    checks = gate(np.stack(list(watched.values()), axis=-1), run.diverged, settings)
    diagnostics = Diagnostics(
        chains=settings.chains,
        warmup=settings.warmup,
        draws=run.diverged.shape[1],
        divergences=int(checks.divergences),
        steps=steps,
        rhat=dict(zip(watched, checks.rhat.tolist(), strict=True)),
        ess=dict(zip(watched, checks.ess.tolist(), strict=True)),
        most_rhat=settings.most_rhat,
        least_ess=settings.least_ess,
    )
    return Samples(
        sites, run.acceptance.astype(float), run.diverged, diagnostics, run.energy.astype(float)
    )


_advance_one = jax.jit(advance, static_argnums=0)


@partial(jax.jit, static_argnums=0, compiler_options=REPEATABLE)
def _advance_all(target: FlatModel, chains: Chain, keys: Any, *shared: Any) -> Any:
    return jax.vmap(lambda chain, key: advance(target, chain, key, *shared))(chains, keys)


@contextmanager
def _in_threads(target: FlatModel, keys: Any, data: Any, acceptance: float) -> Generator[Step]:
    """Each core gets a thread. All call one compiled program, which frees Python's lock."""
    programs: list[Any] = []

    def step(chains: Any, plan: Schedule, steps: float) -> Any:
        shared = data, plan, np.float32(steps), np.float32(acceptance)
        each = [jax.tree.map(itemgetter(index), chains) for index in range(len(keys))]
        if not programs:
            lowered = _advance_one.lower(target, each[0], keys[0], *shared)
            programs.append(lowered.compile(WIDE_VECTORS))

        def run(chain: Chain, key: Any) -> Any:
            return jax.tree.map(np.asarray, programs[0](chain, key, *shared))

        return _stack(list(pool.map(run, each, keys)))

    with ThreadPoolExecutor(min(len(keys), usable_cores())) as pool:
        yield step


@contextmanager
def _mapped(target: FlatModel, keys: Any, data: Any, acceptance: float) -> Generator[Step]:
    """Each kernel takes all chains, since one chain leaves most of a GPU idle."""
    yield lambda chains, plan, steps: jax.device_get(
        _advance_all(target, chains, keys, data, plan, np.float32(steps), np.float32(acceptance))
    )


def _stack(trees: list[Any]) -> Any:
    return jax.tree.map(lambda *leaves: np.stack(leaves), *trees)
