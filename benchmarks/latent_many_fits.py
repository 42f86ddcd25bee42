"""Latent fits a second on the engine, beside the plain NUTS fit, at 5 readers and 50+50 cases.

python benchmarks latent_many_fits
"""

import json
import os
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

os.environ.setdefault("JAX_NUM_CPU_DEVICES", str(os.cpu_count()))

import numpy as np
from harness import hardware, run_python, write_table
from latent_speed import BASELINE

from bayes_mrmc.decisions.trial import Scenario, Trial
from bayes_mrmc.simulation import Execution, make_design, preset, run_studies, simulate_table

TRIAL = Trial(make_design(5, 50, 50), methods=("latent",))
SCENARIO = Scenario(preset("HH-1.5"))
STUDIES = 32 * (os.cpu_count() or 1)
COLUMNS = (
    "5 readers, 50+50 cases",
    "Fits a second",
    "Median effective draws of the difference",
    "Failed the gate",
)


def plain_row() -> list[str]:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "study.csv"
        simulate_table(SCENARIO.model, TRIAL.design).to_csv(path, index=False)
        fit = json.loads(run_python(BASELINE, path).output)
    rate, ess = f"{1 / fit['seconds']:.3f}", f"{fit['ess']:,.0f}"
    return ["Baseline, one study, with compiling", rate, ess, ""]


def rows() -> Iterator[list[str]]:
    yield plain_row()
    start = time.perf_counter()
    run = run_studies(TRIAL, SCENARIO, STUDIES, keep=True, execution=Execution("cpu", batch=1))
    compiling, fits = time.perf_counter() - start - run.seconds, run.per_study["latent"]
    yield [
        f"Engine on cpu, {run.studies:,} studies, after {compiling:.0f} s of compiling",
        f"{run.studies_per_second:,.1f}",
        f"{np.median(fits.ess):,.0f}",
        f"{fits.unconverged.sum():,}",
    ]


if __name__ == "__main__":
    print(hardware(), end="\n\n")
    write_table("latent-speed.md", COLUMNS, rows())
