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

from bayes_mrmc import Sensitivity, Specificity
from bayes_mrmc.decisions.claims import Claim
from bayes_mrmc.decisions.operating.rule import Interim
from bayes_mrmc.decisions.operating.study import RuledTrial
from bayes_mrmc.decisions.procedure import Procedure
from bayes_mrmc.decisions.trial import Trial
from bayes_mrmc.simulation import make_aided_reading, make_design, preset, run_sweep

SEPARATION = np.array([1.5, 1.7])
AIDS = {
    "Aided reading": make_aided_reading(),
    "Aid with unequal trust": make_aided_reading(flag_cut=0.0, accept_reader=0.7, accept_cut=0.6),
}
MODELS = {name: preset(f"{name}-1.5")._replace(separation=SEPARATION) for name in ("HH", "LL")}
MODELS |= AIDS
TRIALS = {
    "AUC, 5 x 100+100": (make_design(5, 100, 100), Procedure(), MODELS),
    "AUC, 10 x 50+50": (make_design(10, 50, 50), Procedure(), MODELS),
    "Sensitivity, 6 x 120": (make_design(6, 4, 120), Procedure(Sensitivity(0.6)), AIDS),
    "Specificity at a margin of 0.09, 10 x 300": (
        make_design(10, 300, 4),
        Procedure(Specificity(0.4), claim=Claim(0.09)),
        AIDS,
    ),
}


def rows(studies: int) -> Iterator[list[str]]:
    for size, (design, procedure, models) in TRIALS.items():
        study = RuledTrial(Trial(design, procedure, ("posterior",)), Interim(0.5, 0.9, 0.1))
        runs = run_sweep(study, [*models.values()], studies, keep=True)
        for name, run in zip(models, runs, strict=True):
            final, efficacy_limit, futility_limit, _ = run.per_study
            stops, succeeds = efficacy_limit > 0.975, final > 0.975
            shares = final < efficacy_limit, final > futility_limit, stops, stops & ~succeeds
            yield [size, name, *(f"{each.mean():.1%}" for each in shares)]


if __name__ == "__main__":
    count = int(sys.argv[1]) if sys.argv[1:] else 2_000
    error = 100 * (0.1 * 0.9 / count) ** 0.5
    note = f"Each row has {count:,} studies, and a Monte Carlo error of {error:.1f} points."
    columns = ["Study", "Population", "Below the 10% point", "Above the 90% point"]
    columns += ["Stopped for success", "Stopped, but would have failed"]
    write_results("interim-accuracy.md", f"{note}\n\n{markdown_table(columns, rows(count))}\n")
