"""What the summary posterior does without each of its adjustments, where that one matters most.

    python benchmarks summary_adjustments [--studies N]

It rewrites the table of adjustments in docs/summary-model.md.
"""

import argparse
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple
from unittest.mock import patch

import numpy as np
from harness import write_table
from summary_power_gap import gather
from summary_settings import AUC, HIGH, LOW, SENSITIVITY, Aid, roe_metz

from bayes_mrmc import Sensitivity, Specificity, SummaryPriors
from bayes_mrmc import simulation as sim
from bayes_mrmc.decisions.procedure import Procedure
from bayes_mrmc.decisions.trial import Trial
from bayes_mrmc.models.summary import model
from bayes_mrmc.models.summary.evidence import Evidence
from bayes_mrmc.models.summary.layout import Estimand

COLUMNS = ["Adjustment", "Equation", "Source", "Setting", "Figure", "With it", "Without"]


class Adjustment(NamedTuple):
    name: str
    equation: str
    source: str
    setting: str
    trial: Trial
    population: NamedTuple
    figure: str
    constants: Mapping[str, float] = {}
    """Those of the model's module that take the adjustment out; or else `change` does."""
    change: Callable[[Estimand, Evidence], tuple[Any, ...]] = lambda *given: given
    margin: float = 0.0
    """Power is that of excluding a loss of this size."""


def _trial(design: sim.Design, endpoint: Any = AUC, target: Any = (1, 0)) -> Trial:
    return Trial(design, Procedure(endpoint, (target,)))


