"""Regret and coverage of one algorithm's threshold, on scores whose true risk is known.

Regret is the true risk at the chosen threshold less the least possible. It is given as a share of
the regret of the threshold that minimises the empirical risk.
"""

import argparse
from collections.abc import Callable
from fractions import Fraction
from typing import NamedTuple

import numpy as np
from harness import hardware, write_table
from jaxtyping import Float
from scipy.special import ndtr

from bayes_mrmc.decisions.thresholds.choice import choose
from bayes_mrmc.decisions.thresholds.costs import make_costs
from bayes_mrmc.decisions.thresholds.risk import RiskCurve
from bayes_mrmc.models.standalone import fit_standalone
from bayes_mrmc.simulation.haimerl import make_haimerl

RATIOS = (0.05, 0.25, 1.0, 4.0, 20.0)
EXTREME = (0.05, 20.0)
"""The page gives only the worst figures at these ratios."""
DRAWS = 1000
PAGE = "threshold-accuracy.md"


class Truth(NamedTuple):
    error_rates: Callable[[np.ndarray], Float[np.ndarray, "2 *threshold"]]
    grid: Float[np.ndarray, " threshold"]


def binormal(separation: float, spread: float = 1.0, hidden: float = 0.0) -> Truth:
    def rates(score: np.ndarray) -> np.ndarray:
        visible = ndtr((score - separation) / spread)
        return np.array([ndtr(-score), hidden * ndtr(score) + (1 - hidden) * visible])

    return Truth(rates, np.linspace(-8, 12, 20_001))


def haimerl(sigma: float) -> Truth:
    model = make_haimerl(sigma)
    return Truth(lambda score: model.error_rates(score)[:, 0], np.linspace(0, 1, 20_001))


TRUTHS = {
    "binormal, separation 1.5": binormal(1.5),
    "binormal, separation 1.8, positives' SD 1.4": binormal(1.8, 1.4),
    "Haimerl, sigma 0.2": haimerl(0.2),
    "Haimerl, sigma 0.4": haimerl(0.4),
    "30% hidden, separation 1.5": binormal(1.5, hidden=0.3),
    "30% hidden, separation 2.5": binormal(2.5, hidden=0.3),
    "30% hidden, separation 3.5": binormal(3.5, hidden=0.3),
}


def one_study(
    generator: np.random.Generator, truth: Truth, cases: int
) -> Float[np.ndarray, "ratio 10"]:
    on_grid = truth.error_rates(truth.grid)
    negatives = np.interp(generator.random(cases), 1 - on_grid[0], truth.grid)
    positives = np.interp(generator.random(cases), on_grid[1], truth.grid)
    score, positive = np.append(negatives, positives), np.arange(2 * cases) >= cases
    rates = fit_standalone(generator, score, positive, DRAWS)
    # Both methods have the same candidates: everyone, each observed score, no one.
    order = score.argsort()
    candidates = np.concatenate([[-np.inf], score[order][1:], [np.inf]])
    below = np.pad(np.cumsum([~positive[order], positive[order]], axis=1), ((0, 0), (1, 0))) / cases
    rows = []
    for ratio in RATIOS:
        choice = choose(RiskCurve(rates, make_costs(generator, DRAWS, ratio)), 0.95, 0.05)
        youden = choice.alternatives["youden"]
        chosen = [-np.inf if x.calls == "everyone" else x.threshold for x in (choice, youden)]
        empirical = 1 - below[0] + ratio * below[1]
        risk, usual, rival = [1, ratio] @ truth.error_rates(
            np.array([*chosen, candidates[empirical.argmin()]])
        )
        true_risks = [1, ratio] @ on_grid
        optimum = np.clip(truth.grid[true_risks.argmin()], score.min(), np.inf)
        if true_risks.min() > min(1, ratio) - 1e-9:
            optimum = score.min() if ratio > 1 else np.inf
        low, high = choice.risk.interval
        least, most = youden.extra_risk.interval
        rows.append(
            [
                risk - true_risks.min(),
                rival - true_risks.min(),
                low - 1e-9 <= risk <= high + 1e-9,
                choice.interval[0] <= optimum <= choice.interval[1],
                choice.risk.mean - risk,
                empirical.min() - rival,
                high - low,
                np.ptp(np.minimum(choice.interval, score.max())),
                least - 1e-9 <= usual - risk <= most + 1e-9,
                most - least,
            ]
        )
    return np.array(rows)


def percent(events: np.ndarray) -> str:
    return f"{100 * events.mean():.1f} ± {100 * events.std() / np.sqrt(len(events)):.1f}"


def write_tables(studies: int, cases: int, seed: int) -> None:
    rows, extreme = [], []
    for number, (name, truth) in enumerate(TRUTHS.items()):
        generators = (np.random.default_rng([seed, number, each]) for each in range(studies))
        results = np.array([one_study(generator, truth, cases) for generator in generators])
        for ratio, each in zip(RATIOS, results.transpose(1, 2, 0), strict=True):
            regret, rival, covered, found, bias, rival_bias, width, span, priced, extra_width = each
            share = regret.mean() / rival.mean()
            error = (regret - share * rival).std() / rival.mean() / np.sqrt(studies)
            if ratio in EXTREME:
                extreme.append([share, min(covered.mean(), found.mean(), priced.mean())])
                continue
            rows.append(
                [
                    name if ratio == RATIOS[1] else "",
                    Fraction(ratio),
                    f"{share:.2f} ± {error:.2f}",
                    f"{percent(covered)} ({width.mean():.3f})",
                    f"{percent(found)} ({span.mean():.2f})",
                    "" if ratio == 1 else f"{percent(priced)} ({extra_width.mean():.3f})",
                    f"{bias.mean():+.3f}",
                    f"{rival_bias.mean():+.3f}",
                ]
            )
    intervals = "Risk", "Optimum", "Extra risk"
    write_table(PAGE, ["Scores", "c", "Relative regret", *intervals, "Bias", "Rival's bias"], rows)
    shares, coverages = np.transpose(extreme)
    worst = ["1/20 and 20", f"{shares.max():.2f}", f"{100 * coverages.min():.1f}"]
    write_table(PAGE, ["Extreme c", "Greatest relative regret", "Least coverage"], [worst])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--studies", type=int, default=500)
    parser.add_argument("--cases", type=int, default=100, help="in each class")
    parser.add_argument("--seed", type=int, default=4)
    options = parser.parse_args()
    print(f"{options.studies} studies of {options.cases}+{options.cases} cases; {hardware()}\n")
    write_tables(options.studies, options.cases, options.seed)


if __name__ == "__main__":
    main()
