"""Coverage of the summary model's other intervals, with `analyze` run on each simulated study.

python benchmarks claims_coverage [--studies 1000]
"""

import argparse
from collections.abc import Callable, Iterator
from dataclasses import replace

import jax
import numpy as np
import pandas as pd
from harness import write_table
from scipy import integrate, special

from bayes_mrmc import PartialAuc, SensitivityAtSpecificity, Study, analyze, read_study
from bayes_mrmc import simulation as sim
from bayes_mrmc.simulation.standalone import design_with_algorithms, with_algorithms

BASE = sim.preset("HH-1.5")
SPREAD = float(np.sqrt(np.asarray(BASE.score_variance)[0].sum()))

type Misses = dict[str, list[bool]]


def studies(model: sim.Simulator, design: sim.Design, count: int) -> Iterator[Study]:
    draw = jax.jit(sim.simulate_scores)
    for key in jax.random.split(jax.random.key(0), count):
        yield read_study(sim.to_table(draw(key, model, design), design))


def missed(interval: tuple[float, float], truth: float) -> bool:
    return not interval[0] <= truth <= interval[1]


def subgroups(gains: tuple[float, ...], count: int) -> Iterator[Misses]:
    truths = special.ndtr((1.5 + np.array(gains)) / SPREAD) - special.ndtr(1.5 / SPREAD)
    for study in studies(BASE, sim.make_design(5, 90, 90), count):
        group = study.case % len(gains)
        gain = np.array(gains)[group] * study.truth[study.case] * study.modality
        study = replace(
            study, score=study.score + gain, extras=pd.DataFrame({"site": group}, dtype=str)
        )
        found = analyze(study, model="summary", subgroup="site").findings.subgroups["B - A"]
        yield {
            "alone": [missed(g.raw.interval, t) for g, t in zip(found, truths, strict=True)],
            "pooled": [missed(g.pooled.interval, t) for g, t in zip(found, truths, strict=True)],
        }


def simultaneous(count: int) -> Iterator[Misses]:
    own = {name: getattr(BASE, name)[[0, 0, 0]] for name in BASE._fields if "modality" in name}
    model = BASE._replace(separation=np.array([1.5, 1.5, 1.9]), **own)
    auc = dict(zip("ABC", np.asarray(model.auc()), strict=True))
    for study in studies(model, sim.make_design(5, 50, 50, modalities=3), count):
        contrasts = analyze(study, model="summary").contrasts
        each = [missed(c.simultaneous.posterior, auc[c.test] - auc[c.reference]) for c in contrasts]
        yield {"any of the three": [any(each)]}


def share_beaten(count: int) -> Iterator[Misses]:
    model = with_algorithms(BASE._replace(separation=np.array([1.5, 1.65])), [1])
    of_readers = float((BASE.reader + BASE.modality_reader[0]).sum())
    matching = 1.65 / SPREAD * np.sqrt(SPREAD**2 - of_readers)
    truth = special.ndtr((matching - 1.5) / np.sqrt(of_readers))
    for study in studies(model, design_with_algorithms(sim.make_design(10, 50, 50), [1]), count):
        (contrast,) = analyze(study, model="summary").contrasts
        yield {
            "share of readers beaten": [missed(contrast.standalone.share_beaten.interval, truth)]
        }


def curve_parts(readers: int, count: int) -> Iterator[Misses]:
    of_readers = float((BASE.reader + BASE.modality_reader[0]).sum()) * (readers > 1)
    model = BASE if readers > 1 else with_algorithms(BASE, [0, 1])
    within = np.sqrt((SPREAD**2 - of_readers) / 2)

    def height(fpr: float) -> float:
        return special.ndtr((1.5 + within * special.ndtri(fpr)) / np.sqrt(within**2 + of_readers))

    truths = {
        SensitivityAtSpecificity(0.9): height(0.1),
        PartialAuc(0.9, 1.0): integrate.quad(height, 0, 0.1)[0],
    }
    for study in studies(model, sim.make_design(readers, 100, 50), count):
        misses = {}
        for endpoint, truth in truths.items():
            result = analyze(study, model="summary", endpoint=endpoint)
            misses[endpoint.name] = [missed(result.modalities["A"].posterior.interval, truth)]
            misses[f"difference in {endpoint.name}"] = [
                missed(result.contrasts[0].posterior.interval, 0)
            ]
        yield misses


CHECKS: dict[str, Callable[[int], Iterator[Misses]]] = {
    "Three equal subgroups of 30+30": lambda count: subgroups((0, 0, 0), count),
    "One of three subgroups gains 0.06": lambda count: subgroups((0, 0, 0.4), count),
    "One reader or algorithm, 100+50": lambda count: curve_parts(1, count),
    "Five readers, 100+50": lambda count: curve_parts(5, count),
    "Three modalities": simultaneous,
    "An algorithm against 10 readers": share_beaten,
}


def rows(count: int) -> Iterator[list[str]]:
    for name, check in CHECKS.items():
        found = list(check(count))
        for kind in found[0]:
            yield [name, kind, f"{np.mean([each[kind] for each in found], axis=0).max():.1%}"]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--studies", type=int, default=1000)
    count = parser.parse_args().studies
    columns = ["Other study", "Interval", f"Missed, of {count:,} studies (the worst subgroup)"]
    write_table("summary-validation.md", columns, rows(count))
