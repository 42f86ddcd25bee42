"""What is simulated and how each study is analysed, settled once for `simulate` and `operating`."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import jax
import numpy as np

from bayes_mrmc.decisions.claims import Claim
from bayes_mrmc.decisions.procedure import Procedure
from bayes_mrmc.decisions.sizing.paper import Paper
from bayes_mrmc.decisions.sizing.published import open_published
from bayes_mrmc.decisions.trial import Trial
from bayes_mrmc.errors import InputError, require_choice
from bayes_mrmc.estimators.dense import Frame
from bayes_mrmc.estimators.endpoints import Endpoint
from bayes_mrmc.estimators.means import Mean
from bayes_mrmc.estimators.registry import PositiveFrom, like_fitted, make_endpoint, usual_endpoint
from bayes_mrmc.models.latent import LatentPriors
from bayes_mrmc.models.netcdf import is_saved
from bayes_mrmc.models.sampler_settings import MappedSettings
from bayes_mrmc.models.summary import SummaryPriors
from bayes_mrmc.runtime import computing, device_name, require_seed
from bayes_mrmc.simulation import Clustered, Design, Execution, Job, Ratings, Run, run_jobs
from bayes_mrmc.simulation.configuration import (
    Configuration,
    ConfigurationSource,
    load_configuration,
)
from bayes_mrmc.simulation.effects import Effects, effect_path
from bayes_mrmc.simulation.population import READERS, Population, population_values
from bayes_mrmc.simulation.scores import Simulator, layers, makes_marks
from bayes_mrmc.simulation.standalone import design_with_algorithms, with_algorithms
from bayes_mrmc.simulation.timings import Timings
from bayes_mrmc.spelling import option
from bayes_mrmc.study.contrasts import Direction, Target
from bayes_mrmc.tasks.analyze import Analysis, load_analysis
from bayes_mrmc.tasks.result import pick

type Source = ConfigurationSource | Analysis | Paper

DEFAULT_STUDIES = {"summary": 10_000, "interim": 2_000, "latent": 400}

_ROUGH_READERS = 96


@partial(jax.jit, static_argnums=(0, 2))
def _exact(endpoint: Endpoint, simulator: Simulator, design: Design) -> jax.Array:
    return endpoint.true_values(simulator, Frame(design, endpoint.strata))


@dataclass(frozen=True)
class Analyses:
    """How each study is to be analysed. None leaves a setting at its default."""

    claim: Claim = field(default_factory=Claim)
    model: str = "summary"
    summary_priors: SummaryPriors | None = None
    latent_priors: LatentPriors | None = None
    sampler: MappedSettings | None = None
    covariance: str | None = None
    fixed: str | None = None

    def __post_init__(self) -> None:
        require_choice("model", self.model, ("summary", "latent"))
        if self.model != "latent" and (self.latent_priors or self.sampler):
            raise InputError(f"Latent priors and a sampler need {option('model', 'latent')}.")
        if self.sampler is not None and not isinstance(self.sampler, MappedSettings):
            raise InputError("The sampler of simulated studies is set by MappedSettings.")

    def settings(self) -> dict[str, Any]:
        """Give them by name, with the priors and the sampler that the model will use."""
        found = pick(self, "model", "covariance", "fixed", "latent_priors", "sampler")
        if self.model == "latent":
            found["latent_priors"] = self.latent_priors or LatentPriors()
            found["sampler"] = self.sampler or MappedSettings()
        return found | {"summary_priors": self.summary_priors or SummaryPriors()}


@dataclass(frozen=True, eq=False)
class Setup:
    configuration: Configuration
    endpoint: Endpoint
    standalone: tuple[int, ...]
    analyses: Analyses
    execution: Execution
    seed: int

    @property
    def labels(self) -> tuple[str, ...]:
        return self.configuration.labels

    @cached_property
    def simulator(self) -> Simulator:
        model = self.configuration.model
        return with_algorithms(model, self.standalone) if self.standalone else model

    def direction(self, reference: str | None, test: str | None = None) -> Direction:
        if reference is None and self.configuration.reference != str(test):
            reference = self.configuration.reference
        if (observed := self.configuration.observed) is not None:
            return Direction.of(observed, reference)
        return Direction(self.labels, reference, standalone=self.standalone)

    def studies(self, given: int | None, kind: str) -> int:
        choices = given, self.configuration.studies, DEFAULT_STUDIES[kind]
        return next(each for each in choices if each is not None)

    def design(self, given: Design | None = None, **sizes: int | None) -> Design:
        if given is not None and any(size is not None for size in sizes.values()):
            raise InputError("Give either a design or sizes, not both.")
        design = given or self.configuration.design(**sizes)
        design.require_modalities(len(self.labels))
        return design_with_algorithms(design, self.standalone) if self.standalone else design

    def trial(
        self, design: Design, targets: tuple[Target, ...], methods: tuple[str, ...], intervals: bool
    ) -> Trial:
        own = self.analyses
        priors = own.summary_priors or SummaryPriors()
        procedure = Procedure(self.endpoint, targets, own.claim, priors, own.covariance, own.fixed)
        latent = own.latent_priors or LatentPriors(), own.sampler or MappedSettings()
        return Trial(design, procedure, methods, intervals, *latent, self.measure(design))

    def measure(self, design: Design) -> Endpoint:
        """Return the endpoint as it reads the simulated scores."""
        if self.configuration.observed is not None:
            return self.endpoint.of_calls()
        model, labels = self.configuration.model, dict(zip(self.labels, design.labels, strict=True))
        if isinstance(model, Timings):  # For a ratio, a paper's values are logs already.
            return Mean(lower_is_better=self.endpoint.lower_is_better)
        alone = [self.labels[each] for each in self.standalone]
        calls = isinstance(model, Ratings) and model.lowest == 0
        return self.endpoint.for_simulation(labels, alone, calls)

    def positive_share(self, design: Design) -> float:
        """Return the mix of classes, where the endpoint's true value can depend on it."""
        return float(design.truth.mean()) if self.endpoint.depends_on_mix else 0.5

    def truth(self, simulator: Simulator, design: Design, readers: int = READERS) -> Population:
        if not self.endpoint.has_formula:
            return population_values(simulator, self.endpoint, self.positive_share(design), readers)
        with computing("cpu"):
            values = np.asarray(_exact(self.measure(design), simulator, design))
        return Population(values, np.zeros((values.size, values.size)))

    def effects(self, design: Design, target: Target, shift: bool = False) -> Effects:
        """Offer the simulator at any true effect. Only the test modality changes."""
        goal = self.analyses.claim.goal or 0.0

        def difference(simulator: Simulator, readers: int = READERS) -> float:
            return self.truth(simulator, design, readers).of(target).value - goal

        shift &= not self.endpoint.of_marks  # Shifted scores have no marks.
        path = effect_path(self.simulator, target[0], self.endpoint.follows_threshold, shift)
        rough = None if self.endpoint.has_formula else partial(difference, readers=_ROUGH_READERS)
        return Effects(path, difference, rough)

    def run(self, jobs: Sequence[Job], studies: int, **asked: object) -> list[Run]:
        """`asked` holds the command's own choices. Checkpoints store these names, so keep them."""
        asked |= self.analyses.settings() | {
            "configuration": jax.tree.leaves(self.configuration.model),
            "endpoint": (self.endpoint.name, self.endpoint),
            "standalone": self.standalone,
            **pick(self.analyses.claim, "margin", "goal"),
        }
        one_by_one = self.analyses.model == "latent" and device_name(self.execution.device) == "cpu"
        execution = replace(self.execution, batch=1 if one_by_one else None, request=asked)
        return run_jobs(jobs, studies, execution)

    def warnings(self, designs: Sequence[Design]) -> list[str]:
        said = [*self.configuration.notes]
        is_clustered = any(isinstance(each, Clustered) for each in layers(self.simulator))
        if not is_clustered and any(each.cluster is not None for each in designs):
            said.append(
                "The analyses count patients, but their regions were simulated as independent. "
                "Add [clusters] to correlate them."
            )
        readers = np.delete([each.cells.sum(axis=1) for each in designs], self.standalone, axis=1)
        if (readers == 1).any() and self.configuration.observed is None:
            said.append(
                "A modality with one reader is analysed as that reader's own, but judged here "
                "against the reader population, so reader variance shows as error. If it is an "
                f"algorithm, say so with {option('standalone')}."
            )
        return said

    def content(self) -> dict[str, Any]:
        """Return its part of a result's JSON."""
        return self.analyses.settings() | {
            "configuration": {"name": self.configuration.name, "parameters": self.simulator},
            "endpoint": self.endpoint.name,
            "standalone": [self.labels[each] for each in self.standalone],
            "margin": self.analyses.claim.margin,
            "seed": self.seed,
            "device": device_name(self.execution.device),
        }


