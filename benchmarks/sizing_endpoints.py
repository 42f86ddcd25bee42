"""Computed power against a configuration's own simulated studies, and the formula alone.

python benchmarks sizing_endpoints [WORD IN THE SETTING]
"""

import sys
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
from harness import hardware, print_table

from bayes_mrmc import Accuracy, Metric, PartialAuc, SensitivityAtSpecificity, Specificity, size


def balanced_accuracy(truth: np.ndarray, score: np.ndarray) -> float:
    return ((score[truth] >= 3).mean() + (score[~truth] < 3).mean()) / 2


SCORES = {"preset": "HL-1.5", "roe_metz": {"separation": [1.5, 1.95]}}
RATINGS = SCORES | {"ratings": {"cutpoints": [0.0, 0.8, 1.5, 2.2]}}
CLUSTERS = SCORES | {"clusters": {"correlation": 0.5}, "design": {"patients": 50}}
AIDED = {"aided": {}}
OTHER_AID = {"aided": {"boost": 2.0, "accept_reader": 0.8, "flag_cut": 1.5}}
WEAK_AID = {"aided": {"boost": 0.7, "accept_reader": 0.5, "flag_separation": 2.2}}
USUAL = {"readers": 8, "cases": 200}
POSTERIOR = {"rule": "posterior"}
SENSITIVITY = {"endpoint": "sensitivity", "positive_from": 0.5}
SETTINGS: list[tuple[str, Any, dict[str, Any]]] = [
    (
        "aided, effect 0.04",
        AIDED,
        {"readers": 12, "negatives": 34, "positives": 12, "effect": 0.04} | POSTERIOR,
    ),
    (
        "HH-2.5, margin 0.05",
        "HH-2.5",
        {"readers": 5, "cases": 100, "effect": 0, "margin": 0.05} | POSTERIOR,
    ),
    ("another aid, solved", OTHER_AID, {"readers": 10} | POSTERIOR),
    ("another aid", OTHER_AID, {"readers": 20, "cases": 30, "effect": 0.05} | POSTERIOR),
    ("another aid, solved", OTHER_AID, {"readers": 7} | SENSITIVITY | POSTERIOR),
    (
        "LL-2.5, margin 0.02, solved",
        "LL-2.5",
        {"readers": 9, "effect": 0, "margin": 0.02} | POSTERIOR,
    ),
    (
        "LH-2.5, margin 0.07",
        "LH-2.5",
        {"readers": 6, "cases": 30, "effect": 0, "margin": 0.07} | POSTERIOR,
    ),
    (
        "ratings, 2 groups",
        RATINGS,
        {"readers": 6, "cases": 30, "groups": 2, "effect": 0.13} | POSTERIOR,
    ),
    ("clusters of two", CLUSTERS, {"readers": 5, "cases": 120} | POSTERIOR),
    ("a standalone algorithm", SCORES, USUAL | {"standalone": "B"} | POSTERIOR),
    ("a weak aid, solved", WEAK_AID, {"readers": 12} | SENSITIVITY | POSTERIOR),
    ("aided", AIDED, USUAL),
    ("ratings", RATINGS, USUAL | {"endpoint": Accuracy(3)}),
    (
        "near 0.93, margin 0.05",
        SCORES,
        USUAL | {"endpoint": Specificity(1.5), "effect": 0, "margin": 0.05},
    ),
    ("scores", SCORES, USUAL | {"endpoint": PartialAuc(), "confirm": 4000}),
    ("scores", SCORES, USUAL | {"endpoint": SensitivityAtSpecificity(0.9), "confirm": 4000}),
    ("ratings", RATINGS, USUAL | {"endpoint": SensitivityAtSpecificity(0.9), "confirm": 4000}),
    (
        "ratings",
        RATINGS,
        USUAL | {"endpoint": Metric(balanced_accuracy, "a Metric"), "confirm": 2000},
    ),
]


def rows(word: str) -> Iterator[list[str]]:
    for name, source, options in SETTINGS:
        if word not in name:
            continue
        result = size(source, **{"confirm": 20_000} | options)
        scenario, sizes, check = result.scenario, result.sizes, result.confirmation
        alone = replace(scenario, calibrations=()).assurance(sizes)
        design = f"{sizes.readers} x {sizes.negatives}+{sizes.positives}"
        figures = (f"{each:.3f}" for each in (alone, check.computed, check.simulated, check.error))
        yield [name, scenario.procedure.endpoint.name, scenario.rule, design, *figures]


if __name__ == "__main__":
    print(f"{hardware()}\n")
    columns = "Setting", "Endpoint", "Rule", "Design", "Formula alone", "Computed", "Simulated"
    print_table([*columns, "Its error"], rows("".join(sys.argv[1:])))
