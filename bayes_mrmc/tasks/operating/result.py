"""Operating characteristics as tables, JSON and a plot."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass
from typing import TYPE_CHECKING, Any

import pandas as pd

from bayes_mrmc.decisions.claims import Claim
from bayes_mrmc.decisions.operating.rule import Interim
from bayes_mrmc.tasks.operating.findings import EvaluatedDesign
from bayes_mrmc.tasks.result import Result, in_report
from bayes_mrmc.tasks.simulate.setup import Setup

if TYPE_CHECKING:
    from matplotlib.axes import Axes


@dataclass(frozen=True, repr=False, eq=False)
class OperatingCharacteristics(Result):
    setup: Setup
    test: str
    reference: str
    reference_value: float
    """The endpoint's true value in the reference modality."""
    claim: Claim
    wanted_type_one_error: float | None
    interim: Interim | None
    plans: tuple[EvaluatedDesign, ...]
    studies: int
    """For each design and effect."""
    seed: int
    device: str
    notes: tuple[str, ...]

    described_by = "operating:document"

    @property
    def warnings(self) -> tuple[str, ...]:
        return tuple(self.document().warnings)

    def to_frame(self) -> pd.DataFrame:
        """A row for each design and effect; each `_error` is a Monte Carlo standard error."""
        rows = []
        for plan in self.plans:
            for outcome in plan.outcomes:
                row = asdict(plan.size) | {"cutoff": plan.cutoff.value, "effect": outcome.effect}
                figures = {"success": outcome.success, "unconverged": outcome.unconverged}
                figures |= vars(outcome.stopping) if outcome.stopping else {}
                for name, figure in figures.items():
                    if figure is not None:
                        row[name], row[f"{name}_error"] = figure
                rows.append(row)
        return pd.DataFrame(rows)

    def plot(self, axes: "Axes") -> "Axes":
        """The probability of success over true effects, a curve for each design."""
        return in_report("documents.operating:plot")(self, axes)

    def _content(self) -> Mapping[str, Any]:
        names = "test", "reference", "reference_value", "wanted_type_one_error", "interim"
        return {
            "claim": self.claim.name,
            "margin": self.claim.margin,
            **{name: getattr(self, name) for name in names},
            "designs": self.plans,
            **self.setup.content(),
            **{name: getattr(self, name) for name in ("studies", "seed", "device", "warnings")},
        }
