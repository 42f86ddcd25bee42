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
import numpyro
import numpyro.distributions as dist
from jaxtyping import Array, Float

from bayes_mrmc.models.device_forms import look_up
from bayes_mrmc.quantitative import effects
from bayes_mrmc.quantitative.effects import collapse, contrasts, free, signed_sd
from bayes_mrmc.quantitative.packing import ClusterGroups, Data, Shared

MOST_CARRIED = 0.999
LEAST_FRESH = 1e-4
"""Copied scores would drive what is left of the noise to zero, where no sampler works."""

type Sds = dict[str, Array]
type ByRow = Float[Array, " row"]


def quantitative_model(data: Data) -> None:
    cells, human, rows = data.cells, jnp.asarray(data.human), data.cell_of_row
    sds = _sds(data)
    noise = _noise(data, cells.modality.spread(human))
    carried, fresh = _shares(data)
    # This is each slope less 1, which float32 holds more precisely.
    stretch = data.priors["slope_scale"] / data.total * contrasts("stretch", human.size)
    slope = numpyro.deterministic("slope", 1 + stretch)

    bias, bias_mean = _bias(data, sds)
    if data.clusters is None:
        sampled = rows.spread(bias)
    else:
        by_block = _cluster_effects(data, data.clusters, sds, stretch)
        by_block += data.clusters.cell_of_block.spread(bias)
        sampled = data.clusters.block_of_row.spread(by_block)
    mean, residual = _means(data, sds, bias_mean, slope), data.score - sampled

    variance, carried = rows.spread(noise**2), cells.modality.spread(carried * human)
    recurring = carried * noise**2
    if data.replicates is not None:
        readings, squares, df = data.replicates
        again = noise**2 * (1 - carried) * cells.modality.spread(fresh)
        variance -= rows.spread(again) * (1 - 1 / readings)
        numpyro.factor("replicates", -jnp.sum(squares / again + df * jnp.log(again)) / 2)
    if data.recurrences is not None:
        residual, variance = _less_recurring(data, data.recurrences, recurring, residual, variance)

    value, variance = collapse("rows", data.view_of_row, residual, variance)
    modality = data.modality_of_view
    value -= look_up(mean, modality)
    value -= look_up(stretch, modality) * data.case_of_view.spread(data.case_mean)
    variance += look_up(sds["modality_case"], modality) ** 2
    value, variance = collapse(
        "views", data.case_of_view, value, variance, look_up(slope, modality)
    )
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

    def pair(name: str, present: bool) -> tuple[Array, Array]:
        if present and several:
            return effects.split_sd(name)
        return signed_sd(name, present=present), jnp.zeros(())

    def factors(name: str, present: bool, where: Array) -> Array:
        """A factor for each modality. Their mean square is 1."""
        if not present:
            return jnp.zeros_like(human)
        factor = where * jnp.exp(priors["modality_sd"] * contrasts(f"{name}_factor", human.size))
        return factor * jnp.sqrt(where.sum() / jnp.sum(factor**2))

    def each(name: str, present: bool, where: Array) -> Array:
        return signed_sd(name, present=present) * factors(name, present, where)

    reader, modality_reader = pair("reader", True)
    reader_cluster, modality_reader_cluster = pair("reader_cluster", clustered)
    shown = jnp.ones_like(human) if several else 1 - human
    sds = {
        "cluster": signed_sd("cluster", large, clustered),
        "case": signed_sd("case", large),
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
    several, scale = data.several is not None, priors["reader_noise_scale"]
    reader_sd = signed_sd("noise_reader", scale)
    own_sd = signed_sd("noise_modality_reader", scale, several)
    estimate, variance = jnp.log(cells.noise_estimate), 1 / (1.5 * data.cell_of_row.size)
    rough = cells.modality.total(cells.share * estimate)
    sds, left = (reader_sd, own_sd), estimate - cells.modality.spread(rough)
    peers = cells.modality
    own = effects.nested("reader_log_noise", cells.reader, sds, left, variance, present, peers)
    median = rough + free("log_noise", rough.size) - cells.modality.total(cells.share * own)
    prior = dist.Normal(jnp.log(priors["noise_median"]), priors["noise_sd"])
    numpyro.sample("log_noise_prior", prior, obs=median)
    numpyro.deterministic("noise", jnp.exp(median))
    numpyro.deterministic("log_noise_sd_reader", jnp.abs(reader_sd))
    numpyro.deterministic("log_noise_sd_modality_reader", jnp.abs(own_sd))
    return numpyro.deterministic("reader_noise", jnp.exp(cells.modality.spread(median) + own))


def _shares(data: Data) -> tuple[Float[Array, " modality"], Float[Array, " modality"]]:
    """Two modalities tell only the product of their carried shares, so they have the same one."""
    carried, fresh = jnp.zeros_like(data.human), jnp.ones_like(data.human)
    if data.recurrences is not None:
        shape = carried.shape if carried.size > 2 else ()
        carried += numpyro.sample("carried_share", dist.Uniform(0, MOST_CARRIED).expand(shape))
    if data.replicates is not None:
        fresh = numpyro.sample("fresh_share", dist.Uniform(LEAST_FRESH, 1).expand(fresh.shape))
    return numpyro.deterministic("carried", carried), numpyro.deterministic("fresh", fresh)


def _less_recurring(
    data: Data, shared: Shared, recurring: Float[Array, " cell"], residual: ByRow, variance: ByRow
) -> tuple[ByRow, ByRow]:
    """Sample the part of a row's error that other modalities share; return what is left of both.

    Two rows tell only the product of their shares, so each takes its root where modalities have
    their own. The posterior is the same, and the sampled errors need not follow that ridge.
    """
    groups, whole = shared.groups, shared.pick(variance)
    # An algorithm shares nothing, and a root has no gradient at zero.
    loading = look_up(jnp.sqrt(recurring + 1e-30), jnp.take(data.cell_of_row.of, shared.places.of))
    if jnp.size(data.human) > 2:
        root = loading * whole**-0.5
        loading *= jnp.sqrt(look_up(root, shared.partner)) / jnp.sqrt(root)
    weight = loading / (whole - loading**2)
    precision = groups.total(weight * loading)
    rough = shared.pick(residual - data.view_estimate)
    estimate = groups.total(weight * rough) / (precision + 1e-6)
    errors = effects.standard("reader_case", 1.0, estimate, precision, shared.peers, shared.present)
    sampled = shared.put_back(loading * groups.spread(errors))
    return residual - sampled, variance - shared.put_back(loading**2)


def _bias(data: Data, sds: Sds) -> tuple[Array, Float[Array, " modality"]]:
    """Readers' biases about their mean in each modality, and that mean."""
    cells = data.cells
    variance = cells.noise_estimate**2 / data.cell_of_row.size
    if data.clusters is not None:
        by_cluster = sds["reader_cluster"] ** 2 + sds["modality_reader_cluster"] ** 2
        variance += by_cluster / data.clusters.cell_of_block.size
    pair = sds["reader"], sds["modality_reader"]
    loading, peers = cells.modality.spread(sds["loading"]), cells.modality
    bias = effects.nested("reader", cells.reader, pair, cells.estimate, variance, loading, peers)
    mean = cells.modality.total(cells.share * numpyro.deterministic("reader_bias", bias))
    return bias - cells.modality.spread(mean), mean


def _means(data: Data, sds: Sds, bias_mean: Array, slope: Array) -> Float[Array, " modality"]:
    """The means for the readers at hand: a loose common level and tight contrasts."""
    count = bias_mean.size
    looseness = 0.01 + sds["case"] ** 2 / jnp.size(data.case_mean)
    if data.clusters is not None:
        looseness += sds["cluster"] ** 2 / jnp.size(data.clusters.of_case.size)
    coordinates = free("means", count)
    mean = data.mean_estimate + jnp.sqrt(looseness) * coordinates[0] * slope
    mean += effects.from_contrasts(coordinates[1:])
    numpyro.factor("means_jacobian", jnp.log(looseness) / 2)
    population = numpyro.deterministic("mean", mean - bias_mean)
    prior = dist.Normal(0, data.priors["mean_sd"] * data.total)
    numpyro.sample("mean_prior", prior, obs=population)
    return mean


def _cluster_effects(
    data: Data, clusters: ClusterGroups, sds: Sds, stretch: Array
) -> Float[Array, " block"]:
    cells, cell_of_block = data.cells, clusters.cell_of_block
    by_block = effects.nested(
        "reader_cluster",
        clusters.visit_of_block,
        (sds["reader_cluster"], sds["modality_reader_cluster"]),
        clusters.block_estimate,
        cell_of_block.spread(cells.noise_estimate**2) / clusters.block_of_row.size,
        cell_of_block.spread(cells.modality.spread(data.human)),
        clusters.showing_of_block,
    )
    if jnp.size(data.human) > 1:
        modality, peers = clusters.modality_of_showing, clusters.cluster_of_showing
        noise = cells.modality.total(cells.share * cells.noise_estimate**2)
        variance = look_up(noise, modality) / clusters.rows_of_showing
        variance += look_up(sds["modality_case"], modality) ** 2 / clusters.cases_of_showing
        estimate = clusters.showing_estimate - look_up(stretch, modality) * clusters.showing_level
        sd = look_up(sds["modality_cluster"], modality)
        shown = effects.standard("modality_cluster", sd, estimate, 1 / variance, peers)
        by_block += clusters.showing_of_block.spread(sd * shown)
    return by_block
