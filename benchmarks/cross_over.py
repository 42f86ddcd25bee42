"""Each method's rate of significant studies in a cross-over, and in a crossed study beside it.

python benchmarks cross_over
"""

from collections.abc import Iterator

import numpy as np
from harness import markdown_table, write_results

from bayes_mrmc import simulation as sim
from bayes_mrmc.decisions.procedure import METHODS
from bayes_mrmc.decisions.trial import Scenario, Trial

STUDIES = 10_000
POPULATIONS = {"0.02 and 0.005": (0.02, 0.005), "0.1 and 0": (0.1, 0.0)}
"""The modality x case and the modality x reader variance."""


def cross_over(cases: int) -> sim.Design:
    modality, reader, case = np.ogrid[:2, :12, : 2 * cases]
    return sim.Design((modality + reader + case) % 2 == 0, case.ravel() >= cases)


def rows() -> Iterator[list[str]]:
    designs = {f"Cross-over, 12 x {n}+{n}": cross_over(n) for n in (24, 60)}
    for label, design in (designs | {"Crossed, 5 x 50+50": sim.make_design(5, 50, 50)}).items():
        for name, (of_cases, of_readers) in POPULATIONS.items():
            models = (
                sim.make_roe_metz(
                    [1.5, separation],
                    reader=0.03,
                    case=0.62 - of_cases,
                    reader_case=0.1,
                    modality_reader=of_readers,
                    modality_case=of_cases,
                    modality_reader_case=0.28,
                )
                for separation in (1.5, 1.9)
            )
            runs = sim.run_sweep(Trial(design), [*map(Scenario, models)], STUDIES, keep=True)
            rejects = np.array([[run.per_study[m].rejects[:, 0] for m in METHODS] for run in runs])
            rates = np.vstack([rejects.mean(axis=2).T, rejects.any(axis=1).mean(axis=1)])
            lacking = runs[0].per_study["ustat"].no_interval.mean()
            yield [label, name, *(f"{a:.1%} / {b:.0%}" for a, b in rates), f"{lacking:.1%}"]


if __name__ == "__main__":
    methods = ["U-statistic", "Obuchowski-Rockette", "Posterior", "Any"]
    columns = ["Design", "Variances", *methods, "No U-statistic interval"]
    write_results("cross-over-accuracy.md", f"{markdown_table(columns, rows())}\n")
