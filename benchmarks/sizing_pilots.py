"""What assurance buys: the true power of studies that were sized from small simulated pilots.

Each pilot has 5 readers and 50+50 cases, and sizes a study of 20 readers and at most 1,000 cases
per class, for an effect of 0.05 and a target of 80%. True power is that of the classical test
under the exact components of the configuration that the pilots came from.

python benchmarks sizing_pilots [PILOTS PER STRUCTURE]
"""

import sys
from functools import partial

import pandas as pd
from harness import hardware, write_table

from bayes_mrmc import Auc, Sizes, SummaryPriors, read_study, size
from bayes_mrmc.decisions.sizing.configured import from_simulator
from bayes_mrmc.decisions.sizing.pilot import from_pilot
from bayes_mrmc.decisions.sizing.plug_in import plug_in_power
from bayes_mrmc.decisions.sizing.power import make_problem
from bayes_mrmc.decisions.sizing.search import solve
from bayes_mrmc.simulation import make_design, preset, simulate_table
from bayes_mrmc.simulation.roe_metz import STRUCTURES

PAGE = "size-accuracy.md"
EFFECT, POOR, READERS, MOST_CASES, DRAWS = 0.05, 0.7, 20, 2000, 1024
PILOT, YARDSTICK = make_design(5, 50, 50), Sizes(READERS, 100, 100)


def size_pilots(structure: str, pilots: int, seed: int) -> pd.DataFrame:
    """A row per pilot and method."""
    model = preset(f"{structure}-1.5")
    truth = make_problem(from_simulator(model, Auc(), draws=DRAWS), effect=EFFECT)
    pilot = simulate_table(model, PILOT)
    request = size(pilot, readers=READERS, effect=EFFECT, max_cases=MOST_CASES).request
    rows = []
    for index in range(pilots):
        study = read_study(simulate_table(model, PILOT, seed, index))
        variability = from_pilot(study, Auc(), SummaryPriors(), (1, 0), DRAWS)
        problem = make_problem(variability, effect=EFFECT)
        rank = (problem.variance(YARDSTICK) < truth.variance(YARDSTICK)[0]).mean()
        methods = {"assurance": problem.assurance, "plug-in": partial(plug_in_power, problem)}
        for method, objective in methods.items():
            ((sizes, _, sized),) = solve(objective, request)
            rows.append((method, sized, sizes.cases, float(truth.assurance(sizes)), rank))
    return pd.DataFrame(rows, columns=["method", "sized", "cases", "power", "rank"])


def cells(table: pd.DataFrame) -> list[str]:
    sized = table[table["sized"]]
    shares = (
        (~table["sized"]).groupby(table["method"]).mean(),
        sized.groupby("method")["power"].mean(),
        (sized["power"] < POOR).groupby(sized["method"]).mean(),
    )
    return [
        *(" / ".join(f"{100 * each:.1f}" for each in by_method) for by_method in shares),
        " / ".join(f"{each:.0f}" for each in sized.groupby("method")["cases"].median()),
    ]


if __name__ == "__main__":
    pilots = int(sys.argv[1]) if sys.argv[1:] else 1000
    print(f"{pilots:,} pilots a structure; {hardware()}\n")
    tables = {name: size_pilots(name, pilots, seed) for seed, name in enumerate(STRUCTURES)}
    tables["All"] = pd.concat(tables.values(), ignore_index=True)
    columns = "Structure", "Out of reach, %", "Mean true power, %", "True power under 70%, %"
    rows = [[name, *cells(table)] for name, table in tables.items()]
    write_table(PAGE, [*columns, "Median cases"], rows)
    rank = tables["All"]["rank"]
    shares = [f"{100 * each.mean():.1f}" for each in (rank < 0.05, rank > 0.95)]
    columns = "True standard error", "Below its 90% interval", "Above it"
    write_table(PAGE, columns, [["Pilots, %", *shares]])
