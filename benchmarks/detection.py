"""Each side's miss rate and the power for endpoints of marks, and the cost of a simulated study.

    python benchmarks detection [--studies N] [--seed S] [--only rates|cost]

It rewrites the tables of docs/detection-accuracy.md.
"""

import argparse
import time
import zlib
from collections.abc import Iterator
from typing import NamedTuple

import jax
import numpy as np
from harness import hardware, write_table
from summary_coverage import ALLOWANCE, HARM_LIMIT, LEAST_GAIN, METHODS, SIDE_LIMIT, percent_pair

from bayes_mrmc import simulation as sim
from bayes_mrmc.decisions.procedure import Procedure
from bayes_mrmc.decisions.trial import Scenario, Trial
from bayes_mrmc.estimators.registry import ENDPOINTS, make_endpoint

PAGE = "detection-accuracy.md"
NAMES = [name for name, place in ENDPOINTS.items() if place.startswith("detection")]
SIZES = (3, 50, 50), (5, 20, 20), (5, 50, 50), (12, 80, 80)
USUAL, LARGE = SIZES[2:]
TARGETS = (1, 0), (0, None), (1, None)
HARM = "An aid loses one lesion in twenty"


def search(
    structure: str = "HH-1.5", gain: float = 0.0, aid: bool = False, **own: object
) -> sim.Search:
    """With an `aid`, the modalities share all but a hundredth of the variance that they did not."""
    base = sim.preset(structure)
    base = base._replace(separation=base.separation + np.array([0, gain]))
    for shared in ("reader", "case", "reader_case") if aid else ():
        specific = getattr(base, name := f"modality_{shared}")
        total = getattr(base, shared) + 0.99 * specific[0]
        base = base._replace(**{shared: total, name: 0.01 * specific})
    usual = {"lesions": (0.7, 0.2, 0.1), "look_alikes": (0.2, 0.4, 0.3, 0.1)}
    return sim.make_search(base, **usual | {"cutpoints": [0.3, 0.8, 1.3, 1.8, 2.4]} | own)


def populations() -> dict[str, sim.Search]:
    cuts = np.array([0.3, 0.8, 1.3, 1.8, 2.4])
    return {
        "No change": search(),
        "No change, little in common between readers": search("LL-1.5", correlation=0.1),
        "No change, hard lesions": search("HL-0.75", found=0.6, search_shares=(0.2, 0.7)),
        "No change, near the ceiling": search("LH-2.5", found=0.98, cutpoints=cuts + 0.5),
        "No change, few marks": search(cutpoints=cuts + 1.5),
        "No change with an aid": search(aid=True),
        "A gain": search(gain=0.4, found=[0.8, 0.88]),
        "A gain, mostly several lesions": search("HL-1.5", 0.5, lesions=(0.2, 0.3, 0.5)),
        "A gain near the ceiling": search("HH-2.5", 0.6, found=[0.92, 0.98], cutpoints=cuts + 0.5),
        "A gain, few marks": search("HL-1.5", 0.5, cutpoints=cuts + 1.5),
        "Readers mark less freely": search("HL-1.5", cutpoints=[cuts, cuts + 0.3]),
        "An aid finds more lesions": search(aid=True, found=[0.75, 0.83]),
        "An aid leads to more marks": search(aid=True, gain=0.2, cutpoints=[cuts, cuts - 0.3]),
        HARM: search(aid=True, found=[0.9, 0.855]),
    }


class Found(NamedTuple):
    endpoint: str
    sizes: tuple[int, int, int]
    population: str
    truth: float
    sides: np.ndarray
    """By method, target and side: wholly above the truth, and wholly below it."""
    power: np.ndarray

    @property
    def over_limit(self) -> np.ndarray:
        limits = np.where(self.sides[1] > SIDE_LIMIT, self.sides[1] + ALLOWANCE, SIDE_LIMIT)
        if self.population == HARM and self.truth < 0:
            limits[0, 0] = HARM_LIMIT
        return np.argwhere(self.sides[0] > limits)


