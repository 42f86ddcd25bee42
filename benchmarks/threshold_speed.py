"""Time and memory of `bayes-mrmc threshold` on standalone scores, start-up and reading included."""

import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
from harness import hardware, print_table, run_python


def rows(folder: Path) -> Iterator[list[str]]:
    generator, path = np.random.default_rng(0), folder / "scores.csv"
    floor = run_python("-c", "import pandas, scipy.special").seconds
    for count in 200, 1_000_000:
        truth = np.arange(count) % 2
        table = pd.DataFrame({"score": generator.normal(1.5 * truth), "truth": truth})
        table.to_csv(path, index=False)
        run = run_python("-m", "bayes_mrmc", "threshold", path, "--cost-ratio", 4, "--json")
        ratio = f"{run.seconds / floor:.1f}"
        yield [f"{count:,}", f"{run.seconds:.1f}", ratio, f"{run.peak_megabytes:.0f}"]


def main() -> None:
    print(f"{hardware()}\n")
    with tempfile.TemporaryDirectory() as folder:
        print_table(
            ["Scores", "Seconds", "Over importing pandas and SciPy", "Peak MB"], rows(Path(folder))
        )


if __name__ == "__main__":
    main()
