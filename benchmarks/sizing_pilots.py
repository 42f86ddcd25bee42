"""What assurance buys: the true power of studies that were sized from small simulated pilots.

Each pilot has 5 readers and 50+50 cases, and sizes a study of 20 readers and at most 1,000 cases
per class, for an effect of 0.05 and a target of 80%. True power is that of the classical test
under the exact components of the configuration that the pilots came from. Raising the test's
separation to give the effect would shrink those, so that power is higher; it has its own column.

python benchmarks sizing_pilots [PILOTS PER STRUCTURE]
"""

import sys
import time
from collections.abc import Iterator
from functools import partial

import pandas as pd
from harness import hardware, print_table

from bayes_mrmc import Auc, Sizes, SummaryPriors, read_study
from bayes_mrmc.decisions.sizing import solve
from bayes_mrmc.decisions.sizing.configured import from_simulator
from bayes_mrmc.decisions.sizing.pilot import from_pilot
from bayes_mrmc.decisions.sizing.plug_in import plug_in_power
from bayes_mrmc.decisions.sizing.power import make_scenario
from bayes_mrmc.simulation import make_design, preset, simulate_table
from bayes_mrmc.simulation.effects import Effects, effect_path
from bayes_mrmc.simulation.roe_metz import STRUCTURES

EFFECT, TARGET, POOR, READERS, MOST_CASES, DRAWS = 0.05, 0.8, 0.7, 20, 2000, 1024
PILOT, YARDSTICK = make_design(5, 50, 50), Sizes(READERS, 100, 100)


def size_pilots(structure: str, pilots: int, seed: int) -> pd.DataFrame:
    """A row per pilot and method. One that is out of reach gets the most cases."""
    model = preset(f"{structure}-1.5")
    effects = Effects(effect_path(model, 1), lambda each: float(each.auc()[1] - each.auc()[0]))
    truth, raised = (
        make_scenario(from_simulator(each, Auc(), draws=DRAWS), effect=EFFECT)
        for each in (model, effects.at(EFFECT))
    )
    limits = solve.Limits(cases=MOST_CASES)
    designs = solve.family(Sizes(READERS, 0, 0), "cases", 0.5, truth.variability.sampling, limits)
    rows = []
    for index in range(pilots):
        study = read_study(simulate_table(model, PILOT, seed, index))
        variability = from_pilot(study, Auc(), SummaryPriors(), (1, 0), DRAWS)
        scenario = make_scenario(variability, effect=EFFECT)
        rank = (scenario.variance(YARDSTICK) < truth.variance(YARDSTICK)[0]).mean()
        methods = {"assurance": scenario.assurance, "plug-in": partial(plug_in_power, scenario)}
        for method, value in methods.items():
            (cases,), _, (sized,) = solve.solve(value, designs, TARGET)
            rows.append((structure, method, sized, cases if sized else MOST_CASES, rank))
    table = pd.DataFrame(rows, columns=["structure", "method", "sized", "cases", "rank"])
    chosen = designs.design(table["cases"].to_numpy()[None])
    return table.assign(power=truth.assurance(chosen)[0], raised=raised.assurance(chosen)[0])


def with_error(values: pd.Series) -> str:
    return f"{100 * values.mean():.1f} ({100 * values.sem():.1f})"


def rows(tables: dict[str, pd.DataFrame], sized_only: bool) -> Iterator[list[str]]:
    for name, table in tables.items():
        every = [each for _, each in table.groupby("method")]
        ours, usual = (each[each["sized"]] if sized_only else each for each in every)
        poor = ours["power"] < POOR, usual["power"] < POOR
        cases = ours["cases"].median(), usual["cases"].median()
        yield [
            name,
            " / ".join(with_error(~each["sized"]) for each in every),
            " / ".join(with_error(each["power"]) for each in (ours, usual)),
            " / ".join(map(with_error, poor)),
            f"{poor[0].mean() / poor[1].mean():.2f}",
            f"{cases[0]:.0f} / {cases[1]:.0f}",
            f"{cases[0] / cases[1]:.2f}",
            " / ".join(with_error(each["raised"]) for each in (ours, usual)),
        ]


if __name__ == "__main__":
    pilots, start = int(sys.argv[1]) if sys.argv[1:] else 1000, time.process_time()
    tables = {name: size_pilots(name, pilots, seed) for seed, name in enumerate(STRUCTURES)}
    tables["All"] = pd.concat(tables.values())
    print(f"{pilots:,} pilots a structure, {time.process_time() - start:.0f} CPU-s; {hardware()}")
    print("By assurance / by plug-in power. Percentages have their Monte Carlo errors.\n")
    columns = "Structure", "Out of reach", "Mean power", "Power under 70", "Ratio"
    columns += "Median cases", "Ratio", "Mean power, separation raised"
    print("The pilots that were sized:\n")
    print_table(columns, rows(tables, sized_only=True))
    print("All pilots, with the most cases where the target was out of reach:\n")
    print_table(columns, rows(tables, sized_only=False))
    ranks = {name: table["rank"][table["method"] == "assurance"] for name, table in tables.items()}
    print_table(
        ["Structure", "True standard error below its 90% interval", "Above it"],
        ([name, with_error(rank < 0.05), with_error(rank > 0.95)] for name, rank in ranks.items()),
    )
