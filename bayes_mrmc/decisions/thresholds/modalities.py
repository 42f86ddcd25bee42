"""Thresholds for every modality of a study, and the differences in risk between them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Float

from bayes_mrmc.decisions.thresholds.choice import Choice, choose
from bayes_mrmc.decisions.thresholds.comparison import (
    ObservedErrors,
    RiskDifference,
    compare,
    observed_errors,
)
from bayes_mrmc.decisions.thresholds.costs import ErrorCosts
from bayes_mrmc.decisions.thresholds.population import make_population, reader_noise
from bayes_mrmc.decisions.thresholds.readers import ReaderCurve
from bayes_mrmc.decisions.thresholds.risk import RiskCurve
from bayes_mrmc.models.standalone import design_effects, fit_standalone
from bayes_mrmc.study.study import Study

_STANDALONE, _READERS, _PAIRING, _CASES = 1, 2, 3, 4
"""Each modality starts these random streams afresh, so adding one changes no other."""


@dataclass(frozen=True, eq=False, repr=False)
class Decision:
    """One modality's threshold, with the posterior behind it."""

    choice: Choice
    curve: RiskCurve
    errors: ObservedErrors
    readers: Mapping[str, Choice]
    """Each reader's own optimum. Its alternative `common` is the population's threshold."""
    design_effects: Float[np.ndarray, " truth"] | None
    """They allow for a standalone algorithm's clusters or replicates."""

    @property
    def model(self) -> str:
        return "reader population" if self.readers else "standalone"


type Decisions = Mapping[str, Decision]


class FittedReaders(NamedTuple):
    """The readers' curves in each modality of a study that the latent model was fitted to."""

    study: Study
    curves: list[dict[int, ReaderCurve]]


def has_population(study: Study) -> Bool[np.ndarray, " modality"]:
    """Whether each modality has several readers. Otherwise it is an algorithm or one reader."""
    read = np.zeros((len(study.modalities), len(study.readers)), bool)
    read[study.modality, study.reader] = True
    return read.sum(axis=1) > 1


def decide(
    study: Study,
    latent: FittedReaders | None,
    costs: ErrorCosts,
    current: Mapping[str, float],
    level: float,
    tolerance: float,
    seed: int,
) -> dict[str, Decision]:
    """`latent` must hold the modalities that have a population of readers."""
    draws, decisions = len(costs.ratio.draws), {}
    if latent is not None:
        names = latent.study.readers
        noise = reader_noise(np.random.default_rng([seed, _READERS]), len(names), draws)
    several = has_population(study)
    for index, label in enumerate(study.modalities):
        panel, effects = {}, None
        if latent is not None and several[index]:
            place = latent.study.modalities.index(label)
            panel, generator = latent.curves[place], np.random.default_rng([seed, _CASES, place])
            population = make_population(generator, panel, noise)
            rates = population.rates
        else:
            rows = study.modality == index
            score, case = study.score[rows], study.case[rows]
            positive = study.require_truth()[case]
            if study.cluster is not None or study.replicate is not None:
                unit = case if study.cluster is None else study.cluster[case]
                effects = design_effects(score, positive, unit)
            generator = np.random.default_rng([seed, _STANDALONE])
            rates = fit_standalone(generator, score, positive, draws, effects)
        curve = RiskCurve(rates, costs, study.negated)
        in_use = {"current": current[label]} if label in current else {}
        choice, readers = choose(curve, level, tolerance, in_use), {}
        for reader, own in panel.items():
            own_curve = replace(curve, rates=population.member(generator, own), splits_gaps=True)
            common = {"common": choice.threshold}
            readers[names[reader]] = choose(own_curve, level, tolerance, common)
        errors = observed_errors(study, index, curve)
        decisions[label] = Decision(choice, curve, errors, readers, effects)
    return decisions


def risk_differences(
    decisions: Decisions, pairs: Sequence[tuple[int, int]], level: float, seed: int
) -> tuple[RiskDifference, ...]:
    labels, differences = list(decisions), []
    for pair in pairs:
        names = labels[pair[0]], labels[pair[1]]
        test, reference = (decisions[name] for name in names)
        errors = None if test.readers and reference.readers else (test.errors, reference.errors)
        generator, curves = np.random.default_rng([seed, _PAIRING]), (test.curve, reference.curve)
        differences.append(compare(generator, names, curves, errors, level))
    return tuple(differences)
