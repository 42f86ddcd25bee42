"""One study, simulated and then analysed as `analyze` would: the function that the engine maps."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Bool, Float, PRNGKeyArray

from bayes_mrmc.decisions.procedure import METHODS, Procedure
from bayes_mrmc.decisions.simulated_statistics import SimulatedStatistics
from bayes_mrmc.errors import InputError, require_choice
from bayes_mrmc.estimators.dense import Frame
from bayes_mrmc.estimators.endpoints import Auc, Endpoint
from bayes_mrmc.estimators.inference import Estimate, t_quantile
from bayes_mrmc.models.latent import LatentPriors
from bayes_mrmc.models.sampler_settings import MappedSettings
from bayes_mrmc.models.summary.distributions import Marginal, equal_tails
from bayes_mrmc.models.summary.fit import limits_of
from bayes_mrmc.simulation import Design, Scores, Simulator, simulate_scores
from bayes_mrmc.simulation.paths import Fusion, can_fuse
from bayes_mrmc.study.contrasts import Target, of_targets

if TYPE_CHECKING:
    from bayes_mrmc.models.latent.mapped import Sampled

ALL_METHODS = (*METHODS, "latent")

type ByTarget = Float[Array, " target"]
type Event = Bool[Array, " target"]
type Sides = Bool[Array, "4 target"]
type Comparators = Float[Array, "4 target"]
"""An interval is set against the truth, no effect, the null value and its negative."""


class Scenario(NamedTuple):
    """What may vary within a sweep without compiling again."""

    model: Simulator
    null: Any = None
    """A difference must exceed this to succeed. By default it is that of the procedure's claim."""
    truth: ArrayLike | None = None
    """The true value of each target, which is needed if the endpoint has no formula."""


class Verdict(NamedTuple):
    """What one method makes of one study. None marks what it does not give, or was not asked."""

    estimate: ByTarget
    variance: ByTarget
    negative_variance: Event
    no_interval: Event
    """The variance estimate is negative, zero or collapsed. That misses, and does not reject."""
    misses: Event
    rejects: Event
    """The interval excludes zero, or for one modality chance."""
    succeeds: Event
    """The interval lies above the scenario's null value, or for one modality above the goal or
    else chance. Where lower is better, it lies below their mirror image."""
    equivalent: Event
    """It also lies below the negative of that value."""
    df: ByTarget | None = None
    probability_greater: ByTarget | None = None
    """The posterior probability of exceeding the null value."""
    probability_less: ByTarget | None = None
    """The posterior probability of lying below the negative of the null value."""
    low: ByTarget | None = None
    high: ByTarget | None = None
    width: ByTarget | None = None
    unconverged: Event | None = None
    """The sampler failed its gate. The verdict stands and is counted all the same."""
    ess: ByTarget | None = None
    rhat: ByTarget | None = None


