"""Risk and rates by threshold, the optimum by cost ratio, and ROC, cost and decision curves."""

from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from bayes_mrmc.decisions.thresholds.costs import ErrorCosts, UncertainValue
from bayes_mrmc.decisions.thresholds.decision import Decision, Decisions
from bayes_mrmc.errors import InputError
from bayes_mrmc.models.draws import equal_tailed
from bayes_mrmc.report.document import percent
from bayes_mrmc.report.plots.labels import legend
from bayes_mrmc.spelling import option

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.axis import Axis

POINTS: dict[str, dict[str, Any]] = {
    "chosen": {"label": "Chosen", "marker": "o", "markersize": 7, "zorder": 4},
    "youden": {"label": "Youden", "marker": "s", "markersize": 9, "markerfacecolor": "none"},
    "equal_costs": {"label": "Equal costs", "marker": "x", "markersize": 7},
    "current": {"label": "Current", "marker": "D", "markersize": 10, "markerfacecolor": "none"},
    "unbounded": {"label": "Unbounded", "marker": "+", "markersize": 10},
    "in_sample": {"label": "In sample", "marker": "^", "markersize": 9, "markerfacecolor": "none"},
}
_MARK: dict[str, Any] = {"color": "black", "linestyle": ""}
_BAND: dict[str, Any] = {"alpha": 0.2, "linewidth": 0}
_SPAN: dict[str, Any] = {"color": "0.9", "zorder": 0}
_GUIDE: dict[str, Any] = {"color": "0.45", "linewidth": 0.9}


def plot_risk(decision: Decision, axes: "Axes", level: float = 0.95) -> "Axes":
    """Expected risk at each threshold, with its pointwise band and the near-optimal range."""
    curve, choice = decision.curve, decision.choice
    _require_ratio(curve.costs)
    points, (low, high) = {"chosen": choice, **choice.alternatives}, curve.band(level)
    axes.plot(curve.expected, marker="." if choice.categories else "", label="Expected risk")
    axes.fill_between(range(len(low)), low, high, label=f"{percent(level)} band", **_BAND)
    first, last = sorted(map(curve.position, choice.near_optimal))
    axes.axvspan(first - 0.2, last + 0.2, ymax=0.8, label="Near-optimal", **_SPAN)
    for name, point in points.items():
        at = curve.position(point.threshold), point.risk.mean
        axes.plot(*at, **_MARK, **POINTS[name])
    _mark_barred(axes, decision)
    _threshold_axis(axes.xaxis, decision)
    # One end can be many times the other, which would flatten the part that matters.
    marked = max(point.risk.mean for point in points.values())
    top = min(high.max(), max(3 * high[curve.best], 1.3 * marked))
    axes.set(ylabel=f"{curve.costs.kind.capitalize()} risk", ylim=(0, 1.25 * top or 1))
    axes.legend(frameon=False, fontsize=8, ncols=3, loc="upper center")
    return axes


def plot_rates(decision: Decision, axes: "Axes", level: float = 0.95) -> "Axes":
    """Sensitivity and specificity at each threshold, with their bands and any requirement."""
    curve, dots = decision.curve, "." if decision.choice.categories else ""
    for truth, name in (1, "Sensitivity"), (0, "Specificity"):
        low, high = equal_tailed(1 - curve.rates.draws[truth], level)
        axes.plot(1 - curve.mean_rates[truth], marker=dots, label=name)
        axes.fill_between(range(len(low)), low, high, **_BAND)
    axes.plot([curve.best] * 2, 1 - curve.mean_rates[:, curve.best], **_MARK, **POINTS["chosen"])
    if required := curve.costs.required:
        axes.axhline(required.least, linestyle="--", label=f"Required {required.rate}", **_GUIDE)
    _mark_barred(axes, decision)
    _threshold_axis(axes.xaxis, decision)
    axes.set(
        ylabel=f"Rate, with {percent(level)} band", ylim=(0, 1.25), yticks=np.linspace(0, 1, 6)
    )
    axes.legend(frameon=False, fontsize=8, ncols=3, loc="upper center")
    return axes


