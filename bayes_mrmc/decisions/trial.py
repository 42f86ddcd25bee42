"""One study, simulated and then analysed as `analyze` would: the function that the engine maps."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax.typing import ArrayLike
from jaxtyping import Array, Bool, Float, PRNGKeyArray

from bayes_mrmc.decisions.trial_latent import (
    MappedSettings,
    Sampled,
    latent_marginals,
    of_targets,
    require_fittable,
)
from bayes_mrmc.decisions.trial_posterior import SummaryModel
from bayes_mrmc.errors import InputError, require_choice, require_probability
from bayes_mrmc.models.latent import LatentPriors
from bayes_mrmc.models.summary.marginals import Marginal
from bayes_mrmc.models.summary.priors import SummaryPriors
from bayes_mrmc.simulation import Design, Scores, Simulator, simulate_scores
from bayes_mrmc.simulation.classical import (
    Estimate,
    obuchowski_rockette,
    t_quantile,
    u_statistic,
)
from bayes_mrmc.simulation.endpoints import DeviceAuc
from bayes_mrmc.simulation.measured import DeviceEndpoint
from bayes_mrmc.study.contrasts import Target

METHODS = ("ustat", "obuchowski_rockette", "posterior")
"""Those that need no sampling, and run by default."""
ALL_METHODS = (*METHODS, "latent")

type ByTarget = Float[Array, " target"]
type Points = Float[Array, "4 target"]
"""The truth, no effect, the null value and its negative, as shares of the largest value."""


class Scenario(NamedTuple):
    """What may vary within a sweep."""

    model: Simulator
    null: Any = 0.0
    """What a difference must exceed to succeed: minus the margin, for non-inferiority."""
    truth: ArrayLike | None = None
    """Of each target, for an endpoint that has no formula."""


class Verdict(NamedTuple):
    """What one method makes of one study. None marks what it does not give, or was not asked."""

    estimate: ByTarget
    variance: ByTarget
    negative_variance: Bool[Array, " target"]
    no_interval: Bool[Array, " target"]
    """The variance estimate is negative, zero or collapsed. That misses, and does not reject."""
    misses: Bool[Array, " target"]
    rejects: Bool[Array, " target"]
    """The interval excludes zero, or for one modality chance."""
    succeeds: Bool[Array, " target"]
    """The interval lies above the scenario's null value, or for one modality above chance."""
    equivalent: Bool[Array, " target"]
    """It also lies below the negative of that value."""
    df: ByTarget | None = None
    probability_greater: ByTarget | None = None
    probability_less: ByTarget | None = None
    """Than those two values."""
    low: ByTarget | None = None
    high: ByTarget | None = None
    width: ByTarget | None = None
    unconverged: Bool[Array, " target"] | None = None
    """The sampler failed its gate. The verdict stands and is counted all the same."""
    ess: ByTarget | None = None
    rhat: ByTarget | None = None


