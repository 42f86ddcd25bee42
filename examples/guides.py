"""Make the studies, output and pictures of the worked examples in the manual's guides.

python examples/guides.py [FOLDER]
"""

import sys
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

import bayes_mrmc
from bayes_mrmc.simulation import make_design, preset, simulate_table


def write_study(path: Path, readers: int, cases_per_class: int) -> Path:
    """Readers rate each case from 1 to 5, without an aid and with one that helps."""
    model = preset("HL-1.5")._replace(separation=np.array([1.3, 1.6]))
    table = simulate_table(model, make_design(readers, cases_per_class, cases_per_class))
    table["modality"] = table["modality"].map({"A": "unaided", "B": "aided"})
    table["score"] = np.digitize(table["score"], [-0.5, 0.4, 1.1, 2.0]) + 1
    table.to_csv(path, index=False)
    return path


def draw_simulated_intervals(path: Path) -> None:
    """Draw the posterior intervals of the first 100 simulated studies, and mark the misses."""
    result = bayes_mrmc.simulate("HH-1.5", 2000, per_study=True)
    print(result, end="\n\n")
    rows = result.per_study().query("method == 'posterior' and study < 100")
    figure = Figure((6.4, 3.0), layout="constrained")
    axes = figure.subplots()
    axes.vlines(rows.study, rows.low, rows.high, np.where(rows.misses, "C3", "0.6"))
    axes.axhline(result.quantities[0].truth, color="black", linewidth=1)
    axes.set(xlabel="Simulated study", ylabel="Difference in AUC, B - A")
    figure.savefig(path, dpi=100)


def draw_detection_curves(path: Path) -> None:
    here = Path(__file__).parent
    study = bayes_mrmc.read_study(here / "marks.csv", truth_file=here / "lesions.csv")
    result = bayes_mrmc.analyze(study, model="summary")
    print(result, end="\n\n")
    figure = Figure((7.6, 4.0), layout="constrained")
    left, right = figure.subplots(1, 2)
    result.curves("wafroc").plot(left).set_title("wAFROC")
    result.curves("froc").plot(right).set_title("FROC")
    figure.savefig(path, dpi=100)


def main(folder: Path) -> None:
    folder.mkdir(exist_ok=True)
    draw_simulated_intervals(folder / "simulate.png")
    draw_detection_curves(folder / "detection.png")
    study = write_study(folder / "study.csv", readers=10, cases_per_class=100)
    pilot = write_study(folder / "pilot.csv", readers=5, cases_per_class=50)
    scores = simulate_table(preset("HH-1.5"), make_design(1, 200, 200)).query("modality == 'A'")
    scores[["score", "truth"]].round(3).to_csv(folder / "scores.csv", index=False)
    results = {
        "analyze": bayes_mrmc.analyze(study, model="summary"),
        "size": bayes_mrmc.size(pilot, readers=12, effect=0.06),
        "paper": bayes_mrmc.size(Path(__file__).parent / "published.toml", readers=12, effect=0.04),
        "operating": bayes_mrmc.operating("HH-1.5", 2000, margin=0.05, readers=[5, 10]),
        "threshold": bayes_mrmc.threshold(folder / "scores.csv", 20, 0.1, current=1.5),
    }
    for name, result in results.items():
        print(result, end="\n\n")
        figure = Figure((6.4, 2.2 if name == "analyze" else 3.8), layout="constrained")
        result.plot(axes=figure.subplots())
        figure.savefig(folder / f"{name}.png", dpi=100)


if __name__ == "__main__":
    main(Path(sys.argv[1] if sys.argv[1:] else "out"))
