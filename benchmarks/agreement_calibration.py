"""Simulation-based calibration of the quantitative model, and of a sampler that is wrong.

    python benchmarks agreement_calibration [STUDIES [FOLDER]]

Parameters come from the default priors and scores from the simulator, which shares no code with the
model. The design has every term: 4 readers, 12 cases in 4 clusters, 2 modalities, 2 replicates and
a fifth of the readings missing. The scale is fixed, as the priors may not depend on the data here.
The wrong sampler follows the square of the density. Rank histograms go to FOLDER, by default out/.
The command fails unless the test passes the right sampler and catches the wrong one.
"""

import sys
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import jax
import numpy as np
from calibration_report import Calibration, calibrate, report
from jaxtyping import Float

from bayes_mrmc.models.sampler_core import run_chain
from bayes_mrmc.models.sampler_settings import MappedSettings
from bayes_mrmc.models.sampler_target import FlatModel, flatten_model
from bayes_mrmc.quantitative.model import LEAST_FRESH, MOST_CARRIED, quantitative_model
from bayes_mrmc.quantitative.packing import Data, pack
from bayes_mrmc.quantitative.pairs import make_panel
from bayes_mrmc.quantitative.parameters import OF_POPULATION, Parameters, QuantitativePriors
from bayes_mrmc.quantitative.spread import Scale
from bayes_mrmc.quantitative.trial import COMPARISONS
from bayes_mrmc.simulation.quantitative import (
    Plan,
    RandomEffects,
    make_random_effects,
    simulate_measurements,
)
from bayes_mrmc.study import read_study

PLAN = Plan(readers=4, cases=12, cases_per_cluster=3, replicates=2)
SCALE, PRIORS = Scale(centre=0.0, bend=0.0, disagreement=1.0, total=2.0), QuantitativePriors()
READ = np.random.default_rng(0).random(np.prod(PLAN.shape)) > 0.2
CONTRAST = np.array([1, -1]) / np.sqrt(2)


@dataclass(frozen=True)
class Squared(FlatModel):
    def evaluate(self, position: jax.Array, data: Any) -> tuple:
        density, kept = super().evaluate(position, data)
        return 2 * density, kept


def from_prior(generator: np.random.Generator) -> RandomEffects:
    def half(scale: float) -> float:
        return scale * abs(generator.normal())

    def factors() -> np.ndarray:
        factor = generator.lognormal(0, PRIORS.modality_sd, 2)
        return factor / np.sqrt(np.mean(factor**2))

    loading = factors()
    return make_random_effects(
        mean=generator.normal(0, PRIORS.mean_sd * SCALE.total, 2),
        slope=1 + generator.normal(0, PRIORS.slope_scale / SCALE.total) * CONTRAST,
        sd_cluster=half(PRIORS.case_scale * SCALE.total),
        sd_case=half(PRIORS.case_scale * SCALE.total),
        sd_reader=half(PRIORS.reader_scale) * loading,
        sd_reader_cluster=half(PRIORS.interaction_scale),
        sd_modality_reader_cluster=half(PRIORS.interaction_scale),
        sd_modality_reader=half(PRIORS.interaction_scale) * loading,
        sd_modality_case=half(PRIORS.interaction_scale) * factors(),
        sd_modality_cluster=half(PRIORS.interaction_scale) * factors(),
        noise=generator.lognormal(np.log(PRIORS.noise_median), PRIORS.noise_sd, 2),
        log_noise_sd_reader=half(PRIORS.reader_noise_scale),
        log_noise_sd_modality_reader=half(PRIORS.reader_noise_scale),
        carried=generator.uniform(0, MOST_CARRIED),
        fresh=generator.uniform(LEAST_FRESH, 1, 2),
    )


def packed(model: RandomEffects, study: int) -> Data:
    table = simulate_measurements(model, PLAN, study=study)[READ]
    return pack(make_panel(read_study(table)), SCALE, PRIORS)


def quantities(sites: dict[str, np.ndarray]) -> dict[str, Float[np.ndarray, " draw"]]:
    """Each parameter, that of modality A where there are two, and the reported upper limits."""
    draws = Parameters(*(sites[name] for name in OF_POPULATION))
    found = {
        name: x if x.ndim == 1 else x[:, 0] for name, x in zip(OF_POPULATION, draws, strict=False)
    }
    found["mean difference"] = draws.mean[:, 1] - draws.mean[:, 0]
    names = {0: "same reader", 1: "two readers", 3: "both differ", 4: "repeated"}
    for place, name in names.items():
        mean, sd = draws.difference(COMPARISONS[place], np.ones(2, bool))
        found[f"limit, {name}"] = mean + 1.96 * sd
    human = np.ones(2, bool)
    found["ICC, two readers"] = draws.consensus_variance()[:, 0] / draws.score_variance(human)[:, 0]
    return found


def run(target: FlatModel, models: list[RandomEffects], data: list[Data]) -> Calibration:
    settings = MappedSettings(warmup=200, trajectory=5.0, most_steps=150.0, acceptance=0.9)
    chain = jax.jit(partial(run_chain, target, settings=settings))
    draws = []
    for study, each in enumerate(data):
        records = np.asarray(chain(jax.random.key(study), each).draws, float)
        draws.append(np.column_stack(list(quantities(target.unpack(records)).values())))
    truths = quantities(jax.tree.map(lambda *leaves: np.stack(leaves), *models)._asdict())
    return calibrate(list(truths), np.column_stack(list(truths.values())), np.array(draws), kept=19)


def measure(studies: int) -> dict[str, Calibration]:
    generator = np.random.default_rng(1)
    models = [from_prior(generator) for _ in range(studies)]
    data = [packed(model, study) for study, model in enumerate(models)]
    target = flatten_model(quantitative_model, data[0], OF_POPULATION)
    wrong = Squared(target.model, target.sites, target.keep)
    return {"right": run(target, models, data), "wrong": run(wrong, models[:100], data[:100])}


def main(studies: int, folder: Path) -> None:
    report(measure(studies), "agreement-accuracy.md", folder / "agreement_ranks", height=8)


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 300, Path(sys.argv[2] if sys.argv[2:] else "out"))
