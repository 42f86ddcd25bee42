"""Risk by threshold, the optimum by cost ratio, and ROC, cost and decision curves."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from bayes_mrmc.decisions.thresholds.choice import OperatingPoint
from bayes_mrmc.decisions.thresholds.modalities import Decision, Decisions
from bayes_mrmc.decisions.thresholds.risk import tails
from bayes_mrmc.decisions.thresholds.spelling import comparison_sign, spell
from bayes_mrmc.report.document import percent
from bayes_mrmc.report.plots.labels import legend

if TYPE_CHECKING:
    from matplotlib.artist import Artist
    from matplotlib.axes import Axes
    from matplotlib.axis import Axis


USUAL_CHOICES = {"youden": "Youden", "equal_costs": "Equal costs", "current": "Current"}
_MOST_TICKS = 12
_MARKERS: dict[str, dict[str, Any]] = {
    "youden": {"marker": "s", "markersize": 9, "markerfacecolor": "none"},
    "equal_costs": {"marker": "x", "markersize": 7},
    "current": {"marker": "D", "markersize": 10, "markerfacecolor": "none"},
}
_CHOSEN: dict[str, Any] = {"marker": "o", "markersize": 7, "zorder": 4}
_SPAN: dict[str, Any] = {"color": "0.9", "zorder": 0}
_GUIDE: dict[str, Any] = {"color": "0.45", "linewidth": 0.9}


def plot_risk(decision: Decision, axes: "Axes", level: float = 0.95) -> "Axes":
    """Expected risk at each threshold, with its pointwise band and the near-optimal range."""
    curve, choice = decision.curve, decision.choice
    candidates = np.arange(len(curve.expected))
    low, high = curve.band(level)
    near = sorted(curve.position(end) for end in choice.near_optimal)
    shown: dict[str, Artist] = {
        "Expected risk": axes.plot(curve.expected, marker="." if choice.categories else "")[0],
        f"{percent(level)} band": axes.fill_between(candidates, low, high, alpha=0.2, linewidth=0),
        "Near-optimal": axes.axvspan(near[0] - 0.2, near[1] + 0.2, ymax=0.8, **_SPAN),
    }
    for name, point, style in _points(decision):
        at = curve.position(point.threshold), point.risk.mean
        shown[name] = axes.plot(*at, color="black", linestyle="", **style)[0]
    _threshold_axis(axes.xaxis, decision)
    # One end can be many times the other, which would flatten the part that matters.
    marked = max(point.risk.mean for _, point, _ in _points(decision))
    top = min(high.max(), max(3 * high[curve.best], 1.3 * marked))
    axes.set(ylabel=_risk_name(decision), ylim=(0, 1.25 * top or 1))
    legend(axes, list(shown.values()), list(shown), fontsize=8, ncols=3, loc="upper center")
    return axes


def plot_optimum(decision: Decision, axes: "Axes", level: float = 0.95) -> "Axes":
    """The threshold of least expected risk at each cost ratio, with its interval."""
    curve = decision.curve
    given = curve.costs.ratio
    balance = np.divide(*curve.costs.class_weights)
    ends = min(balance / 16, given.draws.min() / 2), max(balance * 16, given.draws.max() * 2)
    ratios = np.geomspace(*ends, 81)
    best, bounds = [], []
    for ratio in ratios:
        overall, by_draw = curve.at_ratio(ratio)
        best.append(overall)
        bounds.append(curve.optimum_bounds(by_draw, level))
    low, high = np.transpose(bounds)
    shown: dict[str, Artist] = {
        "Least expected risk": axes.plot(ratios, best, drawstyle="steps-mid")[0],
        f"{percent(level)} interval": axes.fill_between(
            ratios, low, high, alpha=0.2, linewidth=0, step="mid"
        ),
        "Chosen": axes.plot(given.mean, curve.best, color="black", linestyle="", **_CHOSEN)[0],
    }
    if not given.fixed:
        span = np.quantile(given.draws, tails(level))
        shown["Cost ratios given"] = axes.axvspan(*span, **_SPAN)
    axes.set(xscale="log", xlim=ends, xlabel="Cost of a miss over that of a false alarm")
    axes.xaxis.set_major_formatter("{x:g}")
    _threshold_axis(axes.yaxis, decision)
    legend(axes, list(shown.values()), list(shown), fontsize=8, loc="best")
    return axes


def plot_operating_points(decisions: Decisions, axes: "Axes") -> "Axes":
    """Each modality's posterior mean ROC curve, with the chosen and the usual points on it."""
    lines, keys = [], {}
    for number, decision in enumerate(decisions.values()):
        colour, choice = f"C{number}", decision.choice
        false_positive, false_negative = decision.curve.mean_rates
        dots = "." if choice.categories else ""
        lines += axes.plot(false_positive, 1 - false_negative, color=colour, marker=dots)
        for name, point, style in _points(decision):
            at = 1 - point.specificity.mean, point.sensitivity.mean
            axes.plot(*at, color=colour, clip_on=False, **style)
            keys[name] = axes.plot([], [], color="black", linestyle="", **style)[0]
        across, up = 1 - np.array(choice.specificity.interval), choice.sensitivity.interval
        axes.hlines(choice.sensitivity.mean, *across, color=colour, linewidth=0.9)
        axes.vlines(1 - choice.specificity.mean, *up, color=colour, linewidth=0.9)
    axes.plot([0, 1], [0, 1], linestyle=":", **_GUIDE)
    axes.set(xlim=(0, 1), ylim=(0, 1), xlabel="1 - specificity", ylabel="Sensitivity")
    axes.set_aspect("equal")
    _legend(axes, decisions, lines, keys, loc="lower right")
    return axes


