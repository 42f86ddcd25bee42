"""Exact and simulated efficiencies of split-plot designs, beside the published ones.

python benchmarks simulation_accuracy [STUDIES]
"""

import runpy
import sys

from harness import DOCS, write_table

if __name__ == "__main__":
    example = runpy.run_path(str(DOCS.parent / "examples" / "split_plot_efficiency.py"))
    simulated, errors = example["simulated_efficiency"](
        int(sys.argv[1]) if sys.argv[1:] else 100_000
    )
    figures = zip(
        example["PUBLISHED"], example["exact_efficiency"](), simulated, errors, strict=True
    )
    rows = []
    for (name, design), (published, exact, found, error) in zip(
        example["DESIGNS"].items(), figures, strict=True
    ):
        cells = [f"{published:.2f}", f"{exact:.3f}", f"{found:.3f} ± {error:.3f}"]
        rows.append(
            [name, design.readers, f"{design.readings:,}", *(cells if error else [1, 1, 1])]
        )
    columns = ["Design", "Readers", "Reads", "Published", "Exact", "Simulated"]
    write_table("simulation-speed.md", columns, rows)
