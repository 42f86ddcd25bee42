"""What is simulated and how each study is analysed, settled once for `simulate` and `operating`."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import jax
import numpy as np

from bayes_mrmc.decisions.claims import Claim
from bayes_mrmc.decisions.procedure import Procedure
from bayes_mrmc.decisions.trial import Trial
from bayes_mrmc.errors import InputError, require_choice
from bayes_mrmc.estimators.dense import Frame
from bayes_mrmc.estimators.endpoints import Auc, Endpoint
from bayes_mrmc.estimators.matched import refuse_unmatched
from bayes_mrmc.estimators.registry import PositiveFrom, make_endpoint, usual_name
from bayes_mrmc.models.latent import LatentPriors
from bayes_mrmc.models.netcdf import is_saved
from bayes_mrmc.models.sampler_settings import MappedSettings
from bayes_mrmc.models.summary import SummaryPriors
from bayes_mrmc.output import PathLike
from bayes_mrmc.runtime import computing, device_name
from bayes_mrmc.simulation import Clustered, Design, Execution, Ratings, Simulator
from bayes_mrmc.simulation.configuration import (
    Configuration,
    ConfigurationSource,
    load_configuration,
)
from bayes_mrmc.simulation.population import READERS, Population, population_values
from bayes_mrmc.simulation.standalone import design_with_algorithms, with_algorithms
from bayes_mrmc.simulation.variants import layers
from bayes_mrmc.study.contrasts import Direction, Target
from bayes_mrmc.tasks.analyze import Analysis, load_analysis

type Source = ConfigurationSource | Analysis

DEFAULT_STUDIES = 10_000
DEFAULT_LATENT_STUDIES = 400

_HOST_BATCH = 16
"""Small enough that progress shows and Ctrl-C is heard between batches."""


@partial(jax.jit, static_argnums=(0, 2))
def _exact(endpoint: Endpoint, simulator: Simulator, design: Design) -> jax.Array:
    return endpoint.true_values(simulator, Frame(design, endpoint.strata))


@dataclass(frozen=True)
class Analyses:
    """The posterior that is asked for, with the user's priors."""

    model: str = "summary"
    summary_priors: SummaryPriors | None = None
    latent_priors: LatentPriors | None = None
    sampler: MappedSettings | None = None
    covariance: str | None = None
    fixed: str | None = None

    def __post_init__(self) -> None:
        require_choice("model", self.model, ("summary", "latent"))
        if self.model != "latent" and (self.latent_priors or self.sampler):
            raise InputError("Latent priors and sampler settings need --model latent.")
        if self.sampler is not None and not isinstance(self.sampler, MappedSettings):
            raise InputError("The sampler of simulated studies is set by MappedSettings.")


