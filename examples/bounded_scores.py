"""The bounded simulator beside real pathologists' scores: histogram, and spread against level.

    python examples/bounded_scores.py HTT_PILOT_CSV [FOLDER]

The table is the tidy pilot study of the HTT project (Dudgeon et al., J Pathol Inform 12:45; Elfer
et al., J Med Imaging 9:047501). The picture goes to FOLDER, by default out/.
"""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from bayes_mrmc import read_study
from bayes_mrmc.simulation.quantitative import Plan, make_bounded, simulate_measurements

EDGES = [0, 1, 2, 4, 7, 12, 20, 35, 60, 100]


def draw(name: str, table: pd.DataFrame, sign: int, histogram: Axes, spread: Axes) -> None:
    score, colour = table["score"], "C0" if sign > 0 else "C1"
    shares = score.round().value_counts(normalize=True)
    histogram.bar(shares.index, sign * 100 * shares, width=0.9, color=colour, label=name)
    cases = table.groupby(["modality", "case"])["score"].agg(["mean", "var", "size"])
    cases = cases[cases["size"] >= 3]
    spread.scatter(cases["mean"], cases["var"] ** 0.5, s=5, color=colour, alpha=0.2, linewidths=0)
    bins = cases.groupby(pd.cut(cases["mean"], EDGES)).mean()
    spread.plot(bins["mean"], bins["var"] ** 0.5, "o-", color=colour, label=name)
    print(
        f"{name}: median {score.median():g}, mean {score.mean():.1f}, {np.mean(score == 0):.0%} "
        f"zeros, {score.isin([1, 5, 10]).mean():.0%} at 1, 5 or 10"
    )


def main(pilot: Path, folder: Path) -> None:
    real = read_study(pilot).to_frame()
    plan = Plan(readers=96, cases=800, groups=16, cases_per_cluster=10)
    figure = Figure(figsize=(10, 4), layout="constrained")
    histogram, spread = figure.subplots(1, 2)
    draw("HTT pilot", real, 1, histogram, spread)
    draw("Simulated", simulate_measurements(make_bounded(), plan), -1, histogram, spread)
    histogram.set(xlabel="Score", ylabel="% of readings")
    histogram.yaxis.set_major_formatter(lambda value, _: f"{abs(value):g}")
    histogram.legend(frameon=False)
    spread.set(xlabel="Mean score of a region", ylabel="SD among its readers")
    folder.mkdir(parents=True, exist_ok=True)
    figure.savefig(folder / "bounded_scores.png", dpi=120)
    print(f"Wrote {folder / 'bounded_scores.png'}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("pilot", type=Path)
    parser.add_argument("folder", type=Path, nargs="?", default=Path("out"))
    main(**vars(parser.parse_args()))
