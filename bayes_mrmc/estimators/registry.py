"""The endpoints by name, from which the command line and saved analyses take theirs.

They are imported only when one is used, so that the help can list them without loading NumPy.
"""

from collections.abc import Iterator, Mapping
from importlib.util import find_spec
from inspect import signature
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any

from bayes_mrmc.declarations import Declaration, declarations
from bayes_mrmc.errors import InputError, require_choice
from bayes_mrmc.spelling import option

if TYPE_CHECKING:
    from bayes_mrmc.estimators.endpoints import Endpoint

type PositiveFrom = float | Mapping[str | None, float]
"""One threshold for all modalities, or one by label, where the key None stands for the others."""

# Saved analyses hold these names, so they stay if a class is renamed.
ENDPOINTS = {
    "auc": "endpoints:Auc",
    "sensitivity": "proportions:Sensitivity",
    "specificity": "proportions:Specificity",
    "accuracy": "proportions:Accuracy",
    "partial-auc": "curve_endpoints:PartialAuc",
    "sensitivity-at-specificity": "curve_endpoints:SensitivityAtSpecificity",
    "mean": "means:Mean",
    "recall-rate": "call_rates:RecallRate",
    "ppv": "call_rates:PositivePredictiveValue",
    "npv": "call_rates:NegativePredictiveValue",
    "wafroc": "detection:Wafroc",
    "localised-auc": "detection:LocalisedAuc",
    "lesion-sensitivity": "detection:LesionSensitivity",
    "location-corrected-sensitivity": "detection:LocationCorrectedSensitivity",
    "false-marks": "detection:FalseMarks",
}
_NOT_OFFERED = {"matched-sensitivity": "matched:MatchedSensitivity"}
"""These are saved like the others, but only `analyze` chooses them."""


def endpoint_classes() -> dict[str, Any]:
    places = (ENDPOINTS | _NOT_OFFERED).items()
    return {name: resolve_name(f"bayes_mrmc.estimators.{place}") for name, place in places}


def endpoint_settings() -> Iterator[Declaration]:
    """The options that the registered classes declare."""
    for module in dict.fromkeys(at.split(":")[0] for at in (*ENDPOINTS.values(), "weighted")):
        found = find_spec(f"bayes_mrmc.estimators.{module}")
        assert found is not None
        yield from declarations(str(found.origin), heading="Endpoint")


def name_of(endpoint: "Endpoint") -> str | None:
    """The name under which the endpoint is registered, or None for one of the user's own."""
    return {kind: name for name, kind in endpoint_classes().items()}.get(type(endpoint))


def like_fitted(fitted: "Endpoint", **settings: Any) -> "Endpoint":
    """Settings without a name are about a fit's own endpoint, which keeps its mix of cases."""
    name, own = record_of(fitted)
    kept = {key: own.get(key) for key in ("prevalence", "weight_column")}
    given = {key: value for key, value in settings.items() if value is not None}
    return make_endpoint(name if name in ENDPOINTS else "auc", **kept | given)


def make_endpoint(endpoint: "str | Endpoint | None" = None, **settings: Any) -> "Endpoint":
    """The default is the AUC. A setting that the endpoint has no use for must be None.

    A `weight_column` goes with any endpoint that takes sampling weights.
    """
    column = settings.pop("weight_column", None)
    endpoint, classes = "auc" if endpoint is None else endpoint, endpoint_classes()
    if isinstance(endpoint, str):
        require_choice("endpoint", endpoint, ENDPOINTS)
    elif not hasattr(endpoint, "measure"):
        raise InputError("endpoint must be a name or an Endpoint; wrap a function in Metric(...).")
    given = {setting: value for setting, value in settings.items() if value is not None}
    for setting in given:
        users = [name for name, kind in classes.items() if setting in signature(kind).parameters]
        if endpoint not in users:
            names = " or ".join(users)
            raise InputError(f"{option(setting)} applies only to the endpoint {names}.")
    return weighted(classes[endpoint](**given) if isinstance(endpoint, str) else endpoint, column)


def usual_endpoint(has_marks: bool) -> "Endpoint":
    """What is measured where no endpoint is named."""
    return make_endpoint("wafroc" if has_marks else "auc")


def weighted(endpoint: "Endpoint", column: str | None) -> "Endpoint":
    """The endpoint with the sampling weights of this column, if one is named."""
    from bayes_mrmc.estimators.weighted import Weighted

    return endpoint if column is None else Weighted(endpoint, column)


def record_of(endpoint: "Endpoint") -> tuple[str, dict[str, Any]]:
    """The name and the settings under which an endpoint is saved."""
    if (column := getattr(endpoint, "weight_column", None)) is not None:
        name, settings = record_of(vars(endpoint)["endpoint"])
        return name, settings | {"weight_column": column}
    return (name, vars(endpoint)) if (name := name_of(endpoint)) else ("metric", {})