def make_setup(
    source: Source,
    endpoint: str | Endpoint | None,
    positive_from: PositiveFrom | None,
    standalone: str | Sequence[str],
    analyses: Analyses,
    execution: Execution,
    seed: int | None = None,
) -> Setup:
    opened = open_source(source)
    if isinstance(opened, Paper):
        from bayes_mrmc.decisions.sizing.paper_simulator import calibrated_to

        if standalone:
            raise InputError(f"{option('standalone')} does not apply to published figures.")
        asked = make_endpoint(endpoint or opened.endpoint, positive_from=positive_from)
        opened = calibrated_to(opened, endpoint := opened.measured(asked))
    has_marks = not isinstance(opened, Analysis) and makes_marks(opened.model)
    chosen = opened.endpoint if isinstance(opened, Analysis) else usual_endpoint(has_marks)
    if endpoint is not None:
        chosen = make_endpoint(endpoint, positive_from=positive_from)
    elif positive_from is not None:
        chosen = like_fitted(chosen, positive_from=positive_from)
    if chosen.of_marks and not has_marks:
        raise InputError(
            f"The {chosen.name} needs marks, which only a configuration with [search] simulates. "
            "A pilot or a fit can still be given to `size`."
        )
    alone = [standalone] if isinstance(standalone, str) else list(standalone)
    labels = opened.study.modalities if isinstance(opened, Analysis) else opened.labels
    if unknown := [label for label in alone if label not in labels]:
        listed = ", ".join(labels)
        raise InputError(f"The standalone {unknown[0]!r} is none of the modalities {listed}.")
    # A procedure that cannot be run is refused before a fit is sampled.
    (procedure := Procedure(chosen, ((0, None),), analyses.claim)).require_modalities(len(labels))
    analyses = replace(analyses, claim=procedure.claim)
    if analyses.model == "latent" and (alone or not chosen.is_auc):
        subject = "a standalone algorithm" if alone else f"the {chosen.name}"
        raise InputError(f"The latent model does not apply to {subject}.")
    if isinstance(opened, Analysis):
        from bayes_mrmc.tasks.simulate.fitted import from_analysis  # It loads NumPyro.

        if alone:
            raise InputError("A fit's modalities are readers', so none of them can stand alone.")
        if analyses.summary_priors is None and chosen == opened.endpoint:
            own = replace(opened.procedure.priors, difference=None)
            analyses = replace(analyses, summary_priors=own)
        opened = from_analysis(opened, chosen, analyses.claim, execution)
    require_seed(seed := (opened.seed or 0) if seed is None else seed)
    algorithms = tuple(sorted({*map(labels.index, alone)}))
    return Setup(opened, chosen, algorithms, analyses, execution, seed)


def open_source(source: Source) -> Configuration | Analysis | Paper:
    if given := open_published(source):
        if not isinstance(given, Paper):
            raise InputError("Variance components can be sized, but give no simulator.")
        return given
    if isinstance(source, str | os.PathLike) and is_saved(Path(source)):
        return load_analysis(source)
    return source if isinstance(source, Analysis | Paper) else load_configuration(source)
