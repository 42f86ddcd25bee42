"""Computed power against a configuration's own simulated studies, endpoint by endpoint.

python benchmarks/sizing_endpoints.py [STUDIES]
"""

import sys
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
from harness import hardware, print_table

from bayes_mrmc import Accuracy, Metric, PartialAuc, SensitivityAtSpecificity, Specificity, size
from bayes_mrmc.decisions.sizing.confirm import confirm
from bayes_mrmc.decisions.sizing.rules import RULES


def balanced_accuracy(truth: np.ndarray, score: np.ndarray) -> float:
    return ((score[truth] >= 3).mean() + (score[~truth] < 3).mean()) / 2


SCORES = {"preset": "HL-1.5", "roe_metz": {"separation": [1.5, 1.95]}}
RATINGS = SCORES | {"ratings": {"cutpoints": [0.0, 0.8, 1.5, 2.2]}}
CLUSTERS = SCORES | {"clusters": {"correlation": 0.5}, "design": {"patients": 50}}
SETTINGS: list[tuple[str, dict[str, Any], dict[str, Any]]] = [
    ("scores", SCORES, {"endpoint": PartialAuc()}),
    ("scores", SCORES, {"endpoint": SensitivityAtSpecificity(0.9)}),
    ("ratings", RATINGS, {"endpoint": SensitivityAtSpecificity(0.9)}),
    ("ratings", RATINGS, {"endpoint": Accuracy(3)}),
    ("ratings", RATINGS, {"endpoint": Metric(balanced_accuracy, "a function of the user's")}),
    ("near 0.93, margin 0.05", SCORES, {"endpoint": Specificity(1.5), "effect": 0, "margin": 0.05}),
    ("clusters of two", CLUSTERS, {}),
    ("a standalone algorithm", SCORES, {"standalone": "B"}),
    ("aided reading", {"aided": {}}, {}),
]


def rows(studies: int) -> Iterator[list[str]]:
    for name, tables, options in SETTINGS:
        result, figures = size(tables, readers=8, cases=200, **options), []
        for rule in RULES:
            check = confirm(replace(result.scenario, rule=rule), result.sizes, studies)
            assert check.simulators == "the configuration"
            figures += [f"{check.computed:.3f}", f"{check.simulated:.3f} ({check.error:.3f})"]
        yield [result.scenario.variability.endpoint.name, name, *figures]


if __name__ == "__main__":
    studies = int(sys.argv[1]) if sys.argv[1:] else 4000
    print(f"{studies:,} studies of 8 readers x 100+100 a cell; {hardware()}\n")
    columns = "Classical: computed", "Simulated", "Posterior: computed", "Simulated"
    print_table(["Endpoint", "Data", *columns], rows(studies))