def plot_optimum(decision: Decision, axes: "Axes", level: float = 0.95) -> "Axes":
    """The threshold of least expected risk at each cost ratio, with its interval."""
    curve, given = decision.curve, _require_ratio(decision.curve.costs)
    balance = np.divide(*curve.costs.class_weights)
    ends = min(balance / 16, given.draws.min() / 2), max(balance * 16, given.draws.max() * 2)
    ratios, best, bounds = np.geomspace(*ends, 81), [], []
    for ratio in ratios:
        costs = replace(curve.costs, ratio=UncertainValue("", np.full_like(given.draws, ratio)))
        best.append(curve.least(costs.mean_weights @ curve.mean_losses))
        bounds.append(curve.optimum_bounds(curve.contenders(costs), level))
    (low, high), name = np.transpose(bounds), f"{percent(level)} interval"
    low, high = np.minimum(low, best), np.maximum(high, best)
    axes.plot(ratios, best, drawstyle="steps-mid", label="Least expected risk")
    axes.fill_between(ratios, low, high, step="mid", label=name, **_BAND)
    axes.plot(given.mean, curve.best, **_MARK, **POINTS["chosen"])
    if not given.fixed:
        axes.axvspan(*equal_tailed(given.draws, level), label="Cost ratios given", **_SPAN)
    axes.set(xscale="log", xlim=ends, xlabel="Cost of a miss over that of a false alarm")
    axes.xaxis.set_major_formatter("{x:g}")
    _threshold_axis(axes.yaxis, decision)
    axes.legend(frameon=False, fontsize=8, loc="best")
    return axes


def plot_operating_points(decisions: Decisions, axes: "Axes") -> "Axes":
    """Each modality's posterior mean ROC curve, with the chosen and the usual points on it."""
    lines = []
    for number, decision in enumerate(decisions.values()):
        colour, choice = f"C{number}", decision.choice
        false_positive, false_negative = decision.curve.mean_rates
        dots = "." if choice.categories else ""
        lines += axes.plot(false_positive, 1 - false_negative, color=colour, marker=dots)
        for name, point in {"chosen": choice, **choice.alternatives}.items():
            at = 1 - point.specificity.mean, point.sensitivity.mean
            axes.plot(*at, color=colour, clip_on=False, **POINTS[name])
            axes.plot([], [], **_MARK, **POINTS[name])  # This is its key.
        across, up = 1 - np.array(choice.specificity.interval), choice.sensitivity.interval
        axes.hlines(choice.sensitivity.mean, *across, color=colour, linewidth=0.9)
        axes.vlines(1 - choice.specificity.mean, *up, color=colour, linewidth=0.9)
    if required := next(iter(decisions.values())).curve.costs.required:
        line = axes.axhline if required.truth else axes.axvline
        at = required.least if required.truth else 1 - required.least
        line(at, linestyle="--", label=f"Required {required.rate}", **_GUIDE)
    axes.plot([0, 1], [0, 1], linestyle=":", **_GUIDE)
    axes.set(xlim=(0, 1), ylim=(0, 1), xlabel="1 - specificity", ylabel="Sensitivity", aspect=1)
    return _legend(axes, decisions, lines, loc="lower right")


def plot_cost_curves(decisions: Decisions, axes: "Axes") -> "Axes":
    """Risk as a share of the worst possible, against the share of that worst that misses make."""
    costs, share = next(iter(decisions.values())).curve.costs, np.linspace(0, 1, 401)
    _require_ratio(costs)
    lines = _best_and_chosen(decisions, axes, share, np.c_[1 - share, share], 0, 1)
    axes.plot([0, 0.5, 1], [0, 0.5, 0], linestyle=":", label="Everyone or no one", **_GUIDE)
    if not costs.vary_with_score:
        given = costs.mean_weights[1] / costs.mean_weights.sum()
        axes.axvline(given, ymax=0.8, label="Costs given", **_GUIDE)
    axes.set(xlim=(0, 1), ylim=(0, 0.68), ylabel="Normalised expected cost")
    axes.set_xlabel("Probability cost, p c / (p c + 1 - p)")
    return _legend(axes, decisions, lines, ncols=2, loc="upper left")


