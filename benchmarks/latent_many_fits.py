"""Latent fits a second on the engine, beside the plain NUTS fit, at 5 readers and 50+50 cases.

    python benchmarks latent_many_fits

Where there is a GPU, it is checked against the CPU study by study, and then timed. The exit status
is 1 if the two disagree.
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
from scipy import stats

from bayes_mrmc.decisions.trial import Scenario, Trial
from bayes_mrmc.runtime import device_name
from bayes_mrmc.simulation import Execution, Run, make_design, preset, run_studies, simulate_table

TRIAL = Trial(make_design(5, 50, 50), methods=("latent",))
SCENARIO = Scenario(preset("HH-1.5"))
STUDIES = {"cpu": 32 * (os.cpu_count() or 1), "cuda": 8192}
COLUMNS = (
    "5 readers, 50+50 cases",
    "Fits a second",
    "Median effective draws of the difference",
    "Failed the gate",
)


def fit_many(device: str, studies: int, batch: int | None) -> Run:
    execution = Execution(device, batch=batch)
    return run_studies(TRIAL, SCENARIO, studies, keep=True, execution=execution)


def require_agreement(found: Run, expected: Run) -> None:
    """Rounding sends chains apart, so posterior means agree only within their sampling errors."""
    count = min(found.studies, expected.studies)
    first, second = (run.per_study["latent"] for run in (found, expected))
    variance = sum(each.variance[:count] / each.ess[:count] for each in (first, second))
    z = (first.estimate[:count] - second.estimate[:count]) / np.sqrt(variance)
    # The variance of z is allowed 1.5, since an effective sample size is itself a rough estimate.
    if not np.sum(z**2) < 1.5 * stats.chi2.isf(1e-4, count):
        raise SystemExit(f"The devices disagree: root mean square z {np.sqrt(np.mean(z**2)):.2f}.")


def plain_row() -> list[str]:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "study.csv"
        simulate_table(SCENARIO.model, TRIAL.design).to_csv(path, index=False)
        fit = json.loads(run_python(BASELINE, path).output)
    rate, ess = f"{1 / fit['seconds']:.3f}", f"{fit['ess']:,.0f}"
    return ["Baseline, one study, with compiling", rate, ess, ""]


def rows() -> Iterator[list[str]]:
    yield plain_row()
    runs = []
    for device in dict.fromkeys(["cpu", device_name()]):
        start = time.perf_counter()
        runs.append(run := fit_many(device, STUDIES[device], 1 if device == "cpu" else None))
        compiling, fits = time.perf_counter() - start - run.seconds, run.per_study["latent"]
        require_agreement(run, runs[0])
        yield [
            f"Engine on {device}, {run.studies:,} studies, after {compiling:.0f} s of compiling",
            f"{run.studies_per_second:,.1f}",
            f"{np.median(fits.ess):,.0f}",
            f"{fits.unconverged.sum():,}",
        ]


if __name__ == "__main__":
    print(hardware(), end="\n\n")
    write_table("latent-speed.md", COLUMNS, rows())
    if device_name() == "cpu":
        print("There is no GPU here, so none was checked or timed.")
