"""Haimerl (2022), "Risk-based Assessment of ML-based Medical Devices", computed from its model.

Prints the best threshold at each cost ratio with the extra risk of staying at 0.5, draws the model
and the optimum, and then finds that optimum again from simulated scores alone.
"""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from bayes_mrmc import threshold
from bayes_mrmc.simulation import make_design, simulate_table
from bayes_mrmc.simulation.haimerl import Haimerl, make_haimerl

SIGMAS = (0.2, 0.3, 0.4)
RATIOS = (0.25, 0.5, 1.0, 2.0, 4.0)
SCORES = np.linspace(0, 1, 501)
LABELS = [f"sigma = {sigma}" for sigma in SIGMAS]


def optimum(model: Haimerl, ratio: float) -> tuple[np.ndarray, np.ndarray]:
    """For each sigma, the best threshold and the extra risk of 0.5, in per cent."""
    best = model.best_threshold(ratio)
    return best, 100 * (model.risk(0.5, ratio) / model.risk(best, ratio).diagonal() - 1)


def table(model: Haimerl) -> pd.DataFrame:
    columns = {
        f"c = {ratio:g}": [
            f"{best:.3f}, {extra:z.1f}%" for best, extra in zip(*optimum(model, ratio), strict=True)
        ]
        for ratio in RATIOS
    }
    return pd.DataFrame(columns, LABELS)


def model_figure(model: Haimerl) -> Figure:
    figure = Figure(figsize=(9, 4), layout="constrained")
    errors, roc = figure.subplots(1, 2)
    for number, (false_positive, false_negative) in enumerate(
        model.error_rates(SCORES).swapaxes(0, 1)
    ):
        errors.plot(SCORES, false_positive, color=f"C{number}")
        errors.plot(SCORES, false_negative, color=f"C{number}", linestyle="--")
        roc.plot(false_positive, 1 - false_negative, label=LABELS[number])
    errors.set(xlabel="Threshold", ylabel="FPR (solid) and FNR (dashed)")
    roc.set(xlabel="FPR", ylabel="1 - FNR", aspect="equal")
    roc.legend(frameon=False)
    return figure


def optimum_figure(model: Haimerl) -> Figure:
    figure = Figure(figsize=(12, 4), layout="constrained")
    risk, best, extra = figure.subplots(1, 3)
    for ratio, shade in zip(RATIOS, np.linspace(0.75, 0, len(RATIOS)), strict=True):
        least = model.best_threshold(ratio)[1]
        risk.plot(SCORES, model.risk(SCORES, ratio)[1], color=str(shade), label=f"c = {ratio:g}")
        risk.plot(least, model.risk(least, ratio)[1], "o", color=str(shade))
    risk.set(xlabel="Threshold", ylabel=f"Risk, {LABELS[1]}", ylim=(0, 1.5))
    risk.legend(frameon=False, loc="lower left", fontsize=8)
    ratios = np.geomspace(RATIOS[0], RATIOS[-1], 65)
    series = np.array([optimum(model, ratio) for ratio in ratios]).swapaxes(0, 1)
    names = "Best threshold", "Extra risk of the threshold 0.5, %"
    for axes, values, name in zip((best, extra), series, names, strict=True):
        axes.plot(ratios, values, label=LABELS)
        axes.set(xscale="log", xlabel="Cost ratio c", ylabel=name)
        axes.set_xticks(RATIOS, [f"{ratio:g}" for ratio in RATIOS])
        axes.minorticks_off()
    best.legend(frameon=False)
    return figure


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", nargs="?", type=Path, default=Path("out"))
    folder = parser.parse_args().folder
    folder.mkdir(parents=True, exist_ok=True)
    model = make_haimerl(SIGMAS)
    print(f"The best threshold, and the extra risk of staying at 0.5:\n{table(model).to_string()}")
    for name, figure in ("model", model_figure(model)), ("optimum", optimum_figure(model)):
        figure.savefig(folder / f"haimerl_{name}.png", dpi=150)

    scores = simulate_table(make_haimerl(0.4), make_design(1, 1000, 1000, modalities=1))
    result = threshold(scores, cost_ratio=4, current=0.5)
    print(f"\nFrom 1,000 + 1,000 simulated scores at sigma = 0.4:\n{result!r}")
    result.write_report(folder / "haimerl_report.html")


if __name__ == "__main__":
    main()
