"""The analysis of a study as one object, which every command runs, simulates or predicts."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from bayes_mrmc.arrays import namespace
from bayes_mrmc.decisions.claims import Claim
from bayes_mrmc.decisions.statistics import Statistics, StudyStatistics
from bayes_mrmc.errors import InputError, require_choice
from bayes_mrmc.estimators.cells import measure
from bayes_mrmc.estimators.endpoints import Auc, Endpoint
from bayes_mrmc.estimators.inference import Estimate
from bayes_mrmc.estimators.obuchowski_rockette import ObuchowskiRockette
from bayes_mrmc.estimators.ustat import UStatistics
from bayes_mrmc.models.summary.distributions import Marginal
from bayes_mrmc.models.summary.layout import Layout
from bayes_mrmc.models.summary.posterior import posterior_of
from bayes_mrmc.models.summary.priors import SummaryPriors
from bayes_mrmc.spelling import option
from bayes_mrmc.study import Study
from bayes_mrmc.study.contrasts import Target

METHODS = ("ustat", "obuchowski_rockette", "posterior")
COVARIANCES = ("jackknife", "delong", "unbiased")


class Answers(NamedTuple):
    """Each method's answer for every target; None where it was not asked for or does not apply."""

    ustat: Sequence[Estimate] | None
    obuchowski_rockette: Sequence[Estimate] | None
    posterior: Sequence[Marginal] | None


@dataclass(frozen=True)
class Procedure:
    """What is measured, compared and claimed, under which priors and classical options.

    It runs on NumPy for a real study, and on JAX for a simulated one.
    """

    endpoint: Endpoint = field(default_factory=Auc)
    targets: tuple[Target, ...] = ((1, 0),)
    """Each is (test, reference) or (modality, None). Any prior difference is about the first."""
    claim: Claim = field(default_factory=Claim)
    priors: SummaryPriors = field(default_factory=SummaryPriors)
    covariance: str | None = None
    """Obuchowski-Rockette takes the jackknife by default, or DeLong's for clustered cases."""
    fixed: str | None = None
    """Which of "readers" and "cases" Obuchowski-Rockette is to take as fixed."""

    def __post_init__(self) -> None:
        if self.covariance is not None:
            require_choice("covariance", self.covariance, COVARIANCES)
        if self.fixed is not None:
            require_choice("fixed", self.fixed, ("readers", "cases"))
        vars(self)["claim"] = claim_about(self.endpoint, self.claim)
        prior, name, largest = self.priors.difference, self.endpoint.name, self.endpoint.largest
        for subject, value in (
            ("margin", self.claim.margin),
            ("prior difference", prior.mean if prior else None),
        ):
            if value is not None and abs(value) >= largest:
                raise InputError(
                    f"The {subject} must be under {largest:g}, the {name}'s range: write "
                    f"{0.05 * largest:g} for 5% of it. Got {value:g}."
                )

    def require_modalities(self, count: int) -> None:
        """Refuse a study that has not the modalities for this procedure."""
        known = range(count)
        if not self.targets or any(
            a == b or a not in known or b not in (*known, None) for a, b in self.targets
        ):
            raise InputError(
                "targets must be (test, reference) or (modality, None), with modalities from 0 to "
                f"{count - 1}; got {self.targets}."
            )
        if self.claim.margin is not None and count == 1:
            raise InputError("A margin needs two modalities, and there is one.")
        if self.priors.difference is not None and self.claim.goal is not None:
            raise InputError("A goal is for one modality, which has no difference to borrow for.")
        if self.priors.difference is not None and (count != 2 or self.targets[0][1] is None):
            raise InputError(
                f"A prior on the difference needs two modalities, and there are {count}."
            )

    def measure(self, study: Study) -> StudyStatistics:
        """The statistics of a real study, unless the procedure cannot be run on it."""
        endpoint, found = self.endpoint, measure(study, self.endpoint)
        self.require_modalities(len(study.modalities))
        with_readers = set(found.cells.modality[found.cells.sampled])
        alone = [label for at, label in enumerate(study.modalities) if at not in with_readers]
        endpoint.check(study, alone if with_readers else [])
        statistics, largest = StudyStatistics(found, study), abs(found.estimate).max()
        if not endpoint.is_bounded and statistics.influence_range <= 1e-9 * largest:
            raise InputError(
                f"Leaving out a case never changes the {endpoint.name}, so the study shows nothing "
                "of how it varies over cases. That happens with perfect readers, and with a metric "
                "that moves in steps, such as a median. Use a built-in endpoint, or a mean."
                if endpoint.measures_accuracy
                else f"Each reader has one value for all cases, so the {endpoint.name} shows "
                "nothing of how cases vary."
            )
        return statistics

    def __call__(self, study: Statistics, methods: Collection[str] = METHODS) -> Answers:
        ustat = anova = posterior = None
        if "obuchowski_rockette" in methods:
            anova = self._by_target(self.obuchowski_rockette(study))
        if "ustat" in methods and study.u_statistics is not None:
            # Whether it has collapsed must not depend on the options of another method.
            usual = anova
            if usual is None or self.fixed or self.covariance not in (None, "jackknife"):
                usual = self._by_target(study.obuchowski_rockette("jackknife", None))
            pairs = zip(self.targets, usual, strict=True)
            ustat = [_u_statistic(study.u_statistics, study.layout, *each) for each in pairs]
        if "posterior" in methods:
            first = self.targets[0]
            posterior = [posterior_of(study, each, self.priors, first) for each in self.targets]
        return Answers(ustat, anova, posterior)

    def obuchowski_rockette(self, study: Statistics) -> ObuchowskiRockette:
        clustered = study.layout.clustered
        if self.fixed == "cases" and not study.layout.cells.sampled.any():
            raise InputError("With one reader and fixed cases, nothing is left to vary.")
        if clustered and self.covariance not in (None, "delong"):
            raise InputError(
                f"The {self.covariance} covariance takes cases as independent, and these are "
                "clustered. Leave the covariance at its default, Obuchowski's form of DeLong's."
            )
        usual = "delong" if clustered else "jackknife"
        return study.obuchowski_rockette(self.covariance or usual, self.fixed)

    def _by_target(self, anova: ObuchowskiRockette) -> list[Estimate]:
        return [anova.single(a) if b is None else anova.difference(a, b) for a, b in self.targets]


