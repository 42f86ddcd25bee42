"""Power from an aided pilot, against whole studies simulated from the pilot's population.

Each pilot is given its population's variance components and effect, so that what is left is the
error of the power calculation, and not the pilot's sampling error in those. For calls nothing else
is taken from a pilot, so there pilots also size a study from their own components.

[BAYES_MRMC_DATA=FOLDER] python benchmarks sizing_aided [PILOTS]
"""

import os
import sys
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from harness import hardware, public_file, write_table
from sizing_endpoints import AIDED, OTHER_AID, POSTERIOR, USUAL
from validation_settings import resampled

from bayes_mrmc import Sizing, read_study, size
from bayes_mrmc.decisions.sizing.confirm import calibrated
from bayes_mrmc.decisions.sizing.pilot import from_pilot
from bayes_mrmc.decisions.sizing.power import make_problem
from bayes_mrmc.decisions.sizing.search import choose
from bayes_mrmc.decisions.sizing.strata import aided_changes
from bayes_mrmc.decisions.sizing.variability import KURTOSIS
from bayes_mrmc.estimators.cells import measure
from bayes_mrmc.simulation import make_design, simulate_table

PAGE, STUDIES = "size-accuracy.md", 20_000
PILOTS = (5, 50, 50), (10, 100, 100), (40, 400, 400)
BY_POSTERIOR = [(name, source, own | {"rule": "posterior"}) for name, source, own in POSTERIOR[:5]]
SETTINGS = [*BY_POSTERIOR[:3], ("Aided reading, classical rule", AIDED, USUAL)]
SPECIFICITY = {"endpoint": "specificity", "positive_from": 0.5, "rule": "posterior"}
CALLS = [
    ("A stronger aid, sensitivity", *BY_POSTERIOR[3][1:]),
    BY_POSTERIOR[4],
    (
        "A stronger aid, specificity, margin 0.07",
        OTHER_AID,
        {"readers": 10, "margin": 0.07} | SPECIFICITY,
    ),
]
REAL = [
    ("Aneurysms", "aneurysm_mra", {"readers": 8, "cases": 240}),
    ("Vertebral fractures", "vertebral_fracture", {"readers": 16, "cases": 300}),
]


def power(result: Sizing, pilot: pd.DataFrame | None) -> float:
    """The power of the result's design with this pilot, or by the formula that a pilot gets."""
    known, changes = result.scenario.variability, None
    if pilot is not None:
        study = read_study(pilot, missing_code="none")
        changes = aided_changes(measure(study, known.endpoint), (1, 0))
    bare = replace(known, configured=None, sd_slope=None, kurtosis=KURTOSIS, changes=changes)
    bare = replace(bare, changes_calls=bool(changes) and known.endpoint.counts_calls)
    problem = replace(result.scenario, variability=bare, calibrations=())
    request = replace(result.request, base=result.sizes, free=None)
    return float(calibrated(problem, request, progress=False).assurance(result.sizes))


def simulated_row(name: str, source: Any, options: dict[str, Any], pilots: int) -> Iterator[str]:
    result = size(source, **options, confirm=STUDIES)
    model = result.scenario.variability.configured.simulator
    yield from (name, f"{result.confirmation.simulated:.3f}", f"{power(result, None):.3f}")
    for design in (make_design(*each) for each in PILOTS):
        found = [power(result, simulate_table(model, design, 1, at)) for at in range(pilots)]
        yield f"{np.mean(found):.3f} ({np.std(found, ddof=1):.3f})"


def calls_row(name: str, source: Any, options: dict[str, Any], pilots: int) -> list[str]:
    result = size(source, **options, confirm=STUDIES)
    known, design, asked = result.scenario, make_design(*PILOTS[1]), []
    for at in range(pilots):
        table = simulate_table(known.variability.configured.simulator, design, 1, at)
        study = read_study(table, missing_code="none")
        found = from_pilot(study, known.procedure.endpoint, known.procedure.priors, (1, 0), 1024)
        problem = make_problem(found, known.procedure, known.rule, known.effect)
        answer, _ = choose(calibrated(problem, result.request, progress=False), result.request)
        asked.append(answer.sizes.cases if answer.reached else np.inf)
    figures = result.confirmation.simulated, power(result, None), power(result, table)
    cases = np.quantile(asked, [0.5, 0.25, 0.75], method="nearest")
    needed = f"{result.sizes.readers} x {result.sizes.cases}"
    return [name, needed, *(f"{x:.3f}" for x in figures), "{:.0f} ({:.0f}-{:.0f})".format(*cases)]


def real_row(name: str, file: str, options: dict[str, Any]) -> list[str]:
    table = pd.read_csv(public_file(f"{file}.csv"))[
        ["reader", "case", "modality", "truth", "score"]
    ]
    table["modality"] = np.where(table["modality"].str.startswith("un"), "A", "B")
    result = size(resampled(table), **options, margin=0.02, rule="posterior", confirm=STUDIES)
    figures = result.confirmation.simulated, power(result, None), power(result, table)
    design = f"{result.sizes.readers} x {result.sizes.negatives}+{result.sizes.positives}"
    return [name, design, *(f"{each:.3f}" for each in figures)]


if __name__ == "__main__":
    pilots = int(sys.argv[1]) if sys.argv[1:] else 12
    print(f"{pilots} pilots a cell; {hardware()}\n")
    if "BAYES_MRMC_DATA" in os.environ:
        columns = "Real pilot", "Readers x cases", "Simulated", "Formula alone", "Calibrated"
        write_table(PAGE, columns, [real_row(*each) for each in REAL])
    columns = "Population", "Simulated", "Formula alone"
    headings = ("Pilots of {} x {}+{}".format(*each) for each in PILOTS)
    write_table(PAGE, [*columns, *headings], [[*simulated_row(*it, pilots)] for it in SETTINGS])
    columns = "Calls", "Readers x cases", "Simulated", "Formula alone", "Calibrated", "Cases asked"
    write_table(PAGE, columns, [calls_row(*each, pilots) for each in CALLS])
