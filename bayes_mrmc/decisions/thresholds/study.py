"""Thresholds for every modality of a study, and the differences in risk between them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
from jaxtyping import Bool, Float

from bayes_mrmc.decisions.thresholds.choice import Choice, choose
from bayes_mrmc.decisions.thresholds.comparison import (
    Errors,
    RiskDifference,
    compare,
    observed_errors,
)
from bayes_mrmc.decisions.thresholds.costs import Costs
from bayes_mrmc.decisions.thresholds.population import make_population, reader_noise
from bayes_mrmc.decisions.thresholds.readers import reader_curves
from bayes_mrmc.decisions.thresholds.risk import RiskCurve
from bayes_mrmc.models.latent import LatentFit
from bayes_mrmc.models.standalone import design_effects, fit_standalone
from bayes_mrmc.study.study import Study

_STANDALONE, _READERS, _PAIRING, _CASES = 1, 2, 3, 4
"""Random streams. Each modality starts afresh, so adding one leaves the others as they were."""


@dataclass(frozen=True, eq=False, repr=False)
class Decision:
    """One modality's threshold, with the posterior behind it."""

    model: Literal["standalone", "reader population"]
    choice: Choice
    curve: RiskCurve
    errors: Errors
    readers: Mapping[str, Choice]
    """Each reader's own optimum. Its alternative `common` is the population's threshold."""
    design_effects: Float[np.ndarray, " truth"] | None
    """Of a standalone algorithm's clusters or replicates."""


def has_population(study: Study) -> Bool[np.ndarray, " modality"]:
    """Modalities with several readers. The others are an algorithm, or one reader alone."""
    read = np.zeros((len(study.modalities), len(study.readers)), bool)
    read[study.modality, study.reader] = True
    return read.sum(axis=1) > 1


def decide(
    study: Study,
    latent: LatentFit | None,
    costs: Costs,
    current: Mapping[str, float],
    level: float,
    tolerance: float,
    seed: int,
) -> dict[str, Decision]:
    """`latent` must hold the modalities that have a population of readers."""
    draws, decisions = len(costs.ratio.draws), {}
    if latent is not None:
        curves = reader_curves(latent.study, latent.categories, latent.draws, draws)
        names = latent.study.readers
        noise = reader_noise(np.random.default_rng([seed, _READERS]), len(names), draws)
    for index, (label, several) in enumerate(
        zip(study.modalities, has_population(study), strict=True)
    ):
        panel, effects = {}, None
        if latent is not None and several:
            place = latent.study.modalities.index(label)
            panel, generator = curves[place], np.random.default_rng([seed, _CASES, place])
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
        choice = choose(
            curve, level, tolerance, {"current": current[label]} if label in current else {}
        )
        readers = {
            names[reader]: choose(
                RiskCurve(
                    population.member(generator, own), costs, study.negated, splits_gaps=True
                ),
                level,
                tolerance,
                {"common": choice.threshold},
            )
            for reader, own in panel.items()
        }
        decisions[label] = Decision(
            "reader population" if panel else "standalone",
            choice,
            curve,
            observed_errors(study, index, curve),
            readers,
            effects,
        )
    return decisions


def risk_differences(
    decisions: Mapping[str, Decision], pairs: Sequence[tuple[int, int]], level: float, seed: int
) -> tuple[RiskDifference, ...]:
    labels, differences = list(decisions), []
    for pair in pairs:
        names = labels[pair[0]], labels[pair[1]]
        test, reference = (decisions[name] for name in names)
        joint = test.model == reference.model == "reader population"
        differences.append(
            compare(
                np.random.default_rng([seed, _PAIRING]),
                names,
                (test.curve, reference.curve),
                None if joint else (test.errors, reference.errors),
                level,
            )
        )
    return tuple(differences)
