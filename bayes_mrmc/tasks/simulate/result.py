"""What a simulation found, as tables and JSON."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from bayes_mrmc.decisions.trial import ALL_METHODS, Verdict
from bayes_mrmc.errors import InputError
from bayes_mrmc.simulation import Design, Simulator, simulate_table
from bayes_mrmc.tasks.result import Result
from bayes_mrmc.tasks.simulate.findings import Quantity
from bayes_mrmc.tasks.simulate.setup import Setup

_OF_ESTIMATES = ("mean", "bias", "variance", "mean_estimated_variance")
_RATES = (
    "miss_rate",
    "rejection_rate",
    "success_rate",
    "equivalence_rate",
    "negative_variance_rate",
    "no_interval_rate",
    "unconverged_rate",
)
_OF_STUDIES = ("estimate", "variance", "df", "low", "high", "probability_greater")
_EVENTS = ("misses", "rejects", "succeeds")


@dataclass(frozen=True, repr=False, eq=False)
class Simulation(Result):
    setup: Setup
    design: Design
    level: float
    margin: float | None
    seed: int
    device: str
    devices: int
    studies: int
    studies_per_second: float
    """Compilation left out."""
    quantities: tuple[Quantity, ...]
    """The contrasts, then any single modalities."""
    verdicts: Mapping[str, Verdict] | None
    """If they were kept: for each method, arrays shaped (study, quantity)."""
    warnings: tuple[str, ...]

    described_by = "simulate:document"

    @property
    def model(self) -> Simulator:
        return self.setup.simulator

    def study(self, number: int = 0) -> pd.DataFrame:
        """The readings of one of the simulated studies, as `analyze` takes them."""
        table = simulate_table(self.model, self.design, self.seed, number)
        labels = dict(zip(self.design.labels, self.setup.labels, strict=True))
        return table.assign(modality=table["modality"].map(labels))

    def per_study(self) -> pd.DataFrame:
        """A row for each study, quantity and method."""
        if self.verdicts is None:
            raise InputError("The studies' own results were not kept: pass per_study=True.")
        labels, methods = [each.label for each in self.quantities], list(self.quantities[0].methods)
        names = ["study", "quantity", "method"]
        index = pd.MultiIndex.from_product([range(self.studies), labels, methods], names=names)
        absent = np.full((self.studies, len(labels)), np.nan)
        columns = {}
        further = ["equivalent"] * (self.margin is not None)
        further += ["unconverged", "ess", "rhat"] * ("latent" in methods)
        for name in (*_OF_STUDIES, *_EVENTS, *further):
            arrays = (getattr(self.verdicts[method], name) for method in methods)
            columns[name] = np.stack(
                [absent if each is None else each for each in arrays], -1
            ).ravel()
        return pd.DataFrame(columns, index).reset_index()

    def to_frame(self) -> pd.DataFrame:
        """A row for each quantity and method; each `_error` is a Monte Carlo standard error."""
        rows = []
        for quantity in self.quantities:
            for method, performance in quantity.methods.items():
                row = {"quantity": quantity.label, "method": method, "truth": quantity.truth}
                for name in (*_OF_ESTIMATES, *_RATES):
                    row[name], row[f"{name}_error"] = getattr(performance, name)
                rows.append(row | {"exact_variance": performance.exact_variance})
        return pd.DataFrame(rows)

    def _content(self) -> Mapping[str, Any]:
        first = self.quantities[0]
        figures, errors = (_headline(first, part) for part in ("value", "error"))
        if first.reference is None:
            figures["difference"] = errors["difference"] = None
        else:
            exact = next(iter(first.methods.values())).exact_variance
            figures["difference"] = {
                "truth": first.truth,
                **figures["difference"],
                "exact_variance": exact,
            }
        design = self.design
        sizes = ("modalities", "readers", "negatives", "positives", "readings")
        return {
            "studies": self.studies,
            "studies_per_second": self.studies_per_second,
            **figures,
            "monte_carlo_error": errors,
            "contrasts": [each for each in self.quantities if each.reference is not None],
            "modalities": {each.test: each for each in self.quantities if each.reference is None},
            "design": {name: getattr(design, name) for name in sizes},
            **self.setup.content(),
            **{
                name: getattr(self, name)
                for name in ("level", "margin", "seed", "device", "devices", "warnings")
            },
        }


def _headline(quantity: Quantity, part: str) -> dict[str, Any]:
    """The values, or their errors: of the first method's estimate, and of every method's rates."""
    first = next(iter(quantity.methods.values()))
    figures = {"difference": {name: getattr(getattr(first, name), part) for name in _OF_ESTIMATES}}
    for name in _RATES:
        figures[name] = dict.fromkeys(ALL_METHODS) | {
            method: getattr(getattr(performance, name), part)
            for method, performance in quantity.methods.items()
        }
    return figures
