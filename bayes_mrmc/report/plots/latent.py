"""The latent model's variance components and predictive check."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from bayes_mrmc.models.draws import equal_tailed
from bayes_mrmc.models.latent import LatentFit
from bayes_mrmc.models.latent.check import PredictiveCheck
from bayes_mrmc.report.plots.labels import legend
from bayes_mrmc.tasks.latent_findings import term_name

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def plot_shares(fit: LatentFit, axes: "Axes", level: float = 0.95) -> "Axes":
    """Each term's share of the latent variance in each truth class, with its interval."""
    shares = {key: draws for key, draws in fit.latent_components().items() if draws.ndim == 2}
    draws = np.stack(list(shares.values()), axis=-1)
    low, high = equal_tailed(draws, level)
    markers = []
    for truth, (marker, colour) in enumerate([("o", "0.55"), ("s", "0.1")]):
        heights = np.arange(len(shares)) + 0.3 * (truth - 0.5)
        axes.hlines(heights, low[truth], high[truth], color=colour)
        markers += axes.plot(draws[:, truth].mean(axis=0), heights, marker, color=colour)
    axes.set_yticks(range(len(shares)), [term_name(key) for key in shares])
    axes.set(xlim=(0, 1), ylim=(len(shares) - 0.5, -0.5), xlabel="Share of the latent variance")
    legend(axes, markers, ["Negatives", "Positives"], loc="best")
    return axes


def plot_auc_check(check: PredictiveCheck, modalities: Sequence[str], axes: "Axes") -> "Axes":
    """Each reader's observed AUC against the fitted one. A bar that meets the diagonal fits."""
    markers = []
    for index in range(len(modalities)):
        observed, fitted, low, high = (values[index] for values in check.auc)
        axes.vlines(observed, low, high, color=f"C{index}", linewidth=0.8, alpha=0.5)
        markers += axes.plot(observed, fitted, "o", color=f"C{index}", markersize=4)
    centre = float(np.nanmean(check.auc.observed))
    axes.axline((centre, centre), slope=1, color="0.4", linewidth=0.8, zorder=0)
    axes.set(xlabel="Observed AUC", ylabel="Fitted AUC and its predictive range")
    legend(axes, markers, modalities, loc="lower right")
    return axes


def plot_roc_check(check: PredictiveCheck, modalities: Sequence[str], axes: "Axes") -> "Axes":
    """Each observed ROC point, joined by a line to where the model puts it."""
    rates = check.false_positive_rate, check.true_positive_rate
    markers = []
    for index in range(len(modalities)):
        x, y = (np.reshape([each.observed[index], each.fitted[index]], (2, -1)) for each in rates)
        axes.plot(x, y, color=f"C{index}", linewidth=0.7, alpha=0.6)
        markers += axes.plot(x[0], y[0], "o", color=f"C{index}", markersize=3)
    outside = rates[0].outside | rates[1].outside
    axes.plot(*(each.observed[outside] for each in rates), "o", color="black", fillstyle="none")
    axes.set(xlabel="1 - specificity", ylabel="Sensitivity", aspect="equal")
    axes.set(xlim=(-0.02, 1.02), ylim=(-0.02, 1.02))
    legend(axes, markers, modalities, loc="lower right")
    return axes
