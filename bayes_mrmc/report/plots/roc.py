"""ROC curves of readers, of their average and of the latent model's reader population."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

from bayes_mrmc.estimators.roc import RocCurve
from bayes_mrmc.report.plots.labels import legend

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from bayes_mrmc.models.latent.curves import Band


def plot_roc(
    averages: Mapping[str, RocCurve],
    axes: "Axes",
    readers: Mapping[str, Sequence[RocCurve]] | None = None,
    bands: "Mapping[str, Band] | None" = None,
) -> "Axes":
    """Each modality's average curve, over thin lines for its readers or the latent model's band."""
    lines = []
    for index, (label, average) in enumerate(averages.items()):
        colour = f"C{index}"
        for curve in readers[label] if readers else ():
            axes.plot(*curve, color=colour, linewidth=0.6, alpha=0.35)
        if bands:
            band = bands[label]
            axes.fill_between(band.fpr, band.low, band.high, color=colour, alpha=0.15, linewidth=0)
            axes.plot(band.fpr, band.mean, color=colour, linewidth=1.2, linestyle="--")
        lines += axes.plot(*average, color=colour, linewidth=2)
    axes.plot([0, 1], [0, 1], color="0.7", linewidth=0.8, linestyle=":")
    axes.set(xlabel="1 - specificity", ylabel="Sensitivity", aspect="equal")
    axes.set(xlim=(-0.01, 1), ylim=(0, 1.01))
    legend(axes, lines, list(averages), loc="lower right")
    return axes
