"""Where the summary posterior has less power than Obuchowski-Rockette, and what parity would cost.

    python benchmarks summary_power_gap [--studies N]

It rewrites the three tables of docs/summary-power.md.
"""

import argparse
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from harness import write_table
from jaxtyping import PRNGKeyArray
from scipy import stats
from summary_coverage import percent_pair
from summary_settings import AUC, CLOSE, Aid, roe_metz, twelve

from bayes_mrmc import Sensitivity, SummaryPriors
from bayes_mrmc import simulation as sim
from bayes_mrmc.decisions.procedure import Procedure
from bayes_mrmc.decisions.sizing.success import TINY, classical_distance
from bayes_mrmc.decisions.statistics import layout_of
from bayes_mrmc.decisions.trial import Scenario, Trial
from bayes_mrmc.estimators.endpoints import Endpoint
from bayes_mrmc.models.summary.evidence import Evidence
from bayes_mrmc.models.summary.layout import Estimand
from bayes_mrmc.models.summary.model import flat_posterior
from bayes_mrmc.models.summary.reader_variance import case_parts

TAIL, CASES, PAIR = 0.025, 50, (1, 0)
HARM_MARGIN, HARM_LIMIT = 0.05, 0.04
AIDS = {
    "Flags, superiority": (Aid(flag=1.0), 0.0),
    "Useless flags, margin 0.02": (Aid(flag=1.0, algorithm=0.9), 0.02),
    "Weak blend, margin 0.01": (Aid(blend=1.0, algorithm=0.9), 0.01),
}


@dataclass(frozen=True)
class Gather:
    """A simulated study's evidence, from which any variant of the posterior follows."""

    trial: Trial

    def __call__(self, key: PRNGKeyArray, population: sim.Simulator) -> Evidence:
        trial = self.trial
        scores = trial.draw(key, Scenario(population))
        return trial.statistics(scores, trial.design, False).about(trial.targets[0])[1]


class Studies(NamedTuple):
    estimand: Estimand
    evidence: Evidence
    procedure: Procedure

    @property
    def truth(self) -> float:
        return self.evidence.estimate.mean()

    def below(self, value: float, widening: float = 1.0) -> np.ndarray:
        """Each study's posterior probability."""
        return flat_posterior(*self[:2], SummaryPriors(widening=widening)).cdf(value)

    def claims(self, null: float) -> np.ndarray:
        """By the posterior, and by Obuchowski-Rockette with DeLong's covariances."""
        evidence = self.evidence._replace(scatter=self.evidence.scatter + TINY)
        low = evidence.estimate - classical_distance(self.estimand, evidence, self.procedure)
        return np.array([self.below(null) < TAIL, low > null])


def gather(trial: Trial, population: Any, studies: int) -> Studies:
    layout = layout_of(trial.design, trial.procedure.endpoint)
    found = sim.run_studies(Gather(trial), population, studies, seed=3, keep=True).per_study
    return Studies(layout.weights(trial.targets[0]).estimand, found, trial.procedure)


def _crossed(readers: int, endpoint: Endpoint = AUC) -> Trial:
    return Trial(sim.make_design(readers, CASES, CASES), Procedure(endpoint, (PAIR,)))


def _rates(claims: np.ndarray) -> str:
    return percent_pair(claims.mean(axis=1))


def by_scatter(studies: int) -> Iterator[list[str]]:
    for readers in 3, 5:
        for name, (aid, margin) in AIDS.items():
            found = gather(_crossed(readers), aid, studies)
            close = found.evidence.scatter < case_parts(found.evidence)[0] / 2
            power, wrong = found.claims(-margin), found.claims(found.truth)
            figures = (_rates(each[:, part]) for part in (close, ~close) for each in (power, wrong))
            yield [f"{name}, {readers} readers", f"{100 * close.mean():.0f}", *figures]


def by_prior(studies: int) -> Iterator[list[object]]:
    for readers in 3, 5:
        trial = _crossed(readers)
        aids = [(gather(trial, aid, studies), -margin) for aid, margin in AIDS.values()]
        usual = [gather(trial, model, studies) for model in twelve().values()]
        varied = gather(trial, roe_metz(CLOSE, 0.03, (0.85, 0.85), 2), studies)
        for widening in 1, 0.5, 0.25, 0.1:
            gap = max(
                each.claims(null)[1].mean() - (each.below(null, widening) < TAIL).mean()
                for each, null in aids
            )
            missed = max((abs(x.below(0.0, widening) - 0.5) > 0.5 - TAIL).mean() for x in usual)
            wrong = (varied.below(0.0, widening) < TAIL).mean()
            yield [readers, widening, *(f"{100 * each:.1f}" for each in (gap, missed, wrong))]


def rare_harm(studies: int) -> Iterator[list[str]]:
    aid = Aid(harm=1.0)
    for name, endpoint in ("AUC", AUC), ("Sensitivity", Sensitivity(0.5)):
        trial, share = _crossed(5, endpoint), stats.norm.sf(aid.rarity)
        found = gather(trial, aid, studies)
        # The loss is in proportion to the share of lesions that are harmed.
        at_margin = share * HARM_MARGIN / -found.truth
        null = gather(trial, aid._replace(rarity=stats.norm.isf(at_margin)), studies)
        # Neyman and Pearson's test claims when few are harmed, and tosses a coin at the last count.
        counts = np.arange(-1, CASES + 1)
        size, power = (stats.binom.cdf(counts, CASES, each) for each in (at_margin, share))
        claims = (_rates(each.claims(-HARM_MARGIN)) for each in (found, null))
        best = np.interp(HARM_LIMIT, size, power)
        yield [name, f"{-found.truth:.3f}", f"{100 * at_margin:.1f}", *claims, f"{100 * best:.1f}"]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--studies", type=int, default=20_000)
    count = parser.parse_args().studies
    parts = [f"{part}: {x}" for part in ("Close", "Others") for x in ("power", "wrong claims")]
    write_table("summary-power.md", ["Aid and claim", "Close", *parts], by_scatter(count))
    misses = "Roe-Metz: worst miss rate", "Readers vary widely: wrong claims"
    columns = ["Readers", "`summary.widening`", "Largest loss of power", *misses]
    write_table("summary-power.md", columns, by_prior(count))
    columns = ["Endpoint", "True loss", "Harmed at the margin", "Power", "Wrong claims"]
    write_table("summary-power.md", [*columns, "Most power at 4% wrong claims"], rare_harm(count))
