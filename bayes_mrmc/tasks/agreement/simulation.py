"""`simulate` for quantitative scores: how well the limits of agreement are estimated."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import jax
import numpy as np
import pandas as pd
from jaxtyping import Bool

from bayes_mrmc.errors import InputError, require_choice, require_probability
from bayes_mrmc.output import PathLike
from bayes_mrmc.quantitative.mapped import (
    QUANTITIES,
    Fits,
    fit_panels,
    simulate_panels,
    unconverged_warnings,
)
from bayes_mrmc.quantitative.pairs import LabelledComparison
from bayes_mrmc.quantitative.performance import (
    ComparisonPerformance,
    misses,
    performance,
    rate_error,
)
from bayes_mrmc.quantitative.trial import AgreementTrial
from bayes_mrmc.quantitative.truth import Truth, true_differences
from bayes_mrmc.runtime import device_name
from bayes_mrmc.simulation import Execution, Run, run_studies
from bayes_mrmc.simulation.quantitative import Hierarchical, Measurer, simulate_measurements
from bayes_mrmc.simulation.quantitative.configuration import QuantitativeConfiguration
from bayes_mrmc.simulation.quantitative.plan import MODALITIES
from bayes_mrmc.tasks.result import Result

DEFAULT_STUDIES = {"summary": 10_000, "quantitative": 100}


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
        frame = pd.DataFrame({"study": range(self.run.studies)}).join(
            pd.DataFrame(labels), how="cross"
        )
        frame["mean_difference"] = kept.limits.mean(axis=-1).ravel()
        frame["variance_of_one_difference"] = kept.variance_of_one_difference.ravel()
        frame[["lower_limit", "upper_limit"]] = kept.limits.reshape(-1, 2)
        if self.fits is not None:
            names = [f"posterior_{name}_{end}" for name in QUANTITIES for end in ("low", "high")]
            frame[names] = self.fits.intervals.reshape(-1, len(names))
            frame["converged"] = self.fits.converged.repeat(len(labels))
        return frame

    @property
    def comparisons(self) -> list[ComparisonPerformance]:
        places = range(len(self.trial.comparisons))
        return [performance(place, self.truth, self.run, self.fits) for place in places]

    @property
    def posterior_misses(self) -> Bool[np.ndarray, "study comparison quantity"] | None:
        """Whether each interval misses the true mean difference, 2.5% point and 97.5% point."""
        return self.fits and misses(self.fits, self.truth)

    @property
    def studies_per_second(self) -> float:
        return self.run.studies / (self.fits or self.run).seconds

    @property
    def warnings(self) -> list[str]:
        found = [*self.run.notes]
        if self.fits is not None:
            found += unconverged_warnings(self.fits.unconverged, self.run.studies)
        if self.trial.plan.cases_per_cluster > 1:
            found.append("The classical results take clustered cases as independent.")
        return found

    def to_frame(self) -> pd.DataFrame:
        return pd.json_normalize(self.to_dict()["comparisons"], sep="_")

    def _content(self) -> Mapping[str, Any]:
        tally, plan, studies, fits = self.run.tally, self.trial.plan, self.run.studies, self.fits
        missed, rejected = {"anova": tally.missed.mean.value}, {"anova": tally.rejected.mean.value}
        if fits is not None:
            missed["posterior"] = misses(fits, self.truth)[:, 0, 0].mean()
            rejected["posterior"] = np.mean(fits.intervals[:, 0, 0].prod(axis=-1) > 0)
        exact = self.model if isinstance(self.model, Hierarchical) else None
        return {
            "configuration": self.name,
            "design": plan,
            "level": self.trial.level,
            "studies": studies,
            "studies_per_second": self.studies_per_second,
            "difference": {
                "truth": self.truth.mean[0],
                "mean": tally.mean_difference.mean.value,
                "mean_error": tally.mean_difference.mean.error,
                "variance": tally.mean_difference.variance.value,
                "exact_variance": exact and exact.exact_variance_of_mean(plan),
                "mean_estimated_variance": tally.variance_of_mean_difference.mean.value,
            },
            "miss_rate": missed,
            "rejection_rate": rejected,
            "miss_rate_error": {name: rate_error(x, studies) for name, x in missed.items()},
            "rejection_rate_error": {name: rate_error(x, studies) for name, x in rejected.items()},
            "comparisons": self.comparisons,
            "unconverged": fits and fits.unconverged,
            "seed": self.seed,
            "device": self.device,
            "warnings": self.warnings,
        }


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
    run = run_studies(
        trial, (simulator, truth.mean[0]), studies, seed=seed, keep=per_study, execution=execution
    )
    fits = None
    if model == "quantitative":
        panels = simulate_panels([simulator] * studies, plan, seed)
        fits = fit_panels(panels, studies, trial.comparisons, level, seed, device, progress)
    return AgreementSimulation(
        loaded.name, simulator, trial, truth, run, fits, seed, device_name(device)
    )
