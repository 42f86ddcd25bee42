"""Options that every command takes, and the way that each prints its result."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

if TYPE_CHECKING:
    from bayes_mrmc.tasks.result import Result

_ANOVA = "Obuchowski-Rockette"
_OUTPUT = "Output"
_COMPUTATION = "Computation"

Json = Annotated[
    bool, typer.Option("--json", help="Print one JSON object.", rich_help_panel=_OUTPUT)
]
Details = Annotated[
    bool, typer.Option("--details", help="Print every table.", rich_help_panel=_OUTPUT)
]
Report = Annotated[
    Path | None, typer.Option(help="Write a self-contained HTML page.", rich_help_panel=_OUTPUT)
]
Level = Annotated[float, typer.Option(help="Probability of each interval.")]
Reference = Annotated[
    str | None,
    typer.Option(help="The control, which the others are compared with. Default: by the labels."),
]
Covariance = Annotated[
    Literal["jackknife", "delong", "unbiased"] | None,
    typer.Option(help="Default: jackknife; delong for clustered cases.", rich_help_panel=_ANOVA),
]
Fixed = Annotated[
    Literal["readers", "cases"] | None,
    typer.Option(help="Default: neither.", rich_help_panel=_ANOVA),
]
Seed = Annotated[int, typer.Option(help="Seed of all random draws.", rich_help_panel=_COMPUTATION)]
Device = Annotated[
    Literal["cpu", "cuda"] | None,
    typer.Option(help="Default: the best one present.", rich_help_panel=_COMPUTATION),
]


def option(panel: str, text: str, metavar: str | None = None) -> Any:
    return typer.Option(help=text, metavar=metavar, rich_help_panel=panel)


def check_outputs(
    report: Path | None, inputs: tuple[Path | None, ...] = (), **outputs: Path | None
) -> None:
    """Refuse, before any work, an output that would fail or would replace another kind of file.

    Each output is named for its kind in `output.kind_of`. Studies, plans and keys have none.
    """
    from bayes_mrmc.output import check_destination

    kinds = {"agreement": "fit of agreement", "study": None, "plan": None, "key": None}
    for name, path in ({"report": report} | outputs).items():
        if path is not None:
            check_destination(path, *inputs, kind=kinds.get(name, name))
            inputs = (*inputs, path)


def present(result: "Result", as_json: bool, details: bool, report: Path | None) -> None:
    """Call it after writing any other file, since printing can be held up or interrupted."""
    from bayes_mrmc.report import terminal

    try:
        if report is not None:
            result.write_report(report)
    finally:
        document = result.document()
        if as_json:
            terminal.Terminal().out(result.to_json(), highlight=False)
        else:
            terminal.show(document, terminal.Terminal(), details)
        terminal.show_warnings(document, terminal.Terminal(stderr=True))
