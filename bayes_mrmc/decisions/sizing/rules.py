"""How far above the null an estimate must lie for each analysis to declare success.

Both analyses estimate their variance from the study, so the distance is itself random. It is a
function of the planned study's `Estimand` and `Evidence`, which hold arrays of designs and draws.
"""

from functools import lru_cache

import numpy as np
from jaxtyping import Float
from scipy import special

from bayes_mrmc.decisions.procedure import Procedure
from bayes_mrmc.decisions.sizing.sizes import Sampling, Sizes
from bayes_mrmc.estimators.endpoints import Endpoint
from bayes_mrmc.estimators.inference import t_quantile
from bayes_mrmc.models.summary.evidence import Evidence
from bayes_mrmc.models.summary.layout import Estimand
from bayes_mrmc.models.summary.model import flat_posterior
from bayes_mrmc.models.summary.reader_variance import case_parts

type Field = Float[np.ndarray, "#design #draw"]

RULES = {"classical": "obuchowski_rockette", "posterior": "posterior"}
"""Each rule's method in a procedure."""

_INVERSE_DFS = np.linspace(0, 1, 4097)
_SECANT_STEPS = 4


def planned_estimand(sizes: Sizes, sampling: Sampling, endpoint: Endpoint) -> Estimand:
    """What the summary model's `Layout` gives for test - reference, for any array of designs."""
    readers, arms = sizes.per_modality("readers"), sizes.arms("readers")
    with_readers = 2 - sum(sampling.standalone)
    # The reader effect cancels only where the same readers read both modalities.
    unshared = 2 if arms == 2 else with_readers % 2
    counts = [sizes.per_modality(name) for name in sampling.counted]
    cases = np.array([sum(counts)] if len(endpoint.strata) == 1 else counts)
    units = cases
    if sampling.cluster_size is not None:
        units = np.minimum(cases, cases.sum(axis=0) / sampling.cluster_size)
    known = units.sum(axis=0) if sampling.cluster_size is None else units.min(axis=0)
    misjudged = (endpoint.misjudgement / np.sqrt(cases * units).T).T
    return Estimand(
        readers=readers,
        reader_df=arms * (readers - 1),
        effects=(unshared / readers, with_readers / readers),
        cases=1 / (sizes.groups / cases).sum(axis=0),
        case_df=np.maximum(known - 1, 1).astype(int),
        misjudged=np.minimum(misjudged, 0.5).max(axis=0),
    )


def classical_distance(estimand: Estimand, evidence: Evidence, procedure: Procedure) -> Field:
    """Obuchowski-Rockette's: the case term is held at zero or above, and sets Hillis' df."""
    (noise, shared), probability = case_parts(evidence), (1 + procedure.claim.level) / 2
    if procedure.fixed == "readers" or not np.any(estimand.reader_df):
        return special.ndtri(probability) * np.sqrt(noise + shared)
    variance = evidence.scatter + shared * (procedure.fixed != "cases")
    inverse_df = (evidence.scatter / variance) ** 2 / estimand.reader_df
    place = inverse_df * (_INVERSE_DFS.size - 1)
    table, below = _t_table(probability), np.minimum(place.astype(int), _INVERSE_DFS.size - 2)
    return (table[below] + (place - below) * np.diff(table)[below]) * np.sqrt(variance)


def posterior_distance(estimand: Estimand, evidence: Evidence, procedure: Procedure) -> Field:
    """The summary posterior's, whose shape depends on the estimate that is sought."""
    null, wanted = procedure.claim.null, special.ndtri((1 + procedure.claim.level) / 2)
    # The tail's normal deviate is nearly a power of the distance, so the secant method on their
    # logs needs few steps.
    distance, last = wanted * np.sqrt(evidence.scatter + evidence.variance.sum(axis=-1)), None
    for _ in range(_SECANT_STEPS):
        seen = evidence._replace(estimate=null + distance)
        tail = flat_posterior(estimand, seen, procedure.priors).cdf(null).clip(1e-15, 0.499)
        point = np.log(distance), np.log(-special.ndtri(tail) / wanted)
        slope = 1.0 if last is None else (point[1] - last[1]) / (point[0] - last[0] + 1e-300)
        distance, last = distance * np.exp(-point[1] / np.clip(slope, 0.2, 5)), point
    return distance


@lru_cache(maxsize=8)
def _t_table(probability: float) -> Float[np.ndarray, " inverse_df"]:
    """A search needs millions of quantiles, and looking them up is many times faster."""
    return t_quantile(1 / np.maximum(_INVERSE_DFS, 1e-12), probability)
