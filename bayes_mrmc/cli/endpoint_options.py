"""The options that choose an endpoint."""

from functools import partial
from typing import Annotated, Literal

from bayes_mrmc.cli.common import option
from bayes_mrmc.errors import InputError

_option = partial(option, "Endpoint")

EndpointName = Annotated[
    Literal[
        "auc", "sensitivity", "specificity", "accuracy", "partial-auc", "sensitivity-at-specificity"
    ]
    | None,
    _option(
        "What is measured: auc (the default), sensitivity, specificity, accuracy, partial-auc or "
        "sensitivity-at-specificity.",
        "NAME",
    ),
]
PositiveFrom = Annotated[
    list[str] | None,
    _option(
        "The score from which a case is called positive. Repeat it as MODALITY=SCORE for a "
        "modality on its own scale.",
        "SCORE",
    ),
]
DecisionColumn = Annotated[str | None, _option("A column of 0/1 decisions.", "NAME")]
SpecificityRange = Annotated[
    tuple[float, float] | None, _option("Of the partial AUC. Default: 0.8 1.", "LOW HIGH")
]
SensitivityRange = Annotated[
    tuple[float, float] | None, _option("Of the partial AUC, in its place.", "LOW HIGH")
]
AtSpecificity = Annotated[
    float | None, _option("Where sensitivity is read off the ROC curve. Default: 0.9.")
]


def thresholds(texts: list[str] | None) -> dict[str | None, float] | None:
    """From the values of --positive-from."""
    parsed: dict[str | None, float] = {}
    for text in texts or ():
        label, _, score = text.rpartition("=")
        if (label or None) in parsed:
            raise InputError(f"--positive-from is given twice for {label or 'all modalities'}.")
        try:
            parsed[label or None] = float(score)
        except ValueError as error:
            raise InputError(
                f"--positive-from takes SCORE or MODALITY=SCORE; got {text!r}."
            ) from error
    return parsed or None
