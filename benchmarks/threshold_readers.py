"""Coverage and width of the intervals at the least risk, for a population and for one reader."""

from collections.abc import Iterator, Mapping
from fractions import Fraction
from functools import partial

import numpy as np
from jaxtyping import Float
from threshold_settings import (
    LEVEL,
    TOLERANCE,
    Figures,
    FittedStudy,
    TrueRates,
    gathered,
    held,
    rates_at,
    share,
)

from bayes_mrmc.decisions.thresholds.choice import Choice, choose
from bayes_mrmc.decisions.thresholds.risk import RiskCurve

RATIOS = (0.25, 1.0, 4.0)
INTERVALS = {
    "Population": (
        "Risk",
        "Sensitivity",
        "Specificity",
        "Optimum",
        "Risk difference",
        "Extra risk",
    ),
    "One reader": ("Risk", "Sensitivity", "Specificity", "Optimum", "Extra risk"),
}


def verdicts(
    choice: Choice, curve: RiskCurve, truth: TrueRates, thresholds: Float[np.ndarray, " threshold"]
) -> dict[str, tuple[float, ...]]:
    weights, rates = curve.costs.mean_weights, rates_at(choice, truth)
    risk, risks = weights @ rates, weights @ truth(thresholds)
    least, most = curve.rates.scores[[0, -1]]
    # Rounding lets a trivial rule, which comes first, win its tie with the far ends of the grid.
    optimum = max(thresholds[risks.round(9).argmin()], least)
    low, high = choice.interval
    found = {
        "Risk": held(choice.risk, risk),
        "Sensitivity": held(choice.sensitivity, 1 - rates[1]),
        "Specificity": held(choice.specificity, 1 - rates[0]),
        "Optimum": (low <= optimum <= high, min(high, most) - min(low, most)),
        "Bias": (choice.risk.mean - risk,),
    }
    other = choice.alternatives.get("common", choice.alternatives["youden"])
    return found | {"Extra risk": held(other.extra_risk, weights @ rates_at(other, truth) - risk)}


def risk_figures(fitted: FittedStudy) -> Iterator[tuple[tuple, tuple]]:
    """Readers are exchangeable, so the first stands for each."""
    grid, pairs = fitted.setting.thresholds, zip(fitted.populations, fitted.readers, strict=True)
    members = [population.member(fitted.generator, readers[0]) for population, readers in pairs]
    for ratio in RATIOS:
        chosen = [(choose(curve, LEVEL, TOLERANCE), curve) for curve in fitted.curves(ratio)]
        for index, (common, curve) in enumerate(chosen):
            for name, pair in verdicts(common, curve, fitted.truths[index], grid).items():
                yield ("Population", ratio, name), pair
            own = RiskCurve(members[index], curve.costs, splits_gaps=True)
            truth = partial(fitted.truths[index], offsets=fitted.panel.offsets[:, index, 0])
            choice = choose(own, LEVEL, TOLERANCE, {"common": common.threshold})
            for name, pair in verdicts(choice, own, truth, grid).items():
                yield ("One reader", ratio, name), pair
        found, truth = fitted.difference(chosen)
        yield ("Population", ratio, "Risk difference"), held(found.risk_difference, truth)


def risk_rows(results: Mapping[str, list[Figures]], whose: str) -> Iterator[list[str]]:
    for setting, studies in results.items():
        for ratio in RATIOS:
            cells = []
            for name in INTERVALS[whose]:
                covered, width = gathered(studies, whose, ratio, name)
                # At equal costs Youden's threshold is the population's own, and costs nothing.
                trivial = (whose, ratio, name) == ("Population", 1, "Extra risk")
                cells.append("" if trivial else f"{share(covered)} ({width.mean():.3f})")
            bias = gathered(studies, whose, ratio, "Bias").mean()
            label = setting if ratio == RATIOS[0] else ""
            yield [label, str(Fraction(ratio)), *cells, f"{bias:+.3f}"]
