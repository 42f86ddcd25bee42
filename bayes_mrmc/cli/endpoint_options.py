"""The options that choose an endpoint, which the registry of endpoints supplies."""

from pathlib import Path
from typing import Annotated, Any

from bayes_mrmc.cli.declared import option, parameter, with_parameters
from bayes_mrmc.estimators.endpoints import Endpoint
from bayes_mrmc.estimators.registry import ENDPOINTS, make_endpoint, names, usual_name

_SETTINGS = {name: each for kind in ENDPOINTS.values() for name, each in kind.settings().items()}
_HELP = f"What is measured: {', '.join(names())}. Default: a saved fit's, or auc."
_OPTIONS = [
    parameter("endpoint", Annotated[str | None, option("Endpoint", _HELP, "NAME")]),
    *(
        parameter(name, Annotated[each.kind | None, option("Endpoint", each.help, each.metavar)])
        for name, each in _SETTINGS.items()
    ),
]


def _chosen(endpoint: str | None, config: str | None = None, **settings: Any) -> Endpoint | None:
    """None if no option spoke of the endpoint."""
    given = {
        name: each.parse(value) if each.parse else value
        for name, each in _SETTINGS.items()
        if (value := settings[name]) is not None
    }
    return make_endpoint(endpoint or _usual(config), **given) if endpoint or given else None


def _usual(config: str | None) -> str:
    """Settings that come without a name are about a saved fit's own endpoint."""
    from bayes_mrmc.models.netcdf import is_saved
    from bayes_mrmc.tasks.analyze import load_analysis

    saved = config is not None and is_saved(Path(config))
    return usual_name(load_analysis(config).endpoint) if saved and config else "auc"


endpoint_of_study = with_parameters(lambda **values: _chosen(**values), _OPTIONS)
endpoint_of_config = with_parameters(_chosen, [parameter("config", str), *_OPTIONS])
