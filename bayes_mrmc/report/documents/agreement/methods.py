"""The model, priors and methods of an analysis of agreement, and how its figures are written."""

import math
from functools import partial
from typing import Any

from bayes_mrmc.quantitative.findings import PosteriorEstimate
from bayes_mrmc.quantitative.fit import QuantitativeFit
from bayes_mrmc.report.document import MISSING, Block, Section, Table, interval, number


def model_sections(fit: QuantitativeFit, summary: dict[str, Any]) -> list[Section]:
    written = partial(with_interval, decimals=decimals_for(fit.scale.disagreement))
    rows = [
        [label if not index else "", term.replace("_", " x "), written(sd)]
        for label, terms in summary["components"].items()
        for index, (term, sd) in enumerate(terms.items())
    ]
    if len(summary["slopes"]) > 1:
        rows += [[label, "slope", with_interval(x, 2)] for label, x in summary["slopes"].items()]
    readers = [
        [x["modality"], x["reader"], f"{x['readings']:,}", written(x["bias"]), written(x["noise"])]
        for x in summary["readers"]
    ]
    scale = f"The model is of {fit.scale.describe()}"
    if fit.scale.bend:
        scale += f", stretched so that its units are the scores' own near {fit.scale.centre:.3g}"
    columns = ["Modality", "Reader", "Readings", "Bias", "Noise SD"]
    blocks: list[Block] = [
        f"{scale}. {fit.diagnostics.verdict}",
        Table(["Modality", "Term", "SD or slope"], rows, label_columns=2),
        Table(columns, readers, "Each reader's bias from the consensus, and noise.", 2),
    ]
    return [Section("Random-effects model", blocks, detail=True), _priors(fit)]


def _priors(fit: QuantitativeFit) -> Section:
    caption = (
        f"D = {fit.scale.disagreement:.3g} is the SD among readings of one case, and "
        f"T = {fit.scale.total:.3g} that of all readings, both on the model's scale."
    )
    rows = list(fit.priors.describe().items())
    return Section("Priors", [Table(["Parameter", "Prior"], rows, caption, 2)], detail=True)


def methods_section(fit: QuantitativeFit | None) -> Section:
    blocks = [
        "The classical limits are the mean plus and minus 1.96 SD of one difference. Its variance "
        "comes from an analysis of variance with random readers and cases (Wen and Gallas, "
        "Statistics in Biopharmaceutical Research 14:532, 2022)."
    ]
    popularity = "At a level, each pair of rounded scores is weighted by their fitted popularity. "
    if fit is not None and fit.limits is not None:
        blocks.append(
            "The posterior limits are the 2.5% and 97.5% points of the differences for new readers "
            "and new cases. Each comparison is fitted to its own pairs, with normal reader biases, "
            "residuals of any shape, a share of exact ties, and the scores' rounding. A level is "
            "the mean of the two scores, and the mean, spread and ties are smooth curves in it. "
            f"{popularity if any(x.rounded for x in fit.limits.values()) else ''}"
            "The posterior is an approximate one. It counts the sampling of cases and clusters, "
            "and of readers' biases and noise. The intraclass correlation (ICC) is for absolute "
            "agreement of single readings, in the scores' units."
        )
    if fit is not None:
        also = "" if fit.limits else " This fit's limits and ICC come from it too, on that scale."
        blocks.append(
            "The variance components, and any results for an algorithm, come from a random-effects "
            f"model of {fit.scale.describe()}. It has normal reader, case, cluster and interaction "
            "terms, a slope for each modality and a noise of each reader's own, and is sampled by "
            f"Hamiltonian Monte Carlo.{also}"
        )
    return Section("Methods", blocks, detail=True)


def decimals_for(size: float) -> int:
    """The decimals that give three digits of a limit of this size."""
    return max(2 - math.floor(math.log10(size)), 0) if size > 0 else 3


def with_interval(value: PosteriorEstimate | None, decimals: int) -> str:
    if value is None:
        return MISSING
    return f"{number(value.median, decimals)} {interval(value.interval, decimals)}"
