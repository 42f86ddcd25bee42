"""Planned studies that are resampled from the readers and cases of an aided pilot.

An aid changes few readings, and a reader who uses it more both gains more and varies more. Variance
components show none of that, but the pilot's influence values do. Each study draws readers and
cases from them with replacement, and scales them to one draw of the components and the effect.
"""

from collections.abc import Iterator

import numpy as np
from jaxtyping import Int

from bayes_mrmc.decisions.sizing.power import SizingProblem
from bayes_mrmc.decisions.sizing.sizes import Sizes
from bayes_mrmc.decisions.sizing.success import TINY, classical_distance
from bayes_mrmc.decisions.sizing.variability import READER, READER_CASE, Series
from bayes_mrmc.models.summary.evidence import Evidence
from bayes_mrmc.models.summary.model import flat_posterior
from bayes_mrmc.models.summary.reader_variance import case_parts

_AT_ONCE = 2**17
"""So many drawn readers and cases make one batch of studies."""


def resampled_studies(
    problem: SizingProblem, sizes: Sizes, count: int, seed: int
) -> Iterator[tuple[np.ndarray, Series, Series]]:
    """Batches of whether a study made its claim, its estimate, and that one's estimated variance.

    The design must be paired. The estimate has the sign of the claim.
    """
    variability, procedure, claim = problem.variability, problem.procedure, problem.claim
    estimand = variability.sampling.estimand(sizes, procedure.endpoint)
    random, batch = np.random.default_rng(seed), max(_AT_ONCE // resampled_size(problem, sizes), 1)
    for start in range(0, count, batch):
        draws = np.arange(start, min(start + batch, count)) % len(variability.draws)
        evidence, shown = _evidence(problem, sizes, draws, random), []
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
    """The numbers that are drawn for one study, however many cases it has."""
    assert problem.variability.changes is not None
    tables = problem.variability.changes.influence
    return sizes.readers + sizes.groups * sum(sum(table.shape) for table in tables)


def _evidence(
    problem: SizingProblem,
    sizes: Sizes,
    draws: Int[np.ndarray, " study"],
    random: np.random.Generator,
) -> Evidence:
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
        shares = scale[:, None, None] * totals / readers
        squares = case_times * shares**2
        powers = [
            each.sum(axis=(1, 2)) for each in (squares, squares * shares, squares * shares**2)
        ]
        by_reader = np.tensordot(case_times, table.T**2, 1) - cases * means**2
        within = scale**2 * (reader_times * by_reader).sum(axis=(1, 2)) / readers
        sums.append([np.maximum(within - powers[0], 0) / (readers - 1), *powers])
    noise, variance, third, fourth = np.transpose(sums, (1, 2, 0))
    return Evidence(
        estimate=problem.effect_draws[draws] + estimates.mean(axis=1),
        scatter=estimates.var(axis=1, ddof=1) / readers + TINY,
        noise=noise,
        variance=variance,
        third=third,
        fourth=fourth,
        span=variability.endpoint.known_range,
        level=problem.levels[:, draws].mean(axis=0) if variability.endpoint.is_bounded else None,
    )
