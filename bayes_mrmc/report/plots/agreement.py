"""Pairs of quantitative scores: against each other, and as Bland and Altman draw them."""

from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np
from jaxtyping import Float

from bayes_mrmc.errors import InputError
from bayes_mrmc.quantitative.limits import LimitDraws
from bayes_mrmc.quantitative.pairs import PairedScores
from bayes_mrmc.quantitative.released import ReleasedLimits
from bayes_mrmc.quantitative.units import Units
from bayes_mrmc.report.plots.labels import or_new

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MOST_MARKERS, _GRID = 3_000, 80
_SMALLEST_AREA, _LARGEST_AREA = 5.0, 260.0


def plot_pairs(
    scores: PairedScores, labels: tuple[str, str], axes: "Axes | None", log: bool = False
) -> "Axes":
    """Every pair of readers' scores. Within a modality, pairs come in both orders.

    Log axes turn linear below the smallest positive score, so that zeros stay in view.
    """
    axes, low, high = or_new(axes), scores.min(), scores.max()
    if log:
        if low < 0 or high <= 0:
            raise InputError("Log axes need scores of zero or more, and some above zero.")
        smallest = 10 ** np.floor(np.log10(max(scores[scores > 0].min(), high / 1e4)))
        for set_scale, axis in (axes.set_xscale, axes.xaxis), (axes.set_yscale, axes.yaxis):
            set_scale("symlog", linthresh=smallest, linscale=0.4, subs=range(2, 10))
            axis.set_major_formatter("{x:g}")
    _counted(axes, scores[1], scores[0])
    axes.plot([low, high], [low, high], color="0.3", linewidth=0.8)
    axes.set_box_aspect(1)
    test, reference = labels
    one, other = (f"{test}, one reader", f"{test}, another") if test == reference else labels
    axes.set_xlabel(other, parse_math=False)
    axes.set_ylabel(one, parse_math=False)
    return axes


def plot_bland_altman(
    scores: PairedScores,
    labels: tuple[str, str],
    differences: LimitDraws | ReleasedLimits | None,
    classical: tuple[float, float] | None,
    axes: "Axes | None",
    level: float = 0.95,
) -> "Axes":
    """Differences against means, with the posterior limits, their bands and the classical ones."""
    axes, mean = or_new(axes), scores.mean(axis=0)
    units = Units.SCORES if differences is None else differences.units
    _counted(axes, mean, units.shown(units.gap(scores)))
    name = "Limits"
    if isinstance(differences, LimitDraws) and differences.rounded:
        # The limits of rounded scores jump, so each level gets marks, and the lines give the trend.
        levels, name = np.unique(differences.lattice.nearest_level(mean)), "Trend of the limits"
        marks = np.tile(levels, 2), differences.typical_at(levels)[::2].ravel()
        axes.scatter(*marks, 16, "C3", marker="_", linewidths=0.8, label="Limits")
        differences = replace(differences, rounded=None)
    if differences is not None:
        # Whole steps keep the limits of counts from zigzagging between odd and even differences.
        levels = np.quantile(mean, np.linspace(0.005, 0.995, 60))
        levels = np.unique(differences.lattice.nearest_score(levels))
        shares = [(1 - level) / 2, 0.5, (1 + level) / 2]
        curves = np.quantile(differences.limits_at(levels), shares, axis=1).swapaxes(0, 1)
        styles = [("C3", name), ("0.2", "Median difference"), ("C3", None)]
        for (low, middle, high), (colour, label) in zip(curves, styles, strict=True):
            axes.fill_between(levels, low, high, color=colour, alpha=0.15, linewidth=0)
            axes.plot(levels, middle, color=colour, linewidth=1.3, label=label)
    classical = classical if units == Units.SCORES else None
    for limit, label in zip(classical or (), ("Classical limits", None), strict=False):
        axes.axhline(limit, color="0.4", linestyle="--", linewidth=0.9, label=label)
    test, reference = labels
    axes.set_xlabel("Mean of the two scores")
    name = f"Difference in {test}" if test == reference else f"{test} - {reference}"
    if units == Units.RATIO:
        name = f"Ratio in {test}" if test == reference else f"{test} / {reference}"
        axes.set_yscale("log")
        axes.yaxis.set_major_formatter("{x:g}")
        axes.yaxis.set_minor_formatter("{x:g}" if np.ptp(units.gap(scores)) < 3 else "")
    elif units == Units.PERCENT:
        name += ", % of the mean"
    axes.set_ylabel(name, parse_math=False)
    counts, lines = axes.get_legend(), axes.get_legend_handles_labels()[0]
    axes.legend(
        handles=lines,
        loc="lower center",
        bbox_to_anchor=(0.5, 1),
        ncols=2 if len(lines) > 3 else 3,
        frameon=False,
    )
    if counts is not None:
        axes.add_artist(counts).set_clip_on(False)
    return axes


def plot_precision(
    cases: Float[np.ndarray, " size"],
    half_widths: Float[np.ndarray, "size study"],
    wanted: float,
    axes: "Axes",
) -> "Axes":
    """The half-width of a limit by the number of cases: its median and central 80% over studies."""
    low, middle, high = np.quantile(half_widths, [0.1, 0.5, 0.9], axis=1)
    axes.fill_between(cases, low, high, alpha=0.2, linewidth=0, label="80% of studies")
    axes.plot(cases, middle, label="Median")
    axes.axhline(wanted, color="0.3", linestyle="--", linewidth=0.9, label="Wanted")
    axes.set(xscale="log", xlabel="Cases", ylabel="Half-width of a limit", ylim=(0, None))
    axes.xaxis.set_major_formatter("{x:,g}")
    axes.legend(frameon=False)
    return axes


def _counted(axes: "Axes", x: Float[np.ndarray, " pair"], y: Float[np.ndarray, " pair"]) -> None:
    """Draw each distinct point with an area for its count. Too many are gathered on a grid."""
    points = np.stack([x, y], axis=1)
    _, place, counts = np.unique(points, axis=0, return_inverse=True, return_counts=True)
    if len(counts) > _MOST_MARKERS:
        scales = axes.xaxis.get_transform(), axes.yaxis.get_transform()
        shown = np.c_[scales[0].transform(x), scales[1].transform(y)]
        cells = np.round(shown * _GRID / np.maximum(np.ptp(shown, axis=0), 1e-300))
        _, place, counts = np.unique(cells, axis=0, return_inverse=True, return_counts=True)
    most = int(counts.max())
    style: dict[str, Any] = {"alpha": 0.45, "linewidths": 0}
    unit = min(2 * _SMALLEST_AREA, _LARGEST_AREA / most)
    x, y = (np.bincount(place, each) / counts for each in (x, y))
    axes.scatter(x, y, np.maximum(unit * counts, _SMALLEST_AREA / 2), rasterized=True, **style)
    if most > 1:
        keys = [10**power for power in range(len(str(most))) if unit * 10**power >= 2][-3:]
        keys += [most] if most > 2 * keys[-1] else []
        handles = [axes.scatter([], [], unit * count, "C0", **style) for count in keys]
        corner: dict[str, Any] = {"loc": "upper left", "bbox_to_anchor": (1, 1), "frameon": False}
        axes.legend(handles, [f"{n:,}" for n in keys], title="Pairs", labelspacing=1.1, **corner)
