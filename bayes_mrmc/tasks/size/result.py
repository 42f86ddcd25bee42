"""The result of `size`."""

import os
from collections.abc import Mapping
from dataclasses import asdict, dataclass, fields
from functools import cached_property
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
import pandas as pd

from bayes_mrmc.decisions.sizing.confirm import Confirmation
from bayes_mrmc.decisions.sizing.plan import ReadingPlan, reading_plan
from bayes_mrmc.decisions.sizing.power import SizingProblem
from bayes_mrmc.decisions.sizing.sizes import Sizes
from bayes_mrmc.errors import InputError, require_choice
from bayes_mrmc.estimators.ustat import COMPONENTS
from bayes_mrmc.output import PathLike, check_destination
from bayes_mrmc.study.text import write_csv
from bayes_mrmc.tasks.result import Result, in_report
from bayes_mrmc.tasks.size.cautions import cautions
from bayes_mrmc.tasks.size.findings import SPREAD, Answer, SizingFindings
from bayes_mrmc.tasks.size.request import Request
from bayes_mrmc.tasks.size.start import Start

if TYPE_CHECKING:
    from matplotlib.axes import Axes


@dataclass(frozen=True, eq=False, repr=False)
class Sizing(Result):
    """`findings` holds every reported figure.

    `scenario.assurance(Sizes(...))` gives that of any other design, or of whole arrays of them, and
    `scenario.power(sizes)` the draws of one design's power.
    """

    start: Start
    scenario: SizingProblem
    request: Request
    findings: SizingFindings
    confirmation: Confirmation | None

    described_by = "size.sections:document"

    @property
    def assurance(self) -> Answer:
        return self.findings.assurance

    @property
    def plug_in(self) -> Answer:
        return self.findings.plug_in

    @property
    def sizes(self) -> Sizes | None:
        """The chosen design; None where the target is out of reach."""
        return None if self.assurance.cases is None else self.findings.design.sizes

    @property
    def warnings(self) -> list[str]:
        return cautions(self.scenario, self.findings.design, self.confirmation, self.claim_text)

    @property
    def claim_text(self) -> str:
        (test, reference), claim = self.start.labels, self.scenario.claim
        if claim.equivalence:
            return f"{test!r} and {reference!r} differ by less than {claim.margin:g}"
        if claim.margin is not None:
            return f"{test!r} is not worse than {reference!r} by {claim.margin:g} or more"
        better, worse = (test, reference) if self.scenario.sides[0] > 0 else (reference, test)
        return f"{better!r} is better than {worse!r}"

    def reading_plan(self) -> ReadingPlan:
        """Who reads which case in which modality and order, and apart from that the key.

        The seed sets the plan. The key is drawn in secret, once for this result.
        """
        return self._plan

    @cached_property
    def _plan(self) -> ReadingPlan:
        if self.sizes is None:
            raise InputError(
                "The target is out of reach, so there is no design to write a plan for. Give the "
                "readers and cases of the design that you want."
            )
        scenario = self.scenario
        return reading_plan(
            self.sizes, scenario.variability.sampling, self.start.labels, scenario.seed
        )

    def write_plan(self, path: PathLike, key: PathLike) -> None:
        """Two CSV files: the plan, which readers may see, and its key, which they must not."""
        check_plan_files(path, key)
        plan = self.reading_plan()
        write_csv(plan.readings, path)
        write_csv(plan.key, key)

    def plot(
        self,
        kind: Literal["assurance", "power", "frontier"] = "assurance",
        axes: "Axes | None" = None,
    ) -> "Axes":
        """Assurance over readers and cases, the spread of power, or cost against assurance."""
        figures = in_report("documents.size.sections:figures")(self)
        require_choice("For this result, the kind of plot", kind, figures)
        drawn = in_report("plots.labels:or_new")(axes)
        figures[kind].draw(drawn)
        return drawn

    def to_frame(self) -> pd.DataFrame:
        """The main design, then those that it is compared with."""
        rows = [asdict(each) for each in (self.findings.design, *self.findings.comparison)]
        return pd.json_normalize([row.pop("sizes") | row for row in rows], sep="_")

    def component_summary(self) -> dict[str, dict[str, Any]]:
        """Those of the difference."""
        variability = self.scenario.variability
        tails = [0.5, (1 - SPREAD) / 2, (1 + SPREAD) / 2]
        median, low, high = np.quantile(variability.draws[:, 0], tails, axis=0)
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
        return {
            "alerts": self.start.alerts,
            **{each.name: getattr(self.findings, each.name) for each in fields(SizingFindings)},
            "confirmation": self.confirmation,
            "endpoint": scenario.variability.endpoint.name,
            "test": test,
            "reference": reference,
            "claim": asdict(scenario.claim)
            | {
                "rule": scenario.rule,
                "fixed": scenario.procedure.fixed,
                "text": self.claim_text,
            },
            "effect": {
                "source": scenario.effect_source,
                "plug_in": scenario.effect,
                "mean": scenario.effect_draws.mean(),
                "sd": scenario.effect_draws.std() * (scenario.effect_source != "fixed"),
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