_FIVE, _PLAIN = sim.make_design(5, 50, 50), sim.make_design(5, 60, 36)
_SIX_PATIENTS = np.append(np.arange(60), 60 + np.arange(36) % 6)
_HIGH_AUC = roe_metz(HIGH, 0.0055, (0.96, 0.96), 2)
_NEARLY_PERFECT = (
    _trial(sim.make_design(10, 2, 200), SENSITIVITY),
    roe_metz(LOW, 0.03, (0.99, 0.94), 1),
)
_FALSE_FLAGS = (
    _trial(sim.make_design(8, 100, 2), Specificity(0.6)),
    sim.make_aided_reading(flag_cut=0.65),
)
ADJUSTMENTS = (
    Adjustment(
        "Prior in the study's units",
        "a and b above",
        "Chosen by simulation",
        "Aid with flags, 5 readers; against half-Cauchy scales of 0.05",
        _trial(_FIVE),
        Aid(flag=1.0),
        "Power",
        change=lambda *given: (*given, SummaryPriors(0.05, 0.05)),
    ),
    Adjustment(
        "Skew from the cases",
        "m = Σu³ / V",
        "Wilson's interval, for any mean",
        "Aid that loses one lesion in 20, 12 readers, 120+120",
        _trial(sim.make_design(12, 120, 120)),
        Aid(harm=1.0),
        "Above",
        change=lambda estimand, found: (estimand, found._replace(third=0 * found.third)),
    ),
    Adjustment(
        "Discount of a slight skew",
        "m is multiplied by g² / (g² + 0.3²), where g = Σu³ / V^1.5",
        "Chosen by simulation",
        "Two AUCs of 0.96, 20 readers",
        _trial(sim.make_design(20, 50, 50)),
        _HIGH_AUC,
        "Either side",
        {"SKEW_NOISE": 1e-9},
    ),
    Adjustment(
        "Skew from a bound",
        "r = k W, or the next row's, within ±√W / 2; W' = (√W + abs(r) / 2)²",
        "The curvature of the probit scale; the halves were chosen by simulation",
        "Sensitivity 0.94 against 0.99, 10 readers, 200 positives",
        *_NEARLY_PERFECT,
        "Above",
        change=lambda estimand, found: (estimand, found._replace(level=None)),
    ),
    Adjustment(
        "Skew from readers' trust",
        "r = 2 h² M (2 - M / W) / y, if that is the larger",
        "A gamma factor's moments; h² and the limit on M were chosen by simulation",
        "Aid that loses 0.044 of specificity, 8 readers, 100 negatives",
        *_FALSE_FLAGS,
        "Above",
        {"TRUST_VARIANCE": 0.0},
    ),
    Adjustment(
        "Its cost",
        *("", ""),
        "The same aid, at a margin of 0.07",
        *_FALSE_FLAGS,
        "Power",
        {"TRUST_VARIANCE": 0.0},
        margin=0.07,
    ),
    Adjustment(
        "Its cost without an aid",
        *("", ""),
        "Sensitivity 0.94 against 0.99 as above, at a margin of 0.11",
        *_NEARLY_PERFECT,
        "Power",
        {"TRUST_VARIANCE": 0.0},
        margin=0.11,
    ),
    Adjustment(
        "Cases that were not drawn",
        "3 e² exp(-d) in U",
        "The rule of three; the decay was chosen by simulation",
        "Aid that loses one lesion in 20, 5 readers",
        _trial(_FIVE),
        Aid(harm=1.0),
        "Above",
        {"UNSEEN": 0.0},
    ),
    Adjustment(
        "Cases that change the other way",
        "3 (C / d) exp(-d / 3) in U",
        "Chosen by simulation",
        "Aid that raises 2% of 200 lesions and lowers 2%, 5 readers",
        _trial(sim.make_design(5, 2, 200), Sensitivity(1.4)),
        Aid(swap=0.02),
        "Above",
        {"OPPOSITE": 1e-9},
    ),
    Adjustment(
        "Doubt about the case variance",
        "f = (t / z)² at 97.5%; under 30 df, f = df / χ²(df)",
        "Student's t",
        "36 lesions in 6 patients, 5 readers",
        _trial(sim.Design(_PLAIN.reads, _PLAIN.truth, _SIX_PATIENTS)),
        sim.make_clustered(roe_metz(HIGH, 0.0055, (0.85, 0.8), 2), 0.8),
        "Either side",
        change=lambda estimand, found: (estimand._replace(case_df=10**9), found),
    ),
    Adjustment(
        "One modality's bounded scale",
        "Variance W θ(1 - θ) / (y(1 - y)), with W at least e² / 2",
        "Wilson's interval",
        "An AUC of 0.96, 12 readers",
        _trial(sim.make_design(12, 50, 50), target=(0, None)),
        _HIGH_AUC,
        "Above",
        change=lambda estimand, found: (estimand._replace(bound=None), found),
    ),
    Adjustment(
        "One modality's hardest cases",
        "U = e² / 4",
        "Chosen by simulation",
        "An AUC of 0.96, 12 readers",
        _trial(sim.make_design(12, 50, 50), target=(0, None)),
        _HIGH_AUC,
        "Above",
        {"UNSEEN_IN_ONE": 0.0},
    ),
)


def row(adjustment: Adjustment, studies: int) -> list[str]:
    estimand, found, _ = gather(adjustment.trial, adjustment.population, studies)
    null = -adjustment.margin if adjustment.figure == "Power" else found.estimate.mean()

    def figure(estimand: Estimand, evidence: Evidence, priors: SummaryPriors | None = None) -> str:
        posterior = model.flat_posterior(estimand, evidence, priors or SummaryPriors())
        below = posterior.cdf(null)
        events = (below < 0.025) | (below > 0.975) & (adjustment.figure == "Either side")
        return f"{events.mean():.1%}"

    with patch.dict(vars(model), adjustment.constants):
        without = figure(*adjustment.change(estimand, found))
    return [*adjustment[:4], adjustment.figure, figure(estimand, found), without]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--studies", type=int, default=20_000)
    studies = parser.parse_args().studies
    write_table("summary-model.md", COLUMNS, [row(each, studies) for each in ADJUSTMENTS])
