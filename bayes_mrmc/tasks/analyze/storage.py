"""The summary model's part of a saved analysis, and the reading of what 0.1.0 saved in format 1."""

from __future__ import annotations

import json
from collections.abc import Mapping
from dataclasses import replace
from itertools import combinations
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from jaxtyping import Float

from bayes_mrmc.models.draws import tails
from bayes_mrmc.models.netcdf import draws_dataset, read_draws
from bayes_mrmc.models.summary import Posterior, SummaryFit, SummaryPriors
from bayes_mrmc.models.summary.distributions import Histogram, Marginal, Mixture
from bayes_mrmc.models.summary.fit import DRAWS
from bayes_mrmc.study.contrasts import Target
from bayes_mrmc.tasks.analyze.findings import Findings

if TYPE_CHECKING:
    from xarray import Dataset, DataTree

CHAINS = 4


def read_summary(
    tree: DataTree, findings: Findings, limits: tuple[float, float], is_old: bool
) -> SummaryFit | None:
    if (priors := findings.summary_priors) is None:
        return None
    draws = read_draws(tree.children.get("summary_posterior", tree["posterior"]))
    marginals = _from_draws(findings, draws) if is_old else _marginals(tree["summary_fit"])
    priors = priors if findings.summary_inputs else _given_priors(priors)
    return SummaryFit(marginals, draws["mean"], {}, priors, limits, draws)


def marginals_dataset(marginals: Mapping[Target, Marginal]) -> Dataset:
    """Each posterior as the arrays of its distribution, filled up with NaN."""
    from xarray import Dataset

    arrays = {}
    for name in (*Mixture._fields, *Histogram._fields):
        rows = [pd.Series(np.ravel(getattr(each, name, np.nan))) for each in marginals.values()]
        arrays[name] = ("quantity", f"{name}_node"), pd.DataFrame(rows).to_numpy()
    return Dataset(arrays, {"quantity": list(map(json.dumps, marginals))})


def _marginals(group: DataTree) -> dict[Target, Marginal]:
    saved = {name: each.to_numpy() for name, each in group.to_dataset().variables.items()}
    found = {}
    for row, target in enumerate(saved["quantity"]):
        form = Histogram if np.isnan(saved["weight"][row, 0]) else Mixture
        mean, sd, *arrays = (x[~np.isnan(x)] for x in (saved[name][row] for name in form._fields))
        found[tuple(json.loads(target))] = form(mean[0], sd[0], *arrays)
    return found


def summary_draws(summary: SummaryFit, findings: Findings) -> Dataset:
    """Independent draws, cut into chains only because ArviZ expects them."""
    draws = dict(summary.saved_draws)
    if not draws:
        random, draws["mean"] = np.random.default_rng(findings.settings.seed), summary.means[:DRAWS]
        for name, each in summary.reader_sds.items():
            cumulative = np.cumulative_sum(each.mass, include_initial=True)
            draws[f"sd_{name}"] = np.interp(random.random(DRAWS), cumulative, each.edges)
        if findings.contrasts:
            draws["difference"] = np.transpose([summary.draws(*p)[:DRAWS] for p in findings.pairs])
    axes = {"mean": ("modality",), "difference": ("contrast",)}
    labels = {"modality": [*findings.modalities], "contrast": [c.label for c in findings.contrasts]}
    variables = {name: (axes.get(name, ()), each) for name, each in draws.items()}
    return draws_dataset(variables, CHAINS, labels)


def upgrade_findings(findings: dict[str, Any]) -> None:
    """Bring format 1 up to date. Every figure stays, and so does the direction of each contrast."""
    settings, findings["latent_decides_on"] = findings["settings"], "latent"
    settings["subgroup_columns"] = [settings["subgroup"]] if settings["subgroup"] else []
    for contrast in findings["contrasts"]:
        contrast["reference_basis"] = "plain order" if settings["reference"] is None else "named"
        if contrast["borrowing"]:
            contrast["borrowing"]["vague_sd"] = 0.25 * findings["endpoint"]["largest"]
    for groups in findings["subgroups"].values():
        for group in groups:
            group["column"] = settings["subgroup"]


def _from_draws(findings: Findings, draws: Mapping[str, np.ndarray]) -> dict[Target, Marginal]:
    """The posterior of every modality and every pair, of which format 1 held only draws."""
    level, margin, means = findings.settings.level, findings.settings.margin, draws["mean"].T
    chance, marginals = findings.endpoint.chance, {}
    for index, (pair, each) in enumerate(zip(findings.pairs, findings.contrasts, strict=True)):
        claims = (each.margin or {}).get("posterior")
        above = {-margin: claims.probability_non_inferior} if margin and claims else {}
        differences = draws["difference"][:, index]
        marginals[pair] = _tabulated(differences, each.posterior, level, 0.0, above)
    for a, b in combinations(range(len(means)), 2):
        if not {(a, b), (b, a)} & marginals.keys():
            marginals[b, a] = _tabulated(means[b] - means[a], None, level, None, {})
    for index, each in enumerate(findings.modalities.values()):
        marginals[index, None] = _tabulated(means[index], each.posterior, level, chance, {})
    return marginals


def _given_priors(priors: SummaryPriors) -> SummaryPriors:
    """Format 1 filled in the default scales. Unlike typed ones, they have endless digits."""

    def typed(scale: float | None) -> float | None:
        return scale if scale and abs(float(f"{scale:.6g}") / scale - 1) < 1e-12 else None

    reader, interaction = typed(priors.reader_scale), typed(priors.modality_reader_scale)
    return replace(priors, reader_scale=reader, modality_reader_scale=interaction)


def _tabulated(
    draws: Float[np.ndarray, " draw"],
    held: Posterior | None,
    level: float,
    null: float | None,
    above: Mapping[float, float | None],
) -> Histogram:
    """The draws' distribution, made to keep the interval and the probabilities that were held."""
    edges = np.sort(draws)
    if held is None:
        return Histogram(draws.mean(), draws.std(), edges, np.diff(np.linspace(0, 1, edges.size)))
    chances = [(null, held.probability_greater), *above.items()]
    known = {at: 1 - p for at, p in chances if at is not None and p is not None}
    known |= dict(zip(held.interval, tails(level).tolist(), strict=True))
    points = np.array(sorted(known))
    edges = np.union1d(edges, [points[0] - held.sd, *points, points[-1] + held.sd])
    probabilities = np.maximum.accumulate([0, *map(known.get, points), 1])
    places = np.r_[0, edges.searchsorted(points), edges.size - 1]
    cumulative = np.interp(np.arange(edges.size), places, probabilities)
    return Histogram(np.asarray(held.mean), np.asarray(held.sd), edges, np.diff(cumulative))
