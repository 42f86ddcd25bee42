"""`simulate` for quantitative scores: how well the limits of agreement are estimated."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import jax
import numpy as np
import pandas as pd

from bayes_mrmc.errors import InputError, require_choice, require_probability
from bayes_mrmc.output import PathLike
from bayes_mrmc.quantitative import mapped
from bayes_mrmc.quantitative.mapped import QUANTITIES, Fits
from bayes_mrmc.quantitative.pairs import LabelledComparison
from bayes_mrmc.quantitative.trial import AgreementTrial, Truth, true_differences
from bayes_mrmc.runtime import device_name
from bayes_mrmc.simulation import Execution, Run, run_studies
from bayes_mrmc.simulation.quantitative import Hierarchical, Measurer, simulate_measurements
from bayes_mrmc.simulation.quantitative.configuration import QuantitativeConfiguration
from bayes_mrmc.simulation.quantitative.plan import MODALITIES
from bayes_mrmc.simulation.tally import Tally
from bayes_mrmc.tasks.result import Result, pick

DEFAULT_STUDIES = {"summary": 10_000, "quantitative": 100}


class SamplingDistribution(NamedTuple):
    """The true value of a classical estimate, and its mean and SD over the studies."""

    truth: float
    mean: float
    mean_error: float
    sd: float


class IntervalCoverage(NamedTuple):
    truth: float
    miss_rate: float
    miss_rate_error: float
    mean_width: float


@dataclass(frozen=True)
class ComparisonPerformance(LabelledComparison):
    variance_of_one_difference: SamplingDistribution
    lower_limit: SamplingDistribution
    upper_limit: SamplingDistribution
    posterior: dict[str, IntervalCoverage] | None
    """It has each of `QUANTITIES`, if the model was fitted."""


@dataclass(frozen=True, eq=False, repr=False)
class AgreementSimulation(Result):
    name: str
    model: Measurer
    trial: AgreementTrial
    truth: Truth
    run: Run
    fits: Fits | None
    seed: int
    device: str

    described_by = "agreement.planning:simulation_document"

    def study(self, number: int = 0) -> pd.DataFrame:
        """The readings of one simulated study, for `agreement`."""
        return simulate_measurements(self.model, self.trial.plan, self.seed, number)

    def per_study(self) -> pd.DataFrame:
        """Each study's classical estimates and any posterior intervals, a row per comparison."""
        if (kept := self.run.per_study) is None:
            raise InputError("The studies' results were not kept; simulate with per_study=True.")
        labels = [LabelledComparison(*x.labelled(MODALITIES)) for x in self.trial.comparisons]
        frame = pd.DataFrame({"study": range(self.run.studies)})
        frame = frame.join(pd.DataFrame(labels), how="cross")
        frame["mean_difference"] = kept.limits.mean(axis=-1).ravel()
        frame["variance_of_one_difference"] = kept.variance_of_one_difference.ravel()
        frame[["lower_limit", "upper_limit"]] = kept.limits.reshape(-1, 2)
        if self.fits is not None:
            names = [f"posterior_{name}_{end}" for name in QUANTITIES for end in ("low", "high")]
            frame[names] = self.fits.intervals.reshape(-1, len(names))
            frame["converged"] = True
        return frame

    @property
    def comparisons(self) -> list[ComparisonPerformance]:
        tally, truth, found = self.run.tally, self.truth, []
        for place, comparison in enumerate(self.trial.comparisons):
            posterior = None
            if self.fits is not None:
                rates = self.fits.misses(truth)[:, place].mean(axis=0)
                widths = np.ptp(self.fits.intervals[:, place], axis=-1).mean(axis=0)
                figures = truth.quantities[place], rates, self._error(rates), widths
                posterior = dict(zip(QUANTITIES, map(IntervalCoverage, *figures), strict=True))
            variance = _sampled(tally.variance_of_one_difference[place], truth.variance[place])
            low, high = (_sampled(tally.limits[place, x], truth.limits[place, x]) for x in (0, 1))
            labels = comparison.labelled(MODALITIES)
            found.append(ComparisonPerformance(*labels, variance, low, high, posterior))
        return found

    @property
    def studies_per_second(self) -> float:
        return self.run.studies / (self.fits or self.run).seconds

    @property
    def warnings(self) -> list[str]:
        found = [*self.run.notes]
        if self.trial.plan.cases_per_cluster > 1:
            found.append("The classical results take clustered cases as independent.")
        return found

    def to_frame(self) -> pd.DataFrame:
        return pd.json_normalize(self.to_dict()["comparisons"], sep="_")

    def _content(self) -> Mapping[str, Any]:
        tally, plan, fits = self.run.tally, self.trial.plan, self.fits
        missed, rejected = {"anova": tally.missed.mean.value}, {"anova": tally.rejected.mean.value}
        if fits is not None:
            missed["posterior"] = fits.misses(self.truth)[:, 0, 0].mean()
            rejected["posterior"] = np.mean(fits.intervals[:, 0, 0].prod(axis=-1) > 0)
        exact = self.model if isinstance(self.model, Hierarchical) else None
        return {
            "configuration": self.name,
            "design": plan,
            "level": self.trial.level,
            "studies": self.run.studies,
            "studies_per_second": self.studies_per_second,
            "difference": {
                "truth": self.truth.quantities[0, 0],
                "mean": tally.mean_difference.mean.value,
                "mean_error": tally.mean_difference.mean.error,
                "variance": tally.mean_difference.variance.value,
                "exact_variance": exact and exact.exact_variance_of_mean(plan),
                "mean_estimated_variance": tally.variance_of_mean_difference.mean.value,
            },
            "miss_rate": missed,
            "rejection_rate": rejected,
            "miss_rate_error": {name: self._error(x) for name, x in missed.items()},
            "rejection_rate_error": {name: self._error(x) for name, x in rejected.items()},
            "comparisons": self.comparisons,
            "unconverged": fits and 0,  # Scripts read this, though the limits need no sampler.
            **pick(self, "seed", "device", "warnings"),
        }

    def _error(self, rate: Any) -> Any:
        """The Monte Carlo standard error of a share of the studies."""
        return (rate * (1 - rate) / self.run.studies) ** 0.5


