"""The latent Roe-Metz model in NumPyro. Its equations are in docs/latent-model.md."""

from collections.abc import Mapping
from dataclasses import asdict
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import numpyro
import numpyro.distributions as dist
from jax.scipy.special import ndtr
from jaxtyping import Array, Float
from scipy.linalg import helmert

from bayes_mrmc.models.device_forms import look_up_ends, together
from bayes_mrmc.models.latent import cases
from bayes_mrmc.models.latent.cases import ByTruth, SymmetricBeta, normal
from bayes_mrmc.models.latent.curves import total_variance
from bayes_mrmc.models.latent.interval import log_interval_probability
from bayes_mrmc.models.latent.packing import CaseBlock, Packed
from bayes_mrmc.models.latent.priors import READER_SCALES, LatentPriors

FAR = 1e4
"""This stands in for an infinite cutpoint."""

type Prior = Mapping[str, Any]
type ByCurve = Float[Array, "modality reader"]


class ReaderDeviations(NamedTuple):
    """How far each reader is from the centre of the population."""

    skill: ByCurve
    log_spread: Float[Array, "1 reader"]
    variance: Float[Array, " modality"]
    """The variance of skill in the population of readers."""


def latent_data(readings: Packed, priors: LatentPriors) -> tuple[Packed, Prior]:
    """The model's argument. All of it is traced, so other priors need no new compilation."""
    return readings, {name: np.float32(x) for name, x in asdict(priors).items()}


@jax.disable_jit()  # Each small function of jax.numpy would be traced apart, which is slower.
def latent_model(data: tuple[Packed, Prior]) -> None:
    readings, prior = data
    modalities, readers = jnp.shape(readings.used)
    shares = _shares(prior)
    # Without this, readers' disagreement would be a yardstick common to the modalities, and one in
    # which readers merely agree better would seem to separate the classes better.
    noise = _factors("noise", prior["noise_modality_sd"], modalities, 2)
    shares, noise, own = together((shares, noise, _deviations(modalities, readers, prior)))
    total_sd = jnp.sqrt(total_variance(shares, noise))
    clusters = cases.cluster_effects(readings, prior) if readings.clusters else None
    effects = [
        cases.case_effects(number, block, readings.paired, shares, noise, clusters)
        for number, block in enumerate(readings.blocks)
    ]
    drift, width = cases.sample_moments(effects, total_sd)
    separation, spread = _curves(own, drift, width, prior)
    drift = drift[:, :1] + spread * drift[:, 1:]
    cutpoints = _cutpoints(readings, separation, drift, width[:, :1], prior)

    centred = cutpoints, cutpoints - separation[..., None]
    exists = np.arange(1, readings.categories) < jnp.asarray(readings.used)[..., None, None]
    total = jnp.zeros(())
    for block, each in zip(readings.blocks, effects, strict=True):
        # The cutpoints from each class's mean, in SDs of what its readings do not share.
        unit = total_sd * each.precision
        units = unit[:, :1], unit[:, 1:] / spread
        edges = jnp.stack([x * y[..., None] for x, y in zip(centred, units, strict=True)], 2)
        low, high = _bounds(jnp.where(exists, edges, FAR), block)
        total += log_interval_probability(low - each.shared, high - each.shared).sum()
    numpyro.factor("readings", numpyro.deterministic("log_likelihood", total))


def _bounds(
    edges: Float[Array, "modality reader truth cut"], block: CaseBlock
) -> tuple[Float[Array, "slot case"], Float[Array, "slot case"]]:
    """The ends of each reading's category. An empty slot gets the whole line."""
    end = jnp.full((*edges.shape[:-1], 1), FAR)
    table = jnp.concatenate([-end, edges, end], axis=-1)
    cell = jnp.reshape(block.cell, (-1, jnp.size(block.positive)))
    return look_up_ends(jnp.append(table, np.array([-FAR, FAR])), cell, block.by_class)


def _deviations(modalities: int, readers: int, prior: Prior) -> ReaderDeviations:
    # One reader says nothing of a population, so the fit is then of that reader alone.
    sd_reader = sd_interaction = sd_spread = jnp.zeros(())
    skill, log_spread = jnp.zeros((modalities, 1)), jnp.zeros((1, 1))
    variety = _factors("variety", prior["variety_modality_sd"], modalities)
    if readers > 1:
        sds = numpyro.sample("z_sds", dist.HalfNormal(), sample_shape=(3,))
        sds *= jnp.stack([prior[x] for x in READER_SCALES])
        sd_reader, sd_interaction, sd_spread = sds[0], sds[1], sds[2]
        skill = sd_reader * normal("reader", readers)
        skill += sd_interaction * variety[:, None] * normal("modality_reader", modalities, readers)
        log_spread = sd_spread * normal("spread_reader", 1, readers)
    numpyro.deterministic("sd_reader", sd_reader)
    numpyro.deterministic("sd_modality_reader", sd_interaction)
    numpyro.deterministic("sd_log_spread", sd_spread)
    return ReaderDeviations(skill, log_spread, sd_reader**2 + (sd_interaction * variety) ** 2)


