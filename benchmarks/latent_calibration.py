"""Simulation-based calibration of the latent model, and of a sampler that is slightly wrong.

    python benchmarks latent_calibration [STUDIES [FOLDER]]

Parameters come from the default priors and ratings from the model's equations, written here anew.
The design has every term: 3 readers, 2 modalities, 20+20 cases in 10 clusters, four ratings and
15% of the readings missing. The wrong sampler follows the density to the power 1.25, which makes a
normal posterior 11% too narrow. Rank histograms go to FOLDER, by default out/. The command fails
unless the test passes the right sampler and catches the wrong one.
"""

import sys
from functools import partial
from pathlib import Path
from typing import Any

import jax
import numpy as np
from calibration_report import Calibration, calibrate, report
from jaxtyping import Float, Int
from scipy import special, stats

from bayes_mrmc.models.latent import LatentPriors
from bayes_mrmc.models.latent.categories import Categories
from bayes_mrmc.models.latent.curves import LatentDraws
from bayes_mrmc.models.latent.model import latent_data, latent_model
from bayes_mrmc.models.latent.packing import ReadingIndex, pack
from bayes_mrmc.models.sampler_core import run_chain
from bayes_mrmc.models.sampler_settings import MappedSettings
from bayes_mrmc.models.sampler_target import FlatModel, flatten_model

PRIORS, WRONG_POWER = LatentPriors(), 1.25
MODALITIES, READERS, CASES, CLUSTERS, RATINGS = 2, 3, 40, 10, 4
TRUTH, CLUSTER = np.arange(CASES) // 20, np.arange(CASES) % CLUSTERS
READ = np.random.default_rng(0).random((MODALITIES, READERS, CASES)) > 0.15

type Sites = dict[str, Any]


class Powered(FlatModel):
    def evaluate(self, position: jax.Array, data: tuple[tuple, float]) -> tuple:
        density, kept = super().evaluate(position, data[0])
        return data[1] * density, kept


def from_prior(generator: np.random.Generator) -> Sites:
    def factors(log_sd: float, *shape: int) -> np.ndarray:
        raw = generator.lognormal(0, log_sd, shape)
        return raw / stats.gmean(raw)

    normal, curves = generator.normal, (MODALITIES, READERS)
    scales = PRIORS.reader_scale, PRIORS.modality_reader_scale, PRIORS.spread_reader_scale
    sd_reader, sd_interaction, sd_log_spread = abs(normal(0, scales))
    skill = normal(PRIORS.skill_mean, PRIORS.skill_sd, MODALITIES)
    variety = factors(PRIORS.variety_modality_sd, MODALITIES)
    interaction = normal(0, sd_interaction * variety[:, None], curves)
    probit_auc = skill[:, None] + normal(0, sd_reader, READERS) + interaction
    log_spread = normal(PRIORS.spread_mean, PRIORS.spread_sd)
    log_spread += normal(0, PRIORS.spread_modality_sd, MODALITIES)
    spread = np.exp(log_spread[:, None] + normal(0, sd_log_spread, READERS))
    separation = probit_auc * np.hypot(1, spread)
    scale = generator.lognormal(0, PRIORS.cut_scale_sd)
    centre = normal(0, PRIORS.cut_centre_sd, MODALITIES)[:, None]
    middle = normal(separation / 2 + centre, scale * PRIORS.middle_cut_sd)
    below, above = scale * generator.lognormal(PRIORS.log_gap_mean, PRIORS.log_gap_sd, (2, *curves))
    floor = PRIORS.least_residual_share
    shares = generator.dirichlet(np.full(4, PRIORS.share_concentration), 2)
    return {
        "skill": skill,
        "sd_reader": sd_reader,
        "sd_modality_reader": sd_interaction,
        "sd_log_spread": sd_log_spread,
        "modality_spread": np.exp(log_spread),
        "separation": separation,
        "spread": spread,
        "cutpoint": np.stack([middle - below, middle, middle + above], axis=-1),
        "shares": (1 - floor) * shares + [0, 0, 0, floor],
        "noise": factors(PRIORS.noise_modality_sd, MODALITIES, 2),
        "variety": variety,
        "cluster_shares": generator.beta(*[PRIORS.cluster_concentration] * 2, 2),
        "cluster_correlation": generator.uniform(-1, 1),
    }


