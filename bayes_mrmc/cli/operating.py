"""`bayes-mrmc operating`."""

from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

from bayes_mrmc.cli.declared import command, option
from bayes_mrmc.cli.output import Output
from bayes_mrmc.cli.simulation_options import GROUPS, Config, Hosts, open_config
from bayes_mrmc.errors import InputError

Size = Annotated[str | None, option("Designs", "One total, or one for each design.", "N,N,...")]


def _points(
    effects: Annotated[
        str | None, option(None, "True differences, such as 0,0.03,0.06.", "D,D,...")
    ] = None,
    readers: Size = None,
    negatives: Size = None,
    positives: Size = None,
    groups: Size = None,
) -> dict[str, Any]:
    sizes = {"readers": readers, "negatives": negatives, "positives": positives, "groups": groups}
    lists = {name: _listed(name, text, int) for name, text in sizes.items()}
    return {"effects": _listed("effects", effects, float), **lists}


def _look(
    interim: Annotated[
        float | None, option("Rule", "Look once, after this share of the cases.", "SHARE")
    ] = None,
    stop_success: Annotated[
        float | None,
        option("Rule", "Stop from this predictive probability; 1 for never. Default: 0.99."),
    ] = None,
    stop_futility: Annotated[
        float | None,
        option("Rule", "Stop below this predictive probability; 0 for never. Default: 0.05."),
    ] = None,
) -> Any:
    from bayes_mrmc.decisions.operating.rule import Interim

    stops = {"success": stop_success, "futility": stop_futility}
    given = {name: value for name, value in stops.items() if value is not None}
    if given and interim is None:
        raise InputError("--stop-success and --stop-futility need --interim.")
    return None if interim is None else Interim(interim, **given)


@command("operating/front.py", points=_points, interim=_look, **GROUPS)
def operating(
    config: Config,
    points: dict[str, Any],
    priors: dict[str, Any],
    hosts: Hosts,
    output: Output,
    table: Annotated[Path | None, option("Output", "Write the table as CSV.")] = None,
    **options: Any,
) -> None:
    """Simulate a Bayesian rule: its type I error and power, its cut-off, and an interim look."""
    from bayes_mrmc.study.text import write_csv
    from bayes_mrmc.tasks.operating import operating

    checkpoint = options.get("checkpoint")
    if "protocol" in options:
        source = config
        output.check((Path(config),), operating=table)
    else:
        source = open_config(config, output, checkpoint, operating=table)
    with hosts.running(checkpoint):
        result = operating(source, **points, **priors, **options)
    if table is not None and hosts.writes:
        write_csv(result.to_frame(), table)
    output.present(result, hosts.writes)


def _listed[T](name: str, text: str | None, kind: Callable[[str], T]) -> list[T] | None:
    if text is None:
        return None
    items = [each.strip() for each in text.split(",")]
    try:
        # In 1,000 or 0,05 the comma is no separator.
        if any(each[:1] == "0" and each[1:2].isdigit() for each in items):
            raise ValueError
        return [kind(each) for each in items]
    except ValueError:
        example = "50,100,1000" if kind is int else "0,0.025,0.05"
        raise InputError(f"--{name} takes a list such as {example}; got {text!r}.") from None
