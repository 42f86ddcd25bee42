"""A simulator that has a paper's two values, its standard error and the typical split of that."""

from collections.abc import Callable
from functools import partial

import jax
import numpy as np
from jaxtyping import Float
from scipy import optimize, special

from bayes_mrmc.decisions.sizing.matching import POOLING, USUAL_VARIANCES, roe_metz_with
from bayes_mrmc.decisions.sizing.paper import Paper
from bayes_mrmc.decisions.sizing.published import from_published
from bayes_mrmc.decisions.sizing.split import shares_of
from bayes_mrmc.decisions.sizing.variability import difference_and_sum
from bayes_mrmc.errors import InputError
from bayes_mrmc.estimators.endpoints import Endpoint
from bayes_mrmc.runtime import computing
from bayes_mrmc.simulation import RoeMetz, Simulator, exact_components, make_ratings
from bayes_mrmc.simulation.aided import AidedReading
from bayes_mrmc.simulation.aided_moments import gain_moments
from bayes_mrmc.simulation.configuration import DEFAULT_SIZES, Configuration
from bayes_mrmc.simulation.timings import Timings

type Point = Float[np.ndarray, " parameter"]

_SUM, _MOVE = 0.03, 0.02
"""The fit weighs the log of each term of the sum, and each parameter's move from its start, so
much against the square root of each share of the difference's variance."""
_TOLERANCE = 0.02
_OTHER_CLASS = 0.85
"""Calls are right this often in the class that the paper's figures do not count."""
_DECIMALS = 7
"""Parameters are rounded, so that a checkpoint can be resumed on another machine."""
_AIDED = np.array(
    [[1.8, 1.2, 0.3, 0.2, -1.2, 0, -3.5], [-6, -4, -4, -4, -8, -1, -9], [6, 4, 4, 2, 1, 3, -1]]
)
"""The rows are the parameters' starts and two bounds, within which the quadrature is accurate."""
_ROE_METZ = USUAL_VARIANCES + np.array([[0], [-12], [12]])

_exact_components = jax.jit(exact_components)


def calibrated_to(paper: Paper, endpoint: Endpoint) -> Configuration:
    """An aid's AUC gets aided reading, a mean normal values, and all else Roe-Metz scores."""
    of_one_class = endpoint.counts_calls and endpoint.strata in (("negative",), ("positive",))
    if endpoint.of_marks or not (endpoint.is_auc or endpoint.is_mean or of_one_class):
        raise InputError(
            f"A paper's AUC, sensitivity, specificity or mean can be simulated, and its "
            f"{endpoint.name} can only be sized."
        )
    found = from_published(paper, endpoint)
    assert found.paper_weights is not None
    weights, wanted = found.paper_weights, found.point * found.paper_weights
    error, effect = wanted[0].sum() ** 0.5, paper.test - paper.reference

    def moments(model: RoeMetz | AidedReading) -> tuple[float, Float[np.ndarray, "kind 7"]]:
        """The difference, with its components and, where they are known, those of the sum."""
        if isinstance(model, RoeMetz):
            return effect, difference_and_sum(np.asarray(_exact_components(model)))
        gain, components = gain_moments(model)
        return gain, components[None]

    def fit[M: (RoeMetz, AidedReading)](
        build: Callable[[Point], M], space: np.ndarray
    ) -> tuple[M, np.ndarray]:
        start, *bounds = space

        def misses(point: Point) -> Float[np.ndarray, " miss"]:
            difference, components = moments(build(point))
            terms = np.maximum(components * weights, 1e-12 * error**2)
            own, due = terms @ POOLING, wanted[: len(terms)] @ POOLING
            return np.r_[
                (difference - effect) / error,
                np.log(own[0].sum() / error**2),
                np.sqrt(own[0] / own[0].sum()) - np.sqrt(due[0]) / error,
                _SUM * np.log((own[1:] + 1e-3 * error**2) / (due[1:] + 1e-3 * error**2)).ravel(),
                _MOVE * (point - start),
            ]

        # The split need only be near. What the paper prints is then met exactly.
        solve = partial(optimize.least_squares, bounds=bounds, max_nfev=50)
        near = solve(misses, start, ftol=1e-2).x
        best = solve(lambda at: np.r_[misses(at)[:2], 1e-3 * (at - near)], near, ftol=1e-4).x
        difference, components = moments(model := build(best.round(_DECIMALS)))
        terms = components[0] * weights
        if max(abs(difference - effect), abs(terms.sum() ** 0.5 - error)) > _TOLERANCE * error:
            raise InputError(
                f"No simulator has the paper's difference of {effect:.3g} with a standard error of "
                f"{error:.3g}; the nearest has {difference:.3g} and {terms.sum() ** 0.5:.3g}. "
                f"Check the figures{', or leave out `aided`' if paper.aided else ''}."
            )
        return model, shares_of(terms)

    model: Simulator
    if endpoint.is_mean:
        # A mean is linear, so its components R, D and DR are the terms' variances.
        difference, total = found.point[:, [3, 1, 5]]
        means, shared = np.array([paper.reference, paper.test]), (total - difference).clip(0) / 4
        model, shares = Timings(means, shared, difference / 2), shares_of(wanted[0])
    elif paper.aided and endpoint.is_auc:
        model, shares = fit(partial(_aided, paper), _AIDED)
    else:
        values = np.array([paper.reference, paper.test])
        with computing("cpu"):
            model, shares = fit(
                lambda at: roe_metz_with(at, values, not endpoint.is_auc), _ROE_METZ
            )
        model = model if endpoint.is_auc else _as_calls(model, endpoint)

    low, high = np.quantile(shares_of(found.draws[:, 0] * weights)[:, 0], [0.05, 0.95])
    note = (
        "The simulator has the paper's reference as A, its test as B, and its standard error of "
        f"{error:.3g}. Of that variance it takes {shares[0]:.0%} from readers, {shares[1]:.0%} "
        f"from readers x cases and {shares[2]:.0%} from cases, as if that were known."
    )
    if paper.reader_share is None:
        note += (
            f" The readers' share could be {low:.0%} to {high:.0%} (90% range), which matters at "
            f"other sizes: try `reader_share = {high:.2g}` beside the paper's figures."
        )
    sizes = {name: getattr(paper, name) or usual for name, usual in DEFAULT_SIZES.items()}
    notes = *found.notes, note
    return Configuration(model, "a paper's figures", sizes | {"groups": paper.groups}, notes=notes)


def _aided(paper: Paper, point: Point) -> AidedReading:
    flag_separation, flag_cut, accept_cut = point[:3].tolist()
    boost, accept_reader, flag_noise, reader = np.exp(point[3:]).tolist()
    model = AidedReading(reader=reader)
    gap_sd = (2 * (model.reader + model.case + model.noise)) ** 0.5
    return model._replace(
        separation=float(special.ndtri(paper.reference) * gap_sd),
        flag_separation=flag_separation,
        flag_cut=flag_cut,
        flag_noise=flag_noise,
        accept_cut=accept_cut,
        accept_reader=accept_reader,
        boost=boost,
    )


def _as_calls(model: RoeMetz, endpoint: Endpoint) -> Simulator:
    """Give the negatives the positives' variances, and cut where the counted class is right."""
    other = special.ndtri(_OTHER_CLASS) * np.sqrt(model.score_variance[:, 1])
    cuts = other if endpoint.strata == ("positive",) else model.separation
    latent = RoeMetz(model.separation + other, *(each[..., [1, 1]] for each in model[1:]))
    return make_ratings(latent, cuts[:, None])
