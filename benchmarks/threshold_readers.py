"""Coverage and width of the intervals for a reader population and for each of its readers.

Each study has 100+100 cases and two modalities, and one latent fit serves every cost ratio. The
intervals of one study are correlated, so errors come from the spread between studies.
"""

import argparse
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from fractions import Fraction
from functools import cache, partial
from types import SimpleNamespace
from typing import NamedTuple

import jax
import numpy as np
import pandas as pd
from harness import hardware, write_table
from jaxtyping import Float
from scipy import stats
from scipy.special import ndtr

from bayes_mrmc.decisions.thresholds.costs import make_costs
from bayes_mrmc.decisions.thresholds.decision import Decision, compare, reader_curves, readings_of
from bayes_mrmc.decisions.thresholds.readers import make_population, reader_noise
from bayes_mrmc.decisions.thresholds.risk import (
    Choice,
    MeanAndInterval,
    OperatingPoint,
    RiskCurve,
    choose,
)
from bayes_mrmc.models.latent import LatentPriors
from bayes_mrmc.models.latent.categories import MOST_CATEGORIES, categorise
from bayes_mrmc.models.latent.curves import LatentDraws
from bayes_mrmc.models.latent.mapped import fit_scores
from bayes_mrmc.models.sampler_settings import MappedSettings
from bayes_mrmc.simulation import Scores, make_design
from bayes_mrmc.study import read_study

RATIOS = (0.25, 1.0, 4.0)
CASES = 100
GAIN = np.array([0.0, 0.3])
"""In each modality's separation."""
CUTPOINTS = np.array([-0.3, 0.45, 1.05, 1.8])
SAMPLER = MappedSettings()
DRAWS = SAMPLER.chains * SAMPLER.draws
LEVEL, TOLERANCE = 0.95, 0.05
INTERVALS = {
    "Population": (
        "Risk",
        "Sensitivity",
        "Specificity",
        "Optimum",
        "Risk difference",
        "Extra risk",
    ),
    "Each reader": ("Risk", "Sensitivity", "Specificity", "Optimum", "Extra risk"),
}

type TrueRates = Callable[[np.ndarray], Float[np.ndarray, "truth *threshold"]]
type Figures = dict[tuple[str, float, str], Float[np.ndarray, " figure"]]
"""By whose it is, cost ratio and name: an interval's coverage and width, or the bias of risk."""


class Panel(NamedTuple):
    scores: Float[np.ndarray, "truth modality reader case"]
    offsets: Float[np.ndarray, "truth modality reader"]
    """Each reader's own mean, less the population's."""


class Setting(NamedTuple):
    """Roe-Metz scores, by default HH-1.5. Drawn here, so as to keep each reader's truth."""

    readers: int = 5
    separation: float = 1.5
    reader_variance: float = 0.03
    """Of the reader term, and again of the modality x reader term."""
    hidden: float = 0.0
    shift: float | None = None
    """For five ratings, the variance of readers' shifts of all their cutpoints."""

    def draw(self, generator: np.random.Generator) -> Panel:
        def term(variance: float, readers: int, cases: int) -> np.ndarray:
            shared, own = (generator.standard_normal((2, n, readers, cases)) for n in (1, 2))
            return np.sqrt(variance) * (shared + own)

        offsets = term(self.reader_variance, self.readers, 1)
        offsets += np.sqrt(self.shift or 0) * generator.standard_normal((self.readers, 1))
        means = offsets.copy()
        means[1] += (self.separation + GAIN)[:, None, None]
        positives = np.where(generator.random(CASES) < self.hidden, means[0], means[1])
        scores = term(0.3, 1, CASES) + term(0.2, self.readers, CASES)
        scores += np.stack(np.broadcast_arrays(means[0], positives))
        if self.shift is not None:
            scores = 1.0 + np.searchsorted(CUTPOINTS, scores)
        return Panel(scores, offsets[..., 0])

    @property
    def thresholds(self) -> Float[np.ndarray, " threshold"]:
        """Among which the true optimum is sought."""
        inner = np.linspace(-6, 10, 1601) if self.shift is None else np.arange(2.0, 6)
        return np.concatenate([[-np.inf, np.inf], inner])

    def error_rates(
        self, modality: int, threshold: np.ndarray, offsets: np.ndarray | None = None
    ) -> Float[np.ndarray, "truth *threshold"]:
        """Of the population or, given that reader's offsets, of one reader."""
        if self.shift is not None:
            edges = np.concatenate([[-np.inf], CUTPOINTS, [np.inf]])
            threshold = edges[np.ceil(np.clip(threshold, 1, 6)).astype(int) - 1]
        sd = 1.0
        if offsets is None:
            offsets, sd = np.zeros(2), np.sqrt(1 + 2 * self.reader_variance + (self.shift or 0))
        as_negative = ndtr((threshold - offsets[0]) / sd)
        visible = ndtr((threshold - offsets[1] - self.separation - GAIN[modality]) / sd)
        return np.array([1 - as_negative, self.hidden * as_negative + (1 - self.hidden) * visible])


