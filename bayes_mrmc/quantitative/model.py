"""The random-effects model of quantitative scores, in NumPyro.

On the model's scale, reader r scores case c of cluster s in modality m as

    mean[m] + slope[m] * (cluster + case) + reader + modality x (cluster, case, reader)
            + reader x cluster + modality x reader x cluster + noise[m, r] * error

with independent normal terms. The slopes average 1; without them an algorithm that pulls its scores
towards the mean would pass for the truth, and the cases' variance for the readers' noise.
Readers may differ more in one modality than in another, so their terms have a factor for each
modality. Log noise has reader and modality x reader terms of its own.
The error has variance 1: the share `carried[m]` recurs whenever the reader meets the case, and of
the rest the share `fresh[m]` is drawn anew in each replicate. An algorithm has no reader terms, and
its noise is its error on a case. Cluster, case and modality x case effects are integrated out.
"""

import jax.numpy as jnp
import numpy as np
import numpyro
import numpyro.distributions as dist
from jaxtyping import Array, Float
from scipy.linalg import helmert

from bayes_mrmc.quantitative.effects import (
    collapse,
    contrasts,
    free,
    nested_effects,
    signed_sd,
    split_sd,
    spread,
    standard_effects,
    total,
)
from bayes_mrmc.quantitative.packing import ClusterGroups, Data, Recurrences

MOST_CARRIED = 0.999
LEAST_FRESH = 1e-4
"""Copied scores would drive what is left of the noise to zero, where no sampler works."""

type Sds = dict[str, Array]


def quantitative_model(data: Data) -> None:
    cells, human = data.cells, jnp.asarray(data.human)
    sds = _sds(data)
    noise = _noise(data, spread(cells.modality, human))
    carried, fresh = _shares(data)
    # This is each slope less 1, which float32 holds more precisely.
    stretch = data.priors["slope_scale"] / data.total * contrasts("stretch", human.size)
    slope = numpyro.deterministic("slope", 1 + stretch)

    bias, bias_mean = _bias(data, sds)
    effects = spread(data.cell_of_row, bias)
    if data.clusters is not None:
        effects += _cluster_effects(data, data.clusters, sds, stretch)
    mean = _means(data, sds, bias_mean, slope)

    row_noise = spread(data.cell_of_row, noise)
    row_carried = spread(data.cell_of_row, spread(cells.modality, carried * human))
    share = 1 - row_carried
    if data.replicates is not None:
        cell_fresh = spread(cells.modality, fresh)
        share *= 1 - spread(data.cell_of_row, cell_fresh) * (1 - 1 / data.replicates.readings)
        again = noise**2 * spread(cells.modality, (1 - carried * human) * fresh)
        misfit = data.replicates.squares / again + data.replicates.df * jnp.log(again)
        numpyro.factor("replicates", -misfit.sum() / 2)
    residual = data.score - effects
    if data.recurrences is not None:
        rough = (residual - data.view_estimate) / row_noise
        loading = spread(data.cell_of_row, spread(cells.modality, jnp.sqrt(carried) * human))
        error, explicit = _recurring_errors(data.recurrences, loading, rough)
        residual -= row_noise * error
        share += jnp.where(explicit, 0, row_carried)

    value, variance = collapse("rows", data.view_of_row, residual, row_noise**2 * share)
    modality = data.modality_of_view
    value -= mean[modality] + stretch[modality] * spread(data.case_of_view, data.case_mean)
    variance += sds["modality_case"][modality] ** 2
    value, variance = collapse("views", data.case_of_view, value, variance, slope[modality])
    value, variance = value + data.case_mean, variance + sds["case"] ** 2
    if data.clusters is not None:
        value, variance = collapse("cases", data.clusters.of_case, value, variance)
        variance += sds["cluster"] ** 2
    numpyro.sample("scores", dist.Normal(0, jnp.sqrt(variance)), obs=value)


