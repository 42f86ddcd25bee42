"""For each draw of the variance components, a Roe-Metz simulator that has them.

A Roe-Metz model has fewer free parameters than there are components, so the match is by least
squares. It also ties one modality's variance to its AUC. With unpaired cases that variance
decides the power, so there both AUCs may move together, keeping their difference.
"""

from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
from jax.scipy.special import ndtr, ndtri
from jaxtyping import Array, Float

from bayes_mrmc.simulation import RoeMetz, exact_components

_STEPS = 25
_HOLD = 0.2
"""What moving the AUCs by one probit weighs, against a variance that is out by a factor of e."""
_LOOSELY = 0.05
"""What a component of the sum weighs, against one that the power depends on directly."""
# The terms of both classes at once are small, and count half with each class: N, D, R, NR, DR.
_SOURCES = np.array(
    [
        [1, 0, 0.5, 0, 0, 0, 0],
        [0, 1, 0.5, 0, 0, 0, 0],
        [0, 0, 0, 1, 0, 0, 0],
        [0, 0, 0, 0, 1, 0, 0.5],
        [0, 0, 0, 0, 0, 1, 0.5],
    ]
).T


@partial(jax.jit, static_argnames=("one_class", "standalone"))
def match_simulators(
    components: Float[Array, "draw 2 7"],
    levels: Float[Array, "draw modality"],
    weights: Float[Array, "2 7"],
    one_class: bool,
    standalone: tuple[bool, bool],
) -> tuple[RoeMetz, Float[Array, "draw 2 7"]]:
    """Simulators with these effects, each field led by the draw, and their own components.

    With `one_class` every negative scores 0, so the AUC is the sensitivity at that threshold.
    """
    by_class = np.array([0.0 if one_class else 1.0, 1.0])
    has_readers = 1.0 - jnp.array(standalone)[:, None]
    overall, unpaired = weights.sum(axis=0), weights[1, :2].any()

    def build(point: Array, level: Array) -> RoeMetz:
        variances, nearest = jnp.exp(point[:-1]), level[jnp.abs(level - 0.5).argmax()]
        if not one_class:
            level = level + ndtr(ndtri(nearest) + unpaired * point[-1]) - nearest
        reader, own_reader = variances[:2, None] * np.array([0.0, 1.0])
        case, own_case, reader_case, residual = variances[2:].reshape(4, 2) * by_class
        shared = has_readers.min()
        model = RoeMetz(
            jnp.zeros(2),
            shared * reader,
            case,
            shared * reader_case,
            has_readers * own_reader,
            jnp.stack([own_case, own_case]),
            has_readers * residual,
        )
        return model._replace(separation=ndtri(level) * jnp.sqrt(model.score_variance.sum(axis=1)))

    def components_of(model: RoeMetz) -> Array:
        matrix = exact_components(model)
        own, cross = matrix[0, 0] + matrix[1, 1], 2 * matrix[0, 1]
        return jnp.maximum(jnp.stack([own - cross, own + cross]), 0)

    def features(values: Array, target: Array) -> Array:
        close = (values * weights).sum(axis=0) @ _SOURCES
        loose = (values[1] * overall) @ _SOURCES
        close_floor, loose_floor = (
            0.3 * (target * weights).sum(),
            0.1 * target.sum(axis=0) @ overall,
        )
        return jnp.concatenate(
            [jnp.log(close + close_floor), _LOOSELY * jnp.log(loose + loose_floor)]
        )

    def match(target: Array, level: Array) -> tuple[RoeMetz, Array]:
        start = jnp.log(jnp.array([0.03, 0.01, *[0.2] * 8, 1.0]))

        def misfit(point: Array) -> tuple[Array, Array]:
            gap = features(components_of(build(point, level)), target) - features(target, target)
            gap = jnp.concatenate([gap, 1e-3 * (point - start), _HOLD * point[-1:]])
            return gap, gap

        def step(_: Array, state: tuple[Array, ...]) -> tuple[Array, ...]:
            """Damped Gauss-Newton, in which a step that is no better is halved."""
            best, least, trial = state
            slope, gap = jax.jacfwd(misfit, has_aux=True)(trial)
            move = jnp.linalg.solve(slope.T @ slope + 1e-5 * jnp.eye(start.size), slope.T @ gap)
            move /= jnp.maximum(jnp.abs(move).max(), 1)
            better = gap @ gap < least
            return (
                jnp.where(better, trial, best),
                jnp.where(better, gap @ gap, least),
                jnp.where(better, trial - move, (best + trial) / 2),
            )

        model = build(jax.lax.fori_loop(0, _STEPS, step, (start, jnp.inf, start))[0], level)
        return model, components_of(model)

    return jax.lax.map(lambda each: match(*each), (components, levels), batch_size=32)
