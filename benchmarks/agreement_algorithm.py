"""How often the 95% intervals on an algorithm hold the truth, whether or not it flattens scores.

    python benchmarks agreement_algorithm [STUDIES]

Five readers and the algorithm score 100 cases on 20 slides. The algorithm's score is a bias, plus a
slope times the case's level, plus its own error. Log-normal scores are exp(score / 2). Without
arguments, the command writes the table of the manual.
"""

import sys
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd
from agreement_coverage import show

from bayes_mrmc.quantitative.fit import SETTINGS, fit_quantitative
from bayes_mrmc.quantitative.pairs import make_panel
from bayes_mrmc.study import read_study

READERS, SLIDES, REGIONS = 5, 20, 5
SD_SLIDE, SD_REGION, SD_READER, NOISE = 1.0, 1.0, 0.3, 0.8
LIGHT = replace(
    SETTINGS, chains=2, warmup=150, draws=200, most_draws=400, most_rhat=1.05, least_ess=100
)


class Algorithm(NamedTuple):
    bias: float
    slope: float
    error: float
    lognormal: bool = False

    def score(self, level: np.ndarray, generator: np.random.Generator) -> np.ndarray:
        return self.bias + self.slope * level + self.error * generator.normal(size=level.size)

    def shown(self, z: np.ndarray) -> np.ndarray:
        return np.exp(z / 2) if self.lognormal else z

    def truth(self) -> np.ndarray:
        """The disagreement ratio, the bias and RMS error against the consensus, and the slope."""
        generator, reader = np.random.default_rng(0), SD_READER**2 + NOISE**2
        level = np.hypot(SD_SLIDE, SD_REGION) * generator.normal(size=10**6)
        score = self.score(level, generator)
        ratio = np.sqrt((np.mean((score - level) ** 2) + reader) / (2 * reader))
        gap = self.shown(score) - self.shown(level)
        return np.array([ratio, gap.mean(), np.sqrt(np.mean(gap**2)), self.slope])

    def study(self, generator: np.random.Generator) -> pd.DataFrame:
        slide = np.arange(SLIDES * REGIONS) // REGIONS
        level = generator.normal(0, SD_SLIDE, SLIDES)[slide]
        level += generator.normal(0, SD_REGION, slide.size)
        bias = generator.normal(0, SD_READER, (READERS, 1))
        z = np.vstack([generator.normal(level + bias, NOISE), self.score(level, generator)])
        reader, case = np.indices(z.shape).reshape(2, -1)
        columns = {"reader": reader, "case": case, "cluster": slide[case]}
        modality = np.where(reader < READERS, "eye", "net")
        return pd.DataFrame(columns | {"modality": modality, "score": self.shown(z).ravel()})


ALGORITHMS = {
    "Like a reader": Algorithm(0.3, 1.0, 0.8),
    "Slope 0.4, little noise": Algorithm(0.0, 0.4, 0.2),
    "Slope 0.7, log-normal scores": Algorithm(0.2, 0.7, 0.5, lognormal=True),
}


def measure(name: str, studies: int) -> dict[str, object]:
    algorithm, generator, intervals = ALGORITHMS[name], np.random.default_rng(1), []
    for study in range(studies):
        panel = make_panel(read_study(algorithm.study(generator), missing_code="none"))
        fit = fit_quantitative(panel, settings=LIGHT, seed=study, progress=False)
        bias, squared = fit.against_consensus(1, 0).moments()
        draws = fit.disagreement_ratio(1, 0), bias, np.sqrt(squared), fit.slope_on_consensus(1, 0)
        intervals.append(np.quantile(draws, [0.025, 0.975], axis=1))
    (low, high), truth = np.swapaxes(intervals, 0, 1), algorithm.truth()
    held = np.mean((low <= truth) & (truth <= high), axis=0)
    rates = zip(("Ratio", "Bias", "RMS error", "Slope"), held, strict=True)
    return {
        "Algorithm": name,
        "True ratio": f"{truth[0]:.2f}",
        **{column: f"{100 * share:.0f}" for column, share in rates},
        "Ratio understated": f"{100 * np.mean(high[:, 0] < truth[0]):.0f}",
    }


if __name__ == "__main__":
    count, published = (int(sys.argv[1]), []) if sys.argv[1:] else (100, [slice(6)])
    show([measure(name, count) for name in ALGORITHMS], *published)