def _curves(
    own: ReaderDeviations, drift: ByTruth, width: ByTruth, prior: Prior
) -> tuple[ByCurve, ByCurve]:
    """The mean and SD of positives on each curve, where negatives have 0 and 1.

    The `drift` and `width` are the mean and SD of this study's cases, from `sample_moments`.
    """
    modalities = len(drift)
    # The readings pin down the spread and skill of these readers on these cases, and not the
    # population's. Sampling those and working back leaves the model as it is, and removes ridges.
    offset = own.log_spread.mean() + jnp.log(width[:, 1] / width[:, 0])
    basis, shared = helmert(modalities, full=True), modalities * prior["spread_sd"] ** 2
    sds = jnp.sqrt(prior["spread_modality_sd"] ** 2 + shared * np.eye(modalities)[0])
    panel = numpyro.sample("panel_spread", dist.Normal(jnp.sum(basis * offset, axis=1) / sds))
    log_spread = prior["spread_mean"] + jnp.sum(basis.T * sds * panel, axis=1) - offset
    median = numpyro.deterministic("modality_spread", jnp.exp(log_spread))

    offset = own.skill.mean(axis=1)
    offset += (median * drift[:, 1] - drift[:, 0]) * jax.lax.rsqrt(1 + median**2)
    correlation = prior["skill_correlation"]
    shared = prior["skill_mean"] + prior["skill_sd"] * jnp.sqrt(correlation) * normal("skill")
    unit = jnp.sqrt((width[:, 0] ** 2 + (median * width[:, 1]) ** 2) / (1 + median**2))
    own_sd = prior["skill_sd"] * jnp.sqrt(1 - correlation)
    law = dist.Normal((shared + offset) / unit, own_sd / unit)
    skill = numpyro.deterministic("skill", unit * numpyro.sample("panel_skill", law) - offset)
    probit_auc, log_spread = skill[:, None] + own.skill, log_spread[:, None] + own.log_spread
    numpyro.deterministic("auc", ndtr(skill / jnp.sqrt(1 + own.variance)))
    spread = numpyro.deterministic("spread", jnp.exp(log_spread))
    return numpyro.deterministic("separation", probit_auc * jnp.sqrt(1 + spread**2)), spread


def _cutpoints(
    readings: Packed, separation: ByCurve, drift: ByCurve, width: Array, prior: Prior
) -> Float[Array, "modality reader cut"]:
    """Cutpoints are built outwards from each curve's middle one. Those that it lacks are idle.

    They are sampled in units of `width`, the SD of this study's negatives. The middle one is
    measured from midway between its two classes' means, whose sum has moved by `drift`.
    """
    # With fixed priors, the many cutpoints together would set the latent scale, and so the shares.
    log_scale = prior["cut_scale_sd"] * normal("cut_scale")
    numpyro.deterministic("cut_scale", jnp.exp(log_scale))
    log_scale, sd = log_scale - jnp.log(width), prior["middle_cut_sd"] * width
    scale = jnp.exp(log_scale)
    # Readers who are all strict make that scale small, and must not be pulled to midway.
    centre = prior["cut_centre_sd"] * normal("cut_centre", len(separation))
    centre = numpyro.deterministic("cut_centre", centre)[:, None]
    deviation = sd * numpyro.sample("middle", dist.Normal((centre - drift / 2) / sd, scale))
    cutpoints, gaps = ((separation + drift) / 2 + deviation)[..., None], readings.categories - 2
    if gaps:
        law = dist.Normal(log_scale[..., None] / prior["log_gap_sd"])
        z = numpyro.sample("log_gap", law.expand((*separation.shape, gaps)))
        gap = width[..., None] * jnp.exp(prior["log_gap_mean"] + prior["log_gap_sd"] * z)
        anchor = (jnp.asarray(readings.used)[..., None, None] - 1) // 2
        sign = np.tri(gaps + 1, gaps, -1) - (np.arange(gaps) < anchor)
        cutpoints += jnp.sum(sign * gap[..., None, :], axis=-1)
    return numpyro.deterministic("cutpoint", cutpoints)


def _shares(prior: Prior) -> Float[Array, "truth 4"]:
    """A Dirichlet as two rounds of Beta splits, the first for what readers have in common."""
    concentration = prior["share_concentration"] * np.array([2.0, 1.0, 1.0])
    splits = numpyro.sample("splits", SymmetricBeta(concentration), sample_shape=(2,))
    sides = np.array([0, 1]) + np.array([1, -1]) * splits[..., None]
    free = (sides[:, 0, :, None] * sides[:, 1:]).reshape(2, 4)
    floor = prior["least_residual_share"]
    return numpyro.deterministic("shares", (1 - floor) * free + floor * np.eye(4)[-1])


def _factors(
    name: str, log_sd: Array, modalities: int, *shape: int
) -> Float[Array, "modality ..."]:
    """The factors by which each modality's SD differs from the geometric mean of all.

    That mean has no coordinate, since the readings cannot see it.
    """
    if modalities == 1:
        return numpyro.deterministic(name, jnp.ones((1, *shape)))
    contrasts = helmert(modalities).reshape(-1, modalities, *(1 for _ in shape))
    deviations = jnp.sum(contrasts * normal(name, modalities - 1, 1, *shape), axis=0)
    return numpyro.deterministic(name, jnp.exp(log_sd * deviations))