def rates(name: str, sizes: tuple[int, int, int], studies: int, seed: int) -> Iterator[Found]:
    trial = Trial(sim.make_design(*sizes), Procedure(make_endpoint(name), TARGETS), METHODS)
    true_values = jax.jit(trial.truth)
    for population, model in populations().items():
        with jax.enable_x64(True):
            truth = np.asarray(true_values(model))
        own = zlib.crc32(f"{name}, {sizes}, {population}, {seed}".encode())
        run = sim.run_studies(trial, Scenario(model, truth=truth), studies, seed=own, keep=True)
        sides, power = [], []
        for each in map(run.per_study.get, METHODS):
            misses, above = each.misses & ~each.no_interval, each.estimate > truth
            sides.append(np.stack([misses & above, misses & ~above], axis=-1).mean(axis=0))
            power.append((each.rejects & (each.estimate * truth > 0))[:, 0].mean())
        yield Found(name, sizes, population, truth[0], np.array(sides), np.array(power))


def label(sizes: tuple[int, int, int]) -> str:
    return "{} x {}+{}".format(*sizes)


def summary(found: list[Found]) -> list[str]:
    """The worst of each side, and the mean power where there is a difference."""
    sides = np.array([each.sides for each in found])
    powers = [each.power for each in found if abs(each.truth) >= LEAST_GAIN]
    worst = *sides[:, :, 0].max(axis=0).T, *sides[:, :, 1:].max(axis=(0, 2)).T
    return [*map(percent_pair, worst), percent_pair(np.mean(powers, axis=0)) if powers else ""]


def write_rates(studies: int, seed: int) -> None:
    groups = {(n, each): [*rates(n, each, studies, seed)] for n in NAMES for each in SIZES}
    columns = ["Above", "Below", "One: above", "One: below", "Power"]
    rows = [[f"`{name}`", label(sizes), *summary(own)] for (name, sizes), own in groups.items()]
    write_table(PAGE, ["Endpoint", "Study", *columns], rows)
    rows = [[x.population, f"{x.truth:z.3f}", *summary([x])] for x in groups["wafroc", USUAL]]
    write_table(PAGE, ["Population", "Truth", *columns], rows)
    found = [each for own in groups.values() for each in own]
    rows = [
        [
            f"`{each.endpoint}`, {label(each.sizes)}: {each.population}",
            f"{'One modality' if target else 'Difference'}, {('above', 'below')[side]}",
            percent_pair(each.sides[:, target, side], 2),
        ]
        for each in found
        for target, side in each.over_limit
    ]
    write_table(PAGE, ["Over its limit", "Side", "Missed"], rows or [["None", "", ""]])
    print(f"{len(rows)} of {6 * len(found)} sides are over their limit.")


def cpu_seconds(name: str, model: sim.Simulator, sizes: tuple[int, int, int]) -> float:
    """The least of three runs, for one study by all methods. The first run compiles."""
    trial = Trial(sim.make_design(*sizes), Procedure(make_endpoint(name)))
    studies, times = 6_000_000 // (sizes[0] * sum(sizes[1:])), []
    for _ in range(4):
        start = time.process_time()
        sim.run_studies(trial, Scenario(model, truth=np.zeros(1)), studies)
        times.append((time.process_time() - start) / studies)
    return min(times[1:])


def write_cost() -> None:
    base, cuts = sim.preset("HH-1.5"), [0.3, 0.8, 1.3, 1.8, 2.4]
    settings = {f"`{name}`": (name, sim.make_search(base)) for name in NAMES}
    settings["`wafroc`, five ratings"] = "wafroc", sim.make_search(base, cutpoints=cuts)
    settings["`wafroc`, five ratings, up to 3 lesions and 3 look-alikes"] = "wafroc", search()
    settings["`auc` of `HH-1.5`, five ratings"] = "auc", sim.make_ratings(base, cuts[:4])
    plain = np.array([cpu_seconds("auc", base, each) for each in (USUAL, LARGE)])
    rows = [["`auc` of `HH-1.5`", *(f"{1e6 * each:.1f} µs" for each in plain)]]
    for name, setting in settings.items():
        ratios = [cpu_seconds(*setting, each) for each in (USUAL, LARGE)] / plain
        rows.append([name, *(f"{each:.1f} times" for each in ratios)])
    write_table(PAGE, ["Simulated", label(USUAL), label(LARGE)], rows)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--studies", type=int, default=10_000)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--only", choices=["rates", "cost"])
    options = parser.parse_args()
    print(hardware())
    if options.only != "cost":
        write_rates(options.studies, options.seed)
    if options.only != "rates":
        write_cost()
