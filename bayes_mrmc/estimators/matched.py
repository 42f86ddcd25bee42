"""Calls against scores, compared where that is fair: at the specificity of the calls.

The ROC curve of calls is two straight lines through one point, so its area is less than that of
the very scores that were cut to make the calls.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from scipy import special

from bayes_mrmc.errors import InputError
from bayes_mrmc.estimators.endpoints import (
    Cell,
    CellEstimate,
    Endpoint,
    distinct_scores,
    mixes_calls_and_scores,
)
from bayes_mrmc.estimators.ranks import Values
from bayes_mrmc.spelling import option
from bayes_mrmc.study import Study
from bayes_mrmc.study.contrasts import Direction, Pair

FEW_FALSE_CALLS = 3
LEAST_SECANT = 10
"""A curve's slope is taken across at least so many negatives on each side, where it has them."""


@dataclass(frozen=True)
class MatchedSensitivity(Endpoint):
    """The sensitivity of each reader's calls, and of scores cut at that reader's specificity.

    An algorithm has a cell for each reader, on that reader's cases, so the two are paired.
    """

    calls: str
    """The modality whose readers set the specificities."""
    name = "sensitivity at matched specificity"
    is_proportion = True

    def measure(self, values: Sequence[Values]) -> tuple[float, Sequence[Values]]:
        """The values are calls, coded 0 and 1."""
        negative, positive = values
        return positive.mean(), (0 * negative, positive - positive.mean())

    def measure_cells(self, study: Study, cells: Sequence[Cell]) -> Iterator[CellEstimate]:
        highest = _call_values(study)
        calls = [cell for cell in cells if study.modalities[cell.modality] == self.calls]
        for modality, label in enumerate(study.modalities):
            own = [cell for cell in cells if cell.modality == modality]
            if modality in highest:
                for cell in own:
                    called = [(each == highest[modality]) * 1.0 for each in cell.values]
                    yield cell, *self.measure(called)
                continue
            matched = [
                estimate
                for scores in own
                for partner in calls
                if len(own) == 1 or len(calls) == 1 or scores.reader == partner.reader
                if (estimate := _match(scores, partner, highest[partner.modality], len(calls) > 1))
            ]
            if not matched:
                raise InputError(
                    f"Modality {self.calls!r} has calls and {label!r} has scores, but they share "
                    f"no readers or cases on which to match specificity. {_alternative()}"
                )
            yield from matched

    def is_fair(self, study: Study, pair: Pair) -> bool:
        """Scores are matched to one modality's calls, and so compare with no other's."""
        given = [study.modalities[each] for each in pair if each in _call_values(study)]
        return len(given) != 1 or given == [self.calls]

    def cautions(self, study: Study) -> list[str]:
        rows = study.modality == (modality := study.modalities.index(self.calls))
        wrong = ~study.require_truth()[study.case] & (study.score == _call_values(study)[modality])
        false_calls = wrong[rows].sum() / np.unique(study.reader[rows]).size
        said = [
            f"Modality {self.calls} has only calls, whose AUC does not compare with that of "
            "scores. The endpoint is therefore sensitivity, with scores cut at each reader's "
            "own specificity there."
        ]
        if false_calls < FEW_FALSE_CALLS:
            said.append(
                f"Readers made {false_calls:.1f} false calls each, too few to place the matched "
                "thresholds well, so intervals are wide. It takes more negative cases."
            )
        return said if mixes_calls_and_scores(study) else []

    def rule(self, study: Study) -> str:
        return (
            f"Scores are cut where their specificity equals that of each reader's calls in "
            f"{self.calls}, on the same cases. Calls count as they were made."
        )


def _alternative() -> str:
    threshold = option("positive_from", {"MODALITY": "SCORE"})
    return f"Give the scores a threshold, with {option('endpoint', 'sensitivity')} and {threshold}."


def default_endpoint(study: Study, reference: str | None) -> MatchedSensitivity | None:
    """What takes the AUC's place where some modalities have calls and others scores."""
    if not mixes_calls_and_scores(study):
        return None
    calls = min(_call_values(study), key=Direction.of(study, reference).order.index)
    return MatchedSensitivity(study.modalities[calls])


