"""For each draw of the variance components, a Roe-Metz simulator that has them.

A Roe-Metz model has fewer free parameters than there are components, so the match is by least
squares. It also ties one modality's variance to its AUC. With unpaired cases that variance
decides the power, so there both AUCs may move together, keeping their difference.
"""

from dataclasses import replace
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.scipy.special import ndtr, ndtri
from jaxtyping import Array, Float

from bayes_mrmc.arrays import namespace, scipy_for
from bayes_mrmc.decisions.sizing.power import SizingProblem
from bayes_mrmc.decisions.sizing.sizes import Sizes
from bayes_mrmc.decisions.sizing.variability import IS_READER, difference_and_sum
from bayes_mrmc.estimators.endpoints import Auc
from bayes_mrmc.estimators.proportions import Sensitivity
from bayes_mrmc.runtime import computing
from bayes_mrmc.simulation import RoeMetz, exact_components

SIMULATORS = 256

_STAND_IN_LEVEL = 0.7
_STAND_IN_VARIANCE = {False: 0.14, True: 0.21}
"""The variance of one reading's influence at that level, for an AUC and for a proportion."""
_STEPS = 25
_MOVE_WEIGHT = 0.2
"""What moving the AUCs by one probit weighs, against a variance that is out by a factor of e."""
_SUM_WEIGHT = 0.05
"""What a component of the sum weighs, against one that the power depends on directly."""
# The terms of both classes at once are small, and count half with each class: N, D, R, NR, DR.
POOLING = np.eye(7)[:, [0, 1, 3, 4, 5]]
POOLING[2, :2] = POOLING[6, 3:] = 0.5
USUAL_VARIANCES = np.log([0.03, 0.01, *[0.2] * 8])
"""A fit of `roe_metz_with` starts from these."""


def roe_metz_with(
    log_variances: Float[Any, "10"],
    aucs: Float[Any, " modality"],
    one_class: bool,
    standalone: tuple[bool, bool] = (False, False),
) -> RoeMetz:
    """The two reader terms come first, and then the four case terms, each for both classes.

    With `one_class` every negative scores 0, so the AUC is the sensitivity at that threshold.
    """
    xp = namespace(log_variances)
    variances, has_readers = xp.exp(log_variances), 1.0 - np.array(standalone)[:, None]
    reader, own_reader = variances[:2, None] * np.array([0.0, 1.0])
    case, own_case, reader_case, residual = variances[2:].reshape(4, 2) * np.array(
        [not one_class, 1.0]
    )
    shared = has_readers.min()
    by_modality = has_readers * own_reader, xp.stack([own_case] * 2), has_readers * residual
    model = RoeMetz(xp.zeros(2), shared * reader, case, shared * reader_case, *by_modality)
    probits = scipy_for(log_variances, "special").ndtri(aucs)
    return model._replace(separation=probits * xp.sqrt(model.score_variance.sum(axis=1)))


def matched(problem: SizingProblem, sizes: Sizes) -> tuple[RoeMetz, float]:
    """Simulators for the leading draws, and the assurance that their own components imply."""
    variability, sampling = problem.variability, problem.variability.sampling
    draws, levels = variability.draws[:SIMULATORS], problem.levels[::-1, :SIMULATORS].T
    weights, standalone = problem.variance_weights(sizes), sampling.standalone[::-1]
    with computing(problem.device):
        kind = sampling.pooled, standalone, problem.claim.goal is not None
        models, own = jax.device_get(_match(draws, levels, weights, *kind))
        reference_level = np.asarray(jax.vmap(RoeMetz.auc)(models))[:, 0].mean()
    cycle = np.arange(len(variability.draws)) % SIMULATORS
    variability = replace(variability, draws=own[cycle], reference_level=reference_level)
    theirs = replace(problem, variability=variability, effect_draws=problem.effect_draws[cycle])
    return models, float(theirs.assurance(sizes))


def stand_in(problem: SizingProblem, sizes: Sizes) -> tuple[SizingProblem, Sizes]:
    """The same problem on the scale of an endpoint whose simulators can be matched.

    A cluster becomes one case, and the margin and any given priors are rescaled with the rest.
    """
    variability, sampling = problem.variability, problem.variability.sampling
    draws = variability.draws / np.where(IS_READER, 1, sampling.cluster_size or 1)
    sign, goal = problem.claim.sign, None if problem.claim.goal is None else _STAND_IN_LEVEL
    own = np.median(draws.sum(axis=1) / (2 if goal else 4), axis=0).sum()
    scale = np.sqrt(_STAND_IN_VARIANCE[sampling.pooled] / own)
    if sampling.cluster_size is not None:
        counted = sum(getattr(sizes, source) for source in sampling.counted)
        clusters = int(np.ceil(counted / sampling.cluster_size - 1e-9))
        sizes = replace(sizes, negatives=0, positives=clusters)
        sampling = replace(
            sampling, counted=("positives",), cluster_size=None, cases_per_cluster=None
        )
    endpoint, priors = Sensitivity() if sampling.pooled else Auc(), problem.procedure.priors
    given = problem.claim.margin, priors.reader_scale, priors.modality_reader_scale
    margin, reader, interaction = (each and each * scale for each in given)
    priors = replace(priors, reader_scale=reader, modality_reader_scale=interaction)
    claim = replace(problem.claim, margin=margin, goal=goal)
    procedure = replace(problem.procedure, endpoint=endpoint, claim=claim, priors=priors)
    variability = replace(variability, endpoint=endpoint, reference_level=_STAND_IN_LEVEL)
    variability = replace(variability, draws=draws * scale**2, sampling=sampling)
    problem = replace(problem, variability=variability, procedure=procedure)
    return replace(
        problem, effect=sign * problem.effect, effect_draws=sign * scale * problem.effect_draws
    ), sizes


@partial(jax.jit, static_argnames=("one_class", "standalone", "has_goal"))
def _match(
    components: Float[Array, "draw 2 7"],
    levels: Float[Array, "draw modality"],
    weights: Float[Array, "2 7"],
    one_class: bool,
    standalone: tuple[bool, bool],
    has_goal: bool,
) -> tuple[RoeMetz, Float[Array, "draw 2 7"]]:
    """Simulators with these effects, each field led by the draw, and their own components."""
    overall, unpaired = weights.sum(axis=0), weights[1, :2].any()

    def build(point: Array, level: Array) -> RoeMetz:
        if not one_class:
            nearest = level[jnp.abs(level - 0.5).argmax()]
            level = level + ndtr(ndtri(nearest) + unpaired * point[-1]) - nearest
        return roe_metz_with(point[:-1], level, one_class, standalone)

    def components_of(model: RoeMetz) -> Array:
        both = exact_components(model)
        return jnp.maximum(jnp.stack([both[1, 1]] * 2) if has_goal else difference_and_sum(both), 0)

    def features(values: Array, target: Array) -> Array:
        close = (values * weights).sum(axis=0) @ POOLING + 0.3 * (target * weights).sum()
        loose = (values[1] * overall) @ POOLING + 0.1 * target.sum(axis=0) @ overall
        return jnp.concatenate([jnp.log(close), _SUM_WEIGHT * jnp.log(loose)])

    def match(target: Array, level: Array) -> tuple[RoeMetz, Array]:
        start = jnp.append(USUAL_VARIANCES, 0.0)

        def misfit(point: Array) -> tuple[Array, Array]:
            gap = features(components_of(build(point, level)), target) - features(target, target)
            gap = jnp.concatenate([gap, 1e-3 * (point - start), _MOVE_WEIGHT * point[-1:]])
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
