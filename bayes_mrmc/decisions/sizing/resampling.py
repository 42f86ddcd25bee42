"""Planned studies of an aid, each with one draw of the components and the effect.

An aid changes few readings, and a reader who uses it more both gains more and varies more. Variance
components show none of that, but the pilot's influence values do, and so they are resampled.

Calls are simulated instead. A resampled reader repeats a pilot reader's changes, which crowds them
onto too few cases. A call can only go up or down by one, so the components say how many change.
"""

from collections.abc import Iterator
from functools import partial

import numpy as np
from jaxtyping import Float, Int
from scipy import special

from bayes_mrmc.decisions.sizing.power import SizingProblem
from bayes_mrmc.decisions.sizing.sizes import Sizes
from bayes_mrmc.decisions.sizing.success import TINY, classical_distance
from bayes_mrmc.decisions.sizing.variability import READER, READER_CASE, Series
from bayes_mrmc.models.summary.evidence import Evidence
from bayes_mrmc.models.summary.model import flat_posterior
from bayes_mrmc.models.summary.reader_variance import case_parts
from bayes_mrmc.simulation.bivariate import indicator_covariance

_AT_ONCE = 2**17
"""So many drawn readers and cases make one batch of studies."""
_CALLS_PER_DRAW = 30
"""So many simulated calls cost as much as one reader or case that is drawn from a pilot."""
_HALVINGS, _NODES, _RAREST = 12, 8, 1e-9

type _Studies = tuple[Float[np.ndarray, "study reader"], list[list[Series]]]
"""Each reader's difference, and for each stratum the cases' sums that `Evidence` holds."""


