"""Users' labels in plots: matplotlib would read `$...$` as mathematics and hide `_name`."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from matplotlib.artist import Artist
    from matplotlib.axes import Axes


def legend(axes: "Axes", handles: "Sequence[Artist]", labels: Sequence[str], **style: Any) -> None:
    drawn = axes.legend(handles, ["."] * len(labels), frameon=False, **style)
    for text, label in zip(drawn.get_texts(), labels, strict=True):
        text.set(text=label, parse_math=False)


def or_new(axes: "Axes | None") -> "Axes":
    """The axes that a user gave, or those of a new figure."""
    if axes is not None:
        return axes
    from matplotlib import pyplot

    return pyplot.subplots(layout="constrained")[1]
