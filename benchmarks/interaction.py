"""The size and the power of the test of interaction between subgroups.

python benchmarks interaction [--studies 1000]
"""

import argparse
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import jax
import numpy as np
from harness import write_table

from bayes_mrmc import Auc, Sensitivity, read_study
from bayes_mrmc import simulation as sim
from bayes_mrmc.estimators.cells import measure
from bayes_mrmc.estimators.endpoints import Endpoint
from bayes_mrmc.estimators.interaction import interaction_test

LOSS = 0.6
"""Under the alternative, the first subgroup's positives score so much lower in the test."""


class Setting(NamedTuple):
    trait: str
    shares: tuple[int, ...]
    design: tuple[int, ...]
    preset: str = "HH-1.5"
    endpoint: Endpoint = Auc()


SETTINGS = {
    "Cases in 2, 5 x 60+60": Setting("case", (1, 1), (5, 60, 60)),
    "Cases as 1:2:3, 5 x 60+60": Setting("case", (1, 2, 3), (5, 60, 60), "LL-1.5"),
    "Cases in 2, split-plot of 9 x 90+90": Setting("case", (1, 1), (9, 90, 90, 3)),
    "Positives in 2, 5 x 60+60": Setting("positive", (1, 1), (5, 60, 60), "HL-1.5"),
    "Cases in 2, sensitivity": Setting("case", (1, 1), (5, 60, 60), endpoint=Sensitivity(0.75)),
    "Readers as 3:3, 60+60": Setting("reader", (1, 1), (6, 60, 60)),
    "Readers as 2:4:6, 60+60": Setting("reader", (1, 2, 3), (12, 60, 60), "LH-1.5"),
}


def trials(setting: Setting, count: int, loss: float, seed: int) -> Iterator[tuple[float, float]]:
    """Each study's p, and the weighted variance of its subgroups' differences."""
    model, design = sim.preset(setting.preset), sim.make_design(*setting.design)
    draw = jax.jit(sim.simulate_scores)
    frame = read_study(sim.to_table(draw(jax.random.key(seed), model, design), design))
    positive, pattern = (
        frame.truth[frame.case],
        np.repeat(range(len(setting.shares)), setting.shares),
    )
    group = pattern[(frame.reader if setting.trait == "reader" else frame.case) % pattern.size]
    common = ~positive & (setting.trait == "positive")
    shift = loss * (group == 0) * positive * frame.modality
    for key in jax.random.split(jax.random.key(seed), count):
        scores = sim.to_table(draw(key, model, design), design).score.to_numpy()
        study = replace(frame, score=scores - shift)
        parts = [measure(study, setting.endpoint, common | (group == g)) for g in np.unique(group)]
        gaps = [2 * np.mean(each.estimate * (2 * each.cells.modality - 1)) for each in parts]
        spread = float(np.cov(gaps, aweights=setting.shares))
        yield interaction_test(parts, (1, 0), len(study.readers)).p, spread


def rows(count: int, seed: int) -> Iterator[list[str]]:
    for name, setting in SETTINGS.items():
        null = np.array([*trials(setting, count, 0.0, seed)])
        other = np.array([*trials(setting, count // 2, LOSS, seed + 1)])
        known = other[:, 1] > np.quantile(null[:, 1], 0.95)
        rates = (null[:, 0] < 0.05).mean(), (other[:, 0] < 0.05).mean(), known.mean()
        yield [name, setting.preset, f"{rates[0]:.1%}", *(f"{each:.0%}" for each in rates[1:])]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--studies", type=int, default=1000)
    parser.add_argument("--seed", type=int, default=0)
    given = parser.parse_args()
    columns = ["Subgroups", "Preset", f"Size, of {given.studies:,} studies", "Power"]
    write_table(
        "review-accuracy.md",
        [*columns, "Power if variances were known"],
        rows(given.studies, given.seed),
    )
