"""The plots of an analysis of agreement, with their captions."""

from functools import partial
from typing import TYPE_CHECKING

from bayes_mrmc.quantitative.classical import classical_limits
from bayes_mrmc.quantitative.pairs import BETWEEN_READERS, Comparison, Pairs
from bayes_mrmc.report.document import Block, Figure, Section, percent
from bayes_mrmc.report.plots.agreement import PairedScores, plot_bland_altman, plot_pairs
from bayes_mrmc.report.plots.labels import or_new
from bayes_mrmc.tasks.agreement import Agreement

if TYPE_CHECKING:
    from matplotlib.axes import Axes

MOST_PLOTTED, MOST_PLOTTED_PAIRS = 30, 100_000


def draw_pairs(
    result: Agreement, comparison: Comparison, log: bool | None, axes: "Axes | None"
) -> "Axes":
    """By default the axes are logarithmic where the model's scale is."""
    if log is None:
        fit = result.fit
        log = bool(fit and fit.scale.bend > 0 and result.panel.study.score.min() >= 0)
    labels = comparison.labelled(result.panel.study.modalities)[1:]
    return plot_pairs(_scores(result, comparison), labels, or_new(axes), log)


def draw_bland_altman(result: Agreement, comparison: Comparison, axes: "Axes | None") -> "Axes":
    classical = classical_limits(result.panel, comparison)
    return plot_bland_altman(
        _scores(result, comparison),
        comparison.labelled(result.panel.study.modalities)[1:],
        result.fit.differences(comparison) if result.fit else None,
        None if isinstance(classical, str) else classical.limits,
        or_new(axes),
        result.question.level,
    )


def plots_section(result: Agreement) -> Section:
    panel, level = result.panel, result.question.level
    comparisons = zip(panel.comparisons(result.question.reference), result.comparisons, strict=True)
    shown = [pair for pair in comparisons if pair[1].posterior or pair[1].anova]
    blocks: list[Block] = []
    for comparison, each in shown[:MOST_PLOTTED]:
        if each.kind == BETWEEN_READERS or not panel.human[list(comparison[1:])].all():
            both_ways = (
                "Each pair is drawn both ways round. " if each.test == each.reference else ""
            )
            caption = f"{each.title}. {both_ways}A marker's area is its count."
            draw = partial(draw_pairs, result, comparison, None)
            blocks.append(Figure(draw, caption, (5.4, 4.4)))
        bands = f", with {percent(level)} bands" if each.posterior else ""
        caption = f"{each.title}. Limits of agreement{bands}."
        blocks.append(Figure(partial(draw_bland_altman, result, comparison), caption))
    if len(shown) > MOST_PLOTTED:
        blocks.append("Only the first comparisons are drawn. Name a reference to have fewer.")
    return Section("Plots", blocks, detail=True)


def _scores(result: Agreement, comparison: Comparison) -> PairedScores:
    return result.panel.study.score[Pairs(result.panel, comparison).listed(MOST_PLOTTED_PAIRS)]
