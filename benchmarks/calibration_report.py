"""Simulation-based calibration: whether a sampler draws from the posterior that its model states.

Draw parameters from the prior, a study from them, and draws from that study's posterior. The rank
of each true value among its draws is then uniform, if the draws are about independent. A posterior
that is off centre tilts the histogram of ranks; one too narrow or too wide bends it.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
from harness import write_table
from jaxtyping import Float, Int
from matplotlib.figure import Figure
from scipy import stats

from bayes_mrmc.errors import InputError, require_probability
from bayes_mrmc.report.plots.calibration import plot_ranks

LEAST_PER_BIN, MOST_BINS = 10, 20


@dataclass(frozen=True, eq=False)
class Calibration:
    names: tuple[str, ...]
    ranks: Int[np.ndarray, "study quantity"]
    """How many of the draws lie below the truth, from 0 to `draws`."""
    draws: int
    false_alarm: float
    """The chance that a right sampler fails, all quantities taken together."""

    @cached_property
    def _bin_of_rank(self) -> Int[np.ndarray, " rank"]:
        bins = min(len(self.ranks) // LEAST_PER_BIN, MOST_BINS, self.draws + 1)
        return np.arange(self.draws + 1) * bins // (self.draws + 1)

    @cached_property
    def shares(self) -> Float[np.ndarray, " bin"]:
        """The share of the ranks that a right sampler puts in each bin."""
        return np.bincount(self._bin_of_rank) / (self.draws + 1)

    @cached_property
    def counts(self) -> Int[np.ndarray, "quantity bin"]:
        binned = self._bin_of_rank[self.ranks.T]
        return np.array([np.bincount(each, minlength=len(self.shares)) for each in binned])

    @cached_property
    def p_values(self) -> dict[str, float]:
        """The least of three tests, times three: for a tilt, for a bend, and Pearson's for any
        other shape. The first two see the usual faults with far fewer studies than the third."""
        every = np.arange(self.draws + 1) - self.draws / 2
        studies, tests = len(self.ranks), []
        for score in every, every**2:
            z = (score[self.ranks].mean(axis=0) - score.mean()) / score.std() * np.sqrt(studies)
            tests.append(2 * stats.norm.sf(np.abs(z)))
        tests.append(stats.chisquare(self.counts, studies * self.shares, axis=1).pvalue)
        least = np.minimum(len(tests) * np.min(tests, axis=0), 1)
        return dict(zip(self.names, least.tolist(), strict=True))

    @property
    def failed(self) -> tuple[str, ...]:
        bound = self.false_alarm / len(self.names)
        return tuple(name for name, p in self.p_values.items() if p < bound)

    @property
    def verdict(self) -> str:
        name = min(self.p_values, key=self.p_values.__getitem__)
        facts = (
            f"{len(self.ranks):,} studies; the least p is {self.p_values[name]:.2g}, for {name}, "
            f"against a bound of {self.false_alarm / len(self.names):.2g}"
        )
        if self.failed:
            return f"The ranks are not uniform for {', '.join(self.failed)} ({facts})."
        return f"The ranks of all {len(self.names)} quantities pass as uniform ({facts})."


def calibrate(
    names: Sequence[str],
    truths: Float[np.ndarray, "study quantity"],
    draws: Float[np.ndarray, "study draw quantity"],
    *,
    kept: int = 49,
    false_alarm: float = 0.01,
    seed: int = 0,
) -> Calibration:
    """Rank each truth among `kept` evenly spaced draws, and test the ranks. Ties fall at random.

    Keep no more than the effective sample size: correlated draws crowd the ranks at both ends.
    """
    require_probability("false_alarm", false_alarm)
    truths, draws = np.asarray(truths), np.asarray(draws)
    if draws.ndim != 3 or truths.shape != draws.shape[::2] or len(names) != truths.shape[1]:
        raise InputError(
            f"Calibration needs truths (study, quantity) and draws (study, draw, quantity) for "
            f"{len(names)} names; got shapes {truths.shape} and {draws.shape}."
        )
    if len(truths) < 2 * LEAST_PER_BIN or not 3 <= kept <= draws.shape[1]:
        raise InputError(
            f"Calibration needs {2 * LEAST_PER_BIN} studies or more, and to keep from 3 draws to "
            f"as many as there are; got {len(truths)} studies and {kept} of {draws.shape[1]}."
        )
    if not (np.isfinite(truths).all() and np.isfinite(draws).all()):
        raise InputError("Some truths or draws are not finite, so they have no rank.")
    thinned = draws[:, np.linspace(0, draws.shape[1] - 1, kept).round().astype(int)]
    below, tied = (compare(thinned, truths[:, None]).sum(axis=1) for compare in (np.less, np.equal))
    ranks = below + np.random.default_rng(seed).integers(tied + 1)
    return Calibration(tuple(names), ranks, kept, false_alarm)


def report(results: dict[str, Calibration], page: str, stem: Path, height: float) -> None:
    """Fails unless the sampler called "right" passes and the one called "wrong" is caught."""
    stem.parent.mkdir(parents=True, exist_ok=True)
    for name, result in results.items():
        figure = Figure(figsize=(9, height), layout="constrained")
        plot_ranks(result, figure.subplots())
        figure.savefig(f"{stem}_{name}.png", dpi=100)
    rows = [[name.capitalize(), each.verdict] for name, each in results.items()]
    write_table(page, ["Sampler", "Verdict"], rows)
    if results["right"].failed or not results["wrong"].failed:
        raise SystemExit("The calibration failed.")
