"""Each side's miss rate and the power for means, recall rate, predictive values and weights.

    python benchmarks endpoints_coverage [--studies N] [--seed S] [--only GROUP ...]

Without --only it rewrites the results in docs/endpoints-accuracy.md.
"""

import argparse
import zlib
from collections.abc import Iterator
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd
from harness import hardware, markdown_table, write_results
from scipy import special
from summary_coverage import percent_pair

import bayes_mrmc as mrmc
from bayes_mrmc import simulation as sim
from bayes_mrmc.decisions.procedure import Procedure
from bayes_mrmc.decisions.trial import Scenario, Trial
from bayes_mrmc.estimators.dense import Frame
from bayes_mrmc.estimators.endpoints import Endpoint
from bayes_mrmc.estimators.inference import infer
from bayes_mrmc.models.summary.distributions import equal_tails
from bayes_mrmc.runtime import computing

METHODS = "posterior", "obuchowski_rockette"
TARGETS = (1, 0), (1, None)
ON_HOST = 5
"""Weighted studies are analysed one by one, so there are this many times fewer."""
COLUMNS = ["Above", "Below", "Power", "Width", "One: above", "One: below", "One: width"]


class Times(NamedTuple):
    """Log-normal reading times about a minute, a share of which an interruption multiplies."""

    ratio: float
    reader: float = 0.3
    case: float = 0.3
    interrupted: float = 0.0
    modalities = 2
    tied = False
    INTERRUPTION = 10

    def sds(self) -> dict[tuple[int, int, int], float]:
        """By whether an effect differs between modalities, between readers and between cases."""
        shared = {(0, 1, 0): self.reader, (0, 0, 1): self.case, (0, 1, 1): self.case / 2}
        return shared | {(1, 1, 0): self.reader / 3, (1, 0, 1): self.case / 3, (1, 1, 1): self.case}

    def draw(self, key: jax.Array, design: sim.Design) -> sim.Scores:
        (last, *keys), shape = jax.random.split(key, 7), design.reads.shape
        log = sum(
            sd * jax.random.normal(own, np.where(varies, shape, 1), "f4")
            for own, (varies, sd) in zip(keys, self.sds().items(), strict=True)
        )
        paused = jax.random.uniform(last, shape, "f4") < self.interrupted
        times = 60 * jnp.exp(log) * jnp.where(paused, self.INTERRUPTION, 1)
        times *= jnp.stack([1, self.ratio])[:, None, None]
        return sim.Scores(times[..., ~design.truth], times[..., design.truth])

    def truth(self, of_logs: bool) -> np.ndarray:
        medians, factor = 60 * np.array([1, self.ratio]), self.INTERRUPTION
        if of_logs:
            return np.log(medians) + self.interrupted * np.log(factor)
        skew = np.exp(sum(sd**2 for sd in self.sds().values()) / 2)
        return medians * skew * (1 + self.interrupted * (factor - 1))


def row(label: list[str], bounds: np.ndarray, values: np.ndarray) -> list[str]:
    """`bounds` is by method, end, study and target. A missing interval misses on neither side."""
    truth, (low, high) = np.array([values[1] - values[0], values[1]]), bounds.swapaxes(0, 1)
    above, below = (low > truth).mean(axis=1), (high < truth).mean(axis=1)
    power = (low > 0 if truth[0] > 0 else high < 0)[..., 0].mean(axis=1)
    width = np.divide(*np.nanmedian(high - low, axis=1))

    found = (
        percent_pair(above[:, 0]),
        percent_pair(below[:, 0]),
        percent_pair(power, 0) if abs(truth[0]) > 1e-9 else "",
    )
    return [
        *label,
        *found,
        f"{width[0]:.2f}",
        percent_pair(above[:, 1]),
        percent_pair(below[:, 1]),
        f"{width[1]:.2f}",
    ]


def on_engine(trial: Trial, model: sim.Simulator, studies: int, seed: str) -> np.ndarray:
    scenario = Scenario(model, truth=np.zeros(2))
    run = sim.run_studies(trial, scenario, studies, seed=zlib.crc32(seed.encode()), keep=True)
    return np.array([[run.per_study[each].low, run.per_study[each].high] for each in METHODS])


def trials(endpoint: Endpoint, *sizes: tuple[int, int, int]) -> Iterator[tuple[str, Trial]]:
    for each in sizes:
        trial = Trial(sim.make_design(*each), Procedure(endpoint, TARGETS), METHODS, intervals=True)
        yield "{} x {}+{}".format(*each), trial


def times(studies: int, seed: int, ratio: bool = False) -> Iterator[list[str]]:
    models = {
        "Mild skew, no change": Times(1.0),
        "Mild skew": Times(0.85),
        "Strong skew": Times(0.75, case=0.7),
        "Unlike readers": Times(0.7, reader=0.6),
        "Interruptions": Times(0.8, interrupted=0.01),
    }
    for size, trial in trials(mrmc.Mean(ratio=ratio), (5, 25, 25), (12, 100, 50)):
        for name, model in models.items():
            bounds = on_engine(trial, model, studies, f"{name} {size} {seed}")
            yield row([name, size], bounds, model.truth(ratio))


