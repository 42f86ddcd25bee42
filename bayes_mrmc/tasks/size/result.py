"""The result of `size`."""

import os
from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
import pandas as pd

from bayes_mrmc.decisions.sizing.confirm import Confirmation
from bayes_mrmc.decisions.sizing.plan import ReadingPlan, reading_plan
from bayes_mrmc.decisions.sizing.power import SizingProblem
from bayes_mrmc.decisions.sizing.search import Request
from bayes_mrmc.decisions.sizing.sizes import Sizes
from bayes_mrmc.errors import InputError, require_choice
from bayes_mrmc.estimators.ustat import COMPONENTS
from bayes_mrmc.output import PathLike, check_destination
from bayes_mrmc.spelling import option
from bayes_mrmc.study.text import write_csv
from bayes_mrmc.tasks.result import Result, in_report
from bayes_mrmc.tasks.size.findings import TAILS, Answer, SizingFindings
from bayes_mrmc.tasks.size.sources import Start

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_AGREEMENT = 0.02
"""How far computed assurance may lie from simulated, beyond Monte Carlo error."""
_SAME_MIX = 0.05
"""Two shares of positives that are this close count as one mix."""


class ChosenDesign(ABC):
    """The design that a sizing comes to, and its reading plan."""

    @property
    @abstractmethod
    def sizes(self) -> Sizes | None:
        """The chosen design; None where the target is out of reach."""

    @abstractmethod
    def plan_for(self, sizes: Sizes | None) -> ReadingPlan:
        """A reading plan for these sizes, with a new key."""

    def reading_plan(self) -> ReadingPlan:
        """Who reads which case in which modality and order, and apart from that the key.

        The seed sets the plan. The key is drawn in secret, once for this result.
        """
        return self._plan

    def write_plan(self, path: PathLike, key: PathLike) -> None:
        """Two CSV files: the plan, which readers may see, and its key, which they must not."""
        check_plan_files(path, key)
        write_csv(self._plan.readings, path)
        write_csv(self._plan.key, key)

    @cached_property
    def _plan(self) -> ReadingPlan:
        return self.plan_for(self.sizes)


@dataclass(frozen=True, eq=False, repr=False)
class Sizing(Result, ChosenDesign):
    """`findings` holds every reported figure.

    `scenario.assurance(Sizes(...))` gives that of any other design, or of whole arrays of them, and
    `scenario.power(sizes)` the draws of one design's power.
    """

    start: Start
    scenario: SizingProblem
    request: Request
    findings: SizingFindings
    confirmation: Confirmation | None
    sequential: bool = False

    described_by = "size.sections:document"

    @property
    def assurance(self) -> Answer:
        return self.findings.assurance

    @property
    def plug_in(self) -> Answer:
        return self.findings.plug_in

    @property
    def sizes(self) -> Sizes | None:
        return None if self.assurance.cases is None else self.findings.design.sizes

    @property
    def warnings(self) -> list[str]:
        return _warnings(self)

    @property
    def claim_text(self) -> str:
        (test, reference), claim = self.start.labels, self.scenario.claim
        if claim.goal is not None:
            return f"{test!r} is {'below' if claim.lower_is_better else 'above'} {claim.goal:g}"
        if claim.equivalence:
            return f"{test!r} and {reference!r} differ by less than {claim.margin:g}"
        if claim.margin is not None:
            return f"{test!r} is not worse than {reference!r} by {claim.margin:g} or more"
        better, worse = (reference, test) if self.scenario.favours_reference else (test, reference)
        return f"{better!r} is better than {worse!r}"

    def plan_for(self, sizes: Sizes | None) -> ReadingPlan:
        if sizes is None:
            raise InputError(
                "The target is out of reach, so there is no design to write a plan for. Give the "
                "readers and cases of the design that you want."
            )
        sampling, seed = self.request.sampling, self.scenario.seed
        return reading_plan(sizes, sampling, self.start.labels, seed, sequential=self.sequential)

    def plot(
        self,
        kind: Literal["assurance", "power", "frontier"] = "assurance",
        axes: "Axes | None" = None,
    ) -> "Axes":
        """Assurance over readers and cases, the spread of power, or cost against assurance."""
        figures = in_report("documents.size.sections:figures")(self)
        require_choice("For this result, the kind of plot", kind, figures)
        return figures[kind].draw(in_report("plots.labels:or_new")(axes))

    def to_frame(self) -> pd.DataFrame:
        """The main design, then those that it is compared with."""
        rows = [asdict(each) for each in (self.findings.design, *self.findings.comparison)]
        return pd.json_normalize([row.pop("sizes") | row for row in rows], sep="_")

    def component_summary(self) -> dict[str, dict[str, Any]]:
        """The variance components of the difference."""
        variability = self.scenario.variability
        median, low, high = np.quantile(variability.draws[:, 0], TAILS, axis=0)
        unbiased = np.full(7, np.nan) if variability.unbiased is None else variability.unbiased[0]
        return {
            name: {
                "plug_in": variability.point[0, index],
                "ustat": unbiased[index],
                "median": median[index],
                "interval": (low[index], high[index]),
            }
            for index, name in enumerate(COMPONENTS)
        }

    def _content(self) -> Mapping[str, Any]:
        scenario, study = self.scenario, self.start.study
        test, reference = self.start.labels
        claim = {"rule": scenario.rule, "fixed": scenario.procedure.fixed, "text": self.claim_text}
        return {
            "alerts": self.start.alerts,
            **vars(self.findings),
            "confirmation": self.confirmation,
            "sequential": self.sequential,
            "endpoint": scenario.variability.endpoint.name,
            "test": test,
            "reference": reference if scenario.claim.goal is None else None,
            "claim": asdict(scenario.claim) | claim,
            "effect": {
                "source": scenario.effect_source,
                "plug_in": scenario.effect,
                "mean": scenario.effect_draws.mean(),
                "sd": scenario.effect_draws.std() if scenario.effect_source != "fixed" else 0.0,
            },
            "source": scenario.variability.description,
            "components": self.component_summary(),
            "study": study and study.counts(),
            "limits": self.request.limits,
            "costs": self.request.costs,
            "seed": scenario.seed,
            "warnings": [*self.start.alerts, *self.warnings],
        }


