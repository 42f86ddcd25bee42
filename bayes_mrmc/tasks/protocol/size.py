"""`size` under a protocol: each endpoint's own sizing, and then the design that serves them all."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from bayes_mrmc.decisions.sequence import chance_of_all
from bayes_mrmc.decisions.sizing import confirm as confirming
from bayes_mrmc.decisions.sizing import joint
from bayes_mrmc.decisions.sizing.plan import ReadingPlan
from bayes_mrmc.decisions.sizing.search import Request, Solution, choose, solve
from bayes_mrmc.decisions.sizing.sizes import Sizes
from bayes_mrmc.errors import InputError, require_count
from bayes_mrmc.spelling import option
from bayes_mrmc.tasks.protocol.reading import PlannedEndpoint
from bayes_mrmc.tasks.protocol.run import ProtocolRun, by_endpoint
from bayes_mrmc.tasks.protocol.sources import PlanningResult, Sourced, endpoint_sources
from bayes_mrmc.tasks.result import pick
from bayes_mrmc.tasks.size.findings import Answer, answer_of
from bayes_mrmc.tasks.size.result import ChosenDesign, Sizing

_TOLERATED, _CLEAR = 1.2, 3
"""A type I error of over 3% where 2.5% is planned gives a warning, if it is also so many Monte
Carlo errors above the plan."""


@dataclass(frozen=True)
class EndpointChances:
    """These are an endpoint's figures in the protocol's design."""

    effect: float
    assurance: float
    claimed: float
    """It is the chance that its step and all before it succeed."""
    type_one_error: float
    type_one_monte_carlo_error: float
    """It is 0 where the type I error is computed, and not simulated."""
    confirmation: confirming.Confirmation | None


@dataclass(frozen=True, eq=False, repr=False)
class ProtocolSizing(PlanningResult, ChosenDesign):
    alone: tuple[Sizing, ...]
    """Each is what `size` gives for one endpoint that has a source."""
    scenario: joint.JointProblem
    request: Request
    solution: Solution
    endpoints: tuple[EndpointChances, ...]

    described_by = "protocol.planning:size_document"

    @property
    def assurance(self) -> Answer:
        """The design, and its chance of making every claim."""
        return answer_of(self.solution)

    @property
    def sizes(self) -> Sizes | None:
        return self.solution.sizes if self.solution.reached else None

    @property
    def least_assurance(self) -> float:
        """This holds however the endpoints go together (Bonferroni)."""
        return max(1 - sum(1 - each.assurance for each in self.endpoints), 0.0)

    @property
    def family_wise_error(self) -> float:
        """The chance of any false claim at its worst: where all other claims are sure to pass."""
        return max(each.type_one_error for each in self.endpoints)

    @cached_property
    def trade_off(self) -> dict[int, Answer]:
        """For other numbers of readers, the cases that all claims need."""
        request, sizes = self.request, self.solution.sizes
        panels = [each.readers for each in self.alone[_lead(self.alone)].findings.trade_off]
        share = request.positive_share if request.free == "cases" else sizes.positives / sizes.cases
        rows = request.for_cases(replace(sizes, readers=np.array(panels)[:, None]), share)
        found = solve(self.scenario.assurance, rows) if panels else []
        return {each.sizes.readers: answer_of(each) for each in found}

    @property
    def alerts(self) -> list[str]:
        return by_endpoint(self.planned, [each.start.alerts for each in self.alone])

    @property
    def warnings(self) -> list[str]:
        own = by_endpoint(self.planned, [each.warnings for each in self.alone])
        pairs = zip(self.planned, self.endpoints, strict=True)
        own += [
            f"{planned.name}: the type I error may exceed {1 - planned.cutoff:.1%}. Check it with "
            f"`operating`, where {option('type_one_error')} finds a cut-off that holds it."
            for planned, each in pairs
            if each.type_one_error > _TOLERATED * (1 - planned.cutoff)
            and each.type_one_error - _CLEAR * each.type_one_monte_carlo_error > 1 - planned.cutoff
        ]
        levels = [each.variability.reference_level for each in self.scenario.problems]
        return [*self.gaps(levels), *self.run.cautions("interim"), *own]

    def plan_for(self, sizes: Sizes | None) -> ReadingPlan:
        return self.alone[_lead(self.alone)].plan_for(sizes)

    def to_frame(self) -> pd.DataFrame:
        """A row for each endpoint, in the protocol's design."""
        names = "effect", "assurance", "claimed", "type_one_error"
        return pd.DataFrame(self._each([pick(each, *names) for each in self.endpoints]))

    def _content(self) -> Mapping[str, Any]:
        pairs = zip(self.endpoints, self.alone, strict=True)
        return {
            **self._sources(),
            **pick(self, "assurance", "least_assurance", "family_wise_error", "alerts"),
            "solved_for": self.request.free,
            "target": self.request.target,
            "sizes": self.solution.sizes,
            "endpoints": self._each([vars(x) | {"sizing": own.to_dict()} for x, own in pairs]),
            "correlation": self.scenario.correlation,
            "trade_off": [
                {"readers": count, "assurance": each} for count, each in self.trade_off.items()
            ],
            "warnings": [*self.alerts, *self.warnings],
        }


