"""Every figure that an analysis reports, as plain frozen values. These are also its JSON."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from bayes_mrmc.decisions.claims import Claim, MarginClaims, StandaloneComparison
from bayes_mrmc.decisions.procedure import Procedure
from bayes_mrmc.errors import InputError, require_choice, require_positive
from bayes_mrmc.estimators.endpoints import Endpoint
from bayes_mrmc.estimators.inference import Inference
from bayes_mrmc.estimators.obuchowski_rockette import GlobalTest, VarianceComponents
from bayes_mrmc.models.draws import DrawSummary
from bayes_mrmc.models.summary import DifferencePrior, Posterior, SummaryPriors
from bayes_mrmc.models.summary.borrowing import Borrowing
from bayes_mrmc.models.summary.subgroups import SubgroupEstimate
from bayes_mrmc.study.contrasts import Basis, Pair, Target

type IntervalEstimate = Inference | Posterior | DrawSummary


@dataclass(frozen=True)
class Settings:
    """The user's choices, checked. `analyze` explains each."""

    model: str
    level: float
    reference: str | None
    covariance: str
    fixed: str | None
    margin: float | None
    co_primary_margin: float | None
    subgroup_columns: tuple[str, ...]
    roc_average: str
    seed: int
    device: str
    subgroup: str | None = None
    """The first of `subgroup_columns`."""

    def __post_init__(self) -> None:
        object.__setattr__(self, "subgroup", next(iter(self.subgroup_columns), None))
        require_choice("model", self.model, ("summary", "latent", "both"))
        require_choice("roc_average", self.roc_average, ("vertical", "horizontal", "diagonal"))
        if (margin := self.co_primary_margin) is not None:
            require_positive("co_primary_margin, the largest loss that is acceptable,", margin)
            if margin >= 1:
                raise InputError(f"co_primary_margin is a share, as 0.05 is; got {margin}.")

    def procedure(
        self, endpoint: Endpoint, pairs: Sequence[Pair], modalities: int, priors: SummaryPriors
    ) -> Procedure:
        """Its targets are the contrasts, and then every modality."""
        targets = *pairs, *((modality, None) for modality in range(modalities))
        claim = Claim(self.margin, level=self.level)
        return Procedure(endpoint, targets, claim, priors, self.covariance, self.fixed)


@dataclass(frozen=True)
class EndpointFacts:
    name: str
    largest: float
    chance: float | None
    rule: str | None
    """For a proportion, where the decisions came from."""


@dataclass(frozen=True)
class UStatistic(Inference):
    """Unbiased. For a contrast, the moments and weights are those of the modalities' covariance."""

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
    """Of the smooth ROC curve."""
    latent_tied: DrawSummary | None = None
    """For scores as tied as the study's, which is what compares with the other methods."""

    @property
    def answers(self) -> dict[str, IntervalEstimate]:
        """By the methods' JSON keys, for those that gave one."""
        keys = "posterior", "latent", "latent_tied", "obuchowski_rockette", "ustat"
        return {key: answer for key in keys if (answer := getattr(self, key)) is not None}


@dataclass(frozen=True)
class Simultaneous:
    """Intervals that hold for all contrasts at once."""

    posterior: tuple[float, float] | None
    obuchowski_rockette: tuple[float, float] | None
    """Bonferroni's."""


@dataclass(frozen=True)
class CoPrimary:
    """The claim about the endpoint, together with no loss in its counterpart."""

    endpoint: str
    posterior: Posterior
    """Of the difference in the counterpart."""
    probability_primary: float
    probability_counterpart: float
    correlation: float
    probability_both: float


@dataclass(frozen=True, kw_only=True)
class Contrast(Estimates):
    """Test minus reference."""

    test: str
    reference: str
    reference_basis: Basis
    obuchowski_rockette_components: VarianceComponents
    obuchowski_rockette_pooled: Inference | None = None
    """With one error term for three or more modalities, as MRMCaov has it."""
    simultaneous: Simultaneous | None = None
    margin: dict[str, MarginClaims | None] | None = None
    co_primary: CoPrimary | None = None
    standalone: StandaloneComparison | None = None
    borrowing: Borrowing | None = None

    @property
    def label(self) -> str:
        return f"{self.test} - {self.reference}"

    @property
    def directed(self) -> bool:
        """Whether it is known which of the two is the control, as a one-sided claim needs."""
        return self.reference_basis != "arbitrary"


@dataclass(frozen=True)
class Subgroup(SubgroupEstimate):
    column: str


@dataclass(frozen=True)
class ReaderEstimate:
    reader: str
    modality: str
    estimate: float
    variance: float
    """Over cases, by the chosen covariance."""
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
    """The interval, to the null value: "above", "below" or "across"."""


@dataclass(frozen=True)
class PriorSensitivity:
    null: float | None
    """Zero or minus the margin; for a study of one modality, chance."""
    sceptical: DifferencePrior | None
    results: tuple[UnderPrior, ...]
    power_scaling: dict[str, dict[str, float]]
    """By model and quantity."""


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
    """None where no reader stands for a population."""


@dataclass(frozen=True)
class Findings:
    endpoint: EndpointFacts
    settings: Settings
    modalities: dict[str, Estimates]
    contrasts: tuple[Contrast, ...]
    per_reader: tuple[ReaderEstimate, ...]
    standalone: tuple[str, ...]
    """Modalities whose one reader stands for no population."""
    warnings: tuple[str, ...]
    global_test: GlobalTest | None = None
    probability_best: dict[str, float] | None = None
    summary_priors: SummaryPriors | None = None
    reader_sds: dict[str, Posterior] = field(default_factory=dict)
    subgroups: dict[str, tuple[Subgroup, ...]] = field(default_factory=dict)
    """By contrast; by modality where there is only one."""
    prior_sensitivity: PriorSensitivity | None = None
    summary_inputs: dict[str, SummaryInputs] = field(default_factory=dict)
    """By contrast and by modality. A fit saved by 0.1.0 has none."""
    latent_decides_on: str = "latent_tied"
    """Which of the latent model's two AUCs its claims are about."""

    @property
    def primary(self) -> str:
        """The model that gives the primary result."""
        return "latent" if self.settings.model == "latent" else "summary"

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
