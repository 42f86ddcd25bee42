"""How much readers differ: the SDs of the reader and the modality x reader effects."""

from itertools import combinations
from typing import Any

import numpy as np
from jaxtyping import Float

from bayes_mrmc.arrays import namespace
from bayes_mrmc.models.summary.distributions import TINY, Histogram
from bayes_mrmc.models.summary.evidence import Influences
from bayes_mrmc.models.summary.model import reader_error
from bayes_mrmc.models.summary.priors import SummaryPriors
from bayes_mrmc.models.summary.reader_variance import (
    SdGrid,
    SdPrior,
    case_parts,
    reader_prior,
    sd_posterior,
)


def reader_sds(study: Influences, priors: SummaryPriors, nodes: int = 80) -> dict[str, Histogram]:
    """Only readers of two modalities tell the effects apart; otherwise there is a "total"."""
    cells = study.layout.cells
    sampled = np.flatnonzero(np.bincount(cells.modality) > 1)
    if not sampled.size:
        return {}
    weights = study.layout.combination(np.isin(range(cells.modalities), sampled) / sampled.size)
    overall, evidence = weights.estimand, study.evidence(weights)
    of_reader, of_interaction = overall.effects
    interaction = _interaction(study, sampled.tolist(), priors, nodes)
    if interaction is None:
        total = reader_error(overall, evidence, priors, nodes)
        return {"total": _tabulated(total.sd / of_reader**0.5, total.weight)}

    # The scatter of the readers' means holds the interaction too, which is taken as noise.
    noise = case_parts(evidence)[0] + of_interaction * interaction.sd**2
    prior = reader_prior(overall._replace(effects=(of_reader, 0.0)), evidence, priors)
    reader = sd_posterior(evidence.scatter, noise, overall.reader_df, prior, nodes)
    weight = interaction.weight[:, None] * reader.weight
    return {
        "reader": _tabulated(reader.sd.ravel() / of_reader**0.5, weight.ravel()),
        "modality_reader": _tabulated(*interaction),
    }


def _interaction(
    study: Influences, modalities: list[int], priors: SummaryPriors, nodes: int
) -> SdGrid | None:
    """From the scatter of readers' differences, pooled over the pairs that share their readers."""
    rows, dfs = [], []
    for reference, test in combinations(modalities, 2):
        estimand, evidence = study.about((test, reference))
        of_reader, of_interaction = estimand.effects
        if 2 * of_reader < of_interaction:
            prior = reader_prior(estimand, evidence, priors)
            variances = evidence.scatter, case_parts(evidence)[0], prior.lower**2, prior.upper**2
            rows.append([each / of_interaction for each in variances])
            dfs.append(estimand.reader_df)
    if not rows:
        return None
    scatter, noise, lower, upper = (sum(each) / len(rows) for each in zip(*rows, strict=True))
    df = np.mean(dfs) * min(len(rows), len(modalities) - 1)
    return sd_posterior(scatter, noise, df, SdPrior(lower**0.5, upper**0.5), nodes)


def _tabulated(sd: Float[Any, " node"], weight: Float[Any, " node"]) -> Histogram:
    xp = namespace(sd)
    order, mean = xp.argsort(sd), (weight * sd).sum()
    sd, weight = sd[order], weight[order]
    first = xp.maximum(sd[:1] - (sd[1:2] - sd[:1]) / 2, 0.0)
    edges = xp.concat([first, (sd[1:] + sd[:-1]) / 2, sd[-1:] + TINY])
    return Histogram(mean, xp.sqrt((weight * (sd - mean) ** 2).sum()), edges, weight)
