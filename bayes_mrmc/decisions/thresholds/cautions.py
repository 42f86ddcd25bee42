"""What a user should know before relying on a threshold."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np

from bayes_mrmc.decisions.thresholds.modalities import Decision, Decisions
from bayes_mrmc.errors import listing
from bayes_mrmc.study import Study

if TYPE_CHECKING:
    from bayes_mrmc.models.latent import LatentFit

FEW_CASES, FEW_CLUSTERS, FEW_BEYOND = 10, 10, 5


def alerts(latent: "LatentFit | None") -> list[str]:
    if latent is None or latent.diagnostics.converged:
        return []
    return [
        f"Latent model: {latent.diagnostics.verdict} A longer run can be made with "
        "`analyze --save` and passed to --fit."
    ]


def warnings(study: Study, decisions: Decisions, latent: "LatentFit | None") -> list[str]:
    found = list(study.notes)
    for index, (label, decision) in enumerate(decisions.items()):
        prefix = f"{label}: " if len(decisions) > 1 else ""
        rows = study.modality == index
        texts = (*_of_data(study, rows, decision), *_of_choice(study, rows, decision))
        found += [prefix + text for text in texts]
    if latent is not None and not latent.predictive_check().passed:
        found.append(
            "The latent model fails its predictive check, so readers' curves may not be binormal. "
            "Their mean is corrected towards the observed rates, but each reader's own threshold "
            "is less sure than it seems."
        )
    return found


def _of_data(study: Study, rows: np.ndarray, decision: Decision) -> Iterator[str]:
    cases = _distinct(study.case[rows])
    sizes = np.bincount(study.require_truth()[cases])
    if sizes.min() < FEW_CASES:
        yield (
            f"With {sizes[0]:,} negative and {sizes[1]:,} positive cases, the result rests largely "
            "on the prior."
        )
    clusters = len(cases if study.cluster is None else _distinct(study.cluster[cases]))
    if clusters < min(FEW_CLUSTERS, len(cases)):
        yield f"The number of clusters, {clusters}, says little of how clusters vary."
    readers = [study.readers[reader] for reader in _distinct(study.reader[rows])]
    if len(readers) == 1 and len(study.readers) > 1 and decision.model == "standalone":
        if readers[0] not in study.modalities:
            yield f"Only {readers[0]} read it, so the result says nothing of other readers."
    elif decision.readers and (left_out := [x for x in readers if x not in decision.readers]):
        yield f"Readers who scored one class only are left out of the mean: {listing(left_out)}."
    if len(decision.readers) == 2:
        yield "Two readers say little of their population, so the intervals are very wide."
    false_positive, false_negative = decision.curve.mean_rates
    if len(false_positive) == 2:
        yield "All scores are equal, so the only choice is to call everyone or no one."
    elif (area := -np.trapezoid(1 - false_negative, false_positive)) < 0.45:
        advice = "leave out" if study.negated else "give"
        yield (
            f"The scores rank negatives as more suspicious than positives (AUC {area:.2f}). If "
            f"they run the other way, {advice} --low-is-positive."
        )


def _of_choice(study: Study, rows: np.ndarray, decision: Decision) -> Iterator[str]:
    choice, curve = decision.choice, decision.curve
    if choice.calls == "by score":
        called = study.score[rows] >= curve.rates.cuts[curve.best]
        beyond = min(len(_distinct(study.case[rows][side])) for side in (called, ~called))
        if not decision.errors.rates.any() and not (choice.categories or decision.readers):
            yield (
                "The classes do not overlap, so the study cannot say where in the gap between "
                "them the threshold is best. The middle is given."
            )
        elif beyond < FEW_BEYOND:
            yield (
                f"The threshold lies at the edge of the data, with fewer than {FEW_BEYOND} cases "
                "on one side of it. These costs need a larger sample."
            )
        common = {name: own.alternatives["common"] for name, own in decision.readers.items()}
        if aside := [name for name, point in common.items() if point.calls != "by score"]:
            yield (
                f"All scores of these readers lie on one side of the threshold: {listing(aside)}. "
                "If readers use the scale so differently, give each a threshold of their own."
            )
    else:
        # To beat it, a threshold needs a rate of the costly error that is below these odds.
        costly, name = (1, "positive") if choice.calls == "everyone" else (0, "negative")
        weights = curve.costs.mean_weights
        odds = weights[costly] / weights[1 - costly]
        count = np.count_nonzero(study.require_truth()[_distinct(study.case[rows])] == costly)
        if odds > count and not curve.costs.vary_with_score:
            yield (
                f"To do better than calling {choice.calls}, a threshold must err on fewer than 1 "
                f"in {odds:,.0f} {name} cases, and the study has {count:,}. A larger sample might "
                "find one."
            )
    current = choice.alternatives.get("current")
    scores = curve.thresholds[0], curve.flip(curve.rates.scores[-1:])[0]
    if current is not None and not min(scores) <= current.threshold <= max(scores):
        yield (
            f"The current threshold, {current.threshold:g}, is outside the scores ({min(scores):g} "
            f"to {max(scores):g}), so it calls {current.calls} positive."
        )


def _distinct(codes: np.ndarray) -> np.ndarray:
    """This is many times faster than `np.unique` on a million codes."""
    return np.flatnonzero(np.bincount(codes))
