"""The programs that the engine runs on a GPU, for the benchmarks that compile and time them."""

from typing import Any, NamedTuple

import numpy as np

from bayes_mrmc import PartialAuc, Sensitivity
from bayes_mrmc import simulation as sim
from bayes_mrmc.decisions.operating.rule import Interim
from bayes_mrmc.decisions.operating.study import RuledTrial
from bayes_mrmc.decisions.procedure import Procedure
from bayes_mrmc.decisions.trial import Scenario, Trial
from bayes_mrmc.models.sampler_settings import MappedSettings

MODEL = sim.preset("HH-1.5")
RATINGS = sim.make_ratings(MODEL, [-0.5, 0.4, 1.1, 2.0], 0.05)
LATENT, ONE_FIT = "Latent fits, 5 x 50+50", "One latent fit, 5 x 50+50"


class Program(NamedTuple):
    study: Any
    parameters: Any
    fused: bool = False
    aim: float | None = None
    """So many studies a second are the aim on an H100 or H200."""


def programs(tiny: bool = False) -> dict[str, Program]:
    """The most telling come first. Tiny ones keep their names, and take moments on a CPU."""

    def design(readers: int, cases: int, groups: int = 1, **more: int) -> sim.Design:
        if tiny:
            readers, cases = 2 * groups, 9 * groups
        return sim.make_design(readers, cases, cases, groups, **more)

    def known(model: sim.Simulator = MODEL) -> Scenario:
        """As in `simulate`, the true difference is found beforehand."""
        return Scenario(model, 0.0, np.zeros(1))

    small, large, patients = design(5, 50), design(10, 100), design(5, 50, patients=12)
    wide = design(20, 50)
    missing = wide.reads & (np.random.default_rng(0).random(wide.reads.shape) > 0.15)
    sampler = MappedSettings(warmup=50, draws=50) if tiny else MappedSettings(draws=200)
    ruled = RuledTrial(Trial(small, methods=("posterior",)), Interim(0.5, 0.9, 0.1))
    return {
        "Fused, 5 x 50+50": Program(Trial(small), known(), True, 45e6),
        "Fused, 10 x 100+100": Program(Trial(large), known(), True, 9e6),
        LATENT: Program(Trial(small, methods=("latent",), sampler=sampler), known(), aim=1000),
        "Portable, 5 x 50+50": Program(Trial(small), known()),
        "Portable, 10 x 100+100": Program(Trial(large), known()),
        "Fused, aided reading, 10 x 100+100 in 3 groups": Program(
            Trial(design(10, 100, 3)), known(sim.make_aided_reading()), True
        ),
        "Fused, ratings, 30 x 500+500": Program(Trial(design(30, 500)), known(RATINGS), True),
        "Portable, 20 x 50+50, 15% missing": Program(
            Trial(sim.Design(missing, wide.truth)), known()
        ),
        "Portable, clustered cases": Program(
            Trial(patients), known(sim.make_clustered(MODEL, 0.3))
        ),
        "Portable, sensitivity": Program(Trial(small, Procedure(Sensitivity(0.5))), known()),
        "Portable, partial AUC": Program(Trial(small, Procedure(PartialAuc())), known()),
        "Portable, interim look": Program(ruled, MODEL),
    }
