"""What a user should know before relying on a threshold."""

from collections.abc import Iterator

import numpy as np

from bayes_mrmc.decisions.thresholds.decision import Decision, distinct
from bayes_mrmc.decisions.thresholds.requirement import Requirement
from bayes_mrmc.errors import listing
from bayes_mrmc.spelling import option
from bayes_mrmc.study import Study

FEW_CASES, FEW_CLUSTERS, FEW_BEYOND = 10, 10, 5


def cautions(study: Study, decision: Decision) -> Iterator[str]:
    """Warn about a modality's readings, and then about its threshold."""
    choice, curve, readings = decision.choice, decision.curve, decision.readings
    required = curve.costs.required
    if (cases := readings.cases).min() < FEW_CASES:
        sizes = f"{cases[0]:,} negative and {cases[1]:,} positive"
        yield f"With {sizes} cases, the result rests largely on the prior."
    if (clusters := distinct(readings.cluster)) < min(FEW_CLUSTERS, cases.sum()):
        yield f"The number of clusters, {clusters}, says little of how clusters vary."
    readers = [study.readers[each] for each in np.flatnonzero(readings.counts.any(axis=1))]
    if len(readers) == 1 < len(study.readers) and readers[0] not in study.modalities:
        yield f"Only {readers[0]} read it, so the result says nothing of other readers."
    if decision.readers and (left_out := [x for x in readers if x not in decision.readers]):
        yield f"Readers who scored one class only are left out of the mean: {listing(left_out)}."
    if len(decision.readers) == 2:
        yield "Two readers say little of their population, so the intervals are very wide."
    if curve.distinct == 1:
        yield "All scores are equal, so the only choice is to call everyone or no one."
    elif (area := -np.trapezoid(1 - curve.mean_rates[1], curve.mean_rates[0])) < 0.45:
        advice = f"{'leave out' if study.negated else 'give'} {option('low_is_positive', True)}"
        yield (
            f"The scores rank negatives as more suspicious than positives (AUC {area:.2f}). If "
            f"they run the other way, {advice}."
        )

    if choice.calls == "by score":
        yield from _of_a_score(decision)
    elif required and not curve.allowed[1:-1].any():
        why = _too_few(decision, required)
        yield (
            f"No threshold is shown to have the required {required.rate}.{why} Lower the "
            f"requirement or {option('level')}, or gather more data."
        )
    elif curve.costs.ratio:
        # To beat this rule, a threshold needs a rate of the costly error below these odds.
        costly, name = (1, "positive") if choice.calls == "everyone" else (0, "negative")
        odds = curve.costs.mean_weights[costly] / curve.costs.mean_weights[1 - costly]
        if odds > cases[costly] and not curve.costs.vary_with_score:
            yield (
                f"To do better than calling {choice.calls}, a threshold must err on fewer than 1 "
                f"in {odds:,.0f} {name} cases, and the study has {cases[costly]:,}. A larger "
                "sample might find one."
            )
    if required and decision.readers and choice.calls == "by score":
        yield from _of_a_population(decision, required)
    low, high = sorted(curve.flip(curve.rates.scores[[0, -1]]))
    if (current := choice.alternatives.get("current")) and not low <= current.threshold <= high:
        yield (
            f"The current threshold, {current.threshold:g}, is outside the scores ({low:g} to "
            f"{high:g}), so it calls {current.calls} positive."
        )


def _of_a_score(decision: Decision) -> Iterator[str]:
    called, readings, readers = decision.called, decision.readings, decision.readers
    if np.array_equal(called, readings.positive) and not (decision.choice.categories or readers):
        yield (
            "The classes do not overlap, so the study cannot say where in the gap between them "
            "the threshold is best. The middle is given."
        )
    elif min(distinct(readings.case[called]), distinct(readings.case[~called])) < FEW_BEYOND:
        yield (
            f"The threshold lies at the edge of the data, with fewer than {FEW_BEYOND} cases on "
            "one side of it. A choice so far out needs a larger sample."
        )
    if aside := [x for x, own in readers.items() if own.alternatives["common"].calls != "by score"]:
        yield (
            f"All scores of these readers lie on one side of the threshold: {listing(aside)}. "
            "If readers use the scale so differently, give each a threshold of their own."
        )


def _of_a_population(decision: Decision, required: Requirement) -> Iterator[str]:
    if why := _too_few(decision, required):
        yield f"The required {required.rate} rests on the tail of the latent model.{why}"
    common = {name: own.alternatives["common"] for name, own in decision.readers.items()}
    short = [x for x, at in common.items() if getattr(at, required.rate).mean < required.least]
    if short:
        yield (
            f"The required {required.rate} holds for the readers' mean. At that threshold these "
            f"readers are expected to fall short of it: {listing(short)}."
        )


def _too_few(decision: Decision, required: Requirement) -> str:
    if (cases := decision.readings.cases[required.truth]) >= required.fewest_cases:
        return ""
    return (
        f" To show it by counting takes {required.fewest_cases:,} independent "
        f"{'positive' if required.truth else 'negative'} cases with no error, and the study has "
        f"{cases:,}."
    )
