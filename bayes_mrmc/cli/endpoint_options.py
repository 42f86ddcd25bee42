"""The options that choose an endpoint, which the registry of endpoints supplies."""

import functools
import inspect
from collections.abc import Callable, Mapping
from typing import Annotated, Any

from bayes_mrmc.cli.common import option
from bayes_mrmc.estimators.registry import ENDPOINTS, make_endpoint, names

type Command = Callable[..., None]


def takes_endpoint(
    command: Command, usual: Callable[[Mapping[str, Any]], str] = lambda values: "auc"
) -> Command:
    """Turn a command's parameter `endpoint`, an Endpoint or None, into the endpoints' options.

    It is None if no option spoke of it. Settings that come without a name are about the endpoint
    that `usual` names, given the command's other values.
    """
    settings = {name: each for kind in ENDPOINTS.values() for name, each in kind.settings().items()}
    text = f"What is measured: {', '.join(names())}. Default: a saved fit's, or auc."
    options = {"endpoint": Annotated[str | None, option("Endpoint", text, "NAME")]} | {
        name: Annotated[each.kind | None, option("Endpoint", each.help, each.metavar)]
        for name, each in settings.items()
    }
    parameters = []
    for own in inspect.signature(command, eval_str=True).parameters.values():
        parameters += [
            own.replace(name=name, annotation=annotation)
            for name, annotation in (
                options if own.name == "endpoint" else {own.name: own.annotation}
            ).items()
        ]

    @functools.wraps(command)
    def with_endpoint(*arguments: Any, endpoint: str | None, **values: Any) -> None:
        given = {
            name: each.parse(value) if each.parse else value
            for name, each in settings.items()
            if (value := values.pop(name)) is not None
        }
        asked = endpoint is not None or given
        chosen = make_endpoint(endpoint or usual(values), **given) if asked else None
        command(*arguments, endpoint=chosen, **values)

    with_endpoint.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    with_endpoint.__annotations__ = {each.name: each.annotation for each in parameters}
    return with_endpoint