def simulate_agreement(
    loaded: QuantitativeConfiguration,
    *,
    studies: int | None,
    model: str,
    level: float,
    per_study: bool,
    checkpoint: PathLike | None,
    seed: int | None,
    device: str | None,
    progress: bool,
    **sizes: int | None,
) -> AgreementSimulation:
    """Simulate studies of quantitative scores, and judge their limits of agreement by the truth."""
    require_choice("For quantitative scores, model", model, DEFAULT_STUDIES)
    require_probability("level", level)
    if checkpoint is not None and model == "quantitative":
        raise InputError("Fits of the quantitative model cannot resume from a checkpoint.")
    plan, simulator = loaded.plan(**sizes), loaded.model
    trial, seed = AgreementTrial(plan, level), (loaded.seed or 0) if seed is None else seed
    if studies is None:
        studies = DEFAULT_STUDIES[model] if loaded.studies is None else loaded.studies
    truth = true_differences(simulator, device)
    asked = {"configuration": jax.tree.leaves(simulator), "design": plan, "level": level}
    execution = Execution(device, checkpoint, progress, request=asked)
    parameters, fits = (simulator, truth.quantities[0, 0]), None
    run = run_studies(trial, parameters, studies, seed=seed, keep=per_study, execution=execution)
    if model == "quantitative":
        panels = mapped.simulate_panels([simulator] * studies, plan, seed)
        fits = mapped.fit_panels(panels, studies, trial.comparisons, level, seed, execution)
    used = device_name(device)
    return AgreementSimulation(loaded.name, simulator, trial, truth, run, fits, seed, used)


def _sampled(tally: Tally, truth: float) -> SamplingDistribution:
    return SamplingDistribution(truth, *tally.mean, tally.variance.value**0.5)
