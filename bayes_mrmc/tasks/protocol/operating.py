"""`operating` under a protocol: each endpoint's own simulated studies, decided together.

Endpoints with one source meet the same readers and cases, study by study, so that their joint
fate is read off. Each keeps its own true effect, which is as planned or at its claim's boundary.
"""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from bayes_mrmc.decisions import sequence
from bayes_mrmc.decisions.operating.rule import Cutoff, mean_of
from bayes_mrmc.errors import InputError
from bayes_mrmc.simulation import MonteCarlo
from bayes_mrmc.spelling import option
from bayes_mrmc.tasks.operating.result import OperatingCharacteristics, SampleSize, Stopping
from bayes_mrmc.tasks.protocol.reading import PlannedEndpoint
from bayes_mrmc.tasks.protocol.run import ProtocolRun, by_endpoint
from bayes_mrmc.tasks.protocol.sources import PlanningResult, Sourced, endpoint_sources

_SIZES = "readers", "negatives", "positives", "groups"


@dataclass(frozen=True)
class EndpointRates:
    name: str
    step: int
    effect: float
    """This is the true test - reference, as planned."""
    cutoff: Cutoff
    success: MonteCarlo
    """This is its power when it is taken alone."""
    claimed: MonteCarlo
    """Its step and all before it succeed."""
    type_one_error: MonteCarlo
    """It is that of the endpoint alone, if stops for futility are overruled."""
    wrong_claim: MonteCarlo
    """Some false claim is made, where this endpoint is at its boundary and the rest as planned."""


@dataclass(frozen=True)
class SequenceRates:
    size: SampleSize
    success: MonteCarlo
    """Every claim is made."""
    family_wise_error: MonteCarlo
    """It is the chance of any false claim at its worst: where all other claims are sure to pass."""
    global_null_error: MonteCarlo
    """It is that chance where every endpoint is at its boundary."""
    stopping: Stopping | None
    endpoints: tuple[EndpointRates, ...]


@dataclass(frozen=True, eq=False, repr=False)
class ProtocolCharacteristics(PlanningResult):
    alone: tuple[OperatingCharacteristics, ...]
    """Each is what `operating` gives for one endpoint that has a source."""
    plans: tuple[SequenceRates, ...]

    described_by = "protocol.planning:operating_document"

    @property
    def warnings(self) -> list[str]:
        own = by_endpoint(self.planned, [each.warnings for each in self.alone])
        return [
            *self.gaps([each.reference_value for each in self.alone]),
            *self.run.cautions("cases", "positive_share", "unpaired", "effect_sd"),
            *own,
        ]

    def to_frame(self) -> pd.DataFrame:
        """A row for each design and endpoint. An `_error` is a Monte Carlo standard error."""
        rows = []
        for plan in self.plans:
            for each in plan.endpoints:
                rows.append(row := asdict(plan.size) | {"cutoff": each.cutoff.value})
                row["effect"] = each.effect
                for name in ("success", "claimed", "type_one_error", "wrong_claim"):
                    row[name], row[f"{name}_error"] = getattr(each, name)
                row |= {"name": each.name, "step": each.step}
        return pd.DataFrame(rows)

    def _content(self) -> Mapping[str, Any]:
        return {
            **self._sources(),
            "designs": self.plans,
            "endpoints": self._each([{"operating": each.to_dict()} for each in self.alone]),
            "studies": self.alone[0].studies,
            "warnings": self.warnings,
        }


def follow(run: ProtocolRun) -> ProtocolCharacteristics:
    if "effects" in run.added or run.added.get("model") == "latent":
        raise InputError(
            f"A protocol goes with neither {option('effects')} nor the latent model. Its claims "
            "rest on the summary model, and each endpoint may have an `effect`."
        )
    sources, alone = endpoint_sources(run), dict[str, OperatingCharacteristics]()

    def simulated(planned: PlannedEndpoint) -> None:
        if source := sources.get(planned.name):
            options = _options(run, planned, sources, [*alone.values()])
            alone[planned.name] = run.front(source.opened, **options)

    run.each(simulated)
    results, planned = tuple(alone.values()), [each.planned for each in sources.values()]
    designs = range(len(results[0].plans))
    plans = tuple(_together(planned, results, index) for index in designs)
    return ProtocolCharacteristics(run, sources, results, plans)


def _options(
    run: ProtocolRun,
    planned: PlannedEndpoint,
    sources: Mapping[str, Sourced],
    earlier: Sequence[OperatingCharacteristics],
) -> dict[str, Any]:
    source, first_number = sources[planned.name], next(iter(sources.values())).number
    options = run.options(planned) | dict(source.options)
    options["effects"] = planned.options.get("effect", "own")
    if "type_one_error" in options and not planned.sets_cutoff:
        del options["cutoff"]
    if checkpoint := options.get("checkpoint"):
        options["checkpoint"] = Path(checkpoint).with_stem(
            f"{Path(checkpoint).stem}-{len(earlier) + 1}"
        )
    if earlier and source.number != first_number:
        # The first source settles the designs. Another gets other random numbers, and the seed
        # after each is taken by the studies that find a cut-off.
        first = earlier[0]
        options |= {name: [getattr(each.size, name) for each in first.plans] for name in _SIZES}
        options |= {"design": None, "studies": first.studies}
        options["seed"] = (first.setup.seed + 2 * source.number + 2) % 2**32
    return options


def _together(
    planned: Sequence[PlannedEndpoint], alone: Sequence[OperatingCharacteristics], design: int
) -> SequenceRates:
    steps, plans = [each.step for each in planned], [each.plans[design] for each in alone]
    claims = [each.setup.analyses.claim for each in alone]
    # Each endpoint was simulated at its boundaries, and at its planned effect if that is another.
    effects = [
        min(each.evidence[design], key=claim.boundaries.__contains__)
        for each, claim in zip(alone, claims, strict=True)
    ]

    def decided(at: Sequence[float]) -> sequence.Decided:
        own = [each.evidence[design][effect] for each, effect in zip(alone, at, strict=True)]
        fates = [x.at(plan.cutoff.value) for x, plan in zip(own, plans, strict=True)]
        return sequence.decide(steps, *np.swapaxes(fates, 0, 1))

    def wrong(at: Sequence[float]) -> MonteCarlo:
        false = [not claim.holds(effect) for claim, effect in zip(claims, at, strict=True)]
        return mean_of(decided(at).claimed[false].any(axis=0))

    rows, nulls, found = [], [], decided(effects)
    for index, (own, plan) in enumerate(zip(alone, plans, strict=True)):
        at_null = ((own.evidence[design][each], each) for each in claims[index].boundaries)
        error, null = max((mean_of(x.non_binding > plan.cutoff.value), at) for x, at in at_null)
        nulls.append(null)
        success = next(each.success for each in plan.outcomes if each.effect == effects[index])
        rates = success, mean_of(found.claimed[index]), error
        mistaken = wrong([*effects[:index], null, *effects[index + 1 :]])
        head = planned[index].name, steps[index], effects[index], plan.cutoff
        rows.append(EndpointRates(*head, *rates, mistaken))
    size, look, stopping = plans[0].size, plans[0].interim_size, None
    if look is not None:
        outcomes = found.for_success, found.for_futility, found.if_overruled.all(axis=0)
        stopping = Stopping.of(*outcomes, look, size)
    worst = max(each.type_one_error for each in rows)
    success = mean_of(found.claimed.all(axis=0))
    return SequenceRates(size, success, worst, wrong(nulls), stopping, tuple(rows))
