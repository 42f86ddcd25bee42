"""Every figure that sizing reports, and how it is worked out."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from bayes_mrmc.decisions.sizing.plug_in import plug_in_power, plug_in_variance
from bayes_mrmc.decisions.sizing.power import SizingProblem
from bayes_mrmc.decisions.sizing.search import Request, Solution, choose, solve
from bayes_mrmc.decisions.sizing.sizes import Costs, Count, Sizes, with_cases
from bayes_mrmc.decisions.sizing.split import split_of, with_split
from bayes_mrmc.decisions.sizing.variability import READER
from bayes_mrmc.tasks.size.request import alternatives

SPREAD = 0.9
"""The probability of the intervals of the standard error and of power."""
TAILS = 0.5, (1 - SPREAD) / 2, (1 + SPREAD) / 2

_PANELS = (3, 4, 5, 6, 8, 10, 15, 20, 30, 50)
_FRONTIER = (0.5, 0.6, 0.7, 0.8, 0.9, 0.95)
_UNLIMITED = 10_000
"""A size times this stands for no limit."""


@dataclass(frozen=True)
class Answer:
    """The design that reaches the target. Out of reach, `value` is the most within the limits."""

    cases: int | None
    value: float
    readers: int | None = None
    negatives: int | None = None
    positives: int | None = None
    groups: int | None = None


@dataclass(frozen=True)
class StandardError:
    plug_in: float
    ustat: float | None
    """It comes from the unbiased components, and is None where their variance is not positive."""
    median: float
    interval: tuple[float, float]


@dataclass(frozen=True)
class VarianceParts:
    """They add up to the posterior median of the variance."""

    reader: float
    reader_case: float
    case: float


@dataclass(frozen=True)
class PowerSpread:
    median: float
    interval: tuple[float, float]
    probability_of_target: float


@dataclass(frozen=True)
class Assessment:
    sizes: Sizes
    clusters: int | None
    reads: int
    reads_per_reader: int
    cost: float | None
    standard_error: StandardError
    variance: VarianceParts
    efficiency: float
    """The variance of the main design over this one's; a posterior median."""
    plug_in_power: float
    assurance: float
    power: PowerSpread
    cautions: tuple[str, ...]


@dataclass(frozen=True)
class Cap:
    """Why a target is out of reach."""

    unlimited: str
    value: float
    """The assurance with no limit on that size."""
    effect: float
    """The probability that the claim is true, which no design can do much to pass."""


@dataclass(frozen=True)
class Gain:
    """The assurance when one size alone grows."""

    source: str
    half_more: float
    doubled: float
    unlimited: float
    cost_of_doubling: float | None


@dataclass(frozen=True)
class TradeOff:
    """The cases that this many readers need."""

    readers: int
    assurance: Answer
    plug_in: Answer


@dataclass(frozen=True)
class IfSplit:
    """What follows if a paper's variance is known to split in this way."""

    name: str
    shares: VarianceParts
    needs: Answer
    assurance: float
    """It is that of the main design."""


@dataclass(frozen=True)
class SizingFindings:
    solved_for: str | None
    target: float
    assurance: Answer
    plug_in: Answer
    cap: Cap | None
    """None where the target is reached, or nothing was solved for."""
    design: Assessment
    """The chosen design; out of reach, the plug-in one or else the nearest."""
    plug_in_assurance: float | None
    """The assurance of the design that plug-in power chooses."""
    gains: tuple[Gain, ...]
    trade_off: tuple[TradeOff, ...]
    comparison: tuple[Assessment, ...]
    frontier: tuple[Assessment, ...]
    splits: tuple[IfSplit, ...]
    """Only a paper has them."""


def find(problem: SizingProblem, request: Request, compare: Sequence[Sizes]) -> SizingFindings:
    others = [each for each in _FRONTIER if abs(each - request.target) > 0.02]
    (chosen, frontier), solved_for = choose(problem, request, others), request.free
    if solved_for == "cost":
        request = request.for_cases(chosen.sizes, chosen.sizes.positives / chosen.sizes.cases)
    (usual,) = solve_by_plug_in(problem, request)
    main, cap = usual.sizes if usual.reached and not chosen.reached else chosen.sizes, None
    if request.free and not chosen.reached:
        limit = problem.assurance(_grown(chosen.sizes, request.free, _UNLIMITED))
        is_true = np.min(problem.leads(problem.effect_draws), axis=0) > 0
        cap = Cap(request.free, float(limit), float(is_true.mean()))
    compare = compare or alternatives(problem, main)
    return SizingFindings(
        solved_for=solved_for,
        target=request.target,
        assurance=answer_of(chosen),
        plug_in=answer_of(usual),
        cap=cap,
        design=_assess(problem, request, main, main),
        plug_in_assurance=float(problem.assurance(usual.sizes)) if usual.reached else None,
        gains=_gains(problem, main, request.costs),
        trade_off=_trade_off(problem, request, main),
        comparison=tuple(_assess(problem, request, each, main) for each in compare),
        frontier=tuple(_assess(problem, request, each, main) for each in frontier),
        splits=tuple(_splits(problem, request, main)),
    )


