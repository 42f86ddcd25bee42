"""How long sizing takes: a grid of 10,000 designs over 4,096 draws, and whole commands.

python benchmarks sizing_speed
"""

import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from harness import hardware, print_table, run_python

from bayes_mrmc import Sizes, size
from bayes_mrmc.simulation import make_design, preset, simulate_table

PILOT = simulate_table(preset("HL-1.5"), make_design(5, 50, 50))
COUNTS = np.arange(30, 630, 30)
GRID = Sizes(np.arange(4, 29)[:, None, None], COUNTS[:, None], COUNTS)
COSTS = "--reader-cost 2000 --negative-cost 50 --positive-cost 200 --read-cost 5"


def rows() -> Iterator[list[str]]:
    for rule in ("classical", "posterior"):
        scenario = size(PILOT, readers=10, cases=200, effect=0.05, rule=rule).scenario
        start = time.perf_counter()
        designs = scenario.assurance(GRID).size
        yield [
            f"{designs:,} designs, {rule} rule",
            f"{time.perf_counter() - start:.1f}",
        ]
    with tempfile.TemporaryDirectory() as folder:
        PILOT.to_csv(path := Path(folder) / "pilot.csv", index=False)
        for name, options in (("solve for cases", "--readers 10"), ("cheapest design", COSTS)):
            run = run_python("-m", "bayes_mrmc", "size", path, "--effect", 0.05, *options.split())
            yield [f"whole command: {name}", f"{run.seconds:.1f}"]


if __name__ == "__main__":
    print(f"{hardware()}\n")
    print_table(["Job", "Seconds"], rows())
