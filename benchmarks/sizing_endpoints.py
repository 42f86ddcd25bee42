"""Computed power against a configuration's own simulated studies, and the formula alone.

python benchmarks sizing_endpoints
"""

from dataclasses import replace
from typing import Any

import numpy as np
from harness import hardware, write_table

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
SENSITIVITY = {"endpoint": "sensitivity", "positive_from": 0.5}
THIRTY = {"readers": 6, "cases": 30}
AT_SPECIFICITY = {"endpoint": SensitivityAtSpecificity(0.9)}
POSTERIOR: list[tuple[str, Any, dict[str, Any]]] = [
    (
        "Aided reading, effect 0.04",
        AIDED,
        {"readers": 12, "negatives": 34, "positives": 12, "effect": 0.04},
    ),
    ("A stronger aid", OTHER_AID, {"readers": 10}),
    ("The same, effect 0.05", OTHER_AID, {"readers": 20, "cases": 30, "effect": 0.05}),
    ("The same aid, sensitivity", OTHER_AID, {"readers": 7} | SENSITIVITY),
    ("A weaker aid, sensitivity", WEAK_AID, {"readers": 12} | SENSITIVITY),
    ("HH-2.5, margin 0.05", "HH-2.5", {"readers": 5, "cases": 100, "effect": 0, "margin": 0.05}),
    ("LL-2.5, margin 0.02", "LL-2.5", {"readers": 9, "effect": 0, "margin": 0.02}),
    ("LH-2.5, margin 0.07", "LH-2.5", THIRTY | {"effect": 0, "margin": 0.07}),
    ("Ratings, 2 groups, effect 0.13", RATINGS, THIRTY | {"groups": 2, "effect": 0.13}),
    ("Clusters of two", CLUSTERS, {"readers": 5, "cases": 120}),
    ("A standalone algorithm", SCORES, USUAL | {"standalone": "B"}),
]
CLASSICAL: list[tuple[str, Any, dict[str, Any]]] = [
    ("Aided reading", AIDED, {}),
    ("Ratings, accuracy", RATINGS, {"endpoint": Accuracy(3)}),
    (
        "Specificity near 0.93, margin 0.05",
        SCORES,
        {"endpoint": Specificity(1.5), "effect": 0, "margin": 0.05},
    ),
    ("Partial AUC", SCORES, {"endpoint": PartialAuc()}),
    ("Sensitivity at specificity 0.9", SCORES, AT_SPECIFICITY),
    ("The same on ratings", RATINGS, AT_SPECIFICITY),
    (
        "A `Metric` on ratings, which is not calibrated",
        RATINGS,
        {"endpoint": Metric(balanced_accuracy, "a Metric"), "confirm": 2000},
    ),
]


def cells(source: Any, options: dict[str, Any]) -> list[str]:
    result = size(source, **{"confirm": 20_000} | options)
    sizes, check = result.sizes, result.confirmation
    alone = replace(result.scenario, calibrations=()).assurance(sizes)
    figures = (f"{each:.3f}" for each in (alone, check.computed, check.simulated))
    return [f"{sizes.readers} x {sizes.negatives}+{sizes.positives}", *figures]


if __name__ == "__main__":
    print(f"{hardware()}\n")
    page, columns = "size-accuracy.md", ["Formula alone", "Calibrated", "Simulated"]
    rows = [[name, *cells(source, own | {"rule": "posterior"})] for name, source, own in POSTERIOR]
    write_table(page, ["Posterior rule", "Readers x cases", *columns], rows)
    rows = [[name, *cells(source, USUAL | own)[1:]] for name, source, own in CLASSICAL]
    write_table(page, ["Classical rule, 8 x 100+100", *columns], rows)