def solve_by_plug_in(problem: SizingProblem, request: Request) -> list[Solution]:
    def power(sizes: Sizes) -> Count:
        if request.by_total:  # As in RJafroc, a total of cases has exactly the stated mix.
            sizes = with_cases(sizes, sizes.cases, request.positive_share, whole=False)
        return plug_in_power(problem, sizes)

    return solve(power, request)


def answer_of(found: Solution) -> Answer:
    sizes, value, reached = found
    if not reached:
        return Answer(None, value)
    return Answer(sizes.cases, value, sizes.readers, sizes.negatives, sizes.positives, sizes.groups)


def _assess(problem: SizingProblem, request: Request, sizes: Sizes, main: Sizes) -> Assessment:
    variability, weights = problem.variability, problem.variance_weights(sizes)
    sampling = request.sampling
    terms, power = (variability.draws * weights).sum(axis=1), problem.power(sizes)
    variance = np.maximum(terms.sum(axis=1), 1e-300)
    median, low, high = np.sqrt(np.quantile(variance, TAILS)).tolist()
    parts = (median**2 * (terms / variance[:, None]).mean(axis=0)).tolist()
    middle, weak, strong = np.quantile(power, TAILS).tolist()
    usual, unbiased = float(plug_in_variance(problem, sizes)[0] ** 0.5), 0.0
    if variability.unbiased is not None:  # This is how iMRMC sizes.
        unbiased = float(weights[weights > 0] @ variability.unbiased[weights > 0])
    ustat = unbiased**0.5 if unbiased > 0 else None
    return Assessment(
        sizes=sizes,
        clusters=sampling.clusters(sizes),
        reads=round(sampling.reads(sizes)),
        reads_per_reader=int(sampling.most_reads(sizes)),
        cost=float(request.costs.of(sizes, sampling)) if request.costs else None,
        standard_error=StandardError(usual, ustat, median, (low, high)),
        variance=VarianceParts(parts[READER], sum(parts[READER + 1 :]), sum(parts[:READER])),
        efficiency=float(np.median(problem.variance(main) / variance)),
        plug_in_power=float(plug_in_power(problem, sizes)),
        assurance=float(problem.assurance(sizes)),
        power=PowerSpread(middle, (weak, strong), float((power >= request.target).mean())),
        cautions=tuple(sampling.cautions(sizes)),
    )


def _splits(problem: SizingProblem, request: Request, main: Sizes) -> Iterator[IfSplit]:
    """Fix a paper's split at its median, then each of its two parts at the ends of its range."""
    variability = problem.variability
    if (weights := variability.paper_weights) is None:
        return
    readers, common = np.quantile(split_of(variability.draws[:, 0] * weights), TAILS, axis=1).T
    splits = {"typical": (readers[0], common[0])}
    if not np.isclose(*readers[1:]):
        splits["readers gain alike"] = readers[1], common[0]
        splits["readers gain unequally"] = readers[2], common[0]
    splits["readers gain on different cases"] = readers[0], common[1]
    splits["readers gain on the same cases"] = readers[0], common[2]
    for name, (reader, shared) in splits.items():
        draws = with_split(variability.draws, weights, reader, shared)
        known = replace(problem, variability=replace(variability, draws=draws))
        shares = VarianceParts(reader, (1 - reader) * (1 - shared), (1 - reader) * shared)
        (needs,) = solve(known.assurance, request)
        yield IfSplit(name, shares, answer_of(needs), float(known.assurance(main)))


def _grown(sizes: Sizes, source: str, factor: Count) -> Sizes:
    """The design with one size multiplied, in whole readers for each modality."""
    if source == "readers":
        readers = np.ceil(sizes.per_modality(source) * factor) * sizes.arms(source)
        return replace(sizes, readers=readers)
    names = ("negatives", "positives") if source == "cases" else (source,)
    return replace(sizes, **{name: np.ceil(getattr(sizes, name) * factor) for name in names})


def _gains(problem: SizingProblem, sizes: Sizes, costs: Costs | None) -> tuple[Gain, ...]:
    sampling, gains = problem.variability.sampling, []
    sources = ("cases",) if sampling.mix_is_locked else sampling.counted
    for source in sources if all(sampling.standalone) else (*sources, "readers"):
        larger = _grown(sizes, source, np.array([1.5, 2, _UNLIMITED]))
        half_more, doubled, unlimited = problem.assurance(larger).tolist()
        extra = float(costs.of(larger, sampling)[1] - costs.of(sizes, sampling)) if costs else None
        gains.append(Gain(source, half_more, doubled, unlimited, extra))
    return tuple(gains)


def _trade_off(problem: SizingProblem, request: Request, sizes: Sizes) -> tuple[TradeOff, ...]:
    if all(request.sampling.standalone):
        return ()
    share = request.positive_share if request.free == "cases" else sizes.positives / sizes.cases
    panels = -(-np.array(_PANELS) // sizes.groups) * sizes.groups * sizes.arms("readers")
    readers = np.unique([*panels[panels <= request.limits.readers], sizes.readers])
    rows = request.for_cases(replace(sizes, readers=readers[:, None]), share)
    found = zip(solve(problem.assurance, rows), solve_by_plug_in(problem, rows), strict=True)
    return tuple(
        TradeOff(own.sizes.readers, answer_of(own), answer_of(usual)) for own, usual in found
    )