def ratios(studies: int, seed: int) -> Iterator[list[str]]:
    return times(studies, seed, ratio=True)


def calls(studies: int, seed: int) -> Iterator[list[str]]:
    """The test modality raises sensitivity or, for recall and PPV, lowers the false calls."""
    for kind, prevalence in (
        (mrmc.RecallRate, 0.01),
        (mrmc.PositivePredictiveValue, 0.01),
        (mrmc.PositivePredictiveValue, 0.2),
        (mrmc.NegativePredictiveValue, 0.01),
        (mrmc.NegativePredictiveValue, 0.2),
    ):
        endpoint = kind(1.0, prevalence=prevalence)
        for size, trial in trials(endpoint, (5, 50, 50), (12, 150, 75)):
            for preset, cut in ("HH-1.5", 0.6), ("HH-2.5", 1.3):
                base = sim.make_ratings(sim.preset(preset), [cut], 0.04)
                model = base.moved(1, 0.25, endpoint.follows_threshold)
                with computing("cpu"):
                    values = np.asarray(
                        endpoint.true_values(model, Frame(trial.design, endpoint.strata))
                    )
                bounds = on_engine(trial, model, studies, f"{preset} {size} {seed}")
                yield row([f"{endpoint.name}, {preset}", size], bounds, values)


def weights(studies: int, seed: int) -> Iterator[list[str]]:
    """Half of the study's cases of each class are hard, and a tenth of those in practice."""
    readers, cases = 6, 160
    axes = {"modality": ["A", "B"], "reader": range(readers), "case": range(cases)}
    table = pd.MultiIndex.from_product(axes.values(), names=list(axes)).to_frame(index=False)
    truth, hard = table.case % 2, table.case % 4 < 2
    table = table.assign(truth=truth, score=np.arange(len(table)) % 97, weight=np.where(hard, 1, 9))
    study = mrmc.read_study(table, missing_code="none")
    # Each class lies so far from zero, by modality and for easy and hard cases.
    distance, shares = np.array([[1.0, 0.2], [1.25, 0.45]]), np.array([0.9, 0.1])
    centre = (
        ((2 * truth - 1) * distance[study.modality, hard * 1]).to_numpy().reshape(2, readers, -1)
    )
    by_reader = {(1, readers, 1): 0.15, (2, readers, 1): 0.07}
    by_case = {(1, 1, cases): 0.6, (2, 1, cases): 0.3, (1, readers, cases): 0.4, centre.shape: 0.5}
    of_reader, of_case = (sum(sd**2 for sd in each.values()) for each in (by_reader, by_case))
    gaps = (distance[:, :, None] + distance[:, None]) / np.sqrt(2 * of_case + 4 * of_reader)
    for endpoint, values in (
        (mrmc.Auc(), special.ndtr(gaps) @ shares @ shares),
        (mrmc.Specificity(0.0), special.ndtr(distance / np.sqrt(of_case + of_reader)) @ shares),
    ):
        procedure = Procedure(mrmc.Weighted(endpoint, "weight"), TARGETS)
        random, bounds = np.random.default_rng(seed), []
        for _ in range(studies // ON_HOST):
            skill, noise = (
                sum(sd * random.normal(size=shape) for shape, sd in each.items())
                for each in (by_reader, by_case)
            )
            scores = (centre + np.sign(centre) * skill + noise).ravel()
            _, classical, posterior = procedure(
                procedure.measure(study.noting(score=scores)), METHODS
            )
            of_posterior = [equal_tails(each, 0.95, (-1, 1)) for each in posterior]
            bounds.append([of_posterior, [infer(each).interval for each in classical]])
        size = f"{readers} x {cases // 2}+{cases // 2}"
        yield row([procedure.endpoint.name, size], np.transpose(bounds, (1, 3, 0, 2)), values)


GROUPS = {
    "times": ("Mean reading time", times),
    "ratios": ("Reading time as a ratio", ratios),
    "calls": ("Recall rate and predictive values", calls),
    "weights": ("Sampling weights", weights),
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--studies", type=int, default=4_000)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--only", nargs="+", choices=GROUPS)
    options = parser.parse_args()
    text = (
        f"With {options.studies:,} studies a setting, and {options.studies // ON_HOST:,} with "
        f"weights ({hardware()}).\n"
    )
    for title, run in map(GROUPS.get, options.only or GROUPS):
        table = markdown_table(["Setting", "Design", *COLUMNS], run(options.studies, options.seed))
        text += f"\n### {title}\n\n{table}\n"
    if options.only is None:
        write_results("endpoints-accuracy.md", text)
    else:
        print(text)
