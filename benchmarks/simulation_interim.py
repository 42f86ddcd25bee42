"""Whether the predictions of an interim look come true, in studies simulated to their end.

    python benchmarks simulation_interim [STUDIES]

The look is at half of the cases. A stop at a predictive probability of 0.9 or 0.1 rests on the
10% and 90% points of the final posterior probability, so each should be passed in 10% of studies.
The table goes to docs/interim-accuracy.md.
"""

import sys
from collections.abc import Iterator

import numpy as np
from harness import markdown_table, write_results

from bayes_mrmc.decisions.operating.rule import Interim
from bayes_mrmc.decisions.operating.study import RuledTrial
from bayes_mrmc.decisions.trial import Trial
from bayes_mrmc.simulation import make_aided_reading, make_design, preset, run_sweep

SEPARATION = np.array([1.5, 1.7])
MODELS = {name: preset(f"{name}-1.5")._replace(separation=SEPARATION) for name in ("HH", "LL")}
MODELS["Aided reading"] = make_aided_reading()
DESIGNS = {"5 x 100+100": make_design(5, 100, 100), "10 x 50+50": make_design(10, 50, 50)}


def rows(studies: int) -> Iterator[list[str]]:
    for size, design in DESIGNS.items():
        study = RuledTrial(Trial(design, methods=("posterior",)), Interim(0.5, 0.9, 0.1))
        runs = run_sweep(study, [*MODELS.values()], studies, keep=True)
        for name, run in zip(MODELS, runs, strict=True):
            final, efficacy_limit, futility_limit, _ = run.per_study
            tails = (final < efficacy_limit).mean(), (final > futility_limit).mean()
            yield [size, name, *(f"{each:.1%}" for each in tails)]


if __name__ == "__main__":
    count = int(sys.argv[1]) if sys.argv[1:] else 2_000
    error = 100 * (0.1 * 0.9 / count) ** 0.5
    note = f"Each row has {count:,} studies, and a Monte Carlo error of {error:.1f} points."
    columns = ["Design", "Population", "Below the 10% point", "Above the 90% point"]
    write_results("interim-accuracy.md", f"{note}\n\n{markdown_table(columns, rows(count))}\n")