def plot_cost_curves(decisions: Decisions, axes: "Axes") -> "Axes":
    """Risk as a share of the worst possible, against the share of that worst that misses make."""
    share = np.linspace(0, 1, 401)
    lines = _best_and_chosen(decisions, axes, share, np.stack([1 - share, share], axis=1), 0, 1)
    keys = _keys(axes)
    keys["Everyone or no one"] = axes.plot([0, 0.5, 1], [0, 0.5, 0], linestyle=":", **_GUIDE)[0]
    costs = next(iter(decisions.values())).curve.costs
    if not costs.vary_with_score:
        given = costs.mean_weights[1] / costs.mean_weights.sum()
        keys["Costs given"] = axes.axvline(given, ymax=0.8, **_GUIDE)
    axes.set(xlim=(0, 1), ylim=(0, 0.68), ylabel="Normalised expected cost")
    axes.set_xlabel("Probability cost, p c / (p c + 1 - p)")
    _legend(axes, decisions, lines, keys, ncols=2, loc="upper left")
    return axes


def plot_decision_curves(decisions: Decisions, axes: "Axes") -> "Axes":
    """Net benefit against the probability of disease at which a positive call breaks even."""
    costs = next(iter(decisions.values())).curve.costs
    prevalence = 0.5 if costs.prevalence is None else costs.prevalence.mean
    given = 1 / (1 + costs.ratio.mean)
    reach = min(max(10 * prevalence, 2 * given), max(0.99, given))
    even = np.linspace(0, reach, 400)
    weights = np.stack([(1 - prevalence) * even / (1 - even), np.full_like(even, prevalence)], 1)
    lines = _best_and_chosen(decisions, axes, even, weights, prevalence, -1)
    keys = _keys(axes)
    keys["Everyone"] = axes.plot(even, prevalence - weights[:, 0], linestyle=":", **_GUIDE)[0]
    keys["No one"] = axes.axhline(0, linestyle="-.", **_GUIDE)
    if not costs.vary_with_score:
        keys["Costs given"] = axes.axvline(given, ymax=0.8, **_GUIDE)
    where = (
        "classes weighed equally" if costs.prevalence is None else f"prevalence {prevalence:.3g}"
    )
    axes.set(xlim=(0, reach), ylim=(-0.1 * prevalence, 1.35 * prevalence))
    axes.set(xlabel="Threshold probability, 1 / (1 + c)", ylabel=f"Net benefit, {where}")
    _legend(axes, decisions, lines, keys, ncols=2, loc="upper right")
    return axes


def _best_and_chosen(
    decisions: Decisions, axes: "Axes", x: np.ndarray, weights: np.ndarray, offset: float, sign: int
) -> "list[Artist]":
    """Draw offset + sign x risk, where each x has its own weights of the two error rates."""
    lines: list[Artist] = []
    for number, decision in enumerate(decisions.values()):
        risks = weights @ decision.curve.mean_rates
        chosen = offset + sign * risks[:, decision.curve.best]
        lines += axes.plot(x, offset + sign * risks.min(axis=1), color=f"C{number}")
        axes.plot(x, chosen, color=f"C{number}", linestyle="--", linewidth=0.9)
    return lines


def _legend(
    axes: "Axes", decisions: Decisions, lines: list, keys: "Mapping[str, Artist]", **style: Any
) -> None:
    """Name the line of each modality, and then the keys."""
    names = [f"Modality {label}" if label.isdigit() else label for label in decisions]
    legend(axes, [*lines, *keys.values()], [*names, *keys], fontsize=8, **style)


def _keys(axes: "Axes") -> "dict[str, Artist]":
    return {"Chosen threshold": axes.plot([], [], color="black", linestyle="--", linewidth=0.9)[0]}


def _points(decision: Decision) -> list[tuple[str, OperatingPoint, dict[str, Any]]]:
    usual = decision.choice.alternatives.items()
    return [
        ("Chosen", decision.choice, _CHOSEN),
        *((USUAL_CHOICES[name], point, _MARKERS[name]) for name, point in usual),
    ]


def _threshold_axis(axis: "Axis", decision: Decision) -> None:
    """Candidates lie at even steps, which suits any scale and leaves room for "no one"."""
    curve = decision.curve
    last = len(curve.thresholds) - 1
    count = last + 1 if last <= _MOST_TICKS and decision.choice.categories else 7
    ticks = np.linspace(0, last, count).round().astype(int)
    axis.set_ticks(ticks, [spell(curve, each) for each in curve.thresholds[ticks]])
    spacing = "" if count == last + 1 else " (spaced by rank)"
    axis.set_label_text(f"Positive when score {comparison_sign(curve.negated)} threshold{spacing}")


def _risk_name(decision: Decision) -> str:
    return "Individual risk" if decision.curve.costs.prevalence is None else "Aggregate risk"
