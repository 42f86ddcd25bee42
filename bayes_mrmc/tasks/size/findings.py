"""Every figure that sizing reports, and how it is worked out."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from bayes_mrmc.decisions.sizing import solve
from bayes_mrmc.decisions.sizing.cheapest import Search
from bayes_mrmc.decisions.sizing.plug_in import plug_in, plug_in_power, u_statistic_variance
from bayes_mrmc.decisions.sizing.power import SizingProblem
from bayes_mrmc.decisions.sizing.sizes import Costs, Count, Sizes, with_cases
from bayes_mrmc.decisions.sizing.variability import READER
from bayes_mrmc.errors import InputError
from bayes_mrmc.estimators.ustat import HAS_READER
from bayes_mrmc.tasks.size.request import Request, alternatives

SPREAD = 0.9
"""The probability of the intervals of the standard error and of power."""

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
    """From the unbiased U-statistic components; None where they give no positive variance."""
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


def find(
    scenario: SizingProblem, request: Request, compare: Sequence[Sizes] = ()
) -> SizingFindings:
    base, free, share, target = request.base, request.free, request.positive_share, request.target
    frontier: list[Sizes] = []
    if free == "cost":
        base, reached, frontier = _cheapest(scenario, request)
        by_assurance = _answer(base, float(scenario.assurance(base)), reached)
        free, share, nearest = "cases", base.positives / base.cases, base
    elif free is None:
        by_assurance, nearest = _answer(base, float(scenario.assurance(base))), base
    else:
        ((by_assurance, nearest),) = _solve(scenario, request, base, free, share)

    # As RJafroc does, plug-in power takes a total of cases at exactly the stated mix.
    exact = with_cases(base, base.cases, share, whole=False) if request.total_given else base
    if free is None:
        usual, usual_sizes = _answer(base, float(plug_in_power(scenario, exact))), base
    else:
        ((usual, usual_sizes),) = _solve(scenario, request, base, free, share, exact)
    main = usual_sizes if by_assurance.cases is None and usual.cases is not None else nearest
    assess_one = partial(assess, scenario, main=main, target=target, costs=request.costs)
    return SizingFindings(
        solved_for=request.free,
        target=target,
        assurance=by_assurance,
        plug_in=usual,
        cap=_cap(scenario, nearest, free) if by_assurance.cases is None and free else None,
        design=assess_one(main),
        plug_in_assurance=None if usual.cases is None else float(scenario.assurance(usual_sizes)),
        gains=_gains(scenario, main, request.costs),
        trade_off=_trade_off(scenario, request, main, share if free == "cases" else None),
        comparison=tuple(map(assess_one, compare or alternatives(scenario, main))),
        frontier=tuple(map(assess_one, frontier)),
    )


def chosen_design(scenario: SizingProblem, request: Request) -> Sizes:
    """The one that reaches the target by assurance, or else comes nearest."""
    if request.free is None:
        return request.base
    if request.free == "cost":
        search = _search(scenario, request)
        return search.cheapest(request.target) or search.strongest()
    return _solve(scenario, request, request.base, request.free, request.positive_share)[0][1]


def assess(
    scenario: SizingProblem, sizes: Sizes, main: Sizes, target: float, costs: Costs | None
) -> Assessment:
    sampling, tails = scenario.variability.sampling, [0.5, (1 - SPREAD) / 2, (1 + SPREAD) / 2]
    terms = (scenario.variability.draws * scenario.variance_weights(sizes)).sum(axis=1)
    variance = np.maximum(terms.sum(axis=1), 1e-300)
    median, low, high = np.sqrt(np.quantile(variance, tails)).tolist()
    parts = median**2 * (terms / variance[:, None]).mean(axis=0)
    power = scenario.power(sizes)
    middle, weak, strong = np.quantile(power, tails).tolist()
    usual, unbiased = plug_in(scenario, sizes), u_statistic_variance(scenario, sizes) or 0.0
    return Assessment(
        sizes=sizes,
        clusters=sampling.clusters(sizes),
        reads=round(sampling.reads(sizes)),
        reads_per_reader=int(sampling.most_reads(sizes)),
        cost=None if costs is None else float(costs.of(sizes, sampling)),
        standard_error=StandardError(
            float(usual.variance**0.5), unbiased**0.5 if unbiased > 0 else None, median, (low, high)
        ),
        variance=VarianceParts(
            float(parts[READER]), float(parts[READER + 1 :].sum()), float(parts[~HAS_READER].sum())
        ),
        efficiency=float(np.median(scenario.variance(main) / variance)),
        plug_in_power=float(usual.power),
        assurance=float(scenario.assurance(sizes)),
        power=PowerSpread(middle, (weak, strong), float((power >= target).mean())),
        cautions=tuple(sampling.cautions(sizes)),
    )


def grown(sizes: Sizes, source: str, factor: Count) -> Sizes:
    """With one size multiplied, in whole readers for each modality."""
    if source == "readers":
        readers = np.ceil(sizes.per_modality(source) * factor) * sizes.arms(source)
        return replace(sizes, readers=readers)
    names = ("negatives", "positives") if source == "cases" else (source,)
    return replace(sizes, **{name: np.ceil(getattr(sizes, name) * factor) for name in names})


def _answer(sizes: Sizes, value: float, reached: bool = True) -> Answer:
    if not reached:
        return Answer(None, value)
    return Answer(sizes.cases, value, sizes.readers, sizes.negatives, sizes.positives, sizes.groups)


def _solve(
    scenario: SizingProblem,
    request: Request,
    base: Sizes,
    free: str,
    share: float,
    exact: Sizes | None = None,
) -> list[tuple[Answer, Sizes]]:
    """By assurance; or, given the design with `exact` numbers of cases, by plug-in power."""
    sampling, limits = scenario.variability.sampling, request.limits
    designs = solve.family(base, free, share, sampling, limits)
    if (designs.high < designs.low).all() and np.ndim(base.readers) == 0:
        raise InputError(solve.NO_ROOM)
    if exact is None:
        found = solve.solve(scenario.assurance, designs, request.target)
    else:
        fractional = solve.family(exact, free, share, sampling, limits, whole=False).design
        usual = partial(plug_in_power, scenario)
        found = solve.solve(usual, designs._replace(design=fractional), request.target)
    every = designs.design(found.count[:, None])
    picked = [every.pick((row, 0)) for row in range(found.count.size)]
    return [
        (_answer(sizes, float(value), reached), sizes)
        for sizes, value, reached in zip(picked, found.value, found.reached, strict=True)
    ]


def _search(scenario: SizingProblem, request: Request) -> Search:
    assert request.costs is not None
    return Search(
        scenario,
        request.costs,
        request.limits,
        request.base.unpaired,
        request.base.readers or None,
        None if request.groups_are_free else request.base.groups,
        None if request.mix_is_free else request.positive_share,
    )


def _cheapest(scenario: SizingProblem, request: Request) -> tuple[Sizes, bool, list[Sizes]]:
    search = _search(scenario, request)
    best = search.cheapest(request.target)
    others = search.frontier([each for each in _FRONTIER if abs(each - request.target) > 0.02])
    price = partial(search.costs.of, sampling=scenario.variability.sampling)
    frontier = sorted(dict.fromkeys([*others, *filter(None, [best])]), key=price)
    return best or search.strongest(), best is not None, frontier


def _cap(scenario: SizingProblem, sizes: Sizes, free: str) -> Cap:
    limit = scenario.assurance(grown(sizes, free, _UNLIMITED))
    return Cap(free, float(limit), scenario.claim_probability)


def _gains(scenario: SizingProblem, sizes: Sizes, costs: Costs | None) -> tuple[Gain, ...]:
    sampling = scenario.variability.sampling
    sources = ["cases"] if sampling.mix_is_locked else list(sampling.counted)
    gains = []
    for source in sources + ["readers"] * (not all(sampling.standalone)):
        half_more, doubled, unlimited = scenario.assurance(
            grown(sizes, source, np.array([1.5, 2, _UNLIMITED]))
        ).tolist()
        extra = None
        if costs is not None:
            extra = float(costs.of(grown(sizes, source, 2), sampling) - costs.of(sizes, sampling))
        gains.append(Gain(source, half_more, doubled, unlimited, extra))
    return tuple(gains)


def _trade_off(
    scenario: SizingProblem, request: Request, sizes: Sizes, share: float | None
) -> tuple[TradeOff, ...]:
    if all(scenario.variability.sampling.standalone):
        return ()
    share = sizes.positives / sizes.cases if share is None else share
    panels = -(-np.array(_PANELS) // sizes.groups) * sizes.groups * sizes.arms("readers")
    readers = np.unique([*panels[panels <= request.limits.readers], sizes.readers])
    base = replace(sizes, readers=readers[:, None])
    by_assurance = _solve(scenario, request, base, "cases", share)
    usual = _solve(scenario, request, base, "cases", share, base)
    return tuple(
        TradeOff(int(count), first[0], second[0])
        for count, first, second in zip(readers, by_assurance, usual, strict=True)
    )
