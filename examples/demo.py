"""One study of aided reading, from the paper that sizes it to the report that is handed in.

    python examples/demo.py [FOLDER]

It follows protocol.toml and paper.toml beside this file. A simulator stands in for the readers.
"""

import sys
from pathlib import Path

import numpy as np
import pandas as pd

import bayes_mrmc
from bayes_mrmc.simulation import make_aided_reading, make_design, simulate_table

HERE = Path(__file__).parent


def readings(readers: int, negatives: int, positives: int) -> pd.DataFrame:
    """Each reader rates each case from 1 to 5, unaided and aided, and is timed."""
    aid = make_aided_reading(flag_separation=2.8, flag_cut=1.7, accept_cut=-0.3, boost=1.4)
    table = simulate_table(aid, make_design(readers, negatives, positives))
    reader, case, aided = table["reader"] - 1, table["case"] - 1, table["modality"] == "B"
    random = np.random.default_rng(0)
    pace, saving = random.normal(4.05, 0.25, readers), random.normal(0.14, 0.1, readers)
    effort = random.normal(0, 0.3, negatives + positives)[case] + random.normal(0, 0.3, len(table))
    return table.assign(
        modality=np.where(aided, "aided", "unaided"),
        score=np.digitize(table["score"], [-0.5, 0.35, 1.1, 2.0]) + 1,
        seconds=np.exp(pace[reader] - aided * saving[reader] + effort).round(1),
        site=np.array(["North", "South", "West"])[case % 3],
        experience=np.where(reader % 2, "senior", "junior"),
    )


def main(folder: Path) -> None:
    folder.mkdir(exist_ok=True)
    protocol = HERE / "protocol.toml"
    sizing = bayes_mrmc.size(HERE / "paper.toml", protocol=protocol, readers=20)
    print(sizing, end="\n\n")
    sizing.write_report(folder / "demo-size.html")

    study, sizes = folder / "demo.csv", sizing.sizes
    readings(sizes.readers, sizes.negatives, sizes.positives).to_csv(study, index=False)
    result = bayes_mrmc.analyze(study, protocol=protocol, model="summary")
    print(result)
    result.write_report(folder / "demo.html")
    print(f"\nThe study is {study} and its report {folder / 'demo.html'}.")


if __name__ == "__main__":
    main(Path(sys.argv[1] if sys.argv[1:] else "out"))
