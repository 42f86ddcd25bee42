"""How much readers differ: the SDs of the reader and the modality x reader effects."""

from collections.abc import Sequence
from itertools import combinations
from typing import Any

import numpy as np
from jaxtyping import Float
from scipy import special

from bayes_mrmc.arrays import namespace, scipy_for
from bayes_mrmc.estimators.endpoints import Endpoint
from bayes_mrmc.models.summary.distributions import TINY, Histogram
from bayes_mrmc.models.summary.evidence import Evidence, Influences
from bayes_mrmc.models.summary.layout import Estimand
from bayes_mrmc.models.summary.model import flat_posterior, reader_error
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
    endpoint = study.layout.endpoint
    stretch = _stretch(endpoint, [(overall, evidence)], priors)
    if interaction is None:
        total = reader_error(overall, evidence, priors, nodes)
        return {"total": _tabulated(total.sd / of_reader**0.5, total.weight, stretch)}

    # The scatter of the readers' means holds the interaction too, which is taken as noise.
    noise = case_parts(evidence)[0] + of_interaction * interaction.sd**2
    prior = reader_prior(overall._replace(effects=(of_reader, 0.0)), evidence, priors)
    reader = sd_posterior(evidence.scatter, noise, overall.reader_df, prior, nodes)
    weight = interaction.weight[:, None] * reader.weight
    # Any one modality's readers may be the ones who make the interaction.
    modalities = [study.about((each, None)) for each in sampled.tolist()]
    return {
        "reader": _tabulated(reader.sd.ravel() / of_reader**0.5, weight.ravel(), stretch),
        "modality_reader": _tabulated(*interaction, _stretch(endpoint, modalities, priors)),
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


def _stretch(
    endpoint: Endpoint, means: Sequence[tuple[Estimand, Evidence]], priors: SummaryPriors
) -> tuple[Any, Any]:
    """How much less, and more, readers would differ if one of these means were an SD away.

    Near a bound the rare poor reader sets both a sample's mean and its spread, so the spread is
    less certain than that of normal readers.
    """
    if not endpoint.is_bounded:
        return 1.0, 1.0
    ratios = []
    for estimand, evidence in means:
        mean = flat_posterior(estimand._replace(bound=endpoint.largest), evidence, priors)
        levels = mean.quantile(special.ndtr(np.array([0.0, -1.0, 1.0]))) / endpoint.largest
        xp, edge = namespace(levels), estimand.misjudged / 2
        probits = scipy_for(levels, "special").ndtri(xp.clip(levels, edge, 1 - edge))
        ratios.append(xp.exp((probits[0] ** 2 - probits**2) / 2))
    return xp.stack(ratios).min(), xp.stack(ratios).max()


def _tabulated(
    sd: Float[Any, " node"], weight: Float[Any, " node"], stretch: tuple[Any, Any]
) -> Histogram:
    """Each quantile is stretched by its normal deviate, and the ends of 95% in full."""
    xp = namespace(sd)
    order = xp.argsort(sd)
    sd, weight = sd[order], weight[order]
    passed = xp.clip(xp.cumsum(weight) - weight / 2, 1e-6, 1 - 1e-6)
    z = scipy_for(sd, "special").ndtri(passed) / special.ndtri(0.975)
    sd = sd * xp.where(z < 0, *stretch) ** abs(z)
    mean = (weight * sd).sum()
    first = xp.maximum(sd[:1] - (sd[1:2] - sd[:1]) / 2, 0.0)
    edges = xp.concat([first, (sd[1:] + sd[:-1]) / 2, sd[-1:] + TINY])
    return Histogram(mean, xp.sqrt((weight * (sd - mean) ** 2).sum()), edges, weight)
