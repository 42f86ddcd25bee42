"""The way that each command checks its destinations and prints its result."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from bayes_mrmc.cli.declared import option

if TYPE_CHECKING:
    from bayes_mrmc.tasks.result import Result

_MORE = "For all the rest, add --details, or --report FILE.html for a page with plots."

Save = Annotated[Path | None, option("Output", "Write the fit, with the readings, as netCDF.")]


@dataclass(frozen=True)
class Output:
    as_json: Annotated[bool, option("Output", "Print one JSON object.", None, "--json")] = False
    details: Annotated[
        bool, option("Output", "Print every table of the report.", None, "--details")
    ] = False
    report: Annotated[Path | None, option("Output", "Write a self-contained HTML page.")] = None

    def check(self, inputs: tuple[Path | None, ...] = (), **outputs: Path | None) -> None:
        """Refuse, before any work, an output that would fail or replace another kind of file.

        Each output is named for its kind in `output.kind_of`. Studies, plans and keys have none.
        """
        from bayes_mrmc.output import check_destination

        kinds = {"agreement": "fit of agreement", "study": None, "plan": None, "key": None}
        for name, path in ({"report": self.report} | outputs).items():
            if path is not None:
                check_destination(path, *inputs, kind=kinds.get(name, name))
                inputs = (*inputs, path)

    def present(self, result: "Result", with_report: bool = True) -> None:
        """Call it after writing any other file, since printing can be held up or interrupted."""
        from bayes_mrmc.report import terminal

        try:
            if self.report is not None and with_report:
                result.write_report(self.report)
        finally:
            document = result.document()
            if self.as_json:
                terminal.Terminal().out(result.to_json(), highlight=False)
            else:
                terminal.show(document, terminal.Terminal(), self.details, _MORE)
            terminal.show_warnings(document, terminal.Terminal(stderr=True))
