"""How comparisons and their figures are written."""

import math

from bayes_mrmc.quantitative.findings import Estimate
from bayes_mrmc.quantitative.pairs import (
    BETWEEN_BOTH,
    BETWEEN_READERS,
    REPEATED,
    WITHIN_READER,
)
from bayes_mrmc.report.document import MISSING, interval, number

KIND_TITLES = {
    WITHIN_READER: "Same reader, two modalities",
    BETWEEN_READERS: "Two readers, same modality",
    BETWEEN_BOTH: "Two readers, two modalities",
    REPEATED: "Same reader, same modality",
}
CLASSICAL_SOURCE = "Wen and Gallas, Statistics in Biopharmaceutical Research 14:532, 2022"


def modalities(test: str, reference: str) -> str:
    return test if test == reference else f"{test} - {reference}"


def title(kind: str, test: str, reference: str) -> str:
    return f"{KIND_TITLES[kind]}: {modalities(test, reference)}"


def decimals_for(size: float) -> int:
    """Enough for three digits of a limit of this size."""
    return max(2 - math.floor(math.log10(size)), 0) if size > 0 else 3


def with_interval(value: Estimate | None, decimals: int) -> str:
    if value is None:
        return MISSING
    return f"{number(value.median, decimals)} {interval(value.interval, decimals)}"
