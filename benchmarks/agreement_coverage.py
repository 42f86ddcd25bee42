"""How often the posterior's 95% intervals hold the true limits of agreement.

    python benchmarks agreement_coverage [STUDIES [SCENARIO ...]]

Each study is fitted as `agreement` would fit it, choice of scale included, but with shorter chains.
No fit is dropped. A rate pools both limits and the four comparisons of a study, and its Monte Carlo
error is taken over studies. A fit takes about half a second. Without arguments, the command
writes the table of the manual.
"""

import sys
from dataclasses import replace
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd
from harness import hardware, print_table, write_table
from jaxtyping import Bool, Float

from bayes_mrmc.quantitative.fit import SETTINGS, QuantitativeFit, fit_quantitative
from bayes_mrmc.quantitative.pairs import make_panel
from bayes_mrmc.quantitative.trial import COMPARISONS, population_pairs, true_differences
from bayes_mrmc.simulation.quantitative import (
    Measurer,
    Plan,
    RandomEffects,
    make_bounded,
    make_hierarchical,
    make_random_effects,
    simulate_measurements,
)
from bayes_mrmc.study import read_study


class Counts(NamedTuple):
    """Poisson, around a latent score."""

    latent: RandomEffects

    def draw(self, key: jax.Array, plan: Plan) -> jax.Array:
        latent_key, count_key = jax.random.split(key)
        rate = self.latent.draw(latent_key, plan)
        return jax.random.poisson(count_key, rate).astype(jnp.float32)


class Changes(NamedTuple):
    """Of either sign, with a spread that grows on both sides of zero."""

    latent: RandomEffects

    def draw(self, key: jax.Array, plan: Plan) -> jax.Array:
        return jnp.sinh(self.latent.draw(key, plan) / 2)


class Blunders(NamedTuple):
    """One reading in fifty has an added error of five times the noise."""

    latent: RandomEffects

    def draw(self, key: jax.Array, plan: Plan) -> jax.Array:
        latent_key, chance_key, size_key = jax.random.split(key, 3)
        error = 4 * jax.random.normal(size_key, plan.shape, jnp.float32)
        slipped = jax.random.bernoulli(chance_key, 0.02, plan.shape)
        return self.latent.draw(latent_key, plan) + slipped * error


PLAIN, CLUSTERED = Plan(5, 50), Plan(5, 50, cases_per_cluster=5)
LOGNORMAL = make_random_effects(centre=4, bend=0.25)
SCENARIOS: dict[str, tuple[Measurer, Plan]] = {
    "wen-gallas": (make_hierarchical(), PLAIN),
    "wen-gallas-beta": (make_hierarchical(cases="beta", case_sd=5), PLAIN),
    "negative": (make_random_effects(centre=-50), CLUSTERED),
    "lognormal": (LOGNORMAL, CLUSTERED),
    "bounded": (make_bounded(), CLUSTERED),
    "counts": (Counts(LOGNORMAL), CLUSTERED),
    "changes": (Changes(make_random_effects()), CLUSTERED),
    "blunders": (Blunders(make_random_effects()), CLUSTERED),
    "proportional": (make_random_effects(slope=(1.2, 0.8), sd_reader=1.0), CLUSTERED),
}
BY_LEVEL = ("lognormal", "changes", "proportional")
"""Where the limits at a level are judged too. Rounded scores have too few values at one level."""
PAGE = "agreement-accuracy.md"
PUBLISHED = {
    "wen-gallas": (100, ""),
    "wen-gallas-beta": (100, ""),
    "negative": (200, ": normal scores near -50, constant spread"),
    "lognormal": (100, ""),
    "bounded": (100, ""),
    "counts": (40, ": Poisson"),
    "proportional": (40, ": slopes 1.2 and 0.8"),
    "changes": (40, ": a spread that grows on both sides of zero"),
    "blunders": (40, ": one reading in 50 errs by five times the noise"),
}
"""The number of studies and the description of each scenario in the manual."""
JUDGED = COMPARISONS[:4]
LIGHT = replace(
    SETTINGS, chains=2, warmup=150, draws=200, most_draws=400, most_rhat=1.05, least_ess=100
)