@dataclass(frozen=True)
class Trial:
    """`run_studies(Trial(design), Scenario(model), studies)` tallies a `Verdict` for each method.

    The U-statistic is left out where it does not apply, as to clustered cases.
    """

    design: Design
    targets: tuple[Target, ...] = ((1, 0),)
    level: float = 0.95
    intervals: bool = False
    """Whether to find the bounds too. Verdicts need none, and the posterior's take time."""
    methods: tuple[str, ...] = METHODS
    endpoint: DeviceEndpoint = field(default_factory=DeviceAuc)
    priors: SummaryPriors = field(default_factory=SummaryPriors)
    latent_priors: LatentPriors = field(default_factory=LatentPriors)
    sampler: MappedSettings = field(default_factory=MappedSettings)
    margin: bool = False
    """Whether scenarios have a null value other than 0, as `analyze` would be told."""

    def __post_init__(self) -> None:
        require_probability("level", self.level)
        for method in self.methods:
            require_choice("method", method, ALL_METHODS)
        known = range(self.design.modalities)
        if not self.targets or any(
            a == b or a not in known or b not in (*known, None) for a, b in self.targets
        ):
            raise InputError(
                f"targets must be (test, reference) or (modality, None), with modalities from 0 to "
                f"{known[-1]}; got {self.targets}."
            )
        if self.priors.difference is not None and (len(known) != 2 or self.targets[0][1] is None):
            raise InputError(
                f"A prior on the difference needs two modalities, and their contrast as the first "
                f"target. These studies have {len(known)}."
            )
        if "latent" in self.methods:
            require_fittable(self.design)
            if not isinstance(self.endpoint, DeviceAuc):
                raise InputError("The latent model applies to the AUC only.")

    def __call__(self, key: PRNGKeyArray, scenario: Scenario) -> dict[str, Verdict]:
        return self.analyse(self.draw(key, scenario), scenario, key)

    def draw(self, key: PRNGKeyArray, scenario: Scenario) -> Scores:
        return jax.lax.optimization_barrier(simulate_scores(key, scenario.model, self.design))

    def truth(self, model: Simulator) -> ByTarget:
        return of_targets(self.endpoint.truth(model), self.targets)

    def analyse(self, scores: Scores, scenario: Scenario, key: PRNGKeyArray) -> dict[str, Verdict]:
        """Needs float64. The key is the study's, from which the latent model's sampler gets one."""
        summary = SummaryModel(self.design, self.endpoint, self.priors, self.targets, self.margin)
        frame, points = summary.frame, self._points(scenario)
        measured = self.endpoint.measure(scores, frame, scenario.model.tied)
        verdicts = {}
        if {"ustat", "obuchowski_rockette"} & {*self.methods}:
            anova = obuchowski_rockette(measured, frame, self.targets)
        if "ustat" in self.methods and measured.successes and self.design.cluster is None:
            estimates = u_statistic(measured.successes, frame, self.targets, anova)
            verdicts["ustat"] = self._classical(estimates, points)
        if "obuchowski_rockette" in self.methods:
            verdicts["obuchowski_rockette"] = self._classical(anova, points)
        if "posterior" in self.methods:
            verdicts["posterior"] = self._bayesian(summary.posteriors(measured), points)
        if "latent" in self.methods:
            sampled, gate = latent_marginals(
                analysis_key(key),
                scores,
                scenario.model,
                self.design,
                self.targets,
                self.latent_priors,
                self.sampler,
            )
            verdicts["latent"] = self._bayesian(sampled, points)._replace(
                unconverged=gate.unconverged, ess=gate.ess, rhat=gate.rhat
            )
        return verdicts

    @property
    def _single(self) -> Bool[np.ndarray, " target"]:
        return np.array([reference is None for _, reference in self.targets])

    def _points(self, scenario: Scenario) -> Points:
        known = scenario.truth
        truth = self.truth(scenario.model) if known is None else jnp.asarray(known)
        nothing = self._single * self.endpoint.chance
        limits = (jnp.where(self._single, nothing, sign * scenario.null) for sign in (1, -1))
        return jnp.stack([truth, nothing, *limits]) / self.endpoint.largest

    def _classical(self, estimates: Sequence[Estimate], points: Points) -> Verdict:
        estimate, variance, df = map(jnp.array, zip(*estimates, strict=True))
        df = jnp.where(variance > 0, df, jnp.nan)
        reach = t_quantile(df, (1 + self.level) / 2) * jnp.sqrt(variance)
        low, high = estimate - reach, estimate + reach
        verdict = self._verdict(estimate, variance, low > points, high < points)
        verdict = verdict._replace(
            df=df, no_interval=jnp.isnan(df), misses=verdict.misses | jnp.isnan(df)
        )
        return self._with_bounds(verdict, low, high) if self.intervals else verdict

    def _bayesian(self, marginals: Sequence[Marginal | Sampled], points: Points) -> Verdict:
        tail = (1 - self.level) / 2
        mean = jnp.stack([each.mean for each in marginals])
        variance = jnp.stack([each.sd**2 for each in marginals])
        below = [jax.vmap(each.cdf)(at) for each, at in zip(marginals, points.T, strict=True)]
        cdf = jnp.where(variance > 0, jnp.stack(below, axis=1).clip(0, 1), jnp.nan)
        verdict = self._verdict(mean, variance, cdf < tail, cdf > 1 - tail)
        verdict = verdict._replace(probability_greater=1 - cdf[2], probability_less=cdf[3])
        if not self.intervals:
            return verdict
        bounds = [jax.vmap(each.quantile)(jnp.array([tail, 1 - tail])) for each in marginals]
        return self._with_bounds(verdict, *jnp.stack(bounds, axis=1))

    def _with_bounds(self, verdict: Verdict, low: ByTarget, high: ByTarget) -> Verdict:
        low = self.endpoint.largest * jnp.maximum(low, self._single - 1.0)
        high = self.endpoint.largest * jnp.minimum(high, 1.0)
        return verdict._replace(low=low, high=high, width=high - low)

    def _verdict(
        self,
        estimate: ByTarget,
        variance: ByTarget,
        above: Bool[Array, "4 target"],
        below: Bool[Array, "4 target"],
    ) -> Verdict:
        """`above` and `below` say where the interval lies with respect to each of the points."""
        absent = ~(variance > 0)
        above, below = above & ~absent, below & ~absent
        excludes = above | below
        return Verdict(
            estimate=estimate * self.endpoint.largest,
            variance=variance * self.endpoint.largest**2,
            negative_variance=variance < 0,
            no_interval=absent,
            misses=absent | excludes[0],
            rejects=excludes[1],
            succeeds=above[2],
            equivalent=above[2] & below[3],
        )


def analysis_key(key: PRNGKeyArray) -> PRNGKeyArray:
    """For draws that belong to the analysis of the study with this key."""
    # `split(key)[i]` is `fold_in(key, i)`, so a small number would repeat a simulator's own key.
    return jax.random.fold_in(key, 2**32 - 1)
