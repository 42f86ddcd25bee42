"""A protocol's family-wise type I error and its chance of success, computed and simulated.

    python benchmarks protocol_error [STUDIES]

The tables go to docs/protocol-accuracy.md.
"""

import math
import sys

from harness import write_table

import bayes_mrmc

AUC = {"endpoint": "auc", "step": 1}
SPECIFICITY = {"endpoint": "specificity", "positive_from": 0.6, "margin": 0.07, "step": 1}
SENSITIVITY = {"endpoint": "sensitivity", "positive_from": 0.6, "step": 2}
POPULATIONS = {
    "HH-1.5": {"preset": "HH-1.5", "roe_metz": {"separation": [1.5, 2.0]}},
    "LL-1.5": {"preset": "LL-1.5", "roe_metz": {"separation": [1.5, 1.8]}},
    "Aided reading": {"aided": {}},
}
DESIGNS = (8, 100, 50), (20, 150, 75)


def main(studies: int) -> None:
    errors, chances = [], []
    for name, source in POPULATIONS.items():
        for design in DESIGNS:
            sizes = dict(zip(("readers", "negatives", "positives"), design, strict=True))
            # Roe-Metz modalities have the same specificity, which `size` wants to be told.
            effect = {} if "aided" in source else {"effect": 0}
            protocol = {"endpoints": [AUC, SPECIFICITY | effect, SENSITIVITY], **sizes}
            (plan,) = bayes_mrmc.operating(source, studies, protocol=protocol).plans
            sized, label = bayes_mrmc.size(source, protocol=protocol), [name, plan.size.label]
            one = max(each.wrong_claim for each in plan.endpoints)
            rates = plan.family_wise_error, one, plan.global_null_error
            figures = [*(each.value for each in rates), sized.family_wise_error]
            errors.append([*label, *(f"{each:.2%}" for each in figures)])
            independent = math.prod(each.assurance for each in sized.endpoints)
            figures = plan.success.value, sized.assurance.value, independent
            chances.append([*label, *(f"{each:.1%}" for each in figures)])
            print(errors[-1], chances[-1], flush=True)
    columns = ["Design", "At its worst", "One claim false", "All false", "At its worst, by `size`"]
    write_table("protocol-accuracy.md", ["Population", *columns], errors)
    columns = ["Design", "Simulated", "By `size`", "If taken as independent"]
    write_table("protocol-accuracy.md", ["Every claim made", *columns], chances)


def with_found_cutoffs(studies: int) -> None:
    sizes = dict(
        zip(("readers", "negatives", "positives"), zip(*DESIGNS, strict=True), strict=True)
    )
    protocol, source = {"endpoints": [AUC, SPECIFICITY, SENSITIVITY]}, POPULATIONS["Aided reading"]
    result = bayes_mrmc.operating(source, studies, protocol=protocol, type_one_error=0.025, **sizes)
    rows = [
        [
            plan.size.label,
            *(f"{each.cutoff.value:.3f}" for each in plan.endpoints),
            f"{plan.family_wise_error.value:.2%}",
            f"{plan.success.value:.1%}",
        ]
        for plan in result.plans
    ]
    columns = [
        "Aided design",
        "AUC",
        "Specificity",
        "Sensitivity",
        "At its worst",
        "Every claim made",
    ]
    write_table("protocol-accuracy.md", columns, rows)


if __name__ == "__main__":
    main(count := int(sys.argv[1]) if sys.argv[1:] else 20_000)
    with_found_cutoffs(count)