def ratings_from(
    generator: np.random.Generator, truth: Sites
) -> tuple[Int[np.ndarray, "modality reader case"], float]:
    """The ratings from 0, and their log likelihood given the effects that they share."""
    correlation = np.where(np.eye(2), 1, truth["cluster_correlation"])

    def clustered(count: int, share: float) -> Float[np.ndarray, "count 1 case"]:
        common = generator.multivariate_normal([0, 0], correlation, (count, 1, CLUSTERS))
        own = generator.normal(size=(count, 1, CASES))
        return np.sqrt(share) * common[..., CLUSTER, TRUTH] + np.sqrt(1 - share) * own

    case, modality_case, reader_case, residual = np.sqrt(truth["shares"][TRUTH].T)
    reader_case, residual = (sd * truth["noise"][:, None, TRUTH] for sd in (reader_case, residual))
    shared = (
        case * clustered(1, truth["cluster_shares"][0])
        + modality_case * clustered(MODALITIES, truth["cluster_shares"][1])
        + reader_case * generator.normal(size=(READERS, CASES))
    )
    total = np.sqrt(case**2 + modality_case**2 + reader_case**2 + residual**2)
    spread = truth["spread"][..., None] ** TRUTH / total
    mean, sd = truth["separation"][..., None] * TRUTH + spread * shared, spread * residual
    ratings = (generator.normal(mean, sd)[..., None] > truth["cutpoint"][:, :, None]).sum(axis=-1)
    edges = np.pad(truth["cutpoint"], ((0, 0), (0, 0), (1, 1)), constant_values=(-np.inf, np.inf))
    low, high = (
        stats.norm.cdf(np.take_along_axis(edges, ratings + x, -1), mean, sd) for x in (0, 1)
    )
    return ratings, np.log(high - low)[READ].sum()


def packed(ratings: Int[np.ndarray, "modality reader case"]) -> tuple:
    """Ratings that no one gave keep their cutpoints, as the prior may not depend on the data."""
    counts = np.ones((MODALITIES, READERS, 2, RATINGS), int)
    categories = Categories(ratings[READ], counts, None, None, None)
    readings = ReadingIndex(*np.nonzero(READ), TRUTH == 1, CLUSTER)
    return latent_data(pack(readings, categories), PRIORS)


def quantities(sites: Sites) -> dict[str, Float[np.ndarray, "..."]]:
    """One of each kind. AUCs stay on the probit scale, where float32 cannot round them to 1."""
    own = sites["sd_modality_reader"][..., None] * sites["variety"]
    population = sites["skill"] / np.sqrt(1 + sites["sd_reader"][..., None] ** 2 + own**2)
    return {
        "AUC": population[..., 0],
        "AUC difference": np.diff(special.ndtr(population))[..., 0],
        "a reader's AUC": (sites["separation"] / np.hypot(1, sites["spread"]))[..., 0, 0],
        "reader SD": sites["sd_reader"],
        "modality x reader SD": own[..., 0],
        "spread": sites["modality_spread"][..., 0],
        "reader SD of log spread": sites["sd_log_spread"],
        "a cutpoint": sites["cutpoint"][..., 1, 2, 2],
        "a modality's noise": sites["noise"][..., 0, 1],
        "case share": sites["shares"][..., 0, 0],
        "modality x case share": sites["shares"][..., 1, 1],
        "reader x case share": sites["shares"][..., 0, 2],
        "residual share": sites["shares"][..., 1, 3],
        "clusters' share": sites["cluster_shares"][..., 0],
        "clusters' correlation": sites["cluster_correlation"],
        "log likelihood": sites["log_likelihood"],
    }


SETTINGS = MappedSettings(warmup=150, draws=400, trajectory=4.0, acceptance=0.9)
chain = jax.jit(partial(run_chain, settings=SETTINGS), static_argnums=0)


def run(studies: int, power: float = 1.0, false_alarm: float = 0.01) -> Calibration:
    generator, target, truths, draws = np.random.default_rng(1), None, [], []
    for study in range(studies):
        truth = from_prior(generator)
        ratings, truth["log_likelihood"] = ratings_from(generator, truth)
        data = packed(ratings)
        target = target or Powered(**vars(flatten_model(latent_model, data, LatentDraws._fields)))
        records = np.asarray(chain(target, jax.random.key(study), (data, power)).draws, float)
        truths.append(quantities(jax.tree.map(np.asarray, truth)))
        draws.append(np.column_stack(list(quantities(target.unpack(records)).values())))
    values = np.array([list(each.values()) for each in truths])
    return calibrate(list(truths[0]), values, np.array(draws), kept=19, false_alarm=false_alarm)


def main(studies: int, folder: Path) -> None:
    results = {"right": run(studies), "wrong": run(min(studies, 50), WRONG_POWER)}
    report(results, "latent-validation.md", folder / "latent_ranks", height=6)


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 300, Path(sys.argv[2] if sys.argv[2:] else "out"))
