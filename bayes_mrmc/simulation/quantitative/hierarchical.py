"""The hierarchical model of Wen and Gallas (Statistics in Biopharmaceutical Research 14:532, 2022).

score = mean + case + modality x case + reader x case + a replicate's own noise. The last two are
normal, with variances drawn from inverse-gamma distributions: one for each reader, and one for each
reader in each modality. Readers have no bias, and clusters play no part.
"""

from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, PRNGKeyArray
from scipy import special

from bayes_mrmc.errors import InputError, require_choice
from bayes_mrmc.simulation.checks import Numbers, numbers, variances
from bayes_mrmc.simulation.quantitative.plan import (
    Plan,
    SimulatedScores,
    in_float32,
    standard_terms,
)

_LARGEST_Z, _POINTS = 6.0, 1537
"""Quantiles are tabulated at this many normal scores, out to this far."""


class Hierarchical(NamedTuple):
    """Make one with `make_hierarchical`. Terms are the shared one, that of A, and that of B.

    Beta and gamma variables are looked up in tables of quantiles, because their usual generators
    loop until each draw is accepted, which stalls a whole batch.
    """

    mean: Float[Any, " modality"]
    case_quantiles: Float[Any, "term point"] | None
    """It is None for normal cases."""
    noise_quantiles: Float[Any, "term point"]
    """These are the quantiles of a reader's variance."""
    case_mean: Float[Any, " term"]
    case_variance: Float[Any, " term"]
    noise_variance: Float[Any, " term"]
    """This is the mean of that variance over readers."""

    def draw(self, key: PRNGKeyArray, plan: Plan) -> SimulatedScores:
        model = in_float32(self)
        replicates, _, groups, readers, cases = plan.shape
        terms = standard_terms(
            key,
            case=(3, groups, 1, cases),
            reader=(3, groups, readers, 1),
            noise=(2 * replicates + (replicates > 1), groups, readers, cases),
        )
        if model.case_quantiles is None:
            case = jnp.sqrt(model.case_variance)[:, None, None, None] * terms["case"]
        else:
            case = _look_up(model.case_quantiles, terms["case"])
        variance, noise = _look_up(model.noise_quantiles, terms["reader"]), terms["noise"]
        level = model.mean[:, None, None, None] + case[0] + case[1:]
        if replicates > 1:
            fresh = jnp.sqrt(variance[1:]) * noise[1:].reshape(plan.shape)
            return level + jnp.sqrt(variance[0]) * noise[0] + fresh
        # Two normals serve for three, by the Cholesky factor of the modalities' covariance.
        first = jnp.sqrt(variance[0] + variance[1])
        overlap = variance[0] / jnp.maximum(first, 1e-30)
        rest = jnp.sqrt(jnp.maximum(variance[0] + variance[2] - overlap**2, 0))
        return (level + jnp.stack([first * noise[0], overlap * noise[0] + rest * noise[1]]))[None]

    def exact_differences(self) -> tuple[float, Float[np.ndarray, " 6"]]:
        """The mean of B - A, and the variance of one difference in the order of `COMPARISONS`."""
        shared, *own = np.asarray(self.noise_variance)
        gap = np.diff(np.asarray(self.mean) + np.asarray(self.case_mean)[1:])[0]
        within = sum(own) + np.sum(self.case_variance[1:])
        between = [2 * (shared + each) for each in own]
        variance = [within, *between, within + 2 * shared, 2 * own[0], 2 * own[1]]
        return float(gap), np.array(variance)

    def exact_variance_of_mean(self, plan: Plan) -> float:
        """The variance of a study's mean difference between the modalities."""
        noise = np.sum(self.noise_variance[1:]) / (plan.shape[3] * plan.replicates)
        return float(np.sum(self.case_variance[1:]) + noise) / plan.cases


def make_hierarchical(
    *,
    mean: Numbers = 0.0,
    cases: str = "normal",
    case_sd: float = 1.0,
    modality_case_sd: Numbers = 1.0,
    case_shapes: Numbers | None = None,
    reader_shape: float = 10.0,
    reader_scale: float = 1.0,
    modality_reader_shape: Numbers = 10.0,
    modality_reader_scale: Numbers = 1.0,
) -> Hierarchical:
    """The defaults are the authors'. What belongs to a modality is one number, or one for each.

    With `cases="beta"` each case term is a beta variable of `case_shapes`, by default (0.8, 3),
    times `case_sd` or `modality_case_sd`. A reader's variance has the mean scale / (shape - 1).
    """
    require_choice("cases", cases, ("normal", "beta"))

    def terms(name: str, shared: float, own: Numbers) -> np.ndarray:
        return np.append(variances(name, shared), variances(f"modality_{name}", own, (2,)))

    width = terms("case_sd", case_sd, modality_case_sd)
    shape = terms("reader_shape", reader_shape, modality_reader_shape)
    scale = terms("reader_scale", reader_scale, modality_reader_scale)
    if shape.min() <= 1:
        raise InputError("Readers' shapes must exceed 1, or a difference has no finite variance.")
    scores = np.linspace(-_LARGEST_Z, _LARGEST_Z, _POINTS)
    if cases == "normal":
        if case_shapes is not None:
            raise InputError('case_shapes applies to cases = "beta" only.')
        quantiles, centre, variance = None, 0.0, 1.0
    else:
        a, b = numbers("case_shapes", (0.8, 3.0) if case_shapes is None else case_shapes, (2,))
        if min(a, b) <= 0:
            raise InputError(f"case_shapes must be positive; got {case_shapes!r}.")
        quantiles, centre = special.betaincinv(a, b, special.ndtr(scores)), a / (a + b)
        variance = centre * (1 - centre) / (a + b + 1)
    return Hierarchical(
        numbers("mean", mean, (2,)),
        None if quantiles is None else np.outer(width, quantiles),
        scale[:, None] / special.gammainccinv(shape[:, None], special.ndtr(scores)),
        width * centre,
        width**2 * variance,
        scale / (shape - 1),
    )


def _look_up(quantiles: Float[Array, "term point"], scores: Float[Array, "term ..."]) -> Array:
    place = jnp.clip((scores + _LARGEST_Z) * ((_POINTS - 1) / (2 * _LARGEST_Z)), 0, _POINTS - 1.001)
    below = place.astype(jnp.int32)
    index = below + _POINTS * np.arange(3, dtype=np.int32)[:, None, None, None]
    low, high = (quantiles.ravel().at[x].get(mode="promise_in_bounds") for x in (index, index + 1))
    return low + (place - below) * (high - low)
