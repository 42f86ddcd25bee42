"""How often the limits at exactly a level are covered, where readers favour some scores.

    python benchmarks agreement_favourites [STUDIES [PATTERN ...]]

The levels are the nine deciles. Each fit is also judged with its smooth limits merely rounded.
Without arguments, the command writes the table of the manual. It resumes where it was stopped.
"""

import sys
from dataclasses import replace
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from agreement_coverage import (
    FITTED,
    JUDGED,
    LOGNORMAL,
    NORMAL,
    STUDIES,
    Scenario,
    holds,
    interval,
    points,
    rate,
    resumed,
    show,
    true_by_level,
    width,
)
from jaxtyping import ArrayLike, Float

from bayes_mrmc.quantitative.limits import fit_limits
from bayes_mrmc.quantitative.mapped import simulate_panels
from bayes_mrmc.quantitative.pairs import Pairs
from bayes_mrmc.quantitative.trial import population_pairs
from bayes_mrmc.simulation.quantitative import Plan, make_bounded


def heaped(
    key: jax.Array, exact: jax.Array, step: int, share: ArrayLike, own: int = 1
) -> jax.Array:
    """Multiples of `step` with probability `share`, and otherwise of `own`."""
    unit = jnp.where(jax.random.uniform(key, exact.shape, jnp.float32) < share, step, own)
    return unit * jnp.round(exact / unit)


class Clock(NamedTuple):
    """Times in minutes, whose spread grows with their size."""

    def draw(self, key: jax.Array, plan: Plan) -> jax.Array:
        latent_key, five_key, quarter_key = jax.random.split(key, 3)
        exact = 8 * LOGNORMAL.draw(latent_key, plan)
        return heaped(quarter_key, heaped(five_key, exact, 5, 0.5), 15, 0.4)


class LastDigit(NamedTuple):
    """Blood pressures, read from a scale of even numbers."""

    def draw(self, key: jax.Array, plan: Plan) -> jax.Array:
        latent_key, reader_key, habit_key = jax.random.split(key, 3)
        share = jax.random.uniform(reader_key, (*plan.shape[2:4], 1), jnp.float32)
        return heaped(habit_key, 130 + 6 * NORMAL.draw(latent_key, plan), 10, share, 2)


class HardCases(NamedTuple):
    """The case, and not the reader, decides whether a score is rounded."""

    def draw(self, key: jax.Array, plan: Plan) -> jax.Array:
        latent_key, case_key, habit_key = jax.random.split(key, 3)
        hard = jax.random.bernoulli(case_key, 0.4, (plan.shape[2], 1, plan.shape[4]))
        exact = 50 + 4 * NORMAL.draw(latent_key, plan)
        return heaped(habit_key, exact, 10, jnp.where(hard, 0.9, 0.1))


class Slider(NamedTuple):
    """One favourite draws scores from far away."""

    def draw(self, key: jax.Array, plan: Plan) -> jax.Array:
        latent_key, habit_key = jax.random.split(key)
        scores = jnp.round(47 + 4 * NORMAL.draw(latent_key, plan))
        left = jax.random.bernoulli(habit_key, 0.4, plan.shape) & (abs(scores - 50) <= 10)
        return jnp.where(left, 50, scores)


class Weeks(NamedTuple):
    """Ages in days, which are often given in whole weeks."""

    def draw(self, key: jax.Array, plan: Plan) -> jax.Array:
        latent_key, habit_key = jax.random.split(key)
        return heaped(habit_key, 140 + 5 * NORMAL.draw(latent_key, plan), 7, 0.7)


class Corrected(NamedTuple):
    """An aid makes one fixed correction to some whole scores, and the rest are read again."""

    def draw(self, key: jax.Array, plan: Plan) -> jax.Array:
        latent_key, aid_key = jax.random.split(key)
        scores = jnp.round(60 + 3 * NORMAL.draw(latent_key, plan))
        changed = jax.random.bernoulli(aid_key, 0.25, scores[:, 1].shape)
        return scores.at[:, 1].set(jnp.where(changed, scores[:, 0] + 6, scores[:, 1]))


