"""The result of `size` for quantitative scores."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from bayes_mrmc.quantitative.precision import Precision
from bayes_mrmc.report.document import Document, Figure, Section, Table, percent, significant
from bayes_mrmc.report.documents.study import provenance_section
from bayes_mrmc.report.plots.agreement import plot_precision
from bayes_mrmc.simulation.quantitative import Plan
from bayes_mrmc.tasks.agreement.wording import title
from bayes_mrmc.tasks.result import Result


class Size(NamedTuple):
    cases: int | None
    """None if out of reach."""
    value: float
    """At that size, or else at the largest one allowed."""


@dataclass(frozen=True, eq=False, repr=False)
class AgreementSizing(Result):
    source: str
    kind: str
    test: str
    reference: str
    plan: Plan
    """With the number of cases that is recommended, or the largest one allowed."""
    precision: float
    target: float
    level: float
    assurance: Size
    """Its value is the probability of reaching the precision."""
    plug_in: Size
    """Where the median study reaches the precision. Its value is that study's half-width."""
    curve: Precision
    seed: int
    device: str
    alerts: tuple[str, ...]
    warnings: tuple[str, ...]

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

    def document(self) -> Document:
        frame, curve = self.to_frame(), self.curve
        rows = [
            [f"{cases:,}", significant(width), f"{assurance:.2f}", "yes" if fitted else "no"]
            for cases, width, assurance, fitted in frame.itertuples(index=False)
        ]
        table = Table(["Cases", "Median half-width", "Assurance", "Fitted"], rows, label_columns=0)
        method = (
            f"From {self.source}. The half-width is that of the posterior's {percent(self.level)} "
            "interval for the less precise of the two overall limits. Assurance is the share of "
            f"{curve.half_widths.shape[1]:,} simulated and fitted studies in which it is no more "
            f"than wanted; its Monte Carlo error near the target is {self._error:.2f}. Sizes that "
            "were not fitted take the squared half-width as linear in 1 / cases."
        )
        blocks: list[Table | Figure | str] = [table, method]
        if len(frame) > 1:
            cases = np.geomspace(frame["cases"].min(), frame["cases"].max(), 50)
            draw = partial(plot_precision, cases, curve.half_width(cases), self.precision)
            blocks.insert(1, Figure(draw, "The half-width of a limit's interval."))
        sections = [
            Section("Precision by size", blocks),
            provenance_section(None, self.seed, self.device),
        ]
        heading = "Size of an agreement study"
        return Document(heading, self._conclusion(), sections, self.alerts, self.warnings)

    def _conclusion(self) -> list[str]:
        name, cases = title(self.kind, self.test, self.reference), self.assurance.cases
        aim = f"{name}, each limit to within ±{self.precision:g}."
        chance = f"the probability of that is {self.assurance.value:.2f}"
        if cases is None:
            floor = significant(np.quantile(self.curve.half_width(np.inf), self.target), 2)
            return [
                f"{aim} This is out of reach: with {self.plan.describe()}, {chance}.",
                f"However many the cases, these readers assure a half-width of about {floor} at "
                "best. More readers lower it.",
            ]
        said = [f"{aim} With {self.plan.describe()}, {chance}."]
        if cases == self.curve.cases[0]:
            said.append("That is the smallest size considered.")
        elif self.plug_in.cases not in (None, cases):
            said.append(f"{self.plug_in.cases:,} cases would give an even chance.")
        return said

    @property
    def _error(self) -> float:
        return (self.target * (1 - self.target) / self.curve.half_widths.shape[1]) ** 0.5

    def _content(self) -> Mapping[str, Any]:
        names = "source kind test reference precision target level assurance plug_in seed"
        return {name: getattr(self, name) for name in names.split()} | {
            "assurance_error": self._error,
            "design": asdict(self.plan),
            "curve": self.to_frame().to_dict("records"),
            "warnings": (*self.alerts, *self.warnings),
        }