def follow(run: ProtocolRun) -> ProtocolSizing:
    if (studies := run.added.get("confirm")) is not None:
        require_count("The number of studies to simulate", studies, 100, 10**9)
    sources, progress = endpoint_sources(run), run.added.get("progress", True)

    def sized(planned: PlannedEndpoint) -> Sizing | None:
        return _sized(run, sources[planned.name]) if planned.name in sources else None

    alone = tuple(each for each in run.each(sized) if each is not None)
    request, steps = _request(run, alone), [each.planned.step for each in sources.values()]
    # A first design, for independent endpoints, is where they are calibrated and correlated.
    scenario = joint.JointProblem(tuple(each.scenario for each in alone), np.eye(len(alone)))
    solution, _ = choose(scenario, request)  # ty: ignore[invalid-argument-type]
    if alone[1:]:
        fixed = replace(request, base=solution.sizes, free=None)
        problems = tuple(confirming.calibrated(each, fixed, progress) for each in scenario.problems)
        scenario = joint.JointProblem(problems, _correlation(sources, alone, solution.sizes))
        solution, _ = choose(scenario, request)  # ty: ignore[invalid-argument-type]

    sizes, endpoints = solution.sizes, []
    chances = np.array([each.assurance(sizes) for each in scenario.problems])
    for problem, chance, step in zip(scenario.problems, chances, steps, strict=True):
        count = sum(each <= step for each in steps)
        claimed = chance_of_all(chances[:count], scenario.correlation[:count, :count])
        check = studies and confirming.confirm(problem, sizes, studies, progress)
        error = confirming.type_one_error(problem, sizes, progress)
        endpoints.append(
            EndpointChances(problem.effect, float(chance), float(claimed), *error, check)
        )
    return ProtocolSizing(run, sources, alone, scenario, request, solution, tuple(endpoints))


def _sized(run: ProtocolRun, source: Sourced) -> Sizing:
    """A protocol decides by the posterior, and so that is the rule unless another is given."""
    options = {"rule": "posterior"} | run.options(source.planned) | dict(source.options)
    found: Sizing = run.front(source.opened, **options | {"confirm": None})
    if found.scenario.favours_reference:
        raise InputError(
            f"The effect, {found.scenario.effect:.3g}, is against the claim. To plan for "
            f"another, give {option('effect')}."
        )
    return found


def _lead(alone: Sequence[Sizing]) -> int:
    """The endpoint that sets the mix of cases: one that cannot change it, or that counts most."""
    requests = [each.request for each in alone]
    ranks = [(x.sampling.mix_is_locked, bool(x.free), len(x.sampling.counted)) for x in requests]
    return ranks.index(max(ranks))


def _request(run: ProtocolRun, alone: Sequence[Sizing]) -> Request:
    request, samplings = alone[_lead(alone)].request, [each.request.sampling for each in alone]
    locked = [each.positive_share for each in samplings if each.mix_is_locked]
    if locked and np.ptp(locked) > 0.01:
        raise InputError("Two sources can each size only their own mix of cases, and those differ.")
    if len({name for each in samplings for name in each.counted}) == 1:
        return request
    sampling = replace(request.sampling, counted=("negatives", "positives"), pooled=False)
    is_free = not locked and run.setting(run.protocol.endpoints[0], "positive_share") is None
    return replace(request, sampling=sampling, mix_is_free=is_free)


def _correlation(
    sources: Mapping[str, Sourced], alone: Sequence[Sizing], sizes: Sizes
) -> joint.Correlation:
    """It comes from a pilot's readings or a simulator's. Separate sources count as independent."""
    groups, errors = list[Any](), list[Any]()
    numbers = [each.number for each in sources.values()]
    for number, each in zip(numbers, alone, strict=True):
        study, problem, own = each.start.study, each.scenario, []
        if numbers.count(number) > 1 and not problem.claim.equivalence:
            if study is not None:
                labels = each.start.labels[: 2 if problem.claim.goal is None else 1]
                own = [joint.errors_in(study, problem.variability.endpoint, labels)]
            elif not any(problem.variability.sampling.standalone):
                own = joint.simulated_errors(problem, sizes)
        errors.append(own)
        groups.append((number, study and (study.readers, study.cases)))
    return joint.correlation_of(errors, groups)
