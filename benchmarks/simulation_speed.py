"""Studies simulated and analysed per second on CPU, beside batched NumPy and R's iMRMC.

    python benchmarks simulation_speed

The command runs all three analyses on every core. The baseline runs the U-statistic on one.
"""

import json
import shutil
import subprocess
from pathlib import Path

from harness import hardware, run_python, write_table

BASELINE = Path(__file__).parent / "baselines" / "plain_simulation.py"
SIZES = [(5, 50, 600_000, 12), (10, 100, 200_000, 13)]
"""Readers, cases of each class, studies, and the ratio to the baseline that is aimed at."""

R_PROGRAM = """
if (!requireNamespace("iMRMC", quietly = TRUE)) quit()
config <- iMRMC::sim.gRoeMetz.config(
  nR = {readers}, nC.neg = {cases}, nC.pos = {cases}, mu.neg = 0, mu.pos = 1.5,
  var_r = 0.03, var_c = 0.3, var_rc = 0.2)
analyse <- function() capture.output(iMRMC::doIMRMC(iMRMC::sim.gRoeMetz(config)))
invisible(analyse())
cat(5 / system.time(replicate(5, analyse()))[["elapsed"]])
"""


def imrmc_speed(readers: int, cases: int) -> str:
    if shutil.which("Rscript") is None:
        return "not installed"
    program = R_PROGRAM.format(readers=readers, cases=cases)
    done = subprocess.run(
        ["Rscript", "-"], input=program, stdout=subprocess.PIPE, text=True, check=False
    )
    if done.returncode:
        return "failed"
    return f"{float(done.stdout):.2g}" if done.stdout else "not installed"


def row(readers: int, cases: int, studies: int, target: int) -> list[object]:
    plain = json.loads(run_python(BASELINE, readers, cases, studies // 30).output)
    run = run_python(
        *("-m", "bayes_mrmc", "simulate", "HH-1.5", "--device=cpu", "--json"),
        *(f"--studies={studies}", f"--readers={readers}"),
        *(f"--negatives={cases}", f"--positives={cases}"),
    )
    ours = json.loads(run.output)
    speed, baseline = ours["studies_per_second"], plain["studies_per_second"]
    variances = plain, ours["difference"]
    return [
        f"{readers} x {cases}+{cases}",
        imrmc_speed(readers, cases),
        f"{baseline:,.0f}",
        f"{speed:,.0f}",
        f"{speed / baseline:.1f} ({target})",
        f"{run.seconds - studies / speed:.1f}",
        ", ".join(f"{each['mean_estimated_variance']:.3g}" for each in variances),
    ]


if __name__ == "__main__":
    print(f"Studies per second; {hardware()}\n")
    columns = ["Size", "R iMRMC", "NumPy", "bayes-mrmc", "Over NumPy (target)", "Start-up, s"]
    columns.append("Mean variance estimate: NumPy, ours")
    write_table("simulation-speed.md", columns, [row(*size) for size in SIZES])