def check_plan_files(path: PathLike, key: PathLike) -> None:
    """A key cannot be made again, so neither file may replace one that could be a key."""
    check_destination(path)
    check_destination(key, path)
    for each in key, path:
        if os.path.exists(each):
            raise InputError(
                f"Will not replace {each}: a plan's key cannot be made again. Choose other names, "
                "or remove the old plan and key if no study uses them."
            )


def _warnings(result: Sizing) -> list[str]:
    scenario, design, check = result.scenario, result.findings.design, result.confirmation
    found = list(scenario.variability.notes)
    if scenario.favours_reference:
        given, wanted = ("negative", "positive")[:: scenario.claim.sign]
        found.append(
            f"The effect is {given}, so this sizes the claim that {result.claim_text}. For the "
            f"opposite claim give a {wanted} {option('effect')}, and for non-inferiority a "
            f"{option('margin')}."
        )
    reference, endpoint = scenario.variability.reference_level, scenario.variability.endpoint
    if not endpoint.smallest <= reference + scenario.effect <= endpoint.largest:
        found.append(
            f"With the reference at {reference:.3g}, the {endpoint.name} has no room for an effect "
            f"of {scenario.effect:g}. This sizes a study in which the reference lies further from "
            "that bound, whose variances may be larger than the source's."
        )
    if endpoint.is_proportion and len(endpoint.strata) == 2 and not scenario.calibrations:
        found.append(
            "Power for this endpoint is rough when it comes from variance components alone, since "
            "it rests on few negatives. A configuration's power is calibrated by simulation."
        )
    if scenario.claim.goal is not None and scenario.rule == "classical" and endpoint.is_bounded:
        found.append(
            "Near a bound the classical test meets a goal too often, and gives no answer if no "
            "reading is wrong. An analysis judges a goal by the posterior, which needs more cases."
        )
    if result.findings.splits and scenario.effect_source == "pilot":
        found.append(
            "The effect is taken from the paper, with its uncertainty. Published effects tend to "
            f"be too large, and yours may differ: consider an {option('effect')}."
        )
    if result.start.sequential and not result.sequential:
        found.append(
            "The paper's reading was sequential. Readings in separate sessions differ more, so a "
            f"cross-over would need more cases. If yours will be sequential too, give "
            f"{option('sequential', True)}."
        )
    sizes, sampling = design.sizes, scenario.variability.sampling
    moved = abs(sizes.positives - sampling.positive_share * sizes.cases)
    if sampling.mix_is_locked and moved > max(_SAME_MIX * sizes.cases, 1):
        found.append(
            f"Of the source's cases {sampling.positive_share:.0%} are positive, and of the planned "
            f"ones {sizes.positives / sizes.cases:.0%}. The {endpoint.name} is taken to vary and "
            "to change as in the source, which holds if it does so alike in both classes."
        )
    if design.cautions:
        found.append(f"The design is thin: {'; '.join(design.cautions)}.")
    if design.sizes.unpaired in (("negatives",), ("positives",)):
        found.append(
            "Only one class is read in both modalities, so a reader who recognises a case learns "
            "its truth."
        )
    if check and abs(check.simulated - check.computed) > _AGREEMENT + 2 * check.error:
        found.append(
            "The simulated studies disagree with the computed assurance, whose approximations are "
            "poorest for few cases or an endpoint near its bound. Plan on the lower of the two."
        )
    if check and check.stand_in:
        found.append(
            "The simulated studies stand in for this endpoint or its clusters, with the same "
            "variance components. They check the power formula, but not the endpoint's own shape."
        )
    return found
