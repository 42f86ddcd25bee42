"""An analysis that 0.1.0 saved, in format 1, as today's records. Every figure stays as it was."""

from collections.abc import Mapping
from dataclasses import replace
from itertools import combinations
from typing import Any

import numpy as np
from jaxtyping import Float

from bayes_mrmc.models.summary import Posterior, SummaryPriors
from bayes_mrmc.models.summary.distributions import Histogram, Marginal
from bayes_mrmc.study.contrasts import Target
from bayes_mrmc.tasks.analyze.findings import Findings

METHODS_OF_VERSION_1 = (
    "The primary analysis was made by bayes-mrmc 0.1.0, whose manual states its model. It modelled "
    "all readers' estimates jointly, as a modality mean plus normal reader and modality x reader "
    "effects plus an error whose covariance was pooled from per-case influence values, by "
    "quadrature over the two reader SDs, with a tempered likelihood for two unlike modalities. "
    "Single modalities, and contrasts among three or more, took their spread from their own "
    "readers. Intervals of single modalities were carried to Wilson's scale. Those of differences "
    "combined two such intervals (MOVER), but for a plain comparison of AUCs without a margin."
)


def upgrade_findings(findings: dict[str, Any]) -> None:
    """The direction stays too: by name, or else by the labels' order."""
    settings, findings["latent_decides_on"] = findings["settings"], "latent"
    settings["subgroup_columns"] = [settings["subgroup"]] if settings["subgroup"] else []
    for contrast in findings["contrasts"]:
        contrast["reference_basis"] = "plain order" if settings["reference"] is None else "named"
        if contrast["borrowing"]:
            contrast["borrowing"]["vague_sd"] = 0.25 * findings["endpoint"]["largest"]
    for groups in findings["subgroups"].values():
        for group in groups:
            group["column"] = settings["subgroup"]


def posteriors(findings: Findings, draws: Mapping[str, np.ndarray]) -> dict[Target, Marginal]:
    """Of every modality and every pair, from the saved draws."""
    level, margin, means = findings.settings.level, findings.settings.margin, draws["mean"].T
    marginals: dict[Target, Marginal] = {}
    for index, (pair, contrast) in enumerate(zip(findings.pairs, findings.contrasts, strict=True)):
        claims = (contrast.margin or {}).get("posterior")
        above = {-margin: claims.probability_non_inferior} if margin and claims else {}
        marginals[pair] = _tabulated(
            draws["difference"][:, index], contrast.posterior, level, 0.0, above
        )
    for a, b in combinations(range(len(means)), 2):
        if not {(a, b), (b, a)} & marginals.keys():
            marginals[b, a] = _tabulated(means[b] - means[a], None, level)
    for index, each in enumerate(findings.modalities.values()):
        marginals[index, None] = _tabulated(
            means[index], each.posterior, level, findings.endpoint.chance
        )
    return marginals


def given_priors(priors: SummaryPriors) -> SummaryPriors:
    """Format 1 filled in the default scales. Unlike typed ones, they have endless digits."""

    def typed(scale: float | None) -> float | None:
        return scale if scale and abs(float(f"{scale:.6g}") / scale - 1) < 1e-12 else None

    reader, interaction = typed(priors.reader_scale), typed(priors.modality_reader_scale)
    return replace(priors, reader_scale=reader, modality_reader_scale=interaction)


def _tabulated(
    draws: Float[np.ndarray, " draw"],
    held: Posterior | None,
    level: float,
    null: float | None = None,
    above: Mapping[float, float | None] | None = None,
) -> Histogram:
    """The draws' distribution, made to keep the interval and the probabilities that were held."""
    edges = np.sort(draws)
    if held is None:
        return Histogram(
            draws.mean(), draws.std(), edges, np.full(edges.size - 1, 1 / (edges.size - 1))
        )
    chances = [(null, held.probability_greater), *(above or {}).items()]
    known = {at: 1 - p for at, p in chances if at is not None and p is not None}
    known |= dict(zip(held.interval, ((1 - level) / 2, (1 + level) / 2), strict=True))
    points = np.array(sorted(known))
    edges = np.union1d(edges, [points[0] - held.sd, *points, points[-1] + held.sd])
    probabilities = np.maximum.accumulate([0, *map(known.get, points), 1])
    places = np.r_[0, edges.searchsorted(points), edges.size - 1]
    cumulative = np.interp(np.arange(edges.size), places, probabilities)
    return Histogram(np.asarray(held.mean), np.asarray(held.sd), edges, np.diff(cumulative))
