"""What a user should know before relying on an analysis of agreement."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from bayes_mrmc.errors import listing
from bayes_mrmc.quantitative.findings import AgainstReaders, Finding
from bayes_mrmc.quantitative.fit import QuantitativeFit, quantitative_refusal
from bayes_mrmc.quantitative.pairs import PairKind, Panel

LEAST_HELD, LEAST_HELD_IN_A_THIRD, FEWEST_CHECKED_CASES = 0.9, 0.85, 30
FEWEST_VALUES = 5
FAR = 10
"""A stray lies so many times further from its case's median than nine in ten readings do."""


def cautions(panel: Panel, fit: QuantitativeFit | None, found: Sequence[Finding]) -> list[str]:
    study, said = panel.study, []
    if fit is None:
        said.append(
            f"{quantitative_refusal(panel)} Only the classical limits are given, with no answer on "
            "a tolerance, a margin, levels or other units."
        )
    elif fit.limits is None:
        said.append(
            "An earlier version saved this fit, and these are its limits. They can be far off for "
            "copied scores, counts, blunders or split-plots, so analyse the study again."
        )
    elif copies := np.unique(study.modality[~fit.modelled]).tolist():
        names = listing([study.modalities[each] for each in copies], 4)
        said.append(
            f"{np.sum(~fit.modelled):,} scores of {names} repeat the reader's own score in another "
            "modality. The limits count them. The variance components, and any algorithm's ratio "
            "to these readers, rest on the other scores."
        )
    if len(study.clusters) == 1:
        said.append("All cases lie in one cluster, so the results hold for that cluster alone.")
    if panel.clustered:
        said.append(
            "The classical results take cases as independent, as iMRMC does. The posterior counts "
            f"their {len(study.clusters):,} clusters."
        )
    if len(values := set(study.score[:100_000].tolist())) < FEWEST_VALUES:
        said.append(
            f"The scores take only {len(values)} values, and limits of agreement are meant for "
            "measurements. For ratings with a truth, use `analyze`."
        )
    return said + _strays(panel, fit) + [text for each in found if (text := _too_few_held(each))]


def about_algorithms(panel: Panel, found: Sequence[AgainstReaders], margin: float) -> list[str]:
    said = [
        f"In the scores' own units, {each.algorithm} differs from a reader of {each.reference} by "
        f"{each.observed_ratio:.2f} times as much as two readers do, over this study's pairs. That "
        "is beyond the margin, though the model's ratio is not. See the Bland-Altman plot."
        for each in found
        if each.disagreement_ratio.median < 1 + margin <= (each.observed_ratio or 0)
    ]
    if panel.algorithms and all(x.kind != PairKind.BETWEEN_READERS for x in panel.supported):
        said.append(
            "The data cannot set an algorithm against readers: that needs cases that two readers "
            "scored in one modality, to tell their disagreement from its error."
        )
    return said


def _too_few_held(finding: Finding) -> str | None:
    if finding.posterior is None or finding.cases < FEWEST_CHECKED_CASES:
        return None
    held, by_third = finding.posterior.held, finding.posterior.held_by_third
    if held < LEAST_HELD:
        share = f"{held:.0%} of the study's own pairs"
    elif min(by_third) < LEAST_HELD_IN_A_THIRD and finding.cases >= 3 * FEWEST_CHECKED_CASES:
        share = f"{min(by_third):.0%} of the study's own pairs in one third of the levels"
    else:
        return None
    return f"{finding.title}. The limits hold only {share}. See the Bland-Altman plot."


def _strays(panel: Panel, fit: QuantitativeFit | None) -> list[str]:
    """One mistyped score, or a code for a missing one, can outweigh the rest of a study."""
    study = panel.study
    z = pd.Series(study.score if fit is None else fit.scale.forward(study.score))
    gap = (z - z.groupby(study.case).transform("median")).abs().to_numpy()
    far = gap > FAR * np.quantile(gap[gap > 0], 0.9, method="lower") if gap.any() else gap > 0
    if not far.any():
        return []
    worst = np.argmax(far * np.abs(z - z.median()))
    reader, case = study.readers[study.reader[worst]], study.cases[study.case[worst]]
    return [
        f"Readings very far from the others of their case: {far.sum():,}, such as "
        f"{study.score[worst]:g} from reader {reader} on case {case} in "
        f"{study.modalities[study.modality[worst]]}. Check them, for the results depend on them."
    ]
