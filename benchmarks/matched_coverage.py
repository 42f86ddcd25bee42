"""Error rates and power for readers' calls against an algorithm's scores.

python benchmarks matched_coverage [STUDIES]
"""

import sys
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from harness import write_table
from scipy.special import ndtr

from bayes_mrmc import Study, read_study
from bayes_mrmc.decisions.procedure import Procedure
from bayes_mrmc.estimators.inference import infer
from bayes_mrmc.estimators.matched import MatchedSensitivity
from bayes_mrmc.models.summary.distributions import equal_tails

SETTINGS = {
    "4 x 80+50": {"readers": 4},
    "12 x 80+50": {"readers": 12},
    "6 x 50+200, a better algorithm": {"negatives": 50, "positives": 200, "gain": 0.5},
    "6 x 80+50, strict readers": {"cut": 1.8},
    "6 x 50+50, very strict readers": {"negatives": 50, "cut": 2.1},
    "10 x 120+100, very strict": {"readers": 10, "negatives": 120, "positives": 100, "cut": 2.4},
    "4 x 30+60, alike": {"readers": 4, "negatives": 30, "positives": 60, "cut": 1.6, "alike": 0.8},
    "8 x 60+40, unlike": {"readers": 8, "negatives": 60, "positives": 40, "cut": 2, "alike": 0.3},
}
GAIN = 0.5
"""For power, the algorithm's positives score this much higher than the readers'."""
SEPARATION, CUT_SD = 1.5, 0.3


def draw(
    random: np.random.Generator,
    readers: int = 6,
    negatives: int = 80,
    positives: int = 50,
    gain: float = 0,
    cut: float = 0.9,
    alike: float = 0.6,
    skill_sd: float = 0.2,
) -> tuple[np.ndarray, np.ndarray]:
    """Binormal scores, the algorithm's first. Each reader's are cut at a threshold of their own."""
    truth = np.arange(negatives + positives) >= negatives
    noise = alike**0.5 * random.normal(size=truth.size)
    noise = noise + (1 - alike) ** 0.5 * random.normal(size=(readers + 1, truth.size))
    skill = SEPARATION + np.r_[gain, skill_sd * random.normal(size=readers)]
    scores = noise + skill[:, None] * truth
    scores[1:] = scores[1:] >= random.normal(cut, CUT_SD, (readers, 1))
    return scores, truth


def true_difference(gain: float = 0, cut: float = 0.9, skill_sd: float = 0.2, **_: Any) -> float:
    """At a reader's specificity the algorithm has that reader's threshold."""
    algorithm = ndtr((SEPARATION + gain - cut) / np.hypot(1, CUT_SD))
    return algorithm - ndtr((SEPARATION - cut) / np.sqrt(1 + CUT_SD**2 + skill_sd**2))


def table(seed: int = 0, **settings: Any) -> pd.DataFrame:
    scores, truth = draw(np.random.default_rng(seed), **settings)
    reader, case = np.indices(scores.shape).reshape(2, -1)
    modality = np.where(reader > 0, "readers", "net")
    columns = {"reader": reader, "case": case, "modality": modality, "truth": truth[case] * 1}
    return pd.DataFrame(columns | {"score": scores.ravel()})


def studies(count: int, **settings: Any) -> Iterator[Study]:
    template, random = read_study(table(**settings)), np.random.default_rng(0)
    return (replace(template, score=draw(random, **settings)[0].ravel()) for _ in range(count))


def intervals(count: int, **settings: Any) -> tuple[np.ndarray, float]:
    """The low and the high ends, shaped (2, method, study), and the mean number of false calls."""
    procedure, found, calls = Procedure(MatchedSensitivity("readers"), ((0, 1),)), [], []
    for study in studies(count, **settings):
        methods = "obuchowski_rockette", "posterior"
        _, (classical,), (posterior,) = procedure(procedure.measure(study), methods)
        bounds = infer(classical).interval or (np.nan, np.nan)
        found.append([equal_tails(posterior, 0.95, (-1, 1)), bounds])
        wrong = study.score[(study.modality == 1) & ~study.truth[study.case]]
        calls.append(wrong.sum() / (len(study.readers) - 1))
    return np.transpose(found), np.mean(calls)


def row(name: str, settings: dict[str, Any], count: int) -> list[str]:
    (low, high), false_calls = intervals(count, **settings)
    truth, better = true_difference(**settings), low
    if settings.get("gain") != GAIN:
        (better, _), _ = intervals(count // 4, **settings, gain=GAIN)
    rates = (100 * each.mean(axis=1) for each in (low > truth, high < truth, better > 0))
    return [name, f"{false_calls:.1f}", *("{:.1f} ({:.1f})".format(*each) for each in rates)]


if __name__ == "__main__":
    count = int(sys.argv[1]) if sys.argv[1:] else 2000
    columns = ["Calls against scores", "False calls a reader", f"Above, of {count:,}", "Below"]
    rows = [row(*each, count) for each in SETTINGS.items()]
    write_table("endpoints-accuracy.md", [*columns, "Power"], rows)
