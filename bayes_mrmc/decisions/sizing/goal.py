"""A performance goal is sized as a standalone modality that always scores exactly the goal."""

from dataclasses import replace

import numpy as np

from bayes_mrmc.decisions.sizing.variability import Variability, growth
from bayes_mrmc.errors import InputError
from bayes_mrmc.estimators.cell_index import Cells
from bayes_mrmc.estimators.cells import Measurements, Readings
from bayes_mrmc.study.contrasts import Pair, Target

_OF_PAPER = (
    "A paper's standard error is that of a difference, and says little of one modality. For a "
    "goal, the variance comes from the paper's two values and from the prior."
)


def as_pair(found: Measurements, target: Target, goal: float | None) -> tuple[Measurements, Pair]:
    """For one modality, add the goal as a last one, whose only reader read every case."""
    (test, reference), cells = target, found.cells
    if reference is not None:
        return found, (test, reference)

    def with_goal(stratum: Readings) -> Readings:
        cases, (count, total) = np.unique(stratum.case), stratum.shape
        added = np.full(cases.size, count), cases, np.zeros(cases.size)
        own = stratum.cell, stratum.case, stratum.value
        cell, case, value = map(np.append, own, added)
        return Readings(cell, case, value, (count + 1, total))

    more = Cells(
        np.r_[cells.modality, cells.modalities], np.r_[cells.reader, cells.reader.max() + 1]
    )
    estimate, strata = np.append(found.estimate, [goal]), [*map(with_goal, found.strata)]
    return replace(found, cells=more, estimate=estimate, strata=strata), (test, cells.modalities)


def one_arm(two: Variability, goal: float, planned: float | None) -> Variability:
    """From the components of two modalities, whose mean is taken for the test's.

    A paper's grow where the `planned` effect puts the test further from a bound than that mean.
    """
    if not two.has_sum:
        raise InputError("A goal needs each modality's components, and not only the difference's.")
    draws = (two.draws.sum(axis=1, keepdims=True) / 4).repeat(2, axis=1)
    effect, effects = None, None
    if (weights := two.paper_weights) is not None and two.effect_draws is not None:
        assert two.effect is not None
        # A paper's value is as uncertain as one modality is in the paper's design.
        effect = two.reference_level + two.effect - goal
        errors = (two.effect_draws - two.effect) / np.sqrt(two.draws[:, 0] @ weights)
        effects = effect + errors * np.sqrt(draws[:, 0] @ weights)
        level = goal + (effect if planned is None else planned)
        draws *= growth(two.endpoint, (two.reference_level, goal + effect), (level,))
    return replace(
        two,
        draws=draws,
        point=(two.point.sum(axis=0, keepdims=True) / 4).repeat(2, axis=0),
        sampling=replace(two.sampling, standalone=(False, True)),
        reference_level=goal,
        unbiased=None,
        effect=effect,
        effect_draws=effects,
        sd_slope=None,
        changes=None,
        changes_calls=False,
        paper_weights=None,
        notes=two.notes if two.paper_weights is None else (*two.notes, _OF_PAPER),
    )