def _sds(data: Data) -> Sds:
    """An SD that the design cannot tell from another is zero, and the other takes its part."""
    priors, human = data.priors, jnp.asarray(data.human)
    several, clustered = data.several is not None, data.clusters is not None
    small, large = priors["interaction_scale"], priors["case_scale"] * data.total
    zero = jnp.zeros(())

    def one(name: str, present: bool) -> Array:
        return signed_sd(f"{name}_sd", 1.0) if present else zero

    def pair(name: str, present: bool) -> tuple[Array, Array]:
        return split_sd(name) if present and several else (one(name, present), zero)

    def factors(name: str, present: bool, where: Array) -> Array:
        """A factor for each modality. Their mean square is 1."""
        if not present:
            return jnp.zeros_like(human)
        factor = where * jnp.exp(priors["modality_sd"] * contrasts(f"{name}_factor", human.size))
        return factor * jnp.sqrt(where.sum() / jnp.sum(factor**2))

    def each(name: str, present: bool, where: Array) -> Array:
        return one(name, present) * factors(name, present, where)

    reader, modality_reader = pair("reader", True)
    reader_cluster, modality_reader_cluster = pair("reader_cluster", clustered)
    shown = jnp.ones_like(human) if several else 1 - human
    sds = {
        "cluster": large * one("cluster", clustered),
        "case": large * one("case", True),
        "reader": priors["reader_scale"] * reader,
        "modality_reader": small * modality_reader,
        "reader_cluster": small * reader_cluster,
        "modality_reader_cluster": small * modality_reader_cluster,
        "modality_case": small * each("modality_case", several, human),
        "modality_cluster": small * each("modality_cluster", clustered and human.size > 1, shown),
    }
    loading = factors("reader", True, human) if several else human
    for name, sd in sds.items():
        loaded = loading * sd if name in ("reader", "modality_reader") else sd
        numpyro.deterministic(f"sd_{name}", jnp.abs(loaded))
    return sds | {"loading": loading}


def _noise(data: Data, present: Array) -> Float[Array, " cell"]:
    """The sampler moves the noise of the readers at hand, from which the population's follows."""
    cells, priors = data.cells, data.priors
    reader_sd = signed_sd("noise_reader_sd", priors["reader_noise_scale"])
    own_sd = None
    if data.several is not None:
        own_sd = signed_sd("noise_modality_reader_sd", priors["reader_noise_scale"])
    estimate = jnp.log(cells.noise_estimate)
    rough = total(cells.modality, cells.share * estimate)
    effects = nested_effects(
        "reader_log_noise",
        cells.reader,
        (reader_sd, own_sd),
        estimate - spread(cells.modality, rough),
        1 / (1.5 * data.cell_of_row.size),
        present,
        (None, cells.modality),
    )
    median = rough + free("log_noise", rough.size) - total(cells.modality, cells.share * effects)
    prior = dist.Normal(jnp.log(priors["noise_median"]), priors["noise_sd"])
    numpyro.sample("log_noise_prior", prior, obs=median)
    numpyro.deterministic("noise", jnp.exp(median))
    numpyro.deterministic("log_noise_sd_reader", jnp.abs(reader_sd))
    numpyro.deterministic(
        "log_noise_sd_modality_reader", jnp.abs(0.0 if own_sd is None else own_sd)
    )
    return numpyro.deterministic("reader_noise", jnp.exp(spread(cells.modality, median) + effects))


def _shares(data: Data) -> tuple[Float[Array, " modality"], Float[Array, " modality"]]:
    """Two modalities tell only the product of their carried shares, so they have the same one."""
    carried, fresh = jnp.zeros_like(data.human), jnp.ones_like(data.human)
    if data.recurrences is not None:
        shape = carried.shape if carried.size > 2 else ()
        carried += numpyro.sample("carried_share", dist.Uniform(0, MOST_CARRIED).expand(shape))
    if data.replicates is not None:
        fresh = numpyro.sample("fresh_share", dist.Uniform(LEAST_FRESH, 1).expand(fresh.shape))
    return numpyro.deterministic("carried", carried), numpyro.deterministic("fresh", fresh)


