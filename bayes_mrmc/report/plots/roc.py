"""ROC curves of readers, of their average and of the latent model's reader population."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

from bayes_mrmc.estimators.roc import RocCurve
from bayes_mrmc.report.plots.labels import legend

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from bayes_mrmc.models.latent.curves import Band

MOST_RATINGS = 11
_AXES = {
    "roc": ("1 - specificity", "Sensitivity"),
    "wafroc": ("Share of negative cases with a mark", "Weighted share of lesions marked"),
    "froc": ("False marks per case", "Share of lesions marked"),
}
_DOT: Any = {
    "markersize": 5,
    "markeredgecolor": "white",
    "markeredgewidth": 0.5,
    "zorder": 3,
    "clip_on": False,
}


def plot_roc(
    averages: Mapping[str, RocCurve],
    axes: "Axes",
    readers: Mapping[str, Sequence[RocCurve]] | None = None,
    bands: "Mapping[str, Band] | None" = None,
    points: Mapping[str, Mapping[str, tuple[float, float]]] | None = None,
    kind: str = "roc",
) -> "Axes":
    """Each modality's average curve, over thin lines for its readers or the latent model's band.

    `points` are the readers' operating points, by modality and reader. Without them, the curve of
    a reader who gave ratings has a dot for each.
    """
    lines = []
    if points and len(points) == 2:
        first, second = points.values()
        for reader in (each for each in first if each in second):
            axes.plot(*zip(first[reader], second[reader], strict=True), color="0.45", linewidth=0.6)
    for index, (label, average) in enumerate(averages.items()):
        colour, shape = f"C{index}", "os^Dv"[index % 5]
        for curve in readers[label] if readers else ():
            axes.plot(*curve, color=colour, linewidth=0.6, alpha=0.2 if points else 0.35)
            if not points and curve.fpr.size <= MOST_RATINGS + 1:
                inner = slice(1, None if kind == "froc" else -1)
                axes.plot(curve.fpr[inner], curve.tpr[inner], shape, color=colour, **_DOT)
        if points:
            axes.plot(*zip(*points[label].values(), strict=True), shape, color=colour, **_DOT)
        if bands:
            band = bands[label]
            axes.fill_between(band.fpr, band.low, band.high, color=colour, alpha=0.15, linewidth=0)
            axes.plot(band.fpr, band.mean, color=colour, linewidth=1.2, linestyle="--")
        lines += axes.plot(*average, color=colour, linewidth=2)
    if kind == "roc":
        axes.plot([0, 1], [0, 1], color="0.7", linewidth=0.8, linestyle=":")
    axes.set(xlabel=_AXES[kind][0], ylabel=_AXES[kind][1], box_aspect=1)
    axes.set(xlim=(0, None) if kind == "froc" else (-0.01, 1), ylim=(0, 1.01))
    legend(axes, lines, list(averages), loc="lower right")
    return axes
