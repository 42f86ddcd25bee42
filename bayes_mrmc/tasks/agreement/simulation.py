"""`simulate` for quantitative scores: how well the limits of agreement are estimated."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass
from time import perf_counter
from typing import Any, NamedTuple

import jax
import numpy as np
import pandas as pd
from jaxtyping import Bool, Float

from bayes_mrmc.errors import InputError, require_choice, require_probability
from bayes_mrmc.output import PathLike
from bayes_mrmc.quantitative.pairs import Comparison
from bayes_mrmc.quantitative.simulated import (
    QUANTITIES,
    fit_lightly,
    posterior_intervals,
    unconverged_warnings,
)
from bayes_mrmc.quantitative.trial import AgreementTrial
from bayes_mrmc.quantitative.truth import PAIRS, Truth, true_differences
from bayes_mrmc.report.document import Document, Section, Table, percent, significant
from bayes_mrmc.report.documents.study import provenance_section
from bayes_mrmc.runtime import device_name, progress_bar
from bayes_mrmc.simulation import Execution, Run, run_studies
from bayes_mrmc.simulation.quantitative import Hierarchical, Measurer, simulate_measurements
from bayes_mrmc.simulation.quantitative.configuration import QuantitativeConfiguration
from bayes_mrmc.simulation.quantitative.plan import MODALITIES
from bayes_mrmc.tasks.agreement.wording import title
from bayes_mrmc.tasks.result import Result

DEFAULT_STUDIES = {"summary": 10_000, "quantitative": 100}


class Fits(NamedTuple):
    """The posterior of every study. Those that did not converge count like the others."""

    intervals: Float[np.ndarray, "study comparison quantity 2"]
    converged: Bool[np.ndarray, " study"]
    seconds: float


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

    def study(self, number: int = 0) -> pd.DataFrame:
        """The readings of one simulated study, for `agreement`."""
        return simulate_measurements(self.model, self.trial.plan, self.seed, number)

    def per_study(self) -> pd.DataFrame:
        """Each study's classical estimates and any posterior intervals, a row per comparison."""
        if self.run.per_study is None:
            raise InputError("The studies' results were not kept; simulate with per_study=True.")
        kept = self.run.per_study
        frames = [
            pd.DataFrame(
                {"study": np.arange(self.run.studies)}
                | _labels(comparison)
                | {
                    "mean_difference": kept.limits[:, place].mean(axis=1),
                    "variance_of_one_difference": kept.variance_of_one_difference[:, place],
                    "lower_limit": kept.limits[:, place, 0],
                    "upper_limit": kept.limits[:, place, 1],
                }
            )
            for place, comparison in enumerate(self.trial.comparisons)
        ]
        if self.fits is not None:
            names = [f"posterior_{name}_{end}" for name in QUANTITIES for end in ("low", "high")]
            for place, frame in enumerate(frames):
                frame[names] = self.fits.intervals[:, place].reshape(-1, len(names))
                frame["converged"] = self.fits.converged
        return pd.concat(frames).sort_values("study", kind="stable", ignore_index=True)

    @property
    def posterior_misses(self) -> Bool[np.ndarray, "study comparison quantity"] | None:
        """Whether each interval misses the true mean difference, 2.5% point and 97.5% point."""
        if self.fits is None:
            return None
        truth = np.column_stack([self.truth.mean, self.truth.central_range])
        truth = truth[: len(self.trial.comparisons)]
        return (truth < self.fits.intervals[..., 0]) | (truth > self.fits.intervals[..., 1])

    def to_frame(self) -> pd.DataFrame:
        return pd.json_normalize(self.to_dict()["comparisons"], sep="_")

    def document(self) -> Document:
        content, level = self._content(), percent(self.trial.level)
        missed = self.run.tally.missed.mean
        said = [
            f"Simulated {self.run.studies:,} studies from {self.name}: "
            f"{self.trial.plan.describe()}. The classical {level} interval of the mean difference "
            f"missed the truth in {_rate(*missed)} of them."
        ]
        rows, rates = [], []
        for each in content["comparisons"]:
            name = title(each["kind"], each["test"], each["reference"])
            variance, upper = each["variance_of_one_difference"], each["upper_limit"]
            figures = (
                variance["truth"],
                variance["mean"],
                upper["truth"],
                upper["mean"],
                upper["sd"],
            )
            rows.append([name, *(significant(figure, 4) for figure in figures)])
            if each["posterior"]:
                limits = [each["posterior"][limit] for limit in QUANTITIES[1:]]
                misses = (_rate(x["miss_rate"], x["miss_rate_error"]) for x in limits)
                rates.append([name, *misses, significant(max(x["mean_width"] for x in limits) / 2)])
        columns = ["Comparison", "Variance", "Estimate", "Limit", "Estimate", "SD"]
        source = "exact" if self.truth.exact else f"from {PAIRS:,} simulated pairs"
        caption = (
            "The true variance of one difference and the true upper limit (the mean plus 1.96 SD), "
            f"each with its mean estimate, and the SD of the latter. True values are {source}."
        )
        sections = [Section("Classical limits", [Table(columns, rows, caption)])]
        if rates:
            caption = (
                f"How often a {level} interval misses the 2.5% or 97.5% point of differences, and "
                "the mean half-width of the wider of the two."
            )
            table = Table(
                ["Comparison", "Lower limit", "Upper limit", "Half-width"], rates, caption
            )
            sections.append(Section("Posterior limits", [table]))
        speed = (
            f"{content['studies_per_second']:,.3g}"
            if rates
            else f"{self.run.studies_per_second:,.0f}"
        )
        said.append(f"{speed} studies a second on {self.device}.")
        sections.append(provenance_section(None, self.seed, self.device))
        return Document("Simulated agreement studies", said, sections, warnings=content["warnings"])

    def _content(self) -> Mapping[str, Any]:
        tally, plan, fits, misses = (
            self.run.tally,
            self.trial.plan,
            self.fits,
            self.posterior_misses,
        )
        exact = (
            self.model.exact_variance_of_mean(plan)
            if isinstance(self.model, Hierarchical)
            else None
        )
        miss_rate, rejection_rate = (
            {"anova": tally.missed.mean.value},
            {"anova": tally.rejected.mean.value},
        )
        warnings = [*self.run.notes]
        speed = self.run.studies_per_second
        if fits is not None and misses is not None:
            miss_rate["posterior"] = misses[:, 0, 0].mean()
            rejection_rate["posterior"] = np.mean(fits.intervals[:, 0, 0].prod(axis=-1) > 0)
            speed = max(len(misses) - 1, 1) / fits.seconds
            warnings = unconverged_warnings(int((~fits.converged).sum()), len(misses))
        if plan.cases_per_cluster > 1:
            warnings.append("The classical results take clustered cases as independent.")
        return {
            "configuration": self.name,
            "design": asdict(plan),
            "level": self.trial.level,
            "studies": self.run.studies,
            "studies_per_second": speed,
            "difference": {
                "truth": self.truth.mean[0],
                "mean": tally.mean_difference.mean.value,
                "mean_error": tally.mean_difference.mean.error,
                "variance": tally.mean_difference.variance.value,
                "exact_variance": exact,
                "mean_estimated_variance": tally.variance_of_mean_difference.mean.value,
            },
            "miss_rate": miss_rate,
            "rejection_rate": rejection_rate,
            "miss_rate_error": _errors(miss_rate, self.run.studies),
            "rejection_rate_error": _errors(rejection_rate, self.run.studies),
            "comparisons": [self._comparison(*each) for each in enumerate(self.trial.comparisons)],
            "unconverged": None if fits is None else int((~fits.converged).sum()),
            "seed": self.seed,
            "device": self.device,
            "warnings": warnings,
        }

    def _comparison(self, place: int, comparison: Comparison) -> dict[str, Any]:
        def judged(tally: Any, truth: float) -> dict[str, float]:
            mean, error = tally.mean
            return {
                "truth": truth,
                "mean": mean,
                "mean_error": error,
                "sd": tally.variance.value**0.5,
            }

        tally, limits, posterior = self.run.tally, self.truth.limits[place], None
        if self.fits is not None and (misses := self.posterior_misses) is not None:
            truths = [self.truth.mean[place], *self.truth.central_range[place]]
            widths = np.diff(self.fits.intervals[:, place], axis=-1).mean(axis=0)[:, 0]
            posterior = {
                name: {
                    "truth": truth,
                    "miss_rate": rate,
                    "miss_rate_error": np.sqrt(rate * (1 - rate) / len(misses)),
                    "mean_width": width,
                }
                for name, truth, rate, width in zip(
                    QUANTITIES, truths, misses[:, place].mean(axis=0), widths, strict=True
                )
            }
        variance = judged(tally.variance_of_one_difference[place], self.truth.variance[place])
        return _labels(comparison) | {
            "variance_of_one_difference": variance,
            "lower_limit": judged(tally.limits[place, 0], limits[0]),
            "upper_limit": judged(tally.limits[place, 1], limits[1]),
            "posterior": posterior,
        }


