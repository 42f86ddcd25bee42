"""How often the posterior's 95% intervals hold the true limits of agreement.

    python benchmarks agreement_coverage [STUDIES [SCENARIO ...]]

Each comparison is fitted as `agreement` would fit it, and no fit is dropped. A rate pools both
limits and three comparisons of a study, and its Monte Carlo error is taken over studies. With the
default of 400 studies, it rewrites those scenarios in the manual. It resumes where it was stopped.
"""

import inspect
import json
import sys
from collections.abc import Callable
from hashlib import sha256
from pathlib import Path
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from harness import DOCS, hardware, print_table, write_table
from jaxtyping import ArrayLike, Bool, Float

from bayes_mrmc import quantitative
from bayes_mrmc.quantitative.limits import fit_limits
from bayes_mrmc.quantitative.mapped import simulate_panels
from bayes_mrmc.quantitative.moments import gain_draws
from bayes_mrmc.quantitative.pairs import Pairs
from bayes_mrmc.quantitative.parameters import QuantitativePriors
from bayes_mrmc.quantitative.trial import COMPARISONS, population_pairs
from bayes_mrmc.quantitative.units import Units
from bayes_mrmc.simulation.quantitative import (
    Measurer,
    Plan,
    RandomEffects,
    make_bounded,
    make_hierarchical,
    make_random_effects,
)
from bayes_mrmc.simulation.quantitative.random_effects import Copied


class Counts(NamedTuple):
    """Poisson, around a latent score times a factor."""

    latent: RandomEffects
    factor: float = 1.0

    def draw(self, key: jax.Array, plan: Plan) -> jax.Array:
        latent_key, count_key = jax.random.split(key)
        rate = self.factor * self.latent.draw(latent_key, plan)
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


class Habits(NamedTuple):
    """Each reader copies a share of their own, uniform from 50% to 100%."""

    latent: RandomEffects

    def draw(self, key: jax.Array, plan: Plan) -> jax.Array:
        latent_key, reader_key = jax.random.split(key)
        share = jax.random.uniform(reader_key, (*plan.shape[2:4], 1), jnp.float32, 0.5, 1)
        return Copied(self.latent, share).draw(latent_key, plan)


class Raising(NamedTuple):
    """B is never below A, so the differences end sharply at zero."""

    latent: Measurer

    def draw(self, key: jax.Array, plan: Plan) -> jax.Array:
        return jax.lax.cummax(self.latent.draw(key, plan), axis=1)


class Scenario(NamedTuple):
    model: Measurer
    description: str = ""
    plan: Plan = Plan(5, 50, cases_per_cluster=5)
    units: Units = Units.SCORES


NORMAL, LOGNORMAL = make_random_effects(), make_random_effects(centre=4, bend=0.25)
RARE = Counts(LOGNORMAL, 1 / 4.9)
AID = make_random_effects(sd_reader=(0.6, 0.2), noise=(0.8, 0.5))
SCENARIOS = {
    "wen-gallas": Scenario(make_hierarchical(), "no clusters", Plan(5, 50)),
    "wen-gallas-beta": Scenario(
        make_hierarchical(cases="beta", case_sd=5), "no clusters", Plan(5, 50)
    ),
    "negative": Scenario(make_random_effects(centre=-50), "normal scores near -50"),
    "lognormal": Scenario(LOGNORMAL),
    "bounded": Scenario(make_bounded()),
    "counts": Scenario(Counts(LOGNORMAL), "Poisson, mean 4.9"),
    "proportional": Scenario(
        make_random_effects(slope=(1.2, 0.8), sd_reader=1.0), "slopes 1.2 and 0.8"
    ),
    "changes": Scenario(Changes(NORMAL), "the spread grows on both sides of zero"),
    "blunders": Scenario(Blunders(NORMAL), "one reading in 50 errs by five times the noise"),
    **{f"copied-{x}": Scenario(Copied(NORMAL, x / 100)) for x in (50, 90, 95, 100)},
    "rare": Scenario(RARE, "Poisson, mean 1"),
    "rare-copied": Scenario(Copied(RARE, 0.8), "80% of those counts copied"),
    "habits": Scenario(Habits(NORMAL), "each reader copies 50% to 100%"),
    "raising": Scenario(Raising(NORMAL), "B copies A or raises it"),
    "aid": Scenario(AID, "B has less bias and noise"),
    "ratio": Scenario(LOGNORMAL, "`lognormal` as ratios", units=Units.RATIO),
    "percent": Scenario(Counts(LOGNORMAL), "`counts` in percent", units=Units.PERCENT),
    "split-plot": Scenario(NORMAL, "3 pairs of readers, 15 cases each", Plan(6, 45, groups=3)),
    "small": Scenario(NORMAL, "3 readers, 20 cases", Plan(3, 20)),
    "large": Scenario(Blunders(LOGNORMAL), "6 readers, 120 cases, skew and blunders", Plan(6, 120)),
}
PAGE, STUDIES, JUDGED = "agreement-accuracy.md", 400, COMPARISONS[:4]
FITTED = [0, 2, 3]
"""Two readers of A are compared only for the gain. Their limits would be judged as B's are."""
ROUNDING = 1e-5
"""Simulated scores are float32, so an interval that ends this near the truth holds it."""