def fit_lightly(table: pd.DataFrame, seed: int) -> QuantitativeFit:
    panel = make_panel(read_study(table, missing_code="none"))
    return fit_quantitative(panel, settings=LIGHT, seed=seed, progress=False)


def true_by_level(model: Measurer) -> tuple[np.ndarray, Float[np.ndarray, "comparison 2 level"]]:
    """At the 10%, 50% and 90% points of the level, from the 2% of pairs that lie nearest."""
    pairs = population_pairs(model)[:, : len(JUDGED)]
    means, gaps = pairs.mean(axis=-1), np.diff(pairs)[..., 0]
    low, levels, high = np.quantile(means, np.add.outer([-0.01, 0, 0.01], [0.1, 0.5, 0.9]))
    limits = [
        [
            np.quantile(gap[(mean > a) & (mean < b)], [0.025, 0.975])
            for a, b in zip(low, high, strict=True)
        ]
        for mean, gap in zip(means.T, gaps.T, strict=True)
    ]
    return levels, np.swapaxes(limits, 1, 2)


def holds_by_level(fit: QuantitativeFit, levels: np.ndarray, truth: np.ndarray) -> np.ndarray:
    draws = np.array([fit.differences(each).limits_at(levels)[::2] for each in JUDGED])
    low, high = np.quantile(draws, [0.025, 0.975], axis=2)
    return (low <= truth) & (truth <= high)


def rate(held: Bool[np.ndarray, "study ..."]) -> str:
    by_study = held.reshape(len(held), -1).mean(axis=1)
    return f"{100 * by_study.mean():.1f} ± {100 * by_study.std(ddof=1) / len(held) ** 0.5:.1f}"


def measure(name: str, studies: int) -> dict[str, object]:
    model, plan = SCENARIOS[name]
    population = true_differences(model)
    truth = population.quantities[: len(JUDGED)]
    levels = true_by_level(model) if name in BY_LEVEL else None
    held, held_by_level, following, unconverged = [], [], 0, 0
    for study in range(studies):
        fit = fit_lightly(simulate_measurements(model, plan, 0, study), study)
        intervals = np.array([fit.differences(each).intervals(0.95) for each in JUDGED])
        held.append((intervals[..., 0] <= truth) & (truth <= intervals[..., 1]))
        if levels is not None:
            held_by_level.append(holds_by_level(fit, *levels))
        following += fit.follows_level
        unconverged += not fit.diagnostics.converged
    limits = np.array(held)[..., 1:]
    return {
        "Scenario": f"`{name}`{PUBLISHED[name][1]}",
        "Studies": studies,
        "Overall limits": rate(limits),
        "Limits at three levels": rate(np.array(held_by_level)) if held_by_level else "",
        "Same reader": rate(limits[:, 0]),
        "Two readers": rate(limits[:, 1:3]),
        "Two readers, two modalities": rate(limits[:, 3]),
        "Mean difference": rate(np.array(held)[:, 0, 0]),
        "Followed level": following,
        "Unconverged": unconverged,
    }


def show(rows: list[dict[str, object]], published: int) -> None:
    """Print the rows, and write so many of their columns to the manual."""
    columns, cells = list(rows[0]), [list(row.values()) for row in rows]
    print(hardware())
    print_table(columns, cells)
    if published:
        write_table(PAGE, columns[:published], [row[:published] for row in cells])


if __name__ == "__main__":
    if sys.argv[1:]:
        show([measure(name, int(sys.argv[1])) for name in sys.argv[2:] or PUBLISHED], 0)
    else:
        show([measure(name, studies) for name, (studies, _) in PUBLISHED.items()], 4)
