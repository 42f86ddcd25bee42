"""A document as terminal text."""

import io
import os
import sys
import unicodedata
from collections.abc import Sequence

from rich import box
from rich.console import Console
from rich.measure import Measurement
from rich.table import Table as RichTable
from rich.text import Text

from bayes_mrmc.report.document import Block, Document, Section, Table

PROSE_WIDTH = 100
_NARROWEST_CLAIM = 24
_MORE = "For all the rest, print `to_text(details=True)`, or `write_report` a page with plots."


class Terminal(Console):
    """A reader who has seen enough and closes the pipe, as `head` does, is no failure."""

    def on_broken_pipe(self) -> None:
        self.quiet = True
        # Python flushes the stream once more as it exits.
        os.dup2(os.open(os.devnull, os.O_WRONLY), self.file.fileno())


def inert(text: str, style: str = "") -> Text:
    """Text that carries neither rich markup nor control characters to the terminal."""
    shown = (
        char.encode("unicode_escape").decode() if unicodedata.category(char) == "Cc" else char
        for char in text
    )
    return Text("".join(shown), style=style)


def show(document: Document, console: Console, details: bool = False, more: str = _MORE) -> None:
    """Print all but the warnings, which belong on standard error. `more` follows a first page."""
    for alert in document.alerts:
        _show_prose(alert, console, "bold red")
    _show_prose(document.title, console, "bold underline")
    if details and document.origin:
        _show_prose(f"Input: {', '.join(document.origin.inputs)}", console)
        _show_prose(f"Command: {document.origin.command}", console)
    if document.headline:
        _show_prose(document.headline, console, "bold")
        console.print()
    for block in _printable(document.first_page):
        _show_block(block, console)
        console.print()
    for sentence in document.conclusion:
        _show_prose(sentence, console, "" if document.first_page else "bold")
    for section in document.sections if details else document.main_sections:
        show_section(section, console)
    if document.first_page and not details:
        console.print()
        _show_prose(more, console, "dim")


def show_warnings(document: Document, console: Console) -> None:
    for warning in document.warnings:
        _show_prose(f"Warning: {warning}", console, "yellow")


def show_section(section: Section, console: Console) -> None:
    if blocks := _printable(section.blocks):
        console.print()
        _show_prose(section.title, console, "bold cyan")
    for block in blocks:
        _show_block(block, console)


def as_text(document: Document, details: bool = False) -> str:
    """The text holds only what standard output can encode, so that printing it cannot fail."""
    encoding = getattr(sys.stdout, "encoding", None) or "utf-8"
    buffer = io.TextIOWrapper(io.BytesIO(), encoding, "backslashreplace")
    console = Console(file=buffer, width=PROSE_WIDTH, color_system=None, force_jupyter=False)
    show(document, console, details)
    if document.warnings:
        console.print()
        show_warnings(document, console)
    buffer.seek(0)
    return "\n".join(line.rstrip() for line in buffer)


def _printable(blocks: Sequence[Block]) -> list[str | Table]:
    return [block for block in blocks if isinstance(block, str | Table)]


def _show_block(block: str | Table, console: Console) -> None:
    if isinstance(block, Table):
        _show_table(block, console)
    else:
        _show_prose(block, console)


def _show_prose(text: str, console: Console, style: str = "") -> None:
    console.print(inert(text, style), width=min(console.width, PROSE_WIDTH))


def _show_table(table: Table, console: Console) -> None:
    if table.caption:
        _show_prose(table.caption, console, "italic")
    grid = RichTable(box=box.SIMPLE_HEAD, show_edge=False, collapse_padding=True)
    for index, name in enumerate(table.columns):
        grid.add_column(inert(name), justify="left" if index < table.label_columns else "right")
    for row in table.rows:
        grid.add_row(*map(inert, row))
    # Squeezed into a narrow terminal, rich would cut digits off; long lines are the lesser harm.
    grid.width = Measurement.get(console, console.options.update_width(10_000), grid).maximum
    if table.of_claims:
        outcomes, sentences = grid.columns[:2]
        widest = max(inert(row[1]).cell_len for row in table.rows)
        spared = max(min(grid.width - console.width, widest - _NARROWEST_CLAIM), 0)
        outcomes.style, sentences.overflow = "bold", "fold"
        sentences.width, grid.width = widest - spared, grid.width - spared
    console.print(grid, crop=False)
