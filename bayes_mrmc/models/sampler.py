"""Run chains side by side until the reported quantities have converged, or a cap is reached."""

from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from operator import itemgetter
from typing import Any, NamedTuple

import jax
import numpy as np
from jaxtyping import Bool, Float

from bayes_mrmc.models.diagnostics import Diagnostics
from bayes_mrmc.models.sampler_core import advance, schedule, start_chain
from bayes_mrmc.models.sampler_settings import CHUNK, SamplerSettings
from bayes_mrmc.models.sampler_target import FlatModel, Model, flatten_model
from bayes_mrmc.runtime import REPEATABLE, local_devices, progress_bar, require_seed, usable_cores

MOST_STEPS = 400.0
WIDE_VECTORS: dict[str, Any] = {"xla_cpu_prefer_vector_width": 512}
"""XLA stops at 256 bits by default, even on a CPU that has wider registers."""

type Sites = Mapping[str, Float[np.ndarray, "chain draw *shape"]]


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
    watch: Callable[[Sites], Mapping[str, Float[np.ndarray, "chain draw"]]],
    settings: SamplerSettings | None = None,
    seed: int = 0,
    device: str | None = None,
    progress: bool = True,
    description: str = "Sampling",
) -> Samples:
    """Draw from the posterior of `model(data)`, in float32; the draws come back as float64.

    Only the sites in `keep` are stored, so leave out those that grow with the data. `watch` takes
    them to the named quantities that must converge. A run that reaches the cap returns all the
    same: read `diagnostics.converged`. The draws for a seed do not depend on the number of cores.
    """
    require_seed(seed)
    settings, chosen = settings or SamplerSettings(), local_devices(device)[0]
    side_by_side = _in_threads if chosen.platform == "cpu" else _mapped
    warmup, draws, trajectory = settings.warmup, settings.draws, settings.trajectory
    # A child stream leaves `default_rng(seed)` to the caller.
    generator = np.random.default_rng(seed).spawn(1)[0]
    keys = generator.integers(2**32, size=(settings.chains, 2), dtype=np.uint32)
    with (
        jax.enable_x64(False),
        jax.default_device(chosen),
        progress_bar(description, progress) as report,
    ):
        data = jax.device_put(data, chosen)
        target = flatten_model(model, data, keep)
        starts = generator.uniform(-1, 1, (settings.chains, target.size)).astype(np.float32)
        chains = _stack([start_chain(target, start) for start in starts])
        done, chunks = 0, []
        while True:
            # After warm-up no chain takes more steps than the median one, so none is waited for.
            step_size = np.exp(np.median(chains.log_steps[:, 1]))
            steps = MOST_STEPS if done < warmup else min(float(trajectory / step_size), MOST_STEPS)
            plan = schedule(warmup, done, done + CHUNK, steps)
            goals = np.float32(settings.acceptance), np.float32(trajectory)
            chains, chunk = jax.device_get(side_by_side(target, chains, keys, data, plan, goals))
            done += CHUNK
            report(done, warmup + draws)
            if done > warmup:
                chunks.append(chunk)
            if done < warmup + draws:
                continue
            run = jax.tree.map(lambda *parts: np.concatenate(parts, axis=1), *chunks)
            chunks, sites = [run], target.unpack(run.draws.astype(float))
            checks = _diagnose(watch(sites), run.diverged, steps, settings)
            if checks.converged or draws == settings.most_draws:
                acceptance, energy = run.acceptance.astype(float), run.energy.astype(float)
                return Samples(sites, acceptance, run.diverged, checks, energy)
            if checks.too_divergent:
                # Draws that missed a stiff region are biased: start afresh with shorter steps.
                chains = chains._replace(log_steps=chains.log_steps - np.log(np.float32(2)))
                chunks, warmup = [], done
            elif checks.worst_ess < 0.1 * settings.chains * draws:
                trajectory *= 2
            draws = min(2 * draws, settings.most_draws)


def _diagnose(
    watched: Mapping[str, np.ndarray], diverged: np.ndarray, steps: float, settings: SamplerSettings
) -> Diagnostics:
    return Diagnostics(
        chains=settings.chains,
        warmup=settings.warmup,
        draws=diverged.shape[1],
        divergences=int(diverged.sum()),
        steps=steps,
        rhat={},
        ess={},
        most_rhat=settings.most_rhat,
        least_ess=settings.least_ess,
    ).watching(watched)


_advance_one = jax.jit(advance, static_argnums=0, compiler_options=WIDE_VECTORS)


def _in_threads(target: FlatModel, chains: Any, keys: Any, *shared: Any) -> Any:
    """Each core gets a thread. All call one compiled program, which frees Python's lock."""
    device = jax.config.jax_default_device

    def run(index: int) -> Any:
        chain = jax.tree.map(itemgetter(index), chains)
        with jax.enable_x64(False), jax.default_device(device):  # Each thread has its own settings.
            return jax.device_get(_advance_one(target, chain, keys[index], *shared))

    with ThreadPoolExecutor(usable_cores()) as pool:
        return _stack(list(pool.map(run, range(len(keys)))))


@partial(jax.jit, static_argnums=0, compiler_options=REPEATABLE)
def _mapped(target: FlatModel, chains: Any, keys: Any, *shared: Any) -> Any:
    """Each kernel takes all chains, since one chain leaves most of a GPU idle."""
    return jax.vmap(lambda chain, key: advance(target, chain, key, *shared))(chains, keys)


def _stack(trees: list[Any]) -> Any:
    return jax.tree.map(lambda *leaves: np.stack(leaves), *trees)