def refuse_unmatched(study: Study, endpoint: Endpoint | None, task: str) -> None:
    """A task that cannot match specificities must not fall back on the AUC unasked."""
    unasked = endpoint is None and mixes_calls_and_scores(study)
    if unasked or isinstance(endpoint, MatchedSensitivity):
        raise InputError(
            "One modality has calls and another has scores, so their AUCs do not compare, and "
            f"{task} cannot match their specificities as `analyze` does. {_alternative()}"
        )


def _call_values(study: Study) -> dict[int, float]:
    """The score of a positive call, in each modality that has no more than two scores."""
    distinct = enumerate(distinct_scores(study))
    return {modality: scores[-1] for modality, scores in distinct if scores.size <= 2}


def _match(
    scores: Cell, calls: Cell, positive_call: float, per_reader: bool
) -> CellEstimate | None:
    """Return None if the two share no negative or no positive case."""
    by_class = zip(scores.cases, calls.cases, strict=True)
    shared = (np.intersect1d(*both, assume_unique=True, return_indices=True) for both in by_class)
    cases, at_scores, at_calls = zip(*shared, strict=True)
    if not all(each.size for each in cases):
        return None
    negative, positive = (each[at] for each, at in zip(scores.values, at_scores, strict=True))
    false_calls = calls.values[0][at_calls[0]] == positive_call
    count = false_calls.sum()
    found = _called(positive, negative, count)
    if count == 0:
        # The reader's threshold lies somewhere above all negatives. The lowest such threshold
        # would favour the scores, so the curve is continued by one step like its first.
        first_step = _called(positive, negative, 1.5) - _called(positive, negative, 0.5)
        found -= first_step * found.sum() / max(found.sum(), first_step.sum(), 1)

    # The threshold errs as far as calls and scores disagree on the negatives.
    discord = false_calls - _called(negative, negative, max(count, 1))
    slope = _slope(negative, positive, max(count, 0.5), max(found.mean(), 0.0))
    influence = slope * (discord - discord.mean()), found - found.mean()
    cell = scores._replace(reader=calls.reader if per_reader else scores.reader, cases=cases)
    return cell, max(found.mean(), 0.0), influence


def _slope(negative: Values, positive: Values, false_positives: float, sensitivity: float) -> float:
    """The ROC curve's slope at a point, from a secant on the probit scale.

    The gaps between the top few negatives will not do. They are small in just those samples that
    lack the hard negatives, and so flatter the scores.
    """

    def probit(count: float, cases: Values) -> float:
        return special.ndtri((count + 0.5) / (cases.size + 1))

    # This is the 95% range of the false positives (Woodruff's method), if that is wide enough.
    spread = math.sqrt(false_positives * (1 - false_positives / negative.size))
    reach = max(1.96 * spread, LEAST_SECANT)
    ends = max(false_positives - reach, 0.5), min(false_positives + reach, negative.size - 0.5)
    low, high = (probit(_called(positive, negative, end).sum(), positive) for end in ends)
    run = probit(ends[1], negative) - probit(ends[0], negative)
    across, up = probit(false_positives, negative), probit(sensitivity * positive.size, positive)
    return (high - low) / (run or math.inf) * math.exp((across**2 - up**2) / 2)


def _called(scores: Values, negative: Values, false_positives: float) -> Values:
    """The chance that each score is called positive by a threshold with so many false positives.

    Ties are broken at random. A score in the gap between two negatives counts half where the
    threshold may lie anywhere in that gap; counting it whole would favour the scores.
    """
    ordered = np.sort(-negative)
    above, through = (ordered.searchsorted(-scores, side) for side in ("left", "right"))
    run = false_positives - above
    in_gap = np.heaviside(run, 0.5 if 0 < false_positives < negative.size else 1.0)
    return np.where(through > above, np.clip(run / np.maximum(through - above, 1), 0, 1), in_gap)