def plot_decision_curves(decisions: Decisions, axes: "Axes") -> "Axes":
    """Net benefit against the probability of disease at which a positive call breaks even."""
    costs = next(iter(decisions.values())).curve.costs
    prevalence = costs.prevalence.mean if costs.prevalence else 0.5
    given = 1 / (1 + _require_ratio(costs).mean)
    even = np.linspace(0, min(max(10 * prevalence, 2 * given), max(0.99, given)), 400)
    weights = np.c_[(1 - prevalence) * even / (1 - even), np.full_like(even, prevalence)]
    lines = _best_and_chosen(decisions, axes, even, weights, prevalence, -1)
    axes.plot(even, prevalence - weights[:, 0], linestyle=":", label="Everyone", **_GUIDE)
    axes.axhline(0, linestyle="-.", label="No one", **_GUIDE)
    if not costs.vary_with_score:
        axes.axvline(given, ymax=0.8, label="Costs given", **_GUIDE)
    where = f"prevalence {prevalence:.3g}" if costs.prevalence else "classes weighed equally"
    axes.set(xlim=(0, even[-1]), ylim=(-0.1 * prevalence, 1.35 * prevalence))
    axes.set(xlabel="Threshold probability, 1 / (1 + c)", ylabel=f"Net benefit, {where}")
    return _legend(axes, decisions, lines, ncols=2, loc="upper right")


OF_ONE = {"risk": plot_risk, "optimum": plot_optimum, "rates": plot_rates}
OF_ALL = {"roc": plot_operating_points, "cost": plot_cost_curves, "decision": plot_decision_curves}
"""These plots take all modalities, and the others one."""


def _require_ratio(costs: ErrorCosts) -> UncertainValue:
    if costs.ratio is None:
        raise InputError(f"This plot needs {option('cost_ratio')}.")
    return costs.ratio


def _mark_barred(axes: "Axes", decision: Decision) -> None:
    """A bar along the foot, under the thresholds that are not sure to meet the requirement."""
    if len(barred := np.flatnonzero(~decision.curve.allowed)):
        ends = barred[0] - 0.5, barred[-1] + 0.5
        axes.axvspan(*ends, ymax=0.02, color="C3", linewidth=0, label="Requirement not shown")


def _best_and_chosen(
    decisions: Decisions, axes: "Axes", x: np.ndarray, weights: np.ndarray, offset: float, sign: int
) -> list:
    """Draw offset + sign x risk, where each x has its own weights of the two error rates."""
    lines = []
    for number, decision in enumerate(decisions.values()):
        curve, colour = decision.curve, f"C{number}"
        risks = weights @ curve.mean_rates
        lines += axes.plot(x, offset + sign * risks[:, curve.allowed].min(axis=1), color=colour)
        axes.plot(x, offset + sign * risks[:, curve.best], "--", color=colour, lw=0.9)
    axes.plot([], [], "--", color="black", lw=0.9, label="Chosen threshold")
    return lines


def _legend(axes: "Axes", decisions: Decisions, lines: list, **style: Any) -> "Axes":
    """Name the line of each modality, and then the last artist with each label."""
    keys = {each.get_label(): each for each in axes.get_legend_handles_labels()[0]}
    names = [f"Modality {label}" if label.isdigit() else label for label in decisions]
    legend(axes, [*lines, *keys.values()], [*names, *map(str, keys)], fontsize=8, **style)
    return axes


def _threshold_axis(axis: "Axis", decision: Decision) -> None:
    """Candidates lie at even steps, which suits any scale and leaves room for "no one"."""
    curve, last = decision.curve, len(decision.curve.rates.cuts)
    count = last + 1 if last <= 12 and decision.choice.categories else 7
    ticks = np.linspace(0, last, count).round().astype(int)
    axis.set_ticks(ticks, [curve.spell(each) for each in curve.thresholds[ticks]])
    spacing = "" if count == last + 1 else " (spaced by rank)"
    axis.set_label_text(f"Positive when score {curve.sign} threshold{spacing}")