def resampled_studies(
    problem: SizingProblem, sizes: Sizes, count: int, seed: int
) -> Iterator[tuple[np.ndarray, Series, Series]]:
    """Batches of whether a study made its claim, its estimate, and that one's estimated variance.

    The design must be paired. The estimate has the sign of the claim.
    """
    variability, procedure, claim = problem.variability, problem.procedure, problem.claim
    estimand = variability.sampling.estimand(sizes, procedure.endpoint)
    random, batch = np.random.default_rng(seed), max(_AT_ONCE // resampled_size(problem, sizes), 1)
    draw = partial(_changed_calls, _probits(problem)) if variability.changes_calls else _resampled
    for start in range(0, count, batch):
        draws = np.arange(start, min(start + batch, count)) % len(variability.draws)
        differences, sums = draw(problem, sizes, draws, random)
        noise, variance, third, fourth = np.transpose(sums, (1, 2, 0))
        scatter = differences.var(axis=1, ddof=1) / differences.shape[1] + TINY
        level = problem.levels[:, draws].mean(axis=0) if variability.endpoint.is_bounded else None
        moments = differences.mean(axis=1), scatter, noise, variance, third, fourth
        evidence, shown = Evidence(*moments, variability.endpoint.known_range, level), []
        for side in problem.sides:
            seen = evidence._replace(estimate=side * evidence.estimate, third=side * evidence.third)
            if problem.rule == "posterior":
                tail = flat_posterior(estimand, seen, procedure.priors).cdf(claim.null)
                shown.append(tail < (1 - claim.level) / 2)
            else:
                distance = classical_distance(estimand, seen, procedure)
                shown.append(seen.estimate - claim.null > distance)
        variance = evidence.scatter + case_parts(evidence)[1]
        yield np.all(shown, axis=0), problem.sides[0] * evidence.estimate, variance


def resampled_size(problem: SizingProblem, sizes: Sizes) -> int:
    """What one study costs, in readers and cases that are drawn from a pilot."""
    if problem.variability.changes_calls:
        calls = sizes.readers * problem.variability.sampling.strata(sizes)[1]
        return sizes.readers + int(calls / _CALLS_PER_DRAW)
    assert problem.variability.changes is not None
    tables = problem.variability.changes.influence
    return sizes.readers + sizes.groups * sum(sum(table.shape) for table in tables)


def _resampled(
    problem: SizingProblem,
    sizes: Sizes,
    draws: Int[np.ndarray, " study"],
    random: np.random.Generator,
) -> _Studies:
    """Each group of a study is held as the times that it drew each pilot reader and case."""
    variability, sampling = problem.variability, problem.variability.sampling
    assert variability.changes is not None
    gains, tables = variability.changes
    terms = variability.draws[draws, 0] * problem.variance_weights(sizes)[0]
    shape, per_group = (draws.size, sizes.groups), round(sizes.readers / sizes.groups)
    readers = per_group * sizes.groups
    reader_times = random.multinomial(per_group, np.full(gains.size, 1 / gains.size), shape)
    chosen = np.repeat(np.arange(reader_times.size), reader_times.ravel()).reshape(-1, readers)

    # Readers who differ too much are shrunk. Too little is made up with normal effects, since
    # stretching would exaggerate the shape that a few readers happen to have.
    wanted = readers * terms[:, READER, None]
    kept = np.minimum(wanted, gains.var())
    estimates = np.sqrt(kept / (gains.var() + TINY)) * gains[chosen % gains.size]
    estimates += np.sqrt(wanted - kept) * random.standard_normal(chosen.shape)

    sums = []
    for place, table in zip(sampling.places, tables, strict=True):
        cases = round(sampling.strata(sizes)[place] / (sampling.cluster_size or 1))
        case_times = random.multinomial(cases, np.full(table.shape[1], 1 / table.shape[1]), shape)
        own = (table.mean(axis=0).var() / sizes.groups + table.var(axis=0).mean() / readers) / cases
        # The terms of both classes at once count half with each.
        wanted = terms[:, place::READER_CASE].sum(axis=1) + terms[:, 2::READER_CASE].sum(axis=1) / 2
        means = np.tensordot(case_times, table.T, 1) / cases
        estimates += np.sqrt(wanted / own)[:, None] * means.ravel()[chosen]

        scale = np.sqrt(wanted / own / (cases * (cases - 1)))
        totals = np.tensordot(reader_times, table, 1) - np.vecdot(reader_times, means)[..., None]
        by_reader = np.tensordot(case_times, table.T**2, 1) - cases * means**2
        within = scale**2 * (reader_times * by_reader).sum(axis=(1, 2)) / readers
        sums.append(_sums(scale[:, None, None] * totals / readers, case_times, within, readers))
    return problem.effect_draws[draws, None] + estimates, sums


def _probits(problem: SizingProblem) -> Float[np.ndarray, "4 draw"]:
    """The two cuts of a normal term, and the shares of its variance from readers and from cases.

    A call goes up where the term is below the first cut, and down where its negative is below the
    second. The effect is the ups less the downs, and the mean squared change is their sum.
    """
    components, effect = problem.variability.draws[:, 0], problem.levels[0] - problem.levels[1]
    changed = np.clip(components.sum(axis=1) + effect**2, abs(effect), 1)
    up, down = special.ndtri(np.clip([changed + effect, changed - effect], _RAREST, None) / 2)
    wanted = np.array([components[:, READER], components[:, :READER].sum(axis=1)])
    shares, covariance = np.full(wanted.shape, 0.5), partial(indicator_covariance, nodes=_NODES)
    for step in 0.25 / 2 ** np.arange(_HALVINGS):
        alike = covariance(up, up, shares) + covariance(down, down, shares)
        shares += step * np.sign(wanted - alike + 2 * covariance(up, down, -shares))
    return np.vstack([up, down, shares / np.maximum(shares.sum(axis=0), 1)])


def _changed_calls(
    probits: Float[np.ndarray, "4 draw"],
    problem: SizingProblem,
    sizes: Sizes,
    draws: Int[np.ndarray, " study"],
    random: np.random.Generator,
) -> _Studies:
    up, down, reader, case = probits[:, draws, None, None, None].astype(np.float32)
    panel = round(sizes.readers / sizes.groups)
    readers, cases = panel * sizes.groups, round(problem.variability.sampling.strata(sizes)[1])
    terms = ((panel, cases), (1 - reader - case).clip(0)), ((panel, 1), reader), ((1, cases), case)
    latent = sum(
        np.sqrt(share) * random.standard_normal((draws.size, sizes.groups, *shape), np.float32)
        for shape, share in terms
    )
    changes = np.less(latent, up) * 1.0 - np.greater(latent, -down)
    means = changes.mean(axis=-1, keepdims=True)
    influence = (changes - means) / np.sqrt(cases * (cases - 1))
    within = np.vecdot(influence, influence).mean(axis=(1, 2))
    return means.reshape(-1, readers), [_sums(influence.sum(axis=2) / readers, 1, within, readers)]


def _sums(
    shares: Float[np.ndarray, "study group case"],
    times: Int[np.ndarray, "study group case"] | int,
    within: Series,
    readers: int,
) -> list[Series]:
    """`within` is one reader's variance over cases, and `shares` are the cases' of the error."""
    squares = times * shares**2
    powers = [each.sum(axis=(1, 2)) for each in (squares, squares * shares, squares * shares**2)]
    return [np.maximum(within - powers[0], 0) / (readers - 1), *powers]
