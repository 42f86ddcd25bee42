"""Every figure that an analysis reports, as plain frozen values. These are also its JSON."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from bayes_mrmc.decisions.claims import Claim, GoalClaim, MarginClaims
from bayes_mrmc.decisions.procedure import Procedure
from bayes_mrmc.estimators.endpoints import Endpoint
from bayes_mrmc.estimators.inference import Inference
from bayes_mrmc.estimators.interaction import InteractionTest
from bayes_mrmc.estimators.obuchowski_rockette import GlobalTest, VarianceComponents
from bayes_mrmc.models.draws import DrawSummary
from bayes_mrmc.models.summary import DifferencePrior, Posterior, SummaryPriors, model
from bayes_mrmc.models.summary.borrowing import Borrowing
from bayes_mrmc.models.summary.evidence import Evidence
from bayes_mrmc.models.summary.layout import Estimand
from bayes_mrmc.models.summary.reader_variance import reader_prior
from bayes_mrmc.study.contrasts import Basis, Pair, Target
from bayes_mrmc.tasks.analyze.request import RecordedOptions
from bayes_mrmc.tasks.analyze.review_findings import MissingReads, ReaderChanges, Subgroup

type IntervalEstimate = Inference | Posterior | DrawSummary

METHOD_NAMES = {
    "posterior": "Summary posterior",
    "latent": "Latent posterior",
    "latent_tied": "Latent, as tied",
    "obuchowski_rockette": "Obuchowski-Rockette",
    "ustat": "U-statistic",
}


@dataclass(frozen=True)
class Settings(RecordedOptions):
    """The options as they were applied to the study."""

    subgroup_columns: tuple[str, ...] = ()
    subgroup: str | None = None
    """The first of `subgroup_columns`."""

    @property
    def claims_contrasts(self) -> bool:
        """A goal takes the place of the claim of superiority, but not of a margin's."""
        return self.goal is None or (self.margin, self.co_primary_margin) != (None, None)

    def procedure(
        self, endpoint: Endpoint, pairs: Sequence[Pair], modalities: int, priors: SummaryPriors
    ) -> Procedure:
        """The procedure of these settings, which targets the contrasts and then every modality."""
        targets = *pairs, *((modality, None) for modality in range(modalities))
        claim = Claim(self.margin, level=self.level)
        return Procedure(endpoint, targets, claim, priors, self.covariance, self.fixed)


@dataclass(frozen=True)
class EndpointFacts:
    name: str
    largest: float
    chance: float | None
    rule: str | None
    """For a proportion, this says where the decisions came from."""
    lower_is_better: bool = False

    @property
    def sign(self) -> int:
        """The sign of a favourable difference."""
        return -1 if self.lower_is_better else 1


@dataclass(frozen=True)
class Exponentiated:
    """What a method found on the log scale, in the units that were recorded."""

    estimate: float
    interval: tuple[float, float] | None


@dataclass(frozen=True)
class UStatistic(Inference):
    """The unbiased estimate. A contrast has the moments and weights of the covariance."""

    components: dict[str, float]
    component_weights: dict[str, float]
    moments: tuple[float, ...]
    moment_weights: tuple[float, ...]
    mle: Inference
    mle_components: dict[str, float]
    mle_moments: tuple[float, ...]
    collapsed: bool = False
    """The variance is positive but too small to be believed, so there is no interval and no p."""


@dataclass(frozen=True)
class Estimates:
    """One quantity by each method; None where a method does not apply or was not asked for."""

    ustat: UStatistic | None
    obuchowski_rockette: Inference
    posterior: Posterior | None
    latent: DrawSummary | None = None
    """This is the AUC of the smooth ROC curve."""
    latent_tied: DrawSummary | None = None
    """This is the AUC of scores as tied as the study's, which compares with the other methods."""
    goal: GoalClaim | None = None
    geometric_mean: dict[str, Exponentiated] | None = None
    """Only a modality has these two. The second is by method, for a mean on the log scale."""

    @property
    def answers(self) -> dict[str, IntervalEstimate]:
        """The answers of the methods that gave one, by their JSON keys."""
        return {key: answer for key in METHOD_NAMES if (answer := getattr(self, key)) is not None}


@dataclass(frozen=True)
class Simultaneous:
    """Intervals that hold for all contrasts at once."""

    posterior: tuple[float, float] | None
    obuchowski_rockette: tuple[float, float] | None
    """This one has Bonferroni's level."""


@dataclass(frozen=True)
class CoPrimary:
    """The claim about the endpoint, together with no loss in its counterpart."""

    endpoint: str
    posterior: Posterior
    """It describes the difference in the counterpart."""
    probability_primary: float
    probability_counterpart: float
    correlation: float
    probability_both: float


@dataclass(frozen=True)
class StandaloneComparison:
    share_beaten: Posterior
    """It is a share of the reader population. Its probability is that of beating most."""
    readers_beaten: int
    """This counts the study's readers, by their observed performance."""
    readers: int


