"""Hamiltonian Monte Carlo with jittered trajectory lengths, as pure functions of arrays.

One fit and many mapped fits run the same `advance`. Warm-up and sampling are one program, steered
by a `Schedule`, so it compiles once. The schedule does not depend on the chain, so chains and
studies under `vmap` keep in step far better than NUTS's.

The step size is tuned by dual averaging (Nesterov's scheme, as in Stan and NumPyro). The scale of
each coordinate is the geometric mean of its marginal and conditional spread, estimated from the
variances of the draws and of their gradients, which settles sooner than the first alone.
"""

import math
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Bool, Float, Int

from bayes_mrmc import runtime
from bayes_mrmc.arrays import namespace
from bayes_mrmc.models.device_forms import for_few_kernels
from bayes_mrmc.models.sampler_settings import MappedSettings
from bayes_mrmc.models.sampler_target import FlatModel, Model, flatten_model

DIVERGENT_ENERGY = 1000.0
FIRST_STEP_SIZE, FIRST_STEPS = 0.02, 10.0
RAMP = 150
"""The cap on a trajectory's steps grows from `FIRST_STEPS` over at most this many iterations."""
WINDOW_ENDS = (0.08, 0.16, 0.28, 0.48, 0.84)
"""The shares of warm-up after which the scales are set from the window just ended."""


class Schedule(NamedTuple):
    """What each iteration does."""

    iteration: Int[ArrayLike, " iteration"]
    most_steps: Float[ArrayLike, " iteration"]
    length: Float[ArrayLike, " iteration"]
    stride: Float[ArrayLike, " iteration"]
    """These two multiply the number of leapfrog steps, and their tuned size."""
    tuning: Bool[ArrayLike, " iteration"]
    window: Float[ArrayLike, " iteration"]
    """The place of this iteration in its adaptation window, from 1."""
    rescale: Bool[ArrayLike, " iteration"]


class ChainPoint(NamedTuple):
    """A position, and what the model gives there."""

    position: Float[ArrayLike, " parameter"]
    log_density: Float[ArrayLike, ""]
    gradient: Float[ArrayLike, " parameter"]
    kept: Float[Any, " kept"]


class Chain(NamedTuple):
    point: ChainPoint
    scale: Float[Array, " parameter"]
    """The square root of the diagonal inverse mass."""
    means: Float[Array, "2 parameter"]
    squares: Float[Array, "2 parameter"]
    """Running moments of the position and the gradient in the present window."""
    log_steps: Float[Array, " 3"]
    """The log step size: now, on average, and where dual averaging is anchored."""
    shortfall: Float[Array, ""]
    """The running mean of the wanted less the actual acceptance."""


class Transitions(NamedTuple):
    draws: Float[Array, "iteration kept"]
    """`FlatModel.unpack` names them."""
    acceptance: Float[Array, " iteration"]
    diverged: Bool[Array, " iteration"]
    energy: Float[Array, " iteration"]


class MappedRun(NamedTuple):
    sites: dict[str, Float[Array, "chain draw ..."]]
    diverged: Bool[Array, "chain draw"]


def schedule(warmup: int, start: int, stop: int, most_steps: float) -> Schedule:
    """Iterations `start` to `stop` of a run whose first `warmup` iterations adapt."""
    iteration = np.arange(start, stop, dtype=np.int32)
    ends = np.round(np.multiply(warmup, (0, *WINDOW_ENDS)))
    tuning = iteration < warmup
    # Until the scales are known steps are tiny, and long runs of them would be wasted.
    ramp = np.interp(iteration, [0, min(warmup, RAMP)], np.log([FIRST_STEPS, most_steps]))
    # Irrational rotations spread the jitter evenly. Varied lengths break resonances, and now and
    # then a short stride lets a chain leave a stiff region.
    length = 0.4 + 1.2 * (iteration * (np.sqrt(5) - 1) / 2 % 1)
    stride = np.where(tuning, 1, 1.1 - 0.6 * (iteration * np.sqrt(2) % 1) ** 3)
    stride[iteration == 0] = 0  # This evaluates the model at the start.
    window = iteration + 1 - ends[np.searchsorted(ends, iteration, side="right") - 1]
    most, length, stride, window = np.array([np.exp(ramp), length, stride, window], np.float32)
    return Schedule(iteration, most, length, stride, tuning, window, np.isin(iteration + 1, ends))


def start_chain(target: FlatModel, position: Any) -> Chain:
    """An untuned chain. It stays in NumPy if given NumPy, so that a driver compiles nothing for it.

    The first iteration, which does not move, replaces the point's very low density by the true one.
    So the model is compiled in one place only.
    """
    zeros = partial(namespace(position).zeros, dtype=position.dtype)
    point = ChainPoint(position, zeros(()) - 1e30, zeros(target.size), zeros(target.kept_size))
    moments, log_steps = zeros((2, target.size)), zeros(3) + math.log(FIRST_STEP_SIZE)
    return Chain(point, zeros(target.size) + 1, moments, moments, log_steps, zeros(()))


