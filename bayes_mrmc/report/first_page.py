"""The claims of a first page: each one met or not, with its figure and its picture."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

from bayes_mrmc.report.document import Block, Figure, Table, interval, number, percent, probability
from bayes_mrmc.report.plots.forest import plot_forest


@dataclass(frozen=True)
class ClaimLine:
    outcome: str
    """It is "Met", "Not met" or another few words, such as "Not tested"."""
    statement: str
    quantity: str
    """What is estimated, such as "Difference in AUC". Claims about one quantity share a plot."""
    subject: str
    """The contrast or the modality."""
    estimate: float
    interval: tuple[float, float]
    limit: float
    """The value that the interval had to clear."""
    probability: float | None
    """The posterior probability that the statement is true."""
    no_effect: float | None = 0.0
    other_limit: float | None = None
    """Equivalence has a second limit."""


def claim_blocks(claims: Sequence[ClaimLine], level: float) -> list[Block]:
    """The table of all claims, and a plot for each quantity."""
    rows = [
        {
            "Result": each.outcome,
            "Claim": each.statement,
            "Estimate": number(each.estimate),
            f"{percent(level)} interval": interval(each.interval),
        }
        | ({} if each.probability is None else {"Probability": probability(each.probability)})
        for each in claims
    ]
    blocks: list[Block] = [Table.of(rows, label_columns=2, of_claims=True)]
    quantities = list(dict.fromkeys(each.quantity for each in claims))
    for quantity in quantities:
        own = [each for each in claims if each.quantity == quantity]
        drawn = {each.subject: {"": (each.estimate, each.interval)} for each in own}
        marks = own[0].no_effect, *{x for each in own for x in (each.limit, each.other_limit)}
        caption = (
            f"The point is the estimate, and the bar its {percent(level)} interval. To meet a "
            "claim, the whole bar must clear the dashed line."
        )
        draw = partial(plot_forest, drawn, quantity=quantity, marks=marks)
        inches = 6.4, min(0.7 + 0.28 * len(drawn), 7.0)
        blocks.append(Figure(draw, caption if quantity == quantities[-1] else "", inches))
    return blocks