def true_by_level(
    pairs: Float[np.ndarray, "2 comparison pair"], units: Units, shares: ArrayLike = (0.1, 0.5, 0.9)
) -> tuple[np.ndarray, Float[np.ndarray, "comparison 2 level"]]:
    """At these quantiles of the level.

    They come from the pairs at exactly that level for whole numbers, and otherwise from the
    nearest 2%.
    """
    means, gaps = pairs.mean(axis=0), units.shown(units.gap(pairs))
    levels = np.quantile(means[0], np.asarray(shares), method="nearest")
    band, limits = 0.02 if (pairs % 1).any() else 0, []
    for mean, gap in zip(means, gaps, strict=True):
        distances = abs(mean - levels[:, None])
        limits.append([points(gap[x <= np.quantile(x, band)]) for x in distances])
    return levels, np.swapaxes(limits, 1, 2)


def points(gaps: np.ndarray) -> np.ndarray:
    return np.quantile(gaps, [0.025, 0.975], axis=-1, method="inverted_cdf")


def interval(draws: np.ndarray, axis: int = 0) -> np.ndarray:
    return np.quantile(draws, [0.025, 0.975], axis=axis)


def holds(intervals: Float[np.ndarray, "study 2 ..."], truth: np.ndarray) -> np.ndarray:
    return (intervals[:, 0] <= truth + ROUNDING) & (truth - ROUNDING <= intervals[:, 1])


def rate(held: Bool[np.ndarray, "study ..."]) -> str:
    by_study = held.reshape(len(held), -1).mean(axis=1)
    return f"{100 * by_study.mean():.1f} ± {100 * by_study.std(ddof=1) / len(held) ** 0.5:.1f}"


def width(intervals: Float[np.ndarray, "study 2 ..."], truth: np.ndarray) -> str:
    """The median half-width, in percent of half the distance between the true limits."""
    sizes = np.diff(truth, axis=1) + 0 * truth
    return f"{100 * np.median(np.diff(intervals, axis=1)[:, 0, sizes > 0] / sizes[sizes > 0]):.0f}"


