"""How much less a clustered case tells than an independent one."""

import numpy as np
from jaxtyping import Bool, Float, Int
from scipy.special import ndtri, stdtrit


def design_effects(
    score: Float[np.ndarray, " reading"],
    positive: Bool[np.ndarray, " reading"],
    cluster: Int[np.ndarray, " reading"] | None,
) -> Float[np.ndarray, " truth"]:
    """In each class, the variance of the mean rank over what independent cases would give.

    Ranks stand for the calls at all thresholds, and are usually more correlated than any of them.
    The ratio is raised as Student's t would widen a 95% interval for so few clusters, and again if
    clusters that are hard in one class are hard in the other. It lies between 1 and its value for
    clusters of identical cases.
    """
    if cluster is None:
        return np.ones(2)
    clusters, effects, ceilings, totals = cluster.max() + 1, [], [], []
    for member in ~positive, positive:
        _, level, ties = np.unique(score[member], return_inverse=True, return_counts=True)
        rank = (ties.cumsum() - ties / 2)[level] - member.sum() / 2
        sizes = np.bincount(cluster[member], minlength=clusters)
        totals.append(np.bincount(cluster[member], rank, clusters))
        ceilings.append(sizes @ sizes / sizes.sum())
        # Unequal clusters count as fewer, and the mean takes up the share of one of them.
        effective = sizes.sum() / ceilings[-1]
        if effective < 1.5 or not rank.any():
            effects.append(ceilings[-1])
            continue
        widening = (stdtrit(effective - 1, 0.975) / ndtri(0.975)) ** 2
        ratio = totals[-1] @ totals[-1] / (rank @ rank)
        effects.append(ratio * effective / (effective - 1) * widening)
    # A hard cluster has high negatives and low positives.
    norms = np.linalg.norm(totals, axis=1).prod()
    correlation = max(-totals[0] @ totals[1] / norms, 0) if norms else 0
    return np.clip(effects, 1, ceilings) * (1 + correlation)