def simulate_agreement(
    loaded: QuantitativeConfiguration,
    studies: int | None = None,
    *,
    readers: int | None = None,
    cases: int | None = None,
    groups: int | None = None,
    cases_per_cluster: int | None = None,
    replicates: int | None = None,
    model: str = "summary",
    level: float = 0.95,
    per_study: bool = False,
    checkpoint: PathLike | None = None,
    seed: int | None = None,
    device: str | None = None,
    progress: bool = True,
) -> AgreementSimulation:
    """Simulate studies of quantitative scores, and judge their limits of agreement by the truth.

    With `model="quantitative"` the random-effects model is also fitted to each study, one after
    another, with a lighter test of convergence than a user's own fit has.
    """
    require_choice("For quantitative scores, model", model, DEFAULT_STUDIES)
    require_probability("level", level)
    if checkpoint is not None and model == "quantitative":
        raise InputError("Fits of the quantitative model cannot resume from a checkpoint.")
    plan = loaded.plan(
        readers=readers,
        cases=cases,
        groups=groups,
        cases_per_cluster=cases_per_cluster,
        replicates=replicates,
    )
    trial, seed = AgreementTrial(plan, level), (loaded.seed or 0) if seed is None else seed
    if studies is None:
        studies = DEFAULT_STUDIES[model] if loaded.studies is None else loaded.studies
    truth = true_differences(loaded.model, device)
    asked = {"configuration": jax.tree.leaves(loaded.model), "design": plan, "level": level}
    run = run_studies(
        trial,
        (loaded.model, truth.mean[0]),
        studies,
        seed=seed,
        keep=per_study,
        execution=Execution(device, checkpoint, progress, request=asked),
    )
    fits = None
    if model == "quantitative":
        fits = _fit_each(loaded.model, trial, studies, seed, device, progress)
    return AgreementSimulation(
        loaded.name, loaded.model, trial, truth, run, fits, seed, device_name(device)
    )


def _fit_each(
    model: Measurer,
    trial: AgreementTrial,
    studies: int,
    seed: int,
    device: str | None,
    progress: bool,
) -> Fits:
    intervals, converged, start = [], [], perf_counter()
    with progress_bar("Fitting", progress) as advance:
        for study in range(studies):
            if study == 1:  # the first fit compiles the sampler
                start = perf_counter()
            fit = fit_lightly(simulate_measurements(model, trial.plan, seed, study), study, device)
            intervals.append(
                [posterior_intervals(fit, each, trial.level) for each in trial.comparisons]
            )
            converged.append(fit.diagnostics.converged)
            advance(study + 1, studies)
    return Fits(np.array(intervals), np.array(converged), perf_counter() - start)


def _labels(comparison: Comparison) -> dict[str, Any]:
    kind, test, reference = comparison
    return {"kind": kind, "test": MODALITIES[test], "reference": MODALITIES[reference]}


def _errors(rates: Mapping[str, float], studies: int) -> dict[str, float]:
    return {name: (rate * (1 - rate) / studies) ** 0.5 for name, rate in rates.items()}


def _rate(value: float, error: float) -> str:
    return f"{value:.1%} ± {error:.1%}" if np.isfinite(error) else f"{value:.0%}"
