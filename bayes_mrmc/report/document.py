"""What a result has to say, apart from the medium that shows it.

Every string in a document is plain text. Renderers escape it, so users' labels may go in as is.
What is empty is left out: a block that is None or "", a table without rows, a section without
blocks. So a part that applies to some results only needs no test of its own.
"""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

from bayes_mrmc.origin import Origin

if TYPE_CHECKING:
    from matplotlib.axes import Axes

MISSING = "n/a"


@dataclass(frozen=True)
class Table:
    columns: Sequence[str]
    rows: Sequence[Sequence[str]]
    caption: str = ""
    label_columns: int = 1
    """This many leading columns hold labels; the rest hold figures and align right."""
    of_claims: bool = False
    """The first column holds outcomes, which stand out, and the second sentences, which wrap."""

    @staticmethod
    def of(
        rows: Sequence[Mapping[str, str]],
        caption: str = "",
        label_columns: int = 1,
        of_claims: bool = False,
    ) -> "Table":
        """A table from rows that map headings to cells. A cell that a row lacks is blank."""
        columns = list(dict.fromkeys(heading for row in rows for heading in row))
        cells = [[row.get(heading, "") for heading in columns] for row in rows]
        return Table(columns, cells, caption, label_columns, of_claims)

    def __bool__(self) -> bool:
        return len(self.rows) > 0


@dataclass(frozen=True)
class Figure:
    """A plot, drawn only where a medium can show it."""

    draw: "Callable[[Axes], object]"
    caption: str
    inches: tuple[float, float] = (6.4, 4.0)


type Block = str | Table | Figure | None


@dataclass(frozen=True)
class Section:
    title: str
    blocks: Sequence[Block]
    detail: bool = False
    """Shown in a report, but in a terminal only on request."""
    nested: bool = False
    """It is a part of the last section that is not, and stays out of the contents."""

    def __post_init__(self) -> None:
        object.__setattr__(self, "blocks", [block for block in self.blocks if block])


@dataclass(frozen=True)
class Document:
    title: str
    conclusion: Sequence[str]
    parts: Sequence[Section] | Callable[[], Iterable[Section]]
    """The sections, or a function that makes them if they come to be shown."""
    alerts: Sequence[str] = ()
    """Reasons not to trust the result, shown before all else."""
    warnings: Sequence[str] = ()
    first_page: Sequence[Block] = ()
    """What comes before the conclusion. With it, a terminal shows sections only on request."""
    headline: str = ""
    """It stands out above the first page."""
    origin: Origin | None = None
    """`Result.document` fills it in."""

    def __post_init__(self) -> None:
        object.__setattr__(self, "first_page", [block for block in self.first_page if block])

    @cached_property
    def sections(self) -> list[Section]:
        parts = self.parts if isinstance(self.parts, Sequence) else self.parts()
        return [each for each in parts if each.blocks]

    @property
    def main_sections(self) -> list[Section]:
        """The sections that a terminal shows unasked."""
        return [] if self.first_page else [each for each in self.sections if not each.detail]


def capital(text: str) -> str:
    return text if text.startswith("wAFROC") else text[:1].upper() + text[1:]


def number(value: float | None, decimals: int = 4) -> str:
    return MISSING if value is None or math.isnan(value) else f"{value:z.{decimals}f}"


def significant(value: float | None, digits: int = 3) -> str:
    return MISSING if value is None or math.isnan(value) else f"{value:z.{digits}g}"


def interval(bounds: Sequence[float] | None, decimals: int = 4) -> str:
    if bounds is None or any(math.isnan(bound) for bound in bounds):
        return MISSING
    return f"[{number(bounds[0], decimals)}, {number(bounds[1], decimals)}]"


def with_interval(found: Any, decimals: int = 4) -> str:
    """The `mean` of a posterior, followed by its `interval`."""
    return f"{number(found.mean, decimals)} {interval(found.interval, decimals)}"


def probability(value: float | None, decimals: int = 3) -> str:
    """Never rounded to 0 or 1, which would claim certainty."""
    step = 10.0**-decimals
    if value is not None and value < step:
        return f"<{number(step, decimals)}"
    if value is not None and value > 1 - step:
        return f">{number(1 - step, decimals)}"
    return number(value, decimals)


def percent(share: float) -> str:
    return f"{100 * share:.4g}%"


def with_error(figure: tuple[Any, Any], unit: str = "") -> str:
    """A value and its Monte Carlo error, to the second digit of the error."""
    value, error = map(float, figure)
    if not error > 1e-15:
        return MISSING if math.isnan(value) else f"{round(value, 15):z.3g}{unit}"
    decimals = max(1 - math.floor(math.log10(error)), 0)
    return f"{number(value, decimals)}{unit} ± {number(error, decimals)}"


def rate(share: tuple[Any, Any]) -> str:
    return with_error((100 * share[0], 100 * share[1]), "%")
