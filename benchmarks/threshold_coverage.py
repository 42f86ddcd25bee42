"""How often a required rate is truly met, what that costs, and how thresholds' intervals cover.

One fit of a study serves every table. Its intervals are correlated, so errors come from the spread
between studies. Latent draws are kept in a folder, so the same command resumes a run.
"""

import argparse
from collections import defaultdict
from collections.abc import Iterator, Mapping
from itertools import chain
from pathlib import Path

import numpy as np
import threshold_readers
from harness import hardware, write_table
from threshold_settings import (
    LEVEL,
    SETTINGS,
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
from bayes_mrmc.decisions.thresholds.decision import order_statistics
from bayes_mrmc.decisions.thresholds.requirement import Requirement

REQUIRED = [
    Requirement("sensitivity", 0.8, LEVEL),
    Requirement("sensitivity", 0.9, LEVEL),
    Requirement("sensitivity", 0.95, LEVEL),
    Requirement("specificity", 0.9, LEVEL),
]
CLINICS = {
    "25, 1%": (25, 0.01, None),
    "9, 10%": (9, 0.1, None),
    "9, 10%, bounded": (9, 0.1, REQUIRED[1]),
}
"""Each has a cost ratio, a prevalence and perhaps a requirement."""
INTERVALS = "PPV", "NPV", "Net benefit", "Its difference", "Extra risk of current"
PAGE = "threshold-accuracy.md"


def requirement_figures(fitted: FittedStudy) -> Iterator[tuple[tuple, list]]:
    for required in REQUIRED:
        limited, other = required.truth, 1 - required.truth
        for index, curve in enumerate(fitted.curves(None, required=required)):
            truth, usual = fitted.truths[index], fitted.readings[index].in_sample(required)
            chosen = curve.thresholds[curve.best] if curve.best else -np.inf
            true = 1 - truth(np.append([chosen, usual], fitted.setting.thresholds))
            met = true[limited] >= required.least
            (stated,) = curve.probability_met(curve.thresholds[[curve.best]])
            yield (required, "met"), [met[0], stated, met[1]]
            yield (required, "other"), [*true[other, :2], true[other, met].max()]
            for reader, own in fitted.readers[index].items():
                limit = order_statistics(fitted.study, own, required).limit
                limit = np.array(-np.inf if limit == own.score.min() else limit)
                errors = truth(limit, fitted.panel.offsets[:, index, reader])
                yield (required, "own"), [1 - errors[limited] >= required.least]


def clinical(choice: Choice, truth: TrueRates, ratio: float, ill: float) -> dict[str, tuple]:
    """Whether each interval holds the truth, and its width."""
    rates, current = rates_at(choice, truth), choice.alternatives["current"]
    alarms, misses = np.array([1 - ill, ill]) * rates
    hits, cleared = ill - misses, 1 - ill - alarms
    extra = [1 - ill, ill * ratio] @ (rates_at(current, truth) - rates)
    found = {"Net benefit": held(choice.net_benefit, hits - alarms / ratio)}
    if current.threshold != choice.threshold:
        found["Extra risk of current"] = held(current.extra_risk, extra)
    if choice.calls == "by score":
        found["PPV"] = held(choice.positive_predictive_value, hits / (hits + alarms))
        found["NPV"] = held(choice.negative_predictive_value, cleared / (cleared + misses))
    return found


def clinical_figures(fitted: FittedStudy) -> Iterator[tuple[tuple, tuple]]:
    current = {"current": 1.0 if fitted.setting.shift is None else 4.0}
    for name, (ratio, ill, required) in CLINICS.items():
        curves = fitted.curves(ratio, ill, required)
        chosen = [(choose(curve, LEVEL, TOLERANCE, current), curve) for curve in curves]
        for (choice, _), truth in zip(chosen, fitted.truths, strict=True):
            for figure, pair in clinical(choice, truth, ratio, ill).items():
                yield (name, figure), pair
        found, extra_risk = fitted.difference(chosen)
        yield (name, "Its difference"), held(found.net_benefit_difference, -extra_risk / ratio)


def figures_of(fitted: FittedStudy) -> Figures:
    of_readers = threshold_readers.risk_figures(fitted) if fitted.setting.readers > 1 else ()
    found = defaultdict(list)
    for key, figures in chain(requirement_figures(fitted), clinical_figures(fitted), of_readers):
        found[key].append(figures)
    return {key: np.mean(each, axis=0) for key, each in found.items()}


def requirement_rows(results: Mapping[str, list[Figures]]) -> Iterator[list[str]]:
    for setting, studies in results.items():
        for at, required in enumerate(REQUIRED):
            met, stated, usual = gathered(studies, required, "met")
            own = gathered(studies, required, "own")
            ours, sample, best = gathered(studies, required, "other").mean(axis=1)
            yield [
                "" if at else setting,
                f"{required.rate[:4]}. {required.least}",
                f"{100 * stated.mean():.1f}",
                share(met),
                f"{ours:.3f}",
                f"{best:.3f}",
                f"{100 * usual.mean():.0f} ({sample:.3f})",
                share(own[0]) if own.size else "",
            ]


def interval_rows(results: Mapping[str, list[Figures]]) -> Iterator[list[str]]:
    for setting, studies in results.items():
        for at, clinic in enumerate(CLINICS):
            found = (gathered(studies, clinic, name) for name in INTERVALS)
            cells = [f"{share(covered)} ({width.mean():.2g})" for covered, width in found]
            yield ["" if at else setting, clinic, *cells]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--studies", type=int, default=400)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--folder", type=Path, default=Path("out/thresholds"), help="for the fits")
    options = parser.parse_args()
    options.folder.mkdir(parents=True, exist_ok=True)
    print(f"{options.studies} studies a setting; {hardware()}\n", flush=True)
    results = {}
    for name, setting in SETTINGS.items():
        fits = (
            FittedStudy(setting, options.seed, n, options.folder) for n in range(options.studies)
        )
        results[name] = [figures_of(each) for each in fits]
        print("Done:", name, flush=True)
    columns = "Required", "Stated", "Met", "Other rate", "At best", "In sample", "Own"
    write_table(PAGE, ["Scorer", *columns], requirement_rows(results))
    write_table(PAGE, ["Setting", "c, p", *INTERVALS], interval_rows(results))
    of_readers = {name: each for name, each in results.items() if SETTINGS[name].readers > 1}
    for whose, names in threshold_readers.INTERVALS.items():
        write_table(
            PAGE, [whose, "c", *names, "Bias"], threshold_readers.risk_rows(of_readers, whose)
        )


if __name__ == "__main__":
    main()
