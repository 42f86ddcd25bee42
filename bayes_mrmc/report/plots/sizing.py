"""Assurance over readers and cases, the spread of power, and cost against assurance."""

from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from bayes_mrmc.decisions.sizing.plug_in import plug_in
from bayes_mrmc.decisions.sizing.power import SizingProblem
from bayes_mrmc.decisions.sizing.sizes import Sizes, with_cases

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def plot_assurance(
    scenario: SizingProblem, sizes: Sizes, axes: "Axes", target: float = 0.8
) -> "Axes":
    """Around one design, with its groups, pairing and mix. Lines mark where the target is met."""
    from matplotlib.lines import Line2D
    from matplotlib.ticker import LogLocator, MaxNLocator, NullFormatter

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
    for name, values, style in (
        ("Assurance", assurance, "-"),
        ("Plug-in power", plug_in(scenario, grid).power, "--"),
    ):
        if values.min() < target < values.max():
            axes.contour(cases, readers, values, [target], colors="black", linestyles=style)
            handles.append(Line2D([], [], color="black", ls=style, label=f"{name} {target:g}"))
    axes.set(xscale="log", xlabel="Cases", ylabel="Readers")
    axes.xaxis.set_major_locator(LogLocator(subs=(1, 2, 5)))
    axes.xaxis.set_major_formatter("{x:,.0f}")
    axes.xaxis.set_minor_formatter(NullFormatter())
    axes.yaxis.set_major_locator(MaxNLocator(integer=True))
    axes.legend(
        handles=handles, loc="lower center", bbox_to_anchor=(0.5, 1), ncols=3, frameon=False
    )
    return axes


def plot_power_spread(
    scenario: SizingProblem, sizes: Sizes, axes: "Axes", target: float = 0.8
) -> "Axes":
    """The posterior distribution of one design's power."""
    power = np.clip(scenario.power(sizes), 0, 1)
    axes.hist(
        power,
        np.linspace(0, 1, 41).tolist(),
        weights=np.full(power.size, 1 / power.size),
        color="0.75",
    )
    for name, value, colour, style in (
        ("Assurance", scenario.assurance(sizes), "C0", "-"),
        ("Plug-in power", plug_in(scenario, sizes).power, "C1", "--"),
        ("Target", target, "black", ":"),
    ):
        if np.isfinite(value):
            axes.axvline(value, color=colour, linestyle=style, label=f"{name} {value:.2f}")
    axes.set(xlim=(0, 1), xlabel="Power", ylabel="Posterior probability")
    axes.legend(loc="lower center", bbox_to_anchor=(0.5, 1), ncols=3, frameon=False)
    return axes


def plot_frontier(
    points: Sequence[tuple[float, float, Sizes]], axes: "Axes", target: float = 0.8
) -> "Axes":
    """Each point is a design's cost, its assurance and its sizes."""
    costs, assurances, _ = zip(*points, strict=True)
    axes.axhline(target, color="black", linestyle=":")
    axes.plot(costs, assurances, "o-")
    for cost, assurance, sizes in points:
        label = f"{sizes.readers} x {sizes.cases:,}" + f", {sizes.groups} groups" * (
            sizes.groups > 1
        )
        axes.annotate(label, (cost, assurance), (6, -12), textcoords="offset points", fontsize=8)
    axes.set(xlabel="Cost", ylabel="Assurance", xlim=(0, 1.3 * max(costs) or 1))
    axes.set_ylim(min(*assurances, target) - 0.06, 1)
    axes.xaxis.set_major_formatter("{x:,.10g}")
    axes.locator_params(axis="x", nbins=6)
    return axes