@dataclass(frozen=True, kw_only=True)
class Contrast(Estimates):
    """Test minus reference."""

    test: str
    reference: str
    reference_basis: Basis
    obuchowski_rockette_components: VarianceComponents
    obuchowski_rockette_pooled: Inference | None = None
    """This takes one error term for three or more modalities, as MRMCaov does."""
    simultaneous: Simultaneous | None = None
    margin: dict[str, MarginClaims | None] | None = None
    co_primary: CoPrimary | None = None
    standalone: StandaloneComparison | None = None
    borrowing: Borrowing | None = None
    ratio: dict[str, Exponentiated] | None = None
    """For a mean on the log scale, this is test over reference by each method."""
    readers: ReaderChanges | None = None
    """It is None where no reader read both modalities."""

    @property
    def label(self) -> str:
        return f"{self.test} - {self.reference}"

    @property
    def directed(self) -> bool:
        """Whether it is known which of the two is the control, as a one-sided claim needs."""
        return self.reference_basis != "arbitrary"


@dataclass(frozen=True)
class ReaderEstimate:
    reader: str
    modality: str
    estimate: float
    variance: float
    """It is the variance over cases, by the chosen covariance."""
    cases: dict[str, int]


@dataclass(frozen=True)
class UnderPrior:
    quantity: str
    model: str
    prior: str
    mean: float
    interval: tuple[float, float]
    probability_greater: float | None
    lies: str | None
    """The interval lies "above", "below" or "across" the null value."""


@dataclass(frozen=True)
class PriorSensitivity:
    null: float | None
    """It is zero or minus the margin, or chance in a study of one modality."""
    sceptical: DifferencePrior | None
    results: tuple[UnderPrior, ...]
    power_scaling: dict[str, dict[str, float]]
    """The keys are the model and then the quantity."""


@dataclass(frozen=True)
class SummaryInputs:
    """The numbers from which the report's methods give one quantity's posterior."""

    df: float
    case_df: int
    misjudged: float
    readers_scatter: float
    noise: float
    case_variance: float
    slope: float | None
    bound_slope: float | None
    """Both are None for one modality on a bounded scale."""
    unseen: float
    prior_scales: tuple[float, float] | None
    """They are None where no reader stands for a population."""
    one_way: float | None = None
    """It is None for one modality on a bounded scale."""

    @staticmethod
    def of(estimand: Estimand, evidence: Evidence, priors: SummaryPriors) -> "SummaryInputs":
        scales = reader_prior(estimand, evidence, priors) if estimand.reader_df else None
        unbounded = estimand.bound is None
        return SummaryInputs(
            df=float(estimand.reader_df),
            case_df=int(estimand.case_df),
            misjudged=float(estimand.misjudged * evidence.span),
            readers_scatter=float(evidence.scatter),
            noise=float(evidence.noise.sum()),
            case_variance=float(evidence.variance.sum()),
            slope=float(model.variance_slope(evidence)) if unbounded else None,
            bound_slope=float(model.bound_slope(estimand, evidence)) if unbounded else None,
            unseen=float(model.unseen_variance(estimand, evidence)),
            prior_scales=scales and (float(scales.lower), float(scales.upper)),
            one_way=float(model.one_way(estimand, evidence)) if unbounded else None,
        )


@dataclass(frozen=True)
class Findings:
    endpoint: EndpointFacts
    settings: Settings
    modalities: dict[str, Estimates]
    contrasts: tuple[Contrast, ...]
    per_reader: tuple[ReaderEstimate, ...]
    standalone: tuple[str, ...]
    """Modalities whose one reader stands for no population."""
    warnings: tuple[str, ...] = ()
    global_test: GlobalTest | None = None
    probability_best: dict[str, float] | None = None
    summary_priors: SummaryPriors | None = None
    reader_sds: dict[str, Posterior] = field(default_factory=dict)
    subgroups: dict[str, tuple[Subgroup, ...]] = field(default_factory=dict)
    """The keys are the contrasts, or the modality where there is only one."""
    interactions: dict[str, dict[str, InteractionTest]] = field(default_factory=dict)
    """The keys are those of `subgroups`, and then the columns."""
    missing_reads: MissingReads | None = None
    prior_sensitivity: PriorSensitivity | None = None
    summary_inputs: dict[str, SummaryInputs] = field(default_factory=dict)
    """Each contrast and modality has an entry, except in a fit that 0.1.0 saved."""
    latent_decides_on: str = "latent_tied"
    """Which of the latent model's two AUCs its claims are about."""

    @property
    def primary(self) -> str:
        """The model that gives the primary result."""
        return "latent" if self.settings.model == "latent" else "summary"

    @property
    def quantities(self) -> dict[str, Estimates]:
        """The modalities and then the contrasts, by label."""
        return self.modalities | {contrast.label: contrast for contrast in self.contrasts}

    @property
    def pairs(self) -> tuple[Pair, ...]:
        """The modalities of each contrast, by index."""
        labels = list(self.modalities)
        return tuple((labels.index(c.test), labels.index(c.reference)) for c in self.contrasts)

    @property
    def targets(self) -> dict[str, Target]:
        """What the study is about, by label: its contrasts, or else its one modality."""
        if not self.contrasts:
            return dict.fromkeys(self.modalities, (0, None))
        return {c.label: pair for c, pair in zip(self.contrasts, self.pairs, strict=True)}


def centre_and_spread(answer: IntervalEstimate) -> tuple[float, float | None]:
    if isinstance(answer, Inference):
        believed = answer.interval is not None or answer.variance == 0
        return answer.estimate, answer.variance**0.5 if believed else None
    return answer.mean, answer.sd
