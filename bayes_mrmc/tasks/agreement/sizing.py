"""`size` for quantitative scores: the cases that give the limits a wanted precision."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from bayes_mrmc.errors import (
    InputError,
    require_choice,
    require_count,
    require_positive,
    require_probability,
)
from bayes_mrmc.quantitative.mapped import unconverged_warnings
from bayes_mrmc.quantitative.pairs import KINDS, LabelledComparison, make_panel
from bayes_mrmc.quantitative.performance import rate_error
from bayes_mrmc.quantitative.precision import Precision, first_rung, simulate_precision
from bayes_mrmc.quantitative.sizing import PlanRequest
from bayes_mrmc.runtime import device_name
from bayes_mrmc.simulation.quantitative import Plan
from bayes_mrmc.simulation.quantitative.configuration import QuantitativeConfiguration
from bayes_mrmc.study import Study
from bayes_mrmc.tasks.agreement.result import Agreement
from bayes_mrmc.tasks.result import Result

DRAWS, MOST_CASES = 40, 10_000


class CasesNeeded(NamedTuple):
    cases: int | None
    """It is None if the precision is out of reach."""
    value: float
    """It holds at that size, or else at the largest one allowed."""


@dataclass(frozen=True, eq=False, repr=False)
class AgreementSizing(Result, LabelledComparison):
    source: str
    plan: Plan
    """It has the number of cases that is recommended, or the largest one allowed."""
    precision: float
    target: float
    level: float
    assurance: CasesNeeded
    """Its value is the probability of reaching the precision."""
    plug_in: CasesNeeded
    """The median study reaches the precision here. The value is that study's half-width."""
    curve: Precision
    seed: int
    device: str
    alerts: tuple[str, ...]
    warnings: tuple[str, ...]

    described_by = "agreement.planning:sizing_document"

    @property
    def assurance_error(self) -> float:
        """The Monte Carlo error of an assurance near the target."""
        return rate_error(self.target, self.curve.half_widths.shape[1])

    def to_frame(self) -> pd.DataFrame:
        """The median half-width and the assurance, at the fitted sizes and the recommended one."""
        cases = np.union1d(self.curve.cases, self.plan.cases)
        return pd.DataFrame(
            {
                "cases": cases,
                "half_width": np.median(self.curve.half_width(cases), axis=1),
                "assurance": self.curve.assurance(cases, self.precision),
                "fitted": np.isin(cases, self.curve.cases),
            }
        )

    def _content(self) -> Mapping[str, Any]:
        names = "source kind test reference precision target level assurance plug_in seed"
        return {name: getattr(self, name) for name in names.split()} | {
            "assurance_error": self.assurance_error,
            "design": self.plan,
            "curve": self.to_frame().to_dict("records"),
            "warnings": (*self.alerts, *self.warnings),
        }


def size_agreement(
    pilot: Study | Agreement | QuantitativeConfiguration,
    *,
    precision: float | None,
    kind: str | None,
    test: str | None,
    reference: str | None,
    target: float,
    level: float,
    max_cases: int | None,
    draws: int | None,
    seed: int,
    device: str | None,
    progress: bool,
    **sizes: int | None,
) -> AgreementSizing:
    """The cases with which `agreement` will give each limit to within ±`precision`."""
    if precision is None:
        raise InputError(
            "Scores without a truth are sized for the precision of their limits of agreement: give "
            "the wanted half-width, in the scores' units (--precision). If the cases do have a "
            "truth, name it with --truth-column or --truth-file."
        )
    require_positive("precision", precision)
    require_probability("target", target)
    require_probability("level", level)
    if kind is not None:
        require_choice("kind", kind, KINDS)
    draws, most = DRAWS if draws is None else draws, MOST_CASES if max_cases is None else max_cases
    require_count("draws", draws, 10, 1000)
    named = {str(label) for label in (test, reference) if label is not None}
    request = PlanRequest(kind, named, {k: x for k, x in sizes.items() if x is not None}, draws)
    if isinstance(pilot, QuantitativeConfiguration):
        study = request.from_configuration(pilot)
    elif isinstance(pilot, Agreement):
        study = request.from_pilot(pilot.panel, pilot.fit, seed, device, progress)
    else:
        study = request.from_pilot(make_panel(pilot), None, seed, device, progress)
    require_count("max_cases", most, first_rung(study.plan), 10 * MOST_CASES)

    curve = simulate_precision(study, precision, target, level, seed, device, progress)
    assured, typical = (curve.cases_for(precision, share, most) for share in (target, 0.5))
    largest = most // curve.step * curve.step
    warnings = [*study.warnings, *unconverged_warnings(curve.unconverged, curve.half_widths.size)]
    if assured is not None and assured > curve.cases[-1]:
        warnings.append(
            f"Sizes above {curve.cases[-1]:,} cases are extrapolated, and there more cases gain "
            "little. Try more readers, or check the size with `simulate --model quantitative`."
        )
    return AgreementSizing(
        *study.comparison.labelled(study.labels),
        study.source,
        replace(study.plan, cases=assured or largest),
        precision,
        target,
        level,
        CasesNeeded(assured, float(curve.assurance(assured or largest, precision))),
        CasesNeeded(typical, float(np.median(curve.half_width(typical or largest)))),
        curve,
        seed,
        device_name(device),
        study.alerts,
        tuple(warnings),
    )