QUARTERS = make_bounded(
    favouring=0.85, favourites=(0, 10, 25, 50, 75, 90, 100), mean=(0.3, 0.5), faint=3
)
PATTERNS = {
    "bounded": Scenario(make_bounded()),
    "clock": Scenario(Clock(), "skewed times; 40% go to quarter hours, 30% to fives"),
    "last-digit": Scenario(LastDigit(), "even numbers; each reader takes 0% to 100% to tens"),
    "hard-cases": Scenario(HardCases(), "90% go to tens on two cases in five, 10% on the rest"),
    "slider": Scenario(Slider(), "40% of the scores from 40 to 60 are left at 50"),
    "weeks": Scenario(Weeks(), "days; 70% go to whole weeks"),
    "corrected": Scenario(Corrected(), "B is A plus 6 in a quarter of the readings"),
    "quarters": Scenario(
        QUARTERS, "85% go to 0, 10, 25, 50, 75, 90 or 100; 8 readers, 120 cases", Plan(8, 120)
    ),
}
DECILES, SEED = np.arange(1, 10) / 10, 2027


def as_released(pairs: Float[np.ndarray, "2 comparison pair"]) -> tuple[np.ndarray, np.ndarray]:
    """Release 0.1.0's three levels and true limits: of the pairs strictly within a percentile.

    Where a heap leaves no such pair, the pairs at the level itself are taken.
    """
    means, limits = pairs.mean(axis=0), []
    low, levels, high = np.quantile(means, np.add.outer([-0.01, 0, 0.01], [0.1, 0.5, 0.9]))
    for mean, gap in zip(means, np.subtract(*pairs), strict=True):
        near = (low[:, None] < mean) & (mean < high[:, None]) | (mean == levels[:, None])
        limits.append([points(gap[each]) for each in near])
    return levels, np.swapaxes(limits, 1, 2)


def measure(name: str, studies: int) -> dict[str, str]:
    model, description, plan, units = PATTERNS[name]
    pairs = population_pairs(model)[:, : len(JUDGED), ::-1].T
    levels, truth = true_by_level(pairs[:, FITTED], units, DECILES)
    old_levels, old_truth = as_released(pairs)
    true_overall, found = points(units.gap(pairs[:, FITTED])).T, []
    for study, panel in enumerate(simulate_panels([model] * studies, plan, SEED)):
        fits = [fit_limits(Pairs(panel, JUDGED[each]), study, units) for each in FITTED]
        found.append(
            (
                interval([each.limits() for each in fits], 2),
                interval([each.limits_at(levels)[::2] for each in fits], 2),
                interval([replace(x, rounded=None).limits_at(levels)[::2] for x in fits], 2),
                interval([each.limits_at(old_levels)[::2] for each in fits], 2),
            )
        )
    overall, at, smooth, old = map(np.array, zip(*found, strict=True))
    held, size = holds(at, truth), np.diff(truth, axis=1).mean()
    return {
        "Pattern": f"`{name}`: {description}" if description else f"`{name}`",
        "Overall": rate(holds(overall, true_overall)),
        "Its worst": f"{100 * holds(overall, true_overall).mean(axis=0).min():.0f}",
        "Its width": width(overall, true_overall),
        "At a level": rate(held),
        "Worst level": f"{100 * held.mean(axis=(0, 1, 2)).min():.1f}",
        "Worst limit": f"{100 * held.mean(axis=0).min():.0f}",
        "Mean width": f"{100 * np.diff(at, axis=1).mean() / size:.0f}",
        "Smooth limits": rate(holds(smooth, truth)),
        "Their width": f"{100 * np.diff(smooth, axis=1).mean() / size:.0f}",
        "0.1.0's truth": rate(holds(old, old_truth[FITTED])),
    }


if __name__ == "__main__":
    if sys.argv[1:]:
        show([resumed(measure, name, int(sys.argv[1])) for name in sys.argv[2:] or PATTERNS])
    else:
        show([resumed(measure, name, STUDIES) for name in PATTERNS], slice(None))
