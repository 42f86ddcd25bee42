"""The options that choose an endpoint. Its settings are read from the registered classes."""

from inspect import signature
from pathlib import Path
from typing import Annotated, Any

from bayes_mrmc.cli.declared import declared, option, parameter, with_parameters
from bayes_mrmc.cli.study_options import study_input
from bayes_mrmc.errors import InputError
from bayes_mrmc.estimators.registry import ENDPOINTS, endpoint_settings, like_fitted, make_endpoint

_ENDPOINT = (
    f"What is measured: {', '.join(ENDPOINTS)}. Default: a saved fit's, or auc; for marks, wafroc."
)
_POSITIVE_FROM = (
    "The score from which a case is called positive. Repeat it as MODALITY=SCORE for a modality "
    "on its own scale."
)
_OPTIONS = [
    parameter("endpoint", Annotated[str | None, option("Endpoint", _ENDPOINT, "NAME")]),
    parameter(
        "positive_from", Annotated[list[str] | None, option("Endpoint", _POSITIVE_FROM, "SCORE")]
    ),
    *declared(each._replace(default=None) for each in endpoint_settings()),
]


def _chosen(endpoint: str | None, config: str | None = None, **settings: Any) -> Any:
    """The endpoint, or None if no option spoke of it."""
    if not endpoint and all(value is None for value in settings.values()):
        return None
    thresholds = scores_by_modality("--positive-from", settings["positive_from"])
    settings["positive_from"] = thresholds or None
    if not endpoint and config is not None:
        from bayes_mrmc.models.netcdf import is_saved
        from bayes_mrmc.tasks.analyze import load_analysis

        if is_saved(Path(config)):
            return like_fitted(load_analysis(config).endpoint, **settings)
    return make_endpoint(endpoint, **settings)


def scores_by_modality(flag: str, texts: list[str] | None) -> dict[str | None, float]:
    """Parse values of the form SCORE or MODALITY=SCORE. The first form has the key None."""
    parsed: dict[str | None, float] = {}
    for text in texts or ():
        label, _, score = text.rpartition("=")
        if (label or None) in parsed:
            raise InputError(f"{flag} is given twice for {label or 'all modalities'}.")
        try:
            parsed[label or None] = float(score)
        except ValueError as error:
            raise InputError(f"{flag} takes SCORE or MODALITY=SCORE; got {text!r}.") from error
    return parsed


def _of_study(score_column: str | None, **values: Any) -> Any:
    """The column that was named is read as the scores, so a mean takes only its name."""
    return _chosen(label=score_column if values["endpoint"] == "mean" else None, **values)


_SCORE_COLUMN = signature(study_input).parameters["score_column"]
endpoint_of_study = with_parameters(_of_study, [_SCORE_COLUMN, *_OPTIONS])
endpoint_of_config = with_parameters(_chosen, [parameter("config", str), *_OPTIONS])
