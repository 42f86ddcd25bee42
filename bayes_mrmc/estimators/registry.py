"""The endpoints by name, from which the command line and saved analyses take theirs."""

from collections.abc import Mapping
from dataclasses import MISSING, fields
from typing import Any

from bayes_mrmc.errors import InputError, require_choice
from bayes_mrmc.estimators import curve_endpoints, endpoints, matched, proportions
from bayes_mrmc.estimators.endpoints import Endpoint

type PositiveFrom = float | Mapping[str | None, float]
"""One threshold for all modalities, or one by label, where the key None stands for the others."""

# Saved analyses hold these names, so they stay if a class is renamed.
ENDPOINTS: dict[str, Any] = {
    "auc": endpoints.Auc,
    "sensitivity": proportions.Sensitivity,
    "specificity": proportions.Specificity,
    "accuracy": proportions.Accuracy,
    "partial-auc": curve_endpoints.PartialAuc,
    "sensitivity-at-specificity": curve_endpoints.SensitivityAtSpecificity,
    "matched-sensitivity": matched.MatchedSensitivity,
}


def names() -> list[str]:
    """The endpoints that a user can ask for by name, which are those that need no argument."""
    return [
        name
        for name, kind in ENDPOINTS.items()
        if all(each.default is not MISSING for each in fields(kind))
    ]


def name_of(endpoint: Endpoint) -> str | None:
    """The name under which the endpoint is registered, or None for one of the user's own."""
    return next((name for name, kind in ENDPOINTS.items() if type(endpoint) is kind), None)


def usual_name(fitted: Endpoint) -> str:
    """The endpoint that settings given without a name are about: a fit's own, or else the AUC."""
    return next((name for name in names() if name == name_of(fitted)), "auc")


def make_endpoint(endpoint: str | Endpoint = "auc", **settings: Any) -> Endpoint:
    """Settings of None are left out, and one that the endpoint has no use for is an error."""
    if isinstance(endpoint, str):
        require_choice("endpoint", endpoint, names())
    given = {option: value for option, value in settings.items() if value is not None}
    for option in given:
        users = [name for name, kind in ENDPOINTS.items() if option in kind.settings()]
        if endpoint not in users:
            raise InputError(f"{option} applies only to the endpoint {' or '.join(users)}.")
    if isinstance(endpoint, Endpoint):
        return endpoint
    if not isinstance(endpoint, str):
        raise InputError(
            "endpoint must be a name or an Endpoint; wrap a function in Metric(function)."
        )
    kind = ENDPOINTS[endpoint]
    return kind(**{kind.settings()[option].field: value for option, value in given.items()})
