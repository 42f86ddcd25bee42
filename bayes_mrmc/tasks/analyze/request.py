"""The options of `analyze`. Each is declared here alone, for Python, the shell and the record."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal

from bayes_mrmc.errors import InputError, require_choice, require_probability
from bayes_mrmc.estimators.endpoints import Endpoint
from bayes_mrmc.estimators.registry import PositiveFrom
from bayes_mrmc.estimators.roc import AVERAGES
from bayes_mrmc.models.latent import LatentPriors
from bayes_mrmc.models.sampler_settings import SamplerSettings
from bayes_mrmc.models.summary import SummaryPriors
from bayes_mrmc.runtime import require_seed
from bayes_mrmc.study import StudySource
from bayes_mrmc.tasks.protocol.reading import ProtocolSource


@dataclass(frozen=True, kw_only=True)
class RecordedOptions:
    """The options that go into JSON and are saved. `AnalysisRequest` describes them."""

    model: Literal["summary", "latent", "both"] = "both"
    level: float = 0.95
    reference: str | None = None
    covariance: Literal["jackknife", "delong", "unbiased"] | None = None
    fixed: Literal["readers", "cases"] | None = None
    margin: float | None = None
    co_primary_margin: float | None = None
    goal: float | None = None
    roc_average: Literal["diagonal", "vertical", "horizontal"] = "diagonal"
    seed: int = 0
    device: Literal["cpu", "cuda"] | None = None


@dataclass(frozen=True, kw_only=True)
class AnalysisRequest(RecordedOptions):
    """Compare modalities on an endpoint averaged over the populations of readers and cases.

    Args:
        study: A path, a DataFrame with a row per reading, or the result of `read_study`.
        protocol: A TOML file that fixes the endpoints, their claims and their testing order.
        model: The summary model gives the primary posterior, and the latent one the variance
            components.
        reference: The control, which the other modalities are compared with. Default: all pairs,
            each with the control as its reference where the labels say which that is.
        level: The probability of each interval.

    Claims:
        margin: The largest acceptable loss, such as 0.05, for non-inferiority and equivalence.
        co_primary_margin: The largest acceptable loss in specificity where the endpoint is
            sensitivity, or the other way round. It adds the probability of both claims.
        goal: A performance goal, such as 0.8, against which each modality is set.
        standalone: The label of a reader or modality that is an algorithm. There may be several.
        subgroup: A column that sorts cases or readers into subgroups. There may be several.

    Endpoint:
        endpoint: "auc", "sensitivity", "specificity", "accuracy", "partial-auc",
            "sensitivity-at-specificity", "mean", "recall-rate", "wafroc" and others, or an
            Endpoint such as `PartialAuc(0.9, 1)`. Default: the AUC; for marks, the wAFROC area; and
            where calls meet scores, the sensitivity at the specificity of the calls.
        positive_from: The score from which a case is called positive; or one by modality.

    Obuchowski-Rockette:
        covariance: Default: the jackknife, or DeLong's in Obuchowski's form for clustered cases.
        fixed: Default: readers and cases are both random.

    Priors:
        summary_priors: They may include a prior on the difference, from an earlier study.
        latent_priors: The latent model's priors.
        prior_sensitivity: Repeat under sceptical and diffuse priors, and check by power-scaling.

    Computation:
        sampler: Chains, draws and convergence checks of the latent model.
        seed: The seed of all random draws.
        device: Default: the best one present.
        progress: Show the summary result on standard error while the latent model samples.

    Output:
        roc_average: How the readers' ROC curves are averaged.
    """

    study: StudySource = field(kw_only=False)
    protocol: ProtocolSource | None = None
    endpoint: str | Endpoint | None = None
    positive_from: PositiveFrom | None = None
    standalone: str | Sequence[str] = ()
    subgroup: str | Sequence[str] | None = None
    summary_priors: SummaryPriors | None = None
    latent_priors: LatentPriors | None = None
    prior_sensitivity: bool = False
    sampler: SamplerSettings | None = None
    progress: bool = True

    def __post_init__(self) -> None:
        require_seed(self.seed)
        require_choice("model", self.model, ("summary", "latent", "both"))
        require_choice("roc_average", self.roc_average, AVERAGES)
        if self.co_primary_margin is not None:
            require_probability("co_primary_margin, a share such as 0.05,", self.co_primary_margin)
        own_priors = self.summary_priors not in (None, SummaryPriors())
        if self.model == "latent" and (self.co_primary_margin or self.subgroup or own_priors):
            raise InputError(
                "Co-primary claims, subgroups and summary priors need the summary model."
            )
