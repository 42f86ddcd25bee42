"""Assurance over readers and cases, the spread of power, and cost against assurance."""

from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from bayes_mrmc.decisions.sizing.plug_in import plug_in_power
from bayes_mrmc.decisions.sizing.sizes import with_cases
from bayes_mrmc.tasks.size.result import Sizing

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_ABOVE: dict[str, Any] = {
    "loc": "lower center",
    "bbox_to_anchor": (0.5, 1),
    "ncols": 3,
    "frameon": False,
}


def plot_assurance(result: Sizing, axes: "Axes") -> "Axes":
    """Assurance around the design, with lines where the target is met."""
    from matplotlib.lines import Line2D
    from matplotlib.ticker import LogLocator, MaxNLocator, NullFormatter

    scenario, sizes, target = result.scenario, result.findings.design.sizes, result.findings.target
    groups, own = sizes.groups, sizes.per_modality("readers")
    fewest = max(min(3, own), groups) / groups
    panels = np.unique(np.ceil(np.geomspace(fewest, max(2.5 * own / groups, 20 / groups, 4), 18)))
    readers = panels * groups * sizes.arms("readers")
    cases = np.geomspace(sizes.cases / 4, sizes.cases * 5, 24)
    share = sizes.positives / sizes.cases
    grid = with_cases(replace(sizes, readers=readers[:, None]), cases, share, whole=False)
    assurance = scenario.assurance(grid)
    filled = axes.contourf(cases, readers, assurance, np.linspace(0, 1, 21), cmap="viridis")
    axes.figure.colorbar(filled, ax=axes, label="Assurance", ticks=np.linspace(0, 1, 6))
    handles = axes.plot(
        sizes.cases, sizes.readers, "o", color="C3", mec="white", zorder=3, label="This design"
    )
    usual = plug_in_power(scenario, grid)
    for name, values, style in ("Assurance", assurance, "-"), ("Plug-in power", usual, "--"):
        if values.min() < target < values.max():
            axes.contour(cases, readers, values, [target], colors="black", linestyles=style)
            handles.append(Line2D([], [], color="black", ls=style, label=f"{name} {target:g}"))
    axes.set(xscale="log", xlabel="Cases", ylabel="Readers")
    axes.xaxis.set_major_locator(LogLocator(subs=(1, 2, 5)))
    axes.xaxis.set_major_formatter("{x:,.0f}")
    axes.xaxis.set_minor_formatter(NullFormatter())
    axes.yaxis.set_major_locator(MaxNLocator(integer=True))
    axes.legend(handles=handles, **_ABOVE)
    return axes


def plot_power_spread(result: Sizing, axes: "Axes") -> "Axes":
    """The posterior distribution of the design's power."""
    design = result.findings.design
    power = np.clip(result.scenario.power(design.sizes), 0, 1)
    axes.hist(power, 40, range=(0, 1), weights=np.full(power.size, 1 / power.size), color="0.75")
    for name, value, colour, style in (
        ("Assurance", design.assurance, "C0", "-"),
        ("Plug-in power", design.plug_in_power, "C1", "--"),
        ("Target", result.findings.target, "black", ":"),
    ):
        if np.isfinite(value):
            axes.axvline(value, color=colour, linestyle=style, label=f"{name} {value:.2f}")
    axes.set(xlim=(0, 1), xlabel="Power", ylabel="Posterior probability")
    axes.legend(**_ABOVE)
    return axes


def plot_frontier(result: Sizing, axes: "Axes") -> "Axes":
    """The cost and the assurance of the cheapest design for each target."""
    frontier, target = result.findings.frontier, result.findings.target
    points = np.array([(each.cost, each.assurance) for each in frontier])
    axes.axhline(target, color="black", linestyle=":")
    axes.plot(*points.T, "o-")
    for point, sizes in zip(points, (each.sizes for each in frontier), strict=True):
        groups = f", {sizes.groups} groups" if sizes.groups > 1 else ""
        label = f"{sizes.readers} x {sizes.cases:,}{groups}"
        axes.annotate(label, point, (6, -12), textcoords="offset points", fontsize=8)
    axes.set(xlabel="Cost", ylabel="Assurance", xlim=(0, 1.3 * points[:, 0].max() or 1))
    axes.set_ylim(min(*points[:, 1], target) - 0.06, 1)
    axes.xaxis.set_major_formatter("{x:,.10g}")
    axes.locator_params(axis="x", nbins=6)
    return axes
