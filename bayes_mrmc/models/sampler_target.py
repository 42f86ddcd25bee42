"""A NumPyro model seen as a density on one flat, unconstrained vector."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import numpyro
from jaxtyping import Array, Float
from numpyro import handlers
from numpyro.distributions import ExpandedDistribution, Independent, Normal
from numpyro.distributions.transforms import biject_to

type Model = Callable[[Any], None]
"""A NumPyro model of one argument, a pytree that holds its data and prior settings.

Its latent sites must be continuous. Chains start near zero on the unconstrained scale, so write
it in units in which zero is plausible.
"""
type SiteShapes = tuple[tuple[str, tuple[int, ...]], ...]


@dataclass(frozen=True)
class FlatModel:
    """It is hashable, so that it can be a static argument while the data are traced."""

    model: Model
    sites: SiteShapes
    """The name and unconstrained shape of each latent site."""
    keep: SiteShapes
    """The sites, sampled or deterministic, that are recorded at each draw."""

    @property
    def size(self) -> int:
        return sum(math.prod(shape) for _, shape in self.sites)

    @property
    def kept_size(self) -> int:
        return sum(math.prod(shape) for _, shape in self.keep)

    def evaluate(self, position: Float[Array, " parameter"], data: Any) -> tuple[Array, Array]:
        """The log density, and the kept sites end to end. One pass gives both, and compiles once.

        The density is known up to a constant, and includes the Jacobian of the constraints.
        """
        free = _split(position, self.sites)
        trace, terms = _trace(self.model, data, lambda name, _: free[name])
        # The standard normals share one kernel. Each kernel takes time to compile and to launch.
        standard = [np.full(math.prod(shape), _standard(trace[name])) for name, shape in self.sites]
        terms.append(jnp.where(np.concatenate(standard), -(position**2) / 2, 0))
        for site in trace.values():
            if site["type"] == "sample" and not _standard(site):
                density = site["fn"].log_prob(site["value"])
                terms.append(density if site["scale"] is None else site["scale"] * density)
        return jnp.sum(_join(terms)), _join([trace[name]["value"] for name, _ in self.keep])

    def unpack(self, records: Any) -> dict[str, Any]:
        """The kept sites by name, from NumPy or JAX records with any leading axes."""
        return _split(records, self.keep)


def flatten_model(model: Model, data: Any, keep: tuple[str, ...]) -> FlatModel:
    """Find the model's layout from the shapes of `data` alone, running nothing on a device.

    Those names in `keep` that the model has for such data are recorded.
    """
    shapes: dict[str, tuple[int, ...]] = {}

    def zeros(name: str, shape: tuple[int, ...]) -> Array:
        shapes[name] = shape
        return jnp.zeros(shape)

    def kept(data: Any) -> dict[str, Array]:
        trace, _ = _trace(model, data, zeros)
        return {name: trace[name]["value"] for name in keep if name in trace}

    values = jax.eval_shape(kept, data)
    return FlatModel(model, tuple(shapes.items()), tuple((k, x.shape) for k, x in values.items()))


def _standard(site: dict[str, Any]) -> bool:
    """Whether a site is a latent Normal(0, 1), with its parameters given as plain numbers."""
    prior = site["fn"]
    while isinstance(prior, Independent | ExpandedDistribution):
        prior = prior.base_dist
    if type(prior) is not Normal or site["is_observed"] or site["scale"] is not None:
        return False
    parameters = prior.loc, prior.scale
    return all(isinstance(each, int | float) for each in parameters) and parameters == (0, 1)


def _join(arrays: list[Array]) -> Array:
    return jnp.concatenate([jnp.ravel(array) for array in arrays]) if arrays else jnp.zeros(0)


def _split(flat: Any, layout: SiteShapes) -> dict[str, Any]:
    # The gradient of one split is one concatenation; that of slices is a padded sum of each.
    ends = np.cumsum([math.prod(shape) for _, shape in layout])
    pieces = zip(layout, flat.__array_namespace__().split(flat, ends[:-1], axis=-1), strict=True)
    return {name: piece.reshape(flat.shape[:-1] + shape) for (name, shape), piece in pieces}


def _trace(
    model: Model, data: Any, unconstrained: Callable[[str, tuple[int, ...]], Array]
) -> tuple[dict[str, Any], list[Array]]:
    """The model's sites at given unconstrained values, and the terms of the log Jacobian."""
    jacobians = []

    def constrain(site: dict[str, Any]) -> Array | None:
        if site["type"] != "sample" or site["is_observed"]:
            return None
        transform = biject_to(site["fn"].support)
        shape = transform.inverse_shape(site["fn"].shape(site["kwargs"]["sample_shape"]))
        free = unconstrained(site["name"], tuple(shape))
        value = transform(free)
        if value is not free:
            jacobians.append(transform.log_abs_det_jacobian(free, value))
        return value

    # A GPU would otherwise multiply matrices with ten bits of each number.
    with numpyro.validation_enabled(False), jax.default_matmul_precision("highest"):
        trace = handlers.trace(handlers.substitute(model, substitute_fn=constrain)).get_trace(data)
    return trace, jacobians
