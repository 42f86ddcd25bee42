"""Pairs of quantitative scores: against each other, and as Bland and Altman draw them."""

from typing import TYPE_CHECKING, Any

import numpy as np
from jaxtyping import Float

from bayes_mrmc.errors import InputError
from bayes_mrmc.quantitative.differences import Differences

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.collections import PathCollection

type PairedScores = Float[np.ndarray, "2 pair"]
"""The test score comes first, as in `study.score[Pairs(panel, comparison).listed()]`."""

_MOST_MARKERS, _GRID = 3_000, 80
_SMALLEST_AREA, _LARGEST_AREA = 5.0, 260.0


def plot_pairs(
    scores: PairedScores, labels: tuple[str, str], axes: "Axes", log: bool = False
) -> "Axes":
    """Every pair of readers' scores. Within a modality, pairs come in both orders.

    Log axes turn linear below the smallest positive score, so that zeros stay in view.
    """
    low, high = scores.min(), scores.max()
    if log:
        if low < 0 or high <= 0:
            raise InputError("Log axes need scores of zero or more, and some above zero.")
        from matplotlib.ticker import FuncFormatter

        smallest = 10 ** np.floor(np.log10(max(scores[scores > 0].min(), high / 1e4)))
        for set_scale, axis in (axes.set_xscale, axes.xaxis), (axes.set_yscale, axes.yaxis):
            set_scale("symlog", linthresh=smallest, linscale=0.4, subs=range(2, 10))
            axis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:g}"))
    markers, unit = _counted(axes, scores[1], scores[0])
    axes.plot([low, high], [low, high], color="0.3", linewidth=0.8)
    axes.set_box_aspect(1)
    test, reference = labels
    one, other = (f"{test}, one reader", f"{test}, another") if test == reference else labels
    axes.set_xlabel(other, parse_math=False)
    axes.set_ylabel(one, parse_math=False)
    _count_legend(axes, markers, unit)
    return axes


def plot_bland_altman(
    scores: PairedScores,
    labels: tuple[str, str],
    differences: Differences | None,
    classical: tuple[float, float] | None,
    axes: "Axes",
    level: float = 0.95,
) -> "Axes":
    """Differences against means, with the posterior limits, their bands and the classical ones."""
    mean = scores.mean(axis=0)
    markers, unit = _counted(axes, mean, scores[0] - scores[1])
    lines = []
    if differences is not None:
        scale = differences.scale
        ends = np.quantile(mean, [0.005, 0.995])
        levels = scale.backward(np.linspace(*scale.forward(ends), 60))
        shares = [(1 - level) / 2, 0.5, (1 + level) / 2]
        curves = np.quantile(differences.limits_at(levels), shares, axis=1).swapaxes(0, 1)
        styles = [("C3", "Limits"), ("0.2", "Median difference"), ("C3", None)]
        for (low, middle, high), (colour, label) in zip(curves, styles, strict=True):
            axes.fill_between(levels, low, high, color=colour, alpha=0.15, linewidth=0)
            drawn = axes.plot(levels, middle, color=colour, linewidth=1.3, label=label)
            lines += drawn if label else []
    if classical is not None:
        dashed = [
            axes.axhline(limit, color="0.4", linestyle="--", linewidth=0.9) for limit in classical
        ]
        dashed[0].set_label("Classical limits")
        lines.append(dashed[0])
    test, reference = labels
    axes.set_xlabel("Mean of the two scores")
    name = f"Difference in {test}" if test == reference else f"{test} - {reference}"
    axes.set_ylabel(name, parse_math=False)
    _count_legend(axes, markers, unit)
    counts = axes.get_legend()
    axes.legend(handles=lines, loc="lower center", bbox_to_anchor=(0.5, 1), ncols=3, frameon=False)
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


def _counted(
    axes: "Axes", x: Float[np.ndarray, " pair"], y: Float[np.ndarray, " pair"]
) -> tuple["PathCollection", float]:
    """A marker for each distinct point, and the area per pair. Too many are gathered on a grid."""
    points = np.stack([x, y], axis=1)
    _, place, counts = np.unique(points, axis=0, return_inverse=True, return_counts=True)
    if len(counts) > _MOST_MARKERS:
        shown = np.stack(
            [axis.get_transform().transform(v) for axis, v in ((axes.xaxis, x), (axes.yaxis, y))], 1
        )
        cells = np.round(shown * _GRID / np.maximum(np.ptp(shown, axis=0), 1e-300))
        _, place, counts = np.unique(cells, axis=0, return_inverse=True, return_counts=True)
    unit = min(2 * _SMALLEST_AREA, _LARGEST_AREA / counts.max())
    markers = axes.scatter(
        np.bincount(place, x) / counts,
        np.bincount(place, y) / counts,
        s=np.maximum(unit * counts, _SMALLEST_AREA / 2),
        alpha=0.45,
        linewidths=0,
        rasterized=True,
    )
    return markers, unit


def _count_legend(axes: "Axes", markers: "PathCollection", unit: float) -> None:
    most = round(markers.get_sizes().max() / unit)
    if most > 1:
        counts = [10**power for power in range(len(str(most))) if unit * 10**power >= 2][-3:]
        counts += [most] * (most > 2 * counts[-1])
        handles = [axes.scatter([], [], unit * n, "C0", alpha=0.45, linewidths=0) for n in counts]
        place: dict[str, Any] = {"loc": "upper left", "bbox_to_anchor": (1, 1), "labelspacing": 1.1}
        axes.legend(handles, [f"{n:,}" for n in counts], title="Pairs", frameon=False, **place)