@dataclass(frozen=True)
class Trial:
    """`run_studies(Trial(design), Scenario(model), studies)` tallies a `Verdict` for each method.

    The U-statistic is left out where it does not apply, as to clustered cases.
    """

    design: Design
    procedure: Procedure = field(default_factory=Procedure)
    methods: tuple[str, ...] = METHODS
    intervals: bool = False
    """Whether to find the bounds too. Verdicts need none, and the posterior's take time."""
    latent_priors: LatentPriors = field(default_factory=LatentPriors)
    sampler: MappedSettings = field(default_factory=MappedSettings)
    measured_by: Endpoint | None = None
    """The procedure's endpoint, if it needs other settings for simulated modalities A, B, ..."""
    fused: bool = False
    """The engine sets this, once the fused kernel has passed its check."""

    def __post_init__(self) -> None:
        for method in self.methods:
            require_choice("method", method, ALL_METHODS)
        self.procedure.require_modalities(self.design.modalities)
        if "latent" in self.methods:
            # NumPyro is slow to import, and only this method needs it.
            from bayes_mrmc.models.latent.mapped import require_fittable

            require_fittable(self.design)
            if not self.procedure.endpoint.is_auc:
                raise InputError("The latent model applies to the AUC only.")

    @property
    def targets(self) -> tuple[Target, ...]:
        return self.procedure.targets

    @property
    def endpoint(self) -> Endpoint:
        return self.measured_by or self.procedure.endpoint

    def __call__(self, key: PRNGKeyArray, scenario: Scenario) -> dict[str, Verdict]:
        if not self.fused:
            return self.analyse(self.draw(key, scenario), scenario, key)
        from bayes_mrmc.simulation.fused import count_fused

        model, frame = scenario.model, Frame(self.design, self.endpoint.strata)
        measured = count_fused(key, model, self.design).measured(frame, model.tied)
        return self._verdicts(
            SimulatedStatistics(measured, frame, self.procedure.endpoint), scenario
        )

    def fusion(self, scenario: Scenario) -> Fusion | None:
        """The kernel writes no scores, and so serves only the summary analyses of the AUC."""
        plain = type(self) is Trial and type(self.endpoint) is Auc and "latent" not in self.methods
        if not (plain and can_fuse(scenario.model, self.design)):
            return None
        return Fusion(replace(self, fused=True), scenario.model, self.design)

    def draw(self, key: PRNGKeyArray, scenario: Scenario) -> Scores:
        model: Any = scenario.model
        if self.endpoint.of_marks:
            return Scores(*model.draw_marks(key, self.design))
        return jax.lax.optimization_barrier(simulate_scores(key, model, self.design))

    def truth(self, model: Simulator) -> ByTarget:
        frame = Frame(self.design, self.endpoint.strata)
        return of_targets(self.endpoint.true_values(model, frame), self.targets)

    def statistics(self, scores: Scores, design: Design, tied: bool) -> SimulatedStatistics:
        """The design is the trial's, or the part of it that an interim look has seen."""
        frame = Frame(design, self.endpoint.strata)
        tied = tied or scores.negative.dtype.itemsize < 4  # Short floats tie by rounding.
        measured = self.endpoint.measure_dense(scores, frame, tied)
        return SimulatedStatistics(measured, frame, self.procedure.endpoint)

    def analyse(self, scores: Scores, scenario: Scenario, key: PRNGKeyArray) -> dict[str, Verdict]:
        """Judge drawn scores, in float64. The sampler derives its key from the study's."""
        study = self.statistics(scores, self.design, scenario.model.tied)
        verdicts = self._verdicts(study, scenario)
        if "latent" in self.methods:
            from bayes_mrmc.models.latent.mapped import latent_marginals

            fitted = scores, scenario.model, self.design, self.targets, self.latent_priors
            sampled, gate = latent_marginals(analysis_key(key), *fitted, self.sampler)
            verdicts["latent"] = self._bayesian(sampled, self._points(scenario))._replace(
                unconverged=gate.unconverged, ess=gate.ess, rhat=gate.rhat
            )
        return verdicts

    def _verdicts(self, study: SimulatedStatistics, scenario: Scenario) -> dict[str, Verdict]:
        points = self._points(scenario)
        *classical, posterior = self.procedure(study, self.methods)
        verdicts = {
            method: self._classical(estimates, points)
            for method, estimates in zip(METHODS, classical, strict=False)
            if estimates is not None
        }
        if posterior is not None:
            verdicts["posterior"] = self._bayesian(posterior, points)
        return verdicts

    def _points(self, scenario: Scenario) -> Comparators:
        truth = self.truth(scenario.model) if scenario.truth is None else scenario.truth
        null = self.procedure.claim.null if scenario.null is None else scenario.null
        single = np.array([reference is None for _, reference in self.targets])
        nothing = single * (self.procedure.endpoint.chance or 0.0)
        goal = nothing if self.procedure.claim.goal is None else self.procedure.claim.goal
        limits = (jnp.where(single, goal, sign * null) for sign in (1, -1))
        return jnp.stack([jnp.asarray(truth), nothing, *limits])

    def _classical(self, estimates: Sequence[Estimate], points: Comparators) -> Verdict:
        estimate, variance, df = map(jnp.array, zip(*estimates, strict=True))
        df = jnp.where(variance > 0, df, jnp.nan)
        half_width = t_quantile(df, (1 + self.procedure.claim.level) / 2) * jnp.sqrt(variance)
        low, high = estimate - half_width, estimate + half_width
        verdict = self._verdict(estimate, variance, jnp.isnan(df), low > points, high < points)
        if self.intervals:
            possible = self.procedure.endpoint.possible
            limits = np.transpose([limits_of(possible, target) for target in self.targets])
            low, high = jnp.clip(jnp.stack([low, high]), *limits)
            verdict = verdict._replace(low=low, high=high, width=high - low)
        return verdict._replace(df=df)

    def _bayesian(self, marginals: "Sequence[Marginal | Sampled]", points: Comparators) -> Verdict:
        level, possible = self.procedure.claim.level, self.procedure.endpoint.limits
        mean = jnp.stack([each.mean for each in marginals])
        variance = jnp.stack([each.sd**2 for each in marginals])
        below = [each.cdf(at) for each, at in zip(marginals, points.T, strict=True)]
        cdf = jnp.where(variance > 0, jnp.stack(below, axis=1).clip(0, 1), jnp.nan)
        # Rounded, or a share of draws that equals the tail would count as lying within it.
        tail = round((1 - level) / 2, 12)
        verdict = self._verdict(mean, variance, ~(variance > 0), cdf < tail, cdf > 1 - tail)
        if self.intervals:
            pairs = zip(marginals, self.targets, strict=True)
            bounds = [equal_tails(each, level, limits_of(possible, at)) for each, at in pairs]
            low, high = jnp.stack(bounds, axis=1)
            verdict = verdict._replace(low=low, high=high, width=high - low)
        return verdict._replace(probability_greater=1 - cdf[2], probability_less=cdf[3])

    def _verdict(
        self, estimate: ByTarget, variance: ByTarget, absent: Event, above: Sides, below: Sides
    ) -> Verdict:
        """`above` and `below` say where the interval lies with respect to each of the points."""
        above, below = above & ~absent, below & ~absent
        excludes = above | below
        return Verdict(
            estimate=estimate,
            variance=variance,
            negative_variance=variance < 0,
            no_interval=absent,
            misses=absent | excludes[0],
            rejects=excludes[1],
            succeeds=below[3] if self.procedure.claim.lower_is_better else above[2],
            equivalent=above[2] & below[3],
        )


def analysis_key(key: PRNGKeyArray) -> PRNGKeyArray:
    """Return the key for draws that belong to the analysis of the study with this key."""
    # `split(key)[i]` is `fold_in(key, i)`, so a small number would repeat a simulator's own key.
    return jax.random.fold_in(key, 2**32 - 1)
