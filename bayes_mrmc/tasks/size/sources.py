"""Read whatever a user starts with, and find the variance components of two of its modalities."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache, partial
from pathlib import Path
from typing import Any, Literal, NamedTuple

import numpy as np

from bayes_mrmc.decisions.claims import Claim
from bayes_mrmc.decisions.procedure import claim_about
from bayes_mrmc.decisions.sizing import configured, pilot
from bayes_mrmc.decisions.sizing.goal import one_arm
from bayes_mrmc.decisions.sizing.paper import Paper
from bayes_mrmc.decisions.sizing.published import Published, from_published, open_published
from bayes_mrmc.decisions.sizing.variability import Configured, Variability
from bayes_mrmc.errors import InputError, require_choice
from bayes_mrmc.estimators.endpoints import Endpoint
from bayes_mrmc.estimators.matched import refuse_unmatched
from bayes_mrmc.estimators.registry import usual_endpoint
from bayes_mrmc.models.latent import LatentFit
from bayes_mrmc.models.netcdf import is_saved
from bayes_mrmc.models.summary import SummaryPriors
from bayes_mrmc.simulation import Execution
from bayes_mrmc.simulation.configuration import (
    Configuration,
    ConfigurationSource,
    load_configuration,
)
from bayes_mrmc.simulation.quantitative.configuration import (
    QuantitativeConfiguration,
    QuantitativeSource,
)
from bayes_mrmc.simulation.roe_metz import is_preset
from bayes_mrmc.simulation.scores import makes_marks
from bayes_mrmc.spelling import option
from bayes_mrmc.study import Study, StudySource, read_study
from bayes_mrmc.study.algorithms import with_algorithms_apart
from bayes_mrmc.study.contrasts import Direction, Target
from bayes_mrmc.study.direction import refuse_reversed_scores
from bayes_mrmc.tasks.agreement.analysis import Agreement
from bayes_mrmc.tasks.agreement.sources import open_quantitative
from bayes_mrmc.tasks.analyze import Analysis, analyze, load_analysis
from bayes_mrmc.tasks.latent_findings import latent_alerts, latent_warnings
from bayes_mrmc.tasks.simulate.setup import Analyses, make_setup

type SizingSource = (
    Diagnostic | Quantitative | StudySource | ConfigurationSource | QuantitativeSource
)
type Diagnostic = Study | Analysis | Configuration | Published
type Quantitative = Agreement | QuantitativeConfiguration


def open_source(source: Any, **reading_options: Any) -> Diagnostic | Quantitative:
    """Tell a study from a saved fit, a configuration and published components, and read it."""
    opened = open_quantitative(source) or open_unless_table(source)
    if opened is None:
        return read_study(source, **reading_options)
    if reading_options:
        raise InputError(f"{', '.join(reading_options)}: these apply only to a table of readings.")
    return opened


def is_quantitative(source: Diagnostic | Quantitative, endpoint: Endpoint | None) -> bool:
    """A table without truth is quantitative unless an endpoint is named, as accuracy may be."""
    if isinstance(source, Study):
        return source.truth is None and endpoint is None
    return isinstance(source, Agreement | QuantitativeConfiguration)


def open_unless_table(source: Any) -> Diagnostic | None:
    if isinstance(source, Analysis):
        return source
    if given := open_published(source):
        return given
    if isinstance(source, Mapping | Configuration) or hasattr(type(source), "draw"):
        return load_configuration(source)
    if not isinstance(source, str | os.PathLike):
        return None
    path = Path(source)
    if path.suffix.lower() in (".irm", ".toml") or is_preset(str(path)):
        return load_configuration(path)
    return load_analysis(path) if is_saved(path) else None


class Start(NamedTuple):
    variability: Variability
    labels: tuple[str, str]
    """The labels of the test and the reference modality."""
    study: Study | None = None
    alerts: tuple[str, ...] = ()
    priors: SummaryPriors = SummaryPriors()
    """The planned study will be analysed with these."""
    sequential: bool = False
    """Whether the source says that its readers revised each score at once with an aid."""


@dataclass(frozen=True)
class Choices:
    """What a user may say about the source."""

    endpoint: Endpoint | None
    test: str | None
    reference: str | None
    standalone: Sequence[str]
    model: str | None
    effect: float | None
    draws: int
    seed: int
    device: Literal["cpu", "cuda"] | None
    progress: bool
    goal: float | None = None

    def start(self, source: Diagnostic | Quantitative) -> Start:
        require_choice("model", self.model or "summary", ("summary", "latent"))
        if isinstance(source, Study | Analysis):
            return self._from_study(source)
        if self.model:
            raise InputError(f"{option('model')} needs a pilot study or a saved fit.")
        endpoint = self.endpoint or usual_endpoint(makes_marks(getattr(source, "model", None)))
        if isinstance(source, Configuration):
            return self._from_configuration(source, endpoint)
        assert isinstance(source, Published)
        if self.standalone:
            raise InputError(f"{option('standalone')} does not apply to published figures.")
        aided = False
        if isinstance(source, Paper):
            endpoint, aided = source.measured(self.endpoint), source.aided
        usual = ("aided", "unaided") if aided else ("test", "reference")
        labels = self.test or usual[0], self.reference or usual[1]
        if labels[0] == labels[1]:
            raise InputError(f"The test and the reference are both called {labels[0]!r}.")
        if self.goal is None:
            found = from_published(source, endpoint, self.draws, self.seed, self.effect)
            return Start(found, labels, sequential=aided)
        found = from_published(source, endpoint, self.draws, self.seed)
        return Start(one_arm(found, self.goal, self.effect), self._labels(labels, (0, None)))

    def _labels(self, labels: Sequence[str], target: Target) -> tuple[str, str]:
        return labels[target[0]], "goal" if target[1] is None else labels[target[1]]

    def _from_study(self, source: Study | Analysis) -> Start:
        whole, saved = (source.study, source) if isinstance(source, Analysis) else (source, None)
        usual = saved.endpoint if saved else usual_endpoint(bool(whole.marks))
        endpoint, control = self.endpoint or usual, self.reference
        # Which modality is the reference decides what a margin means, so a fit keeps its own.
        if saved and control is None and saved.findings.settings.reference != self.test:
            control = saved.findings.settings.reference
        if saved and saved.endpoint != endpoint:
            saved = None
        study = whole = with_algorithms_apart(whole, self.standalone)
        claim = claim_about(endpoint, Claim(goal=self.goal))
        test, reference = target = claim.target(Direction.of(whole, control), self.test, "Sizing")
        if len(whole.modalities) > len(used := [each for each in target if each is not None]):
            # A joint fit would average how much the pair's readers vary with the others'.
            study = whole.subset(np.isin(whole.modality, used))
            endpoint = endpoint.without(set(whole.modalities) - set(study.modalities))
        unasked = self.endpoint is None and endpoint.is_auc
        refuse_unmatched(study, None if unasked else endpoint, "sizing")
        pair = (0, None) if reference is None else (1, 0) if test > reference else (0, 1)

        if endpoint.measures_accuracy:
            refuse_reversed_scores(study)
        own = saved.procedure.priors if saved else SummaryPriors()
        priors, borrowed = replace(own, difference=None), own.difference is not None
        variability = pilot.from_pilot(
            study, endpoint, priors, pair, self.draws, self.seed, self.goal
        )
        notes, alerts = [*whole.notes, *variability.notes], []
        if self.model == "latent":
            latent = self._latent(study, endpoint, saved)
            variability = _with_latent_draws(variability, latent, pair, self.seed, self.goal)
            alerts = latent_alerts(latent)
            notes += latent_warnings(latent)
            borrowed |= bool(saved and saved.latent and saved.latent.priors.skill_correlation)
        if borrowed:
            notes.append("The fit's prior on the difference is not used in sizing.")
        labels = self._labels(whole.modalities, target)
        return Start(replace(variability, notes=tuple(notes)), labels, whole, tuple(alerts), priors)

    def _latent(self, study: Study, endpoint: Endpoint, saved: Analysis | None) -> LatentFit:
        """Fit with a saved fit's sampler and priors, but for the one that ties the modalities."""
        if study.clusters:
            raise InputError("The latent model's components are those of independent cases.")
        priors = sampler = None
        if saved and saved.latent:
            if saved.study is study and not saved.latent.priors.skill_correlation:
                return saved.latent
            priors = replace(saved.latent.priors, skill_correlation=0.0)
            sampler = saved.latent.settings
        fit = analyze(
            study,
            model="latent",
            endpoint=endpoint,
            latent_priors=priors,
            sampler=sampler,
            seed=self.seed,
            device=self.device,
            progress=self.progress,
        )
        assert fit.latent is not None
        return fit.latent

    def _from_configuration(self, source: Configuration, endpoint: Endpoint) -> Start:
        analyses = Analyses(Claim(goal=self.goal))
        setup = make_setup(source, endpoint, None, self.standalone, analyses, Execution(), 0)
        pair = analyses.claim.target(setup.direction(self.reference), self.test, "Sizing")
        model, design, labels = setup.simulator, setup.design(), source.labels
        effects = cache(partial(setup.effects, design, pair))
        if self.effect is not None:
            model = effects().at(self.effect)
        truth = setup.truth(model, design) if endpoint.has_formula or self.effect is None else None
        variability = configured.from_simulator(
            model, endpoint, pair, design, truth, self.draws, self.seed, self.device, self.goal
        )
        own, notes = Configured(model, pair, effects, setup.measure), source.notes
        if source.sizes or source.like or source.studies or source.seed is not None:
            notes += (
                "Of the configuration's design and run, sizing keeps only the mix of classes and "
                "the size of clusters.",
            )
        variability = replace(variability, configured=own, notes=notes)
        return Start(variability, self._labels(labels, pair))


def _with_latent_draws(
    found: Variability, fit: LatentFit, target: Target, seed: int, goal: float | None
) -> Variability:
    """A pilot's variability with the latent posterior's draws, which are of the smooth AUC."""
    test, reference = target
    total = difference = fit.auc_components(test, reference)
    if reference is None:
        effects = fit.auc(test) - (goal or 0.0)
    else:
        total = 2 * (fit.auc_components(test) + fit.auc_components(reference)) - difference
        effects = fit.difference(test, reference)
    chosen = np.resize(np.random.default_rng(seed).permutation(len(total)), len(found.draws))
    return replace(
        found,
        description="the pilot's posterior under the latent model",
        draws=np.maximum(np.stack([difference, total], axis=1), 0)[chosen],
        effect_draws=effects[chosen],
    )