def claim_about(endpoint: Endpoint, claim: Claim) -> Claim:
    """The claim in the endpoint's direction, unless it does not suit the endpoint."""
    if claim.goal is not None and endpoint.on_log_scale:
        raise InputError(f"A goal is in the mean's own units, so leave out {option('ratio')}.")
    if claim.goal is not None and not endpoint.smallest < claim.goal < endpoint.largest:
        raise InputError(
            f"The goal must lie between 0 and {endpoint.largest:g}, the {endpoint.name}'s range; "
            f"got {claim.goal:g}."
        )
    if endpoint.on_log_scale and (claim.margin or 0) >= 1:
        raise InputError(
            "For a ratio the margin is a natural log, and under 1: write 0.0953 for a ratio of "
            f"1.1. Got {claim.margin:g}."
        )
    return replace(claim, lower_is_better=endpoint.lower_is_better)


def _u_statistic(
    statistics: UStatistics, layout: Layout, target: Target, anova: Estimate
) -> Estimate:
    """An unbiased variance under half of both other estimates has collapsed, and gives no interval.

    It is a difference of large moments. Where a design does not make them cancel case by case, it
    is far noisier than its degrees of freedom say. The other two cannot cancel, but each can be too
    large: the MLE by its bias, and Obuchowski-Rockette's where some readers read few cases.
    """
    found, mle = (statistics.result(*target, kind) for kind in (False, True))
    # In a cross-over the MLE falls with the unbiased estimate, and so is no second witness.
    witness = anova if layout.crossed_over else mle
    collapsed = (2 * found.variance < witness.variance) & (2 * found.variance < anova.variance)
    return found._replace(df=namespace(found.df).where(collapsed, float("nan"), found.df))