@dataclass(frozen=True, eq=False)
class Setup:
    configuration: Configuration
    endpoint: Endpoint
    standalone: tuple[int, ...]
    analyses: Analyses
    margin: float | None
    reference: str | None = None
    """That of a fit, which holds unless another is named."""

    @property
    def labels(self) -> tuple[str, ...]:
        return self.configuration.labels

    def direction(self, reference: str | None, test: str | None = None) -> Direction:
        if reference is None and self.reference != str(test):
            reference = self.reference
        if (observed := self.configuration.observed) is not None:
            return Direction.of(observed, reference)
        return Direction(self.labels, reference, standalone=self.standalone)

    @cached_property
    def simulator(self) -> Simulator:
        model = self.configuration.model
        return with_algorithms(model, self.standalone) if self.standalone else model

    @property
    def has_formula(self) -> bool:
        return self.endpoint.has_formula

    def seed(self, given: int | None) -> int:
        return (self.configuration.seed or 0) if given is None else given

    def studies(self, given: int | None, default: int = DEFAULT_STUDIES) -> int:
        if self.analyses.model == "latent":
            default = DEFAULT_LATENT_STUDIES
        return next(
            each for each in (given, self.configuration.studies, default) if each is not None
        )

    def design(self, given: Design | None = None, **sizes: int | None) -> Design:
        if given is not None and any(size is not None for size in sizes.values()):
            raise InputError("Give either a design or sizes, not both.")
        design = given or self.configuration.design(**sizes)
        if design.modalities != len(self.labels):
            raise InputError(
                f"The simulator has {len(self.labels)} modalities and the design "
                f"{design.modalities}."
            )
        return design_with_algorithms(design, self.standalone) if self.standalone else design

    def procedure(self, targets: tuple[Target, ...], claim: Claim) -> Procedure:
        analyses = self.analyses
        priors = analyses.summary_priors or SummaryPriors()
        return Procedure(self.endpoint, targets, claim, priors, analyses.covariance, analyses.fixed)

    def trial(
        self,
        design: Design,
        procedure: Procedure,
        methods: tuple[str, ...],
        intervals: bool = False,
    ) -> Trial:
        priors = self.analyses.latent_priors or LatentPriors()
        sampler = self.analyses.sampler or MappedSettings()
        return Trial(design, procedure, methods, intervals, priors, sampler, self.measure(design))

    def measure(self, design: Design) -> Endpoint:
        """The endpoint as it reads the simulated scores."""
        if self.configuration.observed is not None:
            return self.endpoint.of_calls()
        model, labels = self.configuration.model, dict(zip(self.labels, design.labels, strict=True))
        calls = isinstance(model, Ratings) and model.are_decisions
        return self.endpoint.for_simulation(
            labels, [self.labels[m] for m in self.standalone], calls
        )

    def positive_share(self, design: Design) -> float:
        """The mix of classes, where the endpoint's true value can depend on it."""
        return float(design.truth.mean()) if self.endpoint.depends_on_mix else 0.5

    def truth(self, simulator: Simulator, design: Design, readers: int = READERS) -> Population:
        if not self.has_formula:
            return population_values(simulator, self.endpoint, self.positive_share(design), readers)
        with computing("cpu"):
            values = np.asarray(_exact(self.measure(design), simulator, design))
        return Population(values, np.zeros((values.size, values.size)))

    def execution(
        self, device: str | None, checkpoint: PathLike | None, progress: bool, **asked: object
    ) -> Execution:
        """`asked` holds the command's own choices. Checkpoints store these names, so keep them."""
        asked |= {
            "configuration": jax.tree.leaves(self.configuration.model),
            "endpoint": (self.endpoint.name, self.endpoint),
            "standalone": self.standalone,
            "margin": self.margin,
            "model": self.analyses.model,
            "summary_priors": self.analyses.summary_priors,
            "latent_priors": self.analyses.latent_priors,
            "sampler": self.analyses.sampler,
            "covariance": self.analyses.covariance,
            "fixed": self.analyses.fixed,
        }
        batch = None if self.endpoint.has_dense_form else _HOST_BATCH
        if self.analyses.model == "latent" and device_name(device) == "cpu":
            batch = 1
        return Execution(device, checkpoint, progress, batch, asked)

    def warnings(self, design: Design) -> list[str]:
        said = [*self.configuration.notes]
        is_clustered = any(isinstance(each, Clustered) for each in layers(self.simulator))
        if design.cluster is not None and not is_clustered:
            said.append(
                "The analyses count patients, but their regions were simulated as independent. "
                "Add [clusters] to correlate them."
            )
        lone = set(np.flatnonzero(design.cells.sum(axis=1) == 1)) - set(self.standalone)
        if lone and self.configuration.observed is None:
            said.append(
                "A modality with one reader is analysed as that reader's own, but judged here "
                "against the reader population, so reader variance shows as error. If it is an "
                "algorithm, say so with --standalone."
            )
        return said

    def content(self) -> dict[str, Any]:
        """Its part of a result's JSON."""
        analyses, latent = self.analyses, self.analyses.model == "latent"
        return {
            "configuration": {"name": self.configuration.name, "parameters": self.simulator},
            "endpoint": self.endpoint.name,
            "standalone": [self.labels[each] for each in self.standalone],
            "model": analyses.model,
            "covariance": analyses.covariance,
            "fixed": analyses.fixed,
            "summary_priors": analyses.summary_priors or SummaryPriors(),
            "latent_priors": (analyses.latent_priors or LatentPriors()) if latent else None,
            "sampler": (analyses.sampler or MappedSettings()) if latent else None,
        }


def make_setup(
    source: Source,
    endpoint: str | Endpoint | None,
    positive_from: PositiveFrom | None,
    standalone: str | Sequence[str],
    margin: float | None,
    analyses: Analyses,
    device: str | None,
    progress: bool,
) -> Setup:
    opened = open_source(source)
    if endpoint is None:
        fitted = opened.endpoint if isinstance(opened, Analysis) else Auc()
        endpoint = fitted if positive_from is None else usual_name(fitted)
    chosen = make_endpoint(endpoint, positive_from=positive_from)
    alone = [standalone] if isinstance(standalone, str) else list(standalone)
    labels = opened.study.modalities if isinstance(opened, Analysis) else opened.labels
    if unknown := [label for label in alone if label not in labels]:
        raise InputError(
            f"The standalone {unknown[0]!r} is none of the modalities {', '.join(labels)}."
        )
    # A procedure that cannot be run is refused before a fit is sampled.
    Procedure(chosen, ((0, None),), Claim(margin)).require_modalities(len(labels))
    if analyses.model == "latent" and (alone or not chosen.is_auc):
        subject = "a standalone algorithm" if alone else f"the {chosen.name}"
        raise InputError(f"The latent model does not apply to {subject}.")
    reference = None
    if isinstance(opened, Analysis):
        from bayes_mrmc.tasks.simulate.fitted import from_analysis  # It loads NumPyro.

        if alone:
            raise InputError("A fit's modalities are readers', so none of them can stand alone.")
        refuse_unmatched(opened.study, chosen, "a simulation")
        settings, own = opened.findings.settings, opened.procedure.priors
        own = replace(own, difference=None)
        if analyses.summary_priors is None and chosen == opened.endpoint and own != SummaryPriors():
            analyses = replace(analyses, summary_priors=own)
        opened, reference = from_analysis(opened, chosen, device, progress), settings.reference
        if settings.margin is not None and margin is None:
            note = (
                f"The fit's margin of {settings.margin:g} applies only if it is given again here."
            )
            opened = replace(opened, notes=(*opened.notes, note))
    return Setup(
        opened, chosen, tuple(sorted({*map(labels.index, alone)})), analyses, margin, reference
    )


def open_source(source: Source) -> Configuration | Analysis:
    if isinstance(source, Analysis):
        return source
    if isinstance(source, str | os.PathLike) and is_saved(Path(source)):
        return load_analysis(source)
    return load_configuration(source)
