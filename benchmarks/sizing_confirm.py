"""Computed assurance against whole studies simulated from the same posterior.

BAYES_MRMC_DATA=FOLDER python benchmarks sizing_confirm [STUDIES [WORD IN THE CLAIM]]
"""

import sys
from collections.abc import Iterator
from typing import Any

import pandas as pd
from harness import hardware, print_table, public_file

from bayes_mrmc import Sizes, size

type Setting = tuple[str, str, Sizes, dict[str, Any]]

CROSSED, POSITIVES, LARGE = Sizes(10, 120, 80), Sizes(10, 0, 100), Sizes(20, 150, 150)
FEW = Sizes(8, 18, 12)
POSTERIOR = {"rule": "posterior"}
SENSITIVITY = {"endpoint": "sensitivity", "positive_from": 3, "effect": 0.08}
NO_WORSE = {"effect": 0.0, "margin": 0.05}
EQUIVALENT = {"effect": 0.01, "margin": 0.06, "equivalence": True}
ALGORITHM = {"standalone": "algorithm", "effect": 0.08}
SCANNER = {"test": "scanner.A", "reference": "microscope"}
SETTINGS: list[Setting] = [
    ("vandyke", "effect 0.05", CROSSED, {"effect": 0.05}),
    ("vandyke", "the pilot's effect", CROSSED, {}),
    ("vandyke", "effect 0, margin 0.05", CROSSED, NO_WORSE),
    ("vandyke", "effect 0.01, equivalence within 0.06", CROSSED, EQUIVALENT),
    ("franken", "effect 0.04, SD 0.01", CROSSED, {"effect": 0.04, "effect_sd": 0.01}),
    ("vandyke", "effect 0.05, posterior rule", CROSSED, {"effect": 0.05} | POSTERIOR),
    ("vandyke", "effect 0, margin 0.05, posterior rule", CROSSED, NO_WORSE | POSTERIOR),
    ("franken", "effect 0.04, posterior rule", CROSSED, {"effect": 0.04} | POSTERIOR),
    ("vandyke", "effect 0.05", Sizes(4, 120, 80), {"effect": 0.05}),
    (
        "viper_screening_med",
        "effect 0.07",
        Sizes(12, 160, 120, 4),
        {"effect": 0.07, "reference": "FFDM"},
    ),
    ("franken", "effect 0.06", Sizes(16, 60, 80, 1, ("readers",)), {"effect": 0.06}),
    ("franken", "effect 0.09", Sizes(8, 140, 160, 1, ("negatives", "positives")), {"effect": 0.09}),
    ("vandyke", "sensitivity, effect 0.08", POSITIVES, SENSITIVITY),
    ("vandyke", "the same, posterior rule", POSITIVES, SENSITIVITY | POSTERIOR),
    ("franken", "one reader as an algorithm, effect 0.08", CROSSED, ALGORITHM),
    ("mitotic_classify", "clusters, effect 0, margin 0.05", Sizes(8, 156, 94), NO_WORSE | SCANNER),
    (
        "vandyke",
        "few cases, margin 0.1, posterior rule",
        FEW,
        {"effect": 0.0, "margin": 0.1} | POSTERIOR,
    ),
    ("HH-1.5", "effect 0.05", LARGE, {"effect": 0.05}),
    ("LL-1.5", "effect 0.03", LARGE, {"effect": 0.03}),
]


def source(name: str, options: dict[str, Any]) -> Any:
    if name.endswith("-1.5"):
        return name
    table = pd.read_csv(public_file(f"{name}.csv"))
    if "standalone" in options:
        table = table.query("modality == 1 or reader == 1")
        return table.assign(modality=table["modality"].map({1: "1", 2: "algorithm"}))
    return table


def rows(studies: int, settings: list[Setting]) -> Iterator[list[str]]:
    for name, claim, sizes, options in settings:
        counts = {"cases": sizes.cases, "negatives": None, "positives": None}
        given = vars(sizes) | (counts if "clusters" in claim else {})
        result = size(source(name, options), **given, **options, confirm=studies)
        check, sizes = result.confirmation, result.sizes
        design = f"{sizes.readers} x {sizes.negatives}+{sizes.positives}"
        design += f", {sizes.groups} groups" * (sizes.groups > 1)
        design += f", unpaired {' and '.join(sizes.unpaired)}" * bool(sizes.unpaired)
        figures = result.plug_in.value, check.computed, check.matched, check.simulated, check.error
        yield [name, claim, design, *(f"{figure:.3f}" for figure in figures)]


if __name__ == "__main__":
    studies = int(sys.argv[1]) if sys.argv[1:] else 10_240
    print(f"{studies:,} studies a row; {hardware()}\n")
    columns = (
        "Source",
        "Claim",
        "Design",
        "Plug-in",
        "Computed",
        "Matched",
        "Simulated",
        "Its error",
    )
    print_table(
        columns, rows(studies, [row for row in SETTINGS if "".join(sys.argv[2:]) in row[1]])
    )
