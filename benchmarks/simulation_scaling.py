"""Time and memory at ten times the studies, readers and cases, and for other runs.

python benchmarks simulation_scaling [sizes] [designs] [analyses]
"""

import json
import sys
import tempfile
from pathlib import Path

import numpy as np
from harness import hardware, print_table, run_python, write_table

from bayes_mrmc.simulation import make_design, preset, simulate_table

EXAMPLES = Path(__file__).parents[1] / "examples" / "configurations"
SIZES = {
    "5 readers, 50+50": ("HH-1.5", 100_000),
    "10 x the studies": ("HH-1.5", 1_000_000),
    "10 x the readers": ("HH-1.5", 20_000, "--readers=50"),
    "10 x the cases": ("HH-1.5", 20_000, "--negatives=500", "--positives=500"),
}
DESIGNS = {
    "Split-plot: 10 readers in 3 unequal groups": ("HH-1.5", 50_000, "--readers=10", "--groups=3"),
    "Aided reading": (EXAMPLES / "aided.toml", 100_000),
    "Ratings, 3 modalities": (EXAMPLES / "ratings.toml", 50_000),
}
ANALYSES = {
    "With a margin": ("HH-1.5", 100_000, "--margin=0.05"),
    "With a prior on the difference": ("HH-1.5", 100_000, "--prior-difference", "0.03", "0.02"),
    "Sensitivity": ("HH-1.5", 100_000, "--endpoint=sensitivity", "--positive-from=0.75"),
    "Partial AUC": ("HH-1.5", 100_000, "--endpoint=partial-auc"),
    "Sensitivity at a specificity": ("HH-1.5", 100_000, "--endpoint=sensitivity-at-specificity"),
    "Latent model": ("HH-1.5", 64, "--model=latent"),
}


def row(name: str, configuration: object, studies: int, *options: str) -> list[object]:
    command = "-m", "bayes_mrmc", "simulate", configuration, f"--studies={studies}", "--json"
    run = run_python(*command, *options)
    speed = json.loads(run.output)["studies_per_second"]
    start_up = run.seconds - studies / speed
    return [
        name,
        f"{studies:,}",
        f"{1e6 / speed:,.1f}",
        f"{start_up:.1f}",
        f"{run.peak_megabytes:.0f}",
    ]


def with_missing_readings(folder: Path) -> Path:
    table = simulate_table(preset("HH-1.5"), make_design(5, 50, 50))
    kept = np.random.default_rng(0).random(len(table)) > 0.15
    table[kept].to_csv(folder / "study.csv", index=False)
    (folder / "missing.toml").write_text('preset = "HH-1.5"\n[design]\nlike = "study.csv"\n')
    return folder / "missing.toml"


if __name__ == "__main__":
    print(f"{hardware()}\n")
    with tempfile.TemporaryDirectory() as folder:
        missing = {"15% of readings missing": (with_missing_readings(Path(folder)), 100_000)}
        parts = {"sizes": SIZES, "designs": DESIGNS | missing, "analyses": ANALYSES}
        runs = {name: run for part in sys.argv[1:] or parts for name, run in parts[part].items()}
        columns = ["Run", "Studies", "µs a study", "Start-up, s", "Peak memory, MB"]
        rows = (row(name, *run) for name, run in runs.items())
        if sys.argv[1:]:
            print_table(columns, rows)
        else:
            write_table("simulation-speed.md", columns, rows)