def _bias(data: Data, sds: Sds) -> tuple[Array, Float[Array, " modality"]]:
    """Readers' biases about their mean in each modality, and that mean."""
    cells = data.cells
    variance = cells.noise_estimate**2 / data.cell_of_row.size
    if data.clusters is not None:
        by_cluster = sds["reader_cluster"] ** 2 + sds["modality_reader_cluster"] ** 2
        variance += by_cluster / data.clusters.cell_of_block.size
    own_sd = None if data.several is None else sds["modality_reader"]
    bias = nested_effects(
        "reader",
        cells.reader,
        (sds["reader"], own_sd),
        cells.bias_estimate,
        variance,
        spread(cells.modality, sds["loading"]),
        (None, cells.modality),
    )
    mean = total(cells.modality, cells.share * numpyro.deterministic("reader_bias", bias))
    return bias - spread(cells.modality, mean), mean


def _means(data: Data, sds: Sds, bias_mean: Array, slope: Array) -> Float[Array, " modality"]:
    """The means for the readers at hand: a loose common level and tight contrasts."""
    count = bias_mean.size
    looseness = 0.01 + sds["case"] ** 2 / jnp.size(data.case_mean)
    if data.clusters is not None:
        looseness += sds["cluster"] ** 2 / jnp.size(data.clusters.of_case.size)
    coordinates = free("means", count)
    mean = data.mean_estimate + jnp.sqrt(looseness) * coordinates[0] * slope
    mean += coordinates[1:] @ helmert(count).astype(np.float32)
    numpyro.factor("means_jacobian", jnp.log(looseness) / 2)
    population = numpyro.deterministic("mean", mean - bias_mean)
    numpyro.sample(
        "mean_prior", dist.Normal(0, data.priors["mean_sd"] * data.total), obs=population
    )
    return mean


def _cluster_effects(
    data: Data, clusters: ClusterGroups, sds: Sds, stretch: Array
) -> Float[Array, " row"]:
    cells, cell_of_block = data.cells, clusters.cell_of_block
    effects = nested_effects(
        "reader_cluster",
        clusters.visit_of_block,
        (sds["reader_cluster"], None if data.several is None else sds["modality_reader_cluster"]),
        clusters.block_estimate,
        spread(cell_of_block, cells.noise_estimate**2) / clusters.block_of_row.size,
        spread(cell_of_block, spread(cells.modality, data.human)),
        (clusters.cluster_of_visit, clusters.showing_of_block),
    )
    if jnp.size(data.human) > 1:
        modality = clusters.modality_of_showing
        noise = total(cells.modality, cells.share * cells.noise_estimate**2)
        variance = (
            noise[modality] / clusters.rows_of_showing
            + sds["modality_case"][modality] ** 2 / clusters.cases_of_showing
        )
        sd = sds["modality_cluster"][modality]
        shown = standard_effects(
            "modality_cluster",
            sd,
            clusters.showing_estimate - stretch[modality] * clusters.showing_level,
            1 / variance,
            clusters.cluster_of_showing,
        )
        effects += spread(clusters.showing_of_block, sd * shown)
    return spread(clusters.block_of_row, effects)


def _recurring_errors(
    recurrences: Recurrences, loading: Float[Array, " row"], rough: Float[Array, " row"]
) -> tuple[Float[Array, " row"], Array]:
    """The part of each row's error that other modalities share, and which rows have one."""
    rows, weight = recurrences.of_row, loading / (1 - loading**2)
    precision = total(rows, weight * loading)
    estimate = total(rows, weight * rough) / (precision + 1e-6)
    errors = standard_effects("reader_case", 1.0, estimate, precision, recurrences.case)
    return loading * spread(rows, jnp.append(errors, 0)), jnp.less(rows.of, errors.size)
