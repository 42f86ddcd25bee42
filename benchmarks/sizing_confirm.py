"""Computed assurance against whole studies simulated from the same posterior.

BAYES_MRMC_DATA=FOLDER python benchmarks sizing_confirm [STUDIES]
"""

import sys
from typing import Any

import pandas as pd
from harness import hardware, public_file, write_table

from bayes_mrmc import Sizes, size

CROSSED, POSITIVES, LARGE = Sizes(10, 120, 80), Sizes(10, 0, 100), Sizes(20, 150, 150)
FEW = Sizes(8, 18, 12)
POSTERIOR = {"rule": "posterior"}
SENSITIVITY = {"endpoint": "sensitivity", "positive_from": 3, "effect": 0.08}
NO_WORSE = {"effect": 0.0, "margin": 0.05}
EQUIVALENT = {"effect": 0.01, "margin": 0.06, "equivalence": True}
ALGORITHM = {"standalone": "algorithm", "effect": 0.08}
SCANNER = {"test": "scanner.A", "reference": "microscope"}
UNPAIRED_READERS = Sizes(16, 60, 80, 1, ("readers",))
UNPAIRED_CASES = Sizes(8, 140, 160, 1, ("negatives", "positives"))
FILES = {
    "Van Dyke": "vandyke",
    "Franken": "franken",
    "VIPER screening, medium": "viper_screening_med",
    "Mitotic figures": "mitotic_classify",
}
SETTINGS: list[tuple[str, str, Sizes, dict[str, Any]]] = [
    ("Van Dyke", "Effect 0.05", CROSSED, {"effect": 0.05}),
    ("Van Dyke", "The pilot's effect", CROSSED, {}),
    ("Van Dyke", "Effect 0, margin 0.05", CROSSED, NO_WORSE),
    ("Van Dyke", "Effect 0.01, equivalence within 0.06", CROSSED, EQUIVALENT),
    ("Van Dyke", "Effect 0.05; 4 readers", Sizes(4, 120, 80), {"effect": 0.05}),
    ("Van Dyke", "Sensitivity, effect 0.08; 100 positives", POSITIVES, SENSITIVITY),
    ("Franken", "Effect 0.04 with SD 0.01", CROSSED, {"effect": 0.04, "effect_sd": 0.01}),
    ("Franken", "Effect 0.06; 16 unpaired readers, 60+80", UNPAIRED_READERS, {"effect": 0.06}),
    ("Franken", "Effect 0.09; 8 readers, 140+160 unpaired", UNPAIRED_CASES, {"effect": 0.09}),
    ("Franken", "One reader as an algorithm, effect 0.08", CROSSED, ALGORITHM),
    (
        "VIPER screening, medium",
        "Effect 0.07; 12 readers, 160+120, 4 groups",
        Sizes(12, 160, 120, 4),
        {"effect": 0.07, "reference": "FFDM"},
    ),
    (
        "Mitotic figures",
        "Clusters (stand-ins), effect 0, margin 0.05; 8 readers, 250 cases",
        Sizes(8, None, None),
        NO_WORSE | SCANNER | {"cases": 250},
    ),
    ("HH-1.5", "Effect 0.05; 20 readers, 150+150", LARGE, {"effect": 0.05}),
    ("LL-1.5", "Effect 0.03; 20 readers, 150+150", LARGE, {"effect": 0.03}),
    ("Van Dyke", "Posterior rule, effect 0.05", CROSSED, {"effect": 0.05} | POSTERIOR),
    ("Van Dyke", "Posterior rule, effect 0, margin 0.05", CROSSED, NO_WORSE | POSTERIOR),
    (
        "Van Dyke",
        "Posterior rule, effect 0, margin 0.1; 8 readers, 18+12",
        FEW,
        {"effect": 0.0, "margin": 0.1} | POSTERIOR,
    ),
    (
        "Van Dyke",
        "Posterior rule, sensitivity, effect 0.08; 100 positives",
        POSITIVES,
        SENSITIVITY | POSTERIOR,
    ),
    ("Franken", "Posterior rule, effect 0.04", CROSSED, {"effect": 0.04} | POSTERIOR),
]


def source(name: str, options: dict[str, Any]) -> Any:
    if name not in FILES:
        return name
    table = pd.read_csv(public_file(f"{FILES[name]}.csv"))
    if "standalone" in options:
        table = table.query("modality == 1 or reader == 1")
        return table.assign(modality=table["modality"].map({1: "1", 2: "algorithm"}))
    return table


def row(name: str, claim: str, sizes: Sizes, options: dict[str, Any], studies: int) -> list[str]:
    check = size(source(name, options), **vars(sizes), **options, confirm=studies).confirmation
    return [name, claim, f"{check.computed:.3f}", f"{check.simulated:.3f}"]


if __name__ == "__main__":
    studies = int(sys.argv[1]) if sys.argv[1:] else 10_240
    print(f"{studies:,} studies a row; {hardware()}\n")
    columns = "Source", "Claim and design", "Computed", "Simulated"
    write_table("size-accuracy.md", columns, [row(*each, studies) for each in SETTINGS])