SETTINGS = {
    "5 readers, continuous": Setting(),
    "5 readers, ratings": Setting(shift=0.25),
    "3 readers, ratings": Setting(readers=3, shift=0.25),
    "5 readers, 30% hidden": Setting(separation=2.5, reader_variance=0.0055, hidden=0.3),
}


@cache
def sampler(readers: int, levels: int) -> Callable:
    design = make_design(readers, CASES, CASES)
    return jax.jit(lambda key, x: fit_scores(key, x, design, LatentPriors(), SAMPLER, levels).draws)


def fitted(generator: np.random.Generator, setting: Setting) -> tuple[Panel, LatentDraws]:
    panel = setting.draw(generator)
    levels = MOST_CATEGORIES if setting.shift is None else len(CUTPOINTS) + 1
    with jax.enable_x64(True):
        key = jax.random.key(generator.integers(2**31))
        return panel, jax.device_get(sampler(setting.readers, levels)(key, Scores(*panel.scores)))


def held(posterior: MeanAndInterval, truth: float) -> tuple[float, float]:
    low, high = posterior.interval
    return low - 1e-9 <= truth <= high + 1e-9, high - low


def rates_at(point: OperatingPoint, truth: TrueRates) -> Float[np.ndarray, " truth"]:
    return truth(np.array(-np.inf if point.calls == "everyone" else point.threshold))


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


def judged(
    generator: np.random.Generator, setting: Setting, panel: Panel, latent: LatentDraws
) -> Figures:
    """Means over the modalities and readers of one study."""
    truth, modality, reader, case = np.indices(panel.scores.shape).reshape(4, -1)
    columns = {"reader": reader, "modality": modality, "case": case + CASES * truth, "truth": truth}
    study = read_study(pd.DataFrame({**columns, "score": panel.scores.ravel()}))
    noise = reader_noise(generator, setting.readers, DRAWS)
    fit = SimpleNamespace(study=study, categories=categorise(study), draws=latent)
    readers = [reader_curves(fit, label, DRAWS) for label in study.modalities]
    populations = [make_population(generator, curves, noise) for curves in readers]
    members = [
        [population.member(generator, curve) for curve in curves.values()]
        for population, curves in zip(populations, readers, strict=True)
    ]
    found = defaultdict(list)
    for ratio in RATIOS:
        costs = make_costs(generator, DRAWS, ratio)
        decisions, risks = {}, []
        for index, label in enumerate(study.modalities):
            curve = RiskCurve(populations[index].rates, costs)
            common, choices = choose(curve, LEVEL, TOLERANCE), {}
            true_rates = partial(setting.error_rates, index)
            risks.append([1, ratio] @ rates_at(common, true_rates))
            for name, pair in verdicts(common, curve, true_rates, setting.thresholds).items():
                found["Population", ratio, name].append(pair)
            for who, rates, offsets in zip(
                study.readers, members[index], panel.offsets[:, index].T, strict=True
            ):
                own = RiskCurve(rates, costs, splits_gaps=True)
                own_rates = partial(true_rates, offsets=offsets)
                choices[who] = choose(own, LEVEL, TOLERANCE, {"common": common.threshold})
                for name, pair in verdicts(
                    choices[who], own, own_rates, setting.thresholds
                ).items():
                    found["Each reader", ratio, name].append(pair)
            decisions[label] = Decision(common, curve, readings_of(study, label), choices)
        difference = compare(decisions, *study.modalities[::-1], LEVEL, seed=0).risk_difference
        found["Population", ratio, "Risk difference"].append(held(difference, risks[1] - risks[0]))
    return {key: np.mean(pairs, axis=0) for key, pairs in found.items()}


def one_study(seed: list[int], setting: Setting) -> Figures:
    fitting, judging = np.random.default_rng(seed).spawn(2)
    return judged(judging, setting, *fitted(fitting, setting))


def rows(results: Mapping[str, list[Figures]], whose: str) -> Iterator[list[str]]:
    for setting, studies in results.items():
        for ratio in RATIOS:
            cells = []
            for name in INTERVALS[whose]:
                covered, width = np.transpose([each[whose, ratio, name] for each in studies])
                share = f"{100 * covered.mean():.1f} ± {100 * stats.sem(covered):.1f}"
                # At equal costs Youden's threshold is the population's own, and costs nothing.
                trivial = (whose, ratio, name) == ("Population", 1, "Extra risk")
                cells.append("" if trivial else f"{share} ({width.mean():.3f})")
            bias = np.mean([each[whose, ratio, "Bias"] for each in studies])
            label = setting if ratio == RATIOS[0] else ""
            yield [label, str(Fraction(ratio)), *cells, f"{bias:+.3f}"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--studies", type=int, default=200)
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
    print(f"{options.studies} studies a setting; {hardware()}\n", flush=True)
    results = {
        name: [one_study([options.seed, number, n], setting) for n in range(options.studies)]
        for number, (name, setting) in enumerate(SETTINGS.items())
    }
    for whose, names in INTERVALS.items():
        write_table("threshold-accuracy.md", [whose, "c", *names, "Bias"], rows(results, whose))


if __name__ == "__main__":
    main()
