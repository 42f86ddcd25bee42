"""Rank histograms of simulation-based calibration."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Protocol

import numpy as np
from jaxtyping import Float, Int
from scipy import stats

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_COLUMNS = 4


class RankTest(Protocol):
    """The binned ranks of true values among posterior draws, and a test that they are uniform."""

    counts: Int[np.ndarray, "quantity bin"]
    shares: Float[np.ndarray, " bin"]
    """A right sampler puts these shares of the ranks in the bins."""
    p_values: Mapping[str, float]
    failed: tuple[str, ...]


def plot_ranks(calibration: RankTest, axes: "Axes") -> "Axes":
    """A panel for each quantity, within these axes. Those that fail the test are red.

    The grey band holds each bar with probability 0.99 if the sampler is right.
    """
    names, shares, studies = calibration.p_values, calibration.shares, calibration.counts[0].sum()
    columns = min(len(names), _COLUMNS)
    rows = -(-len(names) // columns)
    edges = np.cumulative_sum(shares, include_initial=True)
    low, high = np.array(stats.binom.interval(0.99, studies, shares)) / (studies * shares)
    axes.set_axis_off()
    for index, (name, counts) in enumerate(zip(names, calibration.counts, strict=True)):
        row, column = divmod(index, columns)
        corner = (column + 0.04) / columns, (rows - row - 0.96) / rows
        panel = axes.inset_axes((*corner, 0.92 / columns, 0.62 / rows), xticks=[], yticks=[])
        panel.stairs(high, edges, baseline=low, fill=True, color="0.85")
        colour = "C3" if name in calibration.failed else "C0"
        panel.stairs(counts / (studies * shares), edges, fill=True, color=colour, alpha=0.6)
        panel.axhline(1, color="0.2", linewidth=0.6)
        panel.set(xlim=(0, 1), ylim=(0, max(1.1 * high.max(), panel.get_ylim()[1])))
        panel.set_title(
            f"{name}\np = {calibration.p_values[name]:.2g}", fontsize=8, parse_math=False
        )
    return axes