def measure(name: str, studies: int) -> dict[str, str]:
    model, description, plan, units = SCENARIOS[name]
    pairs = population_pairs(model)[:, : len(JUDGED), ::-1].T
    gaps, squares = units.gap(pairs), np.mean(np.subtract(*pairs) ** 2, axis=1)
    correlation = 1 - squares / (pairs.var(axis=2).sum(axis=0) + np.ptp(pairs.mean(axis=2), 0) ** 2)
    true_ratio = np.sqrt(np.mean(gaps[2] ** 2) / np.mean(gaps[1] ** 2))
    truth, (levels, truth_at) = points(units.shown(gaps)).T, true_by_level(pairs, units)
    truth, truth_at, found = truth[FITTED], truth_at[FITTED], []
    for study, panel in enumerate(simulate_panels([model] * studies, plan, seed=1)):
        own = [Pairs(panel, each) for each in JUDGED]
        fits = [fit_limits(own[each], study, units) for each in FITTED]
        gain = gain_draws(own[2], own[1], units, QuantitativePriors.reader_noise_scale, study)
        found.append(
            (
                interval([each.limits() for each in fits], 2),
                interval([each.limits_at(levels)[::2] for each in fits], 2),
                interval(fits[0].mean),
                interval([each.intraclass_correlation for each in fits], 1),
                *map(interval, gain),
            )
        )
    overall, at, mean, icc, ratio, icc_gain = map(np.array, zip(*found, strict=True))
    held, held_at = holds(overall, truth), holds(at, truth_at)
    return {
        "Scenario": f"`{name}`: {description}" if description else f"`{name}`",
        "Overall": rate(held),
        "Its lowest": f"{100 * held.mean(axis=(0, 2)).min():.1f}",
        "Its width": width(overall, truth),
        "At a level": rate(held_at),
        "Lowest": f"{100 * held_at.mean(axis=(0, 2, 3)).min():.1f}",
        "Width": width(at, truth_at),
        "Setting": f"`{name}`",
        "Mean difference": f"{100 * holds(mean, gaps[0].mean()).mean():.1f}",
        "ICC": f"{100 * holds(icc, correlation[FITTED]).mean():.1f}",
        "Lowest ICC": f"{100 * holds(icc, correlation[FITTED]).mean(axis=0).min():.1f}",
        "True ratio": f"{true_ratio:.2f}",
        "Ratio": f"{100 * holds(ratio, true_ratio).mean():.1f}",
        "Its half-width": f"{np.median(np.diff(ratio)) / 2:.2f}",
        "Shown better": f"{100 * np.mean(ratio[:, 1] < 1 - ROUNDING):.1f}",
        "ICC difference": f"{100 * holds(icc_gain, correlation[2] - correlation[1]).mean():.1f}",
    }


def resumed(
    measure: Callable[[str, int], dict[str, str]], name: str, studies: int
) -> dict[str, str]:
    """A finished scenario is kept in out/, for as long as the code stays the same."""
    own, package = Path(inspect.getfile(measure)), Path(quantitative.__file__).parent
    sources = [own, Path(__file__), *sorted(package.glob("*.py"))]
    code = sha256(b"".join(path.read_bytes() for path in sources)).hexdigest()[:12]
    path = Path("out", own.stem, f"{name}-{studies}-{code}.json")
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(json.dumps(measure(name, studies)))
    return json.loads(path.read_text())


def show(rows: list[dict], *published: slice) -> None:
    """Print the rows, and write each slice of their columns to the manual as a table."""
    columns, cells = list(rows[0]), [list(row.values()) for row in rows]
    print(hardware())
    print_table(columns, cells)
    for part in published:
        write_table(PAGE, columns[part], [row[part] for row in cells])


def with_other_rows(rows: list[dict[str, str]]) -> list[dict[str, str]]:
    """Every scenario's row: from these, or else as the manual's two tables have it."""
    lines, columns = (DOCS / PAGE).read_text("utf-8").splitlines(), list(rows[0])
    measured, every = {row["Setting"]: row for row in rows}, []
    for label in (f"`{name}`" for name in SCENARIOS):
        own = [x.strip("| ").split(" | ") for x in lines if x.startswith(f"| {label}")]
        every.append(measured.get(label) or dict(zip(columns, own[0] + own[1], strict=True)))
    return every


if __name__ == "__main__":
    studies = int(sys.argv[1]) if sys.argv[1:] else STUDIES
    rows = [resumed(measure, name, studies) for name in sys.argv[2:] or SCENARIOS]
    if studies == STUDIES:
        show(with_other_rows(rows), slice(7), slice(7, None))
    else:
        show(rows)
