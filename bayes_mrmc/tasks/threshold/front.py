"""Check the question, fit what it needs, and decide."""

import math
from collections.abc import Mapping, Sequence
from numbers import Real
from typing import TYPE_CHECKING, Literal

import numpy as np

from bayes_mrmc.decisions.thresholds.costs import ScoreCost, make_costs
from bayes_mrmc.decisions.thresholds.modalities import (
    FittedReaders,
    decide,
    has_population,
    risk_differences,
)
from bayes_mrmc.decisions.thresholds.uncertain import Belief
from bayes_mrmc.errors import InputError, require_probability
from bayes_mrmc.runtime import device_name, host_device_name, require_seed
from bayes_mrmc.study import Study, StudySource, read_study
from bayes_mrmc.study.algorithms import with_algorithms_apart
from bayes_mrmc.study.contrasts import Direction
from bayes_mrmc.study.direction import refuse_reversed_scores
from bayes_mrmc.tasks.threshold.result import Thresholds

if TYPE_CHECKING:
    from bayes_mrmc.models.latent import LatentFit

DRAWS = 4000


def threshold(
    study: StudySource,
    cost_ratio: Belief,
    prevalence: Belief | None = None,
    *,
    current: float | Mapping[str | None, float] | None = None,
    miss_cost: ScoreCost | None = None,
    false_alarm_cost: ScoreCost | None = None,
    standalone: str | Sequence[str] = (),
    reference: str | None = None,
    level: float = 0.95,
    tolerance: float = 0.05,
    fit: "LatentFit | None" = None,
    seed: int = 0,
    device: Literal["cpu", "cuda"] | None = None,
    progress: bool = True,
) -> Thresholds:
    """Each modality's threshold of least posterior expected risk (after Haimerl 2022).

    With c the cost of a miss over that of a false alarm, risk is FPR + c FNR or, at a prevalence
    p, (1 - p) FPR + p c FNR. The sample's prevalence is never used. Either may be a number, a
    range (low, high), a SciPy distribution or an array of draws.

    A modality with one reader is an algorithm. With several readers, the threshold is the one that
    all of their population would apply.

    Args:
        current: A threshold in use, to be priced: one number, or one for each modality label.
        miss_cost, false_alarm_cost: They map an array of scores to factors on the error's cost.
        standalone: The label of a reader or modality that is an algorithm. There may be several.
        reference: The control, which the others are compared with. Default: by the labels.
        level: The probability of each interval.
        tolerance: The share of extra risk that counts as near-optimal.

    Computation:
        fit: A latent fit of the same readings, such as an earlier result's `latent`.
        seed: Of all random draws.
        device: Default: the best one present.
        progress: Draw a bar on standard error, in a terminal or notebook.
    """
    require_probability("level", level)
    if not 0 <= tolerance < math.inf:
        raise InputError(f"tolerance must be 0 or more, such as 0.05; got {tolerance}.")
    require_seed(seed)
    used = host_device_name(device)
    costs = make_costs(
        np.random.default_rng(seed), DRAWS, cost_ratio, prevalence, false_alarm_cost, miss_cost
    )
    study = read_study(study)
    refuse_reversed_scores(study)
    study = with_algorithms_apart(study, standalone)
    study.require_one_direction()
    _require_both_classes(study)
    pairs = Direction.of(study, reference).pairs
    present = _current_thresholds(study, current)
    costs.factors(-study.score if study.negated else study.score)  # fail before a long fit

    latent = readers = None
    if has_population(study).any():
        from bayes_mrmc.decisions.thresholds.latent import fit_readers, reader_curves

        latent = fit_readers(study, fit, reference, seed, device, progress)
        curves = reader_curves(latent.study, latent.categories, latent.draws, DRAWS)
        readers, used = FittedReaders(latent.study, curves), used if fit else device_name(device)
    elif fit is not None:
        raise InputError("A latent fit is for readers, and no modality here has more than one.")
    decisions = decide(study, readers, costs, present, level, tolerance, seed)
    contrasts = risk_differences(decisions, pairs, level, seed)
    return Thresholds(study, costs, decisions, contrasts, latent, level, tolerance, seed, used)


def _require_both_classes(study: Study) -> None:
    seen = np.zeros((len(study.modalities), len(study.readers), 2), bool)
    seen[study.modality, study.reader, study.require_truth()[study.case].astype(int)] = True
    for label, readers in zip(study.modalities, seen, strict=True):
        holder = "the table" if len(study.modalities) == 1 else f"modality {label!r}"
        for name, present in zip(("negative", "positive"), readers.any(axis=0), strict=True):
            if not present:
                raise InputError(
                    f"A threshold needs both negative and positive cases, but {holder} has one "
                    f"class only: no case is {name}."
                )
        if readers.all(axis=1).sum() < min(readers.any(axis=1).sum(), 2):
            raise InputError(
                f"In {holder}, fewer than two readers scored both a negative and a positive case, "
                "which says nothing of a population of readers. Keep one reader with --where, or "
                "pool them with `--reader-column none`."
            )


def _current_thresholds(
    study: Study, current: float | Mapping[str | None, float] | None
) -> dict[str, float]:
    """The key None stands for every modality that has no threshold of its own."""
    if current is None:
        return {}
    given = current if isinstance(current, Mapping) else {None: current}
    thresholds: dict[str, float] = {}
    for label, value in sorted(given.items(), key=lambda item: item[0] is not None):
        if not isinstance(value, Real) or not math.isfinite(value):
            raise InputError(f"The current threshold must be a finite number; got {value!r}.")
        if label is not None and str(label) not in study.modalities:
            raise InputError(
                f"The current threshold names {label!r}, but the modalities are "
                f"{', '.join(map(repr, study.modalities))}."
            )
        thresholds |= dict.fromkeys(study.modalities if label is None else [str(label)], value)
    return thresholds
