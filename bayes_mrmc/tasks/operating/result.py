"""Operating characteristics as tables, JSON and a plot."""

from collections.abc import Iterator, Mapping
from dataclasses import asdict, dataclass
from typing import TYPE_CHECKING, Any

import pandas as pd
from scipy import stats

from bayes_mrmc.decisions.claims import Claim
from bayes_mrmc.decisions.operating.rule import Interim
from bayes_mrmc.report.document import Document, percent
from bayes_mrmc.report.plots.operating import Curve, plot_success
from bayes_mrmc.tasks.operating.describe import describe
from bayes_mrmc.tasks.operating.findings import Plan
from bayes_mrmc.tasks.result import Result
from bayes_mrmc.tasks.simulate.setup import Setup
from bayes_mrmc.tasks.simulate.wording import gate_warning, rate

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_FALSE_ALARM = 0.001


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
    plans: tuple[Plan, ...]
    studies: int
    """For each design and effect."""
    seed: int
    device: str
    notes: tuple[str, ...]

    @property
    def warnings(self) -> tuple[str, ...]:
        return (*self.notes, *self._about_errors(), *self._about_fits())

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
        curves = [
            Curve(plan.size.label, [(each.effect, *each.success) for each in plan.outcomes])
            for plan in self.plans
        ]
        quantity = f"{self.setup.endpoint.name}, {self.test} - {self.reference}"
        return plot_success(curves, self.claim.boundaries, quantity, axes)

    def document(self) -> Document:
        return describe(self)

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

    def _about_errors(self) -> Iterator[str]:
        for plan in self.plans:
            wanted = self.wanted_type_one_error
            nominal = 1 - plan.cutoff.value if wanted is None else wanted
            # A cut-off that was found has an error as large as that of the check.
            spread = (nominal * (1 - nominal) / self.studies * (1 if wanted is None else 2)) ** 0.5
            if plan.type_one_error.value > nominal + stats.norm.isf(_FALSE_ALARM) * spread:
                remedy = (
                    "--type-one-error finds a cut-off" if wanted is None else "Use more studies"
                )
                yield (
                    f"At {plan.size.label} the type I error, {rate(plan.type_one_error)}, exceeds "
                    f"{percent(nominal)}. {remedy} to hold it."
                )
            if plan.cutoff.value >= 1:
                yield (
                    f"At {plan.size.label} no cut-off below 1 holds the type I error, so no study "
                    "can succeed. Weaken the prior, or with the latent model take more --draws."
                )

    def _about_fits(self) -> Iterator[str]:
        rates = [o.unconverged.value for plan in self.plans for o in plan.outcomes if o.unconverged]
        if any(rates):
            label, studies = f"{self.test} - {self.reference}", self.studies * len(rates)
            yield gate_warning(self.setup, sum(rates) / len(rates), studies, label)
