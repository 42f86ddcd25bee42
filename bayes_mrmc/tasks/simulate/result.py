"""How each method did in a simulation, as tables and JSON."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import jax
import numpy as np
import pandas as pd

from bayes_mrmc.decisions.trial import ALL_METHODS, Trial
from bayes_mrmc.errors import InputError
from bayes_mrmc.estimators.dense import Frame
from bayes_mrmc.estimators.obuchowski_rockette import compared_cells
from bayes_mrmc.runtime import computing
from bayes_mrmc.simulation import Design, MonteCarlo, RoeMetz, Run, moments, simulate_table
from bayes_mrmc.spelling import option
from bayes_mrmc.tasks.result import Result, pick
from bayes_mrmc.tasks.simulate.setup import Setup

_ABSENT = MonteCarlo(np.nan, np.nan)
_OF_ESTIMATES = ("mean", "bias", "variance", "mean_estimated_variance")
_RATES = {
    "miss_rate": "misses",
    "rejection_rate": "rejects",
    "success_rate": "succeeds",
    "equivalence_rate": "equivalent",
    "negative_variance_rate": "negative_variance",
    "no_interval_rate": "no_interval",
    "unconverged_rate": "unconverged",
}
"""Each is the share of all the studies in which this field of the `Verdict` is true."""


@dataclass(frozen=True)
class Quantity:
    """What was estimated: test minus reference, or without a reference one modality."""

    test: str
    reference: str | None
    truth: float
    truth_error: float
    """It is zero, unless the endpoint has no formula and its true value was itself simulated."""
    methods: Mapping[str, Mapping[str, Any]]
    """Each method that applies has its figures here by name, the U-statistic first."""

    @property
    def label(self) -> str:
        return self.test if self.reference is None else f"{self.test} - {self.reference}"


@dataclass(frozen=True, repr=False, eq=False)
class Simulation(Result):
    setup: Setup
    design: Design
    run: Run
    quantities: tuple[Quantity, ...]
    """These are the contrasts, and then any single modalities."""
    warnings: tuple[str, ...]

    described_by = "simulate:document"

    def study(self, number: int = 0) -> pd.DataFrame:
        """Return the readings of one of the simulated studies, as `analyze` takes them."""
        table = simulate_table(self.setup.simulator, self.design, self.setup.seed, number)
        labels = dict(zip(self.design.labels, self.setup.labels, strict=True))
        return table.assign(modality=table["modality"].map(labels))

    def per_study(self) -> pd.DataFrame:
        """Return a row for each study, quantity and method."""
        if (verdicts := self.run.per_study) is None:
            raise InputError(f"The studies were not kept: ask with {option('per_study', True)}.")
        labels, methods = [each.label for each in self.quantities], list(self.quantities[0].methods)
        names = ["estimate", "variance", "df", "low", "high", "probability_greater"]
        names += ["misses", "rejects", "succeeds"]
        names += ["equivalent"] if self.setup.analyses.claim.margin else []
        names += ["unconverged", "ess", "rhat"] if "latent" in methods else []
        absent, columns = np.full((self.run.studies, len(labels)), np.nan), {}
        for name in names:
            arrays = (getattr(verdicts[method], name) for method in methods)
            columns[name] = np.stack([absent if x is None else x for x in arrays], -1).ravel()
        axes = [range(self.run.studies), labels, methods]
        index = pd.MultiIndex.from_product(axes, names=["study", "quantity", "method"])
        return pd.DataFrame(columns, index).reset_index()

    def to_frame(self) -> pd.DataFrame:
        """Give a row for each quantity and method. An `_error` is a Monte Carlo standard error."""
        rows = []
        for quantity in self.quantities:
            for method, figures in quantity.methods.items():
                row = {"quantity": quantity.label, "method": method, "truth": quantity.truth}
                for name in (*_OF_ESTIMATES, *_RATES):
                    row[name], row[f"{name}_error"] = figures[name]
                rows.append(row | {"exact_variance": figures["exact_variance"]})
        return pd.DataFrame(rows)

    def _content(self) -> Mapping[str, Any]:
        first = self.quantities[0]
        leading = next(iter(first.methods.values()))

        def headline(part: str, **known: float) -> dict[str, Any]:
            """Take the value or the error of the first method's estimate, and of all the rates."""
            difference = known | {name: getattr(leading[name], part) for name in _OF_ESTIMATES}
            found: dict[str, Any] = {"difference": None if first.reference is None else difference}
            for name in _RATES:
                rates = {method: getattr(own[name], part) for method, own in first.methods.items()}
                found[name] = dict.fromkeys(ALL_METHODS) | rates
            return found

        sizes = pick(self.design, "modalities", "readers", "negatives", "positives", "readings")
        return {
            **pick(self.run, "studies", "studies_per_second", "path"),
            **headline("value", truth=first.truth, exact_variance=leading["exact_variance"]),
            "monte_carlo_error": headline("error"),
            "contrasts": [each for each in self.quantities if each.reference is not None],
            "modalities": {each.test: each for each in self.quantities if each.reference is None},
            "design": sizes,
            **self.setup.content(),
            "level": self.setup.analyses.claim.level,
            "devices": len(self.run.devices),
            "warnings": self.warnings,
        }


def judge(setup: Setup, trial: Trial, run: Run, index: int, truth: MonteCarlo) -> Quantity:
    """Set what each method made of one of the trial's targets against its true value."""
    (test, reference), methods = trial.targets[index], {}
    # An event has no rate where there is no margin, or no null value, to define it.
    undefined = [] if reference is not None and setup.analyses.claim.margin else ["equivalent"]
    if reference is None and setup.endpoint.chance is None:
        undefined += ["rejects", "succeeds"]
    for method in (each for each in ALL_METHODS if each in run.tally):
        means = {
            name: _ABSENT if tally is None or name in undefined else tally[index].mean
            for name, tally in run.tally[method]._asdict().items()
        }
        mean, error = means["estimate"]
        methods[method] = {
            "mean": means["estimate"],
            "bias": MonteCarlo(mean - truth.value, np.hypot(error, truth.error)),
            "variance": run.tally[method].estimate[index].variance,
            "exact_variance": _exact_variance(setup, trial.design, method, test, reference),
            "mean_estimated_variance": means["variance"],
            **{name: means[event] for name, event in _RATES.items()},
            "mean_ess": means["ess"],
        }
    labels = setup.labels[test], None if reference is None else setup.labels[reference]
    return Quantity(*labels, *truth, methods)


def _exact_variance(
    setup: Setup, design: Design, method: str, test: int, reference: int | None
) -> float | None:
    """Only a classical estimate of the AUC of plain Roe-Metz scores has one."""
    model, is_classical = setup.simulator, method in ("ustat", "obuchowski_rockette")
    if not (is_classical and setup.endpoint.is_auc and isinstance(model, RoeMetz)):
        return None
    if method == "obuchowski_rockette" and reference is not None:
        frame = Frame(design, setup.endpoint.strata)
        used = frame.table(compared_cells(frame.cells, (test, reference))) > 0
        used[np.setdiff1d(range(design.modalities), [test, reference])] = True
        design = Design(design.reads & used[..., None], design.truth)
    with computing("cpu"):
        components = np.asarray(jax.jit(moments.exact_components)(model))
    covariance = (components * moments.design_weights(design, method == "ustat")).sum(axis=-1)
    if reference is None:
        return float(covariance[test, test])
    return float(moments.of_difference(covariance, test, reference))
