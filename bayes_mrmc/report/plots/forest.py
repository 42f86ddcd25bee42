"""Estimates and their intervals, a row each."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

from bayes_mrmc.report.plots.labels import legend

if TYPE_CHECKING:
    from matplotlib.axes import Axes

type Rows = Mapping[str, Mapping[str, tuple[float, tuple[float, float] | None]]]
"""For each row and each method in it, the estimate and its interval if it has one."""


def plot_forest(
    rows: Rows, axes: "Axes", quantity: str = "", marks: Sequence[float | None] = ()
) -> "Axes":
    """A line is ruled at each of `marks`: solid at the first, dashed at the rest."""
    methods = list(dict.fromkeys(method for row in rows.values() for method in row))
    markers = {}
    for position, row in enumerate(rows.values()):
        for method, (estimate, interval) in row.items():
            index = methods.index(method)
            height = position + 0.7 * ((index + 0.5) / len(methods) - 0.5)
            if interval is not None:
                axes.plot(interval, [height, height], color=f"C{index}")
            (markers[method],) = axes.plot(estimate, height, "os^Dv"[index % 5], color=f"C{index}")
    for index, mark in enumerate(marks):
        if mark is not None and mark not in marks[index + 1 :]:
            style = "--" if index else "-"
            axes.axvline(mark, color="0.4", linewidth=0.8, linestyle=style, zorder=0)
    axes.set_yticks(range(len(rows)), list(rows), parse_math=False)
    axes.set_ylim(len(rows) - 0.5, -0.5)
    axes.set_xlabel(quantity, parse_math=False)
    if any(methods):
        handles = [markers[method] for method in methods]
        legend(axes, handles, methods, loc="lower center", bbox_to_anchor=(0.5, 1), ncols=2)
    return axes