def advance(
    target: FlatModel, chain: Chain, key: Array, data: Any, plan: Schedule, goals: tuple[Any, Any]
) -> tuple[Chain, Transitions]:
    """Run one chain through `plan`. The goals are an acceptance rate and a trajectory's length.

    Iteration i uses `fold_in(key, i)`, so cutting a run into chunks does not change it.
    """
    acceptance, trajectory = goals

    def iterate(chain: Chain, now: Any) -> tuple[Chain, Transitions]:
        steps = jnp.minimum(now.most_steps, trajectory * jnp.exp(-chain.log_steps[1]))
        log_step = jnp.where(now.tuning, chain.log_steps[0], chain.log_steps[1])
        point, energy, energy_error = _transition(
            partial(target.evaluate, data=data),
            chain.point,
            jax.random.fold_in(key, now.iteration),
            jnp.exp(log_step) * now.stride * chain.scale,
            jnp.ceil(steps * now.length).astype(jnp.int32),
        )
        accepted = jnp.exp(-jnp.maximum(energy_error, 0))
        chain = _adapt(chain._replace(point=point), acceptance - accepted, now)
        return chain, Transitions(point.kept, accepted, energy_error > DIVERGENT_ENERGY, energy)

    return jax.lax.scan(iterate, chain, plan)


def run_chain(target: FlatModel, key: Array, data: Any, settings: MappedSettings) -> Transitions:
    """Run one chain in float32, and drop its warm-up."""
    narrow = {"f": jnp.float32, "i": jnp.int32, "u": jnp.uint32, "b": jnp.bool}
    data = jax.tree.map(lambda x: jnp.asarray(x, narrow[np.dtype(jnp.result_type(x)).kind]), data)
    plan = schedule(settings.warmup, 0, settings.warmup + settings.draws, settings.most_steps)
    goals = settings.acceptance, settings.trajectory
    with jax.enable_x64(False):  # Under a caller's float64, a model's constants would widen it.
        start_key, chain_key = jax.random.split(key)
        position = jax.random.uniform(start_key, (target.size,), jnp.float32, -1, 1)
        _, run = advance(target, start_chain(target, position), chain_key, data, plan, goals)
        return jax.tree.map(lambda series: series[settings.warmup :], run)


def run_chains(
    key: Array, model: Model, data: Any, keep: tuple[str, ...], settings: MappedSettings
) -> MappedRun:
    """Draw from the posterior of `model(data)` in one pure function, to be mapped over studies.

    Only the sites in `keep` are returned. `diagnostics.gate` says whether to trust them.
    """
    target = flatten_model(model, data, keep)
    chain = partial(run_chain, target, data=data, settings=settings)
    keys = jax.random.split(key, settings.chains)
    run = jax.lax.map(chain, keys) if runtime.for_cpu() else jax.vmap(chain)(keys)
    return MappedRun(target.unpack(run.draws.astype(float)), run.diverged)


def _transition(
    evaluate: Callable[[Array], tuple[Array, Array]],
    start: ChainPoint,
    key: Array,
    step: Float[Array, " parameter"],
    steps: Int[Array, ""],
) -> tuple[ChainPoint, Array, Array]:
    """The next point, the energy there, and the energy error of the proposal."""
    # One call serves the momentum and the Metropolis test: random bits are slow to compile.
    noise = jax.random.normal(key, (step.size + 2,), step.dtype)
    momentum, exponential = noise[2:], jnp.sum(noise[:2] ** 2) / 2

    gradient_at = None
    if not runtime.for_cpu():
        gradient_at = for_few_kernels(jax.grad(lambda at: evaluate(at)[0]), start.position)

    def leapfrog(_: Array, state: tuple[ChainPoint, Array]) -> tuple[ChainPoint, Array]:
        position = state[0].position + step * state[1]
        if gradient_at is None:
            (density, kept), gradient = jax.value_and_grad(evaluate, has_aux=True)(position)
            point = ChainPoint(position, density, gradient, kept)
        else:
            point = start._replace(position=position, gradient=gradient_at(position))
        return point, state[1] + step * point.gradient

    # Inside the loop the momentum is half a step ahead of the position.
    end, ahead = jax.lax.fori_loop(
        0, steps, leapfrog, (start, momentum + step / 2 * start.gradient)
    )
    if gradient_at is not None:
        # On a GPU these would take kernels of their own at every step, and only the last count.
        density, kept = evaluate(end.position)
        end = end._replace(log_density=density, kept=kept)
    kinetic_gain = jnp.sum((ahead - step / 2 * end.gradient) ** 2 - momentum**2) / 2
    error = start.log_density - end.log_density + kinetic_gain
    error = jnp.where(jnp.isfinite(error), error, jnp.inf)
    accept = error < exponential
    point = jax.tree.map(partial(jnp.where, accept), end, start)
    kinetic = jnp.sum(momentum**2) / 2 + jnp.where(accept, kinetic_gain, 0)
    return point, kinetic - point.log_density, error


def _adapt(chain: Chain, shortfall: Array, now: Any) -> Chain:
    count = now.window
    _, average, anchor = chain.log_steps
    shortfall = chain.shortfall + (shortfall - chain.shortfall) / (count + 10)
    log_step = anchor - jnp.sqrt(count) * shortfall / 0.1
    average += (log_step - average) * count**-0.75
    log_steps = jnp.where(now.rescale, average, jnp.stack([log_step, average, anchor]))

    seen = jnp.stack([chain.point.position, chain.point.gradient])
    means = chain.means + (seen - chain.means) / count
    squares = jnp.where(count == 1, 0, chain.squares + (seen - chain.means) * (seen - means))
    # One imagined draw at the old scale keeps a chain that stood still from a scale of 0 / 0.
    scale = jnp.sqrt(
        jnp.sqrt((squares[0] + 1e-3 * chain.scale**2) / (squares[1] + 1e-3 / chain.scale**2))
    )
    return Chain(
        chain.point,
        jnp.where(now.rescale, scale, chain.scale),
        means,
        squares,
        jnp.where(now.tuning, log_steps, chain.log_steps),
        jnp.where(now.rescale, 0, shortfall),
    )
