"""From an opened source to the variance components of the two modalities that are compared."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache, partial
from typing import Literal, NamedTuple

import numpy as np

from bayes_mrmc.decisions.sizing import configured, pilot, published
from bayes_mrmc.decisions.sizing.variability import Configured, Variability
from bayes_mrmc.errors import InputError, require_choice
from bayes_mrmc.estimators.endpoints import Auc, Endpoint
from bayes_mrmc.estimators.matched import refuse_unmatched
from bayes_mrmc.models.latent import LatentFit
from bayes_mrmc.models.summary import SummaryPriors
from bayes_mrmc.simulation import Execution
from bayes_mrmc.simulation.configuration import Configuration
from bayes_mrmc.study import Study
from bayes_mrmc.study.algorithms import with_algorithms_apart
from bayes_mrmc.study.contrasts import Direction, Pair
from bayes_mrmc.study.direction import refuse_reversed_scores
from bayes_mrmc.tasks.analyze import Analysis, analyze
from bayes_mrmc.tasks.latent_findings import latent_alerts, latent_warnings
from bayes_mrmc.tasks.simulate.setup import Analyses, make_setup
from bayes_mrmc.tasks.size.sources import Diagnostic, Quantitative

_MOSTLY = 0.75
"""A pilot with this share of its scores unchanged is taken for aided reading."""
_AIDED = (
    "Most of the pilot's scores are the same in both modalities, as in aided reading. Its variance "
    "components do not show how readers' use of the aid moves power. For a closer figure, size a "
    "configuration with [aided]."
)


class Start(NamedTuple):
    variability: Variability
    labels: tuple[str, str]
    """Of the test and the reference modality."""
    study: Study | None = None
    alerts: tuple[str, ...] = ()
    priors: SummaryPriors = SummaryPriors()
    """Those with which the planned study will be analysed."""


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

    def start(self, source: Diagnostic | Quantitative) -> Start:
        require_choice("model", self.model or "summary", ("summary", "latent"))
        if isinstance(source, Analysis) and self.reference is None:
            # Which modality is the reference decides what a margin means, so a fit keeps its own.
            saved = source.findings.settings.reference
            return replace(self, reference=None if saved == self.test else saved)._from_study(
                source
            )
        if isinstance(source, Study | Analysis):
            return self._from_study(source)
        if self.model:
            raise InputError("--model needs a pilot study or a saved fit.")
        endpoint = self.endpoint or Auc()
        if isinstance(source, Configuration):
            return self._from_configuration(source, endpoint)
        assert isinstance(source, published.Published)
        if self.standalone:
            raise InputError("--standalone needs a pilot study, a saved fit or a configuration.")
        if endpoint != endpoint.of_calls():
            raise InputError("Published components have no scores to which a threshold applies.")
        labels = self.test or "test", self.reference or "reference"
        if labels[0] == labels[1]:
            raise InputError(f"The test and the reference are both called {labels[0]!r}.")
        return Start(published.from_published(source, endpoint, self.draws, self.seed), labels)

    def _from_study(self, source: Study | Analysis) -> Start:
        whole, saved = (source.study, source) if isinstance(source, Analysis) else (source, None)
        endpoint = self.endpoint or (saved.endpoint if saved else Auc())
        if saved and saved.endpoint != endpoint:
            saved = None
        whole = with_algorithms_apart(whole, self.standalone)
        test, reference = Direction.of(whole, self.reference).one_pair(self.test, "Sizing")
        study, endpoint = _two_modalities(whole, endpoint, (test, reference))
        unasked = self.endpoint is None and endpoint.is_auc
        refuse_unmatched(study, None if unasked else endpoint, "sizing")
        pair = (1, 0) if test > reference else (0, 1)

        refuse_reversed_scores(study)
        own = saved.procedure.priors if saved else SummaryPriors()
        priors, borrowed = replace(own, difference=None), own.difference is not None
        variability = pilot.from_pilot(study, endpoint, priors, pair, self.draws, self.seed)
        variability = pilot.with_unbiased(variability, study, endpoint, pair)
        notes = [*whole.notes, *variability.notes]
        # Decisions of 0 or 1 are mostly the same in any two modalities.
        if np.unique(study.score).size > 2 and _unchanged_share(study) >= _MOSTLY:
            notes.append(_AIDED)
        alerts: list[str] = []
        if self.model == "latent":
            latent = self._latent(study, endpoint, saved)
            variability = configured.from_latent(variability, latent, pair, self.seed)
            alerts = latent_alerts(latent)
            notes += latent_warnings(latent)
            borrowed |= bool(saved and saved.latent and saved.latent.priors.skill_correlation)
        if borrowed:
            notes.append("The fit's prior on the difference is not used in sizing.")
        labels = whole.modalities[test], whole.modalities[reference]
        return Start(replace(variability, notes=tuple(notes)), labels, whole, tuple(alerts), priors)

    def _latent(self, study: Study, endpoint: Endpoint, saved: Analysis | None) -> LatentFit:
        """With a saved fit's sampler and priors, but for the one that ties modalities together."""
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
        setup = make_setup(source, endpoint, None, self.standalone, Analyses(), Execution(), 0)
        pair = setup.direction(self.reference).one_pair(self.test, "Sizing")
        model, design, labels = setup.simulator, setup.design(), source.labels
        effects = cache(partial(setup.effects, design, pair))
        if self.effect is not None:
            model = effects().at(self.effect)
        truth = setup.truth(model, design) if endpoint.has_formula or self.effect is None else None
        variability = configured.from_simulator(
            model, endpoint, pair, design, truth, self.draws, self.seed, self.device
        )
        own = Configured(model, pair, effects, setup.measure)
        variability = replace(variability, configured=own)
        notes = source.notes
        if source.sizes or source.like or source.studies or source.seed is not None:
            notes += (
                "Of the configuration's design and run, sizing keeps only the mix of classes and "
                "the size of clusters.",
            )
        return Start(replace(variability, notes=notes), (labels[pair[0]], labels[pair[1]]))


def _two_modalities(study: Study, endpoint: Endpoint, pair: Pair) -> tuple[Study, Endpoint]:
    """The pair alone: a joint fit would average how much its readers vary with the others'."""
    if len(study.modalities) == 2:
        return study, endpoint
    two = study.subset(np.isin(study.modality, pair))
    return two, endpoint.without(set(study.modalities) - set(two.modalities))


def _unchanged_share(study: Study) -> float:
    """Of the cases that a reader scored in both modalities; 0 if there are none."""
    reading = study.reader.astype(np.int64) * len(study.cases) + study.case
    first = study.modality == 0
    _, here, there = np.intersect1d(reading[first], reading[~first], return_indices=True)
    return float((study.score[first][here] == study.score[~first][there]).sum() / max(here.size, 1))
